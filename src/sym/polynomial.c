// Sums and products in canonical form, and exact division of one polynomial by another.
#include <string.h>

#include "sym/node.h"

// ---- Monomials ----

static int monomial_degree(Sym monomial) {
    if (monomial->kind == SYM_PRODUCT) {
        return monomial->count;
    }
    return monomial->kind == SYM_CONSTANT ? 0 : 1;
}

static Sym monomial_factor(Sym monomial, int index) {
    return monomial->kind == SYM_PRODUCT ? sym_operand(monomial, index) : monomial;
}

static Sym monomial_from_factors(SymTable *table, const Term *factors, int count) {
    if (count <= 1) {
        return count ? factors[0].sym : table->one;
    }
    return sym_intern(SYM_PRODUCT, factors, count);
}

// Multiplying both by a third monomial keeps this order, which long division relies on.
static bool monomial_precedes(Sym a, Sym b) {
    int degree = monomial_degree(a);
    if (degree != monomial_degree(b)) {
        return degree > monomial_degree(b);
    }
    for (int i = 0; i < degree; i++) {
        if (monomial_factor(a, i) != monomial_factor(b, i)) {
            return sym_precedes(monomial_factor(a, i), monomial_factor(b, i));
        }
    }
    return false;
}

// Their degrees add up to MAX_DEGREE at most.
static Sym monomial_multiply(Sym a, Sym b) {
    int a_degree = monomial_degree(a);
    int b_degree = monomial_degree(b);
    if (a_degree == 0 || b_degree == 0) {
        return a_degree ? a : b;
    }
    Term factors[MAX_DEGREE] = {0};
    int i = 0;
    int j = 0;
    for (int count = 0; count < a_degree + b_degree; count++) {
        bool takes_a = j == b_degree ||
                       (i < a_degree && sym_precedes(monomial_factor(a, i), monomial_factor(b, j)));
        factors[count] = (Term){1, takes_a ? monomial_factor(a, i++) : monomial_factor(b, j++)};
    }
    return monomial_from_factors(a->table, factors, a_degree + b_degree);
}

// NULL unless every factor of `b` is in `a`.
static Sym monomial_divide(Sym a, Sym b) {
    Term factors[MAX_DEGREE];
    int count = 0;
    int matched = 0;
    for (int i = 0; i < monomial_degree(a); i++) {
        Sym factor = monomial_factor(a, i);
        if (matched < monomial_degree(b) && factor == monomial_factor(b, matched)) {
            matched++;
        } else {
            factors[count++] = (Term){1, factor};
        }
    }
    return matched == monomial_degree(b) ? monomial_from_factors(a->table, factors, count) : NULL;
}

// ---- Polynomials ----

static int degree(Sym a) {
    return monomial_degree(term_at(a, 0).sym);
}

void polynomial_start(Polynomial *sum, SymTable *table) {
    sum->table = table;
    sum->count = 0;
    sum->is_inexact = false;
}

void polynomial_add_term(Polynomial *sum, int64_t coefficient, Sym monomial) {
    if (coefficient == 0) {
        return;
    }
    int place = sum->count;
    while (place > 0 && !monomial_precedes(sum->terms[place - 1].sym, monomial)) {
        place--;
    }
    Term *term = &sum->terms[place];
    size_t later = (size_t)(sum->count - place);
    if (later > 0 && term->sym == monomial) {
        sum->is_inexact |=
            __builtin_add_overflow(term->coefficient, coefficient, &term->coefficient);
        if (term->coefficient == 0) {
            memmove(term, term + 1, (later - 1) * sizeof *term);
            sum->count--;
        }
    } else if (sum->count < COUNT_OF(sum->terms)) {
        memmove(term + 1, term, later * sizeof *term);
        *term = (Term){coefficient, monomial};
        sum->count++;
    } else {
        sum->is_inexact = true;
    }
}

static void add_multiple(Polynomial *sum, Term factor, Sym a) {
    for (int i = 0; i < term_count(a); i++) {
        Term term = term_at(a, i);
        int64_t coefficient = 0;
        sum->is_inexact |=
            __builtin_mul_overflow(factor.coefficient, term.coefficient, &coefficient);
        polynomial_add_term(sum, coefficient, monomial_multiply(factor.sym, term.sym));
    }
}

void polynomial_add(Polynomial *sum, int64_t factor, Sym a) {
    add_multiple(sum, (Term){factor, sum->table->one}, a);
}

Sym polynomial_finish(const Polynomial *sum) {
    if (sum->count == 0) {
        return sum->table->zero;
    }
    const Term *first = &sum->terms[0];
    if (first->sym == sum->table->one) {
        return sym_constant(sum->table, first->coefficient);
    }
    if (sum->count == 1 && first->coefficient == 1) {
        return first->sym;
    }
    return sym_intern(SYM_SUM, sum->terms, sum->count);
}

// ---- Arithmetic ----

// `a` as one term of degree 1 at most.
static Sym group(Sym a) {
    if (a->kind != SYM_SUM && a->kind != SYM_PRODUCT) {
        return a;
    }
    return sym_intern(SYM_GROUP, &(Term){1, a}, 1);
}

static void start_with_two(Polynomial *sum, Sym a, int64_t factor, Sym b) {
    polynomial_start(sum, a->table);
    polynomial_add(sum, 1, a);
    polynomial_add(sum, factor, b);
}

// a + factor * b.
static Sym combine(Sym a, int64_t factor, Sym b) {
    if (sym_is(b, 0)) {
        return a;
    }
    Polynomial sum;
    start_with_two(&sum, a, factor, b);
    if (sum.count > MAX_TERMS) {
        start_with_two(&sum, group(a), factor, group(b));
    }
    // Bounds such as INT64_MAX are constants that proofs and choices subtract.
    a->table->has_wrapped |= sum.is_inexact && a->kind != SYM_CONSTANT && b->kind != SYM_CONSTANT &&
                             !a->is_wild && !b->is_wild;
    return polynomial_finish(&sum);
}

Sym sym_add(Sym a, Sym b) {
    return combine(a, 1, b);
}

Sym sym_sub(Sym a, Sym b) {
    return combine(a, -1, b);
}

Sym sym_mul(Sym a, Sym b) {
    if (sym_is(a, 1) || sym_is(b, 1)) {
        return sym_is(a, 1) ? b : a;
    }
    if (a->kind == SYM_CONSTANT && b->kind == SYM_CONSTANT) {
        int64_t value = 0;
        a->table->has_wrapped |= __builtin_mul_overflow(a->value, b->value, &value);
        return sym_constant(a->table, value);
    }
    if (term_count(a) * term_count(b) > MAX_TERMS || degree(a) + degree(b) > MAX_DEGREE) {
        a = group(a);
        b = group(b);
    }
    Polynomial product;
    polynomial_start(&product, a->table);
    for (int i = 0; i < term_count(a); i++) {
        add_multiple(&product, term_at(a, i), b);
    }
    a->table->has_wrapped |= product.is_inexact && !a->is_wild && !b->is_wild;
    return polynomial_finish(&product);
}

Sym sym_add_int(Sym a, int64_t b) {
    return sym_add(a, sym_constant(a->table, b));
}

Sym sym_mul_int(Sym a, int64_t b) {
    return sym_mul(a, sym_constant(a->table, b));
}

static bool divide_term(Term a, Term b, Term *quotient) {
    if (a.coefficient == INT64_MIN || a.coefficient % b.coefficient != 0) {
        return false;
    }
    *quotient = (Term){a.coefficient / b.coefficient, monomial_divide(a.sym, b.sym)};
    return quotient->sym != NULL;
}

bool sym_divide_exactly(Sym a, Sym b, Sym *quotient) {
    Term leading = term_at(b, 0);
    if (leading.coefficient == 0) {
        return false;
    }
    Polynomial result;
    Polynomial remainder;
    polynomial_start(&result, a->table);
    polynomial_start(&remainder, a->table);
    polynomial_add(&remainder, 1, a);
    while (remainder.count > 0) {
        Term next;
        if (result.count == MAX_TERMS || !divide_term(remainder.terms[0], leading, &next)) {
            return false;
        }
        polynomial_add_term(&result, next.coefficient, next.sym);
        add_multiple(&remainder, (Term){-next.coefficient, next.sym}, b);
        if (remainder.is_inexact) {
            return false;
        }
    }
    *quotient = polynomial_finish(&result);
    return true;
}
