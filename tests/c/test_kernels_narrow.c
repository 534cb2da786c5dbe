// Products by weights that stay narrow, against the reference, on odd sizes.
#include <math.h>
#include <string.h>

#include "ir/layout.h"
#include "ir/quantized.h"
#include "support/compare.h"
#include "support/quantized.h"
#include "support/testing.h"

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
    {TALLOW_UINT8, true, TALLOW_BFLOAT16, TALLOW_BFLOAT16},
    {TALLOW_FLOAT16, false, TALLOW_UNDEFINED, TALLOW_UNDEFINED},
    {TALLOW_BFLOAT16, false, TALLOW_UNDEFINED, TALLOW_UNDEFINED},
};

enum { HALVES = COUNT_OF(FORMS) - 2 }; // the forms from here on have no scales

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
        {c->block, c->form >= HALVES ? 0 : 7, form->is_paired, c->rounds}};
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

// ---- Convolutions and recurrent cells ----

typedef struct LayerCase {
    const Form *form;
    int64_t size; // of a conv's groups, or of the cells' batch
} LayerCase;

static Value noise_of(Ir *ir, DType dtype, double about, int rank, const int64_t *sizes) {
    if (dtype == TALLOW_UNDEFINED) {
        return NULL;
    }
    return dtype_is_float(dtype) ? constant_powers(ir, dtype, about, rank, sizes)
                                 : constant_bytes(ir, dtype, rank, sizes);
}

// Builds a layer again with codes in the shape of its weights, which are so many columns.
static void output_with_codes(Trial *trial, Ir *ir, const Form *form, Value y, int64_t columns) {
    enum { BLOCK = 16 };
    Node node = *y->node;
    const Shape *shape = &node.inputs[1]->shape;
    int64_t sizes[MAX_RANK];
    assert_true(shape_is_constant(shape, sizes));
    int64_t blocks = ceil_div(sym_estimate(shape_count(ir->syms, shape)) / columns, BLOCK);
    double scale = dtype_bits(form->codes) == 4 ? 0x1p-6 : 0x1p-10;
    const NarrowWeights weights = {noise_of(ir, form->codes, 0x1p-5, shape->rank, sizes),
                                   noise_of(ir, form->scales, scale, SIZES(columns, blocks)),
                                   noise_of(ir, form->zeros, 1, SIZES(columns, blocks)),
                                   {.size = BLOCK}};
    Value inputs[NARROW_END] = {0};
    memcpy(inputs, node.inputs, (size_t)node.input_count * sizeof(Value));
    node.input_count = NARROW_END;
    ir_narrow_inputs(inputs, (Blocks *)narrow_blocks(&node), &weights);
    Value outputs[2];
    ir_copy_node(ir, &node, inputs, NULL, outputs);
    trial_strided_output(trial, outputs[0]);
}

static void build_conv(Trial *trial, Ir *ir, const void *settings) {
    enum { CHANNELS = 21 };
    const LayerCase *c = settings;
    const Window window = {2, {3, 3}, {1, 1}, {1, 1}};
    const Padding padding = {{ir_int(ir, 1), ir_int(ir, 0)}, {ir_int(ir, 0), ir_int(ir, 1)}, false};
    Value x = trial_input(trial, TALLOW_FLOAT32, SIZES(1, 5, 6, CHANNELS));
    Value w = trial_weights(trial, SIZES(CHANNELS, 3, 3, CHANNELS / c->size));
    Value y = ir_conv(ir, x, w, NULL, &window, &padding, c->size);
    output_with_codes(trial, ir, c->form, y, CHANNELS);
}

static void build_cells(Trial *trial, Ir *ir, const void *settings) {
    enum { HIDDEN = 24, COLUMNS = 3 * HIDDEN };
    const LayerCase *c = settings;
    const Instruction code[] = {{.op = SCALAR_LOAD, .dtype = TALLOW_FLOAT32},
                                {.op = SCALAR_TANH, .dtype = TALLOW_FLOAT32}};
    const Program *squash = ir_program(ir, code, COUNT_OF(code));
    const Recurrent recurrent = {.cell = CELL_GRU,
                                 .backward = {false, true},
                                 .activations = {{squash, squash}, {squash, squash}}};
    Value inputs[RECURRENT_END] = {0};
    inputs[RECURRENT_X] = trial_input(trial, TALLOW_FLOAT32, SIZES(2, c->size, 2, COLUMNS));
    inputs[RECURRENT_WEIGHTS] = trial_weights(trial, SIZES(2, HIDDEN, COLUMNS));
    inputs[RECURRENT_H] = trial_input(trial, TALLOW_FLOAT32, SIZES(2, c->size, HIDDEN));
    Value outputs[2];
    ir_recurrent(ir, inputs, &recurrent, outputs);
    output_with_codes(trial, ir, c->form, outputs[0], 2L * COLUMNS);
}

static void convolutions_and_cells(void **state) {
    (void)state;
    const int64_t groups[] = {1, 3, 21};
    for (int i = 0; i < COUNT_OF(FORMS); i++) {
        if (!FORMS[i].is_paired) {
            const LayerCase conv = {&FORMS[i], groups[i % COUNT_OF(groups)]};
            const LayerCase cells = {&FORMS[i], i % 2 ? 1 : 7};
            compare_kernels(build_conv, &conv, ON_CUDA("widen_weights"), 10 * TOLERANCE);
            compare_kernels(build_cells, &cells, ON_CUDA("widen_weights"), TOLERANCE);
        }
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_form),
        cmocka_unit_test(every_form_with_rounded_inputs),
        cmocka_unit_test(many_rows_and_columns),
        cmocka_unit_test(nan_stays_in_its_row),
        cmocka_unit_test(convolutions_and_cells),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
