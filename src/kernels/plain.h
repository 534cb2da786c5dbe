// Matrix products of float64 and of integers, which are rare enough to share one plain tile.
#pragma once

#include "kernels/product.h"

// Integers wrap, so their sign does not matter.
typedef enum PlainType {
    PLAIN_FLOAT64,
    PLAIN_INT32,
    PLAIN_INT64,
} PlainType;

enum { PLAIN_VECTORS = 3 };

// Some rows of a product, for as many columns as fill PLAIN_VECTORS vectors. Strides count bytes.
typedef struct PlainPanel {
    PlainType type;
    int64_t rows;
    int64_t depth;
    int64_t width; // the bytes of a row of results
    const char *input;
    int64_t input_stride;
    const char *weights; // [depth][PLAIN_VECTORS vectors]
    const char *starts;  // of the sums; NULL for zeros
    int64_t start_stride;
    char *out;
    int64_t out_stride;
} PlainPanel;

typedef void PlainKernel(const PlainPanel *panel);
