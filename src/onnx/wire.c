#include "onnx/wire.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "numbers are read in place");

enum {
    VARINT_BITS = 7,
    VARINT_CONTINUES = 1 << VARINT_BITS,
    VARINT_MAX_BYTES = 10,
    TYPE_BITS = 3,
    TYPE_MASK = (1 << TYPE_BITS) - 1,
};

void wire_fail(Wire *wire, tallow_status status, const char *format, ...) {
    if (wire->failed) {
        return;
    }
    wire->failed = true;
    wire->error->status = status;
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(wire->error->message, sizeof wire->error->message, format, arguments);
    va_end(arguments);
}

static size_t position(const Wire *wire, Span span) {
    return (size_t)(span.next - wire->file.next);
}

static void fail_malformed(Wire *wire, Span span, const char *what) {
    wire_fail(wire, TALLOW_ERROR_MODEL, "not a valid ONNX %s: %s at byte %zu", wire->subject, what,
              position(wire, span));
}

static Span take_bytes(Wire *wire, Span *span, uint64_t size) {
    Span taken = {span->next, 0};
    if (size <= span->size) {
        taken.size = size;
        span->next += size;
        span->size -= size;
    } else if (position(wire, *span) + span->size == wire->file.size) {
        wire_fail(wire, TALLOW_ERROR_MODEL,
                  "the %s is truncated: it ends at byte %zu, %" PRIu64
                  " bytes short of the end of the field at byte %zu",
                  wire->subject, wire->file.size, size - span->size, position(wire, *span));
    } else {
        fail_malformed(wire, *span, "a field overruns its message");
    }
    return taken;
}

static uint64_t take_varint(Wire *wire, Span *span) {
    uint64_t value = 0;
    for (int i = 0; i < VARINT_MAX_BYTES; i++) {
        Span byte = take_bytes(wire, span, 1);
        if (byte.size == 0) {
            return 0;
        }
        value |= (uint64_t)(*byte.next % VARINT_CONTINUES) << (i * VARINT_BITS);
        if (*byte.next < VARINT_CONTINUES) {
            return value;
        }
    }
    fail_malformed(wire, *span, "a number is too long");
    return 0;
}

static uint64_t take_number(Wire *wire, Span *span, WireType type) {
    if (type == WIRE_VARINT) {
        return take_varint(wire, span);
    }
    Span bytes = take_bytes(wire, span, type == WIRE_FIXED32 ? sizeof(float) : sizeof(double));
    uint64_t bits = 0;
    memcpy(&bits, bytes.next, bytes.size);
    return bits;
}

bool wire_next_field(Wire *wire, Span *message, Field *field) {
    if (wire->failed || message->size == 0) {
        return false;
    }
    Span start = *message;
    uint64_t tag = take_varint(wire, message);
    WireType type = (WireType)(tag & TYPE_MASK);
    bool is_number = type == WIRE_VARINT || type == WIRE_FIXED32 || type == WIRE_FIXED64;
    *field = (Field){(uint32_t)(tag >> TYPE_BITS), type, *message};
    if (field->number == 0 || tag > UINT32_MAX || !(is_number || type == WIRE_BYTES)) {
        fail_malformed(wire, start, "no protobuf field starts");
    } else if (is_number) {
        take_number(wire, message, type);
        field->payload.size -= message->size;
    } else {
        uint64_t size = take_varint(wire, message);
        field->payload = take_bytes(wire, message, size);
    }
    return !wire->failed;
}

static bool expect_type(Wire *wire, Field field, WireType type) {
    if (field.type != type) {
        fail_malformed(wire, field.payload, "a field has the wrong type");
    }
    return !wire->failed;
}

bool wire_next_number(Wire *wire, Field *field, WireType type, uint64_t *bits) {
    if (field->payload.size == 0 ||
        (field->type != WIRE_BYTES && !expect_type(wire, *field, type))) {
        return false;
    }
    *bits = take_number(wire, &field->payload, type);
    return !wire->failed;
}

int64_t wire_integer(Wire *wire, Field field) {
    return expect_type(wire, field, WIRE_VARINT) ? (int64_t)take_varint(wire, &field.payload) : 0;
}

float wire_float_from_bits(uint64_t bits) {
    float value = 0;
    memcpy(&value, &bits, sizeof value);
    return value;
}

float wire_float(Wire *wire, Field field) {
    if (!expect_type(wire, field, WIRE_FIXED32)) {
        return 0;
    }
    return wire_float_from_bits(take_number(wire, &field.payload, WIRE_FIXED32));
}

Span wire_bytes(Wire *wire, Field field) {
    return expect_type(wire, field, WIRE_BYTES) ? field.payload : (Span){field.payload.next, 0};
}

const char *wire_string(Wire *wire, Field field, Arena *arena) {
    Span bytes = wire_bytes(wire, field);
    return memcpy(NEW_ARRAY(arena, char, bytes.size + 1), bytes.next, bytes.size);
}
