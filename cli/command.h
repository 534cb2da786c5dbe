// The commands. To add one, define its Command in a file of its own and list it in commands.c. The
// help, the manual and the shells' completions are all written from that list and from OPTIONS.
#pragma once

#include "arguments.h"

typedef enum Operands {
    OPERANDS_NONE,
    OPERANDS_MODEL,
    OPERANDS_MODEL_AND_INPUTS, // [NAME=]FILE
    OPERANDS_SHELL,
    OPERANDS_COMMAND, // which may be left out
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

enum { MOST_EXAMPLES = 6 };

typedef struct Command {
    const char *name;
    const char *summary;     // one line
    const char *description; // paragraphs, with a newline between them
    const char *examples[MOST_EXAMPLES + 1];
    unsigned option_groups; // a set of OptionGroup
    Operands operands;
    ExitStatus (*run)(const Arguments *arguments);
} Command;

extern const Command INSPECT_COMMAND;
extern const Command RUN_COMMAND;
extern const Command SHAPES_COMMAND;
extern const Command BENCH_COMMAND;
extern const Command EXPLAIN_COMMAND;
extern const Command COMPARE_COMMAND;
extern const Command DEVICES_COMMAND;
extern const Command HELP_COMMAND;
extern const Command MANUAL_COMMAND;
extern const Command COMPLETION_COMMAND;

// Ends with NULL.
extern const Command *const COMMANDS[];

// The command of that name. If there is none, prints what may have been meant and gives NULL.
const Command *command_named(const char *name);

// Such as " MODEL [[NAME=]FILE]...".
const char *command_operands(const Command *command);

typedef struct Term {
    const char *name;
    const char *meaning;
} Term;

// Each ends with a term of no name.
extern const Term EXIT_STATUSES[];
extern const Term VARIABLES[];

#define PROGRAM_SUMMARY "run, check and time ONNX models"
#define SHELLS "bash zsh fish"

// These print on standard output.
void help_print_overview(void);
void help_print_command(const Command *command);
