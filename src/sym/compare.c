// Comparisons and choices, which vanish wherever the order of their operands can be proved.
#include "sym/node.h"

// How many atoms deep a proof may look. Each step at most doubles its cost.
enum { PROOF_EFFORT = 4 };

// ---- Proofs ----

// The terms of a wild sum say nothing of its value, which may have wrapped.
static void add_value(Polynomial *sum, int64_t factor, Sym a) {
    if (a->is_wild) {
        polynomial_add_term(sum, factor, a);
    } else {
        polynomial_add(sum, factor, a);
    }
}

// The most complex term whose atom a proof can look inside, or -1.
static int find_openable_term(const Polynomial *sum) {
    int found = -1;
    for (int i = 0; i < sum->count; i++) {
        Sym atom = sum->terms[i].sym;
        bool opens =
            atom->kind == SYM_MIN || atom->kind == SYM_MAX || sym_is_plain_division(atom, NULL);
        if (opens && (found < 0 || atom->complexity > sum->terms[found].sym->complexity)) {
            found = i;
        }
    }
    return found;
}

// `scale` times every term of `sum` but one, plus that one's coefficient times `replacement`.
static void substitute(const Polynomial *sum, int index, Sym replacement, int64_t scale,
                       Polynomial *result) {
    polynomial_start(result, sum->table);
    for (int i = 0; i < sum->count; i++) {
        if (i != index) {
            int64_t scaled = 0;
            result->is_inexact |= __builtin_mul_overflow(sum->terms[i].coefficient, scale, &scaled);
            polynomial_add_term(result, scaled, sum->terms[i].sym);
        }
    }
    add_value(result, sum->terms[index].coefficient, replacement);
}

// False may mean only that no proof was found. `effort` limits the depth of recursion.
static bool is_never_negative(const Polynomial *sum, int effort) {
    if (sum->is_inexact) {
        return false;
    }
    if (terms_bounds(sum->terms, sum->count).low >= 0) {
        return true;
    }
    int index = effort > 0 ? find_openable_term(sum) : -1;
    if (index < 0) {
        return false;
    }
    Term term = sum->terms[index];
    Polynomial opened;
    int64_t divisor = 0;
    if (sym_is_plain_division(term.sym, &divisor)) {
        // k * (p // k) lies from p - (k - 1) to p, and k * sum + (k - 1) has the sign of sum.
        substitute(sum, index, sym_operand(term.sym, 0), divisor, &opened);
        Sym slack = sym_constant(sum->table, divisor - 1);
        polynomial_add(&opened, 1 - max_i64(term.coefficient, 0), slack);
        return is_never_negative(&opened, effort - 1);
    }
    bool needs_both = (term.sym->kind == SYM_MIN) == (term.coefficient > 0);
    substitute(sum, index, sym_operand(term.sym, 0), 1, &opened);
    if (is_never_negative(&opened, effort - 1) != needs_both) {
        return !needs_both;
    }
    substitute(sum, index, sym_operand(term.sym, 1), 1, &opened);
    return is_never_negative(&opened, effort - 1);
}

static bool difference_is_at_least(Sym greater, Sym lesser, int64_t gap) {
    if (greater->kind == SYM_CONSTANT && lesser->kind == SYM_CONSTANT) {
        return false; // their bounds have already told all
    }
    Polynomial difference;
    polynomial_start(&difference, greater->table);
    add_value(&difference, 1, greater);
    add_value(&difference, -1, lesser);
    polynomial_add_term(&difference, -gap, greater->table->one);
    return is_never_negative(&difference, PROOF_EFFORT);
}

static bool is_always_at_most(Sym a, Sym b) {
    return a == b || a->bounds.high <= b->bounds.low || difference_is_at_least(b, a, 0);
}

static bool is_always_less(Sym a, Sym b) {
    return a->bounds.high < b->bounds.low || difference_is_at_least(b, a, 1);
}

static bool is_truth(Sym a) {
    return a->bounds.low >= 0 && a->bounds.high <= 1;
}

// For operations whose operands may be swapped: they go in order, but a constant last.
static Sym intern_unordered(SymKind kind, Sym a, Sym b) {
    bool swaps = a->kind == SYM_CONSTANT || (b->kind != SYM_CONSTANT && sym_precedes(b, a));
    return swaps ? sym_intern_pair(kind, b, a) : sym_intern_pair(kind, a, b);
}

// ---- Comparisons ----

Sym sym_less(Sym a, Sym b) {
    if (is_always_less(a, b)) {
        return a->table->one;
    }
    return is_always_at_most(b, a) ? a->table->zero : sym_intern_pair(SYM_LESS, a, b);
}

Sym sym_less_equal(Sym a, Sym b) {
    if (is_always_at_most(a, b)) {
        return a->table->one;
    }
    return is_always_less(b, a) ? a->table->zero : sym_intern_pair(SYM_LESS_EQUAL, a, b);
}

Sym sym_test_equal(Sym a, Sym b) {
    return intern_unordered(SYM_EQUAL, a, b);
}

Sym sym_equal(Sym a, Sym b) {
    if (a == b) {
        return a->table->one;
    }
    if (is_always_less(a, b) || is_always_less(b, a)) {
        return a->table->zero;
    }
    Sym constant = a->kind == SYM_CONSTANT ? a : b;
    Sym other = a->kind == SYM_CONSTANT ? b : a;
    if (constant->kind == SYM_CONSTANT && is_truth(other)) {
        return sym_is(constant, 1) ? other : sym_sub(a->table->one, other);
    }
    return sym_test_equal(a, b);
}

// ---- Minimum and maximum ----

// Whether `a` can stand for the minimum, or the maximum, of `a` and `b`.
static bool always_wins(SymKind kind, Sym a, Sym b) {
    return kind == SYM_MIN ? is_always_at_most(a, b) : is_always_at_most(b, a);
}

// In min(min(p, q) + c, rival), drops whichever of p and q the rival always beats.
static Sym drop_beaten_operand(SymKind kind, Sym a, Sym rival) {
    bool is_shifted = a->kind == SYM_SUM && !a->is_wild && a->count == 2 &&
                      a->terms[0].coefficient == 1 && sym_operand(a, 1)->kind == SYM_CONSTANT;
    Sym inner = is_shifted ? sym_operand(a, 0) : a;
    int64_t shift = is_shifted ? a->terms[1].coefficient : 0;
    if (inner->kind != kind) {
        return a;
    }
    Sym first = sym_operand(inner, 0);
    Sym second = sym_operand(inner, 1);
    bool is_huge = second->value > SYM_MAX_SIZE || second->value < -SYM_MAX_SIZE;
    if (is_shifted && (first->is_wild || second->is_wild || is_huge)) {
        return a;
    }
    first = sym_add_int(first, shift);
    second = sym_add_int(second, shift);
    if (always_wins(kind, rival, second)) {
        return first;
    }
    return always_wins(kind, rival, first) ? second : a;
}

static Sym extreme(SymKind kind, Sym a, Sym b) {
    if (always_wins(kind, a, b)) {
        return a;
    }
    if (always_wins(kind, b, a)) {
        return b;
    }
    a = drop_beaten_operand(kind, a, b);
    b = drop_beaten_operand(kind, b, a);
    return a == b ? a : intern_unordered(kind, a, b);
}

Sym sym_min(Sym a, Sym b) {
    return extreme(SYM_MIN, a, b);
}

Sym sym_max(Sym a, Sym b) {
    return extreme(SYM_MAX, a, b);
}

// ---- Choices ----

static bool is_broadcast_of(Sym a, Sym operand) {
    return a->kind == SYM_BROADCAST &&
           (sym_operand(a, 0) == operand || sym_operand(a, 1) == operand);
}

Sym sym_broadcast(Sym a, Sym b) {
    if (sym_is(a, 1)) {
        return b;
    }
    if (a == b || sym_is(b, 1) || a->bounds.low > 1 || a->bounds.high < 1 ||
        is_broadcast_of(a, b)) {
        return a;
    }
    if (is_broadcast_of(b, a)) {
        b = sym_operand(b, sym_operand(b, 0) == a);
    }
    return sym_intern_pair(SYM_BROADCAST, a, b);
}

static bool compares(Sym truth, Sym a, Sym b) {
    bool is_comparison =
        truth->kind == SYM_EQUAL || truth->kind == SYM_LESS || truth->kind == SYM_LESS_EQUAL;
    return is_comparison && sym_operand(truth, 0) == a && sym_operand(truth, 1) == b;
}

Sym sym_select(Sym truth, Sym if_true, Sym if_false) {
    if (truth->kind == SYM_CONSTANT || if_true == if_false) {
        return sym_is(truth, 0) ? if_false : if_true;
    }
    if (compares(truth, if_true, if_false)) {
        return truth->kind == SYM_EQUAL ? if_false : sym_min(if_true, if_false);
    }
    if (compares(truth, if_false, if_true)) {
        return truth->kind == SYM_EQUAL ? if_false : sym_max(if_true, if_false);
    }
    // In `i + n if i < 0 else i`, the sum could overflow where it is not chosen. `i + (i < 0) * n`
    // cannot.
    Sym change = sym_sub(if_true, if_false);
    bool is_flag = is_truth(if_true) && is_truth(if_false) && change->kind == SYM_CONSTANT;
    if (is_truth(truth) && (is_flag || (if_false->is_wild && !change->is_wild))) {
        return sym_add(if_false, sym_mul(truth, change));
    }
    const Term terms[] = {{1, truth}, {1, if_true}, {1, if_false}};
    return sym_intern(SYM_SELECT, terms, COUNT_OF(terms));
}
