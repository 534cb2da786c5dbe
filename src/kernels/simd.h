// A thin layer over one instruction set's vectors of float32. Every file of this folder is compiled
// once for each set, with SIMD_AVX512, SIMD_AVX2, SIMD_NEON or SIMD_PORTABLE defined.
//
// Vec and VecInt are the compiler's own vector types, so + - * / & | << work on them directly. No
// function here reads or writes past the lanes it is asked for, and none needs alignment.
#pragma once

#include <string.h>

#include "base/common.h"

// ISA_NAME(f) is f_avx512, f_avx2 and so on: the name under which each build exports f.
#if defined(SIMD_AVX512)
#define ISA_NAME(name) name##_avx512
#define ISA_TEXT "avx512"
#define REGISTERS 32
enum { LANES = 16 };
#elif defined(SIMD_AVX2)
#define ISA_NAME(name) name##_avx2
#define ISA_TEXT "avx2"
#define REGISTERS 16
enum { LANES = 8 };
#elif defined(SIMD_NEON)
#define ISA_NAME(name) name##_neon
#define ISA_TEXT "neon"
#define REGISTERS 32
enum { LANES = 4 };
#else
#define ISA_NAME(name) name##_portable
#define ISA_TEXT "portable"
#define REGISTERS 16
enum { LANES = 4 };
#endif

// Whether part of a vector costs no more to load or store than all of it.
enum { HAS_MASKS = LANES == 16 };

#if defined(SIMD_AVX512) || defined(SIMD_AVX2)
#include <immintrin.h>
#endif

// For loops with constant bounds whose vectors must stay in registers.
#ifdef __clang__
#define UNROLLED _Pragma("clang loop unroll(full)")
#else
#define UNROLLED _Pragma("GCC unroll 64")
#endif

typedef float Vec __attribute__((vector_size(LANES * sizeof(float))));
typedef int32_t VecInt __attribute__((vector_size(LANES * sizeof(int32_t))));

ALWAYS_INLINE Vec vec_load(const void *from) {
    Vec v;
    memcpy(&v, from, sizeof v);
    return v;
}

ALWAYS_INLINE void vec_store(void *to, Vec v) {
    memcpy(to, &v, sizeof v);
}

ALWAYS_INLINE Vec vec_zero(void) {
    return (Vec){0};
}

// Each set defines the following.
//
//   vec_set(x)                      x in every lane
//   vec_load_part(from, n)          the first n lanes, 0 <= n <= LANES, and zeros
//   vec_store_part(to, v, n)
//   vec_fma(a, b, c)                a * b + c, rounded once where the processor can
//   vec_min(a, b), vec_max(a, b)    b if either is NaN
//   vec_sqrt(v)
//   vec_less(a, b), vec_equal(a, b), vec_is_nan(v)    a Mask
//   vec_select(mask, if_set, if_clear), mask_any(mask)
//   vec_zip_low(a, b), vec_zip_high(a, b)             a0 b0 a1 b1 ... from each half
//   vec_permute(v, order)                             lane i is v[order[i]]
//   vec_load_f16(from), vec_store_f16(to, v), vec_load_u8(from)    whole vectors, converted
#if defined(SIMD_AVX512)
#include "kernels/simd_avx512.h"
#elif defined(SIMD_AVX2)
#include "kernels/simd_avx2.h"
#elif defined(SIMD_NEON)
#include "kernels/simd_neon.h"
#else
#include "kernels/simd_portable.h"
#endif

// Makes the compiler finish a value here. In a loop that needs every register, it would otherwise
// start later work early, and spill.
#if defined(__x86_64__)
#define SETTLE(vector) __asm__ volatile("" : "+v"(vector))
#elif defined(__aarch64__)
#define SETTLE(vector) __asm__ volatile("" : "+w"(vector))
#else
#define SETTLE(vector) (void)(vector)
#endif

ALWAYS_INLINE Vec vec_settled(Vec v) {
    SETTLE(v);
    return v;
}

// sum + a * b, in the sum's own register. In a long unrolled loop GCC would otherwise pass the sums
// from register to register, and the moves take the place of arithmetic.
ALWAYS_INLINE Vec vec_accumulate(Vec sum, Vec a, Vec b) {
#if defined(SIMD_AVX512) || defined(SIMD_AVX2)
    __asm__ volatile("vfmadd231ps %2, %1, %0" : "+v"(sum) : "v"(a), "v"(b));
    return sum;
#else
    return vec_settled(vec_fma(a, b, sum));
#endif
}

// The same address, of which the compiler knows nothing. It would otherwise work out all that it
// can before a short loop, and keep the results on the stack.
ALWAYS_INLINE const void *opaque(const void *address) {
    __asm__ volatile("" : "+r"(address));
    return address;
}

ALWAYS_INLINE int64_t opaque_number(int64_t number) {
    __asm__ volatile("" : "+r"(number));
    return number;
}

// from[0], from[1], from[0], from[1] and so on.
ALWAYS_INLINE Vec vec_set_pair(const float *from) {
    typedef int64_t VecPairs __attribute__((vector_size(sizeof(Vec))));
    int64_t pair = 0;
    memcpy(&pair, from, sizeof pair);
    return (Vec)((VecPairs){0} + pair);
}

// Passes NaN on.
ALWAYS_INLINE Vec vec_clamp(Vec v, Vec low, Vec high) {
    return vec_min(high, vec_max(low, v));
}

// NaN if either is.
ALWAYS_INLINE Vec vec_min_or_nan(Vec a, Vec b) {
    return vec_select(vec_is_nan(a), a, vec_min(a, b));
}

ALWAYS_INLINE Vec vec_max_or_nan(Vec a, Vec b) {
    return vec_select(vec_is_nan(a), a, vec_max(a, b));
}

// 0, 1, 2 and so on.
ALWAYS_INLINE VecInt vec_lane_numbers(void) {
    static const int32_t numbers[] = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15};
    return (VecInt)vec_load(numbers);
}

// Lanes from `lanes` on become `fill`.
ALWAYS_INLINE Vec vec_fill_tail(Vec v, int lanes, float fill) {
    Vec numbers = __builtin_convertvector(vec_lane_numbers(), Vec);
    return vec_select(vec_less(numbers, vec_set((float)lanes)), v, vec_set(fill));
}

ALWAYS_INLINE Vec vec_abs(Vec v) {
    return (Vec)((VecInt)v & INT32_MAX);
}

ALWAYS_INLINE void vec_transpose(Vec rows[LANES]) {
    UNROLLED for (int round = 0; round < __builtin_ctz(LANES); round++) {
        Vec zipped[LANES];
        UNROLLED for (int i = 0; i < LANES / 2; i++) {
            zipped[2 * i] = vec_zip_low(rows[i], rows[i + LANES / 2]);
            zipped[2 * i + 1] = vec_zip_high(rows[i], rows[i + LANES / 2]);
        }
        UNROLLED for (int i = 0; i < LANES; i++) {
            rows[i] = zipped[i];
        }
    }
}

// Lane i is the sum, or the maximum, of the lanes of rows[i]. The rows are overwritten.
ALWAYS_INLINE Vec vec_totals(Vec rows[LANES], bool greatest) {
    UNROLLED for (int round = 1; round <= __builtin_ctz(LANES); round++) {
        const int half = LANES >> round;
        UNROLLED for (int i = 0; i < half; i++) {
            Vec low = vec_zip_low(rows[i], rows[i + half]);
            Vec high = vec_zip_high(rows[i], rows[i + half]);
            rows[i] = greatest ? vec_max(low, high) : low + high;
        }
    }
    return rows[0];
}

ALWAYS_INLINE Vec vec_sums(Vec rows[LANES]) {
    return vec_totals(rows, false);
}

// The sum and the maximum of the lanes. The maximum may miss a NaN.
ALWAYS_INLINE float vec_sum(Vec v) {
    UNROLLED for (int round = 0; round < __builtin_ctz(LANES); round++) {
        v = vec_zip_low(v, v) + vec_zip_high(v, v);
    }
    return v[0];
}

ALWAYS_INLINE float vec_greatest(Vec v) {
    UNROLLED for (int round = 0; round < __builtin_ctz(LANES); round++) {
        v = vec_max(vec_zip_low(v, v), vec_zip_high(v, v));
    }
    return v[0];
}

// How many lanes of a vector lie within the `remaining` elements of a row.
ALWAYS_INLINE int lanes_within(int64_t remaining) {
    return remaining < LANES ? (int)remaining : LANES;
}

// Zeros past the `remaining` floats, which may be fewer than none.
ALWAYS_INLINE Vec vec_load_within(const float *from, int64_t remaining) {
    return vec_load_part(from, remaining > 0 ? lanes_within(remaining) : 0);
}
