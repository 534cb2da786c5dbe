// Mapping a model's files, and keeping its external data inside its folder.
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/text.h"
#include "onnx/reader.h"

// Returns why the file cannot be mapped, or NULL.
static const char *map_descriptor(int descriptor, OnnxMapping *mapping) {
    struct stat status;
    if (fstat(descriptor, &status) != 0) {
        return strerror(errno);
    }
    if (S_ISDIR(status.st_mode)) {
        return "it is a folder; expected a file";
    }
    if (!S_ISREG(status.st_mode)) {
        return "it is a pipe or a device; expected a regular file";
    }
    if (status.st_size == 0) {
        return NULL;
    }
    void *bytes = mmap(NULL, (size_t)status.st_size, PROT_READ, MAP_PRIVATE, descriptor, 0);
    if (bytes == MAP_FAILED) {
        return strerror(errno);
    }
    *mapping = (OnnxMapping){bytes, (size_t)status.st_size};
    return NULL;
}

static void fail_to_read(Reader *reader, const char *role, const char *path, const char *cause) {
    wire_fail(&reader->wire, TALLOW_ERROR_FILE, "cannot read %s \"%s\": %s", role, path, cause);
}

Span onnx_map_file(Reader *reader, const char *path, const char *role) {
    // The list grows first, so that running out of memory leaks no descriptor or mapping.
    OnnxModel *model = reader->model;
    LIST_PUSH(reader->arena, &model->mappings, (OnnxMapping){0});
    OnnxMapping *mapping = &model->mappings.items[model->mappings.count - 1];

    // Without O_NONBLOCK, opening a pipe would wait for a writer.
    int descriptor = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    const char *cause = descriptor < 0 ? strerror(errno) : map_descriptor(descriptor, mapping);
    if (descriptor >= 0) {
        close(descriptor);
    }
    if (cause) {
        fail_to_read(reader, role, path, cause);
    }
    return (Span){mapping->bytes ? mapping->bytes : "", mapping->size};
}

void onnx_close_files(OnnxModel *model) {
    for (int i = 0; i < model->mappings.count; i++) {
        if (model->mappings.items[i].bytes) {
            munmap(model->mappings.items[i].bytes, model->mappings.items[i].size);
        }
    }
    model->mappings.count = 0;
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

// In Hugging Face's cache, a model and its data are both links into one folder of blobs.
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
            fail_to_read(reader, "the external data", path, strerror(errno));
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
