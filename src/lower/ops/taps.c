#include "lower/ops/taps.h"

#include "lower/ops/window.h"

Value flat_coordinates(Ir *ir, const Shape *shape, int axis) {
    return flattened(ir, ir_expand(ir, positions_along(ir, shape, axis), shape));
}

Value pixel_table(Ir *ir, Value images) {
    return merge_axes(ir, channels_last(ir, images), 0, images->shape.rank - 1);
}

Taps single_taps(Ir *ir, Value places, DType dtype) {
    return (Taps){places, filled(ir, dtype, &places->shape, 1)};
}

Taps taps_around(Ir *ir, Value positions, Filter filter) {
    static const double CUBIC_COEFFICIENT = -0.75;
    if (filter == FILTER_NEAREST) {
        return single_taps(ir, ir_unary(ir, SCALAR_ROUND, positions), positions->dtype);
    }
    int reach = filter == FILTER_CUBIC ? 2 : 1;
    Value steps = ir_cast(ir, ir_iota(ir, ir_int(ir, 2L * reach)), positions->dtype);
    steps = plus(ir, steps, 1 - reach);
    Value below = ir_unary(ir, SCALAR_FLOOR, positions);
    Value distance = ir_unary(ir, SCALAR_ABS, ir_sub(ir, steps, ir_sub(ir, positions, below)));
    return (Taps){
        .places = ir_add(ir, below, steps),
        .weights = filter == FILTER_CUBIC ? cubic_weights(ir, distance, CUBIC_COEFFICIENT)
                                          : affine(ir, distance, -1, 1),
    };
}

Taps taps_within(Ir *ir, Taps taps, Sym size) {
    Value inside = ir_binary(ir, SCALAR_EQUAL, taps.places, clamped_to(ir, taps.places, size));
    taps.weights = ir_select(ir, inside, taps.weights, ir_scalar_like(ir, taps.weights, 0));
    return taps;
}

static Value all_pairs(Ir *ir, ScalarOp op, Value outer, Value next) {
    Value pairs = ir_binary(ir, op, ir_unsqueeze(ir, outer, -1), ir_unsqueeze(ir, next, -2));
    return merge_axes(ir, pairs, pairs->shape.rank - 2, pairs->shape.rank);
}

Taps taps_product(Ir *ir, Taps outer, Taps next, Sym size) {
    Value starts = ir_mul(ir, outer.places, size_like(ir, outer.places, size));
    Value places = clamped_to(ir, ir_cast(ir, next.places, TALLOW_INT64), size);
    return (Taps){
        .places = all_pairs(ir, SCALAR_ADD, starts, places),
        .weights = all_pairs(ir, SCALAR_MUL, outer.weights, next.weights),
    };
}

Value sum_taps(Ir *ir, Value table, Taps taps) {
    if (ir->stopped) {
        return ir->poison;
    }
    Shape shape = taps.places->shape;
    int last = shape.rank - 1;
    Value weights = merge_axes(ir, ir_expand(ir, taps.weights, &shape), 0, last);
    Value sums = ir_resample(ir, table, 0, merge_axes(ir, taps.places, 0, last), weights);
    shape.sizes[last] = ir_size(ir, table, 1);
    return ir_reshape(ir, sums, &shape);
}
