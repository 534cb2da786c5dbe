// What the kernels of integer and narrow products share: sums that wait in a small buffer, and
// their way from there to the output.
#pragma once

#include "kernels/dots.h"
#include "kernels/simd_bytes.h"
#include "kernels/tile.h"

enum {
    WAITING_COLUMNS = WAITING_STRIPS * LANES, // also the distance between rows of sums
    CHUNK_ROWS = 48,                          // that go through the buffer at once
};

// Some strips of an integer product, and the terms of their columns.
typedef struct Panel {
    _Alignas(CACHE_LINE) int32_t starts[WAITING_COLUMNS];
    int32_t zeros[WAITING_COLUMNS]; // each column's sum loses this many times the sum of its inputs
    float scales[WAITING_COLUMNS];
    float biases[WAITING_COLUMNS];
    Range strips;
    DotPanel dots;
    PanelBytes bytes;
    bool is_direct; // its sums can go straight to `bytes`
} Panel;

void ISA_NAME(open_panel)(const IntegerProduct *product, Range strips, Panel *panel);

// These finish the sums of some rows of one panel, and may overwrite them.
void ISA_NAME(finish_integers)(const ByteSink *sink, const Panel *panel, int32_t *sums, Range rows);
void ISA_NAME(finish_floats)(const Sink *sink, const float *sums, Range rows, Range strips);

// The height of the next chunk. The last two share what is left, so that neither is tiny.
ALWAYS_INLINE int64_t chunk_rows(int64_t left) {
    if (left <= CHUNK_ROWS) {
        return left;
    }
    return left < CHUNK_ROWS + CHUNK_ROWS / 2 ? CHUNK_ROWS / 2 : CHUNK_ROWS;
}

// Spreads the fetching of `size` bytes over so many steps. A step fetches a line at most.
ALWAYS_INLINE Prefetch prefetch_over(const void *upcoming, int64_t size, int64_t steps) {
    return (Prefetch){upcoming, min_i64(ceil_div(size, max_i64(steps, 1)), CACHE_LINE)};
}
