// Operands for trials of quantized kernels, whose noise covers the whole range of their type.
#pragma once

#include "ir/builder.h"

struct Trial;

Value trial_bytes(struct Trial *trial, DType dtype, int rank, const int64_t *sizes);
Value constant_bytes(Ir *ir, DType dtype, int rank, const int64_t *sizes);

// A constant of powers of two, near `about`. Products by these are exact on every device.
Value constant_powers(Ir *ir, DType dtype, double about, int rank, const int64_t *sizes);

// The node of `product` again, with other inputs, attributes and type of output.
Value rebuild_product(Ir *ir, Value product, const Value *inputs, const Attributes *attributes,
                      DType dtype);
