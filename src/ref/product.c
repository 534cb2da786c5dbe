// Matmul and conv, with their epilogue.
#include "ref/product.h"

#include "ref/primitives.h"

Scalar read_operand(const Array *operand, int64_t row, int64_t column) {
    int last = operand->rank - 1;
    return number_read(operand,
                       array_offset(operand, 0, last, row) + column * operand->strides[last]);
}

Scalar apply_epilogue(const Call *call, DType dtype, int64_t row, int64_t column, Scalar v) {
    const Epilogue *epilogue = &call->node->attributes.product.epilogue;
    Scalar operands[EPILOGUE_END] = {0};
    operands[EPILOGUE_SCALE] = number_of_int(dtype, 1);
    operands[EPILOGUE_GATE] = number_of_int(dtype, 1);
    for (int i = EPILOGUE_SCALE; i < EPILOGUE_END; i++) {
        if (is_present(&call->inputs[i])) {
            operands[i] = read_operand(&call->inputs[i], row, column);
        }
    }
    v = number_apply(SCALAR_MUL, dtype, v, operands[EPILOGUE_SCALE]);
    v = number_apply(SCALAR_ADD, dtype, v, operands[EPILOGUE_BIAS]);
    v = number_apply(SCALAR_ADD, dtype, v, operands[EPILOGUE_RESIDUAL]);
    if (epilogue->clamps) {
        v = number_apply(SCALAR_MAX, dtype, v, (Scalar){.f64 = epilogue->low});
        v = number_apply(SCALAR_MIN, dtype, v, (Scalar){.f64 = epilogue->high});
    }
    if (epilogue->activates) {
        v = number_apply(epilogue->activation, dtype, v, operands[EPILOGUE_SLOPE]);
    }
    v = number_apply(SCALAR_MUL, dtype, v, operands[EPILOGUE_GATE]);
    return number_apply(SCALAR_ADD, dtype, v, operands[EPILOGUE_SKIP]);
}

void write_result(const Call *call, int64_t row, int64_t column, Scalar v) {
    const Array *y = &call->outputs[0];
    number_write(y, line_offset(line_along(y, y->rank - 1, row), column), v);
}

static void finish(const Call *call, int64_t row, int64_t column, Scalar v) {
    write_result(call, row, column, apply_epilogue(call, call->outputs[0].dtype, row, column, v));
}

bool ref_matmul(const RefJob *job) {
    const Call *call = job->call;
    const Array *y = &call->outputs[0];
    Array a = array_broadcast_matrices(&call->inputs[0], y);
    Array b = array_broadcast_matrices(&call->inputs[1], y);
    int last = y->rank - 1;
    for (int64_t row = 0, rows = line_count(y, last); row < rows && !work_is_abandoned(); row++) {
        Line a_row = line_along(&a, last, row);
        int64_t b_start = array_offset(&b, 0, last - 1, row / y->sizes[last - 1]);
        for (int64_t column = 0; column < y->sizes[last] && !turn_is_abandoned(column); column++) {
            Line b_column = {&b, b_start + column * b.strides[last], b.strides[last - 1]};
            finish(call, row, column, line_dot((Scalar){0}, a_row, b_column, a.sizes[last]));
        }
    }
    return true;
}

bool locate_tap(const Array *x, const Window *window, const WindowSpan *spans, int64_t tap,
                int64_t *offset) {
    for (int axis = window->rank - 1; axis >= 0; axis--) {
        int64_t position = spans[axis].start + tap % window->kernel[axis] * window->dilation[axis];
        if (position < 0 || position >= x->sizes[1 + axis]) {
            return false;
        }
        *offset += position * x->strides[1 + axis];
        tap /= window->kernel[axis];
    }
    return true;
}

static Scalar convolve(const Call *call, int64_t batch, const WindowSpan *spans, int64_t channel) {
    const Window *window = &call->node->attributes.product.window;
    const Array *x = &call->inputs[0];
    const Array *w = &call->inputs[1];
    int last = x->rank - 1;
    int64_t group = channel / (w->sizes[0] / call->node->attributes.product.groups);
    int64_t start = batch * x->strides[0] + group * w->sizes[last] * x->strides[last];
    // Padding is multiplied like any other zero, so that a weight that is not finite gives NaN.
    Scalar zero = {0};
    Array zeros = {.data = &zero, .dtype = x->dtype};
    Scalar sum = {0};
    for (int64_t tap = 0, taps = array_span(w, 1, last); tap < taps && !turn_is_abandoned(tap);
         tap++) {
        Line pixel = {x, start, x->strides[last]};
        if (!locate_tap(x, window, spans, tap, &pixel.offset)) {
            pixel = (Line){&zeros, 0, 0};
        }
        Line weights = {w, channel * w->strides[0] + array_offset(w, 1, last, tap),
                        w->strides[last]};
        Terms terms = {weights, channel, tap * w->sizes[last], w->sizes[last]};
        sum = weights_dot(call, sum, pixel, terms);
    }
    return sum;
}

bool ref_conv(const RefJob *job) {
    const Call *call = job->call;
    const Array *y = &call->outputs[0];
    int last = y->rank - 1;
    for (int64_t pixel = 0, pixels = line_count(y, last); pixel < pixels && !work_is_abandoned();
         pixel++) {
        WindowSpan spans[MAX_SPATIAL] = {0};
        int64_t batch = window_spans(call, &call->node->attributes.product.window, pixel, spans);
        for (int64_t channel = 0; channel < y->sizes[last] && !turn_is_abandoned(channel);
             channel++) {
            finish(call, pixel, channel, convolve(call, batch, spans, channel));
        }
    }
    return true;
}
