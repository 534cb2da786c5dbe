// Gathers the windows of a convolution of bytes into the rows that an integer product reads.
#include "kernels/isa.h"
#include "kernels/simd_bytes.h"

enum { SHORT_RUN = 16, MIDDLE_RUN = 32 };

// Runs of bytes, one for each of some pixels.
typedef struct Runs {
    const uint8_t *from;
    int64_t from_step;
    uint8_t *to;
    int64_t to_step;
    int64_t count;
    int64_t length;
} Runs;

// Reads and writes whole pieces, and so up to a piece too much.
ALWAYS_INLINE void copy_in_pieces(Runs runs, int64_t piece, bool is_single) {
    for (int64_t i = 0; i < runs.count; i++) {
        const uint8_t *from = runs.from + i * runs.from_step;
        uint8_t *to = runs.to + i * runs.to_step;
        if (is_single) {
            memcpy(to, from, (size_t)piece);
            continue;
        }
        for (int64_t done = 0; done < runs.length; done += piece) {
            vec_store(to + done, vec_load(from + done));
        }
    }
}

// Whatever is written past a run is written over by the next run of its row.
ALWAYS_INLINE void copy_runs(const ByteImage *image, Runs runs) {
    for (; runs.count > 0; runs.count--) {
        const uint8_t *last = runs.from + (runs.count - 1) * runs.from_step;
        if (runs.from_step >= 0 && image->end - last >= runs.length + ROW_SLACK) {
            break;
        }
        memcpy(runs.to + (runs.count - 1) * runs.to_step, last, (size_t)runs.length);
    }
    if (runs.length <= SHORT_RUN) {
        copy_in_pieces(runs, SHORT_RUN, true);
    } else if (runs.length <= MIDDLE_RUN) {
        copy_in_pieces(runs, MIDDLE_RUN, true);
    } else {
        copy_in_pieces(runs, sizeof(Vec), false);
    }
}

ALWAYS_INLINE void fill_runs(const ByteImage *image, Runs runs) {
    Vec fill = (Vec)((VecBytes){0} + image->fill);
    for (int64_t i = 0; i < runs.count; i++) {
        for (int64_t done = 0; done < runs.length; done += sizeof fill) {
            vec_store(runs.to + i * runs.to_step + done, fill);
        }
    }
}

// Part of one line of the output, and the rows that its pixels get.
typedef struct Stretch {
    Range pixels;
    Range clear; // the pixels whose windows reach no padding on either side
    uint8_t *to;
    int64_t stride;
} Stretch;

static void gather_taps_singly(const ByteImage *image, const uint8_t *line, const Stretch *stretch,
                               Range pixels) {
    const Geometry *window = image->window;
    for (int64_t pixel = pixels.first; pixel < pixels.end; pixel++) {
        Runs run = {.to = stretch->to + (pixel - stretch->pixels.first) * stretch->stride,
                    .count = 1,
                    .length = image->channels};
        int64_t x = pixel * window->stride[AXIS_X] - window->padding[AXIS_X];
        for (int64_t tap = 0; tap < window->kernel[AXIS_X]; tap++) {
            if (x >= 0 && x < window->input[AXIS_X]) {
                run.from = line + x * window->input_strides[AXIS_X];
                copy_runs(image, run);
            } else {
                fill_runs(image, run);
            }
            x += window->dilation[AXIS_X];
            run.to += image->channels;
        }
    }
}

// The taps that lie across one line of the input. Neighbours in memory form one run.
static void gather_taps(const ByteImage *image, const uint8_t *line, const Stretch *stretch) {
    const Geometry *window = image->window;
    Range clear = stretch->clear;
    gather_taps_singly(image, line, stretch, (Range){stretch->pixels.first, clear.first});
    gather_taps_singly(image, line, stretch, (Range){clear.end, stretch->pixels.end});
    int64_t tap_step = window->dilation[AXIS_X] * window->input_strides[AXIS_X];
    int64_t merged = tap_step == image->channels ? window->kernel[AXIS_X] : 1;
    int64_t x = clear.first * window->stride[AXIS_X] - window->padding[AXIS_X];
    for (int64_t tap = 0; clear.first < clear.end && tap < window->kernel[AXIS_X]; tap += merged) {
        Runs runs = {line + x * window->input_strides[AXIS_X] + tap * tap_step,
                     window->stride[AXIS_X] * window->input_strides[AXIS_X],
                     stretch->to + (clear.first - stretch->pixels.first) * stretch->stride +
                         tap * image->channels,
                     stretch->stride,
                     clear.end - clear.first,
                     merged * image->channels};
        copy_runs(image, runs);
    }
}

static void gather_stretch(const ByteImage *image, int64_t batch, const int64_t *position,
                           Stretch stretch) {
    const Geometry *window = image->window;
    int64_t length = window->kernel[AXIS_X] * image->channels;
    for (int64_t tap_z = 0; tap_z < window->kernel[AXIS_Z]; tap_z++) {
        int64_t z = position[AXIS_Z] * window->stride[AXIS_Z] - window->padding[AXIS_Z] +
                    tap_z * window->dilation[AXIS_Z];
        for (int64_t tap_y = 0; tap_y < window->kernel[AXIS_Y]; tap_y++) {
            int64_t y = position[AXIS_Y] * window->stride[AXIS_Y] - window->padding[AXIS_Y] +
                        tap_y * window->dilation[AXIS_Y];
            if (z >= 0 && z < window->input[AXIS_Z] && y >= 0 && y < window->input[AXIS_Y]) {
                int64_t offset = batch * window->batch_stride + z * window->input_strides[AXIS_Z] +
                                 y * window->input_strides[AXIS_Y];
                gather_taps(image, image->data + offset, &stretch);
            } else {
                int64_t count = stretch.pixels.end - stretch.pixels.first;
                fill_runs(image, (Runs){NULL, 0, stretch.to, stretch.stride, count, length});
            }
            stretch.to += length;
        }
    }
}

void ISA_NAME(gather_windows)(const ByteImage *image, Range pixels, uint8_t *to, int64_t stride) {
    const Geometry *window = image->window;
    Range clear = clear_pixels(window);
    int64_t position[IMAGE_AXES];
    int64_t batch = position_of(pixels.first, window->output, position);
    for (int64_t done = 0; done < pixels.end - pixels.first;) {
        int64_t first = position[AXIS_X];
        int64_t end = min_i64(window->output[AXIS_X], first + pixels.end - pixels.first - done);
        Stretch stretch = {.pixels = {first, end}, .stride = stride};
        stretch.to = to + done * stride;
        stretch.clear.first = min_i64(max_i64(clear.first, first), end);
        stretch.clear.end = max_i64(min_i64(clear.end, end), stretch.clear.first);
        gather_stretch(image, batch, position, stretch);
        done += end - first;
        position[AXIS_X] = end - 1;
        batch += !next_position(position, window->output);
    }
}
