// How a float32 product is cut into tiles, and what they keep in shared memory.
//
// The depth goes by in slices. The left operand comes in one of two ways:
//
// - Row by row. A tile is consecutive rows, and each slice of each is fetched.
// - As a patch, for windows that overlap. A tile is a rectangle of pixels, and the input under it
//   is fetched once, a chunk of the channels at a time. The depth is then ordered by chunk, tap and
//   channel, and each chunk is padded to whole slices. Images are stacked, with their padding, so
//   that a tile can reach from one to the next.
//
// Where there are too few tiles to fill the GPU, the depth is split between blocks. A cluster adds
// its splits up itself; otherwise they go through memory to a second kernel.
#pragma once

#include "cuda/functions.h"
#include "cuda/limits.h"
#include "cuda/product_arguments.h"

typedef struct TileShape {
    const char *names[2]; // without a patch, and with one
    int rows;
    int columns;
    int stages;
    int blocks; // as TILE_BLOCKS takes them
} TileShape;

#define COUNT_TILE(...) +1 // NOLINT(bugprone-macro-parentheses): a term of a sum
enum { TILE_COUNT = 0 CUDA_TILES(COUNT_TILE, ) };
extern const TileShape TILE_SHAPES[TILE_COUNT];

// A tiling with its depth whole. False if the tile cannot take the product in that way.
bool tiling_create(const ProductArguments *p, const GpuLimits *limits, int shape, bool has_patch,
                   Tiling *tiling);

// Splits the depth at most so many ways.
void tiling_split(Tiling *tiling, int splits, bool is_clustered);

static inline bool tiling_needs_second_pass(const Tiling *tiling) {
    return tiling->splits > 1 && !tiling->is_clustered;
}

// How many blocks the busiest multiprocessor gets.
int64_t tiling_busiest_share(const Tiling *tiling, const GpuLimits *limits, int64_t tiles);

// Finds the tiling that should be fastest, or returns false if there is none. `forced`, unless it
// is NULL, names what to use where that can be: "tile 128x64", or "patch 64x32/4" with the splits.
bool tiling_choose(const ProductArguments *p, const GpuLimits *limits, const char *forced,
                   Tiling *tiling);
