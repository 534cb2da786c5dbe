// How Syms are represented. Private to this folder.
//
// A Sym is a constant, a monomial or a SUM of monomials. A monomial is an atom or a PRODUCT of
// atoms. Every other kind of node is an atom, whose operands may be any Syms.
#pragma once

#include "base/table.h"
#include "sym/sym.h"

// A polynomial that would pass these limits is made from GROUPs instead.
enum { MAX_TERMS = 32, MAX_DEGREE = 12 };

// Dividing by a greater constant is left as it is, since rearranging it could overflow.
#define MAX_REARRANGED_DIVISOR ((int64_t)1 << 24)

typedef enum SymKind {
    SYM_CONSTANT,
    SYM_SYMBOL,
    SYM_SUM,     // in the order of a Polynomial
    SYM_PRODUCT, // in the order of sym_precedes()
    SYM_GROUP,   // its one operand, never multiplied out
    SYM_DIV,
    SYM_MIN,
    SYM_MAX,
    SYM_BROADCAST,
    SYM_EQUAL,
    SYM_LESS,
    SYM_LESS_EQUAL,
    SYM_SELECT,
} SymKind;

// An operand. Only in a SUM is the coefficient other than 1.
typedef struct Term {
    int64_t coefficient;
    Sym sym;
} Term;

// The limits of int64 stand for no bound.
typedef struct Bounds {
    int64_t low;
    int64_t high;
} Bounds;

typedef struct SymNode {
    SymTable *table;
    int id;
    SymKind kind;
    int count;
    const Term *terms;
    int64_t value;    // of a constant
    const char *name; // of a symbol
    Bounds bounds;
    // Made from elements and not known to be as small as a size, so arithmetic on it may wrap.
    bool is_wild;
    bool has_example;
    int64_t example;
    int64_t estimate;
    unsigned symbol_kinds; // a bit for each SymbolKind that occurs in it
    int newest_symbol;
    int complexity;
    uint64_t fingerprint; // of its structure, with every symbol alike
} SymNode;

enum { SMALL_CONSTANT_COUNT = 256 };

struct SymTable {
    Arena *arena;
    int count;
    Sym small_constants[SMALL_CONSTANT_COUNT]; // most are these, which need no hashing
    Table constants;
    Table composites;
    Table names;
    Sym zero;
    Sym one;
    bool has_wrapped; // see sym_table_swap_wrapped()
};

static inline Sym sym_operand(Sym a, int index) {
    return a->terms[index].sym;
}

// These two read any Sym as a sum.
static inline int term_count(Sym a) {
    return a->kind == SYM_SUM ? a->count : 1;
}

static inline Term term_at(Sym a, int index) {
    if (a->kind == SYM_SUM) {
        return a->terms[index];
    }
    return a->kind == SYM_CONSTANT ? (Term){a->value, a->table->one} : (Term){1, a};
}

// A total order, with constants first and symbols in order of creation. It otherwise goes by
// structure, so that printed text does not depend on the order in which C evaluates arguments.
bool sym_precedes(Sym a, Sym b);

// The one node of this kind with these operands, which are already in canonical form.
Sym sym_intern(SymKind kind, const Term *terms, int count);
Sym sym_intern_pair(SymKind kind, Sym a, Sym b);

// `wanted`, changed as little as will make it a Python identifier that is new to the table.
const char *sym_claim_name(SymTable *table, const char *wanted);

// Computes a node that has operands from their values. False if that overflows.
bool sym_apply(Sym a, const int64_t *operands, int64_t *result);

// Rounds down, gives 0 for a divisor of 0, and wraps.
int64_t floor_divide(int64_t a, int64_t b);

// Whether `a` is a DIV by a positive constant that may be rearranged, and by which.
bool sym_is_plain_division(Sym a, int64_t *divisor);

// Sets the bounds of a new node, and whether it is wild, from those of its operands.
void sym_derive_bounds(SymNode *node);

// The bounds of a sum of terms.
Bounds terms_bounds(const Term *terms, int count);

// ---- Polynomials ----

// A sum being worked on. Terms are in order of falling degree and then of their factors, so
// the constant term, whose monomial is 1, comes last. No coefficient is zero.
typedef struct Polynomial {
    SymTable *table;
    int count;
    bool is_inexact; // a coefficient wrapped, or a term found no room
    Term terms[2 * MAX_TERMS];
} Polynomial;

// Makes it zero.
void polynomial_start(Polynomial *sum, SymTable *table);

void polynomial_add_term(Polynomial *sum, int64_t coefficient, Sym monomial);

// Adds `factor` times each term of `a`.
void polynomial_add(Polynomial *sum, int64_t factor, Sym a);

// The polynomial, which has at most MAX_TERMS terms.
Sym polynomial_finish(const Polynomial *sum);
