// Facts about primitives that every device needs.
#pragma once

#include "ir/call.h"
#include "tensor/geometry.h"

// A RECURRENT's gates and activations, in the order in which the node holds them.
enum { GRU_UPDATE, GRU_RESET, GRU_CANDIDATE, GRU_GATES };
enum { LSTM_INPUT, LSTM_OUTPUT, LSTM_FORGET, LSTM_CANDIDATE, LSTM_GATES };
enum { CELL_F, CELL_G, CELL_H };

// What combines two elements in a sum, mean, product, minimum or maximum.
ANY_DEVICE ScalarOp reduction_op(Reduction kind) {
    switch (kind) {
    case REDUCE_PRODUCT:
        return SCALAR_MUL;
    case REDUCE_MIN:
        return SCALAR_MIN;
    case REDUCE_MAX:
        return SCALAR_MAX;
    default:
        return SCALAR_ADD;
    }
}

// Whether it is MATMUL or CONV, or an integer or narrow form of one.
bool has_epilogue(Primitive primitive);

// Of a CONV or POOL.
Geometry call_geometry(const Call *call, const Window *window);

// Whether a 1-D or 2-D CONV makes each output channel from the same input channel alone.
bool conv_is_depthwise(const Node *node);

// Whether one matrix of weights serves a MATMUL's whole batch.
bool matmul_shares_weights(const Node *node);

// The errors for bad data. Each returns false.
bool fail_index(int64_t index, int axis, int64_t size, Error *error);
bool fail_sequence_length(int64_t length, int64_t steps, Error *error);
