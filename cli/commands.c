// The list of commands, and what holds for all of them.
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "command.h"
#include "suggest.h"

const Command *const COMMANDS[] = {
    &INSPECT_COMMAND,
    &RUN_COMMAND,
    &SHAPES_COMMAND,
    &BENCH_COMMAND,
    &EXPLAIN_COMMAND,
    &COMPARE_COMMAND,
    &DEVICES_COMMAND,
    &HELP_COMMAND,
    &MANUAL_COMMAND,
    &COMPLETION_COMMAND,
    NULL,
};

const Term EXIT_STATUSES[] = {
    {"0", "success"},
    {"1", "failure"},
    {"2", "a wrong command line"},
    {"3", "compare found that an output drifts"},
    {0},
};

const Term VARIABLES[] = {
    {"TALLOW_DEVICE", "the default of --device"},
    {"TALLOW_ISA", "the default of --isa"},
    {"NO_COLOR", "if not empty, switches off colour on a terminal"},
    {0},
};

static void refuse_name(const char *name) {
    Suggestion suggestion = {.typed = name};
    char *known = NULL;
    for (const Command *const *command = COMMANDS; *command; command++) {
        suggestion_consider(&suggestion, (*command)->name);
        text_append(&known, "%s%s", known ? ", " : "", (*command)->name);
    }
    if (suggestion.best) {
        print_error("unknown command \"%s\"; did you mean \"%s\"?", name, suggestion.best);
    } else if (access(name, F_OK) == 0) {
        print_error("expected a command before the file; did you mean `tallow inspect %s`?", name);
    } else {
        print_error("unknown command \"%s\"; the commands are %s", name, known);
    }
    free(known);
}

const Command *command_named(const char *name) {
    for (const Command *const *command = COMMANDS; *command; command++) {
        if (strcmp(name, (*command)->name) == 0) {
            return *command;
        }
    }
    refuse_name(name);
    return NULL;
}

const char *command_operands(const Command *command) {
    static const char *const OPERANDS[] = {
        [OPERANDS_NONE] = "",
        [OPERANDS_MODEL] = " MODEL",
        [OPERANDS_MODEL_AND_INPUTS] = " MODEL [[NAME=]FILE]...",
        [OPERANDS_SHELL] = " SHELL",
        [OPERANDS_COMMAND] = " [COMMAND]",
    };
    return OPERANDS[command->operands];
}
