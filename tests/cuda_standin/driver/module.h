// Loaded modules and their kernels, as the translator's manifest describes them.
#pragma once

#include "driver.h"

typedef struct Parameter {
    uint32_t offset;
    uint32_t size;
} Parameter;

struct CUfunc_st {
    CUmodule module;
    CUfunction next;
    char *name;
    char *hash;
    const KernelCode *code; // NULL until its first launch.
    uint32_t target;        // Of its PTX: 90 for sm_90.
    uint32_t static_shared_size;
    uint32_t local_size;
    uint32_t max_threads;
    uint32_t required_block[3]; // Zeros if any block will do.
    uint32_t max_dynamic_shared_size;
    uint32_t parameter_count;
    Parameter *parameters;
};

typedef struct ModuleVariable {
    char *name;
    Allocation *allocation;
} ModuleVariable;

struct CUmod_st {
    Object object;
    CUfunction functions;
    size_t variable_count;
    ModuleVariable *variables;
    uint64_t *addresses; // Of the variables, as kernels take them.
};

// Checks that the function's module is loaded in the current context.
CUresult function_check(CUfunction function);
