// Pools and the kernels that work along axes, against the reference.
#include <math.h>

#include "support/compare.h"
#include "support/testing.h"

typedef struct AxesCase {
    int64_t sizes[4];
    AxisSet axes;
} AxesCase;

static const AxesCase ONE_AXIS[] = {
    {{1, 1, 1, 1}, 8},    {{1, 2, 3, 5}, 1},    // of size 1
    {{1, 1, 2, 7}, 8},                          // a few short rows
    {{1, 3, 700, 2}, 8},                        // many short rows
    {{1, 2, 35, 16}, 8},  {{2, 3, 50, 83}, 8},  // long rows
    {{1, 1, 2, 4500}, 8}, {{1, 2, 300, 3}, 4},  // middle axes
    {{2, 37, 3, 150}, 2}, {{1, 1, 5, 1100}, 8}, // held in a GPU's registers
    {{1, 1, 2, 9001}, 8},                       // spread over its blocks
};

static const AxesCase SEVERAL_AXES[] = {
    {{2, 3, 9, 11}, 12}, // instances with channels first
    {{2, 9, 11, 70}, 6}, // instances with channels last
    {{2, 40, 4, 5}, 10}, // groups with channels last
    {{3, 2, 5, 7}, 15},  {{1, 35, 33, 9}, 6},
};

static int64_t count_of(const AxesCase *c) {
    return c->sizes[0] * c->sizes[1] * c->sizes[2] * c->sizes[3];
}

typedef Value Operation(Trial *trial, Ir *ir, Value x, const AxesCase *c);

typedef struct Settings {
    Operation *operation;
    const AxesCase *c;
} Settings;

static void build_layouts(Trial *trial, Ir *ir, const void *context) {
    const Settings *settings = context;
    const AxesCase *c = settings->c;
    const int64_t *sizes = c->sizes;
    Value x = trial_input(trial, TALLOW_FLOAT32, 4, sizes);
    float *data = trial_data(trial, x);
    data[count_of(c) / 7] = NAN;
    data[count_of(c) / 2] = INFINITY;
    data[count_of(c) - 1] = -INFINITY;
    trial_output(trial, settings->operation(trial, ir, x, c));
    trial_strided_output(trial,
                         settings->operation(trial, ir, trial_strided_input(trial, 4, sizes), c));
    Value swapped =
        trial_input(trial, TALLOW_FLOAT32, SIZES(sizes[0], sizes[1], sizes[3], sizes[2]));
    trial_output(trial, settings->operation(trial, ir, ir_move_axis(ir, swapped, 2, 3), c));
}

static void check(Operation *operation, const AxesCase *cases, int count, const char *kernel,
                  double tolerance) {
    for (int i = 0; i < count; i++) {
        // The builder may do without a kernel for an axis of size 1.
        bool is_trivial = cases[i].axes == 1 || count_of(&cases[i]) == 1;
        compare_kernels(build_layouts, &(Settings){operation, &cases[i]},
                        ON_BOTH(is_trivial ? NULL : kernel), tolerance);
    }
}

static Value extremes(Trial *trial, Ir *ir, Value x, const AxesCase *c) {
    trial_output(trial, ir_reduce(ir, x, REDUCE_MIN, c->axes));
    return ir_reduce(ir, x, REDUCE_MAX, c->axes);
}

// Of magnitudes, since a sum that cancels has no precision of its own.
static Value sums(Trial *trial, Ir *ir, Value x, const AxesCase *c) {
    trial_output(trial, ir_reduce(ir, ir_unary(ir, SCALAR_ABS, x), REDUCE_SUM, c->axes));
    return ir_reduce(ir, x, REDUCE_MEAN, c->axes);
}

static void reductions(void **state) {
    (void)state;
    check(extremes, ONE_AXIS, COUNT_OF(ONE_AXIS), "reduce", 0);
    check(extremes, SEVERAL_AXES, COUNT_OF(SEVERAL_AXES), "reduce", 0);
    check(sums, ONE_AXIS, COUNT_OF(ONE_AXIS), "reduce", 5e-6);
    check(sums, SEVERAL_AXES, COUNT_OF(SEVERAL_AXES), "reduce", 5e-6);
}

// Equal terms round the same way each time, which is the worst case for a running sum.
static void build_long_sum(Trial *trial, Ir *ir, const void *settings) {
    const AxesCase *c = settings;
    Value x = trial_input(trial, TALLOW_FLOAT32, 4, c->sizes);
    float *data = trial_data(trial, x);
    for (int64_t i = 0; i < count_of(c); i++) {
        data[i] = 0.1F * (float)(1 + i % c->sizes[3] % 3) + (i < count_of(c) / 3 ? 1.0F : 0.0F);
    }
    trial_output(trial, ir_reduce(ir, x, REDUCE_MEAN, c->axes));
    trial_output(trial, ir_reduce(ir, x, REDUCE_MIN, c->axes));
}

static void long_sums_stay_accurate(void **state) {
    (void)state;
    static const AxesCase cases[] = {
        {{1, 1, 1, 400009}, 8},
        {{1, 1, 100003, 2}, 4},
        {{1, 1, 2, 120000}, 8}, // these two go in two stages
        {{2, 56, 56, 24}, 6},
    };
    for (int i = 0; i < COUNT_OF(cases); i++) {
        compare_kernels(build_long_sum, &cases[i], ON_BOTH("reduce"), 1e-6);
    }
}

static Value softmaxes(Trial *trial, Ir *ir, Value x, const AxesCase *c) {
    int axis = __builtin_ctz(c->axes);
    trial_output(trial, ir_softmax(ir, ir_mul(ir, x, ir_scalar_like(ir, x, 200)), axis, true));
    return ir_softmax(ir, x, axis, false);
}

static void softmax(void **state) {
    (void)state;
    check(softmaxes, ONE_AXIS, COUNT_OF(ONE_AXIS), "softmax", 1e-6);
}

static Value norms(Trial *trial, Ir *ir, Value x, const AxesCase *c) {
    Value last = trial_weights(trial, SIZES(c->sizes[3]));
    Value middle = trial_weights(trial, SIZES(c->sizes[2], 1));
    Value far = ir_add(ir, x, ir_scalar_like(ir, x, 1e4));
    trial_output(trial, ir_norm(ir, far, c->axes, true, 1e-5, NULL, NULL));
    trial_output(trial, ir_norm(ir, x, c->axes, false, 1e-5, middle, NULL));
    return ir_norm(ir, x, c->axes, true, 1e-2, last, trial_weights(trial, SIZES(c->sizes[3])));
}

static void norm(void **state) {
    (void)state;
    check(norms, ONE_AXIS, COUNT_OF(ONE_AXIS), "norm", 2e-6);
    check(norms, SEVERAL_AXES, COUNT_OF(SEVERAL_AXES), "norm", 2e-6);
}

// Places run past both ends of the axis, and some weights are zero.
static Value resize(Trial *trial, Ir *ir, Value x, int axis, int64_t size, int64_t taps) {
    int64_t old_size = 0;
    assert_true(sym_is_constant(x->shape.sizes[axis], &old_size));
    Value places = trial_input(trial, TALLOW_INT64, SIZES(size, taps));
    Value weights = trial_input(trial, TALLOW_FLOAT32, SIZES(size, taps));
    for (int64_t i = 0; i < size * taps; i++) {
        ((int64_t *)trial_data(trial, places))[i] = i / taps * old_size / size + i % taps - 1;
        ((float *)trial_data(trial, weights))[i] *= i % 5 == 4 ? 0.0F : 1.0F;
    }
    return ir_resample(ir, x, axis, places, weights);
}

static Value resizes(Trial *trial, Ir *ir, Value x, const AxesCase *c) {
    int axis = __builtin_ctz(c->axes);
    trial_output(trial, resize(trial, ir, x, axis, 1, 1));
    return resize(trial, ir, x, axis, c->sizes[axis] * 3 / 2 + 1, 3);
}

static void resample(void **state) {
    (void)state;
    check(resizes, ONE_AXIS, COUNT_OF(ONE_AXIS), "resample", 1e-6);
}

typedef struct PoolCase {
    int64_t sizes[MAX_SPATIAL + 2];
    Window window;
    int64_t before;
    int64_t after;
    bool ceil_mode;
} PoolCase;

static void build_pools(Trial *trial, Ir *ir, const void *settings) {
    const PoolCase *c = settings;
    Padding padding = {.ceil_mode = c->ceil_mode};
    for (int axis = 0; axis < c->window.rank; axis++) {
        padding.before[axis] = ir_int(ir, c->before);
        padding.after[axis] = ir_int(ir, c->after);
    }
    Value x = trial_input(trial, TALLOW_FLOAT32, c->window.rank + 2, c->sizes);
    Value strided = trial_strided_input(trial, c->window.rank + 2, c->sizes);
    float *data = trial_data(trial, x);
    data[0] = NAN;
    data[7] = INFINITY;
    data[8] = -INFINITY;
    for (PoolKind kind = POOL_MAX; kind <= POOL_SUM; kind++) {
        trial_output(trial, ir_pool(ir, x, kind, &c->window, &padding));
        trial_strided_output(trial, ir_pool(ir, strided, kind, &c->window, &padding));
    }
}

static void pools(void **state) {
    (void)state;
    static const PoolCase cases[] = {
        {{2, 601, 1}, {1, {4}, {1}, {3}}, 2, 5, false},
        {{1, 9, 5}, {1, {2}, {1}, {1}}, 3, 3, false}, // some windows cover only padding
        {{2, 21, 23, 19}, {2, {3, 3}, {1, 1}, {1, 1}}, 1, 1, false},
        {{1, 8, 10, 64}, {2, {3, 2}, {2, 3}, {1, 2}}, 1, 0, true},
        {{1, 5, 4, 107}, {2, {2, 2}, {2, 2}, {1, 1}}, 0, 0, true},
        {{2, 4, 5, 6, 58}, {3, {2, 3, 2}, {1, 2, 2}, {2, 1, 1}}, 1, 1, true},
    };
    for (int i = 0; i < COUNT_OF(cases); i++) {
        compare_kernels(build_pools, &cases[i], ON_BOTH("pool"), 1e-6);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(reductions), cmocka_unit_test(long_sums_stay_accurate),
        cmocka_unit_test(softmax),    cmocka_unit_test(norm),
        cmocka_unit_test(resample),   cmocka_unit_test(pools),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
