// The sums of one line of a depthwise convolution.
#include "kernels/dots/dot.h"
#include "kernels/requantize.h"

enum { WINDOWS = REGISTERS / 8 }; // at once

typedef VecInt WindowSums[WINDOWS][WAITING_STRIPS];

ALWAYS_INLINE void add_words(WindowSums sums, const DotPanel *panel, const DotLine *line,
                             const int64_t *windows, int strips) {
    const int32_t *pixels[WINDOWS];
    UNROLLED for (int i = 0; i < WINDOWS; i++) {
        pixels[i] = line->pixels + windows[i] * line->step;
        UNROLLED for (int s = 0; s < strips; s++) {
            sums[i][s] = vec_load_ints(panel->starts + s * LANES);
        }
    }
    int64_t word = 0;
    do {
        int64_t offset = line->offsets[word];
        UNROLLED for (int s = 0; s < strips; s++) {
            const int32_t *weights = panel->weights + s * panel->strip_stride + word * LANES;
            Factor factor = signed_factor(vec_load_ints(weights));
            UNROLLED for (int i = 0; i < WINDOWS; i++) {
                VecInt pixel = vec_load_ints(pixels[i] + offset + s * LANES);
                sums[i][s] = dot_add(sums[i][s], unsigned_factor(pixel), factor);
            }
        }
    } while (++word < panel->words);
    UNROLLED for (int i = 0; i < WINDOWS; i++) {
        UNROLLED for (int s = 0; s < strips; s++) {
            sums[i][s] = ints_settled(sums[i][s]);
        }
    }
}

// The last batch of windows is filled up with repeats.
ALWAYS_INLINE void convolve_line(const DotPanel *panel, const DotLine *line,
                                 const PanelBytes *bytes, int32_t *to, int strips) {
    int64_t count = line->count;
    for (int64_t first = 0; first < count; first += WINDOWS) {
        int64_t windows[WINDOWS];
        UNROLLED for (int i = 0; i < WINDOWS; i++) {
            windows[i] = min_i64(first + i, count - 1);
        }
        WindowSums sums;
        add_words(sums, panel, line, windows, strips);
        if (bytes) {
            PanelBytes out = bytes_from_row(bytes, line->first_row + first, false);
            UNROLLED for (int i = 0; i < WINDOWS; i++) {
                if (first + i < count) {
                    store_sums_as_bytes(&out, sums[i], strips, false);
                }
            }
            continue;
        }
        UNROLLED for (int i = 0; i < WINDOWS; i++) {
            UNROLLED for (int s = 0; s < strips; s++) {
                vec_store_ints(to + windows[i] * WAITING_COLUMNS + s * LANES, sums[i][s]);
            }
        }
    }
}

void DOT_NAME(dot_depthwise)(const DotPanel *panel, const DotLine *line, const PanelBytes *bytes,
                             int32_t *sums) {
#define LINE_CASE(strips)                                \
    case strips:                                         \
        convolve_line(panel, line, bytes, sums, strips); \
        break;
    switch (panel->strips) {
        PANEL_WIDTHS(LINE_CASE)
    default:
        break;
    }
}
