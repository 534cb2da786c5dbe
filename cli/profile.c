#include "profile.h"

#include <stdlib.h>
#include <string.h>

#include "describe.h"
#include "progress.h"
#include "terminal.h"

enum { PROFILED_RUNS = 5, MOST_LISTED_NODES = 4, GIGA = 1000000000 };

double profile_seconds(const tallow_profile *profile) {
    double total = 0;
    for (size_t i = 0; i < tallow_profile_step_count(profile); i++) {
        total += tallow_profile_step(profile, i)->seconds;
    }
    return total;
}

static int longer_first(double a, double b) {
    return (a < b) - (a > b);
}

static int compare_profiles(const void *a, const void *b) {
    return longer_first(profile_seconds(((const Profile *)a)->steps),
                        profile_seconds(((const Profile *)b)->steps));
}

static int compare_steps(const void *a, const void *b) {
    return longer_first(((const tallow_step_info *)a)->seconds,
                        ((const tallow_step_info *)b)->seconds);
}

// Adds the cells that both tables start with: ms, %, GFLOP/s and kernel.
static void add_cost(Table *table, const tallow_step_info *step, double total) {
    table_add(table, "%.3f", step->seconds * MILLISECONDS);
    table_add(table, "%.1f", total > 0 ? step->seconds / total * PERCENT : 0);
    if (step->flops > 0 && step->seconds > 0) {
        table_add(table, "%.1f", step->flops / step->seconds / GIGA);
    } else {
        table_add(table, "-");
    }
    table_add(table, "%s", step->kernel);
}

char *profile_list_nodes(const tallow_step_info *step, size_t most) {
    char *text = text_format("%s", step->node_count == 0 ? "-" : "");
    for (size_t i = 0; i < step->node_count && i < most; i++) {
        text_append(&text, "%s%s \"%s\"", i > 0 ? ", " : "", step->ops[i], step->nodes[i]);
    }
    if (step->node_count > most) {
        text_append(&text, " and %zu more", step->node_count - most);
    }
    return text;
}

typedef struct Chosen {
    tallow_step_info step; // first, so that compare_steps() can sort these
    size_t index;
} Chosen;

// Give the result to free().
static Chosen *choose_steps(const tallow_profile *profile, int64_t top, size_t *count) {
    *count = tallow_profile_step_count(profile);
    Chosen *chosen = allocate(*count, sizeof *chosen);
    for (size_t i = 0; i < *count; i++) {
        chosen[i] = (Chosen){*tallow_profile_step(profile, i), i};
    }
    if (top >= 0) {
        qsort(chosen, *count, sizeof *chosen, compare_steps);
        *count = (size_t)top < *count ? (size_t)top : *count;
    }
    return chosen;
}

static void print_steps(const tallow_profile *profile, int64_t top) {
    size_t count = 0;
    Chosen *chosen = choose_steps(profile, top, &count);
    double total = profile_seconds(profile);
    Table table = {.alignment = "rrrlll"};
    table_add_headings(&table, "ms|%|GFLOP/s|kernel|result|nodes");
    for (size_t i = 0; i < count; i++) {
        add_cost(&table, &chosen[i].step, total);
        table_add(&table, "%s", chosen[i].step.shape);
        table_take(&table, profile_list_nodes(&chosen[i].step, MOST_LISTED_NODES));
    }
    table_print(&table);
    free(chosen);
}

typedef struct KernelTotal {
    tallow_step_info sum; // first, so that compare_steps() can sort these
    size_t step_count;
} KernelTotal;

static void print_kernels(const tallow_profile *profile) {
    KernelTotal *kernels = allocate(tallow_profile_step_count(profile), sizeof *kernels);
    size_t count = 0;
    for (size_t i = 0; i < tallow_profile_step_count(profile); i++) {
        const tallow_step_info *step = tallow_profile_step(profile, i);
        size_t found = 0;
        while (found < count && strcmp(kernels[found].sum.kernel, step->kernel) != 0) {
            found++;
        }
        count += found == count;
        kernels[found].sum.kernel = step->kernel;
        kernels[found].sum.seconds += step->seconds;
        kernels[found].sum.flops += step->flops;
        kernels[found].step_count++;
    }
    qsort(kernels, count, sizeof *kernels, compare_steps);
    double total = profile_seconds(profile);
    Table table = {.alignment = "rrrlr"};
    table_add_headings(&table, "ms|%|GFLOP/s|kernel|steps");
    for (size_t i = 0; i < count; i++) {
        add_cost(&table, &kernels[i].sum, total);
        table_add(&table, "%zu", kernels[i].step_count);
    }
    table_print(&table);
    free(kernels);
}

void profile_print(const tallow_profile *profile, int64_t top) {
    print_steps(profile, top);
    putchar('\n');
    print_kernels(profile);
    putchar('\n');
}

bool profile_typical_run(tallow_session *session, const Inputs *inputs, const Arguments *arguments,
                         Profile *profile) {
    Profile runs[PROFILED_RUNS] = {0};
    bool done = true;
    for (size_t i = 0; done && i < PROFILED_RUNS; i++) {
        progress_show("profiling", i, PROFILED_RUNS);
        start_timeout(arguments);
        double start = seconds_now();
        done = succeeded(
            tallow_session_profile(session, inputs->feeds, inputs->count, &runs[i].steps));
        runs[i].span = (Span){start, seconds_now() - start};
    }
    qsort(runs, PROFILED_RUNS, sizeof runs[0], compare_profiles);
    *profile = runs[PROFILED_RUNS / 2];
    for (size_t i = 0; i < PROFILED_RUNS; i++) {
        tallow_profile_release(i == PROFILED_RUNS / 2 ? NULL : runs[i].steps);
    }
    return done;
}

// ---- For programs ----

void profile_write_setting(Json *json, const tallow_session *session, const Inputs *inputs) {
    json_text(json, "device", tallow_session_device(session));
    json_text(json, "device_reason", tallow_session_device_reason(session));
    json_open(json, "inputs", '[');
    for (size_t i = 0; i < inputs->count; i++) {
        tallow_size shape[TALLOW_MAX_RANK];
        tallow_value_info input =
            tensor_info(inputs->feeds[i].name, inputs->feeds[i].tensor, shape);
        json_open(json, NULL, '{');
        json_describe(json, &input);
        json_close(json, '}');
    }
    json_close(json, ']');
}

void profile_write_step(Json *json, const tallow_step_info *step) {
    json_text(json, "kernel", step->kernel);
    json_text(json, "result", step->shape);
    json_texts(json, "nodes", step->nodes, step->node_count);
    json_texts(json, "ops", step->ops, step->node_count);
    json_text(json, "device", step->device);
    json_text(json, "reason", step->reason);
    json_number(json, "seconds", step->seconds);
    json_number(json, "flops", step->flops);
    json_integer(json, "calls", step->calls);
    json_integer(json, "uploaded", (int64_t)step->uploaded);
    json_integer(json, "downloaded", (int64_t)step->downloaded);
}

static void write_wiring(Json *json, const tallow_step_info *step) {
    if (step->parent >= 0) {
        json_integer(json, "parent", step->parent);
    }
    json_open(json, "sources", '[');
    for (size_t i = 0; i < step->source_count; i++) {
        json_integer(json, NULL, (int64_t)step->sources[i]);
    }
    json_close(json, ']');
    json_texts(json, "inputs", step->inputs, step->input_count);
    json_texts(json, "outputs", step->outputs, step->output_count);
}

void profile_write_steps(Json *json, const tallow_profile *profile, int64_t top) {
    size_t count = 0;
    Chosen *chosen = choose_steps(profile, top, &count);
    json_open(json, "steps", '[');
    for (size_t i = 0; i < count; i++) {
        json_open(json, NULL, '{');
        json_integer(json, "index", (int64_t)chosen[i].index);
        profile_write_step(json, &chosen[i].step);
        write_wiring(json, &chosen[i].step);
        json_close(json, '}');
    }
    json_close(json, ']');
    free(chosen);
}
