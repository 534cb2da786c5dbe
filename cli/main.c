// The tallow command: finds the subcommand and turns its result into an exit status.
#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "command.h"
#include "terminal.h"

static const Command *const COMMANDS[] = {&RUN_COMMAND,     &SHAPES_COMMAND,  &BENCH_COMMAND,
                                          &EXPLAIN_COMMAND, &COMPARE_COMMAND, &DEVICES_COMMAND};

static void print_overview(FILE *stream) {
    fputs("usage: tallow COMMAND [MODEL] [OPTION]...\n\n"
          "Runs, checks and times ONNX models.\n\n"
          "commands:\n",
          stream);
    for (size_t i = 0; i < COUNT_OF(COMMANDS); i++) {
        fprintf(stream, "  %-8s %s\n", COMMANDS[i]->name, COMMANDS[i]->summary);
    }
    fputs("\n`tallow COMMAND --help` lists a command's options, with examples.\n"
          "`tallow --version` prints the version.\n\n"
          "The exit status is 0 on success, 1 on failure, 2 for a wrong command line, and 3 if\n"
          "`compare` finds that an output drifts.\n",
          stream);
}

static void print_help(const Command *command) {
    static const char *const operands[] = {
        [OPERANDS_NONE] = "",
        [OPERANDS_MODEL] = " MODEL",
        [OPERANDS_MODEL_AND_INPUTS] = " MODEL [[NAME=]FILE]...",
    };
    printf("usage: tallow %s%s [OPTION]...\n\n%s\noptions:\n", command->name,
           operands[command->operands], command->description);
    arguments_print_options(command->option_groups);
}

static bool check_operands(const Command *command, const Arguments *arguments) {
    if (command->operands == OPERANDS_NONE) {
        return !arguments->model || FAIL("expected no operand, but found \"%s\"", arguments->model);
    }
    if (!arguments->model) {
        return FAIL("expected the path of an ONNX model");
    }
    if (command->operands == OPERANDS_MODEL && arguments->input_count > 0) {
        return FAIL("expected only a model, but \"%s\" follows it", arguments->inputs[0]);
    }
    return true;
}

static ExitStatus run_command(const Command *command, int count, char **words) {
    Arguments arguments;
    bool parsed = arguments_parse(count, words, command->option_groups, &arguments);
    ExitStatus status = STATUS_SUCCESS;
    if (parsed && arguments.help) {
        print_help(command);
    } else if (!parsed || !check_operands(command, &arguments)) {
        fprintf(stderr, "Try `tallow %s --help`.\n", command->name);
        status = STATUS_USAGE;
    } else {
        status = command->run(&arguments);
    }
    arguments_release(&arguments);
    return status;
}

static ExitStatus dispatch(int count, char **words) {
    if (count < 1) {
        print_overview(stderr);
        return STATUS_USAGE;
    }
    const char *name = words[0];
    if (strcmp(name, "--help") == 0 || strcmp(name, "-h") == 0 || strcmp(name, "help") == 0) {
        print_overview(stdout);
        return STATUS_SUCCESS;
    }
    if (strcmp(name, "--version") == 0) {
        printf("tallow %s\n", tallow_version());
        return STATUS_SUCCESS;
    }
    char *known = NULL;
    for (size_t i = 0; i < COUNT_OF(COMMANDS); i++) {
        if (strcmp(name, COMMANDS[i]->name) == 0) {
            free(known);
            return run_command(COMMANDS[i], count, words);
        }
        text_append(&known, "%s%s", i > 0 ? ", " : "", COMMANDS[i]->name);
    }
    print_error("unknown command \"%s\"; the commands are %s", name, known);
    free(known);
    return STATUS_USAGE;
}

int main(int count, char **words) {
    terminal_start();
    ExitStatus status = dispatch(count - 1, words + 1);
    if (fflush(stdout) != 0 || ferror(stdout)) {
        print_error("cannot write to standard output: %s", strerror(errno));
        return STATUS_FAILURE;
    }
    return (int)status;
}
