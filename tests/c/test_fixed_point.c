// The CPU's matmul, conv and attention at the `fast` precision, against the float32 reference.
#include <math.h>

#include "support/products.h"
#include "support/testing.h"

// Of the largest output. Rounding the operands to bfloat16 would err by about 3e-3.
static const double TOLERANCE = 6e-4;
static const double WINOGRAD_TOLERANCE = 1.5e-3;

static void compare_fast(TrialBuilder *build, const void *settings, const char *kernel,
                         double tolerance) {
    compare_kernels_at(PRECISION_FAST, build, settings, (Expected){kernel, NULL}, tolerance);
}

static const Ending PLAIN = {0};
static const Ending FULL = {STAGE(EPILOGUE_SCALE) | STAGE(EPILOGUE_BIAS) |
                                STAGE(EPILOGUE_RESIDUAL) | STAGE(EPILOGUE_GATE) |
                                STAGE(EPILOGUE_SKIP),
                            SCALAR_SILU, true};

static void every_tile_and_remainder(void **state) {
    (void)state;
    for (int64_t m = 1; m <= 17; m++) {
        MatmulCase c = {m, 54 + m, 35 + 3 * m, m % 2, false, m % 3 ? FULL : PLAIN};
        compare_fast(build_matmul, &c, "16-bit", TOLERANCE);
    }
}

static void segments_blocks_and_panels(void **state) {
    (void)state;
    const MatmulCase cases[] = {
        {1, 768, 333, true, false, PLAIN},   {9, 769, 37, false, false, FULL},
        {13, 2501, 70, true, false, FULL},   {1001, 17, 109, false, false, FULL},
        {205, 1031, 131, true, false, FULL}, {27, 32, 1500, false, false, PLAIN},
    };
    for (int i = 0; i < COUNT_OF(cases); i++) {
        compare_fast(build_matmul, &cases[i], "16-bit", TOLERANCE);
    }
}

enum { ROWS = 11, DEPTH = 900, COLUMNS = 50, ODD_ROW = 4, ODD_TERM = 5, ODD_COLUMN = 7 };

typedef struct Operands {
    float (*a)[DEPTH];
    float (*b)[COLUMNS];
    float number;
} Operands;

typedef struct HardCase {
    void (*change)(const Operands *operands);
    float number;
    const char *kernel;
} HardCase;

// The odd row and the odd column are outputs of their own, so each is judged at its own scale.
static void build_hard_product(Trial *trial, Ir *ir, const void *settings) {
    static float b[DEPTH][COLUMNS];
    const HardCase *c = settings;
    Value a = trial_input(trial, TALLOW_FLOAT32, SIZES(ROWS, DEPTH));
    fill_with_noise(TALLOW_FLOAT32, b, DEPTH * COLUMNS, 0);
    c->change(&(Operands){trial_data(trial, a), b, c->number});
    Value y = ir_matmul(ir, a, ir_constant(ir, TALLOW_FLOAT32, SIZES(DEPTH, COLUMNS), b), NULL);
    Value others = ir_narrow(ir, y, 0, ir_int(ir, ODD_ROW + 1), ir_int(ir, ROWS - ODD_ROW - 1));
    trial_output(trial, ir_narrow(ir, y, 0, ir_int(ir, ODD_ROW), ir_int(ir, 1)));
    trial_output(trial, ir_narrow(ir, others, 1, ir_int(ir, 0), ir_int(ir, ODD_COLUMN)));
    trial_output(trial, ir_narrow(ir, others, 1, ir_int(ir, ODD_COLUMN), ir_int(ir, 1)));
}

static void scale_row(const Operands *o) {
    for (int k = 0; k < DEPTH; k++) {
        o->a[ODD_ROW][k] *= o->number;
    }
}

static void plant_input(const Operands *o) {
    o->a[ODD_ROW][DEPTH - 1] = o->number;
    o->b[DEPTH - 1][0] = 1e-9F;
    o->b[DEPTH - 1][1] = 0;
}

static void plant_weight(const Operands *o) {
    o->b[ODD_TERM][ODD_COLUMN] = o->number;
}

static void scale_column(const Operands *o) {
    for (int k = 0; k < DEPTH; k++) {
        o->b[k][ODD_COLUMN] *= o->number;
    }
}

// One channel of the input is scaled up, and its weights down.
static void make_outlier(const Operands *o) {
    for (int row = 0; row < ROWS; row++) {
        o->a[row][ODD_TERM] *= o->number;
    }
    for (int column = 0; column < COLUMNS; column++) {
        o->b[ODD_TERM][column] /= o->number;
    }
}

// Half of the columns do not depend on that channel.
static void hide_outlier(const Operands *o) {
    for (int row = 0; row < ROWS; row++) {
        o->a[row][ODD_TERM] *= o->number;
    }
    for (int column = 0; column < COLUMNS / 2; column++) {
        o->b[ODD_TERM][column] = 0;
    }
}

// One column passes on one small input.
static void select_term(const Operands *o) {
    for (int row = 0; row < ROWS; row++) {
        o->a[row][ODD_TERM] *= o->number;
    }
    for (int k = 0; k < DEPTH; k++) {
        o->b[k][ODD_COLUMN] = k == ODD_TERM;
    }
}

// Every row is parallel to every column, so the sums are as large as they can be.
static void align_all(const Operands *o) {
    for (int k = 0; k < DEPTH; k++) {
        for (int row = 0; row < ROWS; row++) {
            o->a[row][k] = o->number;
        }
        for (int column = 0; column < COLUMNS; column++) {
            o->b[k][column] = column % 2 ? 1 : -1;
        }
    }
}

static void hard_products(void **state) {
    (void)state;
    const HardCase cases[] = {
        {scale_row, 0, "16-bit"},           {scale_row, 1e-30F, "16-bit"},
        {scale_row, 1e-11F, "16-bit"},      {scale_row, 1e16F, "16-bit"},
        {scale_row, 1e35F, "16-bit"},       {plant_input, NAN, "16-bit"},
        {plant_input, -INFINITY, "16-bit"}, {plant_input, 1e6F, "16-bit"},
        {scale_column, 0, "16-bit"},        {scale_column, 1e-30F, "16-bit"},
        {scale_column, 1e30F, "16-bit"},    {make_outlier, 1e6F, "16-bit"},
        {make_outlier, 1e-6F, "16-bit"},    {align_all, 255, "16-bit"},
        {plant_weight, NAN, "gemm"},        {plant_weight, INFINITY, "gemm"},
        {plant_weight, 1e6F, "gemm"},       {hide_outlier, 1e6F, "gemm"},
        {select_term, 1e-6F, "gemm"},
    };
    for (int i = 0; i < COUNT_OF(cases); i++) {
        compare_fast(build_hard_product, &cases[i], cases[i].kernel, TOLERANCE);
    }
}

static void direct_convolutions(void **state) {
    (void)state;
    const Window cube = {3, {2, 3, 3}, {2, 1, 1}, {1, 2, 1}};
    const ConvCase cases[] = {
        {"", 2, 43, 53, 1, {7, 5}, SQUARE(1, 1, 1), 0, 0, false, FULL, 0},
        {"", 2, 43, 53, 1, {7, 5}, SQUARE(1, 2, 1), 2, 1, false, PLAIN, 0},
        {"", 1, 23, 70, 1, {23, 21}, SQUARE(3, 2, 1), 1, 1, false, FULL, 0},
        {"", 1, 29, 67, 1, {13, 27}, SQUARE(3, 1, 3), 4, 0, false, PLAIN, NAN},
        {"", 1, 131, 70, 1, {7, 12}, SQUARE(3, 2, 1), 1, 2, false, PLAIN, INFINITY},
        {"", 2, 33, 75, 1, {301}, {1, {7}, {3}, {1}}, 5, 9, false, FULL, 0},
        {"", 2, 17, 67, 1, {5, 6, 11}, cube, 1, 1, false, FULL, 0},
    };
    for (int i = 0; i < COUNT_OF(cases); i++) {
        compare_fast(build_conv, &cases[i], "16-bit conv", TOLERANCE);
    }
}

static void winograd_convolutions(void **state) {
    (void)state;
    const ConvCase cases[] = {
        {"", 2, 66, 67, 1, {23, 27}, SQUARE(3, 1, 1), 1, 1, false, FULL, 0},
        {"", 1, 146, 131, 1, {15, 19}, SQUARE(3, 1, 1), 1, 1, false, FULL, 0},
        {"", 1, 70, 64, 1, {34, 33}, SQUARE(3, 1, 1), 0, 3, false, PLAIN, NAN},
        {"", 1, 64, 64, 1, {31, 32}, SQUARE(3, 1, 1), 1, 1, false, PLAIN, INFINITY},
    };
    for (int i = 0; i < COUNT_OF(cases); i++) {
        compare_fast(build_conv, &cases[i], "16-bit winograd", WINOGRAD_TOLERANCE);
    }
}

static void attention(void **state) {
    (void)state;
    const AttentionCase cases[] = {
        {131, 203, 61, 67, 0, false},
        {129, 130, 64, 35, 129, true},
        {133, 401, 40, 64, 1, false},
    };
    for (int i = 0; i < COUNT_OF(cases); i++) {
        compare_fast(build_attention, &cases[i], "16-bit", TOLERANCE);
    }
}

enum { TOKENS = 130, HEAD = 64 };

// What is planted in a key that is masked, in its value, and in one channel of all other keys.
typedef struct HardAttention {
    float key;
    float value;
    float offset;
} HardAttention;

static void build_hard_attention(Trial *trial, Ir *ir, const void *settings) {
    const HardAttention *c = settings;
    Value operands[3];
    for (int i = 0; i < COUNT_OF(operands); i++) {
        operands[i] = trial_input(trial, TALLOW_FLOAT32, SIZES(TOKENS, HEAD));
    }
    Value mask = trial_input(trial, TALLOW_FLOAT32, SIZES(1, TOKENS));
    float(*keys)[HEAD] = trial_data(trial, operands[1]);
    float(*values)[HEAD] = trial_data(trial, operands[2]);
    for (int key = 0; key < TOKENS; key++) {
        keys[key][ODD_TERM] += c->offset;
    }
    for (int i = 0; i < HEAD; i++) {
        keys[ODD_ROW][i] *= c->key;
        values[ODD_ROW][i] *= c->value;
    }
    ((float *)trial_data(trial, mask))[ODD_ROW] = -INFINITY;
    trial_output(trial, ir_attention(ir, operands[0], operands[1], operands[2], mask, 0.5, false));
}

static void hard_attention(void **state) {
    (void)state;
    const HardAttention cases[] = {{1e20F, 1, 0}, {1, 1e8F, 0}, {1, 1e30F, 0}, {0, 0, 0},
                                   {1, NAN, 0},   {NAN, 1, 0},  {1, 1, 500}};
    for (int i = 0; i < COUNT_OF(cases); i++) {
        compare_fast(build_hard_attention, &cases[i], "16-bit", TOLERANCE);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_tile_and_remainder),
        cmocka_unit_test(segments_blocks_and_panels),
        cmocka_unit_test(hard_products),
        cmocka_unit_test(direct_convolutions),
        cmocka_unit_test(winograd_convolutions),
        cmocka_unit_test(attention),
        cmocka_unit_test(hard_attention),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
