// Cheaper forms of some functions in simd_math.h, for the `fast` precision. Their relative error is
// at most 2e-4, which is less than that of rounding to TF32; far out on GELU's left it is absolute.
#pragma once

#include "kernels/simd_math.h"

// For x <= 128.
ALWAYS_INLINE Vec vec_rough_exp2(Vec x) {
    static const float series[] = {5.500902e-02F, 2.4221131e-01F, 6.9328296e-01F, 1};
    return vec_exp2_by(x, series, COUNT_OF(series));
}

ALWAYS_INLINE Vec vec_rough_silu(Vec x) {
#ifdef SIMD_AVX512
    return x * _mm512_rcp14_ps(1.0F + vec_rough_exp2(x * -LOG2_E));
#else
    return x / (1.0F + vec_rough_exp2(vec_min(vec_set(EXPONENT_BIAS + 1), x * -LOG2_E)));
#endif
}

ALWAYS_INLINE Vec vec_rough_gelu(Vec x) {
    // As in vec_gelu().
    static const float series[] = {-4.248061551e-04F, 6.803175097e-03F,  -5.134668259e-02F,
                                   -4.601825979e-01F, -1.150883560e+00F, -1};
    Vec tail = vec_rough_exp2(vec_polynomial(vec_abs(x), series, COUNT_OF(series)));
    return x * vec_select(vec_less(x, vec_zero()), tail, 1.0F - tail);
}
