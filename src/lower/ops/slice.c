// Operators that cut or extend axes.
#include <inttypes.h>

#include "lower/driver.h"
#include "lower/ops/families.h"

// Exporters write "to the end" as some huge number, not always INT64_MAX.
enum { HUGE_BOUND = 1 << 24 };

// The sign of `n - 1` or `-n` is certain unless an axis is empty. That of `n - 512` or `n // 8 - 1`
// is a guess.
static Sym counts_from_end(Ir *ir, Sym bound) {
    Sym is_negative = sym_less(bound, ir_int(ir, 0));
    if (sym_keeps_sign(bound)) {
        return presume(ir, is_negative);
    }
    Sym guess = ir->settings.assumes ? presume(ir, is_negative) : is_negative;
    ir->has_guessed |= guess != is_negative;
    return guess;
}

// A slice's bound as a place on an axis, from `low` up. It may still lie beyond the axis's end.
static Sym place_of_bound(Ir *ir, Sym bound, Sym size, int64_t low) {
    int64_t value = 0;
    if (sym_is_constant(bound, &value) && (value >= HUGE_BOUND || value <= -HUGE_BOUND)) {
        int64_t reach = max_i64(min_i64(value, SYM_MAX_SIZE), -SYM_MAX_SIZE);
        reach = reach < 0 ? -reach : reach;
        if (reach == SYM_MAX_SIZE || sym_is(presume(ir, sym_less(size, ir_int(ir, reach))), 1)) {
            return value > 0 ? size : ir_int(ir, low);
        }
    }
    if (sym_depends_on_elements(bound)) {
        // It may be any int64, and the sums below must not overflow.
        bound = sym_max(sym_min(bound, ir_int(ir, SYM_MAX_SIZE)), ir_int(ir, -SYM_MAX_SIZE));
    }
    Sym from_end = counts_from_end(ir, bound);
    return sym_select(from_end, sym_max(sym_add(bound, size), ir_int(ir, low)), bound);
}

static Value slice_axis(Ir *ir, Value x, int axis, Sym start, Sym end, int64_t step) {
    Sym size = ir_size(ir, x, axis);
    Sym first = place_of_bound(ir, start, size, 0);
    Sym length = NULL;
    if (step > 0) {
        Sym stop = sym_min(place_of_bound(ir, end, size, 0), size);
        bool from_zero = sym_is(first, 0);
        length = from_zero ? stop : not_negative(ir, sym_sub(stop, first));
        first = from_zero ? first : sym_min(first, size);
    } else {
        first = sym_min(first, sym_add_int(size, -1));
        length = not_negative(ir, sym_sub(first, place_of_bound(ir, end, size, -1)));
        first = not_negative(ir, first);
    }
    // A huge step takes one element at most, and must not overflow a stride.
    if (step >= SYM_MAX_SIZE || step <= -SYM_MAX_SIZE) {
        return ir_slice(ir, x, axis, first, sym_min(length, ir_int(ir, 1)), ir_int(ir, 1));
    }
    Sym count = sym_ceil_div(length, ir_int(ir, step < 0 ? -step : step));
    return ir_slice(ir, x, axis, first, count, ir_int(ir, sym_is(count, 1) ? 1 : step));
}

// A Loop cannot ask how long a list is. But exporters write `x[offsets[i] : offsets[i + 1]]` with
// bounds that are slices themselves, and so might be empty. Each turn checks that they are not.
static Integers slice_bounds(Lowering *l, const char *name, int index, Integers axes) {
    Ir *ir = l->ir;
    Value list = input(l, index);
    if (!list || l->scope->driver->loop_depth == 0 || list->shape.rank != 1 ||
        !sym_depends_on_run(list->shape.sizes[0])) {
        return integers_operand(l, name, index);
    }
    Sym count = ir_int(ir, axes.given ? axes.count : 1);
    ir_require_equal(ir, list->shape.sizes[0], count,
                     "in a loop, a computed number of bounds must be that of the axes, or one");
    return integers_of(l, ir_narrow(ir, list, 0, ir_int(ir, 0), count));
}

static void lower_slice(Lowering *l) {
    enum { DATA, STARTS, ENDS, AXES, STEPS };
    Value x = input(l, DATA);
    Integers listed = integers_operand(l, "axes", AXES);
    Integers starts = slice_bounds(l, "starts", STARTS, listed);
    Integers ends = slice_bounds(l, "ends", ENDS, listed);
    Integers steps = integers_of(l, input(l, STEPS));
    Axes axes = axes_or_all(l, listed, x->shape.rank);
    if (starts.count > axes.count || (listed.given && starts.count < axes.count)) {
        expect_count(l, starts, axes.count, "starts");
    }
    expect_count(l, ends, starts.count, "ends");
    if (steps.given) {
        expect_count(l, steps, starts.count, "steps");
    }
    for (int i = 0; i < starts.count && !l->ir->stopped; i++) {
        int64_t step = steps.given ? ir_decide(l->ir, steps.items[i]) : 1;
        x = step == 0 ? ir_fail(l->ir, "a step is zero")
                      : slice_axis(l->ir, x, axes.items[i], starts.items[i], ends.items[i], step);
    }
    output(l, 0, x);
}

// Equal parts. With "num_outputs", the last may be smaller.
static Integers even_parts(Lowering *l, Sym size) {
    Ir *ir = l->ir;
    Sym count = ir_int(ir, l->output_count);
    Sym part = sym_ceil_div(size, count);
    if (!find_attribute(l, "num_outputs")) {
        part = ir_require_multiple(ir, size, count,
                                   "the size is not a multiple of the number of outputs");
    } else if (int_attribute(l, "num_outputs") != l->output_count) {
        ir_fail(ir, "num_outputs is %" PRId64 ", but there are %d outputs",
                int_attribute(l, "num_outputs"), l->output_count);
    }
    Sym *parts = NEW_ARRAY(ir->arena, Sym, l->output_count);
    for (int i = 0; i < l->output_count - 1; i++) {
        parts[i] = part;
    }
    bool is_even = !find_attribute(l, "num_outputs");
    parts[l->output_count - 1] =
        is_even ? part : sym_sub(size, sym_mul_int(part, l->output_count - 1));
    return (Integers){parts, l->output_count, true};
}

static void lower_split(Lowering *l) {
    Ir *ir = l->ir;
    Value x = input(l, 0);
    int axis = axis_attribute(l, x->shape.rank);
    Sym size = ir_size(ir, x, axis);
    Integers parts = integers_operand(l, "split", 1);
    if (parts.count == 0) {
        parts = even_parts(l, size);
    }
    if (!expect_count(l, parts, l->output_count, "split")) {
        return;
    }
    Sym total = ir_int(ir, 0);
    for (int i = 0; i < parts.count; i++) {
        total = sym_add(total, parts.items[i]);
    }
    ir_require_equal(ir, size, total, "the axis's size and the sum of the parts differ");
    Sym start = ir_int(ir, 0);
    for (int i = 0; i < parts.count; i++) {
        output(l, i, ir_narrow(ir, x, axis, start, parts.items[i]));
        start = sym_add(start, parts.items[i]);
    }
}

typedef struct Margins {
    Sym before[MAX_RANK];
    Sym after[MAX_RANK];
} Margins;

static Margins no_margins(Ir *ir) {
    Margins margins;
    for (int axis = 0; axis < MAX_RANK; axis++) {
        margins.before[axis] = margins.after[axis] = ir_int(ir, 0);
    }
    return margins;
}

static void lower_pad(Lowering *l) {
    enum { DATA, PADS, VALUE, AXES };
    static const char *const MODES[] = {
        [PAD_CONSTANT] = "constant",
        [PAD_REFLECT] = "reflect",
        [PAD_EDGE] = "edge",
        [PAD_WRAP] = "wrap",
        NULL,
    };
    Ir *ir = l->ir;
    Value x = input(l, DATA);
    PadMode mode = (PadMode)choice_attribute(l, "mode", MODES);
    Integers pads = integers_operand(l, "pads", PADS);
    Axes axes = axes_or_all(l, integers_of(l, input(l, AXES)), x->shape.rank);
    if (pads.count > 0 && !expect_count(l, pads, 2 * axes.count, "pads")) {
        return;
    }
    Margins margins = no_margins(ir);
    for (int i = 0; i < pads.count / 2; i++) {
        margins.before[axes.items[i]] = pads.items[i];
        margins.after[axes.items[i]] = pads.items[axes.count + i];
    }
    Value fill = find_attribute(l, "value") ? ir_scalar_like(ir, x, float_attribute(l, "value"))
                                            : scalar_input(l, VALUE);
    output(l, 0,
           ir_pad(ir, x, margins.before, margins.after, mode, mode == PAD_CONSTANT ? fill : NULL));
}

static void lower_center_crop_pad(Lowering *l) {
    Ir *ir = l->ir;
    Value x = input(l, 0);
    Axes axes = axes_or_all(l, integers_attribute(l, "axes"), x->shape.rank);
    Integers sizes = integers_of(l, input(l, 1));
    if (!expect_count(l, sizes, axes.count, "shape")) {
        return;
    }
    Margins margins = no_margins(ir);
    for (int i = 0; i < axes.count; i++) {
        int axis = axes.items[i];
        Sym growth = sym_sub(sizes.items[i], x->shape.sizes[axis]);
        Sym added = sym_div_int(not_negative(ir, growth), 2);
        Sym removed = sym_div_int(not_negative(ir, sym_mul_int(growth, -1)), 2);
        margins.before[axis] = sym_sub(added, removed);
        margins.after[axis] = sym_sub(growth, margins.before[axis]);
    }
    output(l, 0, ir_pad(ir, x, margins.before, margins.after, PAD_CONSTANT, NULL));
}

const Operator SLICE_OPERATORS[] = {
    {"CenterCropPad", lower_center_crop_pad, 0},
    {"Pad", lower_pad, 0},
    {"Slice", lower_slice, 0},
    {"Split", lower_split, 0},
    {0},
};
