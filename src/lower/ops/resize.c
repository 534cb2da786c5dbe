// Resize and Upsample: what becomes of each axis. interpolate.c does the rest.
#include <math.h>

#include "ir/layout.h"
#include "lower/ops/cast.h"
#include "lower/ops/families.h"
#include "lower/ops/interpolate.h"

enum { X, ROI, SCALES, SIZES };
enum { POLICY_STRETCH, POLICY_NOT_LARGER, POLICY_NOT_SMALLER };

static Interpolation read_interpolation(Lowering *l) {
    static const char *const COORDINATES[] = {
        [COORDINATES_ASYMMETRIC] = "asymmetric",
        [COORDINATES_HALF_PIXEL] = "half_pixel",
        [COORDINATES_HALF_PIXEL_SYMMETRIC] = "half_pixel_symmetric",
        [COORDINATES_PYTORCH_HALF_PIXEL] = "pytorch_half_pixel",
        [COORDINATES_HALF_PIXEL_FOR_NEAREST] = "tf_half_pixel_for_nn",
        [COORDINATES_ALIGN_CORNERS] = "align_corners",
        [COORDINATES_CROP] = "tf_crop_and_resize",
        NULL,
    };
    int rounding = choice_attribute(
        l, "nearest_mode", CHOICES("round_prefer_floor", "round_prefer_ceil", "floor", "ceil"));
    return (Interpolation){
        .filter = (Filter)choice_attribute(l, "mode", CHOICES("nearest", "linear", "cubic")),
        .coordinates =
            (Coordinates)choice_attribute(l, "coordinate_transformation_mode", COORDINATES),
        .rounding = schema_attribute(l->schema, "nearest_mode")
                        ? (Rounding)(ROUNDING_HALF_DOWN + rounding)
                        : ROUNDING_BY_SCALE,
        .antialias = int_attribute(l, "antialias"),
        .exclude_outside = int_attribute(l, "exclude_outside"),
        .cubic_coefficient = float_attribute(l, "cubic_coeff_a"),
        .extrapolation = float_attribute(l, "extrapolation_value"),
    };
}

// A vector of `count` numbers, in float64.
static Value real_vector(Ir *ir, Value vector, int count, const char *name) {
    ir_require_rank(ir, vector, 1, name);
    ir_require_equal(ir, ir_size(ir, vector, 0), ir_int(ir, count),
                     text_format(ir->arena, "the length of %s does not suit the axes", name));
    return ir_cast(ir, vector, TALLOW_FLOAT64);
}

static Value element(Ir *ir, Value vector, int index) {
    return ir_pick(ir, vector, 0, ir_int(ir, index));
}

// floor(size * scale). A constant scale is a fraction over a power of two, so this stays symbolic.
static Sym scaled_size(Lowering *l, Sym size, Value scale) {
    static const double LARGEST_TERM = 0x1p40;
    Ir *ir = l->ir;
    double numerator = 0;
    if (ir_constant_scalar(scale, &numerator)) {
        if (!(numerator > 0 && numerator < LARGEST_TERM)) {
            ir_fail(ir, "a scale is %g; expected a positive number of a sensible size", numerator);
            return size;
        }
        double denominator = 1;
        while (numerator != floor(numerator) && denominator < LARGEST_TERM) {
            numerator *= 2;
            denominator *= 2;
        }
        if (numerator == floor(numerator)) {
            return sym_div_int(sym_mul_int(size, (int64_t)numerator), (int64_t)denominator);
        }
    }
    Sym is_positive = integer_of(l, is_less(ir, ir_scalar_like(ir, scale, 0), scale));
    ir_require(ir, sym_less(ir_int(ir, 0), is_positive), "a scale is not positive", NULL, NULL);
    return not_negative(ir, integer_of(l, ir_mul(ir, real_size(ir, size), scale)));
}

static void resize_by_scales(Lowering *l, Value scales, Axes axes, AxisResize *resizes) {
    Ir *ir = l->ir;
    scales = real_vector(ir, scales, axes.count, "scales");
    for (int i = 0; i < axes.count; i++) {
        Value scale = element(ir, scales, i);
        resizes[axes.items[i]] = (AxisResize){
            .size = scaled_size(l, ir_size(ir, input(l, X), axes.items[i]), scale),
            .numerator = scale,
            .denominator = ir_scalar_like(ir, scale, 1),
        };
    }
}

// Gives all the axes the least or the greatest of their scales.
static void keep_aspect_ratio(Lowering *l, Axes axes, ScalarOp choose, AxisResize *resizes) {
    static const double HALF = 0.5;
    Ir *ir = l->ir;
    Value scale = NULL;
    for (int i = 0; i < axes.count; i++) {
        const AxisResize *resize = &resizes[axes.items[i]];
        Value own = ir_div(ir, resize->numerator, resize->denominator);
        scale = scale ? ir_binary(ir, choose, scale, own) : own;
    }
    for (int i = 0; i < axes.count; i++) {
        AxisResize *resize = &resizes[axes.items[i]];
        Value size = plus(ir, ir_mul(ir, resize->denominator, scale), HALF);
        resize->size = not_negative(ir, integer_of(l, size));
        resize->is_ratio_of_sizes = false;
        resize->numerator = scale;
        resize->denominator = ir_scalar_like(ir, scale, 1);
    }
}

static void resize_to_sizes(Lowering *l, Axes axes, AxisResize *resizes) {
    Ir *ir = l->ir;
    Integers listed = integers_of(l, input(l, SIZES));
    if (!expect_count(l, listed, axes.count, "sizes")) {
        return;
    }
    Shape sizes = shape_of_sizes(l, listed);
    for (int i = 0; i < sizes.rank; i++) {
        resizes[axes.items[i]] = (AxisResize){
            .size = sizes.sizes[i],
            .is_ratio_of_sizes = true,
            .numerator = real_size(ir, sizes.sizes[i]),
            .denominator = real_size(ir, ir_size(ir, input(l, X), axes.items[i])),
        };
    }
    int policy = choice_attribute(l, "keep_aspect_ratio_policy",
                                  CHOICES("stretch", "not_larger", "not_smaller"));
    if (policy != POLICY_STRETCH && !ir->stopped) {
        keep_aspect_ratio(l, axes, policy == POLICY_NOT_LARGER ? SCALAR_MIN : SCALAR_MAX, resizes);
    }
}

static void read_crop(Lowering *l, Axes axes, AxisResize *resizes) {
    Ir *ir = l->ir;
    Value roi = input(l, ROI) ? real_vector(ir, input(l, ROI), 2 * axes.count, "roi")
                              : ir_fail(ir, "tf_crop_and_resize needs the input roi");
    for (int i = 0; i < axes.count; i++) {
        resizes[axes.items[i]].crop_start = element(ir, roi, i);
        resizes[axes.items[i]].crop_end = element(ir, roi, axes.count + i);
    }
}

static Value given_scales(Lowering *l) {
    const OnnxAttribute *attribute = find_attribute(l, "scales");
    if (attribute) {
        return attribute_constant(l->ir, attribute);
    }
    Value scales = input(l, schema_input(l->schema, SCALES) ? SCALES : 1);
    // Beside sizes, scales must be empty, which only a run may show.
    if (scales && input(l, SIZES) && !shape_is_constant(&scales->shape, NULL)) {
        Sym count = shape_count(l->ir->syms, &scales->shape);
        ir_require(l->ir, sym_equal(count, ir_int(l->ir, 0)), "scales are given beside sizes",
                   count, NULL);
        return NULL;
    }
    return scales;
}

static bool leaves_axis_alone(const AxisResize *resize, Sym size, const Interpolation *how) {
    if (!resize->size) {
        return true;
    }
    bool crops = how->coordinates == COORDINATES_CROP &&
                 !(is_number(resize->crop_start, 0) && is_number(resize->crop_end, 1));
    bool is_unit_scale = resize->is_ratio_of_sizes || is_number(resize->numerator, 1);
    return resize->size == size && is_unit_scale && !crops;
}

static void lower_resize(Lowering *l) {
    Ir *ir = l->ir;
    Value x = input(l, X);
    Interpolation how = read_interpolation(l);
    Axes axes = axes_or_all(l, integers_attribute(l, "axes"), x->shape.rank);
    AxisResize resizes[MAX_RANK] = {0};
    Value scales = given_scales(l);
    if (!scales == !input(l, SIZES)) {
        ir_fail(ir, "expected either scales or sizes; %s given",
                scales ? "both are" : "neither is");
    } else if (scales) {
        resize_by_scales(l, scales, axes, resizes);
    } else {
        resize_to_sizes(l, axes, resizes);
    }
    if (how.coordinates == COORDINATES_CROP) {
        read_crop(l, axes, resizes);
    }

    bool blends = how.filter != FILTER_NEAREST;
    bool blends_integers = blends && !dtype_is_float(x->dtype);
    Value y = blends ? real_input(l, X) : x;
    for (int axis = x->shape.rank - 1; axis >= 0 && !ir->stopped; axis--) {
        if (!leaves_axis_alone(&resizes[axis], x->shape.sizes[axis], &how)) {
            y = interpolate(l, y, axis, &resizes[axis], &how);
        }
    }
    if (blends_integers) {
        y = ir_unary(ir, SCALAR_ROUND, clamped_to_type(ir, y, x->dtype));
    }
    narrow_output(l, 0, y);
}

const Operator RESIZE_OPERATORS[] = {
    {"Resize", lower_resize, 0},
    {"Upsample", lower_resize, 0},
    {0},
};
