// ONNX Runtime's Attention and MultiHeadAttention.
#include "lower/ops/microsoft_attention.h"

#include <math.h>

#include "lower/ops/attend.h"
#include "lower/ops/families.h"

enum { QUERY, KEY, VALUE, PROJECTION_COUNT };

// The end of each sequence, which may be followed by the start of each.
static Value keys_between(Ir *ir, Value mask, Sym batch, Sym keys) {
    Sym size = ir_size(ir, mask, 0);
    Sym has_starts = sym_equal(size, sym_mul_int(batch, 2));
    ir_require(ir, sym_max(sym_equal(size, batch), has_starts),
               "a vector mask that is not once or twice the batch size is not supported", size,
               batch);
    Value allowed = keys_in_length(ir, keys, ir_narrow(ir, mask, 0, ir_int(ir, 0), batch));
    if (size == batch) {
        return allowed;
    }
    Value starts = ir_narrow(ir, mask, 0, sym_sub(size, batch), batch);
    starts = ir_mul(ir, starts, ir_dim(ir, starts->dtype, has_starts));
    return ir_binary(ir, SCALAR_AND, allowed, ir_not(ir, keys_in_length(ir, keys, starts)));
}

static Value allowed_by_mask(Ir *ir, Value mask, Sym batch, Sym keys) {
    switch (mask->shape.rank) {
    case 1:
        return keys_between(ir, mask, batch, keys);
    case 2:
        mask = ir_unsqueeze(ir, mask, 1);
        break;
    case 3:
        break;
    default:
        return ir_unsupported(ir, "a mask of rank %d is not supported", mask->shape.rank);
    }
    return is_less(ir, ir_scalar_like(ir, mask, 0), ir_unsqueeze(ir, mask, HEADS_COUNT));
}

// The keys start with `past` cached ones. Padding gets a finite penalty, but the future is hidden.
static Value attend_masked(Lowering *l, Attention attention, Value mask, Sym past) {
    static const double DEFAULT_PENALTY = -10000;
    Ir *ir = l->ir;
    DType dtype = attention.q->dtype;
    Sym queries = ir_size(ir, attention.q, HEADS_LENGTH);
    Sym keys = ir_size(ir, attention.k, HEADS_LENGTH);
    if (mask) {
        const OnnxAttribute *penalty = find_attribute(l, "mask_filter_value");
        Value allowed = allowed_by_mask(ir, mask, ir_size(ir, attention.q, HEADS_BATCH), keys);
        attention.bias = penalized(ir, attention.bias, allowed, dtype,
                                   penalty ? penalty->number : DEFAULT_PENALTY);
    }
    if (flag_attribute(l, "unidirectional")) {
        // A lone query sees every key.
        Sym offset = sym_select(sym_equal(queries, ir_int(ir, 1)), keys, past);
        Value allowed = keys_in_reach(ir, queries, keys, ir_dim(ir, TALLOW_INT64, offset),
                                      (Reach){UNBOUNDED, 0});
        attention.bias = penalized(ir, attention.bias, allowed, dtype, -INFINITY);
    }
    attention.scale = float_attribute(l, "scale");
    return join_heads(ir, attend(ir, &attention));
}

static Value after_past(Ir *ir, Value past, Value x) {
    return past ? ir_concat(ir, (Value[]){past, x}, 2, HEADS_LENGTH) : x;
}

// Splits the last axis into the query, key and value.
static void split_projections(Lowering *l, Value joined, Value *heads) {
    static const char *const NAMES[] = {"the query", "the key", "the value"};
    Ir *ir = l->ir;
    Integers listed = integers_attribute(l, "qkv_hidden_sizes");
    bool is_listed =
        listed.count > 0 && expect_count(l, listed, COUNT_OF(NAMES), "qkv_hidden_sizes");
    Sym total = ir_size(ir, joined, -1);
    Sym start = ir_int(ir, 0);
    for (int i = 0; i < PROJECTION_COUNT; i++) {
        Sym width = is_listed ? listed.items[i] : sym_div_int(total, PROJECTION_COUNT);
        ir_require_size(ir, width, "a hidden size is negative or too large");
        heads[i] = split_heads(ir, ir_narrow(ir, joined, -1, start, width),
                               int_attribute(l, "num_heads"), NAMES[i]);
        start = sym_add(start, width);
    }
    ir_require_equal(ir, start, total, "the hidden sizes do not add up to the weights' width");
}

void attend_projections(Lowering *l, Value projections, Value mask, int past_index, Value bias) {
    Ir *ir = l->ir;
    refuse_attribute(l, "do_rotary");
    refuse_attribute(l, "past_present_share_buffer");
    Value heads[PROJECTION_COUNT];
    split_projections(l, projections, heads);
    Value past = input(l, past_index);
    if (past && expect_rank(l, past_index, HEADS_RANK + 1, HEADS_RANK + 1)) {
        ir_require_equal(ir, ir_size(ir, past, 0), ir_int(ir, 2),
                         "past must hold a key and a value");
        heads[KEY] = after_past(ir, ir_pick(ir, past, 0, ir_int(ir, 0)), heads[KEY]);
        heads[VALUE] = after_past(ir, ir_pick(ir, past, 0, ir_int(ir, 1)), heads[VALUE]);
    }
    Attention attention = {.q = heads[QUERY], .k = heads[KEY], .v = heads[VALUE], .bias = bias};
    Sym cached = past ? ir_size(ir, past, 1 + HEADS_LENGTH) : ir_int(ir, 0);
    output(l, 0, attend_masked(l, attention, mask, cached));
    if (wants_output(l, 1)) {
        output(l, 1, stacked(ir, &heads[KEY], 2, 0));
    }
}

static void lower_attention(Lowering *l) {
    enum { X, WEIGHTS, BIAS, MASK, PAST, SCORE_BIAS, PAST_LENGTH };
    refuse_input(l, PAST_LENGTH);
    expect_rank(l, X, 3, 3);
    expect_rank(l, WEIGHTS, 2, 2);
    Value projections = ir_matmul(l->ir, input(l, X), input(l, WEIGHTS), input(l, BIAS));
    attend_projections(l, projections, input(l, MASK), PAST, input(l, SCORE_BIAS));
}

// One of the projections in [batch, length, heads, count, size].
static Value unpacked(Lowering *l, int index, int place, int count) {
    Ir *ir = l->ir;
    Value packed = input(l, index);
    expect_rank(l, index, HEADS_RANK + 1, HEADS_RANK + 1);
    ir_require_equal(ir, ir_size(ir, packed, -2), ir_int(ir, count),
                     "the wrong number of projections is packed together");
    return ir_move_axis(ir, ir_pick(ir, packed, -2, ir_int(ir, place)), 1, HEADS_LENGTH);
}

// A key or value that comes as heads is a cache, to which its bias has already been added.
static void read_separate_heads(Lowering *l, Value bias, Value *heads) {
    Ir *ir = l->ir;
    Sym start = ir_int(ir, 0);
    for (int i = 0; i < PROJECTION_COUNT; i++) {
        Value x = input(l, i);
        bool is_heads = i != QUERY && x->shape.rank == HEADS_RANK;
        Sym width = sym_mul(ir_size(ir, x, -1), is_heads ? ir_size(ir, x, 1) : ir_int(ir, 1));
        x = bias && !is_heads ? ir_add(ir, x, ir_narrow(ir, bias, 0, start, width)) : x;
        const char *name = schema_input(l->schema, i)->name;
        heads[i] = is_heads ? x : split_heads(ir, x, int_attribute(l, "num_heads"), name);
        start = sym_add(start, width);
    }
    if (bias) {
        ir_require_equal(ir, ir_size(ir, bias, -1), start,
                         "the size of the bias and the sum of the hidden sizes differ");
    }
}

static void read_packed_heads(Lowering *l, Value *heads) {
    int packed = input(l, KEY) ? KEY : QUERY;
    if (packed == KEY) {
        heads[QUERY] = split_heads(l->ir, input(l, QUERY), int_attribute(l, "num_heads"), "query");
    }
    for (int i = packed; i < PROJECTION_COUNT; i++) {
        heads[i] = unpacked(l, packed, i - packed, PROJECTION_COUNT - packed);
    }
}

static void lower_multi_head_attention(Lowering *l) {
    enum { BIAS = PROJECTION_COUNT, MASK, SCORE_BIAS, PAST_KEY, PAST_VALUE, PAST_LENGTH, BEAMS };
    Ir *ir = l->ir;
    refuse_input(l, PAST_LENGTH);
    refuse_input(l, BEAMS);
    if (!input(l, PAST_KEY) != !input(l, PAST_VALUE) || (input(l, VALUE) && !input(l, KEY))) {
        ir_fail(ir, "a key or a value is given without the other");
        return;
    }
    Value heads[PROJECTION_COUNT];
    if (input(l, VALUE)) {
        read_separate_heads(l, input(l, BIAS), heads);
    } else {
        refuse_input(l, BIAS);
        read_packed_heads(l, heads);
    }
    Value past = input(l, PAST_KEY);
    Attention attention = {
        .q = heads[QUERY],
        .k = after_past(ir, past, heads[KEY]),
        .v = after_past(ir, input(l, PAST_VALUE), heads[VALUE]),
        .bias = input(l, SCORE_BIAS),
    };
    Sym cached = past ? ir_size(ir, past, HEADS_LENGTH) : ir_int(ir, 0);
    output(l, 0, attend_masked(l, attention, input(l, MASK), cached));
    output(l, 1, attention.k);
    output(l, 2, attention.v);
}

const Operator MICROSOFT_ATTENTION_OPERATORS[] = {
    {MICROSOFT("Attention"), lower_attention, 0},
    {MICROSOFT("MultiHeadAttention"), lower_multi_head_attention, 0},
    {0},
};
