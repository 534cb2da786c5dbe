// The CPU device.
#pragma once

#include "plan/device.h"

typedef struct CpuDevice {
    Device device;
    const struct Kernels *kernels;    // NULL to run the reference kernels alone
    const struct DotKernels *dots;    // go with those
    const struct FixedKernels *fixed; // for the `fast` precision; NULL if the set gains nothing
    int threads;
    bool adds_beside_products; // it has vector adders of its own, and registers enough to use them
} CpuDevice;

// `isa` is "auto" for the best instruction set that this processor has, the name of one, or
// "reference". `threads` is 0 for all usable cores.
bool cpu_open(CpuDevice *cpu, const char *isa, int threads, Error *error);

// Says whether an open device may multiply bytes with its instruction set's dot products, where the
// processor has them. Results are the same either way.
void cpu_choose_dots(CpuDevice *cpu, bool uses_instructions);

// Whether `isa` is one of those names; if not, the error lists them.
bool cpu_check_isa(const char *isa, Error *error);

const char *cpu_isa_name(const CpuDevice *cpu);
