// Reading a node's inputs as scalars, lists, axes and shapes.
#include <inttypes.h>

#include "ir/layout.h"
#include "lower/lowering.h"

static const char *input_name(const Lowering *l, int index) {
    return schema_input(l->schema, index)->name;
}

Value wide_input(Lowering *l, int index) {
    Value x = input(l, index);
    return x ? widened(l->ir, x) : NULL;
}

Value real_input(Lowering *l, int index) {
    Value x = wide_input(l, index);
    return dtype_is_float(x->dtype) ? x : ir_cast(l->ir, x, TALLOW_FLOAT64);
}

void narrow_output(Lowering *l, int index, Value value) {
    output(l, index, ir_cast(l->ir, value, input(l, 0)->dtype));
}

void output_poison(Lowering *l) {
    for (int i = 0; i < l->output_count; i++) {
        output(l, i, l->ir->poison);
    }
}

Value scalar_input(Lowering *l, int index) {
    Ir *ir = l->ir;
    Value x = input(l, index);
    if (!x || x->shape.rank == 0) {
        return x;
    }
    Sym count = shape_count(ir->syms, &x->shape);
    ir_require(ir, sym_equal(count, ir_int(ir, 1)),
               text_format(ir->arena, "%s must have one element", input_name(l, index)), count,
               NULL);
    return ir_reshape(ir, x, &(Shape){0});
}

Sym integer_of(Lowering *l, Value scalar) {
    bool is_float = dtype_is_float(scalar->dtype);
    Integers list = integers_of(l, is_float ? ir_cast(l->ir, scalar, TALLOW_INT64) : scalar);
    return list.count == 1 ? list.items[0] : ir_int(l->ir, 0);
}

bool expect_rank(Lowering *l, int index, int least, int most) {
    int rank = input(l, index)->shape.rank;
    if (rank < least || rank > most) {
        const char *bound = rank < least ? "at least " : "at most ";
        ir_fail(l->ir, "%s has rank %d; expected %s%d", input_name(l, index), rank,
                least == most ? "" : bound, rank < least ? least : most);
    }
    return !l->ir->stopped;
}

void expect_shape(Lowering *l, int index, const Shape *shape) {
    Value x = input(l, index);
    if (!x || !expect_rank(l, index, shape->rank, shape->rank)) {
        return;
    }
    for (int axis = 0; axis < shape->rank; axis++) {
        const char *message =
            text_format(l->ir->arena, "the size of %s on axis %d and the one expected differ",
                        input_name(l, index), axis);
        ir_require_equal(l->ir, x->shape.sizes[axis], shape->sizes[axis], message);
    }
}

void refuse_input(Lowering *l, int index) {
    if (input(l, index)) {
        ir_unsupported(l->ir, "input %s is not supported", input_name(l, index));
    }
}

Integers integers_of(Lowering *l, Value x) {
    Integers list = {.given = x != NULL};
    if (x) {
        list.items = ir_contents(l->ir, x, &list.count);
    }
    return list;
}

Integers integers_operand(Lowering *l, const char *attribute, int index) {
    return input(l, index) ? integers_of(l, input(l, index)) : integers_attribute(l, attribute);
}

bool expect_entries(Ir *ir, int64_t found, int64_t count, const char *name) {
    if (found != count) {
        ir_fail(ir, "%s has %" PRId64 " elements; expected %" PRId64, name, found, count);
    }
    return !ir->stopped;
}

bool expect_count(Lowering *l, Integers list, int count, const char *name) {
    return expect_entries(l->ir, list.count, count, name);
}

Axes decide_axes(Lowering *l, Integers list, int rank) {
    Axes axes = {0};
    ir_require_axis_count(l->ir, rank);
    for (int i = 0; i < list.count && !l->ir->stopped; i++) {
        int axis = ir_axis(l->ir, ir_decide(l->ir, list.items[i]), rank);
        if (axes.set & (1U << axis)) {
            ir_fail(l->ir, "axis %d is listed twice", axis);
        } else {
            axes.set |= 1U << axis;
            axes.items[axes.count++] = axis;
        }
    }
    return l->ir->stopped ? (Axes){0} : axes;
}

Axes axis_range(int first, int end) {
    Axes axes = {0};
    for (int axis = first; axis < end; axis++) {
        axes.set |= 1U << axis;
        axes.items[axes.count++] = axis;
    }
    return axes;
}

Axes axes_or_all(Lowering *l, Integers list, int rank) {
    return list.given ? decide_axes(l, list, rank) : axis_range(0, rank);
}

Shape shape_of_sizes(Lowering *l, Integers sizes) {
    Shape shape = {0};
    for (int i = 0; i < sizes.count; i++) {
        ir_require_size(l->ir, sizes.items[i], "a size is negative or too large");
        ir_append_size(l->ir, &shape, sizes.items[i]);
    }
    return shape;
}
