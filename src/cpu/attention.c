// Attention, a block of queries at a time: their scores never leave the cache.
#include "cpu/attention.h"
#include "ir/layout.h"

typedef union EitherState {
    AttentionState blocks;
    SpansState spans;
} EitherState;

static bool accepts(const Node *node, int index, const Operand *operand) {
    (void)node;
    const Layout *layout = &operand->layout;
    int last = layout->shape.rank - 1;
    return layout_is_unit_stride(layout, last) ||
           (index == ATTENTION_MASK && sym_is(layout->strides[last], 0));
}

AttentionBlock attention_block_of(const Launch *launch, int64_t index) {
    const AttentionState *state = launch->state;
    const Array *inputs = launch->call.inputs;
    const Array *output = &launch->call.outputs[0];
    const Attributes *attributes = &launch->call.node->attributes;
    int64_t head = index / state->blocks;
    int64_t lanes = launch_cpu(launch)->kernels->lanes;
    Range strips =
        range_piece(ceil_div(state->queries, lanes), state->blocks, index % state->blocks);
    int64_t first = strips.first * lanes;
    int last = output->rank - 1;
    Rows out = attention_rows(output, output, head, first);
    AttentionBlock block = {.depth = inputs[ATTENTION_KEY].sizes[last],
                            .width = output->sizes[last],
                            .queries =
                                attention_rows(&inputs[ATTENTION_QUERY], output, head, first),
                            .keys = attention_rows(&inputs[ATTENTION_KEY], output, head, 0),
                            .values = attention_rows(&inputs[ATTENTION_VALUE], output, head, 0),
                            .rows = {.rows = min_i64(strips.end * lanes, state->queries) - first,
                                     .count = inputs[ATTENTION_KEY].sizes[last - 1],
                                     .scale = (float)attributes->attention.scale,
                                     .zeroes_nan = attributes->attention.zeroes_nan,
                                     .mask_replaces = attributes->attention.mask_replaces},
                            .out = (float *)out.data,
                            .out_stride = out.stride};
    const Array *mask = &inputs[ATTENTION_MASK];
    if (mask->data) {
        Rows rows = attention_rows(mask, output, head, first);
        block.rows.mask = rows.data;
        block.rows.mask_row_stride = rows.stride;
        block.rows.mask_stride = attention_mask_stride(mask);
    }
    return block;
}

static void attention_task(void *context, int64_t index, int seat) {
    const Launch *launch = context;
    AttentionBlock block = attention_block_of(launch, index);
    launch_cpu(launch)->kernels->attention_block(&block, seat_scratch(launch->seats, seat));
}

static bool run(const Launch *launch, Error *error) {
    (void)error;
    const AttentionState *state = launch->state;
    pool_run(state->threads, state->heads * state->blocks, attention_task, (void *)launch);
    return true;
}

static void bind(Launch *launch) {
    enum { QUERIES_PER_FETCH = 4 };
    const CpuDevice *cpu = launch_cpu(launch);
    const Kernels *kernels = cpu->kernels;
    const Array *keys = &launch->call.inputs[ATTENTION_KEY];
    const Array *output = &launch->call.outputs[0];
    Array one_head = array_axes(keys, keys->rank - 2, keys->rank);
    if (array_count(keys) == 0 || cpu_repeats_vastly(&one_head)) {
        cpu_bind_reference(launch);
        return;
    }
    int last = output->rank - 1;
    if (2 * output->sizes[last - 1] < kernels->lanes) {
        attention_bind_spans(launch);
        return;
    }
    int64_t count = keys->sizes[last - 1];
    AttentionState *state = launch->state;
    state->heads = array_span(output, 0, last - 1);
    state->queries = output->sizes[last - 1];
    state->blocks = ceil_div(state->queries, (int64_t)kernels->panel_strips * kernels->lanes);
    launch->seat_size = kernels->attention_scratch_size(keys->sizes[last], output->sizes[last]);
    double vectors = (double)(state->heads * count) *
                     (double)(keys->sizes[last] + output->sizes[last]) / kernels->lanes;
    state->threads = cpu_threads_for(cpu, vectors * (double)(state->queries + QUERIES_PER_FETCH));
    attention_bind_fixed(launch);
    attention_bind_widening(launch);
}

const TunedKernel cpu_attention = {
    .primitive = PRIMITIVE_ATTENTION,
    .supports = cpu_is_float32,
    .accepts = accepts,
    .kernel = {"attention", sizeof(EitherState), bind, run},
};
