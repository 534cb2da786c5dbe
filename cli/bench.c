// tallow bench
#include <stdlib.h>
#include <time.h>

#include "command.h"
#include "outputs.h"
#include "profile.h"
#include "terminal.h"

enum { NANOSECONDS = 1000000000, WARM_UP_RUNS = 2, ALL = 100 };

static const struct {
    const char *name;
    size_t percent;
} PERCENTILES[] = {{"min", 0}, {"p50", 50}, {"p90", 90}, {"p99", 99}, {"max", ALL}};

// In seconds.
typedef struct Timings {
    double open;
    double first_run;
    double *runs;
    size_t count;
    size_t capacity;
} Timings;

static double now(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec + (double)time.tv_nsec / NANOSECONDS;
}

static bool time_open(const Arguments *arguments, tallow_session **session, double *seconds) {
    tallow_source source = tallow_from_path(arguments->model);
    double start = now();
    bool opened = succeeded(tallow_session_open(source, arguments->session_options, session));
    *seconds = now() - start;
    return opened;
}

// Releasing the outputs is part of the time, since every caller pays for it.
static bool time_run(tallow_session *session, const Inputs *inputs, double *seconds) {
    double start = now();
    Outputs outputs;
    bool done = outputs_compute(session, inputs, &outputs);
    outputs_release(&outputs);
    *seconds = now() - start;
    return done;
}

static bool time_runs(tallow_session *session, const Inputs *inputs, const Arguments *arguments,
                      Timings *timings) {
    bool done = time_run(session, inputs, &timings->first_run);
    for (int i = 0; done && i < WARM_UP_RUNS; i++) {
        double ignored = 0;
        done = time_run(session, inputs, &ignored);
    }
    double deadline = now() + arguments->seconds;
    bool enough = false;
    while (done && !enough) {
        if (timings->count == timings->capacity) {
            timings->capacity = 2 * timings->capacity + 1;
            timings->runs = reallocate(timings->runs, timings->capacity, sizeof *timings->runs);
        }
        done = time_run(session, inputs, &timings->runs[timings->count++]);
        enough = arguments->runs ? timings->count == (size_t)arguments->runs : now() >= deadline;
    }
    return done;
}

static int compare_times(const void *a, const void *b) {
    double first = *(const double *)a;
    double second = *(const double *)b;
    return (first > second) - (first < second);
}

// Sorts the runs. A percentile is the shortest time that at least that share of the runs kept to.
static char *describe_latency(Timings *timings) {
    qsort(timings->runs, timings->count, sizeof *timings->runs, compare_times);
    char *text = NULL;
    for (size_t i = 0; i < COUNT_OF(PERCENTILES); i++) {
        size_t rank = (timings->count * PERCENTILES[i].percent + ALL - 1) / ALL;
        double seconds = timings->runs[rank > 0 ? rank - 1 : 0];
        text_append(&text, "%s %.3f  ", PERCENTILES[i].name, seconds * MILLISECONDS);
    }
    text_append(&text, "ms, over %zu runs", timings->count);
    return text;
}

static void print_summary(const tallow_session *session, const Inputs *inputs, Timings *timings) {
    Table table = {.alignment = "ll"};
    table_add(&table, "device");
    table_add(&table, "%s: %s", tallow_session_device(session),
              tallow_session_device_reason(session));
    for (size_t i = 0; i < inputs->count; i++) {
        char *description = describe_tensor(inputs->feeds[i].tensor);
        table_add(&table, "input");
        table_add(&table, "\"%s\" %s", inputs->feeds[i].name, description);
        free(description);
    }
    table_add(&table, "first result");
    table_add(&table, "%.3f ms: %.3f to open and %.3f to run",
              (timings->open + timings->first_run) * MILLISECONDS, timings->open * MILLISECONDS,
              timings->first_run * MILLISECONDS);
    table_add(&table, "latency");
    table_take(&table, describe_latency(timings));
    table_print(&table);
}

static ExitStatus bench(const Arguments *arguments) {
    tallow_session *session = NULL;
    Inputs inputs = {0};
    Timings timings = {0};
    bool done =
        time_open(arguments, &session, &timings.open) && inputs_read(session, arguments, &inputs) &&
        inputs_generate(session, arguments, &inputs) &&
        time_runs(session, &inputs, arguments, &timings) &&
        (arguments->top_steps == 0 || profile_print(session, &inputs, arguments->top_steps));
    if (done) {
        print_summary(session, &inputs, &timings);
    }
    free(timings.runs);
    inputs_release(&inputs);
    tallow_session_release(session);
    return status_of(done);
}

const Command BENCH_COMMAND = {
    .name = "bench",
    .summary = "time a model, as a whole and layer by layer",
    .description =
        "Prints the time of each step in the model's node names, totals for each kernel, the\n"
        "time to the first result, and percentiles of latency. Inputs are given as for `run`,\n"
        "and those left out are made up.\n"
        "\n"
        "examples:\n"
        "  tallow bench model.onnx --threads 1\n"
        "  tallow bench detector.onnx --shape input=1x3x480x640 --top 10\n"
        "  tallow bench detector.onnx photo.jpg --size 640 --runs 100\n",
    .option_groups = OPTIONS_SHAPE | OPTIONS_TIMING | OPTIONS_PICTURE | OPTIONS_SESSION,
    .operands = OPERANDS_MODEL_AND_INPUTS,
    .run = bench,
};
