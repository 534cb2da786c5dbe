#include "kernels/panel.h"

#include <math.h>

#include "kernels/sink.h"

ALWAYS_INLINE VecUnsigned load_terms(const int32_t *terms, int64_t column, int lanes) {
    return terms ? (VecUnsigned)vec_load_part(terms + column, lanes) : (VecUnsigned){0};
}

// The sum of (a - za)(b - zb) is that of ab, less za (sum of b - depth zb), less zb (sum of a).
DotPanel ISA_NAME(open_panel)(const IntegerProduct *product, Range strips, PanelTerms *terms) {
    int64_t strip_stride = (product->words + 1) * LANES;
    DotPanel panel = {product->weights + strips.first * strip_stride, strip_stride, product->words,
                      (int)(strips.end - strips.first), terms->starts};
    uint32_t input_zero = (uint32_t)(product->input_zero - product->dots->unsigned_bias);
    for (int s = 0; s < panel.strips; s++) {
        int64_t column = (strips.first + s) * LANES;
        int lanes = lanes_within(product->sink.floats.columns - column);
        VecUnsigned sums = (VecUnsigned)vec_load(panel.weights + (s + 1) * strip_stride - LANES);
        if (product->has_zeros) {
            VecUnsigned zeros =
                load_terms(product->zeros, column, lanes) + (uint32_t)product->zero_shift;
            vec_store_ints(terms->zeros + s * LANES, (VecInt)zeros);
            sums -= zeros * (uint32_t)product->depth;
        }
        VecUnsigned starts = load_terms(product->offsets, column, lanes) - sums * input_zero;
        vec_store_ints(terms->starts + s * LANES, (VecInt)starts);
    }
    return panel;
}

// ---- Floats ----

// Converts the sums, unless `factor` is NULL.
static void send(const Sink *shared, const void *sums, const float *factor, Range rows,
                 Range strips) {
    enum { ROWS_AT_ONCE = 4 };
    const Sink sink = *shared; // a copy, which stores cannot be thought to change
    Vec factors = vec_set(factor ? *factor : 1);
    for (int64_t row = rows.first; row < rows.end; row += ROWS_AT_ONCE) {
        int count = (int)min_i64(ROWS_AT_ONCE, rows.end - row);
        const float *from = (const float *)sums + (row - rows.first) * WAITING_COLUMNS;
        for (int64_t strip = strips.first; strip < strips.end; strip++, from += LANES) {
            Vec v[ROWS_AT_ONCE];
            UNROLLED for (int r = 0; r < ROWS_AT_ONCE; r++) {
                v[r] = r < count ? vec_load(from + r * WAITING_COLUMNS) : vec_zero();
                v[r] = factor ? vec_of_ints((VecInt)v[r]) * factors : v[r];
            }
            sink_store(&sink, v, ROWS_AT_ONCE, count, row, strip * LANES,
                       lanes_within(sink.columns - strip * LANES));
        }
    }
    if (sink_has_late_stages(shared)) {
        ISA_NAME(sink_finish)(shared, rows, strips);
    }
}

void ISA_NAME(finish_floats)(const Sink *sink, const float *sums, Range rows, Range strips) {
    send(sink, sums, NULL, rows, strips);
}

// ---- Bytes ----

// Turns numbers into multiples of a quantizer's scale, within its range and the clamp's.
typedef struct Rounding {
    Vec low;
    Vec high;
    VecInt zero;
} Rounding;

ALWAYS_INLINE Rounding rounding_of(Quantizer quantizer, float low, float high) {
    Vec least = vec_set((float)-quantizer.zero);
    Vec greatest = least + UINT8_MAX;
    return (Rounding){vec_saturate(vec_set(low / quantizer.scale), least, greatest),
                      vec_saturate(vec_set(high / quantizer.scale), least, greatest),
                      vec_set_int(quantizer.zero)};
}

// What is the same for all of a panel.
typedef struct Requantizer {
    Rounding result;
    Rounding total;
    Vec result_weight; // total = result * result_weight + addend * addend_weight + addend_shift
    Vec addend_weight;
    Vec addend_shift;
} Requantizer;

// One strip of some rows. Its number is sum * scale + bias.
typedef struct ByteStrip {
    const int32_t *sums;
    bool are_floats;
    Vec scale;
    Vec bias;
    const uint8_t *addend;
    uint8_t *out;
    int64_t rows;
} ByteStrip;

ALWAYS_INLINE void store_bytes(const ByteSink *sink, const Requantizer *steps, ByteStrip strip,
                               bool adds, int lanes) {
    int64_t out_stride = sink->byte_stride;
    int64_t addend_stride = sink->addend_stride;
#pragma GCC unroll 2
    for (int64_t row = 0; row < strip.rows; row++) {
        Vec v = vec_load(strip.sums + row * WAITING_COLUMNS);
        v = vec_fma(strip.are_floats ? v : vec_of_ints((VecInt)v), strip.scale, strip.bias);
        const Rounding *last = &steps->result;
        if (adds) {
            v = vec_saturate(v, last->low, last->high) + ROUNDING_SHIFT - ROUNDING_SHIFT;
            Vec addend = vec_of_ints(vec_load_bytes(strip.addend + row * addend_stride, lanes));
            v = vec_fma(v, steps->result_weight,
                        vec_fma(addend, steps->addend_weight, steps->addend_shift));
            last = &steps->total;
        }
        VecInt bytes = vec_nearest(vec_saturate(v, last->low, last->high)) + last->zero;
        vec_store_bytes(strip.out + row * out_stride, bytes, lanes);
    }
}

ALWAYS_INLINE Requantizer requantizer_of(const ByteSink *sink, const Sink *stages) {
    const Requantization *steps = &sink->steps;
    Requantizer requantizer = {.result = rounding_of(steps->result,
                                                     stages->clamps ? stages->low : -INFINITY,
                                                     stages->clamps ? stages->high : INFINITY)};
    if (sink->addend) {
        float weight = steps->addend.scale / steps->total.scale;
        requantizer.total = rounding_of(steps->total, -INFINITY, INFINITY);
        requantizer.result_weight = vec_set(steps->result.scale / steps->total.scale);
        requantizer.addend_weight = vec_set(weight);
        requantizer.addend_shift = vec_set((float)-steps->addend.zero * weight);
    }
    return requantizer;
}

// Applies the scale, the bias and the clamp of `stages` on the way.
static void send_bytes(const ByteSink *sink, const Sink *stages, const int32_t *sums,
                       bool are_floats, Range rows, Range strips) {
    const Requantizer steps = requantizer_of(sink, stages);
    float inverse = 1 / sink->steps.result.scale;
    float factor = are_floats ? inverse : sink->factor * inverse;
    for (int64_t s = strips.first; s < strips.end; s++, sums += LANES) {
        int64_t column = s * LANES;
        int lanes = lanes_within(sink->floats.columns - column);
        ByteStrip strip = {
            .sums = sums,
            .scale = (stages->scale ? vec_load_part(stages->scale + column, lanes) : vec_set(1)) *
                     factor,
            .bias =
                stages->bias ? vec_load_part(stages->bias + column, lanes) * inverse : vec_zero(),
            .addend =
                sink->addend ? sink->addend + rows.first * sink->addend_stride + column : NULL,
            .out = sink->bytes + rows.first * sink->byte_stride + column,
            .rows = rows.end - rows.first};
        if (lanes < LANES || are_floats) {
            strip.are_floats = are_floats;
            store_bytes(sink, &steps, strip, strip.addend != NULL, lanes);
        } else if (strip.addend) {
            store_bytes(sink, &steps, strip, true, LANES);
        } else {
            store_bytes(sink, &steps, strip, false, LANES);
        }
    }
}

// The stages that send_bytes() lacks are applied in the buffer first.
static void send_bytes_late(const ByteSink *sink, int32_t *sums, Range rows, Range strips) {
    int64_t column = strips.first * LANES;
    Sink buffer = sink_window(&sink->floats, 0, column, sink->floats.columns - column);
    buffer.out = (float *)sums;
    buffer.out_stride = WAITING_COLUMNS;
    buffer.first_row = rows.first;
    send(&buffer, sums, &sink->factor, rows, (Range){0, strips.end - strips.first});
    send_bytes(sink, &(Sink){0}, sums, true, rows, strips);
}

static void send_sums(const Sink *sink, const int32_t *sums, Range rows, Range strips) {
    int64_t column = strips.first * LANES;
    int64_t count = min_i64(strips.end * LANES, sink->columns) - column;
    for (int64_t row = rows.first; row < rows.end; row++, sums += WAITING_COLUMNS) {
        memcpy(sink_address(sink, row, column), sums, (size_t)count * sizeof *sums);
    }
}

void ISA_NAME(finish_integers)(const ByteSink *sink, int32_t *sums, Range rows, Range strips) {
    const Sink *floats = &sink->floats;
    if (sink->output == OUTPUT_SUMS) {
        send_sums(floats, sums, rows, strips);
    } else if (sink->output == OUTPUT_FLOATS) {
        send(floats, sums, &sink->factor, rows, strips);
    } else if (floats->residual.data || floats->slope || sink_has_late_stages(floats)) {
        send_bytes_late(sink, sums, rows, strips);
    } else {
        send_bytes(sink, floats, sums, false, rows, strips);
    }
}
