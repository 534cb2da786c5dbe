// Products by narrow weights whose input is rounded to bytes, a block at a time.
#include "kernels/isa.h"
#include "kernels/narrow_load.h"
#include "kernels/panel.h"

// Up to LANES blocks of a row, which are reduced side by side.
typedef struct Batch {
    const float *from;
    int64_t length; // of them all; the last may be short
    int64_t size;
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
    UNROLLED for (int count = LANES / 2; count > 0; count /= 2) {
        UNROLLED for (int i = 0; i < count; i++) {
            greatest[i] = (Vec)vec_max_int((VecInt)vec_zip_low(greatest[i], greatest[i + count]),
                                           (VecInt)vec_zip_high(greatest[i], greatest[i + count]));
        }
    }
    return greatest[0];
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
    return vec_sums(sums);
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
    for (int block = 0; block * batch.size < batch.length; block++) {
        blocks[block * block_stride] = (RoundedBlock){scales[block], starts[block], sums[block]};
    }
}

static void put_even_places_first(int8_t *row, int64_t length) {
    typedef int8_t Piece __attribute__((vector_size(2 * BLOCK_SIZE_MULTIPLE)));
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
                           min_i64(LANES * size, product->depth - block * size), size};
            round_batch(product, batch, bytes + block * size, to->blocks + block * to->rows + row,
                        to->rows);
        }
        memset(bytes + product->depth, 0, BLOCK_SIZE_MULTIPLE);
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
