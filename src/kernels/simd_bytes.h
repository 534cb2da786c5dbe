// Bytes in the lanes of simd.h's vectors.
#pragma once

#include "kernels/simd_math.h"

typedef uint32_t VecUnsigned __attribute__((vector_size(sizeof(Vec))));
typedef uint8_t VecBytes __attribute__((vector_size(sizeof(Vec))));

enum { BYTE_BITS = 8, EACH_BYTE = 0x01010101 };

// X86(f) is x86's function f for whole vectors, whose integers have the type Integers. Those that
// change the width of elements work within each 16 bytes. DEAL_WORDS is the order that gives each
// 16 bytes a word from each quarter of a vector, and GATHER_WORDS undoes it.
#if defined(SIMD_AVX512)
#define X86(name) _mm512_##name
typedef __m512i Integers;
static const VecInt DEAL_WORDS = {0, 4, 8, 12, 1, 5, 9, 13, 2, 6, 10, 14, 3, 7, 11, 15};
#define GATHER_WORDS DEAL_WORDS
#elif defined(SIMD_AVX2)
#define X86(name) _mm256_##name
typedef __m256i Integers;
static const VecInt DEAL_WORDS = {0, 2, 4, 6, 1, 3, 5, 7};
static const VecInt GATHER_WORDS = {0, 4, 1, 5, 2, 6, 3, 7};
#endif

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
    if ((__builtin_constant_p(count) || !HAS_MASKS) && count == LANES) {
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

// The nearest whole numbers, with the same conditions as vec_nearest().
ALWAYS_INLINE Vec vec_whole(Vec v) {
#ifdef SIMD_AVX512
    return _mm512_roundscale_ps(v, _MM_FROUND_TO_NEAREST_INT | _MM_FROUND_NO_EXC);
#else
    return v + ROUNDING_SHIFT - ROUNDING_SHIFT;
#endif
}

// The same as vec_quantize() of four vectors, whose bytes follow each other in the result. No
// number may be too large for an integer. On x86, NaN and what is too negative become the least
// integer, and narrowing saturates.
ALWAYS_INLINE VecBytes vec_quantize_four(const Vec *scaled, int32_t zero) {
#ifdef X86
    Integers whole[4];
    UNROLLED for (int i = 0; i < 4; i++) {
        whole[i] = X86(cvtps_epi32)(scaled[i]);
    }
    Integers zeros = X86(set1_epi16)((int16_t)zero);
    Integers bytes =
        X86(packus_epi16)(X86(adds_epi16)(X86(packs_epi32)(whole[0], whole[1]), zeros),
                          X86(adds_epi16)(X86(packs_epi32)(whole[2], whole[3]), zeros));
    return (VecBytes)vec_permute((Vec)bytes, GATHER_WORDS);
#else
    uint8_t bytes[sizeof(Vec)];
    UNROLLED for (int i = 0; i < 4; i++) {
        vec_store_bytes(bytes + i * LANES, vec_quantize(scaled[i], vec_set_int(zero)), LANES);
    }
    return (VecBytes)vec_load(bytes);
#endif
}

// Makes words of four lines of bytes: lane i of words[s] has byte s * LANES + i of each line.
ALWAYS_INLINE void vec_interleave_four(const VecBytes *lines, VecInt *words) {
#ifdef X86
    Integers spread[4];
    UNROLLED for (int i = 0; i < 4; i++) {
        spread[i] = (Integers)vec_permute((Vec)lines[i], DEAL_WORDS);
    }
    const Integers upper[] = {X86(unpacklo_epi8)(spread[0], spread[1]),
                              X86(unpackhi_epi8)(spread[0], spread[1])};
    const Integers lower[] = {X86(unpacklo_epi8)(spread[2], spread[3]),
                              X86(unpackhi_epi8)(spread[2], spread[3])};
    UNROLLED for (int half = 0; half < 2; half++) {
        words[2 * half] = (VecInt)X86(unpacklo_epi16)(upper[half], lower[half]);
        words[2 * half + 1] = (VecInt)X86(unpackhi_epi16)(upper[half], lower[half]);
    }
#else
    typedef uint16_t Pairs __attribute__((vector_size(sizeof(Vec))));
    Pairs pairs[2][2];
    // NOLINTBEGIN(readability-magic-numbers)
    UNROLLED for (int i = 0; i < 2; i++) {
        VecBytes a = lines[2 * i];
        VecBytes b = lines[2 * i + 1];
        pairs[0][i] = (Pairs)__builtin_shufflevector(a, b, 0, 16, 1, 17, 2, 18, 3, 19, 4, 20, 5, 21,
                                                     6, 22, 7, 23);
        pairs[1][i] = (Pairs)__builtin_shufflevector(a, b, 8, 24, 9, 25, 10, 26, 11, 27, 12, 28, 13,
                                                     29, 14, 30, 15, 31);
    }
    UNROLLED for (int half = 0; half < 2; half++) {
        const Pairs *two = pairs[half];
        words[2 * half] = (VecInt)__builtin_shufflevector(two[0], two[1], 0, 8, 1, 9, 2, 10, 3, 11);
        words[2 * half + 1] =
            (VecInt)__builtin_shufflevector(two[0], two[1], 4, 12, 5, 13, 6, 14, 7, 15);
    }
    // NOLINTEND(readability-magic-numbers)
#endif
}

// The greater of each pair of elements, given the names of x86's and Arm's functions.
#ifdef X86
#define VEC_MAX(Type, a, b, x86, arm) ((Type)X86(x86)((Integers)(a), (Integers)(b)))
#elif defined(SIMD_NEON)
#define VEC_MAX(Type, a, b, x86, arm) arm(a, b)
#else
#define VEC_MAX(Type, a, b, x86, arm) ((b) ^ (((a) ^ (b)) & (Type)((a) > (b))))
#endif

ALWAYS_INLINE VecInt vec_max_int(VecInt a, VecInt b) {
    return VEC_MAX(VecInt, a, b, max_epi32, vmaxq_s32);
}

ALWAYS_INLINE VecUnsigned vec_max_unsigned(VecUnsigned a, VecUnsigned b) {
    return VEC_MAX(VecUnsigned, a, b, max_epu32, vmaxq_u32);
}

ALWAYS_INLINE VecBytes vec_max_bytes(VecBytes a, VecBytes b) {
    return VEC_MAX(VecBytes, a, b, max_epu8, vmaxq_u8);
}

#ifdef SIMD_AVX512
ALWAYS_INLINE __mmask64 first_bytes(size_t count) {
    return UINT64_MAX >> (sizeof(Vec) - count);
}
#endif

// The first `count` bytes of a vector, from 1 to all. A load gives zeros for the rest.
ALWAYS_INLINE VecBytes vec_load_some(const uint8_t *from, size_t count) {
#ifdef SIMD_AVX512
    if (!__builtin_constant_p(count) || count != sizeof(Vec)) {
        return (VecBytes)_mm512_maskz_loadu_epi8(first_bytes(count), from);
    }
#endif
    VecBytes bytes = {0};
    memcpy(&bytes, from, count);
    return bytes;
}

ALWAYS_INLINE void vec_store_some(uint8_t *to, VecBytes bytes, size_t count) {
#ifdef SIMD_AVX512
    if (!__builtin_constant_p(count) || (count & (count - 1)) != 0) {
        _mm512_mask_storeu_epi8(to, first_bytes(count), (__m512i)bytes);
        return;
    }
#endif
    memcpy(to, &bytes, count);
}
