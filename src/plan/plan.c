// Turns nodes into steps. Views become strides, and are copied only for a reader that needs it.
#include <limits.h>

#include "ir/layout.h"
#include "plan/planner.h"

enum { SMALL_CONSTANT = 64 << 10 };

Operand planner_add_buffer(Planner *planner, BufferKind kind, Value x) {
    Arena *arena = planner->ir->arena;
    Buffer *buffer = NEW(arena, Buffer);
    *buffer = (Buffer){.kind = kind,
                       .id = planner->plan->buffers.count,
                       .dtype = x->dtype,
                       .shape = x->shape,
                       .first_step = -1};
    LIST_PUSH(arena, &planner->plan->buffers, buffer);
    return (Operand){.buffer = buffer, .layout = layout_dense(planner->ir->syms, &x->shape)};
}

static Step new_step(Planner *planner, const Node *node) {
    Arena *arena = planner->ir->arena;
    return (Step){.node = node,
                  .blobs = planner->ir->blobs,
                  .inputs = NEW_ARRAY(arena, Operand, node->input_count),
                  .outputs = NEW_ARRAY(arena, Operand, node->output_count)};
}

static void touch(const Plan *plan, Buffer *buffer) {
    buffer->last_step = plan->steps.count;
    if (buffer->first_step < 0) {
        buffer->first_step = plan->steps.count;
    }
}

static bool runs_in_executor(const Node *node) {
    return node->primitive == PRIMITIVE_READ || node_allocates(node);
}

static const Step *find_feeder(const Planner *planner, const Step *step) {
    const Node *node = step->node;
    if (planner->plan->steps.count == 0 || node->input_count == 0 || !node->inputs[0]) {
        return NULL;
    }
    const Step *last = &planner->plan->steps.items[planner->plan->steps.count - 1];
    const Placement *placement = &planner->values[node->inputs[0]->id];
    bool feeds = last->kernel && last->node == node->inputs[0]->node && placement->readers == 1 &&
                 !placement->home.buffer && !placement->is_output;
    return feeds ? last : NULL;
}

static void touch_joined_inputs(const Plan *plan, const Step *step) {
    for (int back = 1; back <= MOST_JOINED && step->joins; back++) {
        step = &plan->steps.items[plan->steps.count - back];
        for (int i = 0; i < step->node->input_count; i++) {
            if (step->inputs[i].buffer && !step->inputs[i].blob) {
                touch(plan, step->inputs[i].buffer);
            }
        }
    }
}

static void add_step(Planner *planner, Step *step) {
    Plan *plan = planner->plan;
    const Node *node = step->node;
    if (!runs_in_executor(node)) {
        step->feeder = find_feeder(planner, step);
        plan->device->select(plan->device, planner->ir->arena, step);
        step->feeder = NULL;
        touch_joined_inputs(plan, step);
    }
    for (int i = 0; i < node->input_count; i++) {
        Operand *input = &step->inputs[i];
        if (i < (int)sizeof step->packed * CHAR_BIT && (step->packed >> i & 1)) {
            input->buffer = NULL;
        } else if (input->blob) {
            input->buffer->constant = plan->device->constant(plan->device, input->blob);
        } else if (input->buffer) {
            touch(plan, input->buffer);
        }
    }
    for (int i = 0; i < node->output_count; i++) {
        touch(plan, step->outputs[i].buffer);
    }
    LIST_PUSH(planner->ir->arena, &plan->steps, *step);
}

static bool is_same_place(const Operand *a, const Operand *b) {
    bool same = a->buffer == b->buffer && a->layout.offset == b->layout.offset;
    for (int axis = 0; same && axis < a->layout.shape.rank; axis++) {
        same = a->layout.strides[axis] == b->layout.strides[axis] ||
               sym_is(a->layout.shape.sizes[axis], 1);
    }
    return same;
}

// Copies x to `place`, in the name of `cause`, unless it is already there.
static void copy_value(Planner *planner, Value x, const Operand *place, const Node *cause) {
    const Operand *stored = &planner->values[x->id].stored;
    if (is_same_place(stored, place) || is_same_place(&planner->values[x->id].copied, place)) {
        return;
    }
    Arena *arena = planner->ir->arena;
    Node *copy = NEW(arena, Node);
    *copy = (Node){.primitive = PRIMITIVE_CONCAT, .input_count = 1, .output_count = 1};
    copy->inputs = arena_copy(arena, &x, sizeof(Value));
    copy->outputs = arena_copy(arena, x, sizeof *x);
    copy->origins = cause->origins;
    Step step = new_step(planner, copy);
    step.inputs[0] = *stored;
    step.outputs[0] = *place;
    planner->values[x->id].copied = *place;
    add_step(planner, &step);
}

static Operand constant_operand(Planner *planner, Value x, Blob *blob) {
    Operand operand = planner_add_buffer(planner, BUFFER_CONSTANT, x);
    operand.blob = blob;
    return operand;
}

typedef struct Densifying {
    BlobStore *blobs;
    Array view;
    Blob *dense;
} Densifying;

static void densify(void *context, Arena *scratch) {
    Densifying *job = context;
    size_t size = array_bytes(&job->view);
    Array to = array_dense(job->view.dtype, job->view.rank, job->view.sizes,
                           arena_allocate(scratch, 1, size));
    array_copy(&job->view, &to);
    job->dense = blob_intern(job->blobs, to.data, size);
}

// A view of a constant is copied now and not in each run, unless it would grow large.
static bool copy_constant(Planner *planner, Value x, Operand *dense) {
    Blob *source = planner->values[x->id].stored.blob;
    Array from;
    size_t size = 0;
    if (!source || !ir_constant_array(x, &from) ||
        !array_byte_size(from.dtype, from.rank, from.sizes, &size) ||
        (size > blob_size(source) && size > SMALL_CONSTANT)) {
        return false;
    }
    Densifying job = {.blobs = planner->ir->blobs, .view = from};
    arena_with_scratch(densify, &job);
    *dense = constant_operand(planner, x, job.dense);
    return true;
}

static Operand dense_operand(Planner *planner, Value x) {
    Placement *placement = &planner->values[x->id];
    if (layout_is_dense(planner->ir->syms, &placement->stored.layout)) {
        return placement->stored;
    }
    if (!placement->dense.buffer && !copy_constant(planner, x, &placement->dense)) {
        // Only a view can have a home and not be in it.
        bool at_home =
            placement->home.buffer && layout_is_dense(planner->ir->syms, &placement->home.layout);
        placement->dense =
            at_home ? placement->home : planner_add_buffer(planner, BUFFER_TEMPORARY, x);
        copy_value(planner, x, &placement->dense, x->node);
    }
    return placement->dense;
}

static Operand input_operand(Planner *planner, const Node *node, int index) {
    Value x = node->inputs[index];
    const Operand *stored = &planner->values[x->id].stored;
    const Device *device = planner->plan->device;
    if (!runs_in_executor(node) && device->accepts(device, node, index, stored)) {
        return *stored;
    }
    return dense_operand(planner, x);
}

static void plan_view(Planner *planner, const Node *view) {
    SymTable *syms = planner->ir->syms;
    Placement *placement = &planner->values[view->outputs[0].id];
    const Placement *source = &planner->values[view->inputs[0]->id];
    Layout layout = view_layout(view);
    Operand *stored = &placement->stored;
    *stored = source->stored;
    if (placement->in_source && is_same_place(&source->stored, &source->home)) {
        *stored = placement->home;
    } else if (layout_is_dense(syms, &stored->layout) ||
               !layout_compose(syms, &source->stored.layout, &layout, &stored->layout)) {
        *stored = dense_operand(planner, view->inputs[0]);
        layout.offset = sym_add(stored->layout.offset, layout.offset);
        stored->layout = layout;
    }
}

static void plan_concat(Planner *planner, const Node *concat) {
    Placement *whole = &planner->values[concat->outputs[0].id];
    Sym start = ir_int(planner->ir, 0);
    for (int i = 0; i < concat->input_count; i++) {
        Value part = concat->inputs[i];
        Operand place = concat_part(&whole->home, concat, part, start);
        copy_value(planner, part, &place, concat);
        start = sym_add(start, part->shape.sizes[concat->attributes.axis]);
    }
    whole->stored = whole->home;
}

static void plan_computation(Planner *planner, const Node *node) {
    Step step = new_step(planner, node);
    for (int i = 0; i < node->input_count; i++) {
        if (node->inputs[i]) {
            step.inputs[i] = input_operand(planner, node, i);
        }
    }
    BufferKind kind = node_allocates(node) ? BUFFER_DYNAMIC : BUFFER_TEMPORARY;
    for (int i = 0; i < node->output_count; i++) {
        Placement *placement = &planner->values[node->outputs[i].id];
        placement->stored = placement->home.buffer
                                ? placement->home
                                : planner_add_buffer(planner, kind, &node->outputs[i]);
        step.outputs[i] = placement->stored;
    }
    bool has_bodies = node->primitive == PRIMITIVE_IF || node->primitive == PRIMITIVE_LOOP;
    for (int i = 0; has_bodies && i < COUNT_OF(step.bodies); i++) {
        const Graph *body = node->attributes.control.bodies[i];
        step.bodies[i] = body ? plan_compile(planner->ir, body, planner->plan->device, NULL) : NULL;
    }
    add_step(planner, &step);
}

static void plan_node(Planner *planner, const Node *node) {
    planner->ir->origin = node_origin(node);
    arena_checkpoint();
    switch (node->primitive) {
    case PRIMITIVE_INPUT:
        break;
    case PRIMITIVE_CONST:
        planner->values[node->outputs[0].id].stored =
            constant_operand(planner, &node->outputs[0], node->attributes.blob);
        break;
    case PRIMITIVE_VIEW:
        plan_view(planner, node);
        break;
    case PRIMITIVE_CONCAT:
        plan_concat(planner, node);
        break;
    default:
        plan_computation(planner, node);
    }
}

static void plan_graph(void *context, Arena *scratch) {
    Planner *planner = context;
    const Graph *graph = planner->plan->graph;
    planner->scratch = scratch;
    planner->values = NEW_ARRAY(scratch, Placement, graph->value_count);
    planner->outputs = NEW_ARRAY(scratch, Operand, graph->outputs.count);
    planner->segments = NEW_ARRAY(scratch, int, graph->nodes.count);
    for (int i = 0; i < graph->inputs.count; i++) {
        Value input = graph->inputs.items[i];
        planner->values[input->id].stored = planner_add_buffer(planner, BUFFER_INPUT, input);
    }
    planner_find_growths(planner);
    planner_assign_homes(planner);
    for (int i = 0; i < graph->nodes.count; i++) {
        plan_node(planner, graph->nodes.items[i]);
    }
    for (int i = 0; i < graph->outputs.count; i++) {
        Value output = graph->outputs.items[i];
        copy_value(planner, output, &planner->outputs[i], output->node);
    }
    planner->ir->origin = NULL;
    planner_make_segments(planner);
}

Plan *plan_compile(Ir *ir, const Graph *graph, Device *device, const Carries *carries) {
    Plan *plan = NEW(ir->arena, Plan);
    plan->graph = graph;
    plan->device = device;
    arena_with_scratch(plan_graph, &(Planner){.ir = ir, .plan = plan, .carries = carries});
    return plan;
}
