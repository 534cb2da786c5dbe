// Plans and runs convolutions by Winograd's method along one axis; see kernels/winograd_line.h.
//
// A thread transforms a panel of the weights into its own memory, and then takes blocks of tiles
// through the eight products. Sharing the transformed weights would cost more than it saves, since
// each run would write over what other cores have cached.
#pragma once

#include "cpu/product.h"

typedef struct LinePlan {
    WinogradLine line; // has no taps if the direct way is better
    int threads;
    int64_t tiles;
    int64_t blocks;
    int64_t strips;
    int64_t panels;
    // In a seat's memory, after what its products use; `data` is unused.
    size_t product_bytes;
    PointMatrices weights;
    PointMatrices inputs;
    PointMatrices sums;
    size_t seat_size;
} LinePlan;

// The best plan by a cost model.
LinePlan line_plan(const CpuDevice *cpu, const Geometry *window, const Weights *weights);

// False if a result was spoiled (see kernels/smear.h); all must then be computed again, directly.
bool line_run(const CpuDevice *cpu, const Product *product, const LinePlan *plan, Seats seats);
