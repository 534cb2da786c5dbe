// Matmul and conv kernels against the reference, on odd sizes.
#include <math.h>
#include <string.h>

#include "support/products.h"
#include "support/testing.h"

static const double TOLERANCE = 3e-6;
static const double WINOGRAD_TOLERANCE = 3e-5;

static Expected gemm_for(const MatmulCase *c) {
    enum { GEMV_ROWS = 4, SHALLOWEST_TILED = 8 };
    if (c->m <= GEMV_ROWS) {
        return (Expected){"gemm", c->transposed || !c->dynamic ? "gemv" : NULL};
    }
    return (Expected){"gemm", c->k >= SHALLOWEST_TILED ? "tile" : "product_any"};
}

static void every_tile_shape(void **state) {
    (void)state;
    for (int64_t m = 1; m <= 9; m++) {
        for (int64_t n = 3; n < 90; n += 14) {
            MatmulCase c = {m, 7, n, n % 4 == 1, m % 2, {ALL_STAGES, SCALAR_LEAKY, true}};
            compare_kernels(build_matmul, &c, gemm_for(&c), TOLERANCE);
        }
    }
}

static void matmul_blocks_and_passes(void **state) {
    (void)state;
    const MatmulCase cases[] = {
        {1, 1, 1, false, false, {0}},
        {5, 0, 9, false, true, {STAGE(EPILOGUE_BIAS), SCALAR_LOAD, false}},
        {1, 701, 333, true, false, {STAGE(EPILOGUE_BIAS), SCALAR_LOAD, false}},
        {13, 2501, 37, false, false, {ALL_STAGES & ~CLAMPS, SCALAR_SILU, true}},
        {3001, 19, 45, true, true, {ALL_STAGES, SCALAR_LOAD, false}},
        {29, 96, 97, false, false, {ALL_STAGES & ~CLAMPS, SCALAR_GELU, true}},
        {205, 1031, 131, true, false, {STAGE(EPILOGUE_SKIP), SCALAR_LOAD, false}},
    };
    for (int i = 0; i < COUNT_OF(cases); i++) {
        compare_kernels(build_matmul, &cases[i], gemm_for(&cases[i]), TOLERANCE);
    }
}

// Where terms are paired, these reach each shape of tile and each remainder of the depth.
static void every_paired_shape(void **state) {
    (void)state;
    for (int64_t m = 14; m <= 21; m++) {
        MatmulCase c = {m, 95 + m, 83 + 8 * m, m % 2, false, {ALL_STAGES, SCALAR_LEAKY, true}};
        compare_kernels(build_matmul, &c, gemm_for(&c), TOLERANCE);
    }
}

static void build_uneven_rows(Trial *trial, Ir *ir, const void *settings) {
    enum { ROWS = 50, DEPTH = 1100 };
    Value a = trial_input(trial, TALLOW_FLOAT32, SIZES(ROWS, DEPTH));
    float *last_row = (float *)trial_data(trial, a) + (ROWS - 1) * DEPTH;
    for (int k = DEPTH / 3; k < DEPTH; k++) {
        last_row[k] *= *(const float *)settings;
    }
    Value y = ir_matmul(ir, a, trial_weights(trial, SIZES(DEPTH, 112)), NULL);
    trial_output(trial, ir_narrow(ir, y, 0, ir_int(ir, 0), ir_int(ir, ROWS - 1)));
    trial_output(trial, ir_narrow(ir, y, 0, ir_int(ir, ROWS - 1), ir_int(ir, 1)));
}

static void one_row_may_be_unlike_the_rest(void **state) {
    (void)state;
    const float factors[] = {0, 1e-25F, 1e-6F, 1e6F, 1e25F, NAN};
    for (int i = 0; i < COUNT_OF(factors); i++) {
        compare_kernels(build_uneven_rows, &factors[i], (Expected){"gemm", NULL}, TOLERANCE);
    }
}

static void every_activation(void **state) {
    (void)state;
    const ScalarOp ops[] = {SCALAR_SIGMOID, SCALAR_TANH,      SCALAR_SILU,
                            SCALAR_GELU,    SCALAR_GELU_TANH, SCALAR_HARD_SWISH};
    for (int i = 0; i < COUNT_OF(ops); i++) {
        MatmulCase c = {11, 33, 21, false, false, {STAGE(EPILOGUE_BIAS), ops[i], false}};
        compare_kernels(build_matmul, &c, gemm_for(&c), TOLERANCE);
    }
}

static void build_batched(Trial *trial, Ir *ir, const void *settings) {
    (void)settings;
    Value a = ir_move_axis(ir, trial_input(trial, TALLOW_FLOAT32, SIZES(2, 101, 1, 23)), 1, 2);
    Value b = ir_move_axis(ir, trial_input(trial, TALLOW_FLOAT32, SIZES(35, 3, 23)), 0, 2);
    end_with(trial, ir, ir_matmul(ir, a, b, NULL), (Ending){ALL_STAGES, SCALAR_LOAD, true});
    Value every_other = ir_slice(ir, b, 1, ir_int(ir, 22), ir_int(ir, 12), ir_int(ir, -2));
    trial_output(trial, ir_matmul(ir, trial_weights(trial, SIZES(5, 12)), every_other, NULL));
}

static void batches_broadcast(void **state) {
    (void)state;
    compare_kernels(build_batched, NULL, (Expected){"batched gemm", "tile"}, TOLERANCE);
}

static void convolutions(void **state) {
    (void)state;
    const Ending full = {ALL_STAGES & ~CLAMPS, SCALAR_SILU, true};
    const Ending plain = {0};
    const ConvCase cases[] = {
        {"pointwise", 2, 19, 37, 1, {7, 5}, SQUARE(1, 1, 1), 0, 0, false, full, 0},
        {"pointwise", 1, 18, 15, 3, {7, 5}, SQUARE(1, 1, 1), 0, 0, true, full, 0},
        {"direct", 2, 19, 37, 1, {7, 5}, SQUARE(1, 2, 1), 0, 0, false, plain, 0},
        {"direct", 1, 5, 7, 1, {4, 5}, SQUARE(1, 1, 1), 2, 1, false, plain, 0},
        {"direct", 2, 3, 29, 1, {41, 53}, SQUARE(3, 2, 1), 1, 1, true, full, 0},
        {"direct", 1, 3, 70, 1, {33, 31}, SQUARE(7, 2, 1), 3, 2, false, full, 0},
        {"direct", 1, 9, 17, 1, {13, 27}, SQUARE(3, 1, 3), 4, 0, true, plain, NAN},
        {"direct", 3, 12, 22, 2, {9, 11}, SQUARE(3, 1, 1), 1, 1, false, full, 0},
        {"direct", 1, 6, 12, 6, {9, 11}, SQUARE(3, 1, 1), 1, 1, false, plain, 0},
        {"direct", 1, 301, 21, 1, {7, 19}, SQUARE(3, 2, 1), 1, 1, true, full, 0},
        {"direct", 2, 13, 101, 1, {9, 11}, SQUARE(3, 2, 1), 1, 1, false, full, 0},
        {"direct", 2, 131, 170, 1, {7, 12}, SQUARE(3, 2, 1), 1, 2, false, full, 0},
        {"direct", 1, 144, 130, 1, {6, 7}, SQUARE(3, 1, 2), 2, 1, false, plain, 0},
        {"direct", 1, 1601, 5, 1, {3, 4}, SQUARE(2, 1, 1), 1, 0, false, full, 0},
        {"direct", 2, 1, 35, 1, {2101}, {1, {1700}, {31}, {1}}, 5, 9, true, plain, 0},
        {"direct",
         2,
         5,
         19,
         1,
         {5, 6, 21},
         {3, {2, 3, 3}, {2, 1, 1}, {1, 2, 1}},
         1,
         1,
         true,
         full,
         0},
        {"depthwise", 2, 37, 37, 37, {11, 29}, SQUARE(3, 1, 1), 1, 1, false, full, 0},
        {"depthwise", 1, 21, 21, 21, {15, 43}, SQUARE(3, 2, 1), 0, 1, true, plain, INFINITY},
        {"depthwise", 1, 21, 21, 21, {7, 27}, SQUARE(5, 1, 1), 2, 2, false, full, 0},
        {"depthwise", 1, 3, 3, 3, {7, 47}, SQUARE(5, 2, 1), 2, 2, false, plain, 0},
        {"depthwise", 1, 19, 19, 19, {3, 25}, SQUARE(7, 1, 1), 8, 3, false, plain, 0},
        {"grouped", 2, 38, 38, 19, {7, 11}, SQUARE(3, 1, 1), 1, 1, false, full, 0},
        {"", 1, 40, 40, 5, {7, 19}, SQUARE(3, 2, 1), 1, 0, true, plain, NAN},
        {"depthwise", 1, 19, 19, 19, {9, 25}, SQUARE(3, 3, 2), 3, 3, false, full, 0},
        {"depthwise", 1, 133, 133, 133, {301}, {1, {9}, {1}, {1}}, 4, 4, false, full, 0},
        {"depthwise", 1, 3, 3, 3, {2501}, {1, {9}, {2}, {3}}, 700, 900, false, full, 0},
        {"depthwise", 2, 5, 5, 5, {2501}, {1, {3}, {1}, {1}}, 1, 1, true, full, 0},
        {"winograd", 2, 96, 108, 6, {13, 15}, SQUARE(3, 1, 1), 1, 1, false, full, 0},
        {"winograd", 1, 70, 102, 2, {23, 29}, SQUARE(3, 1, 1), 1, 0, true, plain, NAN},
        {"winograd", 2, 35, 51, 1, {23, 29}, SQUARE(3, 1, 1), 1, 1, false, full, 0},
        {"winograd", 1, 35, 51, 1, {23, 29}, SQUARE(3, 1, 1), 0, 3, true, plain, NAN},
        {"winograd", 1, 35, 51, 1, {23, 29}, SQUARE(3, 1, 1), 1, 1, true, plain, INFINITY},
    };
    for (int i = 0; i < COUNT_OF(cases); i++) {
        bool winograd = strcmp(cases[i].kernel, "winograd") == 0;
        bool depthwise = strcmp(cases[i].kernel, "depthwise") == 0;
        Expected expected = {cases[i].kernel, depthwise ? "depthwise" : winograd ? "tile" : NULL};
        compare_kernels(build_conv, &cases[i], expected,
                        winograd && !is_testing_cuda() ? WINOGRAD_TOLERANCE : TOLERANCE);
    }
}

static void convolutions_by_winograd_along_a_line(void **state) {
    (void)state;
    const Ending full = {ALL_STAGES & ~CLAMPS, SCALAR_SILU, true};
    const Ending plain = {0};
    const ConvCase cases[] = {
        {"", 2, 67, 83, 1, {403}, {1, {3}, {1}, {1}}, 1, 1, false, full, 0},
        {"", 1, 35, 51, 1, {901}, {1, {7}, {1}, {3}}, 9, 2, false, plain, 0},
        {"", 1, 19, 45, 1, {701}, {1, {11}, {1}, {5}}, 0, 25, true, full, 0},
        {"", 1, 130, 197, 1, {653}, {1, {5}, {1}, {1}}, 2, 2, false, full, 0},
        {"", 2, 19, 45, 1, {13, 23}, SQUARE(5, 1, 1), 2, 3, false, full, 0},
        {"", 1, 35, 61, 1, {21, 35}, SQUARE(3, 1, 2), 2, 2, true, plain, NAN},
        {"", 2, 35, 61, 1, {23, 19}, {2, {4, 2}, {1, 2}, {1, 1}}, 2, 1, true, full, 0},
        {"", 1, 35, 61, 1, {29, 31}, {2, {7, 1}, {1, 1}, {1, 1}}, 3, 3, true, plain, INFINITY},
    };
    for (int i = 0; i < COUNT_OF(cases); i++) {
        compare_kernels(build_conv, &cases[i], (Expected){"winograd line", NULL}, TOLERANCE);
    }
}

// A GPU moves four floats at once where every row is aligned, and shares out a long depth.
static void aligned_and_deep_convolutions(void **state) {
    (void)state;
    const Ending columns = {STAGE(EPILOGUE_SCALE) | STAGE(EPILOGUE_BIAS), SCALAR_LEAKY, false};
    const Ending full = {ALL_STAGES, SCALAR_LOAD, true};
    const ConvCase cases[] = {
        {"tile", 2, 12, 72, 1, {19, 15}, SQUARE(3, 2, 1), 1, 1, true, columns, 0},
        {"tile", 1, 16, 24, 2, {9, 17}, SQUARE(2, 1, 2), 1, 0, true, columns, INFINITY},
        {"tile", 1, 256, 36, 1, {5, 5}, SQUARE(3, 2, 1), 1, 1, true, columns, INFINITY},
        {"tile", 1, 502, 14, 2, {5, 5}, SQUARE(3, 2, 1), 1, 1, false, full, 0},
        {"depthwise", 2, 20, 20, 20, {9, 11}, SQUARE(3, 2, 1), 1, 1, true, columns, 0},
    };
    for (int i = 0; i < COUNT_OF(cases); i++) {
        compare_kernels(build_conv, &cases[i], ON_CUDA(cases[i].kernel), TOLERANCE);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_tile_shape),
        cmocka_unit_test(convolutions_by_winograd_along_a_line),
        cmocka_unit_test(every_paired_shape),
        cmocka_unit_test(one_row_may_be_unlike_the_rest),
        cmocka_unit_test(matmul_blocks_and_passes),
        cmocka_unit_test(every_activation),
        cmocka_unit_test(batches_broadcast),
        cmocka_unit_test(convolutions),
        cmocka_unit_test(aligned_and_deep_convolutions),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
