// Reads the packed forms of narrow.h.
#pragma once

#include "kernels/narrow.h"
#include "kernels/simd_bytes.h"

// Of the formats of integers.
ALWAYS_INLINE int code_bits(NarrowFormat format) {
    return format == FORMAT_NIBBLES ? NIBBLE_BITS : BYTE_BITS;
}

ALWAYS_INLINE int codes_in_word(NarrowFormat format) {
    return WORD_BYTES * BYTE_BITS / code_bits(format);
}

// Element number `index` of each column of the strip that starts at `strip`.
ALWAYS_INLINE Vec load_narrow(const char *strip, NarrowFormat format, uint64_t index) {
    if (format == FORMAT_FLOATS) {
        return vec_load(strip + index * sizeof(Vec));
    }
    if (format == FORMAT_HALVES) {
        return vec_load_f16((const uint16_t *)strip + index * LANES);
    }
    uint64_t bit = index * (uint64_t)code_bits(format);
    const uint64_t word_bits = (uint64_t)WORD_BYTES * BYTE_BITS;
    VecUnsigned words = (VecUnsigned)vec_load(strip + bit / word_bits * sizeof(Vec));
    return vec_of_ints((VecInt)(words >> (uint32_t)(bit % word_bits)) &
                       ((1 << code_bits(format)) - 1));
}

ALWAYS_INLINE const char *narrow_strip(const NarrowMatrix *matrix, int64_t strip) {
    return matrix->data + strip * matrix->strip_stride;
}

// Scales are floats of one width or the other.
ALWAYS_INLINE Vec load_scales(const NarrowMatrix *scales, int64_t strip, int64_t block) {
    const char *from = narrow_strip(scales, strip);
    return scales->format == FORMAT_FLOATS ? load_narrow(from, FORMAT_FLOATS, (uint64_t)block)
                                           : load_narrow(from, FORMAT_HALVES, (uint64_t)block);
}

ALWAYS_INLINE Vec load_zeros(const NarrowMatrix *zeros, int64_t strip, int64_t block) {
    return load_narrow(narrow_strip(zeros, strip), zeros->format, (uint64_t)block);
}
