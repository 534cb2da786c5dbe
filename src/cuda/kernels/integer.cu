// Products and pools of bytes, and dynamic quantization.
#include "cuda/kernels/integer_tile.cuh"
#include "cuda/kernels/window.cuh"

KERNEL(integer_tile, IntegerArguments, INTEGER_THREADS) {
    __shared__ __align__(CHUNK_BYTES) IntegerShared shared;
    IntegerTile(arguments).compute(shared);
}

KERNEL(finish_integer_splits, IntegerArguments, BLOCK_THREADS) {
    const ProductArguments &p = arguments.product;
    int64_t count = p.batch * p.rows * p.columns;
    FOR_EACH(index, count) {
        uint32_t sum = 0;
#pragma unroll 4
        for (int split = 0; split < arguments.splits; split++) {
            sum += arguments.partial_sums[split * count + index];
        }
        finish_integer(arguments, place_of(p, index), sum);
    }
}

// The taps of one window that are inside the input.
struct Taps {
    int64_t offset; // of the corner
    int64_t first[IMAGE_AXES];
    int64_t end[IMAGE_AXES];
};

DEVICE Taps taps_of(const Geometry &window, const Corner<int64_t> &corner) {
    Taps taps = {corner.offset};
#pragma unroll
    for (int axis = 0; axis < IMAGE_AXES; axis++) {
        taps.first[axis] = taps_before(window, axis, corner.position[axis], 0);
        taps.end[axis] = taps_before(window, axis, corner.position[axis], window.input[axis]);
    }
    return taps;
}

// Calls visit(tap, offset) for every `step`th tap along each line, from `lane` on.
template <class Visit>
DEVICE void visit_taps(const Geometry &window, const Taps &taps, int lane, int step, Visit visit) {
#pragma unroll 1
    for (int64_t z = taps.first[AXIS_Z]; z < taps.end[AXIS_Z]; z++) {
#pragma unroll 1
        for (int64_t y = taps.first[AXIS_Y]; y < taps.end[AXIS_Y]; y++) {
            int64_t tap = (z * window.kernel[AXIS_Y] + y) * window.kernel[AXIS_X];
            int64_t line = taps.offset +
                           z * window.dilation[AXIS_Z] * window.input_strides[AXIS_Z] +
                           y * window.dilation[AXIS_Y] * window.input_strides[AXIS_Y];
#pragma unroll 1
            for (int64_t x = taps.first[AXIS_X] + lane; x < taps.end[AXIS_X]; x += step) {
                visit(tap + x, line + x * window.dilation[AXIS_X] * window.input_strides[AXIS_X]);
            }
        }
    }
}

// Any sizes, one thread to each result. Neighbouring threads have neighbouring channels, which
// suits depthwise convolutions.
KERNEL(integer_any, IntegerArguments, BLOCK_THREADS) {
    const ProductArguments &p = arguments.product;
    uint32_t a_zero = input_zero(arguments);
    FOR_EACH(index, p.batch * p.rows * p.columns) {
        Place at = place_of(p, index);
        const uint8_t *a = (const uint8_t *)p.a.data + offset_of(p.a, at.batch);
        const uint8_t *b =
            (const uint8_t *)p.b.data + offset_of(p.b, at.batch) + at.column * p.b_column_stride;
        uint32_t b_zero = weight_zero(p, at);
        uint32_t sum = 0;
        Taps taps = taps_of(p.window, corner_of(p.window, p.window, at.row));
        visit_taps(p.window, taps, 0, 1, [&](int64_t tap, int64_t offset) {
#pragma unroll 1
            for (int64_t k = 0; k < p.depth; k++) {
                int8_t weight =
                    (int8_t)(b[tap * p.b_tap_stride + k * p.b_depth_stride] ^ weight_flip(p));
                sum += (a[offset + k] - a_zero) * (weight - b_zero);
            }
        });
        finish_integer(arguments, at, sum);
    }
}

KERNEL(byte_pool, BytePoolArguments, BLOCK_THREADS) {
    const BytePoolArguments &p = arguments;
    const Geometry &window = p.window;
    int last = p.x.rank - 1;
    ScalarOp op = p.kind == POOL_MAX ? SCALAR_MAX : SCALAR_ADD;
    FOR_EACH(thread, p.count * p.team) {
        int64_t index = p.team == 1 ? thread : thread / WARP;
        int lane = p.team == 1 ? 0 : threadIdx.x % WARP;
        Corner<int64_t> corner = corner_of(window, window, index / p.x.sizes[last]);
        const uint8_t *x = &at<uint8_t>(p.x, index % p.x.sizes[last] * p.x.strides[last]);
        Taps taps = taps_of(window, corner);
        int64_t total = 0;
        visit_taps(window, taps, lane, p.team,
                   [&](int64_t, int64_t offset) { total = fold(op, total, (int64_t)x[offset]); });
        total = p.team == 1 ? total : warp_total(op, total);
        int64_t count = 1;
        int64_t padded = 1;
#pragma unroll
        for (int axis = 0; axis < IMAGE_AXES; axis++) {
            count *= taps.end[axis] - taps.first[axis];
            padded *= taps_before(window, axis, corner.position[axis],
                                  window.input[axis] + p.padding_after[axis]);
        }
        if (p.kind != POOL_MAX) {
            total =
                average_bytes(total, count, p.kind == POOL_AVERAGE ? count : padded, p.from, p.to);
        }
        if (lane == 0) {
            at<uint8_t>(p.y, offset_of(p.y, index)) = (uint8_t)total;
        }
    }
}

// ---- Dynamic quantization ----

DEVICE void widen_ends(float *ends, float least, float greatest) {
    ends[0] = fold(SCALAR_MIN, ends[0], least);
    ends[1] = fold(SCALAR_MAX, ends[1], greatest);
}

// Gives every thread of a warp the ends of a list of them.
DEVICE void join_ends(const float (*list)[2], int count, float *ends) {
    for (int i = threadIdx.x % WARP; i < count; i += WARP) {
        widen_ends(ends, list[i][0], list[i][1]);
    }
    widen_ends(ends, warp_total(SCALAR_MIN, ends[0]), warp_total(SCALAR_MAX, ends[1]));
}

KERNEL(find_range, DynamicArguments, BLOCK_THREADS) {
    __shared__ float warps[BLOCK_THREADS / WARP][2];
    float ends[2] = {};
    FOR_EACH(index, arguments.count) {
        float x = at<float>(arguments.input, offset_of(arguments.input, index));
        widen_ends(ends, x, x);
    }
    join_ends(warps, 0, ends);
    if (threadIdx.x % WARP == 0) {
        warps[threadIdx.x / WARP][0] = ends[0];
        warps[threadIdx.x / WARP][1] = ends[1];
    }
    __syncthreads();
    join_ends(warps, BLOCK_THREADS / WARP, ends);
    if (threadIdx.x == 0) {
        arguments.scratch->ends[blockIdx.x][0] = ends[0];
        arguments.scratch->ends[blockIdx.x][1] = ends[1];
    }
}

KERNEL(quantize_dynamically, DynamicArguments, BLOCK_THREADS) {
    float ends[2] = {};
    join_ends(arguments.scratch->ends, arguments.range_blocks, ends);
    Quantizer quantizer = dynamic_quantizer(ends[0], ends[1]);
    if (blockIdx.x == 0 && threadIdx.x == 0) {
        arguments.scratch->quantizer = quantizer;
    }
    FOR_EACH(index, arguments.count) {
        float x = at<float>(arguments.input, offset_of(arguments.input, index));
        arguments.bytes[index] = (uint8_t)quantize_number(x, quantizer);
    }
}
