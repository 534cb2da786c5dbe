#include "kernels/winograd_weights.h"

#include "kernels/winograd_transforms.h"

// One point across, or a pair. Of a row w of the window, it makes
//     w[taps[0]] + square * w[taps[2]] +- p * w[taps[1]]
typedef struct Across {
    int count;
    int taps[WINDOW];
    float p;
    float square;
    float *to[2];
} Across;

static Across across_at(const WinogradProducts *products, int across) {
    const TileForm form = products->winograd->form;
    float *to = point_weights(products, across, 0);
    if (across == 0 || across == form.size + 1) {
        int tap = across == 0 ? 0 : WINDOW - form.stride;
        return (Across){1, {tap, tap, tap}, 0, 0, {to}};
    }
    float p = points_for(form.size + 1 - form.stride).values[across / 2];
    return (Across){2,
                    {0, form.stride, 2},
                    p,
                    form.stride == 1 ? p * p : 0,
                    {to, point_weights(products, across + 1, 0)}};
}

// `halved` is a constant; see WinogradProducts.
ALWAYS_INLINE void transform_strip(TileForm form, bool halved, const WinogradProducts *products,
                                   Across across, int64_t strip) {
    const Product *product = products->winograd->product;
    const float *weights = product->weights + strip * product->strip_stride;
    const int64_t depth = product->depth;
    const int64_t point_stride = products->weights.point_stride;
    const int step = halved ? 2 : 1;
    int64_t place = strip * products->weights.row_stride;
    for (int64_t k = 0; k < depth; k += step, weights += step * LANES, place += LANES) {
        Vec columns[2][WINDOW];
        UNROLLED for (int y = 0; y < WINDOW; y++) {
            Vec row[WINDOW];
            UNROLLED for (int x = 0; x < WINDOW; x++) {
                const float *tap = weights + (y * WINDOW + across.taps[x]) * depth * LANES;
                row[x] = halved ? vec_zip_low(vec_load(tap), vec_load(tap + LANES)) : vec_load(tap);
            }
            Vec pair[2];
            weights_at_pair(row[0], row[1], row[2], vec_set(across.p), vec_set(across.square),
                            pair);
            columns[0][y] = pair[0];
            columns[1][y] = pair[1];
        }
        UNROLLED for (int i = 0; i < 2; i++) {
            if (i < across.count) {
                Vec points[MAX_POINTS];
                form_weights(form, columns[i], points);
                float *to = across.to[i] + place;
                UNROLLED for (int y = 0; y < form_weight_span(form); y++, to += point_stride) {
                    vec_store(to, points[y]);
                }
            }
        }
    }
}

void ISA_NAME(winograd_weights)(const WinogradProducts *products, int across) {
    const TileForm form = products->winograd->form;
    if (across >= form_weight_span(form) || (across > 0 && across % 2 == 0)) {
        return;
    }
    const Across points = across_at(products, across);
    for (int64_t strip = 0; strip < products->strips; strip++) {
        bool halved = products->halves_last && strip == products->strips - 1;
#define FORM_CASE(m, step)                                                    \
    if (form.size == (m) && form.stride == (step) && halved) {                \
        transform_strip((TileForm){m, step}, true, products, points, strip);  \
    } else if (form.size == (m) && form.stride == (step)) {                   \
        transform_strip((TileForm){m, step}, false, products, points, strip); \
    }
        TILE_FORMS(FORM_CASE)
    }
}
