// Hopper's clusters: blocks that run at the same time and can read each other's shared memory. A
// block that was launched without one, or on another GPU, is a cluster of its own.
#pragma once

#include "cuda/kernels/fetch.cuh"

#if IS_HOPPER

// A barrier for all the cluster's threads, which orders shared memory. A fence for that alone is
// quicker, where the toolkit has one.
DEVICE void sync_cluster() {
#if __CUDACC_VER_MAJOR__ >= 13
    asm volatile("fence.release.sync_restrict::shared::cta.cluster;" ::: "memory");
    asm volatile("barrier.cluster.arrive.relaxed.aligned;" ::: "memory");
#else
    asm volatile("barrier.cluster.arrive.aligned;" ::: "memory");
#endif
    asm volatile("barrier.cluster.wait.aligned;" ::: "memory");
}

// A block must not end while another reads its memory. This does not wait for writes to arrive.
DEVICE void leave_cluster() {
    asm volatile("barrier.cluster.arrive.relaxed.aligned;" ::: "memory");
    asm volatile("barrier.cluster.wait.aligned;" ::: "memory");
}

// Reads what another block has at the same place.
DEVICE float4 read_from_block(int block, const float4 &own) {
    unsigned address;
    asm("mapa.shared::cluster.u32 %0, %1, %2;"
        : "=r"(address)
        : "r"(shared_address(&own)), "r"(block));
    float4 x;
    asm volatile("ld.shared::cluster.v4.f32 {%0, %1, %2, %3}, [%4];"
                 : "=f"(x.x), "=f"(x.y), "=f"(x.z), "=f"(x.w)
                 : "r"(address));
    return x;
}

#else

DEVICE void sync_cluster() {
    __syncthreads();
}

DEVICE void leave_cluster() {
}

#endif
