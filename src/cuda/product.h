// What the launches of float, integer and narrow products share.
#pragma once

#include "cuda/launch.h"
#include "cuda/product_arguments.h"

static inline bool is_depthwise(const Node *node) {
    return is_convolution(node->primitive) && conv_is_depthwise(node);
}

// If the step's weights are constant, uploads them in the order in which kernels read them: with
// the depth innermost, or for a depthwise convolution with the channels. They become the step's
// data.
void prepare_weights(CudaDevice *cuda, Arena *arena, Step *step);

// The weights of a launch, given its step's data.
Array uploaded_weights(const Launch *launch, const void *uploaded);

// The call's product of `a` and `b`, whose kernel reads `group` elements at once where it can.
ProductArguments describe_product(const Call *call, const Array *a, const Array *b, int group);

// Whether kernels may count in 32 bits.
bool product_fits_32_bits(const ProductArguments *p);
