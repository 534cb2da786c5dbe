// Matrix products and convolutions.
#include "cuda/functions.h"
#include "cuda/kernels/teams.cuh"
#include "cuda/kernels/tile.cuh"
#include "cuda/kernels/window.cuh"

#define DEFINE_TILE(X, rows, columns, stages, blocks)                                       \
    EARLY_KERNEL(tile_##rows##x##columns, ProductArguments, rows *THREADS_PER_TILE_ROW,     \
                 TILE_BLOCKS(blocks, IS_HOPPER)) {                                          \
        extern __shared__ __align__(SWIZZLE_BYTES) float4 shared[];                         \
        Tile<rows, columns, HAS_AMPERE ? stages : PLAIN_STAGES>(arguments, (float *)shared) \
            .compute();                                                                     \
    }
CUDA_TILES(DEFINE_TILE, )

// The place of the `index`th group of `width` columns.
DEVICE Place place_of(const ProductArguments &p, int64_t index, int width) {
    int64_t column = take_digit(index, ceil_div(p.columns, width)) * width;
    int64_t row = take_digit(index, p.rows);
    return {index, row, column};
}

KERNEL(add_splits, ProductArguments, BLOCK_THREADS) {
    enum { AT_ONCE = 12 };
    const ProductArguments &p = arguments;
    FOR_EACH(index, p.batch * p.rows * ceil_div(p.columns, QUAD)) {
        Place place = place_of(p, index, QUAD);
        finish_split_sums(p, place, [&] {
            float4 sums = {};
#pragma unroll 1
            for (int first = 0; first < p.tiling.splits; first += AT_ONCE) {
                float4 parts[AT_ONCE];
#pragma unroll
                for (int i = 0; i < AT_ONCE; i++) {
                    parts[i] =
                        first + i < p.tiling.splits ? partial_sum(p, first + i, place) : float4{};
                }
#pragma unroll
                for (int i = 0; i < AT_ONCE; i++) {
                    sums = sums + parts[i];
                }
            }
            return sums;
        });
    }
}

template <class T> DEVICE void compute_plainly(const ProductArguments &p, Place place) {
    finish(p, place, plain_sum<T>(p, place));
}

// Any type and any sizes, one thread to each result.
KERNEL(product_any, ProductArguments, BLOCK_THREADS) {
    FOR_EACH(index, arguments.batch * arguments.rows * arguments.columns) {
        WITH_NUMBER(arguments.dtype, compute_plainly, arguments, place_of(arguments, index, 1));
    }
}

template <bool IS_QUAD>
DEVICE void convolve_channels(const ProductArguments &p, int row, int channel) {
    struct Factors {
        float4 input;
        float4 weight;
    };
    int count = IS_QUAD ? QUAD : min(QUAD, (int)p.batch - channel);
    Corner<int> corner = corner_of(p.window, p.divisors, row);
    const float *a = (const float *)p.a.data + channel * p.a.strides[0] + corner.offset;
    const float *b = (const float *)p.b.data + channel * p.b.strides[0];
    float4 sum = {};
    for_each_tap<IS_QUAD ? QUAD_TAPS_AT_ONCE : 1>(
        p.window, p.divisors, corner,
        [&](int tap, const Corner<int> &shift, bool inside) {
            return inside
                       ? Factors{load_four(a + (int)shift.offset, p.a.strides[0], IS_QUAD, count),
                                 load_four(b + tap * (int)p.b_tap_stride, p.b.strides[0], IS_QUAD,
                                           count)}
                       : Factors{};
        },
        [&](const Factors &factors) { sum = sum + factors.input * factors.weight; });
    finish_four<IS_QUAD>(p, Place{channel, row, 0}, count, [&] { return sum; });
}

// Each of the batch is one channel, with a depth of 1. A thread computes four channels of a pixel.
KERNEL(depthwise, ProductArguments, BLOCK_THREADS) {
    const ProductArguments &p = arguments;
    int64_t quads = ceil_div(p.batch, QUAD);
    FOR_EACH(index, p.rows * quads) {
        int64_t row = index;
        int channel = (int)take_digit(row, quads) * QUAD;
        if (p.a_is_quad && p.b_is_quad && p.results_are_quads) {
            convolve_channels<true>(p, (int)row, channel);
        } else {
            convolve_channels<false>(p, (int)row, channel);
        }
    }
}

// A thread's share of one result: quads `rank`, `rank + team` and so on of the depth.
template <bool IS_QUAD>
DEVICE float share_of_sum(const ProductArguments &p, const float *a, const float *b, int rank) {
    enum { AT_ONCE = IS_QUAD ? GEMV_QUADS : 1 };
    int step = p.team * QUAD;
    float4 sums = {};
#pragma unroll 1
    for (int first = rank * QUAD; first < (int)p.depth; first += AT_ONCE * step) {
        float4 inputs[AT_ONCE] = {};
        float4 weights[AT_ONCE] = {};
#pragma unroll
        for (int i = 0; i < AT_ONCE; i++) {
            int k = first + i * step;
            int count = IS_QUAD ? QUAD : (int)p.depth - k;
            if (k < (int)p.depth) {
                int64_t stride = IS_QUAD ? 1 : p.a_depth_stride;
                inputs[i] = load_four(a + k * stride, stride, IS_QUAD, count);
                weights[i] = load_four(b + k, 1, IS_QUAD, count);
            }
        }
#pragma unroll
        for (int i = 0; i < AT_ONCE; i++) {
            sums = sums + inputs[i] * weights[i];
        }
    }
    return sums.x + sums.y + (sums.z + sums.w);
}

// A pointwise product of a few rows, which is all reading weights. A team of neighbouring threads
// computes each result, and the teams of one column are neighbours, so they share its weights.
EARLY_KERNEL(gemv, ProductArguments, BLOCK_THREADS, 2) {
    const ProductArguments &p = arguments;
    int rank = threadIdx.x & (p.team - 1);
    int number = blockIdx.x * over_power_of_two(BLOCK_THREADS, p.team) +
                 over_power_of_two(threadIdx.x, p.team);
    bool has_result = number < (int)(p.batch * p.rows * p.columns);
    number = has_result ? number : 0;
    int row = take_digit(number, p.tiling.down);
    int column = take_digit(number, p.tiling.across);
    const float *a = (const float *)p.a.data + offset_of(p.a, number) +
                     corner_of(p.window, p.divisors, row).offset;
    const float *b = (const float *)p.b.data + offset_of(p.b, number) + column * p.b_column_stride;
    Place place = {number, row, column};
    if (rank * LINE_FLOATS < (int)p.depth) {
        prefetch(b + rank * LINE_FLOATS);
    }

    begin_kernel();
    float share = p.a_is_quad && p.b_is_quad ? share_of_sum<true>(p, a, b, rank)
                                             : share_of_sum<false>(p, a, b, rank);
    float sum = team_total(Team{p.team, rank, 1}, share, [](float x, float y) { return x + y; });
    if (has_result && rank == 0) {
        finish(p, place, sum);
    }
}
