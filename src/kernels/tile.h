// The register tile at the heart of every product: a few rows by a few strips of sums.
#pragma once

#include "kernels/prefetch.h"
#include "kernels/simd.h"

// TILE_SHAPES(X) lists each (rows, strips) that fits in the registers.
#define TILE_ROWS_TO_6(X, strips) \
    X(1, strips) X(2, strips) X(3, strips) X(4, strips) X(5, strips) X(6, strips)
#define TILE_ROWS_TO_8(X, strips) TILE_ROWS_TO_6(X, strips) X(7, strips) X(8, strips)

#if REGISTERS >= 32
#define TILE_SHAPES(X) \
    TILE_ROWS_TO_8(X, 1) TILE_ROWS_TO_8(X, 2) TILE_ROWS_TO_8(X, 3) TILE_ROWS_TO_6(X, 4)
enum { TILE_MAX_STRIPS = 4, MOST_STREAMED_TILES = 12 };
#else
#define TILE_SHAPES(X) TILE_ROWS_TO_8(X, 1) TILE_ROWS_TO_6(X, 2)
enum { TILE_MAX_STRIPS = 2, MOST_STREAMED_TILES = 5 };
#endif

enum { TILE_MAX_ROWS = 8, WIDEST_TILE_ROWS = 6 };

ALWAYS_INLINE int tile_max_rows(int strips) {
    return strips == TILE_MAX_STRIPS ? WIDEST_TILE_ROWS : TILE_MAX_ROWS;
}

// Deals `total` things into the fewest pieces of at most `most`, as evenly as can be: a small last
// piece would run at a fraction of the speed.
typedef struct Pieces {
    int64_t count;
    int64_t small;       // the size of the later pieces
    int64_t large_count; // the first so many have one more
} Pieces;

ALWAYS_INLINE Pieces pieces_of(int64_t total, int64_t most) {
    int64_t count = max_i64(ceil_div(total, most), 1);
    return (Pieces){count, total / count, total % count};
}

ALWAYS_INLINE int piece_size(const Pieces *pieces, int64_t index) {
    return (int)pieces->small + (index < pieces->large_count);
}

typedef Vec TileSums[TILE_MAX_ROWS][TILE_MAX_STRIPS];

ALWAYS_INLINE void tile_clear(TileSums sums, int rows, int strips) {
    UNROLLED for (int r = 0; r < rows; r++) {
        UNROLLED for (int s = 0; s < strips; s++) {
            sums[r][s] = vec_zero();
        }
    }
}

// sums[r][s] += the sum over k < depth of a[r][k] * b[s * strip_stride + k * LANES].
ALWAYS_INLINE void tile_multiply(TileSums sums, int rows, int strips, const float *const *a,
                                 const float *b, int64_t strip_stride, int64_t depth,
                                 Prefetch *prefetch) {
    for (int64_t k = 0; k < depth; k++) {
        Vec weights[TILE_MAX_STRIPS];
        UNROLLED for (int s = 0; s < strips; s++) {
            weights[s] = vec_load(b + s * strip_stride);
        }
        b += LANES;
        prefetch_step(prefetch);
        UNROLLED for (int r = 0; r < rows; r++) {
            Vec input = vec_set(a[r][k]);
            UNROLLED for (int s = 0; s < strips; s++) {
                sums[r][s] = vec_settled(vec_fma(input, weights[s], sums[r][s]));
            }
        }
    }
}
