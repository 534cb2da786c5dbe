// The builder's functions for quantized values; see builder.h for what all of them do.
//
// Devices compute on unsigned activations alone. An int8 value is therefore made as its uint8 twin,
// which is 128 greater, and flipped. The flip cancels wherever these functions meet it again.
#pragma once

#include "ir/builder.h"

static inline bool is_byte_type(DType dtype) {
    return dtype == TALLOW_UINT8 || dtype == TALLOW_INT8;
}

// An 8-bit x, or its twin of the other sign: whichever has this type.
Value ir_as_bytes(Ir *ir, Value x, DType dtype);

// The bytes of `dtype` that stand for the float32 x. `zero` has that type, or is NULL.
Value ir_quantize(Ir *ir, Value x, Value zero, Value scale, DType dtype);

// (x - zero) * scale in float32, where x is an integer of class I32. `zero` may be NULL.
Value ir_dequantize(Ir *ir, Value x, Value zero, Value scale);

// The scale and the uint8 zero that dynamic_quantizer() gives for all of the float32 x.
ValuePair ir_dynamic_quantizer(Ir *ir, Value x);

// The value that these are the dynamic quantizer of, or NULL.
Value ir_dynamic_source(Ir *ir, Value scale, Value zero);

// The optional operands of an integer product, in any integer types.
typedef struct IntegerTerms {
    Value a_zero; // a scalar
    Value b_zero; // these two have one element, or one for each column
    Value offset;
} IntegerTerms;

// Products of int8 or uint8 operands, in int32. Passes add the rest.
Value ir_integer_matmul(Ir *ir, Value a, Value b, const IntegerTerms *terms);
Value ir_integer_conv(Ir *ir, Value x, Value w, const IntegerTerms *terms, const Window *window,
                      const Padding *padding, int64_t groups);

// For passes. Given the first two of an integer product's inputs, makes the first unsigned and adds
// the terms.
void ir_integer_inputs(Ir *ir, Value *inputs, const IntegerTerms *terms, Sym columns);

Value ir_byte_pool(Ir *ir, Value x, PoolKind kind, const Window *window, const Padding *padding,
                   Quantizer from, Quantizer to);

// So few weights are widened once, which is faster than doing so in each run and takes little
// memory.
enum { MOST_WIDENED_WEIGHTS = 1 << 14 };

// As in NarrowInput. The caller has checked their types and shapes.
typedef struct NarrowWeights {
    Value codes;
    Value scales;
    Value zeros;
    Blocks blocks;
} NarrowWeights;

// `bias` may be NULL.
Value ir_narrow_matmul(Ir *ir, Value a, const NarrowWeights *weights, Value bias);

// For passes. Makes the weights those of a node with these NARROW_END inputs and these blocks.
void ir_narrow_inputs(Value *inputs, Blocks *blocks, const NarrowWeights *weights);
