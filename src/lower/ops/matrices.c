// Operators on stacks of matrices that take a loop.
#include "ir/layout.h"
#include "lower/ops/families.h"
#include "lower/ops/repeat.h"

enum { STACK, ROW, COLUMN };

// Swaps the row with the greatest pivot into place, and gives which that was, as [stack, 1].
static Value swap_in_pivot(Ir *ir, Value *matrices, Value turn) {
    Value rows = ir_iota(ir, ir_size(ir, *matrices, ROW));
    Value sizes = ir_unary(ir, SCALAR_ABS, ir_gather(ir, *matrices, COLUMN, &turn, 1));
    sizes = ir_select(ir, is_less(ir, rows, turn), ir_scalar_like(ir, sizes, -1), sizes);
    Value best = ir_arg_reduce(ir, sizes, REDUCE_ARGMAX, ROW, false);
    Value order = ir_select(ir, ir_binary(ir, SCALAR_EQUAL, rows, best), turn, rows);
    order = ir_select(ir, ir_binary(ir, SCALAR_EQUAL, rows, turn), best, order);
    Value indices[] = {positions_along(ir, &order->shape, STACK), order};
    *matrices = ir_gather(ir, *matrices, STACK, indices, COUNT_OF(indices));
    return best;
}

// Gaussian elimination, a column in each turn. The determinant is the product of the pivots.
static void lower_det(Lowering *l) {
    enum { MATRICES, PRODUCTS, STATE_COUNT };
    Ir *ir = l->ir;
    if (!expect_rank(l, 0, 2, MAX_RANK)) {
        return;
    }
    Value x = ir_cast(ir, input(l, 0), TALLOW_FLOAT64);
    Shape leading = input(l, 0)->shape;
    leading.rank -= 2;
    Sym size =
        ir_require_equal(ir, ir_size(ir, x, -2), ir_size(ir, x, -1), "a matrix is not square");
    Sym count = shape_count(ir->syms, &leading);
    if (sym_is(size, 0)) {
        output(l, 0, filled(ir, input(l, 0)->dtype, &leading, 1));
        return;
    }
    Value state[STATE_COUNT] = {
        [MATRICES] = ir_reshape(ir, x, SHAPE(count, size, size)),
        [PRODUCTS] = filled(ir, TALLOW_FLOAT64, SHAPE(count, ir_int(ir, 1)), 1),
    };
    Repeat loop = repeat_begin(ir, unless_none(ir, size, count), state, STATE_COUNT, STATE_COUNT);
    Value matrices = loop.inputs[MATRICES];
    Value stayed = ir_binary(ir, SCALAR_EQUAL, swap_in_pivot(ir, &matrices, loop.turn), loop.turn);
    Value row = ir_gather(ir, matrices, ROW, &loop.turn, 1);
    Value column = ir_gather(ir, matrices, COLUMN, &loop.turn, 1);
    Value pivot = ir_unsqueeze(ir, ir_gather(ir, row, -1, &loop.turn, 1), -1);
    Value factors = ir_select(ir, is_equal_to(ir, pivot, 0), pivot, ir_div(ir, column, pivot));
    Value multiples = ir_mul(ir, ir_unsqueeze(ir, factors, COLUMN), ir_unsqueeze(ir, row, ROW));
    state[MATRICES] = ir_sub(ir, matrices, multiples);
    state[PRODUCTS] =
        ir_mul(ir, loop.inputs[PRODUCTS], ir_select(ir, stayed, pivot, times(ir, pivot, -1)));
    Value products = repeat_end(ir, &loop, state, STATE_COUNT)[PRODUCTS];
    narrow_output(l, 0, ir_reshape(ir, products, &leading));
}

// The numbers below `limit` that occur in a vector, in order.
static Value numbers_used(Ir *ir, Value numbers, Sym limit) {
    Value marks = ir_scatter(ir, filled(ir, TALLOW_BOOL, SHAPE(limit), 0), 0, &numbers, 1,
                             filled(ir, TALLOW_BOOL, &numbers->shape, 1), NULL);
    return ir_compact(ir, marks);
}

// Each group that is chosen at all takes a turn, and multiplies all its rows at once.
static void lower_grouped_matmul(Lowering *l) {
    enum { TOKENS, WEIGHTS, CHOSEN, BIAS };
    enum { RESULT, USED, FIRST_INPUT };
    Ir *ir = l->ir;
    if (!expect_rank(l, TOKENS, 2, 2) || !expect_rank(l, WEIGHTS, 3, 3) ||
        !expect_rank(l, CHOSEN, 2, 2)) {
        return;
    }
    bool is_transposed = int_attribute(l, "transB") != 0;
    Value weights = input(l, WEIGHTS);
    Sym groups = ir_size(ir, weights, STACK);
    Sym token_count = ir_size(ir, input(l, CHOSEN), 0);
    Sym choices = ir_size(ir, input(l, CHOSEN), 1);
    Sym width = ir_size(ir, weights, is_transposed ? ROW : COLUMN);
    expect_shape(l, TOKENS, SHAPE(token_count, ir_size(ir, weights, is_transposed ? COLUMN : ROW)));
    expect_shape(l, BIAS, SHAPE(groups, width));
    Value chosen = merge_axes(ir, ir_cast(ir, input(l, CHOSEN), TALLOW_INT64), 0, 2);
    Value operands[] = {
        [RESULT] = filled(ir, input(l, TOKENS)->dtype, SHAPE(ir_size(ir, chosen, 0), width), 0),
        [USED] = numbers_used(ir, chosen, groups),
        [FIRST_INPUT + TOKENS] = input(l, TOKENS),
        [FIRST_INPUT + WEIGHTS] = weights,
        [FIRST_INPUT + CHOSEN] = chosen,
        [FIRST_INPUT + BIAS] = input(l, BIAS),
    };

    Repeat loop = repeat_begin(ir, ir_size(ir, operands[USED], 0), operands, COUNT_OF(operands), 1);
    const Value *inputs = loop.inputs + FIRST_INPUT;
    Value group = repeat_element(ir, &loop, USED);
    Value rows = ir_compact(ir, ir_binary(ir, SCALAR_EQUAL, inputs[CHOSEN], group));
    Value tokens = ir_div(ir, rows, ir_dim(ir, TALLOW_INT64, choices));
    Value matrix = ir_gather(ir, inputs[WEIGHTS], STACK, &group, 1);
    Value products = ir_matmul(ir, ir_gather(ir, inputs[TOKENS], 0, &tokens, 1),
                               is_transposed ? ir_move_axis(ir, matrix, 0, 1) : matrix,
                               inputs[BIAS] ? ir_gather(ir, inputs[BIAS], 0, &group, 1) : NULL);
    Value result = ir_scatter(ir, loop.inputs[RESULT], 0, &rows, 1, products, NULL);
    result = repeat_end(ir, &loop, &result, 1)[RESULT];
    output(l, 0, ir_reshape(ir, result, SHAPE(token_count, choices, width)));
}

const Operator MATRICES_OPERATORS[] = {
    {"Det", lower_det, 0},
    {"GroupedMatMul", lower_grouped_matmul, 0},
    {0},
};
