#include "lower/ops/window.h"

#include <inttypes.h>

Value channels_last(Ir *ir, Value x) {
    return ir_move_axis(ir, x, 1, -1);
}

Value channels_first(Ir *ir, Value x) {
    return ir_move_axis(ir, x, -1, 1);
}

Shape spatial_axes(const Shape *shape) {
    Shape spatial = {0};
    for (int axis = FIRST_SPATIAL; axis < shape->rank; axis++) {
        spatial.sizes[spatial.rank++] = shape->sizes[axis];
    }
    return spatial;
}

const Shape *channels_last_shape(Ir *ir, Sym batch, const Shape *spatial, Sym channels) {
    Shape *shape = NEW(ir->arena, Shape);
    ir_append_size(ir, shape, batch);
    for (int axis = 0; axis < spatial->rank; axis++) {
        ir_append_size(ir, shape, spatial->sizes[axis]);
    }
    ir_append_size(ir, shape, channels);
    return shape;
}

static int64_t checked(Ir *ir, const char *name, int64_t value, int64_t least) {
    if (value < least || value > INT32_MAX) {
        ir_fail(ir, "%s has the value %" PRId64 "; expected %" PRId64 " to %d", name, value, least,
                INT32_MAX);
        return least;
    }
    return value;
}

void read_window_attribute(Lowering *l, const char *name, int count, int64_t least,
                           int64_t *values) {
    Integers list = integers_attribute(l, name);
    bool given = list.count > 0 && expect_count(l, list, count, name);
    for (int i = 0; i < count; i++) {
        values[i] = given ? checked(l->ir, name, ir_decide(l->ir, list.items[i]), least) : least;
    }
}

static void read_kernel_from_weights(Lowering *l, Window *window) {
    Ir *ir = l->ir;
    bool is_stated = integers_attribute(l, "kernel_shape").count > 0;
    expect_rank(l, 1, FIRST_SPATIAL + window->rank, FIRST_SPATIAL + window->rank);
    for (int axis = 0; axis < window->rank; axis++) {
        Sym size = ir_size(ir, input(l, 1), FIRST_SPATIAL + axis);
        if (is_stated) {
            ir_require_equal(ir, ir_int(ir, window->kernel[axis]), size,
                             "kernel_shape and the size of the weights differ");
        } else {
            window->kernel[axis] = checked(ir, "a kernel size", ir_decide(ir, size), 1);
        }
    }
}

bool read_window(Lowering *l, Window *window) {
    if (!expect_rank(l, 0, FIRST_SPATIAL + 1, MAX_RANK)) {
        return false;
    }
    *window = (Window){0};
    window->rank = input(l, 0)->shape.rank - FIRST_SPATIAL;
    if (window->rank > MAX_SPATIAL) {
        ir_unsupported(l->ir, "more than %d spatial axes are not supported", MAX_SPATIAL);
        return false;
    }
    read_window_attribute(l, "kernel_shape", window->rank, 1, window->kernel);
    read_window_attribute(l, "strides", window->rank, 1, window->stride);
    read_window_attribute(l, "dilations", window->rank, 1, window->dilation);
    if (input(l, 1)) {
        read_kernel_from_weights(l, window);
    } else {
        expect_count(l, integers_attribute(l, "kernel_shape"), window->rank, "kernel_shape");
    }
    return !l->ir->stopped;
}

int64_t window_extent(const Window *window, int axis) {
    return (window->kernel[axis] - 1) * window->dilation[axis] + 1;
}

AutoPad read_auto_pad(Lowering *l) {
    return (AutoPad)choice_attribute(l, "auto_pad",
                                     CHOICES("NOTSET", "VALID", "SAME_UPPER", "SAME_LOWER"));
}

Padding read_explicit_padding(Lowering *l, const Window *window) {
    int64_t pads[2 * MAX_SPATIAL] = {0};
    if (read_auto_pad(l) == AUTO_PAD_NOT_SET) {
        read_window_attribute(l, "pads", 2 * window->rank, 0, pads);
    }
    Padding padding = {0};
    for (int axis = 0; axis < window->rank; axis++) {
        padding.before[axis] = ir_int(l->ir, pads[axis]);
        padding.after[axis] = ir_int(l->ir, pads[window->rank + axis]);
    }
    return padding;
}

void split_padding(Padding *padding, int axis, Sym total, bool upper) {
    Sym smaller = sym_div_int(total, 2);
    Sym larger = sym_sub(total, smaller);
    padding->before[axis] = upper ? smaller : larger;
    padding->after[axis] = upper ? larger : smaller;
}

Padding read_padding(Lowering *l, const Window *window) {
    Ir *ir = l->ir;
    AutoPad mode = read_auto_pad(l);
    Padding padding = read_explicit_padding(l, window);
    padding.ceil_mode = mode == AUTO_PAD_NOT_SET && flag_attribute(l, "ceil_mode");
    for (int axis = 0; mode >= AUTO_PAD_SAME_UPPER && axis < window->rank; axis++) {
        // There are ceil(size / stride) windows, so the last starts this far from the last element.
        Sym size = ir_size(ir, input(l, 0), FIRST_SPATIAL + axis);
        Sym slack = sym_mod(sym_add_int(size, -1), ir_int(ir, window->stride[axis]));
        Sym total = sym_sub(ir_int(ir, window_extent(window, axis) - 1), slack);
        split_padding(&padding, axis, not_negative(ir, total), mode == AUTO_PAD_SAME_UPPER);
    }
    return padding;
}
