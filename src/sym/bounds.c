// Interval arithmetic: the least and greatest values that each Sym can have.
#include "sym/node.h"

static const Bounds unbounded = {INT64_MIN, INT64_MAX};

static int64_t saturating_add(int64_t a, int64_t b) {
    int64_t sum = 0;
    if (__builtin_add_overflow(a, b, &sum)) {
        return a < 0 ? INT64_MIN : INT64_MAX;
    }
    return sum;
}

static int64_t saturating_multiply(int64_t a, int64_t b) {
    int64_t product = 0;
    if (__builtin_mul_overflow(a, b, &product)) {
        return (a < 0) != (b < 0) ? INT64_MIN : INT64_MAX;
    }
    return product;
}

static Bounds bounds_union(Bounds a, Bounds b) {
    return (Bounds){min_i64(a.low, b.low), max_i64(a.high, b.high)};
}

static Bounds bounds_between(int64_t a, int64_t b) {
    return (Bounds){min_i64(a, b), max_i64(a, b)};
}

static Bounds bounds_scale(Bounds a, int64_t factor) {
    return bounds_between(saturating_multiply(a.low, factor), saturating_multiply(a.high, factor));
}

static Bounds bounds_add(Bounds a, Bounds b) {
    bool has_low = a.low != INT64_MIN && b.low != INT64_MIN;
    bool has_high = a.high != INT64_MAX && b.high != INT64_MAX;
    return (Bounds){has_low ? saturating_add(a.low, b.low) : INT64_MIN,
                    has_high ? saturating_add(a.high, b.high) : INT64_MAX};
}

static Bounds bounds_divide(Bounds a, Bounds b) {
    if (b.low > 0) {
        return bounds_union(
            bounds_between(floor_divide(a.low, b.low), floor_divide(a.high, b.low)),
            bounds_between(floor_divide(a.low, b.high), floor_divide(a.high, b.high)));
    }
    if (b.low == 0) {
        return bounds_union(a, (Bounds){0, 0});
    }
    return bounds_union(a, bounds_scale(a, -1));
}

Bounds terms_bounds(const Term *terms, int count) {
    Bounds sum = {0, 0};
    for (int i = 0; i < count; i++) {
        sum = bounds_add(sum, bounds_scale(terms[i].sym->bounds, terms[i].coefficient));
    }
    return sum;
}

static Bounds product_bounds(Sym a) {
    Bounds product = {1, 1};
    for (int i = 0; i < a->count; i++) {
        Bounds factor = sym_operand(a, i)->bounds;
        product =
            bounds_union(bounds_scale(product, factor.low), bounds_scale(product, factor.high));
    }
    return product;
}

static Bounds bounds_from_operands(Sym a) {
    Bounds first = sym_operand(a, 0)->bounds;
    Bounds last = sym_operand(a, a->count - 1)->bounds;
    switch (a->kind) {
    case SYM_SUM:
        return terms_bounds(a->terms, a->count);
    case SYM_PRODUCT:
        return product_bounds(a);
    case SYM_DIV:
        return bounds_divide(first, last);
    case SYM_MIN:
        return (Bounds){min_i64(first.low, last.low), min_i64(first.high, last.high)};
    case SYM_MAX:
        return (Bounds){max_i64(first.low, last.low), max_i64(first.high, last.high)};
    case SYM_GROUP:
    case SYM_BROADCAST:
        return bounds_union(first, last);
    case SYM_SELECT:
        return bounds_union(sym_operand(a, 1)->bounds, last);
    default:
        return (Bounds){0, 1};
    }
}

static bool is_size_like(Bounds bounds) {
    return bounds.low >= -SYM_MAX_SIZE && bounds.high <= SYM_MAX_SIZE;
}

void sym_derive_bounds(SymNode *node) {
    node->bounds = bounds_from_operands(node);
    for (int i = 0; i < node->count; i++) {
        node->is_wild |= sym_operand(node, i)->is_wild && !is_size_like(node->bounds);
    }
    bool is_arithmetic = node->kind == SYM_SUM || node->kind == SYM_PRODUCT;
    bool may_overflow = node->bounds.low == INT64_MIN || node->bounds.high == INT64_MAX;
    if (node->is_wild && is_arithmetic && may_overflow) {
        node->bounds = unbounded;
    }
}

int64_t sym_lower_bound(Sym a) {
    return a->bounds.low;
}

int64_t sym_upper_bound(Sym a) {
    return a->bounds.high;
}

static bool is_product_of_input_sizes(Sym monomial) {
    bool has_only_symbols = monomial->kind == SYM_SYMBOL || monomial->kind == SYM_PRODUCT;
    for (int i = 0; i < monomial->count; i++) {
        has_only_symbols &= sym_operand(monomial, i)->kind == SYM_SYMBOL;
    }
    return has_only_symbols && monomial->symbol_kinds == 1U << SYMBOL_INPUT_SIZE;
}

bool sym_keeps_sign(Sym a) {
    Bounds sum = {0, 0};
    for (int i = 0; i < term_count(a); i++) {
        Term term = term_at(a, i);
        Bounds bounds = term.sym->bounds;
        bounds.low = is_product_of_input_sizes(term.sym) ? max_i64(bounds.low, 1) : bounds.low;
        sum = bounds_add(sum, bounds_scale(bounds, term.coefficient));
    }
    return !a->is_wild && (sum.low >= 0 || sum.high < 0);
}

// ---- Learning ----

static void narrow(Sym a, Bounds known) {
    SymNode *node = (SymNode *)a;
    Bounds both = {max_i64(a->bounds.low, known.low), min_i64(a->bounds.high, known.high)};
    if (both.low <= both.high) {
        node->bounds = both;
        node->is_wild = a->is_wild && !(a->kind == SYM_SYMBOL && is_size_like(both));
    }
}

// Steps from `a >= low` to what that says of a's one variable part. False if it has none.
static bool step_inward(Sym *a, int64_t *low) {
    Sym outer = *a;
    int64_t divisor = 0;
    if (sym_is_plain_division(outer, &divisor)) {
        *a = sym_operand(outer, 0);
        return !__builtin_mul_overflow(*low, divisor, low);
    }
    if (outer->kind != SYM_SUM || outer->is_wild || outer->terms[0].coefficient <= 0) {
        return false;
    }
    // c * x + rest >= low, so x >= (low - the greatest rest) / c, rounded up.
    int64_t rest = terms_bounds(outer->terms + 1, outer->count - 1).high;
    int64_t shortfall = 0;
    if (rest == INT64_MAX || __builtin_sub_overflow(rest, *low, &shortfall)) {
        return false;
    }
    *a = sym_operand(outer, 0);
    *low = saturating_multiply(floor_divide(shortfall, outer->terms[0].coefficient), -1);
    return true;
}

static void learn_lower_bound(Sym a, int64_t low) {
    enum { MAX_STEPS = 8 };
    int steps = 0;
    do {
        narrow(a, (Bounds){low, INT64_MAX});
    } while (steps++ < MAX_STEPS && step_inward(&a, &low));
}

static void learn_comparison(Sym truth) {
    if (truth->kind != SYM_LESS && truth->kind != SYM_LESS_EQUAL) {
        return;
    }
    int64_t gap = truth->kind == SYM_LESS;
    Sym lesser = sym_operand(truth, 0);
    Sym greater = sym_operand(truth, 1);
    if (lesser->kind == SYM_CONSTANT) {
        learn_lower_bound(greater, saturating_add(lesser->value, gap));
    } else if (greater->kind == SYM_CONSTANT) {
        narrow(lesser, (Bounds){INT64_MIN, saturating_add(greater->value, -gap)});
    }
}

void sym_learn(Sym truth) {
    if (truth->kind == SYM_MIN) {
        learn_comparison(sym_operand(truth, 0));
        learn_comparison(sym_operand(truth, 1));
    } else {
        learn_comparison(truth);
    }
}
