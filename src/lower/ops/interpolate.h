// Resizes one axis. Places and weights are ordinary values, which fold when sizes are constant.
#pragma once

#include "lower/lowering.h"

// These are in the order of Resize's names for them.
typedef enum Filter { FILTER_NEAREST, FILTER_LINEAR, FILTER_CUBIC } Filter;

typedef enum Coordinates {
    COORDINATES_ASYMMETRIC,
    COORDINATES_HALF_PIXEL,
    COORDINATES_HALF_PIXEL_SYMMETRIC,
    COORDINATES_PYTORCH_HALF_PIXEL,
    COORDINATES_HALF_PIXEL_FOR_NEAREST,
    COORDINATES_ALIGN_CORNERS,
    COORDINATES_CROP,
} Coordinates;

typedef enum Rounding {
    ROUNDING_BY_SCALE, // down when enlarging and up when shrinking, as before opset 11
    ROUNDING_HALF_DOWN,
    ROUNDING_HALF_UP,
    ROUNDING_FLOOR,
    ROUNDING_CEIL,
} Rounding;

typedef struct Interpolation {
    Filter filter;
    Coordinates coordinates;
    Rounding rounding;
    bool antialias;
    bool exclude_outside;
    double cubic_coefficient;
    double extrapolation;
} Interpolation;

// The values are float64 scalars. The scale is a fraction so that a ratio of sizes stays exact.
typedef struct AxisResize {
    Sym size; // of the result; NULL if the axis is left alone
    bool is_ratio_of_sizes;
    Value numerator;
    Value denominator;
    Value crop_start; // for COORDINATES_CROP, from 0 to 1
    Value crop_end;
} AxisResize;

// x, kept from 0 to size - 1.
Value clamped_to(Ir *ir, Value x, Sym size);

// The weights of taps at some distances, by the cubic with coefficient `a`.
Value cubic_weights(Ir *ir, Value distance, double a);

// x is a float unless the filter is FILTER_NEAREST.
Value interpolate(Lowering *l, Value x, int axis, const AxisResize *resize,
                  const Interpolation *how);
