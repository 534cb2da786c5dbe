// The reference kernels that compute, on values that can be checked by hand.
#include <math.h>

#include "support/ref_call.h"
#include "support/testing.h"

#define FLOATS(sizes, ...) array_of(TALLOW_FLOAT32, sizes, VALUES(__VA_ARGS__))

static Array reduce(Array x, Reduction kind, AxisSet axes, bool last) {
    int64_t sizes[MAX_RANK];
    for (int axis = 0; axis < x.rank; axis++) {
        sizes[axis] = axes >> axis & 1 ? 1 : x.sizes[axis];
    }
    Array y = blank_array(kind >= REDUCE_ARGMIN ? TALLOW_INT64 : x.dtype, x.rank, sizes);
    run_reference((Node){.primitive = PRIMITIVE_REDUCE, .attributes.reduce = {kind, axes, last}},
                  NULL, ARRAYS(x), y);
    return y;
}

static void reductions_take_any_axes(void **state) {
    (void)state;
    Array x = array_of(TALLOW_INT32, SIZES(2, 2, 2), VALUES(1, 2, 3, 4, 5, 6, 7, -8));
    assert_elements(reduce(x, REDUCE_SUM, 5, false), VALUES(14, 6));
    assert_elements(reduce(x, REDUCE_MEAN, 7, false), VALUES(2));
    assert_elements(reduce(x, REDUCE_PRODUCT, 1, false), VALUES(5, 12, 21, -32));
    assert_elements(reduce(x, REDUCE_MIN, 6, false), VALUES(1, -8));
    assert_elements(reduce(x, REDUCE_ARGMAX, 4, false), VALUES(1, 1, 1, 0));
}

static void reductions_handle_nan_ties_and_nothing(void **state) {
    (void)state;
    Array x = FLOATS(SIZES(2, 3), 1, NAN, 0, 5, 2, 2);
    assert_elements(reduce(x, REDUCE_MAX, 2, false), VALUES(NAN, 5));
    assert_elements(reduce(x, REDUCE_ARGMIN, 2, false), VALUES(1, 1));
    assert_elements(reduce(x, REDUCE_ARGMIN, 2, true), VALUES(1, 2));
    assert_elements(reduce(FLOATS(SIZES(3), 1e8, 1, -1e8), REDUCE_SUM, 1, false), VALUES(1));
    Array none = blank_array(TALLOW_FLOAT32, SIZES(0));
    assert_elements(reduce(none, REDUCE_MEAN, 1, false), VALUES(0));
    assert_elements(reduce(none, REDUCE_MAX, 1, false), VALUES(-INFINITY));
    assert_elements(reduce(blank_array(TALLOW_INT32, SIZES(0)), REDUCE_MIN, 1, false),
                    VALUES(INT32_MAX));
}

static void scans_run_both_ways(void **state) {
    (void)state;
    Array x = array_of(TALLOW_INT64, SIZES(3, 2), VALUES(1, 2, 3, 4, 5, 6));
    Array y = blank_array(x.dtype, SIZES(3, 2));
    run_reference(
        (Node){.primitive = PRIMITIVE_SCAN, .attributes.scan = {0, REDUCE_SUM, false, false}}, NULL,
        ARRAYS(x), y);
    assert_elements(y, VALUES(1, 2, 4, 6, 9, 12));
    run_reference(
        (Node){.primitive = PRIMITIVE_SCAN, .attributes.scan = {0, REDUCE_PRODUCT, true, true}},
        NULL, ARRAYS(x), y);
    assert_elements(y, VALUES(15, 24, 5, 6, 1, 1));
}

static void matmul_broadcasts_and_wraps(void **state) {
    (void)state;
    Array inputs[EPILOGUE_END] = {
        array_of(TALLOW_INT32, SIZES(1, 2), VALUES(1, 65536)),
        array_of(TALLOW_INT32, SIZES(2, 2, 2), VALUES(1, 2, 0, 1, 5, 6, 65536, 0))};
    inputs[EPILOGUE_BIAS] = array_of(TALLOW_INT32, SIZES(2), VALUES(10, 20));
    Array y = blank_array(TALLOW_INT32, SIZES(2, 1, 2));
    run_reference((Node){.primitive = PRIMITIVE_MATMUL}, NULL, inputs, EPILOGUE_END, y);
    assert_elements(y, VALUES(11, 65558, 15, 26));
}

static void the_epilogue_runs_in_order(void **state) {
    (void)state;
    Array inputs[EPILOGUE_END] = {
        FLOATS(SIZES(1, 1), 2),
        FLOATS(SIZES(1, 2), 3, -4),
        [EPILOGUE_SCALE] = FLOATS(SIZES(2), 2, 1),
        [EPILOGUE_BIAS] = FLOATS(SIZES(2), 1, 1),
        [EPILOGUE_RESIDUAL] = FLOATS(SIZES(1, 2), 1, 3),
        [EPILOGUE_SLOPE] = FLOATS(SIZES(2), 9, 0.5),
        [EPILOGUE_GATE] = FLOATS(SIZES(1, 2), 2, 3),
        [EPILOGUE_SKIP] = FLOATS(SIZES(1, 2), 100, 200),
    };
    Node node = {.primitive = PRIMITIVE_MATMUL,
                 .attributes.product.epilogue = {true, true, -10, 10, SCALAR_LEAKY}};
    Array y = blank_array(TALLOW_FLOAT32, SIZES(1, 2));
    run_reference(node, NULL, inputs, EPILOGUE_END, y);
    assert_elements(y, VALUES(10 * 2 + 100, -4 * 0.5 * 3 + 200));
}

static void conv_pads_strides_dilates_and_groups(void **state) {
    (void)state;
    Array inputs[EPILOGUE_END] = {FLOATS(SIZES(1, 4, 2), 1, 10, 2, 20, 3, 30, 4, 40),
                                  FLOATS(SIZES(2, 2, 1), 1, 2, 3, 4)};
    Node node = {.primitive = PRIMITIVE_CONV,
                 .attributes.product = {.window = {1, {2}, {2}, {2}}, .groups = 2}};
    Array y = blank_array(TALLOW_FLOAT32, SIZES(1, 3, 2));
    run_reference(node, (int64_t[]){1, 2}, inputs, EPILOGUE_END, y);
    assert_elements(y, VALUES(4, 80, 10, 220, 4, 120));
}

static Node pool(PoolKind kind) {
    return (Node){.primitive = PRIMITIVE_POOL,
                  .attributes.pool = {.window = {2, {2, 3}, {1, 2}, {1, 1}}, .kind = kind}};
}

// The first window starts in the padding, and the second overhangs where there is none.
static void pools_count_the_right_taps(void **state) {
    (void)state;
    const int64_t padding[] = {0, 1, 0, 0};
    Array x = FLOATS(SIZES(1, 2, 3, 1), 1, 7, 3, 7, 3, 9);
    Array y[] = {blank_array(x.dtype, SIZES(1, 1, 2, 1)),
                 blank_array(TALLOW_INT64, SIZES(1, 1, 2, 1))};
    run_reference(pool(POOL_SUM), padding, ARRAYS(x), y[0]);
    assert_elements(y[0], VALUES(18, 22));
    run_reference(pool(POOL_AVERAGE), padding, ARRAYS(x), y[0]);
    assert_elements(y[0], VALUES(4.5, 5.5));
    run_reference(pool(POOL_AVERAGE_PADDED), padding, ARRAYS(x), y[0]);
    assert_elements(y[0], VALUES(3, 5.5));
    assert_null(try_reference(pool(POOL_MAX), padding, ARRAYS(x), y, 2));
    assert_elements(y[0], VALUES(7, 9));
    assert_elements(y[1], VALUES(1, 5));
    assert_null(try_reference(pool(POOL_MAX), padding,
                              ARRAYS(FLOATS(SIZES(1, 2, 3, 1), 1, 7, NAN, 7, 3, 9)), y, 2));
    assert_elements(y[0], VALUES(7, NAN));
    assert_elements(y[1], VALUES(1, 2));
}

static void resample_clamps_places_and_skips_zero_weights(void **state) {
    (void)state;
    Array x = FLOATS(SIZES(1, 3), 4, INFINITY, 8);
    Array places = array_of(TALLOW_INT64, SIZES(2, 2), VALUES(-5, 9, 0, 1));
    Array weights = FLOATS(SIZES(2, 2), 0.25, 0.75, 1, 0);
    Array y = blank_array(x.dtype, SIZES(1, 2));
    run_reference((Node){.primitive = PRIMITIVE_RESAMPLE, .attributes.axis = 1}, NULL,
                  ARRAYS(x, places, weights), y);
    assert_elements(y, VALUES(7, 4));
}

static void softmax_survives_large_scores(void **state) {
    (void)state;
    Array x = array_of(TALLOW_FLOAT64, SIZES(2, 2), VALUES(1000, -INFINITY, 1000 + log(3), 5));
    Array y = blank_array(x.dtype, SIZES(2, 2));
    run_reference((Node){.primitive = PRIMITIVE_SOFTMAX}, NULL, ARRAYS(x), y);
    assert_elements(y, VALUES(0.25, 0, 0.75, 1));
    run_reference((Node){.primitive = PRIMITIVE_SOFTMAX, .attributes.softmax = {0, true}}, NULL,
                  ARRAYS(x), y);
    assert_elements(y, VALUES(log(0.25), -INFINITY, log(0.75), 0));
}

static void norm_centres_or_not(void **state) {
    (void)state;
    Array x = FLOATS(SIZES(2, 2), 1, 7, -2, -2);
    Array y = blank_array(x.dtype, SIZES(2, 2));
    Node node = {.primitive = PRIMITIVE_NORM, .attributes.norm = {2, true, 16}};
    run_reference(node, NULL, ARRAYS(x, FLOATS(SIZES(2), 1, 10), FLOATS(SIZES(2, 1), 1, 2)), y);
    assert_elements(y, VALUES(0.4, 7, 2, 2));
    node.attributes.norm.centered = false;
    node.attributes.norm.epsilon = 0;
    run_reference(node, NULL, ARRAYS(x, ABSENT, ABSENT), y);
    assert_elements(y, VALUES(0.2, 1.4, -1, -1));
}

static void attention_shares_keys_and_masks_rows(void **state) {
    (void)state;
    Array q = FLOATS(SIZES(2, 1, 1), 2, 2);
    Array k = FLOATS(SIZES(1, 2, 1), 0, log(3));
    Array v = FLOATS(SIZES(1, 2, 2), 4, 0, 8, 4);
    Array mask = FLOATS(SIZES(2, 1, 1), 0, -INFINITY);
    Array y = blank_array(q.dtype, SIZES(2, 1, 2));
    Node node = {.primitive = PRIMITIVE_ATTENTION, .attributes.attention = {.scale = 0.5}};
    run_reference(node, NULL, ARRAYS(q, k, v, mask), y);
    assert_elements(y, VALUES(7, 3, NAN, NAN));
    node.attributes.attention.zeroes_nan = true;
    run_reference(node, NULL, ARRAYS(q, k, v, mask), y);
    assert_elements(y, VALUES(7, 3, 0, 0));
}

// With the identity for each activation, a cell is plain arithmetic.
static Node linear_cell(Recurrent recurrent) {
    static const Instruction load = {.op = SCALAR_LOAD, .dtype = TALLOW_FLOAT32};
    static const Program identity = {1, &load};
    for (int i = 0; i < MAX_CELL_ACTIVATIONS; i++) {
        recurrent.activations[0][i] = &identity;
        recurrent.activations[1][i] = &identity;
    }
    return (Node){.primitive = PRIMITIVE_RECURRENT, .attributes.recurrent = recurrent};
}

static void an_rnn_runs_both_ways_within_its_length(void **state) {
    (void)state;
    Array inputs[RECURRENT_END] = {FLOATS(SIZES(3, 1, 2, 1), 1, 1, 2, 2, 9, 9),
                                   FLOATS(SIZES(2, 1, 1), 2, 3), FLOATS(SIZES(2, 1, 1), 1, 0)};
    inputs[RECURRENT_LENGTHS] = array_of(TALLOW_INT32, SIZES(1), VALUES(2));
    Array outputs[] = {blank_array(TALLOW_FLOAT32, SIZES(3, 1, 2, 1)),
                       blank_array(TALLOW_FLOAT32, SIZES(2, 1, 1))};
    Node node = linear_cell((Recurrent){.cell = CELL_RNN, .backward = {false, true}, .clip = 7.5F});
    assert_null(try_reference(node, NULL, inputs, RECURRENT_END, outputs, 2));
    assert_elements(outputs[0], VALUES(3, 7, 7.5, 2, 0, 0));
    assert_elements(outputs[1], VALUES(7.5, 7));
    inputs[RECURRENT_LENGTHS] = array_of(TALLOW_INT32, SIZES(1), VALUES(4));
    assert_string_equal(try_reference(node, NULL, inputs, RECURRENT_END, outputs, 2),
                        "sequence length 4 is not between 0 and the input's 3 steps");
}

static void a_gru_resets_early_or_late(void **state) {
    (void)state;
    Array inputs[RECURRENT_END] = {FLOATS(SIZES(1, 1, 1, 3), 1, 2, 3),
                                   FLOATS(SIZES(1, 1, 3), 1, 1, 5), FLOATS(SIZES(1, 1, 1), 2)};
    Array outputs[] = {blank_array(TALLOW_FLOAT32, SIZES(1, 1, 1, 1)),
                       blank_array(TALLOW_FLOAT32, SIZES(1, 1, 1))};
    // The update gate is 3 and the reset gate 4.
    Node node = linear_cell((Recurrent){.cell = CELL_GRU});
    assert_null(try_reference(node, NULL, inputs, RECURRENT_END, outputs, 2));
    assert_elements(outputs[1], VALUES((1 - 3) * (3 + 4 * 2 * 5) + 3 * 2));
    node.attributes.recurrent.late_reset = true;
    inputs[RECURRENT_BIAS] = FLOATS(SIZES(1, 1), 1);
    assert_null(try_reference(node, NULL, inputs, RECURRENT_END, outputs, 2));
    assert_elements(outputs[1], VALUES((1 - 3) * (3 + 4 * (2 * 5 + 1)) + 3 * 2));
}

static void an_lstm_peeps_at_the_right_cell(void **state) {
    (void)state;
    Array inputs[RECURRENT_END] = {FLOATS(SIZES(1, 1, 1, 4), 1, 2, 3, 4),
                                   FLOATS(SIZES(1, 1, 4), 1, 1, 1, 1), FLOATS(SIZES(1, 1, 1), 1),
                                   FLOATS(SIZES(1, 1, 1), 2)};
    inputs[RECURRENT_PEEPHOLES] = FLOATS(SIZES(1, 3), 1, 2, 3);
    Array outputs[] = {blank_array(TALLOW_FLOAT32, SIZES(1, 1, 1, 1)),
                       blank_array(TALLOW_FLOAT32, SIZES(1, 1, 1)),
                       blank_array(TALLOW_FLOAT32, SIZES(1, 1, 1))};
    // The input gate is 4, the forget gate 10 and the candidate 5.
    Node node = linear_cell((Recurrent){.cell = CELL_LSTM});
    assert_null(try_reference(node, NULL, inputs, RECURRENT_END, outputs, 3));
    assert_elements(outputs[2], VALUES(10 * 2 + 4 * 5));
    assert_elements(outputs[0], VALUES((3 + 2 * 40) * 40));
    node.attributes.recurrent.coupled_forget = true;
    assert_null(try_reference(node, NULL, inputs, RECURRENT_END, outputs, 3));
    assert_elements(outputs[2], VALUES((1 - 4) * 2 + 4 * 5));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(reductions_take_any_axes),
        cmocka_unit_test(reductions_handle_nan_ties_and_nothing),
        cmocka_unit_test(scans_run_both_ways),
        cmocka_unit_test(matmul_broadcasts_and_wraps),
        cmocka_unit_test(the_epilogue_runs_in_order),
        cmocka_unit_test(conv_pads_strides_dilates_and_groups),
        cmocka_unit_test(pools_count_the_right_taps),
        cmocka_unit_test(resample_clamps_places_and_skips_zero_weights),
        cmocka_unit_test(softmax_survives_large_scores),
        cmocka_unit_test(norm_centres_or_not),
        cmocka_unit_test(attention_shares_keys_and_masks_rows),
        cmocka_unit_test(an_rnn_runs_both_ways_within_its_length),
        cmocka_unit_test(a_gru_resets_early_or_late),
        cmocka_unit_test(an_lstm_peeps_at_the_right_cell),
    };
    return cmocka_run_group_tests(tests, NULL, release_arrays);
}
