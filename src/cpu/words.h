// Packs narrow weights, for integer and narrow products alike, as [strip][unit][lane]. A unit is
// one float, or a word of four bytes or eight nibbles with the first in its low bits.
#pragma once

#include "cpu/product.h"

typedef enum WordOrder {
    ORDER_PLAIN,     // through the taps, and through the depth of each
    ORDER_DEPTHWISE, // see ByteDepthwiseKernel
} WordOrder;

// Has no padding, and so is compared as bytes.
typedef struct Packing {
    Weights source; // its strides count elements
    int64_t element_bytes;
    int64_t bits;   // of an element when packed
    int64_t flip;   // is applied to each element's bits by exclusive or
    int64_t order;  // a WordOrder
    int64_t across; // the taps in each line of a depthwise window
    // So many groups become one. A column's weights are zero for the channels of the others.
    int64_t merged;
    int64_t multiple; // of the packed elements in each column
    int64_t lanes;
    int64_t has_sums; // each strip ends with the sums of its columns' signed bytes
} Packing;

// Of one packed group.
int64_t packing_columns(const Packing *packing);
int64_t packing_strips(const Packing *packing);

int64_t packing_units(const Packing *packing); // in a column, without its sum
int64_t packing_strip_bytes(const Packing *packing);
size_t packing_bytes(const Packing *packing);

// Packs on as many threads as pay.
void words_pack(const CpuDevice *cpu, const Packing *packing, const void *from, void *packed);

// For TunedKernel.prepare. Whether an input is constant; if so, stores its sizes and strides.
bool words_source(const Step *step, int index, Array *array);

// Returns the packed form of such an input, which every plan of the session shares.
const void *words_prepare(const CpuDevice *cpu, Step *step, int index, const Packing *packing);
