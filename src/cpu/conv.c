// Convolutions: as a plain matrix product, directly, depthwise or by Winograd's method.
#include "cpu/conv.h"

#include "cpu/depthwise.h"
#include "cpu/fixed.h"
#include "cpu/narrow_weights.h"

// Whether each group has as many inputs as outputs, and several groups fit in one vector.
static bool has_small_groups(const Kernels *kernels, const Node *node, const Array *w) {
    int64_t groups = node->attributes.product.groups;
    int64_t depth = w->sizes[w->rank - 1];
    return groups > 1 && node->attributes.product.window.rank < IMAGE_AXES && depth > 0 &&
           w->sizes[0] == groups * depth && depth < kernels->lanes && kernels->lanes % depth == 0;
}

static bool accepts(const Node *node, int index, const Operand *operand) {
    (void)node;
    const Layout *layout = &operand->layout;
    int last = layout->shape.rank - 1;
    if (index == 0) {
        return layout_is_unit_stride(layout, last);
    }
    if (index == 1) {
        return layout_can_merge(layout, 1, last);
    }
    return index >= NARROW_SCALES || sink_accepts(operand);
}

Weights conv_weights(const Array *w, int64_t groups) {
    int last = w->rank - 1;
    int64_t taps = array_span(w, 1, last);
    return (Weights){.groups = groups,
                     .group_stride = w->sizes[0] / groups * w->strides[0],
                     .layout = {.columns = w->sizes[0] / groups,
                                .taps = taps,
                                .depth = w->sizes[last],
                                .column_stride = w->strides[0],
                                .tap_stride = taps > 1 ? array_row_stride(w) : 0,
                                .depth_stride = w->strides[last]}};
}

static Weights describe(const Kernels *kernels, const Node *node, const Array *w) {
    return conv_weights(w,
                        has_small_groups(kernels, node, w) ? 1 : node->attributes.product.groups);
}

static void prepare(const CpuDevice *cpu, Arena *arena, Step *step) {
    if (narrow_blocks(step->node)) {
        narrow_prepare(cpu, arena, step, describe);
    } else if (step->node->attributes.product.groups > 1 || !fixed_prepare(cpu, step, describe)) {
        weights_prepare(cpu, step, describe);
    }
    step->joins = chain_can_join(step) || prologue_can_join(step);
}

bool conv_is_pointwise(const Geometry *window, const Array *x) {
    int64_t expected = array_row_stride(x);
    for (int axis = IMAGE_AXES - 1; axis >= 0; axis--) {
        int64_t size = window->input[axis];
        if (window->kernel[axis] != 1 || window->padding[axis] != 0 || window->stride[axis] != 1 ||
            window->output[axis] != size || (size > 1 && window->input_strides[axis] != expected)) {
            return false;
        }
        expected *= size;
    }
    return window->batch == 1 || window->batch_stride == expected;
}

Product conv_product(const Launch *launch) {
    const ConvState *state = launch->state;
    const Array *x = &launch->call.inputs[0];
    Rows strips = weights_for_run(launch, &state->weights);
    return (Product){.input = x->data,
                     .input_stride = array_row_stride(x),
                     .window = state->pointwise ? NULL : &state->window,
                     .taps = state->weights.layout.taps,
                     .depth = state->weights.layout.depth,
                     .weights = strips.data,
                     .strip_stride = strips.stride,
                     .sink = sink_at_precision(launch),
                     .fixed = fixed_weights(launch->step)};
}

// False if there is none, or a result was spoiled.
static bool run_faster_method(const Launch *launch, const Product *product) {
    const ConvState *state = launch->state;
    const CpuDevice *cpu = launch_cpu(launch);
    if (state->winograd.form.size == 0) {
        return state->line.line.taps > 0 && line_run(cpu, product, &state->line, launch->seats);
    }
    int64_t groups = state->weights.groups;
    return groups > 1 ? winograd_run_groups(cpu, product, groups, &state->winograd, launch->seats)
                      : prologue_run_winograd(launch, product, launch->seats);
}

static bool run_product(const Launch *launch, Error *error) {
    (void)error;
    const ConvState *state = launch->state;
    const CpuDevice *cpu = launch_cpu(launch);
    Product product = conv_product(launch);

    if (!run_faster_method(launch, &product)) {
        product_run(cpu, &product, &state->partition, launch->seats);
    }
    return true;
}

typedef struct DepthwiseJob {
    const Kernels *kernels;
    const Product *product;
    const Partition *partition;
} DepthwiseJob;

static void run_depthwise_task(void *context, int64_t index, int seat) {
    (void)seat;
    const DepthwiseJob *job = context;
    Product part = *job->product;
    DepthwiseTask task = depthwise_task(job->partition, part.window, 1, index);
    part.window = &task.window;
    part.input += task.input_offset;
    part.sink = sink_window(&part.sink, task.first_row, 0, part.sink.columns);
    job->kernels->depthwise(&part, task.lines, task.strips);
}

static bool run_depthwise(const Launch *launch, Error *error) {
    (void)error;
    const Partition *partition = &((const ConvState *)launch->state)->partition;
    Product product = conv_product(launch);
    DepthwiseJob job = {launch_cpu(launch)->kernels, &product, partition};
    pool_run(partition->threads, depthwise_task_count(partition), run_depthwise_task, &job);
    return true;
}

static DepthwiseWork depthwise_work(const Kernels *kernels, const WeightLayout *layout) {
    enum { TASKS_PER_THREAD = 4, CYCLES_PER_STORE = 4 };
    return (DepthwiseWork){.strips = weights_strips(kernels, layout),
                           .strips_at_once = 1,
                           .cycles = (double)(layout->taps * layout->depth) / 2 + CYCLES_PER_STORE,
                           .tasks_per_thread = TASKS_PER_THREAD};
}

static size_t larger(size_t a, size_t b) {
    return a > b ? a : b;
}

static WinogradPlan plan_winograd(const Launch *launch, bool pools) {
    const CpuDevice *cpu = launch_cpu(launch);
    const ConvState *state = launch->state;
    const FixedWeights *fixed = fixed_weights(launch->step);
    if (state->weights.groups > 1 && !pools) {
        return winograd_plan_groups(cpu, &state->window, &state->weights);
    }
    return fixed ? fixed_winograd_plan(cpu, &state->window, &state->weights, fixed, pools)
                 : winograd_plan(cpu, &state->window, &state->weights, pools);
}

// Each of the faster methods falls back on the partition as it stands.
static void choose_method(Launch *launch) {
    const CpuDevice *cpu = launch_cpu(launch);
    ConvState *state = launch->state;
    const FixedWeights *fixed = fixed_weights(launch->step);
    state->winograd = plan_winograd(launch, false);
    if (state->winograd.form.size == 0 && !fixed) {
        state->line = line_plan(cpu, &state->window, &state->weights);
    }
    if (fixed) {
        state->partition = fixed_partition(cpu, state->partition.rows, &state->weights, fixed);
        launch->name = state->winograd.form.size > 0 ? "16-bit winograd" : "16-bit conv";
    } else if (state->winograd.form.size > 0) {
        launch->name = winograd_name(&state->winograd);
    } else if (state->line.line.taps > 0) {
        launch->name = "winograd line";
    } else if (partition_in_pairs(cpu, &state->weights, weights_ready(launch->step),
                                  &state->partition)) {
        launch->name = state->pointwise ? "pointwise conv, paired" : "direct conv, paired";
    } else if (state->pointwise) {
        launch->name = "pointwise conv";
    }
    launch->seat_size = larger(state->partition.seat_size,
                               larger(state->winograd.seat_scratch, state->line.seat_size));
}

static void bind_alone(Launch *launch) {
    const CpuDevice *cpu = launch_cpu(launch);
    const Call *call = &launch->call;
    ConvState *state = launch->state;
    *state = (ConvState){.window = call_geometry(call, &call->node->attributes.product.window),
                         .weights = describe(cpu->kernels, call->node, &call->inputs[1])};
    launch->scratch_size = weights_scratch_size(launch, &state->weights);
    if (has_small_groups(cpu->kernels, call->node, &call->inputs[1])) {
        state->depthwise = true;
        state->partition = partition_depthwise(
            cpu, &state->window, depthwise_work(cpu->kernels, &state->weights.layout));
        launch->name = state->weights.layout.depth == 1 ? "depthwise conv" : "grouped conv";
        launch->run = run_depthwise;
        return;
    }
    const Array *output = &call->outputs[0];
    state->pointwise = conv_is_pointwise(&state->window, &call->inputs[0]);
    state->partition =
        partition_product(cpu, array_span(output, 0, output->rank - 1), &state->weights);
    choose_method(launch);
}

static void bind(Launch *launch) {
    bind_alone(launch);
    if (launch->joined && launch->joined->call.node->primitive == PRIMITIVE_MAP) {
        prologue_bind(launch);
    } else {
        chain_bind(launch);
    }
}

// A maximum can be taken before an epilogue that never reverses the order of two sums.
bool conv_can_pool(const Step *pool) {
    const Node *conv = pool->feeder ? pool->feeder->node : NULL;
    const Window *window = &pool->node->attributes.pool.window;
    bool can = conv && conv->primitive == PRIMITIVE_CONV && pool->feeder->data &&
               !conv->attributes.product.epilogue.activates &&
               pool->node->attributes.pool.kind == POOL_MAX && window->rank == 2;
    for (int i = EPILOGUE_SCALE; can && i < EPILOGUE_END; i++) {
        can = i == EPILOGUE_BIAS || !conv->inputs[i];
    }
    for (int axis = 0; can && axis < window->rank; axis++) {
        can = window->kernel[axis] == 2 && window->stride[axis] == 2 &&
              window->dilation[axis] == 1 && sym_is(pool->node->params[axis], 0);
    }
    return can;
}

bool conv_bind_pooled(Launch *pool) {
    const Array *x = &pool->call.inputs[0];
    const Array *y = &pool->call.outputs[0];
    // A line that the pool drops would smear over its tile unnoticed; see kernels/smear.h.
    if (!pool->joined || array_count(x) == 0 || 2 * y->sizes[1] != x->sizes[1] ||
        2 * y->sizes[2] != x->sizes[2]) {
        return false;
    }
    ConvState *state = pool->joined->state;
    WinogradPlan plan = plan_winograd(pool->joined, true);
    if (state->winograd.form.size == 0 || plan.form.size == 0) {
        return false;
    }
    state->winograd = plan;
    pool->seat_size = larger(state->partition.seat_size, plan.seat_scratch);
    launch_defer(pool->joined);
    return true;
}

bool conv_run_pooled(const Launch *pool) {
    const ConvState *state = pool->joined->state;
    Product product = conv_product(pool->joined);
    Product pooled = product;
    pooled.sink.out = pool->call.outputs[0].data;
    pooled.sink.out_stride = array_row_stride(&pool->call.outputs[0]);
    if (prologue_run_winograd(pool->joined, &pooled, pool->seats)) {
        return true;
    }
    product_run(launch_cpu(pool), &product, &state->partition, pool->seats);
    return false;
}

const TunedKernel cpu_conv = {
    .primitive = PRIMITIVE_CONV,
    .supports = cpu_is_float32,
    .accepts = accepts,
    .prepare = prepare,
    .kernel = {"direct conv", sizeof(ConvState), bind, run_product},
};
