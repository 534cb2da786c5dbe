// tallow completion
#include <stdio.h>
#include <string.h>

#include "command.h"
#include "options.h"

static void print_command_names(void) {
    for (const Command *const *command = COMMANDS; *command; command++) {
        printf("%s%s", command == COMMANDS ? "" : " ", (*command)->name);
    }
}

static bool takes_files(const Command *command) {
    return command->operands == OPERANDS_MODEL || command->operands == OPERANDS_MODEL_AND_INPUTS;
}

// The words that a command's operand may be, unless it takes files.
static void print_operand_words(const Command *command) {
    if (command->operands == OPERANDS_SHELL) {
        fputs(SHELLS, stdout);
    } else if (command->operands == OPERANDS_COMMAND) {
        print_command_names();
    }
}

// For text between single quotes. `special` are the characters that need a backslash there.
static void print_quoted(const char *text, const char *special) {
    for (; *text; text++) {
        if (*text == '\'') {
            fputs("'\\''", stdout);
        } else {
            printf("%s%c", strchr(special, *text) ? "\\" : "", *text);
        }
    }
}

// ---- bash ----

static void print_bash_value(const Option *option) {
    printf("        --%s", option->name);
    if (option->letter) {
        printf(" | -%c", option->letter);
    }
    if (option->path == PATH_NONE) {
        printf(") words='%s' ;;\n", option->choices ? option->choices : "");
    } else {
        printf(") fallback=%s ;;\n", option->path == PATH_FOLDER ? "dirnames" : "default");
    }
}

static void print_bash_command(const Command *command) {
    printf("            %s)\n                options='", command->name);
    for (const Option *option = NULL; (option = option_after(option, command->option_groups));) {
        printf("--%s ", option->name);
    }
    if (takes_files(command)) {
        fputs("'\n                fallback=default\n", stdout);
    } else {
        fputs("'\n                words='", stdout);
        print_operand_words(command);
        fputs("'\n", stdout);
    }
    puts("                ;;");
}

// Bash cuts words at '=', and its own completion then finishes the path in NAME=FILE.
static void print_bash(void) {
    fputs("# shellcheck shell=bash\n"
          "_tallow() {\n"
          "    local word=$2 previous=$3 words='' options='' fallback=''\n"
          "    if [[ $previous == = ]]; then\n"
          "        previous=${COMP_WORDS[COMP_CWORD - 2]}\n"
          "    fi\n"
          "    case $previous in\n",
          stdout);
    for (const Option *option = NULL; (option = option_after(option, ~0U));) {
        if (option->value) {
            print_bash_value(option);
        }
    }
    fputs("        *)\n            case ${COMP_WORDS[1]} in\n", stdout);
    for (const Command *const *command = COMMANDS; *command; command++) {
        print_bash_command(*command);
    }
    fputs("            esac\n"
          "            ;;\n"
          "    esac\n"
          "    if ((COMP_CWORD == 1)); then\n"
          "        options='--help --version'\n"
          "        fallback=''\n"
          "        words='",
          stdout);
    print_command_names();
    fputs("'\n"
          "    fi\n"
          "    if [[ $word == -* ]]; then\n"
          "        words=$options\n"
          "    elif [[ $fallback ]]; then\n"
          "        compopt -o \"$fallback\"\n"
          "    fi\n"
          "    mapfile -t COMPREPLY < <(compgen -W \"$words\" -- \"$word\")\n"
          "}\n"
          "complete -F _tallow tallow\n",
          stdout);
}

// ---- zsh ----

static void print_zsh_option(const Option *option, bool by_letter) {
    if (by_letter) {
        printf(" \\\n            '*-%c%s[", option->letter, option->value ? "+" : "");
    } else {
        printf(" \\\n            '*--%s%s[", option->name, option->value ? "=" : "");
    }
    print_quoted(option->help, "[]:\\");
    putchar(']');
    if (option->choices) {
        printf(":%s:(%s)", option->name, option->choices);
    } else if (option->path != PATH_NONE) {
        printf(":%s:_files%s", option->name, option->path == PATH_FOLDER ? " -/" : "");
    } else if (option->value) {
        printf(":%s: ", option->value);
    }
    putchar('\'');
}

static void print_zsh_command(const Command *command) {
    printf("    %s)\n        _arguments -s -S", command->name);
    for (const Option *option = NULL; (option = option_after(option, command->option_groups));) {
        print_zsh_option(option, /*by_letter=*/false);
        if (option->letter) {
            print_zsh_option(option, /*by_letter=*/true);
        }
    }
    if (takes_files(command)) {
        fputs(" \\\n            '1:model:_files -g \"*.onnx(-.)\"'", stdout);
    } else if (command->operands != OPERANDS_NONE) {
        fputs(" \\\n            '1:name:(", stdout);
        print_operand_words(command);
        fputs(")'", stdout);
    }
    if (command->operands == OPERANDS_MODEL_AND_INPUTS) {
        fputs(" \\\n            '*:input:{compset -P 1 \"*=\"; _files}'", stdout);
    }
    puts("\n        ;;");
}

static void print_zsh(void) {
    puts("#compdef tallow\n"
         "_tallow() {\n"
         "    local -a subcommands=(");
    for (const Command *const *command = COMMANDS; *command; command++) {
        printf("        '%s:", (*command)->name);
        print_quoted((*command)->summary, "");
        puts("'");
    }
    puts("    )\n"
         "    if ((CURRENT == 2)); then\n"
         "        _describe command subcommands || compadd -- --help --version\n"
         "        return\n"
         "    fi\n"
         "    shift words\n"
         "    ((CURRENT--))\n"
         "    case $words[1] in");
    for (const Command *const *command = COMMANDS; *command; command++) {
        print_zsh_command(*command);
    }
    puts("    esac\n"
         "}\n"
         "# The script is either loaded from fpath, as the function itself, or sourced.\n"
         "if [[ $funcstack[1] == _tallow ]]; then\n"
         "    _tallow \"$@\"\n"
         "else\n"
         "    compdef _tallow tallow\n"
         "fi");
}

// ---- fish ----

static void start_fish_rule(const Command *command) {
    printf("complete -c tallow -n '__tallow_is %s'", command->name);
}

static void print_fish_option(const Command *command, const Option *option) {
    start_fish_rule(command);
    printf(" -l %s", option->name);
    if (option->letter) {
        printf(" -s %c", option->letter);
    }
    if (option->path == PATH_FILE) {
        fputs(" -r -F", stdout);
    } else if (option->path == PATH_FOLDER) {
        fputs(" -x -a '(__fish_complete_directories)'", stdout);
    } else if (option->value) {
        printf(" -x -a '%s'", option->choices ? option->choices : "");
    }
    fputs(" -d '", stdout);
    print_quoted(option->help, "\\");
    puts("'");
}

static void print_fish_command(const Command *command) {
    printf("complete -c tallow -n __fish_use_subcommand -f -a %s -d '", command->name);
    print_quoted(command->summary, "\\");
    puts("'");
    if (!takes_files(command)) {
        start_fish_rule(command);
        fputs(" -f -a '", stdout);
        print_operand_words(command);
        puts("'");
    }
    for (const Option *option = NULL; (option = option_after(option, command->option_groups));) {
        print_fish_option(command, option);
    }
}

static void print_fish(void) {
    puts("function __tallow_is\n"
         "    contains -- $argv[1] (commandline -opc)[2]\n"
         "end\n"
         "complete -c tallow -n __fish_use_subcommand -l help\n"
         "complete -c tallow -n __fish_use_subcommand -l version");
    for (const Command *const *command = COMMANDS; *command; command++) {
        print_fish_command(*command);
    }
}

static ExitStatus completion(const Arguments *arguments) {
    static const struct {
        const char *name;
        void (*print)(void);
    } PRINTERS[] = {{"bash", print_bash}, {"zsh", print_zsh}, {"fish", print_fish}};
    for (size_t i = 0; i < COUNT_OF(PRINTERS); i++) {
        if (strcmp(arguments->topic, PRINTERS[i].name) == 0) {
            PRINTERS[i].print();
            return STATUS_SUCCESS;
        }
    }
    print_error("expected one of the shells " SHELLS ", but found \"%s\"", arguments->topic);
    return STATUS_USAGE;
}

const Command COMPLETION_COMMAND = {
    .name = "completion",
    .summary = "print a completion script for bash, zsh or fish",
    .description = "Prints the script that completes commands, options and their values in bash, "
                   "zsh or fish. An install also puts these in place.",
    .examples = {"source <(tallow completion bash)", "tallow completion zsh > _tallow",
                 "tallow completion fish > tallow.fish"},
    .operands = OPERANDS_SHELL,
    .run = completion,
};
