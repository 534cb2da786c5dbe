// Norms and softmaxes of short rows. Alone, such a row is mostly waiting: for its lanes to be
// combined, and for a root or a quotient. So a few go together, with each one's total in a lane.
#pragma once

#include "kernels/groups.h"
#include "kernels/simd_math.h"

// Two totals for each row fill one vector. A longer row needs a compensated sum.
enum { BATCH_ROWS = LANES / 2, LONGEST_SHORT_ROW = 64 * LANES };

#define FOR_EACH_ROW(r) UNROLLED for (int(r) = 0; (r) < BATCH_ROWS; (r)++)

ALWAYS_INLINE bool are_short_rows(const Groups *groups) {
    return !groups->across && groups->segments == 1 && groups->length <= LONGEST_SHORT_ROW &&
           groups->count >= BATCH_ROWS;
}

// The rows from `first` on. The last batch overlaps the one before it, and writes the same again.
typedef struct Batch {
    const float *x;
    float *y;
    int64_t x_stride;
    int64_t y_stride;
    int64_t length;
} Batch;

ALWAYS_INLINE Batch batch_at(const Groups *groups, int64_t first) {
    const GroupOperand *x = &groups->operands[GROUP_X];
    const GroupOperand *y = &groups->operands[GROUP_Y];
    first = min_i64(first, groups->count - BATCH_ROWS);
    return (Batch){x->data + first * x->group_stride, y->data + first * y->group_stride,
                   x->group_stride, y->group_stride, groups->length};
}

// Runs a statement for each vector `k` of a row, which has `lanes` elements. It is compiled twice,
// so that whole vectors need no mask.
#define FOR_EACH_PART(batch, ...)                          \
    do {                                                   \
        int64_t k = 0;                                     \
        for (; k + LANES <= (batch)->length; k += LANES) { \
            const int lanes = LANES;                       \
            __VA_ARGS__                                    \
        }                                                  \
        if (k < (batch)->length) {                         \
            const int lanes = (int)((batch)->length - k);  \
            __VA_ARGS__                                    \
        }                                                  \
    } while (0)

// Lanes past the row's end are `fill`.
ALWAYS_INLINE Vec within_row(Vec v, int lanes, float fill) {
    return lanes == LANES ? v : vec_fill_tail(v, lanes, fill);
}

ALWAYS_INLINE Vec batch_load(const Batch *batch, int row, int64_t k, int lanes) {
    return vec_load_part(batch->x + row * batch->x_stride + k, lanes);
}

ALWAYS_INLINE void batch_store(const Batch *batch, int row, int64_t k, Vec v, int lanes) {
    vec_store_part(batch->y + row * batch->y_stride + k, v, lanes);
}
