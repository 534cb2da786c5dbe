// Operators that make a tensor from attributes or sizes.
#include "ir/layout.h"
#include "lower/ops/families.h"

static void lower_constant(Lowering *l) {
    const OnnxAttribute *value = NULL;
    int count = 0;
    for (int i = 0; i < l->schema->attribute_count; i++) {
        const OnnxAttribute *given = find_attribute(l, l->schema->attributes[i].name);
        value = given ? given : value;
        count += given != NULL;
    }
    if (count != 1 || !value) {
        ir_fail(l->ir, "there are %d values; expected 1", count);
        return;
    }
    output(l, 0, attribute_constant(l->ir, value));
}

static void lower_constant_of_shape(Lowering *l) {
    Ir *ir = l->ir;
    const OnnxAttribute *given = find_attribute(l, "value");
    Value value = given ? tensor_constant(ir, given->tensor) : ir_scalar(ir, TALLOW_FLOAT32, 0);
    Shape shape = shape_of_sizes(l, integers_of(l, input(l, 0)));
    output(l, 0, ir_expand(ir, ir_reshape(ir, value, &(Shape){0}), &shape));
}

static void lower_shape(Lowering *l) {
    const Shape *shape = &input(l, 0)->shape;
    int64_t bounds[] = {
        int_attribute(l, "start"),
        find_attribute(l, "end") ? int_attribute(l, "end") : shape->rank,
    };
    for (int i = 0; i < COUNT_OF(bounds); i++) {
        bounds[i] =
            bounds[i] < 0 ? max_i64(bounds[i] + shape->rank, 0) : min_i64(bounds[i], shape->rank);
    }
    Sym count = ir_int(l->ir, max_i64(bounds[1] - bounds[0], 0));
    output(l, 0, ir_dims(l->ir, TALLOW_INT64, SHAPE(count), shape->sizes + bounds[0]));
}

static void lower_size(Lowering *l) {
    output(l, 0, ir_dim(l->ir, TALLOW_INT64, shape_count(l->ir->syms, &input(l, 0)->shape)));
}

// ceil((limit - start) / delta), which may be negative.
static Sym range_steps(Lowering *l, Value start, Value limit, Value delta) {
    Ir *ir = l->ir;
    if (dtype_is_float(start->dtype)) {
        Value steps = ir_unary(ir, SCALAR_CEIL, ir_div(ir, ir_sub(ir, limit, start), delta));
        Sym is_zero = integer_of(l, is_equal_to(ir, delta, 0));
        ir_require(ir, sym_equal(is_zero, ir_int(ir, 0)), "delta is zero", NULL, NULL);
        if (!steps->fractions) {
            Sym is_nan = integer_of(l, ir_unary(ir, SCALAR_IS_NAN, steps));
            ir_require(ir, sym_equal(is_nan, ir_int(ir, 0)), "the length is NaN", NULL, NULL);
        }
        return integer_of(l, steps);
    }
    Sym step = integer_of(l, delta);
    ir_require(ir, sym_sub(ir_int(ir, 1), sym_equal(step, ir_int(ir, 0))), "delta is zero", NULL,
               NULL);
    Sym first = integer_of(l, start);
    Sym last = integer_of(l, limit);
    Sym span = sym_sub(last, first);
    // Constants wrap. Any other overflow is found when the sizes are evaluated.
    if (sym_is_constant(first, NULL) && sym_is_constant(last, NULL) &&
        (sym_less(last, first) != sym_less(span, ir_int(ir, 0)) || sym_is(span, INT64_MIN))) {
        ir_fail(ir, "the distance from start to limit does not fit in 64 bits");
    }
    return sym_ceil_div(span, step);
}

static void lower_range(Lowering *l) {
    Ir *ir = l->ir;
    DType dtype = dtype_widened(input(l, 0)->dtype);
    Value start = ir_cast(ir, scalar_input(l, 0), dtype);
    Value limit = ir_cast(ir, scalar_input(l, 1), dtype);
    Value delta = ir_cast(ir, scalar_input(l, 2), dtype);
    Sym count = not_negative(ir, range_steps(l, start, limit, delta));
    Value y = ir_cast(ir, ir_iota(ir, count), dtype);
    y = is_number(delta, 1) ? y : ir_mul(ir, y, delta);
    y = is_number(start, 0) ? y : ir_add(ir, y, start);
    narrow_output(l, 0, y);
}

// For each element of the last two axes, its column less its row.
static Value diagonal_numbers(Ir *ir, const Shape *shape) {
    return ir_sub(ir, positions_along(ir, shape, shape->rank - 1),
                  positions_along(ir, shape, shape->rank - 2));
}

static void lower_eye_like(Lowering *l) {
    Ir *ir = l->ir;
    Value x = input(l, 0);
    expect_rank(l, 0, 2, 2);
    Value k = ir_scalar_int(ir, TALLOW_INT64, int_attribute(l, "k"));
    Value on_diagonal = ir_binary(ir, SCALAR_EQUAL, diagonal_numbers(ir, &x->shape), k);
    output(l, 0, ir_cast(ir, on_diagonal, dtype_attribute(l, "dtype", x->dtype)));
}

static void lower_trilu(Lowering *l) {
    Ir *ir = l->ir;
    Value x = input(l, 0);
    expect_rank(l, 0, 2, MAX_RANK);
    Value k = input(l, 1) ? scalar_input(l, 1) : ir_scalar_int(ir, TALLOW_INT64, 0);
    Value diagonal = diagonal_numbers(ir, &x->shape);
    Value kept = int_attribute(l, "upper") ? ir_binary(ir, SCALAR_LESS_EQUAL, k, diagonal)
                                           : ir_binary(ir, SCALAR_LESS_EQUAL, diagonal, k);
    output(l, 0, ir_select(ir, kept, x, ir_scalar_like(ir, x, 0)));
}

const Operator CONSTANT_OPERATORS[] = {
    {"Constant", lower_constant, 0}, {"ConstantOfShape", lower_constant_of_shape, 0},
    {"EyeLike", lower_eye_like, 0},  {"Range", lower_range, 0},
    {"Shape", lower_shape, 0},       {"Size", lower_size, 0},
    {"Trilu", lower_trilu, 0},       {0},
};
