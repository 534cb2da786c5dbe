// The one table of options, from which come parsing, the help, the manual and the completions.
#pragma once

#include "arguments.h"

typedef enum PathKind { PATH_NONE, PATH_FILE, PATH_FOLDER } PathKind;

typedef struct Option {
    const char *name;
    char letter;       // 0 for none
    const char *value; // what the help calls its value; NULL if it takes none
    OptionGroup group;
    bool (*set)(Arguments *arguments, const char *name, const char *value);
    const char *help;
    // What a shell offers as its value: words with spaces between, or paths.
    const char *choices;
    PathKind path;
} Option;

enum { MOST_OPTIONS = 32 };

// The next option that a set of OptionGroup offers: the first after NULL, and NULL after the last.
const Option *option_after(const Option *option, unsigned groups);
