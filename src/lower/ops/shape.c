// Operators that rearrange or repeat all the elements of a tensor.
#include <inttypes.h>

#include "ir/layout.h"
#include "lower/ops/families.h"

// Fills in the size that is given as -1, and checks the others.
static void infer_missing_size(Ir *ir, Shape *shape, Sym count) {
    Sym one = ir_int(ir, 1);
    Sym missing[MAX_RANK];
    Sym missing_count = ir_int(ir, 0);
    Sym known = one;
    for (int axis = 0; axis < shape->rank; axis++) {
        Sym size = shape->sizes[axis];
        ir_require(ir, sym_less_equal(ir_int(ir, -1), size), "a size is negative", size, NULL);
        missing[axis] = presume(ir, sym_equal(size, ir_int(ir, -1)));
        missing_count = sym_add(missing_count, missing[axis]);
        known = sym_mul(known, sym_select(missing[axis], one, size));
    }
    ir_require(ir, sym_less_equal(missing_count, one), "more than one size is -1", NULL, NULL);
    if (sym_is(missing_count, 0)) {
        return;
    }
    ir_require(ir, sym_less_equal(missing_count, known),
               "a size of -1 cannot be inferred beside a size of 0", NULL, NULL);
    int64_t divisor = 0;
    int64_t total = 0;
    if (sym_is_constant(known, &divisor) && sym_is_constant(count, &total) && divisor > 0 &&
        total % divisor != 0) {
        ir_fail(ir,
                "%" PRId64 " elements do not divide by %" PRId64 ", the product of the other sizes",
                total, divisor);
    }
    Sym quotient = sym_div(count, known);
    for (int axis = 0; axis < shape->rank; axis++) {
        shape->sizes[axis] = sym_select(missing[axis], quotient, shape->sizes[axis]);
    }
}

static void lower_reshape(Lowering *l) {
    Ir *ir = l->ir;
    Value x = input(l, 0);
    expect_rank(l, 1, 0, 1);
    Integers sizes = integers_of(l, input(l, 1));
    bool zero_copies = !flag_attribute(l, "allowzero");
    Shape shape = {0};
    for (int axis = 0; axis < sizes.count; axis++) {
        Sym size = sizes.items[axis];
        if (zero_copies && axis < x->shape.rank && size != x->shape.sizes[axis]) {
            Sym copies = presume(ir, sym_equal(size, ir_int(ir, 0)));
            size = sym_select(copies, x->shape.sizes[axis], size);
        } else if (zero_copies && axis >= x->shape.rank && sym_is(size, 0)) {
            ir_fail(ir, "size %d is 0, which copies an axis that the data does not have", axis);
        }
        ir_append_size(ir, &shape, size);
    }
    infer_missing_size(ir, &shape, shape_count(ir->syms, &x->shape));
    output(l, 0, ir_reshape(ir, x, &shape));
}

static void lower_flatten(Lowering *l) {
    Ir *ir = l->ir;
    Value x = input(l, 0);
    int rank = x->shape.rank;
    int axis = int_attribute(l, "axis") == rank ? rank : axis_attribute(l, rank);
    Sym rows = shape_span(ir->syms, &x->shape, 0, axis);
    Sym columns = shape_span(ir->syms, &x->shape, axis, rank);
    output(l, 0, ir_reshape(ir, x, SHAPE(rows, columns)));
}

static void lower_squeeze(Lowering *l) {
    Ir *ir = l->ir;
    Value x = input(l, 0);
    Integers listed = integers_operand(l, "axes", 1);
    AxisSet axes = decide_axes(l, listed, x->shape.rank).set;
    for (int axis = 0; listed.count == 0 && axis < x->shape.rank; axis++) {
        if (ir_decide(ir, sym_equal(x->shape.sizes[axis], ir_int(ir, 1)))) {
            axes |= 1U << axis;
        }
    }
    output(l, 0, drop_axes(ir, x, axes));
}

static void lower_unsqueeze(Lowering *l) {
    Value x = input(l, 0);
    Integers listed = integers_operand(l, "axes", 1);
    AxisSet axes = decide_axes(l, listed, x->shape.rank + listed.count).set;
    for (int axis = 0; axis < MAX_RANK; axis++) {
        if (axes & (1U << axis)) {
            x = ir_unsqueeze(l->ir, x, axis);
        }
    }
    output(l, 0, x);
}

static void lower_transpose(Lowering *l) {
    Value x = input(l, 0);
    int rank = x->shape.rank;
    Integers listed = integers_attribute(l, "perm");
    Axes order = decide_axes(l, listed, rank);
    if (listed.count > 0) {
        expect_count(l, listed, rank, "perm");
    }
    for (int axis = 0; listed.count == 0 && axis < rank; axis++) {
        order.items[axis] = rank - 1 - axis;
    }
    output(l, 0, ir_transpose(l->ir, x, order.items));
}

static void lower_expand(Lowering *l) {
    Value x = input(l, 0);
    Shape given = shape_of_sizes(l, integers_of(l, input(l, 1)));
    Shape shape = ir_broadcast_shapes(l->ir, &x->shape, &given);
    output(l, 0, ir_expand(l->ir, x, &shape));
}

static void lower_tile(Lowering *l) {
    Ir *ir = l->ir;
    Value x = input(l, 0);
    Integers listed = integers_of(l, input(l, 1));
    expect_count(l, listed, x->shape.rank, "repeats");
    Shape repeats = shape_of_sizes(l, listed);
    for (int axis = repeats.rank - 1; axis >= 0; axis--) {
        if (!sym_is(repeats.sizes[axis], 1)) {
            x = ir_unsqueeze(ir, x, axis);
            Shape shape = x->shape;
            shape.sizes[axis] = repeats.sizes[axis];
            x = merge_axes(ir, ir_expand(ir, x, &shape), axis, axis + 2);
        }
    }
    output(l, 0, x);
}

static void lower_concat(Lowering *l) {
    int axis = axis_attribute(l, input(l, 0)->shape.rank);
    output(l, 0, ir_concat(l->ir, l->inputs, l->input_count, axis));
}

// ---- Blocks of pixels ----

enum { IMAGE_RANK = 4, BLOCKED_RANK = 6 };

static Sym block_size(Lowering *l) {
    int size = bounded_attribute(l, "blocksize", 1, INT32_MAX);
    expect_rank(l, 0, IMAGE_RANK, IMAGE_RANK);
    return ir_int(l->ir, size);
}

// Whether the channels are grouped by their channel in space, not by their place in the block.
static bool is_channel_major(Lowering *l) {
    return choice_attribute(l, "mode", CHOICES("DCR", "CRD"));
}

static Sym divide_exactly(Ir *ir, Sym size, Sym divisor) {
    return ir_require_multiple(ir, size, divisor, "a size is not a multiple of the block's");
}

static void lower_depth_to_space(Lowering *l) {
    static const int FROM_CRD[BLOCKED_RANK] = {0, 1, 4, 2, 5, 3};
    static const int FROM_DCR[BLOCKED_RANK] = {0, 3, 4, 1, 5, 2};
    Ir *ir = l->ir;
    Value x = input(l, 0);
    Sym block = block_size(l);
    Sym batch = ir_size(ir, x, 0);
    Sym channels = divide_exactly(ir, ir_size(ir, x, 1), sym_mul(block, block));
    Sym height = ir_size(ir, x, 2);
    Sym width = ir_size(ir, x, 3);
    if (is_channel_major(l)) {
        x = ir_reshape(ir, x, SHAPE(batch, channels, block, block, height, width));
        x = ir_transpose(ir, x, FROM_CRD);
    } else {
        x = ir_reshape(ir, x, SHAPE(batch, block, block, channels, height, width));
        x = ir_transpose(ir, x, FROM_DCR);
    }
    const Shape *shape = SHAPE(batch, channels, sym_mul(height, block), sym_mul(width, block));
    output(l, 0, ir_reshape(ir, x, shape));
}

static void lower_space_to_depth(Lowering *l) {
    static const int TO_CRD[BLOCKED_RANK] = {0, 1, 3, 5, 2, 4};
    static const int TO_DCR[BLOCKED_RANK] = {0, 3, 5, 1, 2, 4};
    Ir *ir = l->ir;
    Value x = input(l, 0);
    Sym block = block_size(l);
    Sym height = divide_exactly(ir, ir_size(ir, x, 2), block);
    Sym width = divide_exactly(ir, ir_size(ir, x, 3), block);
    x = ir_reshape(ir, x, SHAPE(ir_size(ir, x, 0), ir_size(ir, x, 1), height, block, width, block));
    x = ir_transpose(ir, x, is_channel_major(l) ? TO_CRD : TO_DCR);
    output(l, 0, merge_axes(ir, x, 1, IMAGE_RANK));
}

const Operator SHAPE_OPERATORS[] = {
    {"Concat", lower_concat, 0},
    {"DepthToSpace", lower_depth_to_space, 0},
    {"Expand", lower_expand, 0},
    {"Flatten", lower_flatten, 0},
    {"Reshape", lower_reshape, 0},
    {"SpaceToDepth", lower_space_to_depth, 0},
    {"Squeeze", lower_squeeze, 0},
    {"Tile", lower_tile, 0},
    {"Transpose", lower_transpose, 0},
    {"Unsqueeze", lower_unsqueeze, 0},
    {0},
};
