#include "cpu/cell.h"

static float *vector(const Cells *cells, int which) {
    return cells->vectors + which * cells->plan->hidden;
}

static float *gate(const Cells *cells, int64_t row, int which) {
    return cells->gates + row * cells->plan->weights.layout.columns + which * cells->plan->hidden;
}

static bool is_active(const Cells *cells, int64_t row) {
    return cells->time < cells->lengths[row];
}

static void apply(const Cells *cells, ScalarOp op, const float *a, const float *b, float *to) {
    const void *operands[3] = {a, b, b};
    cells->plan->kernels->map->f32[op](cells->plan->hidden, operands, to);
}

// to += a * b
static void add_product(const Cells *cells, const float *a, const float *b, float *to) {
    apply(cells, SCALAR_MUL, a, b, vector(cells, CELL_SPARE));
    apply(cells, SCALAR_ADD, to, vector(cells, CELL_SPARE), to);
}

static void activate(const Cells *cells, int activation, const float *from, float *to) {
    if (cells->plan->recurrent->clip > 0) {
        apply(cells, SCALAR_MAX, from, vector(cells, CELL_LOW), to);
        apply(cells, SCALAR_MIN, to, vector(cells, CELL_HIGH), to);
        from = to;
    }
    const MapPlan *plan = &cells->plan->activations[cells->direction][activation];
    Array argument; // of which only the address is read
    argument.data = (void *)from;
    map_run(plan, &argument, to, 0, plan->strip_count, cells->map_scratch);
}

typedef struct ProductJob {
    const Cells *cells;
    Product product;
    Range strips;
} ProductJob;

static void multiply_share(const void *context, Range share, void *scratch) {
    const ProductJob *job = context;
    const CellPlan *plan = job->cells->plan;
    int64_t count = job->strips.end - job->strips.first;
    Range strips = {job->strips.first + count * share.first / plan->columns.count,
                    job->strips.first + count * share.end / plan->columns.count};
    if (strips.first == strips.end) {
        return;
    }
    if (job->product.weights) {
        plan->kernels->gemm(&job->product, (Range){0, job->cells->rows}, strips, NULL, scratch);
        return;
    }
    NarrowProduct narrow = job->cells->narrow;
    narrow.sink = job->product.sink;
    for (int64_t row = 0; row < job->cells->rows; row++) {
        plan->kernels->narrow_row(&narrow, job->product.input + row * plan->hidden, row, strips);
    }
}

// Writes `state` times the weights, plus x if that is not NULL, for at least the gates in `gates`.
// `out` is laid out like the gates.
static void multiply(const Cells *cells, const float *state, Range gates, const float *x,
                     float *out) {
    const CellPlan *plan = cells->plan;
    const WeightLayout *layout = &plan->weights.layout;
    int lanes = plan->kernels->lanes;
    ProductJob job = {
        .cells = cells,
        .product = {.input = state,
                    .input_stride = plan->hidden,
                    .taps = 1,
                    .depth = plan->hidden,
                    .weights = cells->weights.data,
                    .strip_stride = cells->weights.stride,
                    .sink = {.out_stride = layout->columns,
                             .columns = layout->columns,
                             .residual = {x, cells->x.stride}}},
        .strips = {gates.first * plan->hidden / lanes, ceil_div(gates.end * plan->hidden, lanes)}};
    job.product.sink.out = out;
    split_run(&plan->columns, multiply_share, &job, (Seats){0});
}

static void step_rnn(const Cells *cells) {
    multiply(cells, cells->h, (Range){0, 1}, cells->x.data, cells->gates);
    for (int64_t row = 0; row < cells->rows; row++) {
        if (is_active(cells, row)) {
            activate(cells, CELL_F, gate(cells, row, 0), cells->h + row * cells->plan->hidden);
        }
    }
}

// Activates the update and reset gates. With a late reset, the candidate's argument then follows
// from them; otherwise `c` gets the reset h, which has yet to be multiplied.
static void open_gru_gates(const Cells *cells, int64_t row) {
    int64_t hidden = cells->plan->hidden;
    const float *x = cells->x.data + row * cells->x.stride;
    for (int which = GRU_UPDATE; which <= GRU_RESET; which++) {
        float *values = gate(cells, row, which);
        apply(cells, SCALAR_ADD, values, x + which * hidden, values);
        activate(cells, CELL_F, values, values);
    }
    const float *reset = gate(cells, row, GRU_RESET);
    float *candidate = gate(cells, row, GRU_CANDIDATE);
    if (!cells->plan->recurrent->late_reset) {
        apply(cells, SCALAR_MUL, reset, cells->h + row * hidden, cells->c + row * hidden);
        return;
    }
    if (cells->bias) {
        apply(cells, SCALAR_ADD, candidate, cells->bias, candidate);
    }
    apply(cells, SCALAR_MUL, candidate, reset, candidate);
    apply(cells, SCALAR_ADD, candidate, x + GRU_CANDIDATE * hidden, candidate);
}

static void step_gru(const Cells *cells) {
    bool late_reset = cells->plan->recurrent->late_reset;
    multiply(cells, cells->h, (Range){0, late_reset ? GRU_GATES : GRU_CANDIDATE}, NULL,
             cells->gates);
    for (int64_t row = 0; row < cells->rows; row++) {
        open_gru_gates(cells, row);
    }
    // The second product goes after the first, since a strip may straddle two gates.
    int64_t first_candidate_row = late_reset ? 0 : cells->rows;
    if (!late_reset) {
        multiply(cells, cells->c, (Range){GRU_CANDIDATE, GRU_GATES}, cells->x.data,
                 gate(cells, first_candidate_row, 0));
    }
    for (int64_t row = 0; row < cells->rows; row++) {
        if (is_active(cells, row)) {
            float *h = cells->h + row * cells->plan->hidden;
            float *update = gate(cells, row, GRU_UPDATE);
            float *candidate = gate(cells, first_candidate_row + row, GRU_CANDIDATE);
            activate(cells, CELL_G, candidate, candidate);
            apply(cells, SCALAR_MUL, h, update, h);
            apply(cells, SCALAR_SUB, vector(cells, CELL_ONES), update, update);
            add_product(cells, update, candidate, h);
        }
    }
}

static float *open_lstm_gate(const Cells *cells, int64_t row, int which) {
    int64_t hidden = cells->plan->hidden;
    float *values = gate(cells, row, which);
    if (cells->peepholes) {
        add_product(cells, cells->peepholes + which * hidden, cells->c + row * hidden, values);
    }
    activate(cells, CELL_F, values, values);
    return values;
}

static void update_lstm(const Cells *cells, int64_t row) {
    float *h = cells->h + row * cells->plan->hidden;
    float *c = cells->c + row * cells->plan->hidden;
    float *candidate = gate(cells, row, LSTM_CANDIDATE);
    float *forget = gate(cells, row, LSTM_FORGET);
    const float *input = open_lstm_gate(cells, row, LSTM_INPUT);
    if (cells->plan->recurrent->coupled_forget) {
        apply(cells, SCALAR_SUB, vector(cells, CELL_ONES), input, forget);
    } else {
        open_lstm_gate(cells, row, LSTM_FORGET);
    }
    activate(cells, CELL_G, candidate, candidate);
    apply(cells, SCALAR_MUL, c, forget, c);
    add_product(cells, input, candidate, c);
    activate(cells, CELL_H, c, h);
    apply(cells, SCALAR_MUL, h, open_lstm_gate(cells, row, LSTM_OUTPUT), h);
}

static void step_lstm(const Cells *cells) {
    multiply(cells, cells->h, (Range){0, LSTM_GATES}, cells->x.data, cells->gates);
    for (int64_t row = 0; row < cells->rows; row++) {
        if (is_active(cells, row)) {
            update_lstm(cells, row);
        }
    }
}

void cells_start(const Cells *cells) {
    float clip = cells->plan->recurrent->clip;
    for (int64_t i = 0; i < cells->plan->hidden; i++) {
        vector(cells, CELL_ONES)[i] = 1;
        vector(cells, CELL_LOW)[i] = -clip;
        vector(cells, CELL_HIGH)[i] = clip;
    }
}

void cells_step(const Cells *cells) {
    switch (cells->plan->recurrent->cell) {
    case CELL_RNN:
        step_rnn(cells);
        break;
    case CELL_GRU:
        step_gru(cells);
        break;
    case CELL_LSTM:
        step_lstm(cells);
        break;
    }
}
