#include "cpu/product.h"

#include "cpu/fixed.h"

enum {
    // Weights this small stay in the second-level cache while a thread goes through its rows.
    RESIDENT_WEIGHT_BYTES = 512 << 10,
    // Otherwise a block of the input stays there, and the weights stream past it.
    RESIDENT_INPUT_BYTES = 384 << 10,
    TILE_ROWS_MULTIPLE = 24, // suits every tile height
    CYCLES_PER_TASK = 12000,
    EVEN_TASKS_PER_THREAD = 16,
    FEWEST_ROWS = 12,
    // Of a float that another core wrote, or will read, beside that of one that is only read.
    EXCHANGE_COST = 3,
    CYCLES_PER_LINE_FROM_MEMORY = 8,
};

bool sink_accepts(const Operand *operand) {
    return layout_is_rows(&operand->layout);
}

static Rows rows_of(const Array *array) {
    return (Rows){array->data, array->data ? array_row_stride(array) : 0};
}

static Activation activation_of(const Epilogue *epilogue) {
    static const Activation by_op[SCALAR_OP_COUNT] = {
        [SCALAR_SIGMOID] = ACTIVATION_SIGMOID,     [SCALAR_TANH] = ACTIVATION_TANH,
        [SCALAR_SILU] = ACTIVATION_SILU,           [SCALAR_GELU] = ACTIVATION_GELU,
        [SCALAR_GELU_TANH] = ACTIVATION_GELU_TANH, [SCALAR_HARD_SWISH] = ACTIVATION_HARD_SWISH,
    };
    return epilogue->activates ? by_op[epilogue->activation] : ACTIVATION_NONE;
}

Sink sink_of(const Call *call) {
    const Epilogue *epilogue = &call->node->attributes.product.epilogue;
    const Array *output = &call->outputs[0];
    return (Sink){.out = output->data,
                  .out_stride = array_row_stride(output),
                  .columns = output->sizes[output->rank - 1],
                  .scale = call->inputs[EPILOGUE_SCALE].data,
                  .bias = call->inputs[EPILOGUE_BIAS].data,
                  .slope = call->inputs[EPILOGUE_SLOPE].data,
                  .residual = rows_of(&call->inputs[EPILOGUE_RESIDUAL]),
                  .gate = rows_of(&call->inputs[EPILOGUE_GATE]),
                  .skip = rows_of(&call->inputs[EPILOGUE_SKIP]),
                  .clamps = epilogue->clamps,
                  .low = epilogue->low,
                  .high = epilogue->high,
                  .activation = activation_of(epilogue)};
}

Sink sink_at_precision(const Launch *launch) {
    Sink sink = sink_of(&launch->call);
    if (launch->device->precision == PRECISION_FAST && sink.activation == ACTIVATION_SILU) {
        sink.activation = ACTIVATION_ROUGH_SILU;
    } else if (launch->device->precision == PRECISION_FAST && sink.activation == ACTIVATION_GELU) {
        sink.activation = ACTIVATION_ROUGH_GELU;
    }
    return sink;
}

void partition_evenly(Partition *partition) {
    int64_t tasks = partition->row_blocks * partition->groups;
    while (tasks * partition->panels < (int64_t)EVEN_TASKS_PER_THREAD * partition->threads &&
           tasks * partition->panels % partition->threads != 0 &&
           partition->panels < partition->strips) {
        partition->panels++;
    }
}

Partition partition_product(const CpuDevice *cpu, int64_t rows, const Weights *weights) {
    const Kernels *kernels = cpu->kernels;
    const WeightLayout *layout = &weights->layout;
    int64_t length = max_i64(layout->taps * layout->depth, 1);
    Partition partition = {.rows = rows,
                           .strips = weights_strips(kernels, layout),
                           .groups = weights->groups,
                           .panels = 1,
                           .seat_size = kernels->gemm_scratch_size(layout->taps)};
    double vectors = (double)length * (double)partition.strips;
    double row_cycles = vectors / 2 + (double)partition.strips * CYCLES_PER_LINE_FROM_MEMORY;
    double cycles = ((double)rows * row_cycles + vectors * CYCLES_PER_LINE_FROM_MEMORY / 2) *
                    (double)weights->groups;
    partition.threads = cpu_threads_for(cpu, cycles);

    // Either each thread reads all the weights, or the threads exchange their inputs and results.
    double exchanged = (double)rows * (double)(layout->depth + layout->columns) * EXCHANGE_COST;
    partition.by_rows =
        exchanged >= vectors * kernels->lanes && rows >= (int64_t)partition.threads * FEWEST_ROWS;
    int64_t shares = partition.by_rows ? partition.threads : 1;
    if (partition.by_rows && vectors * kernels->lanes * sizeof(float) <= RESIDENT_WEIGHT_BYTES) {
        int64_t block =
            round_up((int64_t)(CYCLES_PER_TASK / row_cycles) + 1, 2 * (int64_t)TILE_ROWS_MULTIPLE);
        partition.row_blocks = max_i64(rows / block / shares, 1) * shares;
        return partition;
    }
    int64_t row_bytes = max_i64(layout->depth, 1) * (int64_t)sizeof(float);
    int64_t block = max_i64(RESIDENT_INPUT_BYTES / row_bytes, 4 * (int64_t)TILE_ROWS_MULTIPLE);
    partition.panels = ceil_div(partition.strips, kernels->panel_strips);
    int64_t fewest = cpu_fewest_tasks(cycles) / max_i64(partition.panels * partition.groups, 1);
    partition.row_blocks = round_up(max_i64(ceil_div(rows, block), min_i64(fewest, rows)), shares);
    partition_evenly(&partition);
    return partition;
}

typedef struct ProductJob {
    const Kernels *kernels;
    const Product *product;
    const Partition *partition;
    Seats seats;
} ProductJob;

Range partition_block_rows(const Partition *partition, int64_t block) {
    int64_t unit =
        partition->rows >= (int64_t)TILE_ROWS_MULTIPLE * EVEN_TASKS_PER_THREAD * partition->threads
            ? TILE_ROWS_MULTIPLE
            : 1;
    return range_piece_in_units(partition->rows, unit, partition->row_blocks, block);
}

Product product_of_group(const Product *product, int64_t groups, int64_t strips, int64_t group) {
    int64_t columns = product->sink.columns / groups;
    Product part = *product;
    part.input += group * product->depth;
    part.weights += group * strips * product->strip_stride;
    part.sink = sink_window(&product->sink, 0, group * columns, columns);
    return part;
}

static void product_task(void *context, int64_t index, int seat) {
    const ProductJob *job = context;
    const Partition *partition = job->partition;
    const Product *product = job->product;
    int64_t panel = index % partition->panels;
    int64_t group = index / partition->panels % partition->groups;
    int64_t block = index / partition->panels / partition->groups;
    Product part;
    if (partition->groups > 1) {
        part = product_of_group(product, partition->groups, partition->strips, group);
        product = &part;
    }
    Range strips = range_piece(partition->strips, partition->panels, panel);
    // After the last panel come the next layer's weights, as a rule.
    bool streams = partition->panels > 1 || partition->row_blocks == 1;
    const float *upcoming = streams ? product->weights + strips.end * product->strip_stride : NULL;
    Range rows = partition_block_rows(partition, block);
    if (rows.first < rows.end) {
        job->kernels->gemm(product, rows, strips, upcoming, seat_scratch(job->seats, seat));
    }
}

void product_run(const CpuDevice *cpu, const Product *product, const Partition *partition,
                 Seats seats) {
    if (product->fixed) {
        fixed_run(cpu, product, partition, seats);
        return;
    }
    if (partition->pairing && paired_run(cpu, product, partition, seats)) {
        return;
    }
    ProductJob job = {cpu->kernels, product, partition, seats};
    pool_run(partition->threads, partition->row_blocks * partition->groups * partition->panels,
             product_task, &job);
}

const void *batch_matrix(const Array *array, const Array *like, int64_t index) {
    int64_t offset = 0;
    for (int back = 3; back <= array->rank; back++) {
        int64_t size = like->sizes[like->rank - back];
        int axis = array->rank - back;
        offset += array->sizes[axis] == 1 ? 0 : index % size * array->strides[axis];
        index /= size;
    }
    return array_at(array, offset);
}
