// tallow manual
#include <stdio.h>

#include "command.h"
#include "options.h"

// Left alone, troff would set these as typography, which cannot be pasted into a shell.
static void print_text(const char *text) {
    fputs("\\&", stdout);
    for (; *text; text++) {
        switch (*text) {
        case '-':
            fputs("\\-", stdout);
            break;
        case '\\':
            fputs("\\e", stdout);
            break;
        case '\'':
            fputs("\\(aq", stdout);
            break;
        case '`':
            fputs("\\(ga", stdout);
            break;
        case '~':
            fputs("\\(ti", stdout);
            break;
        case '\n':
            fputs("\n.PP\n\\&", stdout);
            break;
        default:
            putchar(*text);
            break;
        }
    }
    putchar('\n');
}

static void print_option(const Option *option) {
    puts(".TP");
    if (option->letter) {
        printf("\\fB\\-%c\\fR, ", option->letter);
    }
    fputs("\\fB\\-\\-", stdout);
    for (const char *next = option->name; *next; next++) {
        printf("%s%c", *next == '-' ? "\\" : "", *next);
    }
    fputs("\\fR", stdout);
    if (option->value) {
        printf(" \\fI%s\\fR", option->value);
    }
    putchar('\n');
    print_text(option->help);
}

static void print_command(const Command *command) {
    printf(".SS \"tallow %s%s\"\n", command->name, command_operands(command));
    print_text(command->description);
    puts(".PP\n.RS 4\n.EX");
    for (const char *const *example = command->examples; *example; example++) {
        print_text(*example);
    }
    puts(".EE\n.RE");
    for (const Option *option = NULL; (option = option_after(option, command->option_groups));) {
        if (option->group != OPTIONS_ALWAYS) {
            print_option(option);
        }
    }
}

static void print_terms(const char *heading, const Term *terms) {
    printf(".SH %s\n", heading);
    for (const Term *term = terms; term->name; term++) {
        printf(".TP\n.B %s\n", term->name);
        print_text(term->meaning);
    }
}

static ExitStatus manual(const Arguments *arguments) {
    (void)arguments;
    printf(".TH TALLOW 1 \"\" \"tallow %s\" \"User Commands\"\n.nh\n.ad l\n", tallow_version());
    puts(".SH NAME\ntallow \\- " PROGRAM_SUMMARY "\n.SH SYNOPSIS\n.nf");
    for (const Command *const *command = COMMANDS; *command; command++) {
        printf("\\fBtallow %s\\fR%s%s\n", (*command)->name, command_operands(*command),
               (*command)->option_groups ? " [OPTION]..." : "");
    }
    puts("\\fBtallow \\-\\-version\\fR\n.fi\n.SH DESCRIPTION");
    print_text(
        "Tallow is an inference engine for ONNX models, on the CPU or an NVIDIA GPU. Reports "
        "go to standard output, and errors and progress to standard error. Every command "
        "takes --help.");
    puts(".SH COMMANDS");
    for (const Command *const *command = COMMANDS; *command; command++) {
        print_command(*command);
    }
    print_terms("ENVIRONMENT", VARIABLES);
    print_terms("EXIT STATUS", EXIT_STATUSES);
    return STATUS_SUCCESS;
}

const Command MANUAL_COMMAND = {
    .name = "manual",
    .summary = "print the man page",
    .description = "Prints the source of the man page, which an install also puts in place.",
    .examples = {"tallow manual > tallow.1"},
    .operands = OPERANDS_NONE,
    .run = manual,
};
