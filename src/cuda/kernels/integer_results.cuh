// The results of integer products: their zero points, and their way to the output.
//
// Weights are multiplied as signed bytes. Unsigned ones are flipped, which lowers their zero point.
#pragma once

#include "cuda/kernels/ending.cuh"

// Which result, within the batch of products.
struct Result {
    int64_t batch;
    int64_t row;
    int64_t column;
};

// Results are numbered in the output's order.
DEVICE Result result_of(const IntegerArguments &p, int64_t index) {
    int64_t column = take_digit(index, p.columns);
    int64_t digit = take_digit(index, p.batch_columns ? p.batch : p.rows);
    return p.batch_columns ? Result{digit, index, column} : Result{index, digit, column};
}

DEVICE int64_t index_of(const IntegerArguments &p, Result at) {
    int64_t line = p.batch_columns ? at.row * p.batch + at.batch : at.batch * p.rows + at.row;
    return line * p.columns + at.column;
}

DEVICE uint32_t weight_flip(const IntegerArguments &p) {
    return p.b.dtype == TALLOW_UINT8 ? BYTE_MIDDLE : 0;
}

DEVICE uint32_t input_zero(const IntegerArguments &p) {
    return p.dynamic ? p.dynamic->zero : element_or(p.ending, INTEGER_A_ZERO, 0, 0, 0);
}

DEVICE uint32_t weight_zero(const IntegerArguments &p, int64_t batch, int64_t column) {
    return element_or(p.ending, INTEGER_B_ZERO, 0, batch * p.batch_columns + column, 0) -
           weight_flip(p);
}

DEVICE void finish_integer(const IntegerArguments &p, Result at, uint32_t sum) {
    const Ending &ending = p.ending;
    int64_t row = at.batch * p.batch_rows + at.row;
    int64_t column = at.batch * p.batch_columns + at.column;
    sum += element_or(ending, INTEGER_OFFSET, row, column, 0U);
    if (p.output_dtype == TALLOW_INT32) {
        *element<uint32_t>(ending, 0, row, column) = sum;
        return;
    }
    bool adds = ending.operands[INTEGER_ADDEND].data;
    int32_t addend = adds ? *element<uint8_t>(ending, INTEGER_ADDEND, row, column) : -1;
    float v = after_epilogue(ending, row, column,
                             (float)(int32_t)sum * (p.dynamic ? p.dynamic->scale : 1));
    if (p.output_dtype == TALLOW_FLOAT32) {
        *element<float>(ending, 0, row, column) = v;
    } else {
        *element<uint8_t>(ending, 0, row, column) =
            (uint8_t)requantize_number(v, addend, &p.requantization);
    }
}
