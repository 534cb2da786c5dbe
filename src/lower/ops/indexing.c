// Operators that read or write elements by index, and those that find indices.
#include <inttypes.h>

#include "ir/layout.h"
#include "lower/ops/families.h"

// One index tensor for each of some neighbouring axes.
typedef struct Indices {
    int count;
    Value items[MAX_RANK];
} Indices;

// `indices` along the node's axis, and each element's own position along the others.
static Indices element_indices(Lowering *l) {
    Ir *ir = l->ir;
    Value given = input(l, 1);
    int rank = input(l, 0)->shape.rank;
    int chosen = axis_attribute(l, rank);
    expect_rank(l, 1, rank, rank);
    Indices indices = {.count = rank};
    for (int axis = 0; axis < rank; axis++) {
        indices.items[axis] =
            axis == chosen ? given
                           : ir_cast(ir, positions_along(ir, &given->shape, axis), given->dtype);
    }
    return indices;
}

// The last axis of `indices` holds coordinates. They follow `batch_rank` axes that it shares.
static Indices tuple_indices(Lowering *l, int64_t batch_rank) {
    Ir *ir = l->ir;
    Value x = input(l, 0);
    Value tuples = input(l, 1);
    int64_t length = ir_decide(ir, ir_size(ir, tuples, -1));
    if (batch_rank < 0 || batch_rank >= tuples->shape.rank) {
        ir_fail(ir, "batch_dims is %" PRId64 "; expected less than the rank of indices",
                batch_rank);
    } else if (length < 1 || length > x->shape.rank - batch_rank) {
        ir_fail(ir, "each index has %" PRId64 " coordinates; expected 1 to %" PRId64, length,
                x->shape.rank - batch_rank);
    }
    if (ir->stopped) {
        return (Indices){.count = 1, .items = {ir->poison}};
    }
    Shape rows = tuples->shape;
    rows.rank--;
    Indices indices = {0};
    for (int axis = 0; axis < batch_rank; axis++) {
        ir_require_equal(ir, x->shape.sizes[axis], rows.sizes[axis], "batch sizes differ");
        indices.items[indices.count++] =
            ir_cast(ir, positions_along(ir, &rows, axis), tuples->dtype);
    }
    for (int i = 0; i < length; i++) {
        indices.items[indices.count++] = ir_pick(ir, tuples, rows.rank, ir_int(ir, i));
    }
    return indices;
}

static void lower_gather(Lowering *l) {
    Value x = input(l, 0);
    Value indices = input(l, 1);
    output(l, 0, ir_gather(l->ir, x, axis_attribute(l, x->shape.rank), &indices, 1));
}

static void lower_gather_elements(Lowering *l) {
    Indices indices = element_indices(l);
    output(l, 0, ir_gather(l->ir, input(l, 0), 0, indices.items, indices.count));
}

static void lower_gather_nd(Lowering *l) {
    Indices indices = tuple_indices(l, int_attribute(l, "batch_dims"));
    output(l, 0, ir_gather(l->ir, input(l, 0), 0, indices.items, indices.count));
}

static Value scatter_sum(Ir *ir, Value x, const Indices *indices, Value updates) {
    static const ScalarOp ADD = SCALAR_ADD;
    return ir_scatter(ir, x, 0, indices->items, indices->count, updates, &ADD);
}

// The mean of each element and its updates. Integers round down.
static Value scatter_mean(Ir *ir, Value x, const Indices *indices, Value updates) {
    bool is_float = dtype_is_float(x->dtype);
    DType integers = x->dtype == TALLOW_UINT64 ? TALLOW_UINT64 : TALLOW_INT64;
    DType dtype = is_float ? TALLOW_FLOAT64 : integers;
    Value counts = scatter_sum(ir, filled(ir, dtype, &x->shape, 1), indices,
                               filled(ir, dtype, &updates->shape, 1));
    Value sums = scatter_sum(ir, ir_cast(ir, x, dtype), indices, ir_cast(ir, updates, dtype));
    if (!is_float) {
        sums = ir_sub(ir, sums, ir_binary(ir, SCALAR_MOD, sums, counts));
    }
    return ir_cast(ir, ir_div(ir, sums, counts), x->dtype);
}

static Value scatter(Lowering *l, Value x, Indices indices) {
    static const ScalarOp COMBINES[] = {SCALAR_ADD, SCALAR_MUL, SCALAR_MAX, SCALAR_MIN};
    int choice =
        choice_attribute(l, "reduction", CHOICES("none", "add", "mul", "max", "min", "mean"));
    if (choice > COUNT_OF(COMBINES)) {
        return scatter_mean(l->ir, x, &indices, input(l, 2));
    }
    return ir_scatter(l->ir, x, 0, indices.items, indices.count, input(l, 2),
                      choice == 0 ? NULL : &COMBINES[choice - 1]);
}

static void lower_scatter_elements(Lowering *l) {
    output(l, 0, scatter(l, input(l, 0), element_indices(l)));
}

static void lower_scatter_nd(Lowering *l) {
    Ir *ir = l->ir;
    Value x = input(l, 0);
    if (!sym_is(ir_size(ir, input(l, 1), -1), 0)) {
        output(l, 0, scatter(l, x, tuple_indices(l, 0)));
        return;
    }
    // An index with no coordinates names the whole tensor.
    Shape rows = input(l, 1)->shape;
    rows.rank--;
    Indices zeros = {.count = 1, .items = {filled(ir, TALLOW_INT64, &rows, 0)}};
    output(l, 0, ir_squeeze(ir, scatter(l, ir_unsqueeze(ir, x, 0), zeros), 0));
}

static void lower_one_hot(Lowering *l) {
    Ir *ir = l->ir;
    Value values = input(l, 2);
    expect_rank(l, 2, 1, 1);
    ir_require_equal(ir, ir_size(ir, values, 0), ir_int(ir, 2), "values must be an off and an on");
    Sym depth = integer_of(l, scalar_input(l, 1));
    ir_require(ir, sym_less_equal(ir_int(ir, 0), depth), "depth is negative", depth, NULL);

    int axis = axis_attribute(l, input(l, 0)->shape.rank + 1);
    Value index = ir_unsqueeze(ir, ir_cast(ir, input(l, 0), TALLOW_INT64), axis);
    Value wrapped = ir_add(ir, index, ir_dim(ir, TALLOW_INT64, depth));
    index = ir_select(ir, is_less(ir, index, ir_scalar_like(ir, index, 0)), wrapped, index);
    Value classes = append_axes(ir, ir_iota(ir, depth), index->shape.rank - axis);
    Value off = ir_pick(ir, values, 0, ir_int(ir, 0));
    Value on = ir_pick(ir, values, 0, ir_int(ir, 1));
    output(l, 0, ir_select(ir, ir_binary(ir, SCALAR_EQUAL, index, classes), on, off));
}

static void lower_non_zero(Lowering *l) {
    Ir *ir = l->ir;
    Value x = input(l, 0);
    int rank = x->shape.rank;
    Value places = ir_compact(ir, flattened(ir, ir_cast(ir, x, TALLOW_BOOL)));
    Sym spans[MAX_RANK];
    for (int axis = 0; axis < rank; axis++) {
        spans[axis] = shape_span(ir->syms, &x->shape, axis + 1, rank);
    }
    const Shape *column = SHAPE(ir_int(ir, rank), ir_int(ir, 1));
    Value rows = ir_div(ir, places, ir_dims(ir, TALLOW_INT64, column, spans));
    output(l, 0,
           ir_binary(ir, SCALAR_MOD, rows, ir_dims(ir, TALLOW_INT64, column, x->shape.sizes)));
}

static void lower_compress(Lowering *l) {
    Ir *ir = l->ir;
    Value x = find_attribute(l, "axis") ? input(l, 0) : flattened(ir, input(l, 0));
    expect_rank(l, 1, 1, 1);
    Value places = ir_compact(ir, input(l, 1));
    output(l, 0, ir_gather(ir, x, axis_attribute(l, x->shape.rank), &places, 1));
}

static void lower_reverse_sequence(Lowering *l) {
    Ir *ir = l->ir;
    Value x = input(l, 0);
    int64_t time_axis = int_attribute(l, "time_axis");
    if ((time_axis != 0 && time_axis != 1) || int_attribute(l, "batch_axis") != 1 - time_axis) {
        ir_fail(ir, "time_axis and batch_axis must be 0 and 1, in either order");
    }
    if (!expect_rank(l, 0, 2, MAX_RANK) || !expect_rank(l, 1, 1, 1)) {
        return;
    }
    int batch_axis = (int)(1 - time_axis);
    ir_require_equal(ir, x->shape.sizes[batch_axis], ir_size(ir, input(l, 1), 0),
                     "batch sizes differ");
    const Shape *plane = SHAPE(x->shape.sizes[0], x->shape.sizes[1]);
    Value indices[] = {positions_along(ir, plane, 0), positions_along(ir, plane, 1)};
    Value lengths = append_axes(ir, input(l, 1), 2 - batch_axis);
    Value time = indices[time_axis];
    Value mirrored = ir_sub(ir, plus(ir, lengths, -1), time);
    time = ir_select(ir, is_less(ir, time, lengths), mirrored, time);
    // A negative length is made a place out of range, as one that is too great gives.
    Value beyond = ir_dim(ir, TALLOW_INT64, x->shape.sizes[time_axis]);
    Value is_negative = is_less(ir, lengths, ir_scalar_like(ir, lengths, 0));
    indices[time_axis] = ir_select(ir, is_negative, beyond, time);
    output(l, 0, ir_gather(ir, x, 0, indices, COUNT_OF(indices)));
}

const Operator INDEXING_OPERATORS[] = {
    {"Compress", lower_compress, 0},
    {"Gather", lower_gather, 0},
    {"GatherElements", lower_gather_elements, 0},
    {"GatherND", lower_gather_nd, 0},
    {"NonZero", lower_non_zero, 0},
    {"OneHot", lower_one_hot, 0},
    {"ReverseSequence", lower_reverse_sequence, 0},
    {"Scatter", lower_scatter_elements, 0},
    {"ScatterElements", lower_scatter_elements, 0},
    {"ScatterND", lower_scatter_nd, 0},
    {0},
};
