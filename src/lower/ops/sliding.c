// Convolution and pooling: operators that slide a window over their input.

#include "ir/layout.h"
#include "lower/ops/families.h"
#include "lower/ops/window.h"

static void lower_conv(Lowering *l) {
    Ir *ir = l->ir;
    Window window;
    if (!read_window(l, &window)) {
        return;
    }
    Padding padding = read_padding(l, &window);
    Value x = channels_last(ir, input(l, 0));
    Value w = channels_last(ir, input(l, 1));
    Value y = ir_conv(ir, x, w, input(l, 2), &window, &padding, int_attribute(l, "group"));
    output(l, 0, channels_first(ir, y));
}

// Pools input 0, or a value of its shape.
static Value pooled(Lowering *l, Value x, PoolKind kind) {
    Ir *ir = l->ir;
    Window window;
    if (!read_window(l, &window)) {
        return ir->poison;
    }
    Padding padding = read_padding(l, &window);
    return channels_first(ir, ir_pool(ir, channels_last(ir, x), kind, &window, &padding));
}

static void lower_average_pool(Lowering *l) {
    PoolKind kind = int_attribute(l, "count_include_pad") ? POOL_AVERAGE_PADDED : POOL_AVERAGE;
    output(l, 0, pooled(l, input(l, 0), kind));
}

// Row-major places among the spatial axes of `shape`, as column-major ones.
static Value column_major(Ir *ir, Value places, const Shape *shape) {
    Value result = ir_scalar_like(ir, places, 0);
    for (int axis = shape->rank - 1; axis >= FIRST_SPATIAL; axis--) {
        Value size = ir_dim(ir, TALLOW_INT64, shape->sizes[axis]);
        result = ir_add(ir, ir_mul(ir, result, size), ir_binary(ir, SCALAR_MOD, places, size));
        places = ir_div(ir, places, size);
    }
    return result;
}

static void lower_max_pool(Lowering *l) {
    Ir *ir = l->ir;
    Value x = input(l, 0);
    if (!wants_output(l, 1)) {
        output(l, 0, pooled(l, x, POOL_MAX));
        return;
    }
    Window window;
    if (!read_window(l, &window)) {
        return;
    }
    Padding padding = read_padding(l, &window);
    ValuePair result = ir_max_pool_with_places(ir, channels_last(ir, x), &window, &padding);
    output(l, 0, channels_first(ir, result.first));

    Value places = channels_first(ir, result.second);
    places = flag_attribute(l, "storage_order") ? column_major(ir, places, &x->shape) : places;
    const Shape *planes = SHAPE(x->shape.sizes[0], x->shape.sizes[1]);
    Value plane = ir_reshape(ir, ir_iota(ir, shape_count(ir->syms, planes)), planes);
    Sym area = shape_span(ir->syms, &x->shape, FIRST_SPATIAL, x->shape.rank);
    Value starts = ir_mul(ir, plane, ir_dim(ir, TALLOW_INT64, area));
    output(l, 1, ir_add(ir, places, append_axes(ir, starts, x->shape.rank)));
}

static Value globally_pooled(Lowering *l, Value x, Reduction kind) {
    expect_rank(l, 0, FIRST_SPATIAL, MAX_RANK);
    return ir_reduce(l->ir, x, kind, axis_range(FIRST_SPATIAL, x->shape.rank).set);
}

static void lower_global_pool(Lowering *l) {
    output(l, 0, globally_pooled(l, input(l, 0), (Reduction)l->variant));
}

enum { WINDOWED, GLOBAL };

// sum(|x| ^ p) ^ (1 / p)
static void lower_lp_pool(Lowering *l) {
    Ir *ir = l->ir;
    double p = bounded_attribute(l, "p", 1, INT32_MAX);
    Value powers = raised(ir, ir_unary(ir, SCALAR_ABS, wide_input(l, 0)), p);
    Value sum =
        l->variant == GLOBAL ? globally_pooled(l, powers, REDUCE_SUM) : pooled(l, powers, POOL_SUM);
    narrow_output(l, 0, raised(ir, sum, 1 / p));
}

const Operator SLIDING_OPERATORS[] = {
    {"AveragePool", lower_average_pool, 0},
    {"Conv", lower_conv, 0},
    {"GlobalAveragePool", lower_global_pool, REDUCE_MEAN},
    {"GlobalLpPool", lower_lp_pool, GLOBAL},
    {"GlobalMaxPool", lower_global_pool, REDUCE_MAX},
    {"LpPool", lower_lp_pool, WINDOWED},
    {"MaxPool", lower_max_pool, 0},
    {0},
};
