#include "cuda/tiling.h"

#include <math.h>

#include "cuda/indexing.h"

#define SHAPE_ENTRY(X, rows, columns, stages, blocks) \
    {{"tile " #rows "x" #columns, "patch " #rows "x" #columns}, rows, columns, stages, blocks},
const TileShape TILE_SHAPES[TILE_COUNT] = {CUDA_TILES(SHAPE_ENTRY, )};

enum {
    NARROWEST_STRIP = 8,
    DEEPEST_CHUNK = 48,
    PATCH_FLOATS_PER_ROW = 72, // so that two blocks with two patches each share a multiprocessor
};

static int64_t extent_of(const Geometry *window, int axis) {
    return (window->kernel[axis] - 1) * window->dilation[axis] + 1;
}

static int64_t covered(const Geometry *window, int axis, int64_t outputs) {
    return (outputs - 1) * window->stride[axis] + extent_of(window, axis);
}

static int64_t patch_height(const Geometry *window, int64_t lines) {
    int64_t height = window->output[AXIS_Y];
    int64_t seams =
        height % lines == 0 ? 0 : min_i64(ceil_div(lines - 1, height), window->batch - 1);
    int64_t gap = max_i64(extent_of(window, AXIS_Y) - window->stride[AXIS_Y], 0);
    return covered(window, AXIS_Y, lines) + seams * gap;
}

// Chooses the rectangle that wastes least, in rows left empty and in pixels fetched twice.
static bool shape_patch(const Geometry *window, int rows, Tiling *tiling) {
    const double pixel_cost = 0.1; // against a row's
    int64_t lines = window->batch * window->output[AXIS_Y];
    int64_t best_strips = 0;
    double least = INFINITY;
    for (int widest = NARROWEST_STRIP; widest <= rows; widest *= 2) {
        int64_t strips = ceil_div(window->output[AXIS_X], widest);
        int64_t width = ceil_div(window->output[AXIS_X], strips);
        int64_t height = min_i64(rows / width, lines);
        double pixels =
            (double)patch_height(window, height) * (double)covered(window, AXIS_X, width);
        double cost = (double)(strips * ceil_div(lines, height)) * (rows + pixels * pixel_cost);
        if (cost < least && pixels * QUAD <= rows * PATCH_FLOATS_PER_ROW) {
            least = cost;
            best_strips = strips;
            tiling->patch = (Patch){
                .tile_height = (int)height, .tile_width.value = (int)width, .pixels = (int)pixels};
        }
    }
    Patch *patch = &tiling->patch;
    int64_t image_height = covered(window, AXIS_Y, window->output[AXIS_Y]);
    if (best_strips == 0 || (window->batch + rows) * image_height > LARGEST_INDEX) {
        return false;
    }
    patch->strips = divisor_of(best_strips);
    patch->tile_width = divisor_of(patch->tile_width.value);
    patch->width = divisor_of(covered(window, AXIS_X, patch->tile_width.value));
    patch->image_height = divisor_of(image_height);
    tiling->down = divisor_of(best_strips * ceil_div(lines, patch->tile_height));
    return true;
}

// An odd number of quads puts neighbouring pixels in different banks.
static int pixel_size(int channels) {
    return (channels / QUAD | 1) * QUAD;
}

// Chooses the chunk that pads the depth least, and among those the one nearest to a slice.
static bool chunk_patch(const ProductArguments *p, int rows, int stages, Tiling *tiling) {
    int64_t fewest = INT64_MAX;
    int best = 0;
    for (int channels = QUAD; channels <= DEEPEST_CHUNK; channels += QUAD) {
        int64_t chunks = ceil_div(p->depth, channels);
        int64_t slices = ceil_div(p->taps * channels, SLICE);
        // A patch is fetched while the one before the last must already be done with.
        bool fits = tiling->patch.pixels * pixel_size(channels) <= rows * PATCH_FLOATS_PER_ROW &&
                    (chunks == 1 || slices >= stages - 1);
        bool wins_tie = channels <= SLICE && channels <= p->depth;
        if (fits && (chunks * slices < fewest || (chunks * slices == fewest && wins_tie))) {
            fewest = chunks * slices;
            best = channels;
        }
    }
    if (best == 0 || fewest > LARGEST_INDEX / SLICE) {
        return false;
    }
    tiling->chunk_depth = divisor_of(best);
    tiling->chunk_slices = divisor_of(ceil_div(p->taps * best, SLICE));
    tiling->slices = (int)fewest;
    tiling->patch.quads = divisor_of(best / QUAD);
    tiling->patch.pixels_at_once = rows * THREADS_PER_TILE_ROW / (best / QUAD);
    tiling->patch.pixel_size = pixel_size(best);
    tiling->patch.size = tiling->patch.pixels * pixel_size(best);
    return true;
}

static bool is_flat(const Geometry *window) {
    return window->input[AXIS_Z] == 1 && window->output[AXIS_Z] == 1 &&
           window->kernel[AXIS_Z] == 1 && window->padding[AXIS_Z] == 0;
}

bool tiling_create(const ProductArguments *p, const GpuLimits *limits, int shape, bool has_patch,
                   Tiling *tiling) {
    const TileShape *tile = &TILE_SHAPES[shape];
    int stages = limits->has_ampere ? tile->stages : PLAIN_STAGES;
    *tiling = (Tiling){.shape = shape,
                       .has_patch = has_patch,
                       .across = divisor_of(ceil_div(p->columns, tile->columns))};
    int left = stages * tile->rows * SLICE;
    int tables = tile->rows + tile->rows * QUAD;
    if (has_patch) {
        if (p->taps == 1 || !is_flat(&p->window) || !shape_patch(&p->window, tile->rows, tiling) ||
            !chunk_patch(p, tile->rows, stages, tiling)) {
            return false;
        }
        const Patch *patch = &tiling->patch;
        left = patch->size * (tiling->chunk_depth.value < p->depth ? 2 : 1);
        tables = tile->rows + tiling->chunk_slices.value * QUADS_PER_SLICE + patch->pixels;
    } else {
        tiling->down = divisor_of(ceil_div(p->rows, tile->rows));
        tiling->slices = (int)ceil_div(p->taps * p->depth, SLICE);
        tiling->chunk_depth = divisor_of(p->depth);
        tiling->chunk_slices = divisor_of(tiling->slices);
    }
    int right = (stages + (limits->has_ampere ? COMPANION_STAGES : 0)) * tile->columns * SLICE;
    tiling->tables = (int)max_i64(right + left, tile->rows * (tile->columns + RESULT_PADDING));
    tiling->shared_bytes = (tiling->tables + tables) * (int)sizeof(float);
    tiling_split(tiling, 1, false);
    return tiling->shared_bytes <= limits->shared_bytes;
}

void tiling_split(Tiling *tiling, int splits, bool is_clustered) {
    tiling->split_slices = (int)ceil_div(tiling->slices, splits);
    tiling->splits = (int)ceil_div(tiling->slices, tiling->split_slices);
    tiling->is_clustered = is_clustered && tiling->splits > 1;
}
