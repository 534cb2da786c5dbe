// Float32 products on tensor cores.
//
// Tensor cores multiply TF32: they read a float's first 11 significant bits. So each number is
// split in a high part of that width and the low rest, and three products are made of the four.
// That leaves a sum with a relative error of about 2e-7. The fast precision makes only one.
//
// Splitting an infinity makes a NaN, so callers compute again whatever is not finite. Tensor cores
// also round toward zero as they add, so callers start their sums afresh every few instructions.
#pragma once

#include "cuda/kernels/fetch.cuh"

// The shape of one warp's instruction.
enum { MMA_ROWS = 16, MMA_COLUMNS = 8, MMA_DEPTH = 8 };

// Which of its rows and columns a thread's sum number `e`, of four, is.
DEVICE int sum_row(int e) {
    return threadIdx.x % WARP / 4 + e / 2 * 8;
}

DEVICE int sum_column(int e) {
    return threadIdx.x % 4 * 2 + e % 2;
}

// The compiler may move no use or change of the number across this.
DEVICE void settle(float &x) {
    asm volatile("" : "+f"(x));
}

#if HAS_AMPERE

DEVICE unsigned rounded_to_tf32(float x) {
    unsigned rounded;
#if IS_HOPPER
    asm("cvt.rn.tf32.f32 %0, %1;"
        : "=r"(rounded)
        : "f"(x)); // one instruction, where rna takes four
#else
    asm("cvt.rna.tf32.f32 %0, %1;" : "=r"(rounded) : "f"(x));
#endif
    return rounded;
}

// One thread's share of 16 x 8 elements of the left operand.
struct LeftFragment {
    unsigned high[4];
    unsigned low[4];
};

// Rows g and g + 8 of one column, and then of the column four further.
DEVICE LeftFragment split_left(float first, float second, float third, float fourth) {
    const float elements[] = {first, second, third, fourth};
    LeftFragment fragment;
#pragma unroll
    for (int i = 0; i < 4; i++) {
        fragment.high[i] = rounded_to_tf32(elements[i]);
        fragment.low[i] = __float_as_uint(elements[i] - __uint_as_float(fragment.high[i]));
    }
    return fragment;
}

// An element of the right operand serves as its own high part. Its companion is the low part, or in
// the fast precision the number that tensor cores read as the nearest to it.
DEVICE unsigned companion_of(float x, bool is_fast) {
    const unsigned read_bits = 0xffffe000;
    return __float_as_uint(
        fmaf(x, is_fast ? 2 : 1, -__uint_as_float(__float_as_uint(x) & read_bits)));
}

// Reads four blocks of 8 x 4 words from shared memory. Each thread gives the address of one row.
DEVICE void load_blocks(unsigned *words, const float *row) {
    asm volatile("ldmatrix.sync.aligned.m8n8.x4.shared.b16 {%0, %1, %2, %3}, [%4];"
                 : "=r"(words[0]), "=r"(words[1]), "=r"(words[2]), "=r"(words[3])
                 : "r"(shared_address(row))
                 : "memory");
}

DEVICE void add_products(float *sums, const unsigned *a, const unsigned *b) {
    asm volatile("mma.sync.aligned.m16n8k8.row.col.f32.tf32.tf32.f32 "
                 "{%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};"
                 : "+f"(sums[0]), "+f"(sums[1]), "+f"(sums[2]), "+f"(sums[3])
                 : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "r"(b[0]), "r"(b[1]));
}

#endif
