// tallow inspect
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "command.h"
#include "describe.h"
#include "model.h"
#include "numbers.h"
#include "terminal.h"

#define DEFAULT_DOMAIN "ai.onnx"

enum { LONGEST_PROPERTY = 72 };

typedef struct Inspection {
    tallow_report *report;
    const tallow_summary *summary;
    double flops;
    bool flops_are_exact;
    bool assumes_batch;                  // the FLOPs are for a batch of one
    const tallow_value_info *open_input; // one whose sizes they may still depend on, or NULL
} Inspection;

// Counts again with each open batch as 1, if that fixes the inputs' sizes.
static bool count_flops(const Arguments *arguments, Inspection *inspection) {
    const tallow_summary *summary = inspection->summary;
    inspection->flops = summary->flops;
    inspection->flops_are_exact = summary->flops_are_exact;
    if (summary->flops_are_exact) {
        return true;
    }
    NamedShape *shapes = allocate(arguments->shape_count + summary->input_count, sizeof *shapes);
    size_t count = arguments->shape_count;
    memcpy(shapes, arguments->shapes, count * sizeof *shapes);
    Places given = {0};
    for (size_t i = 0; i < count; i++) {
        places_add(&given, shapes[i].name, i);
    }
    for (size_t i = 0; i < summary->input_count; i++) {
        const tallow_value_info *input = &summary->inputs[i];
        if (input->kind != TALLOW_KIND_TENSOR || places_find(&given, input->name) >= 0) {
            continue;
        }
        if (!shape_with_one_batch(input, &shapes[count])) {
            inspection->open_input = inspection->open_input ? inspection->open_input : input;
        } else if (input->rank > 0 && input->shape[0].value < 0) {
            count++;
        }
    }
    places_release(&given);
    tallow_report *fixed = NULL;
    bool done = count == arguments->shape_count || inspection->open_input ||
                model_infer(arguments, shapes, count, &fixed);
    if (fixed && tallow_report_summary(fixed)->flops > summary->flops) {
        inspection->flops = tallow_report_summary(fixed)->flops;
        inspection->flops_are_exact = tallow_report_summary(fixed)->flops_are_exact;
        inspection->assumes_batch = true;
    }
    tallow_report_release(fixed);
    free(shapes);
    return done;
}

static tallow_parameters total_parameters(const tallow_summary *summary) {
    tallow_parameters total = {0};
    for (size_t i = 0; i < summary->parameter_type_count; i++) {
        total.elements += summary->parameters[i].elements;
        total.bytes += summary->parameters[i].bytes;
    }
    return total;
}

static const char *domain_name(const char *domain) {
    return domain[0] ? domain : DEFAULT_DOMAIN;
}

// ---- For people ----

static char *describe_flops(const Inspection *inspection) {
    if (inspection->open_input && !inspection->flops_are_exact) {
        return text_format("depend on open sizes; give them as --shape %s=AxBx...",
                           inspection->open_input->name);
    }
    if (inspection->flops == 0 && !inspection->flops_are_exact) {
        return text_format("not known before a run");
    }
    char *amount = amount_text(inspection->flops, "");
    char *text = text_format("%s%s%s", inspection->flops_are_exact ? "" : "at least ", amount,
                             inspection->assumes_batch ? " for a batch of one" : "");
    free(amount);
    return text;
}

static char *describe_parameters(const tallow_summary *summary) {
    tallow_parameters total = total_parameters(summary);
    char *text = amount_text((double)total.elements, "");
    char *bytes = amount_text((double)total.bytes, "B");
    text_append(&text, " in %s", bytes);
    free(bytes);
    for (size_t i = 0; i < summary->parameter_type_count; i++) {
        char *elements = amount_text((double)summary->parameters[i].elements, "");
        text_append(&text, "%s %s %s", i > 0 ? "," : ":", elements,
                    tallow_dtype_name(summary->parameters[i].dtype));
        free(elements);
    }
    return text;
}

// Metadata may hold a whole vocabulary.
static void add_fact(Table *table, const char *name, const char *text) {
    if (text[0]) {
        table_add(table, "%s", name);
        table_take(table, text_shortened(text, LONGEST_PROPERTY));
    }
}

static void print_facts(const Inspection *inspection) {
    const tallow_summary *summary = inspection->summary;
    Table table = {.alignment = "ll"};
    add_fact(&table, "producer", summary->about.producer);
    add_fact(&table, "description", summary->about.description);
    for (size_t i = 0; i < summary->about.property_count; i++) {
        const tallow_property *property = &summary->about.properties[i];
        char *text = text_format("%s=%s", property->key, property->value);
        add_fact(&table, "metadata", text);
        free(text);
    }
    for (size_t i = 0; i < summary->opset_count; i++) {
        table_add(&table, "opset");
        table_add(&table, "%s %" PRId64, domain_name(summary->opsets[i].domain),
                  summary->opsets[i].version);
    }
    table_add(&table, "parameters");
    table_take(&table, describe_parameters(summary));
    table_add(&table, "FLOPs");
    table_take(&table, describe_flops(inspection));
    table_print(&table);
}

static void print_values(Values values) {
    Table table = {.alignment = "ll"};
    table_add_headings(&table, values.role);
    table_add_headings(&table, "type");
    for (size_t i = 0; i < values.count; i++) {
        table_add(&table, "%s", values.items[i].name);
        table_take(&table, describe_value(&values.items[i]));
    }
    putchar('\n');
    table_print(&table);
}

static void print_operators(const tallow_summary *summary) {
    Table table = {.alignment = "lr"};
    table_add_headings(&table, "operator|nodes");
    for (size_t i = 0; i < summary->operator_count; i++) {
        const tallow_operator_use *use = &summary->operators[i];
        table_add(&table, "%s%s%s", use->domain, use->domain[0] ? "." : "", use->op);
        table_add(&table, "%" PRId64, use->nodes);
    }
    putchar('\n');
    table_print(&table);
}

typedef struct Fault {
    const tallow_diagnostic *diagnostic;
    size_t position;
} Fault;

// Faults are of one kind if their operators and the first lines of their messages are the same.
static int compare_kinds(const tallow_diagnostic *a, const tallow_diagnostic *b) {
    int order =
        a->severity != b->severity ? (int)a->severity - (int)b->severity : strcmp(a->op, b->op);
    size_t a_length = strcspn(a->message, "\n");
    size_t b_length = strcspn(b->message, "\n");
    order =
        order ? order : strncmp(a->message, b->message, a_length < b_length ? a_length : b_length);
    return order ? order : (a_length > b_length) - (a_length < b_length);
}

static int compare_faults(const void *a, const void *b) {
    const Fault *first = a;
    const Fault *second = b;
    int order = compare_kinds(first->diagnostic, second->diagnostic);
    return order ? order
                 : (first->position > second->position) - (first->position < second->position);
}

// Prints the first fault of each kind.
static void print_faults(const tallow_report *report) {
    size_t count = tallow_report_diagnostic_count(report);
    Fault *faults = allocate(count, sizeof *faults);
    for (size_t i = 0; i < count; i++) {
        faults[i] = (Fault){tallow_report_diagnostic(report, i), i};
    }
    qsort(faults, count, sizeof *faults, compare_faults);
    putchar('\n');
    for (size_t first = 0, end = 0; first < count; first = end) {
        while (end < count &&
               compare_kinds(faults[first].diagnostic, faults[end].diagnostic) == 0) {
            end++;
        }
        diagnostic_print(stdout, faults[first].diagnostic, end - first - 1);
    }
    free(faults);
    puts(report_is_sound(report) ? "Tallow supports this model." : "Tallow cannot run this model.");
}

static void print_text(const Inspection *inspection) {
    const tallow_summary *summary = inspection->summary;
    print_facts(inspection);
    print_values((Values){summary->inputs, summary->input_count, "input"});
    print_values((Values){summary->outputs, summary->output_count, "output"});
    print_operators(summary);
    print_faults(inspection->report);
}

// ---- For programs ----

static void write_values(Json *json, const char *key, const tallow_value_info *values,
                         size_t count) {
    json_open(json, key, '[');
    for (size_t i = 0; i < count; i++) {
        json_open(json, NULL, '{');
        json_describe(json, &values[i]);
        json_close(json, '}');
    }
    json_close(json, ']');
}

static void write_about(Json *json, const tallow_about *about) {
    json_text(json, "producer", about->producer);
    json_text(json, "description", about->description);
    json_open(json, "metadata", '{');
    for (size_t i = 0; i < about->property_count; i++) {
        json_text(json, about->properties[i].key, about->properties[i].value);
    }
    json_close(json, '}');
    json_texts(json, "data_files", about->data_files, about->data_file_count);
}

static void write_operators(Json *json, const tallow_summary *summary) {
    json_open(json, "opsets", '{');
    for (size_t i = 0; i < summary->opset_count; i++) {
        json_integer(json, domain_name(summary->opsets[i].domain), summary->opsets[i].version);
    }
    json_close(json, '}');
    json_open(json, "operators", '[');
    for (size_t i = 0; i < summary->operator_count; i++) {
        json_open(json, NULL, '{');
        json_text(json, "domain", domain_name(summary->operators[i].domain));
        json_text(json, "op", summary->operators[i].op);
        json_integer(json, "nodes", summary->operators[i].nodes);
        json_close(json, '}');
    }
    json_close(json, ']');
}

static void write_parameters(Json *json, const tallow_summary *summary) {
    tallow_parameters total = total_parameters(summary);
    json_integer(json, "parameters", total.elements);
    json_integer(json, "parameter_bytes", total.bytes);
    json_open(json, "parameters_by_type", '{');
    for (size_t i = 0; i < summary->parameter_type_count; i++) {
        const tallow_parameters *parameters = &summary->parameters[i];
        json_integer(json, tallow_dtype_name(parameters->dtype), parameters->elements);
    }
    json_close(json, '}');
}

static void print_json(const Inspection *inspection) {
    const tallow_summary *summary = inspection->summary;
    Json json = {.stream = stdout};
    json_open(&json, NULL, '{');
    json_truth(&json, "supported", report_is_sound(inspection->report));
    write_about(&json, &summary->about);
    write_values(&json, "inputs", summary->inputs, summary->input_count);
    write_values(&json, "outputs", summary->outputs, summary->output_count);
    write_operators(&json, summary);
    write_parameters(&json, summary);
    json_number(&json, "flops", inspection->flops);
    json_truth(&json, "flops_are_exact", inspection->flops_are_exact);
    json_truth(&json, "flops_assume_batch_of_one", inspection->assumes_batch);
    diagnostics_write(&json, inspection->report);
    json_end(&json);
}

static ExitStatus inspect(const Arguments *arguments) {
    Inspection inspection = {0};
    bool done =
        model_infer(arguments, arguments->shapes, arguments->shape_count, &inspection.report);
    inspection.summary = tallow_report_summary(inspection.report);
    done = done && count_flops(arguments, &inspection);
    if (done) {
        (arguments->json ? print_json : print_text)(&inspection);
    }
    done = done && report_is_sound(inspection.report);
    tallow_report_release(inspection.report);
    return status_of(done);
}

const Command INSPECT_COMMAND = {
    .name = "inspect",
    .summary = "sum up a model, and say whether Tallow can run it",
    .description =
        "Prints the model's opsets, parameters, FLOPs, inputs, outputs and operators without "
        "running it, and then everything in it that is faulty or that Tallow does not support. If "
        "there is any such error, the exit status is 1.\n"
        "FLOPs are two for each multiply-add of products, convolutions, attention and recurrent "
        "cells. An open first axis counts as 1, and other open sizes need --shape.",
    .examples = {"tallow inspect model.onnx",
                 "tallow inspect detector.onnx --shape input=1x3x480x640 --json"},
    .option_groups = OPTIONS_SHAPE | OPTIONS_JSON | OPTIONS_LIMITS,
    .operands = OPERANDS_MODEL,
    .run = inspect,
};
