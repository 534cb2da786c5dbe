// Faster ways to do parts of a scalar program, which a device may give to the map interpreter.
#pragma once

#include "ir/scalar.h"

// One operation over dense numbers. Unused operands repeat the last. `to` may equal an operand.
typedef void MapFunction(int64_t count, const void *const operands[3], void *to);

// Any may be NULL.
typedef struct MapFunctions {
    // By operation, where the last operand's class is F32. CAST only copies.
    MapFunction *f32[SCALAR_OP_COUNT];
    MapFunction *load_f16; // float16 to float32
    MapFunction *store_f16;
    MapFunction *load_u8; // uint8 to int32
    MapFunction *store_u8;
    MapFunction *i32_to_f32;
} MapFunctions;
