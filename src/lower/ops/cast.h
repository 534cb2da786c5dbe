// Casts that quantizing shares with the Cast operator.
#pragma once

#include "lower/lowering.h"

// x within the finite range of `dtype`, which x's own type must cover. NaN stays.
Value clamped_to_type(Ir *ir, Value x, DType dtype);

// x in another type. With `saturates`, what a float8 type cannot hold becomes its nearest number.
Value cast_number(Ir *ir, Value x, DType dtype, bool saturates);

// The attribute "saturate", which is true in the opsets that lack it.
bool saturate_attribute(Lowering *l);
