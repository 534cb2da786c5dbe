// A convolution with stride 1 as Winograd's F(m, r) along one axis, for any kernel and dilation.
//
// The kernel is cut along that axis into segments of r taps. Eight multiplications then give
// m = 9 - r outputs for one segment. Each of the eight points is a plain matrix product, whose rows
// are the tiles and whose depth runs through the other axis's taps, the segments and the channels.
#pragma once

#include "kernels/product.h"

enum { LINE_POINTS = 8, LINE_FEWEST_TAPS = 3, LINE_MOST_TAPS = 5 };

typedef struct WinogradLine {
    int axis; // AXIS_X or AXIS_Y
    int taps; // r
    int64_t segments;
    int64_t depth; // of a point's product
    // In one line. A tile's outputs are a dilation apart, so that many tiles lie between each
    // other's.
    int64_t line_tiles;
} WinogradLine;

// Writes one strip of each point's weights, in packed form.
typedef void LineWeightsKernel(const Product *product, const WinogradLine *line, int64_t strip,
                               const PointMatrices *to);

// Tiles are counted through all lines of the whole batch.
typedef void LineInputKernel(const Product *product, const WinogradLine *line, Range tiles,
                             const PointMatrices *to);

// Sums are padded to whole strips. False if a result was spoiled; see smear.h.
typedef bool LineOutputKernel(const Product *product, const WinogradLine *line, Range tiles,
                              const PointMatrices *from);
