// Attention as two fixed-point products, whose weights are a head's keys and values. A few queries
// at a time go through both, so their scores stay in the cache.
//
// The balance makes up for keys' outlier channels in the first product, and in the second for
// values that are much larger or smaller than the rest.
#include <math.h>

#include "kernels/attention.h"
#include "kernels/fixed/isa.h"
#include "kernels/simd_rough.h"

enum {
    // Many small weights beside a large one would all be rounded down, so segments are short.
    SEGMENT_KEYS = 192,
    QUERIES_AT_ONCE = 2 * FIXED_TILE_ROWS,
};

// The scores' rounding error, for a query and a key whose factors are 1; and the most that is
// allowed, since it becomes the weights' relative error.
static const float UNIT_ERROR = 19000;
static const float GREATEST_ERROR = 1e-3F;

// The start of a thread's scratch memory, and then what it points to.
typedef struct Head {
    FixedWeights keys;
    FixedWeights values;
    float greatest_factor; // of the keys
    float *scores;
    int64_t score_stride;
    int32_t *rounded; // queries, and then their weights
    // While the head is prepared. These lie over the two above.
    float *strips;
    float *sums;
    float *inverses;
    size_t size;
} Head;

static void *take(char *memory, size_t *used, int64_t floats) {
    size_t start = *used;
    *used += (size_t)round_up(floats, LINE_STEPS) * sizeof(float);
    return memory ? memory + start : NULL;
}

static FixedWeights take_weights(char *memory, size_t *used, Segments segments, int64_t columns) {
    FixedWeights weights = {.segments = segments,
                            .strip_stride = fixed_strip_vectors(&segments) * LANES};
    weights.balance = take(memory, used, segments.terms);
    weights.strips = take(memory, used, ceil_div(columns, LANES) * weights.strip_stride);
    return weights;
}

static Head lay_out(int64_t count, int64_t depth, int64_t width, char *memory) {
    size_t used = (size_t)round_up(sizeof(Head), CACHE_LINE);
    Head head = {.score_stride = round_up(count, LANES) + LANES};
    head.keys = take_weights(memory, &used, segments_of(depth, LONGEST_SEGMENT), count);
    head.values = take_weights(memory, &used, segments_of(count, SEGMENT_KEYS), width);
    size_t preparing = used;
    head.scores = take(memory, &used, QUERIES_AT_ONCE * head.score_stride);
    head.rounded = take(memory, &used,
                        QUERIES_AT_ONCE * max_i64(fixed_row_stride(&head.keys.segments),
                                                  fixed_row_stride(&head.values.segments)));
    head.strips = take(memory, &preparing,
                       max_i64(round_up(count, LANES) * depth, count * round_up(width, LANES)));
    head.sums = take(memory, &preparing, max_i64(count, depth) * LANES);
    head.inverses = take(memory, &preparing, round_up(max_i64(count, depth), LANES));
    head.size = used > preparing ? used : preparing;
    return head;
}

size_t ISA_NAME(fixed_head_size)(int64_t count, int64_t depth, int64_t width) {
    return lay_out(count, depth, width, NULL).size;
}

static bool round_matrix(const Head *head, const WeightLayout *layout, const float *from,
                         const FixedWeights *to) {
    const int64_t terms = layout->depth;
    const int64_t strips = ceil_div(layout->columns, LANES);
    ISA_NAME(pack)(layout, from, (Range){0, strips}, (Range){0, terms}, head->strips);
    memset(head->sums, 0, (size_t)terms * sizeof(Vec));
    for (int64_t strip = 0; strip < strips; strip++) {
        ISA_NAME(fixed_weigh)(head->strips + strip * terms * LANES, terms, head->sums);
    }
    float *balance = (float *)to->balance;
    ISA_NAME(fixed_totals)(head->sums, terms, balance);
    for (int64_t k = 0; k < terms; k += LANES) {
        Vec total = vec_load_part(balance + k, lanes_within(terms - k));
        Vec mean = vec_max(total / (float)layout->columns, vec_set(LEAST_BALANCE));
        vec_store(balance + k, mean);
        vec_store(head->inverses + k, 1.0F / mean);
    }
    bool finite = true;
    for (int64_t strip = 0; finite && strip < strips; strip++) {
        finite =
            ISA_NAME(fixed_round_strip)(to, head->inverses, head->strips + strip * terms * LANES,
                                        NULL, (int32_t *)to->strips + strip * to->strip_stride);
    }
    return finite;
}

bool ISA_NAME(fixed_round_head)(const AttentionBlock *block, bool paired, void *scratch) {
    const int64_t count = block->rows.count;
    Head *head = scratch;
    *head = lay_out(count, block->depth, block->width, scratch);
    head->keys.paired = paired;
    head->values.paired = paired;
    const WeightLayout keys = {count, 1, block->depth, block->keys.stride, 0, 1};
    const WeightLayout values = {block->width, 1, count, 1, 0, block->values.stride};
    if (!round_matrix(head, &keys, block->keys.data, &head->keys) ||
        !round_matrix(head, &values, block->values.data, &head->values)) {
        return false;
    }
    Vec greatest = vec_zero();
    for (int64_t strip = 0; strip * LANES < count; strip++) {
        greatest = vec_max(vec_load(head->keys.strips + strip * head->keys.strip_stride), greatest);
    }
    head->greatest_factor = vec_greatest(greatest);
    return true;
}

static bool scores_are_accurate(const Head *head, const FixedRows *queries, float scale) {
    const Segments *segments = &head->keys.segments;
    const float error = UNIT_ERROR * fabsf(scale) * head->greatest_factor;
    bool accurate = true;
    for (int64_t r = 0; r < queries->rows.end; r++) {
        for (int64_t segment = 0; segment < segments->count; segment++) {
            float factor = fixed_row_factor(fixed_header(queries, segments, r, segment));
            accurate &= error * factor <= GREATEST_ERROR;
        }
    }
    return accurate;
}

// Scales and masks a row's products, and returns their maximum in each lane.
static Vec mask_row(const AttentionRows *rows, const float *mask, float *scores) {
    const Vec scale = vec_set(rows->scale);
    const Vec uniform = vec_set(mask ? mask[0] : 0);
    const bool varies = mask && rows->mask_stride != 0;
    const bool replaces = rows->mask_replaces;
    const int64_t count = rows->count;
    Vec greatest = vec_set(-INFINITY);
    for (int64_t i = 0; i < count; i += LANES) {
        int lanes = lanes_within(count - i);
        Vec bias = varies ? vec_load_part(mask + i, lanes) : uniform;
        Vec v = mask_score(vec_load(scores + i), scale, bias, replaces);
        v = lanes == LANES ? v : vec_fill_tail(v, lanes, -INFINITY);
        vec_store(scores + i, v);
        greatest = vec_max(v, greatest);
    }
    return greatest;
}

// The same where there is no mask, except that the scale is left for later.
static Vec greatest_in_row(int64_t count, float *scores) {
    const int64_t last = (count - 1) / LANES * LANES;
    Vec greatest[] = {vec_fill_tail(vec_load(scores + last), (int)(count - last), -INFINITY),
                      vec_load(scores + max_i64(last - LANES, 0))};
    vec_store(scores + last, greatest[0]);
    greatest[1] = last > 0 ? greatest[1] : greatest[0];
    for (int64_t i = 0; i + LANES < last; i += 2 * LANES) {
        greatest[0] = vec_max(vec_load(scores + i), greatest[0]);
        greatest[1] = vec_max(vec_load(scores + i + LANES), greatest[1]);
    }
    return vec_max(greatest[0], greatest[1]);
}

// Turns scores into weights, and returns their sum in each lane.
static Vec weigh_row(int64_t count, float greatest, float scale, float *scores) {
    Vec total = vec_zero();
    for (int64_t i = 0; i < count; i += LANES) {
        Vec weight = vec_rough_exp2((vec_load(scores + i) - greatest) * scale);
        vec_store(scores + i, weight);
        total += weight;
    }
    return total;
}

// Gives what each row of weights must be multiplied by to add up to 1. That is NaN if it has none.
static void weigh_batch(const Head *head, const AttentionRows *rows, Range batch, float *scores,
                        float *shares) {
    const bool plain = !rows->mask && rows->scale > 0;
    const int count = (int)(batch.end - batch.first);
    Vec lanes[FIXED_BATCH] = {0};
    for (int r = 0; r < count; r++) {
        const float *mask = shifted_floats(rows->mask, (batch.first + r) * rows->mask_row_stride);
        float *row = scores + r * head->score_stride;
        lanes[r] = plain ? greatest_in_row(rows->count, row) : mask_row(rows, mask, row);
    }
    const Vec greatest = fold_each(lanes, FIXED_BATCH, FOLD_GREATEST);
    for (int r = 0; r < count; r++) {
        lanes[r] = weigh_row(rows->count, greatest[r], plain ? rows->scale * LOG2_E : LOG2_E,
                             scores + r * head->score_stride);
    }
    vec_store(shares, 1.0F / fold_each(lanes, FIXED_BATCH, FOLD_SUM));
}

static FixedRows rows_for(const Head *head, const FixedWeights *weights, Range queries) {
    return (FixedRows){.data = head->rounded,
                       .stride = fixed_row_stride(&weights->segments),
                       .rows = {0, queries.end - queries.first}};
}

static bool find_scores(const Head *head, const AttentionBlock *block, Range queries) {
    const FixedRows rows = rows_for(head, &head->keys, queries);
    const Rows from = {block->queries.data + queries.first * block->queries.stride,
                       block->queries.stride};
    if (!ISA_NAME(fixed_round_rows)(&head->keys, from, &rows) ||
        !scores_are_accurate(head, &rows, block->rows.scale)) {
        return false;
    }
    const Range strips = {0, ceil_div(block->rows.count, LANES)};
    const Sink sink = {
        .out = head->scores, .out_stride = head->score_stride, .columns = strips.end * LANES};
    ISA_NAME(fixed_multiply)(&head->keys, &rows, strips, &sink);
    return true;
}

static void scale_rows(const FixedRows *rows, const Segments *segments, const float *scales) {
    for (int64_t r = 0; r < rows->rows.end; r++) {
        for (int64_t segment = 0; segment < segments->count; segment++) {
            int32_t *header = fixed_header(rows, segments, r, segment);
            float factor = fixed_row_factor(header) * scales[r];
            memcpy(header, &factor, sizeof factor);
        }
    }
}

static bool mix_values(const Head *head, const AttentionBlock *block, Range queries) {
    float shares[QUERIES_AT_ONCE + LANES];
    for (int64_t first = queries.first; first < queries.end; first += FIXED_BATCH) {
        int64_t row = first - queries.first;
        weigh_batch(head, &block->rows, (Range){first, min_i64(first + FIXED_BATCH, queries.end)},
                    head->scores + row * head->score_stride, shares + row);
    }
    const FixedRows rows = rows_for(head, &head->values, queries);
    const Rows weights = {head->scores, head->score_stride};
    if (!ISA_NAME(fixed_round_rows)(&head->values, weights, &rows)) {
        return false;
    }
    scale_rows(&rows, &head->values.segments, shares);
    const Range strips = {0, ceil_div(block->width, LANES)};
    const Sink sink = {.out = block->out + queries.first * block->out_stride,
                       .out_stride = block->out_stride,
                       .columns = block->width};
    ISA_NAME(fixed_multiply)(&head->values, &rows, strips, &sink);
    return true;
}

bool ISA_NAME(fixed_attend)(const AttentionBlock *block, void *scratch) {
    bool done = true;
    for (int64_t first = 0; done && first < block->rows.rows; first += QUERIES_AT_ONCE) {
        Range queries = {first, min_i64(first + QUERIES_AT_ONCE, block->rows.rows)};
        done = find_scores(scratch, block, queries) && mix_values(scratch, block, queries);
    }
    return done;
}
