// Adds nodes to a graph, unless a constant or an existing node can stand for them.
#include <string.h>

#include "ir/internal.h"

// Bounds the cost of merging lists of origins. A profile has no use for more names than this.
enum { MAX_ORIGINS = 64 };

void attributes_clear(Attributes *attributes) {
    memset(attributes, 0, sizeof *attributes);
}

// ---- Origins ----

static void add_origin(Ir *ir, Node *node, const Origin *origin) {
    for (int i = 0; i < node->origins.count; i++) {
        if (node->origins.items[i] == origin) {
            return;
        }
    }
    if (origin && node->origins.count < MAX_ORIGINS) {
        LIST_PUSH(ir->arena, &node->origins, origin);
    }
}

static void merge_origins(Ir *ir, Node *node, const Node *absorbed) {
    for (int i = 0; i < absorbed->origins.count && node->origins.count < MAX_ORIGINS; i++) {
        add_origin(ir, node, absorbed->origins.items[i]);
    }
}

static bool is_source(const Node *node) {
    return node->primitive == PRIMITIVE_INPUT || node->primitive == PRIMITIVE_CONST;
}

void ir_add_origins(Ir *ir, Value x, const Node *absorbed) {
    if (x->node && !is_source(x->node)) {
        merge_origins(ir, x->node, absorbed);
    }
}

// ---- Drafts ----

void ir_define(Ir *ir, Node *node, Definition definition) {
    if (!node) {
        return;
    }
    LIST_PUSH(ir->arena, &node->definitions, definition);
    if (!definition.is_element) {
        node->outputs[definition.output].defined_axes |= 1U << definition.position;
    }
}

static void define_unknown_sizes(Ir *ir, Node *node, ValueInfo *output) {
    for (int axis = 0; axis < output->shape.rank; axis++) {
        if (!output->shape.sizes[axis]) {
            Sym size = ir_new_symbol(ir, SYMBOL_DATA_SIZE, "size");
            output->shape.sizes[axis] = size;
            ir_define(ir, node, (Definition){size, .output = output->index, .position = axis});
        }
    }
}

// A node that is in no graph yet, with its outputs still to be described.
static Node *draft_node(Ir *ir, const NodeSpec *spec) {
    Node *node = NEW(ir->arena, Node);
    node->primitive = spec->primitive;
    node->input_count = spec->input_count;
    node->output_count = spec->output_count;
    node->param_count = spec->param_count;
    node->inputs = arena_copy(ir->arena, spec->inputs, (size_t)spec->input_count * sizeof(Value));
    node->params = arena_copy(ir->arena, spec->params, (size_t)spec->param_count * sizeof(Sym));
    node->outputs = NEW_ARRAY(ir->arena, ValueInfo, spec->output_count);
    if (spec->attributes) {
        memcpy(&node->attributes, spec->attributes, sizeof node->attributes);
    }
    return node;
}

// Whatever the symbols are, the constant sizes alone must fit in memory.
static void require_possible_shape(Ir *ir, const ValueInfo *output) {
    int64_t sizes[MAX_RANK];
    for (int axis = 0; axis < output->shape.rank; axis++) {
        sizes[axis] = 1;
        (void)sym_is_constant(output->shape.sizes[axis], &sizes[axis]);
    }
    size_t bytes = 0;
    if (!array_byte_size(output->dtype, output->shape.rank, sizes, &bytes)) {
        Text type = {.arena = ir->arena};
        type_print(&type, output->dtype, &output->shape);
        ir_fail(ir, "a result has a negative size or is too large: %s", text_string(&type));
    }
}

// ---- Sharing ----

// Whether a node's outputs follow from its description alone.
static bool is_pure(const Node *node) {
    switch (node->primitive) {
    case PRIMITIVE_INPUT:
    case PRIMITIVE_RANDOM:
    case PRIMITIVE_READ:
    case PRIMITIVE_IF:
    case PRIMITIVE_LOOP:
        return false;
    default:
        return node->definitions.count == 0;
    }
}

static uint64_t hash_node(const Node *node) {
    const ValueInfo *output = &node->outputs[0];
    const uint64_t parts[] = {
        node->primitive,
        (uint64_t)node->output_count,
        output->dtype,
        hash_bytes(output->shape.sizes, (size_t)output->shape.rank * sizeof(Sym)),
        hash_bytes(node->inputs, (size_t)node->input_count * sizeof(Value)),
        hash_bytes(node->params, (size_t)node->param_count * sizeof(Sym)),
        hash_bytes(&node->attributes, sizeof node->attributes),
    };
    return hash_bytes(parts, sizeof parts);
}

static bool same_bytes(const void *a, const void *b, int count, size_t size) {
    return memcmp(a, b, (size_t)count * size) == 0;
}

static bool compute_the_same(const Node *a, const Node *b) {
    if (a->primitive != b->primitive || a->input_count != b->input_count ||
        a->param_count != b->param_count || a->output_count != b->output_count) {
        return false;
    }
    for (int i = 0; i < a->output_count; i++) {
        if (a->outputs[i].dtype != b->outputs[i].dtype ||
            !shape_equal(&a->outputs[i].shape, &b->outputs[i].shape)) {
            return false;
        }
    }
    return same_bytes(a->inputs, b->inputs, a->input_count, sizeof(Value)) &&
           same_bytes(a->params, b->params, a->param_count, sizeof(Sym)) &&
           same_bytes(&a->attributes, &b->attributes, 1, sizeof(Attributes));
}

// An earlier node that computes the same; else the draft, which later ones may then share.
static Node *find_twin(Ir *ir, Node *draft) {
    if (!ir->settings.shares_nodes || !is_pure(draft) || draft->output_count == 0) {
        return draft;
    }
    uint64_t hash = hash_node(draft);
    void **place = table_place(ir->arena, &ir->scope->nodes, &hash, sizeof hash);
    if (!*place || !compute_the_same(*place, draft)) {
        *place = draft;
    }
    return *place;
}

// ---- Adding ----

static void append_node(Ir *ir, Node *node) {
    Graph *graph = ir->graph;
    node->id = graph->nodes.count;
    LIST_PUSH(ir->arena, &graph->nodes, node);
    for (int i = 0; i < node->output_count; i++) {
        node->outputs[i].id = graph->value_count++;
    }
    if (node->primitive == PRIMITIVE_INPUT) {
        node->attributes.input = graph->inputs.count;
        LIST_PUSH(ir->arena, &graph->inputs, &node->outputs[0]);
    }
}

static void place_node(Ir *ir, Node *draft, Value *outputs) {
    Node *node = find_twin(ir, draft);
    if (node == draft) {
        append_node(ir, node);
    } else if (!is_source(node)) {
        merge_origins(ir, node, draft);
    }
    for (int i = 0; i < node->output_count; i++) {
        outputs[i] = &node->outputs[i];
    }
}

// What follows from elements is left to kernels: as a DIMS node, it would have to be bound again
// whenever the data changed.
static bool fold_shape(Ir *ir, const Node *draft, Value *outputs) {
    if (!ir->settings.folds_shapes || !is_pure(draft) || draft->input_count == 0 ||
        draft->output_count != 1 || !draft->outputs[0].contents) {
        return false;
    }
    Value output = &draft->outputs[0];
    int64_t count = 0;
    (void)sym_is_constant(shape_count(ir->syms, &output->shape), &count);
    for (int i = 0; i < count; i++) {
        if (sym_depends_on_elements(output->contents[i])) {
            return false;
        }
    }
    outputs[0] = ir_dims(ir, output->dtype, &output->shape, output->contents);
    return true;
}

void ir_poison_all(const Ir *ir, Value *outputs, int count) {
    for (int i = 0; i < count; i++) {
        outputs[i] = ir->poison;
    }
}

static void add_draft(Ir *ir, Node *draft, Value *outputs) {
    arena_checkpoint();
    if (is_pure(draft) && ir_fold(ir, draft, outputs)) {
        return;
    }
    ir_track_contents(ir, draft);
    if (ir->stopped) {
        ir_poison_all(ir, outputs, draft->output_count);
    } else if (!fold_shape(ir, draft, outputs)) {
        place_node(ir, draft, outputs);
    }
}

void ir_add_node(Ir *ir, const NodeSpec *spec, Value *outputs) {
    if (ir_halts(ir, spec->inputs, spec->input_count)) {
        ir_poison_all(ir, outputs, spec->output_count);
        return;
    }
    Node *draft = draft_node(ir, spec);
    add_origin(ir, draft, ir->origin);
    for (int i = 0; i < spec->output_count; i++) {
        const OutputType *type = &spec->outputs[i];
        ValueInfo *output = &draft->outputs[i];
        *output =
            (ValueInfo){.node = draft, .index = i, .dtype = type->dtype, .shape = type->shape};
        define_unknown_sizes(ir, draft, output);
        require_possible_shape(ir, output);
    }
    if (ir->stopped) {
        ir_poison_all(ir, outputs, spec->output_count);
    } else {
        add_draft(ir, draft, outputs);
    }
}

Value ir_add_single(Ir *ir, NodeSpec spec, DType dtype, const Shape *shape) {
    OutputType type = {dtype, *shape};
    spec.outputs = &type;
    spec.output_count = 1;
    Value output = ir->poison;
    ir_add_node(ir, &spec, &output);
    return output;
}

static Value copy_view(Ir *ir, const Node *view, Value source) {
    Layout layout = view_layout(view);
    const Origin *origin = ir->origin;
    ir->origin = node_origin(view);
    Value copy = ir_view(ir, source, &layout);
    ir->origin = origin;
    if (copy->node && copy->node->primitive == PRIMITIVE_VIEW) {
        merge_origins(ir, copy->node, view);
    }
    return copy;
}

void ir_copy_node(Ir *ir, const Node *node, const Value *inputs, const Attributes *attributes,
                  Value *outputs) {
    if (ir_halts(ir, inputs, node->input_count)) {
        ir_poison_all(ir, outputs, node->output_count);
        return;
    }
    if (node->primitive == PRIMITIVE_VIEW) {
        outputs[0] = copy_view(ir, node, inputs[0]);
        return;
    }
    NodeSpec spec = {.primitive = node->primitive,
                     .inputs = inputs,
                     .input_count = node->input_count,
                     .params = node->params,
                     .param_count = node->param_count,
                     .output_count = node->output_count,
                     .attributes = attributes ? attributes : &node->attributes};
    Node *draft = draft_node(ir, &spec);
    merge_origins(ir, draft, node);
    for (int i = 0; i < node->definitions.count; i++) {
        ir_define(ir, draft, node->definitions.items[i]);
    }
    for (int i = 0; i < node->output_count; i++) {
        draft->outputs[i] = node->outputs[i];
        draft->outputs[i].node = draft;
    }
    add_draft(ir, draft, outputs);
}
