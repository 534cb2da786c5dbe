// The arithmetic that all quantized operators share.
#pragma once

#include "lower/lowering.h"

// A number is (element - zero_point) * scale. Both broadcast to the tensor.
typedef struct Quantization {
    Value scale;
    Value zero_point; // NULL for zero
} Quantization;

// Input `index` as a scale, and the next as its zero point. Each must have one element.
Quantization scalar_quantization(Lowering *l, int index);

// A fault unless the type that `name` asks for is one to compute in.
void require_wide_float(Ir *ir, DType dtype, const char *name);

// x - zero_point in `dtype`, which is int32 or float32. `zero_point` may be NULL.
Value centered(Ir *ir, Value x, Value zero_point, DType dtype);

// The numbers that x stands for, in float32.
Value dequantized(Ir *ir, Value x, Quantization quantization);

// The integers that stand for the floats x: divided by the scale, rounded to even, moved by the
// zero point, and saturated.
Value quantized(Ir *ir, Value x, Quantization quantization, DType dtype);

// What spreads the range of x, widened to include zero, over that of uint8.
Quantization dynamic_quantization(Ir *ir, Value x);

// ---- Blocks ----

// x with `axis` as two: the blocks, and the places in one. The last block is filled up.
Value split_blocks(Ir *ir, Value x, int axis, int64_t block_size);

// The reverse, for an axis that had `size` elements.
Value join_blocks(Ir *ir, Value x, int axis, Sym size);

// A scale or zero point for each block, ready to broadcast to what split_blocks() gave.
Quantization for_blocks(Ir *ir, Quantization quantization, Value blocks, int axis);

// As dequantized(), with a scale and a zero point for each block along `axis`.
Value dequantized_blocks(Ir *ir, Value x, Quantization quantization, int axis, int64_t block_size);
