// Reads the messages that give a model its structure.
#include <string.h>

#include "onnx/fields.h"
#include "onnx/reader.h"

static void read_graph(Reader *reader, Span message, OnnxGraph *graph);

const char *read_onnx_name(Reader *reader, Field field) {
    const char *name = wire_string(&reader->wire, field, reader->arena);
    if (strlen(name) != field.payload.size) {
        wire_fail(&reader->wire, TALLOW_ERROR_MODEL,
                  "not a valid ONNX %s: the name that starts \"%s\" holds a zero byte",
                  reader->wire.subject, name);
    }
    return name;
}

static const char *read_domain(Reader *reader, Field field) {
    const char *domain = read_onnx_name(reader, field);
    return strcmp(domain, "ai.onnx") == 0 ? "" : domain;
}

// ---- Declared values ----

static OnnxValueInfo read_value_info(Reader *reader, Span message) {
    OnnxValueInfo info = {.name = "", .rank = -1};
    for (Field field; wire_next_field(&reader->wire, &message, &field);) {
        if (field.number == VALUE_NAME) {
            info.name = read_onnx_name(reader, field);
        } else if (field.number == VALUE_TYPE) {
            read_onnx_type(reader, wire_bytes(&reader->wire, field), &info);
        }
    }
    return info;
}

// ---- Nodes ----

static const char *read_attribute_string(Reader *reader, Field field, OnnxAttribute *attribute) {
    const char *string = wire_string(&reader->wire, field, reader->arena);
    attribute->is_cut |= strlen(string) != field.payload.size;
    return string;
}

// Returns the kind of value that the field held, if any.
static OnnxAttributeKind read_attribute_value(Reader *reader, Field field, OnnxAttribute *into) {
    Wire *wire = &reader->wire;
    uint64_t bits = 0;
    switch (field.number) {
    case ATTRIBUTE_FLOAT:
        into->number = wire_float(wire, field);
        return ONNX_ATTRIBUTE_FLOAT;
    case ATTRIBUTE_INT:
        into->integer = wire_integer(wire, field);
        return ONNX_ATTRIBUTE_INT;
    case ATTRIBUTE_STRING:
        into->string = read_attribute_string(reader, field, into);
        return ONNX_ATTRIBUTE_STRING;
    case ATTRIBUTE_TENSOR:
    case ATTRIBUTE_SPARSE_TENSOR: {
        Span message = wire_bytes(wire, field);
        OnnxTensor tensor = field.number == ATTRIBUTE_TENSOR
                                ? read_onnx_tensor(reader, message)
                                : read_onnx_sparse_tensor(reader, message);
        into->tensor = arena_copy(reader->arena, &tensor, sizeof tensor);
        return ONNX_ATTRIBUTE_TENSOR;
    }
    case ATTRIBUTE_GRAPH: {
        OnnxGraph *graph = NEW(reader->arena, OnnxGraph);
        read_graph(reader, wire_bytes(wire, field), graph);
        into->graph = graph;
        return ONNX_ATTRIBUTE_GRAPH;
    }
    case ATTRIBUTE_TYPE: {
        OnnxValueInfo type = {.name = "", .rank = -1};
        read_onnx_type(reader, wire_bytes(wire, field), &type);
        into->type = arena_copy(reader->arena, &type, sizeof type);
        return ONNX_ATTRIBUTE_OTHER;
    }
    case ATTRIBUTE_FLOATS:
        while (wire_next_number(wire, &field, WIRE_FIXED32, &bits)) {
            LIST_PUSH(reader->arena, &into->numbers, wire_float_from_bits(bits));
        }
        return ONNX_ATTRIBUTE_FLOATS;
    case ATTRIBUTE_INTS:
        while (wire_next_number(wire, &field, WIRE_VARINT, &bits)) {
            LIST_PUSH(reader->arena, &into->integers, (int64_t)bits);
        }
        return ONNX_ATTRIBUTE_INTS;
    case ATTRIBUTE_STRINGS:
        LIST_PUSH(reader->arena, &into->strings, read_attribute_string(reader, field, into));
        return ONNX_ATTRIBUTE_STRINGS;
    default:
        return ONNX_ATTRIBUTE_NONE;
    }
}

// Old files state no kind; a zero or an empty list may have no value.
static OnnxAttributeKind settle_kind(const OnnxAttribute *attribute, int64_t stated,
                                     OnnxAttributeKind found) {
    if (attribute->graph) {
        return ONNX_ATTRIBUTE_GRAPH;
    }
    if (attribute->tensor) {
        return ONNX_ATTRIBUTE_TENSOR;
    }
    if (stated == ONNX_ATTRIBUTE_NONE) {
        return found;
    }
    bool lacks_message = stated == ONNX_ATTRIBUTE_TENSOR || stated == ONNX_ATTRIBUTE_GRAPH;
    if (lacks_message || stated < 0 || stated > ONNX_ATTRIBUTE_STRINGS) {
        return ONNX_ATTRIBUTE_OTHER;
    }
    return (OnnxAttributeKind)stated;
}

static OnnxAttribute read_attribute(Reader *reader, Span message) {
    OnnxAttribute attribute = {.name = "", .string = ""};
    int64_t stated = ONNX_ATTRIBUTE_NONE;
    OnnxAttributeKind found = ONNX_ATTRIBUTE_NONE;
    for (Field field; wire_next_field(&reader->wire, &message, &field);) {
        if (field.number == ATTRIBUTE_NAME) {
            attribute.name = read_onnx_name(reader, field);
        } else if (field.number == ATTRIBUTE_REFERENCE) {
            const char *reference = read_onnx_name(reader, field);
            attribute.reference = reference[0] != '\0' ? reference : NULL;
        } else if (field.number == ATTRIBUTE_KIND) {
            stated = wire_integer(&reader->wire, field);
        } else {
            OnnxAttributeKind kind = read_attribute_value(reader, field, &attribute);
            found = kind == ONNX_ATTRIBUTE_NONE ? found : kind;
        }
    }
    attribute.kind = settle_kind(&attribute, stated, found);
    return attribute;
}

static OnnxNode read_node(Reader *reader, Span message) {
    OnnxNode node = {.name = "", .op = "", .domain = "", .overload = ""};
    node.number = ++reader->node_count;
    if (node.number > ONNX_MAX_NODES) {
        wire_fail(&reader->wire, TALLOW_ERROR_UNSUPPORTED,
                  "models of more than %d nodes are not supported", ONNX_MAX_NODES);
    }
    for (Field field; wire_next_field(&reader->wire, &message, &field);) {
        switch (field.number) {
        case NODE_INPUT:
            LIST_PUSH(reader->arena, &node.inputs, read_onnx_name(reader, field));
            break;
        case NODE_OUTPUT:
            LIST_PUSH(reader->arena, &node.outputs, read_onnx_name(reader, field));
            break;
        case NODE_NAME:
            node.name = read_onnx_name(reader, field);
            break;
        case NODE_OP:
            node.op = read_onnx_name(reader, field);
            break;
        case NODE_DOMAIN:
            node.domain = read_domain(reader, field);
            break;
        case NODE_OVERLOAD:
            node.overload = read_onnx_name(reader, field);
            break;
        case NODE_ATTRIBUTE:
            LIST_PUSH(reader->arena, &node.attributes,
                      read_attribute(reader, wire_bytes(&reader->wire, field)));
            break;
        default:
            break;
        }
    }
    onnx_find_captures(reader, &node);
    return node;
}

// ---- Graphs ----

static void mark_initialized_inputs(Reader *reader, OnnxGraph *graph) {
    Table names = {0};
    for (int i = 0; i < graph->initializers.count; i++) {
        OnnxTensor *tensor = &graph->initializers.items[i];
        *table_place_name(&reader->model->scratch, &names, tensor->name) = tensor;
    }
    for (int i = 0; i < graph->inputs.count; i++) {
        OnnxValueInfo *input = &graph->inputs.items[i];
        input->has_initializer = table_find_name(&names, input->name) != NULL;
    }
    arena_release(&reader->model->scratch);
}

static void read_graph(Reader *reader, Span message, OnnxGraph *graph) {
    Wire *wire = &reader->wire;
    Arena *arena = reader->arena;
    if (++reader->depth > ONNX_MAX_NESTING) {
        wire_fail(wire, TALLOW_ERROR_UNSUPPORTED,
                  "graphs nested more than %d deep are not supported", ONNX_MAX_NESTING);
    }
    for (Field field; wire_next_field(wire, &message, &field);) {
        switch (field.number) {
        case GRAPH_NODE:
            LIST_PUSH(arena, &graph->nodes, read_node(reader, wire_bytes(wire, field)));
            break;
        case GRAPH_NAME:
            graph->name = wire_string(wire, field, arena);
            break;
        case GRAPH_DESCRIPTION:
            graph->description = wire_string(wire, field, arena);
            break;
        case GRAPH_INITIALIZER:
            LIST_PUSH(arena, &graph->initializers,
                      read_onnx_tensor(reader, wire_bytes(wire, field)));
            break;
        case GRAPH_SPARSE_INITIALIZER:
            LIST_PUSH(arena, &graph->initializers,
                      read_onnx_sparse_tensor(reader, wire_bytes(wire, field)));
            break;
        case GRAPH_INPUT:
            LIST_PUSH(arena, &graph->inputs, read_value_info(reader, wire_bytes(wire, field)));
            break;
        case GRAPH_OUTPUT:
            LIST_PUSH(arena, &graph->outputs, read_value_info(reader, wire_bytes(wire, field)));
            break;
        default:
            break;
        }
    }
    reader->depth--;
    mark_initialized_inputs(reader, graph);
}

static OnnxOpset read_opset(Reader *reader, Span message) {
    OnnxOpset opset = {.domain = ""};
    for (Field field; wire_next_field(&reader->wire, &message, &field);) {
        if (field.number == OPSET_DOMAIN) {
            opset.domain = read_domain(reader, field);
        } else if (field.number == OPSET_VERSION) {
            opset.version = wire_integer(&reader->wire, field);
        }
    }
    return opset;
}

static OnnxValueInfo read_parameter(Reader *reader, Field field) {
    return (OnnxValueInfo){.name = read_onnx_name(reader, field), .rank = -1};
}

static OnnxFunction read_function(Reader *reader, Span message) {
    Wire *wire = &reader->wire;
    Arena *arena = reader->arena;
    OnnxFunction function = {.name = "", .domain = "", .overload = ""};
    for (Field field; wire_next_field(wire, &message, &field);) {
        switch (field.number) {
        case FUNCTION_NAME:
            function.name = read_onnx_name(reader, field);
            break;
        case FUNCTION_DOMAIN:
            function.domain = read_domain(reader, field);
            break;
        case FUNCTION_OVERLOAD:
            function.overload = read_onnx_name(reader, field);
            break;
        case FUNCTION_INPUT:
            LIST_PUSH(arena, &function.body.inputs, read_parameter(reader, field));
            break;
        case FUNCTION_OUTPUT:
            LIST_PUSH(arena, &function.body.outputs, read_parameter(reader, field));
            break;
        case FUNCTION_NODE:
            LIST_PUSH(arena, &function.body.nodes, read_node(reader, wire_bytes(wire, field)));
            break;
        case FUNCTION_ATTRIBUTE:
            LIST_PUSH(arena, &function.attributes, read_onnx_name(reader, field));
            break;
        case FUNCTION_DEFAULT:
            LIST_PUSH(arena, &function.defaults, read_attribute(reader, wire_bytes(wire, field)));
            break;
        case FUNCTION_OPSET:
            LIST_PUSH(arena, &function.opsets, read_opset(reader, wire_bytes(wire, field)));
            break;
        default:
            break;
        }
    }
    return function;
}

static tallow_property read_property(Reader *reader, Span message) {
    tallow_property property = {.key = "", .value = ""};
    for (Field field; wire_next_field(&reader->wire, &message, &field);) {
        if (field.number == PROPERTY_KEY) {
            property.key = wire_string(&reader->wire, field, reader->arena);
        } else if (field.number == PROPERTY_VALUE) {
            property.value = wire_string(&reader->wire, field, reader->arena);
        }
    }
    return property;
}

// Reads a field of the model, if it is one that only describes it.
static void read_metadata(Reader *reader, Field field) {
    Wire *wire = &reader->wire;
    OnnxModel *model = reader->model;
    switch (field.number) {
    case MODEL_PRODUCER:
        model->producer = wire_string(wire, field, reader->arena);
        break;
    case MODEL_DOMAIN:
        model->domain = wire_string(wire, field, reader->arena);
        break;
    case MODEL_VERSION:
        model->version = wire_integer(wire, field);
        break;
    case MODEL_DESCRIPTION:
        model->description = wire_string(wire, field, reader->arena);
        break;
    case MODEL_PROPERTY:
        LIST_PUSH(reader->arena, &model->properties,
                  read_property(reader, wire_bytes(wire, field)));
        break;
    default:
        break;
    }
}

void read_onnx_model(Reader *reader, Span message) {
    Wire *wire = &reader->wire;
    OnnxModel *model = reader->model;
    model->version = -1;
    bool has_graph = false;
    for (Field field; wire_next_field(wire, &message, &field);) {
        if (field.number == MODEL_GRAPH && has_graph) {
            wire_fail(wire, TALLOW_ERROR_MODEL, "not a valid ONNX model: it has two main graphs");
        } else if (field.number == MODEL_GRAPH) {
            has_graph = true;
            read_graph(reader, wire_bytes(wire, field), &model->graph);
        } else if (field.number == MODEL_OPSET) {
            LIST_PUSH(reader->arena, &model->opsets, read_opset(reader, wire_bytes(wire, field)));
        } else if (field.number == MODEL_FUNCTION) {
            LIST_PUSH(reader->arena, &model->functions,
                      read_function(reader, wire_bytes(wire, field)));
        } else {
            read_metadata(reader, field);
        }
    }
    if (!has_graph || model->opsets.count == 0) {
        wire_fail(wire, TALLOW_ERROR_MODEL,
                  "not a valid ONNX model: it has no %s in its %zu bytes, and may be truncated",
                  has_graph ? "opset import" : "graph", wire->file.size);
    }
}
