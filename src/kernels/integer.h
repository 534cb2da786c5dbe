// What the kernels of 8-bit activations work on.
//
// A word is four bytes that are neighbours along a product's depth, and one instruction multiplies
// a word of the input by a vector of them. So weights are packed as [strip][word][lane], signed,
// with zeros past the end; each strip ends with one more vector, the sums of its columns.
#pragma once

#include "ir/quantized_math.h"
#include "kernels/product.h"

enum {
    WORD_BYTES = 4,
    // Sums wait for their epilogue in rows of this many strips, the most that one panel has.
    WAITING_STRIPS = 4,
    // So much may be written past the end of a row that is gathered or rounded.
    ROW_SLACK = 64,
};

typedef enum ByteOutput {
    OUTPUT_SUMS,
    OUTPUT_FLOATS,
    OUTPUT_BYTES,      // after an epilogue with no more than a scale, a bias and a clamp
    OUTPUT_LATE_BYTES, // after any other
} ByteOutput;

// A Requantization, in multiples of its scales.
typedef struct ByteSteps {
    float inverse; // of the result's scale
    int32_t zero;  // of the result
    float least;   // of the result less its zero, which may include a clamp: whole numbers
    float greatest;
    uint8_t least_byte;
    // total = (result - zero) * result_weight + addend * addend_weight + addend_shift
    float result_weight;
    float addend_weight;
    float addend_shift;
    int32_t total_zero;
} ByteSteps;

// Where int32 sums go, and what happens to them on the way.
typedef struct ByteSink {
    ByteOutput output;
    float factor; // multiplies the sums before the epilogue
    Sink floats;  // has no `out` where the output is bytes
    uint8_t *bytes;
    int64_t byte_stride;
    const uint8_t *addend; // may be NULL
    int64_t addend_stride;
    ByteSteps steps;
} ByteSink;

// One group of an integer product.
typedef struct IntegerProduct {
    const struct DotKernels *dots;
    int64_t depth; // of all taps
    int64_t words;
    const int32_t *weights;
    int32_t input_zero;
    // Each column's weights have the zero point zeros[column] + zero_shift. NULL stands for zeros.
    const int32_t *zeros;
    int32_t zero_shift;
    bool has_zeros;         // false if those are all 0
    const int32_t *offsets; // may be NULL
    ByteSink sink;
} IntegerProduct;

// Rows of bytes with unit stride.
typedef struct ByteRows {
    const uint8_t *data;
    int64_t stride;
} ByteRows;

// Some channels of a channels-last image of bytes, under a window.
typedef struct ByteImage {
    const Geometry *window;
    const uint8_t *data;
    const uint8_t *end; // of the memory that may be read
    int64_t channels;
    uint8_t fill; // of the padding
} ByteImage;

// Computes some rows and strips. `input` starts at the first of those rows, and has whole words.
// `upcoming`, if not NULL, points to the strips that the thread will probably need next.
typedef void IntegerKernel(const IntegerProduct *product, ByteRows input, Range rows, Range strips,
                           const int32_t *upcoming);

// Copies the window of each output pixel into a row, which needs ROW_SLACK.
typedef void GatherWindowsKernel(const ByteImage *image, Range pixels, uint8_t *to, int64_t stride);

// A 2-D depthwise convolution. Here a word is up to four neighbours down the window, and the words
// go across the window and then down. `lines` counts rows of pixels through the whole batch.
typedef void ByteDepthwiseKernel(const IntegerProduct *product, const ByteImage *image, Range lines,
                                 Range strips, void *scratch);
typedef size_t ByteDepthwiseScratchSize(const Geometry *window);

// Widens `ends`, the least and the greatest so far, to include some floats. NaN wins.
typedef void FloatRangeKernel(const float *from, int64_t count, float ends[2]);
typedef void QuantizeKernel(const float *from, int64_t count, Quantizer quantizer, uint8_t *to);

// As TransposeKernel, for bytes.
typedef void TransposeBytesKernel(int64_t rows, int64_t columns, const uint8_t *from,
                                  int64_t from_stride, uint8_t *to, int64_t to_stride);

// to[i] = table[from[i]]
typedef void LookUpKernel(const uint8_t *table, const uint8_t *from, int64_t count, uint8_t *to);

// Packs a whole strip, but for its sums, and flips these bits of each byte. The layout counts
// bytes. It has one tap of whole words, and unit stride along the depth or across the columns.
typedef void PackWordsKernel(const WeightLayout *layout, const uint8_t *from, uint8_t flip,
                             int32_t *to);
