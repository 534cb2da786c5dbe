// Hopper's matrix instructions, which four warps issue together and which run while they go on.
// The left operand and the sums are in registers, laid out as for a warp's own instructions. The
// right operand is read from shared memory, in the layout of slice.cuh.
#pragma once

#include "cuda/kernels/tensor_cores.cuh"
#include "cuda/product_arguments.h"

// Shows this thread's writes to shared memory to the matrix instructions after the next barrier.
DEVICE void publish_to_warpgroups() {
#if IS_HOPPER
    asm volatile("fence.proxy.async.shared::cta;" ::: "memory");
#endif
}

#if IS_HOPPER

// Names one instruction's part of lines of 128 bytes whose quads are swizzled, in groups of eight
// that follow each other.
DEVICE uint64_t describe_lines(const float *first, int step) {
    const int unit = 16;
    const uint64_t group_stride = (uint64_t)(SWIZZLE_BYTES / unit) << 32;
    const uint64_t swizzle_128_bytes = 1ULL << 62;
    const unsigned address_bits = 0x3ffff;
    unsigned start = (shared_address(first) & address_bits) / unit + step * MMA_DEPTH / QUAD;
    return start | group_stride | swizzle_128_bytes;
}

// Orders what was done to the registers before the instructions that follow.
DEVICE void warpgroup_fence() {
    asm volatile("wgmma.fence.sync.aligned;" ::: "memory");
}

DEVICE void warpgroup_commit() {
    asm volatile("wgmma.commit_group.sync.aligned;" ::: "memory");
}

template <int COUNT> DEVICE void warpgroup_await(float (&sums)[COUNT]) {
    asm volatile("wgmma.wait_group.sync.aligned 0;" ::: "memory");
    // The compiler cannot see that the sums change during the wait.
#pragma unroll
    for (int i = 0; i < COUNT; i++) {
        settle(sums[i]);
    }
}

// Inline assembly has no arrays, so each width spells out its operands.
#define SUMS_4(i) "+f"(sums[i]), "+f"(sums[i + 1]), "+f"(sums[i + 2]), "+f"(sums[i + 3])
#define SUMS_16(i) SUMS_4(i), SUMS_4(i + 4), SUMS_4(i + 8), SUMS_4(i + 12)
#define OPERANDS_32 SUMS_16(0)
#define OPERANDS_64 OPERANDS_32, SUMS_16(16)
#define OPERANDS_96 OPERANDS_64, SUMS_16(32)
#define OPERANDS_128 OPERANDS_96, SUMS_16(48)
#define NAMES_32 "%0,%1,%2,%3,%4,%5,%6,%7,%8,%9,%10,%11,%12,%13,%14,%15"
#define NAMES_64 NAMES_32 ",%16,%17,%18,%19,%20,%21,%22,%23,%24,%25,%26,%27,%28,%29,%30,%31"
#define NAMES_96 NAMES_64 ",%32,%33,%34,%35,%36,%37,%38,%39,%40,%41,%42,%43,%44,%45,%46,%47"
#define NAMES_128 NAMES_96 ",%48,%49,%50,%51,%52,%53,%54,%55,%56,%57,%58,%59,%60,%61,%62,%63"
#define INPUTS_32 "{%16,%17,%18,%19}, %20, %21"
#define INPUTS_64 "{%32,%33,%34,%35}, %36, %37"
#define INPUTS_96 "{%48,%49,%50,%51}, %52, %53"
#define INPUTS_128 "{%64,%65,%66,%67}, %68, %69"

// Starts one product of 64 rows, which replaces the sums unless it ADDS.
#define DEFINE_WARPGROUP_PRODUCT(columns)                                                   \
    template <bool ADDS>                                                                    \
    DEVICE void start_product(float(&sums)[columns / 2], const unsigned *a, uint64_t b) {   \
        asm volatile("wgmma.mma_async.sync.aligned.m64n" #columns                           \
                     "k8.f32.tf32.tf32 {" NAMES_##columns "}, " INPUTS_##columns ", 1, 1;"  \
                     : OPERANDS_##columns                                                   \
                     : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "l"(b), "n"((int)ADDS)); \
    }
DEFINE_WARPGROUP_PRODUCT(32)
DEFINE_WARPGROUP_PRODUCT(64)
DEFINE_WARPGROUP_PRODUCT(96)
DEFINE_WARPGROUP_PRODUCT(128)

#endif
