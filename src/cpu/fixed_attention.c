// Attention at the `fast` precision. A block that fixed point cannot do is left to float32.
#include "cpu/attention.h"
#include "cpu/fixed.h"

enum {
    // With less, rounding the keys and values, and then the weights, costs what the products save.
    FEWEST_QUERIES = 96,
    FEWEST_KEYS = 96,
    FEWEST_TERMS = 64, // of a key and a value together
    // Each few queries read all of a head, so it must stay in the cache.
    MOST_HEAD_TERMS = 1 << 20,
};

// The keys and values that a seat has rounded.
typedef struct HeldHead {
    _Alignas(CACHE_LINE) const float *keys;
    const float *values;
    bool usable;
} HeldHead;

typedef struct Job {
    const Launch *launch;
    HeldHead held[POOL_MAX_THREADS];
} Job;

static void attention_task(void *context, int64_t index, int seat) {
    Job *job = context;
    const CpuDevice *cpu = launch_cpu(job->launch);
    const FixedKernels *kernels = cpu->fixed;
    const AttentionState *state = job->launch->state;
    AttentionBlock block = attention_block_of(job->launch, index);
    char *scratch = seat_scratch(job->launch->seats, seat);
    char *head = scratch + state->float_scratch;
    HeldHead *held = &job->held[seat];
    if (held->keys != block.keys.data || held->values != block.values.data) {
        *held = (HeldHead){block.keys.data, block.values.data,
                           kernels->round_head(&block, fixed_pairs(cpu), head)};
    }
    if (!held->usable || !kernels->attend(&block, head)) {
        cpu->kernels->attention_block(&block, (float *)scratch);
    }
}

static bool run(const Launch *launch, Error *error) {
    (void)error;
    const AttentionState *state = launch->state;
    Job job;
    job.launch = launch;
    for (int seat = 0; seat < state->threads; seat++) {
        job.held[seat].keys = NULL;
    }
    pool_run(state->threads, state->heads * state->blocks, attention_task, &job);
    return true;
}

void attention_bind_fixed(Launch *launch) {
    const FixedKernels *kernels = fixed_kernels(launch_cpu(launch));
    AttentionState *state = launch->state;
    const Array *keys = &launch->call.inputs[ATTENTION_KEY];
    int64_t count = keys->sizes[keys->rank - 2];
    int64_t depth = keys->sizes[keys->rank - 1];
    int64_t width = launch->call.outputs[0].sizes[keys->rank - 1];
    if (!kernels || state->queries < FEWEST_QUERIES || count < FEWEST_KEYS ||
        depth + width < FEWEST_TERMS || depth + width > MOST_HEAD_TERMS / count) {
        return;
    }
    state->float_scratch = (size_t)round_up((int64_t)launch->seat_size, CACHE_LINE);
    launch->seat_size = state->float_scratch + kernels->head_size(count, depth, width);
    launch->name = "16-bit attention";
    launch->run = run;
}
