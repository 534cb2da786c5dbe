// Turns strips of float weights into fixed point, and back.
#include "kernels/fixed/isa.h"

// A column under this is as good as zeros, and its factor would not be a normal number.
static const float LEAST_MAGNITUDE = 0x1p-110F;

// Sums over a strip go side by side, since each addition must wait for the last.
enum { CHAINS = 4 };

ALWAYS_INLINE Vec term_or_zero(const float *strip, int64_t term, int64_t end) {
    return term < end ? vec_load(strip + term * LANES) : vec_zero();
}

void ISA_NAME(fixed_weigh)(const float *strip, int64_t terms, float *sums) {
    Vec sizes[CHAINS] = {0};
    for (int64_t k = 0; k < terms; k += CHAINS) {
        UNROLLED for (int i = 0; i < CHAINS; i++) {
            sizes[i] += vec_abs(term_or_zero(strip, k + i, terms));
        }
    }
    Vec mean = (sizes[0] + sizes[1] + sizes[2] + sizes[3]) / (float)terms;
    Vec inverse = 1.0F / vec_max(mean, vec_set(LEAST_MAGNITUDE));
    for (int64_t i = 0; i < terms * LANES; i += LANES) {
        vec_store(sums + i, vec_fma(vec_abs(vec_load(strip + i)), inverse, vec_load(sums + i)));
    }
}

void ISA_NAME(fixed_totals)(const float *vectors, int64_t count, float *totals) {
    for (int64_t first = 0; first < count; first += LANES) {
        Vec some[LANES];
        UNROLLED for (int i = 0; i < LANES; i++) {
            some[i] = term_or_zero(vectors, first + i, count);
        }
        vec_store_part(totals + first, vec_sums(some), lanes_within(count - first));
    }
}

// Divides by the balance, and returns each column's greatest magnitude.
static Vec balance_strip(const float *inverses, int64_t terms, float *strip) {
    Vec greatest[CHAINS] = {0};
    for (int64_t k = 0; k < terms; k += CHAINS) {
        UNROLLED for (int i = 0; i < CHAINS; i++) {
            if (k + i < terms) {
                Vec v = vec_load(strip + (k + i) * LANES) * inverses[k + i];
                vec_store(strip + (k + i) * LANES, v);
                greatest[i] = vec_widest(greatest[i], v);
            }
        }
    }
    return vec_max(vec_max(greatest[0], greatest[1]), vec_max(greatest[2], greatest[3]));
}

// The greatest sum of squares of any segment, after scaling. NaN if a weight is not finite.
static Vec greatest_squares(const Segments *segments, const float *strip, Vec scale) {
    Vec greatest = vec_zero();
    for (int64_t segment = 0; segment < segments->count; segment++) {
        Range steps = segment_steps(segments, segment);
        int64_t end = min_i64(steps.end * STEP_SHORTS, segments->terms);
        Vec squares[CHAINS] = {0};
        for (int64_t k = steps.first * STEP_SHORTS; k < end; k += CHAINS) {
            UNROLLED for (int i = 0; i < CHAINS; i++) {
                Vec v = term_or_zero(strip, k + i, end) * scale;
                squares[i] = vec_fma(v, v, squares[i]);
            }
        }
        greatest = vec_max_or_nan(greatest, squares[0] + squares[1] + squares[2] + squares[3]);
    }
    return greatest;
}

// Zeros in a pattern, as in a diagonal matrix, keep some results apart from some inputs. Those may
// then differ in scale as much as they like, which one factor for a row cannot follow.
static bool count_faint(const FixedWeights *weights, Vec factor, Mask live, float *strip,
                        float *faint) {
    const float faint_below = 16;
    const float others_to_outvote = 3;
    const Vec for_faint = vec_select(live, vec_set(others_to_outvote), vec_zero());
    const Vec for_other = vec_select(live, vec_set(-1), vec_zero());
    Vec by_column = vec_zero();
    for (int64_t k = 0; k < weights->segments.terms; k++, strip += LANES, faint += LANES) {
        Vec v = vec_load(strip);
        if (weights->balance[k] > LEAST_BALANCE) {
            Vec vote = vec_select(vec_less(vec_abs(v), factor * faint_below), for_faint, for_other);
            vec_store(faint, vec_load(faint) + vote);
            by_column += vote;
        }
        // An infinite input must meet a weight's sign, and not a zero.
        Vec raised = vec_with_sign_of(vec_max(vec_abs(v), factor), v);
        vec_store(strip, vec_select(vec_equal(v, vec_zero()), v, raised));
    }
    return !mask_any(vec_less(vec_zero(), by_column));
}

static void round_steps(const FixedWeights *weights, const float *strip, Vec scale, int32_t *to) {
    const Segments segments = weights->segments;
    int32_t *steps = to + (1 + segments.count) * LANES;
    for (int64_t segment = 0; segment < segments.count; segment++) {
        Range range = segment_steps(&segments, segment);
        Shorts correction = {0};
        for (int64_t step = range.first; step < range.end; step += TURN_STEPS) {
            Shorts turn[TURN_STEPS];
            UNROLLED for (int i = 0; i < TURN_STEPS; i++) {
                int64_t k = (step + i) * STEP_SHORTS;
                turn[i] =
                    shorts_zip(shorts_round(term_or_zero(strip, k, segments.terms), scale),
                               shorts_round(term_or_zero(strip, k + 1, segments.terms), scale));
                shorts_store(steps + (step + i) * LANES, turn[i]);
            }
            correction = shorts_dot(correction, turn[0], turn[1]);
        }
        shorts_store(to + (1 + segment) * LANES, weights->paired ? -correction : (Shorts){0});
    }
}

bool ISA_NAME(fixed_round_strip)(const FixedWeights *weights, const float *inverses, float *strip,
                                 float *faint, int32_t *to) {
    const Vec least = vec_set(LEAST_MAGNITUDE);
    Vec greatest = vec_max(balance_strip(inverses, weights->segments.terms, strip), least);
    Vec squares = greatest_squares(&weights->segments, strip, 1.0F / greatest);
    Vec factor = fixed_factor(squares, vec_set(1)) * greatest;
    if (mask_any(vec_is_nan(squares)) ||
        (faint && !count_faint(weights, factor, vec_less(least, greatest), strip, faint))) {
        return false;
    }
    vec_store(to, factor);
    round_steps(weights, strip, 1.0F / factor, to);
    return true;
}

void ISA_NAME(fixed_widen)(const FixedWeights *weights, int64_t strip, float *to) {
    const int32_t *from = weights->strips + strip * weights->strip_stride;
    const int32_t *steps = from + (1 + weights->segments.count) * LANES;
    const Vec factor = vec_load(from);
    for (int64_t k = 0; k < weights->segments.terms; k++) {
        Vec raised = shorts_raised(shorts_load(steps + k / STEP_SHORTS * LANES), k % STEP_SHORTS);
        vec_store(to + k * LANES, raised * (weights->balance[k] / (1 << SHORT_BITS)) * factor);
    }
}
