// Part of the "simplify" pass: a product of one-hot rows and a table is a look-up in the table.
#include <math.h>

#include "ir/layout.h"
#include "opt/match.h"
#include "opt/passes.h"

enum { MAX_TABLE_ELEMENTS = 1 << 20 }; // it is read, and copied with one more row

// The truth that x has as 1 or 0, or NULL.
static Value truth_under(Value x) {
    bool converts = single_op(x) == SCALAR_CAST && operand(x, 0)->dtype == TALLOW_BOOL;
    bool selects = single_op(x) == SCALAR_SELECT && is_uniform(operand(x, 1), 1) &&
                   is_uniform(operand(x, 2), 0);
    return (converts || selects) && shape_equal(&operand(x, 0)->shape, &x->shape) ? operand(x, 0)
                                                                                  : NULL;
}

// Whether x is the constant 0, 1, 2 and so on, along its last axis alone.
static bool is_counting(Value x, int64_t count) {
    Array array;
    if (x->shape.rank == 0 || !sym_is(x->shape.sizes[x->shape.rank - 1], count) ||
        !ir_constant_array(x, &array) || array_count(&array) != count) {
        return false;
    }
    for (int64_t i = 0; i < count; i++) {
        if (dtype_get_int(x->dtype, array.data, i * array.strides[array.rank - 1]) != i) {
            return false;
        }
    }
    return true;
}

// The integers that x is the one-hot form of, with a last axis of size 1; or NULL.
static Value match_one_hot(Value x, int64_t count) {
    Value truth = truth_under(x);
    for (int side = 0; truth && single_op(truth) == SCALAR_EQUAL && side < 2; side++) {
        Value index = operand(truth, side);
        int rank = index->shape.rank;
        if ((index->dtype == TALLOW_INT32 || index->dtype == TALLOW_INT64) &&
            rank == x->shape.rank && sym_is(index->shape.sizes[rank - 1], 1) &&
            is_counting(operand(truth, 1 - side), count)) {
            return index;
        }
    }
    return NULL;
}

// Zero times anything else would be NaN.
static bool is_finite(const Array *table) {
    for (int64_t row = 0; row < table->sizes[0]; row++) {
        const float *elements = array_at(table, row * table->strides[0]);
        for (int64_t column = 0; column < table->sizes[1]; column++) {
            if (!isfinite(elements[column * table->strides[1]])) {
                return false;
            }
        }
    }
    return true;
}

// An index that is out of range has a row of zeros.
static Value look_up(Ir *ir, Value table, Value index, int64_t count) {
    Shape row = {2, {ir_int(ir, 1), ir_size(ir, table, 1)}};
    const Value parts[] = {table, ir_expand(ir, ir_scalar_like(ir, table, 0), &row)};
    Value beyond = ir_scalar_int(ir, index->dtype, count);
    Value is_negative = ir_binary(ir, SCALAR_LESS, index, ir_scalar_like(ir, index, 0));
    index = ir_squeeze(ir, ir_select(ir, is_negative, beyond, ir_min(ir, index, beyond)), -1);
    return ir_gather(ir, ir_concat(ir, parts, COUNT_OF(parts), 0), 0, &index, 1);
}

bool one_hot_rule(Rewriter *r, const Node *node) {
    Value table = rewriter_value(r, node->inputs[1]);
    Array array;
    int64_t offset = 0;
    if (table->dtype != TALLOW_FLOAT32 || table->shape.rank != 2 ||
        !ir_constant_layout(table, &array, &offset) || array.sizes[0] == 0 ||
        array_count(&array) > MAX_TABLE_ELEMENTS) {
        return false;
    }
    Value index = match_one_hot(node->inputs[0], array.sizes[0]);
    if (!index || !ir_constant_array(table, &array) || !is_finite(&array)) {
        return false;
    }
    // No pass has filled the rest of the epilogue yet.
    Value bias = rewriter_value(r, node->inputs[EPILOGUE_BIAS]);
    Value rows = look_up(r->ir, table, rewriter_value(r, index), array.sizes[0]);
    return rewriter_replace(r, node, bias ? ir_add(r->ir, rows, bias) : rows);
}
