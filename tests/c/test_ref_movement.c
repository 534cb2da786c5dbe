// The reference kernels that make, move and order elements.
#include <math.h>

#include "support/ref_call.h"
#include "support/testing.h"

static Array two_by_three(DType dtype) {
    return array_of(dtype, SIZES(2, 3), VALUES(1, 2, 3, 4, 5, 6));
}

static void sources_count_and_list(void **state) {
    (void)state;
    Array y = blank_array(TALLOW_INT64, SIZES(3));
    run_reference((Node){.primitive = PRIMITIVE_IOTA}, NULL, NULL, 0, y);
    assert_elements(y, VALUES(0, 1, 2));
    y = blank_array(TALLOW_INT32, SIZES(1, 2));
    run_reference((Node){.primitive = PRIMITIVE_DIMS}, (int64_t[]){640, -1}, NULL, 0, y);
    assert_elements(y, VALUES(640, -1));
}

static void views_reverse_and_repeat(void **state) {
    (void)state;
    Array x = array_dense(TALLOW_INT16, SIZES(4), (int16_t[]){1, 2, 3, 4});
    Array y = blank_array(TALLOW_INT16, SIZES(2, 1, 3));
    run_reference((Node){.primitive = PRIMITIVE_VIEW}, (int64_t[]){-2, INT64_MIN, 0, 3}, ARRAYS(x),
                  y);
    assert_elements(y, VALUES(4, 4, 4, 2, 2, 2));
}

static void concat_joins_parts_of_any_size(void **state) {
    (void)state;
    Array none = blank_array(TALLOW_UINT8, SIZES(2, 0));
    Array column = array_of(TALLOW_UINT8, SIZES(2, 1), VALUES(8, 9));
    Array y = blank_array(TALLOW_UINT8, SIZES(2, 4));
    run_reference((Node){.primitive = PRIMITIVE_CONCAT, .attributes.axis = 1}, NULL,
                  ARRAYS(column, none, two_by_three(TALLOW_UINT8)), y);
    assert_elements(y, VALUES(8, 1, 2, 3, 9, 4, 5, 6));
}

static Node pad(PadMode mode) {
    return (Node){.primitive = PRIMITIVE_PAD, .attributes.pad_mode = mode};
}

static void padding_may_exceed_the_axis(void **state) {
    (void)state;
    Array x = array_of(TALLOW_FLOAT64, SIZES(3), VALUES(1, 2, 3));
    Array y = blank_array(TALLOW_FLOAT64, SIZES(12));
    const int64_t before[] = {5};
    run_reference(pad(PAD_REFLECT), before, ARRAYS(x, ABSENT), y);
    assert_elements(y, VALUES(2, 1, 2, 3, 2, 1, 2, 3, 2, 1, 2, 3));
    run_reference(pad(PAD_WRAP), before, ARRAYS(x, ABSENT), y);
    assert_elements(y, VALUES(2, 3, 1, 2, 3, 1, 2, 3, 1, 2, 3, 1));
    run_reference(pad(PAD_EDGE), before, ARRAYS(x, ABSENT), y);
    assert_elements(y, VALUES(1, 1, 1, 1, 1, 1, 2, 3, 3, 3, 3, 3));
    run_reference(pad(PAD_CONSTANT), before, ARRAYS(x, ABSENT), y);
    assert_elements(y, VALUES(0, 0, 0, 0, 0, 1, 2, 3, 0, 0, 0, 0));
}

static void padding_fills_corners(void **state) {
    (void)state;
    Array x = two_by_three(TALLOW_INT8);
    Array fill = array_of(TALLOW_INT8, 0, NULL, VALUES(-1));
    Array y = blank_array(TALLOW_INT8, SIZES(3, 4));
    run_reference(pad(PAD_REFLECT), (int64_t[]){1, 0}, ARRAYS(x, ABSENT), y);
    assert_elements(y, VALUES(4, 5, 6, 5, 1, 2, 3, 2, 4, 5, 6, 5));
    run_reference(pad(PAD_CONSTANT), (int64_t[]){0, 1}, ARRAYS(x, fill), y);
    assert_elements(y, VALUES(-1, 1, 2, 3, -1, 4, 5, 6, -1, -1, -1, -1));

    Array empty = blank_array(TALLOW_INT8, SIZES(2, 0));
    run_reference(pad(PAD_CONSTANT), (int64_t[]){0, 1}, ARRAYS(empty, fill), y);
    assert_elements(y, VALUES(-1, -1, -1, -1, -1, -1, -1, -1, -1, -1, -1, -1));
    assert_non_null(try_reference(pad(PAD_EDGE), (int64_t[]){0, 1}, ARRAYS(empty, ABSENT), &y, 1));
}

static Node gather(int axis) {
    return (Node){.primitive = PRIMITIVE_GATHER, .attributes.axis = axis};
}

static void gather_takes_rows_columns_and_elements(void **state) {
    (void)state;
    Array x = two_by_three(TALLOW_FLOAT32);
    Array rows = array_of(TALLOW_INT32, SIZES(2), VALUES(-1, 0));
    Array columns = array_of(TALLOW_INT64, SIZES(2), VALUES(0, 2));
    Array y = blank_array(TALLOW_FLOAT32, SIZES(2, 3));
    run_reference(gather(0), NULL, ARRAYS(x, rows), y);
    assert_elements(y, VALUES(4, 5, 6, 1, 2, 3));
    y = blank_array(TALLOW_FLOAT32, SIZES(2, 2));
    run_reference(gather(1), NULL, ARRAYS(x, columns), y);
    assert_elements(y, VALUES(1, 3, 4, 6));
    y = blank_array(TALLOW_FLOAT32, SIZES(2));
    run_reference(gather(0), NULL, ARRAYS(x, rows, columns), y);
    assert_elements(y, VALUES(4, 3));
}

static void an_index_out_of_range_is_named(void **state) {
    (void)state;
    Array y = blank_array(TALLOW_FLOAT32, SIZES(2));
    Array index = array_of(TALLOW_INT64, 0, NULL, VALUES(-4));
    assert_string_equal(try_reference(gather(1), NULL, ARRAYS(two_by_three(y.dtype), index), &y, 1),
                        "index -4 is out of range for axis 1, of size 3");
    y = blank_array(TALLOW_FLOAT32, SIZES(0));
    assert_non_null(
        try_reference(gather(0), NULL, ARRAYS(blank_array(y.dtype, SIZES(3, 0)), index), &y, 1));
}

static void scatter_applies_updates_in_order(void **state) {
    (void)state;
    Array x = two_by_three(TALLOW_INT32);
    Array updates = array_of(TALLOW_INT32, SIZES(2, 2), VALUES(10, 20, 30, 40));
    Array indices = array_of(TALLOW_INT64, SIZES(2), VALUES(2, -1));
    Array y = blank_array(TALLOW_INT32, SIZES(2, 3));
    Node node = {.primitive = PRIMITIVE_SCATTER, .attributes.scatter = {1, false, SCALAR_ADD}};
    run_reference(node, NULL, ARRAYS(x, updates, indices), y);
    assert_elements(y, VALUES(1, 2, 20, 4, 5, 40));
    node.attributes.scatter.combines = true;
    run_reference(node, NULL, ARRAYS(x, updates, indices), y);
    assert_elements(y, VALUES(1, 2, 33, 4, 5, 76));
}

static void compact_lists_true_places(void **state) {
    (void)state;
    Array mask = array_of(TALLOW_BOOL, SIZES(4), VALUES(0, 1, 0, 1));
    Array outputs[] = {blank_array(TALLOW_INT64, SIZES(4)), blank_array(TALLOW_INT64, 0, NULL)};
    assert_null(
        try_reference((Node){.primitive = PRIMITIVE_COMPACT}, NULL, ARRAYS(mask), outputs, 2));
    assert_elements(outputs[0], VALUES(1, 3, 0, 0));
    assert_elements(outputs[1], VALUES(2));
}

static void sort_is_stable_and_puts_nan_last(void **state) {
    (void)state;
    Array x = array_of(TALLOW_FLOAT32, SIZES(7, 1), VALUES(2, NAN, 0.0, -INFINITY, 2, -0.0, -1));
    Array all[] = {blank_array(x.dtype, SIZES(7, 1)), blank_array(TALLOW_INT64, SIZES(7, 1))};
    Node node = {.primitive = PRIMITIVE_SORT};
    assert_null(try_reference(node, NULL, ARRAYS(x), all, 2));
    assert_elements(all[0], VALUES(-INFINITY, -1, 0, 0, 2, 2, NAN));
    assert_elements(all[1], VALUES(3, 6, 2, 5, 0, 4, 1));

    Array top[] = {blank_array(x.dtype, SIZES(4, 1)), blank_array(TALLOW_INT64, SIZES(4, 1))};
    node.attributes.sort.descending = true;
    assert_null(try_reference(node, NULL, ARRAYS(x), top, 2));
    assert_elements(top[1], VALUES(1, 0, 4, 2));
}

static void sort_finds_the_first_of_a_long_line(void **state) {
    (void)state;
    enum { SIZE = 1009, STEP = 389, WANTED = 300 };
    Array x = blank_array(TALLOW_INT16, SIZES(SIZE));
    for (int64_t i = 0; i < SIZE; i++) {
        dtype_set_int(x.dtype, x.data, i * x.strides[0], i * STEP % SIZE - WANTED / 2);
    }
    Array y[] = {blank_array(x.dtype, SIZES(WANTED)), blank_array(TALLOW_INT64, SIZES(WANTED))};
    assert_null(try_reference((Node){.primitive = PRIMITIVE_SORT}, NULL, ARRAYS(x), y, 2));
    for (int64_t i = 0; i < WANTED; i++) {
        assert_int_equal(dtype_get_int(x.dtype, y[0].data, i * y[0].strides[0]), i - WANTED / 2);
        assert_int_equal(dtype_get_int(y[1].dtype, y[1].data, i * y[1].strides[0]) * STEP % SIZE,
                         i);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(sources_count_and_list),
        cmocka_unit_test(views_reverse_and_repeat),
        cmocka_unit_test(concat_joins_parts_of_any_size),
        cmocka_unit_test(padding_may_exceed_the_axis),
        cmocka_unit_test(padding_fills_corners),
        cmocka_unit_test(gather_takes_rows_columns_and_elements),
        cmocka_unit_test(an_index_out_of_range_is_named),
        cmocka_unit_test(scatter_applies_updates_in_order),
        cmocka_unit_test(compact_lists_true_places),
        cmocka_unit_test(sort_is_stable_and_puts_nan_last),
        cmocka_unit_test(sort_finds_the_first_of_a_long_line),
    };
    return cmocka_run_group_tests(tests, NULL, release_arrays);
}
