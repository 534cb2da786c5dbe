// What the kernels of quantized primitives are passed; see arguments.h.
#pragma once

#include "cuda/arguments.h"
#include "ir/quantized_math.h"

// An operand with a row for each row of a product's output, or one row for all.
typedef struct RowOperand {
    void *data; // NULL if it is absent
    int64_t stride;
} RowOperand;

// A product's epilogue. Its operands are by EpilogueInput, with the output in place of the first.
typedef struct Ending {
    RowOperand operands[PRODUCT_MAX_INPUTS];
    Epilogue epilogue;
} Ending;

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

// A batch of products: the matrices of a MATMUL, which has a window of one tap, or a CONV's groups.
typedef struct IntegerArguments {
    Geometry window;
    WindowDivisors divisors;
    Divisor depth_divisor;
    Array a; // the batch's axes, and where each product's operands start
    Array b;
    int64_t batch;
    int64_t rows;
    int64_t columns;
    int64_t taps;
    int64_t depth; // along which the input has unit stride
    int64_t b_column_stride;
    int64_t b_tap_stride;
    int64_t b_depth_stride;
    bool a_has_chunks; // aligned ones, each within a tap
    bool b_has_chunks;
    // Where in the output each product of the batch begins.
    int64_t batch_rows;
    int64_t batch_columns;
    DType output_dtype;
    const Quantizer *dynamic; // NULL unless the input was quantized dynamically
    Ending ending;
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
    bool is_paired;
} NarrowOperand;

typedef struct NarrowArguments {
    NarrowOperand codes; // has unit stride along the depth
    NarrowOperand scales;
    NarrowOperand zeros;
    int32_t zero;
    int64_t block_size;
    Divisor block_steps; // for narrow_gemv, which takes BLOCK_SIZE_MULTIPLE places at a step
    int64_t rows;
    int64_t columns;
    int64_t depth;
    RowOperand input;
    bool input_is_quad;
    Ending ending;
    float *widened; // [column][depth]
} NarrowArguments;
