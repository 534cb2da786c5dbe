// What the kernels of weights that stay narrow work on.
//
// The codes, the scales and the zeros are each packed as [strip][unit][lane]. A unit is one float,
// or a word of unsigned integers with the first in its low bits.
#pragma once

#include "kernels/integer.h"

typedef enum NarrowFormat {
    FORMAT_NIBBLES,
    FORMAT_BYTES,
    FORMAT_FLOAT16,
    FORMAT_BFLOAT16,
    FORMAT_FLOAT32,
} NarrowFormat;

static inline bool format_is_float(NarrowFormat format) {
    return format >= FORMAT_FLOAT16;
}

typedef struct NarrowMatrix {
    const char *data;     // NULL if it is absent
    int64_t strip_stride; // in bytes
    NarrowFormat format;
} NarrowMatrix;

typedef struct NarrowProduct {
    const struct DotKernels *dots;
    int64_t depth;
    int64_t block_size; // at most the depth, rounded up to whole words
    NarrowMatrix codes;
    NarrowMatrix scales;
    NarrowMatrix zeros;
    int32_t zero; // where those are absent
    Sink sink;
} NarrowProduct;

// A block of an input that is rounded to signed bytes.
typedef struct RoundedBlock {
    float scale;
    int32_t start; // of its sums: what the product's one zero takes from them
    float sum;     // of its bytes
} RoundedBlock;

// For codes of four bits, each eight bytes are the even places and then the odd ones.
typedef struct RoundedRows {
    int8_t *bytes;
    int64_t stride;       // at least the depth and ROW_SLACK
    RoundedBlock *blocks; // [block][row]
    int64_t rows;
    int64_t block_count; // in each row
} RoundedRows;

// Unpacks some strips as float32 weights; see product.h. Their depth is rounded up to whole words.
typedef void WidenKernel(const NarrowProduct *product, Range strips, float *to,
                         int64_t strip_stride);

// Converts so many 16-bit floats.
typedef void WidenHalvesKernel(NarrowFormat format, const void *from, int64_t count, float *to);

// Computes some strips for one row of floats, whose depth is a whole number of words.
typedef void NarrowRowKernel(const NarrowProduct *product, const float *input, int64_t row,
                             Range strips);

typedef void RoundRowsKernel(const NarrowProduct *product, Rows input, Range rows,
                             const RoundedRows *to);
typedef void RoundedProductKernel(const NarrowProduct *product, const RoundedRows *input,
                                  Range rows, Range strips);
