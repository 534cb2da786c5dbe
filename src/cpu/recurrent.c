// RNN, GRU and LSTM. A unit of work is a block of the batch in one direction, through all its
// steps. If there is only one unit, threads share the columns of each step's product instead.
#include <string.h>

#include "base/allowance.h"
#include "cpu/cell.h"
#include "cpu/narrow_weights.h"
#include "ir/layout.h"
#include "ref/number.h"

enum { MOST_BLOCK_ROWS = 24 };
enum { OUTPUT_Y, OUTPUT_H, OUTPUT_C };

typedef struct RecurrentState {
    Split split;
    int64_t blocks; // in each direction
    int64_t block_rows;
    bool reads_narrow; // each row unpacks narrow weights in registers
    CellPlan cell;
} RecurrentState;

static bool accepts(const Node *node, int index, const Operand *operand) {
    (void)node;
    return index == RECURRENT_WEIGHTS || index >= RECURRENT_LENGTHS ||
           layout_is_unit_stride(&operand->layout, operand->layout.shape.rank - 1);
}

static Weights describe(const Kernels *kernels, const Node *node, const Array *w) {
    (void)kernels;
    (void)node;
    return (Weights){.groups = w->sizes[0],
                     .group_stride = w->strides[0],
                     .layout = {.columns = w->sizes[2],
                                .taps = 1,
                                .depth = w->sizes[1],
                                .column_stride = w->strides[2],
                                .depth_stride = w->strides[1]}};
}

static void prepare(const CpuDevice *cpu, Arena *arena, Step *step) {
    if (narrow_blocks(step->node)) {
        narrow_prepare(cpu, arena, step, describe);
    } else {
        weights_prepare(cpu, step, describe);
    }
}

// Where a unit's vectors lie in its scratch memory, in floats.
typedef struct ScratchLayout {
    int64_t c;
    int64_t gates;
    int64_t vectors;
    int64_t map;
} ScratchLayout;

static ScratchLayout lay_out_scratch(const RecurrentState *state) {
    const int64_t line = CACHE_LINE / sizeof(float);
    const CellPlan *cell = &state->cell;
    ScratchLayout layout;
    layout.c = round_up(state->block_rows * cell->hidden, line);
    layout.gates = 2 * layout.c;
    layout.vectors =
        layout.gates + round_up(2 * state->block_rows * cell->weights.layout.columns, line);
    layout.map = layout.vectors + round_up(CELL_VECTORS * cell->hidden, line);
    return layout;
}

static const float *direction_row(const Array *array, int direction) {
    return is_present(array) ? array_at(array, direction * array->strides[0]) : NULL;
}

typedef struct Job {
    const Launch *launch;
    Rows strips; // absent if the cells read narrow weights
} Job;

static Cells start_cells(const Job *job, int direction, float *scratch) {
    const Launch *launch = job->launch;
    const RecurrentState *state = launch->state;
    const CellPlan *plan = &state->cell;
    int64_t strip = direction * weights_strips(plan->kernels, &plan->weights.layout);
    ScratchLayout layout = lay_out_scratch(state);
    Cells cells = {
        .plan = plan,
        .direction = direction,
        .weights = {shifted_floats(job->strips.data, strip * job->strips.stride),
                    job->strips.stride},
        .bias = direction_row(&launch->call.inputs[RECURRENT_BIAS], direction),
        .peepholes = direction_row(&launch->call.inputs[RECURRENT_PEEPHOLES], direction),
        .c = scratch + layout.c,
        .gates = scratch + layout.gates,
        .vectors = scratch + layout.vectors,
        .map_scratch = scratch + layout.map,
    };
    cells.h = scratch;
    if (state->reads_narrow) {
        cells.narrow = narrow_from_strip(narrow_weights(launch->step), strip);
    }
    cells_start(&cells);
    return cells;
}

// Copies between a block's rows and their part of an array [directions, batch, hidden].
static void move_state(const Cells *cells, const Array *array, int64_t first_row, float *rows,
                       bool loads) {
    int64_t hidden = cells->plan->hidden;
    for (int64_t row = 0; row < cells->rows; row++) {
        float *own = rows + row * hidden;
        float *other = array_at(array, cells->direction * array->strides[0] +
                                           (first_row + row) * array->strides[1]);
        memcpy(loads ? own : other, loads ? other : own, (size_t)hidden * sizeof(float));
    }
}

// One row of x or y at the cells' time.
static float *step_row(const Cells *cells, const Array *array, int64_t row) {
    return (float *)array->data + cells->time * array->strides[0] + row * array->strides[1] +
           cells->direction * array->strides[2];
}

static void run_steps(const Call *call, Cells *cells, int64_t first_row, int64_t longest) {
    const Array *x = &call->inputs[RECURRENT_X];
    int64_t hidden = cells->plan->hidden;
    int64_t steps = x->sizes[0];
    // Going backward, a short row waits until time reaches its last step.
    for (int64_t step = 0; step < steps && !turn_is_abandoned(step); step++) {
        cells->time = cells->plan->recurrent->backward[cells->direction] ? steps - 1 - step : step;
        if (cells->time < longest) {
            cells->x = (Rows){step_row(cells, x, first_row), x->strides[1]};
            cells_step(cells);
        }
        for (int64_t row = 0; row < cells->rows; row++) {
            float *y = step_row(cells, &call->outputs[OUTPUT_Y], first_row + row);
            if (cells->time < cells->lengths[row]) {
                memcpy(y, cells->h + row * hidden, (size_t)hidden * sizeof(float));
            } else {
                memset(y, 0, (size_t)hidden * sizeof(float));
            }
        }
    }
}

static void run_block(const Job *job, int direction, Range rows, float *scratch) {
    const Call *call = &job->launch->call;
    int64_t lengths[MOST_BLOCK_ROWS];
    int64_t longest = 0;
    Cells cells = start_cells(job, direction, scratch);
    cells.rows = rows.end - rows.first;
    cells.lengths = lengths;
    for (int64_t row = 0; row < cells.rows; row++) {
        lengths[row] = ref_sequence_length(call, rows.first + row);
        longest = max_i64(longest, lengths[row]);
    }
    bool has_c = cells.plan->recurrent->cell == CELL_LSTM;
    move_state(&cells, &call->inputs[RECURRENT_H], rows.first, cells.h, true);
    if (has_c) {
        move_state(&cells, &call->inputs[RECURRENT_C], rows.first, cells.c, true);
    }
    run_steps(call, &cells, rows.first, longest);
    move_state(&cells, &call->outputs[OUTPUT_H], rows.first, cells.h, false);
    if (has_c) {
        move_state(&cells, &call->outputs[OUTPUT_C], rows.first, cells.c, false);
    }
}

static void run_blocks(const void *context, Range units, void *scratch) {
    const Job *job = context;
    const RecurrentState *state = job->launch->state;
    int64_t batch = job->launch->call.inputs[RECURRENT_X].sizes[1];
    for (int64_t unit = units.first; unit < units.end; unit++) {
        Range rows = range_piece(batch, state->blocks, unit % state->blocks);
        run_block(job, (int)(unit / state->blocks), rows, scratch);
    }
}

static bool run(const Launch *launch, Error *error) {
    const RecurrentState *state = launch->state;
    if (!ref_check_sequence_lengths(&launch->call, error)) {
        return false;
    }
    Job job = {.launch = launch};
    if (!state->reads_narrow) {
        job.strips = weights_for_run(launch, &state->cell.weights);
    }
    split_run(&state->split, run_blocks, &job, launch->seats);
    return true;
}

static void plan_cell(const Launch *launch, CellPlan *cell) {
    const Call *call = &launch->call;
    cell->kernels = launch_cpu(launch)->kernels;
    cell->recurrent = &call->node->attributes.recurrent;
    cell->weights =
        describe(launch_cpu(launch)->kernels, call->node, &call->inputs[RECURRENT_WEIGHTS]);
    cell->hidden = cell->weights.layout.depth;
    cell->map_scratch_size = ref_plan_activations(call, cell->kernels->map, cell->activations);
}

static void bind(Launch *launch) {
    const CpuDevice *cpu = launch_cpu(launch);
    const Array *x = &launch->call.inputs[RECURRENT_X];
    RecurrentState *state = launch->state;
    CellPlan *cell = &state->cell;
    plan_cell(launch, cell);
    int64_t batch = x->sizes[1];
    int64_t directions = x->sizes[2];
    // With few rows, a step takes about as long as loading its weights does.
    double step_cycles =
        (double)(cell->hidden * cell->weights.layout.columns) / cell->kernels->lanes;
    double cycles = step_cycles * (double)(x->sizes[0] * batch * directions);
    int64_t blocks_for_threads = min_i64(batch, ceil_div(cpu_threads_for(cpu, cycles), directions));
    state->blocks = max_i64(ceil_div(batch, MOST_BLOCK_ROWS), blocks_for_threads);
    state->block_rows = ceil_div(batch, state->blocks);

    size_t scratch = (size_t)lay_out_scratch(state).map * sizeof(float) + cell->map_scratch_size;
    state->split = split_work(cpu, directions * state->blocks, cycles, scratch);
    int column_threads = state->split.threads == 1 ? cpu_threads_for(cpu, step_cycles) : 1;
    cell->columns = split_work(cpu, column_threads, step_cycles, 0);
    const NarrowProduct *narrow = narrow_weights(launch->step);
    state->reads_narrow = narrow && narrow_suits_rows(narrow, state->block_rows);
    launch->scratch_size = state->reads_narrow ? 0 : weights_scratch_size(launch, &cell->weights);
    launch->seat_size = scratch;
}

const TunedKernel cpu_recurrent = {
    .primitive = PRIMITIVE_RECURRENT,
    .supports = cpu_is_float32,
    .accepts = accepts,
    .prepare = prepare,
    .kernel = {"recurrent", sizeof(RecurrentState), bind, run},
};
