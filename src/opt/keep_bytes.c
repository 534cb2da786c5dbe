// Part of the "quantized" pass: a quantization moves up through what only moves or pools elements,
// toward the dequantization that it cancels or the product that it joins.
#include "ir/layout.h"
#include "ir/quantized.h"
#include "ir/quantized_math.h"
#include "opt/match_quantized.h"
#include "opt/passes.h"

// Limits both recursion and the work for one quantization.
enum { MOST_STEPS = 6, FIRST_SPATIAL_AXIS = 2, LARGEST_POOL = 1 << 16 };

// The functions here take values of the old graph, and return their bytes in the new one.
typedef struct Goal {
    Rewriter *r;
    Quantizer quantizer;
    int steps; // taken so far
} Goal;

static Value moved_up(Goal goal, Value x);

static Value quantize_here(Goal goal, Value x) {
    Ir *ir = goal.r->ir;
    return ir_quantize(ir, x, ir_scalar_int(ir, TALLOW_UINT8, goal.quantizer.zero),
                       ir_scalar(ir, TALLOW_FLOAT32, goal.quantizer.scale), TALLOW_UINT8);
}

static Value bytes_of(Goal goal, Value x) {
    Value bytes = moved_up(goal, x);
    return bytes ? bytes : quantize_here(goal, rewriter_value(goal.r, x));
}

// The bytes that x, or the value that it is a view of, was dequantized from; or NULL.
static Value original_bytes(Rewriter *r, Value x, Quantizer *quantizer) {
    Layout layout;
    Value map = view_source(r->ir->syms, x, &layout);
    if (!match_quantizer(map, SCALAR_DEQUANTIZE, quantizer)) {
        return NULL;
    }
    Value bytes = rewriter_value(r, operand(map, QUANTIZED_VALUE));
    return ir_view(r->ir, ir_as_bytes(r->ir, bytes, TALLOW_UINT8), &layout);
}

// Of a node that takes its elements from its first `count` inputs.
static Value move_bytes(Goal goal, const Node *node, int count) {
    Draft draft = rewriter_draft(goal.r, node);
    for (int i = 0; i < count; i++) {
        draft.inputs[i] = bytes_of(goal, node->inputs[i]);
    }
    return rewriter_build_as(goal.r, &draft, node->primitive, TALLOW_UINT8);
}

static Value pad_bytes(Goal goal, const Node *node) {
    Ir *ir = goal.r->ir;
    Draft pad = rewriter_draft(goal.r, node);
    Value fill = node->input_count > 1 ? pad.inputs[1] : NULL;
    Value inputs[] = {bytes_of(goal, node->inputs[0]),
                      quantize_here(goal, fill ? fill : ir_scalar(ir, TALLOW_FLOAT32, 0))};
    pad.inputs = inputs;
    pad.input_count = COUNT_OF(inputs);
    return rewriter_build_as(goal.r, &pad, PRIMITIVE_PAD, TALLOW_UINT8);
}

// Quantizing keeps the order of numbers, so it may come before a maximum.
static Value pool_bytes(Goal goal, const Node *node) {
    Draft pool = rewriter_draft(goal.r, node);
    Quantizer *from = &pool.attributes.pool.from;
    Quantizer *to = &pool.attributes.pool.to;
    if (pool.attributes.pool.kind == POOL_MAX) {
        pool.inputs[0] = bytes_of(goal, node->inputs[0]);
        *from = (Quantizer){1, 0};
        *to = *from;
    } else {
        pool.inputs[0] = original_bytes(goal.r, node->inputs[0], from);
        *to = goal.quantizer;
    }
    if (!pool.inputs[0] || pool.attributes.pool.kind == POOL_SUM || node->output_count > 1) {
        return NULL;
    }
    return rewriter_build_as(goal.r, &pool, PRIMITIVE_BYTE_POOL, TALLOW_UINT8);
}

// A mean over the whole of each channels-first image is a pool.
static Value average_image(Goal goal, const Node *node) {
    Ir *ir = goal.r->ir;
    const Shape *shape = &node->inputs[0]->shape;
    Window window = {.rank = shape->rank - FIRST_SPATIAL_AXIS};
    if (node->attributes.reduce.kind != REDUCE_MEAN || window.rank < 1 ||
        window.rank > MAX_SPATIAL ||
        node->attributes.reduce.axes != (((AxisSet)1 << window.rank) - 1) << FIRST_SPATIAL_AXIS) {
        return NULL;
    }
    Padding padding = {0};
    for (int axis = 0; axis < window.rank; axis++) {
        int64_t *size = &window.kernel[axis];
        if (!sym_is_constant(shape->sizes[FIRST_SPATIAL_AXIS + axis], size) || *size < 1 ||
            *size > LARGEST_POOL) {
            return NULL;
        }
        window.stride[axis] = 1;
        window.dilation[axis] = 1;
        padding.before[axis] = ir_int(ir, 0);
        padding.after[axis] = ir_int(ir, 0);
    }
    Quantizer from;
    Value x = original_bytes(goal.r, node->inputs[0], &from);
    if (!x) {
        return NULL;
    }
    Value y = ir_byte_pool(ir, ir_move_axis(ir, x, 1, -1), POOL_AVERAGE, &window, &padding, from,
                           goal.quantizer);
    ir_add_origins(ir, y, node);
    return ir_move_axis(ir, y, -1, 1);
}

// A bound that saturation applies anyway.
static Value skip_bound(Goal goal, Value x) {
    Value other = NULL;
    double bound = 0;
    ScalarOp op = single_op(x);
    if ((op != SCALAR_MIN && op != SCALAR_MAX) || !match_with_uniform(x, op, &other, &bound) ||
        isnan(bound) || !shape_equal(&other->shape, &x->shape) ||
        quantize_number((float)bound, goal.quantizer) != (op == SCALAR_MAX ? 0 : UINT8_MAX)) {
        return NULL;
    }
    return bytes_of(goal, other);
}

// NULL if nothing is gained by quantizing earlier.
static Value moved_up(Goal goal, Value x) {
    Rewriter *r = goal.r;
    const Node *node = x->node;
    Quantizer from;
    Value original = original_bytes(r, x, &from);
    if (original) {
        return quantizers_equal(from, goal.quantizer) ? original : NULL;
    }
    if (++goal.steps > MOST_STEPS || !has_one_reader(r, x)) {
        return NULL;
    }
    switch (node->primitive) {
    case PRIMITIVE_VIEW: {
        Layout layout = view_layout(node);
        Value source = moved_up(goal, node->inputs[0]);
        return source ? ir_view(r->ir, source, &layout) : NULL;
    }
    case PRIMITIVE_CONCAT:
        return move_bytes(goal, node, node->input_count);
    case PRIMITIVE_GATHER:
        return original_bytes(r, node->inputs[0], &from) && quantizers_equal(from, goal.quantizer)
                   ? move_bytes(goal, node, 1)
                   : NULL;
    case PRIMITIVE_PAD:
        return pad_bytes(goal, node);
    case PRIMITIVE_POOL:
        return pool_bytes(goal, node);
    case PRIMITIVE_REDUCE:
        return average_image(goal, node);
    default:
        return skip_bound(goal, x);
    }
}

bool keep_bytes_rule(Rewriter *r, const Node *node) {
    Goal goal = {.r = r};
    if (!match_quantizer(node->outputs, SCALAR_QUANTIZE, &goal.quantizer)) {
        return false;
    }
    Value bytes = moved_up(goal, node->inputs[QUANTIZED_VALUE]);
    return bytes && rewriter_replace(r, node, bytes);
}
