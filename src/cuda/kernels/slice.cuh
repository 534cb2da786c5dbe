// Multiplies one slice of a product's depth, in shared memory: 16 rows to each warp, by all the
// tile's columns. That takes Hopper's instructions for four warps, else those for one, and before
// sm_80 plain arithmetic.
//
// A column is a line of SLICE floats. Its quads are swizzled, so that the same quad of eight lines
// falls in different banks.
#pragma once

#include "cuda/kernels/tensor_cores.cuh"
#include "cuda/kernels/warpgroup.cuh"

enum { STEPS_PER_SLICE = SLICE / MMA_DEPTH };

DEVICE int quad_place(int line, int quad) {
    return line * SLICE + (quad ^ line % QUADS_PER_SLICE) * QUAD;
}

// The line that holds a column. This order gives each thread's sums four neighbouring columns.
DEVICE int line_of_column(int column) {
    return column / 16 * 16 + column / 2 % 2 * MMA_COLUMNS + column / QUAD % 4 * 2 + column % 2;
}

// A thread's share of a tile: in each of its two rows, a quad out of every 16 columns.
template <int COLUMNS> struct TileSums {
    float4 quads[2][COLUMNS / 16];

    // Sum `e` of lines 8 * j onward.
    __device__ __forceinline__ float &at(int j, int e) {
        return (&quads[e / 2][j / 2].x)[j % 2 * 2 + e % 2];
    }
};

struct Slice {
    const float *left;
    int quads[STEPS_PER_SLICE]; // in `left`: quad 2 * k + lane / 16 of the warp's row lane % 16
    const float *right;
    const float *companions;
};

#if HAS_AMPERE

DEVICE void load_left(const Slice &slice, LeftFragment *left) {
    unsigned words[STEPS_PER_SLICE][4];
#pragma unroll
    for (int k = 0; k < STEPS_PER_SLICE; k++) {
        load_blocks(words[k], slice.left + slice.quads[k]);
    }
#pragma unroll
    for (int k = 0; k < STEPS_PER_SLICE; k++) {
        left[k] = split_left(__uint_as_float(words[k][0]), __uint_as_float(words[k][1]),
                             __uint_as_float(words[k][2]), __uint_as_float(words[k][3]));
    }
}

#endif

// multiply_slice() adds the slice's products to the sums, and meanwhile calls fetch() and then
// prepare(). The small terms come first, while rounding the running sum costs little.

#if IS_HOPPER

// A warp cannot get far ahead of its products, so the other work goes between them.
template <bool IS_FAST, int COLUMNS, class Fetch, class Prepare>
DEVICE void multiply_slice(TileSums<COLUMNS> &sums, const Slice &slice, Fetch fetch,
                           Prepare prepare) {
    LeftFragment left[STEPS_PER_SLICE];
    float added[COLUMNS / 2];
    load_left(slice, left);
    warpgroup_fence();
    start_product<false>(added, left[0].high, describe_lines(slice.companions, 0));
#pragma unroll
    for (int k = 1; k < STEPS_PER_SLICE; k++) {
        start_product<true>(added, left[k].high, describe_lines(slice.companions, k));
    }
    fetch();
    auto start_products = [&](unsigned(LeftFragment::*part)[4]) {
#pragma unroll
        for (int k = 0; k < STEPS_PER_SLICE && !IS_FAST; k++) {
            start_product<true>(added, left[k].*part, describe_lines(slice.right, k));
        }
    };
    start_products(&LeftFragment::low);
    prepare();
    start_products(&LeftFragment::high);
    warpgroup_commit();
    publish_to_warpgroups();
    warpgroup_await(added);
#pragma unroll
    for (int i = 0; i < COLUMNS / 2; i++) {
        sums.at(i / 4, i % 4) += added[i];
    }
}

#elif HAS_AMPERE

DEVICE void load_right(unsigned *words, const float *lines, int first_line) {
    int lane = threadIdx.x % WARP;
#pragma unroll
    for (int i = 0; i < QUADS_PER_SLICE; i += 4) {
        load_blocks(words + i, lines + quad_place(lane % MMA_COLUMNS, i + lane / MMA_COLUMNS) +
                                   first_line * SLICE);
    }
}

template <bool IS_FAST, int COLUMNS, class Fetch, class Prepare>
DEVICE void multiply_slice(TileSums<COLUMNS> &sums, const Slice &slice, Fetch fetch,
                           Prepare prepare) {
    enum { AT_ONCE = 2 }; // groups of columns, so that an instruction need not wait for the last
    fetch();
    LeftFragment left[STEPS_PER_SLICE];
    load_left(slice, left);
#pragma unroll
    for (int first = 0; first < COLUMNS / MMA_COLUMNS; first += AT_ONCE) {
        float added[AT_ONCE][4] = {};
        unsigned right[AT_ONCE][QUADS_PER_SLICE];
#pragma unroll
        for (int term = 0; term < (IS_FAST ? 1 : 3); term++) {
#pragma unroll
            for (int j = 0; j < AT_ONCE && term < 2; j++) {
                load_right(right[j], term == 0 ? slice.companions : slice.right,
                           (first + j) * MMA_COLUMNS);
            }
#pragma unroll
            for (int i = 0; i < STEPS_PER_SLICE * AT_ONCE; i++) {
                const LeftFragment &rows = left[i / AT_ONCE];
                add_products(added[i % AT_ONCE], term == 1 ? rows.low : rows.high,
                             &right[i % AT_ONCE][i / AT_ONCE * 2]);
            }
        }
#pragma unroll
        for (int i = 0; i < AT_ONCE * 4; i++) {
            settle(sums.at(first + i / 4, i % 4) += added[i / 4][i % 4]);
        }
    }
    prepare();
}

#else

template <bool IS_FAST, int COLUMNS, class Fetch, class Prepare>
DEVICE void multiply_slice(TileSums<COLUMNS> &sums, const Slice &slice, Fetch fetch, Prepare) {
    fetch();
#pragma unroll 1
    for (int quad = 0; quad < QUADS_PER_SLICE; quad++) {
        int own = slice.quads[0];
#pragma unroll
        for (int k = 1; k < STEPS_PER_SLICE; k++) {
            own = k == quad / 2 ? slice.quads[k] : own;
        }
        float4 rows[2];
#pragma unroll
        for (int i = 0; i < 2; i++) {
            int lane = sum_row(2 * i) + quad % 2 * MMA_ROWS;
            rows[i] = *(const float4 *)&slice.left[__shfl_sync(WHOLE_WARP, own, lane)];
        }
#pragma unroll
        for (int i = 0; i < COLUMNS / 2; i++) {
            float4 a = rows[i % 4 / 2];
            float4 b = *(const float4 *)&slice
                            .right[quad_place(i / 4 * MMA_COLUMNS + sum_column(i % 4), quad)];
            float &sum = sums.at(i / 4, i % 4);
            sum = sum + a.x * b.x + a.y * b.y + a.z * b.z + a.w * b.w;
        }
    }
}

#endif
