#include "opt/match_quantized.h"

#include <string.h>

#include "ir/layout.h"
#include "ir/quantized.h"
#include "ir/quantized_math.h"

// Within these, a byte survives being dequantized and quantized, and ratios of scales are finite.
static const double LEAST_SCALE = 1e-18;
static const double GREATEST_SCALE = 1e18;

bool match_quantizer(Value x, ScalarOp op, Quantizer *quantizer) {
    double scale = 0;
    double zero = 0;
    if (is_poison(x) || single_op(x) != op || !match_uniform(operand(x, QUANTIZED_SCALE), &scale) ||
        !match_uniform(operand(x, QUANTIZED_ZERO), &zero)) {
        return false;
    }
    Value value = operand(x, QUANTIZED_VALUE);
    DType dtype = operand(x, QUANTIZED_ZERO)->dtype;
    if (!is_byte_type(dtype) || (op == SCALAR_DEQUANTIZE && value->dtype != dtype)) {
        return false;
    }
    *quantizer =
        (Quantizer){(float)scale, (int32_t)zero + (dtype == TALLOW_INT8 ? BYTE_MIDDLE : 0)};
    return scale >= LEAST_SCALE && scale <= GREATEST_SCALE && shape_equal(&value->shape, &x->shape);
}

Draft draft_again(Ir *ir, const Node *node) {
    Draft draft = {
        .model = node,
        .inputs = arena_copy(ir->arena, node->inputs, (size_t)node->input_count * sizeof(Value)),
        .input_count = node->input_count,
        .params = node->params,
        .shape = node->outputs[0].shape,
    };
    memcpy(&draft.attributes, &node->attributes, sizeof draft.attributes);
    return draft;
}
