// The dot product of four unsigned bytes and four signed ones, in each lane. HAS_DOT is defined
// where there is an instruction for it.
#pragma once

#include "kernels/panel.h"

// DOT_NAME(f) is the name under which each build exports f.
#if !defined(HAS_DOT)
#define DOT_NAME(name) ISA_NAME(name)
#elif defined(SIMD_AVX512)
#define DOT_NAME(name) name##_avx512_vnni
#elif defined(SIMD_AVX2)
#define DOT_NAME(name) name##_avx2_vnni
#else
#define DOT_NAME(name) name##_neon_dot
#endif

ALWAYS_INLINE VecInt vec_set_word(const void *from) {
    int32_t word = 0;
    memcpy(&word, from, sizeof word);
    return vec_set_int(word);
}

// As vec_settled().
ALWAYS_INLINE VecInt ints_settled(VecInt v) {
    SETTLE(v);
    return v;
}

// Each set defines the following.
//
//   Factor                          words, made ready to multiply
//   unsigned_factor(words), signed_factor(words)
//   UNSIGNED_BIAS                   see DotKernels
//   dot_add(sums, unsigned, signed) wraps, and never saturates
#if defined(SIMD_NEON)

typedef int8x16_t Factor;
enum { UNSIGNED_BIAS = BYTE_MIDDLE };

ALWAYS_INLINE Factor unsigned_factor(VecInt words) {
    return (Factor)((VecBytes)words ^ BYTE_MIDDLE);
}

ALWAYS_INLINE Factor signed_factor(VecInt words) {
    return (Factor)words;
}

ALWAYS_INLINE VecInt dot_add(VecInt sums, Factor a, Factor b) {
#ifdef HAS_DOT
    return vdotq_s32(sums, a, b);
#else
    int32x4_t low = vpaddlq_s16(vmull_s8(vget_low_s8(a), vget_low_s8(b)));
    return (VecInt)((VecUnsigned)sums +
                    (VecUnsigned)vpaddq_s32(low, vpaddlq_s16(vmull_high_s8(a, b))));
#endif
}

#elif defined(HAS_DOT)

typedef VecInt Factor;
enum { UNSIGNED_BIAS = 0 };

ALWAYS_INLINE Factor unsigned_factor(VecInt words) {
    return words;
}

ALWAYS_INLINE Factor signed_factor(VecInt words) {
    return words;
}

// Given the intrinsic, GCC copies the sums from register to register around each instruction.
ALWAYS_INLINE VecInt dot_add(VecInt sums, Factor a, Factor b) {
#ifdef SIMD_AVX512
    __asm__("vpdpbusd %2, %1, %0" : "+v"(sums) : "v"(a), "v"(b));
#else
    __asm__("%{vex%} vpdpbusd %2, %1, %0" : "+x"(sums) : "x"(a), "x"(b));
#endif
    return sums;
}

#else

// The instruction that multiplies bytes saturates, so they are widened to 16 bits first.
typedef int16_t VecShorts __attribute__((vector_size(sizeof(Vec))));
typedef uint16_t VecUnsignedShorts __attribute__((vector_size(sizeof(Vec))));

typedef struct Factor {
    VecShorts even;
    VecShorts odd;
} Factor;

enum { UNSIGNED_BIAS = 0 };

ALWAYS_INLINE Factor unsigned_factor(VecInt words) {
    VecUnsignedShorts pairs = (VecUnsignedShorts)words;
    return (Factor){(VecShorts)(pairs & UINT8_MAX), (VecShorts)(pairs >> BYTE_BITS)};
}

ALWAYS_INLINE Factor signed_factor(VecInt words) {
    VecShorts raised = (VecShorts)((VecUnsignedShorts)words << BYTE_BITS);
    return (Factor){raised >> BYTE_BITS, (VecShorts)words >> BYTE_BITS};
}

// The sum of two products in each lane. Each product must fit in 16 bits.
ALWAYS_INLINE VecUnsigned multiply_pairs(VecShorts a, VecShorts b) {
#ifdef X86
    return (VecUnsigned)X86(madd_epi16)((Integers)a, (Integers)b);
#else
    enum { SHORT_BITS = 16 };
    VecUnsigned products = (VecUnsigned)(a * b);
    return (VecUnsigned)(((VecInt)(products << SHORT_BITS) >> SHORT_BITS) +
                         ((VecInt)products >> SHORT_BITS));
#endif
}

ALWAYS_INLINE VecInt dot_add(VecInt sums, Factor a, Factor b) {
    VecUnsigned total =
        (VecUnsigned)sums + multiply_pairs(a.even, b.even) + multiply_pairs(a.odd, b.odd);
    return (VecInt)vec_settled((Vec)total);
}

#endif

// Adds the products of two vectors of bytes below 16, by the two words at `input`, in passes. Such
// bytes cannot saturate, so x86 need not widen them, and can add the two products early.
#if defined(X86) && !defined(HAS_DOT)
enum { NIBBLE_PASSES = 1 };

ALWAYS_INLINE VecInt dot_add_nibbles(VecInt sums, VecInt first, VecInt second, const int8_t *input,
                                     int pass) {
    (void)pass;
    VecShorts pairs =
        (VecShorts)X86(maddubs_epi16)((Integers)first, (Integers)vec_set_word(input)) +
        (VecShorts)X86(maddubs_epi16)((Integers)second, (Integers)vec_set_word(input + WORD_BYTES));
    return sums + (VecInt)multiply_pairs(pairs, (VecShorts){0} + 1);
}
#else
enum { NIBBLE_PASSES = 2 };

ALWAYS_INLINE VecInt dot_add_nibbles(VecInt sums, VecInt first, VecInt second, const int8_t *input,
                                     int pass) {
    return dot_add(sums, unsigned_factor(pass == 0 ? first : second),
                   signed_factor(vec_set_word(input + pass * WORD_BYTES)));
}
#endif

void DOT_NAME(dot_multiply)(const DotPanel *panel, ByteRows input, int64_t rows, Prefetch *prefetch,
                            int32_t *sums);
DotToBytes DOT_NAME(dot_multiply_to_bytes);
void DOT_NAME(dot_depthwise)(const DotPanel *panel, const DotLine *line, const PanelBytes *bytes,
                             int32_t *sums);
void DOT_NAME(dot_multiply_rounded)(const RoundedPanel *panel, Range rows, Prefetch *prefetch,
                                    float *sums);
