// Spectra, and the windows and filters that go with them.
#include <inttypes.h>

#include "lower/ops/families.h"
#include "lower/ops/fourier.h"

// The length of a transform. One that an input states is a setting, so it is worth compiling for.
static Sym transform_length(Lowering *l, int index, Sym fallback) {
    Ir *ir = l->ir;
    Sym length = input(l, index) ? integer_of(l, scalar_input(l, index)) : fallback;
    if (sym_depends_on(length, SYMBOL_INPUT_ELEMENT) &&
        !sym_depends_on(length, SYMBOL_INPUT_SIZE) && !sym_depends_on_run(length)) {
        length = ir_int(ir, ir_decide(ir, length));
    }
    ir_require_size(ir, length, "the transform's length is negative or too large");
    ir_require(ir, sym_less(ir_int(ir, 0), length), "the transform's length is zero", NULL, NULL);
    return length;
}

// Input 0, with a last axis whose size is known to be 1 or 2.
static Value signal_input(Lowering *l) {
    Ir *ir = l->ir;
    Value x = wide_input(l, 0);
    int64_t parts = ir_decide(ir, ir_size(ir, x, -1));
    if (parts != 1 && parts != COMPLEX_PARTS) {
        return ir_fail(ir, "the last axis has size %" PRId64 "; expected 1 if real or 2 if complex",
                       parts);
    }
    return ir_narrow(ir, x, -1, ir_int(ir, 0), ir_int(ir, parts));
}

// The spectrum of a real signal is symmetric, so this many bins say it all.
static Sym distinct_bins(Sym length) {
    return sym_add_int(sym_div_int(length, 2), 1);
}

static Value spectrum(Lowering *l, Value x) {
    Ir *ir = l->ir;
    Value y = fourier_transform(l, x);
    if (!int_attribute(l, "onesided")) {
        return y;
    }
    return ir_narrow(ir, y, SIGNAL_TIME, ir_int(ir, 0), distinct_bins(ir_size(ir, x, SIGNAL_TIME)));
}

// From the distinct bins. Each stands for its mirror image too, unless it is its own.
static Value real_signal(Lowering *l, Value bins, Sym length) {
    Ir *ir = l->ir;
    bins = resized_axis(ir, bins, SIGNAL_TIME, distinct_bins(length));
    Value doubled = times(ir, positions_along(ir, &bins->shape, SIGNAL_TIME), 2);
    Value remainder = ir_binary(ir, SCALAR_MOD, doubled, ir_dim(ir, TALLOW_INT64, length));
    bins = ir_select(ir, is_equal_to(ir, remainder, 0), bins, times(ir, bins, 2));
    Value y = inverse_fourier_transform(l, resized_axis(ir, bins, SIGNAL_TIME, length));
    return ir_narrow(ir, y, SIGNAL_PART, ir_int(ir, 0), ir_int(ir, 1));
}

static int transform_axis(Lowering *l) {
    enum { AXIS_INPUT = 2, FIRST_AXIS_INPUT_OPSET = 20, DEFAULT_AXIS = -2 };
    Ir *ir = l->ir;
    int rank = input(l, 0)->shape.rank;
    int64_t stated = l->opset < FIRST_AXIS_INPUT_OPSET ? int_attribute(l, "axis") : DEFAULT_AXIS;
    if (input(l, AXIS_INPUT)) {
        stated = ir_decide(ir, integer_of(l, scalar_input(l, AXIS_INPUT)));
    }
    int axis = ir_axis(ir, stated, rank);
    if (axis == rank - 1) {
        ir_fail(ir, "axis %" PRId64 " is that of the real and imaginary parts", stated);
    }
    return axis;
}

static void lower_dft(Lowering *l) {
    Ir *ir = l->ir;
    expect_rank(l, 0, 2, MAX_RANK);
    int axis = transform_axis(l);
    Value x = ir_move_axis(ir, signal_input(l), axis, -2);
    bool is_inverse = int_attribute(l, "inverse") != 0;
    bool gives_real = is_inverse && int_attribute(l, "onesided");
    Sym size = ir_size(ir, x, -2);
    Sym length = transform_length(l, 1, gives_real ? sym_mul_int(sym_add_int(size, -1), 2) : size);
    if (ir->stopped) {
        return;
    }
    Shape shape = x->shape;
    shape.rank -= 2;
    x = merge_axes(ir, x, 0, shape.rank);
    if (gives_real) {
        x = real_signal(l, x, length);
    } else {
        x = resized_axis(ir, x, SIGNAL_TIME, length);
        x = is_inverse ? inverse_fourier_transform(l, x) : spectrum(l, x);
    }
    ir_append_size(ir, &shape, ir_size(ir, x, SIGNAL_TIME));
    ir_append_size(ir, &shape, ir_size(ir, x, SIGNAL_PART));
    narrow_output(l, 0, ir_move_axis(ir, ir_reshape(ir, x, &shape), -2, axis));
}

static void lower_stft(Lowering *l) {
    enum { SIGNAL, STEP, WINDOW, FRAME_LENGTH };
    Ir *ir = l->ir;
    expect_rank(l, SIGNAL, SIGNAL_PART, SIGNAL_PART + 1);
    // PyTorch's exporter leaves out the last axis of a real signal.
    l->inputs[SIGNAL] = append_axes(ir, input(l, SIGNAL), SIGNAL_PART + 1);
    Value x = signal_input(l);
    Value window = wide_input(l, WINDOW);
    Sym batch = ir_size(ir, x, SIGNAL_ROW);
    Sym total = ir_size(ir, x, SIGNAL_TIME);
    Sym parts = ir_size(ir, x, SIGNAL_PART);
    Sym step = integer_of(l, scalar_input(l, STEP));
    Sym length = transform_length(l, FRAME_LENGTH, window ? ir_size(ir, window, 0) : total);
    expect_shape(l, WINDOW, SHAPE(length));
    ir_require(ir, sym_less(ir_int(ir, 0), step), "frame_step is not positive", step, NULL);
    ir_require(ir, sym_less_equal(length, total), "a frame is longer than the signal", length,
               total);
    step = sym_min(step, ir_int(ir, SYM_MAX_SIZE));

    Sym frames = sym_add_int(sym_div(sym_sub(total, length), step), 1);
    Layout overlapping = {
        .shape = *SHAPE(batch, frames, length, parts),
        .strides = {sym_mul(total, parts), sym_mul(step, parts), parts, ir_int(ir, 1)},
        .offset = ir_int(ir, 0),
    };
    x = ir_view(ir, x, &overlapping);
    x = window ? ir_mul(ir, x, append_axes(ir, window, 2)) : x;
    x = spectrum(l, merge_axes(ir, x, 0, 2));
    const Shape *shape =
        SHAPE(batch, frames, ir_size(ir, x, SIGNAL_TIME), ir_int(ir, COMPLEX_PARTS));
    narrow_output(l, 0, ir_reshape(ir, x, shape));
}

// ---- Windows and filters ----

static Sym size_input(Lowering *l, int index) {
    return shape_of_sizes(l, (Integers){(Sym[]){integer_of(l, scalar_input(l, index))}, 1, true})
        .sizes[0];
}

static void output_as_stated(Lowering *l, Value x) {
    output(l, 0, ir_cast(l->ir, x, dtype_attribute(l, "output_datatype", TALLOW_FLOAT32)));
}

typedef enum WindowKind { HANN, HAMMING, BLACKMAN } WindowKind;

// a - b cos(angle) + c cos(2 angle)
typedef struct CosineSum {
    double a;
    double b;
    double c;
} CosineSum;

static void lower_window(Lowering *l) {
    static const CosineSum SUMS[] = {
        [HANN] = {0.5, 0.5, 0},
        [HAMMING] = {25.0 / 46, 21.0 / 46, 0},
        [BLACKMAN] = {0.42, 0.5, 0.08},
    };
    Ir *ir = l->ir;
    CosineSum sum = SUMS[l->variant];
    if (schema_attribute(l->schema, "alpha")) {
        sum = (CosineSum){float_attribute(l, "alpha"), float_attribute(l, "beta"), 0};
    }
    Sym size = size_input(l, 0);
    Sym period = int_attribute(l, "periodic") ? size : sym_add_int(size, -1);
    Value angles = turn_fraction(ir, ir_iota(ir, size), period);
    Value window = affine(ir, ir_unary(ir, SCALAR_COS, angles), -sum.b, sum.a);
    if (sum.c != 0) {
        window =
            ir_add(ir, window, times(ir, ir_unary(ir, SCALAR_COS, times(ir, angles, 2)), sum.c));
    }
    output_as_stated(l, window);
}

// Mels are proportional to log(1 + hertz / this), and only their even spacing matters.
static const double MEL_BREAK_HERTZ = 700;

static Value real_scalar(Lowering *l, int index) {
    return ir_cast(l->ir, scalar_input(l, index), TALLOW_FLOAT64);
}

static Value mels_of(Ir *ir, Value hertz) {
    return ir_unary(ir, SCALAR_LOG1P,
                    ir_div(ir, hertz, ir_scalar_like(ir, hertz, MEL_BREAK_HERTZ)));
}

// Each band is a triangle over the bins, from the peak of the band before to that of the next.
static void lower_mel_weight_matrix(Lowering *l) {
    enum { BANDS, LENGTH, SAMPLE_RATE, LOWEST, HIGHEST };
    Ir *ir = l->ir;
    Sym bands = size_input(l, BANDS);
    Sym length = size_input(l, LENGTH);
    Sym edge_count = sym_add_int(bands, 2);
    Value lowest = mels_of(ir, real_scalar(l, LOWEST));
    Value range = ir_sub(ir, mels_of(ir, real_scalar(l, HIGHEST)), lowest);
    Value step = ir_div(ir, range, real_size(ir, edge_count));
    Value mels =
        ir_add(ir, ir_mul(ir, ir_cast(ir, ir_iota(ir, edge_count), TALLOW_FLOAT64), step), lowest);
    Value hertz = times(ir, ir_unary(ir, SCALAR_EXPM1, mels), MEL_BREAK_HERTZ);
    Value edges = ir_mul(ir, hertz, real_size(ir, sym_add_int(length, 1)));
    edges = ir_unary(ir, SCALAR_FLOOR, ir_div(ir, edges, real_scalar(l, SAMPLE_RATE)));

    Value bin = append_axes(ir, ir_cast(ir, ir_iota(ir, distinct_bins(length)), TALLOW_FLOAT64), 2);
    Value peak = ir_narrow(ir, edges, 0, ir_int(ir, 1), bands);
    Value foot =
        ir_select(ir, is_less(ir, bin, peak), ir_narrow(ir, edges, 0, ir_int(ir, 0), bands),
                  ir_narrow(ir, edges, 0, ir_int(ir, 2), bands));
    Value width = ir_unary(ir, SCALAR_ABS, ir_sub(ir, peak, foot));
    Value distance = ir_unary(ir, SCALAR_ABS, ir_sub(ir, peak, bin));
    // Both are whole numbers, so a side of no width is the same as one of width 1.
    Value drop = ir_div(ir, distance, at_least(ir, width, 1));
    output_as_stated(l, at_least(ir, affine(ir, drop, -1, 1), 0));
}

const Operator SIGNAL_OPERATORS[] = {
    {"BlackmanWindow", lower_window, BLACKMAN},
    {"DFT", lower_dft, 0},
    {"HammingWindow", lower_window, HAMMING},
    {"HannWindow", lower_window, HANN},
    {"MelWeightMatrix", lower_mel_weight_matrix, 0},
    {"STFT", lower_stft, 0},
    {0},
};
