// Vectors run along the keys and along the depth. A block of keys stays in the first-level cache
// while each query passes over it, and each pass fetches its share of a later block.
#include <math.h>

#include "kernels/attention.h"
#include "kernels/isa.h"

enum { KEYS_AHEAD = 4 * SPAN_BLOCK_KEYS, SUM_STRIPS = 4 };

// A matrix that is read a block at a time, and what is read after it.
typedef struct Stream {
    CacheRows rows;
    CacheRows next;
} Stream;

static int64_t row_bytes(const AttentionSpan *span, const CacheRows *rows) {
    return rows->length *
           (int64_t)(span->format == FORMAT_FLOAT32 ? sizeof(float) : sizeof(uint16_t));
}

static void fetch_share(const AttentionSpan *span, const Stream *stream, int64_t block, int row) {
    for (int i = row; i < SPAN_BLOCK_KEYS; i += span->row_count) {
        int64_t key = block + KEYS_AHEAD + i;
        bool is_next = key >= span->count;
        const CacheRows *rows = is_next ? &stream->next : &stream->rows;
        const char *start = rows->data + (is_next ? key - span->count : key) * rows->stride;
        for (int64_t byte = 0, end = row_bytes(span, rows); byte < end; byte += CACHE_LINE) {
            __builtin_prefetch(start + byte, 0, 3);
        }
    }
}

// A block as float32: where it lies, or widened once for all the queries.
static Rows read_block(const AttentionSpan *span, const CacheRows *rows, int64_t block) {
    const char *from = rows->data + block * rows->stride;
    if (span->format == FORMAT_FLOAT32) {
        return (Rows){(const float *)from, rows->stride / (int64_t)sizeof(float)};
    }
    int64_t count = min_i64(SPAN_BLOCK_KEYS, span->count - block);
    int64_t together = rows->stride == row_bytes(span, rows) ? count : 1;
    for (int64_t i = 0; i < count; i += together) {
        ISA_NAME(widen_halves)
        (span->format, from + i * rows->stride, together * rows->length,
         span->widened + i * rows->length);
    }
    return (Rows){span->widened, rows->length};
}

// The products with `count` keys. Transposing their partial sums adds all of them up at once.
ALWAYS_INLINE Vec products(const float *query, Rows keys, int count, int64_t depth) {
    Vec sums[LANES];
    UNROLLED for (int r = 0; r < LANES; r++) {
        sums[r] = vec_zero();
    }
    for (int64_t k = 0; k < depth; k += LANES) {
        int lanes = lanes_within(depth - k);
        Vec part = vec_load_part(query + k, lanes);
        UNROLLED for (int r = 0; r < LANES; r++) {
            if (r < count) {
                Vec key = vec_load_part(keys.data + r * keys.stride + k, lanes);
                sums[r] = vec_fma(key, part, sums[r]);
            }
        }
    }
    return vec_sums(sums);
}

// The scores of a vector of keys, from number `first` on. Lanes past the last get minus infinity.
static Vec score(const AttentionSpan *span, const SpanRow *row, Rows keys, int64_t first) {
    int lanes = lanes_within(span->count - first);
    Vec product = lanes == LANES ? products(row->query, keys, LANES, span->keys.length)
                                 : products(row->query, keys, lanes, span->keys.length);
    Vec mask = vec_zero();
    if (row->mask) {
        mask = span->mask_varies ? vec_load_part(row->mask + first, lanes) : vec_set(row->mask[0]);
    }
    Vec scores = mask_score(product, vec_set(span->scale), mask, span->mask_replaces);
    return lanes == LANES ? scores : vec_fill_tail(scores, lanes, -INFINITY);
}

// Where every score is masked, the weights are zeros and not NaN.
static float shift_for(float greatest) {
    return greatest == -INFINITY ? 0 : greatest;
}

static void weigh(float *scores, int64_t count, SpanResult *result) {
    Vec greatest = vec_set(-INFINITY);
    for (int64_t i = 0; i < count; i += LANES) {
        greatest = vec_max(vec_load(scores + i), greatest);
    }
    result->greatest = vec_greatest(greatest);
    Vec shift = vec_set(shift_for(result->greatest));
    Vec total = vec_zero();
    for (int64_t i = 0; i < count; i += LANES) {
        Vec weight = vec_exp(vec_load(scores + i) - shift);
        vec_store(scores + i, weight);
        total += weight;
    }
    result->total = vec_sum(total);
}

// The sums have room for whole vectors.
static void add_values(const float *weights, Rows values, int64_t count, int64_t width,
                       float *sums) {
    for (int64_t first = 0; first < width; first += (int64_t)SUM_STRIPS * LANES) {
        Vec strips[SUM_STRIPS];
        int64_t starts[SUM_STRIPS];
        int lanes[SUM_STRIPS];
        // Strips past the end repeat the first, which spares the loop any branches.
        UNROLLED for (int s = 0; s < SUM_STRIPS; s++) {
            starts[s] = first + (int64_t)s * LANES < width ? first + (int64_t)s * LANES : first;
            lanes[s] = lanes_within(width - starts[s]);
            strips[s] = vec_load(sums + starts[s]);
        }
        for (int64_t key = 0; key < count; key++) {
            const float *value = values.data + key * values.stride;
            UNROLLED for (int s = 0; s < SUM_STRIPS; s++) {
                Vec part = vec_load_part(value + starts[s], lanes[s]);
                strips[s] = vec_fma(vec_set(weights[key]), part, strips[s]);
            }
        }
        UNROLLED for (int s = 0; s < SUM_STRIPS; s++) {
            vec_store(sums + starts[s], strips[s]);
        }
    }
}

void ISA_NAME(attention_span)(const AttentionSpan *span) {
    _Alignas(CACHE_LINE) float weights[SPAN_ROWS][SPAN_KEYS];
    const Stream keys = {span->keys, span->values};
    for (int64_t block = 0; block < span->count; block += SPAN_BLOCK_KEYS) {
        int64_t end = min_i64(block + SPAN_BLOCK_KEYS, span->count);
        Rows rows = read_block(span, &span->keys, block);
        for (int row = 0; row < span->row_count; row++) {
            fetch_share(span, &keys, block, row);
            for (int64_t key = block; key < end; key += LANES) {
                Rows some = {rows.data + (key - block) * rows.stride, rows.stride};
                vec_store(&weights[row][key], score(span, &span->rows[row], some, key));
            }
        }
    }
    for (int row = 0; row < span->row_count; row++) {
        memset(span->rows[row].result, 0, span_result_size(span->values.length));
        weigh(weights[row], span->count, span->rows[row].result);
    }
    // A thread's next span is usually the one that follows.
    Stream values = {span->values, span->keys};
    values.next.data += span->count * span->keys.stride;
    for (int64_t block = 0; block < span->count; block += SPAN_BLOCK_KEYS) {
        Rows rows = read_block(span, &span->values, block);
        for (int row = 0; row < span->row_count; row++) {
            fetch_share(span, &values, block, row);
            add_values(&weights[row][block], rows, min_i64(SPAN_BLOCK_KEYS, span->count - block),
                       span->values.length, span->rows[row].result->sums);
        }
    }
}

static const SpanResult *result_at(const SpanResult *results, int64_t index, int64_t width) {
    return (const SpanResult *)((const char *)results + (size_t)index * span_result_size(width));
}

void ISA_NAME(join_spans)(const SpanResult *results, int64_t count, int64_t width, bool zeroes_nan,
                          float *out) {
    float greatest = -INFINITY;
    for (int64_t i = 0; i < count; i++) {
        float own = result_at(results, i, width)->greatest;
        greatest = own > greatest ? own : greatest;
    }
    for (int64_t column = 0; column < width; column += LANES) {
        Vec total = vec_zero();
        Vec sum = vec_zero();
        for (int64_t i = 0; i < count; i++) {
            const SpanResult *result = result_at(results, i, width);
            Vec fading = vec_exp(vec_set(result->greatest - shift_for(greatest)));
            total = vec_fma(vec_set(result->total), fading, total);
            sum = vec_fma(vec_load(result->sums + column), fading, sum);
        }
        bool zeroed = zeroes_nan && !(total[0] > 0);
        vec_store_part(out + column, zeroed ? vec_zero() : sum / total,
                       lanes_within(width - column));
    }
}
