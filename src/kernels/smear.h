// Winograd's method smears each input over all the results of its tile. That is harmless among
// inputs of like size. But a NaN, an infinity or a vast pixel spoils results whose windows do not
// hold it, and the layer must then run directly.
//
// The sizes of a tile's results cost little to note, and clear nearly every tile. Only the rest
// have their inputs read again.
#pragma once

#include <math.h>

#include "kernels/product.h"
#include "kernels/simd.h"

// The magnitudes of some results of a tile, with a channel in each lane.
typedef struct Magnitudes {
    Vec total;
    Vec least;
} Magnitudes;

// The output pixels of a tile, of which some may be past the edge.
typedef struct TilePixels {
    int64_t image;
    int64_t first[IMAGE_AXES];
    int64_t count[IMAGE_AXES];
    int64_t step;
} TilePixels;

// Whether the inputs of one pixel are far below those of another. A window of zeros is not: those
// are common, and their results are lost in no more than the neighbours' rounding error.
bool ISA_NAME(has_faint_window)(const Product *product, const TilePixels *pixels);

ALWAYS_INLINE Magnitudes magnitudes_start(void) {
    return (Magnitudes){vec_zero(), vec_set(INFINITY)};
}

// Notes a line of `count` results, a constant, of which the first `present` exist. A vast pixel
// shows in the line's sum.
ALWAYS_INLINE void magnitudes_note(Magnitudes *sizes, const Vec *results, int count, int present) {
    Vec sum = results[0];
    Vec least = vec_abs(results[0]);
    UNROLLED for (int i = 1; i < count; i++) {
        if (i < present) {
            sum += results[i];
            least = vec_min(least, vec_abs(results[i]));
        }
    }
    sizes->total += vec_abs(sum);
    sizes->least = vec_min(sizes->least, least);
}

// Adds another strip of the same pixels to `all`, which starts as zeros.
ALWAYS_INLINE void magnitudes_join(Magnitudes *all, Magnitudes strip) {
    all->total += strip.total;
    all->least += strip.least;
}

// Whether a tile's results can stand. They can if some channel has no pixel far below the rest.
ALWAYS_INLINE bool tile_is_sound(Magnitudes all, const Product *product, const TilePixels *pixels) {
    // Of a typical channel's total to the best one's least. It is about 100 on noise.
    const float widest_ratio = 0x1p11F;
    float total = vec_sum(all.total);
    if (total == 0 || mask_any(vec_less(vec_set(total / (widest_ratio * LANES)), all.least))) {
        return true;
    }
    return isfinite(total) && !ISA_NAME(has_faint_window)(product, pixels);
}
