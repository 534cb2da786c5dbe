// View, concat and pad: each is a few calls to array_copy().
#include "ref/number.h"
#include "ref/primitives.h"
#include "ref/ref.h"

bool ref_view(const RefJob *job) {
    const Call *call = job->call;
    Array source = call->outputs[0];
    for (int axis = 0; axis < source.rank; axis++) {
        // The stride of an axis of size 1 may be any number at all.
        source.strides[axis] = source.sizes[axis] > 1 ? call->params[axis] : 0;
    }
    source.data = array_at(&call->inputs[0], call->params[source.rank]);
    array_copy(&source, &call->outputs[0]);
    return true;
}

// `count` elements along `axis`, from `start`, `step` apart.
static Array slice(const Array *array, int axis, int64_t start, int64_t count, int64_t step) {
    Array part = *array;
    part.data = array_at(array, start * array->strides[axis]);
    part.sizes[axis] = count;
    part.strides[axis] *= step;
    return part;
}

bool ref_concat(const RefJob *job) {
    const Call *call = job->call;
    int axis = call->node->attributes.axis;
    int64_t start = 0;
    for (int i = 0; i < call->node->input_count; i++) {
        const Array *part = &call->inputs[i];
        Array place = slice(&call->outputs[0], axis, start, part->sizes[axis], 1);
        array_copy(part, &place);
        start += part->sizes[axis];
    }
    return true;
}

// Padding that reads evenly spaced elements of the original.
typedef struct Run {
    int64_t source;
    int64_t step;
    int64_t limit; // of its length
} Run;

static int64_t floor_mod(int64_t a, int64_t b) {
    return (a % b + b) % b;
}

// The run that starts at `position`, which counts from the first of the original's `size` elements.
static Run find_run(PadMode mode, int64_t position, int64_t size) {
    if (mode == PAD_EDGE || size == 1) {
        return (Run){position < 0 ? 0 : size - 1, 0, INT64_MAX};
    }
    if (mode == PAD_WRAP) {
        int64_t source = floor_mod(position, size);
        return (Run){source, 1, size - source};
    }
    int64_t period = 2 * (size - 1);
    int64_t phase = floor_mod(position, period);
    if (phase < size - 1) {
        return (Run){phase, 1, size - phase};
    }
    return (Run){period - phase, -1, period - phase + 1};
}

// Writes places `first` up to `end` along one axis of `region`, whose middle is already there.
static void pad_side(const Call *call, const Array *region, int axis, int64_t first, int64_t end) {
    PadMode mode = call->node->attributes.pad_mode;
    if (mode == PAD_CONSTANT) {
        Scalar zero = {0};
        Array fill = {.data = &zero, .dtype = region->dtype};
        if (call->node->input_count > 1 && is_present(&call->inputs[1])) {
            fill.data = call->inputs[1].data;
        }
        Array border = slice(region, axis, first, end - first, 1);
        fill = array_broadcast(&fill, &border);
        array_copy(&fill, &border);
        return;
    }
    int64_t before = call->params[axis];
    while (first < end) {
        Run run = find_run(mode, first - before, call->inputs[0].sizes[axis]);
        int64_t count = min_i64(run.limit, end - first);
        Array source = slice(region, axis, before + run.source, count, run.step);
        Array border = slice(region, axis, first, count, 1);
        array_copy(&source, &border);
        first += count;
    }
}

Array ref_pad_middle(const Call *call) {
    Array middle = call->outputs[0];
    for (int axis = 0; axis < middle.rank; axis++) {
        middle = slice(&middle, axis, call->params[axis], call->inputs[0].sizes[axis], 1);
    }
    return middle;
}

// The written region grows to full size one axis at a time.
void ref_pad_borders(const Call *call) {
    const Array *y = &call->outputs[0];
    Array region = ref_pad_middle(call);
    for (int axis = y->rank - 1; axis >= 0; axis--) {
        int64_t before = call->params[axis];
        region = slice(&region, axis, -before, y->sizes[axis], 1);
        pad_side(call, &region, axis, 0, before);
        pad_side(call, &region, axis, before + call->inputs[0].sizes[axis], y->sizes[axis]);
    }
}

bool ref_pad(const RefJob *job) {
    const Call *call = job->call;
    const Array *x = &call->inputs[0];
    if (call->node->attributes.pad_mode != PAD_CONSTANT && array_count(x) == 0) {
        return FAIL(job->error, TALLOW_ERROR_INPUT,
                    "an empty tensor can only be padded with a constant");
    }
    Array middle = ref_pad_middle(call);
    array_copy(x, &middle);
    ref_pad_borders(call);
    return true;
}
