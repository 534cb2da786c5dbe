// The "layout" pass: a node that reads a transposed view does its work in the order that the
// elements have in memory, and its result is viewed back.
//
// Convs are channels-last between two transposes. Moving the second one down the graph brings it to
// the next conv's first, where they cancel. Maps move above reshapes too, so that they directly
// follow the node that they may be fused with.
#include "ir/layout.h"
#include "opt/match.h"
#include "opt/passes.h"
#include "opt/strided.h"

static Value permute_value(Ir *ir, Value x, const AxisOrder *order) {
    Strided strided = strided_of(ir, x, order->rank);
    strided.layout = permute_layout(&strided.layout, order);
    return strided_build(ir, &strided);
}

// The value of `shape` whose elements x holds with the axes in `order`.
static Value view_back(Ir *ir, Value x, const Shape *shape, const AxisOrder *order) {
    Shape permuted = permute_shape(shape, order);
    Layout dense = layout_dense(ir->syms, &permuted);
    AxisOrder inverse = order_inverse(order);
    Layout back = permute_layout(&dense, &inverse);
    return ir_view(ir, x, &back);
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

// ---- Whose order to follow ----

// How much is gained by following the order of a source.
typedef enum Claim {
    CLAIM_CONSTANT,
    CLAIM_INPUT,
    CLAIM_SHARED,
    CLAIM_PRIVATE, // has no other reader, so it may be fused
    CLAIM_PRODUCT, // a map that follows it directly may join its epilogue
    CLAIM_COUNT,
} Claim;

static Claim source_claim(Value source, bool is_private) {
    switch (source->node->primitive) {
    case PRIMITIVE_CONST:
        return CLAIM_CONSTANT;
    case PRIMITIVE_INPUT:
        return CLAIM_INPUT;
    default:
        if (is_private && has_epilogue(source->node->primitive)) {
            return CLAIM_PRODUCT;
        }
        return is_private ? CLAIM_PRIVATE : CLAIM_SHARED;
    }
}

// An operand that varies along more axes says more about the order. Constants follow the others.
static int operand_priority(const Strided *x, bool is_private) {
    Claim claim = source_claim(x->source, is_private);
    int varying = 0;
    for (int axis = 0; claim != CLAIM_CONSTANT && axis < x->layout.shape.rank; axis++) {
        varying += axis_varies(&x->layout, axis);
    }
    return varying * CLAIM_COUNT + (int)claim;
}

// Whether x is a view, or is seen under a higher rank.
static bool is_rearranged(Value x, int rank) {
    return is_primitive(x, PRIMITIVE_VIEW) || (x->shape.rank < rank && !is_constant(x));
}

// Finds the operand among the node's first `count` whose order to follow. False if the node already
// works in that operand's shape and order.
static bool find_leader(Rewriter *r, const Node *node, int count, Strided *leader) {
    int rank = (node->primitive == PRIMITIVE_MAP ? node->outputs : node->inputs[0])->shape.rank;
    bool has_choice = false;
    for (int i = 0; i < count; i++) {
        has_choice |= is_rearranged(rewriter_value(r, node->inputs[i]), rank);
    }
    int best = CLAIM_CONSTANT;
    bool differs = false;
    for (int i = 0; has_choice && i < count; i++) {
        Value x = rewriter_value(r, node->inputs[i]);
        Strided candidate = strided_of(r->ir, x, rank);
        int priority = operand_priority(&candidate, has_one_reader(r, node->inputs[i]));
        if (priority > best) {
            best = priority;
            *leader = candidate;
            differs = is_rearranged(x, rank);
        }
    }
    return differs;
}

// ---- Maps ----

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
    remove_repeats(ir, layout);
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

static bool permute_map(Rewriter *r, const Node *node) {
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

// ---- Nodes with axes ----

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
        return permute_map(r, node);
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
