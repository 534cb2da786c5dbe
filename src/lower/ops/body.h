// Closed bodies, for IF and LOOP nodes: what a body uses from outside comes in through its inputs.
#pragma once

#include "lower/driver.h"

typedef LIST(Value) Operands;

// Appends the values that the node's bodies take as inputs. Constants are not among them.
// False if any value that they use is unknown.
bool append_captures(Lowering *l, Operands *operands);

// A scope for the body being built, with the node's captures bound. This adds the body's last
// inputs, one for each that append_captures() appends.
Scope *open_body(Lowering *l);

// Whether a body takes exactly `inputs`, besides any that have initializers, and gives at least
// `outputs`. If not, that is a fault.
bool expect_body_arity(Lowering *l, const OnnxGraph *body, int inputs, int outputs);

// The fixed sizes that a body declares for each of its outputs. The others are NULL.
const Shape *declared_output_shapes(Ir *ir, const OnnxGraph *body);

// Whether a size holds outside the bodies begun when there were `sym_count` Syms.
bool is_outer_size(Sym size, int sym_count);
