// Einsum, as a matrix product for each operand after the first.
#include <string.h>

#include "ir/layout.h"
#include "lower/ops/families.h"

// The axes that an ellipsis stands for are labelled first, then the letters in ASCII order.
static const char LETTERS[] = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz";
enum { FIRST_LETTER = MAX_RANK, LABEL_COUNT = FIRST_LETTER + sizeof LETTERS - 1 };

typedef uint64_t LabelSet;
_Static_assert(LABEL_COUNT <= 64, "a label is a bit of a LabelSet");

static const LabelSet ELLIPSIS_LABELS = (1U << FIRST_LETTER) - 1;

typedef struct Labels {
    int count;
    int items[LABEL_COUNT];
    LabelSet set;
} Labels;

// A value with a label for each axis.
typedef struct Term {
    Value value;
    Labels labels;
} Term;

static LabelSet bit(int label) {
    return (LabelSet)1 << label;
}

static void add_label(Labels *labels, int label) {
    labels->items[labels->count++] = label;
    labels->set |= bit(label);
}

static void add_labels(Labels *labels, LabelSet set) {
    for (int label = 0; label < LABEL_COUNT; label++) {
        if (set & bit(label)) {
            add_label(labels, label);
        }
    }
}

static int find_label(const Labels *labels, int label) {
    int axis = 0;
    while (labels->items[axis] != label) {
        axis++;
    }
    return axis;
}

// Reads subscripts up to a comma, an arrow or the end. An ellipsis stands for `ellipsis`.
static Labels parse_labels(Ir *ir, const char **text, LabelSet ellipsis) {
    Labels labels = {0};
    bool has_ellipsis = false;
    for (; **text && !strchr(",-", **text) && !ir->stopped; ++*text) {
        const char *letter = strchr(LETTERS, **text);
        if (!ir_require_axis_count(ir, labels.count)) {
            break;
        }
        if (letter) {
            add_label(&labels, FIRST_LETTER + (int)(letter - LETTERS));
        } else if (strncmp(*text, "...", 3) == 0 && !has_ellipsis) {
            has_ellipsis = true;
            add_labels(&labels, ellipsis);
            *text += 2;
        } else if (**text != ' ') {
            ir_fail(ir, "the equation is not valid from \"%s\" on", *text);
        }
    }
    return labels;
}

static Term parse_operand(Ir *ir, const char **text, Value x) {
    const char *again = *text;
    int unnamed = (int)max_i64(x->shape.rank - parse_labels(ir, text, 0).count, 0);
    LabelSet ellipsis = ELLIPSIS_LABELS & ~(ELLIPSIS_LABELS >> unnamed);
    Term term = {x, parse_labels(ir, &again, ellipsis)};
    if (term.labels.count != x->shape.rank) {
        ir_fail(ir, "the equation gives %d axes to an operand of rank %d", term.labels.count,
                x->shape.rank);
    }
    return term;
}

// Takes the diagonal of the axes that share a label.
static Term without_repeats(Ir *ir, const Term *term) {
    Layout dense = layout_dense(ir->syms, &term->value->shape);
    Layout layout = {.offset = dense.offset};
    Term result = {0};
    for (int axis = 0; axis < term->labels.count; axis++) {
        int label = term->labels.items[axis];
        if (result.labels.set & bit(label)) {
            int first = find_label(&result.labels, label);
            ir_require_equal(ir, layout.shape.sizes[first], dense.shape.sizes[axis],
                             "axes with one label differ in size");
            layout.strides[first] = sym_add(layout.strides[first], dense.strides[axis]);
        } else {
            layout.strides[layout.shape.rank] = dense.strides[axis];
            ir_append_size(ir, &layout.shape, dense.shape.sizes[axis]);
            add_label(&result.labels, label);
        }
    }
    bool repeats = result.labels.count < term->labels.count;
    result.value = repeats ? ir_view(ir, term->value, &layout) : term->value;
    return result;
}

// The term with its axes in the order of `wanted`, all of which it has, and summed over the others.
static Value arranged(Ir *ir, const Term *term, const Labels *wanted) {
    Labels all = *wanted;
    add_labels(&all, term->labels.set & ~wanted->set);
    int order[MAX_RANK];
    for (int i = 0; i < all.count; i++) {
        order[i] = find_label(&term->labels, all.items[i]);
    }
    Value x = ir_transpose(ir, term->value, order);
    AxisSet summed = axis_range(wanted->count, all.count).set;
    return summed ? drop_axes(ir, ir_reduce(ir, x, REDUCE_SUM, summed), summed) : x;
}

static Labels labels_in_order(LabelSet first, LabelSet second, LabelSet third) {
    Labels labels = {0};
    add_labels(&labels, first);
    add_labels(&labels, second);
    add_labels(&labels, third);
    return labels;
}

// Multiplies two terms, and sums over the labels that are not `needed` afterwards.
static Term contract(Ir *ir, const Term *a, const Term *b, LabelSet needed) {
    LabelSet shared = a->labels.set & b->labels.set;
    LabelSet batch = shared & needed;
    LabelSet rows = a->labels.set & needed & ~shared;
    LabelSet columns = b->labels.set & needed & ~shared;
    Labels left_labels = labels_in_order(batch, rows, shared & ~needed);
    Labels right_labels = labels_in_order(batch, shared & ~needed, columns);
    Value left = arranged(ir, a, &left_labels);
    Value right = arranged(ir, b, &right_labels);
    Term result = {ir->poison, labels_in_order(batch, rows, columns)};
    if (ir->stopped) {
        return result;
    }
    int batch_end = __builtin_popcountll(batch);
    int rows_end = batch_end + __builtin_popcountll(rows);
    int inner_end = __builtin_popcountll(shared);
    Shape left_shape = left->shape;
    Shape right_shape = right->shape;
    for (int axis = batch_end; axis < inner_end; axis++) {
        Sym *size = &left_shape.sizes[rows_end + axis - batch_end];
        Shape common = ir_broadcast_shapes(ir, SHAPE(*size), SHAPE(right_shape.sizes[axis]));
        *size = right_shape.sizes[axis] = common.sizes[0];
    }
    left = merge_axes(ir, ir_expand(ir, left, &left_shape), rows_end, left_shape.rank);
    right = merge_axes(ir, ir_expand(ir, right, &right_shape), inner_end, right_shape.rank);
    Value product = ir_matmul(ir, merge_axes(ir, left, batch_end, rows_end),
                              merge_axes(ir, right, batch_end, inner_end), NULL);
    Shape shape = {0};
    for (int axis = 0; axis < rows_end; axis++) {
        ir_append_size(ir, &shape,
                       axis < batch_end ? ir_size(ir, product, axis) : left_shape.sizes[axis]);
    }
    for (int axis = inner_end; axis < right_shape.rank; axis++) {
        ir_append_size(ir, &shape, right_shape.sizes[axis]);
    }
    result.value = ir_reshape(ir, product, &shape);
    return result;
}

// Without an arrow, the result has the ellipsis and then the letters that occur once.
static Labels parse_result(Ir *ir, const char *text, LabelSet used, LabelSet repeated) {
    if (*text == '\0') {
        return labels_in_order(used & (ELLIPSIS_LABELS | ~repeated), 0, 0);
    }
    bool has_arrow = strncmp(text, "->", 2) == 0;
    text += has_arrow ? 2 : 0;
    Labels labels = parse_labels(ir, &text, used & ELLIPSIS_LABELS);
    if (!has_arrow || *text != '\0') {
        ir_fail(ir, "the equation has more terms than there are operands, or a broken arrow");
    } else if ((labels.set & ~used) || __builtin_popcountll(labels.set) != labels.count) {
        ir_fail(ir, "the equation's result has a letter twice, or one that no operand has");
    }
    return labels;
}

static void lower_einsum(Lowering *l) {
    Ir *ir = l->ir;
    const char *text = string_attribute(l, "equation");
    Term *terms = NEW_ARRAY(ir->arena, Term, l->input_count);
    LabelSet used = 0;
    LabelSet repeated = 0;
    for (int i = 0; i < l->input_count && !ir->stopped; i++) {
        if (i > 0 && *text != ',') {
            ir_fail(ir, "the equation has %d terms for %d operands", i, l->input_count);
            return;
        }
        text += i > 0;
        terms[i] = parse_operand(ir, &text, wide_input(l, i));
        for (int axis = 0; axis < terms[i].labels.count; axis++) {
            repeated |= used & bit(terms[i].labels.items[axis]);
            used |= bit(terms[i].labels.items[axis]);
        }
    }
    Labels result = parse_result(ir, text, used, repeated);
    LabelSet *needed = NEW_ARRAY(ir->arena, LabelSet, l->input_count);
    needed[l->input_count - 1] = result.set;
    for (int i = l->input_count - 1; i > 0; i--) {
        needed[i - 1] = needed[i] | terms[i].labels.set;
    }
    Term total = {0};
    for (int i = 0; i < l->input_count && !ir->stopped; i++) {
        Term term = without_repeats(ir, &terms[i]);
        total = i == 0 ? term : contract(ir, &total, &term, needed[i]);
    }
    if (!ir->stopped) {
        narrow_output(l, 0, arranged(ir, &total, &result));
    }
}

const Operator EINSUM_OPERATORS[] = {
    {"Einsum", lower_einsum, 0},
    {0},
};
