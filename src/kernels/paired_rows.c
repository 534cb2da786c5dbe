// Prepares the rows and the columns of a product whose terms are paired; see paired.h.
#include <math.h>

#include "kernels/paired.h"

// Rows are measured together, so that their two sums each fill one vector.
enum { GROUP_ROWS = LANES / 2 };

void ISA_NAME(pair_weights)(const float *strip, int64_t length, float *products, float *squares) {
    Vec product = vec_zero();
    Vec square[STEP_TERMS] = {0};
    int64_t k = 0;
    for (; k + STEP_TERMS <= length; k += STEP_TERMS) {
        Vec v[STEP_TERMS];
        UNROLLED for (int i = 0; i < STEP_TERMS; i++) {
            v[i] = vec_load(strip + (k + i) * LANES);
            square[i] = vec_fma(v[i], v[i], square[i]);
        }
        UNROLLED for (int pair = 0; pair < STEP_PAIRS; pair++) {
            product = vec_fma(v[2 * pair], v[2 * pair + 1], product);
        }
    }
    Vec total = vec_load(squares);
    for (; k < length; k++) {
        total = vec_fma(vec_load(strip + k * LANES), vec_load(strip + k * LANES), total);
    }
    UNROLLED for (int i = 0; i < STEP_TERMS; i++) {
        total += square[i];
    }
    vec_store(products, product);
    vec_store(squares, total);
}

bool ISA_NAME(pair_screen)(const float *strip, int64_t length, int columns, const float *squares) {
    // Of the column's root mean square. One weight in fifty is this faint by chance.
    const float faint_share = 1.0F / 64;
    const float most_faint = (float)length / 4;
    const int fewest_telling_columns = 4;
    const Vec faint_below = vec_sqrt(vec_load(squares) / (float)length) * faint_share;
    Vec faint = vec_zero();
    bool has_faint_term = false;
    for (int64_t k = 0; k < length; k++) {
        Mask is_strong = vec_less(faint_below, vec_abs(vec_load(strip + k * LANES)));
        faint = vec_select(is_strong, faint, faint + 1.0F);
        has_faint_term |= !mask_any(is_strong);
    }
    return !mask_any(vec_less(vec_set(most_faint), vec_fill_tail(faint, columns, 0))) &&
           !(has_faint_term && columns >= fewest_telling_columns);
}

size_t ISA_NAME(paired_rows_size)(int64_t rows) {
    return (size_t)rows * sizeof(PackedRow);
}

// All ones in the lanes that hold the first term of a pair, for a vector `phase` into a step.
ALWAYS_INLINE VecInt pair_starts(int phase) {
#if REGISTERS >= 32
    static const int32_t starts[] = {-1, 0, 0, -1, 0, 0, -1, 0, 0, -1, 0, 0, -1, 0, 0, -1, 0, 0};
#else
    static const int32_t starts[] = {-1, 0, -1, 0, 0, -1, 0, -1, 0, 0, -1, 0};
#endif
    return (VecInt)vec_load(starts + phase);
}

// Each row's sum of squares, and then each one's sum of the products of its pairs.
ALWAYS_INLINE Vec measure_rows(const float *const *rows, int64_t length) {
    const int64_t paired = length - length % STEP_TERMS;
    Vec sums[LANES] = {0};
    int phase = 0;
    int64_t k = 0;
    for (; k + LANES < paired; k += LANES, phase = (phase + LANES) % STEP_TERMS) {
        UNROLLED for (int r = 0; r < GROUP_ROWS; r++) {
            Vec v = vec_load(rows[r] + k);
            Vec partners = (Vec)((VecInt)vec_load(rows[r] + k + 1) & pair_starts(phase));
            sums[r] = vec_fma(v, v, sums[r]);
            sums[GROUP_ROWS + r] = vec_fma(v, partners, sums[GROUP_ROWS + r]);
        }
    }
    for (; k < length; k += LANES, phase = (phase + LANES) % STEP_TERMS) {
        UNROLLED for (int r = 0; r < GROUP_ROWS; r++) {
            Vec v = vec_load_within(rows[r] + k, length - k);
            Vec partners = (Vec)((VecInt)vec_load_within(rows[r] + k + 1, paired - k - 1) &
                                 pair_starts(phase));
            sums[r] = vec_fma(v, v, sums[r]);
            sums[GROUP_ROWS + r] = vec_fma(v, partners, sums[GROUP_ROWS + r]);
        }
    }
    return vec_sums(sums);
}

static bool is_all_zeros(const float *row, int64_t length) {
    VecInt bits = {0};
    for (int64_t k = 0; k < length; k += LANES) {
        bits |= (VecInt)vec_load_within(row + k, length - k);
    }
    return !mask_any(vec_is_nan((Vec)((bits & INT32_MAX) != 0)));
}

// Scales each row by the power of two that brings its norm nearest to `norm`. False if one is not
// finite, or is too far off for its squares to be trusted.
static bool pack_group(const float *const *rows, int count, int64_t length, float norm,
                       PackedRow *to) {
    const float least = 0x1p-60F;
    const float greatest = 0x1p60F;
    const int32_t exponent_bits = 0x7f800000;
    const Vec sums = measure_rows(rows, length);
    const Vec scales = (Vec)((VecInt)(norm * vec_sqrt(2 / vec_abs(sums))) & exponent_bits);
    const Vec factors = 1 / scales;
    for (int r = 0; r < count; r++) {
        bool trusted = sums[r] >= least && sums[r] <= greatest;
        if (!trusted && !is_all_zeros(rows[r], length)) {
            return false;
        }
        const float scale = trusted ? scales[r] : 0;
        const float *row = rows[r];
        int64_t k = 0;
        for (; k + LANES <= length; k += LANES) {
            vec_store(to[r].terms + k, vec_load(row + k) * scale);
        }
        if (k < length) {
            vec_store(to[r].terms + k, vec_load_within(row + k, length - k) * scale);
        }
        to[r].own = sums[GROUP_ROWS + r] * scale * scale;
        to[r].factor = trusted ? factors[r] : 0;
    }
    return true;
}

bool ISA_NAME(pair_rows)(const PairedPass *pass, Range rows, void *memory) {
    const Product *product = pass->product;
    PackedRow *to = memory;
    for (int64_t first = rows.first; first < rows.end; first += GROUP_ROWS, to += GROUP_ROWS) {
        int count = (int)min_i64(GROUP_ROWS, rows.end - first);
        if (product->window) {
            const Range group = {first, first + count};
            ISA_NAME(unfold_rows)
            (product, group, pass->terms, to->terms, sizeof *to / sizeof(float));
        }
        const float *from[GROUP_ROWS];
        for (int r = 0; r < GROUP_ROWS; r++) {
            if (r > 0 && r >= count) {
                from[r] = from[0];
            } else if (product->window) {
                from[r] = to[r].terms;
            } else {
                from[r] = product->input + (first + r) * product->input_stride + pass->terms.first;
            }
        }
        if (!pack_group(from, count, pass->terms.end - pass->terms.first, pass->column_norm, to)) {
            return false;
        }
    }
    return true;
}
