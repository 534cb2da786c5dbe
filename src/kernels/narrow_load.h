// Reads the packed forms of narrow.h.
#pragma once

#include "kernels/narrow.h"
#include "kernels/simd_bytes.h"

enum { WORD_BITS = WORD_BYTES * BYTE_BITS };

ALWAYS_INLINE int code_bits(NarrowFormat format) {
    if (format_is_float(format)) {
        return format == FORMAT_FLOAT32 ? WORD_BITS : WORD_BITS / 2;
    }
    return format == FORMAT_NIBBLES ? NIBBLE_BITS : BYTE_BITS;
}

ALWAYS_INLINE int codes_in_word(NarrowFormat format) {
    return WORD_BITS / code_bits(format);
}

// The bytes from the start of a strip to the units that hold its columns' element number `index`.
ALWAYS_INLINE uint64_t unit_offset(NarrowFormat format, uint64_t index) {
    uint64_t bits = index * (uint64_t)code_bits(format);
    return format_is_float(format) ? bits / BYTE_BITS * LANES : bits / WORD_BITS * sizeof(Vec);
}

ALWAYS_INLINE Vec vec_load_bf16(const void *from) {
#if defined(SIMD_AVX512)
    VecUnsigned bits = (VecUnsigned)_mm512_cvtepu16_epi32(_mm256_loadu_si256(from));
#elif defined(SIMD_AVX2)
    VecUnsigned bits = (VecUnsigned)_mm256_cvtepu16_epi32(_mm_loadu_si128(from));
#else
    uint16_t halves __attribute__((vector_size(LANES * sizeof(uint16_t))));
    memcpy(&halves, from, sizeof halves);
    VecUnsigned bits = __builtin_convertvector(halves, VecUnsigned);
#endif
    return (Vec)(bits << (WORD_BITS / 2));
}

// Those elements.
ALWAYS_INLINE Vec load_narrow(const char *strip, NarrowFormat format, uint64_t index) {
    const void *units = strip + unit_offset(format, index);
    if (format == FORMAT_FLOAT32) {
        return vec_load(units);
    }
    if (format_is_float(format)) {
        return format == FORMAT_FLOAT16 ? vec_load_f16(units) : vec_load_bf16(units);
    }
    VecUnsigned words =
        (VecUnsigned)vec_load(units) >> (uint32_t)(index * (uint64_t)code_bits(format) % WORD_BITS);
    return vec_of_ints((VecInt)words & ((1 << code_bits(format)) - 1));
}

ALWAYS_INLINE const char *narrow_strip(const NarrowMatrix *matrix, int64_t strip) {
    return matrix->data + strip * matrix->strip_stride;
}

// Scales are floats of some kind.
ALWAYS_INLINE Vec load_scales(const NarrowMatrix *scales, int64_t strip, int64_t block) {
    const char *from = narrow_strip(scales, strip);
    if (scales->format == FORMAT_FLOAT32) {
        return load_narrow(from, FORMAT_FLOAT32, (uint64_t)block);
    }
    return scales->format == FORMAT_FLOAT16 ? load_narrow(from, FORMAT_FLOAT16, (uint64_t)block)
                                            : load_narrow(from, FORMAT_BFLOAT16, (uint64_t)block);
}

ALWAYS_INLINE Vec load_zeros(const NarrowMatrix *zeros, int64_t strip, int64_t block) {
    return load_narrow(narrow_strip(zeros, strip), zeros->format, (uint64_t)block);
}
