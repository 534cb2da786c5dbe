// Questions about quantized values, for the passes that fuse them.
#pragma once

#include "opt/match.h"

// The operands of a QUANTIZE or DEQUANTIZE map.
enum { QUANTIZED_VALUE, QUANTIZED_ZERO, QUANTIZED_SCALE };

// Whether x is a map of `op`, one of those two, by one constant quantizer. A signed zero is given
// as that of the unsigned twin.
bool match_quantizer(Value x, ScalarOp op, Quantizer *quantizer);

static inline bool quantizers_equal(Quantizer a, Quantizer b) {
    return a.scale == b.scale && a.zero == b.zero;
}

static inline bool is_integer_product(Value x) {
    return is_primitive(x, PRIMITIVE_INTEGER_MATMUL) || is_primitive(x, PRIMITIVE_INTEGER_CONV);
}

// A view of a DEQUANTIZE map of codes that take a byte or less.
typedef struct Dequantized {
    Value map;
    Layout layout; // over the map
    Value codes;   // under the same view
} Dequantized;

bool match_dequantized(Ir *ir, Value x, Dequantized *found);

// The map's scale or zero for each place along `axes` of the view, which are listed in the order
// that the result has. NULL if it varies along another axis.
Value parameter_along(Ir *ir, const Dequantized *x, int index, const int *axes, int count);
