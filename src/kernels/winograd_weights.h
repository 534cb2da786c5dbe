// Winograd's transformed weights, for products that keep them in memory.
#pragma once

#include "kernels/isa.h"

// Where those of one point are. `across` and `down` are below the form's span.
ALWAYS_INLINE float *point_weights(const WinogradProducts *products, int across, int down) {
    const int span = form_weight_span(products->winograd->form);
    int64_t place =
        min_i64(across, span - 1) % products->weights_across * span + min_i64(down, span - 1);
    return products->weights.data + place * products->weights.point_stride;
}

// Makes those of all the points at one place across, unless that was done with the place before.
void ISA_NAME(winograd_weights)(const WinogradProducts *products, int across);
