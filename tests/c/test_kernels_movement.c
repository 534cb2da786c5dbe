// Kernels that make, pad, index and order elements, against the reference.
#include <math.h>

#include "support/compare.h"
#include "support/testing.h"

static const DType WIDTHS[] = {TALLOW_UINT8, TALLOW_FLOAT16, TALLOW_FLOAT32, TALLOW_INT64};
static const DType CLASSES[] = {TALLOW_FLOAT32, TALLOW_FLOAT64, TALLOW_INT32, TALLOW_INT64,
                                TALLOW_UINT64};

static void for_each_width(TrialBuilder *build, const char *function) {
    for (int i = 0; i < COUNT_OF(WIDTHS); i++) {
        compare_kernels(build, &WIDTHS[i], ON_CUDA(function), 0);
    }
}

static void for_each_class(TrialBuilder *build, const char *function, double tolerance) {
    for (int i = 0; i < COUNT_OF(CLASSES); i++) {
        compare_kernels(build, &CLASSES[i], ON_CUDA(function), tolerance);
    }
}

// Has many ties, and NaN if it can.
static Value with_ties(Trial *trial, DType dtype, int rank, const int64_t *sizes) {
    Value x = trial_input(trial, dtype, rank, sizes);
    Array array = array_dense(dtype, rank, sizes, trial_data(trial, x));
    for (int64_t i = 0; i < array_count(&array) && dtype_is_float(dtype); i++) {
        double coarse = round(dtype_get_double(dtype, array.data, i) * 9);
        dtype_set_double(dtype, array.data, i, i % 701 == 5 ? NAN : coarse);
    }
    return x;
}

// From -4 to 3, so that a long list has each many times.
static Value signed_indices(Trial *trial, Ir *ir, DType dtype, int rank, const int64_t *sizes) {
    return ir_sub(ir, trial_input(trial, dtype, rank, sizes), ir_scalar_int(ir, dtype, 4));
}

static void build_pads(Trial *trial, Ir *ir, const void *settings) {
    DType dtype = *(const DType *)settings;
    Value x = ir_move_axis(ir, trial_input(trial, dtype, SIZES(5, 1, 37)), 0, 2);
    const Sym before[] = {ir_int(ir, 2), ir_int(ir, -3), ir_int(ir, 13)};
    const Sym after[] = {ir_int(ir, 0), ir_int(ir, 4), ir_int(ir, 1)};
    for (PadMode mode = PAD_CONSTANT; mode <= PAD_WRAP; mode++) {
        trial_strided_output(trial, ir_pad(ir, x, before, after, mode, NULL));
    }
    Value fill = trial_input(trial, dtype, 0, (const int64_t[]){0});
    trial_output(trial, ir_pad(ir, x, before, after, PAD_CONSTANT, fill));
}

static void build_large_pad(Trial *trial, Ir *ir, const void *settings) {
    (void)settings;
    Value x = trial_strided_input(trial, SIZES(1, 67, 45, 41));
    const Sym amounts[] = {ir_int(ir, 0), ir_int(ir, 3), ir_int(ir, 2), ir_int(ir, 0)};
    trial_output(trial, ir_pad(ir, x, amounts, amounts, PAD_REFLECT, NULL));
}

static void pads(void **state) {
    (void)state;
    for_each_width(build_pads, "pad");
    compare_kernels(build_large_pad, NULL, ON_BOTH("pad"), 0);
}

// Integers that the builder cannot know, so that it leaves what depends on them to a kernel.
static Sym size_from_data(Trial *trial, Ir *ir, int64_t value) {
    Value x = trial_input(trial, TALLOW_INT64, SIZES(1));
    *(int64_t *)trial_data(trial, x) = value;
    int count = 0;
    return ir_contents(ir, x, &count)[0];
}

static void build_sequences(Trial *trial, Ir *ir, const void *settings) {
    enum { COUNT = 150 }; // more than one launch carries
    (void)settings;
    Sym size = size_from_data(trial, ir, 777);
    trial_output(trial, ir_iota(ir, size));
    Sym elements[COUNT];
    for (int i = 0; i < COUNT; i++) {
        elements[i] = i % 7 ? ir_int(ir, i - 9) : size;
    }
    const Shape shape = {1, {ir_int(ir, COUNT)}};
    trial_output(trial, ir_dims(ir, TALLOW_INT64, &shape, elements));
    trial_strided_output(trial, ir_dims(ir, TALLOW_INT32, &shape, elements));
}

static void build_random(Trial *trial, Ir *ir, const void *settings) {
    const Shape shape = {2, {ir_int(ir, 7), ir_int(ir, 301)}};
    trial_strided_output(trial, ir_random(ir, &shape, *(const bool *)settings, 42));
}

static void generators(void **state) {
    (void)state;
    compare_kernels(build_sequences, NULL, ON_CUDA("generate"), 0);
    compare_kernels(build_random, &(bool){false}, ON_CUDA("generate"), 0);
    compare_kernels(build_random, &(bool){true}, ON_CUDA("generate"), 1e-6);
}

static void build_gathers(Trial *trial, Ir *ir, const void *settings) {
    Value x = trial_input(trial, *(const DType *)settings, SIZES(3, 4, 5, 7));
    const Value indices[] = {signed_indices(trial, ir, TALLOW_INT64, SIZES(9, 1)),
                             signed_indices(trial, ir, TALLOW_INT32, SIZES(11))};
    trial_strided_output(trial, ir_gather(ir, x, 1, indices, 2));
    trial_output(trial, ir_gather(ir, ir_move_axis(ir, x, 1, 3), 3, indices, 1));
}

static void gathers_count_from_the_end(void **state) {
    (void)state;
    for_each_width(build_gathers, "gather");
}

static void scatter_with(Trial *trial, Ir *ir, DType dtype, const ScalarOp *combine) {
    Value x = trial_input(trial, dtype, SIZES(2, 9, 4, 3));
    const Value indices[] = {signed_indices(trial, ir, TALLOW_INT32, SIZES(300)),
                             signed_indices(trial, ir, TALLOW_INT64, SIZES(300))};
    Value updates = trial_input(trial, dtype, SIZES(2, 300, 3));
    trial_strided_output(trial, ir_scatter(ir, x, 1, indices, 2, updates, combine));
}

static void build_replacing(Trial *trial, Ir *ir, const void *settings) {
    scatter_with(trial, ir, *(const DType *)settings, NULL);
}

static void build_combining(Trial *trial, Ir *ir, const void *settings) {
    static const ScalarOp ops[] = {SCALAR_ADD, SCALAR_MUL, SCALAR_MIN, SCALAR_MAX};
    for (int i = 0; i < COUNT_OF(ops); i++) {
        scatter_with(trial, ir, *(const DType *)settings, &ops[i]);
    }
}

static void scatters_keep_the_order_of_duplicates(void **state) {
    (void)state;
    for_each_width(build_replacing, "claim");
    for_each_width(build_combining, "combine");
    for_each_class(build_combining, "combine", 0);
}

static void build_scans(Trial *trial, Ir *ir, const void *settings) {
    Value x = trial_input(trial, *(const DType *)settings, SIZES(3, 101, 5));
    for (int i = 0; i < 4; i++) {
        trial_strided_output(trial, ir_scan(ir, x, REDUCE_SUM, i % 3, i & 1, i & 2));
        trial_output(trial, ir_scan(ir, x, REDUCE_PRODUCT, 2, i & 1, i & 2));
    }
}

static void scans(void **state) {
    (void)state;
    for_each_class(build_scans, "scan", 1e-7);
}

static void build_sorts(Trial *trial, Ir *ir, const void *settings) {
    Value x = with_ties(trial, *(const DType *)settings, SIZES(2, 601, 2));
    const ValuePair results[] = {ir_sort(ir, x, 1, ir_int(ir, 601), false),
                                 ir_sort(ir, x, 1, ir_int(ir, 70), true)};
    for (int i = 0; i < COUNT_OF(results); i++) {
        trial_strided_output(trial, results[i].first);
        trial_output(trial, results[i].second);
    }
}

static void sorts_are_stable(void **state) {
    (void)state;
    for_each_class(build_sorts, "sort", 0);
    compare_kernels(build_sorts, &(DType){TALLOW_FLOAT16}, ON_CUDA("sort"), 0);
}

static void build_compact(Trial *trial, Ir *ir, const void *settings) {
    trial_output(trial, ir_compact(ir, trial_input(trial, TALLOW_BOOL, 1, settings)));
}

static void compacts(void **state) {
    (void)state;
    static const int64_t lengths[] = {1, 255, 257, 5001};
    for (int i = 0; i < COUNT_OF(lengths); i++) {
        compare_kernels(build_compact, &lengths[i], ON_CUDA("compact"), 0);
    }
}

static void build_extremes(Trial *trial, Ir *ir, const void *settings) {
    DType dtype = *(const DType *)settings;
    Value x = with_ties(trial, dtype, SIZES(2, 300, 9));
    Value row = with_ties(trial, dtype, SIZES(3, 600));
    for (int i = 0; i < 4; i++) {
        Reduction kind = i & 1 ? REDUCE_ARGMIN : REDUCE_ARGMAX;
        trial_output(trial, ir_arg_reduce(ir, x, kind, 1 + i / 2, i & 2));
        trial_strided_output(trial, ir_arg_reduce(ir, row, kind, 1, i & 2));
    }
}

static void places_of_extremes(void **state) {
    (void)state;
    for_each_class(build_extremes, "find_extremes", 0);
}

static void build_max_pool(Trial *trial, Ir *ir, const void *settings) {
    const Window window = {2, {3, 2}, {2, 1}, {1, 2}};
    const Padding padding = {{ir_int(ir, 1), ir_int(ir, 0)}, {ir_int(ir, 1), ir_int(ir, 1)}, true};
    Value x = with_ties(trial, *(const DType *)settings, SIZES(2, 10, 9, 4));
    ValuePair result = ir_max_pool_with_places(ir, x, &window, &padding);
    trial_output(trial, result.first);
    trial_strided_output(trial, result.second);
}

static void max_pool_with_places(void **state) {
    (void)state;
    for_each_class(build_max_pool, "pool_any", 0);
}

static void build_transposes(Trial *trial, Ir *ir, const void *settings) {
    Value x = trial_input(trial, *(const DType *)settings, SIZES(2, 33, 3, 70));
    trial_strided_output(trial, ir_transpose(ir, x, (const int[]){2, 3, 0, 1}));
    Value backward = ir_slice(ir, x, 3, ir_int(ir, 69), ir_int(ir, 64), ir_int(ir, -1));
    trial_output(trial, ir_transpose(ir, backward, (const int[]){3, 0, 2, 1}));
}

static void transposes_in_tiles(void **state) {
    (void)state;
    for_each_width(build_transposes, "transpose");
}

// Each of these has an empty operand. Some results are empty too, and the rest are identities.
static void build_empty(Trial *trial, Ir *ir, const void *settings) {
    (void)settings;
    Value none = trial_input(trial, TALLOW_FLOAT32, SIZES(0, 5));
    Value some = trial_input(trial, TALLOW_FLOAT32, SIZES(8, 5));
    Value no_indices = trial_input(trial, TALLOW_INT64, SIZES(0));
    const Sym margins[] = {ir_int(ir, 2), ir_int(ir, 1)};
    for (Reduction kind = REDUCE_SUM; kind <= REDUCE_MAX; kind++) {
        trial_output(trial, ir_reduce(ir, none, kind, 1));
    }
    trial_output(trial, ir_pad(ir, none, margins, margins, PAD_CONSTANT, NULL));
    trial_output(trial, ir_concat(ir, (const Value[]){none, some, none}, 3, 0));
    trial_output(trial, ir_gather(ir, some, 0, &no_indices, 1));
    trial_output(trial, ir_scatter(ir, some, 0, &no_indices, 1, none, NULL));
    trial_output(trial, ir_scatter(ir, some, 0, &no_indices, 1, none, &(ScalarOp){SCALAR_ADD}));
    trial_output(trial, ir_compact(ir, trial_input(trial, TALLOW_BOOL, SIZES(0))));
    trial_output(trial, ir_sort(ir, some, 0, ir_int(ir, 0), false).first);
    trial_output(trial, ir_scan(ir, none, REDUCE_SUM, 0, false, false));
    trial_output(trial, ir_softmax(ir, ir_add(ir, none, none), 0, false));
    trial_output(trial, ir_norm(ir, none, 1, true, 1e-5, NULL, NULL));
    trial_output(trial, ir_matmul(ir, ir_move_axis(ir, none, 0, 1), none, NULL));
    trial_output(trial, ir_attention(ir, some, none, none, NULL, 1, true));
    Value no_pixels = ir_unsqueeze(ir, none, 0);
    const Padding padding = {{margins[0]}, {margins[1]}, false};
    const Window window = {1, {2}, {1}, {1}};
    Value weights = trial_weights(trial, SIZES(6, 2, 5));
    trial_output(trial, ir_conv(ir, no_pixels, weights, NULL, &window, &padding, 1));
    trial_output(trial, ir_pool(ir, no_pixels, POOL_SUM, &window, &padding));
}

static void empty_operands(void **state) {
    (void)state;
    compare_kernels(build_empty, NULL, ON_CUDA("reduce"), 0);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(pads),
        cmocka_unit_test(generators),
        cmocka_unit_test(gathers_count_from_the_end),
        cmocka_unit_test(scatters_keep_the_order_of_duplicates),
        cmocka_unit_test(scans),
        cmocka_unit_test(sorts_are_stable),
        cmocka_unit_test(compacts),
        cmocka_unit_test(places_of_extremes),
        cmocka_unit_test(max_pool_with_places),
        cmocka_unit_test(transposes_in_tiles),
        cmocka_unit_test(empty_operands),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
