// tallow compare
#include <inttypes.h>

#include "command.h"
#include "inputs.h"
#include "model.h"
#include "progress.h"
#include "terminal.h"

enum { DEFAULT_SHOWN = 10 };

typedef struct Sides {
    tallow_session *reference;
    tallow_session *candidate;
} Sides;

// ---- For people ----

static void add_row(Table *table, const tallow_difference *value) {
    table_add(table, "%s", value->name);
    if (value->shapes_differ) {
        table_add(table, "shapes differ");
    } else {
        table_add(table, "%.2g", value->error);
    }
    table_add(table, "%.2g", value->largest);
    table_add(table, "%" PRId64 " of %" PRId64, value->differing, value->count);
    table_add(table, "%s", value->drifts ? "drifts" : "agrees");
    table_take(table,
               *value->op ? text_format("%s \"%s\"", value->op, value->node) : text_format("-"));
}

// Lists the outputs, or else the first values that drift.
static void print_values(const tallow_comparison *comparison, bool outputs, int64_t most) {
    Table table = {.alignment = "lrrrll"};
    table_add_headings(&table, outputs ? "output" : "first to drift");
    table_add_headings(&table, "error|largest|differing||node");
    for (size_t i = 0; most > 0 && i < tallow_comparison_count(comparison); i++) {
        const tallow_difference *value = tallow_comparison_get(comparison, i);
        if (outputs ? value->is_output : value->drifts) {
            add_row(&table, value);
            most--;
        }
    }
    table_print(&table);
    putchar('\n');
}

static void print_text(const Sides *sides, const tallow_comparison *comparison, int64_t shown) {
    size_t drifting = 0;
    for (size_t i = 0; i < tallow_comparison_count(comparison); i++) {
        drifting += tallow_comparison_get(comparison, i)->drifts != 0;
    }
    progress_hide();
    printf("candidate  %s\nreference  %s\n\n", tallow_session_device_reason(sides->candidate),
           tallow_session_device_reason(sides->reference));
    if (drifting > 0 && shown > 0) {
        print_values(comparison, /*outputs=*/false, shown);
    }
    print_values(comparison, /*outputs=*/true, INT64_MAX);
    printf("The outputs %s at a tolerance of %g; %zu of %zu values drift.\n",
           tallow_comparison_agrees(comparison) ? "agree" : "drift",
           tallow_comparison_tolerance(comparison), drifting, tallow_comparison_count(comparison));
}

// ---- For programs ----

static void write_difference(Json *json, const tallow_difference *value) {
    json_open(json, NULL, '{');
    json_text(json, "name", value->name);
    json_text(json, "node", value->node);
    json_text(json, "op", value->op);
    json_number(json, "error", value->error);
    json_number(json, "largest", value->largest);
    json_integer(json, "differing", value->differing);
    json_integer(json, "elements", value->count);
    json_truth(json, "shapes_differ", value->shapes_differ);
    json_truth(json, "is_output", value->is_output);
    json_truth(json, "drifts", value->drifts);
    json_close(json, '}');
}

static void print_json(const Sides *sides, const tallow_comparison *comparison) {
    Json json = {.stream = stdout};
    json_open(&json, NULL, '{');
    json_truth(&json, "agrees", tallow_comparison_agrees(comparison));
    json_number(&json, "tolerance", tallow_comparison_tolerance(comparison));
    json_text(&json, "candidate_device", tallow_session_device(sides->candidate));
    json_text(&json, "reference_device", tallow_session_device(sides->reference));
    json_open(&json, "values", '[');
    for (size_t i = 0; i < tallow_comparison_count(comparison); i++) {
        write_difference(&json, tallow_comparison_get(comparison, i));
    }
    json_close(&json, ']');
    json_end(&json);
}

static ExitStatus compare(const Arguments *arguments) {
    Sides sides = {0};
    Inputs inputs = {0};
    tallow_comparison *comparison = NULL;
    bool done = model_open(arguments, arguments->session_options, &sides.candidate) &&
                model_open(arguments, arguments->reference_options, &sides.reference) &&
                inputs_gather(sides.candidate, arguments, &inputs);
    if (done) {
        progress_show("comparing", 0, 0);
        start_timeout(arguments);
        done = succeeded(tallow_compare(sides.reference, sides.candidate, inputs.feeds,
                                        inputs.count, arguments->tolerance, &comparison));
    }
    if (done && arguments->json) {
        print_json(&sides, comparison);
    } else if (done) {
        print_text(&sides, comparison, arguments->first < 0 ? DEFAULT_SHOWN : arguments->first);
    }
    bool drifts = done && !tallow_comparison_agrees(comparison);
    tallow_comparison_release(comparison);
    inputs_release(&inputs);
    tallow_session_release(sides.reference);
    tallow_session_release(sides.candidate);
    return drifts ? STATUS_DRIFT : status_of(done);
}

const Command COMPARE_COMMAND = {
    .name = "compare",
    .summary = "run a model under two settings, and name the values that drift",
    .description =
        "Runs the model with the given settings, and with the reference's: the CPU, float32 and no "
        "optimizer, unless --against changes them. Compares the outputs, and every value that both "
        "runs store, by their relative L2 error. The exit status is 3 if an output "
        "drifts. " MADE_UP_INPUTS,
    .examples = {"tallow compare model.onnx features.npy --precision fast",
                 "tallow compare detector.onnx photo.jpg --against isa=portable --json"},
    .option_groups = OPTIONS_COMPARE | OPTIONS_SHAPE | OPTIONS_JSON | OPTIONS_PICTURE |
                     OPTIONS_SESSION | OPTIONS_LIMITS,
    .operands = OPERANDS_MODEL_AND_INPUTS,
    .run = compare,
};
