// Part of the "layout" pass: a map works in its leader's order. It moves above a reshape too, so
// that it directly follows the node that it may be fused with.
#include "ir/layout.h"
#include "opt/leader.h"
#include "opt/passes.h"

// Expresses an operand of a map of shape `from` for the same map under the shape `to`.
static bool reshape_operand(Ir *ir, Layout *layout, const Shape *from, const Shape *to) {
    Layout repeated = *layout;
    repeated.shape = *from;
    for (int axis = 0; axis < from->rank; axis++) {
        if (sym_is(layout->shape.sizes[axis], 1)) {
            repeated.strides[axis] = ir_int(ir, 0);
        } else if (layout->shape.sizes[axis] != from->sizes[axis]) {
            return false;
        }
    }
    if (!layout_reshape(ir->syms, &repeated, to, layout)) {
        return false;
    }
    layout_remove_repeats(ir->syms, layout);
    return true;
}

// The same, where the two shapes are assumed to be equal.
static void rename_operand(Ir *ir, Layout *layout, const Shape *from, const Shape *to) {
    Shape renamed = layout->shape;
    for (int axis = 0; axis < from->rank; axis++) {
        if (renamed.sizes[axis] == from->sizes[axis]) {
            renamed.sizes[axis] = to->sizes[axis];
        }
    }
    *layout = layout_rename(ir->syms, layout, &renamed);
}

// Gives a map the shape of its leader's source, if every operand can follow without a copy.
static bool adopt_source_shape(Rewriter *r, const Strided *leader, Strided *operands, int count,
                               Shape *shape) {
    Ir *ir = r->ir;
    const Shape *target = &leader->source->shape;
    bool renames =
        rewriter_shapes_agree(r, shape, target) && is_dense_from_start(ir, &leader->layout);
    if (shape_equal(shape, target) || !shape_equal(shape, &leader->layout.shape) ||
        (!renames && !is_reshape_of_source(ir, leader))) {
        return false;
    }
    Layout reshaped[PROGRAM_MAX_INPUTS];
    for (int i = 0; i < count; i++) {
        reshaped[i] = operands[i].layout;
        if (renames) {
            rename_operand(ir, &reshaped[i], shape, target);
        } else if (!reshape_operand(ir, &reshaped[i], shape, target)) {
            return false;
        }
    }
    for (int i = 0; i < count; i++) {
        operands[i].layout = reshaped[i];
    }
    *shape = *target;
    return true;
}

bool layout_map_rule(Rewriter *r, const Node *node) {
    Ir *ir = r->ir;
    Strided leader;
    if (!find_leader(r, node, node->input_count, &leader)) {
        return false;
    }
    AxisOrder order = physical_order(&leader);
    leader.layout = permute_layout(&leader.layout, &order);
    Draft map = rewriter_draft(r, node);
    map.shape = permute_shape(&map.shape, &order);
    Strided operands[PROGRAM_MAX_INPUTS];
    for (int i = 0; i < node->input_count; i++) {
        operands[i] = strided_of(ir, map.inputs[i], order.rank);
        operands[i].layout = permute_layout(&operands[i].layout, &order);
    }
    if (!adopt_source_shape(r, &leader, operands, node->input_count, &map.shape) &&
        order_is_identity(&order)) {
        return false;
    }
    for (int i = 0; i < node->input_count; i++) {
        if (map.inputs[i]->shape.rank > 0) {
            map.inputs[i] = strided_build(ir, &operands[i]);
        }
    }
    Value result = rewriter_build(r, &map);
    return rewriter_replace(r, node, view_back(ir, result, &node->outputs[0].shape, &order));
}
