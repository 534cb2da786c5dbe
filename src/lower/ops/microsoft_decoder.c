// ONNX Runtime's RotaryEmbedding and GroupQueryAttention, from which its decoders are built.
#include <math.h>

#include "lower/driver.h"
#include "lower/ops/attend.h"
#include "lower/ops/families.h"

// `tables` is the input of cosines, which the sines follow. The positions are [batch or 1, length].
static Value rotated(Lowering *l, Value x, Value positions, int tables, bool interleaved) {
    Ir *ir = l->ir;
    DType wide = dtype_widened(x->dtype);
    Value angles[2];
    for (int i = 0; i < COUNT_OF(angles); i++) {
        expect_rank(l, tables + i, 2, 2);
        angles[i] = ir_cast(ir, ir_gather(ir, input(l, tables + i), 0, &positions, 1), wide);
    }
    Value y = rotate_heads(ir, ir_cast(ir, x, wide), angles[0], angles[1], interleaved);
    return ir_cast(ir, y, x->dtype);
}

// [batch or 1, length], from the first position of each sequence.
static Value positions_from(Ir *ir, Value first, Sym length) {
    return ir_add(ir, append_axes(ir, first, 2), ir_iota(ir, length));
}

static void lower_rotary_embedding(Lowering *l) {
    enum { X, POSITIONS, COSINES };
    Ir *ir = l->ir;
    refuse_attribute(l, "is_packed_batching");
    if (float_attribute(l, "scale") != 1) {
        refuse_attribute(l, "scale");
    }
    expect_rank(l, X, HEADS_RANK - 1, HEADS_RANK);
    expect_rank(l, POSITIONS, 0, 2);
    Value x = input(l, X);
    Sym turned = sym_mul_int(ir_size(ir, input(l, COSINES), -1), 2);
    int64_t stated = int_attribute(l, "rotary_embedding_dim");
    if (stated != 0) {
        ir_require_equal(ir, ir_int(ir, stated), turned,
                         "rotary_embedding_dim and twice the width of cos_cache differ");
    }
    bool is_joined = x->shape.rank != HEADS_RANK;
    if (is_joined) {
        int64_t heads = int_attribute(l, "num_heads");
        heads = heads || stated ? heads : ir_decide(ir, sym_div(ir_size(ir, x, -1), turned));
        x = split_heads(ir, x, heads, "input");
    }
    Value positions = input(l, POSITIONS);
    if (positions->shape.rank < 2) {
        positions = positions_from(ir, scalar_input(l, POSITIONS), ir_size(ir, x, HEADS_LENGTH));
    }
    Value y = rotated(l, x, positions, COSINES, flag_attribute(l, "interleaved"));
    output(l, 0, is_joined ? join_heads(ir, y) : y);
}

// ---- GroupQueryAttention ----

typedef enum GroupInput {
    GROUP_QUERY,
    GROUP_KEY,
    GROUP_VALUE,
    GROUP_PAST_KEY,
    GROUP_PAST_VALUE,
    GROUP_LAST_PLACES, // each sequence's length after this step, less one
    GROUP_TOTAL,       // the greatest such length
    GROUP_COSINES,
    GROUP_SINES,
    GROUP_POSITIONS,
    GROUP_BIAS,
    GROUP_SINKS,
    GROUP_FIRST_UNSUPPORTED,
} GroupInput;

// A cache has room for `total` tokens or more, of which each sequence uses its own number.
typedef struct Progress {
    Sym total;
    Value lengths; // int64[batch]: after this step
    Value cached;  // int64[batch]: before it
} Progress;

static void refuse_options(Lowering *l) {
    for (int i = GROUP_FIRST_UNSUPPORTED; i < l->input_count; i++) {
        refuse_input(l, i);
    }
    refuse_attribute(l, "sliding_window_cache");
    refuse_attribute(l, "kv_cache_bit_width");
    const char *const *kinds = CHOICES("NONE", "PER_TENSOR", "PER_CHANNEL");
    Value past = input(l, GROUP_PAST_KEY);
    if (choice_attribute(l, "k_quant_type", kinds) || choice_attribute(l, "v_quant_type", kinds) ||
        (past && past->dtype != input(l, GROUP_QUERY)->dtype)) {
        ir_unsupported(l->ir, "a quantized cache is not supported");
    }
    if (!input(l, GROUP_KEY) != !input(l, GROUP_VALUE) || !past != !input(l, GROUP_PAST_VALUE)) {
        ir_fail(l->ir, "a key or a value is given without the other");
    }
}

// Without a key, the query holds the heads of all three.
static Attention read_heads(Lowering *l) {
    Ir *ir = l->ir;
    int heads = bounded_attribute(l, "num_heads", 1, INT32_MAX);
    int64_t groups = bounded_attribute(l, "kv_num_heads", 1, heads);
    if (input(l, GROUP_KEY)) {
        return (Attention){.q = split_heads(ir, input(l, GROUP_QUERY), heads, "query"),
                           .k = split_heads(ir, input(l, GROUP_KEY), groups, "key"),
                           .v = split_heads(ir, input(l, GROUP_VALUE), groups, "value")};
    }
    Value all = split_heads(ir, input(l, GROUP_QUERY), heads + 2 * groups, "query");
    Sym count = ir_int(ir, groups);
    return (Attention){.q = ir_narrow(ir, all, HEADS_COUNT, ir_int(ir, 0), ir_int(ir, heads)),
                       .k = ir_narrow(ir, all, HEADS_COUNT, ir_int(ir, heads), count),
                       .v = ir_narrow(ir, all, HEADS_COUNT, ir_int(ir, heads + groups), count)};
}

// A first prompt may be padded at its end, so that a sequence is shorter than the step.
static Progress read_progress(Lowering *l, Sym batch, Sym step) {
    Ir *ir = l->ir;
    Sym total = integer_of(l, scalar_input(l, GROUP_TOTAL));
    ir_require(ir, sym_less_equal(step, total),
               "total_sequence_length is less than the query's length", total, step);
    Value last = ir_reshape(ir, input(l, GROUP_LAST_PLACES), SHAPE(batch));
    // Gathering from the valid places changes nothing, but makes any other place an error of the
    // run, with no need to bring the lengths to the host.
    Value past = input(l, GROUP_PAST_KEY);
    Sym room = past ? sym_add(ir_size(ir, past, HEADS_LENGTH), step) : step;
    Sym limit = not_negative(ir, sym_min(total, room));
    last = unwrapped_places(ir, last, limit);
    Value lengths = plus(ir, ir_gather(ir, ir_iota(ir, limit), 0, &last, 1), 1);
    Value cached = at_least(ir, ir_sub(ir, lengths, ir_dim(ir, TALLOW_INT64, step)), 0);
    return (Progress){not_negative(ir, total), lengths, cached};
}

// Of the positions given with a first prompt, only the first counts.
static Value step_positions(Lowering *l, const Progress *progress, Sym step) {
    Ir *ir = l->ir;
    Value given = input(l, GROUP_POSITIONS);
    if (!given || !expect_rank(l, GROUP_POSITIONS, 2, 2)) {
        return positions_from(ir, progress->cached, step);
    }
    Value first = ir_pick(ir, merge_axes(ir, given, 0, 2), 0, ir_int(ir, 0));
    Value is_first_prompt = ir_dim(ir, TALLOW_BOOL, sym_equal(step, progress->total));
    return ir_select(ir, is_first_prompt, positions_from(ir, first, step), given);
}

static void rotate_query_and_key(Lowering *l, const Progress *progress, Attention *attention) {
    Ir *ir = l->ir;
    if (!input(l, GROUP_COSINES) || !input(l, GROUP_SINES)) {
        ir_fail(ir, "do_rotary needs cos_cache and sin_cache");
        return;
    }
    Value positions = step_positions(l, progress, ir_size(ir, attention->q, HEADS_LENGTH));
    bool interleaved = flag_attribute(l, "rotary_interleaved");
    attention->q = rotated(l, attention->q, positions, GROUP_COSINES, interleaved);
    attention->k = rotated(l, attention->k, positions, GROUP_COSINES, interleaved);
}

// Each sequence's cached rows, then its new ones, then zeros.
static Value updated_cache(Ir *ir, const Progress *progress, Value past, Value fresh) {
    Sym zero = ir_int(ir, 0);
    Sym one = ir_int(ir, 1);
    Sym room = past ? ir_size(ir, past, HEADS_LENGTH) : zero;
    Shape row = fresh->shape;
    row.sizes[HEADS_LENGTH] = one;
    Value parts[] = {past, fresh, filled(ir, fresh->dtype, &row, 0)};
    Value rows = ir_concat(ir, parts + !past, COUNT_OF(parts) - !past, HEADS_LENGTH);

    const Shape *places =
        SHAPE(row.sizes[HEADS_BATCH], row.sizes[HEADS_COUNT], sym_max(room, progress->total));
    Value place = positions_along(ir, places, HEADS_LENGTH);
    Value cached = append_axes(ir, progress->cached, places->rank);
    Value step = ir_dim(ir, TALLOW_INT64, ir_size(ir, fresh, HEADS_LENGTH));
    Value among_fresh = ir_min(ir, ir_sub(ir, place, cached), step);
    Value later = ir_add(ir, among_fresh, ir_dim(ir, TALLOW_INT64, room));
    Value indices[] = {
        positions_along(ir, places, HEADS_BATCH),
        positions_along(ir, places, HEADS_COUNT),
        ir_select(ir, is_less(ir, place, cached), place, later),
    };
    return ir_gather(ir, rows, 0, indices, COUNT_OF(indices));
}

// Whether each sequence's new rows come right after the whole of its past, as they do unless a
// batch is padded at its end or the cache has spare rows. The caches are then plain concatenations,
// which can grow in place. Finding out costs a compilation and a read, so it is done only where
// they would, and where all layers share the question.
static bool only_appends(Lowering *l, const Progress *progress, Sym step) {
    Ir *ir = l->ir;
    if (l->scope->driver->carrying != ir->graph || !ir->settings.shares_nodes ||
        !input(l, GROUP_PAST_KEY)) {
        return false;
    }
    Sym before = sym_sub(progress->total, step);
    for (int i = GROUP_PAST_KEY; i <= GROUP_PAST_VALUE; i++) {
        if (!ir_decide(ir, sym_equal(ir_size(ir, input(l, i), HEADS_LENGTH), before))) {
            return false;
        }
    }
    Value is_short = is_less(ir, progress->cached, ir_dim(ir, TALLOW_INT64, before));
    Value any_is_short = ir_reduce(ir, ir_cast(ir, is_short, TALLOW_INT32), REDUCE_MAX, 1U);
    return ir_decide(ir, integer_of(l, any_is_short)) == 0;
}

// Makes the outputs that hold the caches, and gives the attention their rows that are in use.
static void update_caches(Lowering *l, Progress *progress, Attention *attention) {
    Ir *ir = l->ir;
    Value *heads[] = {&attention->k, &attention->v};
    bool appends = only_appends(l, progress, ir_size(ir, attention->q, HEADS_LENGTH));
    for (int i = 0; i < COUNT_OF(heads); i++) {
        Value past = input(l, GROUP_PAST_KEY + i);
        Value cache = appends ? ir_concat(ir, (Value[]){past, *heads[i]}, 2, HEADS_LENGTH)
                              : updated_cache(ir, progress, past, *heads[i]);
        progress->total = appends ? ir_size(ir, cache, HEADS_LENGTH) : progress->total;
        *heads[i] = ir_narrow(ir, cache, HEADS_LENGTH, ir_int(ir, 0), progress->total);
        output(l, 1 + i, cache);
    }
}

static Value score_bias(Lowering *l, const Progress *progress, Sym step) {
    Ir *ir = l->ir;
    int64_t window = int_attribute(l, "local_window_size");
    bool is_causal = flag_attribute(l, "causal");
    if (window == 0 || (window > 0 && !is_causal)) {
        return ir_unsupported(ir, "a local window that is empty or not causal is not supported");
    }
    Value allowed = keys_in_length(ir, progress->total, progress->lengths);
    if (is_causal) {
        Reach reach = {window > 0 ? window - 1 : UNBOUNDED, 0};
        Value near = keys_in_reach(ir, step, progress->total, progress->cached, reach);
        allowed = ir_binary(ir, SCALAR_AND, allowed, near);
    }
    return penalized(ir, input(l, GROUP_BIAS), allowed, input(l, GROUP_QUERY)->dtype, -INFINITY);
}

// A sink only adds to the softmax's denominator: it is one more key, of zeros, whose value is zero.
static void add_sink(Lowering *l, Attention *attention) {
    Ir *ir = l->ir;
    Sym one = ir_int(ir, 1);
    Shape shape = attention->q->shape;
    shape.sizes[HEADS_SIZE] = ir_size(ir, attention->k, HEADS_LENGTH);
    Value others = ir_expand(ir, attention->bias, &shape);
    Value sinks = input(l, GROUP_SINKS);
    sinks = sinks ? append_axes(ir, sinks, HEADS_RANK - 1) : ir_scalar_like(ir, others, 0);
    shape.sizes[HEADS_SIZE] = one;
    attention->bias = ir_concat(ir, (Value[]){others, ir_expand(ir, sinks, &shape)}, 2, -1);
    attention->k = pad_axis(ir, attention->k, HEADS_LENGTH, ir_int(ir, 0), one, 0);
    attention->v = pad_axis(ir, attention->v, HEADS_LENGTH, ir_int(ir, 0), one, 0);
}

static void lower_group_query_attention(Lowering *l) {
    Ir *ir = l->ir;
    refuse_options(l);
    if (ir->stopped) {
        return;
    }
    Attention attention = read_heads(l);
    Sym step = ir_size(ir, attention.q, HEADS_LENGTH);
    const char *uneven = "a key or value of another length than the query's is not supported";
    ir_require_equal(ir, ir_size(ir, attention.k, HEADS_LENGTH), step, uneven);
    ir_require_equal(ir, ir_size(ir, attention.v, HEADS_LENGTH), step, uneven);
    Progress progress = read_progress(l, ir_size(ir, attention.q, HEADS_BATCH), step);
    if (flag_attribute(l, "do_rotary")) {
        rotate_query_and_key(l, &progress, &attention);
    }
    if (ir->stopped) {
        return;
    }
    update_caches(l, &progress, &attention);
    if (ir->stopped) {
        return;
    }
    attention.bias = score_bias(l, &progress, step);
    attention.scale = float_attribute(l, "scale");
    attention.softcap = float_attribute(l, "softcap");
    if (input(l, GROUP_SINKS) || int_attribute(l, "smooth_softmax") == 1) {
        add_sink(l, &attention);
    }
    output(l, 0, join_heads(ir, attend(ir, &attention)));
}

const Operator MICROSOFT_DECODER_OPERATORS[] = {
    {MICROSOFT("GroupQueryAttention"), lower_group_query_attention, 0},
    {MICROSOFT("RotaryEmbedding"), lower_rotary_embedding, 0},
    {0},
};
