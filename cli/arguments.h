// A command's arguments. One table of options drives both parsing and help.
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
} OptionGroup;

typedef struct NamedShape {
    char *name;
    int rank;
    int64_t sizes[TALLOW_MAX_RANK];
} NamedShape;

typedef struct Arguments {
    bool help;
    const char *model; // NULL if none was given
    const char **inputs;
    size_t input_count;
    tallow_options *session_options;
    PictureOptions picture;
    NamedShape *shapes;
    size_t shape_count;
    const char *output_folder; // NULL to save nothing
    int64_t runs;              // 0 to run for `seconds`
    double seconds;
    int64_t top_steps; // -1 for all steps, in order
    tallow_options *reference_options;
    double tolerance;
    int64_t first; // how many drifting values to list; -1 if not given
    bool json;
} Arguments;

// `words[0]` is the command's name and `groups` a set of OptionGroup. Release `arguments` even on
// failure.
bool arguments_parse(int count, char **words, unsigned groups, Arguments *arguments);
void arguments_release(Arguments *arguments);

void arguments_print_options(unsigned groups);
