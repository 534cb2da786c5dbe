#include "ir/layout.h"

Sym shape_span(SymTable *syms, const Shape *shape, int first, int end) {
    Sym span = sym_constant(syms, 1);
    for (int axis = end - 1; axis >= first; axis--) {
        span = sym_mul(span, shape->sizes[axis]);
    }
    return span;
}

Sym shape_count(SymTable *syms, const Shape *shape) {
    return shape_span(syms, shape, 0, shape->rank);
}

bool shape_equal(const Shape *a, const Shape *b) {
    if (a->rank != b->rank) {
        return false;
    }
    for (int axis = 0; axis < a->rank; axis++) {
        if (a->sizes[axis] != b->sizes[axis]) {
            return false;
        }
    }
    return true;
}

bool shape_is_constant(const Shape *shape, int64_t *sizes) {
    for (int axis = 0; axis < shape->rank; axis++) {
        if (!sym_is_constant(shape->sizes[axis], sizes ? &sizes[axis] : NULL)) {
            return false;
        }
    }
    return true;
}

bool shape_is_empty(const Shape *shape) {
    for (int axis = 0; axis < shape->rank; axis++) {
        if (sym_is(shape->sizes[axis], 0)) {
            return true;
        }
    }
    return false;
}

Layout layout_dense(SymTable *syms, const Shape *shape) {
    Layout layout = {.shape = *shape, .offset = sym_constant(syms, 0)};
    int last = shape->rank - 1;
    for (int axis = last; axis >= 0; axis--) {
        layout.strides[axis] = axis == last
                                   ? sym_constant(syms, 1)
                                   : sym_mul(layout.strides[axis + 1], shape->sizes[axis + 1]);
    }
    return layout;
}

// Whether `axis` steps over exactly the elements of the axis `inner`.
static bool steps_over(const Layout *layout, int axis, int inner) {
    return layout->strides[axis] == sym_mul(layout->strides[inner], layout->shape.sizes[inner]);
}

bool layout_can_merge(const Layout *layout, int first, int end) {
    int inner = -1;
    for (int axis = end - 1; axis >= first; axis--) {
        if (sym_is(layout->shape.sizes[axis], 1)) {
            continue;
        }
        if (inner >= 0 && !steps_over(layout, axis, inner)) {
            return shape_is_empty(&layout->shape);
        }
        inner = axis;
    }
    return true;
}

bool layout_is_unit_stride(const Layout *layout, int axis) {
    return sym_is(layout->shape.sizes[axis], 1) || sym_is(layout->strides[axis], 1);
}

bool layout_is_dense(SymTable *syms, const Layout *layout) {
    Sym expected = sym_constant(syms, 1);
    for (int axis = layout->shape.rank - 1; axis >= 0; axis--) {
        Sym size = layout->shape.sizes[axis];
        if (!sym_is(size, 1) && layout->strides[axis] != expected) {
            return shape_is_empty(&layout->shape);
        }
        expected = sym_mul(expected, size);
    }
    return true;
}

bool layout_remove_repeats(SymTable *syms, Layout *layout) {
    bool dropped = false;
    for (int axis = 0; axis < layout->shape.rank; axis++) {
        Sym size = layout->shape.sizes[axis];
        // An empty view may have an empty source, with no element to keep.
        if (sym_is(layout->strides[axis], 0) && !sym_is(size, 1) && !sym_is(size, 0)) {
            layout->shape.sizes[axis] = sym_constant(syms, 1);
            dropped = true;
        }
    }
    return dropped;
}

// ---- Composition ----
//
// A flat index into the inner layout is a number with one digit for each run of axes that merge.
// The outer layout is linear in storage if each of its axes moves one digit, and no digit carries.

typedef struct Digit {
    Sym size;
    Sym stride; // in storage
    Sym place;  // what one step adds to the flat index
    Sym least;  // of the values that the outer layout gives it
    Sym greatest;
} Digit;

// From the innermost. There is at least one.
static int find_digits(SymTable *syms, const Layout *layout, Digit *digits) {
    Sym place = sym_constant(syms, 1);
    digits[0] = (Digit){.size = place, .stride = place, .place = place};
    int count = 0;
    int inner = -1;
    for (int axis = layout->shape.rank - 1; axis >= 0; axis--) {
        Sym size = layout->shape.sizes[axis];
        if (sym_is(size, 1)) {
            continue;
        }
        if (inner >= 0 && steps_over(layout, axis, inner)) {
            digits[count - 1].size = sym_mul(digits[count - 1].size, size);
        } else {
            digits[count++] =
                (Digit){.size = size, .stride = layout->strides[axis], .place = place};
        }
        place = sym_mul(place, size);
        inner = axis;
    }
    return count ? count : 1;
}

// Starts each digit at its share of a flat offset, and returns that offset in storage. Any split
// will do, since one that does not keep the digits in range is rejected later.
static Sym split_offset(SymTable *syms, Sym offset, Digit *digits, int count) {
    Sym stored = sym_constant(syms, 0);
    for (int i = count - 1; i >= 0; i--) {
        Digit *digit = &digits[i];
        Sym share = sym_constant(syms, 0);
        if (!sym_divide_exactly(offset, digit->place, &share) && sym_is_constant(offset, NULL) &&
            sym_is_constant(digit->place, NULL)) {
            share = sym_div(offset, digit->place);
        }
        digit->least = share;
        digit->greatest = share;
        offset = sym_sub(offset, sym_mul(share, digit->place));
        stored = sym_add(stored, sym_mul(share, digit->stride));
    }
    return stored;
}

// Such a product is never negative, although the bounds of a size like `n - 2` do not show it.
static bool is_product_of_sizes(Sym a, const Shape *shape) {
    for (int axis = 0; axis < shape->rank; axis++) {
        if (!sym_is_constant(shape->sizes[axis], NULL)) {
            (void)sym_divide_exactly(a, shape->sizes[axis], &a);
        }
    }
    return sym_lower_bound(a) >= 0;
}

// Gives an axis to the outermost digit that it moves in whole steps, and returns its stride in
// storage; NULL if its direction is unknown. The outermost digit has no range to keep track of.
static Sym assign_axis(const Layout *outer, int axis, Digit *digits, int count) {
    const Shape *shape = &outer->shape;
    Sym stride = outer->strides[axis];
    Sym step = stride;
    int i = count - 1;
    while (i > 0 && !sym_divide_exactly(stride, digits[i].place, &step)) {
        i--;
    }
    Digit *digit = &digits[i];
    if (i < count - 1) {
        Sym travel = sym_mul(step, sym_add_int(shape->sizes[axis], -1));
        if (sym_lower_bound(step) >= 0 || is_product_of_sizes(step, shape)) {
            digit->greatest = sym_add(digit->greatest, travel);
        } else if (sym_upper_bound(step) <= 0) {
            digit->least = sym_add(digit->least, travel);
        } else {
            return NULL;
        }
    }
    return sym_mul(step, digit->stride);
}

// A stride of zero promises an element to repeat. If an axis gets one from the inner layout, and
// none walks the outermost digit, then that digit may be empty with nothing left to show it.
static bool hides_emptiness(const Layout *outer, const Layout *composed, const Digit *outermost) {
    bool gains_zero = false;
    for (int axis = 0; axis < outer->shape.rank; axis++) {
        Sym step = NULL;
        if (sym_is(outer->shape.sizes[axis], 1) || sym_is(outer->strides[axis], 0)) {
            continue;
        }
        if (sym_divide_exactly(outer->strides[axis], outermost->place, &step)) {
            return false;
        }
        gains_zero |= sym_is(composed->strides[axis], 0);
    }
    return gains_zero && sym_lower_bound(outermost->size) < 1;
}

bool layout_compose(SymTable *syms, const Layout *inner, const Layout *outer, Layout *composed) {
    if (shape_is_empty(&inner->shape) || shape_is_empty(&outer->shape)) {
        *composed = layout_dense(syms, &outer->shape);
        return true;
    }
    Digit digits[MAX_RANK];
    int count = find_digits(syms, inner, digits);
    Sym zero = sym_constant(syms, 0);
    Layout result = {.shape = outer->shape};
    result.offset = sym_add(inner->offset, split_offset(syms, outer->offset, digits, count));
    for (int axis = 0; axis < outer->shape.rank; axis++) {
        bool moves = !sym_is(outer->shape.sizes[axis], 1);
        result.strides[axis] = moves ? assign_axis(outer, axis, digits, count) : zero;
        if (!result.strides[axis]) {
            return false;
        }
    }
    if (hides_emptiness(outer, &result, &digits[count - 1])) {
        return false;
    }
    for (int i = 0; i < count - 1; i++) {
        if (!sym_is(sym_less_equal(zero, digits[i].least), 1) ||
            !sym_is(sym_less(digits[i].greatest, digits[i].size), 1)) {
            return false;
        }
    }
    *composed = result;
    return true;
}

bool layout_reshape(SymTable *syms, const Layout *layout, const Shape *shape, Layout *reshaped) {
    Layout dense = layout_dense(syms, shape);
    return layout_compose(syms, layout, &dense, reshaped);
}

// An axis, not of size 1 and not in `taken`, that has this stride; or -1.
static int find_stride(const Layout *layout, Sym stride, AxisSet taken) {
    for (int axis = 0; axis < layout->shape.rank; axis++) {
        if (!((taken >> axis) & 1U) && layout->strides[axis] == stride &&
            !sym_is(layout->shape.sizes[axis], 1)) {
            return axis;
        }
    }
    return -1;
}

Layout layout_rename(SymTable *syms, const Layout *layout, const Shape *shape) {
    Layout renamed = *layout;
    renamed.shape = *shape;
    Sym old_stride = sym_constant(syms, 1);
    Sym new_stride = old_stride;
    AxisSet taken = 0;
    for (int axis; (axis = find_stride(layout, old_stride, taken)) >= 0;) {
        taken |= 1U << axis;
        renamed.strides[axis] = new_stride;
        old_stride = sym_mul(old_stride, layout->shape.sizes[axis]);
        new_stride = sym_mul(new_stride, shape->sizes[axis]);
    }
    return renamed;
}

// ---- Views ----

Layout view_layout(const Node *view) {
    Layout layout = {.shape = view->outputs[0].shape};
    for (int axis = 0; axis < layout.shape.rank; axis++) {
        layout.strides[axis] = view->params[axis];
    }
    layout.offset = view->params[layout.shape.rank];
    return layout;
}

Value view_source(SymTable *syms, Value x, Layout *layout) {
    if (x->node && x->node->primitive == PRIMITIVE_VIEW) {
        *layout = view_layout(x->node);
        return x->node->inputs[0];
    }
    *layout = layout_dense(syms, &x->shape);
    return x;
}

bool layout_is_rows(const Layout *layout) {
    int last = layout->shape.rank - 1;
    return layout_is_unit_stride(layout, last) && layout_can_merge(layout, 0, last);
}

bool layout_is_constant(const Layout *layout, Array *array, int64_t *offset) {
    array->rank = layout->shape.rank;
    bool constant =
        shape_is_constant(&layout->shape, array->sizes) && sym_is_constant(layout->offset, offset);
    for (int axis = 0; constant && axis < array->rank; axis++) {
        constant = sym_is_constant(layout->strides[axis], &array->strides[axis]);
    }
    return constant;
}
