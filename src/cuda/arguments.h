// What each CUDA kernel is passed. The host's C and the device's code both read these definitions.
// Every Array here points to device memory.
#pragma once

#include "ir/call.h"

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

typedef struct Span {
    void *to;
    const void *from;
    int64_t size;
} Span;

enum { MOST_SPANS = 32 };

typedef struct SpanArguments {
    Span spans[MOST_SPANS];
} SpanArguments;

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

enum { HELD_QUADS = 4 }; // of a row, by each thread of softmax_f32 and normalize_f32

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
    // Each group may be spread over several blocks. Launch number `pass` then makes that fold, or
    // after the last the results.
    int spread;
    int pass;
    void *totals; // [fold][group][spread]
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

enum {
    ATTENTION_THREADS = 128,
    ATTENTION_QUERIES = 32, // of a block with plain arithmetic
    PART_QUERIES = 16,      // of a warp on tensor cores
    ATTENTION_KEYS = 32,    // taken at a time
    ATTENTION_COLUMNS = 64, // of the values in a chunk; half as many in float64
};

// The operands' leading axes are broadcast to the output's.
typedef struct AttentionArguments {
    Array q;
    Array k;
    Array v;
    Array mask;
    Array y;
    Divisor query_blocks;
    Divisor chunks;
    double scale;
    float float_scale;
    bool zeroes_nan;
    bool mask_replaces;
    // On tensor cores the keys may be split. A part is one warp's share.
    bool is_fast;
    bool y_is_quad;
    Divisor query_groups;
    Divisor splits;
    int split_keys;
    int part_count;
    float *parts; // [head][split][query]: the sums, then a quad with the maximum and the total
} AttentionArguments;

enum {
    RECURRENT_THREADS = 512,
    RECURRENT_VECTORS = 7, // four gates, h, c and one to spare, each padded to whole quads
};

typedef struct CellProgram {
    int64_t length;
    Instruction code[PROGRAM_MAX_LENGTH];
} CellProgram;

typedef struct RecurrentArguments {
    Array inputs[RECURRENT_END];
    Array outputs[3];
    Recurrent settings;
    const CellProgram *programs;                                // [direction][activation]
    ScalarOp single_ops[MAX_DIRECTIONS * MAX_CELL_ACTIVATIONS]; // of programs that have only one
    void *vectors; // for each block; NULL if they fit in shared memory
    int kept_rows; // of the weights, after the vectors there: whole quads
    FaultSite site;
} RecurrentArguments;
