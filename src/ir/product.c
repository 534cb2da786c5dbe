// Nodes built on matrix products: matmul, attention and recurrent cells.
#include "ir/internal.h"
#include "ir/quantized.h"

enum { MATRIX_RANK = 2 };

static bool require_matrix(Ir *ir, Value x) {
    if (x->shape.rank < MATRIX_RANK) {
        ir_fail(ir, "a matrix must have rank 2 or more, not %d", x->shape.rank);
    }
    return !ir->stopped;
}

static Shape leading_axes(Value x) {
    Shape shape = x->shape;
    shape.rank -= MATRIX_RANK;
    return shape;
}

static Shape with_matrix(Ir *ir, Shape leading, Sym rows, Sym columns) {
    ir_append_size(ir, &leading, rows);
    ir_append_size(ir, &leading, columns);
    return leading;
}

static Value adopt_leading_sizes(Ir *ir, Value x, const Shape *leading) {
    Shape shape = with_matrix(ir, *leading, ir_size(ir, x, -2), ir_size(ir, x, -1));
    return ir_adopt_sizes(ir, x, &shape);
}

// `terms` is NULL unless the product is of 8-bit operands.
static Value add_matmul(Ir *ir, Value a, Value b, Value bias, const IntegerTerms *terms) {
    if (HALTS(ir, a, b, bias) || !require_matrix(ir, a) || !require_matrix(ir, b) ||
        (!terms && !ir_require_same_type(ir, a, b)) || !ir_require_same_type(ir, a, bias)) {
        return ir->poison;
    }
    ir_require_equal(ir, ir_size(ir, a, -1), ir_size(ir, b, -2), "inner sizes differ");
    Sym columns = ir_size(ir, b, -1);
    ir_require_shape(ir, bias, &(Shape){1, {columns}}, "the bias");
    Shape a_leading = leading_axes(a);
    Shape b_leading = leading_axes(b);
    Shape leading = ir_broadcast_shapes(ir, &a_leading, &b_leading);
    Shape shape = with_matrix(ir, leading, ir_size(ir, a, -2), columns);
    Value inputs[EPILOGUE_END] = {[EPILOGUE_BIAS] = bias};
    inputs[0] = adopt_leading_sizes(ir, a, &leading);
    inputs[1] = adopt_leading_sizes(ir, b, &leading);
    NodeSpec spec = {PRIMITIVE_MATMUL, .inputs = inputs, .input_count = EPILOGUE_END};
    return terms ? ir_add_integer_product(ir, spec, &shape, terms)
                 : ir_add_widened(ir, spec, &shape);
}

Value ir_matmul(Ir *ir, Value a, Value b, Value bias) {
    return add_matmul(ir, a, b, bias, NULL);
}

Value ir_integer_matmul(Ir *ir, Value a, Value b, const IntegerTerms *terms) {
    return add_matmul(ir, a, b, NULL, terms);
}

static bool require_alike(Ir *ir, Value q, Value x, const char *role) {
    return ir_require_same_type(ir, q, x) && ir_require_rank(ir, x, q->shape.rank, role);
}

Value ir_attention(Ir *ir, Value q, Value k, Value v, Value mask, double scale, bool zeroes_nan) {
    if (HALTS(ir, q, k, v, mask) || !ir_require_float(ir, q) || !require_matrix(ir, q)) {
        return ir->poison;
    }
    if (!require_alike(ir, q, k, "the key") || !require_alike(ir, q, v, "the value") ||
        (mask && !require_alike(ir, q, mask, "the mask"))) {
        return ir->poison;
    }
    ir_require_equal(ir, ir_size(ir, q, -1), ir_size(ir, k, -1),
                     "the head sizes of the query and key differ");
    Sym keys = ir_require_equal(ir, ir_size(ir, k, -2), ir_size(ir, v, -2),
                                "the lengths of the key and value differ");
    Shape leading = leading_axes(q);
    Shape k_leading = leading_axes(k);
    Shape v_leading = leading_axes(v);
    ir_require_broadcast(ir, &k_leading, &leading);
    ir_require_broadcast(ir, &v_leading, &leading);
    if (mask) {
        Shape scores = with_matrix(ir, leading, ir_size(ir, q, -2), keys);
        ir_require_broadcast(ir, &mask->shape, &scores);
    }
    Attributes attributes;
    attributes_clear(&attributes);
    attributes.attention.scale = scale;
    attributes.attention.zeroes_nan = zeroes_nan;
    Shape shape = with_matrix(ir, leading, ir_size(ir, q, -2), ir_size(ir, v, -1));
    const Value inputs[] = {q, k, v, mask};
    NodeSpec spec = {PRIMITIVE_ATTENTION, inputs, COUNT_OF(inputs), .attributes = &attributes};
    return ir_add_widened(ir, spec, &shape);
}

// ---- Recurrent cells ----

enum { SEQUENCE_RANK = 4, STATE_RANK = 3, PEEPHOLE_COUNT = 3, MAX_RECURRENT_OUTPUTS = 3 };

// Returns the shape of y, and stores that of a state.
static Shape require_recurrent_shapes(Ir *ir, const Value *inputs, Cell cell, Shape *state) {
    Value x = inputs[RECURRENT_X];
    Value weights = inputs[RECURRENT_WEIGHTS];
    ir_require_rank(ir, x, SEQUENCE_RANK, "the input");
    ir_require_rank(ir, weights, STATE_RANK, "the recurrence weights");
    Sym batch = ir_size(ir, x, 1);
    Sym directions = ir_size(ir, x, 2);
    Sym hidden = ir_size(ir, weights, 1);
    Sym width = sym_mul_int(hidden, cell_gate_count(cell));
    ir_require(ir, sym_less_equal(directions, ir_int(ir, MAX_DIRECTIONS)),
               "there are too many directions", directions, NULL);
    ir_require_equal(ir, ir_size(ir, x, -1), width,
                     "the input weights have a number of rows that does not suit the hidden size");
    ir_require_shape(ir, weights, &(Shape){STATE_RANK, {directions, hidden, width}},
                     "the recurrence weights");
    *state = (Shape){STATE_RANK, {directions, batch, hidden}};
    ir_require_shape(ir, inputs[RECURRENT_H], state, "the initial hidden state");
    ir_require_shape(ir, inputs[RECURRENT_C], state, "the initial cell state");
    ir_require_shape(ir, inputs[RECURRENT_BIAS], &(Shape){2, {directions, hidden}}, "the bias");
    Shape peepholes = {2, {directions, sym_mul_int(hidden, PEEPHOLE_COUNT)}};
    ir_require_shape(ir, inputs[RECURRENT_PEEPHOLES], &peepholes, "the peephole weights");
    ir_require_shape(ir, inputs[RECURRENT_LENGTHS], &(Shape){1, {batch}}, "the sequence lengths");
    return (Shape){SEQUENCE_RANK, {ir_size(ir, x, 0), batch, directions, hidden}};
}

static void copy_recurrent(const Recurrent *from, Recurrent *to) {
    to->cell = from->cell;
    to->late_reset = from->late_reset;
    to->coupled_forget = from->coupled_forget;
    to->clip = from->clip;
    for (int direction = 0; direction < MAX_DIRECTIONS; direction++) {
        to->backward[direction] = from->backward[direction];
        for (int i = 0; i < MAX_CELL_ACTIVATIONS; i++) {
            to->activations[direction][i] = from->activations[direction][i];
        }
    }
}

void ir_recurrent(Ir *ir, const Value *inputs, const Recurrent *recurrent, Value *outputs) {
    int output_count = recurrent->cell == CELL_LSTM ? MAX_RECURRENT_OUTPUTS : 2;
    Value x = inputs[RECURRENT_X];
    if (ir_halts(ir, inputs, RECURRENT_END) || !ir_require_float(ir, x)) {
        ir_poison_all(ir, outputs, output_count);
        return;
    }
    Shape state;
    Shape sequence = require_recurrent_shapes(ir, inputs, recurrent->cell, &state);
    Value wide[RECURRENT_END] = {0};
    for (int i = 0; i < RECURRENT_LENGTHS; i++) {
        ir_require_same_type(ir, x, inputs[i]);
        wide[i] = ir_widen(ir, inputs[i]);
    }
    if (inputs[RECURRENT_LENGTHS]) {
        wide[RECURRENT_LENGTHS] = ir_cast(ir, inputs[RECURRENT_LENGTHS], TALLOW_INT32);
    }
    Attributes attributes;
    attributes_clear(&attributes);
    copy_recurrent(recurrent, &attributes.recurrent);
    DType dtype = dtype_widened(x->dtype);
    const OutputType types[] = {{dtype, sequence}, {dtype, state}, {dtype, state}};
    NodeSpec spec = {PRIMITIVE_RECURRENT,
                     wide,
                     RECURRENT_END,
                     .outputs = types,
                     .output_count = output_count,
                     .attributes = &attributes};
    ir_add_node(ir, &spec, outputs);
    for (int i = 0; i < output_count; i++) {
        outputs[i] = ir_cast(ir, outputs[i], x->dtype);
    }
}
