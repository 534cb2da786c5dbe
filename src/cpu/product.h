// What matmul, conv and attention share: packed weights, sinks, and cutting a product into tasks.
#pragma once

#include "cpu/tuned.h"

// A product's weights, in one or more groups that are packed one after the other.
typedef struct Weights {
    WeightLayout layout; // of one group
    int64_t groups;
    int64_t group_stride;
} Weights;

// The second operand of a MATMUL, and that of a CONV taken as this many groups.
Weights matmul_weights(const Array *b);
Weights conv_weights(const Array *w, int64_t groups);

// Sizes of the packed form, in strips for one group and in floats.
int64_t weights_strips(const Kernels *kernels, const WeightLayout *layout);
int64_t weights_strip_size(const Kernels *kernels, const WeightLayout *layout);
size_t weights_packed_bytes(const Kernels *kernels, const Weights *weights);

// A large constant gives back the pages of its file after each so much has been packed.
enum { BYTES_HELD_TWICE = 8 << 20 };

// Packs on as many threads as pay.
void weights_pack(const CpuDevice *cpu, const Weights *weights, const void *from, float *packed);

// Makes a Weights of an array's sizes and strides.
typedef Weights WeightsFunction(const Kernels *kernels, const Node *node, const Array *array);

// For TunedKernel.prepare. If the step's second input is constant, makes `step->data` its packed
// form, which every plan of the session shares.
void weights_prepare(const CpuDevice *cpu, Step *step, WeightsFunction *describe);

// That form, or the rounded one; NULL if the weights are not constant, or stay narrow.
static inline const float *weights_ready(const Step *step) {
    return narrow_blocks(step->node) ? NULL : step->data;
}

// A launch's packed strips. If they are not ready, this packs or widens them in its scratch memory.
size_t weights_scratch_size(const Launch *launch, const Weights *weights);
Rows weights_for_run(const Launch *launch, const Weights *weights);

// Names a form of some constant weights, and has all that restoring their blob needs.
typedef struct WeightsKey {
    Weights weights;
    int64_t offset;
    int64_t lanes;
} WeightsKey;

// False unless the step's second input is a constant with elements.
bool weights_key(const CpuDevice *cpu, const Step *step, WeightsFunction *describe,
                 WeightsKey *key);

// Whether the weights are the blob's elements, each once, in some order of the axes.
bool weights_cover(const WeightsKey *key, const Blob *blob);

// Writes one packed strip back among the bytes of a blob that the weights cover.
void weights_restore_strip(const WeightsKey *key, int64_t group, int64_t strip, const float *packed,
                           void *bytes);

// For TunedKernel.accepts, on a product's output or an operand of its epilogue.
bool sink_accepts(const Operand *operand);

// The sink of a MATMUL or CONV whose addresses are known.
Sink sink_of(const Call *call);

// The same, with a cheaper activation if the device's precision allows one.
Sink sink_at_precision(const Launch *launch);

// How a product is cut into tasks: blocks of rows, by groups, by panels of strips.
typedef struct Partition {
    int threads;
    int64_t rows;
    int64_t strips; // in one group
    int64_t groups;
    int64_t row_blocks;
    int64_t panels;
    int64_t line_pieces;           // of a depthwise convolution
    bool by_rows;                  // threads take different rows, and not different strips
    const struct Pairing *pairing; // NULL unless terms are paired
    int64_t paired_blocks;
    int64_t paired_panels;
    size_t seat_size;
} Partition;

// Piece `index` of `total` things cut into `count` nearly equal pieces.
static inline Range range_piece(int64_t total, int64_t count, int64_t index) {
    return (Range){total * index / count, total * (index + 1) / count};
}

// The same, cut at multiples of `unit`.
static inline Range range_piece_in_units(int64_t total, int64_t unit, int64_t count,
                                         int64_t index) {
    Range units = range_piece(ceil_div(total, unit), count, index);
    return (Range){units.first * unit, min_i64(units.end * unit, total)};
}

// One block's rows, which start at a multiple of the tile heights if that leaves the blocks even.
Range partition_block_rows(const Partition *partition, int64_t block);

Partition partition_product(const CpuDevice *cpu, int64_t rows, const Weights *weights);

// `product` describes the first group, but its sink has the columns of all.
void product_run(const CpuDevice *cpu, const Product *product, const Partition *partition,
                 Seats seats);

// One of the groups of such a product, each of which has so many strips.
Product product_of_group(const Product *product, int64_t groups, int64_t strips, int64_t group);

// Computes a product of one group and no window within a task, paired if its weights allow that.
// The size is that of the memory that this needs, for any number of rows up to `rows`.
void product_run_alone(const CpuDevice *cpu, const Product *product, const Weights *weights,
                       int64_t rows, void *memory);
size_t product_alone_size(const CpuDevice *cpu, int64_t rows);

// Which block of a job a seat has prepared in its scratch memory.
enum { NOTHING_HELD = -1 };
typedef struct Held {
    _Alignas(CACHE_LINE) int64_t block;
} Held;

// Adds panels until each thread gets the same number of tasks, if those are few.
void partition_evenly(Partition *partition);

// ---- Products with paired terms; see kernels/paired.h ----

// What constant weights need after their packed form, or 0 if they will never be paired. It is
// filled by measuring and screening every strip, and then concluding.
size_t pairing_bytes(const CpuDevice *cpu, const Weights *weights);
void pairing_measure(const Kernels *kernels, const Weights *weights, float *packed, Range strips);
void pairing_screen(const Kernels *kernels, const Weights *weights, float *packed, Range strips);
// Returns whether they will be paired, which they never are unless `allowed`.
bool pairing_conclude(const Kernels *kernels, const Weights *weights, float *packed, bool allowed);

// About what one of so many rows costs, paired if it can be.
double product_row_cycles(const CpuDevice *cpu, const Weights *weights, int64_t rows);

// Changes a partition to pair terms, if that pays. `packed` is NULL unless the weights are
// constant.
bool partition_in_pairs(const CpuDevice *cpu, const Weights *weights, const float *packed,
                        Partition *partition);
// False if a row could not be paired; all must then be computed again, plainly.
bool paired_run(const CpuDevice *cpu, const Product *product, const Partition *partition,
                Seats seats);

// The address of one matrix of a batch. `array` broadcasts to the leading axes of `like`.
const void *batch_matrix(const Array *array, const Array *like, int64_t index);
