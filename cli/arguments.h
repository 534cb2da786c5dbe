// A command's arguments.
#pragma once

#include "common.h"
#include "picture_tensor.h"

typedef enum OptionGroup {
    OPTIONS_ALWAYS = 1,
    OPTIONS_SESSION = 2,
    OPTIONS_PICTURE = 4,
    OPTIONS_SHAPE = 8,
    OPTIONS_OUTPUT = 16,
    OPTIONS_TIMING = 32,
    OPTIONS_COMPARE = 64,
    OPTIONS_JSON = 128,
    OPTIONS_DOT = 256,
    OPTIONS_LIMITS = 512,
} OptionGroup;

typedef struct NamedShape {
    const char *name;
    int rank;
    int64_t sizes[TALLOW_MAX_RANK];
} NamedShape;

typedef struct Words {
    const char **items;
    size_t count;
} Words;

typedef struct Arguments {
    bool help;
    // The first operand; NULL if there is none.
    union {
        const char *model;
        const char *topic; // a command or a shell
    };
    Words inputs; // the other operands
    tallow_options *session_options;
    PictureOptions picture;
    NamedShape *shapes;
    size_t shape_count;
    const char *output_folder; // NULL to save nothing
    Words only;                // the outputs that are wanted; none for all
    const char *trace_path;    // NULL for no trace
    int64_t runs;              // 0 to run for `seconds`
    double seconds;
    double timeout;    // of opening the model, and of each run
    int64_t top_steps; // -1 for all steps, in order
    tallow_options *reference_options;
    double tolerance;
    int64_t first; // how many drifting values to list; -1 if not given
    bool json;
    bool dot;
} Arguments;

// `words[0]` is the command's name and `groups` a set of OptionGroup. Release `arguments` even on
// failure.
bool arguments_parse(int count, char **words, unsigned groups, Arguments *arguments);
void arguments_release(Arguments *arguments);

// Comes before each call of the library that opens or runs the model.
static inline void start_timeout(const Arguments *arguments) {
    tallow_set_deadline(arguments->timeout);
}
