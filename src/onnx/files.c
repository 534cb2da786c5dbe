// Mapping a model's files, and keeping its external data inside its folder.
#include <errno.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>

#include "base/text.h"
#include "onnx/reader.h"

static const char *describe_cause(int cause) {
    switch (cause) {
    case EISDIR:
        return "it is a folder; expected a file";
    case ENODEV:
        return "it is a pipe or a device; expected a regular file";
    case ENOMEM:
        return "out of memory";
    default:
        return strerror(cause);
    }
}

static void fail_to_read(Reader *reader, const char *role, const char *path, int cause) {
    wire_fail(&reader->wire, cause == ENOMEM ? TALLOW_ERROR_MEMORY : TALLOW_ERROR_FILE,
              "cannot read %s \"%s\": %s", role, path, describe_cause(cause));
}

Span onnx_map_file(Reader *reader, const char *path, const char *role) {
    // The list grows first, so that running out of memory leaks no mapping.
    Mapping *mapping = NEW(reader->arena, Mapping);
    LIST_PUSH(reader->arena, &reader->model->mappings, mapping);
    int cause = mapping_open(mapping, text_format(reader->arena, "%s", path));
    if (cause != 0) {
        fail_to_read(reader, role, path, cause);
    }
    return (Span){mapping->bytes ? mapping->bytes : "", mapping->size};
}

bool onnx_files_are_unchanged(const OnnxModel *model, Error *error) {
    for (int i = 0; i < model->mappings.count; i++) {
        const Mapping *mapping = model->mappings.items[i];
        if (mapping_has_changed(mapping)) {
            return FAIL(error, TALLOW_ERROR_FILE,
                        "\"%s\" changed, or could not be read, while the model was being opened; "
                        "open it again once it is written",
                        mapping->path);
        }
    }
    return true;
}

void onnx_close_files(OnnxModel *model) {
    for (; model->mappings.count > 0; model->mappings.count--) {
        mapping_close(model->mappings.items[model->mappings.count - 1]);
    }
    arena_release(&model->scratch);
}

// The part of a path up to and including its last slash.
static const char *folder_of(Arena *arena, const char *path) {
    const char *slash = strrchr(path, '/');
    return slash ? text_format(arena, "%.*s", (int)(slash + 1 - path), path) : "./";
}

static bool climbs_out(Arena *arena, const char *location) {
    return location[0] == '/' || strstr(text_format(arena, "/%s/", location), "/../");
}

static bool is_inside(const char *real_path, const char *folder) {
    char real_folder[PATH_MAX];
    if (!realpath(folder, real_folder)) {
        return false;
    }
    size_t length = strlen(real_folder);
    bool is_root = length == 1;
    return is_root || (strncmp(real_path, real_folder, length) == 0 && real_path[length] == '/');
}

// In Hugging Face's cache, a model and its data are both links into one folder of blobs. This
// allows nothing that opening the model by its real path would not.
static bool is_beside_real_model(Arena *arena, const char *real_path, const char *model_path) {
    char real_model[PATH_MAX];
    return realpath(model_path, real_model) &&
           strcmp(folder_of(arena, real_model), folder_of(arena, real_path)) == 0;
}

// Finds the real path of an external file, or fails.
static bool locate(Reader *reader, const char *tensor, const char *location, char *real_path) {
    Arena *scratch = &reader->model->scratch;
    const char *folder = folder_of(scratch, reader->path);
    if (!climbs_out(scratch, location)) {
        const char *path = text_format(scratch, "%s%s", folder, location);
        if (!realpath(path, real_path)) {
            fail_to_read(reader, "the external data", path, errno);
            return false;
        }
        if (is_inside(real_path, folder) ||
            is_beside_real_model(scratch, real_path, reader->path)) {
            return true;
        }
    }
    wire_fail(&reader->wire, TALLOW_ERROR_MODEL,
              "tensor \"%s\" has its data in \"%s\", which is outside the model's folder", tensor,
              location);
    return false;
}

Span onnx_map_external(Reader *reader, const char *tensor, const char *location) {
    char real_path[PATH_MAX];
    if (strcmp(reader->wire.subject, "tensor") == 0) {
        wire_fail(&reader->wire, TALLOW_ERROR_FILE,
                  "the tensor has its data in \"%s\"; only a model may have external data",
                  location);
        return (Span){0};
    }
    if (!reader->path) {
        wire_fail(&reader->wire, TALLOW_ERROR_FILE,
                  "tensor \"%s\" has external data in \"%s\"; open the model by its path, not as "
                  "bytes, so that the file can be found",
                  tensor, location);
        return (Span){0};
    }
    Span *file = table_find_name(&reader->locations, location);
    if (file) {
        return *file;
    }
    if (!locate(reader, tensor, location, real_path)) {
        return (Span){0};
    }
    file = table_find_name(&reader->files, real_path);
    if (!file) {
        file = NEW(reader->arena, Span);
        *file = onnx_map_file(reader, real_path, "the external data");
        *table_place_name(reader->arena, &reader->files, real_path) = file;
    }
    *table_place_name(reader->arena, &reader->locations, location) = file;
    LIST_PUSH(reader->arena, &reader->model->data_files,
              text_format(reader->arena, "%s", location));
    return *file;
}
