// The "simplify" pass: local rewrites that leave every element exactly as it was.
#include <math.h>
#include <string.h>

#include "ir/layout.h"
#include "opt/match.h"
#include "opt/passes.h"
#include "opt/strided.h"

// ---- Identities ----

// Whether `op` with this number on the right returns its left operand. For floats, x + 0 does not:
// it turns -0 into 0.
static bool is_right_identity(ScalarOp op, Value number) {
    double element = 0;
    if (!match_uniform(number, &element)) {
        return false;
    }
    bool is_integer = dtype_is_integer(number->dtype);
    switch (op) {
    case SCALAR_MUL:
    case SCALAR_DIV:
        return element == 1;
    case SCALAR_ADD:
        return element == 0 && (is_integer || signbit(element));
    case SCALAR_SUB:
        return element == 0 && !signbit(element);
    default:
        return false;
    }
}

static bool remove_identity(Rewriter *r, const Node *node) {
    Value y = node->outputs;
    ScalarOp op = single_op(y);
    if (op == SCALAR_OP_COUNT || node->input_count != 2) {
        return false;
    }
    int sides = op == SCALAR_MUL || op == SCALAR_ADD ? 2 : 1;
    for (int side = 0; side < sides; side++) {
        Value x = operand(y, side);
        if (is_right_identity(op, operand(y, 1 - side)) && shape_equal(&x->shape, &y->shape)) {
            return rewriter_replace(r, node, rewriter_value(r, x));
        }
    }
    return false;
}

static bool survives_round_trip(DType dtype, DType through) {
    if (dtype == TALLOW_BOOL) {
        return true;
    }
    // float16 is wider than the float8 types, but lacks the range of some.
    return dtype_is_float(dtype) == dtype_is_float(through) && through != TALLOW_FLOAT16 &&
           dtype_size(through) > dtype_size(dtype);
}

static bool cancel_casts(Rewriter *r, const Node *node) {
    Value y = node->outputs;
    if (single_op(y) != SCALAR_CAST || single_op(operand(y, 0)) != SCALAR_CAST) {
        return false;
    }
    Value middle = operand(y, 0);
    Value x = operand(middle, 0);
    return x->dtype == y->dtype && survives_round_trip(x->dtype, middle->dtype) &&
           rewriter_replace(r, node, rewriter_value(r, x));
}

// ---- Broadcast operands ----

static bool any_input_spans(const Draft *map, int axis) {
    for (int i = 0; i < map->input_count; i++) {
        const Shape *shape = &map->inputs[i]->shape;
        int own_axis = axis - (map->shape.rank - shape->rank);
        if (own_axis >= 0 && !sym_is(shape->sizes[own_axis], 1)) {
            return true;
        }
    }
    return false;
}

static bool shrink_operands(Rewriter *r, const Node *node) {
    Value smaller[PROGRAM_MAX_INPUTS];
    bool shrinks = false;
    for (int i = 0; i < node->input_count; i++) {
        Value x = rewriter_value(r, node->inputs[i]);
        smaller[i] = ir_without_repeats(r->ir, x);
        shrinks |= smaller[i] != x;
    }
    if (!shrinks) {
        return false;
    }
    Draft map = rewriter_draft(r, node);
    memcpy((void *)map.inputs, (const void *)smaller, (size_t)node->input_count * sizeof(Value));
    for (int axis = 0; axis < map.shape.rank; axis++) {
        if (!any_input_spans(&map, axis)) {
            map.shape.sizes[axis] = ir_int(r->ir, 1);
        }
    }
    Value result = rewriter_build(r, &map);
    return rewriter_replace(r, node, ir_expand(r->ir, result, &node->outputs[0].shape));
}

// ---- Padding ----

static bool pads_with_zeros(Value x) {
    if (!is_primitive(x, PRIMITIVE_PAD) || x->node->attributes.pad_mode != PAD_CONSTANT) {
        return false;
    }
    Value fill = x->node->input_count > 1 ? operand(x, 1) : NULL;
    return !fill || is_uniform(fill, 0);
}

// Whether x is a transpose of a zero pad. Axis i of x is then axis `order->axes[i]` of the pad.
static bool match_zero_pad(Ir *ir, Value x, Value *pad, AxisOrder *order) {
    Strided strided = strided_of(ir, x, x->shape.rank);
    *pad = strided.source;
    if (!pads_with_zeros(*pad)) {
        return false;
    }
    AxisOrder physical = physical_order(&strided);
    *order = order_inverse(&physical);
    strided.layout = permute_layout(&strided.layout, &physical);
    return shape_equal(&strided.layout.shape, &(*pad)->shape) && is_reshape_of_source(ir, &strided);
}

static bool absorb_padding(Rewriter *r, const Node *node) {
    Value pad = NULL;
    AxisOrder order;
    if (!match_zero_pad(r->ir, rewriter_value(r, node->inputs[0]), &pad, &order)) {
        return false;
    }
    Value x = operand(pad, 0);
    int batch = order.axes[0];
    int channels = order.axes[order.rank - 1];
    if (pad->shape.sizes[batch] != x->shape.sizes[batch] ||
        pad->shape.sizes[channels] != x->shape.sizes[channels]) {
        return false;
    }
    Draft conv = rewriter_draft(r, node);
    int spatial_rank = node->attributes.product.window.rank;
    for (int i = 0; i < spatial_rank; i++) {
        int axis = order.axes[1 + i];
        Sym before = pad->node->params[axis];
        Sym after = sym_sub(sym_sub(pad->shape.sizes[axis], x->shape.sizes[axis]), before);
        conv.params[i] = sym_add(conv.params[i], before);
        conv.params[spatial_rank + i] = sym_add(conv.params[spatial_rank + i], after);
    }
    conv.inputs[0] = ir_transpose(r->ir, x, order.axes);
    Value result = rewriter_build(r, &conv);
    ir_add_origins(r->ir, result, pad->node);
    return rewriter_replace(r, node, result);
}

// ---- Slices that meet again ----

Value join_slices(Ir *ir, Value first, Value second, int axis) {
    if (!is_primitive(first, PRIMITIVE_VIEW) || !is_primitive(second, PRIMITIVE_VIEW) ||
        operand(first, 0) != operand(second, 0)) {
        return NULL;
    }
    Layout joined = view_layout(first->node);
    Layout next = view_layout(second->node);
    Sym length = joined.shape.sizes[axis];
    if (sym_is(length, 1)) {
        joined.strides[axis] = sym_sub(next.offset, joined.offset);
    }
    for (int i = 0; i < joined.shape.rank; i++) {
        if (joined.strides[i] != next.strides[i] && !sym_is(next.shape.sizes[i], 1)) {
            return NULL;
        }
    }
    if (next.offset != sym_add(joined.offset, sym_mul(length, joined.strides[axis]))) {
        return NULL;
    }
    joined.shape.sizes[axis] = sym_add(length, next.shape.sizes[axis]);
    return ir_view(ir, operand(first, 0), &joined);
}

static bool merge_slices(Rewriter *r, const Node *node) {
    Draft concat = rewriter_draft(r, node);
    Value *parts = concat.inputs;
    int count = 1;
    for (int i = 1; i < node->input_count; i++) {
        Value joined = join_slices(r->ir, parts[count - 1], parts[i], node->attributes.axis);
        if (joined) {
            parts[count - 1] = joined;
        } else {
            parts[count++] = parts[i];
        }
    }
    if (count == node->input_count) {
        return false;
    }
    if (count == 1 && shape_equal(&parts[0]->shape, &concat.shape)) {
        return rewriter_replace(r, node, parts[0]);
    }
    concat.input_count = count;
    return rewriter_replace(r, node, rewriter_build(r, &concat));
}

// A concatenation that adds one part to an earlier one is made of that one, as in a dense block.
// The planner then writes each part once, and not once for each concatenation that has it.
static bool extend_concat(Rewriter *r, const Node *node) {
    size_t size = (size_t)node->input_count * sizeof(Value);
    const Node *earlier = table_find(&r->concats, node->inputs, size - sizeof(Value));
    *table_place(r->ir->arena, &r->concats, node->inputs, size) = (void *)node;
    if (!earlier || earlier->attributes.axis != node->attributes.axis) {
        return false;
    }
    Draft concat = rewriter_draft(r, node);
    concat.inputs[0] = rewriter_value(r, earlier->outputs);
    concat.inputs[1] = concat.inputs[node->input_count - 1];
    concat.input_count = 2;
    return rewriter_replace(r, node, rewriter_build(r, &concat));
}

bool simplify_rule(Rewriter *r, const Node *node) {
    switch (node->primitive) {
    case PRIMITIVE_MAP:
        return remove_identity(r, node) || cancel_casts(r, node) || rotary_rule(r, node) ||
               shrink_operands(r, node);
    case PRIMITIVE_MATMUL:
        return one_hot_rule(r, node);
    case PRIMITIVE_CONV:
        return absorb_padding(r, node);
    case PRIMITIVE_CONCAT:
        return extend_concat(r, node) || merge_slices(r, node);
    case PRIMITIVE_GATHER:
        return affine_gather_rule(r, node);
    default:
        return false;
    }
}
