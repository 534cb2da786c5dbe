#include "cuda/indexing.h"

#include <math.h>

#include "cuda/product_arguments.h"

bool window_fits_32_bits(const Geometry *window) {
    bool fits = true;
    double farthest_tap = 0;
    for (int axis = 0; axis < IMAGE_AXES; axis++) {
        double reach = (double)window->output[axis] * (double)window->stride[axis] +
                       (double)(window->kernel[axis] + SLICE) * (double)window->dilation[axis];
        fits =
            fits && reach + (double)(window->input[axis] + window->padding[axis]) <= LARGEST_INDEX;
        farthest_tap += (double)(window->kernel[axis] - 1) * (double)window->dilation[axis] *
                        fabs((double)window->input_strides[axis]);
    }
    return fits && farthest_tap <= INT32_MAX;
}

Divisor divisor_of(int64_t value) {
    enum { WORD_BITS = 32 };
    Divisor divisor = {.value = (int)max_i64(1, min_i64(value, LARGEST_INDEX))};
    while ((1 << divisor.shift) < divisor.value) {
        divisor.shift++;
    }
    int64_t excess = (1 << divisor.shift) - divisor.value;
    divisor.multiplier = (unsigned)((excess << WORD_BITS) / divisor.value + 1);
    return divisor;
}

WindowDivisors window_divisors(const Geometry *window) {
    WindowDivisors divisors;
    for (int axis = 0; axis < IMAGE_AXES; axis++) {
        divisors.output[axis] = divisor_of(window->output[axis]);
        divisors.kernel[axis] = divisor_of(window->kernel[axis]);
    }
    return divisors;
}

bool is_grouped(const Array *array, int64_t group) {
    int last = array->rank - 1;
    bool grouped = array->strides[last] == 1 &&
                   (uintptr_t)array->data % ((size_t)group * dtype_size(array->dtype)) == 0;
    for (int axis = 0; axis < last; axis++) {
        grouped = grouped && (array->sizes[axis] == 1 || array->strides[axis] % group == 0);
    }
    return grouped;
}

int64_t power_of_two_above(int64_t count) {
    int64_t power = 1;
    while (power < count) {
        power *= 2;
    }
    return power;
}
