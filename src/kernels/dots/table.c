// The table of one build, and its sums of bytes.
#include "kernels/dots/dot.h"

static void sum_columns(int32_t *strip, int64_t words) {
    Factor ones = unsigned_factor((VecInt)((VecBytes){0} + (1 + UNSIGNED_BIAS)));
    VecInt sums = {0};
    for (int64_t word = 0; word < words; word++) {
        sums = dot_add(sums, ones, signed_factor(vec_load_ints(strip + word * LANES)));
    }
    vec_store_ints(strip + words * LANES, sums);
}

static int32_t sum_row(const uint8_t *row, int64_t count) {
    Factor ones = signed_factor(vec_set_int(EACH_BYTE));
    VecInt sums = {0};
    int64_t i = 0;
    for (; i + (int64_t)sizeof sums <= count; i += sizeof sums) {
        sums = dot_add(sums, unsigned_factor(vec_load_ints(row + i)), ones);
    }
    uint32_t total = 0;
    for (; i < count; i++) {
        total += (uint32_t)(row[i] - UNSIGNED_BIAS);
    }
    for (int lane = 0; lane < LANES; lane++) {
        total += (uint32_t)sums[lane];
    }
    return (int32_t)total;
}

const DotKernels DOT_NAME(dots) = {
    .unsigned_bias = UNSIGNED_BIAS,
    .multiply = DOT_NAME(dot_multiply),
    .multiply_to_bytes = DOT_NAME(dot_multiply_to_bytes),
    .depthwise = DOT_NAME(dot_depthwise),
    .multiply_rounded = DOT_NAME(dot_multiply_rounded),
    .sum_columns = sum_columns,
    .sum_row = sum_row,
};
