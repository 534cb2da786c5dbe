// Products by weights that stay narrow, against the reference, on odd sizes.
#include <math.h>
#include <setjmp.h>
#include <stdarg.h>
#include <string.h>

#include <cmocka.h>

#include "ir/quantized.h"
#include "support/compare.h"
#include "support/quantized.h"

static const double TOLERANCE = 3e-6;

typedef struct Form {
    DType codes;
    bool is_paired;
    DType scales;
    DType zeros; // TALLOW_UNDEFINED for none
} Form;

static const Form FORMS[] = {
    {TALLOW_UINT8, true, TALLOW_FLOAT32, TALLOW_UNDEFINED},
    {TALLOW_UINT8, true, TALLOW_FLOAT16, TALLOW_UINT8},
    {TALLOW_UINT8, true, TALLOW_FLOAT32, TALLOW_FLOAT32},
    {TALLOW_UINT8, false, TALLOW_FLOAT16, TALLOW_UNDEFINED},
    {TALLOW_UINT8, false, TALLOW_FLOAT32, TALLOW_UINT8},
    {TALLOW_UINT8, false, TALLOW_FLOAT16, TALLOW_FLOAT16},
    {TALLOW_INT8, false, TALLOW_FLOAT32, TALLOW_UNDEFINED},
    {TALLOW_INT8, false, TALLOW_FLOAT32, TALLOW_INT8},
    {TALLOW_INT4, false, TALLOW_FLOAT32, TALLOW_INT4},
    {TALLOW_UINT4, false, TALLOW_FLOAT32, TALLOW_UNDEFINED},
    {TALLOW_FLOAT16, false, TALLOW_UNDEFINED, TALLOW_UNDEFINED},
};

enum { HALVES = COUNT_OF(FORMS) - 1 };

typedef struct NarrowCase {
    int64_t m, k, n;
    int64_t block;
    int form;
    bool rounds;
    float special; // is put in the first row, unless it is 0
} NarrowCase;

// Odd forms are stored by rows of the product's depth.
static Value matrix_of(Ir *ir, const NarrowCase *c, DType dtype, int64_t length) {
    if (dtype == TALLOW_UNDEFINED) {
        return NULL;
    }
    bool is_transposed = c->form % 2 == 0 && !FORMS[c->form].is_paired;
    length = FORMS[c->form].is_paired && dtype == TALLOW_UINT8 ? ceil_div(length, 2) : length;
    const int64_t sizes[] = {is_transposed ? length : c->n, is_transposed ? c->n : length};
    Value matrix = dtype_is_float(dtype) ? constant_powers(ir, dtype, 0.5, 2, sizes)
                                         : constant_bytes(ir, dtype, 2, sizes);
    return is_transposed ? ir_move_axis(ir, matrix, 0, 1) : matrix;
}

// Whole numbers, with 127 in each block, are not changed by rounding.
static void make_whole(const NarrowCase *c, float *a) {
    for (int64_t i = 0; i < c->m * c->k; i++) {
        a[i] = i % c->k % c->block == 0 ? INT8_MAX : rintf(a[i] * INT8_MAX);
        a[i] = ldexpf(a[i], (int)(i % c->k / c->block % 3));
    }
}

static void build_narrow(Trial *trial, Ir *ir, const void *settings) {
    const NarrowCase *c = settings;
    const Form *form = &FORMS[c->form];
    int64_t blocks = ceil_div(c->k, c->block);
    Value a = trial_input(trial, TALLOW_FLOAT32, SIZES(c->m, c->k));
    if (c->rounds) {
        make_whole(c, trial_data(trial, a));
    }
    if (c->special != 0) {
        *(float *)trial_data(trial, a) = c->special;
    }
    NarrowWeights weights = {
        matrix_of(ir, c, form->codes, form->is_paired ? blocks * c->block : c->k),
        matrix_of(ir, c, form->scales, blocks),
        matrix_of(ir, c, form->zeros, blocks),
        {c->block, c->form == HALVES ? 0 : 7, form->is_paired, c->rounds}};
    Value y = ir_narrow_matmul(ir, a, &weights, trial_weights(trial, SIZES(c->n)));
    Value inputs[NARROW_END];
    memcpy(inputs, y->node->inputs, sizeof inputs);
    inputs[EPILOGUE_GATE] = trial_strided_input(trial, SIZES(c->m, c->n));
    inputs[EPILOGUE_SKIP] = trial_strided_input(trial, SIZES(c->m, c->n));
    trial_strided_output(trial, rebuild_product(ir, y, inputs, &y->node->attributes, y->dtype));
}

static void compare(NarrowCase c) {
    enum { CPU_GEMV_ROWS = 2, CUDA_GEMV_ROWS = 4 };
    bool has_steps = c.k % BLOCK_SIZE_MULTIPLE == 0;
    Expected expected = {has_steps && c.m <= CPU_GEMV_ROWS ? "narrow gemv" : "narrow gemm",
                         has_steps && c.m <= CUDA_GEMV_ROWS ? "narrow_gemv" : "widen_weights"};
    expected.cpu = c.rounds ? "narrow gemm, rounded" : expected.cpu;
    compare_kernels(build_narrow, &c, expected, TOLERANCE);
}

static void every_form(void **state) {
    (void)state;
    for (int form = 0; form < COUNT_OF(FORMS); form++) {
        compare((NarrowCase){1, 304, 37, 16, form, false, 0});
        compare((NarrowCase){2, 72, 70, 32, form, false, 0});
        compare((NarrowCase){13, 43, 19, 8, form, false, 0});
    }
}

static void every_form_with_rounded_inputs(void **state) {
    (void)state;
    for (int form = 0; form < HALVES; form++) {
        compare((NarrowCase){1, 576, 37, 32, form, true, 0});
        compare((NarrowCase){2 + form % 5, 150, 81, 8, form, true, 0});
        compare((NarrowCase){13, 203, 5, 128, form, true, 0});
    }
}

static void many_rows_and_columns(void **state) {
    (void)state;
    for (int rounds = 0; rounds < 2; rounds++) {
        compare((NarrowCase){1, 128, 2100, 32, 0, rounds, 0});
        compare((NarrowCase){110, 64, 150, 32, 1, rounds, 0});
        compare((NarrowCase){200, 2048, 3, 64, 3, rounds, 0});
    }
}

static void nan_stays_in_its_row(void **state) {
    (void)state;
    for (int rounds = 0; rounds < 2; rounds++) {
        compare((NarrowCase){2, 64, 20, 32, 0, rounds, NAN});
        compare((NarrowCase){7, 64, 20, 32, 4, rounds, -NAN});
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_form),
        cmocka_unit_test(every_form_with_rounded_inputs),
        cmocka_unit_test(many_rows_and_columns),
        cmocka_unit_test(nan_stays_in_its_row),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
