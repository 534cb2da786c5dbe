// Small steps that many lowerings share.
#include <string.h>

#include "ir/layout.h"
#include "lower/lowering.h"

Sym presume(Ir *ir, Sym truth) {
    if (sym_is_constant(truth, NULL)) {
        return truth;
    }
    bool likely = sym_estimate(truth) != 0;
    Sym guard = likely ? truth : sym_sub(ir_int(ir, 1), truth);
    return ir_assume(ir, guard) ? ir_int(ir, likely) : truth;
}

Sym not_negative(Ir *ir, Sym a) {
    return sym_max(a, ir_int(ir, 0));
}

Value tensor_constant(Ir *ir, const OnnxTensor *tensor) {
    if (tensor->unsupported) {
        return ir_unsupported(ir, "%s is not supported", tensor->unsupported);
    }
    return ir_blob(ir, tensor->dtype, tensor->rank, tensor->sizes, tensor->blob);
}

Value strings_constant(Ir *ir, const char *const *strings, int64_t count) {
    const String **handles = NEW_ARRAY(ir->arena, const String *, count);
    for (int64_t i = 0; i < count; i++) {
        handles[i] = string_create(ir->arena, strings[i], strlen(strings[i]));
    }
    return ir_constant(ir, TALLOW_STRING, 1, &count, (const void *)handles);
}

Value attribute_constant(Ir *ir, const OnnxAttribute *value) {
    int64_t float_count = value->numbers.count;
    int64_t int_count = value->integers.count;
    switch (value->kind) {
    case ONNX_ATTRIBUTE_TENSOR:
        return tensor_constant(ir, value->tensor);
    case ONNX_ATTRIBUTE_FLOAT:
        return ir_scalar(ir, TALLOW_FLOAT32, value->number);
    case ONNX_ATTRIBUTE_INT:
        return ir_scalar_int(ir, TALLOW_INT64, value->integer);
    case ONNX_ATTRIBUTE_FLOATS:
        return ir_constant(ir, TALLOW_FLOAT32, 1, &float_count,
                           float_count ? value->numbers.items : &value->number);
    case ONNX_ATTRIBUTE_INTS:
        return ir_constant(ir, TALLOW_INT64, 1, &int_count,
                           int_count ? value->integers.items : &value->integer);
    case ONNX_ATTRIBUTE_STRING:
        return ir_squeeze(ir, strings_constant(ir, &value->string, 1), 0);
    case ONNX_ATTRIBUTE_STRINGS:
        return strings_constant(ir, value->strings.items, value->strings.count);
    default:
        return ir_fail(ir, "attribute \"%s\" does not hold a tensor", value->name);
    }
}

bool is_number(Value x, double number) {
    double value = 0;
    return ir_constant_scalar(x, &value) && value == number;
}

Value filled(Ir *ir, DType dtype, const Shape *shape, double value) {
    return ir_expand(ir, ir_scalar(ir, dtype, value), shape);
}

Value drop_axes(Ir *ir, Value x, AxisSet axes) {
    for (int axis = x->shape.rank - 1; axis >= 0; axis--) {
        if (axes & (1U << axis)) {
            x = ir_squeeze(ir, x, axis);
        }
    }
    return x;
}

Value merge_axes(Ir *ir, Value x, int first, int end) {
    if (ir->stopped || is_poison(x)) {
        return ir->poison;
    }
    Shape shape = x->shape;
    shape.rank = first;
    ir_append_size(ir, &shape, shape_span(ir->syms, &x->shape, first, end));
    for (int axis = end; axis < x->shape.rank; axis++) {
        ir_append_size(ir, &shape, x->shape.sizes[axis]);
    }
    return ir_reshape(ir, x, &shape);
}

Value softmax_rows(Ir *ir, Value x, int axis, int64_t opset) {
    enum { FIRST_ONE_AXIS_OPSET = 13 };
    return opset < FIRST_ONE_AXIS_OPSET ? merge_axes(ir, x, axis, x->shape.rank) : x;
}

Value append_axes(Ir *ir, Value x, int rank) {
    Shape shape = x->shape;
    for (int axis = shape.rank; axis < rank; axis++) {
        ir_append_size(ir, &shape, ir_int(ir, 1));
    }
    return ir_reshape(ir, x, &shape);
}

Value stacked(Ir *ir, const Value *parts, int count, int axis) {
    Value *slabs = NEW_ARRAY(ir->arena, Value, count);
    for (int i = 0; i < count; i++) {
        slabs[i] = ir_unsqueeze(ir, parts[i], axis);
    }
    return ir_concat(ir, slabs, count, axis);
}

Value pad_axis(Ir *ir, Value x, int axis, Sym before, Sym after, double fill) {
    Sym befores[MAX_RANK];
    Sym afters[MAX_RANK];
    int padded = ir_axis(ir, axis, x->shape.rank);
    for (int i = 0; i < x->shape.rank; i++) {
        befores[i] = i == padded ? before : ir_int(ir, 0);
        afters[i] = i == padded ? after : ir_int(ir, 0);
    }
    return ir_pad(ir, x, befores, afters, PAD_CONSTANT,
                  fill == 0 ? NULL : ir_scalar_like(ir, x, fill));
}

Value positions_along(Ir *ir, const Shape *shape, int axis) {
    if (ir->stopped) {
        return ir->poison;
    }
    return append_axes(ir, ir_iota(ir, shape->sizes[axis]), shape->rank - axis);
}

Value along_channels(Ir *ir, Value vector, Value x, const char *name) {
    if (!ir_require_rank(ir, vector, 1, name)) {
        return ir->poison;
    }
    Sym channels = x->shape.rank == 1 ? ir_int(ir, 1) : ir_size(ir, x, 1);
    ir_require_equal(ir, channels, ir_size(ir, vector, 0),
                     text_format(ir->arena, "the channel count and the size of %s differ", name));
    return append_axes(ir, vector, x->shape.rank - 1);
}

void require_broadcast(Ir *ir, Value x, const Shape *shape) {
    ir_expand(ir, x, shape);
}

Value widened(Ir *ir, Value x) {
    return dtype_is_float(x->dtype) ? ir_cast(ir, x, dtype_widened(x->dtype)) : x;
}

Value plus(Ir *ir, Value x, double term) {
    return term == 0 ? x : ir_add(ir, x, ir_scalar_like(ir, x, term));
}

Value times(Ir *ir, Value x, double factor) {
    return factor == 1 ? x : ir_mul(ir, x, ir_scalar_like(ir, x, factor));
}

Value at_least(Ir *ir, Value x, double low) {
    return ir_max(ir, x, ir_scalar_like(ir, x, low));
}

Value at_most(Ir *ir, Value x, double high) {
    return ir_min(ir, x, ir_scalar_like(ir, x, high));
}

Value is_less(Ir *ir, Value a, Value b) {
    return ir_binary(ir, SCALAR_LESS, a, b);
}

Value is_equal_to(Ir *ir, Value x, double number) {
    return ir_binary(ir, SCALAR_EQUAL, x, ir_scalar_like(ir, x, number));
}

Value raised(Ir *ir, Value x, double exponent) {
    if (exponent == 1) {
        return x;
    }
    if (exponent == 2) {
        return ir_mul(ir, x, x);
    }
    if (exponent == 3) {
        return ir_mul(ir, ir_mul(ir, x, x), x);
    }
    return ir_binary(ir, SCALAR_POW, x, ir_scalar_like(ir, x, exponent));
}

Value affine(Ir *ir, Value x, double alpha, double beta) {
    return plus(ir, times(ir, x, alpha), beta);
}

Value size_like(Ir *ir, Value x, Sym size) {
    return ir_cast(ir, ir_dim(ir, TALLOW_INT64, size), x->dtype);
}

Value real_size(Ir *ir, Sym size) {
    return ir_cast(ir, ir_dim(ir, TALLOW_INT64, size), TALLOW_FLOAT64);
}

Value flattened(Ir *ir, Value x) {
    return merge_axes(ir, x, 0, x->shape.rank);
}

Value resized_axis(Ir *ir, Value x, int axis, Sym size) {
    return pad_axis(ir, x, axis, ir_int(ir, 0), sym_sub(size, ir_size(ir, x, axis)), 0);
}

Value unwrapped_places(Ir *ir, Value places, Sym count) {
    places = ir_cast(ir, places, TALLOW_INT64);
    Value is_negative = is_less(ir, places, ir_scalar_like(ir, places, 0));
    return ir_select(ir, is_negative, ir_dim(ir, TALLOW_INT64, count), places);
}
