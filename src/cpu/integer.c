// Matrix products and convolutions of bytes. Both multiply rows of bytes: the input's own where
// those are whole words, and otherwise windows that each thread gathers for itself.
#include "cpu/integer.h"

#include <limits.h>

#include "base/allowance.h"
#include "cpu/conv.h"
#include "ir/builder.h"

// What is decided while compiling.
typedef struct IntegerWeights {
    const void *packed; // NULL unless the weights are constant
    bool has_zeros;     // the signed weights have a zero point that may not be 0
} IntegerWeights;

static bool accepts(const Node *node, int index, const Operand *operand) {
    if (is_convolution(node->primitive) &&
        (index == 1 || (index == 0 && node->inputs[0]->dtype == TALLOW_UINT8))) {
        return cpu_conv.accepts(node, index, operand);
    }
    return index == 1 || operand->layout.shape.rank == 0 || sink_accepts(operand);
}

// Unsigned weights are made signed as they are packed, which moves their zero point.
static int32_t zero_shift(const Node *node) {
    return node->inputs[1]->dtype == TALLOW_UINT8 ? -BYTE_MIDDLE : 0;
}

// Groups too narrow for a vector are computed several at once.
static int64_t groups_to_merge(const Weights *weights, int64_t lanes) {
    int64_t merged = min_i64(lanes / weights->layout.columns, weights->groups);
    while (merged > 1 && weights->groups % merged != 0) {
        merged--;
    }
    return max_i64(merged, 1);
}

static Packing describe(const CpuDevice *cpu, const Node *node, const Array *b, bool has_zeros) {
    Packing packing = {.element_bytes = 1,
                       .bits = CHAR_BIT,
                       .flip = -zero_shift(node),
                       .merged = 1,
                       .multiple = 1,
                       .lanes = cpu->kernels->lanes,
                       .has_sums = true};
    if (!is_convolution(node->primitive)) {
        packing.source = matmul_weights(b);
    } else if (conv_is_depthwise(node)) {
        packing.source = conv_weights(b, 1);
        packing.order = ORDER_DEPTHWISE;
        packing.across = b->sizes[b->rank - 2];
    } else {
        packing.source = conv_weights(b, node->attributes.product.groups);
        packing.merged = has_zeros ? 1 : groups_to_merge(&packing.source, packing.lanes);
    }
    return packing;
}

static void prepare(const CpuDevice *cpu, Arena *arena, Step *step) {
    const Node *node = step->node;
    IntegerWeights *weights = NEW(arena, IntegerWeights);
    Value zeros = node->inputs[INTEGER_B_ZERO];
    double zero = 0;
    weights->has_zeros = (zeros && !ir_constant_scalar(zeros, &zero)) || zero != -zero_shift(node);
    Array b;
    if ((is_convolution(node->primitive) || matmul_shares_weights(node)) &&
        words_source(step, 1, &b)) {
        Packing packing = describe(cpu, node, &b, weights->has_zeros);
        weights->packed = words_prepare(cpu, step, 1, &packing);
    }
    step->data = weights;
}

// ---- Binding ----

// The input as the product reads it: a float32 one has become dense bytes.
static Array byte_input(const Launch *launch) {
    const Array *a = &launch->call.inputs[0];
    return a->dtype == TALLOW_UINT8 ? *a
                                    : array_dense(TALLOW_UINT8, a->rank, a->sizes, launch->scratch);
}

static void bind_rows(Launch *launch, const Array *input, bool is_pointwise) {
    IntegerState *state = launch->state;
    const Packing *packing = &state->packing;
    const Array *output = &launch->call.outputs[0];
    int64_t rows = array_span(output, 0, output->rank - 1) / state->matrices;
    int64_t depth = packing->source.layout.taps * packing->source.layout.depth * packing->merged;
    if (is_pointwise) {
        state->window = geometry_of_rows(rows, array_row_stride(input));
    }
    if (!is_pointwise || depth % WORD_BYTES != 0) {
        state->gather_stride = round_up(depth + ROW_SLACK, CACHE_LINE);
    }
    launch->seat_size = partition_integer(launch_cpu(launch), rows, state);
}

static void bind(Launch *launch) {
    const CpuDevice *cpu = launch_cpu(launch);
    Call call = launch->call;
    const IntegerWeights *weights = launch->step->data;
    IntegerState *state = launch->state;
    if (array_count(&call.inputs[0]) == 0 && !weights->packed) {
        cpu_bind_reference(launch);
        return;
    }
    *state = (IntegerState){
        .packing = describe(cpu, call.node, &call.inputs[1], weights->has_zeros), .matrices = 1};
    if (call.inputs[0].dtype == TALLOW_FLOAT32) {
        state->packed_offset = dynamic_bind(cpu, &call.inputs[0], &state->dynamic);
    }
    launch->scratch_size =
        state->packed_offset + (weights->packed ? 0 : packing_bytes(&state->packing));
    Array input = byte_input(launch);
    if (!is_convolution(call.node->primitive)) {
        const Array *output = &call.outputs[0];
        state->matrices =
            matmul_shares_weights(call.node) ? 1 : array_span(output, 0, output->rank - 2);
        bind_rows(launch, &input, true);
        return;
    }
    call.inputs = &input;
    state->window = call_geometry(&call, &call.node->attributes.product.window);
    if (state->packing.order == ORDER_DEPTHWISE) {
        launch->name = "integer depthwise conv";
        launch->seat_size = partition_byte_depthwise(cpu, state);
    } else {
        bind_rows(launch, &input, conv_is_pointwise(&state->window, &input));
    }
}

// ---- Running ----

static ByteOutput output_of(const Call *call) {
    const Array *inputs = call->inputs;
    if (call->outputs[0].dtype != TALLOW_UINT8) {
        return call->outputs[0].dtype == TALLOW_INT32 ? OUTPUT_SUMS : OUTPUT_FLOATS;
    }
    bool is_late = call->node->attributes.product.epilogue.activates ||
                   inputs[EPILOGUE_RESIDUAL].data || inputs[EPILOGUE_GATE].data ||
                   inputs[EPILOGUE_SKIP].data;
    return is_late ? OUTPUT_LATE_BYTES : OUTPUT_BYTES;
}

static ByteSteps steps_of(const Node *node, ByteOutput output) {
    const Requantization *given = &node->attributes.product.requantization;
    const Epilogue *epilogue = &node->attributes.product.epilogue;
    bool clamps = epilogue->clamps && output == OUTPUT_BYTES;
    int32_t low = clamps ? quantize_number(epilogue->low, given->result) : 0;
    int32_t high = clamps ? quantize_number(epilogue->high, given->result) : UINT8_MAX;
    ByteSteps steps = {.inverse = 1 / given->result.scale,
                       .zero = given->result.zero,
                       .least = (float)(low - given->result.zero),
                       .greatest = (float)(high - given->result.zero),
                       .least_byte = (uint8_t)low};
    if (node->inputs[INTEGER_ADDEND]) {
        steps.result_weight = given->augend.scale / given->total.scale;
        steps.addend_weight = given->addend.scale / given->total.scale;
        steps.addend_shift =
            (float)(given->result.zero - given->augend.zero) * steps.result_weight -
            (float)given->addend.zero * steps.addend_weight;
        steps.total_zero = given->total.zero;
    }
    return steps;
}

static ByteSink byte_sink_of(const Call *call, float factor) {
    const Array *addend = &call->inputs[INTEGER_ADDEND];
    ByteSink sink = {.output = output_of(call), .factor = factor, .floats = sink_of(call)};
    if (call->outputs[0].dtype == TALLOW_UINT8) {
        sink.bytes = call->outputs[0].data;
        sink.byte_stride = sink.floats.out_stride;
        sink.floats.out = NULL;
        sink.addend = addend->data;
        sink.addend_stride = addend->data ? array_row_stride(addend) : 0;
        sink.steps = steps_of(call->node, sink.output);
    }
    return sink;
}

static IntegerProduct product_of(const Launch *launch, Quantizer input) {
    const IntegerState *state = launch->state;
    const IntegerWeights *weights = launch->step->data;
    const WeightLayout *layout = &state->packing.source.layout;
    const Call *call = &launch->call;
    return (IntegerProduct){.dots = launch_cpu(launch)->dots,
                            .depth = layout->taps * layout->depth * state->packing.merged,
                            .words = packing_units(&state->packing),
                            .weights = weights->packed,
                            .input_zero = input.zero,
                            .zeros = call->inputs[INTEGER_B_ZERO].data,
                            .zero_shift = zero_shift(call->node),
                            .has_zeros = weights->has_zeros,
                            .offsets = call->inputs[INTEGER_OFFSET].data,
                            .sink = byte_sink_of(call, input.scale)};
}

// Just past the element with the highest address.
static const uint8_t *end_of(const Array *bytes) {
    Extent extent;
    (void)array_extent(bytes, &extent);
    return array_at(bytes, extent.end);
}

// For weights that are not constant. A convolution has just matrix 0.
static void run_matrix(const Launch *launch, const IntegerProduct *whole, const Array *input,
                       ByteImage image, int64_t index) {
    const IntegerState *state = launch->state;
    const Array *output = &launch->call.outputs[0];
    const Array *b = &launch->call.inputs[1];
    IntegerProduct product =
        integer_window(whole, index * state->partition.rows, 0, whole->sink.floats.columns);
    void *packed = (char *)launch->scratch + state->packed_offset;
    const void *weights = index > 0 ? batch_matrix(b, output, index) : b->data;
    words_pack(launch_cpu(launch), &state->packing, weights, packed);
    product.weights = packed;
    image.data = index > 0 ? batch_matrix(input, output, index) : image.data;
    integer_run(launch, &product, &image);
}

static bool run(const Launch *launch, Error *error) {
    (void)error;
    const IntegerState *state = launch->state;
    const Packing *packing = &state->packing;
    const int32_t *zero = launch->call.inputs[INTEGER_A_ZERO].data;
    Quantizer quantizer = {1, zero ? *zero : 0};
    if (launch->call.inputs[0].dtype == TALLOW_FLOAT32) {
        quantizer = dynamic_run(launch, &state->dynamic);
    }
    Array input = byte_input(launch);
    IntegerProduct product = product_of(launch, quantizer);
    bool is_depthwise = packing->order == ORDER_DEPTHWISE;
    ByteImage image = {&state->window, input.data, end_of(&input),
                       is_depthwise ? packing_columns(packing)
                                    : packing->source.layout.depth * packing->merged,
                       (uint8_t)quantizer.zero};
    if (product.weights) {
        integer_run(launch, &product, &image);
        return true;
    }
    for (int64_t index = 0; index < state->matrices && !work_is_abandoned(); index++) {
        run_matrix(launch, &product, &input, image, index);
    }
    return true;
}

const TunedKernel cpu_integer_conv = {
    .primitive = PRIMITIVE_INTEGER_CONV,
    .accepts = accepts,
    .prepare = prepare,
    .kernel = {"integer conv", sizeof(IntegerState), bind, run},
};

const TunedKernel cpu_integer_matmul = {
    .primitive = PRIMITIVE_INTEGER_MATMUL,
    .accepts = accepts,
    .prepare = prepare,
    .kernel = {"integer gemm", sizeof(IntegerState), bind, run},
};
