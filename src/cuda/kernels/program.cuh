// Interprets a scalar program of any types, one element at a time.
#pragma once

#include "cuda/kernels/common.cuh"
#include "ir/quantized_math.h"

// As if stored in `dtype` and loaded again.
DEVICE Scalar narrowed(DType dtype, Scalar scalar) {
#define NARROW_CASE(type, name, Stored, Number, widen, narrow)                \
    case type:                                                                \
        Class<Number>::of(scalar) = widen(narrow(Class<Number>::of(scalar))); \
        break;
    switch (dtype) {
        ELEMENT_TYPES(NARROW_CASE)
    default:
        scalar.f32 = widen_small_float(dtype, narrow_small_float(dtype, scalar.f32));
    }
    return scalar;
}

// As dtype_convert() does, but for the last narrowing.
template <class From> DEVICE Scalar converted(Scalar scalar, DType dtype) {
    From value = Class<From>::of(scalar);
    bool saturates = Class<From>::is_float;
    Scalar result = {0};
    switch (arithmetic_of(dtype)) {
    case ARITHMETIC_F32:
        result.f32 = (float)value;
        if (dtype != TALLOW_FLOAT32) {
            bool is_unsigned = Class<From>::arithmetic == ARITHMETIC_U64;
            result.f32 = saturates     ? odd_float_of_f64((double)value)
                         : is_unsigned ? odd_float_of_u64((uint64_t)value)
                                       : odd_float_of_i64((int64_t)value);
        }
        break;
    case ARITHMETIC_F64:
        result.f64 = (double)value;
        break;
    case ARITHMETIC_I32:
        result.i32 = dtype == TALLOW_BOOL ? value != 0
                     : saturates          ? saturate_i32((double)value)
                                          : (int32_t)value;
        break;
    case ARITHMETIC_I64:
        result.i64 = saturates ? saturate_i64((double)value) : (int64_t)value;
        break;
    default:
        result.u64 = saturates ? saturate_u64((double)value) : (uint64_t)value;
    }
    return result;
}

template <class T> static __device__ __noinline__ Scalar applied(ScalarOp op, Scalar a, Scalar b) {
    T value = Class<T>::apply(op, Class<T>::of(a), Class<T>::of(b));
    Scalar result = {0};
    if (scalar_is_test(op)) {
        result.i32 = value != 0;
    } else {
        Class<T>::of(result) = value;
    }
    return result;
}

// `load(number, dtype)` gives the program's inputs.
template <class Load> DEVICE Scalar interpret(const Instruction *code, int length, Load load) {
    Scalar results[PROGRAM_MAX_LENGTH];
    for (int i = 0; i < length; i++) {
        const Instruction &instruction = code[i];
        const uint8_t *operands = instruction.operands;
        ScalarOp op = (ScalarOp)instruction.op;
        DType dtype = (DType)instruction.dtype;
        if (op == SCALAR_LOAD) {
            results[i] = load(operands[0], dtype);
        } else if (op == SCALAR_CONSTANT) {
            results[i] = instruction.constant;
        } else if (op == SCALAR_SELECT) {
            results[i] = results[operands[results[operands[0]].i32 ? 1 : 2]];
        } else if (op == SCALAR_QUANTIZE || op == SCALAR_DEQUANTIZE) {
            Scalar x = results[operands[0]];
            Quantizer quantizer = {results[operands[2]].f32, results[operands[1]].i32};
            if (op == SCALAR_QUANTIZE) {
                results[i].i32 = quantize_number(x.f32, quantizer);
            } else {
                results[i].f32 = dequantize_number(x.i32, quantizer);
            }
        } else {
            DType from = (DType)code[operands[0]].dtype;
            Scalar a = results[operands[0]];
            results[i] = narrowed(
                dtype, op == SCALAR_CAST ? WITH_NUMBER(from, converted, a, dtype)
                                         : WITH_NUMBER(from, applied, op, a, results[operands[1]]));
        }
    }
    return results[length - 1];
}
