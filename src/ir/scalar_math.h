// What each scalar operation means, written once for every device.
//
// Each function takes an operation of one or two operands; `b` is ignored if there is one. A test
// gives 1 or 0. LOAD, CONSTANT, CAST and SELECT only move or convert numbers, so they are not here.
// Called with a constant operation, a function compiles to just that operation.
#pragma once

#include <math.h>

#include "ir/scalar.h"

#define SQRT_OF_HALF 0.70710678118654752440
#define GELU_TANH_LINEAR 1.59576912160573071176 // 2 sqrt(2 / pi)
#define GELU_TANH_CUBIC (GELU_TANH_LINEAR * 0.044715)

// log2 of the normal distribution's tail beyond t, for the tuned forms of GELU, from the highest
// power down. The fit is closest where the tail is large, and it falls for ever, so t needs no
// bound.
#define NORMAL_TAIL_SERIES                                                                       \
    -2.334946462e-06F, 3.373778525e-05F, -1.612936853e-04F, -1.917039079e-04F, 7.126865620e-03F, \
        -5.253361345e-02F, -4.591982815e-01F, -1.151106042e+00F, -1

// X(operation, its value for a and b of type Real). F(name) is math.h's function for that type.
// Both forms of GELU avoid 1 + erf and 1 + tanh, which cancel for negative numbers.
#define SCALAR_FLOAT_MEANINGS(X, F, Real)                                              \
    X(SCALAR_NEG, -a)                                                                  \
    X(SCALAR_ABS, F(fabs)(a))                                                          \
    X(SCALAR_SIGN, isnan(a) ? a : (Real)((a > 0) - (a < 0)))                           \
    X(SCALAR_FLOOR, F(floor)(a))                                                       \
    X(SCALAR_CEIL, F(ceil)(a))                                                         \
    X(SCALAR_ROUND, F(rint)(a))                                                        \
    X(SCALAR_SQRT, F(sqrt)(a))                                                         \
    X(SCALAR_EXP, F(exp)(a))                                                           \
    X(SCALAR_EXPM1, F(expm1)(a))                                                       \
    X(SCALAR_LOG, F(log)(a))                                                           \
    X(SCALAR_LOG1P, F(log1p)(a))                                                       \
    X(SCALAR_SIN, F(sin)(a))                                                           \
    X(SCALAR_COS, F(cos)(a))                                                           \
    X(SCALAR_TAN, F(tan)(a))                                                           \
    X(SCALAR_ASIN, F(asin)(a))                                                         \
    X(SCALAR_ACOS, F(acos)(a))                                                         \
    X(SCALAR_ATAN, F(atan)(a))                                                         \
    X(SCALAR_SINH, F(sinh)(a))                                                         \
    X(SCALAR_COSH, F(cosh)(a))                                                         \
    X(SCALAR_TANH, F(tanh)(a))                                                         \
    X(SCALAR_ASINH, F(asinh)(a))                                                       \
    X(SCALAR_ACOSH, F(acosh)(a))                                                       \
    X(SCALAR_ATANH, F(atanh)(a))                                                       \
    X(SCALAR_ERF, F(erf)(a))                                                           \
    X(SCALAR_SIGMOID, 1 / (1 + F(exp)(-a)))                                            \
    X(SCALAR_SOFTPLUS, (a > 0 ? a : 0) + F(log1p)(F(exp)(-F(fabs)(a))))                \
    X(SCALAR_SILU, a / (1 + F(exp)(-a)))                                               \
    X(SCALAR_GELU, a / 2 * F(erfc)(-a * (Real)SQRT_OF_HALF))                           \
    X(SCALAR_GELU_TANH,                                                                \
      a / (1 + F(exp)(-a * ((Real)GELU_TANH_LINEAR + (Real)GELU_TANH_CUBIC * a * a)))) \
    X(SCALAR_HARD_SWISH, a >= 3 ? a : a * (a <= -3 ? 0 : (a + 3) / 6))                 \
    X(SCALAR_IS_NAN, (Real)(isnan(a) != 0))                                            \
    X(SCALAR_ADD, a + b)                                                               \
    X(SCALAR_SUB, a - b)                                                               \
    X(SCALAR_MUL, (a * b))                                                             \
    X(SCALAR_DIV, a / b)                                                               \
    X(SCALAR_MOD, F(fmod)(a, b) + ((a < 0) != (b < 0) && F(fmod)(a, b) != 0 ? b : 0))  \
    X(SCALAR_FMOD, F(fmod)(a, b))                                                      \
    X(SCALAR_POW, F(pow)(a, b))                                                        \
    X(SCALAR_MIN, a < b || isnan(a) ? a : b)                                           \
    X(SCALAR_MAX, a > b || isnan(a) ? a : b)                                           \
    X(SCALAR_LEAKY, a < 0 ? a * b : a)                                                 \
    X(SCALAR_EQUAL, (Real)(a == b))                                                    \
    X(SCALAR_LESS, (Real)(a < b))                                                      \
    X(SCALAR_LESS_EQUAL, (Real)(a <= b))

#define SCALAR_MEANING_CASE(op, value) \
    case op:                           \
        return value;
#define MATH_FOR_FLOAT(name) name##f
#define MATH_FOR_DOUBLE(name) name

ANY_DEVICE float scalar_f32(ScalarOp op, float a, float b) {
    switch (op) {
        SCALAR_FLOAT_MEANINGS(SCALAR_MEANING_CASE, MATH_FOR_FLOAT, float)
    default:
        return 0;
    }
}

ANY_DEVICE double scalar_f64(ScalarOp op, double a, double b) {
    switch (op) {
        SCALAR_FLOAT_MEANINGS(SCALAR_MEANING_CASE, MATH_FOR_DOUBLE, double)
    default:
        return 0;
    }
}

enum { SCALAR_INTEGER_BITS = 64 };

ANY_DEVICE uint64_t wrapping_power(uint64_t base, uint64_t exponent) {
    uint64_t power = 1;
    for (; exponent != 0; exponent /= 2) {
        power *= exponent % 2 == 1 ? base : 1;
        base *= base;
    }
    return power;
}

ANY_DEVICE uint64_t scalar_u64(ScalarOp op, uint64_t a, uint64_t b) {
    switch (op) {
    case SCALAR_NEG:
        return 0 - a;
    case SCALAR_ABS:
    case SCALAR_LEAKY:
        return a;
    case SCALAR_SIGN:
        return a != 0;
    case SCALAR_ADD:
        return a + b;
    case SCALAR_SUB:
        return a - b;
    case SCALAR_MUL:
        return a * b;
    case SCALAR_DIV:
        return b == 0 ? 0 : a / b;
    case SCALAR_MOD:
    case SCALAR_FMOD:
        return b == 0 ? 0 : a % b;
    case SCALAR_POW:
        return wrapping_power(a, b);
    case SCALAR_MIN:
        return a < b ? a : b;
    case SCALAR_MAX:
        return a > b ? a : b;
    case SCALAR_AND:
        return a & b;
    case SCALAR_OR:
        return a | b;
    case SCALAR_XOR:
        return a ^ b;
    case SCALAR_SHIFT_LEFT:
        return b < SCALAR_INTEGER_BITS ? a << b : 0;
    case SCALAR_SHIFT_RIGHT:
        return b < SCALAR_INTEGER_BITS ? a >> b : 0;
    case SCALAR_EQUAL:
        return a == b;
    case SCALAR_LESS:
        return a < b;
    case SCALAR_LESS_EQUAL:
        return a <= b;
    default:
        return 0;
    }
}

// The operation on the same bits without a sign, where overflow is defined.
ANY_DEVICE int64_t wrapping(ScalarOp op, int64_t a, int64_t b) {
    return (int64_t)scalar_u64(op, (uint64_t)a, (uint64_t)b);
}

ANY_DEVICE int64_t signed_quotient(int64_t a, int64_t b) {
    if (b == 0) {
        return 0;
    }
    return b == -1 ? wrapping(SCALAR_NEG, a, 0) : a / b;
}

ANY_DEVICE int64_t signed_remainder(int64_t a, int64_t b, bool has_sign_of_divisor) {
    int64_t rest = b == 0 || b == -1 ? 0 : a % b;
    return has_sign_of_divisor && rest != 0 && (rest < 0) != (b < 0) ? rest + b : rest;
}

ANY_DEVICE int64_t scalar_i64(ScalarOp op, int64_t a, int64_t b) {
    switch (op) {
    case SCALAR_ABS:
        return a < 0 ? wrapping(SCALAR_NEG, a, 0) : a;
    case SCALAR_SIGN:
        return (a > 0) - (a < 0);
    case SCALAR_DIV:
        return signed_quotient(a, b);
    case SCALAR_MOD:
    case SCALAR_FMOD:
        return signed_remainder(a, b, op == SCALAR_MOD);
    case SCALAR_POW:
        // A negative power is a fraction, which rounds toward zero, unless the base is 1 or -1.
        return b < 0 && a != 1 && a != -1 ? 0 : wrapping(op, a, b);
    case SCALAR_MIN:
        return a < b ? a : b;
    case SCALAR_MAX:
        return a > b ? a : b;
    case SCALAR_LEAKY:
        return a < 0 ? wrapping(SCALAR_MUL, a, b) : a;
    case SCALAR_SHIFT_RIGHT:
        return a < 0 ? ~wrapping(op, ~a, b) : wrapping(op, a, b);
    case SCALAR_LESS:
        return a < b;
    case SCALAR_LESS_EQUAL:
        return a <= b;
    default:
        return wrapping(op, a, b);
    }
}

ANY_DEVICE int32_t scalar_i32(ScalarOp op, int32_t a, int32_t b) {
    return (int32_t)scalar_i64(op, a, b);
}

// Whether the result is a bool, whatever the operands are.
ANY_DEVICE bool scalar_is_test(ScalarOp op) {
    return op == SCALAR_IS_NAN || op == SCALAR_EQUAL || op == SCALAR_LESS ||
           op == SCALAR_LESS_EQUAL;
}

// log(e^a + e^b), without overflow. Equal infinities have no difference to take.
ANY_DEVICE double log_add_exp(double a, double b) {
    double gap = a == b ? 0 : fabs(a - b);
    return fmax(a, b) + log1p(exp(-gap));
}
