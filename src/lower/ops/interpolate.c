#include "lower/ops/interpolate.h"

#include <math.h>

static const double HALF = 0.5;

static Value real(Ir *ir, Value x) {
    return ir_cast(ir, x, TALLOW_FLOAT64);
}

static Value unscaled(Ir *ir, Value length, const AxisResize *resize) {
    return ir_div(ir, ir_mul(ir, length, resize->denominator), resize->numerator);
}

static bool has_exact_scale(const AxisResize *resize) {
    enum { FINEST_FRACTION = 64 };
    double scale = 0;
    return resize->is_ratio_of_sizes ||
           (ir_constant_scalar(resize->numerator, &scale) && fmod(scale * FINEST_FRACTION, 1) == 0);
}

// A scale of a third is rounded to float32. The digits of a quotient beyond float32's are then
// noise, which must not choose the nearest element: 2.9999999 would round down to 2.
static Value source_length(Ir *ir, Value length, const AxisResize *resize, Filter filter) {
    static const double TOO_COARSE = 0x1p22;
    Value exact = unscaled(ir, length, resize);
    if (filter != FILTER_NEAREST || has_exact_scale(resize)) {
        return exact;
    }
    Value magnitude = ir_unary(ir, SCALAR_ABS, exact);
    return ir_select(ir, is_less(ir, magnitude, ir_scalar_like(ir, exact, TOO_COARSE)),
                     real(ir, ir_cast(ir, exact, TALLOW_FLOAT32)), exact);
}

// The middles of the result's elements, measured from the edge of the input.
static Value source_centers(Ir *ir, Value index, const AxisResize *resize, Filter filter) {
    return source_length(ir, plus(ir, index, HALF), resize, filter);
}

// The first and last elements lie on those of the input, or of the part that is cropped.
static Value aligned_positions(Ir *ir, Value index, Sym size, const AxisResize *resize,
                               bool crops) {
    Value out = real_size(ir, resize->size);
    Value last = plus(ir, real_size(ir, size), -1);
    Value gaps = at_least(ir, plus(ir, out, -1), 1);
    if (!crops) {
        return ir_div(ir, ir_mul(ir, index, last), gaps);
    }
    Value step = ir_select(ir, is_equal_to(ir, out, 1), ir_scalar_like(ir, out, HALF), index);
    Value span = ir_sub(ir, resize->crop_end, resize->crop_start);
    Value offset = ir_div(ir, ir_mul(ir, ir_mul(ir, step, span), last), gaps);
    return ir_add(ir, offset, ir_mul(ir, resize->crop_start, last));
}

// Where each element of the result lies on the input's axis.
static Value source_positions(Ir *ir, Sym size, const AxisResize *resize,
                              const Interpolation *how) {
    Value index = real(ir, ir_iota(ir, resize->size));
    switch (how->coordinates) {
    case COORDINATES_ASYMMETRIC:
        return source_length(ir, index, resize, how->filter);
    case COORDINATES_HALF_PIXEL_SYMMETRIC: {
        // From the middle, since the sum of two rounded quotients could miss a whole number.
        Value middle = times(ir, plus(ir, real_size(ir, size), -1), HALF);
        Value distance =
            ir_sub(ir, plus(ir, index, HALF), times(ir, real_size(ir, resize->size), HALF));
        return ir_add(ir, source_length(ir, distance, resize, how->filter), middle);
    }
    case COORDINATES_PYTORCH_HALF_PIXEL:
        return ir_select(ir, is_equal_to(ir, real_size(ir, resize->size), 1), index,
                         plus(ir, source_centers(ir, index, resize, how->filter), -HALF));
    case COORDINATES_HALF_PIXEL_FOR_NEAREST:
        return source_centers(ir, index, resize, how->filter);
    case COORDINATES_ALIGN_CORNERS:
    case COORDINATES_CROP:
        return aligned_positions(ir, index, size, resize, how->coordinates == COORDINATES_CROP);
    default:
        return plus(ir, source_centers(ir, index, resize, how->filter), -HALF);
    }
}

static Value rounded(Ir *ir, Value position, const AxisResize *resize, Rounding rounding) {
    switch (rounding) {
    case ROUNDING_HALF_DOWN:
        return ir_unary(ir, SCALAR_CEIL, plus(ir, position, -HALF));
    case ROUNDING_HALF_UP:
        return ir_unary(ir, SCALAR_FLOOR, plus(ir, position, HALF));
    case ROUNDING_FLOOR:
        return ir_unary(ir, SCALAR_FLOOR, position);
    case ROUNDING_CEIL:
        return ir_unary(ir, SCALAR_CEIL, position);
    default:
        return ir_select(ir, is_less(ir, resize->numerator, resize->denominator),
                         ir_unary(ir, SCALAR_CEIL, position), ir_unary(ir, SCALAR_FLOOR, position));
    }
}

Value clamped_to(Ir *ir, Value x, Sym size) {
    return at_least(ir, ir_min(ir, x, size_like(ir, x, sym_add_int(size, -1))), 0);
}

// Keys's cubic: ((a + 2) d - (a + 3)) d d + 1 up to 1, and a (d - 1) (d - 2) (d - 2) up to 2.
Value cubic_weights(Ir *ir, Value distance, double a) {
    Value d = at_most(ir, distance, 2);
    Value near = plus(ir, ir_mul(ir, affine(ir, d, a + 2, -(a + 3)), raised(ir, d, 2)), 1);
    Value far = ir_mul(ir, affine(ir, d, a, -a), raised(ir, plus(ir, d, -2), 2));
    return ir_select(ir, is_less(ir, d, ir_scalar_like(ir, d, 1)), near, far);
}

static Value filtered(Lowering *l, Value x, int axis, Value positions, const AxisResize *resize,
                      const Interpolation *how) {
    Ir *ir = l->ir;
    int support = how->filter == FILTER_CUBIC ? 2 : 1;
    Value stretch = ir_scalar_like(ir, positions, 1);
    Sym reach = ir_int(ir, support);
    if (how->antialias) {
        stretch = at_least(ir, unscaled(ir, stretch, resize), 1);
        // An empty result has an infinite stretch, and no use for taps.
        stretch = ir_select(ir, is_equal_to(ir, real_size(ir, resize->size), 0),
                            ir_scalar_like(ir, stretch, 1), stretch);
        reach =
            sym_max(integer_of(l, ir_unary(ir, SCALAR_CEIL, times(ir, stretch, support))), reach);
    }
    Value position = ir_unsqueeze(ir, positions, 1);
    Value taps = real(ir, ir_iota(ir, sym_mul_int(reach, 2)));
    Value offsets = ir_sub(ir, taps, real_size(ir, sym_add_int(reach, -1)));
    Value places = ir_add(ir, ir_unary(ir, SCALAR_FLOOR, position), offsets);
    Value distance = ir_div(ir, ir_unary(ir, SCALAR_ABS, ir_sub(ir, places, position)), stretch);
    Value weights = how->filter == FILTER_CUBIC
                        ? cubic_weights(ir, distance, how->cubic_coefficient)
                        : at_least(ir, affine(ir, distance, -1, 1), 0);
    if (how->exclude_outside) {
        Value inside =
            ir_binary(ir, SCALAR_EQUAL, places, clamped_to(ir, places, ir_size(ir, x, axis)));
        weights = ir_mul(ir, weights, real(ir, inside));
    }
    if (how->exclude_outside || how->antialias) {
        Value total = ir_reduce(ir, weights, REDUCE_SUM, axis_range(1, 2).set);
        weights = ir_select(ir, is_equal_to(ir, total, 0), weights, ir_div(ir, weights, total));
    }
    return ir_resample(ir, x, axis, ir_cast(ir, places, TALLOW_INT64),
                       ir_cast(ir, weights, x->dtype));
}

Value interpolate(Lowering *l, Value x, int axis, const AxisResize *resize,
                  const Interpolation *how) {
    Ir *ir = l->ir;
    Sym size = ir_size(ir, x, axis);
    ir_require(ir, sym_less_equal(sym_min(resize->size, ir_int(ir, 1)), size),
               "an empty axis cannot be resized", size, resize->size);
    Value positions = source_positions(ir, size, resize, how);
    Value y = NULL;
    if (how->filter == FILTER_NEAREST) {
        Value nearest = clamped_to(ir, rounded(ir, positions, resize, how->rounding), size);
        Value places = ir_cast(ir, nearest, TALLOW_INT64);
        y = ir_gather(ir, x, axis, &places, 1);
    } else {
        y = filtered(l, x, axis, positions, resize, how);
    }
    if (how->coordinates != COORDINATES_CROP) {
        return y;
    }
    Value inside = ir_binary(ir, SCALAR_EQUAL, positions, clamped_to(ir, positions, size));
    return ir_select(ir, append_axes(ir, inside, y->shape.rank - axis), y,
                     ir_scalar_like(ir, y, how->extrapolation));
}
