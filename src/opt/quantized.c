// The "quantized" pass: a float32 product of dequantized operands becomes an integer product, and
// dynamic quantization joins its product. Weights that only floats meet stay narrow.
#include "ir/quantized.h"

#include "ir/layout.h"
#include "ir/quantized_math.h"
#include "opt/match_quantized.h"
#include "opt/passes.h"
#include "opt/strided.h"

// A sum of so many products of two bytes cannot wrap.
enum { DEEPEST_EXACT_SUM = INT32_MAX / (UINT8_MAX * UINT8_MAX) };

static bool is_per_tensor(Value map) {
    return operand(map, QUANTIZED_ZERO)->shape.rank == 0 &&
           operand(map, QUANTIZED_SCALE)->shape.rank == 0;
}

// ---- Integer products ----

static bool cannot_wrap(Ir *ir, const Node *node) {
    const Shape *b = &node->inputs[1]->shape;
    Sym depth = node->primitive == PRIMITIVE_CONV ? shape_span(ir->syms, b, 1, b->rank)
                                                  : b->sizes[b->rank - 2];
    int64_t terms = 0;
    return sym_is_constant(depth, &terms) && terms <= DEEPEST_EXACT_SUM;
}

// For a batch of small matrices, the float32 product is faster than packing each as weights.
static bool suits_integers(const Node *node) {
    return node->primitive == PRIMITIVE_CONV || matmul_shares_weights(node);
}

static bool make_integer_product(Rewriter *r, const Node *node) {
    Ir *ir = r->ir;
    Draft product = rewriter_draft(r, node);
    Dequantized a;
    Dequantized b;
    if (!match_dequantized(ir, product.inputs[0], &a) || !is_byte_type(a.codes->dtype) ||
        !is_per_tensor(a.map) || !match_dequantized(ir, product.inputs[1], &b) ||
        !is_byte_type(b.codes->dtype) || !suits_integers(node) || !cannot_wrap(ir, node)) {
        return false;
    }
    bool is_conv = node->primitive == PRIMITIVE_CONV;
    int axis = is_conv ? 0 : b.codes->shape.rank - 1;
    Value scales = parameter_along(ir, &b, QUANTIZED_SCALE, &axis, 1);
    IntegerTerms terms = {operand(a.map, QUANTIZED_ZERO),
                          parameter_along(ir, &b, QUANTIZED_ZERO, &axis, 1), NULL};
    if (!scales || !terms.b_zero) {
        return false;
    }
    Value inputs[INTEGER_END] = {a.codes, b.codes, [EPILOGUE_BIAS] = product.inputs[EPILOGUE_BIAS]};
    inputs[EPILOGUE_SCALE] = ir_mul(ir, operand(a.map, QUANTIZED_SCALE), scales);
    ir_integer_inputs(ir, inputs, &terms, ir_size(ir, b.codes, axis));
    product.inputs = inputs;
    product.input_count = INTEGER_END;
    Primitive primitive = is_conv ? PRIMITIVE_INTEGER_CONV : PRIMITIVE_INTEGER_MATMUL;
    return rewriter_replace(r, node, rewriter_build_as(r, &product, primitive, TALLOW_FLOAT32));
}

// ---- Tables ----

// Only the rows that are asked for are dequantized.
static bool gather_codes(Rewriter *r, const Node *node) {
    Ir *ir = r->ir;
    Draft gather = rewriter_draft(r, node);
    Dequantized table;
    if (!match_dequantized(ir, gather.inputs[0], &table) || !is_constant(table.codes) ||
        !is_per_tensor(table.map)) {
        return false;
    }
    gather.inputs[0] = table.codes;
    Value codes = rewriter_build_as(r, &gather, PRIMITIVE_GATHER, table.codes->dtype);
    return rewriter_replace(r, node,
                            ir_dequantize(ir, codes, operand(table.map, QUANTIZED_ZERO),
                                          operand(table.map, QUANTIZED_SCALE)));
}

static bool gather_halves(Rewriter *r, const Node *node) {
    Draft gather = rewriter_draft(r, node);
    gather.inputs[0] = match_widened_halves(r->ir, gather.inputs[0]);
    if (!gather.inputs[0] || !is_constant(gather.inputs[0])) {
        return false;
    }
    Value halves = rewriter_build_as(r, &gather, PRIMITIVE_GATHER, gather.inputs[0]->dtype);
    return rewriter_replace(r, node, ir_cast(r->ir, halves, TALLOW_FLOAT32));
}

// ---- Dynamic quantization ----

static bool has_each_element_once(Ir *ir, Value x) {
    Strided strided = strided_of(ir, x, x->shape.rank);
    AxisOrder order = physical_order(&strided);
    strided.layout = permute_layout(&strided.layout, &order);
    return is_reshape_of_source(ir, &strided);
}

// If the product's input is quantized dynamically, returns its floats and stores their scale.
static Value match_dynamic_input(Ir *ir, const Node *product, Value *scale) {
    Layout layout;
    Value bytes = view_source(ir->syms, product->inputs[0], &layout);
    Value zero = product->inputs[INTEGER_A_ZERO];
    if (single_op(bytes) != SCALAR_QUANTIZE || !zero || single_op(zero) != SCALAR_CAST ||
        operand(zero, 0) != operand(bytes, QUANTIZED_ZERO) ||
        !has_each_element_once(ir, product->inputs[0])) {
        return NULL;
    }
    Value x = operand(bytes, QUANTIZED_VALUE);
    *scale = operand(bytes, QUANTIZED_SCALE);
    return ir_dynamic_source(ir, *scale, operand(zero, 0)) == x ? ir_view(ir, x, &layout) : NULL;
}

// The other factor, if `factors` is `scale` times something.
static Value other_factor(Value factors, Value scale) {
    for (int side = 0; single_op(factors) == SCALAR_MUL && side < 2; side++) {
        if (operand(factors, side) == scale) {
            return operand(factors, 1 - side);
        }
    }
    return NULL;
}

// float(sums) * (the input's scale * the weights' scale)
static bool join_dynamic_quantization(Rewriter *r, const Node *node, int side) {
    Ir *ir = r->ir;
    Value cast = node->inputs[side];
    if (single_op(cast) != SCALAR_CAST || !has_one_reader(r, cast) ||
        !has_one_reader(r, operand(cast, 0)) || !shape_equal(&cast->shape, &node->outputs->shape)) {
        return false;
    }
    Layout layout;
    Value viewed = rewriter_value(r, operand(cast, 0));
    Value sums = view_source(ir->syms, viewed, &layout);
    Value scale = NULL;
    Value x = is_integer_product(sums) && sums->dtype == TALLOW_INT32
                  ? match_dynamic_input(ir, sums->node, &scale)
                  : NULL;
    Value scales = x ? other_factor(rewriter_value(r, node->inputs[1 - side]), scale) : NULL;
    if (!scales || scales->shape.rank > 1 ||
        (sums != viewed && !sym_is(shape_count(ir->syms, &scales->shape), 1))) {
        return false;
    }
    Draft product = draft_again(ir, sums->node);
    product.inputs[0] = x;
    product.inputs[INTEGER_A_ZERO] = NULL;
    product.inputs[EPILOGUE_SCALE] = ir_expand(ir, scales, &(Shape){1, {ir_size(ir, sums, -1)}});
    Value result = rewriter_build_as(r, &product, sums->node->primitive, TALLOW_FLOAT32);
    ir_add_origins(ir, result, scale->node);
    ir_add_origins(ir, result, node);
    return rewriter_replace(r, node, ir_view(ir, result, &layout));
}

// ---- The pass ----

void *quantized_plan(const Rewriter *r) {
    for (int id = 0; id < r->graph->nodes.count; id++) {
        const Node *node = r->graph->nodes.items[id];
        ScalarOp op = node->output_count == 1 ? single_op(node->outputs) : SCALAR_OP_COUNT;
        if (op == SCALAR_QUANTIZE || op == SCALAR_DEQUANTIZE ||
            (op == SCALAR_CAST && is_constant(node->inputs[0]))) {
            return (void *)node;
        }
    }
    return NULL;
}

bool quantized_rule(Rewriter *r, const Node *node) {
    if (node->outputs[0].dtype != TALLOW_FLOAT32) {
        return node->output_count == 1 && keep_bytes_rule(r, node);
    }
    switch (node->primitive) {
    case PRIMITIVE_CONV:
    case PRIMITIVE_MATMUL:
        return make_integer_product(r, node) || narrow_weights_rule(r, node);
    case PRIMITIVE_RECURRENT:
        return narrow_weights_rule(r, node);
    case PRIMITIVE_GATHER:
        return gather_codes(r, node) || gather_halves(r, node);
    default:
        return single_op(node->outputs) == SCALAR_MUL &&
               (join_dynamic_quantization(r, node, 0) || join_dynamic_quantization(r, node, 1));
    }
}
