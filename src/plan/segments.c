// Cuts a plan into segments, and writes down what each must evaluate when it is bound.
#include "plan/planner.h"

static void tape_shape(Arena *arena, Segment *segment, const Shape *shape) {
    for (int axis = 0; axis < shape->rank; axis++) {
        sym_tape_add(arena, &segment->tape, shape->sizes[axis]);
    }
}

// Only a kernel has few enough operands for the search to be cheap, and only it needs the list.
static void tape_for_step(Arena *arena, Segment *segment, Step *step, Sym a) {
    sym_tape_add(arena, &segment->tape, a);
    bool is_new = step->kernel && !sym_is_constant(a, NULL);
    for (int i = 0; is_new && i < step->variables.count; i++) {
        is_new = step->variables.items[i] != sym_id(a);
    }
    if (is_new) {
        LIST_PUSH(arena, &step->variables, sym_id(a));
    }
}

static void tape_layout(Arena *arena, Segment *segment, Step *step, const Layout *layout) {
    if (!layout->offset) {
        return;
    }
    tape_for_step(arena, segment, step, layout->offset);
    for (int axis = 0; axis < layout->shape.rank; axis++) {
        tape_for_step(arena, segment, step, layout->shape.sizes[axis]);
        tape_for_step(arena, segment, step, layout->strides[axis]);
    }
}

static void tape_step(Arena *arena, Segment *segment, Step *step) {
    const Node *node = step->node;
    for (int i = 0; i < node->param_count; i++) {
        tape_for_step(arena, segment, step, node->params[i]);
    }
    for (int i = 0; i < node->input_count; i++) {
        tape_layout(arena, segment, step, &step->inputs[i].layout);
    }
    for (int i = 0; i < node->output_count; i++) {
        const Layout *layout = &step->outputs[i].layout;
        if (!node_allocates(node)) {
            tape_layout(arena, segment, step, layout);
            continue;
        }
        for (int axis = 0; axis < layout->shape.rank; axis++) {
            if (!node_defines_size(node, i, axis)) {
                sym_tape_add(arena, &segment->tape, layout->shape.sizes[axis]);
            }
        }
    }
}

static void cut(Arena *arena, Plan *plan) {
    int first = 0;
    for (int i = 0; i <= plan->steps.count; i++) {
        if (i == plan->steps.count || node_ends_segment(plan->steps.items[i].node)) {
            int end = (int)min_i64(i + 1, plan->steps.count);
            LIST_PUSH(arena, &plan->segments, (Segment){.first_step = first, .end_step = end});
            first = end;
        }
    }
}

// A check is made as early as it can be: right after the last of its symbols is defined.
static void place_checks(Arena *arena, Plan *plan) {
    Table first_known = {0};
    for (int i = 1; i < plan->segments.count; i++) {
        Segment *segment = &plan->segments.items[i];
        const Node *node = plan->steps.items[segment->first_step - 1].node;
        for (int j = 0; j < node->definitions.count; j++) {
            int id = sym_id(node->definitions.items[j].symbol);
            *table_place(arena, &first_known, &id, sizeof id) = segment;
        }
    }
    for (int i = 0; i < plan->graph->checks.count; i++) {
        const Check *check = &plan->graph->checks.items[i];
        const Sym syms[] = {check->truth, check->sizes[0], check->sizes[1]};
        int newest = -1;
        for (int j = 0; j < COUNT_OF(syms); j++) {
            newest = syms[j] ? (int)max_i64(newest, sym_newest_symbol(syms[j])) : newest;
        }
        Segment *segment = table_find(&first_known, &newest, sizeof newest);
        segment = segment ? segment : &plan->segments.items[0];
        LIST_PUSH(arena, &segment->checks, check);
        for (int j = 0; j < COUNT_OF(syms); j++) {
            if (syms[j]) {
                sym_tape_add(arena, &segment->tape, syms[j]);
            }
        }
    }
}

static void mark_provisional(Plan *plan) {
    bool assumed_later = false;
    for (int i = plan->segments.count - 1; i >= 0; i--) {
        Segment *segment = &plan->segments.items[i];
        segment->is_provisional = assumed_later;
        for (int j = 0; j < segment->checks.count; j++) {
            assumed_later |= segment->checks.items[j]->is_assumption;
        }
    }
}

static void claim_buffers(Arena *arena, Segment *segment, const Step *step, int step_index) {
    for (int i = 0; i < step->node->output_count; i++) {
        Buffer *buffer = step->outputs[i].buffer;
        bool repeated = false;
        for (int j = 0; j < i; j++) {
            repeated |= step->outputs[j].buffer == buffer;
        }
        bool is_planned = buffer->kind == BUFFER_TEMPORARY || buffer->kind == BUFFER_OUTPUT;
        if (buffer->first_step == step_index && is_planned && !repeated) {
            LIST_PUSH(arena, &segment->buffers, buffer);
            tape_shape(arena, segment, &buffer->shape);
        }
    }
}

// Nothing is written to a home before the segment of the value whose home it is.
static void claim_growths(Planner *planner) {
    Arena *arena = planner->ir->arena;
    Plan *plan = planner->plan;
    for (int i = 0; i < plan->growths.count; i++) {
        const Growth *growth = &plan->growths.items[i];
        Value output = plan->graph->outputs.items[growth->carry.output];
        Segment *segment = &plan->segments.items[planner->segments[output->node->id]];
        LIST_PUSH(arena, &segment->growths, growth);
        tape_shape(arena, segment, &output->shape);
    }
}

void planner_make_segments(Planner *planner) {
    Arena *arena = planner->ir->arena;
    Plan *plan = planner->plan;
    cut(arena, plan);
    place_checks(arena, plan);
    mark_provisional(plan);
    claim_growths(planner);
    for (int i = 0; i < plan->graph->inputs.count; i++) {
        tape_shape(arena, &plan->segments.items[0], &plan->graph->inputs.items[i]->shape);
    }
    for (int i = 0; i < plan->segments.count; i++) {
        Segment *segment = &plan->segments.items[i];
        for (int j = segment->first_step; j < segment->end_step; j++) {
            tape_step(arena, segment, &plan->steps.items[j]);
            claim_buffers(arena, segment, &plan->steps.items[j], j);
        }
        planner_find_lasting(plan, segment);
        planner_assign_slots(planner, segment);
    }
}
