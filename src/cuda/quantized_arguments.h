// What the kernels of quantized primitives are passed; see arguments.h.
#pragma once

#include "cuda/product_arguments.h"
#include "ir/quantized_math.h"

enum { MOST_RANGE_BLOCKS = 128 };

// The start of the scratch memory of a product whose input is quantized dynamically.
typedef struct DynamicScratch {
    float ends[MOST_RANGE_BLOCKS][2]; // the least and the greatest that each block has seen
    Quantizer quantizer;
} DynamicScratch;

typedef struct DynamicArguments {
    Array input; // coalesced
    int64_t count;
    int range_blocks;
    DynamicScratch *scratch;
    uint8_t *bytes;
} DynamicArguments;

enum {
    INTEGER_TILE = 64,   // rows and columns
    INTEGER_SLICE = 128, // of the depth, in bytes
    INTEGER_THREADS = 128,
    CHUNK_BYTES = 16, // in the widest load
};

typedef struct IntegerArguments {
    ProductArguments product; // its input has unit stride along the depth
    Divisor depth_divisor;
    bool b_has_chunks;        // aligned ones, which may cross from tap to tap
    const Quantizer *dynamic; // NULL unless the input was quantized dynamically

    Requantization requantization;
    // The depth may be split between blocks, whose sums finish_integer_splits then adds up.
    int splits;
    int split_slices;
    int32_t *partial_sums; // [split][batch][row][column]
} IntegerArguments;

typedef struct BytePoolArguments {
    Geometry window;
    int64_t padding_after[IMAGE_AXES];
    Array x;
    Array y;
    int64_t count; // of results
    int team;      // threads that share a window: 1, or a warp
    PoolKind kind;
    Quantizer from;
    Quantizer to;
} BytePoolArguments;

enum { NARROW_GEMV_ROWS = 4, NARROW_GEMV_COLUMNS = 2 };

// The codes, the scales or the zeros of a narrow product, by column and then along the depth.
typedef struct NarrowOperand {
    const void *data; // NULL if it is absent
    int64_t strides[2];
    DType dtype;
    bool is_paired; // each byte holds two elements of four bits
} NarrowOperand;

typedef struct NarrowWeightsArguments {
    NarrowOperand codes; // has unit stride along the depth
    NarrowOperand scales;
    NarrowOperand zeros;
    int32_t zero;
    int64_t block_size;
    int64_t columns;
    int64_t depth;
    // For widen_weights: [columns / neighbours][depth][neighbours].
    float *widened;
    int64_t neighbours;
} NarrowWeightsArguments;

typedef struct NarrowGemvArguments {
    NarrowWeightsArguments weights;
    Divisor block_steps;      // of BLOCK_SIZE_MULTIPLE places each
    ProductArguments product; // as if the weights were widened
} NarrowGemvArguments;
