// The AVX-512 half of simd.h.
#pragma once

typedef __mmask16 Mask;

ALWAYS_INLINE Vec vec_set(float x) {
    return _mm512_set1_ps(x);
}

ALWAYS_INLINE Mask first_lanes(int count) {
    return (Mask)((1U << count) - 1);
}

ALWAYS_INLINE Vec vec_load_part(const void *from, int count) {
    return __builtin_constant_p(count) && count == LANES
               ? vec_load(from)
               : (Vec)_mm512_maskz_loadu_ps(first_lanes(count), from);
}

ALWAYS_INLINE void vec_store_part(void *to, Vec v, int count) {
    if (__builtin_constant_p(count) && count == LANES) {
        vec_store(to, v);
    } else {
        _mm512_mask_storeu_ps(to, first_lanes(count), v);
    }
}

ALWAYS_INLINE Vec vec_fma(Vec a, Vec b, Vec c) {
    return _mm512_fmadd_ps(a, b, c);
}

ALWAYS_INLINE Vec vec_min(Vec a, Vec b) {
    return _mm512_min_ps(a, b);
}

ALWAYS_INLINE Vec vec_max(Vec a, Vec b) {
    return _mm512_max_ps(a, b);
}

ALWAYS_INLINE Vec vec_sqrt(Vec v) {
    return _mm512_sqrt_ps(v);
}

ALWAYS_INLINE Mask vec_less(Vec a, Vec b) {
    return _mm512_cmp_ps_mask(a, b, _CMP_LT_OQ);
}

ALWAYS_INLINE Mask vec_equal(Vec a, Vec b) {
    return _mm512_cmp_ps_mask(a, b, _CMP_EQ_OQ);
}

ALWAYS_INLINE Mask vec_is_nan(Vec v) {
    return _mm512_cmp_ps_mask(v, v, _CMP_UNORD_Q);
}

ALWAYS_INLINE Vec vec_select(Mask mask, Vec if_set, Vec if_clear) {
    return _mm512_mask_blend_ps(mask, if_clear, if_set);
}

ALWAYS_INLINE bool mask_any(Mask mask) {
    return mask != 0;
}

ALWAYS_INLINE Vec vec_zip_low(Vec a, Vec b) {
    const VecInt order = {0, 16, 1, 17, 2, 18, 3, 19, 4, 20, 5, 21, 6, 22, 7, 23};
    return _mm512_permutex2var_ps(a, (__m512i)order, b);
}

ALWAYS_INLINE Vec vec_zip_high(Vec a, Vec b) {
    const VecInt order = {8, 24, 9, 25, 10, 26, 11, 27, 12, 28, 13, 29, 14, 30, 15, 31};
    return _mm512_permutex2var_ps(a, (__m512i)order, b);
}

ALWAYS_INLINE Vec vec_permute(Vec v, VecInt order) {
    return _mm512_permutexvar_ps((__m512i)order, v);
}

ALWAYS_INLINE Vec vec_load_f16(const uint16_t *from) {
    return _mm512_cvtph_ps(_mm256_loadu_si256((const void *)from));
}

ALWAYS_INLINE void vec_store_f16(uint16_t *to, Vec v) {
    _mm256_storeu_si256((void *)to, _mm512_cvtps_ph(v, _MM_FROUND_TO_NEAREST_INT));
}

ALWAYS_INLINE VecInt vec_load_u8(const uint8_t *from) {
    return (VecInt)_mm512_cvtepu8_epi32(_mm_loadu_si128((const void *)from));
}
