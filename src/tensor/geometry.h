// The geometry of convolutions and pools, with concrete sizes.
#pragma once

#include "base/common.h"

// Images of lower rank have leading axes of size 1.
enum { AXIS_Z, AXIS_Y, AXIS_X, IMAGE_AXES };

// How a window moves over a channels-last input.
typedef struct Geometry {
    int64_t batch;
    int64_t input[IMAGE_AXES];
    int64_t output[IMAGE_AXES];
    int64_t kernel[IMAGE_AXES];
    int64_t stride[IMAGE_AXES];
    int64_t dilation[IMAGE_AXES];
    int64_t padding[IMAGE_AXES]; // before
    int64_t input_strides[IMAGE_AXES];
    int64_t batch_stride;
} Geometry;

// Rows that are evenly spaced, as the pixels of one line.
static inline Geometry geometry_of_rows(int64_t rows, int64_t stride) {
    Geometry line = {1,         {1, 1, rows}, {1, 1, rows},   {1, 1, 1}, {1, 1, 1},
                     {1, 1, 1}, {0},          {0, 0, stride}, 0};
    return line;
}

// Counts through positions in row-major order. False when it has come round.
ALWAYS_INLINE bool next_position(int64_t *position, const int64_t *sizes) {
    for (int axis = IMAGE_AXES - 1; axis >= 0; axis--) {
        if (++position[axis] < sizes[axis]) {
            return true;
        }
        position[axis] = 0;
    }
    return false;
}

// Splits an index into a position, and returns how many whole images come before it.
ALWAYS_INLINE int64_t position_of(int64_t index, const int64_t *sizes, int64_t *position) {
    for (int axis = IMAGE_AXES - 1; axis >= 0; axis--) {
        position[axis] = index % sizes[axis];
        index /= sizes[axis];
    }
    return index;
}
