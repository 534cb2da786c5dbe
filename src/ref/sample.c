// Pool and resample.
#include "ir/quantized_math.h"
#include "ref/number.h"
#include "ref/primitives.h"
#include "ref/window.h"

// The part of one window that is inside the input, as two arrays of one shape.
typedef struct Covered {
    Array elements; // offsets into x, from `start`
    Array places;   // row-major places among x's spatial axes, from `first_place`
    int64_t start;
    int64_t first_place;
    int64_t padded_count;
} Covered;

static Covered cover(const Call *call, int64_t pixel) {
    const Window *window = &call->node->attributes.pool.window;
    const Array *x = &call->inputs[0];
    WindowSpan spans[MAX_SPATIAL] = {0};
    Covered covered = {
        .elements = array_axes(x, 1, 1 + window->rank),
        .places = array_dense(TALLOW_INT64, window->rank, &x->sizes[1], NULL),
        .start = window_spans(call, window, pixel, spans) * x->strides[0],
        .padded_count = 1,
    };
    for (int axis = 0; axis < window->rank; axis++) {
        WindowSpan span = spans[axis];
        int64_t position = span.count > 0 ? span.start + span.first * window->dilation[axis] : 0;
        int64_t step = span.count > 1 ? window->dilation[axis] : 0;
        covered.start += position * covered.elements.strides[axis];
        covered.first_place += position * covered.places.strides[axis];
        covered.padded_count *= span.padded_count;
        covered.elements.sizes[axis] = span.count;
        covered.elements.strides[axis] *= step;
        covered.places.sizes[axis] = span.count;
        covered.places.strides[axis] *= step;
    }
    return covered;
}

static Scalar read_tap(const Covered *covered, int64_t channel_offset, int64_t tap) {
    const Array *elements = &covered->elements;
    int64_t offset = array_offset(elements, 0, elements->rank, tap);
    return number_read(elements, covered->start + channel_offset + offset);
}

static Scalar pool_window(PoolKind kind, const Covered *covered, int64_t channel_offset) {
    DType dtype = covered->elements.dtype;
    ScalarOp op = kind == POOL_MAX ? SCALAR_MAX : SCALAR_ADD;
    int64_t count = array_count(&covered->elements);
    Scalar total = number_identity(op, dtype);
    for (int64_t tap = 0; tap < count && !element_is_abandoned(tap); tap++) {
        total = number_apply(op, dtype, total, read_tap(covered, channel_offset, tap));
    }
    if (kind == POOL_MAX || kind == POOL_SUM) {
        return total;
    }
    int64_t divisor = kind == POOL_AVERAGE ? count : covered->padded_count;
    return number_apply(SCALAR_DIV, dtype, total, number_of_int(dtype, divisor));
}

static Scalar pool_result(const Node *node, const Covered *covered, int64_t channel_offset) {
    PoolKind kind = node->attributes.pool.kind;
    if (node->primitive == PRIMITIVE_POOL || kind == POOL_MAX) {
        return pool_window(kind, covered, channel_offset);
    }
    int64_t count = array_count(&covered->elements);
    return (Scalar){.i64 = average_bytes(pool_window(POOL_SUM, covered, channel_offset).i64, count,
                                         kind == POOL_AVERAGE ? count : covered->padded_count,
                                         node->attributes.pool.from, node->attributes.pool.to)};
}

// The place of the first element that equals `maximum`, or -1 if the window covers none.
static int64_t find_place(const Covered *covered, int64_t channel_offset, Scalar maximum) {
    DType dtype = covered->elements.dtype;
    for (int64_t tap = 0, count = array_count(&covered->elements);
         tap < count && !element_is_abandoned(tap); tap++) {
        if (number_rank(dtype, read_tap(covered, channel_offset, tap)) ==
            number_rank(dtype, maximum)) {
            return covered->first_place +
                   array_offset(&covered->places, 0, covered->places.rank, tap);
        }
    }
    return -1;
}

bool ref_pool(const RefJob *job) {
    const Call *call = job->call;
    const Array *y = &call->outputs[0];
    int last = y->rank - 1;
    for (int64_t pixel = 0, pixels = line_count(y, last); pixel < pixels && !work_is_abandoned();
         pixel++) {
        Covered covered = cover(call, pixel);
        Line results = line_along(y, last, pixel);
        for (int64_t channel = 0; channel < y->sizes[last] && !turn_is_abandoned(channel);
             channel++) {
            int64_t channel_offset = channel * call->inputs[0].strides[last];
            Scalar result = pool_result(call->node, &covered, channel_offset);
            number_write(y, line_offset(results, channel), result);
            if (call->node->output_count > 1) {
                Line places = line_along(&call->outputs[1], last, pixel);
                Scalar place = {.i64 = find_place(&covered, channel_offset, result)};
                number_write(places.array, line_offset(places, channel), place);
            }
        }
    }
    return true;
}

static double interpolate(Line from, int64_t size, Line places, Line weights) {
    double sum = 0;
    for (int64_t tap = 0; tap < weights.array->sizes[1]; tap++) {
        double weight = real_read(weights.array, line_offset(weights, tap));
        if (weight != 0) {
            int64_t place = number_read(places.array, line_offset(places, tap)).i64;
            place = max_i64(0, min_i64(place, size - 1));
            sum += weight * real_read(from.array, line_offset(from, place));
        }
    }
    return sum;
}

bool ref_resample(const RefJob *job) {
    const Call *call = job->call;
    const Array *x = &call->inputs[0];
    const Array *y = &call->outputs[0];
    int axis = call->node->attributes.axis;
    if (x->sizes[axis] == 0) {
        return FAIL(job->error, TALLOW_ERROR_INPUT, "axis %d is empty, so it cannot be resized",
                    axis);
    }
    for (int64_t line = 0, lines = line_count(y, axis); line < lines && !work_is_abandoned();
         line++) {
        Line from = line_along(x, axis, line);
        Line to = line_along(y, axis, line);
        for (int64_t i = 0; i < y->sizes[axis] && !turn_is_abandoned(i); i++) {
            Line places = line_along(&call->inputs[RESAMPLE_PLACES], 1, i);
            Line weights = line_along(&call->inputs[RESAMPLE_WEIGHTS], 1, i);
            real_write(y, line_offset(to, i), interpolate(from, x->sizes[axis], places, weights));
        }
    }
    return true;
}
