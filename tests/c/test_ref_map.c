// The meaning of scalar operations, the map interpreter, and random numbers.
#include <math.h>

#include "ir/random.h"
#include "support/ref_call.h"
#include "support/testing.h"

static void integers_never_trap(void **state) {
    (void)state;
    assert_int_equal(scalar_i64(SCALAR_DIV, INT64_MIN, -1), INT64_MIN);
    assert_int_equal(scalar_i32(SCALAR_DIV, INT32_MIN, -1), INT32_MIN);
    assert_int_equal(scalar_i64(SCALAR_MOD, INT64_MIN, -1), 0);
    assert_int_equal(scalar_i64(SCALAR_DIV, 5, 0), 0);
    assert_int_equal(scalar_u64(SCALAR_MOD, 5, 0), 0);
    assert_int_equal(scalar_i64(SCALAR_ABS, INT64_MIN, 0), INT64_MIN);
    assert_int_equal(scalar_i32(SCALAR_ADD, INT32_MAX, 1), INT32_MIN);
    assert_int_equal(scalar_i32(SCALAR_SHIFT_LEFT, 1, 32), 0);
    assert_int_equal(scalar_i64(SCALAR_SHIFT_LEFT, 1, -1), 0);
    assert_int_equal(scalar_i32(SCALAR_SHIFT_RIGHT, -8, 1), -4);
    assert_int_equal(scalar_i64(SCALAR_SHIFT_RIGHT, -8, 64), -1);
    assert_int_equal(scalar_u64(SCALAR_SHIFT_RIGHT, UINT64_MAX, 64), 0);
}

static void integer_division_and_powers_have_their_signs(void **state) {
    (void)state;
    assert_int_equal(scalar_i64(SCALAR_DIV, -7, 2), -3);
    assert_int_equal(scalar_i64(SCALAR_MOD, -7, 3), 2);
    assert_int_equal(scalar_i64(SCALAR_MOD, 7, -3), -2);
    assert_int_equal(scalar_i64(SCALAR_FMOD, -7, 3), -1);
    assert_int_equal(scalar_i64(SCALAR_POW, -3, 39), -4052555153018976267);
    assert_int_equal(scalar_i64(SCALAR_POW, 2, -1), 0);
    assert_int_equal(scalar_i64(SCALAR_POW, -1, -3), -1);
    assert_int_equal(scalar_u64(SCALAR_LESS, 1, UINT64_MAX), 1);
}

static void float_operations_match_known_values(void **state) {
    (void)state;
    static const struct {
        ScalarOp op;
        double a;
        double b;
        double result;
    } cases[] = {
        {SCALAR_ROUND, 2.5, 0, 2},
        {SCALAR_ROUND, -3.5, 0, -4},
        {SCALAR_SIGN, -0.5, 0, -1},
        {SCALAR_MOD, -7.5, 2, 0.5},
        {SCALAR_MOD, -4, 2, 0},
        {SCALAR_FMOD, -7.5, 2, -1.5},
        {SCALAR_LEAKY, -2, 0.25, -0.5},
        {SCALAR_SIGMOID, 1, 0, 0.7310585786},
        {SCALAR_SIGMOID, -1000, 0, 0},
        {SCALAR_SOFTPLUS, 1000, 0, 1000},
        {SCALAR_SOFTPLUS, -30, 0, 9.357622969e-14},
        {SCALAR_SILU, -1, 0, -0.2689414214},
        {SCALAR_GELU, 1, 0, 0.8413447461},
        {SCALAR_GELU, -2, 0, -0.0455002639},
        {SCALAR_GELU_TANH, 1, 0, 0.8411919906},
        {SCALAR_HARD_SWISH, 1.5, 0, 1.125},
        {SCALAR_HARD_SWISH, -4, 0, 0},
    };
    for (int i = 0; i < COUNT_OF(cases); i++) {
        double scale = fabs(cases[i].result);
        float narrow = scalar_f32(cases[i].op, (float)cases[i].a, (float)cases[i].b);
        assert_true(fabs(scalar_f64(cases[i].op, cases[i].a, cases[i].b) - cases[i].result) <=
                    1e-9 * scale);
        assert_true(fabs(narrow - cases[i].result) <= 1e-6 * scale);
    }
    assert_true(isnan(scalar_f32(SCALAR_MAX, NAN, 1)) && isnan(scalar_f32(SCALAR_MAX, 1, NAN)));
    assert_true(isnan(scalar_f32(SCALAR_MIN, NAN, 1)) && isnan(scalar_f32(SCALAR_MIN, 1, NAN)));
    assert_true(isnan(scalar_f32(SCALAR_SIGN, NAN, 0)) &&
                isnan(scalar_f32(SCALAR_HARD_SWISH, NAN, 0)));
}

static void run_map(const Instruction *code, int length, Array *inputs, int count, Array output) {
    Program program = {length, code};
    run_reference((Node){.primitive = PRIMITIVE_MAP, .attributes.program = &program}, NULL, inputs,
                  count, output);
}

static void maps_broadcast_and_mix_types(void **state) {
    (void)state;
    // a < b ? float(a) : 0.5
    const Instruction code[] = {
        {.op = SCALAR_LOAD, .dtype = TALLOW_INT64, .operands = {0}},
        {.op = SCALAR_LOAD, .dtype = TALLOW_INT64, .operands = {1}},
        {.op = SCALAR_LESS, .dtype = TALLOW_BOOL, .operands = {0, 1}},
        {.op = SCALAR_CAST, .dtype = TALLOW_FLOAT16, .operands = {0}},
        {.op = SCALAR_CONSTANT, .dtype = TALLOW_FLOAT16, .constant.f32 = 0.5F},
        {.op = SCALAR_SELECT, .dtype = TALLOW_FLOAT16, .operands = {2, 3, 4}},
    };
    Array a = array_of(TALLOW_INT64, SIZES(3), VALUES(1, 2, 3));
    Array b = array_of(TALLOW_INT64, SIZES(2, 1), VALUES(2, 4));
    Array y = blank_array(TALLOW_FLOAT16, SIZES(2, 3));
    run_map(code, COUNT_OF(code), ARRAYS(a, b), y);
    assert_elements(y, VALUES(1, 0.5, 0.5, 1, 2, 3));
}

// (a + b) / b shows whether the sum was narrowed.
static void check_narrowing(DType dtype, double a, double b, double result) {
    const Instruction code[] = {
        {.op = SCALAR_LOAD, .dtype = dtype, .operands = {0}},
        {.op = SCALAR_LOAD, .dtype = dtype, .operands = {1}},
        {.op = SCALAR_ADD, .dtype = dtype, .operands = {0, 1}},
        {.op = SCALAR_DIV, .dtype = dtype, .operands = {2, 1}},
    };
    Array y = blank_array(dtype, 0, NULL);
    run_map(code, COUNT_OF(code),
            ARRAYS(array_of(dtype, 0, NULL, 1, &a), array_of(dtype, 0, NULL, 1, &b)), y);
    assert_elements(y, 1, &result);
}

static void each_instruction_narrows_its_result(void **state) {
    (void)state;
    check_narrowing(TALLOW_UINT8, 255, 5, 0);
    check_narrowing(TALLOW_INT8, 126, 2, -64);
    check_narrowing(TALLOW_UINT32, UINT32_MAX, 3, 0);
    check_narrowing(TALLOW_FLOAT16, 65504, 32, INFINITY);
}

// Rows that are short, that do not divide a strip, and that are longer than one.
static void strips_cover_any_shape(void **state) {
    (void)state;
    static const int64_t shapes[][3] = {{2, 700, 3}, {3, 5, 513}, {2, 2, 2500}, {150, 3, 5}};
    // (a - b) * c + a
    const Instruction code[] = {
        {.op = SCALAR_LOAD, .dtype = TALLOW_INT32, .operands = {0}},
        {.op = SCALAR_LOAD, .dtype = TALLOW_INT32, .operands = {1}},
        {.op = SCALAR_SUB, .dtype = TALLOW_INT32, .operands = {0, 1}},
        {.op = SCALAR_LOAD, .dtype = TALLOW_INT32, .operands = {2}},
        {.op = SCALAR_MUL, .dtype = TALLOW_INT32, .operands = {2, 3}},
        {.op = SCALAR_ADD, .dtype = TALLOW_INT32, .operands = {4, 0}},
    };
    static int32_t numbers[10000];
    for (int i = 0; i < COUNT_OF(numbers); i++) {
        numbers[i] = i;
    }
    for (int i = 0; i < COUNT_OF(shapes); i++) {
        const int64_t *sizes = shapes[i];
        Array a = array_dense(TALLOW_INT32, 3, sizes, numbers);
        Array b = array_dense(TALLOW_INT32, SIZES(sizes[0], 1, sizes[2]), numbers);
        Array c = array_dense(TALLOW_INT32, SIZES(sizes[1], 1), numbers);
        Array y = blank_array(TALLOW_INT32, 3, sizes);
        run_map(code, COUNT_OF(code), ARRAYS(a, b, c), y);
        for (int64_t j = 0; j < array_count(&y); j++) {
            int64_t b_value = j / (sizes[1] * sizes[2]) * sizes[2] + j % sizes[2];
            int64_t c_value = j / sizes[2] % sizes[1];
            assert_int_equal(dtype_get_int(y.dtype, y.data, array_offset(&y, 0, 3, j)),
                             (j - b_value) * c_value + j);
        }
    }
}

// The vectors that the generator's authors publish with it.
static void philox_gives_the_known_answers(void **state) {
    (void)state;
    static const struct {
        PhiloxBlock counter;
        uint64_t key;
        PhiloxBlock answer;
    } cases[] = {
        {{{0, 0, 0, 0}}, 0, {{0x6627e8d5, 0xe169c58d, 0xbc57ac4c, 0x9b00dbd8}}},
        {{{~0U, ~0U, ~0U, ~0U}}, UINT64_MAX, {{0x408f276d, 0x41c83b0e, 0xa20bc7c6, 0x6d5451fd}}},
        {{{0x243f6a88, 0x85a308d3, 0x13198a2e, 0x03707344}},
         0x299f31d0a4093822,
         {{0xd16cfe09, 0x94fdcceb, 0x5001e420, 0x24126ea1}}},
    };
    for (int i = 0; i < COUNT_OF(cases); i++) {
        PhiloxBlock got = philox(cases[i].counter, cases[i].key);
        assert_memory_equal(&got, &cases[i].answer, sizeof got);
    }
}

static void check_moments(bool normal, double mean, double variance) {
    enum { COUNT = 40000 };
    Array y = blank_array(TALLOW_FLOAT32, SIZES(COUNT));
    run_reference((Node){.primitive = PRIMITIVE_RANDOM, .attributes.random = {7, normal}}, NULL,
                  NULL, 0, y);
    double sum = 0;
    double squares = 0;
    for (int64_t i = 0; i < COUNT; i++) {
        double value = dtype_get_double(y.dtype, y.data, i * y.strides[0]);
        sum += value;
        squares += (value - mean) * (value - mean);
    }
    assert_true(fabs(sum / COUNT - mean) < 0.02 * sqrt(variance));
    assert_true(fabs(squares / COUNT - variance) < 0.03 * variance);
}

static void random_numbers_have_their_distributions(void **state) {
    (void)state;
    check_moments(false, 0.5, 1.0 / 12);
    check_moments(true, 0, 1);
    assert_true(random_fraction(UINT32_MAX) < 1);
    assert_true(random_element(1, 0, 0, false) != random_element(1, 1, 0, false));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(integers_never_trap),
        cmocka_unit_test(integer_division_and_powers_have_their_signs),
        cmocka_unit_test(float_operations_match_known_values),
        cmocka_unit_test(maps_broadcast_and_mix_types),
        cmocka_unit_test(each_instruction_narrows_its_result),
        cmocka_unit_test(strips_cover_any_shape),
        cmocka_unit_test(philox_gives_the_known_answers),
        cmocka_unit_test(random_numbers_have_their_distributions),
    };
    return cmocka_run_group_tests(tests, NULL, release_arrays);
}
