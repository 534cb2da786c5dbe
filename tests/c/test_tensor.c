// Element types, their conversions, and strided arrays.
#include <math.h>
#include <string.h>

#include "support/testing.h"
#include "tensor/array.h"
#include "tensor/half.h"

static double round_trip(DType dtype, double value) {
    Scalar stored;
    dtype_set_double(dtype, &stored, 0, value);
    return dtype_get_double(dtype, &stored, 0);
}

static int64_t round_trip_int(DType dtype, int64_t value) {
    Scalar stored;
    dtype_set_int(dtype, &stored, 0, value);
    return dtype_get_int(dtype, &stored, 0);
}

static void types_have_names_and_sizes(void **state) {
    (void)state;
    assert_string_equal(tallow_dtype_name(TALLOW_BFLOAT16), "bfloat16");
    assert_string_equal(dtype_name(TALLOW_UINT8), "u8");
    assert_int_equal(tallow_dtype_size(TALLOW_UINT32), 4);
    assert_int_equal(dtype_widened(TALLOW_UINT32), TALLOW_INT64);
    assert_false(dtype_is_integer(TALLOW_BOOL));
    const int unknown[] = {-1, 0, 14, 1000};
    for (int i = 0; i < COUNT_OF(unknown); i++) {
        assert_false(dtype_is_known(unknown[i]));
        assert_string_equal(tallow_dtype_name((DType)unknown[i]), "undefined");
        assert_int_equal(tallow_dtype_size((DType)unknown[i]), 0);
    }
}

// Each value is kept, and what lies between two neighbours goes to the nearer, or to the even one.
static void check_rounding(float (*widen)(uint16_t), uint16_t (*narrow)(float), uint16_t infinity) {
    for (uint16_t bits = 0; bits < infinity; bits++) {
        float low = widen(bits);
        float gap = bits + 1 < infinity ? widen(bits + 1) - low : low - widen(bits - 1);
        float tie = low + gap / 2;
        assert_int_equal(narrow(low), bits);
        assert_int_equal(narrow(-low), bits | FLOAT16_SIGN);
        assert_int_equal(narrow(nextafterf(tie, 0)), bits);
        assert_int_equal(narrow(tie), bits + bits % 2);
        assert_int_equal(narrow(nextafterf(tie, INFINITY)), bits + 1);
    }
    assert_true(widen(narrow(-INFINITY)) == -INFINITY);
    assert_true(isnan(widen(narrow(float_from_bits(FLOAT32_INFINITY + 1)))));
}

static void narrow_floats_round_to_nearest_even(void **state) {
    (void)state;
    assert_true(float16_to_float(0x3c00) == 1);
    assert_true(float16_to_float(0x7bff) == 65504);
    assert_true(float16_to_float(0x0001) == 0x1p-24);
    assert_true(bfloat16_to_float(0xc040) == -3);
    check_rounding(float16_to_float, float16_from_float, 0x7c00);
    check_rounding(bfloat16_to_float, bfloat16_from_float, 0x7f80);
}

static void wide_numbers_are_rounded_once(void **state) {
    (void)state;
    assert_true(round_trip(TALLOW_FLOAT16, 1 + 0x1p-11 + 0x1p-40) == 1 + 0x1p-10);
    assert_true(round_trip(TALLOW_FLOAT16, 1e300) == INFINITY);
    assert_true(round_trip(TALLOW_BFLOAT16, 1e-300) == 0);
    int64_t power = (int64_t)1 << 62;
    assert_int_equal(round_trip_int(TALLOW_BFLOAT16, power + power / 256 + 1), power + power / 128);
}

static void floats_saturate_and_integers_wrap(void **state) {
    (void)state;
    assert_true(round_trip(TALLOW_INT32, -2.9) == -2);
    assert_true(round_trip(TALLOW_INT32, 1e20) == INT32_MAX);
    assert_true(round_trip(TALLOW_INT64, -INFINITY) == -0x1p63);
    assert_true(round_trip(TALLOW_UINT64, 0x1p63) == 0x1p63);
    assert_true(round_trip(TALLOW_UINT64, -5) == 0);
    assert_true(round_trip(TALLOW_INT64, NAN) == 0);
    assert_true(round_trip(TALLOW_UINT8, 257) == 1);
    assert_true(round_trip(TALLOW_BOOL, 0.25) == 1);
    assert_true(round_trip(TALLOW_BOOL, NAN) == 1);
    assert_int_equal(round_trip_int(TALLOW_INT8, 200), -56);
    assert_int_equal(round_trip_int(TALLOW_UINT32, -1), UINT32_MAX);
    assert_int_equal(round_trip_int(TALLOW_BOOL, (int64_t)1 << 40), 1);
    assert_int_equal(round_trip_int(TALLOW_INT64, INT64_MAX - 1), INT64_MAX - 1);
}

static void byte_sizes_are_checked(void **state) {
    (void)state;
    size_t bytes = 1;
    assert_true(array_byte_size(TALLOW_INT16, 2, (int64_t[]){3, 5}, &bytes));
    assert_int_equal(bytes, 30);
    assert_true(array_byte_size(TALLOW_INT16, 2, (int64_t[]){0, 5}, &bytes));
    assert_int_equal(bytes, 0);
    assert_false(array_byte_size(TALLOW_INT16, 1, (int64_t[]){-1}, &bytes));
    assert_false(array_byte_size(TALLOW_INT8, 3, (int64_t[]){0, INT32_MAX, INT64_MAX}, &bytes));
}

static void coalescing_merges_what_all_arrays_allow(void **state) {
    (void)state;
    Array image = array_dense(TALLOW_FLOAT32, 4, (int64_t[]){2, 1, 5, 3}, NULL);
    Array channels = array_dense(TALLOW_FLOAT32, 1, (int64_t[]){3}, NULL);
    Array arrays[] = {image, array_broadcast(&channels, &image)};
    array_coalesce(arrays, 2);
    assert_int_equal(arrays[0].rank, 2);
    assert_memory_equal(arrays[0].sizes, ((int64_t[]){10, 3}), 2 * sizeof(int64_t));
    assert_memory_equal(arrays[1].strides, ((int64_t[]){0, 1}), 2 * sizeof(int64_t));
    array_coalesce(&image, 1);
    assert_int_equal(image.rank, 1);
    assert_int_equal(image.sizes[0], 30);
}

enum { COPY_RANK = 3, COPY_CAPACITY = 40 * 40 * 40 * 8 };

static int64_t draw(uint64_t *seed, int64_t limit) {
    *seed = *seed * 6364136223846793005U + 1442695040888963407U;
    return (int64_t)(*seed >> 33) % limit;
}

// The axes lie in memory in some order, and each may be reversed, have gaps or be repeated.
static Array draw_layout(uint64_t *seed, DType dtype, const int64_t *sizes, bool repeats,
                         void *data) {
    Array array = array_dense(dtype, COPY_RANK, sizes, data);
    int64_t first = draw(seed, COPY_RANK);
    int64_t direction = 1 + draw(seed, 2);
    int64_t extent = 1;
    for (int i = 0; i < COPY_RANK; i++) {
        int64_t axis = (first + i * direction) % COPY_RANK;
        const int64_t strides[] = {extent,     extent,  extent,
                                   extent + 1, -extent, repeats ? 0 : extent};
        array.strides[axis] = strides[draw(seed, COUNT_OF(strides))];
        if (array.strides[axis] < 0) {
            array.data = array_at(&array, extent * (sizes[axis] - 1));
        }
        extent = max_i64(extent, array.strides[axis]) * sizes[axis];
    }
    return array;
}

static void copies_agree_with_a_plain_loop(void **state) {
    (void)state;
    static const DType dtypes[] = {TALLOW_UINT8, TALLOW_INT16, TALLOW_FLOAT32, TALLOW_INT64};
    static const int64_t choices[] = {1, 2, 3, 7, 18, 35};
    static char source[COPY_CAPACITY * 2];
    static char got[COPY_CAPACITY * 2];
    static char want[COPY_CAPACITY * 2];
    uint64_t seed = 1;
    for (size_t i = 0; i < sizeof source; i++) {
        source[i] = (char)draw(&seed, INT8_MAX);
    }
    for (int trial = 0; trial < 600; trial++) {
        DType dtype = dtypes[trial % COUNT_OF(dtypes)];
        int64_t sizes[COPY_RANK];
        for (int axis = 0; axis < COPY_RANK; axis++) {
            sizes[axis] = choices[draw(&seed, COUNT_OF(choices))];
        }
        Array from = draw_layout(&seed, dtype, sizes, true, source);
        Array to = draw_layout(&seed, dtype, sizes, false, got);
        array_copy(&from, &to);
        for (int64_t i = 0; i < array_count(&to); i++) {
            char *place = array_at(&to, array_offset(&to, 0, COPY_RANK, i));
            memcpy(want + (place - got), array_at(&from, array_offset(&from, 0, COPY_RANK, i)),
                   dtype_size(dtype));
        }
        assert_int_equal(memcmp(got, want, sizeof got), 0);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(types_have_names_and_sizes),
        cmocka_unit_test(narrow_floats_round_to_nearest_even),
        cmocka_unit_test(wide_numbers_are_rounded_once),
        cmocka_unit_test(floats_saturate_and_integers_wrap),
        cmocka_unit_test(byte_sizes_are_checked),
        cmocka_unit_test(coalescing_merges_what_all_arrays_allow),
        cmocka_unit_test(copies_agree_with_a_plain_loop),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
