// Products in 16-bit fixed point, for the `fast` precision. These kernels exist only for the
// instruction sets that multiply pairs of 16-bit integers twice as fast as floats.
//
// Rows and columns are each scaled to a fixed Euclidean norm and rounded. By the Cauchy-Schwarz
// inequality their product then fits in 32 bits, whatever the data. The longer a row, the fewer
// bits that leaves for each term, so a long one is cut into segments that are scaled separately.
//
// Rounding would lose a small term beside a large one, though its weights might make it matter
// more. So each term has a balance: the size of its weights relative to those of other terms.
// Weights are divided by it and inputs multiplied, which makes every input as large as its effect.
#pragma once

#include <string.h>

#include "kernels/kernels.h"

enum {
    // A step is two neighbouring terms, in the halves of an int32_t. Tiles take three at a time.
    STEP_SHORTS = 2,
    TURN_STEPS = 3,
    SEGMENT_MULTIPLE = 48, // of steps: whole turns, and whole vectors
    LINE_STEPS = CACHE_LINE / sizeof(int32_t),
    // A product's relative error is 9e-6 times the root of this.
    LONGEST_SEGMENT = 768,
    FIXED_BATCH = 8, // rows that are rounded together
    FIXED_UNFOLDED_ROWS = 24,
};

typedef struct Segments {
    int64_t terms;
    int64_t steps;  // in all, with zeros after the terms to fill a turn
    int64_t length; // in steps, of each but the last
    int64_t count;
} Segments;

// For at least one term.
static inline Segments segments_of(int64_t terms, int64_t most_terms) {
    int64_t steps = round_up(ceil_div(terms, STEP_SHORTS), TURN_STEPS);
    int64_t length = round_up(ceil_div(steps, ceil_div(terms, most_terms)), SEGMENT_MULTIPLE);
    return (Segments){terms, steps, length, ceil_div(steps, length)};
}

static inline Range segment_steps(const Segments *segments, int64_t index) {
    int64_t first = index * segments->length;
    return (Range){first, min_i64(first + segments->length, segments->steps)};
}

// A rounded row is its steps, and then this for each segment.
typedef struct RowSegment {
    float factor;       // restores the scale. NaN in the first if the row could not be rounded
    int32_t correction; // see multiply.c
} RowSegment;

// The distance between rounded rows.
static inline int64_t fixed_row_stride(const Segments *segments) {
    return round_up(segments->steps + 2 * segments->count, LINE_STEPS);
}

// The distance between a convolution's windows while they are unfolded, in floats.
static inline int64_t fixed_unfolded_stride(const Segments *segments) {
    return (ceil_div(segments->terms, LINE_STEPS) | 1) * LINE_STEPS;
}

// A strip is a vector of factors, one of corrections for each segment, and one for each step.
static inline int64_t fixed_strip_vectors(const Segments *segments) {
    return 1 + segments->count + segments->steps;
}

typedef struct FixedWeights {
    Segments segments;
    bool paired;          // see multiply.c
    const float *balance; // for each term
    const int32_t *strips;
    int64_t strip_stride;
    // For a Winograd convolution: a vector for each strip, chunk and point. NULL for other weights.
    const float *point_scales;
} FixedWeights;

// ---- Making weights, from strips of floats ----

// A term whose balance is this has no weights to speak of.
static const float LEAST_BALANCE = 0x1p-60F;

// Adds each weight's size, relative to the mean of its column, to a vector for its term.
typedef void FixedWeighKernel(const float *strip, int64_t terms, float *sums);

// Adds up the lanes of each of `count` vectors.
typedef void FixedTotalsKernel(const float *vectors, int64_t count, float *totals);

// Rounds a strip, which it overwrites. `inverses` are those of the balance. False if a weight is
// not finite.
//
// A weight is faint if it rounds to only a few bits. If `faint` is not NULL, the result is also
// false if too many of a column's weights are faint; `faint` has a vector for each term, whose
// lanes will add up to more than zero if too many of that term's are; and only zero rounds to zero.
typedef bool FixedStripKernel(const FixedWeights *weights, const float *inverses, float *strip,
                              float *faint, int32_t *to);

// The reverse: one strip as floats again.
typedef void FixedWidenKernel(const FixedWeights *weights, int64_t strip, float *to);

// ---- Products ----

// Rounded rows, and some memory to fetch while they are multiplied.
typedef struct FixedRows {
    int32_t *data;
    int64_t stride;
    Range rows; // of the product; `data` is the first
    const char *upcoming;
    int64_t upcoming_size;
} FixedRows;

// `row` counts from the first of the rows.
static inline int32_t *fixed_header(const FixedRows *rows, const Segments *segments, int64_t row,
                                    int64_t segment) {
    return rows->data + row * rows->stride + segments->steps + 2 * segment;
}

static inline float fixed_row_factor(const int32_t *header) {
    RowSegment segment;
    memcpy(&segment, header, sizeof segment);
    return segment.factor;
}

// Rounds rows of floats. False if some could not be: those that are not finite, or are extreme.
// Their products will be NaN.
typedef bool FixedRoundKernel(const FixedWeights *weights, Rows from, const FixedRows *to);

// The same for the rows of a product. If it has a window, `scratch` has room for
// FIXED_UNFOLDED_ROWS.
typedef bool FixedInputKernel(const Product *product, const FixedRows *to, float *scratch);

typedef void FixedMultiplyKernel(const FixedWeights *weights, const FixedRows *rows, Range strips,
                                 const Sink *sink);

// ---- Winograd's points, for 3x3 weights of an even depth ----

enum { FIXED_TILE = 4, FIXED_POINTS = (FIXED_TILE + 2) * (FIXED_TILE + 2), LONGEST_CHUNK = 128 };

static inline int64_t fixed_chunk_count(int64_t depth) {
    return ceil_div(depth, LONGEST_CHUNK);
}

// The channels of a chunk. The first is the longest.
static inline Range fixed_chunk(int64_t depth, int64_t index) {
    int64_t length = round_up(ceil_div(depth, fixed_chunk_count(depth)), LINE_STEPS);
    return (Range){index * length, min_i64((index + 1) * length, depth)};
}

// Finds what one chunk of a strip must be multiplied by at each point, before it is rounded.
typedef void FixedScalePointsKernel(const FixedWeights *weights, int64_t strip, Range channels,
                                    float *scales);

// Makes that chunk a strip of one segment at each point.
typedef void FixedRoundPointsKernel(const FixedWeights *weights, int64_t strip, Range channels,
                                    const float *scales, int32_t *to, int64_t point_stride);

// ---- Attention ----

// A thread rounds a head's keys and values into its scratch memory, and then attends to them with
// any blocks of queries. Each fails where float32 is needed: for a NaN or an infinity, for a query
// with every key masked, or for scores so large that rounding would show in the weights.
typedef size_t FixedHeadSize(int64_t count, int64_t depth, int64_t width);
typedef bool FixedRoundHeadKernel(const AttentionBlock *block, bool paired, void *scratch);
typedef bool FixedAttendKernel(const AttentionBlock *block, void *scratch);

typedef struct FixedKernels {
    int tile_rows;
    bool can_pair;
    FixedWeighKernel *weigh;
    FixedTotalsKernel *totals;
    FixedStripKernel *round_strip;
    FixedWidenKernel *widen;
    FixedInputKernel *round_input;
    FixedRoundKernel *round_rows;
    FixedMultiplyKernel *multiply;
    FixedScalePointsKernel *scale_points;
    FixedRoundPointsKernel *round_points;
    FixedHeadSize *head_size;
    FixedRoundHeadKernel *round_head;
    FixedAttendKernel *attend;
} FixedKernels;

enum { FIXED_PANEL_STRIPS = 2 };

extern const FixedKernels fixed_kernels_avx512; // needs VNNI too
extern const FixedKernels fixed_kernels_avx2;
