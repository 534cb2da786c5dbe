// tallow compare
#include <inttypes.h>
#include <math.h>

#include "command.h"
#include "inputs.h"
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
    table_add(&table, "%s", outputs ? "output" : "first to drift");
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

static const char *json_truth(int truth) {
    return truth ? "true" : "false";
}

static void print_json_text(const char *key, const char *text) {
    printf("\"%s\": ", key);
    terminal_print_json(stdout, text);
    fputs(", ", stdout);
}

// JSON has no infinity.
static void print_json_number(const char *key, double number) {
    if (isfinite(number)) {
        printf("\"%s\": %.9g, ", key, number);
    } else {
        printf("\"%s\": null, ", key);
    }
}

static void print_json(const Sides *sides, const tallow_comparison *comparison) {
    printf("{\"agrees\": %s, ", json_truth(tallow_comparison_agrees(comparison)));
    print_json_number("tolerance", tallow_comparison_tolerance(comparison));
    print_json_text("candidate_device", tallow_session_device(sides->candidate));
    print_json_text("reference_device", tallow_session_device(sides->reference));
    fputs("\"values\": [", stdout);
    for (size_t i = 0; i < tallow_comparison_count(comparison); i++) {
        const tallow_difference *value = tallow_comparison_get(comparison, i);
        printf("%s\n  {", i > 0 ? "," : "");
        print_json_text("name", value->name);
        print_json_text("node", value->node);
        print_json_text("op", value->op);
        print_json_number("error", value->error);
        print_json_number("largest", value->largest);
        printf("\"differing\": %" PRId64 ", \"elements\": %" PRId64
               ", \"shapes_differ\": %s, \"is_output\": %s, \"drifts\": %s}",
               value->differing, value->count, json_truth(value->shapes_differ),
               json_truth(value->is_output), json_truth(value->drifts));
    }
    fputs("\n]}\n", stdout);
}

static ExitStatus compare(const Arguments *arguments) {
    Sides sides = {0};
    Inputs inputs = {0};
    tallow_comparison *comparison = NULL;
    tallow_source source = tallow_from_path(arguments->model);
    bool done =
        succeeded(tallow_session_open(source, arguments->session_options, &sides.candidate)) &&
        succeeded(tallow_session_open(source, arguments->reference_options, &sides.reference)) &&
        inputs_read(sides.candidate, arguments, &inputs) &&
        inputs_generate(sides.candidate, arguments, &inputs) &&
        succeeded(tallow_compare(sides.reference, sides.candidate, inputs.feeds, inputs.count,
                                 arguments->tolerance, &comparison));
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
    .summary = "run a model under two settings, and name the first values that drift apart",
    .description =
        "Runs the model with the given settings, and with the reference's: the CPU, float32 and "
        "no\n"
        "optimizer, unless --against changes them. Compares the outputs, and every value that "
        "both\n"
        "runs store, by their relative L2 error. The exit status is 3 if an output drifts.\n"
        "Inputs are given as for `run`, and those left out are made up.\n"
        "\n"
        "examples:\n"
        "  tallow compare model.onnx input.npy --precision fast\n"
        "  tallow compare model.onnx input.npy --device cuda --json\n"
        "  tallow compare model.onnx --device cuda --precision fast --against device=cuda\n",
    .option_groups = OPTIONS_COMPARE | OPTIONS_SHAPE | OPTIONS_PICTURE | OPTIONS_SESSION,
    .operands = OPERANDS_MODEL_AND_INPUTS,
    .run = compare,
};
