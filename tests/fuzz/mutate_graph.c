// Changes to a graph's structure: new nodes, subgraphs, functions, and parts of another model.
#include <string.h>

#include "base/text.h"
#include "mutate.h"

// What the builder and the optimizer do most with. A second operand of type 0 is another value.
static const struct {
    const char *op;
    bool is_binary;
    DType operand;
} COMMON[] = {
    {"Shape", false, 0},
    {"Size", false, 0},
    {"ConstantOfShape", false, 0},
    {"NonZero", false, 0},
    {"Transpose", false, 0},
    {"Flatten", false, 0},
    {"Squeeze", false, 0},
    {"Relu", false, 0},
    {"Sigmoid", false, 0},
    {"Neg", false, 0},
    {"Softmax", false, 0},
    {"ReduceMax", false, 0},
    {"SequenceConstruct", false, 0},
    {"Optional", false, 0},
    {"Add", true, 0},
    {"Sub", true, 0},
    {"Mul", true, 0},
    {"Div", true, 0},
    {"Mod", true, 0},
    {"Max", true, 0},
    {"CastLike", true, 0},
    {"MatMul", true, 0},
    {"Concat", true, 0},
    {"Add", true, TALLOW_FLOAT32},
    {"Mul", true, TALLOW_FLOAT32},
    {"Add", true, TALLOW_INT64},
    {"Mul", true, TALLOW_INT64},
    {"Div", true, TALLOW_INT64},
    {"Expand", true, TALLOW_INT64},
    {"Gather", true, TALLOW_INT64},
    {"Unsqueeze", true, TALLOW_INT64},
};

static uint32_t nodes_field(const Part *graph) {
    return graph->kind == KIND_FUNCTION ? FUNCTION_NODE : GRAPH_NODE;
}

static Part *add_node(Part *graph, const char *op) {
    Part *node = add_field(graph, nodes_field(graph), WIRE_BYTES);
    add_text(node, NODE_OP, op);
    return node;
}

static void declare(Part *graph, uint32_t side, const char *name) {
    add_text(add_field(graph, side, WIRE_BYTES), VALUE_NAME, name);
}

void expose(Part *node, const char *value) {
    if (node->parent->kind == KIND_FUNCTION) {
        add_text(node->parent, FUNCTION_OUTPUT, value);
    } else {
        declare(node->parent, GRAPH_OUTPUT, value);
    }
}

// Puts it before one of the node's inputs, or after one of its outputs.
void insert_node(Mutator *m, Part *node) {
    bool is_before = one_in(m, 2);
    Part *edge = any_of(m, fields_of(node, is_before ? NODE_INPUT : NODE_OUTPUT));
    if (!edge) {
        return;
    }
    int row = choose(m, COUNT_OF(COMMON));
    const char *other = any_value(m, node);
    const char *name = new_name(m);
    const char *first = is_before ? edge->bytes : name;
    Part *added = add_node(node->parent, COMMON[row].op);
    add_text(added, NODE_INPUT, is_before && one_in(m, 8) ? other : first);
    add_text(added, NODE_OUTPUT, is_before ? name : edge->bytes);
    set_text(edge, name);
    if (COMMON[row].operand) {
        add_text(added, NODE_INPUT, add_operand(m, COMMON[row].operand));
    } else if (COMMON[row].is_binary) {
        add_text(added, NODE_INPUT, one_in(m, 2) ? first : other);
    }
    if (strcmp(COMMON[row].op, "Concat") == 0) {
        add_integer(add_attribute(added, "axis", ONNX_ATTRIBUTE_INT), ATTRIBUTE_INT,
                    choose(m, 3) - 1);
    }
}

// ---- Subgraphs and functions ----

// Replaces the node by one of `op`, with the same outputs.
static Part *replace_node(Part *node, const char *op) {
    Part *outer = add_node(node->parent, op);
    Parts outputs = fields_of(node, NODE_OUTPUT);
    for (int i = 0; i < outputs.count; i++) {
        add_copy(outer, NODE_OUTPUT, outputs.items[i]);
    }
    remove_part(node);
    return outer;
}

static Part *add_body(Part *node, const char *name) {
    return add_field(add_attribute(node, name, ONNX_ATTRIBUTE_GRAPH), ATTRIBUTE_GRAPH, WIRE_BYTES);
}

// Copies the node into a body, whose outputs its own become.
static Part *copy_into(Mutator *m, Part *body, const Part *node) {
    Part *inner = add_copy(body, nodes_field(body), node);
    Parts outputs = fields_of(inner, NODE_OUTPUT);
    for (int i = 0; i < outputs.count; i++) {
        set_text(outputs.items[i], new_name(m));
        expose(inner, outputs.items[i]->bytes);
    }
    return inner;
}

static const char *add_scalar(Mutator *m, DType dtype, int64_t value) {
    const char *name = new_name(m);
    Part *tensor =
        add_field(field_of(m->model, MODEL_GRAPH, WIRE_BYTES), GRAPH_INITIALIZER, WIRE_BYTES);
    add_text(tensor, TENSOR_NAME, name);
    add_integer(tensor, TENSOR_TYPE, dtype);
    set_bytes(add_field(tensor, TENSOR_RAW, WIRE_BYTES), &value, dtype_size(dtype));
    if (one_in(m, 2)) {
        change_role(m, tensor);
    }
    return name;
}

void wrap_in_if(Mutator *m, Part *node) {
    Part *outer = replace_node(node, "If");
    add_text(outer, NODE_INPUT, add_scalar(m, TALLOW_BOOL, choose(m, 2)));
    copy_into(m, add_body(outer, "then_branch"), node);
    insert_node(m, copy_into(m, add_body(outer, "else_branch"), node));
}

// The node's first input is carried from turn to turn, or else its outputs are stacked.
void wrap_in_loop(Mutator *m, Part *node) {
    Part *outer = replace_node(node, "Loop");
    Part *body = add_body(outer, "body");
    const char *go = new_name(m);
    add_text(outer, NODE_INPUT, add_scalar(m, TALLOW_INT64, choose(m, 4)));
    add_text(outer, NODE_INPUT, "");
    declare(body, GRAPH_INPUT, new_name(m));
    declare(body, GRAPH_INPUT, go);
    declare(body, GRAPH_OUTPUT, go);
    Part *inner = copy_into(m, body, node);
    if (!one_in(m, 3)) {
        Part *carried = field_of(inner, NODE_INPUT, WIRE_BYTES);
        add_copy(outer, NODE_INPUT, carried);
        set_text(carried, new_name(m));
        declare(body, GRAPH_INPUT, carried->bytes);
    }
}

static void import_opsets(Part *into, uint32_t number, const Part *model) {
    Parts opsets = fields_of(model, MODEL_OPSET);
    for (int i = 0; i < opsets.count; i++) {
        const char *domain = text_of(opsets.items[i], OPSET_DOMAIN);
        Parts known = fields_of(into, number);
        bool is_new = true;
        for (int k = 0; k < known.count; k++) {
            is_new = is_new && strcmp(text_of(known.items[k], OPSET_DOMAIN), domain) != 0;
        }
        if (is_new) {
            add_copy(into, number, opsets.items[i]);
        }
    }
}

void wrap_in_function(Mutator *m, Part *node) {
    Part *outer = replace_node(node, new_name(m));
    Part *function = add_field(m->model, MODEL_FUNCTION, WIRE_BYTES);
    add_text(function, FUNCTION_NAME, text_of(outer, NODE_OP));
    add_text(function, FUNCTION_DOMAIN, add_text(outer, NODE_DOMAIN, "local")->bytes);
    import_opsets(function, FUNCTION_OPSET, m->model);
    Part *inner = copy_into(m, function, node);
    Parts inputs = fields_of(inner, NODE_INPUT);
    for (int i = 0; i < inputs.count; i++) {
        add_copy(outer, NODE_INPUT, inputs.items[i]);
        set_text(inputs.items[i], add_text(function, FUNCTION_INPUT, new_name(m))->bytes);
    }
    Part *attribute = any_of(m, fields_of(inner, NODE_ATTRIBUTE));
    if (attribute) {
        const char *name = text_of(attribute, ATTRIBUTE_NAME);
        if (one_in(m, 2)) {
            add_copy(function, FUNCTION_DEFAULT, attribute);
        } else {
            add_copy(outer, NODE_ATTRIBUTE, attribute);
            add_text(function, FUNCTION_ATTRIBUTE, name);
        }
        add_text(attribute, ATTRIBUTE_REFERENCE, name);
    }
}

// ---- Parts of another model ----

static void copy_fields(Part *to, const Part *from, uint32_t number) {
    Parts fields = fields_of(from, number);
    for (int i = 0; i < fields.count; i++) {
        add_copy(to, number, fields.items[i]);
    }
}

void take_operator(Mutator *m, Part *node) {
    static const uint32_t TAKEN[] = {NODE_OP, NODE_DOMAIN, NODE_ATTRIBUTE};
    Part *other = any_of(m, parts_of_kind(m->donor, KIND_NODE));
    for (int i = 0; other && i < COUNT_OF(TAKEN); i++) {
        remove_fields(node, TAKEN[i]);
        copy_fields(node, other, TAKEN[i]);
    }
}

static bool names_a_value(const Part *leaf) {
    Kind kind = leaf->parent->kind;
    return leaf->size > 0 &&
           ((kind == KIND_NODE && (leaf->number == NODE_INPUT || leaf->number == NODE_OUTPUT)) ||
            (kind == KIND_VALUE && leaf->number == VALUE_NAME) ||
            (kind == KIND_TENSOR && leaf->number == TENSOR_NAME));
}

// Adds the whole donor to the main graph, with one of its nodes reading this node's output.
void splice_donor(Mutator *m, Part *node) {
    enum { MOST_NODES = 12 };
    static const uint32_t TAKEN[] = {GRAPH_NODE, GRAPH_INITIALIZER, GRAPH_INPUT, GRAPH_OUTPUT};
    Part *graph = field_of(m->model, MODEL_GRAPH, WIRE_BYTES);
    Part *other = field_of(m->donor, MODEL_GRAPH, WIRE_BYTES);
    Part *reader = any_of(m, fields_of(other, GRAPH_NODE));
    Part *output = any_of(m, fields_of(node, NODE_OUTPUT));
    if (!reader || !output || parts_of_kind(m->model, KIND_NODE).count > MOST_NODES) {
        return;
    }
    char suffix = (char)('a' + choose(m, 'z' - 'a'));
    Parts leaves = parts_of_kind(m->donor, KIND_LEAF);
    for (int i = 0; i < leaves.count; i++) {
        Part *leaf = leaves.items[i];
        if (names_a_value(leaf) && leaf->parent->parent->kind != KIND_FUNCTION) {
            set_text(leaf, text_format(&m->arena, "%s%c", leaf->bytes, suffix));
        }
    }
    Part *input = one_in(m, 3) ? any_of(m, fields_of(reader, NODE_INPUT)) : NULL;
    set_text(input ? input : field_of(reader, NODE_INPUT, WIRE_BYTES), output->bytes);
    // A value that is an output is not fused with its reader.
    if (one_in(m, 2)) {
        remove_fields(graph, GRAPH_OUTPUT);
    }
    for (int i = 0; i < COUNT_OF(TAKEN); i++) {
        copy_fields(graph, other, TAKEN[i]);
    }
    copy_fields(m->model, m->donor, MODEL_FEED);
    copy_fields(m->model, m->donor, MODEL_FUNCTION);
    import_opsets(m->model, MODEL_OPSET, m->donor);
}
