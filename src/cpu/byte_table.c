// Maps from one byte to one byte, whatever lies between, as a table that is filled while compiling.
#include "cpu/split.h"
#include "ir/quantized.h"
#include "ref/ref.h"

enum { ENTRIES = UINT8_MAX + 1, BYTES_PER_UNIT = 4096 };

static bool supports(const Node *node) {
    return node->input_count == 1 && is_byte_type(node->inputs[0]->dtype) &&
           is_byte_type(node->outputs[0].dtype) &&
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

// A unit of work is a piece of a long row, or some short rows.
typedef struct TableState {
    Split split;
    Array pair[2]; // the input and the output, arranged as for a copy
    CopyPlane plane;
    int64_t unit_rows;
    int64_t units_down; // in one plane
    int64_t units_across;
} TableState;

static void bind(Launch *launch) {
    const double cycles_per_byte = 0.25;
    TableState *state = launch->state;
    Array *pair = state->pair;
    pair[0] = launch->call.inputs[0];
    pair[1] = launch->call.outputs[0];
    array_arrange_copy(pair);
    state->plane = array_last_plane(pair);
    state->unit_rows = ceil_div(BYTES_PER_UNIT, state->plane.columns);
    state->units_down = ceil_div(state->plane.rows, state->unit_rows);
    state->units_across = ceil_div(state->plane.columns, BYTES_PER_UNIT);
    int64_t units = array_span(pair, 0, pair->rank - 2) * state->units_down * state->units_across;
    state->split =
        split_work(launch_cpu(launch), units, (double)array_count(pair) * cycles_per_byte, 0);
}

static void look_up_row(const Launch *launch, const uint8_t *from, int64_t count, uint8_t *to) {
    const CopyPlane *plane = &((const TableState *)launch->state)->plane;
    const uint8_t *table = launch->step->data;
    if (plane->from_strides[1] == 1 && plane->to_strides[1] == 1) {
        launch_cpu(launch)->kernels->look_up(table, from, count, to);
        return;
    }
    for (int64_t i = 0; i < count; i++) {
        to[i * plane->to_strides[1]] = table[from[i * plane->from_strides[1]]];
    }
}

static void look_up_pieces(const void *context, Range units, void *scratch) {
    (void)scratch;
    const Launch *launch = context;
    const TableState *state = launch->state;
    const CopyPlane *plane = &state->plane;
    int outer_rank = state->pair[0].rank - 2;
    for (int64_t unit = units.first; unit < units.end; unit++) {
        int64_t column = unit % state->units_across * BYTES_PER_UNIT;
        int64_t first = unit / state->units_across % state->units_down * state->unit_rows;
        int64_t outer = unit / state->units_across / state->units_down;
        const uint8_t *from =
            array_at(&launch->call.inputs[0], array_offset(&state->pair[0], 0, outer_rank, outer) +
                                                  column * plane->from_strides[1]);
        uint8_t *to =
            array_at(&launch->call.outputs[0], array_offset(&state->pair[1], 0, outer_rank, outer) +
                                                   column * plane->to_strides[1]);
        for (int64_t row = first; row < min_i64(first + state->unit_rows, plane->rows); row++) {
            look_up_row(launch, from + row * plane->from_strides[0],
                        min_i64(BYTES_PER_UNIT, plane->columns - column),
                        to + row * plane->to_strides[0]);
        }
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
