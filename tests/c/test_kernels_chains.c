// Convolutions that the CPU computes together with their neighbours.
#include <math.h>

#include "support/compare.h"
#include "support/testing.h"

static const double TOLERANCE = 3e-5;

typedef struct Layer {
    int64_t channels; // 0 for no layer
    int64_t kernel, stride, padding;
} Layer;

static Value convolve(Trial *trial, Ir *ir, Value x, Layer layer, bool depthwise) {
    int64_t in = 0;
    assert_true(sym_is_constant(ir_size(ir, x, -1), &in));
    Value w =
        trial_weights(trial, SIZES(layer.channels, layer.kernel, layer.kernel, depthwise ? 1 : in));
    Window window = {2, {layer.kernel, layer.kernel}, {layer.stride, layer.stride}, {1, 1}};
    Sym pad = ir_int(ir, layer.padding);
    Padding padding = {.before = {pad, pad}, .after = {pad, pad}};
    return ir_conv(ir, x, w, trial_weights(trial, SIZES(layer.channels)), &window, &padding,
                   depthwise ? in : 1);
}

typedef struct BlockCase {
    const char *kernel;
    int64_t batch, height, width, channels;
    Layer before, middle, after;
    bool exposes_middle; // as an output of the graph
} BlockCase;

// The first step gives the block an input whose memory could be reused too early.
static void build_block(Trial *trial, Ir *ir, const void *settings) {
    const BlockCase *c = settings;
    Value x = trial_input(trial, TALLOW_FLOAT32, SIZES(c->batch, c->height, c->width, c->channels));
    x = ir_unary(ir, SCALAR_NEG, x);
    x = c->before.channels ? convolve(trial, ir, x, c->before, false) : x;
    Value middle = convolve(trial, ir, x, c->middle, true);
    x = c->after.channels ? convolve(trial, ir, middle, c->after, false) : middle;
    trial_output(trial, ir_unary(ir, SCALAR_NEG, x));
    if (c->exposes_middle) {
        trial_output(trial, middle);
    }
}

static void inverted_residual_blocks(void **state) {
    (void)state;
    const BlockCase cases[] = {
        {"conv + depthwise + pointwise",
         1,
         97,
         53,
         3,
         {37, 1, 1, 0},
         {37, 3, 1, 1},
         {3, 1, 1, 0},
         false},
        {"conv + depthwise + pointwise",
         2,
         191,
         105,
         1,
         {35, 3, 2, 1},
         {35, 5, 2, 7},
         {2, 1, 1, 0},
         false},
        {"conv + depthwise", 1, 131, 61, 2, {33, 1, 1, 0}, {33, 1, 3, 0}, {5, 1, 1, 0}, true},
        {"conv + depthwise + pointwise",
         1,
         29,
         15,
         70,
         {190, 1, 1, 0},
         {190, 3, 1, 1},
         {83, 1, 1, 0},
         false},
        {"depthwise + pointwise", 3, 47, 41, 35, {0}, {35, 3, 1, 0}, {3, 1, 1, 0}, false},
    };
    for (int i = 0; i < COUNT_OF(cases); i++) {
        compare_kernels(build_block, &cases[i], (Expected){cases[i].kernel, NULL}, TOLERANCE);
    }
}

typedef struct PoolCase {
    const char *kernel;
    int64_t height, width;
    bool ceil_mode;
    float planted; // in one element of the image, unless 0
} PoolCase;

static Value halve(Ir *ir, Value x, bool ceil_mode) {
    Window window = {2, {2, 2}, {2, 2}, {1, 1}};
    Sym zero = ir_int(ir, 0);
    Padding padding = {{zero, zero}, {zero, zero}, ceil_mode};
    return ir_pool(ir, x, POOL_MAX, &window, &padding);
}

static void build_pooled(Trial *trial, Ir *ir, const void *settings) {
    const PoolCase *c = settings;
    Value x = trial_input(trial, TALLOW_FLOAT32, SIZES(2, c->height, c->width, 24));
    if (c->planted != 0) {
        ((float *)trial_data(trial, x))[24 * (5 * c->width + 7)] = c->planted;
    }
    x = convolve(trial, ir, x, (Layer){21, 3, 1, 1}, false);
    trial_strided_output(trial, halve(ir, x, c->ceil_mode));
}

static void winograd_pools_as_it_goes(void **state) {
    (void)state;
    const PoolCase cases[] = {
        {"winograd + pool", 24, 36, false, 0},
        {"winograd + pool", 26, 34, false, 0},
        {"winograd + pool", 26, 34, false, NAN},
        {"pool", 25, 34, false, 0},
        {"pool", 25, 33, true, 0},
    };
    for (int i = 0; i < COUNT_OF(cases); i++) {
        compare_kernels(build_pooled, &cases[i], (Expected){cases[i].kernel, NULL}, TOLERANCE);
    }
}

typedef struct PrologueCase {
    const char *kernel;
    int64_t height, width, channels, stride;
    bool rectifies, pools;
    bool scales_columns; // and not channels
    float planted;       // in one element of the image, unless 0
} PrologueCase;

// The first step gives the map an input whose memory could be reused too early.
static void build_normalized(Trial *trial, Ir *ir, const void *settings) {
    const PrologueCase *c = settings;
    Value x = trial_input(trial, TALLOW_FLOAT32, SIZES(2, c->height, c->width, c->channels));
    if (c->planted != 0) {
        ((float *)trial_data(trial, x))[c->channels * (2 * c->width + 3)] = c->planted;
    }
    const Value operands[] = {ir_unary(ir, SCALAR_NEG, x),
                              c->scales_columns ? trial_weights(trial, SIZES(c->width, 1))
                                                : trial_weights(trial, SIZES(c->channels)),
                              trial_weights(trial, SIZES(c->channels))};
    static const Instruction code[] = {
        {SCALAR_LOAD, TALLOW_FLOAT32, {0}, {0}},   {SCALAR_LOAD, TALLOW_FLOAT32, {1}, {0}},
        {SCALAR_MUL, TALLOW_FLOAT32, {0, 1}, {0}}, {SCALAR_LOAD, TALLOW_FLOAT32, {2}, {0}},
        {SCALAR_ADD, TALLOW_FLOAT32, {2, 3}, {0}}, {SCALAR_CONSTANT, TALLOW_FLOAT32, {0}, {0}},
        {SCALAR_MAX, TALLOW_FLOAT32, {4, 5}, {0}}};
    static const Program programs[] = {{COUNT_OF(code) - 2, code}, {COUNT_OF(code), code}};
    x = ir_map(ir, &programs[c->rectifies], operands, COUNT_OF(operands));
    x = convolve(trial, ir, x, (Layer){53, 3, c->stride, 1}, false);
    trial_output(trial, c->pools ? halve(ir, x, false) : x);
}

static void winograd_normalizes_as_it_reads(void **state) {
    (void)state;
    const char *const joined = "with the next step";
    const PrologueCase cases[] = {
        {joined, 25, 33, 27, 1, false, false, false, 0},
        {joined, 7, 9, 70, 1, true, false, false, 0},
        {joined, 47, 63, 43, 2, true, false, false, 0},
        {joined, 25, 33, 27, 1, true, false, false, NAN},
        {joined, 25, 33, 27, 1, true, true, false, INFINITY},
        {joined, 25, 33, 27, 1, false, true, false, NAN},
        {"winograd", 25, 27, 27, 1, false, false, true, 0},
    };
    for (int i = 0; i < COUNT_OF(cases); i++) {
        compare_kernels(build_normalized, &cases[i], (Expected){cases[i].kernel, NULL}, TOLERANCE);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(inverted_residual_blocks),
        cmocka_unit_test(winograd_pools_as_it_goes),
        cmocka_unit_test(winograd_normalizes_as_it_reads),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
