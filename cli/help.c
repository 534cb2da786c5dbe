// tallow help
#include <string.h>

#include "command.h"
#include "options.h"
#include "terminal.h"

enum { LINE_WIDTH = 80 };

static void print_heading(const char *heading) {
    putchar('\n');
    terminal_print_styled(stdout, STYLE_HEADING, heading);
    putchar('\n');
}

static void print_wrapped(const char *text) {
    while (*text) {
        size_t length = strcspn(text, "\n");
        const char *space = length > LINE_WIDTH ? memrchr(text, ' ', LINE_WIDTH + 1) : NULL;
        length = space ? (size_t)(space - text) : length;
        printf("%.*s\n%s", (int)length, text, text[length] == '\n' ? "\n" : "");
        text += length + (text[length] != '\0');
    }
}

static void print_terms(const char *heading, const Term *terms) {
    print_heading(heading);
    Table table = {.alignment = "ll"};
    for (const Term *term = terms; term->name; term++) {
        table_add(&table, "  %s", term->name);
        table_add(&table, "%s", term->meaning);
    }
    table_print(&table);
}

void help_print_overview(void) {
    terminal_print_styled(stdout, STYLE_HEADING, "usage:");
    puts(" tallow COMMAND [MODEL] [OPTION]...\n\ntallow: " PROGRAM_SUMMARY);
    print_heading("commands:");
    Table table = {.alignment = "ll"};
    for (const Command *const *command = COMMANDS; *command; command++) {
        table_add(&table, "  %s", (*command)->name);
        table_add(&table, "%s", (*command)->summary);
    }
    table_print(&table);
    print_heading("examples:");
    printf("  %s\n  %s\n  %s\n", INSPECT_COMMAND.examples[0], RUN_COMMAND.examples[0],
           BENCH_COMMAND.examples[0]);
    print_terms("exit status:", EXIT_STATUSES);
    print_terms("environment:", VARIABLES);
    puts("\n`tallow COMMAND --help` lists a command's options, with examples.\n"
         "`tallow --version` prints the version.");
}

static void print_options(unsigned groups) {
    Table table = {.alignment = "ll"};
    for (const Option *option = NULL; (option = option_after(option, groups));) {
        const char letter[] = {'-', option->letter, ',', '\0'};
        table_add(&table, "%5s --%s %s", option->letter ? letter : "", option->name,
                  option->value ? option->value : "");
        table_add(&table, "%s", option->help);
    }
    table_print(&table);
}

void help_print_command(const Command *command) {
    terminal_print_styled(stdout, STYLE_HEADING, "usage:");
    printf(" tallow %s%s [OPTION]...\n\n", command->name, command_operands(command));
    print_wrapped(command->description);
    print_heading("examples:");
    for (const char *const *example = command->examples; *example; example++) {
        printf("  %s\n", *example);
    }
    print_heading("options:");
    print_options(command->option_groups);
}

static ExitStatus help(const Arguments *arguments) {
    if (!arguments->topic) {
        help_print_overview();
        return STATUS_SUCCESS;
    }
    const Command *command = command_named(arguments->topic);
    if (!command) {
        return STATUS_USAGE;
    }
    help_print_command(command);
    return STATUS_SUCCESS;
}

const Command HELP_COMMAND = {
    .name = "help",
    .summary = "list the commands, or describe one",
    .description = "Lists the commands, or prints one's options and examples.",
    .examples = {"tallow help run"},
    .operands = OPERANDS_COMMAND,
    .run = help,
};
