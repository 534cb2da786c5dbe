// The sums of one line of a depthwise convolution.
#include "kernels/dots/dot.h"

// The commonest window has so few words that its weights stay in registers.
enum { FEW_WORDS = 3, WINDOWS_AT_ONCE = 4 };

ALWAYS_INLINE void add_few_words(const int32_t *weights, VecInt start, DotLine line,
                                 int32_t *sums) {
    Factor factors[FEW_WORDS];
    int64_t offsets[FEW_WORDS];
    UNROLLED for (int word = 0; word < FEW_WORDS; word++) {
        factors[word] = signed_factor(vec_load_ints(weights + word * LANES));
        offsets[word] = line.offsets[word];
    }
    for (int64_t i = 0; i < line.count; i++) {
        VecInt sum = start;
        UNROLLED for (int word = 0; word < FEW_WORDS; word++) {
            VecInt pixel = vec_load_ints(line.pixels + i * line.step + offsets[word]);
            sum = dot_add(sum, unsigned_factor(pixel), factors[word]);
        }
        vec_store_ints(sums + i * WAITING_COLUMNS, sum);
    }
}

// The last batch of windows is filled up with repeats.
ALWAYS_INLINE void add_words(const int32_t *weights, int64_t words, VecInt start, DotLine line,
                             int32_t *to) {
    for (int64_t first = 0; first < line.count; first += WINDOWS_AT_ONCE) {
        VecInt sums[WINDOWS_AT_ONCE];
        int64_t windows[WINDOWS_AT_ONCE];
        UNROLLED for (int i = 0; i < WINDOWS_AT_ONCE; i++) {
            sums[i] = start;
            windows[i] = min_i64(first + i, line.count - 1);
        }
        for (int64_t word = 0; word < words; word++) {
            Factor factor = signed_factor(vec_load_ints(weights + word * LANES));
            const int32_t *pixels = line.pixels + line.offsets[word];
            UNROLLED for (int i = 0; i < WINDOWS_AT_ONCE; i++) {
                VecInt pixel = vec_load_ints(pixels + windows[i] * line.step);
                sums[i] = dot_add(sums[i], unsigned_factor(pixel), factor);
            }
        }
        UNROLLED for (int i = 0; i < WINDOWS_AT_ONCE; i++) {
            vec_store_ints(to + windows[i] * WAITING_COLUMNS, sums[i]);
        }
    }
}

void DOT_NAME(dot_depthwise)(const DotPanel *panel, const DotLine *line, int32_t *sums) {
    DotLine strip = *line;
    for (int s = 0; s < panel->strips; s++) {
        const int32_t *weights = panel->weights + s * panel->strip_stride;
        VecInt start = vec_load_ints(panel->starts + s * LANES);
        if (panel->words == FEW_WORDS) {
            add_few_words(weights, start, strip, sums + s * LANES);
        } else {
            add_words(weights, panel->words, start, strip, sums + s * LANES);
        }
        strip.pixels += LANES;
    }
}
