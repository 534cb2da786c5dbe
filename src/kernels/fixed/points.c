// Transforms rounded 3x3 weights to Winograd's points, and rounds them again.
#include "kernels/fixed/isa.h"
#include "kernels/winograd_transforms.h"

enum { SPAN = FIXED_TILE + 2 };

// One step of a strip, transformed across: for each of its terms, and each row of the window.
typedef Vec Across[STEP_SHORTS][WINDOW][MAX_POINTS];

typedef struct Source {
    const int32_t *first; // the chunk's first step, in the first tap
    int64_t stride;
    int64_t steps;
} Source;

ALWAYS_INLINE Source source_of(const FixedWeights *weights, int64_t strip, Range channels) {
    const int32_t *steps = weights->strips + strip * weights->strip_stride +
                           (1 + weights->segments.count + channels.first / STEP_SHORTS) * LANES;
    return (Source){steps, weights->segments.terms / (WINDOW * WINDOW) / STEP_SHORTS * LANES,
                    (channels.end - channels.first) / STEP_SHORTS};
}

ALWAYS_INLINE void transform_across(const Source *source, int64_t step, Across across) {
    const int32_t *tap = source->first + step * LANES;
    UNROLLED for (int y = 0; y < WINDOW; y++) {
        Vec lines[STEP_SHORTS][WINDOW];
        UNROLLED for (int x = 0; x < WINDOW; x++, tap += source->stride) {
            lines[0][x] = shorts_raised(shorts_load(tap), 0);
            lines[1][x] = shorts_raised(shorts_load(tap), 1);
        }
        transform_weights(FIXED_TILE, lines[0], across[0][y]);
        transform_weights(FIXED_TILE, lines[1], across[1][y]);
    }
}

ALWAYS_INLINE void transform_down(Across across, int x, Vec points[STEP_SHORTS][MAX_POINTS]) {
    UNROLLED for (int term = 0; term < STEP_SHORTS; term++) {
        const Vec column[] = {across[term][0][x], across[term][1][x], across[term][2][x]};
        transform_weights(FIXED_TILE, column, points[term]);
    }
}

void ISA_NAME(fixed_scale_points)(const FixedWeights *weights, int64_t strip, Range channels,
                                  float *scales) {
    const Source source = source_of(weights, strip, channels);
    Vec squares[FIXED_POINTS] = {0};
    Vec greatest[FIXED_POINTS] = {0};
    for (int64_t step = 0; step < source.steps; step++) {
        Across across;
        transform_across(&source, step, across);
        for (int x = 0; x < SPAN; x++) {
            Vec points[STEP_SHORTS][MAX_POINTS];
            transform_down(across, x, points);
            UNROLLED for (int i = 0; i < SPAN * STEP_SHORTS; i++) {
                int point = x * SPAN + i / STEP_SHORTS;
                Vec v = points[i % STEP_SHORTS][i / STEP_SHORTS];
                squares[point] = vec_fma(v, v, squares[point]);
                greatest[point] = vec_widest(greatest[point], v);
            }
        }
    }
    for (int point = 0; point < FIXED_POINTS; point++) {
        Vec factor = fixed_factor(squares[point], greatest[point]);
        vec_store(scales + point * LANES, 1.0F / vec_max(factor, vec_set(1)));
    }
}

ALWAYS_INLINE void round_step(const Source *source, int64_t step, const float *scales, int32_t *to,
                              int64_t point_stride) {
    Across across;
    transform_across(source, step, across);
    UNROLLED for (int x = 0; x < SPAN; x++) {
        Vec points[STEP_SHORTS][MAX_POINTS];
        transform_down(across, x, points);
        UNROLLED for (int y = 0; y < SPAN; y++, scales += LANES) {
            Vec scale = vec_load(scales);
            shorts_store(to, shorts_zip(shorts_round(points[0][y], scale),
                                        shorts_round(points[1][y], scale)));
            to = (int32_t *)opaque(to + point_stride);
        }
    }
}

// Adds to each point's correction the turn whose second step is `second`.
ALWAYS_INLINE void add_turn(const int32_t *second, int64_t point_stride, Shorts *products) {
    for (int point = 0; point < FIXED_POINTS; point++, second += point_stride) {
        products[point] =
            shorts_dot(products[point], shorts_load(second - LANES), shorts_load(second));
    }
}

void ISA_NAME(fixed_round_points)(const FixedWeights *weights, int64_t strip, Range channels,
                                  const float *scales, int32_t *to, int64_t point_stride) {
    const Source source = source_of(weights, strip, channels);
    const bool paired = CAN_PAIR && weights->paired;
    Shorts products[FIXED_POINTS] = {0};
    for (int64_t step = 0; step < round_up(source.steps, TURN_STEPS); step++) {
        int32_t *place = to + (2 + step) * LANES;
        if (step < source.steps) {
            round_step(&source, step, opaque(scales), place, point_stride);
        } else {
            for (int point = 0; point < FIXED_POINTS; point++) {
                shorts_store(place + point * point_stride, (Shorts){0});
            }
        }
        if (paired && step % TURN_STEPS == 1) {
            add_turn(place, point_stride, products);
        }
    }
    const Vec factor = vec_load(weights->strips + strip * weights->strip_stride);
    for (int point = 0; point < FIXED_POINTS; point++, to += point_stride) {
        vec_store(to, factor / (vec_load(scales + point * LANES) * (float)(1 << SHORT_BITS)));
        shorts_store(to + LANES, -products[point]);
    }
}
