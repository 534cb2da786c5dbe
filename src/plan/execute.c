// Walks a frame's steps.
#include "base/clock.h"
#include "ir/work.h"
#include "plan/frame_parts.h"

bool blame_origin(const Origin *origin, Error *error) {
    if (origin) {
        error_prepend(error, "%s \"%.*s\": ", origin->op, LONGEST_LABEL, origin->node);
    }
    return false;
}

bool blame(const Node *node, Error *error) {
    return blame_origin(node_origin(node), error);
}

static bool do_nothing(const Launch *launch, Error *error) {
    (void)launch;
    (void)error;
    return true;
}

void launch_defer(Launch *launch) {
    launch->name = "with the next step";
    launch->run = do_nothing;
}

bool launch_is_deferred(const Launch *launch) {
    return launch->run == do_nothing;
}

bool fail_stray_operand(Error *error) {
    return FAIL(error, TALLOW_ERROR_UNSUPPORTED,
                "an operand would lie outside its memory. This is a fault in Tallow");
}

bool step_locate(BoundStep *step, const Run *run, Error *error) {
    Launch *launch = &step->launch;
    bool moved = launch->scratch != step->frame->scratch.memory;
    for (int i = 0; i < step->address_count; i++) {
        const Address *address = &step->addresses[i];
        if (address->end > step->frame->sizes[address->buffer]) {
            return fail_stray_operand(error) || blame(launch->call.node, error);
        }
        void *data = step->frame->bases[address->buffer] + address->offset;
        moved |= data != *address->data;
        *address->data = data;
    }
    step->changed |= moved;
    launch->scratch = step->frame->scratch.memory;
    launch->seats = (Seats){step->frame->seats.memory, step->frame->seat_stride};
    launch->queue = run->queue;
    launch->call.nonce = run->nonce;
    return true;
}

bool step_copy(BoundStep *step, Direction direction, void *to, const void *from, size_t size,
               Error *error) {
    Queue *queue = step->launch.queue;
    step->cost.uploaded += queue && direction == UPLOAD ? size : 0;
    step->cost.downloaded += queue && direction == DOWNLOAD ? size : 0;
    return queue_copy(queue, direction, to, from, size, error);
}

// Going backwards widens the elements in place.
bool step_read(BoundStep *step, const Array *array, int64_t count, int64_t *elements,
               Error *error) {
    size_t size = (size_t)count * dtype_size(array->dtype);
    if (!step_copy(step, DOWNLOAD, elements, array->data, size, error) ||
        !queue_wait(step->launch.queue, error)) {
        return false;
    }
    for (int64_t i = count - 1; i >= 0; i--) {
        elements[i] = dtype_get_int(array->dtype, elements, i);
    }
    return true;
}

void define_symbols(const Node *node, const Array *arrays, int64_t *values) {
    for (int i = 0; i < node->definitions.count; i++) {
        const Definition *definition = &node->definitions.items[i];
        const Array *array = &arrays[definition->output];
        values[sym_id(definition->symbol)] =
            definition->is_element ? dtype_get_int(array->dtype, array->data, definition->position)
                                   : array->sizes[definition->position];
    }
}

int64_t elements_read(const Node *node) {
    int64_t count = 0;
    for (int i = 0; node->primitive == PRIMITIVE_READ && i < node->definitions.count; i++) {
        count = max_i64(count, node->definitions.items[i].position + 1);
    }
    return count;
}

static bool run_read(BoundStep *step, Run *run, Error *error) {
    const Call *call = &step->launch.call;
    if (!step_read(step, call->inputs, elements_read(call->node), step->elements, error)) {
        return false;
    }
    define_symbols(call->node, &(Array){.data = step->elements, .dtype = TALLOW_INT64},
                   run->values);
    return true;
}

bool run_kernel(BoundStep *step, Error *error) {
    return step->launch.run(&step->launch, error) || blame(step->launch.call.node, error);
}

static bool run_step(BoundStep *step, Run *run, Error *error) {
    const Call *call = &step->launch.call;
    bool done = true;
    if (!step_locate(step, run, error)) {
        return false;
    }
    switch (call->node->primitive) {
    case PRIMITIVE_READ:
        return run_read(step, run, error);
    case PRIMITIVE_IF:
        done = run_if(step, run, error);
        break;
    case PRIMITIVE_LOOP:
        done = run_loop(step, run, error);
        break;
    case PRIMITIVE_HOST:
        step->launch.call.heap = &run->heap;
        done = run_host(step, error);
        break;
    default:
        return run_kernel(step, error);
    }
    if (done) {
        define_symbols(call->node, call->outputs, run->values);
    }
    return done;
}

static bool run_timed_step(BoundStep *step, Run *run, Error *error) {
    double start = clock_seconds();
    if (!run_step(step, run, error) || !queue_wait(run->queue, error)) {
        return false;
    }
    step->cost.seconds += step->bodies[0] ? 0 : clock_seconds() - start;
    step->cost.flops += flops_of_call(&step->launch.call);
    step->cost.calls++;
    return !run->observe || run->observe(run->observe_context, &step->launch, error);
}

// A kernel that gave up may have failed for that reason alone. A body has named its own step.
// Reading the clock would slow the briefest steps, so only some of those do.
static bool check_step(const BoundStep *step, bool done, Run *run, Error *error) {
    enum { BRIEF_STEPS_PER_CHECK = 32 };
    if (!done && !(step->launch.step->kernel && work_is_abandoned())) {
        return false;
    }
    if (!run->allowance || (step->is_brief && !run->allowance->stopped &&
                            ++run->brief_steps % BRIEF_STEPS_PER_CHECK != 0)) {
        return true;
    }
    return allowance_check(run->allowance, error) || blame(step->launch.call.node, error);
}

static bool run_segment(Frame *frame, const Segment *segment, Run *run, Error *error) {
    for (int i = segment->first_step; i < segment->end_step;) {
        BoundStep *step = &frame->steps[i];
        int count = 0;
        while (run->queue && !run->timed && i + count < segment->end_step &&
               step_is_recordable(step[count].launch.step)) {
            count++;
        }
        // A timed run shows every step.
        bool skipped = step->idle || (step->done && !run->timed);
        bool done = count > 0
                        ? run_stretch(step, count, run, error)
                        : skipped || (run->timed ? run_timed_step : run_step)(step, run, error);
        if (!check_step(step, done, run, error)) {
            return false;
        }
        for (int end = i + (count > 0 ? count : 1); i < end; i++) {
            frame->steps[i].done = frame->steps[i].launch.step->lasts;
        }
    }
    return true;
}

static bool allocate_outputs(Frame *frame, const Segment *segment, OutputAllocator allocator,
                             Error *error) {
    for (int i = 0; i < segment->buffers.count; i++) {
        const Buffer *buffer = segment->buffers.items[i];
        if (buffer->kind == BUFFER_OUTPUT) {
            Array *output = &frame->outputs[buffer->index];
            if (!allocator.allocate(allocator.context, buffer->index, output, error)) {
                return blame(frame->plan->steps.items[buffer->first_step].node, error);
            }
            frame->bases[buffer->id] = output->data;
        }
    }
    return true;
}

static void locate_growth(Frame *frame, const Growth *growth, const Array *array, int64_t *values) {
    frame->bases[growth->carry.input] = array->data;
    frame->sizes[growth->carry.input] = SIZE_MAX; // its room is the caller's to make
    if (growth->pitch) {
        values[sym_id(growth->pitch)] = array->strides[growth->axis - 1];
    }
}

// How much room is needed is known only after binding, and making it may change a pitch.
static bool make_room(Frame *frame, int segment_index, Run *run, const Array *inputs,
                      Error *error) {
    const Segment *segment = &frame->plan->segments.items[segment_index];
    for (int i = 0; i < segment->growths.count; i++) {
        const Growth *growth = segment->growths.items[i];
        Array output = frame->outputs[growth->carry.output];
        int number = (int)(growth - frame->plan->growths.items);
        if (!run->room.allocate(run->room.context, number, &output, error)) {
            return false;
        }
        locate_growth(frame, growth, &output, run->values);
    }
    return segment->growths.count == 0 || frame_bind(frame, segment_index, run, inputs, error);
}

bool frame_run(Frame *frame, Run *run, const Array *inputs, OutputAllocator allocator,
               Error *error) {
    const Plan *plan = frame->plan;
    if (plan->graph->fault) {
        return FAIL(error, TALLOW_ERROR_INPUT, "%s", plan->graph->fault);
    }
    const Array *readable = run->host_inputs ? run->host_inputs : inputs;
    run->host_inputs = NULL;
    for (int i = 0; i < plan->graph->inputs.count; i++) {
        frame->bases[i] = inputs[i].data;
        frame->sizes[i] = array_bytes(&inputs[i]);
        define_symbols(plan->graph->inputs.items[i]->node, &readable[i], run->values);
    }
    for (int i = 0; i < plan->growths.count; i++) {
        const Growth *growth = &plan->growths.items[i];
        locate_growth(frame, growth, &inputs[growth->carry.input], run->values);
    }
    for (int i = 0; i < plan->segments.count; i++) {
        const Segment *segment = &plan->segments.items[i];
        if (!frame_bind(frame, i, run, inputs, error) || !make_room(frame, i, run, inputs, error) ||
            !allocate_outputs(frame, segment, allocator, error)) {
            return false;
        }
        if (!run_segment(frame, segment, run, error)) {
            // Lasting steps keep only their final results, so a chain of them cannot be resumed.
            frame->segments[i].bound = false;
            return false;
        }
    }
    return true;
}
