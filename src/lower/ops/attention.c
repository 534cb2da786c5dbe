// Attention, and the operators that prepare its inputs.
#include <inttypes.h>
#include <math.h>

#include "lower/ops/attend.h"
#include "lower/ops/families.h"

enum { QUERY, KEY, VALUE, MASK, PAST_KEY, PAST_VALUE, KEY_LENGTHS };
enum { RESULT, PRESENT_KEY, PRESENT_VALUE, SCORES };

// An input that has its heads apart already, or packed into its last axis.
static Value heads_of(Lowering *l, int index, const char *count_name) {
    Ir *ir = l->ir;
    Value x = input(l, index);
    const char *name = schema_input(l->schema, index)->name;
    int64_t count = int_attribute(l, count_name);
    if (!expect_rank(l, index, HEADS_RANK - 1, HEADS_RANK)) {
        return ir->poison;
    }
    if (x->shape.rank < HEADS_RANK && !find_attribute(l, count_name)) {
        return ir_fail(ir, "attribute \"%s\" is required when %s has rank 3", count_name, name);
    }
    return x->shape.rank < HEADS_RANK ? split_heads(ir, x, count, name) : x;
}

static Value packed_like_input(Lowering *l, Value heads) {
    return input(l, 0)->shape.rank < HEADS_RANK ? join_heads(l->ir, heads) : heads;
}

static Value with_past(Lowering *l, int index, int past) {
    int rank = input(l, QUERY)->shape.rank;
    expect_rank(l, index, rank, rank);
    Value parts[] = {input(l, past), heads_of(l, index, "kv_num_heads")};
    return parts[0] ? ir_concat(l->ir, parts, COUNT_OF(parts), HEADS_LENGTH) : parts[1];
}

static int64_t window_side(Lowering *l, const char *name) {
    int64_t size = find_attribute(l, name) ? int_attribute(l, name) : UNBOUNDED;
    if (size < UNBOUNDED) {
        ir_fail(l->ir, "%s is %" PRId64 "; expected -1 or more", name, size);
        return UNBOUNDED;
    }
    return size;
}

// A mask that is too short hides the keys beyond it. At first it could only broadcast.
static Value mask_as_bias(Lowering *l, DType dtype, Sym keys) {
    enum { FIRST_SHORT_MASK_OPSET = 24 };
    Ir *ir = l->ir;
    Value mask = input(l, MASK);
    if (!mask || !expect_rank(l, MASK, 0, HEADS_RANK)) {
        return NULL;
    }
    Value bias = mask->dtype == TALLOW_BOOL ? penalized(ir, NULL, mask, dtype, -INFINITY)
                                            : ir_cast(ir, mask, dtype);
    if (mask->shape.rank == 0 || l->opset < FIRST_SHORT_MASK_OPSET) {
        return bias;
    }
    Sym length = ir_size(ir, mask, -1);
    ir_require(ir, sym_less_equal(length, keys), "the mask is longer than the keys", length, keys);
    Sym missing = sym_sub(keys, length);
    if (sym_is(presume(ir, sym_equal(length, keys)), 1)) {
        return bias;
    }
    return pad_axis(ir, bias, -1, ir_int(ir, 0), missing, -INFINITY);
}

static Value attention_bias(Lowering *l, Value q, Sym keys) {
    Ir *ir = l->ir;
    Sym queries = ir_size(ir, q, HEADS_LENGTH);
    Value lengths = input(l, KEY_LENGTHS);
    Value bias = mask_as_bias(l, q->dtype, keys);
    Value past = input(l, PAST_KEY);
    Value offset = ir_dim(ir, TALLOW_INT64, past ? ir_size(ir, past, HEADS_LENGTH) : ir_int(ir, 0));
    if (lengths) {
        expect_shape(l, KEY_LENGTHS, SHAPE(ir_size(ir, q, HEADS_BATCH)));
        bias = penalized(ir, bias, keys_in_length(ir, keys, lengths), q->dtype, -INFINITY);
        offset = ir_sub(ir, lengths, ir_dim(ir, TALLOW_INT64, queries));
    }
    Reach reach = {window_side(l, "left_window_size"), window_side(l, "right_window_size")};
    reach.after = flag_attribute(l, "is_causal") ? 0 : reach.after;
    return penalized(ir, bias, keys_in_reach(ir, queries, keys, offset, reach), q->dtype,
                     -INFINITY);
}

static void lower_attention(Lowering *l) {
    Ir *ir = l->ir;
    int stage = bounded_attribute(l, "qk_matmul_output_mode", 0, SCORES_STAGE_COUNT - 1);
    if (!input(l, PAST_KEY) != !input(l, PAST_VALUE)) {
        ir_fail(ir, "past_key and past_value must be given together");
    } else if (input(l, PAST_KEY) && input(l, KEY_LENGTHS)) {
        ir_fail(ir, "past_key and nonpad_kv_seqlen cannot both be given");
    }
    bool is_precise = int_attribute(l, "softmax_precision") == TALLOW_FLOAT64;
    DType dtype = is_precise ? TALLOW_FLOAT64 : dtype_widened(input(l, QUERY)->dtype);
    Value q = ir_cast(ir, heads_of(l, QUERY, "q_num_heads"), dtype);
    Value k = with_past(l, KEY, PAST_KEY);
    Value v = with_past(l, VALUE, PAST_VALUE);
    // To attend(), a scale of zero means the default.
    bool is_flat = find_attribute(l, "scale") && float_attribute(l, "scale") == 0;
    Value scores[SCORES_STAGE_COUNT];
    Attention attention = {
        .q = is_flat ? times(ir, q, 0) : q,
        .k = ir_cast(ir, k, dtype),
        .v = ir_cast(ir, v, dtype),
        .bias = attention_bias(l, q, ir_size(ir, k, HEADS_LENGTH)),
        .scale = float_attribute(l, "scale"),
        .softcap = float_attribute(l, "softcap"),
        .scores = wants_output(l, SCORES) ? scores : NULL,
    };
    narrow_output(l, RESULT, packed_like_input(l, attend(ir, &attention)));
    output(l, PRESENT_KEY, k);
    output(l, PRESENT_VALUE, v);
    if (attention.scores) {
        narrow_output(l, SCORES, scores[stage]);
    }
}

static void lower_rotary_embedding(Lowering *l) {
    enum { COSINES = 1, SINES, POSITIONS };
    Ir *ir = l->ir;
    Value x = widened(ir, heads_of(l, 0, "num_heads"));
    Value positions = input(l, POSITIONS);
    Value angles[] = {[COSINES] = input(l, COSINES), [SINES] = input(l, SINES)};
    for (int i = COSINES; i <= SINES; i++) {
        if (positions && expect_rank(l, POSITIONS, 2, 2) && expect_rank(l, i, 2, 2)) {
            angles[i] = ir_gather(ir, angles[i], 0, &positions, 1);
        }
        angles[i] = ir_cast(ir, angles[i], x->dtype);
    }
    int64_t stated = int_attribute(l, "rotary_embedding_dim");
    ir_require_equal(ir, stated ? ir_int(ir, stated) : ir_size(ir, x, HEADS_SIZE),
                     sym_mul_int(ir_size(ir, angles[COSINES], -1), 2),
                     "the number of elements to turn is not twice the width of cos_cache");
    x = rotate_heads(ir, x, angles[COSINES], angles[SINES], flag_attribute(l, "interleaved"));
    narrow_output(l, 0, packed_like_input(l, x));
}

static void lower_tensor_scatter(Lowering *l) {
    enum { CACHE, UPDATE, STARTS };
    Ir *ir = l->ir;
    Value cache = input(l, CACHE);
    int axis = axis_attribute(l, cache->shape.rank);
    if (axis == 0) {
        ir_fail(ir, "axis is the batch's; expected a later one");
        return;
    }
    Shape shape = cache->shape;
    Sym capacity = shape.sizes[axis];
    Sym length = shape.sizes[axis] = ir_size(ir, input(l, UPDATE), axis);
    expect_shape(l, UPDATE, &shape);
    expect_shape(l, STARTS, SHAPE(shape.sizes[0]));
    ir_require(ir, sym_less_equal(length, capacity), "the update is longer than the cache", length,
               capacity);
    shape.rank = axis + 1;
    Value indices[MAX_RANK];
    for (int i = 0; i <= axis; i++) {
        indices[i] = positions_along(ir, &shape, i);
    }
    if (input(l, STARTS)) {
        indices[axis] = ir_add(ir, indices[axis], append_axes(ir, input(l, STARTS), shape.rank));
    }
    if (choice_attribute(l, "mode", CHOICES("linear", "circular"))) {
        indices[axis] =
            ir_binary(ir, SCALAR_MOD, indices[axis], ir_dim(ir, TALLOW_INT64, capacity));
    }
    output(l, 0, ir_scatter(ir, cache, 0, indices, shape.rank, input(l, UPDATE), NULL));
}

const Operator ATTENTION_OPERATORS[] = {
    {"Attention", lower_attention, 0},
    {"RotaryEmbedding", lower_rotary_embedding, 0},
    {"TensorScatter", lower_tensor_scatter, 0},
    {0},
};
