// Copies between strided arrays, declared in array.h.
#include <stdlib.h>
#include <string.h>

#include "tensor/array.h"

enum {
    TILE = 32,       // elements along each side of a block whose cache lines stay in L1
    CHUNK = 16,      // bytes that any CPU moves at once
    SHORT_RUN = 128, // bytes below which a call to memcpy costs more than it saves
};

static void swap_i64(int64_t *a, int64_t *b) {
    int64_t old_a = *a;
    *a = *b;
    *b = old_a;
}

static void swap_with_next_axis(Array pair[2], int axis) {
    for (int i = 0; i < 2; i++) {
        swap_i64(&pair[i].sizes[axis], &pair[i].sizes[axis + 1]);
        swap_i64(&pair[i].strides[axis], &pair[i].strides[axis + 1]);
    }
}

static void sort_axes_by_destination(Array pair[2]) {
    const int64_t *strides = pair[1].strides;
    for (int sorted = 1; sorted < pair[1].rank; sorted++) {
        for (int axis = sorted - 1; axis >= 0; axis--) {
            if (llabs(strides[axis]) >= llabs(strides[axis + 1])) {
                break;
            }
            swap_with_next_axis(pair, axis);
        }
    }
}

// The axis along which neighbours are closest in memory, not counting repeats before the last axis.
static int closest_axis(const Array *array) {
    int closest = array->rank - 1;
    for (int axis = closest - 1; axis >= 0; axis--) {
        int64_t distance = llabs(array->strides[axis]);
        if (distance != 0 && distance < llabs(array->strides[closest])) {
            closest = axis;
        }
    }
    return closest;
}

// Starting on a plane costs as much as dozens of elements. Going through the array several times is
// cheaper than that, as long as it stays in the cache.
static void enlarge_plane(Array pair[2]) {
    enum { SMALL_PLANE = 64, MOST_CACHED = 1 << 18 };
    const int64_t *sizes = pair[0].sizes;
    int rows = pair[0].rank - 2;
    if (sizes[rows] * sizes[rows + 1] >= SMALL_PLANE || array_count(&pair[0]) > MOST_CACHED) {
        return;
    }
    int longest = rows;
    for (int axis = 0; axis < rows; axis++) {
        longest = sizes[axis] > sizes[longest] ? axis : longest;
    }
    for (int axis = longest; axis < rows; axis++) {
        swap_with_next_axis(pair, axis);
    }
}

void array_arrange_copy(Array pair[2]) {
    array_coalesce(pair, 2);
    if (pair[0].rank > 1) {
        sort_axes_by_destination(pair);
        array_coalesce(pair, 2);
    }
    if (pair[0].rank == 1) {
        for (int i = 0; i < 2; i++) {
            pair[i].rank = 2;
            pair[i].sizes[1] = 1;
            pair[i].strides[1] = 0;
        }
        swap_with_next_axis(pair, 0);
        return;
    }
    for (int axis = closest_axis(&pair[0]); axis < pair[0].rank - 2; axis++) {
        swap_with_next_axis(pair, axis);
    }
    enlarge_plane(pair);
}

CopyPlane array_last_plane(const Array pair[2]) {
    int row_axis = pair[0].rank - 2;
    return (CopyPlane){
        .width = dtype_size(pair[0].dtype),
        .rows = pair[0].sizes[row_axis],
        .columns = pair[0].sizes[row_axis + 1],
        .from_strides = {pair[0].strides[row_axis], pair[0].strides[row_axis + 1]},
        .to_strides = {pair[1].strides[row_axis], pair[1].strides[row_axis + 1]},
    };
}

// The functions below are inlined for each width, so that memcpy of an element is one move.

ALWAYS_INLINE void copy_line(int64_t width, int64_t count, const char *from, int64_t from_stride,
                             char *to, int64_t to_stride) {
    for (int64_t i = 0; i < count; i++) {
        memcpy(to + i * to_stride * width, from + i * from_stride * width, (size_t)width);
    }
}

ALWAYS_INLINE void copy_run(int64_t width, int64_t count, const char *from, char *to) {
    int64_t bytes = count * width;
    if (bytes >= SHORT_RUN) {
        memcpy(to, from, (size_t)bytes);
    } else if (bytes >= CHUNK) {
        copy_line(CHUNK, bytes / CHUNK, from, 1, to, 1);
        memcpy(to + bytes - CHUNK, from + bytes - CHUNK, CHUNK);
    } else {
        copy_line(width, count, from, 1, to, 1);
    }
}

ALWAYS_INLINE void fill_run(int64_t width, int64_t count, const char *element, char *to) {
    char chunk[CHUNK];
    copy_line(width, CHUNK / width, element, 0, chunk, 1);
    int64_t bytes = count * width;
    int64_t done = 0;
    for (; done + CACHE_LINE <= bytes; done += CACHE_LINE) {
#pragma GCC unroll 4
        for (int64_t part = 0; part < CACHE_LINE; part += CHUNK) {
            memcpy(to + done + part, chunk, CHUNK);
        }
    }
    for (; done + CHUNK <= bytes; done += CHUNK) {
        memcpy(to + done, chunk, CHUNK);
    }
    copy_line(width, (bytes - done) / width, chunk, 0, to + done, 1);
}

ALWAYS_INLINE void copy_rows(int64_t width, CopyPlane plane, const char *from, char *to) {
    for (int64_t row = 0; row < plane.rows; row++) {
        const char *source = from + row * plane.from_strides[0] * width;
        char *target = to + row * plane.to_strides[0] * width;
        if (plane.to_strides[1] == 1 && plane.from_strides[1] == 1) {
            copy_run(width, plane.columns, source, target);
        } else if (plane.to_strides[1] == 1 && plane.from_strides[1] == 0) {
            fill_run(width, plane.columns, source, target);
        } else {
            copy_line(width, plane.columns, source, plane.from_strides[1], target,
                      plane.to_strides[1]);
        }
    }
}

ALWAYS_INLINE void copy_tiles(int64_t width, CopyPlane plane, const char *from, char *to) {
    for (int64_t row = 0; row < plane.rows; row += TILE) {
        for (int64_t column = 0; column < plane.columns; column += TILE) {
            CopyPlane tile = plane;
            tile.rows = min_i64(TILE, plane.rows - row);
            tile.columns = min_i64(TILE, plane.columns - column);
            if (tile.rows > tile.columns) {
                // The longer side makes the better inner loop.
                swap_i64(&tile.rows, &tile.columns);
                swap_i64(&tile.from_strides[0], &tile.from_strides[1]);
                swap_i64(&tile.to_strides[0], &tile.to_strides[1]);
            }
            int64_t source = row * plane.from_strides[0] + column * plane.from_strides[1];
            int64_t target = row * plane.to_strides[0] + column * plane.to_strides[1];
            copy_rows(width, tile, from + source * width, to + target * width);
        }
    }
}

ALWAYS_INLINE void copy_plane(int64_t width, const CopyPlane *plane, const char *from, char *to) {
    bool transposes = llabs(plane->from_strides[0]) < llabs(plane->from_strides[1]);
    bool is_narrow = plane->columns * width < CHUNK;
    if (plane->rows > 1 && (is_narrow || (transposes && plane->from_strides[0] != 0))) {
        copy_tiles(width, *plane, from, to);
    } else {
        copy_rows(width, *plane, from, to);
    }
}

void array_copy_plane(const CopyPlane *plane, const void *from, void *to) {
    switch (plane->width) {
    case sizeof(uint8_t):
        copy_plane(sizeof(uint8_t), plane, from, to);
        break;
    case sizeof(uint16_t):
        copy_plane(sizeof(uint16_t), plane, from, to);
        break;
    case sizeof(uint32_t):
        copy_plane(sizeof(uint32_t), plane, from, to);
        break;
    case sizeof(uint64_t):
        copy_plane(sizeof(uint64_t), plane, from, to);
        break;
    default:
        break;
    }
}

void array_copy(const Array *from, const Array *to) {
    int64_t count = array_count(to);
    if (count == 0) {
        return;
    }
    if (array_is_dense(from) && array_is_dense(to)) {
        memcpy(to->data, from->data, (size_t)count * dtype_size(to->dtype));
        return;
    }
    Array pair[2] = {*from, *to};
    array_arrange_copy(pair);
    CopyPlane plane = array_last_plane(pair);
    int outer_rank = pair[0].rank - 2;
    int64_t plane_count = array_span(&pair[0], 0, outer_rank);
    for (int64_t i = 0; i < plane_count; i++) {
        array_copy_plane(&plane, array_at(from, array_offset(&pair[0], 0, outer_rank, i)),
                         array_at(to, array_offset(&pair[1], 0, outer_rank, i)));
    }
}
