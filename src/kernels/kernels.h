// The CPU's inner loops: one table for each instruction set. Kernels run on one thread, allocate
// nothing and never see the graph.
#pragma once

#include "ir/map_functions.h"
#include "kernels/attention_span.h"
#include "kernels/dots.h"
#include "kernels/groups.h"
#include "kernels/plain.h"
#include "kernels/product.h"
#include "kernels/winograd_line.h"

// Packs some strips. `packed` is where the first of them goes. The depth is all of it, unless
// columns are neighbours.
typedef void PackKernel(const WeightLayout *layout, const void *weights, Range strips, Range depth,
                        float *packed);

// Computes some rows and strips of a product. `upcoming`, if not NULL, points to the strips that
// the thread will probably need next, to be fetched meanwhile. Only a window needs `scratch`.
typedef void GemmKernel(const Product *product, Range rows, Range strips, const float *upcoming,
                        void *scratch);
typedef size_t GemmScratchSize(int64_t taps);

// A product with its terms paired; see paired.h. The weights' sums are found once for each strip
// and pass, and added to `squares`. Packing rows fails if one is not finite, or is extreme. At
// least two strips are computed at a time, while two more are fetched from `upcoming`.
typedef void PairWeightsKernel(const float *strip, int64_t length, float *products, float *squares);
// Whether the first `columns` of a strip, whose sums of squares are known, are even enough to pair.
typedef bool PairScreenKernel(const float *strip, int64_t length, int columns,
                              const float *squares);
typedef size_t PairedRowsSize(int64_t rows);
typedef bool PairRowsKernel(const PairedPass *pass, Range rows, void *memory);
typedef void PairedGemmKernel(const PairedPass *pass, const void *memory, Range rows, Range strips,
                              const float *upcoming);

// A 2-D convolution whose groups each make `depth` channels from the same `depth`, which divides
// the lanes: 1 if it is depthwise. `lines` counts rows of pixels through the whole batch.
typedef void DepthwiseKernel(const Product *product, Range lines, Range strips);

// Transforms the input under some tiles, which are counted through the whole batch.
typedef void WinogradInputKernel(const Winograd *winograd, Range tiles, const PointMatrices *to);

// Multiplies transformed inputs by one strip of the weights, which it transforms as it goes. Tiles
// are a chunk apart in the inputs, and a vector apart in the sums.
typedef void WinogradStreamKernel(const Winograd *winograd, int64_t tiles, int64_t strip,
                                  const PointMatrices *inputs, const PointMatrices *sums);

typedef struct Span {
    const float *start;
    int64_t count;
} Span;

typedef struct WinogradProducts {
    const Winograd *winograd;
    int64_t tiles;
    int64_t depth;
    int64_t strips;
    // The last strip has at most half a vector of columns, and the depth is even. Its transformed
    // weights then hold two steps of the depth in each vector, side by side for each column.
    bool halves_last;
    // The weights have yet to be transformed. That is done a pair of points across at a time, just
    // before their use, and there is room for `weights_across` of those: 2, or all.
    bool makes_weights;
    int weights_across;
    PointMatrices inputs;
    PointMatrices weights;
    PointMatrices sums; // may lie over the inputs, one point behind them

    const Span *upcoming; // memory to fetch meanwhile
    int upcoming_count;
} WinogradProducts;

typedef void WinogradMultiplyKernel(const WinogradProducts *products);

// Transforms sums back and sends them to the sink. False if any was spoiled; see smear.h.
typedef bool WinogradOutputKernel(const Winograd *winograd, Range tiles, Range strips,
                                  const PointMatrices *from);

// Attention for at most `panel_strips` vectors of queries.
typedef void AttentionBlockKernel(const AttentionBlock *block, float *scratch);
typedef size_t AttentionScratchSize(int64_t depth, int64_t width);

// Moves any 4-byte elements: to[row * to_stride + column] = from[column * from_stride + row].
typedef void TransposeKernel(int64_t rows, int64_t columns, const float *from, int64_t from_stride,
                             float *to, int64_t to_stride);

typedef enum Pooler {
    POOLER_MAX,
    POOLER_SUM,
    POOLER_AVERAGE,        // over the taps inside the input
    POOLER_AVERAGE_PADDED, // over those inside the input or its padding
} Pooler;

// A pool over channels-last images. Channels have unit stride.
typedef struct Pooling {
    Pooler pooler;
    Geometry window;
    int64_t padding_after[IMAGE_AXES];
    int64_t channels;
    int64_t output_stride; // between pixels
} Pooling;

// Computes some pixels of the output, which are counted through the whole batch.
typedef void PoolKernel(const Pooling *pooling, Range pixels, const float *input, float *output);

// The same over bytes; see BYTE_POOL.
typedef struct BytePooling {
    Pooling pooling;
    Quantizer from;
    Quantizer to;
} BytePooling;

typedef void BytePoolKernel(const BytePooling *pooling, Range pixels, const uint8_t *input,
                            uint8_t *output);

typedef struct Kernels {
    const char *name;
    int lanes;
    int panel_strips; // the most strips that one tile of a product covers

    int streamed_tiles; // that one pass of winograd_stream covers

    PackKernel *pack;

    GemmKernel *gemm;
    GemmScratchSize *gemm_scratch_size;
    PairWeightsKernel *pair_weights;
    PairScreenKernel *pair_screen;
    PairedRowsSize *paired_rows_size;
    PairRowsKernel *pair_rows;
    PairedGemmKernel *paired_gemm;
    DepthwiseKernel *depthwise;
    PlainKernel *plain_product;
    IntegerKernel *integer_product;
    PackWordsKernel *pack_words;
    GatherWindowsKernel *gather_windows;
    ByteDepthwiseKernel *byte_depthwise;
    ByteDepthwiseScratchSize *byte_depthwise_scratch_size;
    BytePoolKernel *byte_pool;
    FloatRangeKernel *float_range;
    QuantizeKernel *quantize;
    TransposeBytesKernel *transpose_bytes;
    LookUpKernel *look_up;
    WidenKernel *widen;
    WidenHalvesKernel *widen_halves;
    NarrowRowKernel *narrow_row;
    RoundRowsKernel *round_rows;
    RoundedProductKernel *rounded_product;
    WinogradInputKernel *winograd_input;
    WinogradMultiplyKernel *winograd_multiply;
    WinogradStreamKernel *winograd_stream;
    WinogradOutputKernel *winograd_output;
    LineWeightsKernel *line_weights;
    LineInputKernel *line_input;
    LineOutputKernel *line_output;
    AttentionBlockKernel *attention_block;
    AttentionScratchSize *attention_scratch_size;
    AttentionSpanKernel *attention_span;
    JoinSpansKernel *join_spans;
    const MapFunctions *map;
    TransposeKernel *transpose;
    PoolKernel *pool;
    GroupsKernel *reduce;
    GroupsKernel *softmax;
    GroupsKernel *norm;
    GroupsKernel *resample;
} Kernels;

extern const Kernels kernels_avx512;
extern const Kernels kernels_avx2;
extern const Kernels kernels_neon;
extern const Kernels kernels_portable;
