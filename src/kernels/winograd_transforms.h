// Winograd's transforms along one axis, for F(m, 3).
//
// A correlation is a transposed polynomial product, so it can be done by evaluating at m + 2
// points, multiplying, and interpolating. The points are 0, then pairs +p and -p, then infinity if
// m is even. A pair shares its even and odd terms. All arguments but the vectors are constants, so
// each use compiles to straight-line code with no multiplications by 0 or 1.
#pragma once

#include "kernels/product.h"
#include "kernels/simd.h"

enum { MAX_TILE = 6, MAX_POINTS = 9, MAX_PAIRS = 3, WINDOW = 3 };

// TILE_FORMS(X) lists each (size, stride).
#define TILE_FORMS(X) X(2, 1) X(4, 1) X(5, 1) X(6, 1) X(4, 2)

typedef struct Points {
    int pairs;
    float values[MAX_PAIRS];
} Points;

// Small dyadic values on both sides of 1 are exact and give the least rounding error. Without
// infinity, the best ones are larger.
ALWAYS_INLINE Points points_for(int size) {
    const Points by_size[] = {[2] = {1, {1}},
                              [3] = {2, {0.75F, 1.5F}},
                              [4] = {2, {0.75F, 1.5F}},
                              [5] = {3, {1.25F, 2.5F, 0.5F}},
                              [6] = {3, {1, 2, 0.5F}}};
    return by_size[size];
}

ALWAYS_INLINE Vec add_multiple(Vec sum, float factor, Vec v) {
    if (factor == 1) {
        return sum + v;
    }
    return factor == -1 ? sum - v : vec_fma(vec_set(factor), v, sum);
}

// The sum over i of c[i] * d[2 i], where c is the product of (y - p^2) over all pairs but
// `skipped`.
ALWAYS_INLINE Vec combine_alternate(const Points *points, int skipped, const Vec *d) {
    float c[MAX_PAIRS + 1] = {1};
    int degree = 0;
    UNROLLED for (int pair = 0; pair < MAX_PAIRS; pair++) {
        if (pair < points->pairs && pair != skipped) {
            float square = points->values[pair] * points->values[pair];
            degree++;
            UNROLLED for (int i = MAX_PAIRS; i >= 0; i--) {
                c[i] = (i > 0 ? c[i - 1] : 0) - square * c[i];
            }
        }
    }
    Vec sum = d[2 * degree];
    UNROLLED for (int i = 0; i < MAX_PAIRS; i++) {
        if (i < degree) {
            sum = add_multiple(sum, c[i], d[2 * i]);
        }
    }
    return sum;
}

// size + 2 inputs to as many points.
ALWAYS_INLINE void transform_input(int size, const Vec *d, Vec *v) {
    const Points points = points_for(size);
    v[0] = combine_alternate(&points, -1, d);
    UNROLLED for (int pair = 0; pair < (size + 1) / 2; pair++) {
        Vec even = combine_alternate(&points, pair, d + 2);
        Vec odd = combine_alternate(&points, pair, d + 1);
        v[1 + 2 * pair] = add_multiple(even, points.values[pair], odd);
        v[2 + 2 * pair] = add_multiple(even, -points.values[pair], odd);
    }
    if (size % 2 == 0) {
        v[size + 1] = combine_alternate(&points, -1, d + 1);
    }
}

// Three weights to size + 2 points. Interpolation's divisors are left to the output transform,
// where they cost nothing.
ALWAYS_INLINE void transform_weights(int size, const Vec *g, Vec *u) {
    const Points points = points_for(size);
    u[0] = g[0];
    UNROLLED for (int pair = 0; pair < (size + 1) / 2; pair++) {
        float p = points.values[pair];
        Vec even = add_multiple(g[0], p * p, g[2]);
        u[1 + 2 * pair] = add_multiple(even, p, g[1]);
        u[2 + 2 * pair] = add_multiple(even, -p, g[1]);
    }
    if (size % 2 == 0) {
        u[size + 1] = g[2];
    }
}

// The same for one pair of points alone, whose value is not a constant.
ALWAYS_INLINE void weights_at_pair(Vec first, Vec middle, Vec last, Vec p, Vec square, Vec *u) {
    middle = vec_settled(middle);
    Vec even = vec_fma(square, last, first);
    u[0] = vec_fma(p, middle, even);
    u[1] = vec_fma(p, -middle, even);
}

// The product of the differences between one point and all other finite ones. Pair -1 is point 0.
ALWAYS_INLINE double divisor(const Points *points, int pair) {
    double square = pair < 0 ? 0 : (double)points->values[pair] * points->values[pair];
    double product = pair < 0 ? 1 : 2 * square;
    UNROLLED for (int other = 0; other < MAX_PAIRS; other++) {
        if (other < points->pairs && other != pair) {
            product *= square - (double)points->values[other] * points->values[other];
        }
    }
    return product;
}

// size + 2 points to `count` outputs: `size` of them, or one more if there were only two weights.
ALWAYS_INLINE void transform_output(int size, int count, const Vec *m, Vec *y) {
    const Points points = points_for(size);
    UNROLLED for (int pair = 0; pair < (size + 1) / 2; pair++) {
        const Vec terms[] = {m[1 + 2 * pair] + m[2 + 2 * pair], m[1 + 2 * pair] - m[2 + 2 * pair]};
        double factor = 1 / divisor(&points, pair);
        UNROLLED for (int i = 0; i < count; i++) {
            if (pair > 0) {
                y[i] = add_multiple(y[i], (float)factor, terms[i % 2]);
            } else if (i == size - 1 && size % 2 == 0) {
                y[i] = add_multiple(m[size + 1], (float)factor, terms[i % 2]);
            } else {
                y[i] = terms[i % 2] * (float)factor;
            }
            factor *= points.values[pair];
        }
    }
    y[0] = add_multiple(y[0], (float)(1 / divisor(&points, -1)), m[0]);
}

// ---- The same for a TileForm. F(m, 2) has the points of F(m - 1, 3). ----

ALWAYS_INLINE void form_input(TileForm form, const Vec *d, Vec *v) {
    if (form.stride == 1) {
        transform_input(form.size, d, v);
        return;
    }
    Vec even[MAX_POINTS] = {d[0]};
    UNROLLED for (int i = 0; i < form.size; i++) {
        v[form.size + 1 + i] = d[2 * i + 1];
        even[i + 1] = d[2 * i + 2];
    }
    transform_input(form.size - 1, even, v);
}

ALWAYS_INLINE void form_weights(TileForm form, const Vec *g, Vec *u) {
    if (form.stride == 1) {
        transform_weights(form.size, g, u);
        return;
    }
    const Points points = points_for(form.size - 1);
    u[0] = g[0];
    UNROLLED for (int pair = 0; pair < form.size / 2; pair++) {
        u[1 + 2 * pair] = add_multiple(g[0], points.values[pair], g[2]);
        u[2 + 2 * pair] = add_multiple(g[0], -points.values[pair], g[2]);
    }
    u[form.size + 1] = g[1];
}

ALWAYS_INLINE void form_output(TileForm form, const Vec *m, Vec *y) {
    transform_output(form.size + 1 - form.stride, form.size, m, y);
    if (form.stride > 1) {
        UNROLLED for (int i = 0; i < form.size; i++) {
            y[i] += m[form.size + 1 + i];
        }
    }
}
