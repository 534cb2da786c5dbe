// Registering custom operators, and what their rules and kernels share.
#include "session/custom.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

// ---- Registering ----

// Adds a definition, with a copy of its names. Runs under an arena guard.
static void options_add_operator(Arena *arena, tallow_options *options,
                                 const tallow_operator *definition) {
    tallow_operator *copy = arena_copy(arena, definition, sizeof *definition);
    copy->domain = text_format(arena, "%s", definition->domain);
    copy->name = text_format(arena, "%s", definition->name);
    LIST_PUSH(arena, &options->operators,
              (CustomOperator){copy->domain, copy->name, lower_custom, copy});
}

void options_keep_operators(Arena *arena, tallow_options *options) {
    CustomOperators original = options->operators;
    options->operators = (CustomOperators){0};
    options->arena = (Arena){0};
    for (int i = 0; i < original.count; i++) {
        options_add_operator(arena, options, original.items[i].context);
    }
}

typedef struct Addition {
    tallow_options *options;
    const tallow_operator *definition;
} Addition;

static bool add_guarded(void *context, Error *error) {
    const Addition *addition = context;
    if (!addition->definition->rule || !addition->definition->kernel) {
        return FAIL(error, TALLOW_ERROR_ARGUMENT, "operator %s needs both a rule and a kernel",
                    addition->definition->name);
    }
    options_add_operator(&addition->options->arena, addition->options, addition->definition);
    return true;
}

tallow_status tallow_options_add_operator(tallow_options *options,
                                          const tallow_operator *definition) {
    return api_status(api_require(options, "options") && api_require(definition, "definition") &&
                      api_require(definition->domain, "an operator's domain") &&
                      api_require(definition->name, "an operator's name") &&
                      arena_guard(add_guarded, &(Addition){options, definition}, api_error()));
}

// ---- Nodes ----

bool node_expect(tallow_node *node, bool condition, const char *format, ...) {
    if (!node->failed && !condition) {
        va_list arguments;
        va_start(arguments, format);
        (void)vsnprintf(node->error->message, sizeof node->error->message, format, arguments);
        va_end(arguments);
        node->error->status = TALLOW_ERROR_ARGUMENT;
        node->failed = true;
    }
    return !node->failed;
}

bool node_expect_output(tallow_node *node, size_t index) {
    size_t count = tallow_node_output_count(node);
    return node_expect(node, index < count, "there is no output %zu: the node has %zu", index,
                       count);
}

void tallow_node_fail(tallow_node *node, const char *message) {
    if (node && !node->failed) {
        error_set(node->error, node->call ? TALLOW_ERROR_INPUT : TALLOW_ERROR_MODEL, "%s",
                  message ? message : "the operator failed");
        node->failed = true;
    }
}

size_t tallow_node_input_count(const tallow_node *node) {
    return node ? (size_t)node->custom->source->inputs.count : 0;
}

size_t tallow_node_output_count(const tallow_node *node) {
    return node ? (size_t)node->custom->source->outputs.count : 0;
}

const tallow_array *tallow_node_attribute_at(const tallow_node *node, size_t index) {
    bool exists = node && index < (size_t)node->custom->source->attributes.count;
    return exists ? &node->custom->attributes[index] : NULL;
}

const tallow_array *tallow_node_attribute(const tallow_node *node, const char *name) {
    const tallow_array *attribute = NULL;
    for (size_t i = 0; name && (attribute = tallow_node_attribute_at(node, i)); i++) {
        if (strcmp(attribute->name, name) == 0) {
            break;
        }
    }
    return attribute;
}

tallow_array array_for_caller(Arena *arena, const char *name, const Array *array) {
    tallow_array view = {name, array->dtype, array->rank, array->sizes, array->data};
    if (array->dtype == TALLOW_STRING) {
        int64_t count = array_count(array);
        tallow_string *strings = NEW_ARRAY(arena, tallow_string, count);
        for (int64_t i = 0; i < count; i++) {
            strings[i] = *string_at(array, i);
        }
        view.data = strings;
    }
    return view;
}
