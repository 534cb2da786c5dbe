// Kernels that leave out, if asked to, a wait that sm_90 needs.

extern "C" __global__ void add_one_early(int *cell, int waits) {
    if (waits) {
        asm volatile("griddepcontrol.wait;" ::: "memory");
    }
    *cell += 1;
}

// Each block of a cluster of two reads the other's number.
extern "C" __global__ void swap_blocks(float *numbers, int waits_before, int waits_after) {
    __shared__ float4 own;
    own = make_float4(numbers[blockIdx.y], 0, 0, 0);
    auto meet = [] {
        asm volatile("barrier.cluster.arrive.aligned;" ::: "memory");
        asm volatile("barrier.cluster.wait.aligned;" ::: "memory");
    };
    if (waits_before) {
        meet();
    }
    unsigned address = (unsigned)__cvta_generic_to_shared(&own);
    asm("mapa.shared::cluster.u32 %0, %0, %1;" : "+r"(address) : "r"(blockIdx.y ^ 1));
    float4 other;
    asm volatile("ld.shared::cluster.v4.f32 {%0, %1, %2, %3}, [%4];"
                 : "=f"(other.x), "=f"(other.y), "=f"(other.z), "=f"(other.w)
                 : "r"(address)
                 : "memory");
    numbers[blockIdx.y] = other.x;
    if (waits_after) {
        meet();
    }
}
