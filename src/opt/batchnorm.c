// The "batchnorm" pass: arithmetic with per-channel constants after a conv or matmul folds into the
// epilogue's scale and bias. The weights stay as they are, shared and unread.
#include <math.h>

#include "opt/match.h"
#include "opt/passes.h"
#include "opt/product.h"

// Applies the step to one channel of an input of the epilogue.
static float fold(ScalarOp op, float element, float constant) {
    switch (op) {
    case SCALAR_ADD:
        return element + constant;
    case SCALAR_SUB:
        return element - constant;
    case SCALAR_MUL:
        return element * constant;
    default:
        return element / constant;
    }
}

// Folds into the scale or the bias, which is `otherwise` if absent. Distributing an infinity over a
// sum would make NaNs, so everything must stay finite. Nor may a scale underflow.
static bool fold_input(Ir *ir, Product *product, EpilogueInput input, float otherwise, ScalarOp op,
                       const float *constants) {
    float *elements = read_channels(ir, product, product->inputs[input], otherwise);
    if (!elements) {
        return false;
    }
    int64_t channels = product_channels(product);
    for (int64_t i = 0; i < channels; i++) {
        bool is_zero = elements[i] == 0 || constants[i] == 0;
        elements[i] = fold(op, elements[i], constants[i]);
        bool underflows = input == EPILOGUE_SCALE && !is_zero && !isnormal(elements[i]);
        if (underflows || !isfinite(elements[i]) || !isfinite(constants[i])) {
            return false;
        }
    }
    product->inputs[input] = channel_constant(ir, product, elements);
    return true;
}

// Adding a huge number and taking it away again is a way to round, which folding would undo.
static bool has_rounding_shift(const Product *product, const float *shifts) {
    const float least_rounding_shift = 0x1p15F;
    for (int64_t i = 0, channels = product_channels(product); i < channels; i++) {
        if (fabsf(shifts[i]) >= least_rounding_shift) {
            return true;
        }
    }
    return false;
}

// A count of 41 over 41 is exactly 1, as a Floor or an Equal may need. Times 1 / 41 it is not.
static bool divides_counts(const Product *product, const float *divisors) {
    bool are_whole = true;
    bool are_powers_of_two = true;
    for (int64_t i = 0, channels = product_channels(product); i < channels; i++) {
        are_whole &= divisors[i] == floorf(divisors[i]);
        are_powers_of_two &= fabsf(divisors[i]) == exp2f(logbf(divisors[i]));
    }
    return are_whole && !are_powers_of_two;
}

static bool fold_step(Rewriter *r, const Node *map, ScalarOp op, int side) {
    Ir *ir = r->ir;
    bool scales = op == SCALAR_MUL || op == SCALAR_DIV;
    EpilogueStage latest = scales ? EPILOGUE_STAGE_AFFINE : EPILOGUE_STAGE_RESIDUAL;
    Product product;
    if (!product_open(r, map, side, &product) || product.stage > latest) {
        return false;
    }
    const float *constants = read_channels(ir, &product, product.other, 0);
    if (!constants || (!scales && has_rounding_shift(&product, constants)) ||
        (op == SCALAR_DIV && divides_counts(&product, constants))) {
        return false;
    }
    if (scales && !fold_input(ir, &product, EPILOGUE_SCALE, 1, op, constants)) {
        return false;
    }
    bool needs_bias = !scales || product.inputs[EPILOGUE_BIAS];
    if (needs_bias && !fold_input(ir, &product, EPILOGUE_BIAS, 0, op, constants)) {
        return false;
    }
    return product_close(r, &product);
}

bool batchnorm_rule(Rewriter *r, const Node *node) {
    ScalarOp op = single_op(node->outputs);
    switch (op) {
    case SCALAR_ADD:
    case SCALAR_MUL:
        return fold_step(r, node, op, 0) || fold_step(r, node, op, 1);
    case SCALAR_SUB:
    case SCALAR_DIV:
        return fold_step(r, node, op, 0);
    default:
        return false;
    }
}
