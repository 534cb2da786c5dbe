// The "halves" pass: what follows a half-precision product stays in float32 from node to node.
//
// Products compute in float32 anyway. Rounding each node's result would cost a step of its own, and
// would hide every pattern and epilogue from the later passes. So each such result gets an
// unrounded twin, which its readers use if they can. A cast that the model asks for still rounds,
// and so do its outputs.
#include "ir/layout.h"
#include "opt/match.h"
#include "opt/passes.h"

// By value id in the old graph.
typedef struct Halves {
    bool *follows_product;
    Value *twins; // in the new graph; NULL if there is none
} Halves;

void *halves_plan(const Rewriter *r) {
    const Graph *graph = r->graph;
    Halves *halves = NEW(r->ir->arena, Halves);
    halves->follows_product = NEW_ARRAY(r->ir->arena, bool, graph->value_count);
    bool has_work = false;
    for (int id = 0; id < graph->nodes.count; id++) {
        const Node *node = graph->nodes.items[id];
        bool follows = is_product(node);
        for (int i = 0; i < node->input_count; i++) {
            follows |= node->inputs[i] && halves->follows_product[node->inputs[i]->id];
        }
        for (int i = 0; i < node->output_count; i++) {
            halves->follows_product[node->outputs[i].id] = follows;
        }
        has_work |= follows && r->live[id] && is_own_rounding(node);
    }
    halves->twins = has_work ? NEW_ARRAY(r->ir->arena, Value, graph->value_count) : NULL;
    return has_work ? halves : NULL;
}

static Value twin_of(const Rewriter *r, Value old) {
    return ((const Halves *)r->plan)->twins[old->id];
}

static Value widened(Rewriter *r, Value old) {
    if (!old || !dtype_is_half(old->dtype)) {
        return rewriter_value(r, old);
    }
    return twin_of(r, old) ? twin_of(r, old) : ir_widen(r->ir, rewriter_value(r, old));
}

static int count_twins(const Rewriter *r, const Node *node) {
    int count = 0;
    for (int i = 0; i < node->input_count; i++) {
        count += node->inputs[i] && twin_of(r, node->inputs[i]);
    }
    return count;
}

// A concatenation with a part that has no twin may be a cache, which must not be widened whole.
static bool can_widen(const Rewriter *r, const Node *node) {
    switch (node->primitive) {
    case PRIMITIVE_MAP:
        return single_op(node->outputs) != SCALAR_OP_COUNT &&
               single_op(node->outputs) != SCALAR_CAST && count_twins(r, node) > 0;
    case PRIMITIVE_CONCAT:
        return count_twins(r, node) == node->input_count;
    case PRIMITIVE_VIEW:
    case PRIMITIVE_PAD:
    case PRIMITIVE_GATHER:
        return twin_of(r, node->inputs[0]) != NULL;
    default:
        return false;
    }
}

static const Program *widened_program(Ir *ir, const Program *program) {
    Instruction code[SCALAR_MAX_ARITY + 1];
    for (int i = 0; i < program->length; i++) {
        code[i] = program->code[i];
        code[i].dtype = dtype_is_half(code[i].dtype) ? TALLOW_FLOAT32 : code[i].dtype;
    }
    return ir_program(ir, code, program->length);
}

static Value build_twin(Rewriter *r, const Node *node) {
    if (node->primitive == PRIMITIVE_VIEW) {
        Layout layout = view_layout(node);
        return ir_view(r->ir, twin_of(r, node->inputs[0]), &layout);
    }
    Draft draft = rewriter_draft(r, node);

    for (int i = 0; i < node->input_count; i++) {
        draft.inputs[i] = widened(r, node->inputs[i]);
    }
    if (node->primitive == PRIMITIVE_MAP) {
        draft.attributes.program = widened_program(r->ir, node->attributes.program);
    }
    return rewriter_build_as(r, &draft, node->primitive, TALLOW_FLOAT32);
}

bool halves_rule(Rewriter *r, const Node *node) {
    Halves *halves = r->plan;
    Value y = node->outputs;
    if (y->dtype == TALLOW_FLOAT32 && single_op(y) == SCALAR_CAST && twin_of(r, operand(y, 0))) {
        return rewriter_replace(r, node, twin_of(r, operand(y, 0)));
    }
    if (halves->follows_product[y->id] && is_own_rounding(node)) {
        halves->twins[y->id] = rewriter_value(r, operand(y, 0));
        return false;
    }
    if (!dtype_is_half(y->dtype) || !can_widen(r, node)) {
        return false;
    }
    halves->twins[y->id] = build_twin(r, node);
    // Moving rounded elements costs less than moving their twins, and gives the same.
    return node->primitive == PRIMITIVE_MAP &&
           rewriter_replace(r, node, ir_cast(r->ir, halves->twins[y->id], y->dtype));
}
