#include "lower/ops/tree_attributes.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

static int integer_count(const Lowering *l, const char *name) {
    const OnnxAttribute *attribute = find_attribute(l, name);
    return attribute ? attribute->integers.count : 0;
}

// An attribute that must have `count` elements. Not to be read after a fault.
static const int64_t *integers(Lowering *l, const char *name, int count) {
    bool has_some = expect_entries(l->ir, integer_count(l, name), count, name) && count > 0;
    return has_some ? find_attribute(l, name)->integers.items : NULL;
}

// NULL if no node says.
static const int64_t *missing_flags(Lowering *l, int count) {
    const char *name = "nodes_missing_value_tracks_true";
    return integer_count(l, name) ? integers(l, name, count) : NULL;
}

typedef struct Numbers {
    const double *items;
    int64_t count;
} Numbers;

// A list of floats, or a tensor. An attribute that ends in "_as_tensor" may stand in.
static Numbers numbers(Lowering *l, Arena *scratch, const char *name) {
    const OnnxAttribute *attribute = find_attribute(l, text_format(scratch, "%s_as_tensor", name));
    attribute = attribute ? attribute : find_attribute(l, name);
    if (!attribute) {
        return (Numbers){0};
    }
    int64_t count = attribute->numbers.count;
    Array array = array_dense(TALLOW_FLOAT32, 1, &count, attribute->numbers.items);
    if (attribute->kind == ONNX_ATTRIBUTE_TENSOR &&
        (!ir_constant_array(attribute_constant(l->ir, attribute), &array) ||
         array.dtype == TALLOW_STRING)) {
        ir_fail(l->ir, "%s does not hold numbers", attribute->name);
        return (Numbers){0};
    }
    count = array_count(&array);
    double *items = NEW_ARRAY(scratch, double, count);
    for (int64_t i = 0; i < count; i++) {
        items[i] = dtype_get_double(array.dtype, array.data, i);
    }
    return (Numbers){items, count};
}

static const double *exact_numbers(Lowering *l, Arena *scratch, const char *name, int count) {
    Numbers list = numbers(l, scratch, name);
    expect_entries(l->ir, list.count, count, name);
    return list.items;
}

// What both forms say of a node in the same way. NULL after a fault.
static TreeNode *read_tests(Lowering *l, Arena *scratch, const char *thresholds_name, int count,
                            int64_t capacity) {
    const int64_t *features = integers(l, "nodes_featureids", count);
    const int64_t *if_true = integers(l, "nodes_truenodeids", count);
    const int64_t *if_false = integers(l, "nodes_falsenodeids", count);
    const int64_t *missing = missing_flags(l, count);
    const double *thresholds = exact_numbers(l, scratch, thresholds_name, count);
    if (l->ir->stopped) {
        return NULL;
    }
    TreeNode *nodes = NEW_ARRAY(scratch, TreeNode, capacity);
    for (int i = 0; i < count; i++) {
        nodes[i] = (TreeNode){
            .missing_is_true = missing && missing[i],
            .feature = features[i],
            .if_true = if_true[i],
            .if_false = if_false[i],
            .values = &thresholds[i],
            .value_count = 1,
        };
    }
    return nodes;
}

// ---- Nodes with identifiers ----

typedef struct Directory {
    Lowering *l;
    Arena *scratch;
    TreeNode *nodes;
    Table by_identifier;
} Directory;

static TreeTest test_named(Ir *ir, const char *name) {
    static const char *const NAMES[] = {
        [TREE_LESS_EQUAL] = "BRANCH_LEQ",
        [TREE_LESS] = "BRANCH_LT",
        [TREE_GREATER_EQUAL] = "BRANCH_GTE",
        [TREE_GREATER] = "BRANCH_GT",
        [TREE_EQUAL] = "BRANCH_EQ",
        [TREE_NOT_EQUAL] = "BRANCH_NEQ",
        [TREE_LEAF] = "LEAF",
    };
    for (int test = 0; test < COUNT_OF(NAMES); test++) {
        if (NAMES[test] && strcmp(NAMES[test], name) == 0) {
            return (TreeTest)test;
        }
    }
    ir_fail(ir, "nodes_modes has the unknown mode \"%s\"", name);
    return TREE_LEAF;
}

// An unknown node is a fault, and gives 0.
static int64_t place_of(const Directory *directory, int64_t tree, int64_t node) {
    const int64_t key[] = {tree, node};
    const TreeNode *found = table_find(&directory->by_identifier, key, sizeof key);
    if (!found) {
        ir_fail(directory->l->ir, "tree %" PRId64 " has no node %" PRId64, tree, node);
    }
    return found ? found - directory->nodes : 0;
}

// A tree's root is the first of its nodes.
static void index_nodes(Directory *directory, const int64_t *tree_ids, const int64_t *node_ids,
                        Trees *trees) {
    Arena *scratch = directory->scratch;
    int64_t *roots = NEW_ARRAY(scratch, int64_t, trees->node_count);
    Table seen_trees = {0};
    for (int64_t i = 0; i < trees->node_count; i++) {
        const int64_t key[] = {tree_ids[i], node_ids[i]};
        void **node = table_place(scratch, &directory->by_identifier, key, sizeof key);
        if (*node) {
            ir_fail(directory->l->ir, "tree %" PRId64 " has two nodes %" PRId64, key[0], key[1]);
        }
        *node = &directory->nodes[i];
        void **root = table_place(scratch, &seen_trees, &tree_ids[i], sizeof *tree_ids);
        if (!*root) {
            *root = &directory->nodes[i];
            roots[trees->root_count++] = i;
        }
    }
    trees->roots = roots;
}

static void read_votes(const Directory *directory, const char *prefix) {
    Lowering *l = directory->l;
    Arena *scratch = directory->scratch;
    const char *targets_name = text_format(scratch, "%s_ids", prefix);
    int count = integer_count(l, targets_name);
    const int64_t *targets = integers(l, targets_name, count);
    const int64_t *trees = integers(l, text_format(scratch, "%s_treeids", prefix), count);
    const int64_t *leaves = integers(l, text_format(scratch, "%s_nodeids", prefix), count);
    const double *weights =
        exact_numbers(l, scratch, text_format(scratch, "%s_weights", prefix), count);
    TreeVote *votes = NEW_ARRAY(scratch, TreeVote, count);
    for (int i = count - 1; i >= 0 && !l->ir->stopped; i--) {
        TreeNode *leaf = &directory->nodes[place_of(directory, trees[i], leaves[i])];
        votes[i] = (TreeVote){targets[i], weights[i], leaf->votes};
        if (!l->ir->stopped) {
            leaf->votes = &votes[i];
        }
    }
}

static void read_identified_trees(Lowering *l, Arena *scratch, const char *prefix, Trees *trees) {
    const OnnxAttribute *modes = find_attribute(l, "nodes_modes");
    int count = modes ? modes->strings.count : 0;
    if (count == 0) {
        ir_fail(l->ir, "attribute \"nodes_modes\" is required, and may not be empty");
        return;
    }
    const int64_t *tree_ids = integers(l, "nodes_treeids", count);
    const int64_t *node_ids = integers(l, "nodes_nodeids", count);
    Directory directory = {l, scratch, read_tests(l, scratch, "nodes_values", count, count), {0}};
    if (!directory.nodes) {
        return;
    }
    trees->nodes = directory.nodes;
    trees->node_count = count;
    index_nodes(&directory, tree_ids, node_ids, trees);
    for (int i = 0; i < count; i++) {
        TreeNode *node = &directory.nodes[i];
        node->test = test_named(l->ir, modes->strings.items[i]);
        if (node->test != TREE_LEAF) {
            node->if_true = place_of(&directory, tree_ids[i], node->if_true);
            node->if_false = place_of(&directory, tree_ids[i], node->if_false);
        }
    }
    read_votes(&directory, prefix);
}

void read_classifier_trees(Lowering *l, Arena *scratch, Trees *trees) {
    read_identified_trees(l, scratch, "class", trees);
}

void read_regressor_trees(Lowering *l, Arena *scratch, Trees *trees) {
    read_identified_trees(l, scratch, "target", trees);
}

// ---- Nodes by their places ----

// The leaves come after the `branch_count` other nodes.
static int64_t place_in(Lowering *l, const Trees *trees, int branch_count, int64_t index,
                        bool is_leaf) {
    if (index < 0 || index >= (is_leaf ? trees->node_count - branch_count : branch_count)) {
        ir_fail(l->ir, "there is no %s %" PRId64, is_leaf ? "leaf" : "node", index);
        return 0;
    }
    return is_leaf ? branch_count + index : index;
}

// Each set of members ends with a NaN.
static void take_members(Lowering *l, Numbers *members, TreeNode *node) {
    int64_t count = 0;
    while (count < members->count && !isnan(members->items[count])) {
        count++;
    }
    if (count == members->count) {
        ir_fail(l->ir, "membership_values has fewer sets than there are nodes that need one");
        return;
    }
    node->values = members->items;
    node->value_count = count;
    *members = (Numbers){members->items + count + 1, members->count - count - 1};
}

static void read_branches(Lowering *l, Arena *scratch, const Trees *trees, TreeNode *nodes,
                          int count) {
    const double *modes = exact_numbers(l, scratch, "nodes_modes", count);
    const int64_t *true_is_leaf = integers(l, "nodes_trueleafs", count);
    const int64_t *false_is_leaf = integers(l, "nodes_falseleafs", count);
    Numbers members = numbers(l, scratch, "membership_values");
    for (int i = 0; i < count && !l->ir->stopped; i++) {
        TreeNode *node = &nodes[i];
        if (!(modes[i] >= 0 && modes[i] <= TREE_MEMBER)) {
            ir_fail(l->ir, "nodes_modes has the unknown mode %g", modes[i]);
            return;
        }
        node->test = (TreeTest)modes[i];
        node->if_true = place_in(l, trees, count, node->if_true, true_is_leaf[i]);
        node->if_false = place_in(l, trees, count, node->if_false, false_is_leaf[i]);
        if (node->test == TREE_MEMBER) {
            take_members(l, &members, node);
        }
    }
}

void read_indexed_trees(Lowering *l, Arena *scratch, Trees *trees) {
    int count = integer_count(l, "nodes_featureids");
    int leaf_count = integer_count(l, "leaf_targetids");
    trees->node_count = (int64_t)count + leaf_count;
    trees->root_count = integer_count(l, "tree_roots");
    trees->roots = integers(l, "tree_roots", (int)trees->root_count);
    const int64_t *targets = integers(l, "leaf_targetids", leaf_count);
    const double *weights = exact_numbers(l, scratch, "leaf_weights", leaf_count);
    TreeNode *nodes = read_tests(l, scratch, "nodes_splits", count, trees->node_count);
    if (!nodes) {
        return;
    }
    trees->nodes = nodes;
    read_branches(l, scratch, trees, nodes, count);
    TreeVote *votes = NEW_ARRAY(scratch, TreeVote, leaf_count);
    for (int i = 0; i < leaf_count; i++) {
        votes[i] = (TreeVote){.target = targets[i], .weight = weights[i]};
        nodes[count + i] = (TreeNode){.test = TREE_LEAF, .votes = &votes[i]};
    }
    for (int64_t i = 0; i < trees->root_count; i++) {
        place_in(l, trees, count, trees->roots[i], false);
    }
}
