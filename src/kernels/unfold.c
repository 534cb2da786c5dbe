// Gathers the input under one window of a convolution.
#include "kernels/paired.h"

// `from` is NULL for zeros.
ALWAYS_INLINE void copy_run(const float *from, int64_t count, float *to) {
    int64_t i = 0;
    for (; i + LANES <= count; i += LANES) {
        vec_store(to + i, from ? vec_load(from + i) : vec_zero());
    }
    if (i < count) {
        int lanes = (int)(count - i);
        vec_store_part(to + i, from ? vec_load_part(from + i, lanes) : vec_zero(), lanes);
    }
}

void ISA_NAME(unfold_row)(const Product *product, int64_t row, Range terms, float *to) {
    const Geometry *window = product->window;
    int64_t corner[IMAGE_AXES];
    const float *image =
        product->input + position_of(row, window->output, corner) * window->batch_stride;
    UNROLLED for (int axis = 0; axis < IMAGE_AXES; axis++) {
        corner[axis] = corner[axis] * window->stride[axis] - window->padding[axis];
    }
    // Taps that are neighbours in memory form one run.
    int64_t runs[IMAGE_AXES] = {window->kernel[AXIS_Z], window->kernel[AXIS_Y],
                                window->kernel[AXIS_X]};
    int64_t length = product->depth;
    if (window->dilation[AXIS_X] * window->input_strides[AXIS_X] == length && corner[AXIS_X] >= 0 &&
        corner[AXIS_X] + (runs[AXIS_X] - 1) * window->dilation[AXIS_X] < window->input[AXIS_X]) {
        length *= runs[AXIS_X];
        runs[AXIS_X] = 1;
    }
    int64_t tap[IMAGE_AXES] = {0};
    int64_t skipped = 0;
    if (terms.first > 0) {
        position_of(terms.first / length, runs, tap);
        skipped = terms.first % length;
    }
    for (int64_t left = terms.end - terms.first; left > 0; skipped = 0) {
        bool inside = true;
        int64_t offset = skipped;
        UNROLLED for (int axis = 0; axis < IMAGE_AXES; axis++) {
            int64_t position = corner[axis] + tap[axis] * window->dilation[axis];
            inside &= (uint64_t)position < (uint64_t)window->input[axis];
            offset += position * window->input_strides[axis];
        }
        int64_t count = min_i64(length - skipped, left);
        copy_run(inside ? image + offset : NULL, count, to);
        to += count;
        left -= count;
        next_position(tap, runs);
    }
}
