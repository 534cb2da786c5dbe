// Changes to a node's attributes, inputs and outputs, guided by its operator's schema.
#include <string.h>

#include "base/text.h"
#include "mutate.h"

// Modes that several operators share, and some equations, names and patterns.
static const char *const WORDS[] = {
    "",        "SAME_UPPER", "SAME_LOWER", "VALID",      "linear",        "cubic",
    "nearest", "reflect",    "edge",       "wrap",       "max",           "min",
    "add",     "mul",        "mean",       "sum",        "none",          "reverse",
    "Relu",    "Affine",     "ceil",       "not_larger", "align_corners", "tf_crop_and_resize",
    "ii->i",   "...i,...j",  "ij,jk->ki",  "(a*)*b",     "bidirectional", "SOFTMAX",
    "LEAF",    "BRANCH_LEQ", "RBF",        "border",     "reflection",    "asymmetric",
};

static const Schema *schema_of(Mutator *m, const Part *node) {
    const char *domain = text_of(node, NODE_DOMAIN);
    int64_t version = schema_last_opset(domain);
    Parts opsets = fields_of(m->model, MODEL_OPSET);
    for (int i = 0; i < opsets.count; i++) {
        if (strcmp(text_of(opsets.items[i], OPSET_DOMAIN), domain) == 0) {
            version = (int64_t)field_of(opsets.items[i], OPSET_VERSION, WIRE_VARINT)->bits;
        }
    }
    const char *separator = domain[0] != '\0' ? DOMAIN_SEPARATOR : "";
    return schema_find(text_format(&m->arena, "%s%s%s", domain, separator, text_of(node, NODE_OP)),
                       version);
}

void change_opset(Mutator *m, Part *opset) {
    int last = schema_last_opset(text_of(opset, OPSET_DOMAIN));
    field_of(opset, OPSET_VERSION, WIRE_VARINT)->bits = (uint64_t)choose(m, last + 1) + 1;
}

// ---- Attributes ----

// The field that holds each kind of value, or one item of a list.
static const Field VALUES[] = {
    [ONNX_ATTRIBUTE_FLOAT] = {.number = ATTRIBUTE_FLOAT, .type = WIRE_FIXED32},
    [ONNX_ATTRIBUTE_INT] = {.number = ATTRIBUTE_INT, .type = WIRE_VARINT},
    [ONNX_ATTRIBUTE_STRING] = {.number = ATTRIBUTE_STRING, .type = WIRE_BYTES},
    [ONNX_ATTRIBUTE_FLOATS] = {.number = ATTRIBUTE_FLOATS, .type = WIRE_FIXED32},
    [ONNX_ATTRIBUTE_INTS] = {.number = ATTRIBUTE_INTS, .type = WIRE_VARINT},
    [ONNX_ATTRIBUTE_STRINGS] = {.number = ATTRIBUTE_STRINGS, .type = WIRE_BYTES},
};

Part *add_attribute(Part *node, const char *name, OnnxAttributeKind kind) {
    Part *attribute = add_field(node, NODE_ATTRIBUTE, WIRE_BYTES);
    add_text(attribute, ATTRIBUTE_NAME, name);
    add_integer(attribute, ATTRIBUTE_KIND, kind);
    return attribute;
}

static void change_value(Mutator *m, Part *value) {
    if (value->type == WIRE_VARINT) {
        value->bits = (uint64_t)new_integer(m, (int64_t)value->bits);
    } else if (value->type == WIRE_FIXED32) {
        float number = (float)new_real(m, wire_float_from_bits(value->bits));
        memcpy(&value->bits, &number, sizeof number);
    } else if (value->size > 0 && one_in(m, 2)) {
        set_bytes(value, value->bytes,
                  LLVMFuzzerMutate((uint8_t *)value->bytes, value->size, value->size + 1));
    } else {
        set_text(value, PICK(m, WORDS));
    }
}

static void change_list(Mutator *m, Part *attribute, Field field) {
    static const int LENGTHS[] = {1, 1, 2, 2, 3, 4, 6, MAX_RANK + 1};
    Parts items = fields_of(attribute, field.number);
    Part *item = any_of(m, items);
    if (!item || one_in(m, 8)) {
        for (int count = item ? 1 : PICK(m, LENGTHS); count > 0; count--) {
            add_field(attribute, field.number, field.type)->bits = (uint64_t)choose(m, 2) + 1;
        }
    } else if (one_in(m, 8)) {
        remove_part(item);
    } else {
        change_value(m, item);
        for (int i = one_in(m, 4) ? 0 : items.count; i < items.count; i++) {
            *items.items[i] = *item;
        }
    }
}

void change_attribute(Mutator *m, Part *attribute) {
    uint64_t kind = field_of(attribute, ATTRIBUTE_KIND, WIRE_VARINT)->bits;
    if (kind >= COUNT_OF(VALUES) || VALUES[kind].number == 0) {
        return;
    }
    if (kind >= ONNX_ATTRIBUTE_FLOATS) {
        change_list(m, attribute, VALUES[kind]);
    } else {
        change_value(m, field_of(attribute, VALUES[kind].number, VALUES[kind].type));
    }
}

void give_attribute(Mutator *m, Part *node) {
    const Schema *schema = schema_of(m, node);
    if (!schema || schema->attribute_count == 0) {
        insert_node(m, node);
        return;
    }
    const AttributeSchema *wanted = &schema->attributes[choose(m, schema->attribute_count)];
    Parts given = fields_of(node, NODE_ATTRIBUTE);
    for (int i = 0; i < given.count; i++) {
        if (strcmp(text_of(given.items[i], ATTRIBUTE_NAME), wanted->name) == 0) {
            change_attribute(m, given.items[i]);
            return;
        }
    }
    change_attribute(m, add_attribute(node, wanted->name, wanted->kind));
}

// ---- Inputs and outputs ----

// Nodes are sorted when they are lowered, so this may make a cycle, which is worth trying too.
const char *any_value(Mutator *m, Part *node) {
    Part *graph = one_in(m, 4) ? field_of(m->model, MODEL_GRAPH, WIRE_BYTES) : node->parent;
    Part *other = any_of(m, parts_of_kind(graph, KIND_NODE));
    uint32_t side = other == node || one_in(m, 2) ? NODE_INPUT : NODE_OUTPUT;
    Part *name = other ? any_of(m, fields_of(other, side)) : NULL;
    return name ? name->bytes : "";
}

static const char *new_input(Mutator *m, Part *node, int index) {
    const Schema *schema = schema_of(m, node);
    const InputSchema *input = schema ? schema_input(schema, index) : NULL;
    if (one_in(m, 8)) {
        return "";
    }
    return input && one_in(m, 2) ? add_operand(m, any_dtype(m, input->types)) : any_value(m, node);
}

void give_input(Mutator *m, Part *node) {
    add_text(node, NODE_INPUT, new_input(m, node, fields_of(node, NODE_INPUT).count));
}

void rewire_input(Mutator *m, Part *node) {
    Parts inputs = fields_of(node, NODE_INPUT);
    if (inputs.count > 0) {
        int index = choose(m, inputs.count);
        set_text(inputs.items[index], new_input(m, node, index));
    }
}

void give_output(Mutator *m, Part *node) {
    Part *old = any_of(m, fields_of(node, NODE_OUTPUT));
    const Schema *schema = schema_of(m, node);
    bool has_room = schema && fields_of(node, NODE_OUTPUT).count < schema->max_outputs;
    expose(node, old && !has_room ? old->bytes : add_text(node, NODE_OUTPUT, new_name(m))->bytes);
}
