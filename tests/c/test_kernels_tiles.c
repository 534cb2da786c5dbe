// The GPU's tiles: every shape, both ways of fetching and each way of splitting, against the
// reference. On the CPU these are ordinary products.
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#include "cuda/tiling.h"
#include "ir/layout.h"
#include "support/compare.h"
#include "support/testing.h"

static const double TOLERANCE = 3e-6;
static const double WINOGRAD_TOLERANCE = 3e-5;
static const double FAST_TOLERANCE = 1e-3;

typedef struct Case {
    int64_t batch, height, width, in, out, groups;
    Window window;
    int64_t before, after;
    bool is_planar; // the channels come first in memory
    float planted;  // in one element of the image, unless 0
} Case;

static void build(Trial *trial, Ir *ir, const void *settings) {
    const Case *c = settings;
    Value x = c->is_planar
                  ? trial_input(trial, TALLOW_FLOAT32, SIZES(c->batch, c->in, c->height, c->width))
                  : trial_input(trial, TALLOW_FLOAT32, SIZES(c->batch, c->height, c->width, c->in));
    if (c->planted != 0) {
        ((float *)trial_data(trial, x))[c->in * (c->width + 2)] = c->planted;
    }
    x = c->is_planar ? ir_move_axis(ir, x, 1, 3) : x;
    const int64_t *kernel = c->window.kernel;
    Value w = trial_weights(trial, SIZES(c->out, kernel[0], kernel[1], c->in / c->groups));
    Padding padding = {0};
    for (int i = 0; i < 2; i++) {
        padding.before[i] = ir_int(ir, kernel[i] > 1 ? c->before : 0);
        padding.after[i] = ir_int(ir, kernel[i] > 1 ? c->after : 0);
    }
    Value y =
        ir_conv(ir, x, w, trial_weights(trial, SIZES(c->out)), &c->window, &padding, c->groups);
    int64_t sizes[MAX_RANK];
    assert_true(shape_is_constant(&y->shape, sizes));
    Value inputs[EPILOGUE_END] = {y->node->inputs[0], y->node->inputs[1]};
    inputs[EPILOGUE_BIAS] = y->node->inputs[EPILOGUE_BIAS];
    inputs[EPILOGUE_RESIDUAL] = trial_input(trial, TALLOW_FLOAT32, y->shape.rank, sizes);
    ir_copy_node(ir, y->node, inputs, &y->node->attributes, &y);
    trial_output(trial, y);
}

static void check(const Case *c, const char *tile, int splits, Precision precision) {
    char forced[32];
    (void)snprintf(forced, sizeof forced, "%s/%d", tile, splits);
    assert_int_equal(setenv("TALLOW_CUDA_TILE", forced, true), 0);
    double tolerance = precision == PRECISION_FAST ? FAST_TOLERANCE
                       : is_testing_cuda()         ? TOLERANCE
                                                   : WINOGRAD_TOLERANCE;
    compare_kernels_at(precision, build, c, ON_CUDA("tile"), tolerance);
}

#define WINDOW(height, width, stride, dilation) \
    {                                           \
        2, {height, width}, {stride, stride}, { \
            dilation, dilation                  \
        }                                       \
    }

static void every_shape(void **state) {
    (void)state;
    for (int shape = 0; shape < (is_testing_cuda() ? TILE_COUNT : 1); shape++) {
        const Case c = {2, 7, 10,    12, TILE_SHAPES[shape].columns + 12, 1, WINDOW(3, 3, 1, 1),
                        1, 1, false, 0};
        for (int has_patch = 0; has_patch < 2; has_patch++) {
            check(&c, TILE_SHAPES[shape].names[has_patch], 1, PRECISION_F32);
            check(&c, TILE_SHAPES[shape].names[has_patch], 2 + has_patch, PRECISION_F32);
        }
    }
}

static const Case WINDOWS[] = {
    {1, 19, 37, 8, 20, 1, WINDOW(3, 3, 1, 1), 1, 1, false,
     INFINITY},                                                // strips that do not divide it
    {9, 3, 4, 100, 12, 1, WINDOW(3, 3, 1, 1), 1, 1, false, 0}, // many images and chunks
    {3, 9, 11, 20, 7, 1, WINDOW(3, 3, 2, 1), 0, 1, false, NAN},
    {2, 21, 17, 3, 16, 1, WINDOW(7, 7, 2, 1), 3, 3, true, 0},
    {2, 6, 9, 54, 8, 2, WINDOW(3, 2, 1, 2), 4, 0, false, 0},
    {3, 1, 150, 68, 8, 1, WINDOW(1, 2, 1, 1), 1, 0, false, 0}, // chunks of few slices
    {3, 8, 8, 8, 8, 1, WINDOW(2, 2, 3, 1), 0, 0, false, 0},    // windows with gaps between them
};

static void windows_of_every_kind(void **state) {
    (void)state;
    for (int i = 0; i < COUNT_OF(WINDOWS); i++) {
        check(&WINDOWS[i], "tile 64x32", 1, PRECISION_F32);
        check(&WINDOWS[i], "patch 128x32", 1, PRECISION_F32);
        check(&WINDOWS[i], "patch 64x32", 3, PRECISION_F32);
    }
}

static void more_splits_than_a_cluster_has_blocks(void **state) {
    (void)state;
    const Case deep = {1, 4, 5, 132, 10, 1, WINDOW(3, 3, 1, 1), 1, 1, false, INFINITY};
    check(&deep, "tile 64x32", 16, PRECISION_F32);
    check(&deep, "patch 64x32", 16, PRECISION_F32);
}

static void fast_precision(void **state) {
    (void)state;
    for (int i = 0; i < COUNT_OF(WINDOWS) && is_testing_cuda(); i++) {
        check(&WINDOWS[i], i % 2 ? "tile 64x32" : "patch 128x32", 1, PRECISION_FAST);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_shape),
        cmocka_unit_test(windows_of_every_kind),
        cmocka_unit_test(more_splits_than_a_cluster_has_blocks),
        cmocka_unit_test(fast_precision),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
