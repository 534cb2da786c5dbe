// Layers of sequence models that pass a state of fixed size from one call to the next.
#include <inttypes.h>

#include "lower/ops/attend.h"
#include "lower/ops/families.h"
#include "lower/ops/repeat.h"
#include "lower/ops/window.h"

// ---- LinearAttention ----

enum { QUERY, KEY, VALUE, PAST_STATE, DECAY, BETA };
enum { RESULT, PRESENT_STATE, ALL_STATES };

// The loop's operands. All but the state have the axis of time in front of what is shown.
typedef enum Operand {
    OPERAND_STATE, // [batch, heads, key size, value size]
    OPERAND_QUERY, // [batch, heads, queries that share a head, key size]
    OPERAND_KEY,   // [batch, heads, 1, key size]
    OPERAND_VALUE, // [batch, heads, 1, value size]
    OPERAND_DECAY, // [batch, heads, key size or 1, 1]; may be NULL
    OPERAND_BETA,  // [batch, heads or 1, 1, 1]; may be NULL
    OPERAND_COUNT,
} Operand;

enum { TIME, BATCH, HEAD, ROW, COLUMN };

// An input as float32[time, batch, heads, 1, size].
static Value by_time(Lowering *l, int index, int64_t heads) {
    Ir *ir = l->ir;
    Value x = split_heads(ir, wide_input(l, index), heads, schema_input(l->schema, index)->name);
    Value query = input(l, QUERY);
    expect_shape(
        l, index,
        SHAPE(ir_size(ir, query, 0), ir_size(ir, query, 1), ir_size(ir, input(l, index), -1)));
    return ir_unsqueeze(ir, ir_move_axis(ir, x, HEADS_LENGTH, TIME), ROW);
}

// Gives x `heads` heads, by repeating each of its own or by making neighbours rows of one.
static Value with_head_count(Ir *ir, Value x, int64_t own, int64_t heads) {
    if (ir->stopped || own == heads) {
        return x;
    }
    Shape shape = x->shape;
    if (heads > own) {
        shape.sizes[ROW] = ir_int(ir, heads / own);
        x = ir_expand(ir, x, &shape);
    }
    shape.sizes[HEAD] = ir_int(ir, heads);
    shape.sizes[ROW] = ir_int(ir, max_i64(own / heads, 1));
    return ir_reshape(ir, x, &shape);
}

static void expect_gates(Lowering *l) {
    enum { GATED = 1, DELTA = 2 }; // bits of a rule's place among the choices
    int rule =
        choice_attribute(l, "update_rule", CHOICES("linear", "gated", "delta", "gated_delta"));
    const char *name = string_attribute(l, "update_rule");
    if (!input(l, DECAY) != !(rule & GATED)) {
        ir_fail(l->ir, "update_rule \"%s\" takes %s decay", name, rule & GATED ? "a" : "no");
    } else if (!input(l, BETA) != !(rule & DELTA)) {
        ir_fail(l->ir, "update_rule \"%s\" takes %s beta", name, rule & DELTA ? "a" : "no");
    }
}

static void prepare_gates(Lowering *l, int64_t heads, Value *operands) {
    Ir *ir = l->ir;
    const Shape *state = &operands[OPERAND_STATE]->shape;
    expect_gates(l);
    if (input(l, DECAY)) {
        Value decay = ir_move_axis(ir, by_time(l, DECAY, heads), COLUMN, ROW);
        operands[OPERAND_DECAY] = ir_unary(ir, SCALAR_EXP, decay);
    }
    if (input(l, BETA)) {
        operands[OPERAND_BETA] = ir_move_axis(ir, by_time(l, BETA, 1), COLUMN, HEAD);
    }
    for (int i = OPERAND_DECAY; i <= OPERAND_BETA && !ir->stopped; i++) {
        if (operands[i]) {
            const Sym *sizes = state->sizes;
            require_broadcast(
                ir, operands[i],
                SHAPE(ir_size(ir, operands[i], TIME), sizes[0], sizes[1], sizes[2], sizes[3]));
        }
    }
}

static void prepare_operands(Lowering *l, Value *operands) {
    Ir *ir = l->ir;
    int64_t query_heads = int_attribute(l, "q_num_heads");
    int64_t key_heads = int_attribute(l, "kv_num_heads");
    int64_t value_heads = int_attribute(l, "v_num_heads");
    int64_t heads = value_heads ? value_heads : key_heads;
    Value q = by_time(l, QUERY, query_heads);
    Value k = by_time(l, KEY, key_heads);
    Value v = by_time(l, VALUE, heads);
    if (!ir->stopped && (query_heads % key_heads || heads % key_heads ||
                         (value_heads && query_heads != key_heads))) {
        ir_fail(ir,
                "%" PRId64 " query, %" PRId64 " key and %" PRId64
                " value heads do not suit each other",
                query_heads, key_heads, heads);
    }
    Sym key_size = ir_require_equal(ir, ir_size(ir, q, COLUMN), ir_size(ir, k, COLUMN),
                                    "the head sizes of the query and key differ");
    float scale = float_attribute(l, "scale");
    q = scale == 0 ? over_root_of(ir, q, key_size) : times(ir, q, scale);
    operands[OPERAND_QUERY] = with_head_count(ir, q, query_heads, heads);
    operands[OPERAND_KEY] = with_head_count(ir, k, key_heads, heads);
    operands[OPERAND_VALUE] = v;

    const Shape *state =
        SHAPE(ir_size(ir, v, BATCH), ir_size(ir, v, HEAD), key_size, ir_size(ir, v, COLUMN));
    expect_shape(l, PAST_STATE, state);
    operands[OPERAND_STATE] =
        input(l, PAST_STATE) ? wide_input(l, PAST_STATE) : filled(ir, TALLOW_FLOAT32, state, 0);
    prepare_gates(l, heads, operands);
}

// S = decay * S, and then S += k' * beta * (v - k S)
static Value next_state(Ir *ir, const Repeat *loop) {
    Value state = loop->inputs[OPERAND_STATE];
    Value key = repeat_element(ir, loop, OPERAND_KEY);
    Value update = repeat_element(ir, loop, OPERAND_VALUE);
    if (loop->inputs[OPERAND_DECAY]) {
        state = ir_mul(ir, state, repeat_element(ir, loop, OPERAND_DECAY));
    }
    if (loop->inputs[OPERAND_BETA]) {
        update = ir_sub(ir, update, ir_matmul(ir, key, state, NULL));
        update = ir_mul(ir, update, repeat_element(ir, loop, OPERAND_BETA));
    }
    return ir_add(ir, state, ir_mul(ir, ir_move_axis(ir, key, -1, -2), update));
}

static void lower_linear_attention(Lowering *l) {
    enum { LAST_STATE, READINGS, STATES, RESULT_COUNT };
    Ir *ir = l->ir;
    DType state_type = input(l, input(l, PAST_STATE) ? PAST_STATE : QUERY)->dtype;
    bool keeps_states = wants_output(l, ALL_STATES);
    Value operands[OPERAND_COUNT] = {0};
    prepare_operands(l, operands);

    Repeat loop =
        repeat_begin(ir, ir_size(ir, operands[OPERAND_QUERY], TIME), operands, OPERAND_COUNT, 1);
    Value state = next_state(ir, &loop);
    Value turn[RESULT_COUNT] = {
        [LAST_STATE] = state,
        [READINGS] = ir_matmul(ir, repeat_element(ir, &loop, OPERAND_QUERY), state, NULL),
        [STATES] = ir_cast(ir, state, state_type),
    };
    const Value *results = repeat_end(ir, &loop, turn, keeps_states ? RESULT_COUNT : STATES);

    Value readings = ir_move_axis(ir, results[READINGS], TIME, BATCH);
    narrow_output(l, RESULT, merge_axes(ir, readings, HEAD, COLUMN + 1));
    output(l, PRESENT_STATE, ir_cast(ir, results[LAST_STATE], state_type));
    if (keeps_states) {
        output(l, ALL_STATES, ir_move_axis(ir, results[STATES], TIME, BATCH));
    }
}

// ---- CausalConvWithState ----

static void lower_causal_conv(Lowering *l) {
    enum { DATA, WEIGHTS, BIAS, HISTORY };
    Ir *ir = l->ir;
    Window window;
    if (!expect_rank(l, DATA, FIRST_SPATIAL + 1, FIRST_SPATIAL + 1) || !read_window(l, &window)) {
        return;
    }
    if (find_attribute(l, "dilation")) {
        window.dilation[0] = bounded_attribute(l, "dilation", 1, INT32_MAX);
    }
    Value x = input(l, DATA);
    Sym length = ir_size(ir, x, -1);
    Sym kept = ir_int(ir, window_extent(&window, 0) - 1);
    const Shape *state = SHAPE(x->shape.sizes[0], x->shape.sizes[1], kept);
    expect_shape(l, HISTORY, state);
    Value parts[] = {input(l, HISTORY) ? input(l, HISTORY) : filled(ir, x->dtype, state, 0), x};
    x = ir_concat(ir, parts, COUNT_OF(parts), -1);
    output(l, 1, ir_narrow(ir, x, -1, length, kept));

    // A convolution needs at least one window.
    Sym none = ir_int(ir, 0);
    Padding padding = {.before = {none}, .after = {presume(ir, sym_equal(length, none))}};
    Value w = wide_input(l, WEIGHTS);
    Value y = ir_conv(ir, channels_last(ir, ir_cast(ir, x, w->dtype)), channels_last(ir, w),
                      wide_input(l, BIAS), &window, &padding, ir_decide(ir, ir_size(ir, w, 0)));
    ir_require_equal(ir, ir_size(ir, w, 1), ir_int(ir, 1), "each kernel must take one channel");
    if (choice_attribute(l, "activation", CHOICES("none", "silu", "swish"))) {
        y = ir_unary(ir, SCALAR_SILU, y);
    }
    narrow_output(l, 0, ir_narrow(ir, channels_first(ir, y), -1, none, length));
}

const Operator STATEFUL_OPERATORS[] = {
    {"CausalConvWithState", lower_causal_conv, 0},
    {"LinearAttention", lower_linear_attention, 0},
    {0},
};
