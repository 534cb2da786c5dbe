// Pooling over regions of interest. Each region is cut into a fixed number of bins.

#include "lower/ops/families.h"
#include "lower/ops/repeat.h"
#include "lower/ops/taps.h"
#include "lower/ops/window.h"

static const double HALF = 0.5;

enum { HEIGHT, WIDTH, PLANE_RANK };
enum { BOX_NUMBERS = 2 * PLANE_RANK };

// Points are laid out as [regions, bins down, bins across, taps].
enum { FIRST_BIN_AXIS = 1, TAP_AXIS = FIRST_BIN_AXIS + PLANE_RANK };

typedef enum Operand {
    TABLE,  // [pixels, channels]
    BOXES,  // [regions, 4]: left, top, right, bottom, in pixels
    IMAGES, // int64[regions]
    OPERAND_COUNT,
} Operand;

// Gives [regions, bins down, bins across, channels].
typedef Value Pooler(Lowering *l, const Value *operands, const int64_t *bins);

static Sym plane_size(Lowering *l, int axis) {
    return ir_size(l->ir, input(l, 0), FIRST_SPATIAL + axis);
}

// The near and far edges of the boxes along an axis.
static ValuePair edges(Ir *ir, Value boxes, int axis) {
    Value near = ir_pick(ir, boxes, 1, ir_int(ir, WIDTH - axis));
    Value far = ir_pick(ir, boxes, 1, ir_int(ir, PLANE_RANK + WIDTH - axis));
    return (ValuePair){append_axes(ir, near, TAP_AXIS + 1), append_axes(ir, far, TAP_AXIS + 1)};
}

static Value bin_numbers(Ir *ir, const int64_t *bins, int axis, DType dtype) {
    Value numbers = ir_cast(ir, ir_iota(ir, ir_int(ir, bins[axis])), dtype);
    return append_axes(ir, numbers, TAP_AXIS + 1 - FIRST_BIN_AXIS - axis);
}

static Taps image_taps(Ir *ir, const Value *operands) {
    return single_taps(ir, append_axes(ir, operands[IMAGES], TAP_AXIS + 1), operands[TABLE]->dtype);
}

// A tap with no weight gives zero, even if its pixel is not finite.
static Value greatest_tap(Ir *ir, Value table, Taps taps) {
    Value weights = ir_unsqueeze(ir, taps.weights, -1);
    Value terms = ir_mul(ir, ir_gather(ir, table, 0, &taps.places, 1), weights);
    terms = ir_select(ir, is_equal_to(ir, weights, 0), ir_scalar_like(ir, terms, 0), terms);
    return ir_squeeze(ir, ir_reduce(ir, terms, REDUCE_MAX, 1U << TAP_AXIS), TAP_AXIS);
}

// Takes the regions one at a time, so that the number of taps can follow the size of each.
static Value pool_each(Lowering *l, Pooler *pool, const Value *operands, const int64_t *bins) {
    Ir *ir = l->ir;
    Repeat loop = repeat_begin(ir, ir_size(ir, operands[BOXES], 0), operands, OPERAND_COUNT, 0);
    Value one[OPERAND_COUNT] = {
        [TABLE] = loop.inputs[TABLE],
        [BOXES] = ir_unsqueeze(ir, repeat_element(ir, &loop, BOXES), 0),
        [IMAGES] = ir_unsqueeze(ir, repeat_element(ir, &loop, IMAGES), 0),
    };
    Value pooled = ir_squeeze(ir, pool(l, one, bins), 0);
    return repeat_end(ir, &loop, &pooled, 1)[0];
}

static void prepare_operands(Lowering *l, Value boxes, Value images, Value *operands) {
    Ir *ir = l->ir;
    expect_rank(l, 0, FIRST_SPATIAL + PLANE_RANK, FIRST_SPATIAL + PLANE_RANK);
    operands[TABLE] = pixel_table(ir, wide_input(l, 0));
    operands[BOXES] = times(ir, boxes, float_attribute(l, "spatial_scale"));
    // Looking the images up makes one that is not there an error.
    Sym count = ir_size(ir, input(l, 0), 0);
    images = unwrapped_places(ir, images, count);
    operands[IMAGES] = ir_gather(ir, ir_iota(ir, count), 0, &images, 1);
}

// ---- RoiAlign ----

static bool takes_maximum(Lowering *l) {
    return choice_attribute(l, "mode", CHOICES("avg", "max"));
}

// Bilinear taps at points spread evenly over each bin. One more than a pixel outside has no weight.
static Taps aligned_taps(Lowering *l, Value boxes, const int64_t *bins, int axis) {
    Ir *ir = l->ir;
    ValuePair ends = edges(ir, boxes, axis);
    Value extent = ir_sub(ir, ends.second, ends.first);
    if (choice_attribute(l, "coordinate_transformation_mode",
                         CHOICES("output_half_pixel", "half_pixel"))) {
        ends.first = plus(ir, ends.first, -HALF);
    } else {
        extent = at_least(ir, extent, 1);
    }
    Value bin = ir_div(ir, extent, ir_scalar_like(ir, extent, (double)bins[axis]));
    int64_t ratio = int_attribute(l, "sampling_ratio");
    Value wanted =
        ratio > 0 ? ir_scalar_like(ir, bin, (double)ratio) : ir_unary(ir, SCALAR_CEIL, bin);
    Sym count = sym_max(ratio > 0 ? ir_int(ir, ratio) : integer_of(l, wanted), ir_int(ir, 1));
    ir_require_size(ir, count, "a bin has too many samples");

    Value samples = plus(ir, ir_cast(ir, ir_iota(ir, count), bin->dtype), HALF);
    Value starts = ir_add(ir, ends.first, ir_mul(ir, bin_numbers(ir, bins, axis, bin->dtype), bin));
    Value positions =
        ir_add(ir, starts, ir_div(ir, ir_mul(ir, samples, bin), size_like(ir, bin, count)));
    Sym size = plane_size(l, axis);
    Value bounded = ir_min(ir, at_least(ir, positions, -1), size_like(ir, bin, size));
    Value counts = ir_binary(ir, SCALAR_AND, ir_binary(ir, SCALAR_EQUAL, positions, bounded),
                             is_less(ir, ir_scalar_like(ir, bin, 0), wanted));
    Value share = ir_cast(ir, counts, bin->dtype);
    share = takes_maximum(l) ? share : ir_div(ir, share, size_like(ir, bin, count));
    Taps taps =
        taps_around(ir, ir_unsqueeze(ir, clamped_to(ir, positions, size), -1), FILTER_LINEAR);
    Value weights = ir_mul(ir, taps.weights, ir_unsqueeze(ir, share, -1));
    return (Taps){merge_axes(ir, taps.places, TAP_AXIS, TAP_AXIS + 2),
                  merge_axes(ir, weights, TAP_AXIS, TAP_AXIS + 2)};
}

static Value align_regions(Lowering *l, const Value *operands, const int64_t *bins) {
    Ir *ir = l->ir;
    Taps taps = image_taps(ir, operands);
    for (int axis = 0; axis < PLANE_RANK; axis++) {
        taps = taps_product(ir, taps, aligned_taps(l, operands[BOXES], bins, axis),
                            plane_size(l, axis));
    }
    return takes_maximum(l) ? greatest_tap(ir, operands[TABLE], taps)
                            : sum_taps(ir, operands[TABLE], taps);
}

static void lower_roi_align(Lowering *l) {
    enum { REGIONS = 1, BATCH_INDICES };
    Ir *ir = l->ir;
    const int64_t bins[] = {bounded_attribute(l, "output_height", 1, INT32_MAX),
                            bounded_attribute(l, "output_width", 1, INT32_MAX)};
    Sym count = ir_size(ir, input(l, REGIONS), 0);
    expect_shape(l, REGIONS, SHAPE(count, ir_int(ir, BOX_NUMBERS)));
    expect_shape(l, BATCH_INDICES, SHAPE(count));
    Value operands[OPERAND_COUNT];
    prepare_operands(l, wide_input(l, REGIONS), input(l, BATCH_INDICES), operands);
    bool is_uniform = int_attribute(l, "sampling_ratio") > 0 && !takes_maximum(l);
    Value y =
        is_uniform ? align_regions(l, operands, bins) : pool_each(l, align_regions, operands, bins);
    narrow_output(l, 0, channels_first(ir, y));
}

// ---- MaxRoiPool ----

static Value rounded_away(Ir *ir, Value x) {
    Value magnitude = ir_unary(ir, SCALAR_FLOOR, plus(ir, ir_unary(ir, SCALAR_ABS, x), HALF));
    return ir_mul(ir, magnitude, ir_unary(ir, SCALAR_SIGN, x));
}

// Every pixel that a bin of the one box touches; a narrow bin repeats its last. The weight is 1
// unless the bin is empty.
static Taps covering_taps(Lowering *l, Value box, const int64_t *bins, int axis) {
    Ir *ir = l->ir;
    ValuePair ends = edges(ir, rounded_away(ir, box), axis);
    Value extent = at_least(ir, plus(ir, ir_sub(ir, ends.second, ends.first), 1), 1);
    Value bin = ir_div(ir, extent, ir_scalar_like(ir, extent, (double)bins[axis]));
    Value numbers = bin_numbers(ir, bins, axis, bin->dtype);
    Value start = ir_unary(ir, SCALAR_FLOOR, ir_mul(ir, numbers, bin));
    Value end = ir_unary(ir, SCALAR_CEIL, ir_mul(ir, plus(ir, numbers, 1), bin));
    Sym size = plane_size(l, axis);
    start = clamped_to(ir, ir_add(ir, start, ends.first), sym_add_int(size, 1));
    end = clamped_to(ir, ir_add(ir, end, ends.first), sym_add_int(size, 1));

    Value widest = ir_reduce(ir, ir_sub(ir, end, start), REDUCE_MAX, axis_range(0, TAP_AXIS).set);
    Sym count = sym_max(sym_min(integer_of(l, widest), size), ir_int(ir, 1));
    Value places = ir_add(ir, start, ir_cast(ir, ir_iota(ir, count), bin->dtype));
    places = ir_min(ir, places, plus(ir, end, -1));
    return (Taps){places, ir_cast(ir, is_less(ir, start, end), bin->dtype)};
}

static Value cover_region(Lowering *l, const Value *operands, const int64_t *bins) {
    Ir *ir = l->ir;
    Taps taps = image_taps(ir, operands);
    for (int axis = 0; axis < PLANE_RANK; axis++) {
        taps = taps_product(ir, taps, covering_taps(l, operands[BOXES], bins, axis),
                            plane_size(l, axis));
    }
    return greatest_tap(ir, operands[TABLE], taps);
}

static void lower_max_roi_pool(Lowering *l) {
    enum { REGIONS = 1 };
    Ir *ir = l->ir;
    int64_t bins[PLANE_RANK];
    expect_count(l, integers_attribute(l, "pooled_shape"), PLANE_RANK, "pooled_shape");
    read_window_attribute(l, "pooled_shape", PLANE_RANK, 1, bins);
    Value regions = wide_input(l, REGIONS);
    expect_shape(l, REGIONS, SHAPE(ir_size(ir, regions, 0), ir_int(ir, 1 + BOX_NUMBERS)));
    Value images = ir_cast(ir, ir_pick(ir, regions, 1, ir_int(ir, 0)), TALLOW_INT64);
    Value boxes = ir_narrow(ir, regions, 1, ir_int(ir, 1), ir_int(ir, BOX_NUMBERS));
    Value operands[OPERAND_COUNT];
    prepare_operands(l, boxes, images, operands);
    narrow_output(l, 0, channels_first(ir, pool_each(l, cover_region, operands, bins)));
}

const Operator REGIONS_OPERATORS[] = {
    {"MaxRoiPool", lower_max_roi_pool, 0},
    {"RoiAlign", lower_roi_align, 0},
    {0},
};
