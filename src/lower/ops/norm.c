// Normalizations.
#include <math.h>

#include "ir/layout.h"
#include "lower/ops/families.h"
#include "lower/ops/window.h"

static Value mean_square(Ir *ir, Value x, AxisSet axes) {
    return ir_reduce(ir, raised(ir, x, 2), REDUCE_MEAN, axes);
}

static Value deviation(Lowering *l, Value variance) {
    return ir_unary(l->ir, SCALAR_SQRT, plus(l->ir, variance, float_attribute(l, "epsilon")));
}

// 1 / sqrt(mean(d * d) + epsilon)
static Value inverse_deviation(Lowering *l, Value d, AxisSet axes) {
    return ir_div(l->ir, ir_scalar_like(l->ir, d, 1), deviation(l, mean_square(l->ir, d, axes)));
}

// An old form of BatchNormalization has a number for each element of a sample.
static bool is_per_element(Lowering *l, Value numbers) {
    return find_attribute(l, "spatial") && !int_attribute(l, "spatial") && numbers->shape.rank > 1;
}

// An input with a number for each channel of x, in x's type.
static Value channel_input(Lowering *l, int index, Value x) {
    Value vector = ir_cast(l->ir, input(l, index), x->dtype);
    if (is_per_element(l, vector)) {
        require_broadcast(l->ir, vector, &x->shape);
        return vector;
    }
    return along_channels(l->ir, vector, x, schema_input(l->schema, index)->name);
}

static void output_statistic(Lowering *l, int index, Value statistic, Value like) {
    output(l, index, ir_cast(l->ir, ir_reshape(l->ir, statistic, &like->shape), like->dtype));
}

static Value updated(Lowering *l, Value running, Value current) {
    double momentum = float_attribute(l, "momentum");
    return ir_add(l->ir, times(l->ir, running, momentum), times(l->ir, current, 1 - momentum));
}

static double real_element(const Array *array, int64_t index) {
    return dtype_get_double(array->dtype, array->data, array_offset(array, 0, array->rank, index));
}

// Whether the statistics are known, and no mean is so far above its spread that joining it to the
// bias would cost digits.
static bool has_modest_means(Value mean, Value spread) {
    enum { MOST_CHANNELS = 1 << 16 }; // a view may repeat one number without end
    const double most_spreads = 64;
    Array means;
    Array spreads;
    if (!shape_equal(&mean->shape, &spread->shape) || !ir_constant_array(mean, &means) ||
        !ir_constant_array(spread, &spreads) || array_count(&means) > MOST_CHANNELS) {
        return false;
    }
    for (int64_t i = 0, count = array_count(&means); i < count; i++) {
        if (fabs(real_element(&means, i)) > most_spreads * real_element(&spreads, i)) {
            return false;
        }
    }
    return true;
}

// Before there was an attribute for it, a node trained if it had outputs for its statistics.
static bool is_training(Lowering *l) {
    enum { FIRST_OPSET_WITH_MODE = 14 };
    if (l->opset >= FIRST_OPSET_WITH_MODE) {
        return flag_attribute(l, "training_mode");
    }
    bool gives_statistics = false;
    for (int i = 1; i < l->output_count; i++) {
        gives_statistics |= wants_output(l, i);
    }
    return gives_statistics && !int_attribute(l, "is_test");
}

// (x - mean) * scale + bias, with one step less where that is as good.
static void lower_batch_norm(Lowering *l) {
    enum { X, SCALE, BIAS, MEAN, VARIANCE };
    Ir *ir = l->ir;
    expect_rank(l, X, 1, MAX_RANK);
    Value x = wide_input(l, X);
    Value mean = channel_input(l, MEAN, x);
    Value variance = channel_input(l, VARIANCE, x);
    if (is_training(l)) {
        AxisSet kept = axis_range(1, is_per_element(l, input(l, MEAN)) ? x->shape.rank : 2).set;
        AxisSet axes = axis_range(0, x->shape.rank).set & ~kept;
        Value batch_mean = ir_reduce(ir, x, REDUCE_MEAN, axes);
        Value batch_variance = mean_square(ir, ir_sub(ir, x, batch_mean), axes);
        output_statistic(l, 1, updated(l, mean, batch_mean), input(l, MEAN));
        output_statistic(l, 2, updated(l, variance, batch_variance), input(l, VARIANCE));
        output_statistic(l, 3, batch_mean, input(l, MEAN));
        output_statistic(l, 4, batch_variance, input(l, VARIANCE));
        mean = batch_mean;
        variance = batch_variance;
    }
    Value spread = deviation(l, variance);
    Value scale = ir_div(ir, channel_input(l, SCALE, x), spread);
    Value bias = channel_input(l, BIAS, x);
    if (!ir->stopped && has_modest_means(mean, spread)) {
        bias = ir_sub(ir, bias, ir_mul(ir, mean, scale));
    } else {
        x = ir_sub(ir, x, mean);
    }
    narrow_output(l, 0, ir_add(ir, ir_mul(ir, x, scale), bias));
}

static void lower_instance_norm(Lowering *l) {
    expect_rank(l, 0, FIRST_SPATIAL, MAX_RANK);
    Value x = input(l, 0);
    AxisSet axes = axis_range(FIRST_SPATIAL, x->shape.rank).set;
    Value scale = channel_input(l, 1, x);
    Value bias = channel_input(l, 2, x);
    output(l, 0, ir_norm(l->ir, x, axes, true, float_attribute(l, "epsilon"), scale, bias));
}

static void lower_group_norm(Lowering *l) {
    enum { FIRST_PER_CHANNEL_OPSET = 21 }; // before it, scale and bias are per group
    Ir *ir = l->ir;
    Value x = input(l, 0);
    Sym groups = ir_int(ir, bounded_attribute(l, "num_groups", 1, INT32_MAX));
    Sym width = ir_require_multiple(ir, ir_size(ir, x, 1), groups,
                                    "the channel count is not a multiple of num_groups");
    Value planes = merge_axes(ir, x, FIRST_SPATIAL, x->shape.rank);
    Value grouped =
        ir_reshape(ir, x, SHAPE(ir_size(ir, x, 0), groups, width, ir_size(ir, planes, -1)));

    Sym one = ir_int(ir, 1);
    const Shape *factors = SHAPE(groups, l->opset < FIRST_PER_CHANNEL_OPSET ? one : width, one);
    Value scale = ir_reshape(ir, input(l, 1), factors);
    Value bias = ir_reshape(ir, input(l, 2), factors);
    AxisSet axes = axis_range(FIRST_SPATIAL, grouped->shape.rank).set;
    Value y = ir_norm(ir, grouped, axes, true, float_attribute(l, "epsilon"), scale, bias);
    output(l, 0, ir_reshape(ir, y, &x->shape));
}

static AxisSet trailing_axes(Lowering *l) {
    int rank = input(l, 0)->shape.rank;
    return axis_range(axis_attribute(l, rank), rank).set;
}

static void lower_layer_norm(Lowering *l) {
    Ir *ir = l->ir;
    AxisSet axes = trailing_axes(l);
    double epsilon = float_attribute(l, "epsilon");
    output(l, 0, ir_norm(ir, input(l, 0), axes, true, epsilon, input(l, 1), input(l, 2)));
    if (wants_output(l, 1) || wants_output(l, 2)) {
        DType stash = dtype_attribute(l, "stash_type", TALLOW_FLOAT32);
        Value x = wide_input(l, 0);
        Value mean = ir_reduce(ir, x, REDUCE_MEAN, axes);
        output(l, 1, ir_cast(ir, mean, stash));
        output(l, 2, ir_cast(ir, inverse_deviation(l, ir_sub(ir, x, mean), axes), stash));
    }
}

// The result has the type of the scale. Only ONNX Runtime's form has a second output.
static void lower_rms_norm(Lowering *l) {
    Ir *ir = l->ir;
    Value x = wide_input(l, 0);
    Value scale = ir_cast(ir, input(l, 1), x->dtype);
    Value y = ir_norm(ir, x, trailing_axes(l), false, float_attribute(l, "epsilon"), scale, NULL);
    output(l, 0, ir_cast(ir, y, input(l, 1)->dtype));
    if (wants_output(l, 1)) {
        DType stash = dtype_attribute(l, "stash_type", TALLOW_FLOAT32);
        output(l, 1, ir_cast(ir, inverse_deviation(l, x, trailing_axes(l)), stash));
    }
}

enum { UNCENTERED, CENTERED };

// A norm over the last axis of x + skip + bias.
static void lower_skip_norm(Lowering *l) {
    enum { X, SKIP, GAMMA, BETA };
    enum { Y, MEAN, INVERSE_DEVIATION, SUM };
    Ir *ir = l->ir;
    if (!expect_rank(l, X, 1, MAX_RANK)) {
        return;
    }
    bool centered = l->variant == CENTERED;
    Value x = wide_input(l, X);
    Value bias = wide_input(l, centered ? BETA + 1 : BETA);
    if (bias) {
        require_broadcast(ir, bias, &x->shape);
        x = ir_add(ir, x, bias);
    }
    require_broadcast(ir, input(l, SKIP), &x->shape);
    Value sum = ir_add(ir, x, wide_input(l, SKIP));
    AxisSet axes = 1U << (input(l, X)->shape.rank - 1);
    narrow_output(l, Y,
                  ir_norm(ir, sum, axes, centered, float_attribute(l, "epsilon"),
                          wide_input(l, GAMMA), centered ? wide_input(l, BETA) : NULL));
    narrow_output(l, SUM, sum);
    if (wants_output(l, MEAN) || wants_output(l, INVERSE_DEVIATION)) {
        Value mean = ir_reduce(ir, sum, REDUCE_MEAN, axes);
        mean = centered ? mean : filled(ir, sum->dtype, &mean->shape, 0);
        Value inverse = inverse_deviation(l, ir_sub(ir, sum, mean), axes);
        output(l, MEAN, ir_cast(ir, mean, TALLOW_FLOAT32));
        output(l, INVERSE_DEVIATION, ir_cast(ir, inverse, TALLOW_FLOAT32));
    }
}

// x / |x|, and zero where that length is zero.
static void lower_lp_norm(Lowering *l) {
    Ir *ir = l->ir;
    Value x = wide_input(l, 0);
    AxisSet axes = 1U << axis_attribute(l, x->shape.rank);
    int p = bounded_attribute(l, "p", 1, 2);
    Value terms = p == 1 ? ir_unary(ir, SCALAR_ABS, x) : raised(ir, x, 2);
    Value sum = ir_reduce(ir, terms, REDUCE_SUM, axes);
    Value length = p == 1 ? sum : ir_unary(ir, SCALAR_SQRT, sum);
    Value zero = ir_scalar_like(ir, x, 0);
    narrow_output(l, 0, ir_select(ir, is_equal_to(ir, length, 0), zero, ir_div(ir, x, length)));
}

// (x - mean) / (sqrt(variance) + epsilon)
static void lower_mean_variance_norm(Lowering *l) {
    static const double DEFAULT_EPSILON = 1e-9;
    Ir *ir = l->ir;
    Value x = wide_input(l, 0);
    Integers listed = integers_attribute(l, "axes");
    Sym all_but_channels[] = {ir_int(ir, 0), ir_int(ir, 2), ir_int(ir, 3)};
    if (!listed.given) {
        listed = (Integers){all_but_channels, COUNT_OF(all_but_channels), true};
    }
    listed.given = listed.count > 0;
    AxisSet axes = axes_or_all(l, listed, x->shape.rank).set;
    double epsilon = find_attribute(l, "epsilon") ? float_attribute(l, "epsilon") : DEFAULT_EPSILON;
    Value centered = ir_sub(ir, x, ir_reduce(ir, x, REDUCE_MEAN, axes));
    Value spread = ir_unary(ir, SCALAR_SQRT, mean_square(ir, centered, axes));
    narrow_output(l, 0, ir_div(ir, centered, plus(ir, spread, epsilon)));
}

// x / (bias + alpha / size * the sum of squares over `size` neighbouring channels) ^ beta
static void lower_lrn(Lowering *l) {
    Ir *ir = l->ir;
    int size = bounded_attribute(l, "size", 1, INT32_MAX);
    if (!expect_rank(l, 0, FIRST_SPATIAL, MAX_RANK)) {
        return;
    }
    Value x = wide_input(l, 0);
    Window window = {.rank = 1, .kernel = {size}, .stride = {1}, .dilation = {1}};
    Padding padding = {0};
    split_padding(&padding, 0, ir_int(ir, size - 1), true);
    // To the pool, the channels are the one spatial axis, and the pixels are its channels.
    Value squares = merge_axes(ir, raised(ir, x, 2), FIRST_SPATIAL, x->shape.rank);
    Value sums = ir_reshape(ir, ir_pool(ir, squares, POOL_SUM, &window, &padding), &x->shape);
    Value base = times(ir, sums, float_attribute(l, "alpha") / (double)size);
    base = plus(ir, base, float_attribute(l, "bias"));
    narrow_output(l, 0, ir_div(ir, x, raised(ir, base, float_attribute(l, "beta"))));
}

const Operator NORM_OPERATORS[] = {
    {"BatchNormalization", lower_batch_norm, 0},
    {"GroupNormalization", lower_group_norm, 0},
    {"InstanceNormalization", lower_instance_norm, 0},
    {"LRN", lower_lrn, 0},
    {"LayerNormalization", lower_layer_norm, 0},
    {"LpNormalization", lower_lp_norm, 0},
    {"MeanVarianceNormalization", lower_mean_variance_norm, 0},
    {"RMSNormalization", lower_rms_norm, 0},
    {"SimplifiedLayerNormalization", lower_rms_norm, 0},
    {MICROSOFT("SkipLayerNormalization"), lower_skip_norm, CENTERED},
    {MICROSOFT("SkipSimplifiedLayerNormalization"), lower_skip_norm, UNCENTERED},
    {0},
};
