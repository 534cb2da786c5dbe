#include "ir/call.h"

#include <inttypes.h>

bool call_allocate(const Call *call, int index, const int64_t *sizes, Error *error) {
    const ValueInfo *value = &call->node->outputs[index];
    size_t bytes = 0;
    if (!array_byte_size(value->dtype, value->shape.rank, sizes, &bytes)) {
        return FAIL(error, TALLOW_ERROR_INPUT, "output %d would have a negative or too large size",
                    index);
    }
    Array *output = &call->outputs[index];
    *output = array_dense(value->dtype, value->shape.rank, sizes, NULL);
    return call->allocator.allocate(call->allocator.context, index, output, error);
}

const Blocks *narrow_blocks(const Node *node) {
    if (node->input_count != NARROW_END) {
        return NULL;
    }
    if (node->primitive == PRIMITIVE_RECURRENT) {
        return &node->attributes.recurrent.blocks;
    }
    return has_epilogue(node->primitive) ? &node->attributes.product.blocks : NULL;
}

Geometry call_geometry(const Call *call, const Window *window) {
    const Array *x = &call->inputs[0];
    Geometry geometry = {.batch = x->sizes[0], .batch_stride = x->strides[0]};
    for (int axis = 0; axis < IMAGE_AXES; axis++) {
        int i = axis - (IMAGE_AXES - window->rank);
        geometry.input[axis] = i < 0 ? 1 : x->sizes[1 + i];
        geometry.input_strides[axis] = i < 0 ? 0 : x->strides[1 + i];
        geometry.output[axis] = i < 0 ? 1 : call->outputs[0].sizes[1 + i];
        geometry.kernel[axis] = i < 0 ? 1 : window->kernel[i];
        geometry.stride[axis] = i < 0 ? 1 : window->stride[i];
        geometry.dilation[axis] = i < 0 ? 1 : window->dilation[i];
        geometry.padding[axis] = i < 0 ? 0 : call->params[i];
    }
    return geometry;
}

void call_padding_after(const Call *call, const Window *window, int64_t padding[IMAGE_AXES]) {
    for (int axis = 0; axis < IMAGE_AXES; axis++) {
        int i = axis - (IMAGE_AXES - window->rank);
        padding[axis] = i < 0 ? 0 : call->params[window->rank + i];
    }
}

bool conv_is_depthwise(const Node *node) {
    const Shape *weights = &node->inputs[1]->shape;
    int64_t groups = node->attributes.product.groups;
    return groups > 1 && node->attributes.product.window.rank < IMAGE_AXES &&
           sym_is(weights->sizes[0], groups) && sym_is(weights->sizes[weights->rank - 1], 1);
}

bool matmul_shares_weights(const Node *node) {
    const Shape *shape = &node->inputs[1]->shape;
    for (int axis = 0; axis < shape->rank - 2; axis++) {
        if (!sym_is(shape->sizes[axis], 1)) {
            return false;
        }
    }
    return true;
}

bool fail_index(int64_t index, int axis, int64_t size, Error *error) {
    return FAIL(error, TALLOW_ERROR_INPUT,
                "index %" PRId64 " is out of range for axis %d, of size %" PRId64, index, axis,
                size);
}

bool fail_sequence_length(int64_t length, int64_t steps, Error *error) {
    return FAIL(error, TALLOW_ERROR_INPUT,
                "sequence length %" PRId64 " is not between 0 and the input's %" PRId64 " steps",
                length, steps);
}
