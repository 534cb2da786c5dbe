// One square tile of an integer product, on 8-bit tensor cores. Before sm_80 it uses dp4a.
//
// Each slice of the depth goes through registers into shared memory, so that the next is on its way
// while this one is multiplied. The threads that fetch also add up each row and column, which is
// all that the zero points need.
#pragma once

#include "cuda/kernels/integer_results.cuh"
#include "cuda/kernels/tensor_cores.cuh"

enum {
    WORD_BYTES = 4,
    CHUNK_WORDS = CHUNK_BYTES / WORD_BYTES,
    SLICE_CHUNKS = INTEGER_SLICE / CHUNK_BYTES,
    LINES_AT_ONCE = INTEGER_THREADS / SLICE_CHUNKS,
    OWN_LINES = INTEGER_TILE / LINES_AT_ONCE, // that each thread fetches, of either operand
    // In shared memory, so that the eight lines of a fragment fall in different banks.
    LINE_WORDS = INTEGER_SLICE / WORD_BYTES + CHUNK_WORDS,
    SUMS_STRIDE = 2 * LINE_WORDS,
    MMA_WORDS = MMA_DEPTH, // of four bytes, where floats have one number
    MMA_SUMS = 4,
    MMA_GROUP = 4,                  // lanes that share a line
    WARP_SQUARE = INTEGER_TILE / 2, // of results
};

static const uint32_t EACH_BYTE = 0x01010101;

struct IntegerShared {
    union {
        uint32_t lines[2][INTEGER_TILE][LINE_WORDS]; // the input's rows, then the weights' columns
        uint32_t sums[INTEGER_TILE][SUMS_STRIDE];
    };
    uint32_t line_sums[2][INTEGER_TILE];
};

DEVICE uint32_t unsigned_by_signed(uint32_t a, uint32_t b, uint32_t sum) {
    asm("dp4a.u32.s32 %0, %1, %2, %0;" : "+r"(sum) : "r"(a), "r"(b));
    return sum;
}

// Builds a chunk from `byte(k)` for the places from `first` on. Those from `end` on are zero.
template <class Byte> DEVICE uint4 chunk_of_bytes(int first, int end, Byte byte) {
    uint64_t low = 0;
    uint64_t high = 0;
#pragma unroll 1
    for (int i = min(CHUNK_BYTES, end - first) - 1; i >= 0; i--) {
        high = high << 8 | low >> 56;
        low = low << 8 | byte(first + i);
    }
    return make_uint4((uint32_t)low, (uint32_t)(low >> 32), (uint32_t)high, (uint32_t)(high >> 32));
}

struct IntegerTile {
    const IntegerArguments &arguments;
    const ProductArguments &p;
    Place corner;
    const uint8_t *a;
    const uint8_t *b;
    uint32_t a_zero;
    int end; // of this block's part of the depth
    Corner<int> pixels[OWN_LINES];
    uint4 chunks[2][OWN_LINES];
    uint32_t line_sums[2][OWN_LINES] = {};
    uint32_t sums[WARP_SQUARE / MMA_ROWS][WARP_SQUARE / MMA_COLUMNS][MMA_SUMS] = {};

    __device__ explicit IntegerTile(const IntegerArguments &given)
        : arguments(given), p(given.product) {
        int64_t index = blockIdx.x;
        corner.column = take_digit(index, ceil_div(p.columns, INTEGER_TILE)) * INTEGER_TILE;
        corner.row = take_digit(index, ceil_div(p.rows, INTEGER_TILE)) * INTEGER_TILE;
        corner.batch = index;
        a = (const uint8_t *)p.a.data + offset_of(p.a, index);
        b = (const uint8_t *)p.b.data + offset_of(p.b, index);
        a_zero = input_zero(arguments);
        end = min((int)(p.taps * p.depth),
                  (int)(blockIdx.y + 1) * arguments.split_slices * INTEGER_SLICE);
#pragma unroll
        for (int i = 0; i < OWN_LINES; i++) {
            pixels[i] = corner_of(p.window, p.divisors,
                                  min((int)corner.row + own_line(i), (int)p.rows - 1));
        }
    }

    // Lines past the last repeat it.
    DEVICE int own_line(int i) {
        return threadIdx.x / SLICE_CHUNKS + i * LINES_AT_ONCE;
    }

    // NULL in the padding.
    __device__ const uint8_t *input_at(const Corner<int> &pixel, int k) const {
        int channel = take_digit(k, arguments.depth_divisor);
        Corner<int> shift = tap_shift(p.window, p.divisors, k);
        return is_inside(p.window, pixel, shift) ? a + pixel.offset + shift.offset + channel : NULL;
    }

    __device__ uint4 fetch_input(const Corner<int> &pixel, int k) const {
        if (!p.a_is_quad || k >= end) {
            return chunk_of_bytes(k, end, [&](int place) {
                const uint8_t *from = input_at(pixel, place);
                return from ? *from : a_zero;
            });
        }
        const uint8_t *from = input_at(pixel, k);
        uint32_t fill = a_zero * EACH_BYTE;
        return from ? *(const uint4 *)from : make_uint4(fill, fill, fill, fill);
    }

    __device__ uint4 fetch_weights(int line, int k) const {
        const uint8_t *column =
            b + min_i64(corner.column + line, p.columns - 1) * p.b_column_stride;
        uint32_t flip = weight_flip(p);
        if (!arguments.b_has_chunks || k >= end) {
            return chunk_of_bytes(k, end, [&](int place) {
                int channel = take_digit(place, arguments.depth_divisor);
                return column[place * p.b_tap_stride + channel * p.b_depth_stride] ^ flip;
            });
        }
        uint4 chunk = *(const uint4 *)(column + k);
        flip *= EACH_BYTE;
        return make_uint4(chunk.x ^ flip, chunk.y ^ flip, chunk.z ^ flip, chunk.w ^ flip);
    }

    __device__ void fetch(int start) {
        int k = start + threadIdx.x % SLICE_CHUNKS * CHUNK_BYTES;
#pragma unroll
        for (int i = 0; i < OWN_LINES; i++) {
            chunks[0][i] = fetch_input(pixels[i], k);
            chunks[1][i] = fetch_weights(own_line(i), k);
        }
    }

    __device__ void stage(IntegerShared &shared) {
#pragma unroll
        for (int side = 0; side < 2; side++) {
#pragma unroll
            for (int i = 0; i < OWN_LINES; i++) {
                uint4 chunk = chunks[side][i];
                ((uint4 *)shared.lines[side][own_line(i)])[threadIdx.x % SLICE_CHUNKS] = chunk;
                const uint32_t words[] = {chunk.x, chunk.y, chunk.z, chunk.w};
#pragma unroll
                for (uint32_t word : words) {
                    uint32_t &sum = line_sums[side][i];
                    sum = side == 0 ? unsigned_by_signed(word, EACH_BYTE, sum)
                                    : unsigned_by_signed(EACH_BYTE, word, sum);
                }
            }
        }
    }

    // Where one of the warp's instructions lies in the tile.
    DEVICE int first_row(int down) {
        return threadIdx.x / WARP / 2 * WARP_SQUARE + down * MMA_ROWS;
    }

    DEVICE int first_column(int across) {
        return threadIdx.x / WARP % 2 * WARP_SQUARE + across * MMA_COLUMNS;
    }

    DEVICE void multiply_add(const IntegerShared &shared, int down, int across, int word,
                             uint32_t *d) {
#if HAS_AMPERE
        word += threadIdx.x % MMA_GROUP;
        const uint32_t *upper = &shared.lines[0][first_row(down) + sum_row(0)][word];
        const uint32_t *lower = upper + MMA_ROWS / 2 * LINE_WORDS;
        const uint32_t *column =
            &shared.lines[1][first_column(across) + threadIdx.x % WARP / MMA_GROUP][word];
        asm("mma.sync.aligned.m16n8k32.row.col.s32.u8.s8.s32 {%0, %1, %2, %3}, {%4, %5, %6, %7},"
            " {%8, %9}, {%0, %1, %2, %3};"
            : "+r"(d[0]), "+r"(d[1]), "+r"(d[2]), "+r"(d[3])
            : "r"(upper[0]), "r"(lower[0]), "r"(upper[MMA_GROUP]), "r"(lower[MMA_GROUP]),
              "r"(column[0]), "r"(column[MMA_GROUP]));
#else
#pragma unroll
        for (int i = 0; i < MMA_SUMS; i++) {
            d[i] = unsigned_by_signed(shared.lines[0][first_row(down) + sum_row(i)][word],
                                      shared.lines[1][first_column(across) + sum_column(i)][word],
                                      d[i]);
        }
#endif
    }

    __device__ void multiply(const IntegerShared &shared, int bytes) {
        const int step = HAS_AMPERE ? MMA_WORDS : 1;
#pragma unroll 1
        for (int word = 0; word * WORD_BYTES < bytes; word += step) {
#pragma unroll
            for (int down = 0; down < WARP_SQUARE / MMA_ROWS; down++) {
#pragma unroll
                for (int across = 0; across < WARP_SQUARE / MMA_COLUMNS; across++) {
                    multiply_add(shared, down, across, word, sums[down][across]);
                }
            }
        }
    }

    __device__ void share_sums(IntegerShared &shared) {
#pragma unroll
        for (int i = 0; i < 2 * OWN_LINES; i++) {
            uint32_t total = line_sums[i % 2][i / 2];
#pragma unroll
            for (int distance = SLICE_CHUNKS / 2; distance > 0; distance /= 2) {
                total += __shfl_xor_sync(WHOLE_WARP, total, distance);
            }
            if (threadIdx.x % SLICE_CHUNKS == 0) {
                shared.line_sums[i % 2][own_line(i / 2)] = total;
            }
        }
#pragma unroll
        for (int down = 0; down < WARP_SQUARE / MMA_ROWS; down++) {
#pragma unroll
            for (int across = 0; across < WARP_SQUARE / MMA_COLUMNS; across++) {
#pragma unroll
                for (int i = 0; i < MMA_SUMS; i++) {
                    shared
                        .sums[first_row(down) + sum_row(i)][first_column(across) + sum_column(i)] =
                        sums[down][across][i];
                }
            }
        }
    }

    __device__ int32_t &partial_sum(Place place) const {
        return arguments
            .partial_sums[blockIdx.y * p.batch * p.rows * p.columns + index_of(p, place)];
    }

    // The sum of (a - za)(b - zb) is that of ab, less za (sum of b - depth zb), less zb (sum of a).
    __device__ void finish(const IntegerShared &shared, int depth) {
        enum {
            ROW_QUADS = INTEGER_TILE / QUAD,
            SPACING = INTEGER_THREADS / ROW_QUADS,
            AT_ONCE = 4
        };
        int column = threadIdx.x % ROW_QUADS * QUAD;
        Place first = {corner.batch, corner.row, corner.column + column};
        int width = (int)(p.columns - first.column);
        int rows = width > 0 ? (int)min_i64(INTEGER_TILE, p.rows - corner.row) : 0;
        uint32_t b_zeros[QUAD];
        uint32_t excesses[QUAD];
#pragma unroll
        for (int i = 0; i < QUAD; i++) {
            b_zeros[i] = i < width ? weight_zero(p, {first.batch, 0, first.column + i}) : 0;
            excesses[i] = a_zero * (shared.line_sums[1][column + i] - depth * b_zeros[i]);
        }
#pragma unroll 1
        for (int top = threadIdx.x / ROW_QUADS; top < rows; top += AT_ONCE * SPACING) {
            Results<AT_ONCE, 1, false> results = {p, {}, column_of(p, first)};
            uint32_t totals[AT_ONCE][QUAD];
#pragma unroll
            for (int j = 0; j < AT_ONCE; j++) {
                int row = top + j * SPACING;
                results.lines[j] = line_of(p, first) + row;
                results.widths[j] = row < rows ? width : 0;
#pragma unroll
                for (int i = 0; i < QUAD; i++) {
                    totals[j][i] = shared.sums[row][column + i] - excesses[i] -
                                   b_zeros[i] * shared.line_sums[0][row];
                    if (arguments.splits > 1 && i < results.widths[j]) {
                        partial_sum({first.batch, first.row + row, first.column + i}) =
                            totals[j][i];
                    }
                }
            }
            if (arguments.splits == 1) {
                finish_integers(arguments, results, totals);
            }
        }
    }

    __device__ void compute(IntegerShared &shared) {
        int first = blockIdx.y * arguments.split_slices * INTEGER_SLICE;
#pragma unroll 1
        for (int start = first - INTEGER_SLICE; start < end; start += INTEGER_SLICE) {
            if (start >= first) {
                stage(shared);
                __syncthreads();
            }
            fetch(start + INTEGER_SLICE);
            if (start >= first) {
                multiply(shared, min(INTEGER_SLICE, end - start));
                __syncthreads();
            }
        }
        share_sums(shared);
        __syncthreads();
        finish(shared, end - first);
    }
};
