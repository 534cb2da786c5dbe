#include "timings.h"

#include <stdlib.h>

#include "model.h"
#include "outputs.h"
#include "progress.h"

enum { WARM_UP_RUNS = 2 };

bool time_open(const Arguments *arguments, tallow_session **session, Timings *timings) {
    double start = seconds_now();
    bool opened = model_open(arguments, arguments->session_options, session);
    timings->open = (Span){start, seconds_now() - start};
    return opened;
}

// Releasing the outputs is part of the time, since every caller pays for it.
static bool time_run(tallow_session *session, const Inputs *inputs, const Arguments *arguments,
                     Span *span) {
    double start = seconds_now();
    Outputs outputs;
    bool done = outputs_compute(session, inputs, arguments, &outputs);
    outputs_release(&outputs);
    *span = (Span){start, seconds_now() - start};
    return done;
}

bool time_runs(tallow_session *session, const Inputs *inputs, const Arguments *arguments,
               Timings *timings) {
    progress_show("warming up", 0, 0);
    bool done = time_run(session, inputs, arguments, &timings->first_run);
    for (int i = 0; done && i < WARM_UP_RUNS; i++) {
        done = time_run(session, inputs, arguments, &(Span){0});
    }
    double deadline = seconds_now() + arguments->seconds;
    size_t wanted = (size_t)arguments->runs;
    bool enough = false;
    while (done && !enough) {
        if (timings->count == timings->capacity) {
            timings->capacity = 2 * timings->capacity + 1;
            timings->runs = reallocate(timings->runs, timings->capacity, sizeof *timings->runs);
        }
        progress_show("timing", timings->count, wanted);
        done = time_run(session, inputs, arguments, &timings->runs[timings->count++]);
        enough = wanted ? timings->count == wanted : seconds_now() >= deadline;
    }
    return done;
}

static int compare_times(const void *a, const void *b) {
    double first = *(const double *)a;
    double second = *(const double *)b;
    return (first > second) - (first < second);
}

void timings_percentiles(const Timings *timings, Percentile percentiles[PERCENTILE_COUNT]) {
    static const struct {
        const char *name;
        size_t percent;
    } SHARES[PERCENTILE_COUNT] = {
        {"min", 0}, {"p50", 50}, {"p90", 90}, {"p99", 99}, {"max", PERCENT}};
    double *sorted = allocate(timings->count, sizeof *sorted);
    for (size_t i = 0; i < timings->count; i++) {
        sorted[i] = timings->runs[i].seconds;
    }
    qsort(sorted, timings->count, sizeof *sorted, compare_times);
    for (size_t i = 0; i < PERCENTILE_COUNT; i++) {
        size_t rank = (timings->count * SHARES[i].percent + PERCENT - 1) / PERCENT;
        percentiles[i] = (Percentile){SHARES[i].name, sorted[rank > 0 ? rank - 1 : 0]};
    }
    free(sorted);
}
