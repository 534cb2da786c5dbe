// The steps of an RNN, GRU or LSTM, one sequence at a time.
#include "ref/recurrent.h"

#include "ir/scalar_math.h"
#include "ref/number.h"
#include "ref/primitives.h"
#include "ref/product.h"

// The gates, h, c, one vector to spare, and two for an activation's argument and result.
enum { VECTOR_COUNT = LSTM_GATES + 5 };

// One row of the batch in one direction. Each vector has `hidden` elements.
typedef struct Sequence {
    const Call *call;
    const Recurrent *recurrent;
    int64_t hidden;
    int64_t row;
    int64_t direction;
    Line x; // of the current step
    double *gates[LSTM_GATES];
    double *h;
    double *c;
    double *spare;
    void *argument;
    void *result;
    void *map_scratch;
    MapPlan activations[MAX_DIRECTIONS][MAX_CELL_ACTIVATIONS];
} Sequence;

int64_t ref_sequence_length(const Call *call, int64_t row) {
    const Array *lengths = &call->inputs[RECURRENT_LENGTHS];
    if (!is_present(lengths)) {
        return call->inputs[RECURRENT_X].sizes[0];
    }
    return number_read(lengths, row * lengths->strides[0]).i64;
}

bool ref_check_sequence_lengths(const Call *call, Error *error) {
    const Array *x = &call->inputs[RECURRENT_X];
    for (int64_t row = 0; row < x->sizes[1]; row++) {
        int64_t length = ref_sequence_length(call, row);
        if (length < 0 || length > x->sizes[0]) {
            return fail_sequence_length(length, x->sizes[0], error);
        }
    }
    return true;
}

static Array activation_vector(const Call *call, void *data) {
    const Array *y = &call->outputs[0];
    return array_dense(y->dtype, 1, &y->sizes[y->rank - 1], data);
}

size_t ref_plan_activations(const Call *call, const MapFunctions *functions,
                            MapPlan plans[MAX_DIRECTIONS][MAX_CELL_ACTIVATIONS]) {
    Array vector = activation_vector(call, NULL);
    size_t scratch_size = 0;
    for (int direction = 0; direction < MAX_DIRECTIONS; direction++) {
        for (int i = 0; i < MAX_CELL_ACTIVATIONS; i++) {
            const Program *program = call->node->attributes.recurrent.activations[direction][i];
            MapPlan *plan = &plans[direction][i];
            if (program) {
                map_prepare(program, &vector, 1, &vector, functions, plan);
                scratch_size =
                    plan->scratch_size > scratch_size ? plan->scratch_size : scratch_size;
            }
        }
    }
    return scratch_size;
}

size_t ref_recurrent_scratch(const Call *call) {
    MapPlan plans[MAX_DIRECTIONS][MAX_CELL_ACTIVATIONS];
    size_t hidden = (size_t)activation_vector(call, NULL).sizes[0];
    return VECTOR_COUNT * hidden * sizeof(double) + ref_plan_activations(call, NULL, plans);
}

static void activate(const Sequence *s, int activation, const double *from, double *to) {
    Array argument = activation_vector(s->call, s->argument);
    Array result = activation_vector(s->call, s->result);
    double bound = s->recurrent->clip > 0 ? s->recurrent->clip : INFINITY;
    for (int64_t i = 0; i < s->hidden; i++) {
        double clipped = scalar_f64(SCALAR_MIN, scalar_f64(SCALAR_MAX, from[i], -bound), bound);
        real_write(&argument, i, clipped);
    }
    const MapPlan *plan = &s->activations[s->direction][activation];
    map_run(plan, &argument, result.data, 0, plan->strip_count, s->map_scratch);
    for (int64_t i = 0; i < s->hidden; i++) {
        to[i] = real_read(&result, i);
    }
}

// Element `i` of one gate's part of x; and of `vector` times that gate's weights.

static double input_term(const Sequence *s, int gate, int64_t i) {
    return real_read(s->x.array, line_offset(s->x, gate * s->hidden + i));
}

static double state_term(const Sequence *s, int gate, int64_t i, const double *vector) {
    const Array *w = &s->call->inputs[RECURRENT_WEIGHTS];
    Array state = {.data = (void *)vector, .dtype = TALLOW_FLOAT64};
    int64_t column = s->direction * w->sizes[2] + gate * s->hidden + i;
    Terms terms = {line_along(w, 1, column), column, 0, s->hidden};
    return weights_dot(s->call, (Scalar){0}, (Line){&state, 0, 1}, terms).f64;
}

// An element of this direction's bias or peepholes.
static double parameter(const Sequence *s, RecurrentInput input, int64_t i) {
    const Array *array = &s->call->inputs[input];
    return real_read(array, line_offset(line_along(array, 1, s->direction), i));
}

static void compute_gate(const Sequence *s, int gate, int activation, const double *vector) {
    bool peeps = gate != LSTM_CANDIDATE && is_present(&s->call->inputs[RECURRENT_PEEPHOLES]);
    double *values = s->gates[gate];
    for (int64_t i = 0; i < s->hidden; i++) {
        values[i] = input_term(s, gate, i) + state_term(s, gate, i, vector);
        if (peeps) {
            values[i] += parameter(s, RECURRENT_PEEPHOLES, gate * s->hidden + i) * s->c[i];
        }
    }
    activate(s, activation, values, values);
}

static void step_rnn(const Sequence *s) {
    compute_gate(s, 0, CELL_F, s->h);
    for (int64_t i = 0; i < s->hidden; i++) {
        s->h[i] = s->gates[0][i];
    }
}

static void step_gru(const Sequence *s) {
    const double *update = s->gates[GRU_UPDATE];
    const double *reset = s->gates[GRU_RESET];
    double *candidate = s->gates[GRU_CANDIDATE];
    compute_gate(s, GRU_UPDATE, CELL_F, s->h);
    compute_gate(s, GRU_RESET, CELL_F, s->h);
    if (s->recurrent->late_reset) {
        bool has_bias = is_present(&s->call->inputs[RECURRENT_BIAS]);
        for (int64_t i = 0; i < s->hidden; i++) {
            double state = state_term(s, GRU_CANDIDATE, i, s->h);
            state += has_bias ? parameter(s, RECURRENT_BIAS, i) : 0;
            candidate[i] = input_term(s, GRU_CANDIDATE, i) + reset[i] * state;
        }
        activate(s, CELL_G, candidate, candidate);
    } else {
        for (int64_t i = 0; i < s->hidden; i++) {
            s->spare[i] = reset[i] * s->h[i];
        }
        compute_gate(s, GRU_CANDIDATE, CELL_G, s->spare);
    }
    for (int64_t i = 0; i < s->hidden; i++) {
        s->h[i] = (1 - update[i]) * candidate[i] + update[i] * s->h[i];
    }
}

static void step_lstm(const Sequence *s) {
    compute_gate(s, LSTM_INPUT, CELL_F, s->h);
    compute_gate(s, LSTM_FORGET, CELL_F, s->h);
    compute_gate(s, LSTM_CANDIDATE, CELL_G, s->h);
    for (int64_t i = 0; i < s->hidden; i++) {
        double input = s->gates[LSTM_INPUT][i];
        double forget = s->recurrent->coupled_forget ? 1 - input : s->gates[LSTM_FORGET][i];
        s->c[i] = forget * s->c[i] + input * s->gates[LSTM_CANDIDATE][i];
    }
    // After c, because this gate's peephole sees the new one.
    compute_gate(s, LSTM_OUTPUT, CELL_F, s->h);
    activate(s, CELL_H, s->c, s->spare);
    for (int64_t i = 0; i < s->hidden; i++) {
        s->h[i] = s->gates[LSTM_OUTPUT][i] * s->spare[i];
    }
}

// The sequence's part of a state, and of one step of x or y.

static Line state_line(const Sequence *s, const Array *state) {
    return line_along(state, 2, s->direction * state->sizes[1] + s->row);
}

static Line step_line(const Sequence *s, const Array *array, int64_t time) {
    return line_along(array, 3, (time * array->sizes[1] + s->row) * array->sizes[2] + s->direction);
}

static void read_vector(const Sequence *s, Line line, double *vector) {
    for (int64_t i = 0; i < s->hidden; i++) {
        vector[i] = real_read(line.array, line_offset(line, i));
    }
}

// NULL stands for zeros.
static void write_vector(const Sequence *s, const double *vector, Line line) {
    for (int64_t i = 0; i < s->hidden; i++) {
        real_write(line.array, line_offset(line, i), vector ? vector[i] : 0);
    }
}

static void run_sequence(Sequence *s, int64_t length) {
    static void (*const steps[])(const Sequence *) = {
        [CELL_RNN] = step_rnn,
        [CELL_GRU] = step_gru,
        [CELL_LSTM] = step_lstm,
    };
    const Array *inputs = s->call->inputs;
    const Array *outputs = s->call->outputs;
    bool has_c = s->recurrent->cell == CELL_LSTM;
    read_vector(s, state_line(s, &inputs[RECURRENT_H]), s->h);
    if (has_c) {
        read_vector(s, state_line(s, &inputs[RECURRENT_C]), s->c);
    }
    for (int64_t step = 0; step < length && !work_is_abandoned(); step++) {
        int64_t time = s->recurrent->backward[s->direction] ? length - 1 - step : step;
        s->x = step_line(s, &inputs[RECURRENT_X], time);
        steps[s->recurrent->cell](s);
        write_vector(s, s->h, step_line(s, &outputs[0], time));
    }
    for (int64_t time = length; time < outputs[0].sizes[0]; time++) {
        write_vector(s, NULL, step_line(s, &outputs[0], time));
    }
    write_vector(s, s->h, state_line(s, &outputs[1]));
    if (has_c) {
        write_vector(s, s->c, state_line(s, &outputs[2]));
    }
}

static double *take_vector(double **scratch, int64_t hidden) {
    *scratch += hidden;
    return *scratch - hidden;
}

bool ref_recurrent(const RefJob *job) {
    const Call *call = job->call;
    const Array *last_h = &call->outputs[1];
    if (array_count(last_h) == 0) {
        return true;
    }
    if (!ref_check_sequence_lengths(call, job->error)) {
        return false;
    }
    Sequence s = {
        .call = call, .recurrent = &call->node->attributes.recurrent, .hidden = last_h->sizes[2]};
    double *scratch = job->scratch;
    for (int gate = 0; gate < LSTM_GATES; gate++) {
        s.gates[gate] = take_vector(&scratch, s.hidden);
    }
    s.h = take_vector(&scratch, s.hidden);
    s.c = take_vector(&scratch, s.hidden);
    s.spare = take_vector(&scratch, s.hidden);
    s.argument = take_vector(&scratch, s.hidden);
    s.result = take_vector(&scratch, s.hidden);
    s.map_scratch = scratch;
    ref_plan_activations(call, NULL, s.activations);
    for (s.row = 0; s.row < last_h->sizes[1]; s.row++) {
        for (s.direction = 0; s.direction < last_h->sizes[0]; s.direction++) {
            run_sequence(&s, ref_sequence_length(call, s.row));
        }
    }
    return true;
}
