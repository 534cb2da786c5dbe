// Copies of any type between any strides. A unit of work is a block of one plane.
#include "cpu/copy.h"

#include "cpu/split.h"

// Blocks hold whole vectors on both sides, and are long enough to stream.
enum { BLOCK_BYTES = 32 << 10, BLOCK_SIDE_MULTIPLE = 16 };

typedef struct CopyState {
    Split split;
    CopyPlane plane;
    int64_t block_rows;
    int64_t block_columns;
    int64_t blocks_down;
    int64_t blocks_across;
    Array pair[2];
} CopyState;

static bool is_transpose(const CopyPlane *plane, int from_unit, int to_unit) {
    return plane->width == sizeof(float) && plane->rows > 1 && plane->columns > 1 &&
           plane->from_strides[from_unit] == 1 && plane->to_strides[to_unit] == 1;
}

// Rows that are too few to fill words are faster one element at a time.
static bool is_byte_transpose(const CopyPlane *plane) {
    enum { FEWEST_ROWS = 8 };
    return plane->width == 1 && plane->rows >= FEWEST_ROWS && plane->columns > 1 &&
           plane->from_strides[0] == 1 && plane->to_strides[1] == 1;
}

void cpu_copy_plane(const Kernels *kernels, const CopyPlane *plane, const void *from, void *to) {
    if (is_transpose(plane, 0, 1)) {
        kernels->transpose(plane->rows, plane->columns, from, plane->from_strides[1], to,
                           plane->to_strides[0]);
    } else if (is_transpose(plane, 1, 0)) {
        kernels->transpose(plane->columns, plane->rows, from, plane->from_strides[0], to,
                           plane->to_strides[1]);
    } else if (is_byte_transpose(plane)) {
        kernels->transpose_bytes(plane->rows, plane->columns, from, plane->from_strides[1], to,
                                 plane->to_strides[0]);
    } else {
        array_copy_plane(plane, from, to);
    }
}

static bool supports(const Node *node) {
    return node->input_count == 1;
}

static void copy_blocks(const void *context, Range blocks, void *scratch) {
    (void)scratch;
    const Launch *launch = context;
    const CopyState *state = launch->state;
    const CopyPlane *plane = &state->plane;
    int outer_rank = state->pair[0].rank - 2;
    for (int64_t index = blocks.first; index < blocks.end; index++) {
        int64_t band = index / state->blocks_across;
        int64_t outer = band / state->blocks_down;
        int64_t row = band % state->blocks_down * state->block_rows;
        int64_t column = index % state->blocks_across * state->block_columns;
        CopyPlane block = *plane;
        block.rows = min_i64(state->block_rows, plane->rows - row);
        block.columns = min_i64(state->block_columns, plane->columns - column);
        int64_t from = array_offset(&state->pair[0], 0, outer_rank, outer) +
                       row * plane->from_strides[0] + column * plane->from_strides[1];
        int64_t to = array_offset(&state->pair[1], 0, outer_rank, outer) +
                     row * plane->to_strides[0] + column * plane->to_strides[1];
        cpu_copy_plane(launch_cpu(launch)->kernels, &block, array_at(&launch->call.inputs[0], from),
                       array_at(&launch->call.outputs[0], to));
    }
}

static bool run_blocks(const Launch *launch, Error *error) {
    (void)error;
    const CopyState *state = launch->state;
    split_run(&state->split, copy_blocks, launch, launch->seats);
    return true;
}

static bool run_plane(const Launch *launch, Error *error) {
    (void)error;
    const CopyState *state = launch->state;
    cpu_copy_plane(launch_cpu(launch)->kernels, &state->plane, launch->call.inputs[0].data,
                   launch->call.outputs[0].data);
    return true;
}

static void bind(Launch *launch) {
    CopyState *state = launch->state;
    state->pair[0] = launch->call.inputs[0];
    state->pair[1] = launch->call.outputs[0];
    array_arrange_copy(state->pair);
    CopyPlane plane = array_last_plane(state->pair);
    state->plane = plane;

    int64_t block_size = BLOCK_BYTES / (int64_t)plane.width;
    int64_t columns = block_size / min_i64(plane.rows, BLOCK_SIDE_MULTIPLE);
    state->block_columns = min_i64(plane.columns, round_up(columns, BLOCK_SIDE_MULTIPLE));
    state->block_rows = round_up(ceil_div(block_size, state->block_columns), BLOCK_SIDE_MULTIPLE);
    state->blocks_down = ceil_div(plane.rows, state->block_rows);
    state->blocks_across = ceil_div(plane.columns, state->block_columns);

    int64_t planes = array_span(&state->pair[0], 0, state->pair[0].rank - 2);
    double cycles_per_byte = is_byte_transpose(&plane) ? 0.4 : 0.07;
    double bytes = (double)array_count(&state->pair[0]) * (double)plane.width;
    state->split =
        split_work(launch_cpu(launch), planes * state->blocks_down * state->blocks_across,
                   bytes * cycles_per_byte, 0);
    if (planes == 1 && state->split.threads == 1) {
        launch->run = run_plane;
    }
    if (is_transpose(&plane, 0, 1) || is_byte_transpose(&plane)) {
        launch->name = "transpose";
    }
}

const TunedKernel cpu_copy = {
    .primitive = PRIMITIVE_CONCAT,
    .supports = supports,
    .kernel = {"copy", sizeof(CopyState), bind, run_blocks},
};
