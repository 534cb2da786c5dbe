// NumPy's broadcasting, for sizes that may turn out to be 1.
#include "ir/internal.h"

// Whether two different symbolic sizes are taken to be equal; see IrSettings.assumes.
static bool assumes_equal(Ir *ir, Sym a, Sym b) {
    return ir->settings.assumes && !sym_is_constant(a, NULL) && !sym_is_constant(b, NULL) &&
           ir_assume(ir, sym_equal(a, b));
}

static Sym is_one(Ir *ir, Sym size) {
    return sym_equal(size, ir_int(ir, 1));
}

static void require_compatible(Ir *ir, Sym truth, Sym a, Sym b, int axis) {
    if (sym_is(truth, 0)) {
        ir_fail(ir, "sizes do not broadcast: %s and %s on axis %d", ir_sym_text(ir, a),
                ir_sym_text(ir, b), axis);
    } else if (!sym_is(truth, 1)) {
        const char *message = text_format(ir->arena, "sizes do not broadcast on axis %d", axis);
        ir_require(ir, truth, message, a, b);
    }
}

static Sym broadcast_sizes(Ir *ir, Sym a, Sym b, int axis) {
    if (a == b || sym_is(a, 1) || sym_is(b, 1)) {
        return sym_is(a, 1) ? b : a;
    }
    Sym simpler = is_simpler(a, b) ? a : b;
    Sym other = simpler == a ? b : a;
    if (assumes_equal(ir, a, b)) {
        return simpler;
    }
    Sym either_is_one = sym_max(is_one(ir, a), is_one(ir, b));
    require_compatible(ir, sym_max(sym_equal(a, b), either_is_one), a, b, axis);
    // Sizes that are compatible broadcast to the same in either order.
    Sym forward = sym_broadcast(simpler, other);
    return forward != simpler && sym_broadcast(other, simpler) == other ? other : forward;
}

Shape ir_broadcast_shapes(Ir *ir, const Shape *a, const Shape *b) {
    Shape result = a->rank >= b->rank ? *a : *b;
    int shared = (int)min_i64(a->rank, b->rank);
    for (int back = shared; back > 0; back--) {
        int axis = result.rank - back;
        result.sizes[axis] =
            broadcast_sizes(ir, a->sizes[a->rank - back], b->sizes[b->rank - back], axis);
    }
    return result;
}

void ir_require_broadcast(Ir *ir, const Shape *from, const Shape *to) {
    if (from->rank > to->rank) {
        ir_fail(ir, "rank %d does not broadcast to rank %d", from->rank, to->rank);
        return;
    }
    int added = to->rank - from->rank;
    for (int axis = added; axis < to->rank; axis++) {
        Sym size = from->sizes[axis - added];
        Sym truth = sym_max(sym_equal(size, to->sizes[axis]), is_one(ir, size));
        require_compatible(ir, truth, size, to->sizes[axis], axis);
    }
}

Value ir_adopt_sizes(Ir *ir, Value x, const Shape *shape) {
    if (!x || HALTS(ir, x)) {
        return x;
    }
    Shape adopted = x->shape;
    for (int back = (int)min_i64(adopted.rank, shape->rank); back > 0; back--) {
        Sym *size = &adopted.sizes[adopted.rank - back];
        Sym wanted = shape->sizes[shape->rank - back];
        if (*size != wanted && is_simpler(wanted, *size) && assumes_equal(ir, *size, wanted)) {
            *size = wanted;
        }
    }
    if (shape_equal(&adopted, &x->shape)) {
        return x;
    }
    Layout layout;
    Value source = view_source(ir->syms, x, &layout);
    layout = layout_rename(ir->syms, &layout, &adopted);
    return ir_view(ir, source, &layout);
}

Value ir_expand(Ir *ir, Value x, const Shape *shape) {
    if (HALTS(ir, x)) {
        return ir->poison;
    }
    ir_require_sizes(ir, shape);
    int added = shape->rank - x->shape.rank;
    Shape assumed = x->shape;
    for (int axis = 0; added >= 0 && axis < assumed.rank; axis++) {
        if (assumes_equal(ir, assumed.sizes[axis], shape->sizes[added + axis])) {
            assumed.sizes[axis] = shape->sizes[added + axis];
        }
    }
    ir_require_broadcast(ir, &assumed, shape);
    if (ir->stopped) {
        return ir->poison;
    }
    Layout from;
    Value source = view_source(ir->syms, x, &from);
    from = layout_rename(ir->syms, &from, &assumed);
    Layout layout = {.shape = *shape, .offset = from.offset};
    for (int axis = 0; axis < shape->rank; axis++) {
        layout.strides[axis] = ir_int(ir, 0);
        if (axis >= added) {
            Sym size = assumed.sizes[axis - added];
            Sym moves = size == shape->sizes[axis] ? ir_int(ir, 1) : sym_less(ir_int(ir, 1), size);
            layout.strides[axis] = sym_mul(from.strides[axis - added], moves);
        }
    }
    return ir_view(ir, source, &layout);
}
