// Elementary functions of vectors, good to a few units in the last place, NaN and infinity
// included. The polynomials are minimax fits on the stated ranges, highest power first.
#pragma once

#include "ir/scalar_math.h"
#include "kernels/simd.h"

ALWAYS_INLINE Vec vec_polynomial(Vec x, const float *coefficients, int count) {
    Vec sum = vec_set(coefficients[0]);
    UNROLLED for (int i = 1; i < count; i++) {
        sum = vec_fma(sum, x, vec_set(coefficients[i]));
    }
    return sum;
}

ALWAYS_INLINE Vec vec_with_sign_of(Vec magnitude, Vec sign) {
    return (Vec)((VecInt)vec_abs(magnitude) | ((VecInt)sign & INT32_MIN));
}

// The fields of a float.
enum { MANTISSA_BITS = 23, EXPONENT_BIAS = 127, EXPONENT_MASK = 0xff };

static const float LOG2_E = 1.44269504F;

// Adding this rounds a small float to an integer, which then sits in the sum's low bits.
static const float ROUNDING_SHIFT = 0x1.8p23F;

// v * 2^power, for a whole power from -252 to 254.
ALWAYS_INLINE Vec vec_scale(Vec v, Vec power) {
#ifdef SIMD_AVX512
    return _mm512_scalef_ps(v, power);
#else
    VecInt whole = (VecInt)vec_abs(power + ROUNDING_SHIFT) - (VecInt)vec_set(ROUNDING_SHIFT);
    VecInt half = whole >> 1;
    return v * (Vec)(((half + EXPONENT_BIAS) & EXPONENT_MASK) << MANTISSA_BITS) *
           (Vec)(((whole - half + EXPONENT_BIAS) & EXPONENT_MASK) << MANTISSA_BITS);
#endif
}

// Splits e^x into 2^power * (1 + result), for |x| up to about 170.
ALWAYS_INLINE Vec vec_exp_parts(Vec x, Vec *power) {
    // (e^r - 1 - r) / r^2 for |r| <= ln(2) / 2
    static const float series[] = {1.381461702e-03F, 8.368711396e-03F, 4.166838742e-02F,
                                   1.666652068e-01F, 4.999999345e-01F};

    const float ln2_high = 0x1.62e4p-1F;
    const float ln2_low = 0x1.7f7d1cp-20F;
    *power = vec_fma(x, vec_set(LOG2_E), vec_set(ROUNDING_SHIFT)) - ROUNDING_SHIFT;
    Vec r = vec_fma(*power, vec_set(-ln2_low), vec_fma(*power, vec_set(-ln2_high), x));
    return vec_fma(vec_polynomial(r, series, COUNT_OF(series)), r * r, r);
}

ALWAYS_INLINE Vec vec_exp(Vec x) {
    const float rounds_to_zero = -104.0F;
    const float overflows = 89.0F;
    Vec power;
    Vec rest = vec_exp_parts(vec_clamp(x, vec_set(rounds_to_zero), vec_set(overflows)), &power);
    return vec_scale(rest + 1.0F, power);
}

// 2^x, for x <= 128, from a series for 2^f where |f| <= 1 / 2.
ALWAYS_INLINE Vec vec_exp2_by(Vec x, const float *series, int count) {
#ifdef SIMD_AVX512
    Vec fraction = _mm512_reduce_ps(x, _MM_FROUND_TO_NEAREST_INT | _MM_FROUND_NO_EXC);
    return _mm512_scalef_ps(vec_polynomial(fraction, series, count), x - fraction);
#else
    x = vec_max(vec_set(-EXPONENT_BIAS), x);
    Vec shifted = x + (ROUNDING_SHIFT + EXPONENT_BIAS);
    Vec fraction = x - (shifted - (ROUNDING_SHIFT + EXPONENT_BIAS));
    return vec_polynomial(fraction, series, count) *
           (Vec)(((VecInt)shifted & EXPONENT_MASK) << MANTISSA_BITS);
#endif
}

// 2^x, for x <= 0. It is cheaper than vec_exp(), and may give zero in place of a subnormal.
ALWAYS_INLINE Vec vec_exp2_negative(Vec x) {
    static const float series[] = {1.326473878e-03F, 9.671516677e-03F, 5.550733753e-02F,
                                   2.402224202e-01F, 6.931469776e-01F, 1};
    return vec_exp2_by(x, series, COUNT_OF(series));
}

// e^x - 1, for x <= 0.
ALWAYS_INLINE Vec vec_expm1_negative(Vec x) {
    const float rounds_to_minus_one = -20.0F;
    Vec power;
    Vec rest = vec_exp_parts(vec_max(vec_set(rounds_to_minus_one), x), &power);
    Vec scale = vec_scale(vec_set(1), power);
    return vec_fma(scale, rest, scale - 1.0F);
}

ALWAYS_INLINE Vec vec_log(Vec x) {
    // (2 atanh(s) - 2 s) / s^3 as a Taylor series in s^2, for |s| <= 0.172
    static const float series[] = {2.0F / 9, 2.0F / 7, 2.0F / 5, 2.0F / 3};
    const float ln2_high = 0x1.62e4p-1F;
    const float ln2_low = 0x1.7f7d1cp-20F;
    const VecInt sqrt_half = (VecInt)vec_set(0.707106781F);

    // x = 2^power * (1 + f), with 1 + f within a factor of sqrt(2) of 1.
    Mask is_subnormal = vec_less(x, vec_set(0x1p-126F));
    VecInt bits = (VecInt)vec_abs(vec_select(is_subnormal, x * 0x1p23F, x)) - sqrt_half;
    Vec power = __builtin_convertvector(bits >> MANTISSA_BITS, Vec) -
                vec_select(is_subnormal, vec_set(MANTISSA_BITS), vec_zero());
    Vec f = (Vec)((bits & ((1 << MANTISSA_BITS) - 1)) + sqrt_half) - 1.0F;

    // log(1 + f) = 2 atanh(s), and 2 s = f - s f.
    Vec s = f / (f + 2.0F);
    Vec tail = vec_fma(s * s, vec_polynomial(s * s, series, COUNT_OF(series)), -f);
    Vec result = vec_fma(power, vec_set(ln2_high), f + vec_fma(s, tail, power * ln2_low));

    Vec infinity = vec_set(__builtin_inff());
    result = vec_select(vec_less(x, infinity), result, x);
    result = vec_select(vec_equal(x, vec_zero()), -infinity, result);
    return vec_select(vec_less(x, vec_zero()), vec_set(__builtin_nanf("")), result);
}

// log(1 + t), for a finite t that is not negative.
ALWAYS_INLINE Vec vec_log1p(Vec t) {
    Vec sum = 1.0F + t;
    Vec lost_in_rounding = t - (sum - 1.0F);
    return vec_log(sum) + lost_in_rounding / sum;
}

// log(1 + e^x) = max(x, 0) + log(1 + e^-|x|)
ALWAYS_INLINE Vec vec_softplus(Vec x) {
    return vec_max(vec_zero(), x) + vec_log1p(vec_exp(-vec_abs(x)));
}

// 1 + e^-x. Its sum hides an underflow, so it needs less care than vec_exp().
ALWAYS_INLINE Vec vec_one_plus_exp_of_minus(Vec x) {
    const float overflows = -89.0F;
    const float vanishes = 20.0F;
    Vec power;
    Vec rest = vec_exp_parts(-vec_clamp(x, vec_set(overflows), vec_set(vanishes)), &power);
#ifdef SIMD_AVX512
    return 1.0F + vec_scale(rest + 1.0F, power);
#else
    // Half of 2^power is always a normal number.
    Vec half = (Vec)(((VecInt)(power + (ROUNDING_SHIFT + EXPONENT_BIAS - 1)) & EXPONENT_MASK)
                     << MANTISSA_BITS);
    return vec_fma(vec_fma(rest, vec_set(2), vec_set(2)), half, vec_set(1));
#endif
}

ALWAYS_INLINE Vec vec_sigmoid(Vec x) {
    return 1.0F / vec_one_plus_exp_of_minus(x);
}

ALWAYS_INLINE Vec vec_silu(Vec x) {
    return x / vec_one_plus_exp_of_minus(x);
}

ALWAYS_INLINE Vec vec_tanh(Vec x) {
    Vec t = vec_expm1_negative(vec_abs(x) * -2.0F);
    return vec_with_sign_of(t / (t + 2.0F), x);
}

// log(1 - erf(x)), for x >= 0.
ALWAYS_INLINE Vec vec_log_erfc(Vec x) {
    const float rounds_to_one = 4.2F;
    // log(erfc(x)) / x up to there
    static const float series[] = {-2.359378510e-05F, 2.635105967e-04F, -9.488554354e-04F,
                                   -5.750684912e-04F, 1.954156804e-02F, -1.028734062e-01F,
                                   -6.366109104e-01F, -1.128379288e+00F};
    x = vec_min(vec_set(rounds_to_one), x);
    return x * vec_polynomial(x, series, COUNT_OF(series));
}

ALWAYS_INLINE Vec vec_erf(Vec x) {
    return vec_with_sign_of(vec_expm1_negative(vec_log_erfc(vec_abs(x))), x);
}

ALWAYS_INLINE Vec vec_gelu(Vec x) {
    static const float series[] = {NORMAL_TAIL_SERIES};
    Vec tail = vec_exp2_negative(vec_polynomial(vec_abs(x), series, COUNT_OF(series)));
    return x * vec_select(vec_less(x, vec_zero()), tail, 1.0F - tail);
}

// x / 2 * (1 + tanh(u)) is x * sigmoid(2 u).
ALWAYS_INLINE Vec vec_gelu_tanh(Vec x) {
    const float linear = 2 * 0.797884561F; // sqrt(2 / pi)
    const float cubic = linear * 0.044715F;
    return x / vec_one_plus_exp_of_minus(x * vec_fma(x * x, vec_set(cubic), vec_set(linear)));
}

ALWAYS_INLINE Vec vec_hard_swish(Vec x) {
    const float slope = 1.0F / 6;
    return x * vec_clamp(vec_fma(x, vec_set(slope), vec_set(0.5F)), vec_zero(), vec_set(1));
}

ALWAYS_INLINE Vec vec_leaky(Vec x, Vec slope) {
    return vec_select(vec_less(x, vec_zero()), x * slope, x);
}

// Halves go to even.
ALWAYS_INLINE Vec vec_round(Vec x) {
    const float always_whole = 0x1p23F;
    Vec rounded = vec_with_sign_of(vec_abs(x) + always_whole - always_whole, x);
    return vec_select(vec_less(vec_abs(x), vec_set(always_whole)), rounded, x);
}

ALWAYS_INLINE Vec vec_floor(Vec x) {
    Vec rounded = vec_round(x);
    return vec_select(vec_less(x, rounded), rounded - 1.0F, rounded);
}
