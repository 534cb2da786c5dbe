// Reshape, transpose and slice: views, each composed with the one before it.
#include "ir/internal.h"

// A step beyond this, or one on a long stride, is multiplied in only where it is really taken.
enum { MAX_PLAIN_STEP = 1 << 16 };

// Strides that are never followed get fixed values, so that equal views are equal nodes. A stride
// of zero promises passes an element to repeat, whatever the axis's size, so an empty view has
// none.
static void make_canonical(Ir *ir, Layout *layout) {
    bool is_empty = shape_is_empty(&layout->shape);
    for (int axis = 0; axis < layout->shape.rank; axis++) {
        if (sym_is(layout->shape.sizes[axis], 1)) {
            layout->strides[axis] = ir_int(ir, 0);
        } else if (is_empty) {
            layout->strides[axis] = ir_int(ir, 1);
        }
    }
    if (is_empty) {
        layout->offset = ir_int(ir, 0);
    }
}

static bool is_identity(Ir *ir, Value x, const Layout *layout) {
    return shape_equal(&x->shape, &layout->shape) && sym_is(layout->offset, 0) &&
           layout_is_dense(ir->syms, layout);
}

// A view of a constant is read while compiling, before any check that would have caught this.
static bool is_known_to_overrun(Ir *ir, Value x, const Layout *layout) {
    Array view;
    int64_t count = 0;
    int64_t offset = 0;
    if (!layout_is_constant(layout, &view, &offset) || shape_is_empty(&layout->shape) ||
        !sym_is_constant(shape_count(ir->syms, &x->shape), &count)) {
        return false;
    }
    int64_t end = 0;
    return !array_end_from(&view, offset, &end) || end > count;
}

static Value add_view(Ir *ir, Value x, const Layout *layout) {
    if (is_known_to_overrun(ir, x, layout)) {
        return ir_fail(ir, "more elements are taken from a tensor than it has");
    }
    int rank = layout->shape.rank;
    Sym params[MAX_RANK + 1];
    for (int axis = 0; axis < rank; axis++) {
        params[axis] = layout->strides[axis];
    }
    params[rank] = layout->offset;
    NodeSpec spec = {PRIMITIVE_VIEW, .inputs = &x, .input_count = 1, .params = params,
                     .param_count = rank + 1};
    return ir_add_single(ir, spec, x->dtype, &layout->shape);
}

Value ir_view(Ir *ir, Value x, const Layout *layout) {
    if (HALTS(ir, x)) {
        return ir->poison;
    }
    Layout outer = *layout;
    make_canonical(ir, &outer);
    while (!is_identity(ir, x, &outer)) {
        if (x->node->primitive != PRIMITIVE_VIEW) {
            return add_view(ir, x, &outer);
        }
        Layout inner = view_layout(x->node);
        if (!layout_compose(ir->syms, &inner, &outer, &outer)) {
            // A view of a view of a constant would hide that it is one.
            return add_view(ir, ir_materialize(ir, x), &outer);
        }
        make_canonical(ir, &outer);
        x = x->node->inputs[0];
    }
    return x;
}

Value ir_without_repeats(Ir *ir, Value x) {
    Layout layout;
    Value source = view_source(ir->syms, x, &layout);
    bool repeats =
        source != x && !shape_is_empty(&source->shape) && layout_remove_repeats(ir->syms, &layout);
    return repeats ? ir_view(ir, source, &layout) : x;
}

Value ir_reshape(Ir *ir, Value x, const Shape *shape) {
    if (HALTS(ir, x)) {
        return ir->poison;
    }
    ir_require_sizes(ir, shape);
    ir_require_equal(ir, shape_count(ir->syms, &x->shape), shape_count(ir->syms, shape),
                     "the element counts of the old and new shapes differ");
    Layout layout = layout_dense(ir->syms, shape);
    return ir_view(ir, x, &layout);
}

Value ir_transpose(Ir *ir, Value x, const int *order) {
    if (HALTS(ir, x)) {
        return ir->poison;
    }
    Layout from;
    Value source = view_source(ir->syms, x, &from);
    Layout layout = from;
    AxisSet seen = 0;
    for (int axis = 0; axis < x->shape.rank; axis++) {
        int old_axis = ir_axis(ir, order[axis], x->shape.rank);
        if ((seen >> old_axis) & 1U) {
            return ir_fail(ir, "axis %d is repeated in the permutation", old_axis);
        }
        seen |= 1U << old_axis;
        layout.shape.sizes[axis] = from.shape.sizes[old_axis];
        layout.strides[axis] = from.strides[old_axis];
    }
    return ir_view(ir, source, &layout);
}

Value ir_move_axis(Ir *ir, Value x, int from, int to) {
    if (!ir_resolve_axis(ir, x, &from) || !ir_resolve_axis(ir, x, &to)) {
        return ir->poison;
    }
    int order[MAX_RANK] = {0};
    for (int axis = 0; axis < x->shape.rank; axis++) {
        int among_others = axis - (axis > to);
        order[axis] = axis == to ? from : among_others + (among_others >= from);
    }
    return ir_transpose(ir, x, order);
}

Value ir_slice(Ir *ir, Value x, int axis, Sym start, Sym count, Sym step) {
    if (!ir_resolve_axis(ir, x, &axis)) {
        return ir->poison;
    }
    Layout layout;
    Value source = view_source(ir->syms, x, &layout);
    int64_t stride = 0;
    bool has_long_stride = sym_is_constant(layout.strides[axis], &stride) && !sym_is(step, 1) &&
                           (stride > INT32_MAX || stride < -INT32_MAX);
    if (has_long_stride || sym_lower_bound(step) < -MAX_PLAIN_STEP ||
        sym_upper_bound(step) > MAX_PLAIN_STEP) {
        step = sym_select(sym_less(ir_int(ir, 1), count), step, ir_int(ir, 1));
    }
    layout.offset = sym_add(layout.offset, sym_mul(start, layout.strides[axis]));
    layout.strides[axis] = sym_mul(layout.strides[axis], step);
    layout.shape.sizes[axis] = count;
    return ir_view(ir, source, &layout);
}

Value ir_narrow(Ir *ir, Value x, int axis, Sym start, Sym count) {
    if (!ir_resolve_axis(ir, x, &axis)) {
        return ir->poison;
    }
    ir_require_size(ir, start, "the start of a part is negative or too large");
    ir_require_size(ir, count, "the size of a part is negative or too large");
    Sym end = sym_add(start, count);
    Sym size = x->shape.sizes[axis];
    ir_require(ir, sym_less_equal(end, size), "a part ends beyond the size of its axis", end, size);
    return ir_slice(ir, x, axis, start, count, ir_int(ir, 1));
}

// Element `index` of an axis, without that axis.
static Value remove_axis(Ir *ir, Value x, int axis, Sym index) {
    Layout layout;
    Value source = view_source(ir->syms, x, &layout);
    layout.offset = sym_add(layout.offset, sym_mul(index, layout.strides[axis]));
    layout.shape.rank--;
    for (int i = axis; i < layout.shape.rank; i++) {
        layout.shape.sizes[i] = layout.shape.sizes[i + 1];
        layout.strides[i] = layout.strides[i + 1];
    }
    return ir_view(ir, source, &layout);
}

void ir_require_index(Ir *ir, Sym index, Sym least, Sym size) {
    Sym is_inside = sym_min(sym_less_equal(least, index), sym_less(index, size));
    ir_require(ir, is_inside, "an index is out of range for the size of its axis", index, size);
}

Value ir_pick(Ir *ir, Value x, int axis, Sym index) {
    if (!ir_resolve_axis(ir, x, &axis)) {
        return ir->poison;
    }
    ir_require_index(ir, index, ir_int(ir, 0), x->shape.sizes[axis]);
    return remove_axis(ir, x, axis, index);
}

Value ir_squeeze(Ir *ir, Value x, int axis) {
    if (!ir_resolve_axis(ir, x, &axis)) {
        return ir->poison;
    }
    Sym size = x->shape.sizes[axis];
    ir_require(ir, sym_equal(size, ir_int(ir, 1)), "an axis to be removed has a size other than 1",
               size, NULL);
    return remove_axis(ir, x, axis, ir_int(ir, 0));
}

Value ir_unsqueeze(Ir *ir, Value x, int axis) {
    if (HALTS(ir, x)) {
        return ir->poison;
    }
    Layout layout;
    Value source = view_source(ir->syms, x, &layout);
    ir_append_size(ir, &layout.shape, ir_int(ir, 1));
    axis = ir_axis(ir, axis, layout.shape.rank);
    for (int i = layout.shape.rank - 1; i > axis; i--) {
        layout.shape.sizes[i] = layout.shape.sizes[i - 1];
        layout.strides[i] = layout.strides[i - 1];
    }
    layout.shape.sizes[axis] = ir_int(ir, 1);
    layout.strides[axis] = ir_int(ir, 0);
    return ir_view(ir, source, &layout);
}
