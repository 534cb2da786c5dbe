// A grouped convolution by Winograd's method: each group is a convolution of its own.
#include "cpu/winograd.h"

// Threads take whole groups if that is fair to them, and otherwise share each one.
static bool takes_whole_groups(const CpuDevice *cpu, int64_t groups) {
    enum { MANY_EACH = 4 };
    return groups % cpu->threads == 0 || groups >= (int64_t)MANY_EACH * cpu->threads;
}

WinogradPlan winograd_plan_groups(const CpuDevice *cpu, const Geometry *window,
                                  const Weights *weights) {
    CpuDevice for_one = takes_whole_groups(cpu, weights->groups) ? cpu_alone(cpu) : *cpu;
    Weights one = {.layout = weights->layout, .groups = 1};
    return winograd_plan(&for_one, window, &one, false);
}

typedef struct Job {
    const CpuDevice *cpu;
    const Product *product;
    const WinogradPlan *plan;
    int64_t groups;
    Seats seats;
    atomic_bool sound;
} Job;

static void group_task(void *context, int64_t group, int seat) {
    Job *job = context;
    Product part = product_of_group(job->product, job->groups, job->plan->strips, group);
    Seats seats = {seat_scratch(job->seats, seat), job->seats.stride};
    if (!winograd_run(job->cpu, &part, job->plan, seats)) {
        atomic_store_explicit(&job->sound, false, memory_order_relaxed);
    }
}

bool winograd_run_groups(const CpuDevice *cpu, const Product *product, int64_t groups,
                         const WinogradPlan *plan, Seats seats) {
    Job job = {.cpu = cpu, .product = product, .plan = plan, .groups = groups, .seats = seats};
    atomic_init(&job.sound, true);
    pool_run(plan->threads > 1 ? 1 : cpu->threads, groups, group_task, &job);
    return atomic_load(&job.sound);
}
