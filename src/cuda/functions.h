// The list of CUDA kernels.
#pragma once

// X(module): one for each file in kernels/.
#define CUDA_MODULES(X) \
    X(movement)         \
    X(map)              \
    X(axes) X(statistics) X(windows) X(product) X(attention) X(recurrent) X(integer) X(narrow)

// Y(X, rows, columns, slices in flight, blocks that one of Hopper's multiprocessors holds)
#define CUDA_TILES(Y, X) \
    Y(X, 64, 32, 4, 4)   \
    Y(X, 64, 64, 4, 3)   \
    Y(X, 64, 96, 3, 2)   \
    Y(X, 128, 32, 4, 2)  \
    Y(X, 128, 64, 3, 2)  \
    Y(X, 128, 96, 4, 1)  \
    Y(X, 128, 128, 4, 1)
// Other GPUs need more registers for a tile, and most lack the shared memory for as many anyway.
#define TILE_BLOCKS(blocks, is_hopper) ((is_hopper) || (blocks) == 1 ? (blocks) : (blocks)-1)
#define TILE_FUNCTION(X, rows, columns, ...) \
    X(TILE_##rows##_BY_##columns, product, tile_##rows##x##columns)

// X(NAME, module, function). The tiles come first.
#define CUDA_FUNCTIONS(X)                                    \
    CUDA_TILES(TILE_FUNCTION, X)                             \
    X(COPY, movement, copy)                                  \
    X(COPY_SPANS, movement, copy_spans)                      \
    X(TRANSPOSE, movement, transpose)                        \
    X(PAD, movement, pad)                                    \
    X(GENERATE, movement, generate)                          \
    X(GATHER, movement, gather)                              \
    X(CLAIM, movement, claim)                                \
    X(SCATTER, movement, scatter)                            \
    X(COMBINE, movement, combine)                            \
    X(MAP, map, map_any)                                     \
    X(MAP_F32, map, map_f32)                                 \
    X(REDUCE, statistics, reduce)                            \
    X(SOFTMAX, statistics, softmax_any)                      \
    X(SOFTMAX_F32, statistics, softmax_f32)                  \
    X(NORM, statistics, normalize_any)                       \
    X(NORM_F32, statistics, normalize_f32)                   \
    X(EXTREMES, axes, find_extremes)                         \
    X(SCAN, axes, scan)                                      \
    X(SORT, axes, sort)                                      \
    X(COMPACT, axes, compact)                                \
    X(POOL, windows, pool_any)                               \
    X(POOL_F32, windows, pool_f32)                           \
    X(RESAMPLE, windows, resample)                           \
    X(PRODUCT, product, product_any)                         \
    X(DEPTHWISE, product, depthwise)                         \
    X(GEMV, product, gemv)                                   \
    X(ADD_SPLITS, product, add_splits)                       \
    X(ATTENTION_PARTS, attention, attention_parts)           \
    X(ATTENTION_HALF_PARTS, attention, attention_half_parts) \
    X(ATTENTION_F32, attention, attention_f32)               \
    X(ATTENTION_F64, attention, attention_f64)               \
    X(RECURRENT, recurrent, recurrent)                       \
    X(INTEGER_TILE, integer, integer_tile)                   \
    X(FINISH_INTEGER_SPLITS, integer, finish_integer_splits) \
    X(INTEGER_ANY, integer, integer_any)                     \
    X(BYTE_POOL, integer, byte_pool)                         \
    X(FIND_RANGE, integer, find_range)                       \
    X(QUANTIZE_DYNAMICALLY, integer, quantize_dynamically)   \
    X(WIDEN_WEIGHTS, narrow, widen_weights)                  \
    X(NARROW_GEMV, narrow, narrow_gemv)
