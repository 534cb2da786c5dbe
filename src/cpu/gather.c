// Gathers. The reference kernel already moves whole rows, so each thread runs it on a slice.
#include <stdatomic.h>

#include "cpu/split.h"
#include "ref/ref.h"

typedef struct GatherState {
    Split split;
    int axis; // of the output, along which it is sliced
} GatherState;

typedef struct GatherJob {
    const Launch *launch;
    atomic_bool *failed;
} GatherJob;

static void narrow(Array *array, int axis, Range range) {
    array->data = array_at(array, range.first * array->strides[axis]);
    array->sizes[axis] = range.end - range.first;
}

static void gather_slice(const void *context, Range range, void *scratch) {
    const GatherJob *job = context;
    const Call *whole = &job->launch->call;
    int axis = ((const GatherState *)job->launch->state)->axis;
    int index_axis = axis - whole->node->attributes.axis;
    Array inputs[1 + MAX_RANK];
    for (int i = 0; i < whole->node->input_count; i++) {
        inputs[i] = whole->inputs[i];
        if (i == 0 && index_axis < 0) {
            narrow(&inputs[i], axis, range);
        } else if (i > 0 && index_axis >= 0) {
            narrow(&inputs[i], index_axis, range);
        }
    }
    Array output = whole->outputs[0];
    narrow(&output, axis, range);
    Call slice = {.node = whole->node, .inputs = inputs, .outputs = &output};
    Error error;
    if (!ref_run(&slice, scratch, &error)) {
        atomic_store(job->failed, true);
    }
}

static bool run_whole(const Launch *launch, Error *error) {
    return ref_run(&launch->call, NULL, error);
}

static bool run_slices(const Launch *launch, Error *error) {
    const GatherState *state = launch->state;
    atomic_bool failed = false;
    GatherJob job = {launch, &failed};
    split_run(&state->split, gather_slice, &job, launch->seats);
    // Going again on one thread reports the first bad index, however the threads were timed.
    return !atomic_load(&failed) || run_whole(launch, error);
}

static void bind(Launch *launch) {
    const double cycles_per_index = 2;
    const double cycles_per_byte = 0.07;
    const Call *call = &launch->call;
    const Array *y = &call->outputs[0];
    GatherState *state = launch->state;
    int end = call->node->attributes.axis + call->inputs[1].rank;
    state->axis = 0;
    // An outer axis that can be shared evenly leaves each thread with memory of its own.
    int threads = launch_cpu(launch)->threads;
    for (int axis = 1; axis < end && y->sizes[state->axis] % threads != 0; axis++) {
        state->axis = y->sizes[axis] > y->sizes[state->axis] ? axis : state->axis;
    }
    double cycles = (double)array_span(y, 0, end) * call->node->input_count * cycles_per_index +
                    (double)array_count(y) * (double)dtype_size(y->dtype) * cycles_per_byte;
    state->split = split_work(launch_cpu(launch), end > 0 ? y->sizes[state->axis] : 1, cycles, 0);
    if (state->split.threads > 1) {
        launch->run = run_slices;
    }
}

const TunedKernel cpu_gather = {
    .primitive = PRIMITIVE_GATHER,
    .kernel = {"gather", sizeof(GatherState), bind, run_whole},
};
