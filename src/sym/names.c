// Names symbols so that printed expressions are valid Python.
#include <string.h>

#include "sym/node.h"

// Python's keywords, and the names that evaluating an expression relies on.
static const char *const reserved_words[] = {
    "False",   "None",     "True",     "and",    "as",   "assert",    "async",        "await",
    "break",   "class",    "continue", "def",    "del",  "elif",      "else",         "except",
    "finally", "for",      "from",     "global", "if",   "import",    "in",           "is",
    "lambda",  "nonlocal", "not",      "or",     "pass", "raise",     "return",       "try",
    "while",   "with",     "yield",    "min",    "max",  "__debug__", "__builtins__",
};

static bool is_reserved(const char *name) {
    for (int i = 0; i < COUNT_OF(reserved_words); i++) {
        if (strcmp(name, reserved_words[i]) == 0) {
            return true;
        }
    }
    return false;
}

// Unlike isdigit() and isalnum(), these do not depend on the locale.
static bool is_digit(char c) {
    return c >= '0' && c <= '9';
}

static bool is_alphanumeric(char c) {
    return is_digit(c) || (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z');
}

static const char *make_identifier(Arena *arena, const char *wanted) {
    size_t length = strnlen(wanted, SYM_LONGEST_NAME);
    char *name = memcpy(NEW_ARRAY(arena, char, length + 1), wanted, length);
    for (char *c = name; *c; c++) {
        if (!is_alphanumeric(*c)) {
            *c = '_';
        }
    }
    if (!name[0] || is_digit(name[0])) {
        return text_format(arena, "_%s", name);
    }
    return is_reserved(name) ? text_format(arena, "%s_", name) : name;
}

const char *sym_claim_name(SymTable *table, const char *wanted) {
    const char *stem = make_identifier(table->arena, wanted);
    const char *name = stem;
    // Each name remembers the last suffix tried on it, so that many clashes take linear time.
    int *last_suffix = table_find_name(&table->names, stem);
    while (last_suffix && table_find_name(&table->names, name)) {
        name = text_format(table->arena, "%s_%d", stem, ++*last_suffix);
    }
    int *first_suffix = NEW(table->arena, int);
    *first_suffix = 1;
    *table_place_name(table->arena, &table->names, name) = first_suffix;
    return name;
}
