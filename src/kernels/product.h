// What the matrix product and convolution kernels work on.
//
// A product has rows (of a matrix, or the pixels of a channels-last image) and columns (output
// channels). Weights are packed in strips, one vector of columns wide: [strip][tap][depth][lane],
// with zeros past the last column. Every kernel reads that one form, whatever its tile.
#pragma once

#include "tensor/geometry.h"

typedef struct Range {
    int64_t first;
    int64_t end;
} Range;

// In a line of the output, the pixels whose windows lie within the input's line. It may end before
// it starts.
static inline Range clear_pixels(const Geometry *window) {
    int64_t stride = window->stride[AXIS_X];
    int64_t reach = (window->kernel[AXIS_X] - 1) * window->dilation[AXIS_X];
    int64_t starts = max_i64(window->input[AXIS_X] + window->padding[AXIS_X] - reach, 0);
    return (Range){ceil_div(window->padding[AXIS_X], stride),
                   min_i64(ceil_div(starts, stride), window->output[AXIS_X])};
}

// Rows of floats with unit stride. `data` is NULL where an optional operand is absent.
typedef struct Rows {
    const float *data;
    int64_t stride;
} Rows;

typedef enum Activation {
    ACTIVATION_NONE,
    ACTIVATION_SIGMOID,
    ACTIVATION_TANH,
    ACTIVATION_SILU,
    ACTIVATION_GELU,
    ACTIVATION_GELU_TANH,
    ACTIVATION_HARD_SWISH,
    ACTIVATION_ROUGH_SILU, // see simd_rough.h
    ACTIVATION_ROUGH_GELU,
} Activation;

// Where sums go, and what happens to them on the way:
//     activation(leaky(clamp(sum * scale + bias + residual))) * gate + skip
typedef struct Sink {
    float *out;
    int64_t out_stride;
    int64_t first_row; // the one that `out` points to
    int64_t columns;
    const float *scale; // these three are per column
    const float *bias;
    const float *slope;
    Rows residual;
    Rows gate;
    Rows skip;
    bool clamps;
    float low;
    float high;
    Activation activation;
} Sink;

static inline const float *shifted_floats(const float *data, int64_t offset) {
    return data ? data + offset : NULL;
}

// The part of a sink from one row and column on, with `columns` columns.
static inline Sink sink_window(const Sink *sink, int64_t row, int64_t column, int64_t columns) {
    Sink window = *sink;
    window.out = sink->out ? sink->out + row * sink->out_stride + column : NULL;
    window.columns = columns;
    window.scale = shifted_floats(sink->scale, column);
    window.bias = shifted_floats(sink->bias, column);
    window.slope = shifted_floats(sink->slope, column);
    window.residual.data =
        shifted_floats(sink->residual.data, row * sink->residual.stride + column);
    window.gate.data = shifted_floats(sink->gate.data, row * sink->gate.stride + column);
    window.skip.data = shifted_floats(sink->skip.data, row * sink->skip.stride + column);
    return window;
}

// What happens to an image as it is read, but not to its padding: a scale and a shift for each
// channel, and perhaps a ReLU.
typedef struct Prologue {
    const float *scale;
    const float *shift;
    bool rectifies;
} Prologue;

typedef struct Product {
    const float *input;
    int64_t input_stride;   // between rows, if there is no window
    const Geometry *window; // NULL if each row reads just its own row of the input
    int64_t taps;
    int64_t depth;
    const float *weights;
    int64_t strip_stride;
    Sink sink;
    const struct FixedWeights *fixed; // if not NULL, these stand for the weights
    const Prologue *prologue;         // may be NULL; only a Winograd can have one
} Product;

enum { PAIRED_MOST_TERMS = 1024, PAIRED_FEWEST_ROWS = 14 };

// Some of the terms of a product, counted through its taps and depth, to be paired; see paired.h.
typedef struct PairedPass {
    const Product *product;
    Range terms;
    const float *column_terms; // the sum of the products of each column's pairs
    float column_norm;
} PairedPass;

// Weights before packing, at any alignment. Strides count floats.
typedef struct WeightLayout {
    int64_t columns;
    int64_t taps;
    int64_t depth;
    int64_t column_stride;
    int64_t tap_stride;
    int64_t depth_stride;
} WeightLayout;

// A 3x3 convolution as Winograd's F(m x m, 3 x 3): each tile of m x m outputs costs (m + 2)^2
// multiplications for each pair of channels, in place of 9 m^2. That makes one matrix product for
// each of the (m + 2)^2 points, with the tiles as its rows.
//
// With stride 2, the outer taps along an axis meet only even inputs, and are F(m, 2). The middle
// tap meets the odd ones plainly, at m more points that all have the same weight.
typedef struct TileForm {
    int size;   // m: 2, 4, 5 or 6
    int stride; // 1, or 2 with a size of 4
} TileForm;

// The inputs under a tile along one axis, which make as many points.
static inline int form_span(TileForm form) {
    return (form.size - 1) * form.stride + 3;
}

// How many of those points have weights of their own. The rest share the last one's.
static inline int form_weight_span(TileForm form) {
    return form.size + 2;
}

typedef struct Winograd {
    const Product *product;
    TileForm form;
    int64_t tiles_down;
    int64_t tiles_across;
    bool pools; // the sink gets the maximum of each whole 2x2 square of sums; the size is even
} Winograd;

// Transformed inputs lie in chunks of this many channels.
enum { WINOGRAD_CHUNK = 32 };

// One matrix for each point.
typedef struct PointMatrices {
    float *data;
    int64_t point_stride;
    int64_t row_stride;   // between tiles; in transformed weights, between strips
    int64_t chunk_stride; // of inputs
} PointMatrices;

// The scores of some queries of one head.
typedef struct AttentionRows {
    int64_t rows;
    int64_t count; // of keys
    float scale;
    bool zeroes_nan;
    bool mask_replaces;
    const float *mask; // may be NULL
    int64_t mask_row_stride;
    int64_t mask_stride; // 0 or 1
} AttentionRows;

typedef struct AttentionBlock {
    AttentionRows rows;
    int64_t depth; // of queries and keys
    int64_t width; // of values
    Rows queries;
    Rows keys;
    Rows values;
    float *out;
    int64_t out_stride;
} AttentionBlock;
