// RNN, GRU and LSTM. The input's share of every step is one product; the primitive does the rest.
#include "lower/ops/cell_activations.h"
#include "lower/ops/families.h"

enum { X, W, R, B, LENGTHS, INITIAL_H, INITIAL_C, PEEPHOLES };
enum { FORWARD, REVERSE, BIDIRECTIONAL };

typedef struct Layer {
    Lowering *l;
    bool batch_first;
    Sym batch;
    Sym directions;
    Sym hidden;
    Sym gates; // of all kinds, times the hidden size
} Layer;

// An input in the type that the layer computes in, which must have this shape. NULL if absent.
static Value shaped_input(Lowering *l, int index, const Shape *shape) {
    expect_shape(l, index, shape);
    return input(l, index) ? ir_reshape(l->ir, wide_input(l, index), shape) : NULL;
}

// Between the operator's layout and the primitive's, for x and the states.
static Value swap_if_batch_first(const Layer *layer, Value x) {
    return layer->batch_first ? ir_move_axis(layer->l->ir, x, 0, 1) : x;
}

static Value initial_state(const Layer *layer, int index, DType dtype) {
    const Shape *shape = SHAPE(layer->directions, layer->batch, layer->hidden);
    if (!input(layer->l, index)) {
        return filled(layer->l->ir, dtype, shape, 0);
    }
    const Shape *swapped = SHAPE(layer->batch, layer->directions, layer->hidden);
    return swap_if_batch_first(layer,
                               shaped_input(layer->l, index, layer->batch_first ? swapped : shape));
}

// The sum of the two halves of B, as one vector. A late reset keeps the candidate's second bias
// apart.
static Value input_bias(const Layer *layer, bool late_reset, Value *reset_bias) {
    Ir *ir = layer->l->ir;
    Value both = shaped_input(layer->l, B, SHAPE(layer->directions, sym_mul_int(layer->gates, 2)));
    if (!both) {
        return NULL;
    }
    Sym zero = ir_int(ir, 0);
    Value first = ir_narrow(ir, both, 1, zero, layer->gates);
    Value second = ir_narrow(ir, both, 1, layer->gates, layer->gates);
    if (late_reset) {
        Sym early = sym_sub(layer->gates, layer->hidden);
        *reset_bias = ir_narrow(ir, second, 1, early, layer->hidden);
        Value parts[] = {
            ir_narrow(ir, second, 1, zero, early),
            filled(ir, both->dtype, SHAPE(layer->directions, layer->hidden), 0),
        };
        second = ir_concat(ir, parts, COUNT_OF(parts), 1);
    }
    return merge_axes(ir, ir_add(ir, first, second), 0, 2);
}

// [time, batch, directions, gates]
static Value projected_input(const Layer *layer, Value bias) {
    Lowering *l = layer->l;
    Ir *ir = l->ir;
    Value x = swap_if_batch_first(layer, wide_input(l, X));
    Value w = shaped_input(l, W, SHAPE(layer->directions, layer->gates, ir_size(ir, x, 2)));
    Value y = ir_matmul(ir, x, ir_move_axis(ir, merge_axes(ir, w, 0, 2), 0, 1), bias);
    return ir_reshape(ir, y,
                      SHAPE(ir_size(ir, x, 0), layer->batch, layer->directions, layer->gates));
}

static Layer read_layer(Lowering *l, int directions) {
    Ir *ir = l->ir;
    expect_rank(l, X, 3, 3);
    expect_rank(l, R, 3, 3);
    Layer layer = {
        .l = l,
        .batch_first = flag_attribute(l, "layout"),
        .directions = ir_int(ir, directions),
        .hidden = find_attribute(l, "hidden_size") ? ir_int(ir, int_attribute(l, "hidden_size"))
                                                   : ir_size(ir, input(l, R), 2),
    };
    layer.batch = ir_size(ir, input(l, X), layer.batch_first ? 0 : 1);
    layer.gates = sym_mul_int(layer.hidden, cell_gate_count((Cell)l->variant));
    return layer;
}

static void lower_recurrent(Lowering *l) {
    Ir *ir = l->ir;
    int direction =
        choice_attribute(l, "direction", CHOICES("forward", "reverse", "bidirectional"));
    int directions = direction == BIDIRECTIONAL ? 2 : 1;
    Layer layer = read_layer(l, directions);
    DType dtype = dtype_widened(input(l, X)->dtype);

    Recurrent *recurrent = NEW(ir->arena, Recurrent);
    recurrent->cell = (Cell)l->variant;
    recurrent->backward[directions - 1] = direction != FORWARD;
    recurrent->late_reset = int_attribute(l, "linear_before_reset");
    recurrent->coupled_forget = int_attribute(l, "input_forget");
    recurrent->clip = float_attribute(l, "clip");
    if (find_attribute(l, "clip") && !(recurrent->clip > 0)) {
        ir_fail(ir, "clip is %g; expected a positive number", recurrent->clip);
    }
    read_cell_activations(l, dtype, directions, recurrent);

    bool is_lstm = recurrent->cell == CELL_LSTM;
    Value inputs[RECURRENT_END] = {0};
    Value r = shaped_input(l, R, SHAPE(layer.directions, layer.gates, layer.hidden));
    Value bias = input_bias(&layer, recurrent->late_reset, &inputs[RECURRENT_BIAS]);
    inputs[RECURRENT_X] = projected_input(&layer, bias);
    inputs[RECURRENT_WEIGHTS] = ir_move_axis(ir, r, 1, 2);
    inputs[RECURRENT_H] = initial_state(&layer, INITIAL_H, dtype);
    inputs[RECURRENT_C] = is_lstm ? initial_state(&layer, INITIAL_C, dtype) : NULL;
    inputs[RECURRENT_PEEPHOLES] =
        shaped_input(l, PEEPHOLES, SHAPE(layer.directions, sym_mul_int(layer.hidden, 3)));
    inputs[RECURRENT_LENGTHS] = shaped_input(l, LENGTHS, SHAPE(layer.batch));

    Value results[] = {ir->poison, ir->poison, ir->poison};
    ir_recurrent(ir, inputs, recurrent, results);
    // From [time, batch, directions, hidden], the batch moves to the front or after the directions.
    narrow_output(l, 0, ir_move_axis(ir, results[0], 1, layer.batch_first ? 0 : 2));
    for (int i = 1; i < l->output_count; i++) {
        narrow_output(l, i, swap_if_batch_first(&layer, results[i]));
    }
}

const Operator RECURRENT_OPERATORS[] = {
    {"GRU", lower_recurrent, CELL_GRU},
    {"LSTM", lower_recurrent, CELL_LSTM},
    {"RNN", lower_recurrent, CELL_RNN},
    {0},
};
