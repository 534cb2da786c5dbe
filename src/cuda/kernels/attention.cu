// Attention. In float32 from sm_80 on, attention_parts does the work and attention_f32 joins them.
#include "cuda/kernels/attention_part.cuh"

enum { PART_BLOCKS = 3 }; // on a multiprocessor, which leaves each thread 168 registers

template <class Stored> DEVICE void compute_part(const AttentionArguments &arguments) {
#if HAS_AMPERE
    int number = blockIdx.x * (ATTENTION_THREADS / WARP) + threadIdx.x / WARP;
    if (number >= arguments.part_count) {
        return;
    }
    if (arguments.is_fast) {
        AttentionPart<Stored, true>(arguments, number).compute();
    } else {
        AttentionPart<Stored, false>(arguments, number).compute();
    }
#endif
}

EARLY_KERNEL(attention_parts, AttentionArguments, ATTENTION_THREADS, PART_BLOCKS) {
    compute_part<float>(arguments);
}

// The same for keys and values of 16 bits.
EARLY_KERNEL(attention_half_parts, AttentionArguments, ATTENTION_THREADS, PART_BLOCKS) {
    compute_part<uint16_t>(arguments);
}

// One quad of a query's results, over some of the keys.
struct Part {
    float greatest = -INFINITY;
    float total = 0;
    float4 sums = {};

    __device__ __forceinline__ void join(const Part &other) {
        float raised = fmaxf(greatest, other.greatest);
        float fading = __expf(greatest - softmax_shift(raised));
        float weight = __expf(other.greatest - softmax_shift(raised));
        *this = {raised, total * fading + other.total * weight,
                 sums * four_of(fading) + other.sums * four_of(weight)};
    }
};

enum { CHUNK_QUADS = ATTENTION_COLUMNS / QUAD, QUERY_SPACING = ATTENTION_THREADS / CHUNK_QUADS };

// A thread writes one quad for each of QUERIES, and reads so many SPLITS of them at once. False if
// its sums are not finite.
template <int QUERIES, int SPLITS>
DEVICE bool join_parts(const AttentionArguments &arguments, const Matrix<float> &y,
                       const Attention<float> &block) {
    int64_t query = block.first_query + threadIdx.x / CHUNK_QUADS;
    int64_t column = block.first_column + threadIdx.x % CHUNK_QUADS * QUAD;
    int queries = column < y.columns ? (int)min_i64(y.rows - query, ATTENTION_QUERIES) : 0;
    int splits = arguments.splits.value;
    int line = (int)y.columns + QUAD;
    const float *from = arguments.parts + (block.head * splits * y.rows + query) * line;
    Part joined[QUERIES];
#pragma unroll 1
    for (int first = 0; first < splits; first += SPLITS) {
        Part parts[SPLITS][QUERIES];
#pragma unroll
        for (int split = 0; split < SPLITS; split++, from += y.rows * line) {
#pragma unroll
            for (int i = 0; i < QUERIES; i++) {
                const float *part = from + i * QUERY_SPACING * line;
                if (first + split < splits && i * QUERY_SPACING < queries) {
                    float2 softmax = (const float2 &)part[line - QUAD];
                    parts[split][i].greatest = softmax.x;
                    parts[split][i].total = softmax.y;
                    parts[split][i].sums = (const float4 &)part[column];
                }
            }
        }
#pragma unroll
        for (int i = 0; i < SPLITS * QUERIES; i++) {
            joined[i % QUERIES].join(parts[i / QUERIES][i % QUERIES]);
        }
    }
    float check = 0;
#pragma unroll
    for (int i = 0; i < QUERIES; i++) {
        const Part &part = joined[i];
        float factor = arguments.zeroes_nan && part.total == 0 ? 0 : __fdividef(1, part.total);
        check += part.total + part.sums.x + part.sums.y + part.sums.z + part.sums.w;
        if (i * QUERY_SPACING < queries) {
            store_four(&y(query + i * QUERY_SPACING, column), y.column_stride, arguments.y_is_quad,
                       QUAD, part.sums * four_of(factor));
        }
    }
    return isfinite(check);
}

EARLY_KERNEL(attention_f32, AttentionArguments, ATTENTION_THREADS,
             RESIDENT_THREADS / ATTENTION_THREADS) {
    enum { PARTS_AT_ONCE = 8, OWN_QUERIES = ATTENTION_QUERIES / QUERY_SPACING };
    Attention<float> block = attention_of_block<float>(arguments);
    Matrix<float> y(arguments.y, block.head);
    begin_kernel();
    bool is_done =
        arguments.parts &&
        (y.rows <= QUERY_SPACING
             ? join_parts<1, PARTS_AT_ONCE>(arguments, y, block)
             : join_parts<OWN_QUERIES, PARTS_AT_ONCE / OWN_QUERIES>(arguments, y, block));
    if (!__syncthreads_and(is_done)) {
        block.compute();
    }
}

KERNEL(attention_f64, AttentionArguments, ATTENTION_THREADS) {
    attention_of_block<double>(arguments).compute();
}
