// Reads the packed forms of narrow.h.
#pragma once

#include "kernels/narrow.h"
#include "kernels/simd_bytes.h"

enum { WORD_BITS = WORD_BYTES * BYTE_BITS };

// Of the formats of integers.
ALWAYS_INLINE int code_bits(NarrowFormat format) {
    return format == FORMAT_NIBBLES ? NIBBLE_BITS : BYTE_BITS;
}

ALWAYS_INLINE int codes_in_word(NarrowFormat format) {
    return WORD_BITS / code_bits(format);
}

// The bytes from the start of a strip to the units that hold its columns' element number `index`.
ALWAYS_INLINE uint64_t unit_offset(NarrowFormat format, uint64_t index) {
    if (format == FORMAT_FLOATS || format == FORMAT_HALVES) {
        return index * (format == FORMAT_FLOATS ? sizeof(Vec) : sizeof(Vec) / 2);
    }
    return index * (uint64_t)code_bits(format) / WORD_BITS * sizeof(Vec);
}

// Those elements.
ALWAYS_INLINE Vec load_narrow(const char *strip, NarrowFormat format, uint64_t index) {
    const void *units = strip + unit_offset(format, index);
    if (format == FORMAT_FLOATS || format == FORMAT_HALVES) {
        return format == FORMAT_FLOATS ? vec_load(units) : vec_load_f16(units);
    }
    VecUnsigned words =
        (VecUnsigned)vec_load(units) >> (uint32_t)(index * (uint64_t)code_bits(format) % WORD_BITS);
    return vec_of_ints((VecInt)words & ((1 << code_bits(format)) - 1));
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
