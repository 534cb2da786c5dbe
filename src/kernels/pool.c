// Max and average pools over channels-last images.
#include <math.h>

#include "kernels/isa.h"
#include "kernels/reach.h"

enum { VECTORS = 4 };

ALWAYS_INLINE void add_line(bool is_max, const Reach *reach, const float *from, int vectors,
                            int last_lanes, Vec *totals) {
    for (int64_t tap = 0; tap < reach->count; tap++) {
        UNROLLED for (int v = 0; v < vectors; v++) {
            Vec value = vec_load_part(from + tap * reach->step + v * LANES,
                                      v == vectors - 1 ? last_lanes : LANES);
            totals[v] = is_max ? vec_max_or_nan(value, totals[v]) : totals[v] + value;
        }
    }
}

// Pools a few vectors of one pixel's channels. `from` is at the window's first tap.
ALWAYS_INLINE void pool_block(bool is_max, const Reach reaches[IMAGE_AXES], const float *from,
                              int vectors, int last_lanes, float *to) {
    Vec totals[VECTORS];
    UNROLLED for (int v = 0; v < vectors; v++) {
        totals[v] = vec_set(is_max ? -INFINITY : 0);
    }
    for (int64_t z = 0; z < reaches[AXIS_Z].count; z++) {
        for (int64_t y = 0; y < reaches[AXIS_Y].count; y++) {
            const float *line = from + z * reaches[AXIS_Z].step + y * reaches[AXIS_Y].step;
            add_line(is_max, &reaches[AXIS_X], line, vectors, last_lanes, totals);
        }
    }
    // By a reciprocal, the mean of a mask of ones would not be exactly one.
    float count = (float)reaches[AXIS_Z].divisor * (float)reaches[AXIS_Y].divisor *
                  (float)reaches[AXIS_X].divisor;
    UNROLLED for (int v = 0; v < vectors; v++) {
        vec_store_part(to + v * LANES, is_max ? totals[v] : totals[v] / count,
                       v == vectors - 1 ? last_lanes : LANES);
    }
}

ALWAYS_INLINE void pool_pixel(bool is_max, const Reach reaches[IMAGE_AXES], int64_t channels,
                              const float *from, float *to) {
    for (; channels >= VECTORS * LANES; channels -= VECTORS * LANES) {
        pool_block(is_max, reaches, from, VECTORS, LANES, to);
        from += VECTORS * LANES;
        to += VECTORS * LANES;
    }
    UNROLLED for (int vectors = 1; vectors <= VECTORS; vectors++) {
        if (ceil_div(channels, LANES) == vectors) {
            pool_block(is_max, reaches, from, vectors, (int)channels - (vectors - 1) * LANES, to);
        }
    }
}

// Computes part of one line of pixels; lines are counted through the whole batch.
ALWAYS_INLINE void pool_line(bool is_max, const Pooling *pooling, int64_t line, Range part,
                             const float *input, float *output) {
    const Geometry *window = &pooling->window;
    int64_t plane = line / window->output[AXIS_Y];
    Reach reaches[IMAGE_AXES];
    reaches[AXIS_Z] = find_reach(pooling, AXIS_Z, plane % window->output[AXIS_Z]);
    reaches[AXIS_Y] = find_reach(pooling, AXIS_Y, line % window->output[AXIS_Y]);
    input += plane / window->output[AXIS_Z] * window->batch_stride + reaches[AXIS_Z].offset +
             reaches[AXIS_Y].offset;
    output += line * window->output[AXIS_X] * pooling->output_stride;
    for (int64_t x = part.first; x < part.end; x++) {
        reaches[AXIS_X] = find_reach(pooling, AXIS_X, x);
        pool_pixel(is_max, reaches, pooling->channels, input + reaches[AXIS_X].offset,
                   output + x * pooling->output_stride);
    }
}

void ISA_NAME(pool)(const Pooling *pooling, Range pixels, const float *input, float *output) {
    int64_t width = pooling->window.output[AXIS_X];
    for (int64_t line = pixels.first / width; line * width < pixels.end; line++) {
        Range part = {max_i64(pixels.first - line * width, 0),
                      min_i64(pixels.end - line * width, width)};
        if (pooling->pooler == POOLER_MAX) {
            pool_line(true, pooling, line, part, input, output);
        } else {
            pool_line(false, pooling, line, part, input, output);
        }
    }
}
