// Cuts an integer product into tasks, and runs them.
#include "cpu/depthwise.h"
#include "cpu/integer.h"

enum {
    // Weights this small stay in the second-level cache while a thread goes through its rows.
    RESIDENT_WEIGHT_BYTES = 400 << 10,
    // Otherwise a block of the input stays there, and the weights stream past it.
    RESIDENT_INPUT_BYTES = 256 << 10,
    ROWS_MULTIPLE = 24, // suits every tile height
    CYCLES_PER_TASK = 40000,
    CYCLES_PER_RESULT = 2,      // for a vector of them
    CYCLES_PER_WEIGHT_LINE = 4, // to fetch it
    FEWEST_ROWS = 12,
    // Of a byte that another core wrote, or will read, beside that of one that is only read.
    EXCHANGE_COST = 3,
    DEPTHWISE_TASKS_PER_THREAD = 2,
};

static size_t gather_bytes(const IntegerState *state) {
    const Partition *partition = &state->partition;
    int64_t most_rows = ceil_div(partition->rows, partition->row_blocks) + ROWS_MULTIPLE;
    return (size_t)(min_i64(most_rows, partition->rows) * state->gather_stride);
}

size_t partition_integer(const CpuDevice *cpu, int64_t rows, IntegerState *state) {
    const Packing *packing = &state->packing;
    Partition *partition = &state->partition;
    *partition = (Partition){.rows = rows,
                             .strips = packing_strips(packing),
                             .groups = packing->source.groups / packing->merged,
                             .panels = 1};
    int64_t words = packing_units(packing);
    double vectors = (double)words * (double)partition->strips;
    double row_cycles = vectors / 2 + (double)partition->strips * CYCLES_PER_RESULT;
    partition->threads =
        cpu_threads_for(cpu, ((double)rows * row_cycles + vectors * CYCLES_PER_WEIGHT_LINE) *
                                 (double)partition->groups);

    // Either each thread reads all the weights, or the threads exchange their inputs and results.
    double weight_bytes = vectors * (double)packing->lanes * WORD_BYTES;
    double exchanged =
        (double)rows * (double)(packing->source.layout.depth + packing_columns(packing));
    partition->by_rows = exchanged * EXCHANGE_COST >= weight_bytes &&
                         rows >= (int64_t)partition->threads * FEWEST_ROWS;
    int64_t shares = partition->by_rows ? partition->threads : 1;
    int64_t block =
        max_i64(RESIDENT_INPUT_BYTES / (words * WORD_BYTES), 2 * (int64_t)ROWS_MULTIPLE);
    if (partition->by_rows && weight_bytes <= RESIDENT_WEIGHT_BYTES) {
        block = round_up((int64_t)(CYCLES_PER_TASK / row_cycles) + 1, 2 * (int64_t)ROWS_MULTIPLE);
        partition->row_blocks = max_i64(rows / block / shares, 1) * shares;
    } else {
        partition->row_blocks = round_up(ceil_div(rows, block), shares);
        partition->panels = ceil_div(partition->strips, cpu->kernels->panel_strips);
        partition_evenly(partition);
    }
    return gather_bytes(state);
}

size_t partition_byte_depthwise(const CpuDevice *cpu, IntegerState *state) {
    DepthwiseWork work = {.strips = packing_strips(&state->packing),
                          .strips_at_once = WAITING_STRIPS,
                          .cycles = (double)(packing_units(&state->packing) + CYCLES_PER_RESULT),
                          .tasks_per_thread = DEPTHWISE_TASKS_PER_THREAD};
    state->partition = partition_depthwise(cpu, &state->window, work);
    Geometry widest = state->window;
    widest.output[AXIS_X] = ceil_div(widest.output[AXIS_X], state->partition.line_pieces);
    return cpu->kernels->byte_depthwise_scratch_size(&widest);
}

IntegerProduct integer_window(const IntegerProduct *product, int64_t row, int64_t column,
                              int64_t columns) {
    IntegerProduct part = *product;
    ByteSink *sink = &part.sink;
    sink->floats = sink_window(&sink->floats, row, column, columns);
    sink->bytes = sink->bytes ? sink->bytes + row * sink->byte_stride + column : NULL;
    sink->addend = sink->addend ? sink->addend + row * sink->addend_stride + column : NULL;
    part.zeros = part.zeros ? part.zeros + column : NULL;
    part.offsets = part.offsets ? part.offsets + column : NULL;
    return part;
}

typedef struct IntegerJob {
    const Launch *launch;
    const IntegerProduct *product;
    const ByteImage *input;
    Held held[POOL_MAX_THREADS]; // the block of rows that each seat has gathered
} IntegerJob;

static ByteRows find_rows(IntegerJob *job, int64_t block, int64_t group, Range rows, int seat) {
    const IntegerState *state = job->launch->state;
    ByteImage image = *job->input;
    image.data += group * image.channels;
    if (state->gather_stride == 0) {
        int64_t stride = state->window.input_strides[AXIS_X];
        return (ByteRows){image.data + rows.first * stride, stride};
    }
    uint8_t *gathered = seat_scratch(job->launch->seats, seat);
    if (job->held[seat].block != block) {
        launch_cpu(job->launch)
            ->kernels->gather_windows(&image, rows, gathered, state->gather_stride);
        job->held[seat].block = block;
    }
    return (ByteRows){gathered, state->gather_stride};
}

static void product_task(void *context, int64_t index, int seat) {
    IntegerJob *job = context;
    const Partition *partition = &((const IntegerState *)job->launch->state)->partition;
    const IntegerProduct *product = job->product;
    int64_t block = index / partition->panels; // of one group
    int64_t group = block % partition->groups;
    int64_t strip_stride = (product->words + 1) * launch_cpu(job->launch)->kernels->lanes;
    Range rows = partition_block_rows(partition, block / partition->groups);
    if (rows.first == rows.end) {
        return;
    }
    IntegerProduct part;
    if (partition->groups > 1) {
        int64_t columns = product->sink.floats.columns / partition->groups;
        part = integer_window(product, 0, group * columns, columns);
        part.weights += group * partition->strips * strip_stride;
        product = &part;
    }
    Range strips = range_piece(partition->strips, partition->panels, index % partition->panels);
    // After the last panel come the next layer's weights, as a rule.
    const int32_t *upcoming = product->weights + strips.end * strip_stride;
    launch_cpu(job->launch)
        ->kernels->integer_product(product, find_rows(job, block, group, rows, seat), rows, strips,
                                   upcoming);
}

static void run_depthwise_task(void *context, int64_t index, int seat) {
    const IntegerJob *job = context;
    const Partition *partition = &((const IntegerState *)job->launch->state)->partition;
    ByteImage image = *job->input;
    DepthwiseTask task = depthwise_task(partition, image.window, WAITING_STRIPS, index);
    image.window = &task.window;
    image.data += task.input_offset;
    IntegerProduct part =
        integer_window(job->product, task.first_row, 0, job->product->sink.floats.columns);
    launch_cpu(job->launch)
        ->kernels->byte_depthwise(&part, &image, task.lines, task.strips,
                                  seat_scratch(job->launch->seats, seat));
}

void integer_run(const Launch *launch, const IntegerProduct *product, const ByteImage *input) {
    const IntegerState *state = launch->state;
    const Partition *partition = &state->partition;
    IntegerJob job;
    job.launch = launch;
    job.product = product;
    job.input = input;
    if (state->packing.order == ORDER_DEPTHWISE) {
        pool_run(partition->threads, depthwise_task_count(partition), run_depthwise_task, &job);
        return;
    }
    for (int seat = 0; seat < partition->threads; seat++) {
        job.held[seat].block = NOTHING_HELD;
    }
    pool_run(partition->threads, partition->row_blocks * partition->groups * partition->panels,
             product_task, &job);
}
