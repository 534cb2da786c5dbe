// Turns one row of a panel's sums into bytes, wherever the sums are: in registers or in a buffer.
#pragma once

#include "kernels/panel.h"

// X(strips) for each width of a panel.
#define PANEL_WIDTHS(X) X(1) X(2) X(3) X(4)

// A copy that starts at `row`, and that stores cannot be thought to change. It is read only when
// this is called: a compiler that read it before the products would run out of registers.
ALWAYS_INLINE PanelBytes bytes_from_row(const PanelBytes *shared, int64_t row, bool adds) {
    PanelBytes to = *(const PanelBytes *)opaque(shared);
    to.out += row * to.out_stride;
    to.addend = adds ? to.addend + row * to.addend_stride : NULL;
    return to;
}

// The last strip may have only some of its lanes.
ALWAYS_INLINE Vec add_addend(const PanelBytes *to, Vec scaled, int strip, int strips) {
    const ByteSteps *steps = &to->steps;
    int lanes = strip < strips - 1 ? LANES : to->columns - strip * LANES;
    Vec addend = vec_fma(vec_of_ints(vec_load_bytes(to->addend + strip * LANES, lanes)),
                         vec_set(steps->addend_weight), vec_set(steps->addend_shift));
    Vec result = vec_whole(vec_saturate(scaled, vec_set(steps->least), vec_set(steps->greatest)));
    return vec_fma(result, vec_set(steps->result_weight), addend);
}

// Stores the first row of `to`, and moves that on. `strips` and `adds` are constants.
ALWAYS_INLINE void store_byte_row(PanelBytes *to, const Vec *sums, int strips, bool adds) {
    const ByteSteps *steps = &to->steps;
    Vec v[WAITING_STRIPS];
    UNROLLED for (int s = 0; s < strips; s++) {
        v[s] = vec_fma(sums[s], vec_load(to->scales + s * LANES), vec_load(to->biases + s * LANES));
        v[s] = adds ? add_addend(to, v[s], s, strips) : vec_min(vec_set(steps->greatest), v[s]);
    }
    UNROLLED for (int s = strips; s < WAITING_STRIPS; s++) {
        v[s] = v[s % strips];
    }
    VecBytes bytes = vec_quantize_four(v, adds ? steps->total_zero : steps->zero);
    if (!adds) {
        bytes = vec_max_bytes(bytes, (VecBytes){0} + steps->least_byte);
    }
    if (to->columns == strips * LANES) {
        vec_store_some(to->out, bytes, (size_t)strips * LANES);
    } else {
        vec_store_some(to->out, bytes, (size_t)to->columns);
    }
    to->out += to->out_stride;
    to->addend = adds ? to->addend + to->addend_stride : NULL;
}

ALWAYS_INLINE void store_sums_as_bytes(PanelBytes *to, const VecInt *sums, int strips, bool adds) {
    Vec v[WAITING_STRIPS];
    UNROLLED for (int s = 0; s < strips; s++) {
        v[s] = vec_of_ints(sums[s]);
    }
    store_byte_row(to, v, strips, adds);
}
