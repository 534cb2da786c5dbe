// A bound convolution, and the chains in which it is computed together with its neighbours.
#pragma once

#include "cpu/winograd.h"
#include "cpu/winograd_line.h"

// A depthwise convolution with the product before it, after it, or both, run a band of lines at a
// time so that what lies between them never leaves a thread's cache.
typedef struct Chain {
    const Launch *before; // may be NULL
    const Launch *middle;
    const Launch *after; // may be NULL
    int threads;
    int64_t pieces;     // of each image
    int64_t band_lines; // of the middle's output
    int64_t held_lines; // of its input, at most
    // In a seat's memory, in floats. The start is for the products' own use.
    int64_t input_offset;
    int64_t output_offset;
} Chain;

// The map `image * scale + shift`, or its maximum with zero, by the numbers of its inputs.
typedef struct PrologueFormula {
    int image;
    int scale;
    int shift;
    bool rectifies;
} PrologueFormula;

typedef struct ConvState {
    Geometry window;
    bool pointwise; // each output pixel reads one input pixel, and those are evenly spaced
    bool depthwise; // or of groups so small that they are computed the same way
    Weights weights;
    Partition partition;
    WinogradPlan winograd;
    bool has_prologue;       // the map before it is done by Winograd's input transform
    PrologueFormula formula; // of that map
    LinePlan line;
    Chain chain; // that ends here, if it has a middle
} ConvState;

// Whether each output pixel reads one input pixel, and those are evenly spaced.
bool conv_is_pointwise(const Geometry *window, const Array *x);

// The product of a launch whose addresses are known. Packs the weights if they are not constant.
Product conv_product(const Launch *launch);

// While compiling: whether a convolution could continue a chain from the step before it.
bool chain_can_join(const Step *step);

// Makes a bound convolution run the ones that it joins, if that pays at these sizes.
void chain_bind(Launch *launch);

// While compiling: whether a convolution could do the map before it. If it does at these sizes,
// binding defers the map.
bool prologue_can_join(const Step *conv);
void prologue_bind(Launch *conv);

// As winograd_run(), with the convolution's plan and its prologue, if it has one. After a failure
// the product's own input is ready.
bool prologue_run_winograd(const Launch *conv, const Product *product, Seats seats);

// While compiling: whether a pool could be done by the convolution before it.
bool conv_can_pool(const Step *pool);

// Makes a bound convolution leave its work to this pool's launch, if its kernel can pool. Running
// it gives false if the pool is still to do.
bool conv_bind_pooled(Launch *pool);
bool conv_run_pooled(const Launch *pool);
