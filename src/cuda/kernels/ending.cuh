// The epilogue of integer and narrow products, one result at a time.
#pragma once

#include "cuda/kernels/common.cuh"
#include "cuda/quantized_arguments.h"

template <class T>
DEVICE T *element(const Ending &ending, int number, int64_t row, int64_t column) {
    const RowOperand &operand = ending.operands[number];
    return (T *)operand.data + row * operand.stride + column;
}

template <class T>
DEVICE T element_or(const Ending &ending, int number, int64_t row, int64_t column, T absent) {
    return ending.operands[number].data ? *element<T>(ending, number, row, column) : absent;
}

static __device__ __noinline__ float activated(ScalarOp activation, float v, float slope) {
#define ACTIVATED_CASE(op) \
    case op:               \
        return scalar_f32(op, v, slope);
    switch (activation) {
        ACTIVATED_CASE(SCALAR_LEAKY)
        ACTIVATED_CASE(SCALAR_SIGMOID)
        ACTIVATED_CASE(SCALAR_TANH)
        ACTIVATED_CASE(SCALAR_SILU)
        ACTIVATED_CASE(SCALAR_GELU)
        ACTIVATED_CASE(SCALAR_GELU_TANH)
    default:
        return scalar_f32(SCALAR_HARD_SWISH, v, 0);
    }
}

DEVICE float after_epilogue(const Ending &ending, int64_t row, int64_t column, float v) {
    auto load = [&](EpilogueInput number, float absent) {
        return element_or(ending, number, row, column, absent);
    };
    float slope = load(EPILOGUE_SLOPE, 0);
    float gate = load(EPILOGUE_GATE, 1);
    float skip = load(EPILOGUE_SKIP, 0);
    v = v * load(EPILOGUE_SCALE, 1) + load(EPILOGUE_BIAS, 0) + load(EPILOGUE_RESIDUAL, 0);
    const Epilogue &epilogue = ending.epilogue;
    if (epilogue.clamps) {
        v = scalar_f32(SCALAR_MIN, scalar_f32(SCALAR_MAX, v, epilogue.low), epilogue.high);
    }
    return (epilogue.activates ? activated(epilogue.activation, v, slope) : v) * gate + skip;
}
