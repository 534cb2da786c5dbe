// Which pixels the window of a pool covers.
#pragma once

#include "kernels/kernels.h"

// The taps of one window along one axis that are inside the input.
typedef struct Reach {
    int64_t offset; // of the first
    int64_t step;
    int64_t count;
    int64_t divisor; // this axis's factor of an average's
} Reach;

// How many taps lie before `limit`.
ALWAYS_INLINE int64_t taps_before(const Geometry *window, int axis, int64_t start, int64_t limit) {
    int64_t distance = max_i64(limit - start, 0);
    int64_t dilation = window->dilation[axis];
    return min_i64(window->kernel[axis], dilation == 1 ? distance : ceil_div(distance, dilation));
}

ALWAYS_INLINE Reach find_reach(const Pooling *pooling, int axis, int64_t position) {
    const Geometry *window = &pooling->window;
    int64_t size = window->input[axis];
    int64_t start = position * window->stride[axis] - window->padding[axis];
    int64_t first = taps_before(window, axis, start, 0);
    Reach reach = {.count = taps_before(window, axis, start, size) - first, .divisor = 1};
    if (reach.count > 0) {
        reach.offset = (start + first * window->dilation[axis]) * window->input_strides[axis];
        reach.step = min_i64(window->dilation[axis], size) * window->input_strides[axis];
    }
    if (pooling->pooler == POOLER_AVERAGE) {
        reach.divisor = reach.count;
    } else if (pooling->pooler == POOLER_AVERAGE_PADDED) {
        reach.divisor = taps_before(window, axis, start, size + pooling->padding_after[axis]);
    }
    return reach;
}
