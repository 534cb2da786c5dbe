// Pooling and resampling, one thread to each result.
#include "cuda/kernels/window.cuh"

template <class T> DEVICE void pool_one(const PoolArguments &arguments, int64_t index) {
    const Geometry &window = arguments.window;
    const Array &x = arguments.x;
    int64_t channels = x.sizes[x.rank - 1];
    Corner<int64_t> corner = corner_of(window, window, index / channels);
    int64_t start = corner.offset + index % channels * x.strides[x.rank - 1];
    int64_t first[IMAGE_AXES];
    int64_t end[IMAGE_AXES];
    int64_t count = 1;
#pragma unroll
    for (int axis = 0; axis < IMAGE_AXES; axis++) {
        int64_t position = corner.position[axis];
        int64_t size = window.input[axis];
        first[axis] = taps_before(window, axis, position, 0);
        end[axis] = taps_before(window, axis, position, size);
        count *= arguments.kind == POOL_AVERAGE_PADDED
                     ? taps_before(window, axis, position, size + arguments.padding_after[axis])
                     : end[axis] - first[axis];
    }
    ScalarOp op = arguments.kind == POOL_MAX ? SCALAR_MAX : SCALAR_ADD;
    T total = identity<T>(op);
    int64_t place = -1;
    for (int64_t z = first[AXIS_Z]; z < end[AXIS_Z]; z++) {
        for (int64_t y = first[AXIS_Y]; y < end[AXIS_Y]; y++) {
            for (int64_t i = first[AXIS_X]; i < end[AXIS_X]; i++) {
                const int64_t tap[] = {z, y, i};
                int64_t offset = start;
                int64_t here = 0;
#pragma unroll
                for (int axis = 0; axis < IMAGE_AXES; axis++) {
                    int64_t shift = tap[axis] * window.dilation[axis];
                    offset += shift * window.input_strides[axis];
                    here = here * window.input[axis] + corner.position[axis] + shift;
                }
                T value = at<T>(x, offset);
                place = place < 0 || (total == total && !(value <= total)) ? here : place;
                total = fold(op, total, value);
            }
        }
    }
    bool averages = arguments.kind == POOL_AVERAGE || arguments.kind == POOL_AVERAGE_PADDED;
    at<T>(arguments.y, offset_of(arguments.y, index)) =
        averages ? Class<T>::apply(SCALAR_DIV, total, (T)count) : total;
    if (arguments.places.data) {
        at<int64_t>(arguments.places, offset_of(arguments.places, index)) = place;
    }
}

KERNEL(pool_any, PoolArguments, BLOCK_THREADS) {
    FOR_EACH(index, arguments.count) {
        WITH_NUMBER(arguments.x.dtype, pool_one, arguments, index);
    }
}

// The common case: float32, a small window and no places. A thread takes four channels of a pixel.
// The output has two axes if its pixels are evenly spaced.
template <bool IS_QUAD>
DEVICE void pool_quad(const PoolArguments &arguments, int pixel, int channel) {
    const Geometry &window = arguments.window;
    const Array &x = arguments.x;
    const Array &y = arguments.y;
    PoolKind kind = arguments.kind;
    int channels = (int)x.sizes[x.rank - 1] - channel;
    Corner<int> corner = corner_of(window, arguments.divisors, pixel);
    int64_t step = x.strides[x.rank - 1];
    const float *from = (const float *)x.data + corner.offset + channel * step;
    const float4 nothing = four_of(kind == POOL_MAX ? -INFINITY : 0);
    float4 total = nothing;
    int count = 0;
    for_each_tap<IS_QUAD ? QUAD_TAPS_AT_ONCE : 1>(
        window, arguments.divisors, corner,
        [&](int, const Corner<int> &shift, bool inside) {
            count += inside;
            return inside ? load_four(from + (int)shift.offset, step, IS_QUAD,
                                      IS_QUAD ? QUAD : channels)
                          : nothing;
        },
        [&](float4 v) { total = kind == POOL_MAX ? apply_four(SCALAR_MAX, total, v) : total + v; });
    if (kind == POOL_AVERAGE_PADDED) {
        count = 1;
#pragma unroll
        for (int axis = 0; axis < IMAGE_AXES; axis++) {
            count *= (int)taps_before(window, axis, corner.position[axis],
                                      window.input[axis] + arguments.padding_after[axis]);
        }
    }
    if (kind == POOL_AVERAGE || kind == POOL_AVERAGE_PADDED) {
        total = apply_four(SCALAR_DIV, total, four_of((float)count));
    }
    step = y.strides[y.rank - 1];
    store_four((float *)y.data + offset_along(y, 0, y.rank - 1, pixel) + channel * step, step,
               arguments.y_is_quad, channels, total);
}

KERNEL(pool_f32, PoolArguments, BLOCK_THREADS) {
    FOR_EACH(index, arguments.count) {
        int64_t pixel = index;
        int channel =
            (int)take_digit(pixel, ceil_div(arguments.x.sizes[arguments.x.rank - 1], QUAD)) * QUAD;
        if (arguments.x_is_quad) {
            pool_quad<true>(arguments, (int)pixel, channel);
        } else {
            pool_quad<false>(arguments, (int)pixel, channel);
        }
    }
}

template <class T> DEVICE void resample_one(const ResampleArguments &arguments, int64_t index) {
    const Array &x = arguments.x;
    const Array &y = arguments.y;
    const Array &places = arguments.places;
    const Array &weights = arguments.weights;
    int64_t start = 0;
    int64_t row = 0;
    int64_t rest = index;
    for (int axis = y.rank - 1; axis >= 0; axis--) {
        int64_t position = rest % y.sizes[axis];
        rest /= y.sizes[axis];
        row = axis == arguments.axis ? position : row;
        start += axis == arguments.axis ? 0 : position * x.strides[axis];
    }
    T sum = 0;
    for (int64_t tap = 0; tap < weights.sizes[1]; tap++) {
        T weight = at<T>(weights, row * weights.strides[0] + tap * weights.strides[1]);
        int64_t place = at<int64_t>(places, row * places.strides[0] + tap * places.strides[1]);
        if (weight != 0 && x.sizes[arguments.axis] > 0) {
            place = max_i64(0, min_i64(place, x.sizes[arguments.axis] - 1));
            sum += weight * at<T>(x, start + place * x.strides[arguments.axis]);
        }
    }
    at<T>(y, offset_of(y, index)) = sum;
}

KERNEL(resample, ResampleArguments, BLOCK_THREADS) {
    FOR_EACH(index, arguments.count) {
        WITH_FLOAT(arguments.x.dtype, resample_one, arguments, index);
    }
}
