// What each CUDA kernel is passed. The host's C and the device's code both read these definitions.
// Every Array here points to device memory.
#pragma once

#include "ir/primitives.h"

// X(module): one for each file in kernels/.
#define CUDA_MODULES(X) \
    X(movement) X(map) X(axes) X(windows) X(product) X(attention) X(recurrent) X(integer) X(narrow)

// X(NAME, module, function)
#define CUDA_FUNCTIONS(X)                                    \
    X(COPY, movement, copy)                                  \
    X(TRANSPOSE, movement, transpose)                        \
    X(PAD, movement, pad)                                    \
    X(GENERATE, movement, generate)                          \
    X(GATHER, movement, gather)                              \
    X(CLAIM, movement, claim)                                \
    X(SCATTER, movement, scatter)                            \
    X(COMBINE, movement, combine)                            \
    X(MAP, map, map_any)                                     \
    X(MAP_F32, map, map_f32)                                 \
    X(REDUCE, axes, reduce)                                  \
    X(SOFTMAX, axes, softmax)                                \
    X(NORM, axes, normalize)                                 \
    X(SCAN, axes, scan)                                      \
    X(SORT, axes, sort)                                      \
    X(COMPACT, axes, compact)                                \
    X(POOL, windows, pool_any)                               \
    X(POOL_F32, windows, pool_f32)                           \
    X(RESAMPLE, windows, resample)                           \
    X(PRODUCT, product, product_any)                         \
    X(DEPTHWISE, product, depthwise)                         \
    X(GEMV, product, gemv)                                   \
    X(TILE_128X64, product, tile_128x64)                     \
    X(TILE_128X32, product, tile_128x32)                     \
    X(TILE_64X64, product, tile_64x64)                       \
    X(TILE_32X64, product, tile_32x64)                       \
    X(ADD_SPLITS, product, add_splits)                       \
    X(ATTENTION_F32, attention, attention_f32)               \
    X(ATTENTION_F64, attention, attention_f64)               \
    X(RECURRENT, recurrent, recurrent)                       \
    X(INTEGER_TILE, integer, integer_tile)                   \
    X(FINISH_INTEGER_SPLITS, integer, finish_integer_splits) \
    X(INTEGER_ANY, integer, integer_any)                     \
    X(BYTE_POOL, integer, byte_pool)                         \
    X(FIND_RANGE, integer, find_range)                       \
    X(QUANTIZE_DYNAMICALLY, integer, quantize_dynamically)   \
    X(WIDEN_WEIGHTS, narrow, widen_weights)                  \
    X(NARROW_GEMV, narrow, narrow_gemv)

enum {
    WARP = 32,
    BLOCK_THREADS = 256, // unless a kernel says otherwise
    QUAD = 4,            // floats in the widest load
};

// Where a kernel reports bad data, in host memory that it can write. It then goes on safely.
typedef struct Fault {
    const Node *node; // NULL if all is well
    int64_t value;
    int64_t axis;
    int64_t limit;
} Fault;

typedef struct FaultSite {
    Fault *fault;
    const Node *node;
} FaultSite;

// An operand that follows another's sizes.
typedef struct Strided {
    void *data; // NULL if it is absent
    int64_t strides[MAX_RANK];
} Strided;

// A GPU has no instruction for dividing. For 0 <= n < 2^31, n / value is
// (n + (n * multiplier >> 32)) >> shift.
typedef struct Divisor {
    int value;
    unsigned multiplier;
    int shift;
} Divisor;

typedef struct WindowDivisors {
    Divisor output[IMAGE_AXES];
    Divisor kernel[IMAGE_AXES];
} WindowDivisors;

enum { TRANSPOSE_TILE = WARP };

typedef struct CopyArguments {
    Array to;
    Strided from;
    int64_t count; // of elements; for transpose, of tiles
    int width;     // of an element in bytes, up to 16
} CopyArguments;

typedef struct PadArguments {
    Array from;
    Array to;
    const void *fill;
    int64_t before[MAX_RANK];
    int64_t count;
    int width;
    PadMode mode;
} PadArguments;

enum { GENERATED_DIMS = 64 };

// DIMS, IOTA and RANDOM. Writes elements `first` up to `end`.
typedef struct GenerateArguments {
    Array to;
    Primitive primitive;
    int64_t first;
    int64_t end;
    uint64_t seed;
    uint64_t nonce;
    bool normal;
    int64_t dims[GENERATED_DIMS];
} GenerateArguments;

// Pairs a table [outer..., indexed..., inner...] with a list [outer..., entries..., inner...].
typedef struct IndexArguments {
    Array table;
    Array list;
    Strided indices[MAX_RANK]; // over the list's entry axes
    bool is_wide[MAX_RANK];    // int64 and not int32
    int axis;
    int index_count;
    int entry_rank;
    int width;
    int64_t outer;
    int64_t entries;
    int64_t inner;
    ScalarOp op;
    unsigned long long *winners; // for each indexed place, the last entry that names it, plus 1
    FaultSite site;
} IndexArguments;

enum { MAP_F32_THREADS = 128, MAP_F32_LENGTH = 24 };

// The operations that map_f32 has, besides loads and constants.
// clang-format off
#define MAP_F32_OPS(X)                                                                  \
    X(NEG) X(ABS) X(SQRT) X(EXP) X(LOG) X(TANH) X(ERF) X(SIGMOID) X(SILU) X(GELU)       \
    X(GELU_TANH) X(HARD_SWISH) X(ADD) X(SUB) X(MUL) X(DIV) X(MIN) X(MAX) X(LEAKY)
// clang-format on

typedef struct MapArguments {
    Array to;
    Strided inputs[PROGRAM_MAX_INPUTS];
    bool is_quad[PROGRAM_MAX_INPUTS + 1]; // the inputs, then the output: aligned, with unit stride
    int64_t count;                        // of elements; for map_f32, of groups of four in a row
    int length;
    Instruction code[PROGRAM_MAX_LENGTH];
} MapArguments;

enum { GROUP_X, GROUP_Y, GROUP_SCALE, GROUP_BIAS, GROUP_OPERANDS };

// Work on groups of elements: a reduction, a softmax, a norm, a scan or a sort. The operands have
// the same axes, with those that tell groups apart first and those within a group last.
typedef struct GroupArguments {
    Array groups[GROUP_OPERANDS];
    Array members[GROUP_OPERANDS]; // only their sizes and strides are used
    int64_t group_count;
    int64_t member_count;
    int team;           // threads that share one group: a power of two
    bool team_is_close; // its threads are neighbours, and not those of neighbouring groups
    Attributes attributes;
    // SORT: GROUP_SCALE is the indices, `kept` of the members are written, and `keys` has room for
    // two words for each of `padded` members of each block.
    int64_t kept;
    int64_t padded;
    uint64_t *keys;
} GroupArguments;

typedef struct CompactArguments {
    Array mask;
    Array places;
    int64_t *count;
} CompactArguments;

typedef struct PoolArguments {
    Geometry window;
    WindowDivisors divisors;
    int64_t padding_after[IMAGE_AXES];
    Array x;
    Array y;
    Array places;
    int64_t count; // of results; for pool_f32, of groups of four channels
    PoolKind kind;
    bool x_is_quad;
    bool y_is_quad;
} PoolArguments;

typedef struct ResampleArguments {
    Array x;
    Array y;
    Array places;
    Array weights;
    int64_t count;
    int axis;
} ResampleArguments;

// The tensor-core kernels go through the depth in slices, with several on their way at once.
enum {
    SLICE = 32,
    SLICE_STRIDE = SLICE + QUAD, // in shared memory, so that eight rows fall in different banks
    WARP_TILE = 32,
    GEMV_ROWS = 4,
};

// The slices in flight on a GPU of this compute capability, such as 90.
ANY_DEVICE int product_stages(int capability) {
    enum { HAS_ASYNC_COPY = 80 };
    return capability >= HAS_ASYNC_COPY ? 3 : 2;
}

// A batch of products: the matrices of a MATMUL, which has a window of one tap, or a CONV's groups.
typedef struct ProductArguments {
    DType dtype;
    Geometry window;
    WindowDivisors divisors;
    Divisor depth_divisor;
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
    bool a_is_quad; // four neighbours in depth can be read at once
    bool b_is_quad;
    // Where in the output each product of the batch begins.
    int64_t batch_rows;
    int64_t batch_columns;
    // The epilogue's operands by EpilogueInput, and the output in place of the first input.
    void *operands[EPILOGUE_END];
    int64_t row_strides[EPILOGUE_END];
    bool is_quad[EPILOGUE_END];
    Epilogue epilogue;
    // The depth may be split between blocks, whose sums add_splits then adds up.
    int splits;
    int split_slices;
    float *partial_sums; // [split][batch][row][column], with rows padded to whole quads
} ProductArguments;

enum { ATTENTION_THREADS = 128, ATTENTION_QUERIES = 32, ATTENTION_CHUNK_BYTES = 256 };

// The operands' leading axes are broadcast to the output's.
typedef struct AttentionArguments {
    Array q;
    Array k;
    Array v;
    Array mask;
    Array y;
    int64_t query_blocks;
    int64_t value_chunks;
    double scale;
    bool zeroes_nan;
    bool mask_replaces;
} AttentionArguments;

enum { RECURRENT_VECTORS = 7 }; // four gates, h, c and one to spare

typedef struct CellProgram {
    int64_t length;
    Instruction code[PROGRAM_MAX_LENGTH];
} CellProgram;

typedef struct RecurrentArguments {
    Array inputs[RECURRENT_END];
    Array outputs[3];
    Recurrent settings;
    const CellProgram *programs; // [direction][activation]
    void *vectors;               // RECURRENT_VECTORS of them for each block
    FaultSite site;
} RecurrentArguments;
