#include "message.h"

#include <string.h>

enum { DEEPEST = 200, VARINT_BITS = 7, VARINT_CONTINUES = 1 << VARINT_BITS, TYPE_BITS = 3 };

static const struct {
    Kind parent;
    uint32_t number;
    Kind kind;
} MESSAGES[] = {
    {KIND_MODEL, MODEL_GRAPH, KIND_GRAPH},
    {KIND_MODEL, MODEL_OPSET, KIND_OPSET},
    {KIND_MODEL, MODEL_FUNCTION, KIND_FUNCTION},
    {KIND_MODEL, MODEL_FEED, KIND_TENSOR},
    {KIND_FUNCTION, FUNCTION_NODE, KIND_NODE},
    {KIND_FUNCTION, FUNCTION_OPSET, KIND_OPSET},
    {KIND_FUNCTION, FUNCTION_DEFAULT, KIND_ATTRIBUTE},
    {KIND_GRAPH, GRAPH_NODE, KIND_NODE},
    {KIND_GRAPH, GRAPH_INITIALIZER, KIND_TENSOR},
    {KIND_GRAPH, GRAPH_SPARSE_INITIALIZER, KIND_SPARSE},
    {KIND_GRAPH, GRAPH_INPUT, KIND_VALUE},
    {KIND_GRAPH, GRAPH_OUTPUT, KIND_VALUE},
    {KIND_NODE, NODE_ATTRIBUTE, KIND_ATTRIBUTE},
    {KIND_ATTRIBUTE, ATTRIBUTE_TENSOR, KIND_TENSOR},
    {KIND_ATTRIBUTE, ATTRIBUTE_SPARSE_TENSOR, KIND_SPARSE},
    {KIND_ATTRIBUTE, ATTRIBUTE_GRAPH, KIND_GRAPH},
    {KIND_ATTRIBUTE, ATTRIBUTE_TYPE, KIND_TYPE},
    {KIND_SPARSE, SPARSE_VALUES, KIND_TENSOR},
    {KIND_SPARSE, SPARSE_INDICES, KIND_TENSOR},
    {KIND_VALUE, VALUE_TYPE, KIND_TYPE},
    {KIND_TYPE, TYPE_TENSOR, KIND_TENSOR_TYPE},
    {KIND_TYPE, TYPE_SEQUENCE, KIND_WRAPPED},
    {KIND_TYPE, TYPE_OPTIONAL, KIND_WRAPPED},
    {KIND_TYPE, TYPE_MAP, KIND_MAP},
    {KIND_WRAPPED, WRAPPED_TYPE, KIND_TYPE},
    {KIND_MAP, MAP_VALUE_TYPE, KIND_TYPE},
    {KIND_TENSOR_TYPE, TENSOR_TYPE_SHAPE, KIND_SHAPE},
    {KIND_SHAPE, SHAPE_DIMENSION, KIND_DIMENSION},
};

static Kind kind_of(Kind parent, uint32_t number) {
    for (int i = 0; i < COUNT_OF(MESSAGES); i++) {
        if (MESSAGES[i].parent == parent && MESSAGES[i].number == number) {
            return MESSAGES[i].kind;
        }
    }
    return KIND_LEAF;
}

// ---- Changing ----

Part *add_field(Part *message, uint32_t number, WireType type) {
    Part *part = NEW(message->arena, Part);
    *part = (Part){.arena = message->arena, .parent = message, .number = number, .type = type};
    part->kind = type == WIRE_BYTES ? kind_of(message->kind, number) : KIND_LEAF;
    part->bytes = "";
    LIST_PUSH(message->arena, &message->parts, part);
    return part;
}

Part *add_integer(Part *message, uint32_t number, int64_t integer) {
    Part *part = add_field(message, number, WIRE_VARINT);
    part->bits = (uint64_t)integer;
    return part;
}

Part *add_text(Part *message, uint32_t number, const char *text) {
    Part *part = add_field(message, number, WIRE_BYTES);
    set_text(part, text);
    return part;
}

static Part *clone(const Part *part, Part *parent) {
    Part *copy = arena_copy(part->arena, part, sizeof *part);
    copy->parent = parent;
    copy->parts = (Parts){0};
    for (int i = 0; i < part->parts.count; i++) {
        LIST_PUSH(part->arena, &copy->parts, clone(part->parts.items[i], copy));
    }
    if (part->size > 0) {
        set_bytes(copy, part->bytes, part->size);
    }
    return copy;
}

Part *add_copy(Part *message, uint32_t number, const Part *part) {
    Part *copy = clone(part, message);
    copy->number = number;
    LIST_PUSH(message->arena, &message->parts, copy);
    return copy;
}

void set_bytes(Part *leaf, const void *bytes, size_t size) {
    leaf->bytes = memcpy(NEW_ARRAY(leaf->arena, char, size + 1), bytes, size);
    leaf->size = size;
}

void set_text(Part *leaf, const char *text) {
    set_bytes(leaf, text, strlen(text));
}

// A removed part stays in its list, and is not written.
void remove_part(Part *part) {
    part->number = 0;
}

void remove_fields(Part *message, uint32_t number) {
    Parts fields = fields_of(message, number);
    for (int i = 0; i < fields.count; i++) {
        remove_part(fields.items[i]);
    }
}

// ---- Finding ----

Parts fields_of(const Part *message, uint32_t number) {
    Parts found = {0};
    for (int i = 0; i < message->parts.count; i++) {
        if (message->parts.items[i]->number == number) {
            LIST_PUSH(message->arena, &found, message->parts.items[i]);
        }
    }
    return found;
}

static Part *first_field(const Part *message, uint32_t number, WireType type) {
    for (int i = 0; i < message->parts.count; i++) {
        Part *part = message->parts.items[i];
        if (part->number == number && part->type == type) {
            return part;
        }
    }
    return NULL;
}

Part *field_of(Part *message, uint32_t number, WireType type) {
    Part *found = first_field(message, number, type);
    return found ? found : add_field(message, number, type);
}

const char *text_of(const Part *message, uint32_t number) {
    const Part *found = first_field(message, number, WIRE_BYTES);
    return found ? found->bytes : "";
}

static void gather(Part *part, Kind kind, Parts *found) {
    if (part->kind == kind) {
        LIST_PUSH(part->arena, found, part);
    }
    for (int i = 0; i < part->parts.count; i++) {
        if (part->parts.items[i]->number != 0) {
            gather(part->parts.items[i], kind, found);
        }
    }
}

Parts parts_of_kind(Part *root, Kind kind) {
    Parts found = {0};
    gather(root, kind, &found);
    return found;
}

// ---- Reading and writing ----

static void read_fields(Wire *wire, Part *message, Span bytes, int depth) {
    for (Field field; depth < DEEPEST && wire_next_field(wire, &bytes, &field);) {
        Part *part = add_field(message, field.number, field.type);
        if (field.type != WIRE_BYTES) {
            wire_next_number(wire, &field, field.type, &part->bits);
        } else if (part->kind == KIND_LEAF) {
            set_bytes(part, field.payload.next, field.payload.size);
        } else {
            read_fields(wire, part, field.payload, depth + 1);
        }
    }
    wire->failed = false;
}

Part *message_read(Arena *arena, Kind kind, const void *bytes, size_t size) {
    Error error;
    Wire wire = {.file = {bytes, size}, .subject = "message", .error = &error};
    Part *message = NEW(arena, Part);
    *message = (Part){.arena = arena, .kind = kind, .type = WIRE_BYTES, .bytes = ""};
    read_fields(&wire, message, wire.file, 0);
    return message;
}

// Writing goes backwards, so that a message's size is known when it is needed.
typedef struct Writer {
    uint8_t *start;
    size_t room;
    bool is_full;
} Writer;

static void prepend(Writer *writer, const void *bytes, size_t size) {
    writer->is_full = writer->is_full || size > writer->room;
    if (!writer->is_full) {
        writer->room -= size;
        memcpy(writer->start + writer->room, bytes, size);
    }
}

static void prepend_varint(Writer *writer, uint64_t value) {
    uint8_t bytes[2 * sizeof value];
    size_t size = 0;
    for (; value >= VARINT_CONTINUES; value >>= VARINT_BITS) {
        bytes[size++] = (uint8_t)(value | VARINT_CONTINUES);
    }
    bytes[size++] = (uint8_t)value;
    prepend(writer, bytes, size);
}

static void prepend_fields(Writer *writer, const Part *message);

static void prepend_field(Writer *writer, const Part *part) {
    size_t end = writer->room;
    if (part->type == WIRE_VARINT) {
        prepend_varint(writer, part->bits);
    } else if (part->type == WIRE_BYTES) {
        prepend_fields(writer, part);
        prepend(writer, part->bytes, part->size);
        prepend_varint(writer, end - writer->room);
    } else {
        prepend(writer, &part->bits, part->type == WIRE_FIXED32 ? sizeof(float) : sizeof(double));
    }
    prepend_varint(writer, (uint64_t)part->number << TYPE_BITS | part->type);
}

static void prepend_fields(Writer *writer, const Part *message) {
    for (int i = message->parts.count - 1; i >= 0; i--) {
        if (message->parts.items[i]->number != 0) {
            prepend_field(writer, message->parts.items[i]);
        }
    }
}

size_t message_write(Part *message, uint8_t *to, size_t room) {
    Writer writer = {.start = NEW_ARRAY(message->arena, uint8_t, room), .room = room};
    prepend_fields(&writer, message);
    size_t size = writer.is_full ? 0 : room - writer.room;
    memcpy(to, writer.start + writer.room, size);
    return size;
}
