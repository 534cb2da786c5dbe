// Cuts a plan into segments, and writes down what each must evaluate when it is bound.
#include "plan/planner.h"

// ---- Lending ----
//
// A size may build on those of all the segments before it. Were each tape to compute it from its
// symbols, the cost would be quadratic. So a long Sym is computed once, and later tapes read it.

enum { LONGEST_REPEATED = 256 };

static bool is_long(Sym a) {
    return sym_complexity(a) > LONGEST_REPEATED;
}

static void offer_sym(Planner *planner, Segment *segment, Sym a) {
    int id = sym_id(a);
    if (is_long(a)) {
        *table_place(planner->scratch, &planner->lenders, &id, sizeof id) = segment;
    }
}

static bool borrow_sym(void *context, Sym a) {
    const Planner *planner = context;
    int id = sym_id(a);
    Segment *lender = is_long(a) ? table_find(&planner->lenders, &id, sizeof id) : NULL;
    if (lender) {
        lender->lends = true;
    }
    return lender != NULL;
}

// Making room for a growth changes its pitch part-way through a run.
static void offer_tape(Planner *planner, Segment *segment) {
    for (int i = 0; planner->plan->growths.count == 0 && i < segment->tape.steps.count; i++) {
        offer_sym(planner, segment, segment->tape.steps.items[i]);
    }
}

typedef void SizeVisitor(Planner *planner, Segment *segment, Sym size);

// A body reads the long sizes of its inputs from the segment of its If or Loop.
static void visit_input_sizes(Planner *planner, Segment *segment, const Graph *body,
                              SizeVisitor *visit) {
    for (int i = 0; i < body->inputs.count; i++) {
        const Shape *shape = &body->inputs.items[i]->shape;
        for (int axis = 0; axis < shape->rank; axis++) {
            visit(planner, segment, shape->sizes[axis]);
        }
    }
}

static void lend_to_body(Planner *planner, Segment *segment, Sym size) {
    if (is_long(size)) {
        sym_tape_add(planner->ir->arena, &segment->tape, size);
        segment->lends = true;
    }
}

// ---- Tapes ----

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

static void tape_conditions(Arena *arena, const Plan *plan, Segment *segment) {
    for (int i = 0; i < segment->checks.count; i++) {
        const Check *check = segment->checks.items[i];
        sym_tape_add(arena, &segment->tape, check->truth);
        for (int j = 0; j < COUNT_OF(check->sizes); j++) {
            if (check->sizes[j]) {
                sym_tape_add(arena, &segment->tape, check->sizes[j]);
            }
        }
    }
    for (int i = 0; i < segment->growths.count; i++) {
        int output = segment->growths.items[i]->carry.output;
        tape_shape(arena, segment, &plan->graph->outputs.items[output]->shape);
    }
    for (int i = 0; segment == plan->segments.items && i < plan->graph->inputs.count; i++) {
        tape_shape(arena, segment, &plan->graph->inputs.items[i]->shape);
    }
}

// ---- Segments ----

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
        bool is_planned = buffer->kind == BUFFER_TEMPORARY || buffer->kind == BUFFER_OUTPUT;
        if (buffer->first_step == step_index && is_planned && !buffer->is_claimed) {
            buffer->is_claimed = true;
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
    }
}

void planner_make_segments(Planner *planner) {
    Arena *arena = planner->ir->arena;
    Plan *plan = planner->plan;
    cut(arena, plan);
    place_checks(arena, plan);
    mark_provisional(plan);
    claim_growths(planner);
    if (!planner->carries) {
        visit_input_sizes(planner, NEW(planner->scratch, Segment), plan->graph, offer_sym);
    }
    for (int i = 0; i < plan->segments.count; i++) {
        Segment *segment = &plan->segments.items[i];
        segment->tape = (SymTape){.is_given = borrow_sym, .context = planner};
        tape_conditions(arena, plan, segment);
        for (int j = segment->first_step; j < segment->end_step; j++) {
            Step *step = &plan->steps.items[j];
            tape_step(arena, segment, step);
            claim_buffers(arena, segment, step, j);
            for (int k = 0; k < COUNT_OF(step->bodies) && step->bodies[k]; k++) {
                visit_input_sizes(planner, segment, step->bodies[k]->graph, lend_to_body);
            }
        }
        offer_tape(planner, segment);
        planner_find_lasting(plan, segment);
        planner_assign_slots(planner, segment);
    }
}
