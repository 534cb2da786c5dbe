// QuantizeLinear, DequantizeLinear and DynamicQuantizeLinear.
#include "ir/layout.h"
#include "lower/ops/cast.h"
#include "lower/ops/families.h"
#include "lower/ops/quantization.h"

enum { X, SCALE, ZERO_POINT };

// The input, with a scale and a zero point that broadcast to it.
typedef struct Operands {
    Value x;
    Quantization quantization;
    int blocked_axis; // which x has as two axes; or -1
} Operands;

static Value along_axis(Lowering *l, int index, int axis) {
    Value vector = input(l, index);
    if (!vector || !expect_rank(l, index, 0, 1)) {
        return vector;
    }
    return append_axes(l->ir, vector, input(l, X)->shape.rank - axis);
}

static Operands read_operands(Lowering *l) {
    Ir *ir = l->ir;
    Value x = input(l, X);
    Value scale = input(l, SCALE);
    int64_t block_size = int_attribute(l, "block_size");
    Sym is_single = sym_equal(shape_count(ir->syms, &scale->shape), ir_int(ir, 1));
    // ONNX Runtime's own operators state no default.
    int64_t stated = find_attribute(l, "axis") ? int_attribute(l, "axis") : 1;
    bool has_axis = stated >= -x->shape.rank && stated < x->shape.rank;
    if (has_axis ? sym_is(presume(ir, is_single), 1) : !sym_is(is_single, 0)) {
        return (Operands){x, scalar_quantization(l, SCALE), -1};
    }
    int axis = ir_axis(ir, stated, x->shape.rank);
    if (block_size == 0) {
        ir_require_equal(ir, ir_size(ir, x, axis), ir_size(ir, scale, 0),
                         "the sizes of the quantized axis and the scale differ");
        return (Operands){x, {along_axis(l, SCALE, axis), along_axis(l, ZERO_POINT, axis)}, -1};
    }
    x = split_blocks(ir, x, axis, block_size);
    return (Operands){x, for_blocks(ir, (Quantization){scale, input(l, ZERO_POINT)}, x, axis),
                      axis};
}

static void output_in_shape(Lowering *l, const Operands *operands, Value y) {
    int axis = operands->blocked_axis;
    output(l, 0, axis < 0 ? y : join_blocks(l->ir, y, axis, ir_size(l->ir, input(l, X), axis)));
}

// In these attributes, 0 is the same as none.
static DType optional_dtype(Lowering *l, const char *name, DType fallback) {
    return int_attribute(l, name) ? dtype_attribute(l, name, fallback) : fallback;
}

// The scale's type, unless quotients cannot be held in that.
static DType division_type(Lowering *l) {
    DType dtype = input(l, SCALE)->dtype;
    dtype = dtype == TALLOW_FLOAT8_E8M0FNU ? TALLOW_FLOAT32 : dtype;
    dtype = optional_dtype(l, "precision", dtype == TALLOW_INT32 ? TALLOW_FLOAT64 : dtype);
    require_wide_float(l->ir, dtype, "precision");
    return dtype;
}

static DType quantized_type(Lowering *l) {
    Value zero_point = input(l, ZERO_POINT);
    DType dtype = optional_dtype(l, "output_dtype", zero_point ? zero_point->dtype : TALLOW_UINT8);
    if (zero_point && zero_point->dtype != dtype) {
        ir_fail(l->ir, "output_dtype is %s, but the zero point is %s", dtype_name(dtype),
                dtype_name(zero_point->dtype));
    } else if (!(schema_input(l->schema, ZERO_POINT)->types >> dtype & 1)) {
        ir_fail(l->ir, "output_dtype is %s, which is not a quantized type", dtype_name(dtype));
    }
    return dtype;
}

static void lower_quantize(Lowering *l) {
    Ir *ir = l->ir;
    Operands operands = read_operands(l);
    DType dtype = quantized_type(l);
    DType precision = division_type(l);
    Value x = ir_cast(ir, operands.x, precision);
    Value scale = ir_cast(ir, operands.quantization.scale, precision);
    Value zero_point = operands.quantization.zero_point;
    if (dtype_is_integer(dtype)) {
        output_in_shape(l, &operands, quantized(ir, x, (Quantization){scale, zero_point}, dtype));
        return;
    }
    require_broadcast(ir, scale, &x->shape);
    Value y = ir_div(ir, x, scale);
    if (zero_point) {
        require_broadcast(ir, zero_point, &y->shape);
        y = ir_add(ir, y, ir_cast(ir, zero_point, precision));
    }
    output_in_shape(l, &operands, cast_number(ir, y, dtype, saturate_attribute(l)));
}

static void lower_dequantize(Lowering *l) {
    Operands operands = read_operands(l);
    DType dtype = optional_dtype(l, "output_dtype", input(l, SCALE)->dtype);
    require_wide_float(l->ir, dtype, "the output's type");
    Value y = dequantized(l->ir, operands.x, operands.quantization);
    output_in_shape(l, &operands, ir_cast(l->ir, y, dtype));
}

static void lower_dynamic_quantize(Lowering *l) {
    Quantization quantization = dynamic_quantization(l->ir, input(l, X));
    output(l, X, quantized(l->ir, input(l, X), quantization, TALLOW_UINT8));
    output(l, SCALE, quantization.scale);
    output(l, ZERO_POINT, quantization.zero_point);
}

const Operator QUANTIZE_OPERATORS[] = {
    {"DequantizeLinear", lower_dequantize, 0},
    {"DynamicQuantizeLinear", lower_dynamic_quantize, 0},
    {"QuantizeLinear", lower_quantize, 0},
    {MICROSOFT("DequantizeLinear"), lower_dequantize, 0},
    {MICROSOFT("QuantizeLinear"), lower_quantize, 0},
    {0},
};
