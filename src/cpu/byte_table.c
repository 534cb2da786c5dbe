// Maps from one byte to one byte, whatever lies between, as a table that is filled while compiling.
#include "cpu/split.h"
#include "ref/ref.h"

enum { ENTRIES = UINT8_MAX + 1, BYTES_PER_UNIT = 1024 };

static bool is_byte(DType dtype) {
    return dtype == TALLOW_UINT8 || dtype == TALLOW_INT8;
}

static bool supports(const Node *node) {
    return node->input_count == 1 && is_byte(node->inputs[0]->dtype) &&
           is_byte(node->outputs[0].dtype) &&
           shape_equal(&node->inputs[0]->shape, &node->outputs[0].shape);
}

static void prepare(const CpuDevice *cpu, Arena *arena, Step *step) {
    (void)cpu;
    const Node *node = step->node;
    const int64_t count = ENTRIES;
    uint8_t bytes[ENTRIES];
    for (int i = 0; i < ENTRIES; i++) {
        bytes[i] = (uint8_t)i;
    }
    Array input = array_dense(node->inputs[0]->dtype, 1, &count, bytes);
    Array table =
        array_dense(node->outputs[0].dtype, 1, &count, NEW_ARRAY(arena, uint8_t, ENTRIES));
    Error error;
    if (!ref_evaluate(&(Call){.node = node, .inputs = &input, .outputs = &table}, &error)) {
        arena_unwind(&error);
    }
    step->data = table.data;
}

// A unit of work is a piece of a row.
typedef struct TableState {
    Split split;
    Array pair[2]; // the input and the output, coalesced
    int64_t pieces;
} TableState;

static void bind(Launch *launch) {
    const double cycles_per_byte = 0.25;
    TableState *state = launch->state;
    Array *pair = state->pair;
    pair[0] = launch->call.inputs[0];
    pair[1] = launch->call.outputs[0];
    array_coalesce(pair, 2);
    int last = pair[0].rank - 1;
    if (pair[0].strides[last] != 1 || pair[1].strides[last] != 1) {
        cpu_bind_reference(launch);
        return;
    }
    state->pieces = ceil_div(pair[0].sizes[last], BYTES_PER_UNIT);
    state->split = split_work(launch_cpu(launch), array_span(pair, 0, last) * state->pieces,
                              (double)array_count(pair) * cycles_per_byte, 0);
}

static void look_up_pieces(const void *context, Range units, void *scratch) {
    (void)scratch;
    const Launch *launch = context;
    const TableState *state = launch->state;
    const Array *pair = state->pair;
    int last = pair[0].rank - 1;
    for (int64_t unit = units.first; unit < units.end; unit++) {
        int64_t row = unit / state->pieces;
        int64_t start = unit % state->pieces * BYTES_PER_UNIT;
        const uint8_t *from =
            array_at(&launch->call.inputs[0], array_offset(&pair[0], 0, last, row) + start);
        uint8_t *to =
            array_at(&launch->call.outputs[0], array_offset(&pair[1], 0, last, row) + start);
        launch_cpu(launch)->kernels->look_up(
            launch->step->data, from, min_i64(BYTES_PER_UNIT, pair[0].sizes[last] - start), to);
    }
}

static bool run(const Launch *launch, Error *error) {
    (void)error;
    split_run(&((const TableState *)launch->state)->split, look_up_pieces, launch, launch->seats);
    return true;
}

const TunedKernel cpu_byte_table = {
    .primitive = PRIMITIVE_MAP,
    .supports = supports,
    .prepare = prepare,
    .kernel = {"byte table", sizeof(TableState), bind, run},
};
