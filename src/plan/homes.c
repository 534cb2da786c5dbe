// Decides where values are written, walking from readers back to writers, so that a graph's
// outputs and the parts of a concatenation need no copy.
#include "ir/layout.h"
#include "plan/planner.h"

Operand concat_part(const Operand *whole, const Node *concat, Value part, Sym start) {
    Operand place = *whole;
    Sym stride = whole->layout.strides[concat->attributes.axis];
    place.layout.shape = part->shape;
    place.layout.offset = sym_add(whole->layout.offset, sym_mul(start, stride));
    return place;
}

// Views of x, other than the one that gives it the place, must still be expressible there.
static bool can_write(const Planner *planner, Value x, const Operand *place, const Node *giver) {
    const Node *node = x->node;
    if (node->primitive == PRIMITIVE_INPUT || node->primitive == PRIMITIVE_CONST ||
        node_allocates(node)) {
        return false;
    }
    if (layout_is_dense(planner->ir->syms, &place->layout)) {
        return true;
    }
    const Placement *placement = &planner->values[x->id];
    for (int i = 0; i < placement->views.count; i++) {
        Layout view = view_layout(placement->views.items[i]);
        Layout composed;
        if (placement->views.items[i] != giver &&
            !layout_compose(planner->ir->syms, &place->layout, &view, &composed)) {
            return false;
        }
    }
    const Device *device = planner->plan->device;
    return node->primitive == PRIMITIVE_CONCAT || node->primitive == PRIMITIVE_VIEW ||
           device->accepts(device, node, OUTPUT_OPERAND - x->index, place);
}

// The place's size is known from `reader`'s segment on, so an earlier one cannot write there.
static bool offer(Planner *planner, Value x, const Operand *place, const Node *reader) {
    Placement *placement = &planner->values[x->id];
    bool taken = !placement->home.buffer &&
                 planner->segments[x->node->id] == planner->segments[reader->id] &&
                 can_write(planner, x, place, reader);
    if (taken) {
        placement->home = *place;
    }
    return taken;
}

// Where the source's elements must lie for those of the view to be at `home`. False unless the view
// has each of them once.
static bool invert_view(SymTable *syms, const Node *view, const Layout *home, Layout *inverse) {
    const Shape *source = &view->inputs[0]->shape;
    Layout layout = view_layout(view);
    Layout ordered = *home;
    AxisSet placed = 0;
    Sym covered = sym_constant(syms, 1);
    for (int place = layout.shape.rank - 1; place >= 0; place--) {
        int axis = layout.shape.rank - 1;
        while (axis >= 0 && ((placed >> axis & 1) || (layout.strides[axis] != covered &&
                                                      !sym_is(layout.shape.sizes[axis], 1)))) {
            axis--;
        }
        if (axis < 0) {
            return false;
        }
        placed |= 1U << axis;
        covered = sym_mul(covered, layout.shape.sizes[axis]);
        ordered.shape.sizes[place] = home->shape.sizes[axis];
        ordered.strides[place] = home->strides[axis];
    }
    return sym_is(layout.offset, 0) && covered == shape_count(syms, source) &&
           layout_reshape(syms, &ordered, source, inverse);
}

// A view passes its home on to its source, as long as the source is still written in whole rows.
// One that is viewed in turn would have to be copied, so it gets a home for that purpose.
static void visit_view(Planner *planner, const Node *view) {
    SymTable *syms = planner->ir->syms;
    Placement *placement = &planner->values[view->outputs[0].id];
    Value source = view->inputs[0];
    if (!placement->home.buffer && placement->views.count > 0 &&
        planner->values[source->id].readers == 1) {
        placement->home = planner_add_buffer(planner, BUFFER_TEMPORARY, &view->outputs[0]);
    }
    Operand place = {.buffer = placement->home.buffer};
    if (place.buffer && invert_view(syms, view, &placement->home.layout, &place.layout) &&
        (layout_is_dense(syms, &place.layout) ||
         layout_is_unit_stride(&place.layout, source->shape.rank - 1))) {
        placement->in_source = offer(planner, source, &place, view);
    }
}

static void visit_concat(Planner *planner, const Node *concat) {
    Operand *home = &planner->values[concat->outputs[0].id].home;
    if (!home->buffer) {
        *home = planner_add_buffer(planner, BUFFER_TEMPORARY, &concat->outputs[0]);
    }
    Sym start = ir_int(planner->ir, 0);
    for (int i = 0; i < concat->input_count; i++) {
        Value part = concat->inputs[i];
        Operand place = concat_part(home, concat, part, start);
        offer(planner, part, &place, concat);
        start = sym_add(start, part->shape.sizes[concat->attributes.axis]);
    }
}

static void note_reader(Planner *planner, const Node *node) {
    for (int i = 0; i < node->input_count; i++) {
        Placement *read = node->inputs[i] ? &planner->values[node->inputs[i]->id] : NULL;
        if (read) {
            read->readers++;
        }
        if (read && node->primitive == PRIMITIVE_VIEW) {
            LIST_PUSH(planner->scratch, &read->views, node);
        }
    }
}

void planner_assign_homes(Planner *planner) {
    const Graph *graph = planner->plan->graph;
    int segment = 0;
    for (int i = 0; i < graph->nodes.count; i++) {
        const Node *node = graph->nodes.items[i];
        planner->segments[i] = segment;
        segment += node_ends_segment(node);
        note_reader(planner, node);
    }
    for (int i = 0; i < graph->outputs.count; i++) {
        Value output = graph->outputs.items[i];
        planner->values[output->id].is_output = true;
        if (planner->outputs[i].buffer) {
            continue; // it grows in place
        }
        planner->outputs[i] = planner_add_buffer(planner, BUFFER_OUTPUT, output);
        planner->outputs[i].buffer->index = i;
        offer(planner, output, &planner->outputs[i], output->node);
    }
    for (int i = graph->nodes.count - 1; i >= 0; i--) {
        const Node *node = graph->nodes.items[i];
        if (node->primitive == PRIMITIVE_VIEW) {
            visit_view(planner, node);
        } else if (node->primitive == PRIMITIVE_CONCAT) {
            visit_concat(planner, node);
        }
    }
}
