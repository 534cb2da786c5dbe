// The passes that change convs and matmuls: "batchnorm", "epilogues" and "siblings".
#include <math.h>

#include "support/optimizer.h"

#define PRODUCT_PASSES "batchnorm,epilogues,siblings"

// A new matmul of shape [2, 3].
static Value product(Ir *ir) {
    Value x = INPUT(ir, 2, 1);
    return ir_matmul(ir, x, WEIGHTS(ir, 1, 3), NULL);
}

static void folds_constants_into_scale_and_bias(Ir *ir) {
    Value y = product(ir);
    y = ir_add(ir, y, WEIGHTS(ir, 3));
    y = ir_div(ir, ir_sub(ir, ir_mul(ir, number(ir, -4), y), number(ir, 1)), number(ir, 2));
    assert_graph(ir, optimized_graph(ir, "batchnorm", &y, 1),
                 "%0: f32[2, 1] = input 0\n"
                 "%1: f32[1, 3] = const [0, 1, 2]\n"
                 "%2: f32[3] = const [-2, -2, -2]\n"
                 "%3: f32[3] = const [-0.5, -2.5, -4.5]\n"
                 "%4: f32[2, 3] = matmul %0, %1, scale %2, bias %3\n"
                 "return %4\n");
}

static void keeps_factors_that_are_not_finite_or_not_per_channel(Ir *ir) {
    Value infinite = ir_mul(ir, product(ir), number(ir, INFINITY));
    Value by_zero = ir_div(ir, product(ir), WEIGHTS(ir, 3));
    Value by_row = ir_mul(ir, product(ir), WEIGHTS(ir, 2, 1));
    assert_untouched(ir, "batchnorm", infinite, by_zero, by_row);
}

static void keeps_a_batchnorm_before_a_padded_conv(Ir *ir) {
    Value x = ir_add(ir, ir_mul(ir, INPUT(ir, 1, 4, 4, 3), WEIGHTS(ir, 3)), WEIGHTS(ir, 3));
    assert_untouched(ir, PRODUCT_PASSES, conv_last(ir, x, 2, 3));
}

static void fills_every_stage_in_order(Ir *ir) {
    Value other = INPUT(ir, 2, 3);
    Value y = ir_min(ir, relu(ir, ir_add(ir, other, product(ir))), number(ir, 6));
    y = ir_binary(ir, SCALAR_LEAKY, y, number(ir, 0.5));
    assert_optimized(ir, "epilogues",
                     "%4: f32[2, 3] = matmul %1, %2, residual %0, clamp(0, 6), leaky, slope %3, "
                     "gate %0, skip %0\n"
                     "return %4\n",
                     ir_add(ir, ir_mul(ir, y, other), other));
}

static void takes_no_stage_out_of_order(Ir *ir) {
    Value y = relu(ir, ir_unary(ir, SCALAR_TANH, product(ir)));
    Value z = relu(ir, product(ir));
    z = ir_mul(ir, z, number(ir, -1));
    assert_optimized(ir, PRODUCT_PASSES,
                     "%2: f32[2, 3] = matmul %0, %1, tanh\n"
                     "%4: f32[2, 3] = map max(%2, %3)\n"
                     "%6: f32[2, 3] = matmul %5, %1, clamp(0, inf)\n"
                     "%8: f32[2, 3] = map mul(%6, %7)\n"
                     "return %4, %8\n",
                     y, z);
}

static void composes_clamps_whose_ranges_are_apart(Ir *ir) {
    Value y = ir_max(ir, ir_min(ir, product(ir), number(ir, 1)), number(ir, 2));
    assert_optimized(ir, "epilogues",
                     "%2: f32[2, 3] = matmul %0, %1, clamp(2, 2)\n"
                     "return %2\n",
                     y);
}

static void makes_one_product_the_residual_of_another(Ir *ir) {
    Value first = product(ir);
    assert_optimized(ir, "epilogues",
                     "%2: f32[2, 3] = matmul %0, %1\n"
                     "%4: f32[2, 3] = matmul %3, %1, residual %2, clamp(0, inf)\n"
                     "return %4\n",
                     relu(ir, ir_add(ir, first, product(ir))));
}

static void keeps_a_product_that_is_read_again_or_is_an_output(Ir *ir) {
    Value shared = product(ir);
    Value output = product(ir);
    assert_untouched(ir, PRODUCT_PASSES, relu(ir, shared), ir_mul(ir, shared, number(ir, 2)),
                     relu(ir, output), output);
}

static void keeps_an_add_that_widens_and_a_bound_that_is_nan(Ir *ir) {
    Value wide = ir_add(ir, product(ir), WEIGHTS(ir, 4, 2, 3));
    assert_untouched(ir, PRODUCT_PASSES, wide, ir_max(ir, product(ir), number(ir, NAN)));
}

static void merges_narrow_siblings_that_agree_on_their_epilogue(Ir *ir) {
    Value x = INPUT(ir, 1, 4, 4, 3);
    Value first = relu(ir, conv_last(ir, x, 2, 3));
    assert_optimized(
        ir, PRODUCT_PASSES,
        "%2: f32[1, 4, 4, 10] = conv %0, %1, kernel 3x3, padding [1, 1, 1, 1], clamp(0, inf)\n"
        "%3: f32[1, 4, 4, 2] = view %2, strides [0, 40, 10, 1]\n"
        "%4: f32[1, 4, 4, 8] = view %2, strides [0, 40, 10, 1], offset 2\n"
        "return %3, %4\n",
        first, relu(ir, conv_last(ir, x, 8, 3)));
}

static void moves_the_activation_of_one_sibling_after_its_slice(Ir *ir) {
    Value x = INPUT(ir, 1, 4, 4, 3);
    Value first = ir_unary(ir, SCALAR_SIGMOID, conv_last(ir, x, 2, 3));
    Value second = ir_mul(ir, conv_last(ir, x, 8, 3), number(ir, 2));
    assert_optimized(
        ir, PRODUCT_PASSES,
        "%3: f32[1, 4, 4, 10] = conv %0, %1, kernel 3x3, padding [1, 1, 1, 1], scale %2\n"
        "%4: f32[1, 4, 4, 2] = view %3, strides [0, 40, 10, 1]\n"
        "%5: f32[1, 4, 4, 2] = map sigmoid(%4)\n"
        "%6: f32[1, 4, 4, 8] = view %3, strides [0, 40, 10, 1], offset 2\n"
        "return %5, %6\n",
        first, second);
}

static void keeps_siblings_that_are_wide_or_have_another_window(Ir *ir) {
    Value x = INPUT(ir, 1, 4, 4, 3);
    assert_untouched(ir, "siblings", conv_last(ir, x, 2, 3), conv_last(ir, x, 64, 3),
                     conv_last(ir, x, 2, 1));
}

static Value projection(Ir *ir, Value x, int64_t columns) {
    return ir_matmul(ir, x, WEIGHTS(ir, 4, columns), NULL);
}

static void merges_matmuls_of_one_input(Ir *ir) {
    Value x = INPUT(ir, 2, 4);
    Value first = projection(ir, x, 16);
    Value second = ir_add(ir, projection(ir, x, 32), number(ir, 1));
    const Value parts[] = {second, first};
    assert_optimized(ir, PRODUCT_PASSES,
                     "%3: f32[2, 48] = matmul %0, %1, bias %2\n"
                     "%4: f32[2, 16] = view %3, strides [48, 1]\n"
                     "%5: f32[2, 32] = view %3, strides [48, 1], offset 16\n"
                     "%6: f32[2, 48] = concat %5, %4, axis 1\n"
                     "return %6\n",
                     ir_concat(ir, parts, 2, 1));
}

static void keeps_matmuls_that_are_outputs_or_have_a_product_between_them(Ir *ir) {
    Value x = INPUT(ir, 2, 4);
    Value first = relu(ir, projection(ir, x, 16));
    Value between = product(ir);
    Value second = relu(ir, projection(ir, x, 32));
    assert_untouched(ir, "siblings", first, between, second, projection(ir, x, 48));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        ir_unit_test(folds_constants_into_scale_and_bias),
        ir_unit_test(keeps_factors_that_are_not_finite_or_not_per_channel),
        ir_unit_test(keeps_a_batchnorm_before_a_padded_conv),
        ir_unit_test(fills_every_stage_in_order),
        ir_unit_test(takes_no_stage_out_of_order),
        ir_unit_test(composes_clamps_whose_ranges_are_apart),
        ir_unit_test(makes_one_product_the_residual_of_another),
        ir_unit_test(keeps_a_product_that_is_read_again_or_is_an_output),
        ir_unit_test(keeps_an_add_that_widens_and_a_bound_that_is_nan),
        ir_unit_test(merges_narrow_siblings_that_agree_on_their_epilogue),
        ir_unit_test(moves_the_activation_of_one_sibling_after_its_slice),
        ir_unit_test(keeps_siblings_that_are_wide_or_have_another_window),
        ir_unit_test(merges_matmuls_of_one_input),
        ir_unit_test(keeps_matmuls_that_are_outputs_or_have_a_product_between_them),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
