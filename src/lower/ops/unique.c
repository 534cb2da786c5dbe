// Unique: sorts the slices, and keeps each that differs from the one before.
#include "host/strings.h"
#include "lower/ops/families.h"
#include "lower/ops/host_node.h"
#include "lower/ops/repeat.h"

enum { VALUES, FIRSTS, INVERSE, COUNTS };

static Value take(Ir *ir, Value x, Value places) {
    return ir_gather(ir, x, 0, &places, 1);
}

static Value sorting_order(Ir *ir, Value vector) {
    return ir_sort(ir, vector, 0, ir_size(ir, vector, 0), false).second;
}

// The vector that has values[i] at places[i], where the places are a permutation.
static Value placed(Ir *ir, Value values, Value places) {
    return ir_scatter(ir, values, 0, &places, 1, values, NULL);
}

// A stable sort by each column, from the last to the first, sorts the rows.
static Value row_order(Ir *ir, Value rows) {
    enum { ORDER, COLUMNS, OPERAND_COUNT };
    Sym width = ir_size(ir, rows, 1);
    if (sym_is(width, 1)) {
        return sorting_order(ir, ir_squeeze(ir, rows, 1));
    }
    Value operands[OPERAND_COUNT] = {ir_iota(ir, ir_size(ir, rows, 0)), rows};
    if (sym_is(width, 0)) {
        return operands[ORDER];
    }
    Sym turns = unless_none(ir, width, ir_size(ir, rows, 0));
    Repeat loop = repeat_begin(ir, turns, operands, OPERAND_COUNT, 1);
    Value order = loop.inputs[ORDER];
    Value indices[] = {order, ir_sub(ir, ir_scalar_like(ir, loop.turn, -1), loop.turn)};
    Value keys = ir_gather(ir, loop.inputs[COLUMNS], 0, indices, COUNT_OF(indices));
    order = take(ir, order, sorting_order(ir, keys));
    return repeat_end(ir, &loop, &order, 1)[ORDER];
}

// Whether each of the sorted rows is the first of its kind. All NaNs are alike.
static Value is_new_row(Ir *ir, Value sorted) {
    Value places = ir_iota(ir, ir_size(ir, sorted, 0));
    Value previous = take(ir, sorted, at_least(ir, plus(ir, places, -1), 0));
    Value same = ir_binary(ir, SCALAR_EQUAL, sorted, previous);
    if (dtype_is_float(sorted->dtype)) {
        Value both_nan = ir_binary(ir, SCALAR_AND, ir_unary(ir, SCALAR_IS_NAN, sorted),
                                   ir_unary(ir, SCALAR_IS_NAN, previous));
        same = ir_binary(ir, SCALAR_OR, same, both_nan);
    }
    Value all_same = ir_squeeze(ir, ir_reduce(ir, same, REDUCE_MIN, axis_range(1, 2).set), 1);
    return ir_binary(ir, SCALAR_OR, ir_not(ir, all_same), is_equal_to(ir, places, 0));
}

static void lower_unique(Lowering *l) {
    static const ScalarOp ADD = SCALAR_ADD;
    Ir *ir = l->ir;
    Value x = input(l, 0);
    x = find_attribute(l, "axis") ? x : flattened(ir, x);
    int axis = axis_attribute(l, x->shape.rank);
    Value rows = merge_axes(ir, ir_move_axis(ir, x, axis, 0), 1, x->shape.rank);
    if (x->dtype == TALLOW_STRING) {
        HostOperation ranking = {"rank strings", host_rank_strings, NULL};
        rows = host_value(ir, ranking, &rows, 1, TALLOW_INT64, &rows->shape);
    }
    Value order = row_order(ir, rows);
    Value is_new = is_new_row(ir, take(ir, rows, order));
    Value kinds = ir_scan(ir, ir_cast(ir, is_new, TALLOW_INT64), REDUCE_SUM, 0, false, false);
    Value inverse = placed(ir, plus(ir, kinds, -1), order);
    Value firsts = take(ir, order, ir_compact(ir, is_new));
    if (!flag_attribute(l, "sorted")) {
        Value appearance = sorting_order(ir, firsts);
        inverse = take(ir, placed(ir, ir_iota(ir, ir_size(ir, firsts, 0)), appearance), inverse);
        firsts = take(ir, firsts, appearance);
    }
    output(l, VALUES, ir_gather(ir, x, axis, &firsts, 1));
    output(l, FIRSTS, firsts);
    output(l, INVERSE, inverse);
    output(l, COUNTS,
           ir_scatter(ir, filled(ir, TALLOW_INT64, &firsts->shape, 0), 0, &inverse, 1,
                      filled(ir, TALLOW_INT64, &inverse->shape, 1), &ADD));
}

const Operator UNIQUE_OPERATORS[] = {
    {"Unique", lower_unique, 0},
    {0},
};
