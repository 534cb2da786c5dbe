// Matrix products. When one matrix of weights serves the whole batch, all rows form one product.
// Otherwise each thread packs the matrices that it needs as it goes.
#include "cpu/fixed.h"
#include "ir/layout.h"

typedef struct MatmulState {
    Weights weights;
    Partition partition;

    int64_t batch;
} MatmulState;

static bool accepts(const Node *node, int index, const Operand *operand) {
    if (index == 0 && !matmul_shares_weights(node)) {
        return layout_is_unit_stride(&operand->layout, operand->layout.shape.rank - 1);
    }
    return index == 1 || sink_accepts(operand);
}

Weights matmul_weights(const Array *b) {
    return (Weights){.groups = 1,
                     .layout = {.columns = b->sizes[b->rank - 1],
                                .taps = 1,
                                .depth = b->sizes[b->rank - 2],
                                .column_stride = b->strides[b->rank - 1],
                                .depth_stride = b->strides[b->rank - 2]}};
}

static Weights describe(const Kernels *kernels, const Node *node, const Array *b) {
    (void)kernels;
    (void)node;
    return matmul_weights(b);
}

static void prepare(const CpuDevice *cpu, Arena *arena, Step *step) {
    (void)arena;
    if (matmul_shares_weights(step->node) && !fixed_prepare(cpu, step, describe)) {
        weights_prepare(cpu, step, describe);
    }
}

static Product product_of(const Launch *launch, const float *packed) {
    const WeightLayout *layout = &((const MatmulState *)launch->state)->weights.layout;
    return (Product){.taps = 1,
                     .depth = layout->depth,
                     .weights = packed,
                     .strip_stride = weights_strip_size(launch_cpu(launch)->kernels, layout),
                     .sink = sink_at_precision(launch),
                     .fixed = fixed_weights(launch->step)};
}

static bool run_shared(const Launch *launch, Error *error) {
    (void)error;
    const MatmulState *state = launch->state;
    Product product = product_of(launch, weights_for_run(launch, &state->weights).data);
    product.input = launch->call.inputs[0].data;
    product.input_stride = array_row_stride(&launch->call.inputs[0]);
    product_run(launch_cpu(launch), &product, &state->partition, launch->seats);
    return true;
}

typedef struct BatchJob {
    const Launch *launch;
    const float *held[POOL_MAX_THREADS]; // the matrix that each seat has packed
} BatchJob;

static void batch_task(void *context, int64_t index, int seat) {
    BatchJob *job = context;
    const Launch *launch = job->launch;
    const MatmulState *state = launch->state;
    const Partition *partition = &state->partition;
    const Kernels *kernels = launch_cpu(launch)->kernels;
    const Array *a = &launch->call.inputs[0];
    const Array *output = &launch->call.outputs[0];
    int64_t matrix = index / partition->row_blocks;
    float *packed = seat_scratch(launch->seats, seat);
    const float *b = batch_matrix(&launch->call.inputs[1], output, matrix);
    Range strips = {0, partition->strips};
    if (job->held[seat] != b) {
        kernels->pack(&state->weights.layout, b, strips, (Range){0, state->weights.layout.depth},
                      packed);
        job->held[seat] = b;
    }
    Product product = product_of(launch, packed);
    product.input = batch_matrix(a, output, matrix);
    product.input_stride = a->strides[a->rank - 2];
    product.sink = sink_window(&product.sink, matrix * partition->rows, 0, product.sink.columns);
    Range rows = range_piece(partition->rows, partition->row_blocks, index % partition->row_blocks);
    kernels->gemm(&product, rows, strips, NULL, NULL);
}

static bool run_batch(const Launch *launch, Error *error) {
    (void)error;
    const MatmulState *state = launch->state;
    BatchJob job;
    job.launch = launch;
    for (int seat = 0; seat < state->partition.threads; seat++) {
        job.held[seat] = NULL;
    }
    pool_run(state->partition.threads, state->batch * state->partition.row_blocks, batch_task,
             &job);
    return true;
}

static void bind(Launch *launch) {
    enum { BATCH_BLOCK_ROWS = 96 };
    const CpuDevice *cpu = launch_cpu(launch);
    const Array *output = &launch->call.outputs[0];
    MatmulState *state = launch->state;
    state->weights = describe(cpu->kernels, launch->call.node, &launch->call.inputs[1]);
    size_t packed_bytes = weights_scratch_size(launch, &state->weights);

    state->partition =
        partition_product(cpu, array_span(output, 0, output->rank - 1), &state->weights);
    if (matmul_shares_weights(launch->call.node)) {
        const FixedWeights *fixed = fixed_weights(launch->step);
        if (fixed) {
            state->partition = fixed_partition(cpu, state->partition.rows, &state->weights, fixed);
            launch->name = "16-bit gemm";
        } else if (partition_in_pairs(cpu, &state->weights, launch->step->data,
                                      &state->partition)) {
            launch->name = "gemm, paired";
        }
        launch->scratch_size = packed_bytes;
        launch->seat_size = state->partition.seat_size;
        return;
    }
    state->batch = array_span(output, 0, output->rank - 2);
    state->partition.rows = output->sizes[output->rank - 2];
    state->partition.row_blocks = ceil_div(state->partition.rows, BATCH_BLOCK_ROWS);
    launch->name = "batched gemm";
    launch->run = run_batch;
    launch->seat_size = packed_bytes;
}

const TunedKernel cpu_matmul = {
    .primitive = PRIMITIVE_MATMUL,
    .supports = cpu_is_float32,
    .accepts = accepts,
    .prepare = prepare,
    .kernel = {"gemm", sizeof(MatmulState), bind, run_shared},
};
