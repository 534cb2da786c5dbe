// The fixed-point kernels as each instruction set's build names them, and what they share.
#pragma once

#include "kernels/fixed/fixed.h"
#include "kernels/fixed/shorts.h"
#include "kernels/isa.h"

FixedWeighKernel ISA_NAME(fixed_weigh);
FixedTotalsKernel ISA_NAME(fixed_totals);
FixedStripKernel ISA_NAME(fixed_round_strip);
FixedWidenKernel ISA_NAME(fixed_widen);
FixedRoundKernel ISA_NAME(fixed_round_rows);
FixedInputKernel ISA_NAME(fixed_round_input);
FixedMultiplyKernel ISA_NAME(fixed_multiply);
FixedScalePointsKernel ISA_NAME(fixed_scale_points);
FixedRoundPointsKernel ISA_NAME(fixed_round_points);
FixedHeadSize ISA_NAME(fixed_head_size);
FixedRoundHeadKernel ISA_NAME(fixed_round_head);
FixedAttendKernel ISA_NAME(fixed_attend);

// Only with 32 registers does a tile have room to pair its terms.
enum { CAN_PAIR = REGISTERS >= 32, FIXED_TILE_ROWS = CAN_PAIR ? 8 : 6 };

// What a segment must be divided by, given its sum of squares and its greatest magnitude. The norm
// leaves room under the root of 2^31 for rounding, and a row's term plus a column's fits 16 bits.
ALWAYS_INLINE Vec fixed_factor(Vec squares, Vec greatest) {
    const float norm = 46300;
    const float limit = 16380;
    return vec_max(vec_sqrt(squares) * (1 / norm), greatest * (1 / limit));
}
