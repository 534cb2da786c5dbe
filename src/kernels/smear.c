#include "kernels/smear.h"

#include "kernels/prologue.h"

// A result's error is then at most this many times the usual one.
static const float WIDEST_RATIO = 0x1p10F;

// The greatest magnitude in the window of one output pixel.
static float window_magnitude(const Product *product, int64_t image, const int64_t *output) {
    const Geometry *window = product->window;
    Vec greatest = vec_zero();
    int64_t tap[IMAGE_AXES] = {0};
    do {
        int64_t offset = image * window->batch_stride;
        bool inside = true;
        for (int axis = AXIS_Y; axis <= AXIS_X; axis++) {
            int64_t position = output[axis] * window->stride[axis] - window->padding[axis] +
                               tap[axis] * window->dilation[axis];
            inside = inside && position >= 0 && position < window->input[axis];
            offset += inside ? position * window->input_strides[axis] : 0;
        }
        for (int64_t k = 0; inside && k < product->depth; k += LANES) {
            int lanes = lanes_within(product->depth - k);
            Vec v = vec_load_part(product->input + offset + k, lanes);
            if (product->prologue) {
                v = prologue_apply(prologue_lanes(product->prologue, k, lanes), v);
            }
            greatest = vec_max(vec_abs(v), greatest);
        }
    } while (next_position(tap, window->kernel));
    return vec_greatest(greatest);
}

bool ISA_NAME(has_faint_window)(const Product *product, const TilePixels *pixels) {
    float least = INFINITY;
    float greatest = 0;
    int64_t place[IMAGE_AXES] = {0};
    do {
        int64_t output[IMAGE_AXES];
        bool present = true;
        for (int axis = 0; axis < IMAGE_AXES; axis++) {
            output[axis] = pixels->first[axis] + place[axis] * pixels->step;
            present = present && output[axis] < product->window->output[axis];
        }
        float magnitude = present ? window_magnitude(product, pixels->image, output) : 0;
        least = magnitude > 0 && magnitude < least ? magnitude : least;
        greatest = magnitude > greatest ? magnitude : greatest;
    } while (next_position(place, pixels->count));
    return greatest > least * WIDEST_RATIO;
}
