// Floor division in canonical form.
//
// In a DIV by a constant, the dividend's coefficients lie between 0 and the divisor, they share no
// factor with it, and no term of the dividend is itself such a DIV. So the many ways to write a
// convolution's output size all come to one Sym.
#include "sym/node.h"

int64_t floor_divide(int64_t a, int64_t b) {
    if (b == 0) {
        return 0;
    }
    if (b == -1) {
        return (int64_t)(0 - (uint64_t)a);
    }
    bool rounded_up = a % b != 0 && (a < 0) != (b < 0);
    return a / b - rounded_up;
}

// Of a positive `a` and any `b`.
static int64_t greatest_common_divisor(int64_t a, int64_t b) {
    while (b != 0) {
        int64_t remainder = b == -1 ? 0 : a % b;
        a = b;
        b = remainder;
    }
    return a < 0 ? -a : a;
}

static bool is_rearrangeable(Sym dividend, Sym divisor) {
    return !dividend->is_wild && divisor->kind == SYM_CONSTANT && divisor->value > 0 &&
           divisor->value <= MAX_REARRANGED_DIVISOR;
}

bool sym_is_plain_division(Sym a, int64_t *divisor) {
    return a->kind == SYM_DIV && is_rearrangeable(sym_operand(a, 0), sym_operand(a, 1)) &&
           sym_is_constant(sym_operand(a, 1), divisor);
}

static Sym intern_division(Sym a, Sym b) {
    if (b->kind == SYM_CONSTANT) {
        int64_t first = floor_divide(a->bounds.low, b->value);
        if (first == floor_divide(a->bounds.high, b->value)) {
            return sym_constant(a->table, first);
        }
    }
    return sym_intern_pair(SYM_DIV, a, b);
}

// whole + dividend // divisor.
typedef struct Division {
    Sym whole;
    Sym dividend;
    int64_t divisor;
} Division;

// (k * q + r) // k is q + r // k.
static void take_out_multiples(Division *division) {
    SymTable *table = division->dividend->table;
    Polynomial terms;
    Polynomial multiples;
    polynomial_start(&terms, table);
    polynomial_start(&multiples, table);
    polynomial_add(&terms, 1, division->dividend);
    for (int i = 0; i < terms.count; i++) {
        Term term = terms.terms[i];
        polynomial_add_term(&multiples, floor_divide(term.coefficient, division->divisor),
                            term.sym);
    }
    Sym quotient = polynomial_finish(&multiples);
    polynomial_add(&terms, -division->divisor, quotient);
    division->whole = sym_add(division->whole, quotient);
    division->dividend = polynomial_finish(&terms);
}

// (g * p + c) // (g * k) is (p + c // g) // k.
static void cancel_common_factor(Division *division) {
    Sym dividend = division->dividend;
    if (dividend->kind != SYM_SUM) {
        return;
    }
    int64_t factor = division->divisor;
    for (int i = 0; i < dividend->count; i++) {
        if (sym_operand(dividend, i)->kind != SYM_CONSTANT) {
            factor = greatest_common_divisor(factor, dividend->terms[i].coefficient);
        }
    }
    Polynomial reduced;
    polynomial_start(&reduced, dividend->table);
    for (int i = 0; i < dividend->count; i++) {
        Term term = dividend->terms[i];
        polynomial_add_term(&reduced, floor_divide(term.coefficient, factor), term.sym);
    }
    division->dividend = polynomial_finish(&reduced);
    division->divisor /= factor;
}

// (p // m + r) // k is (p + m * r) // (m * k). False if there is no such term.
static bool merge_inner_division(Division *division) {
    Polynomial terms;
    polynomial_start(&terms, division->dividend->table);
    polynomial_add(&terms, 1, division->dividend);
    for (int i = 0; i < terms.count; i++) {
        Term term = terms.terms[i];
        int64_t inner = 0;
        if (term.coefficient == 1 && sym_is_plain_division(term.sym, &inner) &&
            inner * division->divisor <= MAX_REARRANGED_DIVISOR) {
            Sym rest = sym_mul_int(sym_sub(division->dividend, term.sym), inner);
            division->dividend = sym_add(sym_operand(term.sym, 0), rest);
            division->divisor *= inner;
            return true;
        }
    }
    return false;
}

static Sym divide_by_constant(Sym a, int64_t divisor) {
    // Cancelling can undo a merge's growth of the divisor, so that alone does not end the loop.
    enum { MAX_MERGES = 8 };
    Division division = {a->table->zero, a, divisor};
    int merges = 0;
    do {
        take_out_multiples(&division);
        cancel_common_factor(&division);
    } while (merges++ < MAX_MERGES && merge_inner_division(&division));
    Sym rest = intern_division(division.dividend, sym_constant(a->table, division.divisor));
    return sym_add(division.whole, rest);
}

// The greatest constant that divides every coefficient.
static int64_t common_coefficient(Sym a) {
    if (a->kind != SYM_SUM || a->terms[0].coefficient <= 0) {
        return 1;
    }
    int64_t factor = a->terms[0].coefficient;
    for (int i = 1; i < a->count; i++) {
        factor = greatest_common_divisor(factor, a->terms[i].coefficient);
    }
    return factor;
}

// (q * p) // (k * p) is q // k. False if there is no such p.
static bool cancel_polynomial(Sym *a, Sym *b) {
    if ((*a)->is_wild || (*b)->is_wild || (*b)->kind == SYM_CONSTANT) {
        return false;
    }
    Sym coefficient = sym_constant((*b)->table, common_coefficient(*b));
    Sym primitive = NULL;
    if (!sym_divide_exactly(*b, coefficient, &primitive) || !sym_divide_exactly(*a, primitive, a)) {
        return false;
    }
    *b = coefficient;
    return true;
}

bool sym_div_cancels(Sym a, Sym b) {
    return cancel_polynomial(&a, &b);
}

Sym sym_div(Sym a, Sym b) {
    if (sym_is(a, 0) || sym_is(b, 1)) {
        return a;
    }
    cancel_polynomial(&a, &b);
    if (b->kind != SYM_CONSTANT || a->kind == SYM_CONSTANT) {
        return intern_division(a, b);
    }
    if (sym_is(b, -1) || (!a->is_wild && b->value < 0 && b->value >= -MAX_REARRANGED_DIVISOR)) {
        a = sym_mul_int(a, -1);
        b = sym_mul_int(b, -1);
    }
    if (sym_is(b, 1)) {
        return a;
    }
    return is_rearrangeable(a, b) ? divide_by_constant(a, b->value) : intern_division(a, b);
}

Sym sym_div_int(Sym a, int64_t b) {
    return sym_div(a, sym_constant(a->table, b));
}

// The remainder is right even if the product wraps.
Sym sym_mod(Sym a, Sym b) {
    bool has_wrapped = a->table->has_wrapped;
    Sym remainder = sym_sub(a, sym_mul(b, sym_div(a, b)));
    a->table->has_wrapped = has_wrapped;
    return remainder;
}

Sym sym_ceil_div(Sym a, Sym b) {
    if (a->kind != SYM_CONSTANT && is_rearrangeable(a, b)) {
        return sym_div(sym_add_int(a, b->value - 1), b);
    }
    // Neither negating `a` nor adding to it is safe at the ends of int64.
    Sym zero = a->table->zero;
    Sym is_whole = sym_max(sym_equal(sym_mod(a, b), zero), sym_equal(b, zero));
    return sym_sub(sym_add_int(sym_div(a, b), 1), is_whole);
}
