#include "arguments.h"

#include <getopt.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>

#include "options.h"
#include "suggest.h"

enum {
    DEFAULT_SECONDS = 2,
    OPERAND_CODE = 1,               // getopt's code for a word that is not an option
    FIRST_LONG_CODE = UCHAR_MAX + 1 // options without a letter are numbered from here
};

static int code_of(const Option *option) {
    return option->letter ? option->letter
                          : FIRST_LONG_CODE + (int)(option - option_after(NULL, ~0U));
}

// The options of some groups, as getopt_long takes them.
typedef struct Grammar {
    struct option names[MOST_OPTIONS + 1];
    char letters[sizeof "-:" + 2 * MOST_OPTIONS];
} Grammar;

static Grammar grammar_of(unsigned groups) {
    // '-' reports operands in place, and ':' tells a missing value from an unknown option.
    Grammar grammar = {.letters = "-:"};
    struct option *name = grammar.names;
    char *letter = strchr(grammar.letters, '\0');
    for (const Option *option = NULL; (option = option_after(option, groups));) {
        int has_value = option->value ? required_argument : no_argument;
        *name++ = (struct option){option->name, has_value, NULL, code_of(option)};
        if (option->letter) {
            *letter++ = option->letter;
        }
        if (option->letter && option->value) {
            *letter++ = ':';
        }
    }
    return grammar;
}

static void add_operand(Arguments *arguments, const char *word) {
    if (arguments->model) {
        arguments->inputs.items[arguments->inputs.count++] = word;
    } else {
        arguments->model = word;
    }
}

static bool refuse_option(const char *word, unsigned groups) {
    const char *start = word + strspn(word, "-");
    char *name = text_format("%.*s", (int)strcspn(start, "="), start);
    Suggestion suggestion = {.typed = name};
    for (const Option *option = NULL; (option = option_after(option, groups));) {
        suggestion_consider(&suggestion, option->name);
    }
    if (!suggestion.best) {
        print_error("unknown option %s", word);
    } else if (word[1] == '-' && strcmp(name, suggestion.best) == 0) {
        print_error("--%s takes no value", name);
    } else {
        print_error("unknown option %s; did you mean --%s?", word, suggestion.best);
    }
    free(name);
    return false;
}

// Acts on the code that getopt_long returned for `word`.
static bool apply(int code, const char *word, unsigned groups, Arguments *arguments) {
    if (code == OPERAND_CODE) {
        add_operand(arguments, word);
        return true;
    }
    for (const Option *option = NULL; (option = option_after(option, groups));) {
        if (code == code_of(option)) {
            return option->set(arguments, option->name, optarg);
        }
    }
    return code == ':' ? FAIL("%s needs a value", word) : refuse_option(word, groups);
}

bool arguments_parse(int count, char **words, unsigned groups, Arguments *arguments) {
    *arguments = (Arguments){
        .inputs.items = allocate((size_t)count, sizeof(const char *)),
        .only.items = allocate((size_t)count, sizeof(const char *)),
        .shapes = allocate((size_t)count, sizeof *arguments->shapes),
        .seconds = DEFAULT_SECONDS,
        .timeout = TALLOW_NO_DEADLINE,
        .top_steps = -1,
        .tolerance = TALLOW_DEFAULT_TOLERANCE,
        .first = -1,
    };
    if (!succeeded(tallow_options_create(&arguments->session_options)) ||
        !succeeded(tallow_options_create(&arguments->reference_options)) ||
        !succeeded(tallow_options_set(arguments->reference_options, "device", "cpu")) ||
        !succeeded(tallow_options_set(arguments->reference_options, "disable", "all"))) {
        return false;
    }
    Grammar grammar = grammar_of(groups);
    while (optind < count) {
        const char *word = words[optind];
        int code = getopt_long(count, words, grammar.letters, grammar.names, NULL);
        if (code == -1) {
            break;
        }
        if (!apply(code, word, groups, arguments)) {
            return false;
        }
    }
    for (int i = optind; i < count; i++) { // the words after "--"
        add_operand(arguments, words[i]);
    }
    return true;
}

void arguments_release(Arguments *arguments) {
    for (size_t i = 0; i < arguments->shape_count; i++) {
        free((void *)arguments->shapes[i].name);
    }
    free(arguments->shapes);
    free((void *)arguments->inputs.items);
    free((void *)arguments->only.items);
    tallow_options_release(arguments->session_options);
    tallow_options_release(arguments->reference_options);
}
