#include "host/ngrams.h"

#include <string.h>

#include "base/allowance.h"

Ngram *ngram_extend(Arena *arena, Ngram *ngram, const void *token, size_t size) {
    void **place = table_place(arena, &ngram->longer, token, size);
    if (!*place) {
        *place = NEW(arena, Ngram);
    }
    return *place;
}

static const Ngram *follow(const Ngram *ngram, const Array *tokens, int64_t index) {
    String token = element_bytes(tokens, index);
    return table_find(&ngram->longer, token.bytes, token.size);
}

static void count(const NgramPool *pool, const Ngram *ngram, float *counts) {
    if (ngram && ngram->is_counted) {
        counts[ngram->column] = ngram->weight + (pool->counts_once ? 0 : counts[ngram->column]);
    }
}

// Counts the n-grams that start at token `first` and end before `end`.
static void count_from(const NgramPool *pool, const Array *tokens, int64_t first, int64_t end,
                       float *counts) {
    const Ngram *start = follow(&pool->root, tokens, first);
    count(pool, start, counts);
    for (int64_t step = 1; start && step - 1 <= pool->most_skipped && first + step < end; step++) {
        const Ngram *ngram = start;
        for (int64_t i = first + step; ngram && i < end; i += step) {
            ngram = follow(ngram, tokens, i);
            count(pool, ngram, counts);
        }
    }
}

bool host_count_ngrams(const Call *call, Error *error) {
    const NgramPool *pool = call->node->attributes.host.data;
    const Array *tokens = call->inputs;
    const int64_t sizes[] = {tokens->sizes[0], pool->column_count};
    if (!call_allocate(call, 0, sizes, error)) {
        return false;
    }
    int64_t width = tokens->sizes[1];
    for (int64_t row = 0; row < sizes[0] && pool->column_count > 0; row++) {
        float *counts = array_at(call->outputs, row * pool->column_count);
        memset(counts, 0, (size_t)pool->column_count * sizeof *counts);
        for (int64_t i = row * width; i < (row + 1) * width; i++) {
            // One token may start as many n-grams as there are tokens after it.
            if (pool->most_skipped > 0 ? work_is_abandoned() : turn_is_abandoned(i)) {
                return true;
            }
            count_from(pool, tokens, i, (row + 1) * width, counts);
        }
    }
    return true;
}
