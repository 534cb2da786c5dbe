// Maps, copies and gathers, against the reference.
#include <math.h>

#include "support/compare.h"
#include "support/testing.h"

// Every pair of these meets when two inputs are given them with different steps.
static void plant_special_values(Trial *trial, Value input, int step) {
    static const float special[] = {NAN, INFINITY, -INFINITY, 0, -0.0F, 1};
    float *data = trial_data(trial, input);
    for (int i = 0; i < COUNT_OF(special) * COUNT_OF(special); i++) {
        data[i] = special[i / step % COUNT_OF(special)];
    }
}

static void build_operation(Trial *trial, Ir *ir, const void *settings) {
    ScalarOp op = *(const ScalarOp *)settings;
    Value a = trial_input(trial, TALLOW_FLOAT32, SIZES(77));
    Value b = trial_input(trial, TALLOW_FLOAT32, SIZES(77));
    plant_special_values(trial, a, 1);
    plant_special_values(trial, b, 6);
    if (op == SCALAR_SELECT) {
        trial_output(trial, ir_select(ir, trial_input(trial, TALLOW_BOOL, SIZES(77)), a, b));
    } else {
        trial_output(trial, scalar_op_info(op)->arity == 1 ? ir_unary(ir, op, a)
                                                           : ir_binary(ir, op, a, b));
    }
}

static void every_float_operation(void **state) {
    (void)state;
    for (ScalarOp op = SCALAR_NEG; op <= SCALAR_SELECT; op++) {
        if (scalar_op_info(op)->domain != DOMAIN_BITS) {
            compare_kernels(build_operation, &op, ON_BOTH("map"), 5e-7);
        }
    }
}

static void build_casts(Trial *trial, Ir *ir, const void *settings) {
    (void)settings;
    Value x = trial_input(trial, TALLOW_FLOAT32, SIZES(1100));
    plant_special_values(trial, x, 1);
    Value half = ir_cast(ir, x, TALLOW_FLOAT16);
    trial_output(trial, ir_mul(ir, half, ir_scalar_like(ir, half, 0.3)));
    trial_output(trial, ir_cast(ir, half, TALLOW_FLOAT32));
    trial_output(trial, ir_cast(ir, ir_cast(ir, x, TALLOW_BFLOAT16), TALLOW_FLOAT16));
    Value bytes = trial_input(trial, TALLOW_UINT8, SIZES(1100));
    trial_output(trial, ir_cast(ir, ir_not(ir, bytes), TALLOW_FLOAT32));
    Value wide = ir_cast(ir, bytes, TALLOW_INT64);
    trial_output(trial, ir_mul(ir, wide, wide));
}

static void other_types(void **state) {
    (void)state;
    compare_kernels(build_casts, NULL, ON_BOTH("map"), 0);
}

static void build_chain(Trial *trial, Ir *ir, const void *settings) {
    // max((x * per_channel + per_pixel) rounded to float16, 0) * x
    static const Instruction code[] = {
        {.op = SCALAR_LOAD, .dtype = TALLOW_FLOAT32, .operands = {0}},
        {.op = SCALAR_LOAD, .dtype = TALLOW_FLOAT32, .operands = {1}},
        {.op = SCALAR_MUL, .dtype = TALLOW_FLOAT32, .operands = {0, 1}},
        {.op = SCALAR_LOAD, .dtype = TALLOW_FLOAT32, .operands = {2}},
        {.op = SCALAR_ADD, .dtype = TALLOW_FLOAT32, .operands = {2, 3}},
        {.op = SCALAR_CAST, .dtype = TALLOW_FLOAT16, .operands = {4}},
        {.op = SCALAR_CAST, .dtype = TALLOW_FLOAT32, .operands = {5}},
        {.op = SCALAR_CONSTANT, .dtype = TALLOW_FLOAT32},
        {.op = SCALAR_MAX, .dtype = TALLOW_FLOAT32, .operands = {6, 7}},
        {.op = SCALAR_MUL, .dtype = TALLOW_FLOAT32, .operands = {8, 0}},
    };
    int64_t channels = *(const int64_t *)settings;
    int64_t pixels = 15000 / channels;
    const Program *program = ir_program(ir, code, COUNT_OF(code));
    Value inputs[] = {trial_input(trial, TALLOW_FLOAT32, SIZES(2, pixels, channels)),
                      trial_input(trial, TALLOW_FLOAT32, SIZES(2, 1, channels)),
                      trial_input(trial, TALLOW_FLOAT32, SIZES(pixels, 1))};
    trial_output(trial, ir_map(ir, program, inputs, COUNT_OF(inputs)));
    inputs[0] = trial_strided_input(trial, SIZES(2, pixels, channels));
    trial_strided_output(trial, ir_map(ir, program, inputs, COUNT_OF(inputs)));
}

static void chains_with_broadcast_operands(void **state) {
    (void)state;
    static const int64_t channels[] = {1, 3, 28, 601, 2500};
    for (int i = 0; i < COUNT_OF(channels); i++) {
        compare_kernels(build_chain, &channels[i], ON_BOTH("map"), 0);
    }
}

static void build_transposes(Trial *trial, Ir *ir, const void *settings) {
    const int64_t *sizes = settings;
    Value planes = trial_input(trial, TALLOW_FLOAT32, SIZES(2, sizes[0], sizes[1]));
    Value pixels = trial_input(trial, TALLOW_INT32, SIZES(2, sizes[1], sizes[0]));
    trial_output(trial, ir_move_axis(ir, planes, 1, 2));
    trial_output(trial, ir_move_axis(ir, pixels, 1, 2));
    trial_strided_output(trial, ir_move_axis(ir, trial_strided_input(trial, 2, sizes), 0, 1));
}

static void transposes(void **state) {
    (void)state;
    static const int64_t sizes[][2] = {{2, 5},  {2, 37}, {3, 16},   {3, 12001},
                                       {4, 99}, {5, 70}, {150, 301}};
    for (int i = 0; i < COUNT_OF(sizes); i++) {
        compare_kernels(build_transposes, sizes[i], (Expected){"transpose", NULL}, 0);
    }
}

static void build_copies(Trial *trial, Ir *ir, const void *settings) {
    DType dtype = *(const DType *)settings;
    Value x = trial_input(trial, dtype, SIZES(3, 70, 1, 201));
    Shape repeated = x->shape;
    repeated.sizes[2] = ir_int(ir, 2);
    trial_output(trial, x);
    trial_strided_output(trial, x);
    trial_output(trial, ir_expand(ir, x, &repeated));
    trial_output(trial, ir_transpose(ir, x, (const int[]){3, 2, 0, 1}));
    trial_output(trial, ir_slice(ir, x, 3, ir_int(ir, 200), ir_int(ir, 100), ir_int(ir, -2)));
}

static void copies_of_each_width(void **state) {
    (void)state;
    static const DType dtypes[] = {TALLOW_UINT8, TALLOW_INT16, TALLOW_INT32, TALLOW_INT64};
    for (int i = 0; i < COUNT_OF(dtypes); i++) {
        compare_kernels(build_copies, &dtypes[i], ON_BOTH("copy"), 0);
    }
}

static void build_gathers(Trial *trial, Ir *ir, const void *settings) {
    (void)settings;
    Value table = trial_strided_input(trial, SIZES(8, 131));
    Value rows = trial_input(trial, TALLOW_INT64, SIZES(2, 601));
    trial_strided_output(trial, ir_gather(ir, table, 0, &rows, 1));
    Value columns = trial_input(trial, TALLOW_INT32, SIZES(5));
    trial_output(trial,
                 ir_gather(ir, trial_input(trial, TALLOW_UINT8, SIZES(3000, 8)), 1, &columns, 1));
    const Value both[] = {trial_input(trial, TALLOW_INT64, SIZES(101, 1)),
                          trial_input(trial, TALLOW_INT64, SIZES(70))};
    trial_output(trial, ir_gather(ir, table, 0, both, COUNT_OF(both)));
}

static void gathers(void **state) {
    (void)state;
    compare_kernels(build_gathers, NULL, ON_BOTH("gather"), 0);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_float_operation),          cmocka_unit_test(other_types),
        cmocka_unit_test(chains_with_broadcast_operands), cmocka_unit_test(transposes),
        cmocka_unit_test(copies_of_each_width),           cmocka_unit_test(gathers),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
