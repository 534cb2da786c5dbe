// Matrix products of float64 and of integers. A unit of work is a panel of columns for a block of
// one matrix's rows. It copies its weights side by side, a stretch of the depth at a time.
#include <string.h>

#include "cpu/product.h"
#include "cpu/split.h"

enum { BLOCK_ROWS = 256, STRETCH = 192 };

typedef struct PlainState {
    Split split;
    int64_t rows; // of each matrix; all rows form one if they share the weights
    int64_t blocks;
    int64_t panels;
    int64_t panel_columns;
} PlainState;

static bool supports(const Node *node) {
    return !cpu_is_float32(node);
}

static bool accepts(const Node *node, int index, const Operand *operand) {
    return cpu_matmul.accepts(node, index, operand);
}

static PlainType type_of(DType dtype) {
    if (dtype == TALLOW_FLOAT64) {
        return PLAIN_FLOAT64;
    }
    return dtype_size(dtype) == sizeof(int32_t) ? PLAIN_INT32 : PLAIN_INT64;
}

// The panel of a unit, but for its depth and weights.
static PlainPanel start_panel(const Launch *launch, int64_t matrix, Range rows, Range columns) {
    const PlainState *state = launch->state;
    const Array *a = &launch->call.inputs[0];
    const Array *bias = &launch->call.inputs[EPILOGUE_BIAS];
    const Array *y = &launch->call.outputs[0];
    int64_t size = (int64_t)dtype_size(y->dtype);
    int64_t stride =
        matmul_shares_weights(launch->call.node) ? array_row_stride(a) : a->strides[a->rank - 2];
    int64_t out_row = matrix * state->rows + rows.first;
    return (PlainPanel){.type = type_of(y->dtype),
                        .rows = rows.end - rows.first,
                        .width = (columns.end - columns.first) * size,
                        .input =
                            (const char *)batch_matrix(a, y, matrix) + rows.first * stride * size,
                        .input_stride = stride * size,
                        .starts = bias->data ? array_at(bias, columns.first) : NULL,
                        .out = array_at(y, out_row * array_row_stride(y) + columns.first),
                        .out_stride = array_row_stride(y) * size};
}

static void multiply_unit(const Launch *launch, int64_t matrix, Range rows, Range columns,
                          void *scratch) {
    const PlainState *state = launch->state;
    const Array *b = &launch->call.inputs[1];
    const int64_t *strides = &b->strides[b->rank - 2];
    int64_t depth = b->sizes[b->rank - 2];
    int64_t size = (int64_t)dtype_size(b->dtype);
    const char *weights = batch_matrix(b, &launch->call.outputs[0], matrix);
    PlainPanel panel = start_panel(launch, matrix, rows, columns);
    panel.weights = scratch;
    // What lies beside a narrow panel is multiplied too, and might be slow.
    if (columns.end - columns.first < state->panel_columns) {
        memset(scratch, 0, (size_t)(min_i64(depth, STRETCH) * state->panel_columns * size));
    }
    for (int64_t k = 0; k < depth; k += STRETCH) {
        panel.depth = min_i64(STRETCH, depth - k);
        const CopyPlane plane = {(size_t)size,
                                 panel.depth,
                                 columns.end - columns.first,
                                 {strides[0], strides[1]},
                                 {state->panel_columns, 1}};
        array_copy_plane(&plane, weights + (k * strides[0] + columns.first * strides[1]) * size,
                         scratch);
        launch_cpu(launch)->kernels->plain_product(&panel);
        panel.input += panel.depth * size;
        panel.starts = panel.out;
        panel.start_stride = panel.out_stride;
    }
}

static void multiply_units(const void *context, Range units, void *scratch) {
    const Launch *launch = context;
    const PlainState *state = launch->state;
    const Array *y = &launch->call.outputs[0];
    for (int64_t unit = units.first; unit < units.end; unit++) {
        int64_t first = unit % state->panels * state->panel_columns;
        int64_t block = unit / state->panels;
        multiply_unit(launch, block / state->blocks,
                      range_piece(state->rows, state->blocks, block % state->blocks),
                      (Range){first, min_i64(first + state->panel_columns, y->sizes[y->rank - 1])},
                      scratch);
    }
}

static bool run(const Launch *launch, Error *error) {
    (void)error;
    split_run(&((const PlainState *)launch->state)->split, multiply_units, launch, launch->seats);
    return true;
}

static void bind(Launch *launch) {
    const CpuDevice *cpu = launch_cpu(launch);
    const Array *a = &launch->call.inputs[0];
    const Array *y = &launch->call.outputs[0];
    int last = y->rank - 1;
    int64_t depth = a->sizes[a->rank - 1];
    if (depth == 0) {
        cpu_bind_reference(launch);
        return;
    }
    size_t panel_bytes = PLAIN_VECTORS * (size_t)cpu->kernels->lanes * sizeof(float);
    int64_t all_rows = array_span(y, 0, last);
    PlainState *state = launch->state;
    state->rows = matmul_shares_weights(launch->call.node) ? all_rows : y->sizes[last - 1];
    state->blocks = ceil_div(state->rows, BLOCK_ROWS);
    state->panel_columns = (int64_t)(panel_bytes / dtype_size(y->dtype));
    state->panels = ceil_div(y->sizes[last], state->panel_columns);
    double cycles = (double)all_rows * (double)state->panels * (double)depth * PLAIN_VECTORS;
    launch->seat_size = STRETCH * panel_bytes;
    state->split = split_work(cpu, all_rows / state->rows * state->blocks * state->panels, cycles,
                              launch->seat_size);
}

const TunedKernel cpu_plain_matmul = {
    .primitive = PRIMITIVE_MATMUL,
    .supports = supports,
    .accepts = accepts,
    .kernel = {"plain gemm", sizeof(PlainState), bind, run},
};
