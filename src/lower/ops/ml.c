#include "lower/ops/ml.h"

#include <inttypes.h>
#include <math.h>

#include "ir/layout.h"

Value rows_input(Lowering *l, int index) {
    expect_rank(l, index, 1, 2);
    Value x = input(l, index);
    return x->shape.rank == 2 ? x : ir_unsqueeze(l->ir, x, 0);
}

Value first_list(Lowering *l, const char *const *names) {
    for (; *names; names++) {
        const OnnxAttribute *attribute = find_attribute(l, *names);
        Value list = attribute ? attribute_constant(l->ir, attribute) : NULL;
        if (list && !shape_is_empty(&list->shape)) {
            return flattened(l->ir, list);
        }
    }
    return NULL;
}

Value required_list(Lowering *l, const char *const *names) {
    Value list = first_list(l, names);
    if (list) {
        return list;
    }
    Text text = {.arena = l->ir->arena};
    for (int i = 0; names[i]; i++) {
        text_append(&text, "%s\"%s\"", i ? " or " : "", names[i]);
    }
    return ir_fail(l->ir, "attribute %s is required, and may not be empty", text_string(&text));
}

int64_t list_length(Value list) {
    int64_t length = 0;
    return list && !is_poison(list) && sym_is_constant(list->shape.sizes[0], &length) ? length : 0;
}

bool expect_length(Ir *ir, Value list, int64_t count, const char *name) {
    return expect_entries(ir, list_length(list), count, name);
}

Value per_column(Ir *ir, Value list, Value x, const char *name) {
    list = ir_cast(ir, list, x->dtype);
    if (list_length(list) == 1) {
        return ir_squeeze(ir, list, 0);
    }
    ir_require_equal(ir, ir_size(ir, x, -1), ir_size(ir, list, 0),
                     text_format(ir->arena, "the column count and the length of %s differ", name));
    return list;
}

Value project(Ir *ir, Value x, Value list, int64_t count, Value bias) {
    int64_t length = list_length(list);
    if (count < 1 || length % count != 0) {
        return ir_fail(ir, "%" PRId64 " weights cannot be divided into %" PRId64 " rows", length,
                       count);
    }
    Sym features = ir_int(ir, length / count);
    ir_require_equal(ir, ir_size(ir, x, 1), features,
                     "the input and the weights have different numbers of features");
    Value weights = ir_reshape(ir, ir_cast(ir, list, x->dtype), SHAPE(ir_int(ir, count), features));
    return ir_matmul(ir, x, ir_move_axis(ir, weights, 0, 1), bias);
}

Transform transform_attribute(Lowering *l) {
    return (Transform)choice_attribute(
        l, "post_transform", CHOICES("NONE", "SOFTMAX", "LOGISTIC", "SOFTMAX_ZERO", "PROBIT"));
}

// A softmax over the scores that are not zero. The others stay zero.
static Value softmax_zero(Ir *ir, Value scores) {
    static const double NEGLIGIBLE = 1e-7;
    Value is_zero = ir_binary(ir, SCALAR_LESS_EQUAL, ir_unary(ir, SCALAR_ABS, scores),
                              ir_scalar_like(ir, scores, NEGLIGIBLE));
    Value others = ir_select(ir, is_zero, ir_scalar_like(ir, scores, -INFINITY), scores);
    return ir_select(ir, is_zero, ir_scalar_like(ir, scores, 0), ir_softmax(ir, others, 1, false));
}

// sqrt(2) erfinv(2p - 1). ONNX's reference defines erfinv by Winitzki's approximation.
static Value probit(Ir *ir, Value p) {
    static const double A = 0.147;
    Value x = affine(ir, p, 2, -1);
    Value logarithm = ir_unary(ir, SCALAR_LOG1P, times(ir, raised(ir, x, 2), -1));
    Value middle = affine(ir, logarithm, 1.0 / 2, 2 / (M_PI * A));
    Value square = ir_sub(ir, raised(ir, middle, 2), times(ir, logarithm, 1 / A));
    Value gap = at_least(ir, ir_sub(ir, ir_unary(ir, SCALAR_SQRT, square), middle), 0);
    return ir_mul(ir, ir_unary(ir, SCALAR_SIGN, x), ir_unary(ir, SCALAR_SQRT, times(ir, gap, 2)));
}

Value transformed(Ir *ir, Value scores, Transform transform) {
    switch (transform) {
    case TRANSFORM_SOFTMAX:
        return ir_softmax(ir, scores, 1, false);
    case TRANSFORM_LOGISTIC:
        return ir_unary(ir, SCALAR_SIGMOID, scores);
    case TRANSFORM_SOFTMAX_ZERO:
        return softmax_zero(ir, scores);
    case TRANSFORM_PROBIT:
        return probit(ir, scores);
    default:
        return scores;
    }
}

Value both_classes(Ir *ir, Value second, double total) {
    Value columns[] = {affine(ir, second, -1, total), second};
    return ir_concat(ir, columns, COUNT_OF(columns), 1);
}

void output_classes(Lowering *l, Value labels, Value merits, Value scores) {
    Ir *ir = l->ir;
    ir_require_equal(ir, ir_size(ir, merits, 1), ir_size(ir, labels, 0),
                     "the numbers of scores and of class labels differ");
    Value best = ir_squeeze(ir, ir_arg_reduce(ir, merits, REDUCE_ARGMAX, 1, false), 1);
    output(l, 0, ir_gather(ir, labels, 0, &best, 1));
    output(l, 1, transformed(ir, ir_cast(ir, scores, TALLOW_FLOAT32), transform_attribute(l)));
}
