// What the plain kernels of all products share. A result's row is its row-major place among all of
// the output's axes but the last.
#pragma once

#include "ref/number.h"
#include "ref/window.h"

// The element of an operand that goes with one result.
Scalar read_operand(const Array *operand, int64_t row, int64_t column);

// A sum of `dtype`, after the node's epilogue.
Scalar apply_epilogue(const Call *call, DType dtype, int64_t row, int64_t column, Scalar v);

void write_result(const Call *call, int64_t row, int64_t column, Scalar v);

// Some of the terms of one column's sums: `count` of them, from number `first` on.
typedef struct Terms {
    Line weights; // from that term on; the codes, if the weights are narrow
    int64_t column;
    int64_t first;
    int64_t count;
} Terms;

// `sum` plus the products of a line of inputs and those weights.
Scalar weights_dot(const Call *call, Scalar sum, Line inputs, Terms terms);

// Moves `offset` to the input pixel under one tap, numbered row-major. False if that is padding.
bool locate_tap(const Array *x, const Window *window, const WindowSpan *spans, int64_t tap,
                int64_t *offset);
