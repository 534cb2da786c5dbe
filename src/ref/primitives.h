// The plain kernels behind ref_run(). Each computes the primitive of its name, as ir/primitives.h
// specifies it.
#pragma once

#include "base/allowance.h"
#include "ref/ref.h"

// What ref_run() was given, for a kernel that needs more than the call.
typedef struct RefJob {
    const Call *call;
    void *scratch;
    Error *error;
} RefJob;

// movement.c
bool ref_view(const RefJob *job);
bool ref_concat(const RefJob *job);
bool ref_pad(const RefJob *job);

// indexing.c
bool ref_gather(const RefJob *job);
bool ref_scatter(const RefJob *job);
bool ref_compact(const RefJob *job);

// reduce.c
bool ref_reduce(const RefJob *job);
bool ref_scan(const RefJob *job);

// sort.c
bool ref_sort(const RefJob *job);
size_t ref_sort_scratch(const Call *call);

// product.c
bool ref_matmul(const RefJob *job);
bool ref_conv(const RefJob *job);

// quantized.c
bool ref_integer_matmul(const RefJob *job);
bool ref_integer_conv(const RefJob *job);
bool ref_narrow_matmul(const RefJob *job);

// sample.c
bool ref_pool(const RefJob *job);
bool ref_resample(const RefJob *job);

// normalize.c
bool ref_softmax(const RefJob *job);
size_t ref_softmax_scratch(const Call *call);
bool ref_norm(const RefJob *job);
bool ref_attention(const RefJob *job);
size_t ref_attention_scratch(const Call *call);

// recurrent.c
bool ref_recurrent(const RefJob *job);
size_t ref_recurrent_scratch(const Call *call);
