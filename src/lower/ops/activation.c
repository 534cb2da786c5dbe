// Activation functions.
#include "lower/ops/activation.h"

#include "lower/ops/families.h"

// x < 0 ? alpha * (exp(x) - 1) : x
Value elu(Ir *ir, Value x, double alpha) {
    Value negative = times(ir, ir_unary(ir, SCALAR_EXPM1, x), alpha);
    return ir_select(ir, is_less(ir, x, ir_scalar_like(ir, x, 0)), negative, x);
}

Value hard_sigmoid(Ir *ir, Value x, double alpha, double beta) {
    return at_most(ir, at_least(ir, affine(ir, x, alpha, beta), 0), 1);
}

Value leaky_relu(Ir *ir, Value x, double alpha) {
    return ir_binary(ir, SCALAR_LEAKY, x, ir_scalar_like(ir, x, alpha));
}

// x / (1 + |x|)
Value softsign(Ir *ir, Value x) {
    return ir_div(ir, x, plus(ir, ir_unary(ir, SCALAR_ABS, x), 1));
}

// x > alpha ? x : 0
Value thresholded_relu(Ir *ir, Value x, double alpha) {
    return ir_select(ir, is_less(ir, ir_scalar_like(ir, x, alpha), x), x, ir_scalar_like(ir, x, 0));
}

static void lower_relu(Lowering *l) {
    output(l, 0, at_least(l->ir, input(l, 0), 0));
}

static void lower_leaky_relu(Lowering *l) {
    narrow_output(l, 0, leaky_relu(l->ir, wide_input(l, 0), float_attribute(l, "alpha")));
}

static void lower_prelu(Lowering *l) {
    enum { FIRST_BROADCASTING_OPSET = 7 }; // before it, a vector had a slope for each channel
    Value x = input(l, 0);
    Value slope = input(l, 1);
    if (l->opset < FIRST_BROADCASTING_OPSET && slope->shape.rank == 1) {
        slope = append_axes(l->ir, slope, x->shape.rank - 1);
    }
    output(l, 0, ir_binary(l->ir, SCALAR_LEAKY, x, slope));
}

static void lower_thresholded_relu(Lowering *l) {
    narrow_output(l, 0, thresholded_relu(l->ir, wide_input(l, 0), float_attribute(l, "alpha")));
}

// An attribute before opset 11, and an input since. NULL if there is no bound.
static Value clip_bound(Lowering *l, const char *name, int index) {
    if (schema_attribute(l->schema, name)) {
        return ir_scalar_like(l->ir, input(l, 0), float_attribute(l, name));
    }
    return scalar_input(l, index);
}

static void lower_clip(Lowering *l) {
    Value x = input(l, 0);
    Value low = clip_bound(l, "min", 1);
    Value high = clip_bound(l, "max", 2);
    x = low ? ir_max(l->ir, x, low) : x;
    output(l, 0, high ? ir_min(l->ir, x, high) : x);
}

static void lower_elu(Lowering *l) {
    narrow_output(l, 0, elu(l->ir, wide_input(l, 0), float_attribute(l, "alpha")));
}

static void lower_selu(Lowering *l) {
    Value y = elu(l->ir, wide_input(l, 0), float_attribute(l, "alpha"));
    narrow_output(l, 0, times(l->ir, y, float_attribute(l, "gamma")));
}

// max(0, x) + min(0, alpha * (exp(x / alpha) - 1))
static void lower_celu(Lowering *l) {
    Ir *ir = l->ir;
    Value x = wide_input(l, 0);
    double alpha = float_attribute(l, "alpha");
    Value curve = times(ir, ir_unary(ir, SCALAR_EXPM1, times(ir, x, 1 / alpha)), alpha);
    narrow_output(l, 0, ir_add(ir, at_least(ir, x, 0), at_most(ir, curve, 0)));
}

static void lower_hard_sigmoid(Lowering *l) {
    double alpha = float_attribute(l, "alpha");
    narrow_output(l, 0, hard_sigmoid(l->ir, wide_input(l, 0), alpha, float_attribute(l, "beta")));
}

static void lower_softsign(Lowering *l) {
    narrow_output(l, 0, softsign(l->ir, wide_input(l, 0)));
}

// x * tanh(softplus(x))
static void lower_mish(Lowering *l) {
    Ir *ir = l->ir;
    Value x = wide_input(l, 0);
    narrow_output(l, 0, ir_mul(ir, x, ir_unary(ir, SCALAR_TANH, ir_unary(ir, SCALAR_SOFTPLUS, x))));
}

// x < -lambd ? x + bias : x > lambd ? x - bias : 0
static void lower_shrink(Lowering *l) {
    Ir *ir = l->ir;
    Value x = real_input(l, 0);
    double bias = float_attribute(l, "bias");
    double bound = float_attribute(l, "lambd");
    Value is_low = is_less(ir, x, ir_scalar_like(ir, x, -bound));
    Value is_high = is_less(ir, ir_scalar_like(ir, x, bound), x);
    Value unless_low = ir_select(ir, is_high, plus(ir, x, -bias), ir_scalar_like(ir, x, 0));
    narrow_output(l, 0, ir_select(ir, is_low, plus(ir, x, bias), unless_low));
}

// The gated forms multiply by a second input.
static void output_gated(Lowering *l, Value y) {
    narrow_output(l, 0, input(l, 1) ? ir_mul(l->ir, y, wide_input(l, 1)) : y);
}

static void lower_gelu(Lowering *l) {
    bool approximate = choice_attribute(l, "approximate", CHOICES("none", "tanh"));
    output_gated(l,
                 ir_unary(l->ir, approximate ? SCALAR_GELU_TANH : SCALAR_GELU, wide_input(l, 0)));
}

// x * sigmoid(alpha * x)
static void lower_swish(Lowering *l) {
    Ir *ir = l->ir;
    Value x = wide_input(l, 0);
    double alpha = float_attribute(l, "alpha");
    output_gated(l, alpha == 1 ? ir_unary(ir, SCALAR_SILU, x)
                               : ir_mul(ir, x, ir_unary(ir, SCALAR_SIGMOID, times(ir, x, alpha))));
}

const Operator ACTIVATION_OPERATORS[] = {
    {"Celu", lower_celu, 0},
    {"Clip", lower_clip, 0},
    {"Elu", lower_elu, 0},
    {"GeGLU", lower_gelu, 0},
    {"Gelu", lower_gelu, 0},
    {"HardSigmoid", lower_hard_sigmoid, 0},
    {"LeakyRelu", lower_leaky_relu, 0},
    {"Mish", lower_mish, 0},
    {"PRelu", lower_prelu, 0},
    {"Relu", lower_relu, 0},
    {"Selu", lower_selu, 0},
    {"Shrink", lower_shrink, 0},
    {"Softsign", lower_softsign, 0},
    {"SwiGLU", lower_swish, 0},
    {"Swish", lower_swish, 0},
    {"ThresholdedRelu", lower_thresholded_relu, 0},
    {0},
};
