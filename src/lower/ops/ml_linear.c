// Linear models and support vector machines.
#include <inttypes.h>
#include <math.h>

#include "host/coupling.h"
#include "lower/ops/families.h"
#include "lower/ops/host_node.h"
#include "lower/ops/ml.h"

static Value float_rows(Lowering *l) {
    return ir_cast(l->ir, rows_input(l, 0), TALLOW_FLOAT32);
}

static Value class_labels(Lowering *l) {
    return REQUIRED_LIST(l, "classlabels_strings", "classlabels_ints");
}

static Value linear_scores(Lowering *l, int64_t count) {
    Value intercepts = LIST_ATTRIBUTE(l, "intercepts");
    if (intercepts) {
        expect_length(l->ir, intercepts, count, "intercepts");
    }
    return project(l->ir, float_rows(l), REQUIRED_LIST(l, "coefficients"), count, intercepts);
}

static void lower_linear_regressor(Lowering *l) {
    Value scores = linear_scores(l, int_attribute(l, "targets"));
    output(l, 0, transformed(l->ir, scores, transform_attribute(l)));
}

// Two classes may share one row of coefficients.
static void lower_linear_classifier(Lowering *l) {
    Ir *ir = l->ir;
    Value labels = class_labels(l);
    int64_t count = list_length(LIST_ATTRIBUTE(l, "intercepts"));
    if (count == 0) {
        int64_t features = ir_decide(ir, ir_size(ir, float_rows(l), 1));
        count = list_length(LIST_ATTRIBUTE(l, "coefficients")) / max_i64(features, 1);
    }
    if (count == 1 && list_length(labels) == 1) {
        ir_unsupported(ir, "a classifier with one class label is not supported");
    }
    Value scores = linear_scores(l, count);
    scores = count == 1 ? both_classes(ir, scores, 0) : scores;
    output_classes(l, labels, scores, scores);
}

// ---- Support vector machines ----

static Value squared_lengths(Ir *ir, Value rows) {
    return ir_reduce(ir, raised(ir, rows, 2), REDUCE_SUM, 1U << 1);
}

static double longest_squared_length(const OnnxAttribute *vectors, int64_t count) {
    int64_t features = vectors->numbers.count / count;
    double longest = 0;
    for (int64_t i = 0; i < count; i++) {
        double sum = 0;
        for (int64_t j = 0; j < features; j++) {
            double element = vectors->numbers.items[i * features + j];
            sum += element * element;
        }
        longest = fmax(longest, sum);
    }
    return longest;
}

// exp(-gamma |x - v|^2), through |x|^2 - 2 x.v + |v|^2. Those terms cancel, so where they are large
// they need float64.
static Value radial_kernel(Lowering *l, Value vectors, int64_t count, double gamma) {
    static const double LARGEST_FLOAT32_TERM = 16;
    Ir *ir = l->ir;
    double term = gamma * longest_squared_length(find_attribute(l, "support_vectors"), count);
    DType dtype = term > LARGEST_FLOAT32_TERM ? TALLOW_FLOAT64 : TALLOW_FLOAT32;
    Value x = ir_cast(ir, float_rows(l), dtype);
    Value products = project(ir, x, vectors, count, NULL);
    const Shape *shape = SHAPE(ir_int(ir, count), ir_int(ir, list_length(vectors) / count));
    Value lengths = squared_lengths(ir, ir_reshape(ir, ir_cast(ir, vectors, dtype), shape));
    Value sums = ir_add(ir, squared_lengths(ir, x), ir_squeeze(ir, lengths, 1));
    Value distances = at_least(ir, ir_sub(ir, sums, times(ir, products, 2)), 0);
    return ir_cast(ir, ir_unary(ir, SCALAR_EXP, times(ir, distances, -gamma)), TALLOW_FLOAT32);
}

// The kernel of each row with each of `count` support vectors.
static Value kernel_values(Lowering *l, int64_t count) {
    enum { LINEAR, POLYNOMIAL, RADIAL, SIGMOID };
    enum { GAMMA, OFFSET, DEGREE, PARAMETER_COUNT };
    Ir *ir = l->ir;
    int kind = choice_attribute(l, "kernel_type", CHOICES("LINEAR", "POLY", "RBF", "SIGMOID"));
    Value vectors = REQUIRED_LIST(l, "support_vectors");
    if (kind == LINEAR || count < 1 || count > list_length(vectors)) {
        return project(ir, float_rows(l), vectors, count, NULL);
    }
    if (!expect_length(ir, LIST_ATTRIBUTE(l, "kernel_params"), PARAMETER_COUNT, "kernel_params")) {
        return ir->poison;
    }
    const float *parameters = find_attribute(l, "kernel_params")->numbers.items;
    if (kind == RADIAL) {
        return radial_kernel(l, vectors, count, parameters[GAMMA]);
    }
    Value products = project(ir, float_rows(l), vectors, count, NULL);
    Value base = affine(ir, products, parameters[GAMMA], parameters[OFFSET]);
    return kind == SIGMOID ? ir_unary(ir, SCALAR_TANH, base) : raised(ir, base, parameters[DEGREE]);
}

static Value first_rho(Lowering *l) {
    return ir_pick(l->ir, REQUIRED_LIST(l, "rho"), 0, ir_int(l->ir, 0));
}

static void lower_svm_regressor(Lowering *l) {
    Ir *ir = l->ir;
    int64_t count = int_attribute(l, "n_supports");
    Value x = count == 0 ? float_rows(l) : kernel_values(l, count);
    Value y = ir_add(ir, project(ir, x, REQUIRED_LIST(l, "coefficients"), 1, NULL), first_rho(l));
    if (int_attribute(l, "one_class")) {
        Value is_inside = is_less(ir, ir_scalar_like(ir, y, 0), y);
        y = affine(ir, ir_cast(ir, is_inside, TALLOW_FLOAT32), 2, -1);
    }
    output(l, 0, transformed(ir, y, transform_attribute(l)));
}

// There is a contest for each pair of classes, and each class has a side in classes - 1 of them.
typedef struct Contests {
    Value first_sides; // [pairs]: the side of the pair's first class, among all classes' sides
    Value second_sides;
    Value pairs;    // [classes, classes - 1]: the contest of each side
    Value is_first; // the same shape
} Contests;

static Contests list_contests(Ir *ir, int64_t classes) {
    const int64_t shape[] = {classes, classes - 1};
    int64_t side_count = classes * (classes - 1);
    int64_t *first_sides = NEW_ARRAY(ir->arena, int64_t, side_count / 2);
    int64_t *second_sides = NEW_ARRAY(ir->arena, int64_t, side_count / 2);
    int64_t *pairs = NEW_ARRAY(ir->arena, int64_t, side_count);
    bool *is_first = NEW_ARRAY(ir->arena, bool, side_count);
    int64_t count = 0;
    for (int64_t first = 0; first < classes; first++) {
        for (int64_t second = first + 1; second < classes; second++, count++) {
            first_sides[count] = first * (classes - 1) + rival_place(first, second);
            second_sides[count] = second * (classes - 1) + rival_place(second, first);
            pairs[first_sides[count]] = count;
            pairs[second_sides[count]] = count;
            is_first[first_sides[count]] = true;
        }
    }
    return (Contests){
        ir_constant(ir, TALLOW_INT64, 1, &count, first_sides),
        ir_constant(ir, TALLOW_INT64, 1, &count, second_sides),
        ir_constant(ir, TALLOW_INT64, 2, shape, pairs),
        ir_constant(ir, TALLOW_BOOL, 2, shape, is_first),
    };
}

// What each class's support vectors add to each of its contests: [rows, classes * (classes - 1)].
static Value side_scores(Lowering *l, const OnnxAttribute *counts) {
    Ir *ir = l->ir;
    int classes = counts->integers.count;
    int64_t total = 0;
    for (int i = 0; i < classes; i++) {
        int64_t count = counts->integers.items[i];
        if (count < 0 || count > INT32_MAX) {
            return ir_fail(ir, "a class has %" PRId64 " support vectors", count);
        }
        total += count;
    }
    Value kernel = kernel_values(l, total);
    Value coefficients = REQUIRED_LIST(l, "coefficients");
    if (ir->stopped || !expect_length(ir, coefficients, (classes - 1) * total, "coefficients")) {
        return ir->poison;
    }
    coefficients = ir_reshape(ir, coefficients, SHAPE(ir_int(ir, classes - 1), ir_int(ir, total)));
    Value *parts = NEW_ARRAY(ir->arena, Value, classes);
    Sym start = ir_int(ir, 0);
    for (int i = 0; i < classes; i++) {
        Sym count = ir_int(ir, counts->integers.items[i]);
        Value own = ir_move_axis(ir, ir_narrow(ir, coefficients, 1, start, count), 0, 1);
        parts[i] = ir_matmul(ir, ir_narrow(ir, kernel, 1, start, count), own, NULL);
        start = sym_add(start, count);
    }
    return ir_concat(ir, parts, classes, 1);
}

// From the first class's share of each contest to each side's: [rows, classes, classes - 1].
static Value shares_by_side(Ir *ir, const Contests *contests, Value shares) {
    Value first = ir_gather(ir, shares, 1, &contests->pairs, 1);
    return ir_select(ir, contests->is_first, first, affine(ir, first, -1, 1));
}

// Platt's scaling of each contest, then coupling.
static Value probabilities(Lowering *l, const Contests *contests, Value scores) {
    static const double LEAST = 1e-7;
    Ir *ir = l->ir;
    Value slopes = per_column(ir, REQUIRED_LIST(l, "prob_a"), scores, "prob_a");
    Value offsets = per_column(ir, REQUIRED_LIST(l, "prob_b"), scores, "prob_b");
    Value odds = times(ir, ir_add(ir, ir_mul(ir, scores, slopes), offsets), -1);
    Value shares = at_most(ir, at_least(ir, ir_unary(ir, SCALAR_SIGMOID, odds), LEAST), 1 - LEAST);
    Value wins = shares_by_side(ir, contests, shares);
    return host_value(ir, (HostOperation){"pairwise coupling", host_couple_pairs, NULL}, &wins, 1,
                      TALLOW_FLOAT32, SHAPE(ir_size(ir, wins, 0), ir_size(ir, wins, 1)));
}

// The label is that of the class which wins most contests, whatever the probabilities say.
static void classify_by_contests(Lowering *l, Value labels, Value counts) {
    Ir *ir = l->ir;
    int64_t classes = list_length(labels);
    Value rho = REQUIRED_LIST(l, "rho");
    if (!expect_length(ir, counts, classes, "vectors_per_class") ||
        !expect_length(ir, rho, classes * (classes - 1) / 2, "rho")) {
        return;
    }
    Contests contests = list_contests(ir, classes);
    Value sides = side_scores(l, find_attribute(l, "vectors_per_class"));
    Value scores = ir_add(ir, ir_gather(ir, sides, 1, &contests.first_sides, 1),
                          ir_gather(ir, sides, 1, &contests.second_sides, 1));
    scores = ir_add(ir, scores, rho);
    Value won = ir_cast(ir, is_less(ir, ir_scalar_like(ir, scores, 0), scores), TALLOW_FLOAT32);
    Value votes = ir_reduce(ir, shares_by_side(ir, &contests, won), REDUCE_SUM, 1U << 2);
    if (LIST_ATTRIBUTE(l, "prob_a", "prob_b")) {
        scores = probabilities(l, &contests, scores);
    } else if (classes == 2) {
        scores = both_classes(ir, scores, 0);
    }
    output_classes(l, labels, ir_squeeze(ir, votes, 2), scores);
}

static void lower_svm_classifier(Lowering *l) {
    Value labels = class_labels(l);
    Value counts = LIST_ATTRIBUTE(l, "vectors_per_class");
    if (counts && !is_number(counts, 0)) {
        classify_by_contests(l, labels, counts);
        return;
    }
    Value coefficients = REQUIRED_LIST(l, "coefficients");
    Value scores = project(l->ir, float_rows(l), coefficients, list_length(labels), NULL);
    scores = ir_add(l->ir, scores, first_rho(l));
    output_classes(l, labels, scores, scores);
}

const Operator ML_LINEAR_OPERATORS[] = {
    {ML("LinearClassifier"), lower_linear_classifier, 0},
    {ML("LinearRegressor"), lower_linear_regressor, 0},
    {ML("SVMClassifier"), lower_svm_classifier, 0},
    {ML("SVMRegressor"), lower_svm_regressor, 0},
    {0},
};
