// Weights that stay narrow in memory, for matrix products, convolutions and recurrent cells alike.
#pragma once

#include "cpu/product.h"

// Of float32, float16 or bfloat16.
static inline NarrowFormat narrow_float_format(DType dtype) {
    if (dtype_is_half(dtype)) {
        return dtype == TALLOW_FLOAT16 ? FORMAT_FLOAT16 : FORMAT_BFLOAT16;
    }
    return FORMAT_FLOAT32;
}

// A matrix [columns, depth], whose columns are cut into so many groups.
Weights narrow_matrix_weights(const Array *matrix, int64_t groups);

// As weights_prepare(), for a step whose weights are narrow. Its data is then a NarrowProduct, with
// the strips of all groups one after the other.
void narrow_prepare(const CpuDevice *cpu, Arena *arena, Step *step, WeightsFunction *describe);

// NULL unless the step's weights are narrow.
static inline const NarrowProduct *narrow_weights(const Step *step) {
    return narrow_blocks(step->node) ? step->data : NULL;
}

// Whether so many rows should each unpack the weights in registers, and not widen them first.
bool narrow_suits_rows(const NarrowProduct *product, int64_t rows);

// The floats in a widened strip.
int64_t narrow_strip_size(const Kernels *kernels, const NarrowProduct *product);

// Widens so many strips, on as many threads as pay.
void narrow_widen(const CpuDevice *cpu, const NarrowProduct *product, int64_t strips, float *to);

// The same weights, from one of their strips on.
NarrowProduct narrow_from_strip(const NarrowProduct *product, int64_t strip);
