// Growing the epilogue of a conv or matmul by the map that reads it.
#pragma once

#include "opt/rewriter.h"

// The parts of an epilogue, in the order in which they are applied.
typedef enum EpilogueStage {
    EPILOGUE_STAGE_AFFINE, // scale and bias, or nothing at all
    EPILOGUE_STAGE_RESIDUAL,
    EPILOGUE_STAGE_CLAMP,
    EPILOGUE_STAGE_ACTIVATION,
    EPILOGUE_STAGE_GATE,
    EPILOGUE_STAGE_SKIP,
} EpilogueStage;

// A conv or matmul of the new graph, open to changes.
typedef struct Product {
    const Node *node;
    const Node *map; // of the old graph
    Value other;     // the new value for the map's other operand, if it has two
    Value inputs[PRODUCT_MAX_INPUTS];
    Attributes attributes;
    EpilogueStage stage; // the last one in use
} Product;

// Whether operand `side` of the map is a float32 conv or matmul of the map's shape, which nothing
// else reads.
bool product_open(const Rewriter *r, const Node *map, int side, Product *product);

// Replaces the map by the changed product. Returns true.
bool product_close(Rewriter *r, const Product *product);

// Whether x is a constant that varies at most along the product's last axis, the channels. If so,
// returns a new array with one element for each channel, and else NULL. An absent x has `otherwise`
// for each.
float *read_channels(Ir *ir, const Product *product, Value x, float otherwise);

// A constant of shape [channels].
Value channel_constant(Ir *ir, const Product *product, const float *elements);

// Valid once read_channels() has succeeded.
int64_t product_channels(const Product *product);
