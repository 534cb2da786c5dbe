// Plans and runs Winograd convolutions.
//
// Weights are transformed in each run, from the packed form that direct convolution reads. That
// costs less than fetching the larger transformed form from memory, and lets the tile size follow
// the input's size with nothing to pack again. A thread works on a block of tiles, in one of two
// ways:
//
//   resident   It transforms each weight once, and keeps them all if it has more blocks to do.
//   streamed   It holds one larger block, and transforms the weights in registers as it multiplies.
#pragma once

#include <stdatomic.h>

#include "cpu/product.h"

typedef struct WinogradPlan {
    TileForm form; // its size is 0 if the direct way is better
    bool resident;
    bool pools;
    int threads;
    int64_t tiles;
    int64_t block_tiles; // at most
    int64_t shares;      // equal parts of the tiles, one for each thread if they split the tiles
    int64_t blocks;
    int64_t strips;
    bool halves_last;
    int weights_across;
    int64_t panels; // tasks for each block

    // In one thread's scratch memory; `data` is unused.
    PointMatrices inputs;
    PointMatrices weights;
    PointMatrices sums;
    size_t seat_scratch;
} WinogradPlan;

// At least so many floats, in an odd number of cache lines: a stride that visits every cache set.
static inline int64_t odd_lines(int64_t floats) {
    const int64_t line = CACHE_LINE / sizeof(float);
    return (ceil_div(floats, line) | 1) * line;
}

// How many floats a seat's transformed weights take. They start its scratch memory.
static inline int64_t winograd_weight_floats(const WinogradPlan *plan) {
    return (int64_t)plan->weights_across * form_weight_span(plan->form) *
           plan->weights.point_stride;
}

// Whether the window has one or two axes.
static inline bool window_is_flat(const Geometry *window) {
    return window->kernel[AXIS_Z] == 1 && window->input[AXIS_Z] == 1 &&
           window->output[AXIS_Z] == 1 && window->padding[AXIS_Z] == 0;
}

// The best plan by a cost model. With `pools`, see Winograd.
WinogradPlan winograd_plan(const CpuDevice *cpu, const Geometry *window, const Weights *weights,
                           bool pools);

// One given plan, for a convolution that Winograd's method applies to. Only a resident one
// can have a stride.
WinogradPlan winograd_plan_as(const CpuDevice *cpu, const Geometry *window, const Weights *weights,
                              TileForm form, bool resident);

const char *winograd_name(const WinogradPlan *plan);

// False if a result was spoiled (see kernels/smear.h); all must then be computed again, directly.
bool winograd_run(const CpuDevice *cpu, const Product *product, const WinogradPlan *plan,
                  Seats seats);

// The same for a grouped convolution. The plan is that of one group; see product_run().
WinogradPlan winograd_plan_groups(const CpuDevice *cpu, const Geometry *window,
                                  const Weights *weights);
bool winograd_run_groups(const CpuDevice *cpu, const Product *product, int64_t groups,
                         const WinogradPlan *plan, Seats seats);

// ---- What plans and tasks share with those of fixed_winograd.c ----

bool winograd_applies(const Geometry *window, const Weights *weights, int stride);

// Cuts each of the shares of a plan's tiles into blocks of about `most`, and gives one of those.
void winograd_cut_blocks(WinogradPlan *plan, int64_t shares, int64_t most, int64_t multiple);
Range winograd_block_tiles(const WinogradPlan *plan, int64_t block);

typedef struct WinogradJob {
    const CpuDevice *cpu;
    const Kernels *kernels;
    const WinogradPlan *plan;
    Winograd winograd;
    Seats seats;
    atomic_bool sound;
    // What each seat has transformed: a block's inputs if streamed, and else the weights.
    Held held[POOL_MAX_THREADS];
} WinogradJob;

enum { MAX_SPANS = 96 };

// Memory that the transforms will want next. The products, which need none, fetch it for them.
typedef struct Upcoming {
    Span spans[MAX_SPANS];
    int count;
} Upcoming;

void winograd_add_span(Upcoming *upcoming, const float *start, int64_t count);

// Adds a block's outputs, and the next block's inputs.
void winograd_find_upcoming(const WinogradJob *job, int64_t block, Upcoming *upcoming);

void winograd_fetch_input(const WinogradJob *job, Range tiles);

// Transforms sums back, and notes in the job if one is spoiled.
void winograd_send(WinogradJob *job, Range tiles, Range strips, const PointMatrices *sums);
