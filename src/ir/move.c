// Movement that copies: concat, pad, gather and scatter.
#include "ir/internal.h"

// ---- Concat ----

// Extends `shape` along `axis` by another part's shape.
static void join_shapes(Ir *ir, Shape *shape, const Shape *part, int axis) {
    if (part->rank != shape->rank) {
        ir_fail(ir, "ranks differ: %d and %d", shape->rank, part->rank);
        return;
    }
    for (int i = 0; i < shape->rank; i++) {
        if (i == axis) {
            shape->sizes[i] = sym_add(shape->sizes[i], part->sizes[i]);
            if (sym_is_constant(shape->sizes[i], NULL)) {
                ir_require_size(ir, shape->sizes[i], "the joined size is too large");
            }
        } else if (shape->sizes[i] != part->sizes[i]) {
            const char *message = text_format(ir->arena, "sizes differ on axis %d", i);
            shape->sizes[i] = ir_require_equal(ir, shape->sizes[i], part->sizes[i], message);
        }
    }
}

Value ir_concat(Ir *ir, const Value *parts, int count, int axis) {
    if (count == 0) {
        return ir_fail(ir, "there is nothing to join");
    }
    if (ir_halts(ir, parts, count) || !ir_resolve_axis(ir, parts[0], &axis)) {
        return ir->poison;
    }
    Shape shape = parts[0]->shape;
    shape.sizes[axis] = ir_int(ir, 0);
    Value *kept = NEW_ARRAY(ir->arena, Value, count);
    int kept_count = 0;
    for (int i = 0; i < count; i++) {
        join_shapes(ir, &shape, &parts[i]->shape, axis);
        if (!ir_require_same_type(ir, parts[0], parts[i])) {
            return ir->poison;
        }
        if (!sym_is(parts[i]->shape.sizes[axis], 0)) {
            kept[kept_count++] = parts[i];
        }
    }
    if (kept_count <= 1) {
        return kept_count ? kept[0] : parts[0];
    }
    Attributes attributes;
    attributes_clear(&attributes);
    attributes.axis = axis;
    NodeSpec spec = {PRIMITIVE_CONCAT, kept, kept_count, .attributes = &attributes};
    return ir_add_single(ir, spec, parts[0]->dtype, &shape);
}

// ---- Pad ----

static void require_moderate(Ir *ir, Sym amount) {
    if (sym_is_constant(amount, NULL) || sym_depends_on_elements(amount)) {
        Sym truth = sym_min(sym_less_equal(ir_int(ir, -SYM_MAX_SIZE), amount),
                            sym_less_equal(amount, ir_int(ir, SYM_MAX_SIZE)));
        ir_require(ir, truth, "a pad is too large", amount, NULL);
    }
}

// Removes what negative amounts do. One side may remove more than there is, if the other adds it.
static Value crop(Ir *ir, Value x, int axis, Sym before, Sym after) {
    Sym zero = ir_int(ir, 0);
    Sym start = sym_max(sym_sub(zero, before), zero);
    Sym removed = sym_add(start, sym_max(sym_sub(zero, after), zero));
    if (sym_is(removed, 0)) {
        return x;
    }
    Sym size = x->shape.sizes[axis];
    Sym kept = sym_max(sym_sub(size, removed), zero);
    return ir_slice(ir, x, axis, sym_min(start, size), kept, ir_int(ir, 1));
}

static Value scalar_fill(Ir *ir, Value x, Value fill) {
    if (!ir_require_same_type(ir, x, fill) || !fill) {
        return NULL;
    }
    ir_require_equal(ir, shape_count(ir->syms, &fill->shape), ir_int(ir, 1),
                     "the value to pad with is not a single element");
    return ir_reshape(ir, fill, &(Shape){0});
}

Value ir_pad(Ir *ir, Value x, const Sym *before, const Sym *after, PadMode mode, Value fill) {
    if (HALTS(ir, x, fill)) {
        return ir->poison;
    }
    Sym zero = ir_int(ir, 0);
    Shape shape = x->shape;
    Sym params[MAX_RANK];
    for (int axis = 0; axis < shape.rank && !ir->stopped; axis++) {
        require_moderate(ir, before[axis]);
        require_moderate(ir, after[axis]);
        Sym size = sym_add(shape.sizes[axis], sym_add(before[axis], after[axis]));
        ir_require_size(ir, size, "a padded size is negative or too large");
        shape.sizes[axis] = size;
        x = crop(ir, x, axis, before[axis], after[axis]);
        Sym kept = x->shape.sizes[axis];
        params[axis] = sym_max(before[axis], zero);
        if (sym_lower_bound(after[axis]) < 0) {
            params[axis] = sym_min(params[axis], sym_sub(size, kept));
        }
        if (mode != PAD_CONSTANT && size != kept) {
            ir_require(ir, sym_max(sym_less(zero, kept), sym_equal(size, zero)),
                       "an empty axis can be padded only with a constant", NULL, NULL);
        }
    }
    const Value inputs[] = {x, mode == PAD_CONSTANT ? scalar_fill(ir, x, fill) : NULL};
    if (ir->stopped) {
        return ir->poison;
    }
    if (shape_equal(&shape, &x->shape)) {
        return x;
    }
    Attributes attributes;
    attributes_clear(&attributes);
    attributes.pad_mode = mode;
    NodeSpec spec = {PRIMITIVE_PAD, inputs,     COUNT_OF(inputs),
                     params,        shape.rank, .attributes = &attributes};
    return ir_add_single(ir, spec, x->dtype, &shape);
}

// ---- Gather and scatter ----

// Gives the indices one shape, in `spread`, and returns the shape that a gather by them has.
static Shape prepare_indices(Ir *ir, Value x, int axis, const Value *indices, int count,
                             Value *spread) {
    Shape gathered = {0};
    if (count < 1 || count > x->shape.rank - axis) {
        ir_fail(ir, "%d indices do not suit the %d axes that they select from", count,
                x->shape.rank - axis);
        return gathered;
    }
    Shape common = {0};
    for (int i = 0; i < count; i++) {
        if (!dtype_is_integer(indices[i]->dtype)) {
            ir_fail(ir, "indices must be integers, not %s", dtype_name(indices[i]->dtype));
        }
        common = ir_broadcast_shapes(ir, &common, &indices[i]->shape);
    }
    for (int i = 0; i < count; i++) {
        DType dtype = indices[i]->dtype == TALLOW_INT32 ? TALLOW_INT32 : TALLOW_INT64;
        spread[i] = ir_expand(ir, ir_cast(ir, indices[i], dtype), &common);
    }
    gathered = x->shape;
    gathered.rank = axis;
    for (int i = 0; i < common.rank; i++) {
        ir_append_size(ir, &gathered, common.sizes[i]);
    }
    for (int i = axis + count; i < x->shape.rank; i++) {
        ir_append_size(ir, &gathered, x->shape.sizes[i]);
    }
    return gathered;
}

// An index that is an element of an input, such as a token, changes too often to be a view's
// offset.
static bool is_one_known_index(Ir *ir, Value index) {
    return index->contents && sym_is(shape_count(ir->syms, &index->shape), 1) &&
           !sym_depends_on_elements(index->contents[0]);
}

static Value gather_one(Ir *ir, Value x, int axis, Value index) {
    Sym size = x->shape.sizes[axis];
    Sym place = index->contents[0];
    ir_require_index(ir, place, sym_mul_int(size, -1), size);
    place = sym_select(sym_less(place, ir_int(ir, 0)), sym_add(place, size), place);
    Value picked = ir_slice(ir, x, axis, place, ir_int(ir, 1), ir_int(ir, 1));
    if (index->shape.rank == 0) {
        return ir_squeeze(ir, picked, axis);
    }
    for (int i = 1; i < index->shape.rank; i++) {
        picked = ir_unsqueeze(ir, picked, axis);
    }
    return picked;
}

Value ir_gather(Ir *ir, Value x, int axis, const Value *indices, int count) {
    if (ir_halts(ir, indices, count) || !ir_resolve_axis(ir, x, &axis)) {
        return ir->poison;
    }
    Value inputs[1 + MAX_RANK] = {x};
    Shape shape = prepare_indices(ir, x, axis, indices, count, &inputs[1]);
    if (ir->stopped) {
        return ir->poison;
    }
    if (count == 1 && is_one_known_index(ir, inputs[1])) {
        return gather_one(ir, x, axis, inputs[1]);
    }
    Attributes attributes;
    attributes_clear(&attributes);
    attributes.axis = axis;
    NodeSpec spec = {PRIMITIVE_GATHER, inputs, 1 + count, .attributes = &attributes};
    return ir_add_single(ir, spec, x->dtype, &shape);
}

Value ir_scatter(Ir *ir, Value x, int axis, const Value *indices, int count, Value updates,
                 const ScalarOp *combine) {
    if (ir_halts(ir, indices, count) || HALTS(ir, updates) || !ir_resolve_axis(ir, x, &axis)) {
        return ir->poison;
    }
    Value inputs[2 + MAX_RANK] = {x, updates};
    Shape shape = prepare_indices(ir, x, axis, indices, count, &inputs[2]);
    ir_require_shape(ir, updates, &shape, "the updates");
    if (!ir_require_same_type(ir, x, updates)) {
        return ir->poison;
    }
    if (combine && x->dtype == TALLOW_STRING) {
        return ir_fail(ir, "%s is not defined for string", scalar_op_info(*combine)->name);
    }
    Attributes attributes;
    attributes_clear(&attributes);
    attributes.scatter.axis = axis;
    if (combine) {
        attributes.scatter.combines = true;
        attributes.scatter.op = *combine;
    }
    NodeSpec spec = {PRIMITIVE_SCATTER, inputs, 2 + count, .attributes = &attributes};
    return ir_add_single(ir, spec, x->dtype, &x->shape);
}
