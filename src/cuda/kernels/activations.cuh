// The epilogue's activations, in few instructions and within a few units of float32's last place.
#pragma once

#include "cuda/kernels/quads.cuh"

// numerator / (1 + exp(-x)).
DEVICE float over_one_plus_exp(float numerator, float x) {
    return __fdividef(numerator, 1 + __expf(-x));
}

DEVICE float gelu(float x) {
    const float series[] = {NORMAL_TAIL_SERIES};
    float power = series[0];
#pragma unroll
    for (int i = 1; i < sizeof series / sizeof *series; i++) {
        power = fmaf(power, fabsf(x), series[i]);
    }
    float tail = exp2f(power);
    return x * (x < 0 ? tail : 1 - tail);
}

DEVICE float hard_swish(float x) {
    const float slope = 1.0F / 6;
    return x * __saturatef(fmaf(x, slope, 0.5F));
}

template <int COUNT> struct Floats { float numbers[COUNT]; };

// Any but LEAKY. Several numbers share the cost of the call.
template <int COUNT>
static __device__ __noinline__ Floats<COUNT> activated(ScalarOp activation, Floats<COUNT> given) {
    auto each = [&](auto function) {
#pragma unroll
        for (float &x : given.numbers) {
            x = function(x);
        }
        return given;
    };
    switch (activation) {
    case SCALAR_GELU:
        return each([](float x) { return gelu(x); });
    case SCALAR_SILU:
        return each([](float x) { return over_one_plus_exp(x, x); });
    case SCALAR_SIGMOID:
        return each([](float x) { return over_one_plus_exp(1, x); });
    case SCALAR_TANH:
        return each([](float x) { return tanhf(x); });
    case SCALAR_GELU_TANH:
        return each([](float x) {
            return over_one_plus_exp(
                x, x * fmaf((float)GELU_TANH_CUBIC * x, x, (float)GELU_TANH_LINEAR));
        });
    default:
        return each([](float x) { return hard_swish(x); });
    }
}

// Passes NaN on.
DEVICE float clamped(const Epilogue &epilogue, float x) {
#if HAS_AMPERE
    asm("max.NaN.f32 %0, %0, %1;" : "+f"(x) : "f"(epilogue.low));
    asm("min.NaN.f32 %0, %0, %1;" : "+f"(x) : "f"(epilogue.high));
    return x;
#else
    return scalar_f32(SCALAR_MIN, scalar_f32(SCALAR_MAX, x, epilogue.low), epilogue.high);
#endif
}
