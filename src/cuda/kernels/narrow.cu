// Products of floats by weights that stay narrow.
#include "cuda/kernels/epilogue.cuh"
#include "cuda/kernels/halves.cuh"
#include "cuda/quantized_arguments.h"

enum { STEP = BLOCK_SIZE_MULTIPLE, BYTE_BITS = 8, HALF_BITS = 16 };

// The integer that one byte stores.
DEVICE float byte_number(DType dtype, uint32_t byte) {
    int mask = dtype == TALLOW_INT4 || dtype == TALLOW_UINT4 ? NIBBLE_MASK : UINT8_MAX;
    int sign = dtype == TALLOW_INT4 || dtype == TALLOW_INT8 ? (mask + 1) / 2 : 0;
    return (float)((((int)byte & mask) ^ sign) - sign);
}

DEVICE float narrow_element(const NarrowOperand &matrix, int64_t column, int64_t index) {
    int64_t offset =
        column * matrix.strides[0] + (matrix.is_paired ? index >> 1 : index) * matrix.strides[1];
    if (matrix.dtype == TALLOW_FLOAT32) {
        return ((const float *)matrix.data)[offset];
    }
    if (dtype_is_half(matrix.dtype)) {
        return half_to_float(matrix.dtype, ((const uint16_t *)matrix.data)[offset]);
    }
    uint8_t byte = ((const uint8_t *)matrix.data)[offset];
    return byte_number(matrix.dtype, matrix.is_paired ? paired_code(byte, index) : byte);
}

DEVICE float block_scale(const NarrowWeightsArguments &p, int64_t column, int64_t block) {
    return p.scales.data ? narrow_element(p.scales, column, block) : 1;
}

DEVICE float block_zero(const NarrowWeightsArguments &p, int64_t column, int64_t block) {
    return p.zeros.data ? narrow_element(p.zeros, column, block) : (float)p.zero;
}

// A thread takes one step of a column. Neighbouring threads write neighbouring memory.
KERNEL(widen_weights, NarrowWeightsArguments, BLOCK_THREADS) {
    const NarrowWeightsArguments &p = arguments;
    int64_t steps = ceil_div(p.depth, STEP);
    FOR_EACH(index, p.columns * steps) {
        int64_t neighbour = index % p.neighbours;
        int64_t first = index / p.neighbours % steps * STEP;
        int64_t group = index / p.neighbours / steps;
        int64_t column = group * p.neighbours + neighbour;
        float scale = block_scale(p, column, first / p.block_size);
        float zero = block_zero(p, column, first / p.block_size);
        float *to = p.widened + (group * p.depth + first) * p.neighbours + neighbour;
        float w[STEP];
#pragma unroll
        for (int i = 0; i < STEP; i++) {
            w[i] =
                (narrow_element(p.codes, column, min_i64(first + i, p.depth - 1)) - zero) * scale;
        }
        if (p.depth % STEP == 0 && p.neighbours == 1) {
            ((float4 *)to)[0] = make_float4(w[0], w[1], w[2], w[3]);
            ((float4 *)to)[1] = make_float4(w[4], w[5], w[6], w[7]);
            continue;
        }
#pragma unroll
        for (int i = 0; i < STEP; i++) {
            if (first + i < p.depth) {
                to[i * p.neighbours] = w[i];
            }
        }
    }
}

// The codes of one step, each of `BITS` bits, which are read at once.
template <int BITS> struct alignas(BITS *STEP / BYTE_BITS) StepCodes {
    uint32_t words[BITS * STEP / 32];

    __device__ float number(DType dtype, int i) const {
        uint32_t bits = words[i * BITS / 32] >> (i * BITS % 32);
        if (BITS == HALF_BITS) {
            return half_to_float(dtype, (uint16_t)bits);
        }
        return byte_number(dtype, BITS == NIBBLE_BITS ? bits & NIBBLE_MASK : bits);
    }
};

typedef float ColumnSums[NARROW_GEMV_ROWS][NARROW_GEMV_COLUMNS];

template <int BITS>
DEVICE void add_step(const NarrowGemvArguments &p, int64_t first, int step, ColumnSums sums) {
    int block = step;
    take_digit(block, p.block_steps);
    float weights[NARROW_GEMV_COLUMNS][STEP];
    float scales[NARROW_GEMV_COLUMNS];
#pragma unroll
    for (int c = 0; c < NARROW_GEMV_COLUMNS; c++) {
        int64_t column = min_i64(first + c, p.product.columns - 1);
        const char *row = (const char *)p.weights.codes.data +
                          column * p.weights.codes.strides[0] * (BITS == HALF_BITS ? 2 : 1);
        StepCodes<BITS> codes = ((const StepCodes<BITS> *)row)[step];
        float zero = BITS == HALF_BITS ? 0 : block_zero(p.weights, column, block);
        scales[c] = BITS == HALF_BITS ? 1 : block_scale(p.weights, column, block);
#pragma unroll
        for (int i = 0; i < STEP; i++) {
            weights[c][i] = codes.number(p.weights.codes.dtype, i) - zero;
        }
    }
#pragma unroll
    for (int row = 0; row < NARROW_GEMV_ROWS; row++) {
        if (row < p.product.rows) {
            const float *input = (const float *)p.product.a.data +
                                 row * p.product.window.input_strides[AXIS_X] + step * STEP;
            float4 low = load_four(input, 1, p.product.a_is_quad, QUAD);
            float4 high = load_four(input + QUAD, 1, p.product.a_is_quad, QUAD);
#pragma unroll
            for (int c = 0; c < NARROW_GEMV_COLUMNS; c++) {
                const float *w = weights[c];
                sums[row][c] +=
                    scales[c] * (low.x * w[0] + low.y * w[1] + low.z * w[2] + low.w * w[3] +
                                 high.x * w[4] + high.y * w[5] + high.z * w[6] + high.w * w[7]);
            }
        }
    }
}

template <int BITS>
DEVICE void add_steps(const NarrowGemvArguments &p, int64_t first, ColumnSums sums) {
#pragma unroll 2
    for (int step = threadIdx.x % WARP; step < (int)p.product.depth / STEP; step += WARP) {
        add_step<BITS>(p, first, step, sums);
    }
}

// At most NARROW_GEMV_ROWS rows, which is all reading weights: a warp to each few columns.
KERNEL(narrow_gemv, NarrowGemvArguments, BLOCK_THREADS) {
    const NarrowGemvArguments &p = arguments;
    int lane = threadIdx.x % WARP;
    FOR_EACH(index, ceil_div(p.product.columns, NARROW_GEMV_COLUMNS) * WARP) {
        int64_t first = index / WARP * NARROW_GEMV_COLUMNS;
        ColumnSums sums = {};
        if (p.weights.codes.is_paired) {
            add_steps<NIBBLE_BITS>(p, first, sums);
        } else if (dtype_is_half(p.weights.codes.dtype)) {
            add_steps<HALF_BITS>(p, first, sums);
        } else {
            add_steps<BYTE_BITS>(p, first, sums);
        }
        float mine = 0;
#pragma unroll
        for (int i = 0; i < NARROW_GEMV_ROWS * NARROW_GEMV_COLUMNS; i++) {
            if (i / NARROW_GEMV_COLUMNS < p.product.rows) {
                float total =
                    warp_total(SCALAR_ADD, sums[i / NARROW_GEMV_COLUMNS][i % NARROW_GEMV_COLUMNS]);
                mine = i == lane ? total : mine;
            }
        }
        int row = lane / NARROW_GEMV_COLUMNS;
        int64_t column = first + lane % NARROW_GEMV_COLUMNS;
        if (row < p.product.rows && column < p.product.columns) {
            finish(p.product, {0, row, column}, mine);
        }
    }
}
