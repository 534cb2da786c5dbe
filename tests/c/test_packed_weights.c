// Weights are held once: in a packed form that can give their bytes back.
#include <string.h>

#include "cpu/product.h"
#include "ir/layout.h"
#include "ir/quantized.h"
#include "plan/plan.h"
#include "support/optimizer.h"
#include "support/quantized.h"

// A rank, and that many sizes.
#define ARRAY(...)                                                  \
    COUNT_OF(((const int64_t[]){__VA_ARGS__})), (const int64_t[]) { \
        __VA_ARGS__                                                 \
    }

static Weights describe_conv(const Kernels *kernels, const Node *node, const Array *array) {
    (void)kernels;
    (void)node;
    (void)array;
    return (Weights){.groups = 2, .group_stride = 19L * 35, .layout = {19, 5, 7, 35, 1, 5}};
}

static void packed_weights_outlive_their_source(Ir *ir) {
    enum { COUNT = 2 * 19 * 35 };
    float weights[COUNT];
    float borrowed[COUNT];
    for (int i = 0; i < COUNT; i++) {
        weights[i] = (float)i;
    }
    memcpy(borrowed, weights, sizeof weights);
    CpuDevice cpu;
    Error error;
    assert_true(cpu_open(&cpu, "auto", 1, &error));
    Operand operands[2] = {
        [1] = {.blob = blob_borrow(ir->blobs, borrowed, sizeof borrowed, false),
               .layout = layout_dense(ir->syms, &(Shape){1, {sym_constant(ir->syms, COUNT)}})}};
    Step first = {.inputs = operands};
    Step second = first;
    weights_prepare(&cpu, &first, describe_conv);
    blob_store_settle(ir->blobs);
    memset(borrowed, 0, sizeof borrowed);
    weights_prepare(&cpu, &second, describe_conv);
    assert_non_null(first.data);
    assert_ptr_equal(second.data, first.data);
    assert_memory_equal(blob_data(operands[1].blob), weights, sizeof weights);
}

static void assert_restored(Ir *ir, Value y, const Value *constants, int count) {
    const void *copies[NARROW_END];
    for (int i = 0; i < count; i++) {
        Blob *blob = constants[i]->node->attributes.blob;
        copies[i] = arena_copy(ir->arena, blob_bytes(blob), blob_size(blob));
    }
    CpuDevice cpu;
    Error error;
    assert_true(cpu_open(&cpu, "auto", 1, &error));
    plan_compile(ir, ir_end_graph(ir, &y, 1), &cpu.device, &(Carries){0});
    blob_store_settle(ir->blobs);
    for (int i = 0; i < count; i++) {
        Blob *blob = constants[i]->node->attributes.blob;
        size_t before = blob_store_size(ir->blobs);
        assert_memory_equal(blob_bytes(blob), copies[i], blob_size(blob));
        assert_int_equal(blob_store_size(ir->blobs), before + blob_size(blob));
    }
    ir_begin_graph(ir);
}

static void convolution_weights(Ir *ir) {
    // Channels, filters, groups and the kernel's size.
    const int64_t cases[][4] = {
        {5, 19, 1, 3}, {8, 35, 1, 1}, {21, 21, 21, 5}, {12, 12, 6, 3}, {4, 40, 2, 2}};
    for (int i = 0; i < COUNT_OF(cases); i++) {
        const int64_t *c = cases[i];
        Value x = fixture_input(ir, TALLOW_UINT8, SIZES(ir, 1, 6, 6, c[0]));
        Value w = constant_bytes(ir, i % 2 ? TALLOW_INT8 : TALLOW_UINT8,
                                 ARRAY(c[1], c[0] / c[2], c[3], c[3]));
        Window window = square_window(c[3]);
        Padding padding = same_padding(ir, c[3]);
        Value y = ir_integer_conv(ir, x, ir_move_axis(ir, w, 1, -1), &(IntegerTerms){0}, &window,
                                  &padding, c[2]);
        assert_restored(ir, y, &w, 1);
    }
}

static void codes_scales_and_zeros(Ir *ir) {
    const DType types[] = {TALLOW_INT4, TALLOW_UINT4, TALLOW_INT8, TALLOW_UINT8};
    for (int i = 0; i < COUNT_OF(types); i++) {
        Value x = fixture_input(ir, TALLOW_FLOAT32, SIZES(ir, 2, 24));
        const Value constants[] = {
            constant_bytes(ir, types[i], ARRAY(24, 37 + i)),
            constant_powers(ir, i % 2 ? TALLOW_FLOAT16 : TALLOW_FLOAT32, 1, ARRAY(37 + i, 3)),
            constant_bytes(ir, types[i], ARRAY(37 + i, 3)),
        };
        NarrowWeights weights = {
            ir_move_axis(ir, constants[0], 0, 1), constants[1], constants[2], {.size = 8}};
        assert_restored(ir, ir_narrow_matmul(ir, x, &weights, NULL), constants,
                        COUNT_OF(constants));
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        ir_unit_test(packed_weights_outlive_their_source),
        ir_unit_test(convolution_weights),
        ir_unit_test(codes_scales_and_zeros),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
