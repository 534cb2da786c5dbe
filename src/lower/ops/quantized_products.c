// Matrix products and convolutions of 8-bit operands. Each is an integer product, whose sums are
// exact, and then arithmetic in float32, which the optimizer moves into the product's epilogue.
#include "ir/layout.h"
#include "ir/quantized.h"
#include "lower/ops/cast.h"
#include "lower/ops/families.h"
#include "lower/ops/microsoft_attention.h"
#include "lower/ops/quantization.h"
#include "lower/ops/window.h"

// The inputs of QLinearMatMul and QLinearConv. QGemm's first six are the same.
enum { A, A_SCALE, A_ZERO_POINT, B, B_SCALE, B_ZERO_POINT, Y_SCALE, Y_ZERO_POINT, CONV_BIAS };

// A scale or zero point of the left operand. A vector has an element for each row.
static Value per_row(Lowering *l, int index) {
    Value parameter = input(l, index);
    if (!parameter || parameter->shape.rank != 1) {
        return parameter;
    }
    return input(l, A)->shape.rank == 1 ? scalar_input(l, index)
                                        : ir_unsqueeze(l->ir, parameter, 1);
}

// The same for the right operand, input `b`, whose vectors have an element for each column.
static Value per_column(Lowering *l, int index, int b) {
    return input(l, b)->shape.rank == 1 ? scalar_input(l, index) : input(l, index);
}

static Value summand(Ir *ir, Value x, Value zero_point) {
    return centered(ir, x, zero_point, dtype_is_float(x->dtype) ? TALLOW_FLOAT32 : TALLOW_INT32);
}

// Whether a zero point is absent, or is known to have one element.
static bool is_single(Ir *ir, Value zero_point) {
    return !zero_point || sym_is(shape_count(ir->syms, &zero_point->shape), 1);
}

// What an integer product cannot take: float8 types, a vector on the right, and zero points that
// vary within a sum.
static Value widened_matmul(Lowering *l, Value a, Value a_zero_point, Value b, Value b_zero_point) {
    Ir *ir = l->ir;
    Value operands[] = {summand(ir, a, a_zero_point), summand(ir, b, b_zero_point)};
    // Integers that meet a float8 type are summed as floats.
    for (int i = 0; operands[0]->dtype != operands[1]->dtype && i < COUNT_OF(operands); i++) {
        operands[i] = ir_cast(ir, operands[i], TALLOW_FLOAT32);
    }
    return lower_on(l, "MatMul", operands, COUNT_OF(operands));
}

static Value with_bias(Ir *ir, Value y, Value bias) {
    if (!bias) {
        return y;
    }
    require_broadcast(ir, bias, &y->shape);
    return ir_add(ir, y, ir_cast(ir, bias, y->dtype));
}

// Whether a zero point is absent, or the same all along an axis that is counted from the end.
static bool is_same_along(Ir *ir, Value zero_point, int axis) {
    return !zero_point || zero_point->shape.rank < -axis ||
           sym_is(ir_size(ir, zero_point, axis), 1);
}

// An integer product takes one zero point on the left, and one for each column on the right. Any
// other, z, is taken out of the sums: that of (a - z) b is that of a b, less z times that of b.
static Value integer_sums(Ir *ir, Value a, Value b, IntegerTerms terms) {
    Sym one = ir_int(ir, 1);
    Value zero_point = NULL;
    Value totals = NULL;
    if (terms.b_zero && terms.b_zero->shape.rank > 1) {
        Value ones = filled(ir, TALLOW_INT8, SHAPE(ir_size(ir, a, -1), one), 1);
        totals = integer_sums(ir, a, ones, (IntegerTerms){.a_zero = terms.a_zero});
        zero_point = terms.b_zero;
        terms.b_zero = NULL;
        require_broadcast(ir, zero_point, &b->shape);
    } else if (!is_single(ir, terms.a_zero)) {
        Value ones = filled(ir, TALLOW_UINT8, SHAPE(one, ir_size(ir, b, -2)), 1);
        totals = integer_sums(ir, ones, b, (IntegerTerms){.b_zero = terms.b_zero});
        zero_point = terms.a_zero;
        terms.a_zero = NULL;
        require_broadcast(ir, zero_point, &a->shape);
    } else {
        terms.a_zero = terms.a_zero ? ir_reshape(ir, terms.a_zero, &(Shape){0}) : NULL;
        return ir_integer_matmul(ir, a, b, &terms);
    }
    Value sums = integer_sums(ir, a, b, terms);
    return ir_sub(ir, sums, ir_mul(ir, ir_cast(ir, zero_point, TALLOW_INT32), totals));
}

static Value matmul_sums(Lowering *l, Value a, Value b, IntegerTerms terms) {
    Ir *ir = l->ir;
    if (!is_byte_type(a->dtype) || !is_byte_type(b->dtype) || a->shape.rank < 1 ||
        b->shape.rank < 2 || !is_same_along(ir, terms.a_zero, -1) ||
        !is_same_along(ir, terms.b_zero, -2)) {
        return with_bias(ir, widened_matmul(l, a, terms.a_zero, b, terms.b_zero), terms.offset);
    }
    Value late_offset = terms.offset && terms.offset->shape.rank > 1 ? terms.offset : NULL;
    terms.offset = late_offset ? NULL : terms.offset;
    bool is_row = a->shape.rank == 1;
    Value sums = integer_sums(ir, is_row ? ir_unsqueeze(ir, a, 0) : a, b, terms);
    return with_bias(ir, is_row ? ir_squeeze(ir, sums, -2) : sums, late_offset);
}

static Value float_product(Ir *ir, Value a, Value b) {
    return ir_mul(ir, ir_cast(ir, a, TALLOW_FLOAT32), ir_cast(ir, b, TALLOW_FLOAT32));
}

static Value scaled_sums(Ir *ir, Value sums, Value scale) {
    require_broadcast(ir, scale, &sums->shape);
    return float_product(ir, sums, scale);
}

// Sums of this scale as elements of the output.
static Value requantized(Ir *ir, Value sums, Value scale, Quantization y) {
    DType dtype = y.zero_point->dtype;
    Value scaled = scaled_sums(ir, sums, ir_div(ir, scale, ir_cast(ir, y.scale, TALLOW_FLOAT32)));
    if (dtype_is_integer(dtype)) {
        Quantization unscaled = {ir_scalar_like(ir, scaled, 1), y.zero_point};
        return quantized(ir, scaled, unscaled, dtype);
    }
    return cast_number(ir, ir_add(ir, scaled, ir_cast(ir, y.zero_point, TALLOW_FLOAT32)), dtype,
                       true);
}

// ---- The standard's ----

// The inputs of MatMulInteger and ConvInteger. Only QLinearConv gives the last.
enum { LEFT_BYTES, RIGHT_BYTES, LEFT_ZERO, RIGHT_ZERO, SUM_BIAS };

static void lower_matmul_integer(Lowering *l) {
    IntegerTerms terms = {per_row(l, LEFT_ZERO), per_column(l, RIGHT_ZERO, RIGHT_BYTES), NULL};
    output(l, 0, matmul_sums(l, input(l, LEFT_BYTES), input(l, RIGHT_BYTES), terms));
}

static void lower_conv_integer(Lowering *l) {
    Ir *ir = l->ir;
    Window window;
    if (!read_window(l, &window) || (input(l, RIGHT_ZERO) && !expect_rank(l, RIGHT_ZERO, 0, 1))) {
        return;
    }
    Padding padding = read_padding(l, &window);
    IntegerTerms terms = {scalar_input(l, LEFT_ZERO), input(l, RIGHT_ZERO), input(l, SUM_BIAS)};
    Value x = channels_last(ir, input(l, LEFT_BYTES));
    Value w = channels_last(ir, input(l, RIGHT_BYTES));
    Value y = ir_integer_conv(ir, x, w, &terms, &window, &padding, int_attribute(l, "group"));
    output(l, 0, channels_first(ir, y));
}

static void lower_qlinear_matmul(Lowering *l) {
    Ir *ir = l->ir;
    IntegerTerms terms = {per_row(l, A_ZERO_POINT), per_column(l, B_ZERO_POINT, B), NULL};
    Value sums = matmul_sums(l, input(l, A), input(l, B), terms);
    // A product with a vector lacks an axis, of columns or of rows.
    Value a_scale = per_row(l, A_SCALE);
    if (input(l, B)->shape.rank == 1 && a_scale->shape.rank > 0) {
        a_scale = ir_squeeze(ir, a_scale, -1);
    }
    Value b_scale = per_column(l, B_SCALE, B);
    if (input(l, A)->shape.rank == 1 && b_scale->shape.rank > 1) {
        b_scale = ir_squeeze(ir, b_scale, -2);
    }
    Value scale = float_product(ir, a_scale, b_scale);
    Quantization y = scalar_quantization(l, Y_SCALE);
    output(l, 0, requantized(ir, sums, scale, y));
}

static void lower_qlinear_conv(Lowering *l) {
    Ir *ir = l->ir;
    if (!expect_rank(l, B, 1, MAX_RANK) || !expect_rank(l, B_ZERO_POINT, 0, 1) ||
        !expect_rank(l, B_SCALE, 0, 1)) {
        return;
    }
    expect_shape(l, CONV_BIAS, SHAPE(ir_size(ir, input(l, B), 0)));
    Value operands[] = {input(l, A), input(l, B), scalar_input(l, A_ZERO_POINT),
                        input(l, B_ZERO_POINT), input(l, CONV_BIAS)};
    Value sums = lower_on(l, "ConvInteger", operands, COUNT_OF(operands));
    Value scale = float_product(ir, scalar_input(l, A_SCALE),
                                append_axes(ir, input(l, B_SCALE), sums->shape.rank - 1));
    Quantization y = scalar_quantization(l, Y_SCALE);
    output(l, 0, requantized(ir, sums, scale, y));
}

// ---- ONNX Runtime's ----

static void lower_matmul_integer_to_float(Lowering *l) {
    enum { LEFT, RIGHT, LEFT_SCALE, RIGHT_SCALE, LEFT_ZERO_POINT, RIGHT_ZERO_POINT, BIAS };
    Ir *ir = l->ir;
    IntegerTerms terms = {per_row(l, LEFT_ZERO_POINT), per_column(l, RIGHT_ZERO_POINT, RIGHT),
                          NULL};
    Value sums = matmul_sums(l, input(l, LEFT), input(l, RIGHT), terms);
    // The fusion that makes this operator may give the scales in either order.
    Value y = scaled_sums(ir, sums, float_product(ir, input(l, LEFT_SCALE), input(l, RIGHT_SCALE)));
    output(l, 0, ir_cast(ir, with_bias(ir, y, input(l, BIAS)), input(l, LEFT_SCALE)->dtype));
}

static void lower_dynamic_quantize_matmul(Lowering *l) {
    enum { LEFT, RIGHT, RIGHT_SCALE, RIGHT_ZERO_POINT, BIAS };
    Ir *ir = l->ir;
    Quantization left = dynamic_quantization(ir, input(l, LEFT));
    IntegerTerms terms = {left.zero_point, per_column(l, RIGHT_ZERO_POINT, RIGHT), NULL};
    Value sums =
        matmul_sums(l, quantized(ir, input(l, LEFT), left, TALLOW_UINT8), input(l, RIGHT), terms);
    Value scale = float_product(ir, left.scale, per_column(l, RIGHT_SCALE, RIGHT));
    output(l, 0, with_bias(ir, scaled_sums(ir, sums, scale), input(l, BIAS)));
}

static Value gemm_operand(Lowering *l, int index, const char *transposed) {
    expect_rank(l, index, 2, 2);
    Value x = input(l, index);
    return int_attribute(l, transposed) ? ir_move_axis(l->ir, x, 0, 1) : x;
}

static void lower_qgemm(Lowering *l) {
    enum { BIAS = B_ZERO_POINT + 1, OUTPUT_SCALE, OUTPUT_ZERO_POINT };
    Ir *ir = l->ir;
    Value a = gemm_operand(l, A, "transA");
    Value b = gemm_operand(l, B, "transB");
    IntegerTerms terms = {scalar_input(l, A_ZERO_POINT), input(l, B_ZERO_POINT), input(l, BIAS)};
    Value sums = matmul_sums(l, a, b, terms);
    Value scale = float_product(
        ir, times(ir, scalar_input(l, A_SCALE), float_attribute(l, "alpha")), input(l, B_SCALE));
    Quantization y = scalar_quantization(l, OUTPUT_SCALE);
    if (!y.scale != !y.zero_point) {
        ir_fail(ir, "y_scale and y_zero_point must be given together");
    } else if (y.scale) {
        output(l, 0, requantized(ir, sums, scale, y));
    } else {
        output(l, 0, scaled_sums(ir, sums, scale));
    }
}

static void lower_qattention(Lowering *l) {
    enum { X, W, BIAS, X_SCALE, W_SCALE, MASK, X_ZERO_POINT, W_ZERO_POINT, PAST };
    Ir *ir = l->ir;
    expect_rank(l, X, 3, 3);
    expect_rank(l, W, 2, 2);
    IntegerTerms terms = {scalar_input(l, X_ZERO_POINT), input(l, W_ZERO_POINT), NULL};
    Value sums = matmul_sums(l, input(l, X), input(l, W), terms);
    Value scale = float_product(ir, scalar_input(l, X_SCALE), input(l, W_SCALE));
    Value projections = with_bias(ir, scaled_sums(ir, sums, scale), input(l, BIAS));
    attend_projections(l, ir_cast(ir, projections, input(l, BIAS)->dtype), input(l, MASK), PAST,
                       NULL);
}

const Operator QUANTIZED_PRODUCT_OPERATORS[] = {
    {"ConvInteger", lower_conv_integer, 0},
    {"MatMulInteger", lower_matmul_integer, 0},
    {"QLinearConv", lower_qlinear_conv, 0},
    {"QLinearMatMul", lower_qlinear_matmul, 0},
    {MICROSOFT("DynamicQuantizeMatMul"), lower_dynamic_quantize_matmul, 0},
    {MICROSOFT("MatMulIntegerToFloat"), lower_matmul_integer_to_float, 0},
    {MICROSOFT("QAttention"), lower_qattention, 0},
    {MICROSOFT("QGemm"), lower_qgemm, 0},
    {0},
};
