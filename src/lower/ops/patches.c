// Operators that work out where each element of each window lies, and read or write it there.

#include "ir/layout.h"
#include "lower/ops/families.h"
#include "lower/ops/taps.h"
#include "lower/ops/window.h"

// Windows over an image, with any number of axes and sizes that need not be known.
typedef struct Patches {
    Shape kernel;
    Shape padded;  // the image with its padding
    Shape windows; // how many there are along each axis
    int64_t strides[MAX_RANK];
    int64_t dilations[MAX_RANK];
    int64_t pads[2 * MAX_RANK]; // before each axis, then after each
} Patches;

static Patches read_patches(Lowering *l, const Shape *image, const Shape *kernel) {
    Ir *ir = l->ir;
    int rank = image->rank;
    Patches patches = {.kernel = *kernel, .padded = *image, .windows = *image};
    read_window_attribute(l, "strides", rank, 1, patches.strides);
    read_window_attribute(l, "dilations", rank, 1, patches.dilations);
    read_window_attribute(l, "pads", 2 * rank, 0, patches.pads);
    for (int axis = 0; axis < rank; axis++) {
        Sym size = kernel->sizes[axis];
        ir_require(
            ir, sym_min(sym_less(ir_int(ir, 0), size), sym_less_equal(size, ir_int(ir, INT32_MAX))),
            "a size of the kernel is zero or too large", size, NULL);
        Sym padded =
            sym_add_int(image->sizes[axis], patches.pads[axis] + patches.pads[rank + axis]);
        Sym extent = sym_add_int(sym_mul_int(sym_add_int(size, -1), patches.dilations[axis]), 1);
        ir_require(ir, sym_less_equal(extent, padded), "the kernel is larger than the padded image",
                   extent, padded);
        patches.padded.sizes[axis] = padded;
        patches.windows.sizes[axis] =
            sym_add_int(sym_div_int(sym_sub(padded, extent), patches.strides[axis]), 1);
    }
    return patches;
}

// Coordinates in the padded image along one axis, as int64[windows, kernel elements].
static Value patch_coordinates(Ir *ir, const Patches *patches, int axis) {
    Value starts =
        times(ir, flat_coordinates(ir, &patches->windows, axis), (double)patches->strides[axis]);
    Value steps =
        times(ir, flat_coordinates(ir, &patches->kernel, axis), (double)patches->dilations[axis]);
    return ir_add(ir, ir_unsqueeze(ir, starts, 1), steps);
}

static void lower_col2im(Lowering *l) {
    enum { COLUMNS, IMAGE_SHAPE, BLOCK_SHAPE };
    static const ScalarOp ADD = SCALAR_ADD;
    Ir *ir = l->ir;
    Value x = wide_input(l, COLUMNS);
    Shape image = shape_of_sizes(l, integers_of(l, input(l, IMAGE_SHAPE)));
    Integers block = integers_of(l, input(l, BLOCK_SHAPE));
    Shape kernel = shape_of_sizes(l, block);
    if (!expect_rank(l, COLUMNS, 3, 3) || !expect_count(l, block, image.rank, "block_shape")) {
        return;
    }
    Patches patches = read_patches(l, &image, &kernel);
    Sym area = shape_count(ir->syms, &kernel);
    Sym blocks = shape_count(ir->syms, &patches.windows);
    const Sym *sizes = x->shape.sizes;
    Sym channels = sym_div(sizes[1], area);
    expect_shape(l, COLUMNS, SHAPE(sizes[0], sym_mul(channels, area), blocks));

    Value places = filled(ir, TALLOW_INT64, SHAPE(blocks, area), 0);
    for (int axis = 0; axis < image.rank; axis++) {
        places = ir_mul(ir, places, size_like(ir, places, patches.padded.sizes[axis]));
        places = ir_add(ir, places, patch_coordinates(ir, &patches, axis));
    }
    x = ir_transpose(ir, ir_reshape(ir, x, SHAPE(sizes[0], channels, area, blocks)),
                     (int[]){0, 3, 2, 1});
    const Shape *padded = channels_last_shape(ir, sizes[0], &patches.padded, channels);
    Value y = merge_axes(ir, filled(ir, x->dtype, padded, 0), 1, 1 + image.rank);
    y = ir_reshape(ir, ir_scatter(ir, y, 1, &places, 1, x, &ADD), padded);
    for (int axis = 0; axis < image.rank; axis++) {
        y = ir_narrow(ir, y, 1 + axis, ir_int(ir, patches.pads[axis]), image.sizes[axis]);
    }
    narrow_output(l, 0, channels_first(ir, y));
}

// ---- DeformConv ----

enum { IMAGES, WEIGHTS, OFFSETS, BIAS, MASK };

// The attribute, which must divide `channels`.
static Sym group_count(Lowering *l, const char *name, Sym channels) {
    Ir *ir = l->ir;
    Sym count = ir_int(ir, bounded_attribute(l, name, 1, INT32_MAX));
    ir_require_multiple(ir, channels, count,
                        text_format(ir->arena, "the channels are no multiple of %s", name));
    return count;
}

// An input with `width` numbers for each point, as [batch, windows, kernel elements, groups,
// width].
static Value per_point(Lowering *l, int index, const Patches *patches, Sym groups, int width) {
    Ir *ir = l->ir;
    Sym batch = ir_size(ir, input(l, IMAGES), 0);
    Sym area = shape_count(ir->syms, &patches->kernel);
    Shape shape = *SHAPE(batch, sym_mul_int(sym_mul(groups, area), width));
    for (int axis = 0; axis < patches->windows.rank; axis++) {
        ir_append_size(ir, &shape, patches->windows.sizes[axis]);
    }
    expect_shape(l, index, &shape);
    Sym windows = shape_count(ir->syms, &patches->windows);
    Value x = ir_reshape(ir, wide_input(l, index),
                         SHAPE(batch, groups, area, ir_int(ir, width), windows));
    return ir_transpose(ir, x, (int[]){0, 4, 2, 1, 3});
}

// Gives [batch, windows, kernel elements, groups of offsets, channels in a group].
static Value deformed_patches(Lowering *l, const Shape *image, const Patches *patches) {
    Ir *ir = l->ir;
    Value x = wide_input(l, IMAGES);
    Sym batch = x->shape.sizes[0];
    Sym groups = group_count(l, "offset_group", x->shape.sizes[1]);
    Value offsets = per_point(l, OFFSETS, patches, groups, image->rank);
    // Each group of channels counts as an image of its own.
    Sym one = ir_int(ir, 1);
    Sym count = sym_mul(batch, groups);
    Value numbers = ir_reshape(ir, ir_iota(ir, count), SHAPE(batch, one, one, groups, one));
    Taps taps = single_taps(ir, numbers, x->dtype);
    taps.weights = input(l, MASK) ? per_point(l, MASK, patches, groups, 1) : taps.weights;
    for (int axis = 0; axis < image->rank; axis++) {
        Value regular =
            plus(ir, patch_coordinates(ir, patches, axis), (double)-patches->pads[axis]);
        regular = append_axes(ir, ir_cast(ir, regular, x->dtype), offsets->shape.rank - 1);
        Value positions = ir_add(ir, regular, ir_narrow(ir, offsets, -1, ir_int(ir, axis), one));
        Taps next = taps_within(ir, taps_around(ir, positions, FILTER_LINEAR), image->sizes[axis]);
        taps = taps_product(ir, taps, next, image->sizes[axis]);
    }
    Sym channels = sym_div(x->shape.sizes[1], groups);
    x = ir_reshape(ir, x, SHAPE(count, channels, shape_count(ir->syms, image)));
    return sum_taps(ir, pixel_table(ir, x), taps);
}

static void lower_deform_conv(Lowering *l) {
    Ir *ir = l->ir;
    Window window;
    if (!read_window(l, &window)) {
        return;
    }
    const Shape *x = &input(l, IMAGES)->shape;
    const Shape *w = &input(l, WEIGHTS)->shape;
    Shape image = spatial_axes(x);
    Shape kernel = spatial_axes(w);
    Patches patches = read_patches(l, &image, &kernel);
    Sym groups = group_count(l, "group", w->sizes[0]);
    ir_require_equal(ir, x->sizes[1], sym_mul(w->sizes[1], groups),
                     "the channels of the input differ from those that the weights take");
    expect_shape(l, BIAS, SHAPE(w->sizes[0]));

    Sym area = shape_count(ir->syms, &kernel);
    Sym points = sym_mul(x->sizes[0], shape_count(ir->syms, &patches.windows));
    Value rows = ir_reshape(ir, deformed_patches(l, &image, &patches),
                            SHAPE(points, area, groups, w->sizes[1]));
    rows = merge_axes(ir, ir_move_axis(ir, rows, 2, 0), 2, 4);
    Value filters =
        ir_reshape(ir, channels_last(ir, wide_input(l, WEIGHTS)),
                   SHAPE(groups, sym_div(w->sizes[0], groups), sym_mul(area, w->sizes[1])));
    Value y = ir_move_axis(ir, ir_matmul(ir, rows, ir_move_axis(ir, filters, 1, 2), NULL), 0, 1);
    y = ir_reshape(ir, y, channels_last_shape(ir, x->sizes[0], &patches.windows, w->sizes[0]));
    narrow_output(l, 0,
                  channels_first(ir, input(l, BIAS) ? ir_add(ir, y, wide_input(l, BIAS)) : y));
}

// ---- MaxUnpool ----

// The least that the node's windows could have been pooled from.
static Shape unpooled_shape(Lowering *l) {
    Shape shape = input(l, 0)->shape;
    int rank = shape.rank - FIRST_SPATIAL;
    int64_t kernel[MAX_RANK];
    int64_t strides[MAX_RANK];
    int64_t pads[2 * MAX_RANK];
    expect_count(l, integers_attribute(l, "kernel_shape"), rank, "kernel_shape");
    read_window_attribute(l, "kernel_shape", rank, 1, kernel);
    read_window_attribute(l, "strides", rank, 1, strides);
    read_window_attribute(l, "pads", 2 * rank, 0, pads);
    for (int axis = 0; axis < rank; axis++) {
        Sym *size = &shape.sizes[FIRST_SPATIAL + axis];
        Sym last_start = sym_mul_int(sym_add_int(*size, -1), strides[axis]);
        *size = sym_add_int(last_start, kernel[axis] - pads[axis] - pads[rank + axis]);
    }
    return shape;
}

static void lower_max_unpool(Lowering *l) {
    enum { MAXIMA, PLACES, STATED_SHAPE };
    Ir *ir = l->ir;
    Value x = input(l, MAXIMA);
    int rank = x->shape.rank;
    expect_shape(l, PLACES, &x->shape);
    if (!expect_rank(l, MAXIMA, FIRST_SPATIAL, MAX_RANK)) {
        return;
    }
    Shape shape = unpooled_shape(l);
    Integers sizes = input(l, STATED_SHAPE) ? integers_of(l, input(l, STATED_SHAPE))
                                            : (Integers){shape.sizes, rank, true};
    expect_count(l, sizes, rank, "output_shape");
    shape = shape_of_sizes(l, sizes);
    Value zeros = flattened(ir, filled(ir, x->dtype, &shape, 0));
    Value places = unwrapped_places(ir, input(l, PLACES), ir_size(ir, zeros, 0));
    output(l, 0, ir_reshape(ir, ir_scatter(ir, zeros, 0, &places, 1, x, NULL), &shape));
}

const Operator PATCHES_OPERATORS[] = {
    {"Col2Im", lower_col2im, 0},
    {"DeformConv", lower_deform_conv, 0},
    {"MaxUnpool", lower_max_unpool, 0},
    {0},
};
