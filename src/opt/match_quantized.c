#include "opt/match_quantized.h"

#include <string.h>

#include "ir/layout.h"
#include "ir/quantized.h"
#include "ir/quantized_math.h"
#include "opt/strided.h"

// Within these, a byte survives being dequantized and quantized, and ratios of scales are finite.
static const double LEAST_SCALE = 1e-18;
static const double GREATEST_SCALE = 1e18;

bool match_quantizer(Value x, ScalarOp op, Quantizer *quantizer) {
    double scale = 0;
    double zero = 0;
    if (is_poison(x) || single_op(x) != op || !match_uniform(operand(x, QUANTIZED_SCALE), &scale) ||
        !match_uniform(operand(x, QUANTIZED_ZERO), &zero)) {
        return false;
    }
    Value value = operand(x, QUANTIZED_VALUE);
    DType dtype = operand(x, QUANTIZED_ZERO)->dtype;
    if (!is_byte_type(dtype) || (op == SCALAR_DEQUANTIZE && value->dtype != dtype)) {
        return false;
    }
    *quantizer =
        (Quantizer){(float)scale, (int32_t)zero + (dtype == TALLOW_INT8 ? BYTE_MIDDLE : 0)};
    return scale >= LEAST_SCALE && scale <= GREATEST_SCALE && shape_equal(&value->shape, &x->shape);
}

bool match_dequantized(Ir *ir, Value x, Dequantized *found) {
    found->map = view_source(ir->syms, x, &found->layout);
    if (single_op(found->map) != SCALAR_DEQUANTIZE) {
        return false;
    }
    Value codes = operand(found->map, QUANTIZED_VALUE);
    if (dtype_size(codes->dtype) != 1 || !shape_equal(&codes->shape, &found->map->shape) ||
        operand(found->map, QUANTIZED_ZERO)->dtype != codes->dtype) {
        return false;
    }
    found->codes = ir_view(ir, codes, &found->layout);
    return !is_poison(found->codes);
}

// A copy of a scale or zero that also has the axes before the last along which it varies.
static Value with_outer_axes(Ir *ir, Value parameter, const Shape *whole) {
    Strided strided = strided_of(ir, parameter, whole->rank);
    Shape shape = *whole;
    for (int axis = shape.rank - 1; axis >= 0 && !axis_varies(&strided.layout, axis); axis--) {
        shape.sizes[axis] = ir_int(ir, 1);
        strided.layout.shape.sizes[axis] = shape.sizes[axis];
    }
    Value repeated = ir_expand(ir, strided_build(ir, &strided), &shape);
    Value flat = ir_reshape(ir, repeated, &(Shape){1, {shape_count(ir->syms, &shape)}});
    return ir_reshape(ir, flat, &shape);
}

// Puts a scale or zero under the view of its map. False if no strides can express that.
static bool view_parameter(Ir *ir, const Dequantized *x, Value given, Strided *viewed) {
    const Shape *whole = &x->map->shape;
    Strided parameter = strided_of(ir, given, whole->rank);
    for (int axis = 0; axis < whole->rank; axis++) {
        if (!axis_varies(&parameter.layout, axis)) {
            parameter.layout.strides[axis] = ir_int(ir, 0);
        }
    }
    parameter.layout.shape = *whole;
    viewed->source = parameter.source;
    return layout_compose(ir->syms, &parameter.layout, &x->layout, &viewed->layout);
}

Value parameter_along(Ir *ir, const Dequantized *x, int index, const int *axes, int count) {
    Value given = operand(x->map, index);
    Strided parameter;
    // The view may merge an axis that repeats it with one that does not, as for two directions.
    if (!view_parameter(ir, x, given, &parameter) &&
        !view_parameter(ir, x, with_outer_axes(ir, given, &x->map->shape), &parameter)) {
        return NULL;
    }
    Layout viewed = parameter.layout;
    parameter.layout = (Layout){.shape.rank = count, .offset = viewed.offset};
    for (int i = 0; i < count; i++) {
        parameter.layout.shape.sizes[i] = viewed.shape.sizes[axes[i]];
        parameter.layout.strides[i] = viewed.strides[axes[i]];
        viewed.strides[axes[i]] = ir_int(ir, 0);
    }
    for (int axis = 0; axis < viewed.shape.rank; axis++) {
        if (axis_varies(&viewed, axis)) {
            return NULL;
        }
    }
    return strided_build(ir, &parameter);
}
