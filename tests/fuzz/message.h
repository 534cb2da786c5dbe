// An ONNX file as a tree of protobuf fields, to be changed and written again. It need not be valid.
#pragma once

#include "onnx/fields.h"
#include "onnx/wire.h"

// Fields that a fuzzer's input adds to a model, and that the loader skips.
enum {
    MODEL_FEED = 1000,     // a tensor for the input of its name
    MODEL_SETTINGS = 1001, // a number that says how the model is opened and run
};

typedef enum Kind {
    KIND_LEAF, // a number or bytes; the others are messages
    KIND_MODEL,
    KIND_OPSET,
    KIND_FUNCTION,
    KIND_GRAPH,
    KIND_NODE,
    KIND_ATTRIBUTE,
    KIND_TENSOR,
    KIND_SPARSE,
    KIND_VALUE,
    KIND_TYPE,
    KIND_WRAPPED,
    KIND_MAP,
    KIND_TENSOR_TYPE,
    KIND_SHAPE,
    KIND_DIMENSION,
} Kind;

typedef struct Part Part;
typedef LIST(Part *) Parts;

struct Part {
    Arena *arena;
    Part *parent;
    Kind kind;
    uint32_t number;
    WireType type;
    uint64_t bits; // of a number
    char *bytes;   // followed by a zero
    size_t size;
    Parts parts; // of a message
};

// What follows a malformed field in its message is dropped.
Part *message_read(Arena *arena, Kind kind, const void *bytes, size_t size);

// The size that was written, or 0 if it does not fit.
size_t message_write(Part *message, uint8_t *to, size_t room);

// ---- Finding ----

// The message's fields of one number.
Parts fields_of(const Part *message, uint32_t number);

// The first such field, which is added, as zero or empty, if there is none.
Part *field_of(Part *message, uint32_t number, WireType type);

// Its text, or "".
const char *text_of(const Part *message, uint32_t number);

// All that have this kind, from `root` down.
Parts parts_of_kind(Part *root, Kind kind);

// ---- Changing ----

// Each appends a field. One of bytes is a message if ONNX says so.
Part *add_field(Part *message, uint32_t number, WireType type);
Part *add_integer(Part *message, uint32_t number, int64_t integer);
Part *add_text(Part *message, uint32_t number, const char *text);
Part *add_copy(Part *message, uint32_t number, const Part *part);

void set_bytes(Part *leaf, const void *bytes, size_t size);
void set_text(Part *leaf, const char *text);
void remove_part(Part *part);
void remove_fields(Part *message, uint32_t number);
