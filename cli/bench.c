// tallow bench
#include <stdlib.h>

#include "command.h"
#include "describe.h"
#include "terminal.h"
#include "trace.h"

typedef struct Benchmark {
    tallow_session *session;
    Inputs inputs;
    Timings timings;
    Profile profile;
} Benchmark;

static char *describe_latency(const Timings *timings) {
    Percentile percentiles[PERCENTILE_COUNT];
    timings_percentiles(timings, percentiles);
    char *text = NULL;
    for (size_t i = 0; i < PERCENTILE_COUNT; i++) {
        text_append(&text, "%s %.3f  ", percentiles[i].name, percentiles[i].seconds * MILLISECONDS);
    }
    text_append(&text, "ms, over %zu runs", timings->count);
    return text;
}

static void print_text(const Benchmark *benchmark, int64_t top) {
    if (top != 0) {
        profile_print(benchmark->profile.steps, top);
    }
    Table table = {.alignment = "ll"};
    table_add(&table, "device");
    table_add(&table, "%s: %s", tallow_session_device(benchmark->session),
              tallow_session_device_reason(benchmark->session));
    for (size_t i = 0; i < benchmark->inputs.count; i++) {
        const tallow_feed *feed = &benchmark->inputs.feeds[i];
        char *description = describe_tensor(feed->tensor);
        table_add(&table, "input");
        table_add(&table, "\"%s\" %s", feed->name, description);
        free(description);
    }
    double open = benchmark->timings.open.seconds * MILLISECONDS;
    double first_run = benchmark->timings.first_run.seconds * MILLISECONDS;
    table_add(&table, "first result");
    table_add(&table, "%.3f ms: %.3f to open and %.3f to run", open + first_run, open, first_run);
    table_add(&table, "latency");
    table_take(&table, describe_latency(&benchmark->timings));
    table_print(&table);
}

static void print_json(const Benchmark *benchmark, int64_t top) {
    const Timings *timings = &benchmark->timings;
    Json json = {.stream = stdout};
    json_open(&json, NULL, '{');
    profile_write_setting(&json, benchmark->session, &benchmark->inputs);
    json_number(&json, "open_seconds", timings->open.seconds);
    json_number(&json, "first_run_seconds", timings->first_run.seconds);
    json_integer(&json, "runs", (int64_t)timings->count);
    Percentile percentiles[PERCENTILE_COUNT];
    timings_percentiles(timings, percentiles);
    json_open(&json, "latency_seconds", '{');
    for (size_t i = 0; i < PERCENTILE_COUNT; i++) {
        json_number(&json, percentiles[i].name, percentiles[i].seconds);
    }
    json_close(&json, '}');
    profile_write_steps(&json, benchmark->profile.steps, top);
    json_end(&json);
}

static bool measure(const Arguments *arguments, Benchmark *benchmark) {
    bool wants_profile = arguments->top_steps != 0 || arguments->trace_path;
    return time_open(arguments, &benchmark->session, &benchmark->timings) &&
           inputs_gather(benchmark->session, arguments, &benchmark->inputs) &&
           time_runs(benchmark->session, &benchmark->inputs, arguments, &benchmark->timings) &&
           (!wants_profile || profile_typical_run(benchmark->session, &benchmark->inputs, arguments,
                                                  &benchmark->profile));
}

static ExitStatus bench(const Arguments *arguments) {
    Benchmark benchmark = {0};
    bool done = measure(arguments, &benchmark);
    if (done) {
        (arguments->json ? print_json : print_text)(&benchmark, arguments->top_steps);
        fflush(stdout);
    }
    if (done && arguments->trace_path) {
        done = trace_write(arguments->trace_path, &benchmark.timings, &benchmark.profile);
    }
    tallow_profile_release(benchmark.profile.steps);
    free(benchmark.timings.runs);
    inputs_release(&benchmark.inputs);
    tallow_session_release(benchmark.session);
    return status_of(done);
}

const Command BENCH_COMMAND = {
    .name = "bench",
    .summary = "time a model, as a whole and layer by layer",
    .description =
        "Prints the time of each step in the model's node names, totals for each kernel, the time "
        "to the first result, and percentiles of latency. " MADE_UP_INPUTS,
    .examples = {"tallow bench model.onnx --runs 1000 --threads 1",
                 "tallow bench detector.onnx --shape input=1x3x480x640 --seconds 0.5 --top 10",
                 "tallow bench detector.onnx photo.jpg --size 640 --runs 20 --trace trace.json"},
    .option_groups = OPTIONS_SHAPE | OPTIONS_TIMING | OPTIONS_JSON | OPTIONS_PICTURE |
                     OPTIONS_SESSION | OPTIONS_LIMITS,
    .operands = OPERANDS_MODEL_AND_INPUTS,
    .run = bench,
};
