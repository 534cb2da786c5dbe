// Loops that a lowering writes itself, which run a known number of turns.
//
//     Repeat loop = repeat_begin(ir, turns, operands, count, carried_count);
//     ... build one turn from loop.turn and loop.inputs, and from no other value ...
//     Value *outputs = repeat_end(ir, &loop, results, result_count);
#pragma once

#include "lower/ops/body.h"

typedef struct Repeat {
    Value turn;    // an int64 scalar, from 0
    Value *inputs; // the operands as the body sees them; NULL where an operand is
    Sym turns;
    int carried_count;
    int sym_count;         // before the body
    Operands operands;     // of the node
    const Shape *declared; // the caller may set this attribute of the node
} Repeat;

// So many turns, if there are any items to work on. An empty tensor's other axes may be vast.
static inline Sym unless_none(Ir *ir, Sym turns, Sym items) {
    return sym_mul(turns, sym_min(items, ir_int(ir, 1)));
}

// Starts the body. The first `carried_count` operands are initial values that each turn replaces;
// the others stay as they are, and may be NULL.
Repeat repeat_begin(Ir *ir, Sym turns, const Value *operands, int count, int carried_count);

// Ends the body. The results are the next carried values, which keep their types and shapes, and
// then values to stack. Gives the last of the former and the stacks, with an element for each turn.
// The caller says what type a carried object ends with.
Value *repeat_end(Ir *ir, Repeat *loop, const Value *results, int count);

// The part of input `index` that belongs to this turn, which counts along its first axis.
Value repeat_element(Ir *ir, const Repeat *loop, int index);
