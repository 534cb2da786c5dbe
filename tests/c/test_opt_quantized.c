// The "quantized" and "requantize" passes.
#include "ir/quantized.h"
#include "opt/opt.h"
#include "support/optimizer.h"

#define PASSES "quantized,layout,batchnorm,epilogues,requantize"
#define BYTES(ir, ...) fixture_input(ir, TALLOW_UINT8, SIZES(ir, __VA_ARGS__))

static Value quantize_as(Ir *ir, Value x, double scale, int zero, DType dtype) {
    Value scales = number(ir, scale);
    return ir_quantize(ir, x, ir_scalar_int(ir, dtype, zero), scales, dtype);
}

static Value quantize(Ir *ir, Value x, double scale, int zero) {
    return quantize_as(ir, x, scale, zero, TALLOW_UINT8);
}

static Value dequantize(Ir *ir, Value x, double scale, int zero) {
    Value scales = number(ir, scale);
    return ir_dequantize(ir, x, ir_scalar_int(ir, x->dtype, zero), scales);
}

// [depth, 16], dequantized with these scales.
static Value weights(Ir *ir, int64_t depth, Value scales) {
    ir->settings.keeps_weights_narrow = true;
    return ir_dequantize(ir, fixture_counting(ir, TALLOW_INT8, SIZES(ir, depth, 16)), NULL, scales);
}

// Of shape [2, 16].
static Value product(Ir *ir) {
    Value x = dequantize(ir, BYTES(ir, 2, 8), 0.5, 3);
    return ir_matmul(ir, x, weights(ir, 8, WEIGHTS(ir, 16)), NULL);
}

static void a_product_takes_its_quantizers_and_an_addition(Ir *ir) {
    Value other = dequantize(ir, BYTES(ir, 2, 16), 4, 5);
    Value y = dequantize(ir, quantize(ir, relu(ir, product(ir)), 2, 7), 2, 7);
    assert_optimized(ir, PASSES,
                     "%5: u8[2, 16] = integer matmul %1, %2, scale %3, clamp(0, inf), input zero "
                     "%4, quantize(2, 7) as (2, 7), addend %0 as (4, 5), quantize(8, 0)\n"
                     "return %5\n",
                     quantize(ir, relu(ir, ir_add(ir, other, y)), 8, 0));
}

static void a_result_with_a_second_reader_takes_no_addition(Ir *ir) {
    Value bytes = quantize(ir, product(ir), 2, 7);
    Value own = dequantize(ir, bytes, 2, 7);
    Value sum = ir_add(ir, dequantize(ir, BYTES(ir, 2, 16), 4, 5), own);
    assert_optimized(
        ir, PASSES,
        "%6: u8[2, 16] = integer matmul %0, %1, scale %2, input zero %3, quantize(2, 7)\n"
        "%7: f32[2, 16] = map dequantize(%6, %5, %4)\n"
        "%11: f32[2, 16] = map dequantize(%8, %10, %9)\n"
        "%12: f32[2, 16] = map add(%11, %7)\n"
        "%15: u8[2, 16] = map quantize(%12, %14, %13)\n"
        "return %15, %6\n",
        quantize(ir, sum, 8, 0), bytes);
}

static void scales_along_the_depth_leave_a_float_product(Ir *ir) {
    Value x = dequantize(ir, BYTES(ir, 2, 8), 0.5, 3);
    assert_untouched(ir, "quantized", ir_matmul(ir, x, weights(ir, 8, WEIGHTS(ir, 8, 1)), NULL));
}

static void sums_that_could_wrap_are_not_made_integers(Ir *ir) {
    Value x = dequantize(ir, BYTES(ir, 2, 40000), 0.5, 3);
    assert_optimized(ir, PASSES,
                     "%3: f32[2, 40000] = map dequantize(%0, %2, %1)\n"
                     "%5: i8[16, 40000] = view %4, strides [1, 16]\n"
                     "%7: f32[2, 16] = narrow matmul %3, %5, blocks of 40000, scales %6, zero 0\n"
                     "return %7\n",
                     ir_matmul(ir, x, weights(ir, 40000, number(ir, 2)), NULL));
}

// A 3x3 convolution from 64 channels to so many, by float16 weights.
static Value half_conv(Ir *ir, int64_t channels) {
    ir->settings.keeps_weights_narrow = true;
    const Window window = {2, {3, 3}, {1, 1}, {1, 1}};
    const Padding none = {{ir_int(ir, 0), ir_int(ir, 0)}, {ir_int(ir, 0), ir_int(ir, 0)}, false};
    Value x = INPUT(ir, 1, 3, 3, 64);
    Value halves = fixture_counting(ir, TALLOW_FLOAT16, SIZES(ir, channels, 3, 3, 64));
    return ir_conv(ir, x, ir_widen(ir, halves), NULL, &window, &none, 1);
}

static DType weights_after_optimizing(Ir *ir, Value y) {
    Graph *graph = opt_run(ir, ir_end_graph(ir, &y, 1), 0);
    Value weights = graph->outputs.items[0]->node->inputs[1];
    assert_int_equal(weights->node->primitive, PRIMITIVE_CONST);
    return weights->dtype;
}

static void many_half_weights_stay_narrow(Ir *ir) {
    assert_int_equal(weights_after_optimizing(ir, half_conv(ir, 32)), TALLOW_FLOAT16);
}

static void few_half_weights_are_widened_once(Ir *ir) {
    assert_int_equal(weights_after_optimizing(ir, half_conv(ir, 16)), TALLOW_FLOAT32);
}

static void half_weights_are_widened_for_a_device_that_rounds_them(Ir *ir) {
    ir->settings.rounds_weights = true;
    assert_int_equal(weights_after_optimizing(ir, half_conv(ir, 32)), TALLOW_FLOAT32);
}

static void signed_bytes_cancel_through_a_view(Ir *ir) {
    Value bytes = quantize_as(ir, INPUT(ir, 8, 2), 0.5, -3, TALLOW_INT8);
    Value x = dequantize(ir, TRANSPOSE(ir, bytes, 1, 0), 0.5, -3);
    assert_optimized(ir, PASSES,
                     "%3: u8[8, 2] = map quantize(%0, %2, %1)\n"
                     "%4: u8[2, 8] = view %3, strides [1, 2]\n"
                     "%8: f32[2, 16] = integer matmul %4, %5, scale %6, input zero %7\n"
                     "return %8\n",
                     ir_matmul(ir, x, weights(ir, 8, number(ir, 2)), NULL));
}

static void pools_and_concatenations_stay_bytes(Ir *ir) {
    Value x = dequantize(ir, BYTES(ir, 1, 4, 4, 3), 2, 7);
    Window window = square_window(3);
    Padding padding = same_padding(ir, 3);
    const Value parts[] = {x, ir_pool(ir, x, POOL_MAX, &window, &padding),
                           ir_pool(ir, x, POOL_AVERAGE, &window, &padding)};
    assert_optimized(ir, PASSES,
                     "%1: u8[1, 4, 4, 3] = byte pool %0, max, kernel 3x3, padding [1, 1, 1, 1]\n"
                     "%2: u8[1, 4, 4, 3] = byte pool %0, average, kernel 3x3, padding [1, 1, 1, "
                     "1], from (2, 7), quantize(2, 7)\n"
                     "%3: u8[1, 4, 4, 9] = concat %0, %1, %2, axis 3\n"
                     "return %3\n",
                     quantize(ir, ir_concat(ir, parts, COUNT_OF(parts), -1), 2, 7));
}

static void a_bound_within_the_range_stays(Ir *ir) {
    assert_untouched(ir, PASSES, quantize(ir, relu(ir, INPUT(ir, 5)), 2, 7));
}

// `source` is what the range is taken from.
static Value dynamic_product(Ir *ir, Value x, Value source) {
    ValuePair quantizer = ir_dynamic_quantizer(ir, source);
    Value bytes = ir_quantize(ir, x, quantizer.second, quantizer.first, TALLOW_UINT8);
    Value b = fixture_counting(ir, TALLOW_INT8, SIZES(ir, 8, 16));
    Value sums = ir_integer_matmul(ir, bytes, b, &(IntegerTerms){.a_zero = quantizer.second});
    Value scales = ir_mul(ir, quantizer.first, WEIGHTS(ir, 16));
    return ir_mul(ir, ir_cast(ir, sums, TALLOW_FLOAT32), scales);
}

static void dynamic_quantization_joins_its_product(Ir *ir) {
    Value x = INPUT(ir, 2, 8);
    Value bias = WEIGHTS(ir, 16);
    assert_optimized(ir, PASSES,
                     "%3: f32[2, 16] = integer matmul %0, %2, scale %1, bias %1\n"
                     "return %3\n",
                     ir_add(ir, dynamic_product(ir, x, x), bias));
}

static void the_range_of_another_value_does_not(Ir *ir) {
    Value whole = INPUT(ir, 3, 8);
    Value part = ir_narrow(ir, whole, 0, ir_int(ir, 0), ir_int(ir, 2));
    assert_untouched(ir, "quantized", dynamic_product(ir, part, whole));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        ir_unit_test(a_product_takes_its_quantizers_and_an_addition),
        ir_unit_test(a_result_with_a_second_reader_takes_no_addition),
        ir_unit_test(scales_along_the_depth_leave_a_float_product),
        ir_unit_test(sums_that_could_wrap_are_not_made_integers),
        ir_unit_test(many_half_weights_stay_narrow),
        ir_unit_test(few_half_weights_are_widened_once),
        ir_unit_test(half_weights_are_widened_for_a_device_that_rounds_them),
        ir_unit_test(signed_bytes_cancel_through_a_view),
        ir_unit_test(pools_and_concatenations_stay_bytes),
        ir_unit_test(a_bound_within_the_range_stays),
        ir_unit_test(dynamic_quantization_joins_its_product),
        ir_unit_test(the_range_of_another_value_does_not),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
