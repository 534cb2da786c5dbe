// Pools over channels-last images. A unit of work is an output pixel.
#include "cpu/conv.h"
#include "cpu/split.h"
#include "ir/layout.h"

typedef struct PoolState {
    Split split;
    Pooling pooling;
    bool in_conv; // the convolution before it pools as it goes
} PoolState;

static bool supports(const Node *node) {
    return cpu_is_float32(node) && node->output_count == 1;
}

static bool accepts(const Node *node, int index, const Operand *operand) {
    (void)node;
    const Layout *layout = &operand->layout;
    return index == 0 ? layout_is_unit_stride(layout, layout->shape.rank - 1)
                      : layout_is_rows(layout);
}

static void prepare(const CpuDevice *cpu, Arena *arena, Step *step) {
    (void)cpu;
    (void)arena;
    step->joins = conv_can_pool(step);
}

// Plans a POOL or a BYTE_POOL, whose vectors hold this many channels.
static void bind_pooling(Launch *launch, int64_t lanes) {
    static const Pooler poolers[] = {
        [POOL_MAX] = POOLER_MAX,
        [POOL_AVERAGE] = POOLER_AVERAGE,
        [POOL_AVERAGE_PADDED] = POOLER_AVERAGE_PADDED,
        [POOL_SUM] = POOLER_SUM,
    };
    const double cycles_per_pixel = 20;
    const CpuDevice *cpu = launch_cpu(launch);
    const Call *call = &launch->call;
    const Window *window = &call->node->attributes.pool.window;
    const Array *y = &call->outputs[0];
    PoolState *state = launch->state;
    state->pooling = (Pooling){.pooler = poolers[call->node->attributes.pool.kind],
                               .window = call_geometry(call, window),
                               .channels = y->sizes[y->rank - 1],
                               .output_stride = array_row_stride(y)};
    double loads = (double)ceil_div(state->pooling.channels, lanes);
    call_padding_after(call, window, state->pooling.padding_after);
    for (int i = 0; i < window->rank; i++) {
        loads *= (double)min_i64(window->kernel[i], call->inputs[0].sizes[1 + i]);
    }
    int64_t pixels = array_span(y, 0, y->rank - 1);
    state->split = split_work(cpu, pixels, (double)pixels * (loads + cycles_per_pixel), 0);
    if (cpu_repeats_vastly(&call->inputs[0])) {
        cpu_bind_reference(launch);
    }
}

static void bind(Launch *launch) {
    PoolState *state = launch->state;
    bind_pooling(launch, launch_cpu(launch)->kernels->lanes);
    state->in_conv = conv_bind_pooled(launch);
    launch->name = state->in_conv ? "winograd + pool" : launch->name;
}

static void pool_pixels(const void *context, Range pixels, void *scratch) {
    (void)scratch;
    const Launch *launch = context;
    const PoolState *state = launch->state;
    launch_cpu(launch)->kernels->pool(&state->pooling, pixels, launch->call.inputs[0].data,
                                      launch->call.outputs[0].data);
}

static bool run(const Launch *launch, Error *error) {
    (void)error;
    const PoolState *state = launch->state;
    if (!state->in_conv || !conv_run_pooled(launch)) {
        split_run(&state->split, pool_pixels, launch, launch->seats);
    }
    return true;
}

const TunedKernel cpu_pool = {
    .primitive = PRIMITIVE_POOL,
    .supports = supports,
    .accepts = accepts,
    .prepare = prepare,
    .kernel = {"pool", sizeof(PoolState), bind, run},
};

// ---- Bytes ----

// The sums of a window must fit in 32 bits.
static bool supports_bytes(const Node *node) {
    const Window *window = &node->attributes.pool.window;
    double largest_sum = UINT8_MAX;
    for (int axis = 0; axis < window->rank; axis++) {
        largest_sum *= (double)window->kernel[axis];
    }
    return largest_sum <= INT32_MAX;
}

static void bind_bytes(Launch *launch) {
    bool is_max = launch->call.node->attributes.pool.kind == POOL_MAX;
    bind_pooling(launch, (int64_t)launch_cpu(launch)->kernels->lanes * (is_max ? WORD_BYTES : 1));
}

static void pool_byte_pixels(const void *context, Range pixels, void *scratch) {
    (void)scratch;
    const Launch *launch = context;
    const Call *call = &launch->call;
    BytePooling pooling = {((const PoolState *)launch->state)->pooling,
                           call->node->attributes.pool.from, call->node->attributes.pool.to};
    launch_cpu(launch)->kernels->byte_pool(&pooling, pixels, call->inputs[0].data,
                                           call->outputs[0].data);
}

static bool run_bytes(const Launch *launch, Error *error) {
    (void)error;
    split_run(&((const PoolState *)launch->state)->split, pool_byte_pixels, launch, launch->seats);
    return true;
}

const TunedKernel cpu_byte_pool = {
    .primitive = PRIMITIVE_BYTE_POOL,
    .supports = supports_bytes,
    .accepts = accepts,
    .kernel = {"byte pool", sizeof(PoolState), bind_bytes, run_bytes},
};
