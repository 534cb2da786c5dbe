// ConvTranspose, as ordinary convolutions.
//
// Along an axis, input i and tap k add to place i * stride + k * dilation. The places with one
// remainder by the stride, a phase, see evenly spaced taps, and so are a plain convolution of the
// input with those taps reversed. The phases are then interleaved, and the padding cut off.

#include "lower/ops/families.h"
#include "lower/ops/window.h"

enum { MAX_PHASES = 1 << 14 };

// The axes of the weights once their groups are split out.
enum { GROUP_AXIS, OUTPUT_AXIS, FIRST_TAP_AXIS };

typedef struct Transposed {
    Ir *ir;
    Window window;
    int64_t groups;
    int phase_count;
    Value x;     // [batch, spatial..., in]
    Value w;     // [groups, out / groups, kernel..., in / groups]
    Value bias;  // [out], or NULL
    Shape phase; // [batch, places..., out]
} Transposed;

// The convolution that computes one phase. `w` is NULL if no tap reaches it.
typedef struct Phase {
    Value w;
    Window window;
    Padding padding;
} Phase;

// How many more places than inputs each phase has along an axis.
static int64_t overhang(const Window *window, int axis) {
    return ceil_div(window_extent(window, axis), window->stride[axis]) - 1;
}

static void take_taps(const Transposed *t, int axis, int64_t remainder, Phase *phase) {
    Ir *ir = t->ir;
    int64_t kernel = t->window.kernel[axis];
    int64_t stride = t->window.stride[axis];
    int64_t dilation = t->window.dilation[axis];
    int64_t spacing = 1;
    while (spacing * dilation % stride != 0) {
        spacing++;
    }
    int64_t first = 0;
    while (first < spacing && first * dilation % stride != remainder) {
        first++;
    }
    if (first >= min_i64(spacing, kernel)) {
        phase->w = NULL;
        return;
    }
    int64_t count = ceil_div(kernel - first, spacing);
    int64_t last = first + (count - 1) * spacing;
    phase->w = ir_slice(ir, phase->w, FIRST_TAP_AXIS + axis, ir_int(ir, last), ir_int(ir, count),
                        ir_int(ir, -spacing));
    phase->window.kernel[axis] = count;
    phase->window.stride[axis] = 1;
    phase->window.dilation[axis] = spacing * dilation / stride;
    phase->padding.before[axis] = ir_int(ir, last * dilation / stride);
    phase->padding.after[axis] = ir_int(ir, overhang(&t->window, axis) - first * dilation / stride);
}

// Phases are numbered in row-major order of their remainders.
static Phase phase_at(const Transposed *t, int64_t index) {
    Phase phase = {.w = t->w, .window.rank = t->window.rank};
    for (int axis = t->window.rank - 1; axis >= 0 && phase.w; axis--) {
        take_taps(t, axis, index % t->window.stride[axis], &phase);
        index /= t->window.stride[axis];
    }
    return phase;
}

static Value convolve(const Transposed *t, const Phase *phase, Value bias) {
    Value w = merge_axes(t->ir, phase->w, GROUP_AXIS, FIRST_TAP_AXIS);
    return ir_conv(t->ir, t->x, w, bias, &phase->window, &phase->padding, t->groups);
}

// The channels of the result are [phases, out].
static Value convolve_separately(const Transposed *t) {
    Ir *ir = t->ir;
    Value *parts = NEW_ARRAY(ir->arena, Value, t->phase_count);
    for (int i = 0; i < t->phase_count; i++) {
        Phase phase = phase_at(t, i);
        Value untouched = t->bias ? t->bias : ir_scalar_like(ir, t->x, 0);
        parts[i] = phase.w ? convolve(t, &phase, t->bias) : ir_expand(ir, untouched, &t->phase);
    }
    return ir_concat(ir, parts, t->phase_count, -1);
}

static bool phases_share_a_window(const Window *window) {
    for (int axis = 0; axis < window->rank; axis++) {
        bool is_even =
            window->kernel[axis] % window->stride[axis] == 0 && window->dilation[axis] == 1;
        if (window->stride[axis] > 1 && !is_even) {
            return false;
        }
    }
    return true;
}

// The channels of the result are [groups, phases, out / groups].
static Value convolve_together(const Transposed *t) {
    Ir *ir = t->ir;
    Value *weights = NEW_ARRAY(ir->arena, Value, t->phase_count);
    for (int i = 0; i < t->phase_count; i++) {
        weights[i] = phase_at(t, i).w;
    }
    Phase all = phase_at(t, 0);
    all.w = ir_concat(ir, weights, t->phase_count, OUTPUT_AXIS);
    if (!t->bias) {
        return convolve(t, &all, NULL);
    }
    Sym groups = ir_int(ir, t->groups);
    Sym width = ir_size(ir, t->w, OUTPUT_AXIS);
    Value bias = ir_reshape(ir, t->bias, SHAPE(groups, ir_int(ir, 1), width));
    bias = ir_expand(ir, bias, SHAPE(groups, ir_int(ir, t->phase_count), width));
    return convolve(t, &all, flattened(ir, bias));
}

// From [batch, places..., (groups, remainders..., out / groups)] to [batch, spatial..., out].
static Value interleave(const Transposed *t, Value y, int64_t groups) {
    Ir *ir = t->ir;
    int rank = t->window.rank;
    int group_axis = 1 + rank;
    Shape split = t->phase;
    Shape joined = t->phase;
    int order[MAX_RANK] = {0};
    split.sizes[group_axis] = ir_int(ir, groups);
    for (int axis = 0; axis < rank; axis++) {
        ir_append_size(ir, &split, ir_int(ir, t->window.stride[axis]));
        joined.sizes[1 + axis] = sym_mul_int(joined.sizes[1 + axis], t->window.stride[axis]);
        order[1 + 2 * axis] = 1 + axis;
        order[2 + 2 * axis] = group_axis + 1 + axis;
    }
    ir_append_size(ir, &split, sym_div_int(t->phase.sizes[group_axis], groups));
    order[split.rank - 2] = group_axis;
    order[split.rank - 1] = split.rank - 1;
    return ir_reshape(ir, ir_transpose(ir, ir_reshape(ir, y, &split), order), &joined);
}

// From [in, out / groups, kernel...].
static Value grouped_weights(Lowering *l, int64_t groups) {
    Ir *ir = l->ir;
    Value w = input(l, 1);
    Sym in = ir_require_equal(ir, ir_size(ir, input(l, 0), 1), ir_size(ir, w, 0),
                              "the channel counts of the input and the weights differ");
    Sym count = ir_int(ir, groups);
    Sym each = ir_require_multiple(ir, in, count, "the channel count is not a multiple of group");
    Shape shape = *SHAPE(count, each);
    for (int axis = 1; axis < w->shape.rank; axis++) {
        ir_append_size(ir, &shape, w->shape.sizes[axis]);
    }
    return channels_last(ir, ir_reshape(ir, w, &shape));
}

static bool prepare(Lowering *l, Transposed *t) {
    Ir *ir = l->ir;
    *t = (Transposed){
        .ir = ir, .groups = bounded_attribute(l, "group", 1, INT32_MAX), .phase_count = 1};
    if (!read_window(l, &t->window)) {
        return false;
    }
    t->x = channels_last(ir, input(l, 0));
    t->w = grouped_weights(l, t->groups);
    t->phase = t->x->shape;
    for (int axis = 0; axis < t->window.rank && !ir->stopped; axis++) {
        if (t->phase_count * t->window.stride[axis] > MAX_PHASES) {
            ir_unsupported(ir, "strides whose product is over %d are not supported", MAX_PHASES);
            break;
        }
        t->phase_count *= (int)t->window.stride[axis];
        t->phase.sizes[1 + axis] =
            sym_add_int(t->phase.sizes[1 + axis], overhang(&t->window, axis));
    }
    Sym out = sym_mul_int(ir_size(ir, t->w, OUTPUT_AXIS), t->groups);
    t->phase.sizes[1 + t->window.rank] = out;
    if (input(l, 2) && expect_rank(l, 2, 1, 1)) {
        ir_require_equal(ir, out, ir_size(ir, input(l, 2), 0),
                         "the output's channel count and the size of the bias differ");
    }
    return !ir->stopped;
}

// What to add at each end of the interleaved phases to get the output; mostly negative.
static void find_margins(Lowering *l, const Transposed *t, Sym *before, Sym *after) {
    Ir *ir = l->ir;
    const Window *window = &t->window;
    AutoPad mode = read_auto_pad(l);
    Padding padding = read_explicit_padding(l, window);
    int64_t extra[MAX_SPATIAL];
    read_window_attribute(l, "output_padding", window->rank, 0, extra);
    Integers stated = integers_attribute(l, "output_shape");
    if (stated.count > 0 && stated.count != FIRST_SPATIAL + window->rank) {
        expect_count(l, stated, window->rank, "output_shape");
    }
    before[0] = after[0] = before[1 + window->rank] = after[1 + window->rank] = ir_int(ir, 0);
    for (int axis = 0; axis < window->rank && !ir->stopped; axis++) {
        int64_t stride = window->stride[axis];
        Sym spread = sym_mul_int(t->x->shape.sizes[1 + axis], stride);
        Sym full = sym_add_int(spread, window_extent(window, axis) - stride + extra[axis]);
        Sym size = sym_sub(full, sym_add(padding.before[axis], padding.after[axis]));
        if (stated.count > 0 || mode >= AUTO_PAD_SAME_UPPER) {
            size = stated.count > 0 ? stated.items[stated.count - window->rank + axis] : spread;
            Sym total = not_negative(ir, sym_sub(full, size));
            split_padding(&padding, axis, total, mode == AUTO_PAD_SAME_UPPER);
        }
        Sym computed = sym_mul_int(t->phase.sizes[1 + axis], stride);
        before[1 + axis] = sym_mul_int(padding.before[axis], -1);
        after[1 + axis] = sym_sub(sym_add(padding.before[axis], size), computed);
    }
}

static void lower_conv_transpose(Lowering *l) {
    Ir *ir = l->ir;
    Transposed t;
    Sym before[MAX_RANK];
    Sym after[MAX_RANK];
    if (!prepare(l, &t)) {
        return;
    }
    find_margins(l, &t, before, after);
    if (ir->stopped) {
        return;
    }
    // Places added at the end need the bias too, so it then has to come last.
    bool extends = false;
    for (int axis = 0; axis < t.window.rank; axis++) {
        extends |= sym_upper_bound(after[1 + axis]) > 0;
    }
    Value bias = input(l, 2);
    t.bias = extends ? NULL : bias;
    Value y = phases_share_a_window(&t.window) ? interleave(&t, convolve_together(&t), t.groups)
                                               : interleave(&t, convolve_separately(&t), 1);
    y = ir_pad(ir, y, before, after, PAD_CONSTANT, NULL);
    output(l, 0, channels_first(ir, bias && extends ? ir_add(ir, y, bias) : y));
}

const Operator CONV_TRANSPOSE_OPERATORS[] = {
    {"ConvTranspose", lower_conv_transpose, 0},
    {0},
};
