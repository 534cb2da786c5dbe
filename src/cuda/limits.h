// What launches need to know of a GPU, and of the code that its driver has chosen for it.
#pragma once

#include <stdbool.h>

typedef struct GpuLimits {
    int multiprocessors;
    int shared_bytes; // the most for one block
    // As HAS_AMPERE and IS_HOPPER are in the kernels.
    bool has_ampere;
    bool is_hopper;
} GpuLimits;
