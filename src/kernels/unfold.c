// Gathers the input under a convolution's windows.
#include "kernels/isa.h"

// Windows that follow each other along a line, and that meet the padding alike.
typedef struct Stretch {
    const float *image;
    int64_t corner[IMAGE_AXES]; // of the first
    int64_t count;
    bool is_clear; // of the padding at the ends of the line
} Stretch;

static Stretch stretch_from(const Product *product, Range rows) {
    const Geometry *window = product->window;
    Stretch stretch;
    stretch.image = product->input +
                    position_of(rows.first, window->output, stretch.corner) * window->batch_stride;
    int64_t most = min_i64(rows.end - rows.first, window->output[AXIS_X] - stretch.corner[AXIS_X]);
    UNROLLED for (int axis = 0; axis < IMAGE_AXES; axis++) {
        stretch.corner[axis] = stretch.corner[axis] * window->stride[axis] - window->padding[axis];
    }
    int64_t room = window->input[AXIS_X] - 1 - stretch.corner[AXIS_X] -
                   (window->kernel[AXIS_X] - 1) * window->dilation[AXIS_X];
    stretch.is_clear = stretch.corner[AXIS_X] >= 0 && room >= 0;
    stretch.count = stretch.is_clear ? min_i64(most, room / window->stride[AXIS_X] + 1) : 1;
    return stretch;
}

// Copies a run of each of `count` windows. `from.data` is NULL for zeros. Each row has `room` from
// `to` on, and a whole vector is cheaper to store than a part.
ALWAYS_INLINE void copy_runs(Rows from, int64_t length, int64_t room, int64_t count, float *to,
                             int64_t stride) {
    const int64_t whole = (length - 1) / LANES * LANES;
    const int rest = (int)(length - whole);
    for (int64_t r = 0; r < count; r++, to += stride) {
        const float *run = shifted_floats(from.data, r * from.stride);
        for (int64_t i = 0; i < whole; i += LANES) {
            vec_store(to + i, run ? vec_load(run + i) : vec_zero());
        }
        Vec last = run ? vec_load_part(run + whole, rest) : vec_zero();
        if (whole + LANES <= room) {
            vec_store(to + whole, last);
        } else {
            vec_store_part(to + whole, last, rest);
        }
    }
}

static void unfold_stretch(const Product *product, const Stretch *stretch, Range terms, float *to,
                           int64_t stride) {
    const Geometry *window = product->window;
    // Taps that are neighbours in memory form one run.
    int64_t runs[IMAGE_AXES] = {window->kernel[AXIS_Z], window->kernel[AXIS_Y],
                                window->kernel[AXIS_X]};
    int64_t length = product->depth;
    if (window->dilation[AXIS_X] * window->input_strides[AXIS_X] == length && stretch->is_clear) {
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
            int64_t position = stretch->corner[axis] + tap[axis] * window->dilation[axis];
            inside &= (uint64_t)position < (uint64_t)window->input[axis];
            offset += position * window->input_strides[axis];
        }
        int64_t count = min_i64(length - skipped, left);
        if (inside) {
            Rows from = {stretch->image + offset,
                         window->stride[AXIS_X] * window->input_strides[AXIS_X]};
            copy_runs(from, count, left, stretch->count, to, stride);
        } else {
            copy_runs((Rows){0}, count, left, stretch->count, to, stride);
        }
        to += count;
        left -= count;
        next_position(tap, runs);
    }
}

void ISA_NAME(unfold_rows)(const Product *product, Range rows, Range terms, float *to,
                           int64_t stride) {
    while (rows.first < rows.end) {
        Stretch stretch = stretch_from(product, rows);
        unfold_stretch(product, &stretch, terms, to, stride);
        rows.first += stretch.count;
        to += stretch.count * stride;
    }
}
