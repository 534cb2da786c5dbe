// Rounds the input of a product. Each window of a convolution is unfolded into a row with a scale
// of its own, so that no result loses precision to a pixel that it does not depend on.
#include "kernels/fixed/isa.h"

// These two may write up to a vector too far.

ALWAYS_INLINE float *copy_run(const float *from, int64_t count, float *to) {
    int64_t i = 0;
    for (; i + LANES < count; i += LANES) {
        vec_store(to + i, vec_load(from + i));
    }
    vec_store(to + i, vec_load_part(from + i, (int)(count - i)));
    return to + count;
}

ALWAYS_INLINE float *clear_run(int64_t count, float *to) {
    for (int64_t i = 0; i < count; i += LANES) {
        vec_store(to + i, vec_settled(vec_zero()));
    }
    return to + count;
}

ALWAYS_INLINE bool is_inside(const Geometry *window, int axis, int64_t position) {
    return (uint64_t)position < (uint64_t)window->input[axis];
}

// The taps along one line of the image, from pixel `x` on.
ALWAYS_INLINE float *unfold_line(const Geometry *window, int64_t depth, const float *line,
                                 int64_t x, float *to) {
    const int64_t taps = window->kernel[AXIS_X];
    const int64_t dilation = window->dilation[AXIS_X];
    const int64_t stride = window->input_strides[AXIS_X];
    if (dilation * stride == depth && x >= 0 && x + (taps - 1) * dilation < window->input[AXIS_X]) {
        return copy_run(line + x * stride, taps * depth, to);
    }
    for (int64_t tap = 0; tap < taps; tap++, x += dilation) {
        to = is_inside(window, AXIS_X, x) ? copy_run(line + x * stride, depth, to)
                                          : clear_run(depth, to);
    }
    return to;
}

ALWAYS_INLINE void unfold(const Geometry *window, int64_t depth, const float *image,
                          const int64_t *position, float *to) {
    int64_t corner[IMAGE_AXES];
    UNROLLED for (int axis = 0; axis < IMAGE_AXES; axis++) {
        corner[axis] = position[axis] * window->stride[axis] - window->padding[axis];
    }
    int64_t z = corner[AXIS_Z];
    for (int64_t i = 0; i < window->kernel[AXIS_Z]; i++, z += window->dilation[AXIS_Z]) {
        int64_t y = corner[AXIS_Y];
        for (int64_t j = 0; j < window->kernel[AXIS_Y]; j++, y += window->dilation[AXIS_Y]) {
            if (is_inside(window, AXIS_Z, z) && is_inside(window, AXIS_Y, y)) {
                const float *line =
                    image + z * window->input_strides[AXIS_Z] + y * window->input_strides[AXIS_Y];
                to = unfold_line(window, depth, line, corner[AXIS_X], to);
            } else {
                to = clear_run(window->kernel[AXIS_X] * depth, to);
            }
        }
    }
}

bool ISA_NAME(fixed_round_input)(const Product *product, const FixedRows *to, float *scratch) {
    if (!product->window) {
        Rows from = {product->input + to->rows.first * product->input_stride,
                     product->input_stride};
        return ISA_NAME(fixed_round_rows)(product->fixed, from, to);
    }
    const Geometry window = *product->window;
    const Rows unfolded = {scratch, fixed_unfolded_stride(&product->fixed->segments)};
    int64_t position[IMAGE_AXES];
    int64_t image = position_of(to->rows.first, window.output, position);
    FixedRows batch = *to;
    bool rounded = true;
    for (; batch.rows.first < to->rows.end; batch.rows.first = batch.rows.end) {
        batch.rows.end = min_i64(batch.rows.first + FIXED_BATCH, to->rows.end);
        for (int64_t r = 0; r < batch.rows.end - batch.rows.first; r++) {
            unfold(&window, product->depth, product->input + image * window.batch_stride, position,
                   scratch + r * unfolded.stride);
            image += !next_position(position, window.output);
        }
        rounded &= ISA_NAME(fixed_round_rows)(product->fixed, unfolded, &batch);
        batch.data += FIXED_BATCH * batch.stride;
    }
    return rounded;
}
