#include "cpu/split.h"

#include "cpu/product.h"

// A few tasks for each thread let one that starts late, or is slowed, leave work to the others.
enum { MOST_TASKS_PER_THREAD = 8, CYCLES_PER_TASK = 10000 };

Split split_work(const CpuDevice *cpu, int64_t count, double cycles, size_t scratch) {
    int threads = (int)max_i64(1, min_i64(cpu_threads_for(cpu, cycles), count));
    int64_t tasks_per_thread = (int64_t)(cycles / CYCLES_PER_TASK / threads);
    tasks_per_thread = min_i64(tasks_per_thread, threads > 1 ? MOST_TASKS_PER_THREAD : 1);
    tasks_per_thread = max_i64(tasks_per_thread, ceil_div(cpu_fewest_tasks(cycles), threads));
    return (Split){.threads = threads,
                   .count = count,
                   .tasks = min_i64(count, threads * tasks_per_thread),
                   .seat_scratch = scratch};
}

typedef struct SplitJob {
    const Split *split;
    SplitFunction *function;
    const void *context;
    Seats seats;
} SplitJob;

static void run_task(void *context, int64_t index, int seat) {
    const SplitJob *job = context;
    const Split *split = job->split;

    job->function(job->context, range_piece(split->count, split->tasks, index),
                  seat_scratch(job->seats, seat));
}

void split_run_on_pool(const Split *split, SplitFunction *function, const void *context,
                       Seats seats) {
    SplitJob job = {split, function, context, seats};
    pool_run(split->threads, split->tasks, run_task, &job);
}
