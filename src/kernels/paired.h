// Matrix products past the peak of the multipliers, for processors whose adders work beside them.
//
// Winograd's identity for inner products trades one multiplication in two for two additions:
//     a0 b0 + a1 b1 = (a0 + b1) (a1 + b0) - a0 a1 - b0 b1
// The last two terms belong to a row and to a column alone, so they are summed once. The depth is
// taken in steps of some pairs and one plain term, which keeps both kinds of unit busy.
//
// Its error is of float32's usual order, relative to the norms of the row and the column, only if
// those are alike. So rows are scaled to the weights by a power of two as they are packed.
// Those norms bound a plain sum's error too, unless a large input meets only faint weights. So
// weights with a pattern of faint ones, as in a bank of filters, are never paired.
#pragma once

#include "kernels/isa.h"

// With few registers, loads are the limit, and plain terms need more of them.
enum { STEP_PAIRS = REGISTERS >= 32 ? 1 : 2, STEP_TERMS = 2 * STEP_PAIRS + 1 };

// A packed row. Its size is a constant, so that a tile needs one pointer, and an odd number of
// cache lines, so that rows fall in different sets.
typedef struct PackedRow {
    float terms[PAIRED_MOST_TERMS];
    _Alignas(CACHE_LINE) float own; // the sum of its pairs' products
    float factor;                   // the inverse of its scale
} PackedRow;
