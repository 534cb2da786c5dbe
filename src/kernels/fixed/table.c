#include "kernels/fixed/isa.h"

const FixedKernels ISA_NAME(fixed_kernels) = {
    .tile_rows = FIXED_TILE_ROWS,
    .can_pair = CAN_PAIR,
    .weigh = ISA_NAME(fixed_weigh),
    .totals = ISA_NAME(fixed_totals),
    .round_strip = ISA_NAME(fixed_round_strip),
    .widen = ISA_NAME(fixed_widen),
    .round_input = ISA_NAME(fixed_round_input),
    .round_rows = ISA_NAME(fixed_round_rows),
    .multiply = ISA_NAME(fixed_multiply),
    .scale_points = ISA_NAME(fixed_scale_points),
    .round_points = ISA_NAME(fixed_round_points),
    .head_size = ISA_NAME(fixed_head_size),
    .round_head = ISA_NAME(fixed_round_head),
    .attend = ISA_NAME(fixed_attend),
};
