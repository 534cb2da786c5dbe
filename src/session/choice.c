// Orders the variants that could serve a run.
//
// Several may fit the same inputs, and then round differently: one that assumes less also fuses
// less. The oldest serves, so that the same inputs always get the same bits. For that, an
// assumption in a body counts even in a run that would not come to it.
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
            variant->assumes_in_bodies |= plan != variant->plan;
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
    (void)sym_tape_run(&variant->assumption_tape, values); // an overflow is for the run to report
    bool keeps = true;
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

// A run that finds a misfit in its own results has wasted its work so far. So the variant that was
// used last goes first, if none of those before it could fit a run that it fits.
static void prefer_last_used(const Workspace *workspace, Candidates *candidates) {
    const Runner *last = workspace->runners;
    VariantSet before = 0;
    for (int i = 0; last && i < candidates->count; i++) {
        if (candidates->items[i] == last->variant && (before & ~last->excludes) == 0) {
            for (int j = i; j > 0; j--) {
                candidates->items[j] = candidates->items[j - 1];
            }
            candidates->items[0] = last->variant;
            return;
        }
        before |= variant_bit(candidates->items[i]);
    }
}

bool variant_find_candidates(const Variant *newest, Workspace *workspace, Candidates *candidates,
                             Error *error) {
    const Variant *rivals[MAX_VARIANTS];
    int count = 0;
    for (const Variant *variant = newest; variant; variant = variant->older) {
        if (variant_takes_inputs(variant, workspace)) {
            rivals[count++] = variant;
        }
    }
    candidates->count = 0;
    if (count == 1 && !rivals[0]->assumes_results && !rivals[0]->assumes_in_bodies) {
        candidates->items[candidates->count++] = rivals[0]; // its run checks as much
        return true;
    }
    for (int i = count - 1; i >= 0; i--) {
        size_t size = (size_t)rivals[i]->sym_count * sizeof(int64_t);
        if (!block_reserve(&workspace->choosing, NULL, size, error)) {
            return false;
        }
        if (keeps_assumptions(rivals[i], workspace)) {
            candidates->items[candidates->count++] = rivals[i];
            if (!rivals[i]->assumes_results) {
                break;
            }
        }
    }
    prefer_last_used(workspace, candidates);
    return true;
}
