// Asks for memory ahead of its use: copies to shared memory, which run while the thread goes on
// from sm_80, and hints to the cache.
#pragma once

#include "cuda/kernels/quads.cuh"

enum { LINE_FLOATS = 32 }; // in a line of the cache

// Harmless at any time, even before await_earlier_kernels().
DEVICE void prefetch(const float *line) {
    asm volatile("prefetch.global.L2 [%0];" ::"l"(line));
}

DEVICE unsigned shared_address(const void *pointer) {
    return (unsigned)__cvta_generic_to_shared(pointer);
}

#if HAS_AMPERE

// Starts copying COUNT floats, 1 or 4, to shared memory, or zeros if they are not `present`.
// `REREAD` keeps them in the multiprocessor's cache too.
template <int COUNT, bool REREAD> DEVICE void fetch(float *to, const float *from, bool present) {
    int size = present ? COUNT * sizeof(float) : 0;
    if (COUNT == QUAD && !REREAD) {
        asm volatile("cp.async.cg.shared.global [%0], [%1], 16, %2;" ::"r"(shared_address(to)),
                     "l"(from), "r"(size)
                     : "memory");
    } else {
        asm volatile("cp.async.ca.shared.global [%0], [%1], %2, %3;" ::"r"(shared_address(to)),
                     "l"(from), "n"(COUNT * sizeof(float)), "r"(size)
                     : "memory");
    }
}

DEVICE void end_fetches() {
    asm volatile("cp.async.commit_group;" ::: "memory");
}

// Waits for this thread's copies, but for the groups that it ended last.
template <int GROUPS_LEFT> DEVICE void await_fetches() {
    asm volatile("cp.async.wait_group %0;" ::"n"(GROUPS_LEFT) : "memory");
}

#else

template <int COUNT, bool REREAD> DEVICE void fetch(float *to, const float *from, bool present) {
    if (COUNT == QUAD) {
        *(float4 *)to = present ? *(const float4 *)from : float4{};
    } else {
        *to = present ? *from : 0;
    }
}

DEVICE void end_fetches() {
}

template <int GROUPS_LEFT> DEVICE void await_fetches() {
}

#endif
