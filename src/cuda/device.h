// The CUDA device: one session's kernels and weights on one GPU.
#pragma once

#include "cuda/arguments.h"
#include "cuda/gpu.h"
#include "cuda/images.h"
#include "cuda/limits.h"
#include "plan/device.h"

#define FUNCTION_ENUMERATOR(name, module, function) FUNCTION_##name,
typedef enum Function { CUDA_FUNCTIONS(FUNCTION_ENUMERATOR) FUNCTION_COUNT } Function;

// All zeros is closed. It changes only while a model is compiled.
typedef struct CudaDevice {
    Device device;
    Gpu *gpu;
    GpuLimits limits;
    CudaModule modules[MODULE_COUNT]; // each is loaded when a plan first needs it
    CudaFunction functions[FUNCTION_COUNT];
    struct WeightChunk *weights;
    const char *forced_tile; // from TALLOW_CUDA_TILE, for comparing tiles; else NULL
} CudaDevice;

bool cuda_open(CudaDevice *cuda, int ordinal, Error *error);

// Harmless when repeated, and after a failure to open.
void cuda_close(CudaDevice *cuda);
