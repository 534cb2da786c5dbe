// Binding: from the values of a segment's symbols to its checks, memory and kernel settings.
#include <inttypes.h>
#include <string.h>

#include "plan/frame_parts.h"

enum { LARGEST_BRIEF_OPERAND = 256 << 10 }; // bytes

static bool fail_misfit(Run *run, Error *error) {
    run->misfit = true;
    return FAIL(error, TALLOW_ERROR_INPUT, "the sizes are not those that were compiled for");
}

static bool fail_check(const Check *check, Run *run, Error *error) {
    run->sizes_clash = true;
    error_set(error, TALLOW_ERROR_INPUT, "%s", check->message);
    for (int i = 0; i < COUNT_OF(check->sizes) && check->sizes[i]; i++) {
        error_append(error, "%s%" PRId64, i ? " and " : ": ", run->values[sym_id(check->sizes[i])]);
    }
    return blame_origin(check->origin, error);
}

// Assumptions go first: the other checks were derived under them.
static bool make_checks(const Segment *segment, Run *run, Error *error) {
    const Check *failed = NULL;
    for (int i = 0; i < segment->checks.count; i++) {
        const Check *check = segment->checks.items[i];
        if (run->values[sym_id(check->truth)] == 0) {
            if (check->is_question) {
                run->answered = true;
                run->answer = run->values[sym_id(check->sizes[0])];
            }
            if (check->is_assumption) {
                return fail_misfit(run, error);
            }
            failed = failed ? failed : check;
        }
    }
    run->misfit = failed && segment->is_provisional;
    return !failed || fail_check(failed, run, error);
}

static void evaluate_shape(const Shape *shape, const int64_t *values, Array *array) {
    array->rank = shape->rank;
    for (int axis = 0; axis < shape->rank; axis++) {
        array->sizes[axis] = values[sym_id(shape->sizes[axis])];
    }
}

static bool inputs_fit(const Frame *frame, const Array *inputs) {
    for (int i = 0; i < frame->plan->graph->inputs.count; i++) {
        const Array *expected = &frame->expected[i];
        for (int axis = 0; axis < expected->rank; axis++) {
            if (inputs[i].sizes[axis] != expected->sizes[axis]) {
                return false;
            }
        }
    }
    return true;
}

static bool fail_size(const Array *array, Run *run, Error *error) {
    run->sizes_clash = true;
    error_set(error, TALLOW_ERROR_INPUT, "a value cannot have the shape [");
    for (int axis = 0; axis < array->rank; axis++) {
        error_append(error, "%s%" PRId64, axis ? ", " : "", array->sizes[axis]);
    }
    error_append(error, "]: it is negative or too large");
    return false;
}

// Gives the array its sizes, and `*size` the bytes that it would take if dense.
static bool measure(DType dtype, const Shape *shape, Run *run, Array *array, size_t *size,
                    Error *error) {
    evaluate_shape(shape, run->values, array);
    return array_byte_size(dtype, array->rank, array->sizes, size) || fail_size(array, run, error);
}

static bool measure_buffers(Frame *frame, const Segment *segment, size_t *slot_sizes, Run *run,
                            Error *error) {
    memset(slot_sizes, 0, (size_t)segment->slot_count * sizeof *slot_sizes);
    for (int i = 0; i < segment->buffers.count; i++) {
        const Buffer *buffer = segment->buffers.items[i];
        Array array;
        size_t size = 0;
        if (!measure(buffer->dtype, &buffer->shape, run, &array, &size, error)) {
            return blame(frame->plan->steps.items[buffer->first_step].node, error);
        }
        frame->sizes[buffer->id] = size;
        if (buffer->kind == BUFFER_OUTPUT) {
            frame->outputs[buffer->index] =
                array_dense(buffer->dtype, array.rank, array.sizes, NULL);
        } else if (size > slot_sizes[buffer->index]) {
            slot_sizes[buffer->index] = size;
        }
    }
    return true;
}

static bool measure_growths(Frame *frame, const Segment *segment, Run *run, Error *error) {
    for (int i = 0; i < segment->growths.count; i++) {
        int index = segment->growths.items[i]->carry.output;
        Value output = frame->plan->graph->outputs.items[index];
        Array array;
        size_t size = 0;
        if (!measure(output->dtype, &output->shape, run, &array, &size, error)) {
            return blame(output->node, error);
        }
        frame->outputs[index] = array_dense(output->dtype, array.rank, array.sizes, NULL);
    }
    return true;
}

static bool add_address(BoundStep *step, const Buffer *buffer, Array *array, int64_t offset,
                        Error *error) {
    const int64_t width = (int64_t)dtype_size(array->dtype);
    int64_t end = 0;
    if (!array_end_from(array, offset, &end) || __builtin_mul_overflow(end, width, &end)) {
        return fail_stray_operand(error);
    }
    step->addresses[step->address_count++] =
        (Address){&array->data, buffer->id, offset * width, (size_t)end};
    return true;
}

static bool bind_operand(BoundStep *step, const Operand *operand, Array *array, Run *run,
                         Error *error) {
    const Layout *layout = &operand->layout;
    size_t size = 0;
    if (!measure(array->dtype, &layout->shape, run, array, &size, error)) {
        return false;
    }
    for (int axis = 0; axis < array->rank; axis++) {
        array->strides[axis] = run->values[sym_id(layout->strides[axis])];
    }
    step->is_brief &= size <= LARGEST_BRIEF_OPERAND;
    // An empty view may start anywhere.
    int64_t offset = size ? run->values[sym_id(layout->offset)] : 0;
    return !operand->buffer || add_address(step, operand->buffer, array, offset, error);
}

// Gives the sizes that are known beforehand, which a loop that never turns needs, and 0 for the
// rest.
static void bind_dynamic_output(const Node *node, int index, const int64_t *values, Array *array) {
    const Shape *shape = &node->outputs[index].shape;
    array->rank = shape->rank;
    for (int axis = 0; axis < shape->rank; axis++) {
        array->sizes[axis] =
            node_defines_size(node, index, axis) ? 0 : values[sym_id(shape->sizes[axis])];
    }
}

static bool bind_step(BoundStep *bound, Run *run, Error *error) {
    Launch *launch = &bound->launch;
    const Step *step = launch->step;
    const Node *node = step->node;
    bound->address_count = 0;
    bound->is_brief = step->kernel != NULL;
    bound->idle = !node_allocates(node) && node->output_count > 0;
    for (int i = 0; i < node->param_count; i++) {
        bound->params[i] = run->values[sym_id(node->params[i])];
    }
    for (int i = 0; i < node->input_count; i++) {
        if (node->inputs[i] &&
            !bind_operand(bound, &step->inputs[i], &launch->call.inputs[i], run, error)) {
            return false;
        }
    }
    for (int i = 0; i < node->output_count; i++) {
        Array *output = &launch->call.outputs[i];
        if (node_allocates(node)) {
            bind_dynamic_output(node, i, run->values, output);
        } else if (!bind_operand(bound, &step->outputs[i], output, run, error)) {
            return false;
        }
        bound->idle = bound->idle && array_count(output) == 0;
    }
    if (!step->kernel || bound->idle) {
        return true;
    }
    launch->name = step->kernel->name;
    launch->run = step->kernel->run;
    launch->scratch_size = 0;
    launch->seat_size = 0;
    if (step->kernel->bind) {
        step->kernel->bind(launch);
    }
    return frame_reserve_scratch(bound->frame, launch, error);
}

// Remembers the values of the step's variables. True if they have changed.
static bool update_variables(BoundStep *bound, const int64_t *values) {
    const Step *step = bound->launch.step;
    bool changed = false;
    for (int i = 0; i < step->variables.count; i++) {
        int64_t value = values[step->variables.items[i]];
        changed |= value != bound->variables[i];
        bound->variables[i] = value;
    }
    return changed;
}

// From one token to the next, few of a decoder's steps see a size change. The others stay bound,
// unless they are joined: binding one of those changes its neighbours.
static bool bind_steps(Frame *frame, const Segment *segment, Run *run, Error *error) {
    for (int i = segment->first_step; i < segment->end_step; i++) {
        BoundStep *bound = &frame->steps[i];
        const Step *step = bound->launch.step;
        bool is_joined = step->joins || (i + 1 < segment->end_step && step[1].joins);
        bound->changed = true;
        bound->done = false;
        if (update_variables(bound, run->values) || !bound->is_bound || !step->kernel ||
            is_joined) {
            bound->is_bound = bind_step(bound, run, error);
        }
        if (!bound->is_bound) {
            return blame(step->node, error);
        }
    }
    return true;
}

// Remembers the values of the segment's symbols. True if they have changed.
static bool update_symbols(const Segment *segment, BoundSegment *bound, const int64_t *values) {
    bool changed = false;
    for (int i = 0; i < segment->tape.symbols.count; i++) {
        int64_t value = values[sym_id(segment->tape.symbols.items[i])];
        changed |= value != bound->symbols[i];
        bound->symbols[i] = value;
    }
    return changed;
}

bool frame_bind(Frame *frame, int segment_index, Run *run, const Array *inputs, Error *error) {
    const Plan *plan = frame->plan;
    const Segment *segment = &plan->segments.items[segment_index];
    BoundSegment *bound = &frame->segments[segment_index];
    bool first = segment_index == 0;
    if (!update_symbols(segment, bound, run->values) && bound->bound) {
        if (segment->lends) {
            // A body may have computed the same Syms in a run that failed before it came here.
            (void)sym_tape_run(&segment->tape, run->values);
        }
        return !first || inputs_fit(frame, inputs) || fail_misfit(run, error);
    }
    bound->bound = false;
    bool exact = sym_tape_run(&segment->tape, run->values);
    for (int i = 0; first && i < plan->graph->inputs.count; i++) {
        evaluate_shape(&plan->graph->inputs.items[i]->shape, run->values, &frame->expected[i]);
    }
    if (first && !inputs_fit(frame, inputs)) {
        return fail_misfit(run, error);
    }
    if (!make_checks(segment, run, error)) {
        return false;
    }
    if (!exact) {
        run->sizes_clash = true;
        return FAIL(error, TALLOW_ERROR_INPUT, "a size does not fit in 64 bits");
    }
    if (!measure_buffers(frame, segment, bound->slot_sizes, run, error) ||
        !measure_growths(frame, segment, run, error) ||
        !frame_place_buffers(frame, segment_index, error)) {
        return false;
    }
    bound->bound = bind_steps(frame, segment, run, error);
    return bound->bound;
}
