// tallow shapes
#include <stdlib.h>

#include "command.h"
#include "terminal.h"

static void print_values(const tallow_report *report) {
    Table table = {.alignment = "ll"};
    for (size_t i = 0; i < tallow_report_value_count(report); i++) {
        const tallow_value_info *value = tallow_report_value(report, i);
        table_add(&table, "%s", value->name);
        table_take(&table, describe_value(value));
    }
    table_print(&table);
}

// Returns whether none is an error.
static bool print_diagnostics(const tallow_report *report) {
    fflush(stdout);
    bool sound = true;
    for (size_t i = 0; i < tallow_report_diagnostic_count(report); i++) {
        const tallow_diagnostic *diagnostic = tallow_report_diagnostic(report, i);
        bool is_error = diagnostic->severity == TALLOW_SEVERITY_ERROR;
        char *text = text_format("%s: ", is_error ? "error" : "warning");
        if (diagnostic->node[0]) {
            text_append(&text, "%s \"%s\": ", diagnostic->op, diagnostic->node);
        }
        text_append(&text, "%s", diagnostic->message);
        terminal_print_message(stderr, text);
        free(text);
        sound = sound && !is_error;
    }
    return sound;
}

static ExitStatus shapes(const Arguments *arguments) {
    tallow_input_shape *given = allocate(arguments->shape_count, sizeof *given);
    for (size_t i = 0; i < arguments->shape_count; i++) {
        const NamedShape *shape = &arguments->shapes[i];
        given[i] = (tallow_input_shape){shape->name, shape->rank, shape->sizes};
    }
    tallow_report *report = NULL;
    tallow_source source = tallow_from_path(arguments->model);
    bool sound =
        succeeded(tallow_infer_shapes(source, NULL, given, arguments->shape_count, &report));
    if (sound) {
        print_values(report);
        sound = print_diagnostics(report);
    }
    tallow_report_release(report);
    free(given);
    return status_of(sound);
}

const Command SHAPES_COMMAND = {
    .name = "shapes",
    .summary = "print the type and shape of every value, and what is wrong with a model",
    .description =
        "Prints the type and shape of every value without running the model. A size that\n"
        "depends on the inputs is an expression over the names of theirs. Errors and warnings\n"
        "go to standard error, and an error makes the exit status 1.\n"
        "\n"
        "examples:\n"
        "  tallow shapes model.onnx\n"
        "  tallow shapes detector.onnx --shape input=1x3x480x640\n",
    .option_groups = OPTIONS_SHAPE,
    .operands = OPERANDS_MODEL,
    .run = shapes,
};
