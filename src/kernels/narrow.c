// Widens narrow weights to float32: into memory, or in registers for one row of a product.
#include "kernels/isa.h"
#include "kernels/narrow_load.h"
#include "kernels/panel.h"
#include "tensor/half.h"

// So many places of the depth are whole words in every format.
enum { STEP = BLOCK_SIZE_MULTIPLE };

ALWAYS_INLINE int64_t step_bytes(NarrowFormat format) {
    return (int64_t)unit_offset(format, STEP);
}

ALWAYS_INLINE Vec block_zeros(const NarrowProduct *product, int64_t strip, int64_t block) {
    return product->zeros.data ? load_zeros(&product->zeros, strip, block)
                               : vec_set((float)product->zero);
}

// Place `i` of the step whose codes start at `codes`, before its scale.
ALWAYS_INLINE Vec load_centered(const char *codes, NarrowFormat format, int i, Vec zeros) {
    Vec v = load_narrow(codes, format, (uint64_t)i);
    return format_is_float(format) ? v : v - zeros;
}

ALWAYS_INLINE void widen_strip(const NarrowProduct *product, NarrowFormat format, int64_t strip,
                               float *to) {
    const char *codes = narrow_strip(&product->codes, strip);
    bool is_scaled = !format_is_float(format);
    for (int64_t block = 0, k = 0; k < product->depth; block++) {
        Vec zeros = is_scaled ? block_zeros(product, strip, block) : vec_zero();
        Vec scales = is_scaled ? load_scales(&product->scales, strip, block) : vec_zero();
        for (int64_t end = min_i64(k + product->block_size, product->depth); k < end; k += STEP) {
            UNROLLED for (int i = 0; i < STEP; i++) {
                Vec v = load_centered(codes, format, i, zeros);
                vec_store(to + (k + i) * LANES, is_scaled ? v * scales : v);
            }
            codes += step_bytes(format);
        }
    }
}

void ISA_NAME(widen)(const NarrowProduct *shared, Range strips, float *to, int64_t strip_stride) {
    const NarrowProduct product = *shared; // a copy, which stores cannot be thought to change
    for (int64_t strip = strips.first; strip < strips.end; strip++, to += strip_stride) {
        if (product.codes.format == FORMAT_NIBBLES) {
            widen_strip(&product, FORMAT_NIBBLES, strip, to);
        } else if (product.codes.format == FORMAT_BYTES) {
            widen_strip(&product, FORMAT_BYTES, strip, to);
        } else if (product.codes.format == FORMAT_FLOAT16) {
            widen_strip(&product, FORMAT_FLOAT16, strip, to);
        } else {
            widen_strip(&product, FORMAT_BFLOAT16, strip, to);
        }
    }
}

ALWAYS_INLINE void widen_run(NarrowFormat format, const uint16_t *from, int64_t count, float *to) {
    int64_t i = 0;
    for (; i + LANES <= count; i += LANES) {
        vec_store(to + i, load_narrow((const char *)(from + i), format, 0));
    }
    for (; i < count; i++) {
        to[i] = format == FORMAT_FLOAT16 ? float16_to_float(from[i]) : bfloat16_to_float(from[i]);
    }
}

void ISA_NAME(widen_halves)(NarrowFormat format, const void *from, int64_t count, float *to) {
    if (format == FORMAT_FLOAT16) {
        widen_run(FORMAT_FLOAT16, from, count, to);
    } else {
        widen_run(FORMAT_BFLOAT16, from, count, to);
    }
}

// One strip is one stream from memory, which is fetched well ahead.
ALWAYS_INLINE Vec multiply_strip(const NarrowProduct *product, NarrowFormat format,
                                 const float *input, int64_t strip) {
    enum { CHAINS = 4, FETCH_AHEAD = 4096 };
    const char *codes = narrow_strip(&product->codes, strip);
    bool is_scaled = !format_is_float(format);
    Vec total = vec_zero();
    for (int64_t block = 0, k = 0; k < product->depth; block++) {
        Vec zeros = is_scaled ? block_zeros(product, strip, block) : vec_zero();
        Vec sums[CHAINS] = {0};
        for (int64_t end = min_i64(k + product->block_size, product->depth); k < end; k += STEP) {
            UNROLLED for (int i = 0; i < STEP; i++) {
                sums[i % CHAINS] = vec_fma(load_centered(codes, format, i, zeros),
                                           vec_set(input[k + i]), sums[i % CHAINS]);
            }
            UNROLLED for (int64_t line = 0; line < step_bytes(format); line += CACHE_LINE) {
                __builtin_prefetch(codes + FETCH_AHEAD + line, 0, 2);
            }
            codes += step_bytes(format);
        }
        Vec sum = (sums[0] + sums[1]) + (sums[2] + sums[3]);
        total = is_scaled ? vec_fma(sum, load_scales(&product->scales, strip, block), total)
                          : total + sum;
    }
    return total;
}

static Vec strip_sums(const NarrowProduct *product, const float *input, int64_t strip) {
    switch (product->codes.format) {
    case FORMAT_NIBBLES:
        return multiply_strip(product, FORMAT_NIBBLES, input, strip);
    case FORMAT_BYTES:
        return multiply_strip(product, FORMAT_BYTES, input, strip);
    case FORMAT_FLOAT16:
        return multiply_strip(product, FORMAT_FLOAT16, input, strip);
    default:
        return multiply_strip(product, FORMAT_BFLOAT16, input, strip);
    }
}

void ISA_NAME(narrow_row)(const NarrowProduct *product, const float *input, int64_t row,
                          Range strips) {
    for (int64_t first = strips.first; first < strips.end; first += WAITING_STRIPS) {
        Range panel = {first, min_i64(first + WAITING_STRIPS, strips.end)};
        float sums[WAITING_COLUMNS];
        for (int64_t strip = first; strip < panel.end; strip++) {
            vec_store(sums + (strip - first) * LANES, strip_sums(product, input, strip));
        }
        ISA_NAME(finish_floats)(&product->sink, sums, (Range){row, row + 1}, panel);
    }
}
