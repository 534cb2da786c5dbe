// How the tiles of gemm.c find their input. It is never packed or unfolded: a tile reads it through
// one pointer for each row, in runs of consecutive floats, one run for each tap.
#pragma once

#include "kernels/product.h"
#include "kernels/tile.h"

// The depth of one pass over a panel, chosen so that it and the next fit in the second-level cache.
enum { PASS_DEPTH = 1024, LONGEST_RUN = PASS_DEPTH + PASS_DEPTH / 2 };

// What a tap in the padding reads.
static const float ZEROS[LONGEST_RUN];

// One tile, or several alike, each below the one before.
typedef struct Tile {
    // Row r of run i starts at pointers[i * pointer_step + r] + offsets[i].
    const float *const *pointers;
    int64_t pointer_step;
    const int64_t *offsets;
    int64_t runs;
    int64_t run_length;
    int64_t repeats;
    int64_t advance; // in the input, from one tile to the next
    const float *weights;
    int64_t strip_stride;
    Prefetch prefetch;
    bool resumes; // an earlier pass left its sums in the output
    const Sink *sink;
    int64_t row;
    int64_t column;
} Tile;

// Part of the sum: some taps, and some of the depth of each.
typedef struct Pass {
    Range taps;
    Range depth;
    // How tiles clear of the padding read it. Taps that are neighbours in memory form one run.
    int64_t runs;
    int64_t run_length;
    int64_t *offsets;
    // Room for the pointers of tiles that touch the padding, and their offsets.
    const float **pointers;
    int64_t *depth_offsets;
    // In a line of the output, the first pixel whose window passes the input's end.
    int64_t clear_end;
} Pass;

static void find_runs(const Product *product, Pass *pass) {
    const Geometry *window = product->window;
    pass->runs = pass->taps.end - pass->taps.first;
    pass->run_length = pass->depth.end - pass->depth.first;
    pass->offsets[0] = pass->depth.first;
    if (!window) {
        return;
    }
    int64_t tap[IMAGE_AXES];
    position_of(pass->taps.first, window->kernel, tap);
    int64_t merged = 1;
    if (pass->runs == product->taps && pass->run_length == product->depth &&
        window->dilation[AXIS_X] * window->input_strides[AXIS_X] == product->depth) {
        merged = window->kernel[AXIS_X];
    }
    for (int64_t i = 0; i < pass->runs; i++) {
        pass->depth_offsets[i] = 0;
        if (merged == 1 || tap[AXIS_X] == 0) {
            int64_t offset = pass->depth.first;
            for (int axis = 0; axis < IMAGE_AXES; axis++) {
                offset += tap[axis] * window->dilation[axis] * window->input_strides[axis];
            }
            pass->offsets[i / merged] = offset;
        }
        next_position(tap, window->kernel);
    }
    pass->runs /= merged;
    pass->run_length *= merged;
}

// The output pixel that a tile starts at.
typedef struct Cursor {
    int64_t image;
    int64_t position[IMAGE_AXES];
} Cursor;

// Where one output pixel's window starts, which may be in the padding.
typedef struct Corner {
    int64_t position[IMAGE_AXES];
    int64_t offset;
} Corner;

// Gives the cursor's corner and moves on. True if the window is clear of the padding.
ALWAYS_INLINE bool next_corner(const Geometry *window, Cursor *cursor, Corner *corner) {
    bool clear = true;
    corner->offset = cursor->image * window->batch_stride;
    UNROLLED for (int axis = 0; axis < IMAGE_AXES; axis++) {
        int64_t start = cursor->position[axis] * window->stride[axis] - window->padding[axis];
        int64_t last = start + (window->kernel[axis] - 1) * window->dilation[axis];
        corner->position[axis] = start;
        corner->offset += start * window->input_strides[axis];
        clear &= (start >= 0) & (last < window->input[axis]);
    }
    cursor->image += !next_position(cursor->position, window->output);
    return clear;
}

// The corners of a tile's rows, laid out so that a loop over all rows is vectorized.
typedef struct Corners {
    int64_t positions[IMAGE_AXES][TILE_MAX_ROWS];
    int64_t offsets[TILE_MAX_ROWS];
} Corners;

static void point_at_each_tap(const Product *product, const Pass *pass, const Corners *corners) {
    const Geometry window = *product->window;
    int64_t tap[IMAGE_AXES] = {0};
    if (pass->taps.first > 0) {
        position_of(pass->taps.first, window.kernel, tap);
    }
    const uintptr_t input = (uintptr_t)(product->input + pass->depth.first);
    const float **pointers = pass->pointers;
    for (int64_t left = pass->taps.end - pass->taps.first; left > 0; left--) {
        int64_t shift[IMAGE_AXES];
        int64_t offset = 0;
        UNROLLED for (int axis = 0; axis < IMAGE_AXES; axis++) {
            shift[axis] = tap[axis] * window.dilation[axis];
            offset += shift[axis] * window.input_strides[axis];
        }
        uintptr_t addresses[TILE_MAX_ROWS];
        for (int r = 0; r < TILE_MAX_ROWS; r++) {
            int64_t outside = 0; // in its sign
            UNROLLED for (int axis = 0; axis < IMAGE_AXES; axis++) {
                int64_t position = corners->positions[axis][r] + shift[axis];
                outside |= position | (window.input[axis] - 1 - position);
            }
            uintptr_t address = input + (uintptr_t)(corners->offsets[r] + offset) * sizeof(float);
            addresses[r] = outside < 0 ? (uintptr_t)ZEROS : address;
        }
        memcpy((void *)pointers, addresses, sizeof addresses);
        pointers += TILE_MAX_ROWS;
        next_position(tap, window.kernel);
    }
}

// The common case: the pixels of some tiles lie in one line of the image, all clear of the padding.
// Returns how many tiles, up to `most`.
ALWAYS_INLINE int64_t point_along_line(const Product *product, const Pass *pass, Cursor *cursor,
                                       int rows, int64_t most) {
    const Geometry *window = product->window;
    int64_t room = pass->clear_end - cursor->position[AXIS_X];
    Cursor moved = *cursor;
    Corner corner;
    if (room < rows || !next_corner(window, &moved, &corner)) {
        return 0;
    }
    int64_t step = window->stride[AXIS_X] * window->input_strides[AXIS_X];
    for (int r = 0; r < rows; r++) {
        pass->pointers[r] = product->input + corner.offset + r * step;
    }
    int64_t repeats = min_i64(most, room / rows);
    cursor->position[AXIS_X] += repeats * rows - 1;
    cursor->image += !next_position(cursor->position, window->output);
    return repeats;
}

// Lowers the tile's repeats to as many as read the input alike.
ALWAYS_INLINE void point_at_input(const Product *product, const Pass *pass, Cursor *cursor,
                                  int rows, Tile *tile) {
    tile->pointer_step = 0;
    tile->offsets = pass->offsets;
    tile->runs = pass->runs;
    tile->run_length = pass->run_length;
    if (!product->window) {
        for (int r = 0; r < rows; r++) {
            pass->pointers[r] = product->input + (tile->row + r) * product->input_stride;
        }
        tile->advance = rows * product->input_stride;
        return;
    }
    const Geometry *window = product->window;
    int64_t along = point_along_line(product, pass, cursor, rows, tile->repeats);
    tile->advance = rows * window->stride[AXIS_X] * window->input_strides[AXIS_X];
    tile->repeats = max_i64(along, 1);
    if (along > 0) {
        return;
    }
    Corners corners = {0};
    bool clear = true;
    for (int r = 0; r < rows; r++) {
        Corner corner;
        clear &= next_corner(window, cursor, &corner);
        corners.offsets[r] = corner.offset;
        UNROLLED for (int axis = 0; axis < IMAGE_AXES; axis++) {
            corners.positions[axis][r] = corner.position[axis];
        }
    }
    if (clear) {
        for (int r = 0; r < rows; r++) {
            pass->pointers[r] = product->input + corners.offsets[r];
        }
        return;
    }
    point_at_each_tap(product, pass, &corners);
    tile->pointer_step = TILE_MAX_ROWS;
    tile->offsets = pass->depth_offsets;
    tile->runs = pass->taps.end - pass->taps.first;
    tile->run_length = pass->depth.end - pass->depth.first;
}
