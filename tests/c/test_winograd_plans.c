// Every Winograd plan beside the direct kernel. In a graph, the cost model picks only one of them.
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "cpu/winograd.h"
#include "support/compare.h"
#include "support/testing.h"

static const double TOLERANCE = 3e-5;

static float *noisy_floats(int64_t count, uint64_t seed) {
    float *data = aligned_alloc(CACHE_LINE, (size_t)round_up(count * 4, CACHE_LINE));
    assert_non_null(data);
    fill_with_noise(TALLOW_FLOAT32, data, count, seed);
    return data;
}

static void check_winograd_plans(const CpuDevice *cpu, int64_t height, int64_t width, int64_t in,
                                 int64_t out, int step) {
    enum { BATCH = 2, TAPS = 9 };
    const Geometry window = {.batch = BATCH,
                             .input = {1, height, width},
                             .output = {1, ceil_div(height, step), ceil_div(width, step)},
                             .kernel = {1, 3, 3},
                             .stride = {1, step, step},
                             .dilation = {1, 1, 1},
                             .padding = {0, 1, 1},
                             .input_strides = {0, width * in, in},
                             .batch_stride = height * width * in};
    const Weights weights = {.groups = 1, .layout = {out, TAPS, in, TAPS * in, in, 1}};
    int64_t pixels = BATCH * window.output[AXIS_Y] * window.output[AXIS_X];
    float *image = noisy_floats(BATCH * window.batch_stride, 1);
    float *raw = noisy_floats(out * TAPS * in, 2);
    float *packed = noisy_floats((int64_t)weights_packed_bytes(cpu->kernels, &weights) / 4, 3);
    float *want = noisy_floats(pixels * out, 4);
    float *got = noisy_floats(pixels * out, 5);
    weights_pack(cpu, &weights, raw, packed);
    Product product = {.input = image,
                       .window = &window,
                       .taps = TAPS,
                       .depth = in,
                       .weights = packed,
                       .strip_stride = weights_strip_size(cpu->kernels, &weights.layout),
                       .sink = {.out = want, .out_stride = out, .columns = out, .bias = raw}};
    Partition partition = partition_product(cpu, pixels, &weights);
    size_t stride = cpu->kernels->gemm_scratch_size(TAPS);
    float *scratch = noisy_floats(partition.threads * (int64_t)stride / 4, 6);
    product_run(cpu, &product, &partition, (Seats){(char *)scratch, stride});
    free(scratch);

    product.sink.out = got;
    const int sizes[] = {2, 4, 5, 6};
    for (int i = 0; i < 2 * COUNT_OF(sizes); i++) {
        if (step > 1 && (sizes[i / 2] != 4 || i % 2 == 0)) {
            continue;
        }
        WinogradPlan plan =
            winograd_plan_as(cpu, &window, &weights, (TileForm){sizes[i / 2], step}, i % 2);
        scratch = noisy_floats(plan.threads * (int64_t)plan.seat_scratch / 4, 7);
        memset(got, 0, (size_t)(pixels * out) * sizeof(float));
        assert_true(
            winograd_run(cpu, &product, &plan, (Seats){(char *)scratch, plan.seat_scratch}));
        for (int64_t j = 0; j < pixels * out; j++) {
            assert_true(fabsf(got[j] - want[j]) <= 2 * TOLERANCE * sqrt(TAPS * (double)in));
        }
        free(scratch);
    }
    free(image);
    free(raw);
    free(packed);
    free(want);
    free(got);
}

static void every_winograd_plan(void **state) {
    (void)state;
    const char *const isas[] = {"avx512", "avx2", "neon", "portable"};
    for (int i = 0; i < COUNT_OF(isas); i++) {
        CpuDevice cpu;
        Error error;
        for (int step = 1; step <= 2 && cpu_open(&cpu, isas[i], 3, &error); step++) {
            check_winograd_plans(&cpu, 1, 1, 9, 1, step);
            check_winograd_plans(&cpu, 7, 13, 71, 107, step);
            check_winograd_plans(&cpu, 31, 43, 19, 21, step);
            check_winograd_plans(&cpu, 98, 72, 8, 50, step); // several blocks for each thread
            check_winograd_plans(&cpu, 11, 23, 10, 82, step);
        }
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_winograd_plan),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
