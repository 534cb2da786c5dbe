// A node with concrete operands: the argument of every kernel. And what all devices ask of one.
#pragma once

#include "ir/graph.h"
#include "tensor/geometry.h"

// Gives an output its memory once its sizes are known. `output` comes with its type and shape,
// dense; this sets its data.
typedef struct OutputAllocator {
    bool (*allocate)(void *context, int index, Array *output, Error *error);
    void *context;
} OutputAllocator;

typedef struct Call {
    const Node *node;
    Array *inputs; // one for each of the node's; all zeros where that is NULL
    Array *outputs;
    const int64_t *params;
    uint64_t nonce;            // differs between runs and between turns of a loop, for RANDOM
    OutputAllocator allocator; // of IF, LOOP and HOST
    Arena *heap;               // of HOST: lasts until the run ends
    int threads;               // of HOST: how many it may use
} Call;

// Makes call->outputs[index] a dense array of these sizes, in the type and rank that the node says.
bool call_allocate(const Call *call, int index, const int64_t *sizes, Error *error);

// NULL unless the node's weights stay narrow; see NarrowInput.
const Blocks *narrow_blocks(const Node *node);

// Of a CONV or POOL.
Geometry call_geometry(const Call *call, const Window *window);
void call_padding_after(const Call *call, const Window *window, int64_t padding[IMAGE_AXES]);

// Whether a 1-D or 2-D CONV makes each output channel from the same input channel alone.
bool conv_is_depthwise(const Node *node);

// Whether one matrix of weights serves a MATMUL's whole batch.
bool matmul_shares_weights(const Node *node);

// The errors for bad data. Each returns false.
bool fail_index(int64_t index, int axis, int64_t size, Error *error);
bool fail_sequence_length(int64_t length, int64_t steps, Error *error);
