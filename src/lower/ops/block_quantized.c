// ONNX Runtime's operators over weights that are quantized by blocks and packed into bytes.
#include <inttypes.h>
#include <limits.h>

#include "ir/layout.h"
#include "ir/quantized.h"
#include "lower/ops/families.h"
#include "lower/ops/packing.h"
#include "lower/ops/quantization.h"

static int read_bits(Lowering *l) {
    int64_t bits = int_attribute(l, "bits");
    if (bits != 2 && bits != CHAR_BIT / 2 && bits != CHAR_BIT) {
        ir_unsupported(l->ir, "bits is %" PRId64 ", which is not supported; expected 2, 4 or 8",
                       bits);
        return CHAR_BIT;
    }
    return (int)bits;
}

// The codes in the bytes along x's last axis.
static Value unpacked(Ir *ir, Value x, int bits) {
    return merge_axes(ir, codes_of_bytes(ir, x, bits), x->shape.rank - 1, x->shape.rank + 1);
}

static Sym bytes_for(Ir *ir, Sym codes, int bits) {
    return sym_ceil_div(codes, ir_int(ir, CHAR_BIT / bits));
}

// As many as `scales` has, from rows of bytes. If there are none, the middle of the codes' range.
static Value unpacked_zero_points(Ir *ir, Value packed, Value scales, int bits) {
    if (!packed) {
        return filled(ir, TALLOW_INT32, &scales->shape, 1 << (bits - 1));
    }
    Sym count = ir_size(ir, scales, -1);
    ir_require_equal(ir, ir_size(ir, packed, -1), bytes_for(ir, count, bits),
                     "a row of zero_points has the wrong number of bytes");
    return ir_narrow(ir, unpacked(ir, packed, bits), -1, ir_int(ir, 0), count);
}

// ---- MatMulNBits ----

enum { A, B, SCALES, ZERO_POINTS, GROUP_INDICES, BIAS };

// Older exporters flatten these inputs, so only their element counts matter.
static Value shaped_input(Lowering *l, int index, const Shape *shape) {
    Ir *ir = l->ir;
    Value x = input(l, index);
    const char *name = schema_input(l->schema, index)->name;
    ir_require_equal(
        ir, shape_count(ir->syms, &x->shape), shape_count(ir->syms, shape),
        text_format(ir->arena, "the size of %s and the one that the attributes give differ", name));
    return ir_reshape(ir, x, shape);
}

// The weights as they are given, as matrices with a row for each column of the product.
typedef struct BlockWeights {
    NarrowWeights narrow;
    int bits;
} BlockWeights;

static BlockWeights read_weights(Lowering *l, Sym columns, Sym depth) {
    enum { INT8_ACCURACY = 4 };
    Ir *ir = l->ir;
    int bits = read_bits(l);
    int64_t size = int_attribute(l, "block_size");
    if (size < CHAR_BIT || size > INT32_MAX || size % CHAR_BIT != 0) {
        ir_fail(ir, "block_size is %" PRId64 "; expected a multiple of 8", size);
        size = CHAR_BIT;
    }
    Sym blocks = sym_ceil_div(depth, ir_int(ir, size));
    NarrowWeights weights = {
        .codes = shaped_input(l, B, SHAPE(columns, sym_mul_int(blocks, size * bits / CHAR_BIT))),
        .blocks = {size, 1 << (bits - 1), bits < CHAR_BIT,
                   int_attribute(l, "accuracy_level") == INT8_ACCURACY}};
    weights.scales = shaped_input(l, SCALES, SHAPE(columns, blocks));
    Value zeros = input(l, ZERO_POINTS);
    if (zeros) {
        Sym width = dtype_is_float(zeros->dtype) ? blocks : bytes_for(ir, blocks, bits);
        weights.zeros = shaped_input(l, ZERO_POINTS, SHAPE(columns, width));
    }
    return (BlockWeights){weights, bits};
}

static bool is_stored(Value x) {
    Array array;
    int64_t offset = 0;
    return !x || ir_constant_layout(x, &array, &offset);
}

static bool can_stay_narrow(Lowering *l, const BlockWeights *weights) {
    const NarrowWeights *narrow = &weights->narrow;
    return !l->ir->stopped && weights->bits > 2 && !input(l, GROUP_INDICES) &&
           narrow->codes->dtype == TALLOW_UINT8 && is_stored(narrow->codes) &&
           is_stored(narrow->scales) && is_stored(narrow->zeros) &&
           (!narrow->zeros || narrow->zeros->dtype == TALLOW_UINT8 ||
            dtype_is_float(narrow->zeros->dtype));
}

// float32[columns, depth]
static Value dequantized_weights(Lowering *l, const BlockWeights *given, Sym depth) {
    Ir *ir = l->ir;
    int bits = given->bits;
    Value scales = given->narrow.scales;
    Value zeros = given->narrow.zeros;
    Quantization parameters = {scales, zeros && dtype_is_float(zeros->dtype)
                                           ? zeros
                                           : unpacked_zero_points(ir, zeros, scales, bits)};
    Sym block_bytes = ir_int(ir, given->narrow.blocks.size * bits / CHAR_BIT);
    Value bytes = ir_reshape(ir, given->narrow.codes,
                             SHAPE(ir_size(ir, scales, 0), ir_size(ir, scales, 1), block_bytes));
    Sym zero = ir_int(ir, 0);
    if (input(l, GROUP_INDICES)) {
        expect_rank(l, GROUP_INDICES, 1, 1);
        Value groups = ir_narrow(ir, input(l, GROUP_INDICES), 0, zero, depth);
        parameters.scale = ir_gather(ir, parameters.scale, 1, &groups, 1);
        parameters.zero_point = ir_gather(ir, parameters.zero_point, 1, &groups, 1);
        Value codes = unpacked(ir, merge_axes(ir, bytes, 1, 3), bits);
        return dequantized(ir, ir_narrow(ir, codes, 1, zero, depth), parameters);
    }
    Value codes = codes_of_bytes(ir, bytes, bits);
    parameters.scale = append_axes(ir, parameters.scale, codes->shape.rank);
    parameters.zero_point = append_axes(ir, parameters.zero_point, codes->shape.rank);
    Value weights = merge_axes(ir, dequantized(ir, codes, parameters), 1, codes->shape.rank);
    return ir_narrow(ir, weights, 1, zero, depth);
}

// `weights` is float32[columns, depth].
static Value times_wide_weights(Lowering *l, Value a, Value weights) {
    return ir_matmul(l->ir, a, ir_move_axis(l->ir, weights, 0, 1), wide_input(l, BIAS));
}

static Value times_weights(Lowering *l, Value a, Sym columns, Sym depth) {
    Ir *ir = l->ir;
    // Empty weights stand for a projection that is left out.
    Sym is_empty = sym_equal(shape_count(ir->syms, &input(l, B)->shape), ir_int(ir, 0));
    if (sym_is(presume(ir, is_empty), 1)) {
        return times_wide_weights(l, a, filled(ir, TALLOW_FLOAT32, SHAPE(columns, depth), 0));
    }
    BlockWeights weights = read_weights(l, columns, depth);
    if (!can_stay_narrow(l, &weights)) {
        return times_wide_weights(l, a, dequantized_weights(l, &weights, depth));
    }
    ir_require_equal(ir, ir_size(ir, a, -1), depth, "inner sizes differ");
    return ir_narrow_matmul(ir, a, &weights.narrow, wide_input(l, BIAS));
}

static void lower_matmul_nbits(Lowering *l) {
    Ir *ir = l->ir;
    if (int_attribute(l, "weight_prepacked")) {
        ir_unsupported(ir, "weights that are prepacked for one device are not supported");
    }
    Sym columns = ir_int(ir, int_attribute(l, "N"));
    Sym depth = ir_int(ir, int_attribute(l, "K"));
    ir_require_size(ir, columns, "N is negative or too large");
    ir_require_size(ir, depth, "K is negative or too large");
    if (!expect_rank(l, A, 1, MAX_RANK)) {
        return;
    }
    Value a = wide_input(l, A);
    bool is_row = a->shape.rank == 1;
    Value y = times_weights(l, is_row ? ir_unsqueeze(ir, a, 0) : a, columns, depth);
    narrow_output(l, 0, is_row ? ir_squeeze(ir, y, 0) : y);
}

// ---- GatherBlockQuantized ----

enum { DATA, INDICES, GATHER_SCALES, GATHER_ZERO_POINTS };

// Indices as a vector, so that gathering keeps every axis in its place.
typedef struct Selection {
    int axis;
    Value places; // from the start, and 0 where an index is out of range
    Value is_valid;
} Selection;

static Selection read_selection(Lowering *l) {
    Ir *ir = l->ir;
    Value data = input(l, DATA);
    int axis = ir_axis(ir, int_attribute(l, "gather_axis"), data->shape.rank);
    Value indices = flattened(ir, input(l, INDICES));
    indices = ir_cast(ir, indices, TALLOW_INT64);
    Value size = ir_dim(ir, TALLOW_INT64, ir_size(ir, data, axis));
    Value zero = ir_scalar_int(ir, TALLOW_INT64, 0);
    Value places = ir_select(ir, is_less(ir, indices, zero), ir_add(ir, indices, size), indices);
    Value is_valid = ir_binary(ir, SCALAR_AND, ir_binary(ir, SCALAR_LESS_EQUAL, zero, places),
                               is_less(ir, places, size));
    return (Selection){axis, ir_select(ir, is_valid, places, zero), is_valid};
}

// The rows of a scale or zero point, which has `size` of them or else one that all share.
static Value gathered_parameter(Lowering *l, int index, int axis, Sym size, Value places) {
    Value parameter = input(l, index);
    int rank = input(l, DATA)->shape.rank;
    if (!parameter || !expect_rank(l, index, rank, rank)) {
        return parameter;
    }
    Shape shape = parameter->shape;
    shape.sizes[axis] = size;
    return ir_gather(l->ir, ir_expand(l->ir, parameter, &shape), axis, &places, 1);
}

// Only the rows that are asked for are dequantized.
static Value dequantized_selection(Lowering *l, const Selection *selection) {
    Ir *ir = l->ir;
    Value data = input(l, DATA);
    int axis = selection->axis;
    int quantized_axis = ir_axis(ir, int_attribute(l, "quantize_axis"), data->shape.rank);
    int64_t block_size = int_attribute(l, "block_size");
    block_size = block_size == 0 ? SYM_MAX_SIZE : min_i64(block_size, SYM_MAX_SIZE);
    Value rows = selection->places;
    Sym row_count = ir_size(ir, data, axis);
    if (axis == quantized_axis && block_size > 0) {
        rows = ir_div(ir, rows, ir_scalar_int(ir, TALLOW_INT64, block_size));
        row_count = sym_ceil_div(row_count, ir_int(ir, block_size));
        block_size = 1;
    }
    Value codes = ir_gather(ir, data, axis, &selection->places, 1);
    Value scales = gathered_parameter(l, GATHER_SCALES, axis, row_count, rows);
    Value zero_points = gathered_parameter(l, GATHER_ZERO_POINTS, axis, row_count, rows);
    if (data->dtype == TALLOW_UINT8) {
        int bits = read_bits(l);
        if (bits < CHAR_BIT && axis == data->shape.rank - 1) {
            return ir_fail(ir, "gather_axis is the last axis, along which the data is packed");
        }
        codes = unpacked(ir, codes, bits);
        zero_points = unpacked_zero_points(ir, zero_points, scales, bits);
    }
    return dequantized_blocks(ir, codes, (Quantization){scales, zero_points}, quantized_axis,
                              block_size);
}

// Unlike Gather, this gives zeros for an index that is out of range.
static void lower_gather_block_quantized(Lowering *l) {
    Ir *ir = l->ir;
    Selection selection = read_selection(l);
    Value y = dequantized_selection(l, &selection);
    Value is_valid = append_axes(ir, selection.is_valid, y->shape.rank - selection.axis);
    y = ir_select(ir, is_valid, y, ir_scalar_like(ir, y, 0));
    const Shape *indices = &input(l, INDICES)->shape;
    Shape shape = {0};
    for (int axis = 0; axis < y->shape.rank; axis++) {
        if (axis != selection.axis) {
            ir_append_size(ir, &shape, y->shape.sizes[axis]);
        }
        for (int i = 0; axis == selection.axis && i < indices->rank; i++) {
            ir_append_size(ir, &shape, indices->sizes[i]);
        }
    }
    output(l, 0, ir_reshape(ir, ir_cast(ir, y, input(l, GATHER_SCALES)->dtype), &shape));
}

const Operator BLOCK_QUANTIZED_OPERATORS[] = {
    {MICROSOFT("GatherBlockQuantized"), lower_gather_block_quantized, 0},
    {MICROSOFT("MatMulNBits"), lower_matmul_nbits, 0},
    {0},
};
