// Attention on tensor cores. A warp takes 16 queries of one head through a stretch of the keys, for
// one chunk of the values' columns, and leaves its sums with the softmax's maximum and total.
//
// The order of a sum's terms and of the columns is free, so it is chosen to let each thread read
// its fragments straight from memory as quads, and to let the scores serve as the next left operand
// where they lie. Warps of one block share keys and values through the cache.
#pragma once

#include "cuda/kernels/attention_plain.cuh"
#include "cuda/kernels/tensor_cores.cuh"

#if HAS_AMPERE

// Keys and values are stored as float, or as the bits of a 16-bit float.
template <class Stored, bool IS_FAST> struct AttentionPart {
    enum {
        KEY_STEPS = ATTENTION_KEYS / MMA_COLUMNS,
        DEPTH_AT_ONCE = 2 * MMA_DEPTH,
        GROUP_COLUMNS = QUAD * MMA_COLUMNS,
        GROUPS = ATTENTION_COLUMNS / GROUP_COLUMNS,
    };

    // [j][e] is a thread's sum `e` of keys 8 * j onward, or of element j of each quad of columns.
    typedef float Sums[4][4];

    const AttentionArguments &arguments;
    int line;   // the query, key or quad of columns that this thread reads, of eight
    int member; // of the four threads that share that
    int first_query;
    int first_column;
    int stretch; // of the keys, counted over all heads
    const float *q[2];
    const float *mask[2];
    const Stored *k;
    const Stored *v;
    int first_key;
    int end_key;
    float greatest[2];
    float totals[2]; // this thread's share
    Sums sums[GROUPS];

    DEVICE int size(const Array &array, int from_last) {
        return (int)array.sizes[array.rank - 1 - from_last];
    }

    DEVICE int stride(const Array &array, int from_last) {
        return (int)array.strides[array.rank - 1 - from_last];
    }

    template <class T = float> DEVICE const T *matrix(const Array &array, int head) {
        return (const T *)array.data + offset_along(array, 0, array.rank - 2, head);
    }

    __device__ __forceinline__ AttentionPart(const AttentionArguments &given, int number)
        : arguments(given), line(threadIdx.x % WARP / 4),
          member(threadIdx.x % 4), greatest{-INFINITY, -INFINITY}, totals{}, sums{} {
        int queries = size(arguments.y, 1);
        first_query = take_digit(number, arguments.query_groups) * MMA_ROWS;
        first_column = take_digit(number, arguments.chunks) * ATTENTION_COLUMNS;
        stretch = number;
        first_key = take_digit(number, arguments.splits) * arguments.split_keys;
        end_key = min(first_key + arguments.split_keys, size(arguments.k, 1));
        k = matrix<Stored>(arguments.k, number) + member * QUAD;
        v = matrix<Stored>(arguments.v, number) + first_column + line * QUAD;
        const float *all_queries = matrix(arguments.q, number) + member * QUAD;
        const float *whole_mask = arguments.mask.data ? matrix(arguments.mask, number) : nullptr;
#pragma unroll
        for (int i = 0; i < 2; i++) {
            int64_t query = min(first_query + sum_row(2 * i), queries - 1);
            q[i] = all_queries + query * stride(arguments.q, 1);
            mask[i] = whole_mask ? whole_mask + query * stride(arguments.mask, 1) : nullptr;
        }
    }

    DEVICE float4 load(const float *from, bool present) {
        return present ? *(const float4 *)from : float4{};
    }

    __device__ __forceinline__ float4 load(const uint16_t *from, bool present) const {
        return halves_to_floats(arguments.k.dtype, present ? *(const uint2 *)from : uint2{});
    }

    DEVICE void multiply(float *sums, const LeftFragment &left, float first, float second) {
        const unsigned high[] = {__float_as_uint(first), __float_as_uint(second)};
        const unsigned companions[] = {companion_of(first, IS_FAST), companion_of(second, IS_FAST)};
        add_products(sums, left.high, companions);
        if (!IS_FAST) {
            add_products(sums, left.low, high);
            add_products(sums, left.high, high);
        }
    }

    // Keys past the end repeat the last one, and get no weight.
    __device__ __forceinline__ void find_scores(int key, Sums &scores) const {
        int depth = size(arguments.q, 0);
        const Stored *keys[KEY_STEPS];
#pragma unroll
        for (int j = 0; j < KEY_STEPS; j++) {
            keys[j] = k + min(key + j * MMA_COLUMNS + line, end_key - 1) * stride(arguments.k, 1);
        }
#pragma unroll 1
        for (int first = 0; first < depth; first += 2 * DEPTH_AT_ONCE) {
            float4 rows[2][2];
            float4 columns[2][KEY_STEPS];
#pragma unroll
            for (int half = 0; half < 2; half++) {
                int d = first + half * DEPTH_AT_ONCE;
                bool present = d + member * QUAD < depth;
                rows[half][0] = load(q[0] + d, present);
                rows[half][1] = load(q[1] + d, present);
#pragma unroll
                for (int j = 0; j < KEY_STEPS; j++) {
                    columns[half][j] = load(keys[j] + d, present);
                }
            }
#pragma unroll
            for (int half = 0; half < 2; half++) {
                const float4 *row = rows[half];
                LeftFragment front = split_left(row[0].x, row[1].x, row[0].y, row[1].y);
                LeftFragment back = split_left(row[0].z, row[1].z, row[0].w, row[1].w);
#pragma unroll
                for (int j = 0; j < KEY_STEPS; j++) {
                    multiply(scores[j], front, columns[half][j].x, columns[half][j].y);
                    multiply(scores[j], back, columns[half][j].z, columns[half][j].w);
                }
            }
        }
    }

    __device__ __forceinline__ void read_mask(int key, Sums &biases) const {
#pragma unroll
        for (int j = 0; j < KEY_STEPS; j++) {
#pragma unroll
            for (int e = 0; e < 4; e++) {
                int own = key + j * MMA_COLUMNS + sum_column(e);
                biases[j][e] = own >= end_key ? -INFINITY
                               : mask[0]      ? mask[e / 2][own * stride(arguments.mask, 0)]
                                              : 0;
            }
        }
    }

    // Turns the scores into weights. Returns what the earlier ones must be multiplied by.
    __device__ __forceinline__ float weigh(int row, Sums &scores, const Sums &biases) {
        float raised = greatest[row];
#pragma unroll
        for (int i = 0; i < 2 * KEY_STEPS; i++) {
            float &score = scores[i / 2][2 * row + i % 2];
            score = masked_score(arguments, score, biases[i / 2][2 * row + i % 2]);
            raised = fmaxf(raised, score);
        }
        raised = fmaxf(raised, __shfl_xor_sync(WHOLE_WARP, raised, 1));
        raised = fmaxf(raised, __shfl_xor_sync(WHOLE_WARP, raised, 2));
        float shift = softmax_shift(raised);
        float fading = __expf(greatest[row] - shift);
        float total = 0;
#pragma unroll
        for (int i = 0; i < 2 * KEY_STEPS; i++) {
            float &score = scores[i / 2][2 * row + i % 2];
            score = __expf(score - shift);
            total += score;
        }
        greatest[row] = raised;
        totals[row] = totals[row] * fading + total;
        return fading;
    }

    __device__ __forceinline__ bool has_group(int group) const {
        return first_column + group * GROUP_COLUMNS < size(arguments.v, 0);
    }

    __device__ __forceinline__ void add_values(int key, const Sums &weights, const float *fadings) {
#pragma unroll
        for (int group = 0; group < GROUPS && has_group(group); group++) {
            int column = group * GROUP_COLUMNS;
            bool present = first_column + column + line * QUAD < size(arguments.v, 0);
            float4 values[KEY_STEPS][2];
#pragma unroll
            for (int i = 0; i < 2 * KEY_STEPS; i++) {
                int own = min(key + i / 2 * MMA_COLUMNS + sum_column(i), end_key - 1);
                values[i / 2][i % 2] = load(v + own * stride(arguments.v, 1) + column, present);
            }
            Sums added = {};
#pragma unroll
            for (int j = 0; j < KEY_STEPS; j++) {
                const float *weight = weights[j];
                LeftFragment left = split_left(weight[0], weight[2], weight[1], weight[3]);
                multiply(added[0], left, values[j][0].x, values[j][1].x);
                multiply(added[1], left, values[j][0].y, values[j][1].y);
                multiply(added[2], left, values[j][0].z, values[j][1].z);
                multiply(added[3], left, values[j][0].w, values[j][1].w);
            }
#pragma unroll
            for (int i = 0; i < QUAD * 4; i++) {
                float &sum = sums[group][i / 4][i % 4];
                sum = sum * fadings[i % 4 / 2] + added[i / 4][i % 4];
            }
        }
    }

    __device__ __forceinline__ void write_part() const {
        int width = size(arguments.v, 0);
#pragma unroll
        for (int row = 0; row < 2; row++) {
            float total = totals[row] + __shfl_xor_sync(WHOLE_WARP, totals[row], 1);
            total += __shfl_xor_sync(WHOLE_WARP, total, 2);
            int query = first_query + sum_row(2 * row);
            if (query >= size(arguments.y, 1)) {
                continue;
            }
            float *part = arguments.parts +
                          ((int64_t)stretch * size(arguments.y, 1) + query) * (width + QUAD);
            if (member == 0 && first_column == 0) {
                *(float2 *)&part[width] = make_float2(greatest[row], total);
            }
#pragma unroll
            for (int i = 0; i < 2 * GROUPS; i++) {
                const Sums &own = sums[i / 2];
                int e = 2 * row + i % 2;
                int column = first_column + i / 2 * GROUP_COLUMNS + sum_column(e) * QUAD;
                if (column < width) {
                    *(float4 *)&part[column] = {own[0][e], own[1][e], own[2][e], own[3][e]};
                }
            }
        }
    }

    __device__ __forceinline__ void compute() {
        begin_kernel();
#pragma unroll 1
        for (int key = first_key; key < end_key; key += ATTENTION_KEYS) {
            Sums scores = {};
            find_scores(key, scores);
            Sums biases = {};
            if (mask[0] || key + ATTENTION_KEYS > end_key) {
                read_mask(key, biases);
            }
            const float fadings[] = {weigh(0, scores, biases), weigh(1, scores, biases)};
            add_values(key, scores, fadings);
        }
        write_part();
    }
};

#endif
