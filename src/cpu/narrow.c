// Matrix products by weights that stay narrow in memory. They run in one of three ways:
//   - An input that may be rounded is multiplied as bytes.
//   - Otherwise a few rows unpack the weights in registers,
//   - and more rows unpack a panel at a time, for the float32 product.
#include "cpu/narrow_weights.h"
#include "cpu/split.h"

enum {
    LARGEST_ROUNDED_BLOCK = 1 << 12, // keeps the sums of a block exact in float32
    RESIDENT_INPUT_BYTES = 384 << 10,
    FEWEST_BLOCK_ROWS = 96,
    BYTES_PER_TASK = 64 << 10, // of weights, where reading them is most of the work
};

typedef struct NarrowState {
    Partition partition;
    PoolTask *task;
    Split rounding; // over the rows, if they are rounded
    RoundedRows rounded;
} NarrowState;

static bool supports(const Node *node) {
    const Shape *a = &node->inputs[0]->shape;
    int64_t depth = 0;
    return sym_is_constant(a->sizes[a->rank - 1], &depth) && depth > 0 &&
           !shape_is_empty(&node->inputs[1]->shape);
}

static bool accepts(const Node *node, int index, const Operand *operand) {
    (void)node;
    return index == 1 || index >= NARROW_SCALES || sink_accepts(operand);
}

static Weights describe(const Kernels *kernels, const Node *node, const Array *codes) {
    (void)kernels;
    (void)node;
    return narrow_matrix_weights(codes, 1);
}

static void prepare(const CpuDevice *cpu, Arena *arena, Step *step) {
    narrow_prepare(cpu, arena, step, describe);
}

// ---- Running ----

typedef struct NarrowJob {
    const Kernels *kernels;
    const Partition *partition;
    NarrowProduct product;
    Rows input;
    RoundedRows rounded;
    Seats seats;
} NarrowJob;

static Range task_rows(const NarrowJob *job, int64_t index) {
    return range_piece(job->partition->rows, job->partition->row_blocks,
                       index / job->partition->panels);
}

// Whole pairs of strips, but for the last.
static Range task_strips(const NarrowJob *job, int64_t index) {
    const Partition *partition = job->partition;
    return range_piece_in_units(partition->strips, ROUNDED_STRIPS, partition->panels,
                                index % partition->panels);
}

static void rounded_task(void *context, int64_t index, int seat) {
    (void)seat;
    const NarrowJob *job = context;
    job->kernels->rounded_product(&job->product, &job->rounded, task_rows(job, index),
                                  task_strips(job, index));
}

static void rows_task(void *context, int64_t index, int seat) {
    (void)seat;
    const NarrowJob *job = context;
    for (int64_t row = 0; row < job->partition->rows; row++) {
        job->kernels->narrow_row(&job->product, job->input.data + row * job->input.stride, row,
                                 task_strips(job, index));
    }
}

static void widened_task(void *context, int64_t index, int seat) {
    const NarrowJob *job = context;
    const Kernels *kernels = job->kernels;
    const Sink *sink = &job->product.sink;
    float *widened = seat_scratch(job->seats, seat);
    Product product = {.input = job->input.data,
                       .input_stride = job->input.stride,
                       .taps = 1,
                       .depth = job->product.depth,
                       .weights = widened,
                       .strip_stride = narrow_strip_size(kernels, &job->product)};
    Range strips = task_strips(job, index);
    for (int64_t first = strips.first; first < strips.end; first += kernels->panel_strips) {
        int64_t count = min_i64(kernels->panel_strips, strips.end - first);
        int64_t column = first * kernels->lanes;
        kernels->widen(&job->product, (Range){first, first + count}, widened, product.strip_stride);
        product.sink = sink_window(sink, 0, column, sink->columns - column);
        kernels->gemm(&product, task_rows(job, index), (Range){0, count}, NULL, NULL);
    }
}

static void round_rows(const void *context, Range rows, void *scratch) {
    (void)scratch;
    const NarrowJob *job = context;
    job->kernels->round_rows(&job->product, job->input, rows, &job->rounded);
}

static bool run(const Launch *launch, Error *error) {
    (void)error;
    const NarrowState *state = launch->state;
    const Partition *partition = &state->partition;
    const Array *a = &launch->call.inputs[0];
    NarrowJob job = {
        launch_cpu(launch)->kernels,    partition,      *(const NarrowProduct *)launch->step->data,
        {a->data, array_row_stride(a)}, state->rounded, launch->seats};
    job.product.sink = sink_of(&launch->call);
    if (state->task == rounded_task) {
        job.rounded.bytes = launch->scratch;
        job.rounded.blocks =
            (RoundedBlock *)(job.rounded.bytes + partition->rows * job.rounded.stride);
        split_run(&state->rounding, round_rows, &job, launch->seats);
    }
    pool_run(partition->threads, partition->row_blocks * partition->panels, state->task, &job);
    return true;
}

// ---- Binding ----

// Threads share out the weights, unless the input is too large to stay in a cache.
static Partition partition_narrow(const CpuDevice *cpu, const NarrowProduct *product,
                                  const Array *output, int64_t row_bytes) {
    const double cycles_per_weight_byte = 0.125;
    Partition partition = {.rows = array_span(output, 0, output->rank - 1),
                           .strips =
                               ceil_div(output->sizes[output->rank - 1], cpu->kernels->lanes)};
    int64_t weight_bytes = partition.strips * product->codes.strip_stride;
    partition.threads = cpu_threads_for(cpu, (double)weight_bytes * cycles_per_weight_byte *
                                                 (double)(1 + partition.rows));
    partition.row_blocks =
        ceil_div(partition.rows, max_i64(RESIDENT_INPUT_BYTES / row_bytes, FEWEST_BLOCK_ROWS));
    int64_t panels = ceil_div(partition.strips, WAITING_STRIPS);
    if (narrow_suits_rows(product, partition.rows)) {
        panels = min_i64(panels, ceil_div(weight_bytes, BYTES_PER_TASK));
    }
    partition.panels =
        min_i64(round_up(panels, partition.threads), ceil_div(partition.strips, ROUNDED_STRIPS));
    return partition;
}

static void bind_rounded(Launch *launch) {
    const double cycles_per_vector = 8;
    const CpuDevice *cpu = launch_cpu(launch);
    const NarrowProduct *product = launch->step->data;
    NarrowState *state = launch->state;
    RoundedRows *rounded = &state->rounded;
    rounded->stride = round_up(product->depth + ROW_SLACK, CACHE_LINE);
    rounded->block_count = ceil_div(product->depth, product->block_size);
    int64_t row_bytes = rounded->stride + rounded->block_count * (int64_t)sizeof(RoundedBlock);
    state->partition = partition_narrow(cpu, product, &launch->call.outputs[0], row_bytes);
    int64_t rows = state->partition.rows;
    rounded->rows = rows;
    state->rounding = split_work(
        cpu, rows, (double)(rows * product->depth) / cpu->kernels->lanes * cycles_per_vector, 0);
    state->task = rounded_task;
    launch->scratch_size = (size_t)(rows * row_bytes);
    launch->name = "narrow gemm, rounded";
}

static void bind(Launch *launch) {
    const CpuDevice *cpu = launch_cpu(launch);
    const NarrowProduct *product = launch->step->data;
    NarrowState *state = launch->state;
    if (launch->call.node->attributes.product.blocks.rounds_input &&
        product->block_size <= LARGEST_ROUNDED_BLOCK) {
        bind_rounded(launch);
        return;
    }
    state->partition = partition_narrow(cpu, product, &launch->call.outputs[0],
                                        product->depth * (int64_t)sizeof(float));
    if (narrow_suits_rows(product, state->partition.rows)) {
        state->task = rows_task;
        launch->name = "narrow gemv";
        return;
    }
    state->task = widened_task;
    launch->seat_size =
        (size_t)(cpu->kernels->panel_strips * narrow_strip_size(cpu->kernels, product)) *
        sizeof(float);
}

const TunedKernel cpu_narrow_matmul = {
    .primitive = PRIMITIVE_NARROW_MATMUL,
    .supports = supports,
    .accepts = accepts,
    .prepare = prepare,
    .kernel = {"narrow gemm", sizeof(NarrowState), bind, run},
};
