// Sends sums to a Sink. The cheap stages are applied in registers, in the kernel that made the
// sums; the rest follow in one shared function, while the results are still in the first-level
// cache.
#pragma once

#include "kernels/product.h"
#include "kernels/simd_math.h"

ALWAYS_INLINE float *sink_address(const Sink *sink, int64_t row, int64_t column) {
    return sink->out + (row - sink->first_row) * sink->out_stride + column;
}

// For a sum that takes several passes: all but the last leave their part in the output, through
// this sink, and all but the first resume from there.
ALWAYS_INLINE Sink sink_of_partial_sums(const Sink *sink) {
    return (Sink){.out = sink->out,
                  .out_stride = sink->out_stride,
                  .first_row = sink->first_row,
                  .columns = sink->columns};
}

ALWAYS_INLINE void sink_resume(const Sink *sink, Vec *sums, int count, int64_t row, int64_t column,
                               int lanes) {
    const float *out = sink_address(sink, row, column);
    UNROLLED for (int r = 0; r < count; r++) {
        sums[r] += vec_load_part(out + r * sink->out_stride, lanes);
    }
}

// Applies the early stages to one vector of columns of `count` consecutive rows, and stores it.
// `count` is a constant; only the first `stored` rows exist.
ALWAYS_INLINE void sink_store(const Sink *sink, Vec *sums, int count, int stored, int64_t row,
                              int64_t column, int lanes) {
    if (sink->scale) {
        Vec scale = vec_load_part(sink->scale + column, lanes);
        UNROLLED for (int r = 0; r < count; r++) {
            sums[r] *= scale;
        }
    }
    if (sink->bias) {
        Vec bias = vec_load_part(sink->bias + column, lanes);
        UNROLLED for (int r = 0; r < count; r++) {
            sums[r] += bias;
        }
    }
    if (sink->residual.data) {
        int64_t stride = sink->residual.stride;
        const float *residual = sink->residual.data + row * stride + column;
        UNROLLED for (int r = 0; r < count; r++) {
            if (r < stored) {
                sums[r] += vec_load_part(residual + r * stride, lanes);
            }
        }
    }
    if (sink->clamps) {
        UNROLLED for (int r = 0; r < count; r++) {
            sums[r] = vec_clamp(sums[r], vec_set(sink->low), vec_set(sink->high));
        }
    }
    if (sink->slope) {
        Vec slope = vec_load_part(sink->slope + column, lanes);
        UNROLLED for (int r = 0; r < count; r++) {
            sums[r] = vec_leaky(sums[r], slope);
        }
    }
    int64_t stride = sink->out_stride;
    float *out = sink_address(sink, row, column);
    UNROLLED for (int r = 0; r < count; r++) {
        if (r < stored) {
            vec_store_part(out + r * stride, sums[r], lanes);
        }
    }
}

ALWAYS_INLINE bool sink_has_late_stages(const Sink *sink) {
    return sink->activation != ACTIVATION_NONE || sink->gate.data || sink->skip.data;
}

// Applies the activation, gate and skip to results that sink_store() has written.
void ISA_NAME(sink_finish)(const Sink *sink, Range rows, Range strips);

// For a kernel that has written the rows before `written`, and will go on to `end`. Finishes those
// from `*unfinished` on, once there are enough to do efficiently.
ALWAYS_INLINE void sink_finish_in_turn(const Sink *sink, int64_t *unfinished, int64_t written,
                                       int64_t end, Range strips) {
    enum { ROWS_AT_ONCE = 24 };
    if (sink_has_late_stages(sink) && (written - *unfinished >= ROWS_AT_ONCE || written == end)) {
        ISA_NAME(sink_finish)(sink, (Range){*unfinished, written}, strips);
        *unfinished = written;
    }
}
