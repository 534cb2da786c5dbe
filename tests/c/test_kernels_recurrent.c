// The CPU's RNN, GRU and LSTM, against the reference.
#include <math.h>

#include "support/compare.h"
#include "support/testing.h"

typedef struct Dimensions {
    int64_t steps;
    int64_t batch;
    int64_t directions;
    int64_t hidden;
} Dimensions;

typedef struct Settings {
    Cell cell;
    Dimensions dimensions;
    bool has_options; // every optional operand and attribute, and weights that are not constant
} Settings;

static const Program *activation(Ir *ir, ScalarOp op) {
    const Instruction code[] = {{.op = SCALAR_LOAD, .dtype = TALLOW_FLOAT32},
                                {.op = op, .dtype = TALLOW_FLOAT32}};
    return ir_program(ir, code, COUNT_OF(code));
}

static Recurrent describe(Ir *ir, const Settings *settings) {
    Recurrent recurrent = {.cell = settings->cell,
                           .backward = {false, true},
                           .late_reset = settings->has_options && settings->cell == CELL_GRU,
                           .coupled_forget = settings->dimensions.hidden == 1,
                           .clip = settings->has_options ? 0.9F : 0};
    for (int direction = 0; direction < settings->dimensions.directions; direction++) {
        recurrent.activations[direction][0] = activation(ir, SCALAR_SIGMOID);
        recurrent.activations[direction][1] = activation(ir, SCALAR_TANH);
        recurrent.activations[direction][2] = activation(ir, direction ? SCALAR_ATAN : SCALAR_TANH);
    }
    return recurrent;
}

static void add_options(Trial *trial, const Settings *settings, Value *inputs) {
    Dimensions d = settings->dimensions;
    if (settings->cell == CELL_GRU) {
        inputs[RECURRENT_BIAS] = trial_weights(trial, SIZES(d.directions, d.hidden));
    }
    if (settings->cell == CELL_LSTM) {
        inputs[RECURRENT_PEEPHOLES] = trial_weights(trial, SIZES(d.directions, 3 * d.hidden));
    }
    inputs[RECURRENT_LENGTHS] = trial_input(trial, TALLOW_INT32, SIZES(d.batch));
    int32_t *lengths = trial_data(trial, inputs[RECURRENT_LENGTHS]);
    for (int64_t row = 0; row < d.batch; row++) {
        lengths[row] = (int32_t)(d.steps - row % (d.steps + 1));
    }
    if (d.batch > 1) {
        *(float *)trial_data(trial, inputs[RECURRENT_H]) = NAN;
    }
}

static void build(Trial *trial, Ir *ir, const void *context) {
    const Settings *settings = context;
    Dimensions d = settings->dimensions;
    int64_t columns = cell_gate_count(settings->cell) * d.hidden;
    Value inputs[RECURRENT_END] = {0};
    inputs[RECURRENT_X] =
        trial_strided_input(trial, SIZES(d.steps, d.batch, d.directions, columns));
    inputs[RECURRENT_H] =
        trial_input(trial, TALLOW_FLOAT32, SIZES(d.directions, d.batch, d.hidden));
    if (settings->cell == CELL_LSTM) {
        inputs[RECURRENT_C] = trial_strided_input(trial, SIZES(d.directions, d.batch, d.hidden));
    }
    if (settings->has_options) {
        inputs[RECURRENT_WEIGHTS] =
            trial_strided_input(trial, SIZES(d.directions, d.hidden, columns));
        add_options(trial, settings, inputs);
    } else {
        Value weights = trial_weights(trial, SIZES(d.directions, columns, d.hidden));
        inputs[RECURRENT_WEIGHTS] = ir_move_axis(ir, weights, 1, 2);
    }
    Recurrent recurrent = describe(ir, settings);
    Value outputs[3];
    ir_recurrent(ir, inputs, &recurrent, outputs);
    trial_strided_output(trial, outputs[0]);
    trial_output(trial, outputs[1]);
    if (settings->cell == CELL_LSTM) {
        trial_output(trial, outputs[2]);
    }
}

static void cells_of_odd_sizes(void **state) {
    (void)state;
    static const Dimensions cases[] = {
        {3, 1, 1, 1}, {0, 2, 1, 4}, {4, 5, 2, 19}, {3, 27, 1, 37}, {3, 3, 2, 64}};
    for (int i = 0; i < COUNT_OF(cases); i++) {
        for (Cell cell = CELL_RNN; cell <= CELL_LSTM; cell++) {
            compare_kernels(build, &(Settings){cell, cases[i], false}, ON_BOTH("recurrent"), 1e-5);
            compare_kernels(build, &(Settings){cell, cases[i], true}, ON_BOTH("recurrent"), 1e-5);
        }
    }
}

static void threads_share_one_wide_sequence(void **state) {
    (void)state;
    compare_kernels(build, &(Settings){CELL_GRU, {2, 1, 1, 301}, false}, ON_BOTH("recurrent"),
                    1e-4);
    compare_kernels(build, &(Settings){CELL_LSTM, {2, 1, 1, 259}, true}, ON_BOTH("recurrent"),
                    1e-4);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(cells_of_odd_sizes),
        cmocka_unit_test(threads_share_one_wide_sequence),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
