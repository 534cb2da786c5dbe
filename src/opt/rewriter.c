#include "opt/rewriter.h"

#include <string.h>

static bool is_needed(const Node *node, const int *readers) {
    if (node->primitive == PRIMITIVE_INPUT || node->definitions.count > 0) {
        return true;
    }
    for (int i = 0; i < node->output_count; i++) {
        if (readers[node->outputs[i].id] > 0) {
            return true;
        }
    }
    return false;
}

bool *find_live_nodes(Arena *arena, const Graph *graph, int *readers) {
    bool *live = NEW_ARRAY(arena, bool, graph->nodes.count);
    for (int i = 0; i < graph->outputs.count; i++) {
        readers[graph->outputs.items[i]->id]++;
    }
    for (int id = graph->nodes.count - 1; id >= 0; id--) {
        const Node *node = graph->nodes.items[id];
        live[id] = is_needed(node, readers);
        for (int i = 0; live[id] && i < node->input_count; i++) {
            if (node->inputs[i]) {
                readers[node->inputs[i]->id]++;
            }
        }
    }
    return live;
}

Value *rewriter_inputs(const Rewriter *r, const Node *node) {
    Value *inputs = NEW_ARRAY(r->ir->arena, Value, node->input_count);
    for (int i = 0; i < node->input_count; i++) {
        inputs[i] = rewriter_value(r, node->inputs[i]);
    }
    return inputs;
}

static bool is_assumed(const Rewriter *r, Sym truth) {
    int id = sym_id(truth);
    return table_find(&r->assumptions, &id, sizeof id) != NULL;
}

bool rewriter_shapes_agree(const Rewriter *r, const Shape *a, const Shape *b) {
    if (a->rank != b->rank) {
        return false;
    }
    for (int axis = 0; axis < a->rank; axis++) {
        if (a->sizes[axis] != b->sizes[axis] &&
            !is_assumed(r, sym_equal(a->sizes[axis], b->sizes[axis]))) {
            return false;
        }
    }
    return true;
}

bool rewriter_replace(Rewriter *r, const Node *node, Value value) {
    r->values[node->outputs[0].id] = value;
    return true;
}

static Draft draft_of(Ir *ir, const Node *node, Value *inputs) {
    Draft draft = {
        .model = node,
        .inputs = inputs,
        .input_count = node->input_count,
        .params = NEW_ARRAY(ir->arena, Sym, node->param_count),
        .shape = node->outputs[0].shape,
    };
    for (int i = 0; i < node->param_count; i++) {
        draft.params[i] = node->params[i];
    }
    memcpy(&draft.attributes, &node->attributes, sizeof draft.attributes);
    return draft;
}

Draft rewriter_draft(const Rewriter *r, const Node *node) {
    return draft_of(r->ir, node, rewriter_inputs(r, node));
}

Draft draft_again(Ir *ir, const Node *node) {
    size_t size = (size_t)node->input_count * sizeof(Value);
    return draft_of(ir, node, arena_copy(ir->arena, node->inputs, size));
}

Value rewriter_build(Rewriter *r, const Draft *draft) {
    return rewriter_build_as(r, draft, draft->model->primitive, draft->model->outputs[0].dtype);
}

Value rewriter_build_as(Rewriter *r, const Draft *draft, Primitive primitive, DType dtype) {
    const Node *model = draft->model;
    OutputType type = {dtype, draft->shape};
    NodeSpec spec = {
        .primitive = primitive,
        .inputs = draft->inputs,
        .input_count = draft->input_count,
        .params = draft->params,
        .param_count = model->param_count,
        .outputs = &type,
        .output_count = 1,
        .attributes = &draft->attributes,
    };
    Value result = NULL;
    rewriter_set_origin(r, model);
    ir_add_node(r->ir, &spec, &result);
    ir_add_origins(r->ir, result, model);
    return result;
}

void rewriter_set_origin(Rewriter *r, const Node *node) {
    r->ir->origin = node_origin(node);
}

static bool is_arithmetic(Primitive primitive) {
    return primitive == PRIMITIVE_MAP || primitive == PRIMITIVE_REDUCE ||
           primitive == PRIMITIVE_SOFTMAX || primitive == PRIMITIVE_MATMUL;
}

typedef struct Absorption {
    Ir *ir;
    Value fused;
    const Value *operands;
    int count;
    int visits; // that are left, which also bounds the recursion
} Absorption;

static void absorb(Absorption *absorption, Value x) {
    if (!x || !is_arithmetic(x->node->primitive) || absorption->visits == 0) {
        return;
    }
    for (int i = 0; i < absorption->count; i++) {
        if (absorption->operands[i] == x) {
            return;
        }
    }
    absorption->visits--;
    for (int i = 0; i < x->node->input_count; i++) {
        absorb(absorption, x->node->inputs[i]);
    }
    ir_add_origins(absorption->ir, absorption->fused, x->node);
}

void rewriter_absorb(Rewriter *r, Value fused, Value root, const Value *operands, int count) {
    enum { LARGEST_PATTERN = 64 };
    absorb(&(Absorption){r->ir, fused, operands, count, LARGEST_PATTERN}, root);
}

static void rewrite_node(Rewriter *r, const Sweep *sweep, const Node *node) {
    rewriter_set_origin(r, node);
    bool is_offered =
        node->output_count == 1 || (sweep->takes_cells && node->primitive == PRIMITIVE_RECURRENT);
    bool is_replaceable = is_offered && node->definitions.count == 0;
    for (int i = 0; is_replaceable && i < sweep->rule_count; i++) {
        if (sweep->rules[i](r, node)) {
            return;
        }
    }
    // The ids of a node's outputs are consecutive.
    Value *outputs = node->output_count > 0 ? &r->values[node->outputs[0].id] : NULL;
    ir_copy_node(r->ir, node, rewriter_inputs(r, node), NULL, outputs);
}

static void find_last_readers(Rewriter *r) {
    const Graph *graph = r->graph;
    for (int id = 0; id < graph->nodes.count; id++) {
        const Node *node = graph->nodes.items[id];
        for (int i = 0; r->live[id] && i < node->input_count; i++) {
            if (node->inputs[i]) {
                r->last_readers[node->inputs[i]->id] = node;
            }
        }
    }
    for (int i = 0; i < graph->outputs.count; i++) {
        r->last_readers[graph->outputs.items[i]->id] = NULL;
    }
}

static Rewriter rewriter_start(Ir *ir, const Graph *graph) {
    int *readers = NEW_ARRAY(ir->arena, int, graph->value_count);
    Rewriter r = {
        .ir = ir,
        .graph = graph,
        .live = find_live_nodes(ir->arena, graph, readers),
        .readers = readers,
        .last_readers = NEW_ARRAY(ir->arena, const Node *, graph->value_count),
        .values = NEW_ARRAY(ir->arena, Value, graph->value_count),
    };
    find_last_readers(&r);
    for (int i = 0; i < graph->checks.count; i++) {
        Check *check = &graph->checks.items[i];
        int id = sym_id(check->truth);
        // A question is an assumption of the constant 0, which is also what `3 == 4` comes to.
        if (check->is_assumption && !check->is_question) {
            *table_place(ir->arena, &r.assumptions, &id, sizeof id) = check;
        }
    }
    return r;
}

static Graph *rewriter_finish(Rewriter *r) {
    const Graph *graph = r->graph;
    Value *outputs = NEW_ARRAY(r->ir->arena, Value, graph->outputs.count);
    for (int i = 0; i < graph->outputs.count; i++) {
        outputs[i] = rewriter_value(r, graph->outputs.items[i]);
    }
    Graph *rebuilt = ir_end_graph(r->ir, outputs, graph->outputs.count);
    rebuilt->fault = graph->fault;
    rebuilt->earlier = graph;
    rebuilt->successors = r->values;
    return rebuilt;
}

Graph *rewriter_sweep(Ir *ir, Graph *graph, const Sweep *sweep) {
    Rewriter r = rewriter_start(ir, graph);
    if (sweep->planner) {
        r.plan = sweep->planner(&r);
        if (!r.plan) {
            return graph;
        }
    }
    ir_begin_graph(ir);
    ir_copy_checks(ir, graph);
    for (int id = 0; id < graph->nodes.count && !ir->stopped; id++) {
        if (r.live[id]) {
            rewrite_node(&r, sweep, graph->nodes.items[id]);
        }
    }
    Graph *rebuilt = rewriter_finish(&r);
    // A rewrite can prove a fault in a graph that no run gets through. The run will report it.
    if (ir->stopped) {
        ir->stopped = false;
        ir->fault = NULL;
        return graph;
    }
    return rebuilt;
}
