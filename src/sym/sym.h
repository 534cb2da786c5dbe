// Symbolic integers: interned, canonical polynomials over symbols, with floor division, minimum,
// maximum and broadcast as atoms. Two Syms that are the same pointer are always equal; two that
// differ may still be equal for some or all values of their symbols.
//
// Arithmetic on constants wraps as int64 does. Division by zero gives zero. Functions that make a
// Sym allocate from its table's arena, so they run under an arena guard.
//
// Simplifying takes two liberties. Arithmetic on sizes is taken not to overflow; on elements, which
// may be any int64, it wraps. And a factor common to a dividend and its divisor is cancelled,
// although it might be zero.
#pragma once

#include "base/text.h"

typedef struct SymTable SymTable;
typedef const struct SymNode *Sym;

// No size exceeds this, which lets min(size, INT64_MAX) simplify.
#define SYM_MAX_SIZE ((int64_t)1 << 48)

SymTable *sym_table_create(Arena *arena);

// Syms are numbered from 0 in order of creation, each after those it is made from.
int sym_table_count(const SymTable *table);
int sym_id(Sym a);

// Whether a product, or a symbol's coefficient in a sum, has wrapped since this was last cleared.
// Elements may wrap, but a size that has is wrong. Returns the mark, and replaces it by `mark`.
bool sym_table_swap_wrapped(SymTable *table, bool mark);

Sym sym_constant(SymTable *table, int64_t value);

// What a symbol stands for.
typedef enum SymbolKind {
    SYMBOL_INPUT_SIZE,    // an axis of one of the model's inputs
    SYMBOL_INPUT_ELEMENT, // an element of a small integer input; any int64
    SYMBOL_DATA_SIZE,     // a size that is known only part-way through a run
    SYMBOL_DATA_ELEMENT,  // an element of a computed value; any int64
} SymbolKind;

// A name is written out in each size that has it, so a longer one is cut.
enum { SYM_LONGEST_NAME = 200 };

// A new symbol. `name` is made into a Python identifier that no other symbol of the table has.
// `example`, if not NULL, is its value in the run that prompted this compilation.
Sym sym_symbol(SymTable *table, SymbolKind kind, const char *name, const int64_t *example);

Sym sym_add(Sym a, Sym b);
Sym sym_sub(Sym a, Sym b);
Sym sym_mul(Sym a, Sym b);
Sym sym_div(Sym a, Sym b); // rounds down
Sym sym_ceil_div(Sym a, Sym b);
Sym sym_mod(Sym a, Sym b); // a - b * (a // b)
Sym sym_min(Sym a, Sym b);
Sym sym_max(Sym a, Sym b);
Sym sym_broadcast(Sym a, Sym b); // b if a == 1 else a

// Whether sym_div() cancels a symbolic factor. Its result then need not be zero where `b` is.
bool sym_div_cancels(Sym a, Sym b);

// Whether `a` is `b` times a polynomial, which is then stored.
bool sym_divide_exactly(Sym a, Sym b, Sym *quotient);

Sym sym_add_int(Sym a, int64_t b);
Sym sym_mul_int(Sym a, int64_t b);
Sym sym_div_int(Sym a, int64_t b);

// Truth is 1 or 0, so `and` is sym_min, `or` is sym_max and `not` is 1 - a. These are exact for all
// int64 operands: they do not subtract.
Sym sym_equal(Sym a, Sym b);
Sym sym_test_equal(Sym a, Sym b); // as a run finds it, whatever has been learned
Sym sym_less(Sym a, Sym b);
Sym sym_less_equal(Sym a, Sym b);
Sym sym_select(Sym truth, Sym if_true, Sym if_false);

// Whether `a` is a constant, which is then stored unless `value` is NULL.
bool sym_is_constant(Sym a, int64_t *value);
bool sym_is(Sym a, int64_t value);

// Bounds that hold for all values of the symbols.
int64_t sym_lower_bound(Sym a);
int64_t sym_upper_bound(Sym a);

// Whether `a` is known to be always negative, or never, unless an axis of an input is empty.
bool sym_keeps_sign(Sym a);

// Narrows bounds on the promise that no result is used unless `truth` holds. It understands a
// comparison with a constant and an `and` of two, and ignores anything else.
void sym_learn(Sym truth);

// Grows with the length of the expression.
int sym_complexity(Sym a);

// Whether any symbol of this kind occurs in `a`.
bool sym_depends_on(Sym a, SymbolKind kind);

// Whether `a` depends on an element of some value, and so may be any int64.
static inline bool sym_depends_on_elements(Sym a) {
    return sym_depends_on(a, SYMBOL_INPUT_ELEMENT) || sym_depends_on(a, SYMBOL_DATA_ELEMENT);
}

// Whether `a` is known only part-way through a run.
static inline bool sym_depends_on_run(Sym a) {
    return sym_depends_on(a, SYMBOL_DATA_SIZE) || sym_depends_on(a, SYMBOL_DATA_ELEMENT);
}

// The greatest id of a symbol that occurs in `a`, or -1.
int sym_newest_symbol(Sym a);

// The value in the example run. False if a symbol has no example.
bool sym_example(Sym a, int64_t *value);

// A plausible value, for choices that affect only speed: examples where there are any, and
// otherwise a moderately large size for each symbol. Saturates.
int64_t sym_estimate(Sym a);

// Appends a Python expression that needs only the symbols and Python's built-ins. One with
// hundreds of distinct parts is left out, as "...".
void sym_print(Text *text, Sym a);

// ---- Evaluation ----

// What must be computed, in order, to get the values of some Syms from those of their symbols.
// All zeros is an empty tape.
typedef struct SymTape {
    LIST(Sym) symbols; // that it reads
    LIST(Sym) steps;
    struct Table *seen;
    // Optional. Whether a Sym's value is there already, so that it is read as a symbol's is.
    bool (*is_given)(void *context, Sym a);
    void *context;
} SymTape;

// Makes the tape compute `a` too.
void sym_tape_add(Arena *arena, SymTape *tape, Sym a);

// `values` is indexed by sym_id() and holds the tape's symbols; fills in the rest, constants too.
// Wraps on overflow, and then returns false after finishing. Does not allocate.
bool sym_tape_run(const SymTape *tape, int64_t *values);
