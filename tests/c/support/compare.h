// Runs a graph on a device's kernels and on the reference ones, and fails the test if they disagree
// or if anything writes past an output. The device is the CPU, with each instruction set on one
// thread and on three, or CUDA if TALLOW_TEST_CUDA is set.
#pragma once

#include "ir/builder.h"
#include "plan/device.h"

typedef struct Trial Trial;

// Makes the graph. Its inputs come from the functions below, and its results go to trial_output().
typedef void TrialBuilder(Trial *trial, Ir *ir, const void *settings);

// For the `rank, sizes` pairs below: SIZES(2, 3).
#define SIZES(...)                                                  \
    COUNT_OF(((const int64_t[]){__VA_ARGS__})), (const int64_t[]) { \
        __VA_ARGS__                                                 \
    }

// An input filled with seeded noise: floats in [-1, 1), integers in [0, 8).
Value trial_input(Trial *trial, DType dtype, int rank, const int64_t *sizes);

// A float32 input whose rows are further apart than their length.
Value trial_strided_input(Trial *trial, int rank, const int64_t *sizes);

// A float32 constant of the same noise.
Value trial_weights(Trial *trial, int rank, const int64_t *sizes);

// The elements of a value from trial_input(), to be changed.
void *trial_data(Trial *trial, Value input);

void trial_output(Trial *trial, Value x);

// The same, but x is written into a wider array, beside other data.
void trial_strided_output(Trial *trial, Value x);

// How the name of a kernel that must run begins; NULL for any.
typedef struct Expected {
    const char *cpu;  // the name of a step's kernel
    const char *cuda; // a function in CUDA_FUNCTIONS
} Expected;

#define ON_BOTH(name) ((Expected){name, name})
#define ON_CUDA(name) ((Expected){NULL, name})

// Floats may be off by `tolerance` times the output's largest finite magnitude; NaN and infinity
// must agree.
void compare_kernels(TrialBuilder *build, const void *settings, Expected expected,
                     double tolerance);

// The same, with the device at a given precision. The reference is float32 at any. No kernel is
// expected of an instruction set that has none for the precision.
void compare_kernels_at(Precision precision, TrialBuilder *build, const void *settings,
                        Expected expected, double tolerance);

bool is_testing_cuda(void);

// The same noise as the inputs have.
void fill_with_noise(DType dtype, void *data, int64_t count, uint64_t seed);
