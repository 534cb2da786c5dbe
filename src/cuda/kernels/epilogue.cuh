// The results of a product: their plain sums, and their way out through the epilogue.
#pragma once

#include "cuda/kernels/activations.cuh"
#include "cuda/product_arguments.h"

// Which result, within the batch of products.
struct Place {
    int64_t batch;
    int64_t row;
    int64_t column;
};

template <class T>
static __device__ __noinline__ T plain_sum(const ProductArguments &p, Place place) {
    Corner<int64_t> corner = corner_of(p.window, p.window, place.row);
    const T *a = (const T *)p.a.data + offset_of(p.a, place.batch);
    const T *b =
        (const T *)p.b.data + offset_of(p.b, place.batch) + place.column * p.b_column_stride;
    T sum = 0;
#pragma unroll 1
    for (int64_t tap = 0; tap < p.taps; tap++) {
        Corner<int64_t> shift = tap_shift(p.window, p.window, tap);
        if (is_inside(p.window, corner, shift)) {
#pragma unroll 1
            for (int64_t k = 0; k < p.depth; k++) {
                T input = a[corner.offset + shift.offset + k * p.a_depth_stride];
                T weight = b[tap * p.b_tap_stride + k * p.b_depth_stride];
                sum = fold(SCALAR_ADD, sum, fold(SCALAR_MUL, input, weight));
            }
        }
    }
    return sum;
}

enum { QUAD_SPACING = 16 }; // columns from one of a thread's quads to the next

// Some quads of results in each of ROWS rows. Unless IS_QUAD, the operands need not be aligned, and
// the last quad may be short. Each stage goes through them all, so one that is absent costs little.
template <int ROWS, int QUADS, bool IS_QUAD> struct Results {
    typedef float4 Values[ROWS][QUADS];

    const ProductArguments &p;
    int64_t lines[ROWS]; // the rows, counted through the whole batch
    int64_t column;      // the same
    int widths[ROWS];    // how many columns each row has from there on: none if it is absent

    template <class Visit> DEVICE void for_each(Visit visit) {
#pragma unroll
        for (int i = 0; i < ROWS * QUADS; i++) {
            visit(i % ROWS, i / ROWS);
        }
    }

    template <class T = float> __device__ __forceinline__ T *start(int number, int row) const {
        return (T *)p.operands[number] + lines[row] * p.row_strides[number] + column;
    }

    __device__ __forceinline__ float4 load(const float *from, int width, int quad) const {
        width -= quad * QUAD_SPACING;
        return width > 0 ? load_four(from + quad * QUAD_SPACING, 1, IS_QUAD, IS_QUAD ? QUAD : width)
                         : float4{};
    }

    __device__ __forceinline__ void load_columns(EpilogueInput number, float4 (&x)[QUADS],
                                                 float absent) const {
        const float *from = (const float *)p.operands[number];
#pragma unroll
        for (int quad = 0; quad < QUADS; quad++) {
            x[quad] = from ? load(from + column, max(widths[0], widths[ROWS - 1]), quad)
                           : four_of(absent);
        }
    }

    __device__ __forceinline__ void load_places(EpilogueInput number, Values &x) const {
        for_each(
            [&](int row, int quad) { x[row][quad] = load(start(number, row), widths[row], quad); });
    }

    __device__ __forceinline__ void activate(Values &v) const {
        if (p.epilogue.activation == SCALAR_LEAKY) {
            float4 slopes[QUADS];
            load_columns(EPILOGUE_SLOPE, slopes, 0);
            for_each([&](int row, int quad) {
                v[row][quad] = apply_four(SCALAR_LEAKY, v[row][quad], slopes[quad]);
            });
            return;
        }
#pragma unroll
        for (int quad = 0; quad < QUADS; quad++) {
            Floats<ROWS * QUAD> x;
#pragma unroll
            for (int row = 0; row < ROWS; row++) {
                memcpy(&x.numbers[row * QUAD], &v[row][quad], sizeof(float4));
            }
            x = activated(p.epilogue.activation, x);
#pragma unroll
            for (int row = 0; row < ROWS; row++) {
                memcpy(&v[row][quad], &x.numbers[row * QUAD], sizeof(float4));
            }
        }
    }

    // The commonest operands are asked for before find_sums(v) is called, so that their waits for
    // memory overlap.
    template <class FindSums>
    __device__ __forceinline__ void transform(Values &v, FindSums find_sums) const {
        float4 scales[QUADS];
        float4 biases[QUADS];
        Values others = {};
        load_columns(EPILOGUE_SCALE, scales, 1);
        load_columns(EPILOGUE_BIAS, biases, 0);
        if (p.operands[EPILOGUE_RESIDUAL]) {
            load_places(EPILOGUE_RESIDUAL, others);
        }
        find_sums(v);
        for_each([&](int row, int quad) {
            v[row][quad] = v[row][quad] * scales[quad] + biases[quad] + others[row][quad];
        });
        if (p.epilogue.clamps) {
            for_each([&](int row, int quad) {
                float4 &x = v[row][quad];
                x = {clamped(p.epilogue, x.x), clamped(p.epilogue, x.y), clamped(p.epilogue, x.z),
                     clamped(p.epilogue, x.w)};
            });
        }
        if (p.epilogue.activates) {
            activate(v);
        }
        if (p.operands[EPILOGUE_GATE]) {
            load_places(EPILOGUE_GATE, others);
            for_each([&](int row, int quad) { v[row][quad] = v[row][quad] * others[row][quad]; });
        }
        if (p.operands[EPILOGUE_SKIP]) {
            load_places(EPILOGUE_SKIP, others);
            for_each([&](int row, int quad) { v[row][quad] = v[row][quad] + others[row][quad]; });
        }
    }

    template <class FindSums> __device__ __forceinline__ void finish(FindSums find_sums) const {
        Values v;
        transform(v, find_sums);
        for_each([&](int row, int quad) {
            int width = widths[row] - quad * QUAD_SPACING;
            if (width > 0) {
                store_four(start(0, row) + quad * QUAD_SPACING, 1, IS_QUAD, IS_QUAD ? QUAD : width,
                           v[row][quad]);
            }
        });
    }
};

DEVICE int64_t line_of(const ProductArguments &p, Place place) {
    return place.batch * p.batch_rows + place.row;
}

DEVICE int64_t column_of(const ProductArguments &p, Place place) {
    return place.batch * p.batch_columns + place.column;
}

// Finishes up to four neighbours in the output, from `place` on, whose sums find_sums() returns.
template <bool IS_QUAD, class FindSums>
DEVICE void finish_four(const ProductArguments &p, Place place, int count, FindSums find_sums) {
    Results<1, 1, IS_QUAD> results = {p, {line_of(p, place)}, column_of(p, place), {count}};
    results.finish([&](auto &v) { v[0][0] = find_sums(); });
}

template <class T> DEVICE void finish(const ProductArguments &p, Place place, T v) {
    const T *biases = (const T *)p.operands[EPILOGUE_BIAS];
    int64_t column = column_of(p, place);
    ((T *)p.operands[0])[line_of(p, place) * p.row_strides[0] + column] =
        biases ? fold(SCALAR_ADD, v, biases[column]) : v;
}

DEVICE void finish(const ProductArguments &p, Place place, float v) {
    finish_four<false>(p, place, 1, [=] { return four_of(v); });
}

DEVICE bool is_finite(float4 v) {
    return isfinite(v.x + v.y + (v.z + v.w));
}

static __device__ __noinline__ float4 repaired(const ProductArguments &p, Place place,
                                               float4 sums) {
    float numbers[] = {sums.x, sums.y, sums.z, sums.w};
#pragma unroll
    for (int i = 0; i < QUAD; i++, place.column++) {
        if (!isfinite(numbers[i]) && place.column < p.columns) {
            numbers[i] = plain_sum<float>(p, place);
        }
    }
    return {numbers[0], numbers[1], numbers[2], numbers[3]};
}

// For sums from the tensor cores. Any that is not finite is computed again plainly.
template <class FindSums>
DEVICE void finish_split_sums(const ProductArguments &p, Place place, FindSums find_sums) {
    int count = (int)p.columns - (int)place.column;
    auto checked = [&] {
        float4 sums = find_sums();
        return is_finite(sums) ? sums : repaired(p, place, sums);
    };
    if (p.results_are_quads) {
        finish_four<true>(p, place, count, checked);
    } else {
        finish_four<false>(p, place, count, checked);
    }
}

DEVICE float4 &partial_sum(const ProductArguments &p, int split, Place place) {
    int64_t line = (split * p.batch + place.batch) * p.rows + place.row;
    return (float4 &)p.partial_sums[line * round_up(p.columns, QUAD) + place.column];
}
