// Depthwise convolution: a vector of channels at a time, over a short run of output pixels. With a
// common kernel width and stride, each input vector is loaded once for all the outputs that use it.
// Small groups of channels work the same way, by permuting the input within its vector.
#include "kernels/isa.h"
#include "kernels/sink.h"

enum { RUN = 8, WIDEST_KERNEL = 7 };

// A run of output pixels in one line, and one vector of channels.
typedef struct Patch {
    const float *input;   // at the first kernel row inside the image, column 0
    const float *weights; // of that row
    int64_t kernel_rows;  // how many are inside
    int64_t row_step;
    int64_t pixel_step;
    int64_t start; // the input column of the first output's first tap
    int64_t width;
    int lanes;
} Patch;

// `kernel`, `stride` and `clear` are constants. A clear patch does not reach the padding.
ALWAYS_INLINE void sum_shared(const Patch *patch, Vec *sums, int kernel, int stride, bool clear) {
    for (int64_t y = 0; y < patch->kernel_rows; y++) {
        Vec weights[WIDEST_KERNEL];
        UNROLLED for (int tap = 0; tap < kernel; tap++) {
            weights[tap] = vec_load(patch->weights + (y * kernel + tap) * LANES);
        }
        const float *line = patch->input + y * patch->row_step;
        int64_t offset = patch->start * patch->pixel_step;
        UNROLLED for (int x = 0; x < (RUN - 1) * stride + kernel; x++) {
            if (clear || (uint64_t)(patch->start + x) < (uint64_t)patch->width) {
                Vec input = vec_load_part(line + offset, patch->lanes);
                UNROLLED for (int tap = 0; tap < kernel; tap++) {
                    int output = (x - tap) / stride;
                    if (x >= tap && (x - tap) % stride == 0 && output < RUN) {
                        sums[output] = vec_fma(input, weights[tap], sums[output]);
                    }
                }
            }
            offset = opaque_number(offset + patch->pixel_step);
        }
    }
}

ALWAYS_INLINE void sum_general(const Patch *patch, Vec *sums, const Geometry *window, int depth) {
    const VecInt group_starts = vec_lane_numbers() & -depth;
    const float *weights = patch->weights;
    for (int64_t y = 0; y < patch->kernel_rows; y++) {
        const float *line = patch->input + y * patch->row_step;
        for (int64_t tap = 0; tap < window->kernel[AXIS_X]; tap++) {
            int64_t x = patch->start + tap * window->dilation[AXIS_X];
            Vec inputs[RUN];
            UNROLLED for (int i = 0; i < RUN; i++, x += window->stride[AXIS_X]) {
                bool inside = (uint64_t)x < (uint64_t)patch->width;
                inputs[i] =
                    inside ? vec_load_part(line + x * patch->pixel_step, patch->lanes) : vec_zero();
            }
            for (int k = 0; k < depth; k++, weights += LANES) {
                Vec weight = vec_load(weights);
                UNROLLED for (int i = 0; i < RUN; i++) {
                    sums[i] = vec_fma(vec_permute(inputs[i], group_starts + k), weight, sums[i]);
                }
            }
        }
    }
}

// A `kernel` of 0 stands for any window.
ALWAYS_INLINE void compute_line(const Product *product, Patch line, int64_t row, Range strips,
                                int kernel, int stride) {
    const Geometry *window = product->window;
    const Sink sink = product->sink;
    int64_t width = window->output[AXIS_X];
    for (int64_t x = 0; x < width; x += RUN) {
        int count = (int)min_i64(RUN, width - x);
        Patch patch = line;
        patch.start = x * window->stride[AXIS_X] - window->padding[AXIS_X];
        bool clear = patch.start >= 0 && patch.start + (RUN - 1) * stride + kernel <= patch.width;
        for (int64_t strip = strips.first; strip < strips.end; strip++) {
            patch.input = line.input + strip * LANES;
            patch.weights = line.weights + strip * product->strip_stride;
            patch.lanes = lanes_within(sink.columns - strip * LANES);
            Vec sums[RUN];
            UNROLLED for (int i = 0; i < RUN; i++) {
                sums[i] = vec_zero();
            }
            if (kernel == 0) {
                sum_general(&patch, sums, window, (int)product->depth);
            } else if (clear) {
                sum_shared(&patch, sums, kernel, stride, true);
            } else {
                sum_shared(&patch, sums, kernel, stride, false);
            }
            sink_store(&sink, sums, RUN, count, row + x, strip * LANES, patch.lanes);
        }
        if (sink_has_late_stages(&sink)) {
            ISA_NAME(sink_finish)(&product->sink, (Range){row + x, row + x + count}, strips);
        }
    }
}

typedef void LineFunction(const Product *product, Patch line, int64_t row, Range strips);

// X(kernel width, stride)
#define LINE_SHAPES(X) X(0, 0) X(3, 1) X(3, 2) X(5, 1) X(5, 2) X(7, 1)

#define DEFINE_LINE(kernel, stride)                                                               \
    static void compute_line_##kernel##_##stride(const Product *product, Patch line, int64_t row, \
                                                 Range strips) {                                  \
        compute_line(product, line, row, strips, kernel, (stride) ? (stride) : 1);                \
    }
LINE_SHAPES(DEFINE_LINE)

#define LINE_ENTRY(kernel, stride) {kernel, stride, compute_line_##kernel##_##stride},
static const struct {
    int kernel;
    int stride;
    LineFunction *function;
} LINES[] = {LINE_SHAPES(LINE_ENTRY)};

static LineFunction *choose_line_function(const Geometry *window) {
    for (int i = 1; i < COUNT_OF(LINES) && window->dilation[AXIS_X] == 1; i++) {
        if (LINES[i].kernel == window->kernel[AXIS_X] &&
            LINES[i].stride == window->stride[AXIS_X]) {
            return LINES[i].function;
        }
    }
    return LINES[0].function;
}

void ISA_NAME(depthwise)(const Product *product, Range lines, Range strips) {
    const Geometry *window = product->window;
    LineFunction *compute = product->depth == 1 ? choose_line_function(window) : LINES[0].function;
    int64_t dilation = window->dilation[AXIS_Y];
    for (int64_t line = lines.first; line < lines.end; line++) {
        int64_t image = line / window->output[AXIS_Y];
        int64_t top =
            line % window->output[AXIS_Y] * window->stride[AXIS_Y] - window->padding[AXIS_Y];
        int64_t first = ceil_div(max_i64(-top, 0), dilation);
        int64_t end = min_i64(window->kernel[AXIS_Y],
                              ceil_div(max_i64(window->input[AXIS_Y] - top, 0), dilation));
        Patch patch = {.input = product->input,
                       .weights = product->weights,
                       .row_step = dilation * window->input_strides[AXIS_Y],
                       .pixel_step = window->input_strides[AXIS_X],
                       .width = window->input[AXIS_X]};
        if (first < end) {
            patch.input += image * window->batch_stride +
                           (top + first * dilation) * window->input_strides[AXIS_Y];
            patch.weights += first * window->kernel[AXIS_X] * product->depth * LANES;
            patch.kernel_rows = end - first;
        }
        compute(product, patch, line * window->output[AXIS_X], strips);
    }
}
