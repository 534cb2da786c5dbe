// The CPU's tuned kernels. Each adapts launches of one primitive to the functions in kernels/, and
// spreads the work over threads. A node that none of them supports runs on the reference.
#pragma once

#include "base/pool.h"
#include "cpu/cpu.h"
#include "ir/layout.h"
#include "kernels/kernels.h"

typedef struct TunedKernel {
    Primitive primitive;
    // Whether it can compute this node, whatever the sizes turn out to be. NULL for always.
    bool (*supports)(const Node *node);
    // As Device.accepts. NULL for any strides.
    bool (*accepts)(const Node *node, int index, const Operand *operand);
    // Optional: sets the step's `data` and `packed`.
    void (*prepare)(const CpuDevice *cpu, Arena *arena, Step *step);
    Kernel kernel;
} TunedKernel;

extern const TunedKernel cpu_attention;
extern const TunedKernel cpu_byte_pool;
extern const TunedKernel cpu_byte_table;
extern const TunedKernel cpu_conv;
extern const TunedKernel cpu_matmul;
extern const TunedKernel cpu_copy;
extern const TunedKernel cpu_gather;
extern const TunedKernel cpu_integer_conv;
extern const TunedKernel cpu_integer_matmul;
extern const TunedKernel cpu_map;
extern const TunedKernel cpu_narrow_matmul;
extern const TunedKernel cpu_norm;
extern const TunedKernel cpu_pad;
extern const TunedKernel cpu_plain_matmul;
extern const TunedKernel cpu_pool;
extern const TunedKernel cpu_recurrent;
extern const TunedKernel cpu_reduce;
extern const TunedKernel cpu_resample;
extern const TunedKernel cpu_softmax;

static inline const CpuDevice *launch_cpu(const Launch *launch) {
    return (const CpuDevice *)launch->device;
}

// The same device with one thread, for work that is done within a task.
static inline CpuDevice cpu_alone(const CpuDevice *cpu) {
    CpuDevice alone = *cpu;
    alone.threads = 1;
    return alone;
}

// For a kernel's bind(): leaves these sizes to the reference kernel.
void cpu_bind_reference(Launch *launch);

// How many threads are worth starting on a job that would take one of them about `cycles`.
int cpu_threads_for(const CpuDevice *cpu, double cycles);

// A run can be stopped only between tasks, so very long work needs this many. Other work gets 1.
int64_t cpu_fewest_tasks(double cycles);

// Whether a view repeats its elements so often that memory sets no bound on a task that reads it.
// The reference kernels can be stopped anywhere, so they take such an operand.
bool cpu_repeats_vastly(const Array *x);

// For TunedKernel.supports: whether the node's first input and output are float32.
bool cpu_is_float32(const Node *node);
