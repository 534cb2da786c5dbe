// Making, releasing and inspecting frames.
#include "ir/layout.h"
#include "plan/frame_parts.h"

static bool allocate_dynamic(void *context, int index, Array *output, Error *error) {
    BoundStep *step = context;
    Frame *frame = step->frame;
    int buffer = step->launch.step->outputs[index].buffer->id;
    if (!block_reserve(&frame->dynamic[buffer], frame->plan->device, array_bytes(output), error)) {
        return false;
    }
    output->data = frame->dynamic[buffer].memory;
    frame->bases[buffer] = output->data;
    frame->sizes[buffer] = array_bytes(output);
    step->launch.call.outputs[index] = *output;
    return true;
}

static void create_step(Arena *arena, Frame *frame, const Step *step, BoundStep *bound) {
    const Node *node = step->node;
    bound->frame = frame;
    bound->variables = NEW_ARRAY(arena, int64_t, step->variables.count);
    bound->params = NEW_ARRAY(arena, int64_t, node->param_count);
    bound->elements = NEW_ARRAY(arena, int64_t, elements_read(node));
    bound->addresses = NEW_ARRAY(arena, Address, node->input_count + node->output_count);
    Call call = {.node = node,
                 .inputs = NEW_ARRAY(arena, Array, node->input_count),
                 .outputs = NEW_ARRAY(arena, Array, node->output_count),
                 .params = bound->params,
                 .threads = frame->plan->device->host_threads,
                 .allocator = {allocate_dynamic, bound}};
    for (int i = 0; i < node->input_count; i++) {
        call.inputs[i].dtype = node->inputs[i] ? node->inputs[i]->dtype : TALLOW_UNDEFINED;
    }
    for (int i = 0; i < node->output_count; i++) {
        call.outputs[i].dtype = node->outputs[i].dtype;
    }
    bound->launch = (Launch){.call = call, .step = step, .device = frame->plan->device};
    bound->launch.name = node->primitive == PRIMITIVE_HOST ? node->attributes.host.name
                                                           : primitive_name(node->primitive);
    bound->launch.joined = step->joins ? &bound[-1].launch : NULL;
    if (step->kernel) {
        bound->launch.state = arena_allocate(arena, 1, step->kernel->state_size);
    }
    for (int i = 0; i < COUNT_OF(step->bodies); i++) {
        bound->bodies[i] = step->bodies[i] ? frame_create(arena, step->bodies[i]) : NULL;
    }
    bound->loop = node->primitive == PRIMITIVE_LOOP ? loop_create(arena, node) : NULL;
    bound->host = node->primitive == PRIMITIVE_HOST ? host_create(arena, node) : NULL;
}

Frame *frame_create(Arena *arena, const Plan *plan) {
    Frame *frame = NEW(arena, Frame);
    frame->plan = plan;
    frame->steps = NEW_ARRAY(arena, BoundStep, plan->steps.count);
    frame->segments = NEW_ARRAY(arena, BoundSegment, plan->segments.count);
    frame->bases = NEW_ARRAY(arena, char *, plan->buffers.count);
    frame->sizes = NEW_ARRAY(arena, size_t, plan->buffers.count);
    frame->dynamic = NEW_ARRAY(arena, Block, plan->buffers.count);
    frame->expected = NEW_ARRAY(arena, Array, plan->graph->inputs.count);
    frame->outputs = NEW_ARRAY(arena, Array, plan->graph->outputs.count);
    for (int i = 0; i < plan->buffers.count; i++) {
        const Buffer *buffer = plan->buffers.items[i];
        Array whole = {.dtype = buffer->dtype, .rank = buffer->shape.rank};
        if (buffer->kind == BUFFER_CONSTANT && shape_is_constant(&buffer->shape, whole.sizes)) {
            frame->bases[i] = (char *)buffer->constant;
            frame->sizes[i] = array_bytes(&whole);
        }
    }
    for (int i = 0; i < plan->steps.count; i++) {
        create_step(arena, frame, &plan->steps.items[i], &frame->steps[i]);
    }
    for (int i = 0; i < plan->segments.count; i++) {
        const Segment *segment = &plan->segments.items[i];
        frame->segments[i] =
            (BoundSegment){.symbols = NEW_ARRAY(arena, int64_t, segment->tape.symbols.count),
                           .slot_sizes = NEW_ARRAY(arena, size_t, segment->slot_count),
                           .slots = NEW_ARRAY(arena, char *, segment->slot_count),
                           .arenas = NEW_ARRAY(arena, Block, segment_arena_count(segment))};
    }
    return frame;
}

void frame_release(Frame *frame) {
    if (!frame) {
        return;
    }
    const Plan *plan = frame->plan;
    for (int i = 0; i < plan->steps.count; i++) {
        frame_release(frame->steps[i].bodies[0]);
        frame_release(frame->steps[i].bodies[1]);
        loop_release(frame->steps[i].loop, plan->device);
        host_release(frame->steps[i].host);
        step_discard_recording(&frame->steps[i]);
    }
    for (int i = 0; i < plan->segments.count; i++) {
        for (int j = 0; j < segment_arena_count(&plan->segments.items[i]); j++) {
            block_release(&frame->segments[i].arenas[j], plan->device);
        }
    }
    for (int i = 0; i < plan->buffers.count; i++) {
        block_release(&frame->dynamic[i], plan->device);
    }
    block_release(&frame->scratch, plan->device);
    block_release(&frame->seats, plan->device);
}

void frame_visit_costs(Frame *frame, StepVisitor *visit, void *context) {
    for (int i = 0; frame && i < frame->plan->steps.count; i++) {
        BoundStep *step = &frame->steps[i];
        StepCost cost = step->cost;
        step->cost = (StepCost){0};
        if (cost.calls > 0 && visit) {
            visit(context, &step->launch, &cost);
        }
        frame_visit_costs(step->bodies[0], visit, context);
        frame_visit_costs(step->bodies[1], visit, context);
    }
}

size_t frame_memory(const Frame *frame) {
    if (!frame) {
        return 0;
    }
    const Plan *plan = frame->plan;
    size_t size = frame->scratch.size + frame->seats.size;
    for (int i = 0; i < plan->steps.count; i++) {
        size += frame_memory(frame->steps[i].bodies[0]) + frame_memory(frame->steps[i].bodies[1]);
    }
    for (int i = 0; i < plan->segments.count; i++) {
        for (int j = 0; j < segment_arena_count(&plan->segments.items[i]); j++) {
            size += frame->segments[i].arenas[j].size;
        }
    }
    for (int i = 0; i < plan->buffers.count; i++) {
        size += frame->dynamic[i].size;
    }
    return size;
}
