// The results of integer products: their zero points, and their way to the output.
//
// Weights are multiplied as signed bytes. Unsigned ones are flipped, which lowers their zero point.
#pragma once

#include "cuda/kernels/epilogue.cuh"
#include "cuda/quantized_arguments.h"

// Results are numbered in the output's order.
DEVICE Place place_of(const ProductArguments &p, int64_t index) {
    int64_t column = take_digit(index, p.columns);
    int64_t digit = take_digit(index, p.batch_columns ? p.batch : p.rows);
    return p.batch_columns ? Place{digit, index, column} : Place{index, digit, column};
}

DEVICE int64_t index_of(const ProductArguments &p, Place at) {
    int64_t line = p.batch_columns ? at.row * p.batch + at.batch : at.batch * p.rows + at.row;
    return line * p.columns + at.column;
}

DEVICE uint32_t weight_flip(const ProductArguments &p) {
    return p.b.dtype == TALLOW_UINT8 ? BYTE_MIDDLE : 0;
}

DEVICE uint32_t zero_point(const ProductArguments &p, int number, int64_t column) {
    return p.operands[number] ? ((const int32_t *)p.operands[number])[column] : 0;
}

DEVICE uint32_t input_zero(const IntegerArguments &arguments) {
    return arguments.dynamic ? arguments.dynamic->zero
                             : zero_point(arguments.product, INTEGER_A_ZERO, 0);
}

DEVICE uint32_t weight_zero(const ProductArguments &p, Place place) {
    return zero_point(p, INTEGER_B_ZERO, column_of(p, place)) - weight_flip(p);
}

// Finishes up to four neighbours in each of some rows.
template <int ROWS>
DEVICE void finish_integers(const IntegerArguments &arguments,
                            const Results<ROWS, 1, false> &results, uint32_t (&sums)[ROWS][QUAD]) {
    const ProductArguments &p = arguments.product;
    auto for_each = [&](auto visit) {
#pragma unroll
        for (int i = 0; i < ROWS * QUAD; i++) {
            if (i % QUAD < results.widths[i / QUAD]) {
                visit(i / QUAD, i % QUAD);
            }
        }
    };
    if (p.operands[INTEGER_OFFSET]) {
        for_each([&](int row, int i) {
            sums[row][i] += results.template start<uint32_t>(INTEGER_OFFSET, row)[i];
        });
    }
    if (p.dtype == TALLOW_INT32) {
        return for_each(
            [&](int row, int i) { results.template start<uint32_t>(0, row)[i] = sums[row][i]; });
    }
    int32_t addends[ROWS][QUAD];
    for_each([&](int row, int i) {
        addends[row][i] = p.operands[INTEGER_ADDEND]
                              ? results.template start<uint8_t>(INTEGER_ADDEND, row)[i]
                              : -1;
    });
    float scale = arguments.dynamic ? arguments.dynamic->scale : 1;
    float4 values[ROWS][1] = {};
    auto value = [&](int row, int i) -> float & { return (&values[row][0].x)[i]; };
    results.transform(values, [&](auto &) {
        for_each([&](int row, int i) { value(row, i) = (float)(int32_t)sums[row][i] * scale; });
    });
    if (p.dtype == TALLOW_FLOAT32) {
        return for_each([&](int row, int i) { results.start(0, row)[i] = value(row, i); });
    }
    for_each([&](int row, int i) {
        results.template start<uint8_t>(0, row)[i] =
            (uint8_t)requantize_number(value(row, i), addends[row][i], &arguments.requantization);
    });
}

DEVICE void finish_integer(const IntegerArguments &arguments, Place place, uint32_t sum) {
    const ProductArguments &p = arguments.product;
    uint32_t sums[1][QUAD] = {{sum}};
    finish_integers<1>(arguments, {p, {line_of(p, place)}, column_of(p, place), {1}}, sums);
}
