// Attention for a few queries over many keys, as in decoding. Cutting the keys into spans gives
// every thread work, however few the heads are. The cuts do not depend on the number of threads, so
// neither do the results.
#include "cpu/attention.h"
#include "cpu/narrow_weights.h"

// `row` counts the queries of all heads.
static SpanResult *result_of(const Launch *launch, int64_t row, int64_t span) {
    const SpansState *state = launch->state;
    const Array *output = &launch->call.outputs[0];
    size_t size = span_result_size(output->sizes[output->rank - 1]);
    return (SpanResult *)((char *)launch->scratch + (size_t)(row * state->spans + span) * size);
}

static SpanRow span_row(const Launch *launch, int64_t row, int64_t span) {
    const SpansState *state = launch->state;
    const Array *output = &launch->call.outputs[0];
    const Array *mask = &launch->call.inputs[ATTENTION_MASK];
    int64_t head = row / state->queries;
    int64_t query = row % state->queries;
    SpanRow result = {
        .query = attention_rows(&launch->call.inputs[ATTENTION_QUERY], output, head, query).data,
        .result = result_of(launch, row, span)};
    if (mask->data) {
        result.mask = attention_rows(mask, output, head, query).data +
                      span * SPAN_KEYS * attention_mask_stride(mask);
    }
    return result;
}

static CacheRows cache_rows(const Array *array, const Array *like, int64_t head, int64_t row) {
    int last = array->rank - 1;
    int64_t stride = array->strides[last - 1] * (int64_t)dtype_size(array->dtype);
    return (CacheRows){(const char *)batch_matrix(array, like, head) + row * stride, stride,
                       array->sizes[last]};
}

static void join_task(void *context, int64_t group, int seat) {
    (void)seat;
    const Launch *launch = context;
    const SpansState *state = launch->state;
    const Array *output = &launch->call.outputs[0];
    int64_t rows = state->sharing * state->queries;
    for (int64_t row = group * rows; row < (group + 1) * rows; row++) {
        Rows out = attention_rows(output, output, row / state->queries, row % state->queries);
        launch_cpu(launch)->kernels->join_spans(
            result_of(launch, row, 0), state->spans, output->sizes[output->rank - 1],
            launch->call.node->attributes.attention.zeroes_nan, (float *)out.data);
    }
}

static void span_task(void *context, int64_t index, int seat) {
    const Launch *launch = context;
    const SpansState *state = launch->state;
    const Array *inputs = launch->call.inputs;
    const Array *output = &launch->call.outputs[0];
    const Attributes *attributes = &launch->call.node->attributes;
    int last = output->rank - 1;
    int64_t group = index / state->spans;
    int64_t head = group * state->sharing;
    int64_t first_key = index % state->spans * SPAN_KEYS;
    AttentionSpan span = {.count =
                              min_i64(SPAN_KEYS, inputs[ATTENTION_KEY].sizes[last - 1] - first_key),
                          .keys = cache_rows(&inputs[ATTENTION_KEY], output, head, first_key),
                          .values = cache_rows(&inputs[ATTENTION_VALUE], output, head, first_key),
                          .format = narrow_float_format(inputs[ATTENTION_KEY].dtype),
                          .widened = seat_scratch(launch->seats, seat),
                          .scale = (float)attributes->attention.scale,
                          .mask_varies = inputs[ATTENTION_MASK].data &&
                                         attention_mask_stride(&inputs[ATTENTION_MASK]),
                          .mask_replaces = attributes->attention.mask_replaces};
    int64_t end = (head + state->sharing) * state->queries;
    for (int64_t row = head * state->queries; row < end; row++) {
        span.rows[span.row_count++] = span_row(launch, row, index % state->spans);
        if (span.row_count == SPAN_ROWS || row == end - 1) {
            launch_cpu(launch)->kernels->attention_span(&span);
            span.row_count = 0;
        }
    }
    if (state->spans == 1) {
        join_task(context, group, seat);
    }
}

static bool run(const Launch *launch, Error *error) {
    (void)error;
    const SpansState *state = launch->state;
    pool_run(state->threads, state->groups * state->spans, span_task, (void *)launch);
    if (state->spans > 1) {
        pool_run(state->join_threads, state->groups, join_task, (void *)launch);
    }
    return true;
}

static bool is_shared_along(const Array *array, int axis) {
    return array->sizes[axis] == 1 || array->strides[axis] == 0;
}

void attention_bind_spans(Launch *launch) {
    enum { QUERIES_PER_FETCH = 4, CYCLES_PER_JOIN = 8 };
    const CpuDevice *cpu = launch_cpu(launch);
    const Array *keys = &launch->call.inputs[ATTENTION_KEY];
    const Array *output = &launch->call.outputs[0];
    int last = output->rank - 1;
    int64_t heads = array_span(output, 0, last - 1);
    SpansState *state = launch->state;
    bool shares = last >= 2 && is_shared_along(keys, last - 2) &&
                  is_shared_along(&launch->call.inputs[ATTENTION_VALUE], last - 2);
    state->queries = output->sizes[last - 1];
    state->sharing = shares ? output->sizes[last - 2] : 1;
    state->groups = heads / state->sharing;
    state->spans = ceil_div(keys->sizes[last - 1], SPAN_KEYS);

    const int64_t results[] = {heads, state->queries, state->spans,
                               (int64_t)span_result_size(output->sizes[last])};
    if (!array_byte_size(TALLOW_UINT8, COUNT_OF(results), results, &launch->scratch_size)) {
        launch->scratch_size = SIZE_MAX;
    }
    double vectors = (double)heads * (double)keys->sizes[last - 1] *
                     (double)(keys->sizes[last] + output->sizes[last]) / cpu->kernels->lanes;
    state->threads = cpu_threads_for(cpu, vectors * (double)(state->queries + QUERIES_PER_FETCH));
    state->join_threads =
        cpu_threads_for(cpu, (double)launch->scratch_size / CACHE_LINE * CYCLES_PER_JOIN);
    if (dtype_is_half(keys->dtype)) {
        int64_t longest = max_i64(keys->sizes[last], output->sizes[last]);
        launch->seat_size = (size_t)(SPAN_BLOCK_KEYS * longest) * sizeof(float);
    }
    launch->run = run;
}
