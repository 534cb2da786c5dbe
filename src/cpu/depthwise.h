// Cuts a depthwise convolution, of floats or of bytes, into tasks.
#pragma once

#include "cpu/product.h"

typedef struct DepthwiseWork {
    int64_t strips;
    int64_t strips_at_once; // a task has a multiple of these
    double cycles;          // for one strip of one pixel
    int tasks_per_thread;
} DepthwiseWork;

// Its rows are lines of pixels. Channels are split only if lines are too few to share out, and a
// line only if channels are too, as in a filter over sound.
Partition partition_depthwise(const CpuDevice *cpu, const Geometry *window, DepthwiseWork work);

static inline int64_t depthwise_task_count(const Partition *partition) {
    return partition->row_blocks * partition->panels * partition->line_pieces;
}

// A task is a convolution of its own, whose lines may be a piece of the whole one's.
typedef struct DepthwiseTask {
    Range lines;
    Range strips;
    Geometry window;
    int64_t input_offset; // from the whole one's first element to its own
    int64_t first_row;    // the same for its results
} DepthwiseTask;

DepthwiseTask depthwise_task(const Partition *partition, const Geometry *window,
                             int64_t strips_at_once, int64_t index);
