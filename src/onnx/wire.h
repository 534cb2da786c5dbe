// The protobuf wire format, read in place with every bound checked.
//
// The error is sticky: after a failure every function gives nothing and every loop ends, so a
// parser checks once, when it is done.
#pragma once

#include "base/arena.h"

// Bytes that are yet to be read.
typedef struct Span {
    const uint8_t *next;
    size_t size;
} Span;

typedef struct Wire {
    Span file;           // the whole of it, for positions in messages
    const char *subject; // what it should be: "model" or "tensor"
    Error *error;
    bool failed;
} Wire;

typedef enum WireType {
    WIRE_VARINT = 0,
    WIRE_FIXED64 = 1,
    WIRE_BYTES = 2,
    WIRE_FIXED32 = 5,
} WireType;

typedef struct Field {
    uint32_t number;
    WireType type;
    Span payload;
} Field;

// Records a failure, unless there is one already.
void wire_fail(Wire *wire, tallow_status status, const char *format, ...) PRINTF_LIKE(3, 4);

// Takes the next field from a message. False at its end.
bool wire_next_field(Wire *wire, Span *message, Field *field);

// Takes the bits of the next number from a repeated field, packed or not. False at its end.
bool wire_next_number(Wire *wire, Field *field, WireType type, uint64_t *bits);

// The value of a field, which must be of the matching wire type.
int64_t wire_integer(Wire *wire, Field field);
float wire_float(Wire *wire, Field field);
Span wire_bytes(Wire *wire, Field field);
const char *wire_string(Wire *wire, Field field, Arena *arena); // a copy

float wire_float_from_bits(uint64_t bits);
