// The "attention" pass: recognises softmax(q k' * scale + mask) v in float32, so that the scores
// are never stored.
#include <float.h>
#include <string.h>

#include "ir/layout.h"
#include "opt/match.h"
#include "opt/passes.h"
#include "opt/strided.h"

// The pattern in the old graph.
typedef struct Attention {
    Value operands[ATTENTION_END]; // the key is transposed; the mask may be a select's condition
    Value scores;                  // the first matmul
    Value second_mask;             // added after the first, or NULL
    Value second_sum;              // which adds that, maybe under another shape
    Value select;                  // that applies the mask, or NULL if the mask is added
    int kept_side;                 // which of the select's operands is the scores
    double scale;
    bool zeroes_nan;
} Attention;

static int operand_count(const Value *operands) {
    return operands[ATTENTION_MASK] ? ATTENTION_END : ATTENTION_MASK;
}

// ---- Matching ----

static bool is_plain_matmul(Value x) {
    return is_primitive(x, PRIMITIVE_MATMUL) && x->dtype == TALLOW_FLOAT32 &&
           !operand(x, EPILOGUE_BIAS);
}

// What x widens, if it is a cast of 16-bit floats that nothing else reads; or else x.
static Value under_widening(const Rewriter *r, Value x) {
    bool widens = single_op(x) == SCALAR_CAST && dtype_is_half(operand(x, 0)->dtype);
    return widens && has_one_reader(r, x) ? operand(x, 0) : x;
}

// What x is a rounding of, if nothing else reads that rounding; or else x.
static Value under_rounding(const Rewriter *r, Value x) {
    bool rounds = single_op(x) == SCALAR_CAST && dtype_is_half(x->dtype) &&
                  operand(x, 0)->dtype == TALLOW_FLOAT32;
    return rounds && has_one_reader(r, x) ? operand(x, 0) : x;
}

static bool match_scores(const Rewriter *r, Value x, Attention *attention) {
    Affine scores = peel_private_scales(r, x);
    if (!is_plain_matmul(scores.core) || !has_one_reader(r, scores.core)) {
        return false;
    }
    Affine query = peel_private_scales(r, operand(scores.core, 0));
    Affine key = peel_private_scales(r, under_widening(r, operand(scores.core, 1)));
    attention->scores = scores.core;
    attention->operands[ATTENTION_QUERY] = query.core;
    attention->operands[ATTENTION_KEY] = key.core;
    attention->scale = scores.scale * query.scale * key.scale;
    return attention->scale >= FLT_MIN && attention->scale <= FLT_MAX;
}

// Whether operand `side` of x is the scores, and x has their shape.
static bool masks_scores(const Rewriter *r, Value x, int side, Attention *attention) {
    return shape_equal(&x->shape, &operand(x, side)->shape) &&
           match_scores(r, operand(x, side), attention);
}

// What x is a reshape of, if nothing else reads it; or else x.
static Value under_reshape(const Rewriter *r, Value x) {
    if (!is_primitive(x, PRIMITIVE_VIEW) || !has_one_reader(r, x)) {
        return x;
    }
    Strided strided = strided_of(r->ir, x, x->shape.rank);
    return is_reshape_of_source(r->ir, &strided) ? operand(x, 0) : x;
}

// Whether x adds a mask to scores.
static bool adds_mask(const Rewriter *r, Value x, Attention *attention) {
    for (int side = 0; single_op(x) == SCALAR_ADD && has_one_reader(r, x) && side < 2; side++) {
        if (masks_scores(r, x, side, attention)) {
            attention->operands[ATTENTION_MASK] = operand(x, 1 - side);
            return true;
        }
    }
    return false;
}

// Whether x adds a mask to scores that have a position bias added already. Shifted windows do that
// between two reshapes, which part the windows from the batch.
static bool adds_second_mask(const Rewriter *r, Value x, Attention *attention) {
    Value sum = under_reshape(r, x);
    for (int side = 0; single_op(sum) == SCALAR_ADD && has_one_reader(r, sum) && side < 2; side++) {
        Value biased = under_reshape(r, operand(sum, side));
        if (shape_equal(&sum->shape, &operand(sum, side)->shape) &&
            shape_equal(&x->shape, &biased->shape) && adds_mask(r, biased, attention)) {
            attention->second_mask = operand(sum, 1 - side);
            attention->second_sum = sum;
            return true;
        }
    }
    return false;
}

static bool match_masked_scores(const Rewriter *r, Value x, Attention *attention) {
    ScalarOp op = single_op(x);
    if (!has_one_reader(r, x)) {
        return false;
    }
    if (adds_mask(r, x, attention) || adds_second_mask(r, x, attention)) {
        return true;
    }
    for (int side = 0; op == SCALAR_SELECT && side < 2; side++) {
        double fill = 0;
        if (match_uniform(operand(x, 2 - side), &fill) && fill != 0 &&
            masks_scores(r, x, 1 + side, attention)) {
            attention->operands[ATTENTION_MASK] = operand(x, 0);
            attention->select = x;
            attention->kept_side = side;
            return true;
        }
    }
    return match_scores(r, x, attention);
}

// Whether x is Where(IsNaN(p), 0, p), and nothing else reads p.
static bool is_nan_guard(const Rewriter *r, Value x) {
    if (single_op(x) != SCALAR_SELECT) {
        return false;
    }
    Value test = operand(x, 0);
    Value p = operand(x, 2);
    return single_op(test) == SCALAR_IS_NAN && under_rounding(r, operand(test, 0)) == p &&
           has_one_reader(r, test) && is_uniform(operand(x, 1), 0) && r->readers[p->id] == 2 &&
           shape_equal(&x->shape, &p->shape);
}

static bool match_attention(const Rewriter *r, Value y, Attention *attention) {
    if (!is_plain_matmul(y) || !has_one_reader(r, operand(y, 0))) {
        return false;
    }
    // Half-precision models take the softmax in float32, and round it only for this product.
    Value weights = under_rounding(r, under_widening(r, operand(y, 0)));
    attention->operands[ATTENTION_VALUE] = operand(y, 1);
    attention->zeroes_nan = is_nan_guard(r, weights);
    Value softmax = attention->zeroes_nan ? operand(weights, 2) : weights;
    return is_primitive(softmax, PRIMITIVE_SOFTMAX) &&
           !softmax->node->attributes.softmax.logarithm &&
           softmax->node->attributes.softmax.axis == softmax->shape.rank - 1 &&
           match_masked_scores(r, operand(softmax, 0), attention);
}

// ---- Grouped heads ----

// How many times in a row x holds each of its heads, if it is a copy of a view that repeats them.
static int64_t head_repeats(Ir *ir, Value x) {
    if (!is_primitive(x, PRIMITIVE_VIEW) || !is_primitive(operand(x, 0), PRIMITIVE_VIEW)) {
        return 1;
    }
    Layout repeated = view_layout(operand(x, 0)->node);
    int rank = repeated.shape.rank;
    Sym head_size = shape_span(ir->syms, &x->shape, x->shape.rank - 2, x->shape.rank);
    for (int axis = 0; axis < rank; axis++) {
        int64_t repeats = 0;
        if (sym_is(repeated.strides[axis], 0) &&
            sym_is_constant(repeated.shape.sizes[axis], &repeats) && repeats > 1 &&
            shape_span(ir->syms, &repeated.shape, axis + 1, rank) == head_size) {
            return repeats;
        }
    }
    return 1;
}

// The shape with its head axis as [groups, repeats], or as [1, 1] if it is broadcast.
static Shape split_heads(Ir *ir, const Shape *shape, int64_t repeats) {
    int head_axis = shape->rank - 3;
    Shape split = {0};
    for (int axis = 0; axis < shape->rank; axis++) {
        Sym size = shape->sizes[axis];
        if (axis == head_axis) {
            int64_t inner = sym_is(size, 1) ? 1 : repeats;
            ir_append_size(ir, &split, sym_div_int(size, inner));
            size = ir_int(ir, inner);
        }
        ir_append_size(ir, &split, size);
    }
    return split;
}

static bool can_split_heads(const Value *operands, int64_t repeats) {
    for (int i = 0; i < operand_count(operands); i++) {
        const Shape *shape = &operands[i]->shape;
        int64_t heads = 0;
        if (shape->rank < 3 || shape->rank == MAX_RANK ||
            !sym_is_constant(shape->sizes[shape->rank - 3], &heads) ||
            (heads != 1 && heads % repeats != 0)) {
            return false;
        }
    }
    return true;
}

// Gives the repeats an axis of their own, over which the key and the value broadcast.
static void group_heads(Ir *ir, Value *operands, Shape *shape) {
    int64_t repeats = head_repeats(ir, operands[ATTENTION_KEY]);
    if (repeats == 1 || !can_split_heads(operands, repeats)) {
        return;
    }
    for (int i = 0; i < operand_count(operands); i++) {
        Shape split = split_heads(ir, &operands[i]->shape, repeats);
        operands[i] = ir_reshape(ir, operands[i], &split);
    }
    for (int i = ATTENTION_KEY; i <= ATTENTION_VALUE && !ir->stopped; i++) {
        Strided strided = strided_of(ir, operands[i], operands[i]->shape.rank);
        int repeat_axis = strided.layout.shape.rank - 3;
        if (!axis_varies(&strided.layout, repeat_axis)) {
            strided.layout.shape.sizes[repeat_axis] = ir_int(ir, 1);
            operands[i] = strided_build(ir, &strided);
        }
    }
    *shape = split_heads(ir, shape, repeats);
}

// ---- Caches ----

static void undo_widening(Ir *ir, Value *operands) {
    for (int i = ATTENTION_KEY; i <= ATTENTION_VALUE; i++) {
        Value halves = match_widened_halves(ir, operands[i]);
        operands[i] = halves ? halves : operands[i];
    }
}

// Takes the key and the value from before their heads are repeated, and from before they are
// widened if both can be. Those two may be done in either order.
static void read_cache_in_place(Ir *ir, Value *operands, Shape *shape) {
    undo_widening(ir, operands);
    group_heads(ir, operands, shape);
    undo_widening(ir, operands);
    if (operands[ATTENTION_KEY]->dtype != operands[ATTENTION_VALUE]->dtype) {
        operands[ATTENTION_KEY] = ir_widen(ir, operands[ATTENTION_KEY]);
        operands[ATTENTION_VALUE] = ir_widen(ir, operands[ATTENTION_VALUE]);
    }
}

// ---- Building ----

// A select becomes a mask of its fill, with zero for each score that it keeps.
static Value numeric_mask(Rewriter *r, const Attention *attention) {
    Value mask = rewriter_value(r, attention->operands[ATTENTION_MASK]);
    if (attention->second_mask) {
        Value second = rewriter_value(r, attention->second_mask);
        const Shape *shape = &attention->second_sum->shape;
        if (!shape_equal(shape, &attention->scores->shape)) {
            second = ir_reshape(r->ir, ir_expand(r->ir, second, shape), &attention->scores->shape);
        }
        return ir_add(r->ir, mask, second);
    }
    if (!attention->select) {
        return mask;
    }
    double fill = 0;
    match_uniform(operand(attention->select, 2 - attention->kept_side), &fill);
    Value choices[2];
    choices[attention->kept_side] = ir_scalar(r->ir, TALLOW_FLOAT32, 0);
    choices[1 - attention->kept_side] = ir_scalar(r->ir, TALLOW_FLOAT32, fill);
    rewriter_set_origin(r, attention->select->node);
    return ir_select(r->ir, mask, choices[0], choices[1]);
}

// The new operands, all of the output's rank, and the query with the output's leading sizes.
static void gather_operands(Rewriter *r, const Attention *attention, const Shape *output,
                            Value *operands) {
    Ir *ir = r->ir;
    for (int i = 0; i < operand_count(attention->operands); i++) {
        Value x = i == ATTENTION_MASK ? numeric_mask(r, attention)
                                      : rewriter_value(r, attention->operands[i]);
        Strided strided = strided_of(ir, x, output->rank);
        operands[i] = strided_build(ir, &strided);
    }
    operands[ATTENTION_KEY] = ir_move_axis(ir, operands[ATTENTION_KEY], -1, -2);
    Shape query = *output;
    query.sizes[query.rank - 1] = ir_size(ir, operands[ATTENTION_QUERY], -1);
    operands[ATTENTION_QUERY] = ir_expand(ir, operands[ATTENTION_QUERY], &query);
}

// Exporters repeat and widen the heads for an Attention operator too.
static bool regroup_attention(Rewriter *r, const Node *node) {
    Draft draft = rewriter_draft(r, node);
    read_cache_in_place(r->ir, draft.inputs, &draft.shape);
    if (draft.shape.rank == node->outputs[0].shape.rank &&
        draft.inputs[ATTENTION_KEY]->dtype == node->inputs[ATTENTION_KEY]->dtype) {
        return false;
    }
    Value result = rewriter_build(r, &draft);
    return rewriter_replace(r, node, ir_reshape(r->ir, result, &node->outputs[0].shape));
}

bool attention_rule(Rewriter *r, const Node *node) {
    if (node->primitive == PRIMITIVE_ATTENTION) {
        return regroup_attention(r, node);
    }
    Value y = node->outputs;
    Attention attention = {0};
    if (!match_attention(r, y, &attention)) {
        return false;
    }
    Value operands[ATTENTION_END] = {0};
    OutputType type = {TALLOW_FLOAT32, y->shape};
    gather_operands(r, &attention, &y->shape, operands);
    read_cache_in_place(r->ir, operands, &type.shape);
    Attributes attributes;
    memset(&attributes, 0, sizeof attributes);
    attributes.attention.scale = attention.scale;
    attributes.attention.zeroes_nan = attention.zeroes_nan;
    attributes.attention.mask_replaces = attention.select != NULL;
    NodeSpec spec = {
        .primitive = PRIMITIVE_ATTENTION,
        .inputs = operands,
        .input_count = ATTENTION_END,
        .outputs = &type,
        .output_count = 1,
        .attributes = &attributes,
    };
    Value result = NULL;
    rewriter_set_origin(r, attention.scores->node);
    ir_add_node(r->ir, &spec, &result);
    const Value *old = attention.operands;
    const Value leaves[] = {old[ATTENTION_QUERY], old[ATTENTION_KEY], old[ATTENTION_VALUE],
                            old[ATTENTION_MASK], attention.second_mask};
    rewriter_absorb(r, result, y, leaves, COUNT_OF(leaves));
    return rewriter_replace(r, node, ir_reshape(r->ir, result, &y->shape));
}
