// Rounds rows of inputs. They go in batches, since folding the lanes of several vectors at once
// costs little more than folding those of one.
#include <math.h>

#include "kernels/fixed/isa.h"

enum { CHUNK = STEP_SHORTS * LANES }; // the terms in a vector of steps

// Squares lose their precision not far below the first. A row that stays under the second would
// lose bits to that.
static const float LEAST_FACTOR = 0x1p-60F;
static const float LEAST_ROW = 0x1p-40F;

// Each stage ends in a long chain of dependent instructions. Short rows go through a stage several
// batches at a time, so that those overlap.
enum { MOST_GROUP_ROWS = 48, GROUP_FLOATS = 5 << 10 };

// Some rows that stay in the first-level cache, and one segment of them.
typedef struct Group {
    const FixedWeights *weights;
    Rows from;
    int32_t *to;
    int64_t stride;
    int64_t count;
    Range terms;
    // For each row.
    _Alignas(Vec) float squares[MOST_GROUP_ROWS + LANES];
    float greatest[MOST_GROUP_ROWS + LANES];
    float scales[MOST_GROUP_ROWS];
    float factors[MOST_GROUP_ROWS];
    float health[MOST_GROUP_ROWS]; // the greatest of all segments so far; NaN if one is not finite
    int32_t corrections[MOST_GROUP_ROWS + LANES];
} Group;

// A short batch is filled up with repeats of its last row.
ALWAYS_INLINE void point_at_batch(const Group *group, int64_t first, const float **from) {
    const float *row = group->from.data + first * group->from.stride;
    UNROLLED for (int r = 0; r < FIXED_BATCH; r++) {
        from[r] = row;
        row += first + r + 1 < group->count ? group->from.stride : 0;
    }
}

ALWAYS_INLINE void measure_vector(const float *const *from, const float *balances, int64_t k,
                                  int64_t remaining, Vec *squares, Vec *greatest) {
    Vec balance = vec_load_within(balances + k, remaining);
    UNROLLED for (int r = 0; r < FIXED_BATCH; r++) {
        Vec v = vec_load_within(from[r] + k, remaining) * balance;
        squares[r] = vec_fma(v, v, squares[r]);
        greatest[r] = vec_widest(greatest[r], v);
    }
}

static void measure(Group *group) {
    const Range terms = group->terms;
    const float *balance = group->weights->balance;
    for (int64_t first = 0; first < group->count; first += FIXED_BATCH) {
        const float *from[FIXED_BATCH];
        point_at_batch(group, first, from);
        Vec squares[FIXED_BATCH];
        Vec greatest[FIXED_BATCH];
        UNROLLED for (int r = 0; r < FIXED_BATCH; r++) {
            squares[r] = vec_zero();
            greatest[r] = vec_zero();
        }
        int64_t k = terms.first;
        for (; k + LANES <= terms.end; k += LANES) {
            measure_vector(from, balance, k, LANES, squares, greatest);
        }
        if (k < terms.end) {
            measure_vector(from, balance, k, terms.end - k, squares, greatest);
        }
        vec_store(group->squares + first, fold_each(squares, FIXED_BATCH, FOLD_SUM));
        vec_store(group->greatest + first, fold_each(greatest, FIXED_BATCH, FOLD_GREATEST));
    }
}

// After the first segment, which goes last, a row that cannot be rounded has a factor of NaN.
static bool find_factors(Group *group, bool is_last_segment) {
    Vec check = vec_zero();
    for (int64_t first = 0; first < group->count; first += LANES) {
        Vec squares = vec_load(group->squares + first);
        Vec greatest = vec_load(group->greatest + first);
        Vec factors = vec_max(fixed_factor(squares, greatest), vec_set(LEAST_FACTOR));
        vec_store(group->scales + first, 1.0F / factors);
        Vec health =
            is_last_segment ? greatest : vec_max(greatest, vec_load(group->health + first));
        health = vec_fma(squares, vec_zero(), health);
        vec_store(group->health + first, health);
        if (group->terms.first == 0) {
            Vec if_small = vec_select(vec_equal(health, vec_zero()), factors, vec_set(NAN));
            factors = vec_select(vec_less(vec_set(LEAST_ROW), health), factors, if_small);
            check += factors;
        }
        vec_store(group->factors + first, factors);
    }
    return !mask_any(vec_is_nan(check));
}

typedef struct Batch {
    const float *from[FIXED_BATCH];
    const float *balance;
    const float *scales;
    int32_t *to;
    int64_t stride;
    int64_t count;
    Shorts before[FIXED_BATCH]; // each row's last vector of steps
    Shorts products[FIXED_BATCH];
} Batch;

// The lanes of a vector of steps that are the second of their turn.
ALWAYS_INLINE Shorts second_steps(int64_t first_step) {
    static const int32_t pattern[] = {0, -1, 0, 0, -1, 0, 0, -1, 0, 0, -1, 0, 0, -1, 0, 0, -1, 0};
    return shorts_load(pattern + (uint32_t)first_step % TURN_STEPS);
}

ALWAYS_INLINE void round_chunk(Batch *batch, int64_t k, int64_t remaining) {
    const Vec balances[] = {vec_load_within(batch->balance + k, remaining),
                            vec_load_within(batch->balance + k + LANES, remaining - LANES)};
    const int64_t step = (int64_t)((uint64_t)k / STEP_SHORTS);
    const Shorts seconds = second_steps(step);
    int32_t *to = batch->to + step;
    UNROLLED for (int r = 0; r < FIXED_BATCH; r++) {
        if (r < batch->count) {
            const float *from = batch->from[r] + k;
            Vec scale = vec_set(batch->scales[r]);
            Vec low = vec_load_within(from, remaining) * balances[0];
            Vec high = vec_load_within(from + LANES, remaining - LANES) * balances[1];
            Shorts steps = shorts_join(shorts_round(low, scale), shorts_round(high, scale));
            shorts_store(to, steps);
            to = (int32_t *)opaque(to + batch->stride);
            if (CAN_PAIR) {
                batch->products[r] = shorts_dot(batch->products[r], steps & seconds,
                                                shorts_shift_in(steps, batch->before[r]));
                batch->before[r] = steps;
            }
        }
    }
}

static void round_segment(Group *group) {
    const Range terms = group->terms;
    for (int64_t first = 0; first < group->count; first += FIXED_BATCH) {
        Batch batch;
        point_at_batch(group, first, batch.from);
        batch.balance = group->weights->balance;
        batch.scales = group->scales + first;
        batch.to = group->to + first * group->stride;
        batch.stride = group->stride;
        batch.count = group->count - first;
        UNROLLED for (int r = 0; r < FIXED_BATCH; r++) {
            batch.before[r] = (Shorts){0};
            batch.products[r] = (Shorts){0};
        }
        int64_t k = terms.first;
        for (; k + CHUNK <= terms.end; k += CHUNK) {
            round_chunk(&batch, k, CHUNK);
        }
        if (k < terms.end) {
            round_chunk(&batch, k, terms.end - k);
        }
        Vec products[FIXED_BATCH];
        UNROLLED for (int r = 0; r < FIXED_BATCH; r++) {
            products[r] = (Vec)batch.products[r];
        }
        Shorts corrections = {0};
        if (CAN_PAIR && group->weights->paired) {
            corrections -= (Shorts)fold_each(products, FIXED_BATCH, FOLD_SHORTS);
        }
        shorts_store(group->corrections + first, corrections);
    }
}

// A turn's zeros may lie beyond the last vector of terms.
static void write_headers(const Group *group, int64_t segment, bool is_last_segment) {
    const Segments segments = group->weights->segments;
    const int64_t written = round_up(segments.terms, CHUNK) / STEP_SHORTS;
    const int64_t stride = group->stride;
    int32_t *row = group->to;
    for (int64_t r = 0, count = group->count; r < count; r++, row += stride) {
        if (is_last_segment && written < segments.steps) {
            memset(row + written, 0, (TURN_STEPS - 1) * sizeof(int32_t));
        }
        const RowSegment header = {group->factors[r], group->corrections[r]};
        memcpy(row + segments.steps + 2 * segment, &header, sizeof header);
    }
}

static int64_t group_rows(int64_t terms) {
    int64_t rows = MOST_GROUP_ROWS;
    while (rows > FIXED_BATCH && rows * terms > GROUP_FLOATS) {
        rows -= FIXED_BATCH;
    }
    return rows;
}

bool ISA_NAME(fixed_round_rows)(const FixedWeights *weights, Rows from, const FixedRows *to) {
    const Segments *segments = &weights->segments;
    const int64_t count = to->rows.end - to->rows.first;
    const int64_t most = group_rows(segments->terms);
    bool rounded = true;
    Group group;
    group.weights = weights;
    group.stride = to->stride;
    for (int64_t first = 0; first < count; first += most) {
        group.from = (Rows){from.data + first * from.stride, from.stride};
        group.to = to->data + first * to->stride;
        group.count = min_i64(most, count - first);
        // The last segment goes first, because its last vector may cover the place of the headers.
        for (int64_t segment = segments->count - 1; segment >= 0; segment--) {
            bool is_last = segment == segments->count - 1;
            Range steps = segment_steps(segments, segment);
            group.terms.first = steps.first * STEP_SHORTS;
            group.terms.end = min_i64(steps.end * STEP_SHORTS, segments->terms);
            measure(&group);
            rounded &= find_factors(&group, is_last);
            round_segment(&group);
            write_headers(&group, segment, is_last);
        }
    }
    return rounded;
}

// Each window of a convolution becomes a row with a scale of its own, so that no result loses
// precision to a pixel that it does not depend on.
bool ISA_NAME(fixed_round_input)(const Product *product, const FixedRows *to, float *scratch) {
    const FixedWeights *weights = product->fixed;
    if (!product->window) {
        Rows from = {product->input + to->rows.first * product->input_stride,
                     product->input_stride};
        return ISA_NAME(fixed_round_rows)(weights, from, to);
    }
    const Range terms = {0, weights->segments.terms};
    const Rows unfolded = {scratch, fixed_unfolded_stride(&weights->segments)};
    const int64_t most = min_i64(group_rows(terms.end), FIXED_UNFOLDED_ROWS);
    FixedRows group = *to;
    bool rounded = true;
    for (; group.rows.first < to->rows.end; group.rows.first = group.rows.end) {
        group.rows.end = min_i64(group.rows.first + most, to->rows.end);
        group.data = to->data + (group.rows.first - to->rows.first) * to->stride;
        ISA_NAME(unfold_rows)(product, group.rows, terms, scratch, unfolded.stride);
        rounded &= ISA_NAME(fixed_round_rows)(weights, unfolded, &group);
    }
    return rounded;
}
