// Shares a range of independent units of work between threads.
#pragma once

#include "cpu/tuned.h"

typedef struct Split {
    int threads;
    int64_t count;
    int64_t tasks;
    size_t seat_scratch;
} Split;

// For `count` units that would take one thread about `cycles` in all. Each thread gets `scratch`
// bytes of its own.
Split split_work(const CpuDevice *cpu, int64_t count, double cycles, size_t scratch);

typedef void SplitFunction(const void *context, Range units, void *scratch);

void split_run_on_pool(const Split *split, SplitFunction *function, const void *context,
                       Seats seats);

// Calls `function` on ranges that cover the units. Small work costs just that one call.
static inline void split_run(const Split *split, SplitFunction *function, const void *context,
                             Seats seats) {
    if (split->tasks <= 1) {
        function(context, (Range){0, split->count}, seats.memory);
    } else {
        split_run_on_pool(split, function, context, seats);
    }
}
