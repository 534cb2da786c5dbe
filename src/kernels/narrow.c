// Products of floats by weights that stay narrow.
#include "kernels/isa.h"
#include "kernels/narrow_load.h"
#include "kernels/panel.h"
#include "tensor/half.h"

// ---- In float32 ----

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

// ---- With rounded inputs ----

// Combines the lanes of each of LANES vectors into one lane of the result.
ALWAYS_INLINE Vec combine_each(Vec *v, bool adds) {
    UNROLLED for (int count = LANES / 2; count > 0; count /= 2) {
        UNROLLED for (int i = 0; i < count; i++) {
            Vec low = vec_zip_low(v[i], v[i + count]);
            Vec high = vec_zip_high(v[i], v[i + count]);
            v[i] = adds ? low + high : (Vec)vec_max_int((VecInt)low, (VecInt)high);
        }
    }
    return v[0];
}

// Up to LANES blocks of a row, which are reduced side by side.
typedef struct Batch {
    const float *from;
    int64_t length; // of them all; the last may be short
    int64_t size;
    int count;
} Batch;

// Magnitudes are compared as integers, so that NaN is the greatest.
static Vec greatest_magnitudes(Batch batch) {
    Vec greatest[LANES];
    for (int block = 0; block < LANES; block++) {
        VecInt bits = {0};
        int64_t k = block * batch.size;
        int64_t end = min_i64(k + batch.size, batch.length);
        for (; k + LANES <= end; k += LANES) {
            bits = vec_max_int(bits, (VecInt)vec_abs(vec_load(batch.from + k)));
        }
        if (k < end) {
            bits =
                vec_max_int(bits, (VecInt)vec_abs(vec_load_part(batch.from + k, (int)(end - k))));
        }
        greatest[block] = (Vec)bits;
    }
    return combine_each(greatest, false);
}

// Returns the sum of each block's bytes. May write a vector's worth of zeros past the end.
static Vec round_blocks(Batch batch, Vec factors, int8_t *to) {
    Vec sums[LANES];
    for (int block = 0; block < LANES; block++) {
        Vec factor = vec_set(factors[block]);
        Vec sum = vec_zero();
        int64_t end = min_i64((block + 1) * batch.size, batch.length);
        for (int64_t k = block * batch.size; k < end; k += LANES) {
            Vec v = k + LANES <= end ? vec_load(batch.from + k)
                                     : vec_load_part(batch.from + k, (int)(end - k));
            Vec shifted = vec_fma(v, factor, vec_set(ROUNDING_SHIFT));
            vec_store_bytes((uint8_t *)to + k, (VecInt)shifted, LANES);
            sum += shifted - ROUNDING_SHIFT;
        }
        sums[block] = sum;
    }
    return combine_each(sums, true);
}

static void round_batch(const NarrowProduct *product, Batch batch, int8_t *to, RoundedBlock *blocks,
                        int64_t block_stride) {
    // Below this, the reciprocal would overflow. Such a block keeps fewer bits.
    const float least_magnitude = 0x1p-119F;
    Vec magnitudes = vec_max_or_nan(greatest_magnitudes(batch), vec_set(least_magnitude));
    Vec sums = round_blocks(batch, (float)INT8_MAX / magnitudes, to);
    Vec scales = magnitudes / (float)INT8_MAX;
    sums = vec_select(vec_is_nan(sums), vec_zero(), sums);
    int32_t zero = product->zeros.data ? 0 : product->zero - product->dots->unsigned_bias;
    VecInt starts = __builtin_convertvector(sums, VecInt) * -zero;
    for (int block = 0; block < batch.count; block++) {
        blocks[block * block_stride] = (RoundedBlock){scales[block], starts[block], sums[block]};
    }
}

static void put_even_places_first(int8_t *row, int64_t length) {
    typedef int8_t Piece __attribute__((vector_size(2 * STEP)));
    for (int64_t k = 0; k < length; k += sizeof(Piece)) {
        Piece piece;
        memcpy(&piece, row + k, sizeof piece);
        // NOLINTNEXTLINE(readability-magic-numbers)
        piece = __builtin_shufflevector(piece, piece, 0, 2, 4, 6, 1, 3, 5, 7, 8, 10, 12, 14, 9, 11,
                                        13, 15);
        memcpy(row + k, &piece, sizeof piece);
    }
}

void ISA_NAME(round_rows)(const NarrowProduct *product, Rows input, Range rows,
                          const RoundedRows *to) {
    int64_t size = product->block_size;
    for (int64_t row = rows.first; row < rows.end; row++) {
        int8_t *bytes = to->bytes + row * to->stride;
        for (int64_t block = 0; block < to->block_count; block += LANES) {
            Batch batch = {input.data + row * input.stride + block * size,
                           min_i64(LANES * size, product->depth - block * size), size,
                           lanes_within(to->block_count - block)};
            round_batch(product, batch, bytes + block * size, to->blocks + block * to->rows + row,
                        to->rows);
        }
        memset(bytes + product->depth, 0, STEP);
        if (product->codes.format == FORMAT_NIBBLES) {
            put_even_places_first(bytes, product->depth);
        }
    }
}

void ISA_NAME(rounded_product)(const NarrowProduct *product, const RoundedRows *input, Range rows,
                               Range strips) {
    _Alignas(CACHE_LINE) float sums[CHUNK_ROWS * WAITING_COLUMNS];
    int64_t size = WAITING_STRIPS * product->codes.strip_stride;
    int64_t tiles = ceil_div(rows.end - rows.first, WIDEST_TILE_ROWS);
    for (int64_t first = strips.first; first < strips.end; first += WAITING_STRIPS) {
        Range panel = {first, min_i64(first + WAITING_STRIPS, strips.end)};
        Prefetch prefetch = prefetch_over(narrow_strip(&product->codes, panel.end), size,
                                          tiles * size / (int64_t)sizeof(Vec));
        for (Range chunk = {rows.first, 0}; chunk.first < rows.end; chunk.first = chunk.end) {
            chunk.end = chunk.first + chunk_rows(rows.end - chunk.first);
            for (int64_t strip = first; strip < panel.end; strip += ROUNDED_STRIPS) {
                RoundedPanel part = {product, input, strip,
                                     (int)min_i64(ROUNDED_STRIPS, panel.end - strip)};
                product->dots->multiply_rounded(&part, chunk, &prefetch,
                                                sums + (strip - first) * LANES);
            }
            ISA_NAME(finish_floats)(&product->sink, sums, chunk, panel);
        }
    }
}
