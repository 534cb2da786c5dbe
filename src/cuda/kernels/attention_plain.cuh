// Attention with plain arithmetic, in one pass over the keys: the softmax's maximum and sum
// are kept up to date as tiles of keys go by. A block takes some queries of one head and one chunk
// of the values' columns; each warp takes eight of the queries, and each of its threads one key.
#pragma once

#include "cuda/kernels/halves.cuh"

enum {
    WARPS = ATTENTION_THREADS / WARP,
    OWN_QUERIES = ATTENTION_QUERIES / WARPS,
    KEYS = WARP,
};

template <class T> DEVICE T masked_score(const AttentionArguments &arguments, T product, T bias) {
    return (arguments.mask_replaces && bias != 0 ? 0 : product) *
               (sizeof(T) == sizeof(float) ? (T)arguments.float_scale : (T)arguments.scale) +
           bias;
}

// What is taken from the scores before their powers are, given the greatest.
template <class T> DEVICE T softmax_shift(T greatest) {
    return greatest == -INFINITY ? 0 : greatest;
}

// One matrix of a head.
template <class T> struct Matrix {
    T *data;
    int64_t rows;
    int64_t columns;
    int64_t row_stride;
    int64_t column_stride;

    __device__ __forceinline__ Matrix(const Array &array, int64_t head) {
        int last = array.rank - 1;
        data = (T *)array.data + offset_along(array, 0, last - 1, head);
        rows = array.sizes[last - 1];
        columns = array.sizes[last];
        row_stride = array.strides[last - 1];
        column_stride = array.strides[last];
    }

    __device__ __forceinline__ bool has(int64_t row, int64_t column) const {
        return row < rows && column < columns;
    }

    __device__ __forceinline__ T &operator()(int64_t row, int64_t column) const {
        return data[row * row_stride + column * column_stride];
    }

    // Zero outside.
    __device__ __forceinline__ T read(int64_t row, int64_t column) const {
        return has(row, column) ? (*this)(row, column) : 0;
    }
};

template <class T> struct Attention {
    enum { CHUNK = ATTENTION_COLUMNS * sizeof(float) / sizeof(T), OWN_COLUMNS = CHUNK / WARP };

    struct alignas(16) Shared {
        T queries[CHUNK][ATTENTION_QUERIES + QUAD];
        T weights[WARPS][KEYS][OWN_QUERIES];
        T keys[KEYS][CHUNK + 1];
        T values[KEYS][CHUNK];
    };

    const AttentionArguments &arguments;
    Shared &shared;
    int64_t head;
    int64_t first_query;
    int64_t first_column;
    int warp;
    int lane;
    T greatest[OWN_QUERIES];
    T totals[OWN_QUERIES]; // this thread's share
    T sums[OWN_QUERIES][OWN_COLUMNS];

    // Calls store(row, column, element) for a tile of KEYS x CHUNK. Each thread asks for all of its
    // elements before it uses any, so that it waits for memory once.
    template <class Stored, class Store>
    DEVICE void fetch(const Matrix<Stored> &matrix, int64_t first_row, int64_t first_column,
                      Store store) {
        enum { ROWS_AT_ONCE = ATTENTION_THREADS / CHUNK, OWN = KEYS / ROWS_AT_ONCE };
        int row = threadIdx.x / CHUNK;
        int column = threadIdx.x % CHUNK;
        int rows = first_column + column < matrix.columns
                       ? (int)min_i64(matrix.rows - first_row, KEYS)
                       : 0;
        const Stored *from = &matrix(first_row + row, first_column + column);
        Stored elements[OWN];
#pragma unroll
        for (int i = 0; i < OWN; i++, from += ROWS_AT_ONCE * matrix.row_stride) {
            elements[i] = row + i * ROWS_AT_ONCE < rows ? *from : 0;
        }
#pragma unroll
        for (int i = 0; i < OWN; i++) {
            store(row + i * ROWS_AT_ONCE, column, elements[i]);
        }
    }

    // The same for keys or values, which may have 16 bits.
    template <class Store>
    __device__ __forceinline__ void fetch_cache(const Array &array, int64_t first_row,
                                                int64_t first_column, Store store) const {
        if (sizeof(T) > sizeof(float) || !dtype_is_half(array.dtype)) {
            fetch(Matrix<T>(array, head), first_row, first_column, store);
            return;
        }
        fetch(Matrix<uint16_t>(array, head), first_row, first_column,
              [&](int row, int column, uint16_t x) {
                  store(row, column, half_to_float(array.dtype, x));
              });
    }

    __device__ __forceinline__ void find_scores(int64_t first_key, T *scores) {
        Matrix<T> q(arguments.q, head);
        for (int64_t first = 0; first < q.columns; first += CHUNK) {
            __syncthreads();
            fetch_cache(arguments.k, first_key, first,
                        [&](int key, int d, T x) { shared.keys[key][d] = x; });
            if (first_key == 0 || q.columns > CHUNK) {
                fetch(q, first_query, first,
                      [&](int query, int d, T x) { shared.queries[d][query] = x; });
            }
            __syncthreads();
            int depth = (int)min_i64(CHUNK, q.columns - first);
            for (int d = 0; d < depth; d++) {
#pragma unroll
                for (int i = 0; i < OWN_QUERIES; i++) {
                    scores[i] += shared.queries[d][warp * OWN_QUERIES + i] * shared.keys[lane][d];
                }
            }
        }
    }

    __device__ __forceinline__ void find_weights(int64_t key, const T *scores) {
        bool has_key = key < arguments.k.sizes[arguments.k.rank - 2];
        Matrix<T> mask(arguments.mask.data ? arguments.mask : arguments.y, head);
#pragma unroll
        for (int i = 0; i < OWN_QUERIES; i++) {
            T bias = arguments.mask.data ? mask.read(first_query + warp * OWN_QUERIES + i, key) : 0;
            T score = has_key ? masked_score(arguments, scores[i], bias) : -INFINITY;
            T raised = fold(SCALAR_MAX, greatest[i], warp_total(SCALAR_MAX, score));
            T shift = softmax_shift(raised);
            T fading = exp(greatest[i] - shift);
            T weight = exp(score - shift);
            greatest[i] = raised;
            totals[i] = totals[i] * fading + weight;
            shared.weights[warp][lane][i] = weight;
#pragma unroll
            for (int j = 0; j < OWN_COLUMNS; j++) {
                sums[i][j] *= fading;
            }
        }
    }

    __device__ __forceinline__ void add_values() {
        for (int key = 0; key < KEYS; key++) {
#pragma unroll
            for (int i = 0; i < OWN_QUERIES; i++) {
#pragma unroll
                for (int j = 0; j < OWN_COLUMNS; j++) {
                    sums[i][j] +=
                        shared.weights[warp][key][i] * shared.values[key][lane + j * WARP];
                }
            }
        }
    }

    __device__ __forceinline__ void write_results(bool has_keys) {
        Matrix<T> y(arguments.y, head);
#pragma unroll
        for (int i = 0; i < OWN_QUERIES; i++) {
            T total = warp_total(SCALAR_ADD, totals[i]);
            bool zeroed = !has_keys || (arguments.zeroes_nan && !(total > 0));
            int64_t row = first_query + warp * OWN_QUERIES + i;
#pragma unroll
            for (int j = 0; j < OWN_COLUMNS; j++) {
                if (y.has(row, first_column + lane + j * WARP)) {
                    y(row, first_column + lane + j * WARP) = zeroed ? 0 : sums[i][j] / total;
                }
            }
        }
    }

    __device__ __forceinline__ void compute() {
        int64_t keys = arguments.v.sizes[arguments.v.rank - 2];
#pragma unroll
        for (int i = 0; i < OWN_QUERIES; i++) {
            greatest[i] = -INFINITY;
        }
        for (int64_t first_key = 0; first_key < keys; first_key += KEYS) {
            T scores[OWN_QUERIES] = {};
            find_scores(first_key, scores);
            __syncthreads();
            find_weights(first_key + lane, scores);
            fetch_cache(arguments.v, first_key, first_column,
                        [&](int key, int column, T x) { shared.values[key][column] = x; });
            __syncthreads();
            add_values();
        }
        write_results(keys > 0);
    }
};

static_assert(KEYS == ATTENTION_QUERIES, "one function fetches both");

template <class T> DEVICE Attention<T> attention_of_block(const AttentionArguments &arguments) {
    __shared__ typename Attention<T>::Shared shared;
    int number = blockIdx.x;
    int64_t first_column = take_digit(number, arguments.chunks) * Attention<T>::CHUNK;
    int64_t first_query = take_digit(number, arguments.query_blocks) * ATTENTION_QUERIES;
    return {arguments,
            shared,
            number,
            first_query,
            first_column,
            (int)threadIdx.x / WARP,
            (int)threadIdx.x % WARP};
}
