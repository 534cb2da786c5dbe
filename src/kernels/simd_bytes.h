// Bytes in the lanes of simd.h's vectors.
#pragma once

#include "kernels/simd_math.h"

typedef uint32_t VecUnsigned __attribute__((vector_size(sizeof(Vec))));
typedef uint8_t VecBytes __attribute__((vector_size(sizeof(Vec))));

enum { BYTE_BITS = 8 };

ALWAYS_INLINE VecInt vec_set_int(int32_t x) {
    return (VecInt){0} + x;
}

ALWAYS_INLINE VecInt vec_load_ints(const void *from) {
    return (VecInt)vec_load(from);
}

ALWAYS_INLINE void vec_store_ints(void *to, VecInt v) {
    vec_store(to, (Vec)v);
}

ALWAYS_INLINE Vec vec_of_ints(VecInt v) {
    return __builtin_convertvector(v, Vec);
}

// One byte for each of the first `count` lanes, and zeros.
ALWAYS_INLINE VecInt vec_load_bytes(const uint8_t *from, int count) {
    if (count == LANES) {
        return vec_load_u8(from);
    }
#ifdef SIMD_AVX512
    return (VecInt)_mm512_cvtepu8_epi32(_mm_maskz_loadu_epi8(first_lanes(count), from));
#else
    uint8_t bytes[LANES] = {0};
    memcpy(bytes, from, (size_t)count);
    return vec_load_u8(bytes);
#endif
}

// Stores the low byte of each of the first `count` lanes.
ALWAYS_INLINE void vec_store_bytes(uint8_t *to, VecInt v, int count) {
#if defined(SIMD_AVX512)
    __m128i bytes = _mm512_cvtepi32_epi8((__m512i)v);
    if (count != LANES) {
        _mm_mask_storeu_epi8(to, first_lanes(count), bytes);
        return;
    }
#elif defined(SIMD_AVX2)
    const int32_t low_bytes = 0x0c080400;
    __m256i halves = _mm256_shuffle_epi8((__m256i)v, (__m256i)vec_set_int(low_bytes));
    __m128i bytes =
        _mm_unpacklo_epi32(_mm256_castsi256_si128(halves), _mm256_extracti128_si256(halves, 1));
#else
    typedef uint8_t LaneBytes __attribute__((vector_size(LANES)));
    LaneBytes bytes = __builtin_convertvector(v, LaneBytes);
#endif
    if (count == LANES) {
        memcpy(to, &bytes, LANES);
    } else {
        memcpy(to, &bytes, (size_t)count);
    }
}

// The nearest integers, halves going to even, of numbers below 2^22 in magnitude.
ALWAYS_INLINE VecInt vec_nearest(Vec v) {
    return (VecInt)(v + ROUNDING_SHIFT) - (VecInt)vec_set(ROUNDING_SHIFT);
}

// Bounds numbers, with NaN going to the low end.
ALWAYS_INLINE Vec vec_saturate(Vec v, Vec low, Vec high) {
    return vec_min(vec_max(v, low), high);
}

// As quantize_number(), for numbers that are already divided by their scale.
ALWAYS_INLINE VecInt vec_quantize(Vec scaled, VecInt zero) {
    Vec low = vec_of_ints(-zero);
    return vec_nearest(vec_saturate(scaled, low, low + UINT8_MAX)) + zero;
}

// Defines the greater of each pair of elements, given the suffixes of x86's and Arm's functions.
#if defined(SIMD_AVX512)
#define VEC_MAX(Type, a, b, x86, arm) ((Type)_mm512_max_##x86((__m512i)(a), (__m512i)(b)))
#elif defined(SIMD_AVX2)
#define VEC_MAX(Type, a, b, x86, arm) ((Type)_mm256_max_##x86((__m256i)(a), (__m256i)(b)))
#elif defined(SIMD_NEON)
#define VEC_MAX(Type, a, b, x86, arm) vmaxq_##arm(a, b)
#else
#define VEC_MAX(Type, a, b, x86, arm) ((b) ^ (((a) ^ (b)) & (Type)((a) > (b))))
#endif

ALWAYS_INLINE VecInt vec_max_int(VecInt a, VecInt b) {
    return VEC_MAX(VecInt, a, b, epi32, s32);
}

ALWAYS_INLINE VecUnsigned vec_max_unsigned(VecUnsigned a, VecUnsigned b) {
    return VEC_MAX(VecUnsigned, a, b, epu32, u32);
}

ALWAYS_INLINE VecBytes vec_max_bytes(VecBytes a, VecBytes b) {
    return VEC_MAX(VecBytes, a, b, epu8, u8);
}

// The first `count` bytes of a vector, from 1 to all. A load gives zeros for the rest.
ALWAYS_INLINE VecBytes vec_load_some(const uint8_t *from, size_t count) {
#ifdef SIMD_AVX512
    if (count != sizeof(Vec)) {
        return (VecBytes)_mm512_maskz_loadu_epi8(((__mmask64)1 << count) - 1, from);
    }
#endif
    VecBytes bytes = {0};
    memcpy(&bytes, from, count);
    return bytes;
}

ALWAYS_INLINE void vec_store_some(uint8_t *to, VecBytes bytes, size_t count) {
#ifdef SIMD_AVX512
    if (count != sizeof(Vec)) {
        _mm512_mask_storeu_epi8(to, ((__mmask64)1 << count) - 1, (__m512i)bytes);
        return;
    }
#endif
    memcpy(to, &bytes, count);
}
