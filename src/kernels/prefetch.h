// Fetching weights from memory while others are being used.
#pragma once

#include "base/common.h"

// Memory to fetch into the second-level cache while multiplying, `step` bytes for each unit of
// depth.
typedef struct Prefetch {
    const char *next;
    ptrdiff_t step;
} Prefetch;

ALWAYS_INLINE void prefetch_step(Prefetch *prefetch) {
    __builtin_prefetch(prefetch->next, 0, 2);
    prefetch->next += prefetch->step;
}

// Fetches a float, which need not exist, into the first-level cache.
ALWAYS_INLINE void prefetch_near(const float *floats, int64_t index) {
    __builtin_prefetch(floats + index, 0, 3);
}
