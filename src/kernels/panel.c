#include "kernels/panel.h"

#include "kernels/requantize.h"
#include "kernels/sink.h"

ALWAYS_INLINE VecUnsigned load_terms(const int32_t *terms, int64_t column, int lanes) {
    return terms ? (VecUnsigned)vec_load_part(terms + column, lanes) : (VecUnsigned){0};
}

// A late epilogue has applied its own scale and bias by the time that these are used.
static void open_bytes(const ByteSink *sink, Panel *panel) {
    int64_t first = panel->strips.first * LANES;
    bool is_late = sink->output == OUTPUT_LATE_BYTES;
    const float *scales = is_late ? NULL : sink->floats.scale;
    const float *biases = is_late ? NULL : sink->floats.bias;
    panel->bytes =
        (PanelBytes){panel->scales,
                     panel->biases,
                     (int)(min_i64(panel->strips.end * LANES, sink->floats.columns) - first),
                     sink->bytes + first,
                     sink->byte_stride,
                     sink->addend ? sink->addend + first : NULL,
                     sink->addend_stride,
                     sink->steps};
    for (int i = 0; i < panel->bytes.columns; i += LANES) {
        int lanes = lanes_within(panel->bytes.columns - i);
        Vec scale = scales ? vec_load_part(scales + first + i, lanes) : vec_set(1);
        Vec bias = biases ? vec_load_part(biases + first + i, lanes) : vec_zero();
        vec_store(panel->scales + i, scale * ((is_late ? 1 : sink->factor) * sink->steps.inverse));
        vec_store(panel->biases + i, bias * sink->steps.inverse);
    }
}

// The sum of (a - za)(b - zb) is that of ab, less za (sum of b - depth zb), less zb (sum of a).
void ISA_NAME(open_panel)(const IntegerProduct *product, Range strips, Panel *panel) {
    int64_t strip_stride = (product->words + 1) * LANES;
    panel->strips = strips;
    panel->dots = (DotPanel){product->weights + strips.first * strip_stride, strip_stride,
                             product->words, (int)(strips.end - strips.first), panel->starts};
    panel->is_direct = product->sink.output == OUTPUT_BYTES && !product->has_zeros;
    uint32_t input_zero = (uint32_t)(product->input_zero - product->dots->unsigned_bias);
    for (int s = 0; s < panel->dots.strips; s++) {
        int64_t column = (strips.first + s) * LANES;
        int lanes = lanes_within(product->sink.floats.columns - column);
        const int32_t *last = panel->dots.weights + (s + 1) * strip_stride - LANES;
        VecUnsigned sums = input_zero == 0 ? (VecUnsigned){0} : (VecUnsigned)vec_load(last);
        if (product->has_zeros) {
            VecUnsigned zeros =
                load_terms(product->zeros, column, lanes) + (uint32_t)product->zero_shift;
            vec_store_ints(panel->zeros + s * LANES, (VecInt)zeros);
            sums -= zeros * (uint32_t)product->depth;
        }
        VecUnsigned starts = load_terms(product->offsets, column, lanes) - sums * input_zero;
        vec_store_ints(panel->starts + s * LANES, (VecInt)starts);
    }
    if (product->sink.bytes) {
        open_bytes(&product->sink, panel);
    }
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

ALWAYS_INLINE void send_byte_rows(const PanelBytes *shared, const int32_t *sums, bool are_floats,
                                  Range rows, int strips, bool adds) {
    PanelBytes bytes = bytes_from_row(shared, rows.first, adds);
    for (int64_t row = rows.first; row < rows.end; row++, sums += WAITING_COLUMNS) {
        Vec v[WAITING_STRIPS];
        UNROLLED for (int s = 0; s < strips; s++) {
            v[s] = vec_load(sums + s * LANES);
            v[s] = are_floats ? v[s] : vec_of_ints((VecInt)v[s]);
        }
        store_byte_row(&bytes, v, strips, adds);
    }
}

static void send_bytes(const Panel *panel, const int32_t *sums, bool are_floats, Range rows) {
#define SEND_CASE(strips)                                                           \
    case strips:                                                                    \
        panel->bytes.addend                                                         \
            ? send_byte_rows(&panel->bytes, sums, are_floats, rows, strips, true)   \
            : send_byte_rows(&panel->bytes, sums, are_floats, rows, strips, false); \
        break;
    switch (panel->dots.strips) {
        PANEL_WIDTHS(SEND_CASE)
    default:
        break;
    }
}

// Applies the whole epilogue in the buffer.
static void finish_in_place(const ByteSink *sink, int32_t *sums, Range rows, Range strips) {
    int64_t column = strips.first * LANES;
    Sink buffer = sink_window(&sink->floats, 0, column, sink->floats.columns - column);
    buffer.out = (float *)sums;
    buffer.out_stride = WAITING_COLUMNS;
    buffer.first_row = rows.first;
    send(&buffer, sums, &sink->factor, rows, (Range){0, strips.end - strips.first});
}

static void send_sums(const Sink *sink, const int32_t *sums, Range rows, Range strips) {
    int64_t column = strips.first * LANES;
    int64_t count = min_i64(strips.end * LANES, sink->columns) - column;
    for (int64_t row = rows.first; row < rows.end; row++, sums += WAITING_COLUMNS) {
        memcpy(sink_address(sink, row, column), sums, (size_t)count * sizeof *sums);
    }
}

void ISA_NAME(finish_integers)(const ByteSink *sink, const Panel *panel, int32_t *sums,
                               Range rows) {
    Range strips = panel->strips;
    const Sink *floats = &sink->floats;
    if (sink->output == OUTPUT_SUMS) {
        send_sums(floats, sums, rows, strips);
    } else if (sink->output == OUTPUT_FLOATS) {
        send(floats, sums, &sink->factor, rows, strips);
    } else {
        if (sink->output == OUTPUT_LATE_BYTES) {
            finish_in_place(sink, sums, rows, strips);
        }
        send_bytes(panel, sums, sink->output == OUTPUT_LATE_BYTES, rows);
    }
}
