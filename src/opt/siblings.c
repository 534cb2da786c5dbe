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

// Whether the weights, the scale and the bias are stored, and the epilogue reads nothing else. The
// product moves up to its first sibling, where a later view's offset might not be known yet.
static bool reads_only_constants(const Node *product) {
    for (int i = 1; i < product->input_count; i++) {
        bool is_late = i > EPILOGUE_BIAS && i < EPILOGUE_END;
        if (product->inputs[i] && (is_late || !is_stored(product->inputs[i]))) {
            return false;
        }
    }
    return true;
}

static bool is_narrow_conv(Ir *ir, const Node *node) {
    if (node->primitive != PRIMITIVE_CONV || node->outputs[0].dtype != TALLOW_FLOAT32 ||
        node->attributes.product.groups != 1 || narrow_blocks(node) ||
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

static bool blocks_equal(const Blocks *a, const Blocks *b) {
    return a->size == b->size && a->zero == b->zero && a->is_paired == b->is_paired &&
           a->rounds_input == b->rounds_input;
}

static bool shares_epilogue(const Family *family) {
    for (int i = 1; i < family->count; i++) {
        if (!is_same_epilogue(family->members[0], family->members[i])) {
            return false;
        }
    }
    return true;
}

// An operand of a matmul that has elements for each column, where it is all of a blob.
typedef struct Matrix {
    Blob *blob; // NULL if it is not
    DType dtype;
    int64_t depth;
    bool transposed; // each column's elements lie together
} Matrix;

static bool is_narrow_matmul(const Node *node) {
    return node->primitive == PRIMITIVE_NARROW_MATMUL;
}

// A narrow product's scales and zeros are joined as its weights are.
static bool has_matrix(const Node *matmul, int input) {
    return input == 1 ||
           (is_narrow_matmul(matmul) && input >= NARROW_SCALES && matmul->inputs[input]);
}

static Matrix matrix_of(const Node *matmul, int input) {
    Array array;
    int64_t offset = 0;
    int along = is_narrow_matmul(matmul) ? 1 : 0;
    Blob *blob = has_matrix(matmul, input)
                     ? ir_constant_layout(matmul->inputs[input], &array, &offset)
                     : NULL;
    if (!blob || array.rank != 2 || offset != 0 || array.sizes[along] < 2 ||
        array.sizes[1 - along] == 0 || array.sizes[1 - along] % COLUMN_MULTIPLE != 0 ||
        array_bytes(&array) != blob_size(blob) || !array_covers(&array, blob_size(blob))) {
        return (Matrix){0};
    }
    return (Matrix){blob, array.dtype, array.sizes[along], array.strides[along] == 1};
}

// A slice of the merged result would have to be copied to an output of the graph.
static bool is_plain_matmul(const Rewriter *r, const Node *node) {
    bool is_dynamic =
        node->primitive == PRIMITIVE_INTEGER_MATMUL && node->inputs[0]->dtype == TALLOW_FLOAT32;
    bool is_plain = (node->primitive == PRIMITIVE_MATMUL || is_narrow_matmul(node) || is_dynamic) &&
                    node->outputs[0].dtype == TALLOW_FLOAT32 &&
                    r->last_readers[node->outputs[0].id] && reads_only_constants(node);
    for (int i = 1; is_plain && i < node->input_count; i++) {
        is_plain = !has_matrix(node, i) || matrix_of(node, i).blob;
    }
    return is_plain;
}

static bool is_sibling_matmul(const Family *family, const Node *matmul) {
    const Node *first = family->members[0];
    bool is_sibling =
        family->count < MAX_SIBLINGS && first->primitive == matmul->primitive &&
        first->inputs[0] == matmul->inputs[0] && is_same_epilogue(first, matmul) &&
        blocks_equal(&first->attributes.product.blocks, &matmul->attributes.product.blocks);
    for (int i = 1; is_sibling && i < matmul->input_count; i++) {
        Matrix a = matrix_of(first, i);
        Matrix b = matrix_of(matmul, i);
        is_sibling = a.dtype == b.dtype && a.depth == b.depth && a.transposed == b.transposed;
    }
    return is_sibling;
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
            parts[i] = ir_expand(
                ir, ir_scalar(ir, input < EPILOGUE_END ? TALLOW_FLOAT32 : TALLOW_INT32, neutral),
                &shape);
        }
    }
    return is_used ? ir_concat(ir, parts, family->count, 0) : NULL;
}

// NULL if they cannot be joined.
static Value merge_matrices(Ir *ir, const Family *family, int input) {
    Blob *parts[MAX_SIBLINGS];
    for (int i = 0; i < family->count; i++) {
        parts[i] = matrix_of(family->members[i], input).blob;
    }
    Matrix first = matrix_of(family->members[0], input);
    const BlobJoin join = {parts, family->count, first.transposed ? 1 : first.depth};
    Blob *blob = first.depth > 0 ? blob_join(&join) : NULL;
    if (!blob) {
        return NULL;
    }
    int64_t columns = (int64_t)(blob_size(blob) / dtype_size(first.dtype)) / first.depth;
    const int64_t sizes[] = {first.transposed ? columns : first.depth,
                             first.transposed ? first.depth : columns};
    Value stored = ir_blob(ir, first.dtype, COUNT_OF(sizes), sizes, blob);
    return first.transposed == is_narrow_matmul(family->members[0])
               ? stored
               : ir_move_axis(ir, stored, 0, 1);
}

static Value merge_family(Rewriter *r, const Family *family) {
    const Node *first = family->members[0];
    Draft product = rewriter_draft(r, first);
    for (int i = 1; i < first->input_count; i++) {
        bool is_joined = first->primitive != PRIMITIVE_CONV && has_matrix(first, i);
        product.inputs[i] = is_joined ? merge_matrices(r->ir, family, i)
                                      : merge_input(r->ir, family, i, i == EPILOGUE_SCALE);
        if (is_joined && !product.inputs[i]) {
            return NULL;
        }
    }
    Sym *columns = &product.shape.sizes[product.shape.rank - 1];
    for (int i = 1; i < family->count; i++) {
        *columns = sym_add(*columns, output_channels(family->members[i]));
    }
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
