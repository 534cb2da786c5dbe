// The commands. To add one, define its Command in a file of its own and list it in main.c.
#pragma once

#include "arguments.h"

typedef enum Operands {
    OPERANDS_NONE,
    OPERANDS_MODEL,
    OPERANDS_MODEL_AND_INPUTS, // [NAME=]FILE
} Operands;

typedef enum ExitStatus {
    STATUS_SUCCESS,
    STATUS_FAILURE,
    STATUS_USAGE,
    STATUS_DRIFT,
} ExitStatus;

static inline ExitStatus status_of(bool done) {
    return done ? STATUS_SUCCESS : STATUS_FAILURE;
}

typedef struct Command {
    const char *name;
    const char *summary;     // one line
    const char *description; // for --help, with examples
    unsigned option_groups;  // a set of OptionGroup
    Operands operands;
    ExitStatus (*run)(const Arguments *arguments);
} Command;

extern const Command RUN_COMMAND;
extern const Command SHAPES_COMMAND;
extern const Command BENCH_COMMAND;
extern const Command EXPLAIN_COMMAND;
extern const Command COMPARE_COMMAND;
extern const Command DEVICES_COMMAND;
