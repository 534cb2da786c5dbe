// Nodes that slide a window: convolution and pooling.
#include <inttypes.h>

#include "ir/internal.h"
#include "ir/quantized.h"

// Keeps every product of a kernel size, a stride and a dilation far from overflowing.
enum { MAX_WINDOW_NUMBER = 1 << 24 };

// What CONV and POOL nodes have in common.
typedef struct Sliding {
    Shape shape; // of the output, with the input's channels
    Sym params[2 * MAX_SPATIAL];
    int param_count;
} Sliding;

static void require_window_number(Ir *ir, int64_t number, const char *name) {
    if (number < 1 || number > MAX_WINDOW_NUMBER) {
        ir_fail(ir, "a %s must be from 1 to %d, not %" PRId64, name, MAX_WINDOW_NUMBER, number);
    }
}

static bool copy_window(Ir *ir, const Window *from, Window *to) {
    if (from->rank < 0 || from->rank > MAX_SPATIAL) {
        ir_unsupported(ir, "more than %d spatial axes are not supported", MAX_SPATIAL);
        return false;
    }
    to->rank = from->rank;
    for (int axis = 0; axis < from->rank; axis++) {
        require_window_number(ir, from->kernel[axis], "kernel size");
        require_window_number(ir, from->stride[axis], "stride");
        require_window_number(ir, from->dilation[axis], "dilation");
        to->kernel[axis] = from->kernel[axis];
        to->stride[axis] = from->stride[axis];
        to->dilation[axis] = from->dilation[axis];
    }
    size_t taps = 0;
    if (!array_byte_size(TALLOW_UINT8, to->rank, to->kernel, &taps)) {
        ir_fail(ir, "the kernel has too many elements");
    }
    return !ir->stopped;
}

static Sym count_windows(Ir *ir, Sym size, const Window *window, const Padding *padding, int axis) {
    int64_t stride = window->stride[axis];
    int64_t extent = (window->kernel[axis] - 1) * window->dilation[axis] + 1;
    int64_t overhang = padding->ceil_mode ? stride - 1 : 0;
    Sym input_end = sym_add(size, padding->before[axis]);
    Sym padded = sym_add(input_end, padding->after[axis]);
    ir_require(ir, sym_less_equal(ir_int(ir, extent - overhang), padded),
               "the kernel is larger than the padded input", ir_int(ir, extent), padded);
    // The count is this over the stride, rounded down.
    Sym reach = sym_add_int(padded, overhang + stride - extent);
    if (padding->ceil_mode) {
        Sym starting_inside = sym_min(reach, sym_add_int(input_end, stride - 1));
        reach = sym_max(sym_add_int(reach, -stride), starting_inside);
    }
    return sym_div_int(reach, stride);
}

// Also copies the window to `kept`, field by field. False after a fault.
static bool measure(Ir *ir, Value x, const Window *window, const Padding *padding, Window *kept,
                    Sliding *sliding) {
    if (!copy_window(ir, window, kept) || !ir_require_rank(ir, x, window->rank + 2, "the input")) {
        return false;
    }
    sliding->shape = x->shape;
    sliding->param_count = 2 * window->rank;
    for (int axis = 0; axis < window->rank; axis++) {
        ir_require_size(ir, padding->before[axis], "a pad is negative or too large");
        ir_require_size(ir, padding->after[axis], "a pad is negative or too large");
        sliding->params[axis] = padding->before[axis];
        sliding->params[window->rank + axis] = padding->after[axis];
        Sym *size = &sliding->shape.sizes[1 + axis];
        *size = count_windows(ir, *size, window, padding, axis);
    }
    return !ir->stopped;
}

static void require_conv_weights(Ir *ir, Value x, Value w, const Window *window, int64_t groups) {
    require_window_number(ir, groups, "number of groups");
    if (!ir_require_rank(ir, w, x->shape.rank, "the weights")) {
        return;
    }
    // Memory does not bound the weights of no channels, and each output still visits every tap.
    int64_t taps = 1;
    for (int axis = 0; axis < window->rank; axis++) {
        taps *= window->kernel[axis];
        ir_require_equal(ir, ir_int(ir, window->kernel[axis]), w->shape.sizes[1 + axis],
                         "the kernel's size differs from that of the weights");
    }
    require_window_number(ir, taps, "kernel's element count");
    ir_require_equal(ir, ir_size(ir, x, -1), sym_mul_int(ir_size(ir, w, -1), groups),
                     "the channels of the input differ from those that the weights take");
    ir_require_multiple(ir, w->shape.sizes[0], ir_int(ir, groups),
                        "the output channels are not a multiple of the groups");
}

// `terms` is NULL unless the product is of 8-bit operands.
static Value add_conv(Ir *ir, Value x, Value w, Value bias, const Window *window,
                      const Padding *padding, int64_t groups, const IntegerTerms *terms) {
    Attributes attributes;
    attributes_clear(&attributes);
    attributes.product.groups = groups;
    Sliding sliding;
    if (HALTS(ir, x, w, bias) || (!terms && !ir_require_same_type(ir, x, w)) ||
        !ir_require_same_type(ir, x, bias) ||
        !measure(ir, x, window, padding, &attributes.product.window, &sliding)) {
        return ir->poison;
    }
    require_conv_weights(ir, x, w, window, groups);
    Sym channels = ir_size(ir, w, 0);
    ir_require_shape(ir, bias, &(Shape){1, {channels}}, "the bias");
    sliding.shape.sizes[window->rank + 1] = channels;
    const Value inputs[EPILOGUE_END] = {x, w, [EPILOGUE_BIAS] = bias};
    NodeSpec spec = {PRIMITIVE_CONV,      inputs,
                     EPILOGUE_END,        sliding.params,
                     sliding.param_count, .attributes = &attributes};
    return terms ? ir_add_integer_product(ir, spec, &sliding.shape, terms)
                 : ir_add_widened(ir, spec, &sliding.shape);
}

Value ir_conv(Ir *ir, Value x, Value w, Value bias, const Window *window, const Padding *padding,
              int64_t groups) {
    return add_conv(ir, x, w, bias, window, padding, groups, NULL);
}

Value ir_integer_conv(Ir *ir, Value x, Value w, const IntegerTerms *terms, const Window *window,
                      const Padding *padding, int64_t groups) {
    return add_conv(ir, x, w, NULL, window, padding, groups, terms);
}

static ValuePair add_pool(Ir *ir, Value x, PoolKind kind, const Window *window,
                          const Padding *padding, int output_count) {
    Attributes attributes;
    attributes_clear(&attributes);
    attributes.pool.kind = kind;
    Sliding sliding;
    if (HALTS(ir, x) || !measure(ir, x, window, padding, &attributes.pool.window, &sliding)) {
        return (ValuePair){ir->poison, ir->poison};
    }
    Value wide = ir_widen(ir, x);
    const OutputType types[] = {{wide->dtype, sliding.shape}, {TALLOW_INT64, sliding.shape}};
    NodeSpec spec = {PRIMITIVE_POOL, &wide,        1,          sliding.params, sliding.param_count,
                     types,          output_count, &attributes};
    Value outputs[COUNT_OF(types)] = {0};
    ir_add_node(ir, &spec, outputs);
    return (ValuePair){ir_cast(ir, outputs[0], x->dtype), outputs[1]};
}

Value ir_byte_pool(Ir *ir, Value x, PoolKind kind, const Window *window, const Padding *padding,
                   Quantizer from, Quantizer to) {
    Attributes attributes;
    attributes_clear(&attributes);
    attributes.pool.kind = kind;
    attributes.pool.from = from;
    attributes.pool.to = to;
    Sliding sliding;
    if (HALTS(ir, x) || !measure(ir, x, window, padding, &attributes.pool.window, &sliding)) {
        return ir->poison;
    }
    NodeSpec spec = {PRIMITIVE_BYTE_POOL,      &x, 1, sliding.params, sliding.param_count,
                     .attributes = &attributes};
    return ir_add_single(ir, spec, TALLOW_UINT8, &sliding.shape);
}

Value ir_pool(Ir *ir, Value x, PoolKind kind, const Window *window, const Padding *padding) {
    if (kind != POOL_MAX || !is_byte_type(x->dtype)) {
        return add_pool(ir, x, kind, window, padding, 1).first;
    }
    const Quantizer plain = {1, 0};
    Value y =
        ir_byte_pool(ir, ir_as_bytes(ir, x, TALLOW_UINT8), kind, window, padding, plain, plain);
    return ir_as_bytes(ir, y, x->dtype);
}

ValuePair ir_max_pool_with_places(Ir *ir, Value x, const Window *window, const Padding *padding) {
    return add_pool(ir, x, POOL_MAX, window, padding, 2);
}
