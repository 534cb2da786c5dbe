#include "output_files.h"

#include <stdlib.h>
#include <string.h>

#include "listing.h"
#include "npy.h"
#include "objects.h"
#include "saving.h"

enum { LONGEST_STEM = 200 }; // leaves room for suffixes in a file name of 255 bytes

static bool is_plain(char character, bool is_first) {
    static const char WORD[] = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_";
    return strchr(WORD, character) || (!is_first && strchr(".-", character));
}

// A plain name is used as it is. Any other is made plain and marked with '~' and the output's
// position; no plain name has a '~', so no two paths are the same.
static char *path_of(const Outputs *outputs, size_t index, bool is_repeated, const char *folder) {
    const char *name = output_name(outputs, index);
    const char *suffix = holds_numbers(outputs->tensors[index]) ? "npy" : "json";
    char stem[LONGEST_STEM + 1] = {0};
    for (size_t i = 0; i < LONGEST_STEM && name[i]; i++) {
        stem[i] = is_plain(name[i], i == 0) ? name[i] : '_';
    }
    bool is_kept = stem[0] && strcmp(stem, name) == 0 && !is_repeated;
    char *file = is_kept ? text_format("%s.%s", stem, suffix)
                         : text_format("%s~%zu.%s", stem, index, suffix);
    char *path = path_join(folder, file);
    free(file);
    return path;
}

static bool json_stage(const char *path, tallow_tensor *value) {
    JsonText text;
    bool staged = value_as_json(value, &text) &&
                  saving_stage(path, (Bytes){(const uint8_t *)text.bytes, text.size},
                               (Bytes){(const uint8_t *)"\n", 1});
    free(text.bytes);
    return staged;
}

bool outputs_save(Outputs *outputs, const char *folder) {
    outputs->paths = allocate(outputs->count, sizeof *outputs->paths);
    bool staged = saving_make_folder(folder);
    Places seen = {.ignores_case = true}; // as some file systems do
    for (size_t i = 0; staged && i < outputs->count; i++) {
        tallow_tensor *value = outputs->tensors[i];
        bool is_repeated = !places_add(&seen, output_name(outputs, i), i);
        if (value) {
            outputs->paths[i] = path_of(outputs, i, is_repeated, folder);
            staged = (holds_numbers(value) ? npy_stage : json_stage)(outputs->paths[i], value);
        }
    }
    places_release(&seen);
    bool saved = saving_finish(staged);
    if (!saved) {
        outputs_forget_paths(outputs);
    }
    return saved;
}
