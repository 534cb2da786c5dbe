// The fast kernels count in 32 bits, and divide by multiplying.
#pragma once

#include "cuda/arguments.h"

// The most of anything that they count.
enum { LARGEST_INDEX = INT32_MAX / 4 };

// Whether every position that the window reaches is such a number, and the offsets of its taps.
bool window_fits_32_bits(const Geometry *window);

// For a number from 1 to LARGEST_INDEX. Any other gives a divisor that must not be used.
Divisor divisor_of(int64_t value);
WindowDivisors window_divisors(const Geometry *window);

// Whether the last axis can be read in aligned groups of `group` elements, wherever the others are.
bool is_grouped(const Array *array, int64_t group);

int64_t power_of_two_above(int64_t count);
