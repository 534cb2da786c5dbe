// Integer products, and weights that stay narrow.
#include "ir/quantized_math.h"
#include "ref/primitives.h"
#include "ref/product.h"

// ---- Integer products ----

static int32_t term(const Array *operand, int64_t column) {
    if (!is_present(operand)) {
        return 0;
    }
    return (int32_t)number_read(operand, operand->rank > 0 ? column * operand->strides[0] : 0).i64;
}

static Quantizer input_quantizer(const Call *call) {
    const Array *a = &call->inputs[0];
    if (a->dtype != TALLOW_FLOAT32) {
        return (Quantizer){1, term(&call->inputs[INTEGER_A_ZERO], 0)};
    }
    Scalar least = {.f64 = 0};
    Scalar greatest = {.f64 = 0};
    for (int64_t i = 0, count = array_count(a); i < count && !element_is_abandoned(i); i++) {
        Scalar element = number_read(a, array_offset(a, 0, a->rank, i));
        least = number_apply(SCALAR_MIN, a->dtype, least, element);
        greatest = number_apply(SCALAR_MAX, a->dtype, greatest, element);
    }
    return dynamic_quantizer((float)least.f64, (float)greatest.f64);
}

static uint32_t centered_dot(Line a, Quantizer input, Line b, int32_t b_zero, int64_t count) {
    uint32_t sum = 0;
    for (int64_t i = 0; i < count && !element_is_abandoned(i); i++) {
        Scalar element = number_read(a.array, line_offset(a, i));
        int64_t byte = a.array->dtype == TALLOW_FLOAT32 ? quantize_number((float)element.f64, input)
                                                        : element.i64;
        int64_t weight = number_read(b.array, line_offset(b, i)).i64;
        sum += (uint32_t)(byte - input.zero) * (uint32_t)(weight - b_zero);
    }
    return sum;
}

static void finish_integer(const Call *call, int64_t row, int64_t column, uint32_t sum,
                           Quantizer input) {
    DType dtype = call->outputs[0].dtype;
    Scalar v = {.i64 = (int32_t)(sum + (uint32_t)term(&call->inputs[INTEGER_OFFSET], column))};
    if (dtype != TALLOW_INT32) {
        v.f64 = (double)v.i64 * input.scale;
        v = apply_epilogue(call, TALLOW_FLOAT32, row, column, v);
    }
    if (dtype == TALLOW_UINT8) {
        const Array *addends = &call->inputs[INTEGER_ADDEND];
        int64_t addend = is_present(addends) ? read_operand(addends, row, column).i64 : -1;
        v.i64 = requantize_number((float)v.f64, (int32_t)addend,
                                  &call->node->attributes.product.requantization);
    }
    write_result(call, row, column, v);
}

bool ref_integer_matmul(const RefJob *job) {
    const Call *call = job->call;
    const Array *y = &call->outputs[0];
    Array a = array_broadcast_matrices(&call->inputs[0], y);
    Array b = array_broadcast_matrices(&call->inputs[1], y);
    Quantizer input = input_quantizer(call);
    int last = y->rank - 1;
    for (int64_t row = 0, rows = line_count(y, last); row < rows && !work_is_abandoned(); row++) {
        int64_t b_start = array_offset(&b, 0, last - 1, row / y->sizes[last - 1]);
        for (int64_t column = 0; column < y->sizes[last] && !turn_is_abandoned(column); column++) {
            Line b_column = {&b, b_start + column * b.strides[last], b.strides[last - 1]};
            uint32_t sum = centered_dot(line_along(&a, last, row), input, b_column,
                                        term(&call->inputs[INTEGER_B_ZERO], column), a.sizes[last]);
            finish_integer(call, row, column, sum, input);
        }
    }
    return true;
}

static uint32_t convolve(const Call *call, int64_t pixel, int64_t channel, Quantizer input) {
    const Window *window = &call->node->attributes.product.window;
    const Array *x = &call->inputs[0];
    const Array *w = &call->inputs[1];
    int last = x->rank - 1;
    WindowSpan spans[MAX_SPATIAL] = {0};
    int64_t batch = window_spans(call, window, pixel, spans);
    int64_t group = channel / (w->sizes[0] / call->node->attributes.product.groups);
    int32_t b_zero = term(&call->inputs[INTEGER_B_ZERO], channel);
    uint32_t sum = 0;
    for (int64_t tap = 0, taps = array_span(w, 1, last); tap < taps && !turn_is_abandoned(tap);
         tap++) {
        Line inputs = {x, batch * x->strides[0] + group * w->sizes[last] * x->strides[last],
                       x->strides[last]};
        Line weights = {w, channel * w->strides[0] + array_offset(w, 1, last, tap),
                        w->strides[last]};
        if (locate_tap(x, window, spans, tap, &inputs.offset)) {
            sum += centered_dot(inputs, input, weights, b_zero, w->sizes[last]);
        }
    }
    return sum;
}

bool ref_integer_conv(const RefJob *job) {
    const Call *call = job->call;
    const Array *y = &call->outputs[0];
    Quantizer input = input_quantizer(call);
    int last = y->rank - 1;
    for (int64_t pixel = 0, pixels = line_count(y, last); pixel < pixels && !work_is_abandoned();
         pixel++) {
        for (int64_t channel = 0; channel < y->sizes[last] && !turn_is_abandoned(channel);
             channel++) {
            finish_integer(call, pixel, channel, convolve(call, pixel, channel, input), input);
        }
    }
    return true;
}

// ---- Narrow products ----

// Element `index` of a line of codes, scales or zeros.
static double narrow_element(Line line, int64_t index, const Blocks *blocks) {
    bool is_paired = blocks->is_paired && line.array->dtype == TALLOW_UINT8;
    int64_t offset = line_offset(line, is_paired ? index / 2 : index);
    double element = dtype_get_double(line.array->dtype, line.array->data, offset);
    return is_paired ? paired_code((int32_t)element, index) : element;
}

// An operand's scale or zero for one block of a column, or `otherwise` if it is absent.
static double block_parameter(const Call *call, NarrowInput input, int64_t column, int64_t block,
                              double otherwise) {
    const Array *matrix = &call->inputs[input];
    return is_present(matrix)
               ? narrow_element(line_along(matrix, 1, column), block, narrow_blocks(call->node))
               : otherwise;
}

Scalar weights_dot(const Call *call, Scalar sum, Line inputs, Terms terms) {
    const Blocks *blocks = narrow_blocks(call->node);
    if (!blocks) {
        return line_dot(sum, inputs, terms.weights, terms.count);
    }
    for (int64_t i = 0; i < terms.count && !element_is_abandoned(i); i++) {
        int64_t block = (terms.first + i) / blocks->size;
        double zero = block_parameter(call, NARROW_ZEROS, terms.column, block, blocks->zero);
        double scale = block_parameter(call, NARROW_SCALES, terms.column, block, 1);
        double weight = (narrow_element(terms.weights, i, blocks) - zero) * scale;
        sum.f64 += real_read(inputs.array, line_offset(inputs, i)) * weight;
    }
    return sum;
}

bool ref_narrow_matmul(const RefJob *job) {
    const Call *call = job->call;
    const Array *a = &call->inputs[0];
    const Array *y = &call->outputs[0];
    int last = y->rank - 1;
    for (int64_t row = 0, rows = line_count(y, last); row < rows && !work_is_abandoned(); row++) {
        Line inputs = line_along(a, last, row);
        for (int64_t column = 0; column < y->sizes[last] && !turn_is_abandoned(column); column++) {
            Terms terms = {line_along(&call->inputs[1], 1, column), column, 0, a->sizes[last]};
            Scalar sum = weights_dot(call, (Scalar){.f64 = 0}, inputs, terms);
            write_result(call, row, column, apply_epilogue(call, y->dtype, row, column, sum));
        }
    }
    return true;
}
