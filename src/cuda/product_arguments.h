// What the kernels of matrix products and convolutions are passed.
#pragma once

#include "cuda/arguments.h"

enum {
    MOST_TILE_ROWS = 128,
    THREADS_PER_TILE_ROW = 2,
    SLICE = 32, // of the depth, that a tile takes at a time
    QUADS_PER_SLICE = SLICE / QUAD,
    SWIZZLE_BYTES = 1024, // after which the order of the quads in shared memory repeats
    PLAIN_STAGES = 2,     // slices in flight before sm_80
    COMPANION_STAGES = 2,
    RESULT_PADDING = 16, // of a tile's rows in shared memory, so that they fall in different banks
    LARGEST_CLUSTER = 8,
    GEMV_QUADS = 8, // that a thread reads at once
};

// These two are explained in cuda/tiling.h.
typedef struct Patch {
    Divisor strips; // tiles across an image
    Divisor tile_width;
    int tile_height;
    Divisor image_height; // with its padding
    Divisor width;
    int pixels;
    Divisor quads;      // of one pixel
    int pixels_at_once; // that the threads fetch
    int pixel_size;     // in floats
    int size;
} Patch;

typedef struct Tiling {
    int shape;      // the number in CUDA_TILES
    Divisor across; // tiles in one product
    Divisor down;
    Divisor chunk_depth;
    Divisor chunk_slices;
    int slices;
    int splits;
    int split_slices;
    bool is_clustered;
    bool has_patch;
    int tables; // where they start in shared memory, in floats
    int shared_bytes;
    Patch patch;
} Tiling;

// A batch of products: the matrices of a MATMUL, which has a window of one tap, or a CONV's groups.
typedef struct ProductArguments {
    DType dtype; // of the output
    Geometry window;
    WindowDivisors divisors;

    Array a; // the batch's axes, and where each product's operands start
    Array b;
    int64_t batch;
    int64_t rows;
    int64_t columns;
    int64_t taps;
    int64_t depth;
    int64_t a_depth_stride;
    int64_t b_column_stride;
    int64_t b_tap_stride;
    int64_t b_depth_stride;
    bool is_fast;
    bool is_pointwise; // one tap, never in the padding
    bool a_is_quad;    // 16 bytes of neighbours in depth can be read at once
    bool b_is_quad;
    // Where in the output each product of the batch begins.
    int64_t batch_rows;
    int64_t batch_columns;
    // The epilogue's operands by EpilogueInput, and the output in place of the first input.
    void *operands[PRODUCT_MAX_INPUTS];
    int64_t row_strides[PRODUCT_MAX_INPUTS];

    bool results_are_quads; // all of those that are present, and the columns are whole quads
    Epilogue epilogue;
    Tiling tiling; // gemv has only `across` and `down`, which count single results
    int team;      // gemv's threads for each result: a power of two

    float *partial_sums; // [split][batch][row][column], with rows padded to whole quads
} ProductArguments;
