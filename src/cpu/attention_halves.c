// Blocks of queries read each key and value many times, so those of 16 bits are widened beforehand.
#include <string.h>

#include "cpu/attention.h"
#include "cpu/narrow_weights.h"
#include "cpu/split.h"

typedef struct Job {
    const Kernels *kernels;
    const Array *halves;
    float *widened;
} Job;

static void widen_rows(const void *context, Range rows, void *scratch) {
    (void)scratch;
    const Job *job = context;
    const Array *halves = job->halves;
    int last = halves->rank - 1;
    for (int64_t row = rows.first; row < rows.end; row++) {
        job->kernels->widen_halves(narrow_float_format(halves->dtype),
                                   array_at(halves, array_offset(halves, 0, last, row)),
                                   halves->sizes[last], job->widened + row * halves->sizes[last]);
    }
}

static Array widen(const CpuDevice *cpu, const Array *halves, float *to) {
    Job job = {.kernels = cpu->kernels, .halves = halves};
    job.widened = to;
    Split split = split_work(cpu, array_span(halves, 0, halves->rank - 1),
                             (double)array_count(halves) / 2, 0);
    split_run(&split, widen_rows, &job, (Seats){0});
    return array_dense(TALLOW_FLOAT32, halves->rank, halves->sizes, to);
}

static int64_t floats_for(const Array *halves) {
    return round_up(array_count(halves), CACHE_LINE / sizeof(float));
}

static bool run(const Launch *launch, Error *error) {
    Array inputs[ATTENTION_MASK + 1];
    memcpy(inputs, launch->call.inputs, sizeof inputs);
    float *to = launch->scratch;
    for (int i = ATTENTION_KEY; i <= ATTENTION_VALUE; i++) {
        inputs[i] = widen(launch_cpu(launch), &launch->call.inputs[i], to);
        to += floats_for(&inputs[i]);
    }
    Launch wide = *launch;
    wide.call.inputs = inputs;
    return ((const AttentionState *)launch->state)->run(&wide, error);
}

void attention_bind_widening(Launch *launch) {
    const Array *keys = &launch->call.inputs[ATTENTION_KEY];
    const Array *values = &launch->call.inputs[ATTENTION_VALUE];
    if (dtype_is_half(keys->dtype)) {
        ((AttentionState *)launch->state)->run = launch->run;
        launch->run = run;
        launch->scratch_size = (size_t)(floats_for(keys) + floats_for(values)) * sizeof(float);
    }
}
