#include "onnx/tensor.h"

#include <errno.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>

#include "base/text.h"
#include "onnx/fields.h"

// Tensors up to this size are copied, so that equal ones are shared; larger ones stay in place.
enum { LARGEST_COPIED = 4096 };

// What a tensor's message says, apart from its repeated elements.
typedef struct Header {
    const char *name;
    int64_t type;
    TensorSizes sizes;
    Span raw; // `next` is NULL if there is none
    bool is_external;
    const char *location;
    int64_t offset;
    int64_t length; // -1 if not given
} Header;

const char *onnx_type_name(int64_t number) {
    static const char *const NAMES[] = {
        "undefined",      "float",    "uint8",        "int8",           "uint16",
        "int16",          "int32",    "int64",        "string",         "bool",
        "float16",        "double",   "uint32",       "uint64",         "complex64",
        "complex128",     "bfloat16", "float8e4m3fn", "float8e4m3fnuz", "float8e5m2",
        "float8e5m2fnuz", "uint4",    "int4",         "float4e2m1",     "float8e8m0",
        "uint2",          "int2",     "float6e2m3",   "float6e3m2",
    };
    return number >= 0 && number < COUNT_OF(NAMES) ? NAMES[number] : "unknown";
}

const char *onnx_unsupported_tensor(Arena *arena, int64_t type, int rank) {
    if (rank > MAX_RANK) {
        return text_format(arena, "a tensor of %d axes (the limit is %d)", rank, MAX_RANK);
    }
    if (!dtype_is_known(type)) {
        return text_format(arena, "a tensor of type %s", onnx_type_name(type));
    }
    return NULL;
}

void fail_tensor(Reader *reader, const OnnxTensor *tensor, const char *cause) {
    wire_fail(&reader->wire, TALLOW_ERROR_MODEL, "tensor \"%s\" %s", tensor->name, cause);
}

void read_tensor_sizes(Reader *reader, Field field, TensorSizes *sizes) {
    for (uint64_t bits; wire_next_number(&reader->wire, &field, WIRE_VARINT, &bits);) {
        LIST_PUSH(reader->arena, sizes, (int64_t)bits);
    }
}

static int64_t parse_byte_count(Reader *reader, const char *key, const char *value) {
    enum { DECIMAL = 10 };
    char *end = NULL;
    errno = 0;
    int64_t count = strtoll(value, &end, DECIMAL);
    if (errno != 0 || end == value || *end != '\0' || count < 0) {
        wire_fail(&reader->wire, TALLOW_ERROR_MODEL,
                  "the %s of external data is \"%s\"; expected a number of bytes", key, value);
    }
    return count;
}

static void read_external_entry(Reader *reader, Span message, Header *header) {
    const char *key = "";
    const char *value = "";
    for (Field field; wire_next_field(&reader->wire, &message, &field);) {
        if (field.number == ENTRY_KEY) {
            key = read_onnx_name(reader, field);
        } else if (field.number == ENTRY_VALUE) {
            value = read_onnx_name(reader, field);
        }
    }
    if (strcmp(key, "location") == 0) {
        header->location = value;
    } else if (strcmp(key, "offset") == 0) {
        header->offset = parse_byte_count(reader, key, value);
    } else if (strcmp(key, "length") == 0) {
        header->length = parse_byte_count(reader, key, value);
    }
}

static Header read_header(Reader *reader, Span message) {
    Wire *wire = &reader->wire;
    Header header = {.name = "", .location = "", .length = -1};
    for (Field field; wire_next_field(wire, &message, &field);) {
        switch (field.number) {
        case TENSOR_SIZES:
            read_tensor_sizes(reader, field, &header.sizes);
            break;
        case TENSOR_TYPE:
            header.type = wire_integer(wire, field);
            break;
        case TENSOR_NAME:
            header.name = read_onnx_name(reader, field);
            break;
        case TENSOR_RAW:
            header.raw = wire_bytes(wire, field);
            break;
        case TENSOR_EXTERNAL:
            read_external_entry(reader, wire_bytes(wire, field), &header);
            break;
        case TENSOR_LOCATION:
            header.is_external = wire_integer(wire, field) == LOCATION_EXTERNAL;
            break;
        default:
            break;
        }
    }
    return header;
}

bool describe_tensor(Reader *reader, OnnxTensor *tensor, int64_t type, TensorSizes sizes,
                     size_t *size) {
    tensor->unsupported = onnx_unsupported_tensor(reader->arena, type, sizes.count);
    if (tensor->unsupported) {
        return false;
    }
    tensor->dtype = (DType)type;
    tensor->rank = sizes.count;
    tensor->sizes = sizes.items ? sizes.items : NEW(reader->arena, int64_t);
    if (!array_byte_size(tensor->dtype, tensor->rank, tensor->sizes, size)) {
        fail_tensor(reader, tensor, "has a size that is negative or impossibly large");
    }
    return !reader->wire.failed;
}

Blob *copy_to_blob(Reader *reader, const void *bytes, size_t size) {
    Blob *blob = blob_intern(reader->blobs, bytes, size);
    blob_pin(blob);
    return blob;
}

static bool expect_size(Reader *reader, const OnnxTensor *tensor, size_t found, size_t size) {
    if (found != size) {
        wire_fail(&reader->wire, TALLOW_ERROR_MODEL,
                  "tensor \"%s\" has %zu bytes of data; its type and shape need %zu", tensor->name,
                  found, size);
    }
    return !reader->wire.failed;
}

// The bytes that a file needs for what takes `size` bytes in memory.
static size_t packed_size(DType dtype, size_t size) {
    size_t bits = (size_t)dtype_bits(dtype);
    if (bits >= CHAR_BIT) {
        return size;
    }
    return size / CHAR_BIT * bits + (size % CHAR_BIT * bits + CHAR_BIT - 1) / CHAR_BIT;
}

// Gives each element of a stream of bits, least significant first, a byte of its own.
static Blob *unpack_to_blob(Reader *reader, DType dtype, const uint8_t *packed, size_t count) {
    int bits = dtype_bits(dtype);
    uint8_t *elements = NEW_ARRAY(&reader->model->scratch, uint8_t, count);
    unsigned window = 0;
    int held = 0;
    for (size_t i = 0; i < count; i++) {
        if (held < bits) {
            window |= (unsigned)*packed++ << held;
            held += CHAR_BIT;
        }
        elements[i] = (uint8_t)(window & ((1U << bits) - 1));
        window >>= bits;
        held -= bits;
    }
    return copy_to_blob(reader, elements, count);
}

static void take_raw(Reader *reader, OnnxTensor *tensor, Span raw, size_t size) {
    if (!expect_size(reader, tensor, raw.size, packed_size(tensor->dtype, size))) {
        return;
    }
    if (dtype_bits(tensor->dtype) < CHAR_BIT) {
        tensor->blob = unpack_to_blob(reader, tensor->dtype, (const uint8_t *)raw.next, size);
    } else {
        tensor->blob = size <= LARGEST_COPIED
                           ? copy_to_blob(reader, raw.next, size)
                           : blob_borrow(reader->blobs, raw.next, size, reader->path != NULL);
    }
}

static void take_external(Reader *reader, OnnxTensor *tensor, const Header *header, size_t size) {
    if (header->location[0] == '\0') {
        fail_tensor(reader, tensor, "has external data but no location");
        return;
    }
    Span file = onnx_map_external(reader, tensor->name, header->location);
    size_t offset = (size_t)header->offset;
    size_t length = header->length > 0 ? (size_t)header->length : packed_size(tensor->dtype, size);
    if (offset > file.size || length > file.size - offset) {
        const char *impostor = file.size > 0 ? onnx_identify_impostor(file) : NULL;
        wire_fail(&reader->wire, TALLOW_ERROR_MODEL,
                  "tensor \"%s\" needs %zu bytes from offset %zu of \"%s\", which has only %zu: it "
                  "is %s",
                  tensor->name, length, offset, header->location, file.size,
                  impostor ? impostor : "truncated");
    }
    if (!reader->wire.failed) {
        take_raw(reader, tensor, (Span){file.next + offset, length}, size);
    }
}

// The repeated field that holds a type's elements. Each element is the low bytes of a number.
static Field element_field(DType dtype) {
    switch (dtype) {
    case TALLOW_FLOAT32:
        return (Field){.number = TENSOR_FLOATS, .type = WIRE_FIXED32};
    case TALLOW_FLOAT64:
        return (Field){.number = TENSOR_DOUBLES, .type = WIRE_FIXED64};
    case TALLOW_INT64:
        return (Field){.number = TENSOR_INT64S, .type = WIRE_VARINT};
    case TALLOW_UINT32:
    case TALLOW_UINT64:
        return (Field){.number = TENSOR_UINT64S, .type = WIRE_VARINT};
    default:
        return (Field){.number = TENSOR_INT32S, .type = WIRE_VARINT};
    }
}

static void take_repeated(Reader *reader, OnnxTensor *tensor, Span message, size_t size) {
    Field wanted = element_field(tensor->dtype);
    size_t width = dtype_size(tensor->dtype);
    // Elements that fill a byte evenly are packed into bytes here too, but float6 ones are not.
    bool is_packed = dtype_bits(tensor->dtype) <= CHAR_BIT / 2;
    size_t needed = is_packed ? packed_size(tensor->dtype, size) : size;
    // A number takes at least a byte of the message, so a false shape cannot ask for more.
    size_t room = needed / width <= message.size ? needed : 0;
    char *bytes = NEW_ARRAY(&reader->model->scratch, char, room);
    size_t found = 0;
    for (Field field; wire_next_field(&reader->wire, &message, &field);) {
        uint64_t bits = 0;
        while (field.number == wanted.number &&
               wire_next_number(&reader->wire, &field, wanted.type, &bits)) {
            if (found < room) {
                bits = tensor->dtype == TALLOW_BOOL ? bits != 0 : bits;
                memcpy(bytes + found, &bits, width);
            }
            found += width;
        }
    }
    if (expect_size(reader, tensor, found, needed)) {
        tensor->blob = is_packed ? unpack_to_blob(reader, tensor->dtype, (uint8_t *)bytes, size)
                                 : copy_to_blob(reader, bytes, size);
    }
}

// The strings are copied into the model's arena, and the blob holds their handles.
static void take_strings(Reader *reader, OnnxTensor *tensor, Span message, size_t size) {
    LIST(const String *) strings = {0};
    for (Field field; wire_next_field(&reader->wire, &message, &field);) {
        if (field.number == TENSOR_STRINGS) {
            Span bytes = wire_bytes(&reader->wire, field);
            LIST_PUSH(&reader->model->scratch, &strings,
                      string_create(reader->arena, bytes.next, bytes.size));
        }
    }
    if ((size_t)strings.count != size / dtype_size(TALLOW_STRING)) {
        fail_tensor(reader, tensor, "does not have as many strings as its shape needs");
    } else {
        tensor->blob = copy_to_blob(reader, size ? (const void *)strings.items : "", size);
    }
}

OnnxTensor read_onnx_tensor(Reader *reader, Span message) {
    Header header = read_header(reader, message);
    OnnxTensor tensor = {.name = header.name};
    size_t size = 0;
    if (!describe_tensor(reader, &tensor, header.type, header.sizes, &size)) {
        return tensor;
    }
    if (tensor.dtype == TALLOW_STRING) {
        take_strings(reader, &tensor, message, size);
    } else if (header.is_external) {
        take_external(reader, &tensor, &header, size);
    } else if (header.raw.size > 0) {
        take_raw(reader, &tensor, header.raw, size);
    } else {
        take_repeated(reader, &tensor, message, size);
    }
    arena_release(&reader->model->scratch);
    return tensor;
}
