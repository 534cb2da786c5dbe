// Reads declared types.
#include "onnx/fields.h"
#include "onnx/reader.h"

static OnnxDimension read_dimension(Reader *reader, Span message) {
    OnnxDimension dimension = {-1, ""};
    for (Field field; wire_next_field(&reader->wire, &message, &field);) {
        if (field.number == DIMENSION_VALUE) {
            dimension.value = max_i64(wire_integer(&reader->wire, field), -1);
        } else if (field.number == DIMENSION_NAME) {
            dimension.name = read_onnx_name(reader, field);
        }
    }
    return dimension;
}

static void read_shape(Reader *reader, Span message, OnnxValueInfo *info) {
    LIST(OnnxDimension) dimensions = {0};
    for (Field field; wire_next_field(&reader->wire, &message, &field);) {
        if (field.number == SHAPE_DIMENSION) {
            LIST_PUSH(reader->arena, &dimensions,
                      read_dimension(reader, wire_bytes(&reader->wire, field)));
        }
    }
    info->rank = dimensions.count;
    info->dimensions = dimensions.items;
}

static void read_tensor_type(Reader *reader, Span message, OnnxValueInfo *info) {
    int64_t type = TALLOW_UNDEFINED;
    for (Field field; wire_next_field(&reader->wire, &message, &field);) {
        if (field.number == TENSOR_TYPE_ELEMENT) {
            type = wire_integer(&reader->wire, field);
        } else if (field.number == TENSOR_TYPE_SHAPE) {
            read_shape(reader, wire_bytes(&reader->wire, field), info);
        }
    }
    info->dtype = dtype_is_known(type) ? (DType)type : TALLOW_UNDEFINED;
    if (type != TALLOW_UNDEFINED || info->rank > MAX_RANK) {
        info->unsupported = onnx_unsupported_tensor(reader->arena, type, info->rank);
    }
    if (info->rank > MAX_RANK) {
        info->rank = -1;
    }
}

static void read_wrapped_type(Reader *reader, Span message, OnnxValueInfo *info) {
    for (Field field; wire_next_field(&reader->wire, &message, &field);) {
        if (field.number == WRAPPED_TYPE) {
            read_onnx_type(reader, wire_bytes(&reader->wire, field), info);
        }
    }
}

static void read_map_type(Reader *reader, Span message, OnnxValueInfo *info) {
    info->nesting.key = TALLOW_STRING; // the values' type must find a map around it in any order
    for (Field field; wire_next_field(&reader->wire, &message, &field);) {
        if (field.number == MAP_VALUE_TYPE) {
            read_onnx_type(reader, wire_bytes(&reader->wire, field), info);
        } else if (field.number == MAP_KEY_TYPE) {
            int64_t key = wire_integer(&reader->wire, field);
            if (dtype_is_known(key)) {
                info->nesting.key = (DType)key;
            } else {
                info->unsupported = "a map with keys of an unknown type";
            }
        }
    }
}

// Containers nest in one order only, which also bounds the recursion.
static void read_container_type(Reader *reader, Field field, OnnxValueInfo *info) {
    Span message = wire_bytes(&reader->wire, field);
    Nesting *nesting = &info->nesting;
    if (field.number == TYPE_OPTIONAL && nesting_is_plain(*nesting)) {
        nesting->optional = true;
        read_wrapped_type(reader, message, info);
    } else if (field.number == TYPE_SEQUENCE && !nesting->sequence && !nesting->key) {
        nesting->sequence = true;
        read_wrapped_type(reader, message, info);
    } else if (field.number == TYPE_MAP && !nesting->key) {
        read_map_type(reader, message, info);
    } else {
        info->unsupported = "a nest of containers deeper than an optional sequence of maps";
    }
    if (!info->dtype && !info->unsupported) {
        info->unsupported = "a container without an element type";
    }
}

void read_onnx_type(Reader *reader, Span message, OnnxValueInfo *info) {
    for (Field field; wire_next_field(&reader->wire, &message, &field);) {
        if (field.number == TYPE_TENSOR) {
            read_tensor_type(reader, wire_bytes(&reader->wire, field), info);
        } else if (field.number == TYPE_SPARSE) {
            info->unsupported = "a sparse tensor";
        } else if (field.number == TYPE_SEQUENCE || field.number == TYPE_MAP ||
                   field.number == TYPE_OPTIONAL) {
            read_container_type(reader, field, info);
        }
    }
}
