// Decides when a product is computed by pairing its terms (see kernels/paired.h), and runs it so.
#include <math.h>
#include <stdatomic.h>
#include <string.h>

#include "cpu/product.h"

enum {
    MOST_BLOCK_ROWS = 160, // that stay in the second-level cache
    FEWEST_OWN_ROWS = 24,  // with fewer for each thread, threads take different strips
    CYCLES_PER_TASK = 40000,
};

// Cycles for one row, as measured on Zen 5.
static const struct {
    double plain;  // for each term and strip
    double saved;  // by pairing that
    double packed; // for each vector of terms
    double row;
    double strip;
    // What a convolution's window adds.
    double unfolded;
    double window;
    double tap;
} CYCLES = {0.5, 0.12, 3.5, 25, 1.5, 2, 100, 4};

// A column that is this many times weaker or stronger than the rows' scale loses as much accuracy.
static const float WIDEST_SPREAD = 4;

// It follows the packed weights.
typedef struct Pairing {
    float norm;   // typical of a pass over the columns; 0 if they are too unlike
    float sums[]; // for each padded column its sum of squares; then its own term in each pass
} Pairing;

// Groups are paired only if they are whole strips, so their columns follow each other.
static int64_t all_columns(const Weights *weights) {
    return weights->groups * weights->layout.columns;
}

static int64_t padded_columns(const Kernels *kernels, const Weights *weights) {
    return round_up(all_columns(weights), kernels->lanes);
}

static int64_t pass_count(int64_t terms) {
    return ceil_div(terms, PAIRED_MOST_TERMS);
}

static Range pass_terms(int64_t terms, int64_t pass) {
    const int64_t line = CACHE_LINE / sizeof(float);
    Range lines = range_piece(ceil_div(terms, line), pass_count(terms), pass);
    return (Range){lines.first * line, min_i64(lines.end * line, terms)};
}

static double cycles_saved(const Kernels *kernels, const WeightLayout *layout) {
    double terms = (double)(layout->taps * layout->depth);
    double vectors = terms / kernels->lanes;
    double strips = (double)weights_strips(kernels, layout);
    double cost = vectors * CYCLES.packed + CYCLES.row + strips * CYCLES.strip;
    if (layout->taps > 1) {
        cost += vectors * CYCLES.unfolded + CYCLES.window + (double)layout->taps * CYCLES.tap;
    }
    return strips >= 2 ? terms * strips * CYCLES.saved - cost : 0;
}

size_t pairing_bytes(const CpuDevice *cpu, const Weights *weights) {
    const WeightLayout *layout = &weights->layout;
    int64_t terms = layout->taps * layout->depth;
    bool is_whole = weights->groups == 1 || layout->columns % cpu->kernels->lanes == 0;
    bool suits = cpu->adds_beside_products && is_whole && cycles_saved(cpu->kernels, layout) > 0;
    int64_t sums = (1 + pass_count(terms)) * padded_columns(cpu->kernels, weights);
    return suits ? sizeof(Pairing) + (size_t)sums * sizeof(float) : 0;
}

double product_row_cycles(const CpuDevice *cpu, const Weights *weights, int64_t rows) {
    const WeightLayout *layout = &weights->layout;
    double vectors = (double)(layout->taps * layout->depth * weights_strips(cpu->kernels, layout));
    bool pairs = rows >= PAIRED_FEWEST_ROWS && pairing_bytes(cpu, weights) > 0;
    return vectors * CYCLES.plain - (pairs ? cycles_saved(cpu->kernels, layout) : 0);
}

static Pairing *pairing_of(const Kernels *kernels, const Weights *weights, const float *packed) {
    return (Pairing *)((char *)packed + weights_packed_bytes(kernels, weights));
}

void pairing_measure(const Kernels *kernels, const Weights *weights, float *packed, Range strips) {
    const int64_t lanes = kernels->lanes;
    const int64_t terms = weights->layout.taps * weights->layout.depth;
    for (int64_t strip = strips.first; strip < strips.end; strip++) {
        float *squares = pairing_of(kernels, weights, packed)->sums + strip * lanes;
        memset(squares, 0, (size_t)lanes * sizeof(float));
        for (int64_t pass = 0; pass < pass_count(terms); pass++) {
            Range some = pass_terms(terms, pass);
            kernels->pair_weights(packed + (strip * terms + some.first) * lanes,
                                  some.end - some.first,
                                  squares + (1 + pass) * padded_columns(kernels, weights), squares);
        }
    }
}

// A strip that fails is marked as if it had an infinite weight.
void pairing_screen(const Kernels *kernels, const Weights *weights, float *packed, Range strips) {
    const int64_t lanes = kernels->lanes;
    const int64_t terms = weights->layout.taps * weights->layout.depth;
    for (int64_t strip = strips.first; strip < strips.end; strip++) {
        float *squares = pairing_of(kernels, weights, packed)->sums + strip * lanes;
        int columns = (int)min_i64(lanes, all_columns(weights) - strip * lanes);
        if (!kernels->pair_screen(packed + strip * terms * lanes, terms, columns, squares)) {
            squares[0] = INFINITY;
        }
    }
}

bool pairing_conclude(const Kernels *kernels, const Weights *weights, float *packed, bool allowed) {
    const float weakest_trusted = 0x1p-30F;
    Pairing *pairing = pairing_of(kernels, weights, packed);
    const float *squares = pairing->sums;
    float least = INFINITY;
    float greatest = 0;
    for (int64_t column = 0; column < all_columns(weights); column++) {
        float norm = isnan(squares[column]) ? INFINITY : sqrtf(squares[column]);
        least = fminf(least, norm);
        greatest = fmaxf(greatest, norm);
    }
    bool alike = greatest <= least * WIDEST_SPREAD * WIDEST_SPREAD && least >= weakest_trusted &&
                 greatest <= 1 / weakest_trusted;
    float passes = (float)pass_count(weights->layout.taps * weights->layout.depth);
    pairing->norm = allowed && alike ? sqrtf(least * greatest / passes) : 0;
    return pairing->norm != 0;
}

bool partition_in_pairs(const CpuDevice *cpu, const Weights *weights, const float *packed,
                        Partition *partition) {
    const Kernels *kernels = cpu->kernels;
    int64_t rows = partition->rows;
    if (!packed || rows < PAIRED_FEWEST_ROWS || pairing_bytes(cpu, weights) == 0 ||
        pairing_of(kernels, weights, packed)->norm == 0) {
        return false;
    }
    int64_t threads = partition->threads;
    int64_t shares = partition->by_rows && rows >= FEWEST_OWN_ROWS * threads ? threads : 1;
    int64_t blocks = round_up(ceil_div(rows, MOST_BLOCK_ROWS), shares);
    int64_t terms = pass_terms(weights->layout.taps * weights->layout.depth, 0).end;
    double cycles = (double)(ceil_div(rows, blocks) * terms * partition->strips) *
                    (CYCLES.plain - CYCLES.saved);
    int64_t panels = round_up((int64_t)(cycles / CYCLES_PER_TASK) + 1, threads / shares);
    partition->paired_blocks = blocks;
    partition->paired_panels = min_i64(panels, partition->strips / 2);
    partition->pairing = pairing_of(kernels, weights, packed);
    size_t size = kernels->paired_rows_size(ceil_div(rows, blocks));
    partition->seat_size = size > partition->seat_size ? size : partition->seat_size;
    return true;
}

typedef struct Job {
    const Kernels *kernels;
    PairedPass pass;
    const Partition *partition;
    Seats seats;
    atomic_bool failed;
    Held held[POOL_MAX_THREADS];
} Job;

// Tasks go through the panels, then the groups, then the blocks of rows.
static int64_t task_count(const Partition *partition) {
    return partition->paired_blocks * partition->groups * partition->paired_panels;
}

static int64_t task_group(const Partition *partition, int64_t index) {
    return index / partition->paired_panels % partition->groups;
}

// Strips are dealt out in twos, and the last panel gets an odd one.
static Range panel_strips(const Partition *partition, int64_t panel) {
    Range twos = range_piece(partition->strips / 2, partition->paired_panels, panel);
    return (Range){2 * twos.first,
                   panel + 1 < partition->paired_panels ? 2 * twos.end : partition->strips};
}

// The weights that a seat will probably need after this task: its next task's, or those of its
// first in the next pass, or the next layer's.
static const float *upcoming_weights(const Job *job, int64_t index, int seat) {
    const Partition *partition = job->partition;
    const Product *product = job->pass.product;
    Range own = range_piece(task_count(partition), partition->threads, seat);
    int64_t term = job->pass.terms.first;
    if (++index == own.end) {
        index = own.first;
        term = job->pass.terms.end;
    }
    if (term == product->taps * product->depth) {
        return product->weights + partition->groups * partition->strips * product->strip_stride;
    }
    int64_t strip = task_group(partition, index) * partition->strips +
                    panel_strips(partition, index % partition->paired_panels).first;
    return product->weights + strip * product->strip_stride + term * job->kernels->lanes;
}

static void paired_task(void *context, int64_t index, int seat) {
    Job *job = context;
    const Partition *partition = job->partition;
    int64_t block = index / partition->paired_panels;
    int64_t group = task_group(partition, index);
    Range rows = range_piece(partition->rows, partition->paired_blocks, block / partition->groups);
    Product part = product_of_group(job->pass.product, partition->groups, partition->strips, group);
    PairedPass pass = job->pass;
    pass.product = &part;
    pass.column_terms += group * part.sink.columns;
    void *memory = seat_scratch(job->seats, seat);
    if (atomic_load_explicit(&job->failed, memory_order_relaxed)) {
        return;
    }
    if (job->held[seat].block != block && !job->kernels->pair_rows(&pass, rows, memory)) {
        atomic_store_explicit(&job->failed, true, memory_order_relaxed);
        return;
    }
    job->held[seat].block = block;
    job->kernels->paired_gemm(&pass, memory, rows,
                              panel_strips(partition, index % partition->paired_panels),
                              upcoming_weights(job, index, seat));
}

bool paired_run(const CpuDevice *cpu, const Product *product, const Partition *partition,
                Seats seats) {
    const int64_t terms = product->taps * product->depth;
    Job job;
    job.kernels = cpu->kernels;
    job.pass = (PairedPass){.product = product,
                            .column_terms = partition->pairing->sums,
                            .column_norm = partition->pairing->norm};
    job.partition = partition;
    job.seats = seats;
    atomic_init(&job.failed, false);
    for (int64_t pass = 0; pass < pass_count(terms); pass++) {
        job.pass.terms = pass_terms(terms, pass);
        job.pass.column_terms += partition->groups * partition->strips * cpu->kernels->lanes;
        for (int seat = 0; seat < partition->threads; seat++) {
            job.held[seat].block = NOTHING_HELD;
        }
        pool_run(partition->threads, task_count(partition), paired_task, &job);
    }
    return !atomic_load(&job.failed);
}

size_t product_alone_size(const CpuDevice *cpu, int64_t rows) {
    return cpu->adds_beside_products
               ? cpu->kernels->paired_rows_size(min_i64(rows, MOST_BLOCK_ROWS))
               : 0;
}

void product_run_alone(const CpuDevice *cpu, const Product *product, const Weights *weights,
                       int64_t rows, void *memory) {
    CpuDevice alone = cpu_alone(cpu);
    Partition partition = partition_product(&alone, rows, weights);
    partition_in_pairs(&alone, weights, product->weights, &partition);
    product_run(&alone, product, &partition, (Seats){memory, 0});
}
