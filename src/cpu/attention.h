// What the two ways of running attention share.
#pragma once

#include "cpu/product.h"

// The rows of one head of a float32 operand, from `row` on. `array` broadcasts to `like`.
static inline Rows attention_rows(const Array *array, const Array *like, int64_t head,
                                  int64_t row) {
    int64_t stride = array->sizes[array->rank - 2] == 1 ? 0 : array->strides[array->rank - 2];
    return (Rows){(const float *)batch_matrix(array, like, head) + row * stride, stride};
}

// The distance between the mask's elements for neighbouring keys: 0 or 1.
static inline int64_t attention_mask_stride(const Array *mask) {
    return mask->sizes[mask->rank - 1] == 1 ? 0 : mask->strides[mask->rank - 1];
}

// A launch for blocks of queries, which fill vectors.
typedef struct AttentionState {
    int threads;
    int64_t heads;
    int64_t queries;
    int64_t blocks;       // for each head
    size_t float_scratch; // the start of a seat's memory, which the float32 kernel needs
    KernelFunction *run;  // once keys and values of 16 bits have been widened
} AttentionState;

// One of such a launch's blocks, counted through all heads.
AttentionBlock attention_block_of(const Launch *launch, int64_t index);

// Changes such a launch, once it is bound, to fixed point if the precision allows and that pays.
void attention_bind_fixed(Launch *launch);

// Makes such a launch, once it is bound, widen its keys and values first if they have 16 bits.
void attention_bind_widening(Launch *launch);

// A launch for too few queries to fill vectors. A task is a span of keys, with all their queries.
typedef struct SpansState {
    int threads;
    int join_threads;
    int64_t queries; // of each head
    int64_t sharing; // neighbouring heads with the same keys and values
    int64_t groups;  // of those
    int64_t spans;   // of each group
} SpansState;

// Binds a launch that has keys. Its state has room for a SpansState.
void attention_bind_spans(Launch *launch);
