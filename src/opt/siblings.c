// The "siblings" pass: products of one input become one product, read through slices.
//
// Narrow convs merge because each alone would leave most of a vector's lanes idle and read the
// input again. Matmuls, such as the three before an attention, merge to save steps and to give a
// device more to share out; their weights are joined in place, and never copied.
//
// It runs after the epilogues have grown, so that scales and biases merge too. Clamps and
// activations stay in the epilogue if convs agree on them, and otherwise follow the slices.
#include <string.h>

#include "ir/layout.h"
#include "opt/match.h"
#include "opt/passes.h"

enum {
    MAX_NARROW_CHANNELS = 31,
    MAX_COPIED_WEIGHTS = 1 << 16, // elements of each sibling
    MAX_SIBLINGS = 16,
    // The columns of a merged matmul's members, so that each slice starts on a cache line.
    COLUMN_MULTIPLE = CACHE_LINE / sizeof(float),
};

typedef struct Family {
    const Node *members[MAX_SIBLINGS]; // in the graph's order
    int count;

    Value merged; // built at the first member
} Family;

// What siblings have in common. Compared as bytes.
typedef struct FamilyKey {
    Value input;
    Window window;
    Sym padding[2 * MAX_SPATIAL];
    Sym sizes[MAX_SPATIAL];
} FamilyKey;

static Sym output_channels(const Node *conv) {
    const Shape *shape = &conv->outputs[0].shape;
    return shape->sizes[shape->rank - 1];
}

static bool is_between_one_and(Sym size, int64_t limit) {
    int64_t value = 0;
    return sym_is_constant(size, &value) && value >= 1 && value <= limit;
}

// Whether the weights, the scale and the bias are constant, and the epilogue reads nothing else.
static bool reads_only_constants(const Node *product) {
    for (int i = 1; i < EPILOGUE_END; i++) {
        if (product->inputs[i] && (i > EPILOGUE_BIAS || !is_constant(product->inputs[i]))) {
            return false;
        }
    }
    return true;
}

static bool is_narrow_conv(Ir *ir, const Node *node) {
    if (node->primitive != PRIMITIVE_CONV || node->outputs[0].dtype != TALLOW_FLOAT32 ||
        node->attributes.product.groups != 1 ||
        !is_between_one_and(output_channels(node), MAX_NARROW_CHANNELS)) {
        return false;
    }
    return reads_only_constants(node) &&
           is_between_one_and(shape_count(ir->syms, &node->inputs[1]->shape), MAX_COPIED_WEIGHTS);
}

static Family *join_family(Arena *arena, Table *families, const Node *conv) {
    FamilyKey key;
    memset(&key, 0, sizeof key);
    key.input = conv->inputs[0];
    memcpy(&key.window, &conv->attributes.product.window, sizeof key.window);
    for (int i = 0; i < conv->param_count; i++) {
        key.padding[i] = conv->params[i];
    }
    for (int i = 0; i < key.window.rank; i++) {
        key.sizes[i] = conv->outputs[0].shape.sizes[1 + i];
    }
    void **place = table_place(arena, families, &key, sizeof key);
    Family *family = *place;
    if (!family || family->count == MAX_SIBLINGS) {
        family = NEW(arena, Family);
        *place = family;
    }
    family->members[family->count++] = conv;
    return family;
}

static bool is_same_epilogue(const Node *a, const Node *b) {
    const Epilogue *first = &a->attributes.product.epilogue;
    const Epilogue *other = &b->attributes.product.epilogue;
    return other->clamps == first->clamps && other->low == first->low &&
           other->high == first->high && other->activates == first->activates &&
           other->activation == first->activation;
}

static bool shares_epilogue(const Family *family) {
    for (int i = 1; i < family->count; i++) {
        if (!is_same_epilogue(family->members[0], family->members[i])) {
            return false;
        }
    }
    return true;
}

// A matmul's weights, where they are all of a blob.
typedef struct Matrix {
    Blob *blob; // NULL if they are not
    int64_t depth;
    bool transposed;
} Matrix;

static Matrix matrix_of(const Node *matmul) {
    Array array;
    int64_t offset = 0;
    Blob *blob = ir_constant_layout(matmul->inputs[1], &array, &offset);
    if (!blob || array.rank != 2 || offset != 0 || array.sizes[0] < 2 || array.sizes[1] == 0 ||
        array.sizes[1] % COLUMN_MULTIPLE != 0 || !array_covers(&array, blob_size(blob))) {
        return (Matrix){0};
    }
    return (Matrix){blob, array.sizes[0], array.strides[0] == 1};
}

// A slice of the merged result would have to be copied to an output of the graph.
static bool is_plain_matmul(const Rewriter *r, const Node *node) {
    return node->primitive == PRIMITIVE_MATMUL && node->outputs[0].dtype == TALLOW_FLOAT32 &&
           r->last_readers[node->outputs[0].id] && reads_only_constants(node) &&
           matrix_of(node).blob;
}

static bool is_sibling_matmul(const Family *family, const Node *matmul) {
    const Node *first = family->members[0];
    return family->count < MAX_SIBLINGS && first->inputs[0] == matmul->inputs[0] &&
           matrix_of(first).transposed == matrix_of(matmul).transposed &&
           is_same_epilogue(first, matmul);
}

static Blob *join_weights(const Family *family) {
    Blob *parts[MAX_SIBLINGS];
    for (int i = 0; i < family->count; i++) {
        parts[i] = matrix_of(family->members[i]).blob;
    }
    Matrix first = matrix_of(family->members[0]);
    return blob_join(&(BlobJoin){parts, family->count, first.transposed ? 1 : first.depth});
}

// The plan is the family of each node, by id. Matmuls merge only if no other product comes between
// them: a result that is made early holds memory, and has left the cache when it is needed.
void *siblings_plan(const Rewriter *r) {
    Arena *arena = r->ir->arena;
    Family **plan = NEW_ARRAY(arena, Family *, r->graph->nodes.count);
    Table families = {0};
    Family *matmuls = NULL;
    bool has_siblings = false;
    for (int id = 0; id < r->graph->nodes.count; id++) {
        const Node *node = r->graph->nodes.items[id];
        if (!r->live[id] || !is_product(node)) {
            continue;
        }
        if (is_plain_matmul(r, node)) {
            matmuls = matmuls && is_sibling_matmul(matmuls, node) ? matmuls : NEW(arena, Family);
            matmuls->members[matmuls->count++] = node;
            plan[id] = matmuls;
        } else {
            matmuls = NULL;
            plan[id] = is_narrow_conv(r->ir, node) ? join_family(arena, &families, node) : NULL;
        }
        has_siblings |= plan[id] && plan[id]->count > 1;
    }
    return has_siblings ? (void *)plan : NULL;
}

// A constant of the old graph, which the sweep may not have reached yet.
static Value copy_constant(Ir *ir, Value x) {
    Value source = is_primitive(x, PRIMITIVE_VIEW) ? copy_constant(ir, operand(x, 0)) : NULL;
    Value copy = NULL;
    ir_copy_node(ir, x->node, &source, NULL, &copy);
    return copy;
}

// One input of all the members, joined along the output channels. A member without it contributes
// `neutral`. NULL if none has it.
static Value merge_input(Ir *ir, const Family *family, int input, double neutral) {
    Value parts[MAX_SIBLINGS];
    bool is_used = false;
    for (int i = 0; i < family->count; i++) {
        const Node *member = family->members[i];
        Value part = member->inputs[input];
        is_used |= part != NULL;
        if (part) {
            parts[i] = copy_constant(ir, part);
        } else {
            Shape shape = {1, {output_channels(member)}};
            parts[i] = ir_expand(ir, ir_scalar(ir, TALLOW_FLOAT32, neutral), &shape);
        }
    }
    return is_used ? ir_concat(ir, parts, family->count, 0) : NULL;
}

// NULL if the weights cannot be joined.
static Value merge_matrices(Ir *ir, const Family *family) {
    Blob *blob = join_weights(family);
    if (!blob) {
        return NULL;
    }
    Matrix first = matrix_of(family->members[0]);
    int64_t columns = (int64_t)(blob_size(blob) / sizeof(float)) / first.depth;
    if (!first.transposed) {
        return ir_blob(ir, TALLOW_FLOAT32, 2, (int64_t[]){first.depth, columns}, blob);
    }
    Value stored = ir_blob(ir, TALLOW_FLOAT32, 2, (int64_t[]){columns, first.depth}, blob);
    return ir_move_axis(ir, stored, 0, 1);
}

static Value merge_family(Rewriter *r, const Family *family) {
    bool is_conv = family->members[0]->primitive == PRIMITIVE_CONV;
    Value weights = is_conv ? merge_input(r->ir, family, 1, 0) : merge_matrices(r->ir, family);
    if (!weights) {
        return NULL;
    }
    Draft product = rewriter_draft(r, family->members[0]);
    product.inputs[1] = weights;
    product.inputs[EPILOGUE_SCALE] = merge_input(r->ir, family, EPILOGUE_SCALE, 1);
    product.inputs[EPILOGUE_BIAS] = merge_input(r->ir, family, EPILOGUE_BIAS, 0);
    product.shape.sizes[product.shape.rank - 1] = ir_size(r->ir, weights, is_conv ? 0 : 1);
    if (!shares_epilogue(family)) {
        memset(&product.attributes.product.epilogue, 0, sizeof product.attributes.product.epilogue);
    }
    Value merged = rewriter_build(r, &product);
    for (int i = 1; i < family->count; i++) {
        ir_add_origins(r->ir, merged, family->members[i]);
    }
    return merged;
}

static Value apply_epilogue(Ir *ir, Value x, const Epilogue *epilogue) {
    if (epilogue->clamps) {
        x = ir_max(ir, x, ir_scalar_like(ir, x, epilogue->low));
        x = ir_min(ir, x, ir_scalar_like(ir, x, epilogue->high));
    }
    return epilogue->activates ? ir_unary(ir, epilogue->activation, x) : x;
}

bool siblings_rule(Rewriter *r, const Node *node) {
    Family *family = ((Family **)r->plan)[node->id];
    if (!family || family->count == 1) {
        return false;
    }
    if (node == family->members[0]) {
        family->merged = merge_family(r, family);
    }
    if (!family->merged) {
        return false;
    }
    Sym start = ir_int(r->ir, 0);
    for (int i = 0; family->members[i] != node; i++) {
        start = sym_add(start, output_channels(family->members[i]));
    }
    Value slice = ir_narrow(r->ir, family->merged, -1, start, output_channels(node));
    if (!shares_epilogue(family)) {
        slice = apply_epilogue(r->ir, slice, &node->attributes.product.epilogue);
    }
    return rewriter_replace(r, node, slice);
}
