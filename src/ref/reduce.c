// Reduce and scan.
#include "ir/scalar_math.h"
#include "ref/number.h"
#include "ref/primitives.h"

// Each of these two reduces the elements of `group` that start `start` on from its first.

static Scalar fold(const Node *node, const Array *group, int64_t start) {
    Reduction kind = node->attributes.reduce.kind;
    ScalarOp op = reduction_op(kind);
    DType dtype = group->dtype;
    int64_t count = array_count(group);
    Scalar total = number_identity(op, dtype);
    for (int64_t i = 0; i < count && !element_is_abandoned(i); i++) {
        Scalar element = number_read(group, start + array_offset(group, 0, group->rank, i));
        total = number_apply(op, dtype, total, element);
    }
    if (kind == REDUCE_MEAN) {
        return number_apply(SCALAR_DIV, dtype, total, number_of_int(dtype, max_i64(count, 1)));
    }
    return total;
}

static Scalar find_extreme(const Node *node, const Array *group, int64_t start) {
    bool seeks_least = node->attributes.reduce.kind == REDUCE_ARGMIN;
    bool has_nan = dtype_is_float(group->dtype);
    RankReader reader;
    reader.line = (Line){group, start, group->strides[0]};
    reader.size = group->sizes[0];
    uint64_t best_merit = 0;
    int64_t best = 0;
    for (int64_t i = 0; i < reader.size && !element_is_abandoned(i); i++) {
        uint64_t merit = rank_reader_get(&reader, i);
        // NaN wins either way.
        if (seeks_least && !(has_nan && merit == UINT64_MAX)) {
            merit = ~merit;
        }
        if (merit > best_merit || (merit == best_merit && node->attributes.reduce.last)) {
            best_merit = merit;
            best = i;
        }
    }
    return (Scalar){.i64 = best};
}

bool ref_reduce(const RefJob *job) {
    const Node *node = job->call->node;
    const Array *x = &job->call->inputs[0];
    AxisSet axes = node->attributes.reduce.axes;
    Reduction kind = node->attributes.reduce.kind;
    bool gives_places = kind == REDUCE_ARGMIN || kind == REDUCE_ARGMAX;
    Array group = array_select_axes(x, axes);
    array_coalesce(&group, 1);
    Array starts = array_select_axes(x, ~axes);
    Array y = array_select_axes(&job->call->outputs[0], ~axes);
    for (int64_t i = 0, count = array_count(&y); i < count && !turn_is_abandoned(i); i++) {
        int64_t start = array_offset(&starts, 0, starts.rank, i);
        Scalar result =
            gives_places ? find_extreme(node, &group, start) : fold(node, &group, start);
        number_write(&y, array_offset(&y, 0, y.rank, i), result);
    }
    return true;
}

static void scan_line(const Node *node, Line from, Line to, int64_t size) {
    ScalarOp op = reduction_op(node->attributes.scan.kind);
    DType dtype = from.array->dtype;
    bool adds_powers = node->attributes.scan.kind == REDUCE_LOG_SUM_EXP;
    Scalar before = number_identity(adds_powers ? SCALAR_MAX : op, dtype);
    for (int64_t step = 0; step < size; step++) {
        int64_t i = node->attributes.scan.reverse ? size - 1 - step : step;
        Scalar x = number_read(from.array, line_offset(from, i));
        Scalar after = adds_powers ? (Scalar){.f64 = log_add_exp(before.f64, x.f64)}
                                   : number_apply(op, dtype, before, x);
        number_write(to.array, line_offset(to, i),
                     node->attributes.scan.exclusive ? before : after);
        before = after;
    }
}

bool ref_scan(const RefJob *job) {
    const Node *node = job->call->node;
    const Array *x = &job->call->inputs[0];
    const Array *y = &job->call->outputs[0];
    int axis = node->attributes.scan.axis;
    for (int64_t i = 0, count = line_count(y, axis); i < count; i++) {
        scan_line(node, line_along(x, axis, i), line_along(y, axis, i), y->sizes[axis]);
    }
    return true;
}
