// The accuracy of the vector functions, over the whole range of float32, against double.
#include <math.h>

#include "cpu/tuned.h"
#include "ir/scalar_math.h"
#include "support/testing.h"
#include "tensor/half.h"

// A prime, so that the samples fall on every pattern of low bits.
enum { BITS_APART = 16381, BATCH = 1000 };

typedef struct Bound {
    ScalarOp op;
    double units;    // in the last place
    double absolute; // allowed besides
} Bound;

// The gates vanish on the left. Their error there is small beside x, but not beside the result.
static const Bound BOUNDS[] = {
    {SCALAR_FLOOR, 0, 0},        {SCALAR_CEIL, 0, 0},          {SCALAR_ROUND, 0, 0},
    {SCALAR_SQRT, 0.5, 0},       {SCALAR_EXP, 2, 0},           {SCALAR_LOG, 2, 0},
    {SCALAR_TANH, 4, 0},         {SCALAR_ERF, 5, 0},           {SCALAR_SOFTPLUS, 4, 0},
    {SCALAR_SIGMOID, 4, 1e-38},  {SCALAR_SILU, 4, 1e-36},      {SCALAR_GELU, 4, 2e-7},
    {SCALAR_GELU_TANH, 4, 3e-8}, {SCALAR_HARD_SWISH, 4, 1e-7},
};

static void check_values(const CpuDevice *cpu, const Bound *bound, const float *x, int count) {
    float y[BATCH];
    const void *operands[3] = {x, x, x};
    cpu->kernels->map->f32[bound->op](count, operands, y);
    for (int i = 0; i < count; i++) {
        double exact = scalar_f64(bound->op, x[i], 0);
        float nearest = fabsf((float)exact);
        double unit = fmax(nearest - nextafterf(nearest, 0), 0x1p-149);
        bool same = y[i] == (float)exact || (isnan(y[i]) && isnan(exact));
        if (!same &&
            !(isfinite(nearest) && fabs(y[i] - exact) <= bound->units * unit + bound->absolute)) {
            fail_msg("%s: %s(%.9g) is %.9g, not %.9g", cpu_isa_name(cpu),
                     scalar_op_info(bound->op)->name, x[i], y[i], exact);
        }
    }
}

static void check_function(const CpuDevice *cpu, const Bound *bound) {
    static const float special[] = {0,
                                    -0.0F,
                                    1,
                                    -1,
                                    0.5F,
                                    -0.5F,
                                    1.5F,
                                    2.5F,
                                    88.72F,
                                    88.73F,
                                    -87.4F,
                                    -103.9F,
                                    0x1p23F,
                                    0x1p-149F,
                                    0x1p-126F,
                                    0x1.fffffep127F,
                                    -0x1.fffffep127F,
                                    INFINITY,
                                    -INFINITY,
                                    NAN};
    check_values(cpu, bound, special, COUNT_OF(special));
    for (uint64_t bits = 0; bits <= UINT32_MAX;) {
        float x[BATCH];
        for (int i = 0; i < BATCH; i++, bits += BITS_APART) {
            x[i] = float_from_bits((uint32_t)bits);
        }
        check_values(cpu, bound, x, BATCH);
    }
}

static void functions_keep_their_bounds(void **state) {
    (void)state;
    static const char *const isas[] = {"avx512", "avx2", "neon", "portable"};
    for (int i = 0; i < COUNT_OF(isas); i++) {
        CpuDevice cpu;
        Error error;
        bool usable = cpu_open(&cpu, isas[i], 1, &error);
        for (int j = 0; usable && j < COUNT_OF(BOUNDS); j++) {
            check_function(&cpu, &BOUNDS[j]);
        }
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(functions_keep_their_bounds),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
