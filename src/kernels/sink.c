#include "kernels/sink.h"

#include "kernels/simd_rough.h"

ALWAYS_INLINE Vec activate(Vec v, Activation activation) {
    switch (activation) {
    case ACTIVATION_SIGMOID:
        return vec_sigmoid(v);
    case ACTIVATION_TANH:
        return vec_tanh(v);
    case ACTIVATION_SILU:
        return vec_silu(v);
    case ACTIVATION_GELU:
        return vec_gelu(v);
    case ACTIVATION_GELU_TANH:
        return vec_gelu_tanh(v);
    case ACTIVATION_HARD_SWISH:
        return vec_hard_swish(v);
    case ACTIVATION_ROUGH_SILU:
        return vec_rough_silu(v);
    case ACTIVATION_ROUGH_GELU:
        return vec_rough_gelu(v);
    default:
        return v;
    }
}

// One activation is a long chain of dependent instructions, so several go side by side.
enum { AT_ONCE = 4 };

// One strip of some rows of a sink.
typedef struct Column {
    float *out;
    int64_t stride;
    Rows gate;
    Rows skip;
    int lanes;
} Column;

ALWAYS_INLINE void finish_rows(const Column *column, int64_t row, int count, int lanes,
                               Activation activation) {
    float *out = column->out + row * column->stride;
    Vec v[AT_ONCE];
    UNROLLED for (int i = 0; i < count; i++) {
        v[i] = activate(vec_load_part(out + i * column->stride, lanes), activation);
    }
    if (column->gate.data) {
        UNROLLED for (int i = 0; i < count; i++) {
            v[i] *= vec_load_part(column->gate.data + (row + i) * column->gate.stride, lanes);
        }
    }
    if (column->skip.data) {
        UNROLLED for (int i = 0; i < count; i++) {
            v[i] += vec_load_part(column->skip.data + (row + i) * column->skip.stride, lanes);
        }
    }
    UNROLLED for (int i = 0; i < count; i++) {
        vec_store_part(out + i * column->stride, v[i], lanes);
    }
}

ALWAYS_INLINE Rows rows_from(Rows rows, int64_t row, int64_t column) {
    return (Rows){rows.data ? rows.data + row * rows.stride + column : NULL, rows.stride};
}

ALWAYS_INLINE void finish(const Sink *shared, Range rows, Range strips, Activation activation) {
    const Sink sink = *shared; // a copy, which stores cannot be thought to change
    const int64_t count = rows.end - rows.first;
    for (int64_t first = strips.first * LANES; first < strips.end * LANES; first += LANES) {
        const Column column = {sink_address(&sink, rows.first, first), sink.out_stride,
                               rows_from(sink.gate, rows.first, first),
                               rows_from(sink.skip, rows.first, first),
                               lanes_within(sink.columns - first)};
        int64_t row = 0;
        for (; row + AT_ONCE <= count && (HAS_MASKS || column.lanes == LANES); row += AT_ONCE) {
            finish_rows(&column, row, AT_ONCE, HAS_MASKS ? column.lanes : LANES, activation);
        }
        for (; row < count; row++) {
            finish_rows(&column, row, 1, column.lanes, activation);
        }
    }
}

void ISA_NAME(sink_finish)(const Sink *sink, Range rows, Range strips) {
    switch (sink->activation) {
    case ACTIVATION_NONE:
        finish(sink, rows, strips, ACTIVATION_NONE);
        break;
    case ACTIVATION_SIGMOID:
        finish(sink, rows, strips, ACTIVATION_SIGMOID);
        break;
    case ACTIVATION_TANH:
        finish(sink, rows, strips, ACTIVATION_TANH);
        break;
    case ACTIVATION_SILU:
        finish(sink, rows, strips, ACTIVATION_SILU);
        break;
    case ACTIVATION_GELU:
        finish(sink, rows, strips, ACTIVATION_GELU);
        break;
    case ACTIVATION_GELU_TANH:
        finish(sink, rows, strips, ACTIVATION_GELU_TANH);
        break;
    case ACTIVATION_HARD_SWISH:
        finish(sink, rows, strips, ACTIVATION_HARD_SWISH);
        break;
    case ACTIVATION_ROUGH_SILU:
        finish(sink, rows, strips, ACTIVATION_ROUGH_SILU);
        break;
    case ACTIVATION_ROUGH_GELU:
        finish(sink, rows, strips, ACTIVATION_ROUGH_GELU);
        break;
    }
}
