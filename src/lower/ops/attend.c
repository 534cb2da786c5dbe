#include "lower/ops/attend.h"

#include <inttypes.h>
#include <math.h>

Value split_heads(Ir *ir, Value x, int64_t heads, const char *name) {
    if (heads < 1 || heads > INT32_MAX) {
        ir_fail(ir, "%s is to have %" PRId64 " heads; expected 1 to %d", name, heads, INT32_MAX);
    }
    if (!ir_require_rank(ir, x, HEADS_RANK - 1, name)) {
        return ir->poison;
    }
    Sym count = ir_int(ir, heads);
    Sym size = ir_require_multiple(
        ir, ir_size(ir, x, -1), count,
        text_format(ir->arena, "the width of %s is no multiple of its head count", name));
    x = ir_reshape(ir, x, SHAPE(x->shape.sizes[0], x->shape.sizes[1], count, size));
    return ir_move_axis(ir, x, HEADS_LENGTH, HEADS_COUNT);
}

Value join_heads(Ir *ir, Value x) {
    return merge_axes(ir, ir_move_axis(ir, x, HEADS_COUNT, HEADS_LENGTH), HEADS_LENGTH, HEADS_RANK);
}

// ---- Masks ----

static Value for_each_of_batch(Ir *ir, Value integers) {
    return append_axes(ir, ir_cast(ir, integers, TALLOW_INT64), HEADS_RANK);
}

Value keys_in_reach(Ir *ir, Sym queries, Sym keys, Value offset, Reach reach) {
    if (reach.before == UNBOUNDED && reach.after == UNBOUNDED) {
        return NULL;
    }
    Value position = append_axes(ir, ir_iota(ir, queries), 2);
    position = ir_add(ir, position, for_each_of_batch(ir, offset));
    Value distance = ir_sub(ir, ir_iota(ir, keys), position);
    Value first = ir_scalar_int(ir, TALLOW_INT64, -reach.before);
    Value last = ir_scalar_int(ir, TALLOW_INT64, reach.after);
    Value is_late_enough = ir_binary(ir, SCALAR_LESS_EQUAL, first, distance);
    Value is_early_enough = ir_binary(ir, SCALAR_LESS_EQUAL, distance, last);
    if (reach.before == UNBOUNDED || reach.after == UNBOUNDED) {
        return reach.before == UNBOUNDED ? is_early_enough : is_late_enough;
    }
    return ir_binary(ir, SCALAR_AND, is_late_enough, is_early_enough);
}

Value keys_in_length(Ir *ir, Sym keys, Value lengths) {
    return is_less(ir, ir_iota(ir, keys), for_each_of_batch(ir, lengths));
}

Value penalized(Ir *ir, Value bias, Value allowed, DType dtype, double penalty) {
    if (!allowed) {
        return bias;
    }
    Value term = ir_select(ir, allowed, ir_scalar(ir, dtype, 0), ir_scalar(ir, dtype, penalty));
    return bias ? ir_add(ir, bias, term) : term;
}

// ---- Attention ----

Value over_root_of(Ir *ir, Value x, Sym size) {
    return ir_div(ir, x, ir_unary(ir, SCALAR_SQRT, size_like(ir, x, size)));
}

static bool require_heads(Ir *ir, const Attention *a) {
    if (!ir_require_rank(ir, a->q, HEADS_RANK, "the query") ||
        !ir_require_rank(ir, a->k, HEADS_RANK, "the key") ||
        !ir_require_rank(ir, a->v, HEADS_RANK, "the value")) {
        return false;
    }
    const Sym *q = a->q->shape.sizes;
    const Sym *k = a->k->shape.sizes;
    const Sym *v = a->v->shape.sizes;
    ir_require_equal(ir, q[HEADS_BATCH], k[HEADS_BATCH], "batch sizes differ");
    ir_require_equal(ir, q[HEADS_BATCH], v[HEADS_BATCH], "batch sizes differ");
    ir_require_equal(ir, k[HEADS_COUNT], v[HEADS_COUNT],
                     "the head counts of the key and value differ");
    ir_require_equal(ir, k[HEADS_LENGTH], v[HEADS_LENGTH],
                     "the lengths of the key and value differ");
    ir_require_equal(ir, q[HEADS_SIZE], k[HEADS_SIZE],
                     "the head sizes of the query and key differ");
    if (q[HEADS_COUNT] != k[HEADS_COUNT]) {
        ir_require_multiple(ir, q[HEADS_COUNT], k[HEADS_COUNT],
                            "the query's head count is no multiple of the key's");
    }
    if (a->bias) {
        require_broadcast(ir, a->bias,
                          SHAPE(q[HEADS_BATCH], q[HEADS_COUNT], q[HEADS_LENGTH], k[HEADS_LENGTH]));
    }
    return !ir->stopped && !is_poison(a->bias);
}

// Splits the axis of heads in two, so that those which share a key head broadcast against it.
static Value grouped(Ir *ir, const Attention *a, Value x) {
    Sym heads = a->q->shape.sizes[HEADS_COUNT];
    Sym groups = a->k->shape.sizes[HEADS_COUNT];
    if (!x || heads == groups) {
        return x;
    }
    if (sym_is(ir_size(ir, x, HEADS_COUNT), 1)) {
        return ir_unsqueeze(ir, x, HEADS_COUNT);
    }
    Shape shape = x->shape;
    shape.sizes[HEADS_COUNT] = heads;
    return ir_reshape(ir, ir_expand(ir, x, &shape),
                      SHAPE(shape.sizes[HEADS_BATCH], groups, sym_div(heads, groups),
                            shape.sizes[HEADS_LENGTH], shape.sizes[HEADS_SIZE]));
}

static Value ungrouped(Ir *ir, const Attention *a, Value x) {
    const Sym *q = a->q->shape.sizes;
    return ir_reshape(ir, x,
                      SHAPE(q[HEADS_BATCH], q[HEADS_COUNT], q[HEADS_LENGTH], ir_size(ir, x, -1)));
}

// A key or value, ready to broadcast against the grouped query.
static Value shared(Ir *ir, const Attention *a, Value x) {
    bool is_grouped = a->q->shape.sizes[HEADS_COUNT] != a->k->shape.sizes[HEADS_COUNT];
    return is_grouped ? ir_unsqueeze(ir, x, HEADS_LENGTH) : x;
}

static Value unless_hidden(Ir *ir, Value x, Value bias) {
    if (!bias) {
        return x;
    }
    Value greatest = ir_reduce(ir, bias, REDUCE_MAX, 1U << (HEADS_RANK - 1));
    return ir_select(ir, is_equal_to(ir, greatest, -INFINITY), ir_scalar_like(ir, x, 0), x);
}

// The primitive neither caps its scores nor stores them. Scores need more than 16 bits.
static Value attend_in_stages(Ir *ir, const Attention *a) {
    Value unwanted[SCORES_STAGE_COUNT];
    Value *stages = a->scores ? a->scores : unwanted;
    Value keys = ir_move_axis(ir, shared(ir, a, widened(ir, a->k)), -1, -2);
    Value x = ungrouped(ir, a, ir_matmul(ir, grouped(ir, a, widened(ir, a->q)), keys, NULL));
    x = stages[SCORES_SCALED] = times(ir, x, a->scale);
    if (a->softcap > 0) {
        x = times(ir, ir_unary(ir, SCALAR_TANH, times(ir, x, 1 / a->softcap)), a->softcap);
    }
    stages[SCORES_CAPPED] = x;
    x = stages[SCORES_BIASED] = a->bias ? ir_add(ir, x, widened(ir, a->bias)) : x;
    x = stages[SCORES_NORMALIZED] = unless_hidden(ir, ir_softmax(ir, x, -1, false), a->bias);
    Value y = ir_matmul(ir, grouped(ir, a, x), shared(ir, a, widened(ir, a->v)), NULL);
    return ir_cast(ir, ungrouped(ir, a, y), a->q->dtype);
}

Value attend(Ir *ir, const Attention *attention) {
    Attention a = *attention;
    if (!require_heads(ir, &a)) {
        for (int stage = 0; a.scores && stage < SCORES_STAGE_COUNT; stage++) {
            a.scores[stage] = ir->poison;
        }
        return ir->poison;
    }
    for (int rank = a.bias ? a.bias->shape.rank : HEADS_RANK; rank < HEADS_RANK; rank++) {
        a.bias = ir_unsqueeze(ir, a.bias, 0);
    }
    int64_t size = 0;
    if (a.scale == 0 && sym_is_constant(a.q->shape.sizes[HEADS_SIZE], &size)) {
        a.scale = 1 / sqrt((double)max_i64(size, 1));
    } else if (a.scale == 0) {
        a.q = over_root_of(ir, a.q, a.q->shape.sizes[HEADS_SIZE]);
        a.scale = 1;
    }
    if (a.scores || a.softcap > 0) {
        return attend_in_stages(ir, &a);
    }
    Value y = ir_attention(ir, grouped(ir, &a, a.q), shared(ir, &a, a.k), shared(ir, &a, a.v),
                           grouped(ir, &a, a.bias), a.scale, false);
    return unless_hidden(ir, ungrouped(ir, &a, y), a.bias);
}

// ---- Rotary embedding ----

static Value angles_for_heads(Ir *ir, Value angles, Value x, Sym pairs, const char *name) {
    if (!ir_require_rank(ir, angles, HEADS_RANK - 1, name)) {
        return ir->poison;
    }
    ir_require_equal(ir, ir_size(ir, angles, -1), pairs,
                     "the numbers of cosines and of sines differ");
    require_broadcast(ir, angles,
                      SHAPE(x->shape.sizes[HEADS_BATCH], x->shape.sizes[HEADS_LENGTH], pairs));
    return ir_unsqueeze(ir, angles, HEADS_COUNT);
}

Value rotate_heads(Ir *ir, Value x, Value cosines, Value sines, bool interleaved) {
    if (!ir_require_rank(ir, x, HEADS_RANK, "the input")) {
        return ir->poison;
    }
    Sym size = x->shape.sizes[HEADS_SIZE];
    Sym pairs = ir_size(ir, cosines, -1);
    Sym turned = sym_mul_int(pairs, 2);
    ir_require(ir, sym_less_equal(turned, size), "more elements are to turn than a head has",
               turned, size);
    cosines = angles_for_heads(ir, cosines, x, pairs, "the table of cosines");
    sines = angles_for_heads(ir, sines, x, pairs, "the table of sines");

    Sym step = ir_int(ir, interleaved ? 2 : 1);
    Value real = ir_slice(ir, x, HEADS_SIZE, ir_int(ir, 0), pairs, step);
    Value imaginary = ir_slice(ir, x, HEADS_SIZE, interleaved ? ir_int(ir, 1) : pairs, pairs, step);
    Value halves[] = {
        ir_sub(ir, ir_mul(ir, real, cosines), ir_mul(ir, imaginary, sines)),
        ir_add(ir, ir_mul(ir, real, sines), ir_mul(ir, imaginary, cosines)),
    };
    Value both = stacked(ir, halves, COUNT_OF(halves), interleaved ? HEADS_RANK : HEADS_SIZE);
    Value parts[] = {
        merge_axes(ir, both, HEADS_SIZE, HEADS_RANK + 1),
        ir_narrow(ir, x, HEADS_SIZE, turned, sym_sub(size, turned)),
    };
    return ir_concat(ir, parts, COUNT_OF(parts), HEADS_SIZE);
}
