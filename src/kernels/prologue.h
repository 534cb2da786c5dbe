// Applies a Prologue to one vector of a pixel's channels.
#pragma once

#include <math.h>

#include "kernels/product.h"
#include "kernels/simd.h"

typedef struct PrologueLanes {
    Vec scale;
    Vec shift;
    Vec least;
} PrologueLanes;

// Lanes past the last channel give zeros.
ALWAYS_INLINE PrologueLanes prologue_lanes(const Prologue *prologue, int64_t channel, int lanes) {
    return (PrologueLanes){vec_load_part(prologue->scale + channel, lanes),
                           vec_load_part(prologue->shift + channel, lanes),
                           vec_set(prologue->rectifies ? 0 : -INFINITY)};
}

// Passes NaN on.
ALWAYS_INLINE Vec prologue_apply(PrologueLanes lanes, Vec v) {
    return vec_max(lanes.least, vec_fma(v, lanes.scale, lanes.shift));
}
