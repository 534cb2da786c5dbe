// The "layout" pass: a node that reads a transposed view does its work in the order that the
// elements have in memory, and its result is viewed back.
//
// Convs are channels-last between two transposes. Moving the second one down the graph brings it to
// the next conv's first, where they cancel.
#include "ir/layout.h"
#include "opt/leader.h"
#include "opt/match.h"
#include "opt/passes.h"
#include "opt/strided.h"

static Value permute_value(Ir *ir, Value x, const AxisOrder *order) {
    Strided strided = strided_of(ir, x, order->rank);
    strided.layout = permute_layout(&strided.layout, order);
    return strided_build(ir, &strided);
}

// The builder gives a value sizes that it assumes equal to its own with a view. Strides cannot be
// composed with such a view, so the same renaming is applied to them.
static bool rename_sizes(Rewriter *r, const Node *view) {
    Ir *ir = r->ir;
    Value x = rewriter_value(r, view->inputs[0]);
    Layout layout = view_layout(view);
    if (!is_primitive(x, PRIMITIVE_VIEW) || !rewriter_shapes_agree(r, &x->shape, &layout.shape) ||
        !is_dense_from_start(ir, &layout)) {
        return false;
    }
    Strided renamed = strided_of(ir, x, x->shape.rank);
    renamed.layout = layout_rename(ir->syms, &renamed.layout, &layout.shape);
    return rewriter_replace(r, view, strided_build(ir, &renamed));
}

static AxisSet permute_axis_set(AxisSet axes, const AxisOrder *order) {
    AxisSet permuted = 0;
    for (int i = 0; i < order->rank; i++) {
        permuted |= ((axes >> order->axes[i]) & 1) << i;
    }
    return permuted;
}

static void permute_attributes(Draft *draft, const AxisOrder *order) {
    Attributes *attributes = &draft->attributes;
    AxisOrder inverse = order_inverse(order);
    switch (draft->model->primitive) {
    case PRIMITIVE_PAD:
        for (int i = 0; i < order->rank; i++) {
            draft->params[i] = draft->model->params[order->axes[i]];
        }
        break;
    case PRIMITIVE_REDUCE:
        attributes->reduce.axes = permute_axis_set(attributes->reduce.axes, order);
        break;
    case PRIMITIVE_NORM:
        attributes->norm.axes = permute_axis_set(attributes->norm.axes, order);
        break;
    case PRIMITIVE_SOFTMAX:
        attributes->softmax.axis = inverse.axes[attributes->softmax.axis];
        break;
    default:
        attributes->axis = inverse.axes[attributes->axis];
        break;
    }
}

// Builds the draft with its first `count` operands in `order` and its output in `output_order`.
static Value build_permuted(Rewriter *r, Draft draft, int count, const AxisOrder *order,
                            const AxisOrder *output_order) {
    for (int i = 0; i < count; i++) {
        if (draft.inputs[i]) {
            draft.inputs[i] = permute_value(r->ir, draft.inputs[i], order);
        }
    }
    Shape shape = draft.shape;
    draft.shape = permute_shape(&shape, output_order);
    permute_attributes(&draft, order);
    return view_back(r->ir, rewriter_build(r, &draft), &shape, output_order);
}

static bool permute_node(Rewriter *r, const Node *node, int count, const AxisOrder *order,
                         const AxisOrder *output_order) {
    Value result = build_permuted(r, rewriter_draft(r, node), count, order, output_order);
    return rewriter_replace(r, node, result);
}

// False if the leader among the first `count` operands is in order already.
static bool find_order(Rewriter *r, const Node *node, int count, AxisOrder *order) {
    Strided leader;
    if (!find_leader(r, node, count, &leader)) {
        return false;
    }
    *order = physical_order(&leader);
    return !order_is_identity(order);
}

static bool keeps_last_axis(const AxisOrder *order) {
    return order->axes[order->rank - 1] == order->rank - 1;
}

static bool has_dense_part(const Rewriter *r, const Node *concat) {
    for (int i = 0; i < concat->input_count; i++) {
        Value part = rewriter_value(r, concat->inputs[i]);
        Strided strided = strided_of(r->ir, part, part->shape.rank);
        bool is_piece_of_input = is_primitive(strided.source, PRIMITIVE_INPUT) &&
                                 layout_is_dense(r->ir->syms, &strided.layout);
        if (is_piece_of_input || (!is_primitive(part, PRIMITIVE_VIEW) && !is_constant(part))) {
            return true;
        }
    }
    return false;
}

// A concat copies its views anyway. So it stays as it is where its result must be in that order,
// and where it only moves whole rows beside a part that is in order, as for a key-value cache.
static bool permute_concat(Rewriter *r, const Node *node) {
    AxisOrder order;
    bool is_output = !r->last_readers[node->outputs[0].id];
    if (is_output || !find_order(r, node, node->input_count, &order) ||
        (keeps_last_axis(&order) && has_dense_part(r, node))) {
        return false;
    }
    return permute_node(r, node, node->input_count, &order, &order);
}

// The indexed axes must stay together; the indices' axes take their place in the output.
static bool permute_gather(Rewriter *r, const Node *node) {
    AxisOrder order;
    if (!find_order(r, node, 1, &order)) {
        return false;
    }
    int first = node->attributes.axis;
    int indexed = node->input_count - 1;
    int index_rank = node->inputs[1]->shape.rank;
    AxisOrder inverse = order_inverse(&order);
    for (int i = 1; i < indexed; i++) {
        if (inverse.axes[first + i] != inverse.axes[first] + i) {
            return false;
        }
    }
    AxisOrder output = {0};
    for (int i = 0; i < order.rank; i++) {
        int axis = order.axes[i];
        if (axis < first) {
            output.axes[output.rank++] = axis;
        } else if (axis >= first + indexed) {
            output.axes[output.rank++] = axis - indexed + index_rank;
        }
        for (int j = 0; axis == first && j < index_rank; j++) {
            output.axes[output.rank++] = first + j;
        }
    }
    return permute_node(r, node, 1, &order, &output);
}

static bool is_last_axis(AxisSet axes, int rank) {
    return rank > 0 && axes == (AxisSet)1 << (rank - 1);
}

// A softmax or norm of whole rows stays one: that is its fast form, and a matmul usually follows.
// The exception is a norm of each of a conv's channels, which another conv usually follows.
static bool permute_normalization(Rewriter *r, const Node *node, AxisSet axes) {
    AxisOrder order;
    if (!find_order(r, node, 1, &order)) {
        return false;
    }
    Value source = strided_of(r->ir, rewriter_value(r, node->inputs[0]), order.rank).source;
    bool follows_conv = node->primitive == PRIMITIVE_NORM && is_primitive(source, PRIMITIVE_CONV) &&
                        order.axes[order.rank - 1] == 1 && order.rank == 3;
    return (!is_last_axis(axes, order.rank) || keeps_last_axis(&order) || follows_conv) &&
           permute_node(r, node, node->input_count, &order, &order);
}

// `shape` with its last axis split into the trailing axes of `finer`, as many as fit.
static Shape split_last_axis(const Shape *shape, const Shape *finer) {
    Shape split = *shape;
    Sym *rest = &split.sizes[shape->rank - 1];
    int first = finer->rank;
    while (first > 0 && shape->rank + finer->rank - first < MAX_RANK &&
           sym_divide_exactly(*rest, finer->sizes[first - 1], rest)) {
        first--;
    }
    for (int axis = first; axis < finer->rank; axis++) {
        split.sizes[split.rank++] = finer->sizes[axis];
    }
    return split;
}

// A group norm reads rows that only a copy can form. It can as well read the axes that were merged
// into them.
static bool unmerge_norm(Rewriter *r, const Node *node) {
    Ir *ir = r->ir;
    const Shape *shape = &node->outputs[0].shape;
    Value x = rewriter_value(r, node->inputs[0]);
    Strided rows = strided_of(ir, x, shape->rank);
    if (!is_primitive(rows.source, PRIMITIVE_VIEW) ||
        !is_last_axis(node->attributes.norm.axes, shape->rank)) {
        return false;
    }
    Draft norm = rewriter_draft(r, node);
    norm.shape = split_last_axis(shape, &rows.source->shape);
    norm.inputs[0] = ir_reshape(ir, x, &norm.shape);
    Strided unmerged = strided_of(ir, norm.inputs[0], norm.shape.rank);
    if (is_primitive(unmerged.source, PRIMITIVE_VIEW)) {
        return false;
    }
    for (int axis = shape->rank; axis < norm.shape.rank; axis++) {
        norm.attributes.norm.axes |= (AxisSet)1 << axis;
        for (int i = 1; i < norm.input_count; i++) {
            Value parameter = norm.inputs[i];
            if (parameter && parameter->shape.rank > 0 && !sym_is(ir_size(ir, parameter, -1), 1)) {
                return false;
            }
            norm.inputs[i] = parameter ? ir_unsqueeze(ir, parameter, -1) : NULL;
        }
    }
    AxisOrder order = physical_order(&unmerged);
    Value result = build_permuted(r, norm, norm.input_count, &order, &order);
    return rewriter_replace(r, node, ir_reshape(ir, result, shape));
}

bool layout_rule(Rewriter *r, const Node *node) {
    AxisOrder order;
    switch (node->primitive) {
    case PRIMITIVE_VIEW:
        return rename_sizes(r, node) || regroup_rule(r, node);
    case PRIMITIVE_MAP:
        return layout_map_rule(r, node);
    case PRIMITIVE_CONCAT:
        return permute_concat(r, node);
    case PRIMITIVE_GATHER:
        return permute_gather(r, node);
    case PRIMITIVE_SOFTMAX:
        return permute_normalization(r, node, (AxisSet)1 << node->attributes.softmax.axis);
    case PRIMITIVE_NORM:
        return unmerge_norm(r, node) || permute_normalization(r, node, node->attributes.norm.axes);
    case PRIMITIVE_PAD:
    case PRIMITIVE_REDUCE:
    case PRIMITIVE_RESAMPLE:
        return find_order(r, node, 1, &order) && permute_node(r, node, 1, &order, &order);
    default:
        return false;
    }
}
