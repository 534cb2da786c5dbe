// Cuts a product with rounded weights into tasks, and runs them.
#include <math.h>
#include <string.h>

#include "cpu/fixed.h"

enum {
    // A thread rounds a block of rows, which stays in its cache while panels of weights go past.
    BLOCK_BYTES = 384 << 10,
    FEWEST_BLOCK_ROWS = 64,
    PANEL_BYTES = 160 << 10,
    // With weights this small it takes a short block at a time, through all of them.
    RESIDENT_BYTES = 300 << 10,
    SHORT_BLOCK_ROWS = 24,
    CYCLES_PER_TASK = 12000,
    FEWEST_OWN_ROWS = 16, // with fewer for each thread, threads take different strips
    EXCHANGE_COST = 10,   // of a float that passes between cores, beside a step of weights
    CYCLES_PER_LINE = 4,
};

// How a seat's scratch memory is divided, in bytes. The rounded rows come first.
typedef struct Room {
    int64_t floats; // some unfolded windows, or a widened strip
    int64_t gemm;
    int64_t size;
} Room;

static Room room_for(const Kernels *kernels, const FixedWeights *fixed, int64_t taps,
                     int64_t rows) {
    Room room;
    room.floats = rows * fixed_row_stride(&fixed->segments) * (int64_t)sizeof(int32_t);
    room.gemm = room.floats + max_i64(kernels->lanes, FIXED_UNFOLDED_ROWS) *
                                  fixed_unfolded_stride(&fixed->segments) * (int64_t)sizeof(float);
    room.size = room.gemm + (int64_t)kernels->gemm_scratch_size(taps);
    return room;
}

// Some rows of a product, in a seat's scratch memory.
typedef struct Block {
    const CpuDevice *cpu;
    const FixedKernels *kernels;
    const Product *product;
    FixedRows rounded;
    float *floats;
    void *gemm_scratch;
} Block;

static Block block_at(const CpuDevice *cpu, const Product *product, Range rows, char *scratch) {
    Room room = room_for(cpu->kernels, product->fixed, product->taps, rows.end - rows.first);
    return (Block){cpu,
                   cpu->fixed,
                   product,
                   {(int32_t *)scratch, fixed_row_stride(&product->fixed->segments), rows, NULL, 0},
                   (float *)(scratch + room.floats),
                   scratch + room.gemm};
}

static bool was_rounded(const Block *block, int64_t row) {
    const FixedRows *rounded = &block->rounded;
    const Segments *segments = &block->product->fixed->segments;
    return !isnan(fixed_row_factor(fixed_header(rounded, segments, row - rounded->rows.first, 0)));
}

// Computes again, in float32, the rows that could not be rounded.
static void repair(const Block *block, Range strips) {
    const Range rows = block->rounded.rows;
    Product floats = *block->product;
    floats.weights = block->floats;
    floats.strip_stride = 0;
    for (int64_t strip = strips.first; strip < strips.end; strip++) {
        block->kernels->widen(floats.fixed, strip, block->floats);
        for (int64_t first = rows.first; first < rows.end; first++) {
            int64_t end = first;
            while (end < rows.end && !was_rounded(block, end)) {
                end++;
            }
            if (end > first) {
                block->cpu->kernels->gemm(&floats, (Range){first, end}, (Range){strip, strip + 1},
                                          NULL, block->gemm_scratch);
            }
            first = end;
        }
    }
}

static bool round_block(const Block *block) {
    return block->kernels->round_input(block->product, &block->rounded, block->floats);
}

static void multiply_block(const Block *block, Range strips, bool all_rounded) {
    const Product *product = block->product;
    block->kernels->multiply(product->fixed, &block->rounded, strips, &product->sink);
    if (!all_rounded) {
        repair(block, strips);
    }
}

size_t fixed_scratch_size(const CpuDevice *cpu, const Weights *weights, const FixedWeights *fixed) {
    return (size_t)room_for(cpu->kernels, fixed, weights->layout.taps, SHORT_BLOCK_ROWS).size;
}

void fixed_compute(const CpuDevice *cpu, const Product *product, Range rows, void *scratch) {
    Range strips = {0, ceil_div(product->sink.columns, cpu->kernels->lanes)};
    while (rows.first < rows.end) {
        // The last two blocks share what is left, so that neither has a very short tile.
        int64_t left = rows.end - rows.first;
        int64_t count = left <= SHORT_BLOCK_ROWS                ? left
                        : left < SHORT_BLOCK_ROWS + FIXED_BATCH ? SHORT_BLOCK_ROWS - FIXED_BATCH
                                                                : SHORT_BLOCK_ROWS;
        Block block = block_at(cpu, product, (Range){rows.first, rows.first + count}, scratch);
        multiply_block(&block, strips, round_block(&block));
        rows.first += count;
    }
}

Partition fixed_partition(const CpuDevice *cpu, int64_t rows, const Weights *weights,
                          const FixedWeights *fixed) {
    const WeightLayout *layout = &weights->layout;
    Partition partition = {
        .rows = rows, .strips = weights_strips(cpu->kernels, layout), .groups = 1, .panels = 1};
    double vectors = (double)(fixed->segments.steps * partition.strips);
    double row_cycles = vectors / TURN_STEPS + (double)partition.strips * CYCLES_PER_LINE;
    partition.threads = cpu_threads_for(cpu, (double)rows * row_cycles + vectors * CYCLES_PER_LINE);

    // Either each thread reads all the weights, or each rounds all the rows.
    double exchanged =
        (double)rows * (double)(fixed->segments.terms + layout->columns) * EXCHANGE_COST;
    partition.by_rows = exchanged >= vectors * cpu->kernels->lanes &&
                        rows >= (int64_t)partition.threads * FEWEST_OWN_ROWS;
    int64_t shares = partition.by_rows ? partition.threads : 1;
    int64_t strip_bytes = fixed->strip_stride * (int64_t)sizeof(int32_t);
    if (partition.by_rows && partition.strips * strip_bytes <= RESIDENT_BYTES) {
        int64_t block = round_up((int64_t)(CYCLES_PER_TASK / row_cycles) + 1, SHORT_BLOCK_ROWS);
        partition.row_blocks = max_i64(rows / block / shares, 1) * shares;
        partition.seat_size = fixed_scratch_size(cpu, weights, fixed);
        return partition;
    }
    int64_t row_bytes = fixed_row_stride(&fixed->segments) * (int64_t)sizeof(int32_t);
    int64_t block = max_i64(BLOCK_BYTES / row_bytes, FEWEST_BLOCK_ROWS);
    partition.row_blocks = round_up(ceil_div(rows, block), shares);
    int64_t pairs = ceil_div(partition.strips, FIXED_PANEL_STRIPS);
    partition.panels = ceil_div(pairs, max_i64(PANEL_BYTES / strip_bytes / FIXED_PANEL_STRIPS, 1));
    partition_evenly(&partition);
    partition.panels = min_i64(partition.panels, pairs);
    int64_t most_rows = round_up(ceil_div(rows, partition.row_blocks), FIXED_BATCH);
    partition.seat_size =
        (size_t)room_for(cpu->kernels, fixed, layout->taps, max_i64(most_rows, SHORT_BLOCK_ROWS))
            .size;
    return partition;
}

typedef struct Job {
    const CpuDevice *cpu;
    const Product *product;
    const Partition *partition;
    Seats seats;
    Held held[POOL_MAX_THREADS];
    bool all_rounded[POOL_MAX_THREADS];
} Job;

static void fixed_task(void *context, int64_t index, int seat) {
    Job *job = context;
    const Partition *partition = job->partition;
    const FixedWeights *fixed = job->product->fixed;
    int64_t number = index / partition->panels;
    Range rows = range_piece_in_units(partition->rows, FIXED_BATCH, partition->row_blocks, number);
    char *scratch = seat_scratch(job->seats, seat);
    if (partition->panels == 1 || rows.first == rows.end) {
        fixed_compute(job->cpu, job->product, rows, scratch);
        return;
    }
    Block block = block_at(job->cpu, job->product, rows, scratch);
    Held *held = &job->held[seat];
    if (held->block != number) {
        held->block = number;
        job->all_rounded[seat] = round_block(&block);
    }
    Range strips = range_piece_in_units(partition->strips, FIXED_PANEL_STRIPS, partition->panels,
                                        index % partition->panels);
    // After the last panel come the next layer's weights, as a rule.
    block.rounded.upcoming = (const char *)(fixed->strips + strips.end * fixed->strip_stride);
    block.rounded.upcoming_size =
        (strips.end - strips.first) * fixed->strip_stride * (int64_t)sizeof(int32_t);
    multiply_block(&block, strips, job->all_rounded[seat]);
}

void fixed_run(const CpuDevice *cpu, const Product *product, const Partition *partition,
               Seats seats) {
    Job job;
    job.cpu = cpu;
    job.product = product;
    job.partition = partition;
    job.seats = seats;
    for (int seat = 0; seat < partition->threads; seat++) {
        job.held[seat].block = NOTHING_HELD;
    }
    pool_run(partition->threads, partition->row_blocks * partition->panels, fixed_task, &job);
}
