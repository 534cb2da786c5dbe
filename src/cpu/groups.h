// Presents strided arrays to the kernels that work along axes, as Groups.
//
// The axes that are not worked along are coalesced. The last of them numbers the groups of one call
// to the kernel, and the rest are looped over here. Vectors run along segments that are long and
// have unit stride, and otherwise across groups. Where that needs other strides, as short rows do,
// x and y are staged in scratch memory, transposed.
#pragma once

#include "cpu/split.h"

typedef struct GroupsTask {
    GroupsKernel *kernel;
    GroupSettings settings;
    AxisSet axes;
    // All have x's rank, and y differs from x only on `axes`. Scale and bias broadcast to x, or are
    // NULL. Addresses are not read.
    const Array *operands[GROUP_OPERANDS];
    bool only_across;
    bool batches_rows; // see kernels/short_rows.h
    double cycles_per_vector;
} GroupsTask;

typedef struct GroupsPlan {
    const Kernels *kernels;
    GroupsKernel *kernel;
    Groups groups;        // but for its addresses
    int64_t unit;         // groups in a unit of work
    int64_t units_across; // units in the groups of one call
    int64_t staged_count; // groups to stage at once; 0 for none
    Split split;
    Array starts[GROUP_OPERANDS]; // of the groups
} GroupsPlan;

// False if x is empty, or its axes are too scattered for Groups to describe.
bool groups_plan(const CpuDevice *cpu, const GroupsTask *task, GroupsPlan *plan);

// `data` has the operands' addresses, and NULL for an absent scale or bias. `settings` replaces the
// task's, unless it is NULL. Each seat has plan->split.seat_scratch bytes.
void groups_run(const GroupsPlan *plan, void *const data[GROUP_OPERANDS],
                const GroupSettings *settings, Seats seats);
