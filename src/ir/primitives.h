// The specification of each primitive: its operands, its attributes and what it computes.
#pragma once

#include "ir/scalar.h"
#include "tensor/blob.h"

typedef struct Graph Graph;
typedef struct Shape Shape;
struct Call;

// In the comments, `x?` is an operand that may be NULL. Axes are never negative. MATMUL and every
// primitive after it up to RECURRENT compute in a type that dtype_widened() leaves alone, as do
// REDUCE and SCAN; the builder casts narrower operands there and back.
typedef enum Primitive {
    // () -> the graph's input number `input`.
    PRIMITIVE_INPUT,
    // () -> the elements in `blob`.
    PRIMITIVE_CONST,
    // () -> the params, in the output's shape and type.
    PRIMITIVE_DIMS,
    // () -> int64[n]: 0, 1, 2 and so on.
    PRIMITIVE_IOTA,
    // () -> float32, uniform in [0, 1) or standard normal. Element i depends only on `random.seed`,
    // the call's nonce and i.
    PRIMITIVE_RANDOM,
    // (x) -> nothing. Gives symbols the values of x's elements; see Definition.
    PRIMITIVE_READ,

    // (x) -> y with y[i, j, ...] = flat x[offset + i * strides[0] + j * strides[1] + ...].
    // The params are the strides, then the offset. Reshape, transpose, slice and expand are views.
    PRIMITIVE_VIEW,
    // (x...) -> them, joined along `axis`.
    PRIMITIVE_CONCAT,
    // (x, fill?) -> x with params[axis] >= 0 more elements before each axis, and as many after as
    // the output's shape leaves. `fill` is a scalar; without it PAD_CONSTANT writes zeros.
    PRIMITIVE_PAD,
    // (x, index...) -> x[:, ..., index0, index1, ..., :] as in NumPy, the first index at `axis`.
    // Indices are int32 or int64 and have one shape. Negative ones count from the end; one out of
    // range is an error.
    PRIMITIVE_GATHER,
    // (x, updates, index...) -> x, with `updates` combined in order into the places that a gather
    // with these indices would read. `updates` has that gather's shape.
    PRIMITIVE_SCATTER,

    // (x...) -> `program` of each element. Operands broadcast to the output by NumPy's rules.
    PRIMITIVE_MAP,
    // (x) -> x with the axes in `reduce.axes` reduced to size 1. NaN wins a minimum or maximum.
    // Reducing nothing gives the operation's identity, and NaN for a mean of floats.
    PRIMITIVE_REDUCE,
    // (x) -> running totals along `scan.axis`.
    PRIMITIVE_SCAN,
    // (x) -> (values, int64 indices): the first of a stable sort along `sort.axis`, as many as the
    // output's shape says. NaN is greatest.
    PRIMITIVE_SORT,
    // (bool mask[n]) -> (int64 places[n], int64 count): where it is true, in order, then zeros.
    PRIMITIVE_COMPACT,

    // (a[..., m, k], b[..., k, n], epilogue...) -> [..., m, n]. Both have rank 2 or more; the
    // leading axes broadcast.
    PRIMITIVE_MATMUL,
    // (x[batch, spatial..., in], w[out, kernel..., in / groups], epilogue...)
    // -> [batch, spatial..., out]. Padding is zero. For the params, see Window, and for weights
    // that stay narrow, NarrowInput.
    PRIMITIVE_CONV,
    // (x[batch, spatial..., channels]) -> [batch, spatial..., channels]. POOL_MAX may have a second
    // output: the int64 row-major place of the first maximum among x's spatial axes.
    PRIMITIVE_POOL,
    // (x, int64 places[n, taps], weights[n, taps]) -> y, of size n along `axis`, with
    // y[.., i, ..] = sum over t of weights[i, t] * x[.., places[i, t], ..]. Places are clamped to
    // the axis, and a tap of weight zero is not read.
    PRIMITIVE_RESAMPLE,
    // (x) -> softmax along `softmax.axis`, or its logarithm.
    PRIMITIVE_SOFTMAX,
    // (x, scale?, bias?) -> d / sqrt(mean(d * d) + epsilon) * scale + bias over `norm.axes`, where
    // d is x less its mean if `norm.centered`, and else x. Scale and bias broadcast to x.
    PRIMITIVE_NORM,
    // (q[..., m, d], k[..., n, d], v[..., n, e], mask?) -> [..., m, e]:
    // softmax(q k' * scale + mask) v. All have one rank. The leading axes of k and v broadcast to
    // q's, and the mask to [..., m, n]. With a float32 q, both k and v may be of one 16-bit float.
    PRIMITIVE_ATTENTION,
    // The steps of an RNN, GRU or LSTM; see RecurrentInput.
    // -> (y[time, batch, directions, hidden], last h, and for an LSTM last c).
    PRIMITIVE_RECURRENT,

    // MATMUL and CONV of 8-bit operands less their zero points, with exact sums that wrap at 32
    // bits. Padding counts as the zero point. See IntegerInput.
    PRIMITIVE_INTEGER_MATMUL,
    PRIMITIVE_INTEGER_CONV,
    // (float32 a[..., m, k], codes[n, k or more], epilogue..., scales?, zeros?) -> [..., m, n]:
    // a times constant weights that stay narrow. See NarrowInput.
    PRIMITIVE_NARROW_MATMUL,
    // (uint8 x) -> uint8: a POOL of the numbers that x stands for, quantized again. For POOL_MAX
    // the two quantizers are equal. It has no POOL_SUM.
    PRIMITIVE_BYTE_POOL,

    // (bool scalar, captured...) -> the outputs of bodies[0] if true, else those of bodies[1]. Each
    // body's inputs are the captured values.
    PRIMITIVE_IF,
    // (int64 limit, bool go, carried..., captured...) -> (carried..., stacked...). bodies[0] maps
    // (int64 turn, bool go, carried..., captured...) to (bool go, carried..., one of each
    // stack...).
    PRIMITIVE_LOOP,
    // Whatever `host.function` computes on the CPU.
    PRIMITIVE_HOST,
    PRIMITIVE_COUNT,
} Primitive;

// "conv", "map" and so on.
const char *primitive_name(Primitive primitive);

// Whether it is MATMUL or CONV, or an integer or narrow form of one.
bool has_epilogue(Primitive primitive);
bool is_convolution(Primitive primitive);

// The optional operands of MATMUL and CONV, which have EPILOGUE_END inputs. Each sum v becomes
//     activation(clamp(v * scale + bias + residual)) * gate + skip.
// Scale, bias and slope have shape [n], the output's last axis; the others have the output's shape.
typedef enum EpilogueInput {
    EPILOGUE_SCALE = 2,
    EPILOGUE_BIAS,
    EPILOGUE_RESIDUAL,
    EPILOGUE_SLOPE, // of SCALAR_LEAKY
    EPILOGUE_GATE,
    EPILOGUE_SKIP,
    EPILOGUE_END,
} EpilogueInput;

// All zeros does nothing. Only float32 nodes have more in their epilogue than a bias.
typedef struct Epilogue {
    bool clamps; // min(max(v, low), high), passing NaN on
    bool activates;
    float low;
    float high;
    ScalarOp activation; // LEAKY, SIGMOID, TANH, SILU, GELU, GELU_TANH or HARD_SWISH
} Epilogue;

// A NORM always has NORM_END inputs.
typedef enum NormInput { NORM_SCALE = 1, NORM_BIAS, NORM_END } NormInput;

typedef enum AttentionInput {
    ATTENTION_QUERY,
    ATTENTION_KEY,
    ATTENTION_VALUE,
    ATTENTION_MASK,
    ATTENTION_END,
} AttentionInput;

typedef enum ResampleInput { RESAMPLE_PLACES = 1, RESAMPLE_WEIGHTS } ResampleInput;

// A byte stands for the number (byte - zero) * scale. The scale is a positive, normal number.
typedef struct Quantizer {
    float scale;
    int32_t zero;
} Quantizer;

// INTEGER_MATMUL and INTEGER_CONV have INTEGER_END inputs. The second is int8 or uint8. The first
// is uint8, or float32 to be quantized dynamically: see dynamic_quantizer(), whose scale then
// multiplies the sums. The output is one of these:
//   - int32: the sums, with an empty epilogue.
//   - float32: the sums, converted, after the epilogue.
//   - uint8: those floats, after the Requantization.
typedef enum IntegerInput {
    INTEGER_A_ZERO = EPILOGUE_END, // int32 scalar?
    INTEGER_B_ZERO,                // int32[n]?
    INTEGER_OFFSET,                // int32[n]?: added to the sums
    INTEGER_ADDEND,                // uint8?, of the output's shape
    INTEGER_END,
} IntegerInput;

// Each float is quantized as `result`. If there is an addend, that byte is then read as `augend`,
// the addend's number is added, and the sum is quantized as `total`. A device may fold the scales
// into each other and into the epilogue's, so a number within rounding error of a tie may go either
// way. The scales of the two terms are at most LARGEST_SCALE_RATIO times that of their total.
enum { LARGEST_SCALE_RATIO = 1 << 20 };

typedef struct Requantization {
    Quantizer result;
    Quantizer augend;
    Quantizer addend;
    Quantizer total;
} Requantization;

// NARROW_MATMUL has NARROW_END inputs. So has a float32 CONV or RECURRENT whose weights stay
// narrow: its second input is then codes, in the weights' shape. All three operands are constants.
//
// A weight is (code - zero) * scale. Codes are integers of 4 or 8 bits, or are 16-bit floats and
// have neither. Each of the n columns of results has k weights, and each block along k its own
// scale and zero. A CONV's k counts through its taps and depth, and a RECURRENT's n through its
// directions and gates.
typedef enum NarrowInput {
    NARROW_SCALES = EPILOGUE_END, // floats of 16 or 32 bits, [n, blocks]
    NARROW_ZEROS,                 // [n, blocks]?: the same, or of the codes' type
    NARROW_END,
} NarrowInput;

enum { BLOCK_SIZE_MULTIPLE = 8 };

typedef struct Blocks {
    int64_t size;   // a multiple of BLOCK_SIZE_MULTIPLE
    int32_t zero;   // of every block, where there is no such input
    bool is_paired; // each uint8 of codes or zeros holds two of 4 bits, the first in its low half
    bool rounds_input; // a device may round each block of `a` to 8 bits
} Blocks;

// The most inputs that a product with an epilogue has.
enum { PRODUCT_MAX_INPUTS = INTEGER_END };

enum { MAX_SPATIAL = 3 };

// The geometry of CONV and POOL. Their params are the padding before each spatial axis, then the
// padding after each. The output's shape says how many windows there are; the last may overhang.
typedef struct Window {
    int rank;
    int64_t kernel[MAX_SPATIAL];
    int64_t stride[MAX_SPATIAL];
    int64_t dilation[MAX_SPATIAL];
} Window;

typedef enum PadMode {
    PAD_CONSTANT,
    PAD_REFLECT,
    PAD_EDGE,
    PAD_WRAP,
} PadMode;

typedef enum Reduction {
    REDUCE_SUM,
    REDUCE_MEAN, // of no elements, zero
    REDUCE_PRODUCT,
    REDUCE_MIN,
    REDUCE_MAX,
    REDUCE_ARGMIN, // these two take one axis and give int64
    REDUCE_ARGMAX,
    REDUCE_LOG_SUM_EXP, // only in a SCAN of floats
} Reduction;

// What combines two elements in a sum, mean, product, minimum or maximum.
ANY_DEVICE ScalarOp reduction_op(Reduction kind) {
    switch (kind) {
    case REDUCE_PRODUCT:
        return SCALAR_MUL;
    case REDUCE_MIN:
        return SCALAR_MIN;
    case REDUCE_MAX:
        return SCALAR_MAX;
    default:
        return SCALAR_ADD;
    }
}

typedef enum PoolKind {
    POOL_MAX,            // of the window's part inside the input; NaN wins
    POOL_AVERAGE,        // of the same part
    POOL_AVERAGE_PADDED, // counts the padding, but not an overhang beyond it
    POOL_SUM,
} PoolKind;

typedef enum Cell { CELL_RNN, CELL_GRU, CELL_LSTM } Cell;

// A RECURRENT's gates and activations, in the order in which the node holds them.
enum { GRU_UPDATE, GRU_RESET, GRU_CANDIDATE, GRU_GATES };
enum { LSTM_INPUT, LSTM_OUTPUT, LSTM_FORGET, LSTM_CANDIDATE, LSTM_GATES };
enum { CELL_F, CELL_G, CELL_H };

int cell_gate_count(Cell cell);

// A RECURRENT node has RECURRENT_END inputs, unless its weights are narrow. The lowering has
// already multiplied the input by its weights and added every bias that can be added there.
typedef enum RecurrentInput {
    RECURRENT_X,         // [time, batch, directions, gates * hidden]
    RECURRENT_WEIGHTS,   // [directions, hidden, gates * hidden]: h times this joins x
    RECURRENT_H,         // [directions, batch, hidden]
    RECURRENT_C,         // the same; for an LSTM only
    RECURRENT_BIAS,      // [directions, hidden]?: added before a GRU's late reset
    RECURRENT_PEEPHOLES, // [directions, 3 * hidden]?: input, output, forget
    RECURRENT_LENGTHS,   // int32[batch]?: y is zero from there on; out of range is an error
    RECURRENT_END,
} RecurrentInput;

enum { MAX_DIRECTIONS = 2, MAX_CELL_ACTIVATIONS = 3 };

typedef struct Recurrent {
    Cell cell;
    bool backward[MAX_DIRECTIONS];
    bool late_reset;     // a GRU resets after multiplying h by the weights
    bool coupled_forget; // an LSTM's forget gate is 1 - input
    float clip;          // bounds each activation's argument; 0 for no bound
    Blocks blocks;       // if the weights are narrow
    // Programs of one input, in ONNX's order: f, g, h.
    const Program *activations[MAX_DIRECTIONS][MAX_CELL_ACTIVATIONS];
} Recurrent;

// Reads call->inputs, which are dense, and gets each output from call_allocate(). It runs under an
// arena guard, and makes strings and objects in call->heap.
typedef bool HostFunction(const struct Call *call, Error *error);

typedef uint32_t AxisSet; // bit n stands for axis n

// Compared as bytes to find common subexpressions, so always made from zeroed memory.
typedef union Attributes {
    int input;
    Blob *blob;
    int axis; // CONCAT, GATHER, RESAMPLE
    PadMode pad_mode;
    const Program *program; // interned: equal programs are one pointer
    Recurrent recurrent;
    struct {
        uint64_t seed;
        bool normal;
    } random;
    struct {
        int axis;
        bool combines; // else an update replaces what was there
        ScalarOp op;   // ADD, MUL, MIN or MAX
    } scatter;
    struct {
        Reduction kind;
        AxisSet axes;
        bool last; // ARGMIN and ARGMAX give the last of equals, not the first
    } reduce;
    struct {
        int axis;
        Reduction kind; // SUM, PRODUCT or LOG_SUM_EXP
        bool exclusive;
        bool reverse;
    } scan;
    struct {
        int axis;
        bool descending;
    } sort;
    struct {
        Epilogue epilogue;
        Window window;  // CONV only
        int64_t groups; // CONV only
        Requantization requantization;
        Blocks blocks;
    } product; // MATMUL, CONV, and their integer and narrow forms
    struct {
        Window window;
        PoolKind kind;
        Quantizer from; // BYTE_POOL only
        Quantizer to;
    } pool;
    struct {
        int axis;
        bool logarithm;
    } softmax;
    struct {
        AxisSet axes;
        bool centered;
        double epsilon;
    } norm;
    struct {
        double scale;
        bool zeroes_nan;    // a row of the softmax that would be NaN, as when all masked, is zeros
        bool mask_replaces; // an element of the mask that is not zero takes its score's place
    } attention;
    struct {
        Graph *bodies[2];
        int carried_count; // LOOP only
        // LOOP only; may be NULL. For each output, what the model declares of one turn's result.
        // After no turn, a stack has these sizes where only a turn would tell, or else zeros.
        const Shape *declared;
    } control;
    struct {
        const char *name;
        HostFunction *function;
        const void *data; // the function's own settings
    } host;
} Attributes;
