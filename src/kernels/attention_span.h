// Attention for too few queries to fill a vector, as in decoding, whose time is that of reading the
// keys and values. They are cut into spans, and each span is read once for all its queries.
#pragma once

#include "kernels/narrow.h"

enum { SPAN_KEYS = 256, SPAN_ROWS = 8, SPAN_BLOCK_KEYS = 16 };

// What a query gets from a span: this, then the weighted sum of the values.
typedef struct SpanResult {
    float greatest; // of the scores
    float total;    // of the weights, each of which is exp(score - greatest)
    _Alignas(CACHE_LINE) float sums[];
} SpanResult;

static inline size_t span_result_size(int64_t width) {
    return sizeof(SpanResult) + (size_t)round_up(width * (int64_t)sizeof(float), CACHE_LINE);
}

typedef struct SpanRow {
    const float *query;
    const float *mask; // from the span's first key; may be NULL
    SpanResult *result;
} SpanRow;

// Keys or values, as floats of 32 or 16 bits.
typedef struct CacheRows {
    const char *data;
    int64_t stride; // in bytes
    int64_t length; // of a row
} CacheRows;

typedef struct AttentionSpan {
    SpanRow rows[SPAN_ROWS];
    int row_count;
    int64_t count; // of keys, from 1 to SPAN_KEYS
    CacheRows keys;
    CacheRows values;
    NarrowFormat format; // of both
    float *widened;      // if that has 16 bits: room for SPAN_BLOCK_KEYS rows of either
    float scale;
    bool mask_varies; // from key to key
    bool mask_replaces;
} AttentionSpan;

typedef void AttentionSpanKernel(const AttentionSpan *span);

// Makes one query's output from the results of its spans, which follow each other.
typedef void JoinSpansKernel(const SpanResult *results, int64_t count, int64_t width,
                             bool zeroes_nan, float *out);
