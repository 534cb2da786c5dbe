// Maps in every element type, and the other arithmetic in float64 and integers, against the
// reference.
#include <math.h>

#include "support/compare.h"
#include "support/testing.h"

static const DType CLASSES[] = {TALLOW_FLOAT64, TALLOW_INT32, TALLOW_INT64, TALLOW_UINT64};

// Numbers at which some type wraps, saturates or rounds. The last three are for floats alone.
static const double EDGES[] = {0,       1,      -1,  2.5,      -3.5,     31,
                               64,      -128,   255, 65520,    -0x1p31,  0x1p32,
                               -0x1p63, 0x1p64, NAN, INFINITY, -INFINITY};
enum { EDGE_COUNT = COUNT_OF(EDGES), NOT_FINITE = 3, LENGTH = EDGE_COUNT * EDGE_COUNT + 30 };

// The type of number that follows `dtype`; TALLOW_UNDEFINED comes before the first and after the
// last.
static DType next_type(DType dtype) {
    for (int next = (int)dtype + 1; next <= UINT8_MAX; next++) {
        if (dtype_is_known(next) &&
            (next == TALLOW_BOOL || dtype_is_float(next) || dtype_is_integer(next))) {
            return next;
        }
    }
    return TALLOW_UNDEFINED;
}

// Every pair of edges meets in two inputs with the steps 1 and EDGE_COUNT.
static Value edges(Trial *trial, DType dtype, int step) {
    Value x = trial_input(trial, dtype, SIZES(LENGTH));
    int count = dtype_is_float(dtype) ? EDGE_COUNT : EDGE_COUNT - NOT_FINITE;
    for (int i = 0; i < EDGE_COUNT * EDGE_COUNT; i++) {
        dtype_set_double(dtype, trial_data(trial, x), i, EDGES[i / step % count]);
    }
    return x;
}

static bool is_in_domain(DType dtype, ScalarDomain domain) {
    return domain == DOMAIN_NUMBER  ? dtype != TALLOW_BOOL
           : domain == DOMAIN_FLOAT ? dtype_is_float(dtype)
           : domain == DOMAIN_BITS  ? !dtype_is_float(dtype)
                                    : true;
}

// Each device has its own approximation of these.
static bool is_rounded_freely(ScalarOp op, DType dtype) {
    return dtype_is_float(dtype) &&
           (op == SCALAR_POW || (op >= SCALAR_EXP && op <= SCALAR_HARD_SWISH) || op == SCALAR_DIV);
}

typedef struct MapCase {
    DType dtype;
    bool is_exact;
} MapCase;

static void build_operations(Trial *trial, Ir *ir, const void *settings) {
    const MapCase *c = settings;
    Value a = c->is_exact ? edges(trial, c->dtype, 1) : trial_input(trial, c->dtype, SIZES(LENGTH));
    Value b = c->is_exact ? edges(trial, c->dtype, EDGE_COUNT) : ir_unary(ir, SCALAR_NEG, a);
    for (ScalarOp op = SCALAR_NEG; op < SCALAR_SELECT; op++) {
        const ScalarOpInfo *info = scalar_op_info(op);
        if (is_in_domain(c->dtype, info->domain) &&
            is_rounded_freely(op, c->dtype) != c->is_exact) {
            trial_output(trial, info->arity == 1 ? ir_unary(ir, op, a) : ir_binary(ir, op, a, b));
        }
    }
    trial_output(trial, ir_select(ir, trial_input(trial, TALLOW_BOOL, SIZES(LENGTH)), a, b));
}

static void every_operation_in_every_type(void **state) {
    (void)state;
    for (DType dtype = next_type(TALLOW_UNDEFINED); dtype; dtype = next_type(dtype)) {
        compare_kernels(build_operations, &(MapCase){dtype, true}, ON_CUDA("map_any"), 0);
    }
    compare_kernels(build_operations, &(MapCase){TALLOW_FLOAT64, false}, ON_CUDA("map_any"), 1e-14);
    compare_kernels(build_operations, &(MapCase){TALLOW_FLOAT32, false}, ON_CUDA("map_f32"), 5e-7);
    compare_kernels(build_operations, &(MapCase){TALLOW_FLOAT16, false}, ON_CUDA("map_any"), 1e-3);
    compare_kernels(build_operations, &(MapCase){TALLOW_BFLOAT16, false}, ON_CUDA("map_any"), 8e-3);
}

static void build_casts(Trial *trial, Ir *ir, const void *settings) {
    Value x = edges(trial, *(const DType *)settings, 1);
    for (DType dtype = next_type(TALLOW_UNDEFINED); dtype; dtype = next_type(dtype)) {
        trial_output(trial, ir_cast(ir, x, dtype));
    }
}

static void every_cast(void **state) {
    (void)state;
    for (DType dtype = next_type(TALLOW_UNDEFINED); dtype; dtype = next_type(dtype)) {
        compare_kernels(build_casts, &dtype, ON_CUDA("map_any"), 0);
    }
}

static void build_sums(Trial *trial, Ir *ir, const void *settings) {
    DType dtype = *(const DType *)settings;
    Value x = trial_input(trial, dtype, SIZES(2, 13, 6));
    Value bias = trial_input(trial, dtype, SIZES(10));
    trial_strided_output(trial, ir_matmul(ir, x, trial_input(trial, dtype, SIZES(2, 6, 10)), bias));
    const Padding padding = {{ir_int(ir, 2)}, {ir_int(ir, 1)}, false};
    const Window window = {1, {3}, {2}, {2}};
    Value weights = trial_input(trial, dtype, SIZES(10, 3, 3));
    trial_output(trial, ir_conv(ir, x, weights, bias, &window, &padding, 2));
    trial_output(trial, ir_pool(ir, x, POOL_AVERAGE, &window, &padding));
    for (Reduction kind = REDUCE_SUM; kind <= REDUCE_MAX; kind++) {
        trial_output(trial, ir_reduce(ir, x, kind, 2));
    }
    if (!dtype_is_float(dtype)) {
        Value row = ir_unsqueeze(ir, edges(trial, dtype, 1), 0);
        trial_output(trial, ir_matmul(ir, row, ir_move_axis(ir, row, 0, 1), NULL)); // wraps
    }
}

static void products_and_reductions(void **state) {
    (void)state;
    for (int i = 0; i < COUNT_OF(CLASSES); i++) {
        compare_kernels(build_sums, &CLASSES[i], ON_CUDA("product_any"), 1e-14);
    }
}

// Several blocks of rows, panels of columns and stretches of the depth, with transposed weights.
static void build_large_products(Trial *trial, Ir *ir, const void *settings) {
    DType dtype = *(const DType *)settings;
    Value deep = trial_input(trial, dtype, SIZES(2, 1, 3, 401));
    Value weights = ir_move_axis(ir, trial_input(trial, dtype, SIZES(2, 53, 401)), 1, 2);
    trial_output(trial, ir_matmul(ir, deep, weights, trial_input(trial, dtype, SIZES(53))));
    Value tall = trial_input(trial, dtype, SIZES(3, 101, 5));
    trial_strided_output(trial, ir_matmul(ir, tall, trial_input(trial, dtype, SIZES(5, 1)), NULL));
}

static void large_products(void **state) {
    (void)state;
    const DType dtypes[] = {TALLOW_FLOAT64, TALLOW_INT32, TALLOW_UINT64};
    for (int i = 0; i < COUNT_OF(dtypes); i++) {
        compare_kernels(build_large_products, &dtypes[i], (Expected){"plain gemm", "product_any"},
                        1e-14);
    }
}

static void build_doubles(Trial *trial, Ir *ir, const void *settings) {
    (void)settings;
    Value x = trial_input(trial, TALLOW_FLOAT64, SIZES(2, 35, 41));
    Value values = trial_input(trial, TALLOW_FLOAT64, SIZES(1, 35, 37));
    Value row = trial_input(trial, TALLOW_FLOAT64, SIZES(41));
    trial_output(trial, ir_attention(ir, x, x, values, NULL, 0.25, false));
    trial_output(trial, ir_softmax(ir, x, 1, false));
    trial_output(trial, ir_norm(ir, x, 4, true, 1e-5, row, row));
    Value places = trial_input(trial, TALLOW_INT64, SIZES(9, 2));
    Value weights = trial_input(trial, TALLOW_FLOAT64, SIZES(9, 2));
    trial_output(trial, ir_resample(ir, x, 1, places, weights));
}

static void float64_keeps_its_accuracy(void **state) {
    (void)state;
    compare_kernels(build_doubles, NULL, ON_CUDA("attention_f64"), 1e-14);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_operation_in_every_type), cmocka_unit_test(every_cast),
        cmocka_unit_test(products_and_reductions),       cmocka_unit_test(large_products),
        cmocka_unit_test(float64_keeps_its_accuracy),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
