// Chooses among the variants that could serve a run.
//
// Several may fit the same inputs, and then round differently: one that assumes less also fuses
// less. The oldest serves, so that a result does not depend on which runs came just before.
#include "session/session.h"

static bool has_item_rank(Value input, const Fed *fed) {
    if (!input->object || input->object->shape.rank == RANK_MIXED) {
        return true;
    }
    int rank = object_rank(fed->object);
    return rank == RANK_NONE || rank == input->object->shape.rank;
}

bool variant_takes_inputs(const Variant *variant, const Workspace *workspace) {
    const Graph *graph = variant->plan->graph;
    if (variant->pairing != workspace->pairing) {
        return false;
    }
    for (int i = 0; i < graph->inputs.count; i++) {
        const Fed *fed = &workspace->fed[variant->inputs[i]];
        Value input = graph->inputs.items[i];
        if (!fed->given || fed->host.dtype != input->dtype || fed->host.rank != input->shape.rank ||
            !has_item_rank(input, fed)) {
            return false;
        }
    }
    return graph->inputs.count == workspace->fed_count;
}

// Recurses as deep as graphs nest.
static void gather_from(Variant *variant, const Plan *plan) {
    for (int i = 0; i < plan->graph->checks.count; i++) {
        const Check *check = &plan->graph->checks.items[i];
        if (check->is_assumption && sym_depends_on_run(check->truth)) {
            variant->assumes_results = true;
        } else if (check->is_assumption) {
            LIST_PUSH(&variant->arena, &variant->assumptions, check->truth);
            sym_tape_add(&variant->arena, &variant->assumption_tape, check->truth);
        }
    }
    for (int i = 0; i < plan->steps.count; i++) {
        const Step *step = &plan->steps.items[i];
        for (int j = 0; j < COUNT_OF(step->bodies) && step->bodies[j]; j++) {
            gather_from(variant, step->bodies[j]);
        }
    }
}

void variant_gather_assumptions(Variant *variant) {
    Arena *arena = &variant->arena;
    const Graph *graph = variant->plan->graph;
    gather_from(variant, variant->plan);
    for (int i = 0; i < graph->inputs.count; i++) {
        const Shape *shape = &graph->inputs.items[i]->shape;
        for (int axis = 0; axis < shape->rank; axis++) {
            sym_tape_add(arena, &variant->assumption_tape, shape->sizes[axis]);
        }
    }
}

static bool keeps_assumptions(const Variant *variant, const Workspace *workspace) {
    const Graph *graph = variant->plan->graph;
    int64_t *values = workspace->choosing.memory;
    for (int i = 0; i < graph->inputs.count; i++) {
        define_symbols(graph->inputs.items[i]->node, &workspace->fed[variant->inputs[i]].host,
                       values);
    }
    bool keeps = sym_tape_run(&variant->assumption_tape, values);
    for (int i = 0; i < graph->inputs.count; i++) {
        const Shape *shape = &graph->inputs.items[i]->shape;
        const Array *fed = &workspace->fed[variant->inputs[i]].host;
        for (int axis = 0; axis < shape->rank; axis++) {
            keeps &= values[sym_id(shape->sizes[axis])] == fed->sizes[axis];
        }
    }
    for (int i = 0; i < variant->assumptions.count; i++) {
        keeps &= values[sym_id(variant->assumptions.items[i])] != 0;
    }
    return keeps;
}

// If no variant is sure to fit, the one that was used last is the best guess.
bool variant_choose(const Variant *newest, Workspace *workspace, const Variant **chosen,
                    Error *error) {
    const Variant *rivals[MAX_VARIANTS];
    int count = 0;
    for (const Variant *variant = newest; variant; variant = variant->older) {
        if (!newest->older || variant_takes_inputs(variant, workspace)) {
            rivals[count++] = variant;
        }
    }
    if (count == 1) {
        *chosen = rivals[0];
        return true;
    }
    *chosen = workspace->runners ? workspace->runners->variant : NULL;
    for (int i = count - 1; i >= 0; i--) {
        size_t size = (size_t)rivals[i]->sym_count * sizeof(int64_t);
        if (!block_reserve(&workspace->choosing, NULL, size, error)) {
            return false;
        }
        if (!rivals[i]->assumes_results && keeps_assumptions(rivals[i], workspace)) {
            *chosen = rivals[i];
            break;
        }
    }
    return true;
}
