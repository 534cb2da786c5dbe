// Walks the window of one pixel, as pooling and depthwise convolutions do.
#pragma once

#include "cuda/kernels/quads.cuh"

// How many taps along one axis lie before `end`, of those from position `start` on.
DEVICE int64_t taps_before(const Geometry &window, int axis, int64_t start, int64_t end) {
    int64_t distance = max_i64(end - start, 0);
    int64_t dilation = window.dilation[axis];
    return min_i64(window.kernel[axis], dilation == 1 ? distance : ceil_div(distance, dilation));
}

// Calls load(tap, shift, is_inside) for AT_ONCE taps, and then use() on what each gave, so that
// their waits for memory overlap. Taps past the last are outside.
template <int AT_ONCE, class Load, class Use>
DEVICE void for_each_tap(const Geometry &window, const WindowDivisors &divisors,
                         const Corner<int> &corner, Load load, Use use) {
    int taps = (int)window.kernel[AXIS_Z] * (int)window.kernel[AXIS_Y] * (int)window.kernel[AXIS_X];
#pragma unroll 1
    for (int first = 0; first < taps; first += AT_ONCE) {
        decltype(load(0, corner, true)) loaded[AT_ONCE];
#pragma unroll
        for (int i = 0; i < AT_ONCE; i++) {
            Corner<int> shift = tap_shift(window, divisors, first + i);
            loaded[i] =
                load(first + i, shift, (first + i < taps) & is_inside(window, corner, shift));
        }
#pragma unroll
        for (int i = 0; i < AT_ONCE; i++) {
            use(loaded[i]);
        }
    }
}

enum { QUAD_TAPS_AT_ONCE = 9 };
