// Operators that work along axes: reductions, running totals, sorting and softmax.
#include <math.h>

#include "lower/ops/families.h"

static AxisSet reduced_axes(Lowering *l) {
    int rank = input(l, 0)->shape.rank;
    Integers listed = integers_operand(l, "axes", 1);
    if (listed.count == 0 && !flag_attribute(l, "noop_with_empty_axes")) {
        return axis_range(0, rank).set;
    }
    return decide_axes(l, listed, rank).set;
}

static Value kept_or_dropped(Lowering *l, Value y, AxisSet axes) {
    return flag_attribute(l, "keepdims") ? y : drop_axes(l->ir, y, axes);
}

static void output_reduced(Lowering *l, Value y, AxisSet axes) {
    narrow_output(l, 0, kept_or_dropped(l, y, axes));
}

static void lower_reduce(Lowering *l) {
    AxisSet axes = reduced_axes(l);
    Value x = input(l, 0);
    // A mean fits its type where the sum does not.
    if (l->variant == REDUCE_MEAN && dtype_is_integer(x->dtype) && dtype_bits(x->dtype) < 64) {
        x = ir_cast(l->ir, x, TALLOW_INT64);
    }
    output_reduced(l, ir_reduce(l->ir, x, (Reduction)l->variant, axes), axes);
}

static void lower_reduce_l1(Lowering *l) {
    AxisSet axes = reduced_axes(l);
    Value magnitudes = ir_unary(l->ir, SCALAR_ABS, input(l, 0));
    output_reduced(l, ir_reduce(l->ir, magnitudes, REDUCE_SUM, axes), axes);
}

static void lower_reduce_sum_square(Lowering *l) {
    AxisSet axes = reduced_axes(l);
    output_reduced(l, ir_reduce(l->ir, raised(l->ir, wide_input(l, 0), 2), REDUCE_SUM, axes), axes);
}

static void lower_reduce_l2(Lowering *l) {
    Ir *ir = l->ir;
    AxisSet axes = reduced_axes(l);
    Value sum = ir_reduce(ir, raised(ir, real_input(l, 0), 2), REDUCE_SUM, axes);
    output_reduced(l, ir_unary(ir, SCALAR_SQRT, sum), axes);
}

static void lower_reduce_log_sum(Lowering *l) {
    Ir *ir = l->ir;
    AxisSet axes = reduced_axes(l);
    output_reduced(l, ir_unary(ir, SCALAR_LOG, ir_reduce(ir, real_input(l, 0), REDUCE_SUM, axes)),
                   axes);
}

// log(sum(exp(x - peak))) + peak, where an infinite peak is left out: it would give NaN.
static void lower_reduce_log_sum_exp(Lowering *l) {
    Ir *ir = l->ir;
    AxisSet axes = reduced_axes(l);
    Value x = real_input(l, 0);
    Value peak = ir_reduce(ir, x, REDUCE_MAX, axes);
    Value is_infinite = is_equal_to(ir, ir_unary(ir, SCALAR_ABS, peak), INFINITY);
    peak = ir_select(ir, is_infinite, ir_scalar_like(ir, x, 0), peak);
    Value sum = ir_reduce(ir, ir_unary(ir, SCALAR_EXP, ir_sub(ir, x, peak)), REDUCE_SUM, axes);
    output_reduced(l, ir_add(ir, ir_unary(ir, SCALAR_LOG, sum), peak), axes);
}

static void lower_arg_reduce(Lowering *l) {
    Value x = input(l, 0);
    int axis = axis_attribute(l, x->shape.rank);
    bool last = int_attribute(l, "select_last_index");
    Value places = ir_arg_reduce(l->ir, x, (Reduction)l->variant, axis, last);
    output(l, 0, kept_or_dropped(l, places, 1U << axis));
}

static void lower_cumulative(Lowering *l) {
    Ir *ir = l->ir;
    Value x = input(l, 0);
    int axis = ir_axis(ir, ir_decide(ir, integer_of(l, scalar_input(l, 1))), x->shape.rank);
    bool exclusive = flag_attribute(l, "exclusive");
    output(l, 0,
           ir_scan(ir, x, (Reduction)l->variant, axis, exclusive, flag_attribute(l, "reverse")));
}

static void lower_log_cum_sum_exp(Lowering *l) {
    Value x = input(l, 0);
    output(l, 0,
           ir_scan(l->ir, x, REDUCE_LOG_SUM_EXP, axis_attribute(l, x->shape.rank), false, false));
}

static void lower_top_k(Lowering *l) {
    Value x = input(l, 0);
    Sym count =
        input(l, 1) ? integer_of(l, scalar_input(l, 1)) : ir_int(l->ir, int_attribute(l, "k"));
    bool largest = !find_attribute(l, "largest") || flag_attribute(l, "largest");
    // Widened, it sees the same numbers as other readers do after the "halves" pass.
    Value wide = dtype_is_half(x->dtype) ? ir_widen(l->ir, x) : x;
    ValuePair sorted = ir_sort(l->ir, wide, axis_attribute(l, x->shape.rank), count, largest);
    narrow_output(l, 0, sorted.first);
    output(l, 1, sorted.second);
}

typedef enum SoftmaxKind { SOFTMAX, LOG_SOFTMAX, HARDMAX } SoftmaxKind;

static Value hardmax(Ir *ir, Value x, int axis) {
    // An empty axis has no winner, so it is given an element.
    Sym none = ir_int(ir, 0);
    Value padded = pad_axis(ir, x, axis, none, sym_equal(ir_size(ir, x, axis), none), 0);
    Value winner = ir_arg_reduce(ir, padded, REDUCE_ARGMAX, axis, false);
    Value wins = ir_binary(ir, SCALAR_EQUAL, winner, positions_along(ir, &x->shape, axis));
    return ir_cast(ir, wins, x->dtype);
}

static void lower_softmax(Lowering *l) {
    Ir *ir = l->ir;
    Value x = input(l, 0);
    int axis = axis_attribute(l, x->shape.rank);
    Value rows = softmax_rows(ir, x, axis, l->opset);
    Value y = l->variant == HARDMAX ? hardmax(ir, rows, axis)
                                    : ir_softmax(ir, rows, axis, l->variant == LOG_SOFTMAX);
    output(l, 0, ir_reshape(ir, y, &x->shape));
}

const Operator REDUCE_OPERATORS[] = {
    {"ArgMax", lower_arg_reduce, REDUCE_ARGMAX},
    {"ArgMin", lower_arg_reduce, REDUCE_ARGMIN},
    {"CumProd", lower_cumulative, REDUCE_PRODUCT},
    {"CumSum", lower_cumulative, REDUCE_SUM},
    {"Hardmax", lower_softmax, HARDMAX},
    {"LogCumSumExp", lower_log_cum_sum_exp, 0},
    {"LogSoftmax", lower_softmax, LOG_SOFTMAX},
    {"ReduceL1", lower_reduce_l1, 0},
    {"ReduceL2", lower_reduce_l2, 0},
    {"ReduceLogSum", lower_reduce_log_sum, 0},
    {"ReduceLogSumExp", lower_reduce_log_sum_exp, 0},
    {"ReduceMax", lower_reduce, REDUCE_MAX},
    {"ReduceMean", lower_reduce, REDUCE_MEAN},
    {"ReduceMin", lower_reduce, REDUCE_MIN},
    {"ReduceProd", lower_reduce, REDUCE_PRODUCT},
    {"ReduceSum", lower_reduce, REDUCE_SUM},
    {"ReduceSumSquare", lower_reduce_sum_square, 0},
    {"Softmax", lower_softmax, SOFTMAX},
    {"TopK", lower_top_k, 0},
    {0},
};
