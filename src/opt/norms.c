// The "norms" pass: recognises layer and RMS norms that exporters write out in steps, and gives a
// norm the scale and bias that follow it.
#include "ir/layout.h"
#include "opt/match.h"
#include "opt/passes.h"

static bool is_private_op(const Rewriter *r, Value x, ScalarOp op) {
    return single_op(x) == op && has_one_reader(r, x);
}

static bool is_mean(Value x) {
    return is_primitive(x, PRIMITIVE_REDUCE) && x->node->attributes.reduce.kind == REDUCE_MEAN;
}

// The v for which x is the square root of v, or NULL.
static Value root_argument(const Rewriter *r, Value x) {
    return is_private_op(r, x, SCALAR_SQRT) ? operand(x, 0) : NULL;
}

// The v for which x is one over the square root of v, or NULL.
static Value reciprocal_root_argument(const Rewriter *r, Value x) {
    if (is_private_op(r, x, SCALAR_DIV) && is_uniform(operand(x, 0), 1)) {
        return root_argument(r, operand(x, 1));
    }
    if (is_private_op(r, x, SCALAR_POW) && is_uniform(operand(x, 1), -0.5)) {
        return operand(x, 0);
    }
    return NULL;
}

static bool is_square_of(Value x, Value base) {
    return single_op(x) == SCALAR_MUL && operand(x, 0) == base && operand(x, 1) == base;
}

// Replaces `root`, which is deviation / sqrt(variance), if the variance is that of the deviation.
static bool replace_norm(Rewriter *r, const Node *root, Value deviation, Value variance) {
    if (!variance || !has_one_reader(r, variance) ||
        !shape_equal(&deviation->shape, &root->outputs[0].shape)) {
        return false;
    }
    Value mean_square = variance;
    double epsilon = 0;
    if (!is_mean(variance) && !match_with_uniform(variance, SCALAR_ADD, &mean_square, &epsilon)) {
        return false;
    }
    if (!is_mean(mean_square) || !has_one_reader(r, mean_square) ||
        !is_square_of(operand(mean_square, 0), deviation)) {
        return false;
    }
    AxisSet axes = mean_square->node->attributes.reduce.axes;
    bool centered = single_op(deviation) == SCALAR_SUB && is_mean(operand(deviation, 1)) &&
                    operand(deviation, 1)->node->attributes.reduce.axes == axes &&
                    operand(operand(deviation, 1), 0) == operand(deviation, 0);
    Value x = centered ? operand(deviation, 0) : deviation;

    rewriter_set_origin(r, mean_square->node);
    Value result = ir_norm(r->ir, rewriter_value(r, x), axes, centered, epsilon, NULL, NULL);
    rewriter_absorb(r, result, root->outputs, &x, 1);
    return rewriter_replace(r, root, result);
}

static bool recognise_norm(Rewriter *r, const Node *node, ScalarOp op) {
    Value a = node->inputs[0];
    Value b = node->inputs[1];
    if (op == SCALAR_DIV) {
        return replace_norm(r, node, a, root_argument(r, b));
    }
    return op == SCALAR_MUL && (replace_norm(r, node, a, reciprocal_root_argument(r, b)) ||
                                replace_norm(r, node, b, reciprocal_root_argument(r, a)));
}

// Makes the map's other operand input `slot` of the norm on `side`.
static bool extend_norm(Rewriter *r, const Node *map, int side, int slot) {
    Value norm = rewriter_value(r, map->inputs[side]);
    Value parameter = rewriter_value(r, map->inputs[1 - side]);
    if (!is_primitive(norm, PRIMITIVE_NORM) || !has_one_reader(r, map->inputs[side]) ||
        !is_constant(parameter) || !shape_equal(&norm->shape, &map->outputs[0].shape)) {
        return false;
    }
    Value inputs[NORM_END] = {0};
    for (int i = 0; i < norm->node->input_count; i++) {
        inputs[i] = operand(norm, i);
    }
    if (inputs[slot] || inputs[NORM_BIAS]) {
        return false;
    }
    inputs[slot] = parameter;
    Value result = NULL;
    ir_copy_node(r->ir, norm->node, inputs, NULL, &result);
    ir_add_origins(r->ir, result, map);
    return rewriter_replace(r, map, result);
}

bool norms_rule(Rewriter *r, const Node *node) {
    ScalarOp op = single_op(node->outputs);
    if ((op != SCALAR_DIV && op != SCALAR_MUL && op != SCALAR_ADD) ||
        !dtype_is_float(node->outputs[0].dtype)) {
        return false;
    }
    if (recognise_norm(r, node, op)) {
        return true;
    }
    int slot = op == SCALAR_MUL ? NORM_SCALE : NORM_BIAS;
    return op != SCALAR_DIV && (extend_norm(r, node, 0, slot) || extend_norm(r, node, 1, slot));
}
