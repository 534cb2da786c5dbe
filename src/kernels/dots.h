// The innermost loops of products of bytes. The files of dots/ are compiled for each instruction
// set twice: with its dot product instructions, and without. Sums are exact either way.
#pragma once

#include "kernels/narrow.h"
#include "kernels/prefetch.h"

// Sums go to rows of WAITING_STRIPS vectors.
typedef struct DotPanel {
    const int32_t *weights;
    int64_t strip_stride;
    int64_t words;
    int strips;
    const int32_t *starts; // of each column's sums
} DotPanel;

// Where the sums of a panel go as bytes. A result is sum * scale + bias, in multiples of its scale.
typedef struct PanelBytes {
    const float *scales;
    const float *biases;
    int columns;
    uint8_t *out; // of the product's first row
    int64_t out_stride;
    const uint8_t *addend; // may be NULL
    int64_t addend_stride;
    ByteSteps steps;
} PanelBytes;

// The pixels of one line of a depthwise convolution. Each has a word for each channel, in a row of
// the same form as the sums'.
typedef struct DotLine {
    const int32_t *pixels;
    const int64_t *offsets; // of the pixel under each word of the weights
    int64_t step;           // from one window to the next
    int64_t count;          // of windows
    int64_t first_row;      // of the product
} DotLine;

enum { ROUNDED_STRIPS = 2 };

// Some rows of a rounded input, by up to ROUNDED_STRIPS strips.
typedef struct RoundedPanel {
    const NarrowProduct *product;
    const RoundedRows *input;
    int64_t first_strip;
    int strips;
} RoundedPanel;

// Multiplies straight to bytes, for as many of the rows as suit that. Returns how many those are.
typedef int64_t DotToBytes(const DotPanel *panel, ByteRows input, Range rows, Prefetch *prefetch,
                           const PanelBytes *bytes);

typedef struct DotKernels {
    // Unsigned bytes count as this much less than they are, where only signed ones multiply.
    int32_t unsigned_bias;
    // Unsigned inputs by signed weights.
    void (*multiply)(const DotPanel *panel, ByteRows input, int64_t rows, Prefetch *prefetch,
                     int32_t *sums);
    DotToBytes *multiply_to_bytes;
    // Stores the sums, unless it is given `bytes`, which have no addend.
    void (*depthwise)(const DotPanel *panel, const DotLine *line, const PanelBytes *bytes,
                      int32_t *sums);
    // Unsigned codes by signed inputs, scaled block by block.
    void (*multiply_rounded)(const RoundedPanel *panel, Range rows, Prefetch *prefetch,
                             float *sums);
    // Fills the vector after a strip of signed words with the sums of its columns.
    void (*sum_columns)(int32_t *strip, int64_t words);
    // The sum of some unsigned bytes, each less the bias.
    int32_t (*sum_row)(const uint8_t *row, int64_t count);
} DotKernels;

extern const DotKernels dots_avx512_vnni;
extern const DotKernels dots_avx512;
extern const DotKernels dots_avx2_vnni;
extern const DotKernels dots_avx2;
extern const DotKernels dots_neon_dot;
extern const DotKernels dots_neon;
extern const DotKernels dots_portable;
