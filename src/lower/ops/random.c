// Operators that draw random numbers.

#include "lower/driver.h"
#include "lower/ops/families.h"

enum { UNIFORM, NORMAL };

// Nodes without a seed must not draw the same numbers, nor must two calls of one function.
static Value draw(Lowering *l, const Shape *shape, bool normal) {
    const OnnxAttribute *given = find_attribute(l, "seed");
    const uint64_t place[] = {l->scope->driver->call_path, (uint64_t)l->node->number};
    uint64_t seed =
        given ? hash_bytes(&given->number, sizeof given->number) + (uint64_t)given->integer
              : hash_bytes(place, sizeof place);
    return ir_random(l->ir, shape, normal, seed);
}

static void lower_random(Lowering *l) {
    Ir *ir = l->ir;
    Value like = input(l, 0);
    Shape shape = like ? like->shape : shape_of_sizes(l, integers_attribute(l, "shape"));
    DType dtype = dtype_attribute(l, "dtype", like ? like->dtype : TALLOW_FLOAT32);
    if (!dtype_is_float(dtype)) {
        ir_fail(ir, "the result would have type %s; expected a float type", dtype_name(dtype));
    }
    bool normal = l->variant == NORMAL;
    double offset = float_attribute(l, normal ? "mean" : "low");
    double scale = normal ? float_attribute(l, "scale") : float_attribute(l, "high") - offset;
    Value unit = ir_cast(ir, draw(l, &shape, normal), dtype_widened(dtype));
    output(l, 0, ir_cast(ir, affine(ir, unit, scale, offset), dtype));
}

// True with a probability that broadcasts to `shape`.
static Value chance(Lowering *l, const Shape *shape, Value probability) {
    return is_less(l->ir, draw(l, shape, false), ir_cast(l->ir, probability, TALLOW_FLOAT32));
}

static void lower_bernoulli(Lowering *l) {
    Value p = input(l, 0);
    output(l, 0, ir_cast(l->ir, chance(l, &p->shape, p), dtype_attribute(l, "dtype", p->dtype)));
}

// A sample is the number of classes whose running total of probability does not exceed a draw.
static void lower_multinomial(Lowering *l) {
    enum { CLASS_AXIS = 2 };
    Ir *ir = l->ir;
    DType dtype = dtype_attribute(l, "dtype", TALLOW_INT32);
    if (dtype != TALLOW_INT32 && dtype != TALLOW_INT64) {
        ir_fail(ir, "the result would have type %s; expected i32 or i64", dtype_name(dtype));
    }
    expect_rank(l, 0, 2, 2);
    Value chances = ir_softmax(ir, wide_input(l, 0), 1, false);
    Value totals = ir_scan(ir, ir_cast(ir, chances, TALLOW_FLOAT64), REDUCE_SUM, 1, false, false);
    Value whole = ir_pick(ir, totals, 1, sym_add_int(ir_size(ir, totals, 1), -1));
    Sym sizes[] = {ir_size(ir, totals, 0), ir_int(ir, int_attribute(l, "sample_size")),
                   ir_int(ir, 1)};
    Shape shape = shape_of_sizes(l, (Integers){sizes, COUNT_OF(sizes), true});
    Value draws = ir_cast(ir, draw(l, &shape, false), TALLOW_FLOAT64);
    draws = ir_mul(ir, draws, append_axes(ir, whole, shape.rank));
    Value passed = ir_binary(ir, SCALAR_LESS_EQUAL, ir_unsqueeze(ir, totals, 1), draws);
    Value counts = ir_reduce(ir, ir_cast(ir, passed, dtype), REDUCE_SUM, 1U << CLASS_AXIS);
    output(l, 0, ir_squeeze(ir, counts, CLASS_AXIS));
}

static void lower_dropout(Lowering *l) {
    enum { DATA, RATIO, TRAINING };
    enum { FIRST_BOOL_MASK_OPSET = 10 };
    static const double DEFAULT_RATIO = 0.5;
    Ir *ir = l->ir;
    Value x = input(l, DATA);
    if (!input(l, TRAINING) || !ir_decide(ir, integer_of(l, scalar_input(l, TRAINING)))) {
        output(l, 0, x);
        output(l, 1,
               filled(ir, l->opset < FIRST_BOOL_MASK_OPSET ? x->dtype : TALLOW_BOOL, &x->shape, 1));
        return;
    }
    x = wide_input(l, DATA);
    Value ratio = input(l, RATIO) ? ir_cast(ir, scalar_input(l, RATIO), x->dtype)
                                  : ir_scalar_like(ir, x, DEFAULT_RATIO);
    Value share = ir_sub(ir, ir_scalar_like(ir, x, 1), ratio);
    Value kept = chance(l, &x->shape, share);
    narrow_output(l, 0, ir_div(ir, ir_mul(ir, x, ir_cast(ir, kept, x->dtype)), share));
    output(l, 1, kept);
}

const Operator RANDOM_OPERATORS[] = {
    {"Bernoulli", lower_bernoulli, 0},
    {"Dropout", lower_dropout, 0},
    {"Multinomial", lower_multinomial, 0},
    {"RandomNormal", lower_random, NORMAL},
    {"RandomNormalLike", lower_random, NORMAL},
    {"RandomUniform", lower_random, UNIFORM},
    {"RandomUniformLike", lower_random, UNIFORM},
    {0},
};
