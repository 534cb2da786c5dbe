// Products with constant weights at the `fast` precision; see kernels/fixed/fixed.h.
//
// A layer's weights are either rounded or left as floats, once, whatever its sizes turn out to be.
#pragma once

#include "cpu/winograd.h"
#include "kernels/fixed/fixed.h"

// NULL unless the precision is `fast` and the instruction set gains by fixed point.
static inline const FixedKernels *fixed_kernels(const CpuDevice *cpu) {
    return cpu->device.precision == PRECISION_FAST ? cpu->fixed : NULL;
}

// Whether those kernels should pair their terms.
static inline bool fixed_pairs(const CpuDevice *cpu) {
    return cpu->adds_beside_products && cpu->fixed->can_pair;
}

// As weights_prepare(), but rounds the weights. Does nothing, and returns false, if they are not
// constant, or if rounding would not pay or would not be accurate.
bool fixed_prepare(const CpuDevice *cpu, Step *step, WeightsFunction *describe);

// NULL unless fixed_prepare() has taken the step.
static inline const FixedWeights *fixed_weights(const Step *step) {
    return step->rounded ? step->data : NULL;
}

// For product_run(), which calls fixed_run() if the product has rounded weights.
Partition fixed_partition(const CpuDevice *cpu, int64_t rows, const Weights *weights,
                          const FixedWeights *fixed);
void fixed_run(const CpuDevice *cpu, const Product *product, const Partition *partition,
               Seats seats);

// Computes all columns of some rows on this thread, with that much scratch memory.
size_t fixed_scratch_size(const CpuDevice *cpu, const Weights *weights, const FixedWeights *fixed);
void fixed_compute(const CpuDevice *cpu, const Product *product, Range rows, void *scratch);

// As winograd_plan(). winograd_run() gives the plan's tasks to fixed_winograd_task().
WinogradPlan fixed_winograd_plan(const CpuDevice *cpu, const Geometry *window,
                                 const Weights *weights, const FixedWeights *fixed, bool pools);
PoolTask fixed_winograd_task;
