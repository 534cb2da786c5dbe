// Attention kernels against the reference, on odd sizes.
#include <math.h>

#include "support/products.h"
#include "support/quantized.h"
#include "support/testing.h"

static const double TOLERANCE = 3e-6;
static const double FAST_TOLERANCE = 2e-3;

static void attention(void **state) {
    (void)state;
    const AttentionCase cases[] = {
        {1, 1, 1, 1, 0, false},        {1, 77, 35, 83, 1, true},   {3, 19, 64, 64, 3, false},
        {53, 41, 19, 23, 0, false},    {53, 41, 19, 23, 53, true}, {7, 1601, 8, 5, 1, false},
        {131, 203, 17, 35, 131, true}, {1, 513, 64, 64, 1, true},  {3, 700, 21, 70, 3, true},
        {1, 256, 128, 16, 0, false},
    };
    for (int i = 0; i < COUNT_OF(cases); i++) {
        compare_kernels(build_attention, &cases[i], ON_BOTH("attention"), TOLERANCE);
    }
}

typedef struct AlignedCase {
    int64_t queries, keys, depth, width;
    bool has_mask;
    int planted_in; // the number of the operand that has an infinity, or -1
} AlignedCase;

static void build_aligned_attention(Trial *trial, Ir *ir, const void *settings) {
    const AlignedCase *c = settings;
    const Value operands[] = {
        trial_input(trial, TALLOW_FLOAT32, SIZES(2, 3, c->queries, c->depth)),
        trial_input(trial, TALLOW_FLOAT32, SIZES(2, 1, c->keys, c->depth)),
        trial_input(trial, TALLOW_FLOAT32, SIZES(2, 1, c->keys, c->width)),
    };
    if (c->planted_in >= 0) {
        ((float *)trial_data(trial, operands[c->planted_in]))[1] = INFINITY;
    }
    Value mask = NULL;
    if (c->has_mask) {
        mask = trial_input(trial, TALLOW_FLOAT32, SIZES(1, 3, c->queries, c->keys));
        for (int64_t i = 0; i < c->keys + c->keys / 2; i++) {
            ((float *)trial_data(trial, mask))[i] = -INFINITY;
        }
    }
    bool zeroes_nan = c->keys % 2;
    trial_output(trial,
                 ir_attention(ir, operands[0], operands[1], operands[2], mask, 0.3, zeroes_nan));
}

typedef struct HalvesCase {
    AlignedCase sizes;
    DType dtype;
    int64_t spare; // columns after each row of the keys and the values
} HalvesCase;

static void build_attention_to_halves(Trial *trial, Ir *ir, const void *settings) {
    const HalvesCase *halves = settings;
    const AlignedCase *c = &halves->sizes;
    Value inputs[4] = {trial_input(trial, TALLOW_FLOAT32, SIZES(2, 3, c->queries, c->depth))};
    for (int i = 1; i <= 2; i++) {
        int64_t length = i == 1 ? c->depth : c->width;
        Value rows =
            trial_input(trial, halves->dtype, SIZES(2, 1, c->keys, length + halves->spare));
        if (c->planted_in == i) {
            dtype_set_double(halves->dtype, trial_data(trial, rows), 1, INFINITY);
        }
        inputs[i] = ir_narrow(ir, rows, -1, ir_int(ir, 0), ir_int(ir, length));
    }
    inputs[3] = c->has_mask ? trial_input(trial, TALLOW_FLOAT32, SIZES(1, 3, 1, c->keys)) : NULL;
    Value wide = ir_attention(ir, inputs[0], ir_widen(ir, inputs[1]), ir_widen(ir, inputs[2]),
                              inputs[3], 0.3, false);
    trial_output(trial, rebuild_product(ir, wide, inputs, &wide->node->attributes, wide->dtype));
}

static void attention_to_halves(void **state) {
    (void)state;
    const HalvesCase cases[] = {
        {{1, 301, 64, 32, true, -1}, TALLOW_FLOAT16, 0},
        {{1, 45, 19, 37, false, -1}, TALLOW_BFLOAT16, 3},
        {{3, 41, 8, 8, false, 2}, TALLOW_FLOAT16, 4},
        {{21, 35, 20, 24, true, -1}, TALLOW_BFLOAT16, 4},
        {{21, 35, 7, 5, true, 1}, TALLOW_FLOAT16, 0},
    };
    for (int i = 0; i < COUNT_OF(cases); i++) {
        compare_kernels(build_attention_to_halves, &cases[i], ON_BOTH("attention"), TOLERANCE);
    }
}

// A GPU takes whole quads to its tensor cores, and splits the keys.
static void aligned_attention(void **state) {
    (void)state;
    const AlignedCase cases[] = {
        {1, 1, 4, 4, false, -1},   {1, 1101, 64, 64, true, -1}, {37, 70, 40, 72, true, -1},
        {17, 33, 8, 20, true, -1}, {3, 40, 8, 8, false, 0},     {3, 40, 8, 8, false, 1},
        {3, 41, 8, 8, false, 2},
    };
    const Expected expected = {"attention", NULL};
    for (int i = 0; i < COUNT_OF(cases); i++) {
        compare_kernels(build_aligned_attention, &cases[i], expected, TOLERANCE);
    }
    compare_kernels_at(PRECISION_FAST, build_aligned_attention, &cases[2], expected,
                       FAST_TOLERANCE);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(attention),
        cmocka_unit_test(attention_to_halves),
        cmocka_unit_test(aligned_attention),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
