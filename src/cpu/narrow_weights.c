#include "cpu/narrow_weights.h"

#include <limits.h>

#include "cpu/split.h"
#include "cpu/words.h"

enum { MOST_ROWS_IN_REGISTERS = 2 };

// Signed integers are packed as unsigned ones that are this much greater.
static int32_t sign_shift(DType dtype) {
    return dtype_is_integer(dtype) && dtype_is_signed(dtype) ? 1 << (dtype_bits(dtype) - 1) : 0;
}

static NarrowFormat format_of(DType dtype, bool is_paired) {
    if (dtype_is_float(dtype)) {
        return narrow_float_format(dtype);
    }
    return is_paired || dtype_bits(dtype) < CHAR_BIT ? FORMAT_NIBBLES : FORMAT_BYTES;
}

Weights narrow_matrix_weights(const Array *matrix, int64_t groups) {
    int64_t columns = matrix->sizes[0] / groups;
    return (Weights){.groups = groups,
                     .group_stride = columns * matrix->strides[0],
                     .layout = {.columns = columns,
                                .taps = 1,
                                .depth = matrix->sizes[1],
                                .column_stride = matrix->strides[0],
                                .depth_stride = matrix->strides[1]}};
}

// Paired nibbles are already in the order of a word, so they are packed as bytes.
static NarrowMatrix pack_input(const CpuDevice *cpu, Step *step, int index, Weights source) {
    DType dtype = step->node->inputs[index]->dtype;
    bool is_paired = narrow_blocks(step->node)->is_paired;
    Packing packing = {.source = source,
                       .element_bytes = (int64_t)dtype_size(dtype),
                       .bits = dtype_bits(dtype),
                       .flip = sign_shift(dtype),
                       .merged = 1,
                       .multiple = index == 1 && !is_paired ? BLOCK_SIZE_MULTIPLE : 1,
                       .lanes = cpu->kernels->lanes};
    return (NarrowMatrix){words_prepare(cpu, step, index, &packing), packing_strip_bytes(&packing),
                          format_of(dtype, is_paired)};
}

static NarrowMatrix pack_parameters(const CpuDevice *cpu, Step *step, NarrowInput index,
                                    int64_t groups) {
    Array matrix;
    if (!step->node->inputs[index] || !words_source(step, index, &matrix)) {
        return (NarrowMatrix){0};
    }
    return pack_input(cpu, step, index, narrow_matrix_weights(&matrix, groups));
}

// The codes of a matrix product may be paired, or have more places than its input.
static int64_t depth_of(const Node *node, const WeightLayout *codes) {
    const Shape *a = &node->inputs[0]->shape;
    return node->primitive == PRIMITIVE_NARROW_MATMUL ? sym_estimate(a->sizes[a->rank - 1])
                                                      : codes->taps * codes->depth;
}

void narrow_prepare(const CpuDevice *cpu, Arena *arena, Step *step, WeightsFunction *describe) {
    const Node *node = step->node;
    const Blocks *blocks = narrow_blocks(node);
    Array array;
    (void)words_source(step, 1, &array);
    Weights codes = describe(cpu->kernels, node, &array);
    NarrowProduct *product = NEW(arena, NarrowProduct);
    product->dots = cpu->dots;
    product->depth = depth_of(node, &codes.layout);
    product->block_size = min_i64(blocks->size, round_up(product->depth, BLOCK_SIZE_MULTIPLE));
    product->codes = pack_input(cpu, step, 1, codes);
    product->scales = pack_parameters(cpu, step, NARROW_SCALES, codes.groups);
    product->zeros = pack_parameters(cpu, step, NARROW_ZEROS, codes.groups);
    product->zero = blocks->zero + sign_shift(array.dtype);
    step->data = product;
}

bool narrow_suits_rows(const NarrowProduct *product, int64_t rows) {
    return rows <= MOST_ROWS_IN_REGISTERS && product->depth % BLOCK_SIZE_MULTIPLE == 0;
}

int64_t narrow_strip_size(const Kernels *kernels, const NarrowProduct *product) {
    return round_up(product->depth, BLOCK_SIZE_MULTIPLE) * kernels->lanes;
}

typedef struct WidenJob {
    const Kernels *kernels;
    const NarrowProduct *product;
    float *to;
} WidenJob;

static void widen_strips(const void *context, Range strips, void *scratch) {
    (void)scratch;
    const WidenJob *job = context;
    int64_t size = narrow_strip_size(job->kernels, job->product);
    job->kernels->widen(job->product, strips, job->to + strips.first * size, size);
}

void narrow_widen(const CpuDevice *cpu, const NarrowProduct *product, int64_t strips, float *to) {
    const double cycles_per_vector = 4;
    WidenJob job = {.kernels = cpu->kernels, .product = product};
    job.to = to;
    Split split = split_work(cpu, strips, (double)(strips * product->depth) * cycles_per_vector, 0);
    split_run(&split, widen_strips, &job, (Seats){0});
}

static NarrowMatrix matrix_from_strip(NarrowMatrix matrix, int64_t strip) {
    matrix.data = matrix.data ? matrix.data + strip * matrix.strip_stride : NULL;
    return matrix;
}

NarrowProduct narrow_from_strip(const NarrowProduct *product, int64_t strip) {
    NarrowProduct rest = *product;
    rest.codes = matrix_from_strip(product->codes, strip);
    rest.scales = matrix_from_strip(product->scales, strip);
    rest.zeros = matrix_from_strip(product->zeros, strip);
    return rest;
}
