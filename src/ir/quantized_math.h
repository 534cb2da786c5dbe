// What quantizing means, written once for every device.
#pragma once

#include <math.h>

#include "ir/graph.h"

enum { BYTE_MIDDLE = 128, NIBBLE_BITS = 4, NIBBLE_MASK = 0xf };

// The nearest byte, with halves going to even. NaN gives 0.
ANY_DEVICE int32_t quantize_number(float x, Quantizer quantizer) {
    float byte = rintf(x / quantizer.scale) + (float)quantizer.zero;
    if (byte >= UINT8_MAX) {
        return UINT8_MAX;
    }
    return byte > 0 ? (int32_t)byte : 0;
}

ANY_DEVICE float dequantize_number(int32_t code, Quantizer quantizer) {
    return ((float)code - (float)quantizer.zero) * quantizer.scale;
}

// What spreads a range, which includes zero, over all the bytes. Its scale is not finite if an end
// of the range is not.
ANY_DEVICE Quantizer dynamic_quantizer(float least, float greatest) {
    float range = greatest - least;
    Quantizer quantizer = {range == 0 ? 1 : range / UINT8_MAX, 0};
    quantizer.zero = quantize_number(-least, quantizer);
    return quantizer;
}

// The byte of an integer product's output. `addend` is negative if there is none.
ANY_DEVICE int32_t requantize_number(float x, int32_t addend, const Requantization *steps) {
    int32_t byte = quantize_number(x, steps->result);
    if (addend < 0) {
        return byte;
    }
    float total = dequantize_number(byte, steps->augend) + dequantize_number(addend, steps->addend);
    return quantize_number(total, steps->total);
}

// The byte of a BYTE_POOL's average, given the sum of the `count` bytes inside the input.
ANY_DEVICE int32_t average_bytes(int64_t sum, int64_t count, int64_t divisor, Quantizer from,
                                 Quantizer to) {
    return quantize_number((float)(sum - count * from.zero) * from.scale / (float)divisor, to);
}

// Code number `index` of those that are paired in bytes, given byte number index / 2.
ANY_DEVICE int32_t paired_code(int32_t byte, int64_t index) {
    return (index % 2 == 0 ? byte : byte >> NIBBLE_BITS) & NIBBLE_MASK;
}
