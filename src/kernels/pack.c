// Packs weights into strips.
#include "kernels/isa.h"

// Weights may be misaligned in a file, so their addresses are never those of floats.
ALWAYS_INLINE const char *element(const void *weights, int64_t index) {
    return (const char *)weights + index * (int64_t)sizeof(float);
}

// Going a few rows at a time through all strips reads memory in order.
static void pack_rows(const WeightLayout *layout, const void *weights, Range strips, Range depth,
                      float *packed) {
    enum { ROWS_AT_ONCE = 8 };
    int64_t strip_size = layout->taps * layout->depth * LANES;
    for (int64_t tap = 0; tap < layout->taps; tap++) {
        for (int64_t first = depth.first; first < depth.end; first += ROWS_AT_ONCE) {
            int64_t end = min_i64(first + ROWS_AT_ONCE, depth.end);
            for (int64_t strip = strips.first; strip < strips.end; strip++) {
                int lanes = lanes_within(layout->columns - strip * LANES);
                const char *from = element(weights, tap * layout->tap_stride + strip * LANES);
                float *to =
                    packed + (strip - strips.first) * strip_size + tap * layout->depth * LANES;
                for (int64_t k = first; k < end; k++) {
                    Vec v = vec_load_part(element(from, k * layout->depth_stride), lanes);
                    vec_store(to + k * LANES, v);
                }
            }
        }
    }
}

// Each column's weights are one run of memory, in which either the tap or the depth changes
// fastest.
ALWAYS_INLINE void pack_transposed(const WeightLayout *layout, const char *from, int columns,
                                   bool taps_inner, float *to) {
    int64_t total = layout->taps * layout->depth;

    int64_t inner = 0;
    int64_t outer = 0;
    const int64_t column_stride = layout->column_stride;
    for (int64_t first = 0; first < total; first += LANES) {
        int count = lanes_within(total - first);
        Vec block[LANES];
        const char *column = element(from, first);
        UNROLLED for (int i = 0; i < LANES; i++) {
            block[i] = i < columns ? vec_load_part(column, count) : vec_zero();
            column = opaque(element(column, i + 1 < columns ? column_stride : 0));
        }
        vec_transpose(block);
        if (!taps_inner) {
            UNROLLED for (int i = 0; i < LANES; i++) {
                if (i < count) {
                    vec_store(to + (first + i) * LANES, block[i]);
                }
            }
            continue;
        }
        for (int i = 0; i < count; i++) {
            vec_store(to + (inner * layout->depth + outer) * LANES, block[i]);
            if (++inner == layout->taps) {
                inner = 0;
                outer++;
            }
        }
    }
}

static void pack_scattered(const WeightLayout *layout, const char *from, int columns, float *to) {
    for (int64_t tap = 0; tap < layout->taps; tap++) {
        for (int64_t k = 0; k < layout->depth; k++, to += LANES) {
            const char *row = element(from, tap * layout->tap_stride + k * layout->depth_stride);
            vec_store(to, vec_zero());
            for (int i = 0; i < columns; i++) {
                memcpy(to + i, element(row, i * layout->column_stride), sizeof(float));
            }
        }
    }
}

static bool steps_by(int64_t size, int64_t stride, int64_t step) {
    return size == 1 || stride == step;
}

void ISA_NAME(pack)(const WeightLayout *layout, const void *weights, Range strips, Range depth,
                    float *packed) {
    if (layout->column_stride == 1) {
        pack_rows(layout, weights, strips, depth, packed);
        return;
    }
    bool depth_inner = steps_by(layout->depth, layout->depth_stride, 1) &&
                       steps_by(layout->taps, layout->tap_stride, layout->depth);
    bool taps_inner = steps_by(layout->taps, layout->tap_stride, 1) &&
                      steps_by(layout->depth, layout->depth_stride, layout->taps);
    for (int64_t strip = strips.first; strip < strips.end; strip++) {
        const char *from = element(weights, strip * LANES * layout->column_stride);
        int columns = lanes_within(layout->columns - strip * LANES);
        if (depth_inner && columns == LANES) {
            pack_transposed(layout, from, LANES, false, packed);
        } else if (depth_inner || taps_inner) {
            pack_transposed(layout, from, columns, !depth_inner, packed);
        } else {
            pack_scattered(layout, from, columns, packed);
        }
        packed += layout->taps * layout->depth * LANES;
    }
}
