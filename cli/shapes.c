// tallow shapes
#include "command.h"
#include "describe.h"
#include "model.h"
#include "terminal.h"

static void print_text(const tallow_report *report) {
    Table table = {.alignment = "ll"};
    for (size_t i = 0; i < tallow_report_value_count(report); i++) {
        const tallow_value_info *value = tallow_report_value(report, i);
        table_add(&table, "%s", value->name);
        table_take(&table, describe_value(value));
    }
    table_print(&table);
    fflush(stdout);
    for (size_t i = 0; i < tallow_report_diagnostic_count(report); i++) {
        diagnostic_print(stderr, tallow_report_diagnostic(report, i), 0);
    }
}

static void print_json(const tallow_report *report) {
    Json json = {.stream = stdout};
    json_open(&json, NULL, '{');
    json_open(&json, "values", '[');
    for (size_t i = 0; i < tallow_report_value_count(report); i++) {
        json_open(&json, NULL, '{');
        json_describe(&json, tallow_report_value(report, i));
        json_close(&json, '}');
    }
    json_close(&json, ']');
    diagnostics_write(&json, report);
    json_end(&json);
}

static ExitStatus shapes(const Arguments *arguments) {
    tallow_report *report = NULL;
    bool done = model_infer(arguments, arguments->shapes, arguments->shape_count, &report);
    if (done) {
        (arguments->json ? print_json : print_text)(report);
    }
    done = done && report_is_sound(report);
    tallow_report_release(report);
    return status_of(done);
}

const Command SHAPES_COMMAND = {
    .name = "shapes",
    .summary = "print every value's type and shape, and the model's faults",
    .description =
        "Prints the type and shape of every value without running the model. A size that depends "
        "on the inputs is an expression over the names of theirs. Errors and warnings go to "
        "standard error, and an error makes the exit status 1.",
    .examples = {"tallow shapes model.onnx",
                 "tallow shapes detector.onnx --shape input=1x3x480x640"},
    .option_groups = OPTIONS_SHAPE | OPTIONS_JSON | OPTIONS_LIMITS,
    .operands = OPERANDS_MODEL,
    .run = shapes,
};
