// The tallow command: finds the subcommand and turns its result into an exit status.
#include <errno.h>
#include <string.h>

#include "command.h"
#include "progress.h"
#include "saving.h"
#include "suggest.h"
#include "terminal.h"

static bool check_operands(const Command *command, const Arguments *arguments) {
    Operands operands = command->operands;
    if (operands == OPERANDS_NONE) {
        return !arguments->model || FAIL("expected no operand, but found \"%s\"", arguments->model);
    }
    if (!arguments->model && operands != OPERANDS_COMMAND) {
        return FAIL("expected %s", operands == OPERANDS_SHELL ? "one of the shells " SHELLS
                                                              : "the path of an ONNX model");
    }
    return operands == OPERANDS_MODEL_AND_INPUTS || arguments->inputs.count == 0 ||
           FAIL("expected only%s, but \"%s\" follows it", command_operands(command),
                arguments->inputs.items[0]);
}

static ExitStatus run_command(const Command *command, int count, char **words) {
    Arguments arguments;
    bool parsed = arguments_parse(count, words, command->option_groups, &arguments);
    ExitStatus status = STATUS_SUCCESS;
    if (parsed && arguments.help) {
        help_print_command(command);
    } else if (!parsed || !check_operands(command, &arguments)) {
        fprintf(stderr, "Try `tallow %s --help`.\n", command->name);
        status = STATUS_USAGE;
    } else {
        status = command->run(&arguments);
    }
    arguments_release(&arguments);
    return status;
}

static void refuse_option(const char *word) {
    Suggestion suggestion = {.typed = word};
    suggestion_consider(&suggestion, "--help");
    suggestion_consider(&suggestion, "--version");
    if (suggestion.best) {
        print_error("unknown option %s; did you mean %s?", word, suggestion.best);
    } else {
        print_error("expected a command before %s; `tallow --help` lists them", word);
    }
}

static ExitStatus dispatch(int count, char **words) {
    if (count < 1) {
        fputs("usage: tallow COMMAND [MODEL] [OPTION]...\nTry `tallow --help`.\n", stderr);
        return STATUS_USAGE;
    }
    const char *name = words[0];
    if (strcmp(name, "--help") == 0 || strcmp(name, "-h") == 0) {
        help_print_overview();
        return STATUS_SUCCESS;
    }
    if (strcmp(name, "--version") == 0) {
        printf("tallow %s\n", tallow_version());
        return STATUS_SUCCESS;
    }
    if (name[0] == '-') {
        refuse_option(name);
        return STATUS_USAGE;
    }
    const Command *command = command_named(name);
    return command ? run_command(command, count, words) : STATUS_USAGE;
}

int main(int count, char **words) {
    terminal_start();
    saving_start();
    ExitStatus status = dispatch(count - 1, words + 1);
    progress_hide();
    if (fflush(stdout) != 0 || ferror(stdout)) {
        print_error("cannot write to standard output: %s", strerror(errno));
        return STATUS_FAILURE;
    }
    return (int)status;
}
