// Reading float16 and bfloat16.
#pragma once

#include "cuda/kernels/common.cuh"
#include "tensor/half.h"

DEVICE float half_to_float(DType dtype, uint16_t half) {
    float number;
    asm("cvt.f32.f16 %0, %1;" : "=f"(number) : "h"(half));
    return dtype == TALLOW_BFLOAT16 ? bfloat16_to_float(half) : number;
}

// Four, as they lie in memory.
DEVICE float4 halves_to_floats(DType dtype, uint2 words) {
    return {half_to_float(dtype, (uint16_t)words.x), half_to_float(dtype, words.x >> HALF_SHIFT),
            half_to_float(dtype, (uint16_t)words.y), half_to_float(dtype, words.y >> HALF_SHIFT)};
}
