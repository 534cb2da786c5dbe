// Quantizes an integer product's input dynamically: one pass for its range, and one for its bytes.
#include "cpu/integer.h"

// Each seat keeps the range of what it has seen in a cache line of its own.
typedef struct Ends {
    _Alignas(CACHE_LINE) float ends[2];
} Ends;

typedef struct DynamicJob {
    const Kernels *kernels;
    const Split *split;
    const Array *input;
    uint8_t *bytes;
    Quantizer quantizer;
    Ends seats[POOL_MAX_THREADS];
} DynamicJob;

size_t dynamic_bind(const CpuDevice *cpu, const Array *input, Split *split) {
    const double cycles_per_vector = 8;
    double vectors = (double)array_count(input) / cpu->kernels->lanes;
    *split = split_work(cpu, array_span(input, 0, input->rank - 1), vectors * cycles_per_vector, 0);
    return (size_t)round_up(array_count(input) + ROW_SLACK, CACHE_LINE);
}

// Rows that are neighbours in memory are taken as one.
typedef struct Runs {
    Range rows;
    int64_t width;
    int64_t stride;
    int64_t together;
} Runs;

static Runs task_runs(const DynamicJob *job, int64_t index) {
    Runs runs = {range_piece(job->split->count, job->split->tasks, index),
                 job->input->sizes[job->input->rank - 1], array_row_stride(job->input), 1};
    runs.together = runs.stride == runs.width ? runs.rows.end - runs.rows.first : 1;
    return runs;
}

static void range_task(void *context, int64_t index, int seat) {
    DynamicJob *job = context;
    Runs runs = task_runs(job, index);
    for (int64_t row = runs.rows.first; row < runs.rows.end; row += runs.together) {
        job->kernels->float_range(array_at(job->input, row * runs.stride),
                                  runs.together * runs.width, job->seats[seat].ends);
    }
}

static void quantize_task(void *context, int64_t index, int seat) {
    (void)seat;
    const DynamicJob *job = context;
    Runs runs = task_runs(job, index);
    for (int64_t row = runs.rows.first; row < runs.rows.end; row += runs.together) {
        job->kernels->quantize(array_at(job->input, row * runs.stride), runs.together * runs.width,
                               job->quantizer, job->bytes + row * runs.width);
    }
}

Quantizer dynamic_run(const Launch *launch, const Split *split) {
    DynamicJob job;
    job.kernels = launch_cpu(launch)->kernels;
    job.split = split;
    job.input = &launch->call.inputs[0];
    job.bytes = launch->scratch;
    for (int seat = 0; seat < split->threads; seat++) {
        job.seats[seat] = (Ends){{0, 0}};
    }
    pool_run(split->threads, split->tasks, range_task, &job);
    float ends[2] = {0, 0};
    for (int seat = 0; seat < split->threads; seat++) {
        job.kernels->float_range(job.seats[seat].ends, COUNT_OF(ends), ends);
    }
    job.quantizer = dynamic_quantizer(ends[0], ends[1]);
    pool_run(split->threads, split->tasks, quantize_task, &job);
    return job.quantizer;
}
