// Ensembles of decision trees.

#include "lower/ops/families.h"
#include "lower/ops/host_node.h"
#include "lower/ops/ml.h"
#include "lower/ops/tree_attributes.h"

typedef struct Planting {
    Lowering *l;
    TreeReader *read;
    Trees trees;
    const Forest *forest;
    bool has_negative_vote;
} Planting;

static bool has_negative_vote(const Trees *trees) {
    for (int64_t i = 0; i < trees->node_count; i++) {
        for (const TreeVote *vote = trees->nodes[i].votes; vote; vote = vote->next) {
            if (vote->weight < 0) {
                return true;
            }
        }
    }
    return false;
}

// The model's form of the trees is several times the size of the forest, so it is not kept.
static void plant(void *context, Arena *scratch) {
    Planting *planting = context;
    Ir *ir = planting->l->ir;
    planting->read(planting->l, scratch, &planting->trees);
    if (ir->stopped) {
        return;
    }
    planting->has_negative_vote = has_negative_vote(&planting->trees);
    Error error;
    planting->forest = forest_build(ir->arena, scratch, &planting->trees, &error);
    if (!planting->forest) {
        ir_fail(ir, "%s", error.message);
    }
}

// The aggregate of the votes for each target, or zero where there are none: float64[rows, targets].
static Value tally(Planting *planting, int64_t target_count, Reduction aggregate) {
    Ir *ir = planting->l->ir;
    Value x = rows_input(planting->l, 0);
    planting->trees.target_count = target_count;
    planting->trees.aggregate = aggregate == REDUCE_MEAN ? REDUCE_SUM : aggregate;
    arena_with_scratch(plant, planting);
    if (!planting->forest) {
        return ir->poison;
    }
    const Forest *forest = planting->forest;
    Sym needed = ir_int(ir, forest->feature_count);
    ir_require(ir, sym_less_equal(needed, ir_size(ir, x, 1)),
               "the input has fewer features than the trees use", ir_size(ir, x, 1), needed);
    x = x->dtype == TALLOW_FLOAT64 ? x : ir_cast(ir, x, TALLOW_FLOAT32);
    const Shape *shape =
        SHAPE(ir_int(ir, forest->part_count), ir_size(ir, x, 0), ir_int(ir, target_count));
    HostOperation operation = {"tree ensemble", host_run_forest, forest};
    Value totals = host_value(ir, operation, &x, 1, TALLOW_FLOAT64, shape);
    totals = forest->part_count == 1 ? totals : ir_reduce(ir, totals, REDUCE_SUM, 1U << 0);
    totals = ir_squeeze(ir, totals, 0);
    if (aggregate == REDUCE_MEAN) {
        return times(ir, totals, 1 / (double)max_i64(planting->trees.root_count, 1));
    }
    if (aggregate == REDUCE_SUM) {
        return totals;
    }
    return ir_select(ir, ir_unary(ir, SCALAR_IS_NAN, totals), ir_scalar_like(ir, totals, 0),
                     totals);
}

// In the order of TreeEnsemble's numbers.
static const Reduction AGGREGATES[] = {REDUCE_MEAN, REDUCE_SUM, REDUCE_MIN, REDUCE_MAX};

static Value plus_base_values(Lowering *l, Value scores) {
    Value base = LIST_ATTRIBUTE(l, "base_values_as_tensor", "base_values");
    return base ? ir_add(l->ir, scores, per_column(l->ir, base, scores, "base_values")) : scores;
}

static void lower_regressor(Lowering *l) {
    int choice = choice_attribute(l, "aggregate_function", CHOICES("AVERAGE", "SUM", "MIN", "MAX"));
    Planting planting = {.l = l, .read = read_regressor_trees};
    Value scores = tally(&planting, int_attribute(l, "n_targets"), AGGREGATES[choice]);
    scores = ir_cast(l->ir, plus_base_values(l, scores), TALLOW_FLOAT32);
    output(l, 0, transformed(l->ir, scores, transform_attribute(l)));
}

// Whether all votes are for one class, which is then stored.
static bool scores_one_class(const Lowering *l, int64_t *scored) {
    const OnnxAttribute *classes = find_attribute(l, "class_ids");
    if (!classes || classes->integers.count == 0) {
        return false;
    }
    *scored = classes->integers.items[0];
    for (int i = 1; i < classes->integers.count; i++) {
        if (classes->integers.items[i] != *scored) {
            return false;
        }
    }
    return true;
}

// Converters give two classes one score, which is the second's whichever they name. The standard
// does not say what it is. ONNX Runtime takes it for a margin if a vote is negative, and else for a
// probability; a transform settles the matter.
static void lower_classifier(Lowering *l) {
    Ir *ir = l->ir;
    Value labels = REQUIRED_LIST(l, "classlabels_strings", "classlabels_int64s");
    Planting planting = {.l = l, .read = read_classifier_trees};
    Value scores = plus_base_values(l, tally(&planting, list_length(labels), REDUCE_SUM));
    int64_t scored = 0;
    if (list_length(labels) == 2 && scores_one_class(l, &scored)) {
        Transform transform = transform_attribute(l);
        bool is_probability = transform == TRANSFORM_PROBIT ||
                              (transform == TRANSFORM_NONE && !planting.has_negative_vote);
        Value second = ir_narrow(ir, scores, 1, ir_int(ir, scored), ir_int(ir, 1));
        scores = both_classes(ir, ir_cast(ir, second, TALLOW_FLOAT32), is_probability);
    }
    scores = ir_cast(ir, scores, TALLOW_FLOAT32);
    output_classes(l, labels, scores, scores);
}

static void lower_tree_ensemble(Lowering *l) {
    Ir *ir = l->ir;
    int choice = bounded_attribute(l, "aggregate_function", 0, COUNT_OF(AGGREGATES) - 1);
    Transform transform = (Transform)bounded_attribute(l, "post_transform", 0, TRANSFORM_COUNT - 1);
    Planting planting = {.l = l, .read = read_indexed_trees};
    Value scores = tally(&planting, int_attribute(l, "n_targets"), AGGREGATES[choice]);
    scores = ir_cast(ir, scores, dtype_widened(input(l, 0)->dtype));
    narrow_output(l, 0, transformed(ir, scores, transform));
}

const Operator ML_TREES_OPERATORS[] = {
    {ML("TreeEnsemble"), lower_tree_ensemble, 0},
    {ML("TreeEnsembleClassifier"), lower_classifier, 0},
    {ML("TreeEnsembleRegressor"), lower_regressor, 0},
    {0},
};
