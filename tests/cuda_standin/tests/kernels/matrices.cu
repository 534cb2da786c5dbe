// Tensor-core kernels, with fragments laid out as the PTX ISA's formulas give them.

#define MMA(shape, type, d, a, b)                                                  \
    asm volatile("mma.sync.aligned." shape ".row.col.f32." type "." type ".f32 "   \
                 "{%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};" \
                 : "+f"(d[0]), "+f"(d[1]), "+f"(d[2]), "+f"(d[3])                  \
                 : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "r"(b[0]), "r"(b[1]))

constexpr int TILE = 64;
constexpr int DEPTH = 16;

__device__ unsigned shared_address(const void *pointer) {
    return (unsigned)__cvta_generic_to_shared(pointer);
}

__device__ void store_fragment(float *corner, int stride, const float (&sums)[4]) {
    int lane = threadIdx.x % 32;
    for (int i = 0; i < 4; i++) {
        corner[(lane / 4 + i / 2 * 8) * stride + lane % 4 * 2 + i % 2] = sums[i];
    }
}

// Starts to copy TILE rows of DEPTH floats. Those past a row's end become zeros.
__device__ void fetch(float (*tile)[DEPTH], const float *rows, int k, int start) {
    for (int i = threadIdx.x; i < TILE * DEPTH / 4; i += 128) {
        int row = i / (DEPTH / 4);
        int column = i % (DEPTH / 4) * 4;
        asm volatile("cp.async.cg.shared.global [%0], [%1], 16, %2;" ::"r"(
                         shared_address(&tile[row][column])),
                     "l"(rows + row * k + start + column), "r"(start + column < k ? 16 : 0));
    }
}

// The part of a float that TF32 keeps, or what that leaves.
__device__ unsigned split(float value, bool low) {
    unsigned high;
    asm("cvt.rna.tf32.f32 %0, %1;" : "=r"(high) : "f"(value));
    return low ? __float_as_uint(value - __uint_as_float(high)) : high;
}

// C = A times B transposed, by four warps. One pass feeds the floats to the tensor cores as they
// are; three split them. LAG is how many groups of copies it leaves in flight: 2 is a fault.
template <int PASSES, int LAG>
__device__ void multiply(const float *a, const float *b, float *c, int n, int k) {
    __shared__ __align__(16) float tiles[2][2][TILE][DEPTH];
    int group = threadIdx.x % 32 / 4;
    int member = threadIdx.x % 4;
    int top = threadIdx.x / 64 * 32;
    int left = threadIdx.x / 32 % 2 * 32;
    float sums[2][4][4] = {};
    for (int step = -1; step * DEPTH < k; step++) {
        fetch(tiles[(step + 1) & 1][0], a + blockIdx.y * TILE * k, k, (step + 1) * DEPTH);
        fetch(tiles[(step + 1) & 1][1], b + blockIdx.x * TILE * k, k, (step + 1) * DEPTH);
        asm volatile("cp.async.commit_group; cp.async.wait_group %0;" ::"n"(LAG) : "memory");
        __syncthreads();
        for (int inner = member; step >= 0 && inner < DEPTH; inner += 8) {
#pragma unroll
            for (int pass = 0; pass < PASSES; pass++) {
                unsigned rows[2][4];
                unsigned columns[4][2];
#pragma unroll
                for (int i = 0; i < 8; i++) {
                    float x = tiles[step & 1][0][top + i / 4 * 16 + i % 2 * 8 + group]
                                   [inner + i % 4 / 2 * 4];
                    float y = tiles[step & 1][1][left + i / 2 * 8 + group][inner + i % 2 * 4];
                    rows[i / 4][i % 4] = PASSES == 1 ? __float_as_uint(x) : split(x, pass == 0);
                    columns[i / 2][i % 2] = PASSES == 1 ? __float_as_uint(y) : split(y, pass == 1);
                }
#pragma unroll
                for (int i = 0; i < 8; i++) {
                    MMA("m16n8k8", "tf32", sums[i / 4][i % 4], rows[i / 4], columns[i % 4]);
                }
            }
        }
        __syncthreads();
    }
    c += (blockIdx.y * TILE + top) * n + blockIdx.x * TILE + left;
#pragma unroll
    for (int i = 0; i < 8; i++) {
        store_fragment(c + i / 4 * 16 * n + i % 4 * 8, n, sums[i / 4][i % 4]);
    }
}

extern "C" __global__ void tf32(const float *a, const float *b, float *c, int n, int k) {
    multiply<1, 1>(a, b, c, n, k);
}

extern "C" __global__ void tf32_split(const float *a, const float *b, float *c, int n, int k) {
    multiply<3, 1>(a, b, c, n, k);
}

extern "C" __global__ void tf32_too_soon(const float *a, const float *b, float *c, int n, int k) {
    multiply<1, 2>(a, b, c, n, k);
}

// C[16, 8] = A[16, 16] times B[16, 8], all by rows.
extern "C" __global__ void halves(const uint4 *a, const uint4 *b, float *c, int is_brain_float) {
    __shared__ uint4 left[16][2];
    __shared__ uint4 right[16];
    int lane = threadIdx.x;
    left[lane / 2][lane % 2] = a[lane];
    if (lane < 16) {
        right[lane] = b[lane];
    }
    __syncwarp();
    unsigned rows[4];
    unsigned columns[2];
    asm volatile("ldmatrix.sync.aligned.m8n8.x4.shared.b16 {%0, %1, %2, %3}, [%4];"
                 : "=r"(rows[0]), "=r"(rows[1]), "=r"(rows[2]), "=r"(rows[3])
                 : "r"(shared_address(&left[lane % 16][lane / 16])));
    asm volatile("ldmatrix.sync.aligned.x2.trans.m8n8.shared.b16 {%0, %1}, [%2];"
                 : "=r"(columns[0]), "=r"(columns[1])
                 : "r"(shared_address(&right[lane % 16])));
    float sums[4] = {};
    if (is_brain_float) {
        MMA("m16n8k16", "bf16", sums, rows, columns);
    } else {
        MMA("m16n8k16", "f16", sums, rows, columns);
    }
    store_fragment(c, 8, sums);
}

// C = A times B transposed, 16 by 8 by 32, for unsigned bytes by signed ones.
extern "C" __global__ void bytes(const unsigned *a, const unsigned *b, int *c) {
    const int words = 8; // in a row
    int at = threadIdx.x / 4 * words + threadIdx.x % 4;
    int sums[4] = {};
    asm volatile("mma.sync.aligned.m16n8k32.row.col.s32.u8.s8.s32 {%0, %1, %2, %3},"
                 " {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};"
                 : "+r"(sums[0]), "+r"(sums[1]), "+r"(sums[2]), "+r"(sums[3])
                 : "r"(a[at]), "r"(a[at + 8 * words]), "r"(a[at + 4]), "r"(a[at + 8 * words + 4]),
                   "r"(b[at]), "r"(b[at + 4]));
    for (int i = 0; i < 4; i++) {
        c[(threadIdx.x / 4 + i / 2 * 8) * 8 + threadIdx.x % 4 * 2 + i % 2] = sums[i];
    }
}
