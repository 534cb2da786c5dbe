// Max and average pools over channels-last images of bytes.
#include "kernels/isa.h"
#include "kernels/reach.h"
#include "kernels/simd_bytes.h"

enum { VECTORS = 4 };

// The part of one window that is inside the input.
typedef struct Covered {
    Reach reaches[IMAGE_AXES];
    const uint8_t *first;
} Covered;

ALWAYS_INLINE const uint8_t *line_of(const Covered *window, int64_t z, int64_t y) {
    return window->first + z * window->reaches[AXIS_Z].step + y * window->reaches[AXIS_Y].step;
}

// Of up to a whole vector of bytes.
ALWAYS_INLINE void store_maximum(const Covered *window, int64_t channel, size_t count,
                                 uint8_t *to) {
    VecBytes greatest = {0};
    const Reach *reaches = window->reaches;
    for (int64_t z = 0; z < reaches[AXIS_Z].count; z++) {
        for (int64_t y = 0; y < reaches[AXIS_Y].count; y++) {
            const uint8_t *line = line_of(window, z, y) + channel;
            for (int64_t x = 0; x < reaches[AXIS_X].count; x++) {
                greatest =
                    vec_max_bytes(greatest, vec_load_some(line + x * reaches[AXIS_X].step, count));
            }
        }
    }
    vec_store_some(to + channel, greatest, count);
}

static void pool_maximum(const Covered *window, int64_t channels, uint8_t *to) {
    int64_t channel = 0;
    for (; channel + (int64_t)sizeof(Vec) <= channels; channel += sizeof(Vec)) {
        store_maximum(window, channel, sizeof(Vec), to);
    }
    if (channel < channels) {
        store_maximum(window, channel, (size_t)(channels - channel), to);
    }
}

ALWAYS_INLINE void add_line(const Reach *reach, const uint8_t *line, int vectors, int lanes,
                            VecInt *sums) {
    for (int64_t x = 0; x < reach->count; x++) {
        UNROLLED for (int v = 0; v < vectors; v++) {
            sums[v] += vec_load_bytes(line + x * reach->step + v * LANES, lanes);
        }
    }
}

// As average_bytes().
ALWAYS_INLINE void store_averages(const BytePooling *pooling, const Covered *window,
                                  int64_t channel, int vectors, int lanes, uint8_t *to) {
    const Reach *reaches = window->reaches;
    int64_t count = reaches[AXIS_Z].count * reaches[AXIS_Y].count * reaches[AXIS_X].count;
    float divisor =
        (float)(reaches[AXIS_Z].divisor * reaches[AXIS_Y].divisor * reaches[AXIS_X].divisor);
    VecInt sums[VECTORS];
    UNROLLED for (int v = 0; v < vectors; v++) {
        sums[v] = vec_set_int((int32_t)-count * pooling->from.zero);
    }
    for (int64_t z = 0; z < reaches[AXIS_Z].count; z++) {
        for (int64_t y = 0; y < reaches[AXIS_Y].count; y++) {
            add_line(&reaches[AXIS_X], line_of(window, z, y) + channel, vectors, lanes, sums);
        }
    }
    UNROLLED for (int v = 0; v < vectors; v++) {
        Vec scaled = vec_of_ints(sums[v]) * pooling->from.scale / divisor / pooling->to.scale;
        vec_store_bytes(to + channel + v * LANES,
                        vec_quantize(scaled, vec_set_int(pooling->to.zero)), lanes);
    }
}

static void pool_average(const BytePooling *pooling, const Covered *window, uint8_t *to) {
    int64_t channels = pooling->pooling.channels;
    int64_t channel = 0;
    for (; channel + VECTORS * LANES <= channels; channel += VECTORS * LANES) {
        store_averages(pooling, window, channel, VECTORS, LANES, to);
    }
    for (; channel < channels; channel += LANES) {
        store_averages(pooling, window, channel, 1, lanes_within(channels - channel), to);
    }
}

void ISA_NAME(byte_pool)(const BytePooling *bytes, Range pixels, const uint8_t *input,
                         uint8_t *output) {
    const Pooling *pooling = &bytes->pooling;
    int64_t position[IMAGE_AXES];
    int64_t image = position_of(pixels.first, pooling->window.output, position);
    Covered window = {0};
    Reach *reaches = window.reaches;
    for (int64_t pixel = pixels.first; pixel < pixels.end; pixel++) {
        if (pixel == pixels.first || position[AXIS_X] == 0) {
            reaches[AXIS_Z] = find_reach(pooling, AXIS_Z, position[AXIS_Z]);
            reaches[AXIS_Y] = find_reach(pooling, AXIS_Y, position[AXIS_Y]);
        }
        reaches[AXIS_X] = find_reach(pooling, AXIS_X, position[AXIS_X]);
        window.first = input + image * pooling->window.batch_stride + reaches[AXIS_Z].offset +
                       reaches[AXIS_Y].offset + reaches[AXIS_X].offset;
        uint8_t *to = output + pixel * pooling->output_stride;
        if (pooling->pooler == POOLER_MAX) {
            pool_maximum(&window, pooling->channels, to);
        } else {
            pool_average(bytes, &window, to);
        }
        image += !next_position(position, pooling->window.output);
    }
}
