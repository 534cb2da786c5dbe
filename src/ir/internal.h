// What the builder's files share. Private to this folder.
#pragma once

#include "ir/builder.h"
#include "ir/layout.h"

typedef struct IrScope {
    struct IrScope *outer;
    Graph *graph;
    bool is_main;
    Table nodes;  // by a hash of what they compute
    Table checks; // the truths that the graph already has
    Table reads;  // the symbols that stand for a value's elements, by the value's id
} IrScope;

// Whether to return poison at once: the builder has stopped, or an operand is poison.
bool ir_halts(const Ir *ir, const Value *operands, int count);

#define HALTS(ir, ...) \
    ir_halts(ir, (const Value[]){__VA_ARGS__}, COUNT_OF(((const Value[]){__VA_ARGS__})))

void ir_poison_all(const Ir *ir, Value *outputs, int count);

// Whether `a` is the better of two sizes that are known to be equal.
bool is_simpler(Sym a, Sym b);

const char *ir_sym_text(Ir *ir, Sym a);

// A new symbol, named after the model's node that is being built.
Sym ir_new_symbol(Ir *ir, SymbolKind kind, const char *suffix);

// ir_add_node() with one output, in place of those in `spec`.
Value ir_add_single(Ir *ir, NodeSpec spec, DType dtype, const Shape *shape);

// Attributes to be filled in field by field, so that their padding stays zero.
void attributes_clear(Attributes *attributes);

// ---- Operands ----

// Counts one of x's axes from the start. False if there is nothing to do but return poison.
bool ir_resolve_axis(Ir *ir, Value x, int *axis);

// Requires least <= index < size.
void ir_require_index(Ir *ir, Sym index, Sym least, Sym size);

// Each is a fault, and false, unless the operands are as it says. `b` may be NULL.
bool ir_require_same_type(Ir *ir, Value a, Value b);
bool ir_require_float(Ir *ir, Value x);

// ir_require_size() for each axis.
void ir_require_sizes(Ir *ir, const Shape *shape);

// Requires x, unless it is NULL, to have exactly this shape.
void ir_require_shape(Ir *ir, Value x, const Shape *shape, const char *role);

// A map of one operation with a result of `dtype`. Checks nothing.
Value ir_apply(Ir *ir, ScalarOp op, DType dtype, const Value *operands, int count);

// Adds a MATMUL or CONV, given as for ir_add_widened(), as an integer product with these operands.
struct IntegerTerms;
Value ir_add_integer_product(Ir *ir, NodeSpec spec, const Shape *shape,
                             const struct IntegerTerms *terms);

// Adds a node that computes on its inputs widened, of which there are EPILOGUE_END at most, and
// casts its result back to the type of the first.
Value ir_add_widened(Ir *ir, NodeSpec spec, const Shape *shape);

// ---- Broadcasting ----

// x with each size that is assumed to equal that of `shape`, aligned at the last axis, replaced.
Value ir_adopt_sizes(Ir *ir, Value x, const Shape *shape);

// Requires `from` to broadcast to `to` without changing it.
void ir_require_broadcast(Ir *ir, const Shape *from, const Shape *to);

// ---- Constants ----

// A CONST node, without adding to the budget for folding.
Value ir_constant_node(Ir *ir, DType dtype, const Shape *shape, Blob *blob);

// Cuts each axis along which an array only repeats itself to one element.
void drop_repeats(Array *array);

// Computes a node that is in no graph, if its operands are constants and that is worth doing.
bool ir_fold(Ir *ir, const Node *node, Value *outputs);

// A view of a constant as a constant of its own, if that is worth doing; else x.
Value ir_materialize(Ir *ir, Value x);

// ---- Contents ----

// An element that is known while compiling. An integer has the denominator 1. A float is exactly
// the fraction if the denominator is a power of two, and otherwise is the fraction rounded once.
typedef struct Fraction {
    Sym numerator;
    int64_t denominator;
} Fraction;

// Works out the contents of a new node's output, where they follow from those of its operands.
void ir_track_contents(Ir *ir, Node *node);

// These are false if the result cannot be expressed. They may add checks.
bool fraction_from_scalar(Ir *ir, DType dtype, Scalar number, Fraction *result);
bool fraction_cast(Ir *ir, DType from, DType to, Fraction a, Fraction *result);

// `dtype` is that of the last operand.
bool fraction_apply(Ir *ir, ScalarOp op, DType dtype, const Fraction *operands, Fraction *result);
