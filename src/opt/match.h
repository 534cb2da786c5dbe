// Small questions about a value, from which the passes make their patterns.
#pragma once

#include "opt/rewriter.h"

static inline bool is_primitive(Value x, Primitive primitive) {
    return !is_poison(x) && x->node->primitive == primitive;
}

static inline Value operand(Value x, int index) {
    return x->node->inputs[index];
}

// The operation of a map that applies just one to its operands in order; else SCALAR_OP_COUNT.
ScalarOp single_op(Value x);

// Whether the node is a matmul, a conv or an attention, in any form.
bool is_product(const Node *node);

// Whether x is a constant or a view of one.
bool is_constant(Value x);

// The same, where no size or offset of the view is symbolic. x may be NULL.
bool is_stored(Value x);

// Whether the node rounds to a 16-bit float what was computed for the same node of the model.
bool is_own_rounding(const Node *node);

// If the float32 x is a cast of 16-bit floats, or a view of such a cast: those, under the same
// view. Otherwise NULL.
Value match_widened_halves(Ir *ir, Value x);

// Whether x is a small constant, or a view of one, whose elements all have the same bits. If so,
// stores the element: in its type's class, or converted. Never reads a large constant.
bool match_uniform_scalar(Value x, Scalar *element);
bool match_uniform(Value x, double *element);

// Whether x is uniform and exactly this number.
bool is_uniform(Value x, double number);

// Whether two constants of a formula agree to the digits that exporters write.
bool is_close(double a, double b);

// core * scale + offset
typedef struct Affine {
    Value core;
    double scale;
    double offset;
} Affine;

static inline Affine affine_identity(Value x) {
    return (Affine){x, 1, 0};
}

// If the core adds, subtracts, multiplies or divides by a uniform number and keeps its operand's
// shape, moves that step into the scale and offset.
bool affine_peel(Affine *affine);

// The most steps that any pattern peels in a row.
enum { MAX_PEELED_STEPS = 4 };

// Peels the steps that have one reader: all of them, or only the multiplications and divisions.
Affine peel_private_steps(const Rewriter *r, Value x);
Affine peel_private_scales(const Rewriter *r, Value x);

// Whether x is `op` of some value and a uniform number, in either order.
bool match_with_uniform(Value x, ScalarOp op, Value *other, double *number);
