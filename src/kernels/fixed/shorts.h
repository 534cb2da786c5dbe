// Vectors of 16-bit integers, two in each lane of a float vector. Their arithmetic wraps.
#pragma once

#include "kernels/simd_math.h"

typedef uint32_t Shorts __attribute__((vector_size(sizeof(Vec))));

enum { SHORT_BITS = 16 };

ALWAYS_INLINE Shorts shorts_load(const void *from) {
    return (Shorts)vec_load(from);
}

ALWAYS_INLINE void shorts_store(void *to, Shorts shorts) {
    vec_store(to, (Vec)shorts);
}

// One lane's worth, in every lane. Left to itself, GCC sometimes goes through another register.
ALWAYS_INLINE Shorts shorts_repeat(const int32_t *from) {
    Shorts shorts;
    __asm__("vpbroadcastd %1, %0" : "=v"(shorts) : "m"(*from));
    return shorts;
}

ALWAYS_INLINE Shorts shorts_add(Shorts a, Shorts b) {
    typedef uint16_t Halves __attribute__((vector_size(sizeof(Vec))));
    return (Shorts)((Halves)a + (Halves)b);
}

// Whole lanes, as signed numbers.
ALWAYS_INLINE Vec shorts_to_floats(Shorts sums) {
    return __builtin_convertvector((VecInt)sums, Vec);
}

// Each lane's first or second short, times 2^16.
ALWAYS_INLINE Vec shorts_raised(Shorts shorts, int which) {
    return shorts_to_floats(which == 0 ? shorts << SHORT_BITS
                                       : shorts & (UINT32_MAX << SHORT_BITS));
}

// v * scale, rounded to the nearest integer, in the first short of each lane. The second is junk.
ALWAYS_INLINE Shorts shorts_round(Vec v, Vec scale) {
    return (Shorts)vec_fma(v, scale, vec_set(ROUNDING_SHIFT));
}

// Each set defines the following.
//
//   shorts_dot(sums, a, b)       adds to each lane the products of its two shorts
//   shorts_join(a, b)            the first shorts of a's lanes, then those of b's
//   shorts_zip(a, b)             in each lane, a's first short and then b's
//   shorts_shift_in(v, before)   moves each lane up by one, and brings in the last of `before`
//   vec_widest(greatest, v)     the greater of `greatest` and |v|; it may miss a NaN
#if defined(SIMD_AVX512)

// Written out, so that this needs no build of its own. GCC would also copy each sum needlessly.
ALWAYS_INLINE Shorts shorts_dot(Shorts sums, Shorts a, Shorts b) {
    __asm__ volatile("vpdpwssd %2, %1, %0" : "+v"(sums) : "v"(a), "v"(b));
    return sums;
}

ALWAYS_INLINE Shorts shorts_pick(Shorts a, Shorts b, Shorts first, Shorts second) {
    return (Shorts)_mm512_permutex2var_epi16((__m512i)a, (__m512i)(first | second << SHORT_BITS),
                                             (__m512i)b);
}

ALWAYS_INLINE Shorts shorts_join(Shorts a, Shorts b) {
    Shorts first = (Shorts)vec_lane_numbers() * 4;
    return shorts_pick(a, b, first, first + 2);
}

ALWAYS_INLINE Shorts shorts_zip(Shorts a, Shorts b) {
    Shorts first = (Shorts)vec_lane_numbers() * 2;
    return shorts_pick(a, b, first, first + 2 * LANES);
}

ALWAYS_INLINE Shorts shorts_shift_in(Shorts v, Shorts before) {
    return (Shorts)_mm512_alignr_epi32((__m512i)v, (__m512i)before, LANES - 1);
}

ALWAYS_INLINE Vec vec_widest(Vec greatest, Vec v) {
    enum { GREATER_MAGNITUDE_WITHOUT_SIGN = 0xb };
    return _mm512_range_ps(greatest, v, GREATER_MAGNITUDE_WITHOUT_SIGN);
}

#else

// A tile needs all 16 registers. Given the intrinsics, GCC keeps its sums on the stack.
ALWAYS_INLINE Shorts shorts_dot(Shorts sums, Shorts a, Shorts b) {
    Shorts products;
    __asm__ volatile("vpmaddwd %3, %2, %1\n\tvpaddd %1, %0, %0"
                     : "+x"(sums), "=&x"(products)
                     : "x"(a), "x"(b));
    return sums;
}

ALWAYS_INLINE Shorts shorts_join(Shorts a, Shorts b) {
    __m256i by_halves = _mm256_packus_epi32((__m256i)(a & UINT16_MAX), (__m256i)(b & UINT16_MAX));
    return (Shorts)_mm256_permute4x64_epi64(by_halves, _MM_SHUFFLE(3, 1, 2, 0));
}

ALWAYS_INLINE Shorts shorts_zip(Shorts a, Shorts b) {
    enum { SECOND_SHORTS = 0xaa };
    return (Shorts)_mm256_blend_epi16((__m256i)a, (__m256i)(b << SHORT_BITS), SECOND_SHORTS);
}

ALWAYS_INLINE Shorts shorts_shift_in(Shorts v, Shorts before) {
    return (Shorts)vec_permute(_mm256_blend_ps((Vec)v, (Vec)before, 1 << (LANES - 1)),
                               (vec_lane_numbers() - 1) & (LANES - 1));
}

ALWAYS_INLINE Vec vec_widest(Vec greatest, Vec v) {
    return vec_max(vec_abs(v), greatest);
}

#endif

typedef enum Folding { FOLD_SUM, FOLD_GREATEST, FOLD_SHORTS } Folding;

ALWAYS_INLINE Vec fold_two(Vec a, Vec b, Folding folding) {
    Vec low = vec_zip_low(a, b);
    Vec high = vec_zip_high(a, b);
    if (folding == FOLD_SHORTS) {
        return (Vec)((Shorts)low + (Shorts)high);
    }
    return folding == FOLD_SUM ? low + high : vec_max(low, high);
}

// Folds the lanes of each of `count` vectors, a power of two, into one lane of the result. The
// vectors are overwritten.
ALWAYS_INLINE Vec fold_each(Vec *vectors, int count, Folding folding) {
    UNROLLED for (int width = count / 2; width > 0; width /= 2) {
        UNROLLED for (int i = 0; i < width; i++) {
            vectors[i] = fold_two(vectors[i], vectors[i + width], folding);
        }
    }
    if (count == LANES) {
        return vectors[0];
    }
    // With half as many vectors as lanes, each result is in two parts, `count` lanes apart.
    Vec both = fold_two(vectors[0], vectors[0], folding);
    return vec_permute(both, (vec_lane_numbers() * 2) & (LANES - 1));
}
