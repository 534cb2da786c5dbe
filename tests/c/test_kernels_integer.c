// Products, pools and maps of bytes against the reference, on odd sizes. Scales are powers of two,
// so that bytes must agree exactly.
#include <math.h>
#include <string.h>

#include "ir/layout.h"
#include "ir/quantized.h"
#include "support/compare.h"
#include "support/quantized.h"
#include "support/testing.h"

static const double TOLERANCE = 2e-6;

typedef enum Outcome {
    SUMS,
    FLOATS,
    BYTES,
    BYTES_PLUS_BYTES,
    ACTIVATED_BYTES,
    OUTCOME_COUNT
} Outcome;

// Which of the ways to give the operands, and to finish the sums, a number stands for.
typedef struct Variety {
    Outcome outcome;
    DType weight_type;
    bool has_weight_zeros;
    bool has_constant_weights;
    bool is_dynamic;
} Variety;

static Variety variety_of(int number) {
    Variety v = {(Outcome)(number % OUTCOME_COUNT), number % 4 == 1 ? TALLOW_UINT8 : TALLOW_INT8,
                 number % 3 == 2, number % 7 != 3, false};
    v.is_dynamic = v.outcome == FLOATS && number % 2 == 0;
    return v;
}

static Value weights_of(Trial *trial, Ir *ir, Variety v, int rank, const int64_t *sizes) {
    return v.has_constant_weights ? constant_bytes(ir, v.weight_type, rank, sizes)
                                  : trial_bytes(trial, v.weight_type, rank, sizes);
}

static IntegerTerms terms_of(Trial *trial, Ir *ir, Variety v, int64_t columns) {
    Value offsets = ir_cast(ir, constant_bytes(ir, TALLOW_INT8, SIZES(columns)), TALLOW_INT32);
    return (IntegerTerms){
        v.is_dynamic ? NULL : trial_bytes(trial, TALLOW_UINT8, 0, NULL),
        v.has_weight_zeros ? constant_bytes(ir, v.weight_type, SIZES(columns)) : NULL, offsets};
}

// `floats` takes the place of the input, if that is quantized dynamically.
static void finish(Trial *trial, Ir *ir, Value sums, Variety v, int64_t depth, Value floats) {
    int64_t sizes[MAX_RANK];
    assert_true(shape_is_constant(&sums->shape, sizes));
    int rank = sums->shape.rank;
    Value inputs[INTEGER_END];
    memcpy(inputs, sums->node->inputs, sizeof inputs);
    Attributes attributes = sums->node->attributes;
    inputs[0] = floats ? floats : inputs[0];
    if (v.outcome != SUMS) {
        inputs[EPILOGUE_SCALE] = constant_powers(
            ir, TALLOW_FLOAT32, 1.0 / 512 / sqrt((double)depth + 1), 1, &sizes[rank - 1]);
        inputs[EPILOGUE_BIAS] = constant_powers(ir, TALLOW_FLOAT32, 4, 1, &sizes[rank - 1]);
        attributes.product.epilogue = (Epilogue){.clamps = true, .low = -20.25F, .high = 40};
    }
    if (v.outcome == FLOATS) {
        inputs[EPILOGUE_RESIDUAL] = trial_strided_input(trial, rank, sizes);
        attributes.product.epilogue = (Epilogue){.activates = true, .activation = SCALAR_GELU};
    } else if (v.outcome == BYTES_PLUS_BYTES) {
        inputs[INTEGER_ADDEND] = trial_bytes(trial, TALLOW_UINT8, rank, sizes);
    } else if (v.outcome == ACTIVATED_BYTES) {
        inputs[EPILOGUE_SLOPE] = constant_powers(ir, TALLOW_FLOAT32, 0.5, 1, &sizes[rank - 1]);
        inputs[EPILOGUE_GATE] = constant_powers(ir, TALLOW_FLOAT32, 1, rank, sizes);
        attributes.product.epilogue.activates = true;
        attributes.product.epilogue.activation = SCALAR_LEAKY;
    }
    attributes.product.requantization =
        (Requantization){{0.25F, 101}, {0.125F, 90}, {0.5F, 77}, {0.5F, 131}};
    DType dtype = v.outcome == SUMS     ? TALLOW_INT32
                  : v.outcome == FLOATS ? TALLOW_FLOAT32
                                        : TALLOW_UINT8;
    Value y = rebuild_product(ir, sums, inputs, &attributes, dtype);
    (v.has_weight_zeros ? trial_output : trial_strided_output)(trial, y);
}

// ---- Matrix products ----

typedef struct MatmulCase {
    int64_t m, k, n;
    int variety;
} MatmulCase;

static void build_matmul(Trial *trial, Ir *ir, const void *settings) {
    const MatmulCase *c = settings;
    Variety v = variety_of(c->variety);
    Value a = trial_bytes(trial, TALLOW_UINT8, SIZES(c->m, c->k));
    Value b = c->variety % 2 ? weights_of(trial, ir, v, SIZES(c->k, c->n))
                             : ir_move_axis(ir, weights_of(trial, ir, v, SIZES(c->n, c->k)), 0, 1);
    IntegerTerms terms = terms_of(trial, ir, v, c->n);
    finish(trial, ir, ir_integer_matmul(ir, a, b, &terms), v, c->k,
           v.is_dynamic ? trial_strided_input(trial, SIZES(c->m, c->k)) : NULL);
}

static void every_tile_shape(void **state) {
    (void)state;
    int variety = 0;
    for (int64_t m = 1; m <= 9; m++) {
        for (int64_t n = 3; n < 90; n += 14) {
            MatmulCase c = {m, 12 + m % 3, n, variety++};
            compare_kernels(build_matmul, &c, (Expected){"integer gemm", "integer_tile"},
                            TOLERANCE);
        }
    }
}

static void matmul_blocks_and_splits(void **state) {
    (void)state;
    const MatmulCase cases[] = {{1, 1, 1, 0},      {1, 704, 333, 1},  {13, 2501, 37, 5},
                                {2001, 19, 45, 3}, {205, 528, 70, 6}, {61, 1024, 48, 8},
                                {1300, 64, 16, 16}};
    for (int i = 0; i < COUNT_OF(cases); i++) {
        const char *cuda = cases[i].k > 500 ? "finish_integer_splits" : "integer_tile";
        compare_kernels(build_matmul, &cases[i], (Expected){"integer gemm", cuda}, TOLERANCE);
    }
    compare_kernels(build_matmul, &(MatmulCase){5, 0, 9, 2}, ON_CUDA("integer_any"), 0);
}

static void build_batched(Trial *trial, Ir *ir, const void *settings) {
    Variety v = variety_of(*(const int *)settings);
    Value a = trial_bytes(trial, TALLOW_UINT8, SIZES(2, 1, 21, 23));
    IntegerTerms terms = terms_of(trial, ir, v, 35);
    Value b = weights_of(trial, ir, v, SIZES(3, 23, 35));
    finish(trial, ir, ir_integer_matmul(ir, a, b, &terms), v, 23, NULL);
}

static void each_matrix_has_its_own_weights(void **state) {
    (void)state;
    for (int variety = 0; variety < OUTCOME_COUNT; variety++) {
        compare_kernels(build_batched, &variety, (Expected){"integer gemm", "integer_tile"},
                        TOLERANCE);
    }
}

// Pairs of the largest products are beyond 16 bits, where some instructions saturate.
static void build_extremes(Trial *trial, Ir *ir, const void *settings) {
    Value a = trial_bytes(trial, TALLOW_UINT8, SIZES(3, 64));
    Value b = trial_bytes(trial, TALLOW_INT8, SIZES(64, 17));
    memset(trial_data(trial, a), UINT8_MAX, (size_t)3 * 64);
    memset(trial_data(trial, b), *(const int *)settings, (size_t)64 * 17);
    trial_output(trial, ir_integer_matmul(ir, a, b, &(IntegerTerms){0}));
}

static void sums_never_saturate(void **state) {
    (void)state;
    compare_kernels(build_extremes, &(int){INT8_MIN}, (Expected){"integer gemm", "integer_tile"},
                    0);
    compare_kernels(build_extremes, &(int){INT8_MAX}, (Expected){"integer gemm", "integer_tile"},
                    0);
}

static void build_dynamic(Trial *trial, Ir *ir, const void *settings) {
    const float *special = settings;
    Value x = trial_input(trial, TALLOW_FLOAT32, SIZES(70, 301));
    float *numbers = trial_data(trial, x);
    for (int i = 0; i < 70 * 301; i++) {
        numbers[i] = numbers[i] * special[0] + special[1];
    }
    numbers[70 * 301 - 1] = special[2];
    Variety v = {.outcome = FLOATS};
    Value a = trial_bytes(trial, TALLOW_UINT8, SIZES(70, 301));
    Value b = constant_bytes(ir, TALLOW_INT8, SIZES(301, 5));
    finish(trial, ir, ir_integer_matmul(ir, a, b, &(IntegerTerms){0}), v, 301, x);
}

static void dynamic_ranges_include_zero_and_nan(void **state) {
    (void)state;
    const float cases[][3] = {{0, 0, 0},  {1, 5, 5},   {1, -5, -5},
                              {1, 0, 30}, {1, 0, NAN}, {1, 0, -NAN}};
    for (int i = 0; i < COUNT_OF(cases); i++) {
        compare_kernels(build_dynamic, cases[i], (Expected){"integer gemm", "find_range"},
                        TOLERANCE);
    }
}

// ---- Convolutions ----

typedef struct ConvCase {
    Window window;
    int64_t padding;
    int64_t size; // of each spatial axis but the first, which has two less
    int64_t channels, filters, groups;
    int variety;
} ConvCase;

static Padding padding_of(Ir *ir, int rank, int64_t amount) {
    Padding padding = {0};
    for (int axis = 0; axis < rank; axis++) {
        padding.before[axis] = ir_int(ir, amount);
        padding.after[axis] = ir_int(ir, amount + axis % 2);
    }
    return padding;
}

static void build_conv(Trial *trial, Ir *ir, const void *settings) {
    const ConvCase *c = settings;
    Variety v = variety_of(c->variety);
    int rank = c->window.rank + 2;
    int64_t x_sizes[MAX_RANK] = {2};
    int64_t w_sizes[MAX_RANK] = {c->filters, c->channels / c->groups};
    int64_t depth = w_sizes[1];
    for (int axis = 0; axis < c->window.rank; axis++) {
        x_sizes[1 + axis] = axis == 0 ? c->size - 2 : c->size;
        w_sizes[2 + axis] = c->window.kernel[axis];
        depth *= c->window.kernel[axis];
    }
    x_sizes[rank - 1] = c->channels + c->variety % 2;
    Value x = ir_narrow(ir, trial_bytes(trial, TALLOW_UINT8, rank, x_sizes), -1, ir_int(ir, 0),
                        ir_int(ir, c->channels));
    x_sizes[rank - 1] = c->channels;
    Value w = ir_move_axis(ir, weights_of(trial, ir, v, rank, w_sizes), 1, -1);
    Padding padding = padding_of(ir, c->window.rank, c->padding);
    IntegerTerms terms = terms_of(trial, ir, v, c->filters);
    finish(trial, ir, ir_integer_conv(ir, x, w, &terms, &c->window, &padding, c->groups), v, depth,
           v.is_dynamic ? trial_input(trial, TALLOW_FLOAT32, rank, x_sizes) : NULL);
}

// Each case is tried in a few varieties, which between them cover all.
static void compare_convs(const ConvCase *cases, int count, Expected expected) {
    enum { VARIETIES = 4 };
    for (int i = 0; i < count * VARIETIES; i++) {
        ConvCase c = cases[i / VARIETIES];
        c.variety = i;
        compare_kernels(build_conv, &c, expected, TOLERANCE);
    }
}

static void convolutions(void **state) {
    (void)state;
    const ConvCase cases[] = {
        {{2, {3, 3}, {1, 1}, {1, 1}}, 1, 9, 32, 37, 1, 0},
        {{2, {7, 7}, {2, 2}, {1, 1}}, 3, 17, 3, 20, 1, 0},
        {{2, {3, 3}, {2, 2}, {1, 1}}, 1, 30, 3, 8, 1, 0},
        {{1, {1}, {1}, {1}}, 0, 40, 24, 70, 2, 0},
        {{2, {1, 1}, {2, 2}, {1, 1}}, 0, 8, 80, 9, 1, 0},
        {{2, {2, 3}, {1, 2}, {3, 2}}, 6, 6, 5, 17, 1, 0},
        {{3, {2, 3, 2}, {1, 1, 2}, {2, 1, 1}}, 1, 5, 6, 10, 1, 0},
        {{2, {3, 3}, {1, 1}, {1, 1}}, 1, 7, 24, 24, 6, 0},
    };
    compare_convs(cases, COUNT_OF(cases), (Expected){"integer conv", "integer_tile"});
    const ConvCase narrow[] = {{{2, {3, 3}, {1, 1}, {1, 1}}, 1, 6, 10, 20, 10, 0},
                               {{3, {2, 2, 2}, {1, 1, 1}, {1, 1, 1}}, 0, 4, 6, 6, 6, 0}};
    compare_convs(narrow, COUNT_OF(narrow), (Expected){"integer conv", "integer_any"});
}

static void depthwise_convolutions(void **state) {
    (void)state;
    const ConvCase cases[] = {
        {{2, {3, 3}, {1, 1}, {1, 1}}, 1, 16, 83, 83, 83, 0},
        {{2, {3, 3}, {2, 2}, {1, 1}}, 1, 13, 64, 64, 64, 0},
        {{2, {5, 5}, {2, 1}, {1, 1}}, 2, 9, 19, 19, 19, 0},
        {{2, {9, 2}, {5, 3}, {1, 1}}, 4, 12, 7, 7, 7, 0},
        {{2, {3, 3}, {1, 1}, {2, 3}}, 9, 5, 16, 16, 16, 0},
        {{1, {3}, {1}, {1}}, 1, 90, 150, 150, 150, 0},
        {{1, {9}, {2}, {3}}, 2500, 2001, 3, 3, 3, 0},
        {{2, {3, 3}, {1, 1}, {1, 1}}, 0, 5, 32, 32, 32, 0},
        {{2, {3, 3}, {2, 2}, {1, 1}}, 0, 8, 48, 48, 48, 0},
    };
    compare_convs(cases, COUNT_OF(cases), (Expected){"integer depthwise conv", "integer_any"});
}

// ---- Pools and maps ----

typedef struct PoolCase {
    PoolKind kind;
    Window window;
    int64_t padding;
    int64_t channels;
} PoolCase;

static void build_pool(Trial *trial, Ir *ir, const void *settings) {
    const PoolCase *c = settings;
    Value x = trial_bytes(trial, TALLOW_UINT8, SIZES(2, 9, 11, c->channels));
    Padding padding = padding_of(ir, c->window.rank, c->padding);
    padding.ceil_mode = c->channels % 2;
    Quantizer from = {0.3F, 99};
    Quantizer to = c->kind == POOL_MAX ? from : (Quantizer){0.11F, 7};
    trial_strided_output(trial, ir_byte_pool(ir, x, c->kind, &c->window, &padding, from, to));
}

static void pools(void **state) {
    (void)state;
    const PoolCase cases[] = {
        {POOL_MAX, {2, {3, 3}, {2, 2}, {1, 1}}, 1, 150},
        {POOL_MAX, {2, {2, 8}, {1, 3}, {2, 1}}, 4, 5},
        {POOL_AVERAGE, {2, {3, 3}, {2, 2}, {1, 1}}, 1, 83},
        {POOL_AVERAGE, {2, {9, 11}, {1, 1}, {1, 1}}, 0, 32},
        {POOL_AVERAGE_PADDED, {2, {3, 2}, {2, 3}, {1, 2}}, 1, 17},
    };
    for (int i = 0; i < COUNT_OF(cases); i++) {
        compare_kernels(build_pool, &cases[i], (Expected){"byte pool", "byte_pool"}, 0);
    }
}

static void build_quantize(Trial *trial, Ir *ir, const void *settings) {
    DType dtype = *(const DType *)settings;
    Value x = trial_input(trial, TALLOW_FLOAT32, SIZES(9, 67));
    const float special[] = {NAN,    INFINITY,   -INFINITY,  1e30F,
                             -1e30F, 0.5F / 128, 1.5F / 128, -2.5F / 128};
    memcpy(trial_data(trial, x), special, sizeof special);
    Value zeros = constant_bytes(ir, dtype, SIZES(67));
    Value scale = ir_scalar(ir, TALLOW_FLOAT32, 1.0 / 128);
    Value bytes = ir_quantize(ir, x, zeros, scale, dtype);
    trial_output(trial, bytes);
    trial_output(trial, ir_dequantize(ir, bytes, zeros, scale));
}

static void build_table(Trial *trial, Ir *ir, const void *settings) {
    DType dtype = *(const DType *)settings;
    Value x = trial_bytes(trial, dtype, SIZES(3, 2500));
    trial_strided_output(trial, ir_unary(ir, SCALAR_NEG, x));
    trial_output(trial, ir_as_bytes(ir, ir_move_axis(ir, x, 0, 1),
                                    dtype == TALLOW_INT8 ? TALLOW_UINT8 : TALLOW_INT8));
}

static void maps(void **state) {
    (void)state;
    const DType types[] = {TALLOW_UINT8, TALLOW_INT8};
    for (int i = 0; i < COUNT_OF(types); i++) {
        compare_kernels(build_quantize, &types[i], ON_BOTH("map"), 0);
        compare_kernels(build_table, &types[i], (Expected){"byte table", "map"}, 0);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_tile_shape),
        cmocka_unit_test(matmul_blocks_and_splits),
        cmocka_unit_test(each_matrix_has_its_own_weights),
        cmocka_unit_test(sums_never_saturate),
        cmocka_unit_test(dynamic_ranges_include_zero_and_nan),
        cmocka_unit_test(convolutions),
        cmocka_unit_test(depthwise_convolutions),
        cmocka_unit_test(pools),
        cmocka_unit_test(maps),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
