// The tiled product: an implicit GEMM over channels-last windows. A block computes ROWS x COLUMNS
// results, or one split of their depth, and sends them on their way.
#pragma once

#include "cuda/kernels/cluster.cuh"
#include "cuda/kernels/epilogue.cuh"
#include "cuda/kernels/slice_stream.cuh"

template <int ROWS, int COLUMNS, int STAGES> struct Tile {
    enum {
        THREADS = TileMap<ROWS, COLUMNS>::THREADS,
        OWN_QUADS = COLUMNS / QUAD_SPACING,
        ROW_QUADS = COLUMNS / QUAD,
    };
    typedef Results<2, OWN_QUADS, true> OwnResults;

    const ProductArguments &p;
    TileMap<ROWS, COLUMNS> map;
    TileSums<COLUMNS> sums;
    typename TileMap<ROWS, COLUMNS>::Location location; // once the sums are made

    __device__ __forceinline__ Tile(const ProductArguments &arguments, float *shared)
        : p(arguments), map(arguments, shared), sums{} {
    }

    template <bool IS_FAST> __device__ __forceinline__ void multiply() {
        bool are_quads = p.a_is_quad && p.b_is_quad;
        if (are_quads && p.is_pointwise) {
            SliceStream<ROWS, COLUMNS, STAGES, POINTWISE>(map).template multiply<IS_FAST>(sums);
        } else if (are_quads && p.tiling.has_patch) {
            SliceStream<ROWS, COLUMNS, STAGES, PATCH>(map).template multiply<IS_FAST>(sums);
        } else {
            SliceStream<ROWS, COLUMNS, STAGES, ANY_WAY>(map).template multiply<IS_FAST>(sums);
        }
    }

    DEVICE int own_row(int i) {
        return threadIdx.x / WARP * MMA_ROWS + sum_row(2 * i);
    }

    DEVICE int own_column() {
        return threadIdx.x % 4 * QUAD;
    }

    __device__ __forceinline__ Place place_of(int row, int column) const {
        return {location.batch, map.result_rows()[row], location.first_column + column};
    }

    // How many columns there are from a place on.
    __device__ __forceinline__ int width_at(Place place) const {
        return place.row < 0 ? 0 : (int)p.columns - (int)place.column;
    }

    __device__ __forceinline__ bool are_sums_finite() const {
        float4 total = {};
        OwnResults::for_each([&](int row, int quad) { total = total + sums.quads[row][quad]; });
        return is_finite(total);
    }

    __device__ __forceinline__ void finish_in_registers() const {
        const Place places[] = {place_of(own_row(0), own_column()),
                                place_of(own_row(1), own_column())};
        OwnResults results = {p,
                              {line_of(p, places[0]), line_of(p, places[1])},
                              column_of(p, places[0]),
                              {width_at(places[0]), width_at(places[1])}};
        results.finish([&](auto &v) {
            OwnResults::for_each([&](int row, int quad) { v[row][quad] = sums.quads[row][quad]; });
        });
    }

    __device__ __forceinline__ void write_partial_sums() const {
#pragma unroll
        for (int row = 0; row < 2; row++) {
            Place place = place_of(own_row(row), own_column());
            float4 *to = &partial_sum(p, blockIdx.y, place);
#pragma unroll
            for (int quad = 0; quad < OWN_QUADS; quad++) {
                if (quad * QUAD_SPACING < width_at(place)) {
                    to[quad * QUAD_SPACING / QUAD] = sums.quads[row][quad];
                }
            }
        }
    }

    __device__ __forceinline__ float4 &shared_sums(int row, int column) const {
        return (float4 &)map.shared[row * (COLUMNS + RESULT_PADDING) + column];
    }

    __device__ __forceinline__ float4 sums_of_all_splits(int row, int column) const {
#if IS_HOPPER
        float4 parts[LARGEST_CLUSTER];
#pragma unroll
        for (int split = 0; split < LARGEST_CLUSTER; split++) {
            parts[split] = split < p.tiling.splits
                               ? read_from_block(split, shared_sums(row, column))
                               : float4{};
        }
        return parts[0] + parts[1] + (parts[2] + parts[3]) +
               (parts[4] + parts[5] + (parts[6] + parts[7]));
#else
        return shared_sums(row, column);
#endif
    }

    // Takes any operands and any sums. The blocks of a cluster share the results out.
    __device__ __forceinline__ void finish_in_shared_memory() const {
        OwnResults::for_each([&](int row, int quad) {
            shared_sums(own_row(row), own_column() + quad * QUAD_SPACING) = sums.quads[row][quad];
        });
        sync_cluster();
#pragma unroll 1
        for (int i = blockIdx.y * THREADS + threadIdx.x; i < ROWS * ROW_QUADS;
             i += p.tiling.splits * THREADS) {
            int row = i / ROW_QUADS;
            int column = i % ROW_QUADS * QUAD;
            Place place = place_of(row, column);
            if (width_at(place) > 0) {
                finish_split_sums(p, place, [&] { return sums_of_all_splits(row, column); });
            }
        }
        leave_cluster();
    }

    __device__ __forceinline__ void compute() {
        if (HAS_AMPERE && p.is_fast) {
            multiply<true>();
        } else {
            multiply<false>();
        }
        location = map.locate();
        if (p.tiling.splits > 1 && !p.tiling.is_clustered) {
            return write_partial_sums();
        }
        // The last fetches wrote only zeros, but they must be out of the way.
        await_fetches<0>();
        if (__syncthreads_and(p.tiling.splits == 1 && p.results_are_quads && are_sums_finite())) {
            finish_in_registers();
        } else {
            finish_in_shared_memory();
        }
    }
};
