// The host's side of the kernels: each primitive turns a Launch into arguments and a grid. That is
// done again for each launch, since a binding that is used twice is replayed as a CUDA graph.
#pragma once

#include "cuda/device.h"
#include "cuda/indexing.h"

typedef struct CudaKernel {
    Module module;
    // As Device.accepts. NULL for any strides.
    bool (*accepts)(const Node *node, int index, const Operand *operand);
    // Optional: sets the step's `data` and `packed`.
    void (*prepare)(CudaDevice *cuda, Arena *arena, Step *step);
    Kernel kernel;
} CudaKernel;

extern const CudaKernel cuda_attention;
extern const CudaKernel cuda_byte_pool;
extern const CudaKernel cuda_compact;
extern const CudaKernel cuda_copy;
extern const CudaKernel cuda_gather;
extern const CudaKernel cuda_generate;
extern const CudaKernel cuda_integer_product;
extern const CudaKernel cuda_map;
extern const CudaKernel cuda_narrow; // of any node whose weights are narrow
extern const CudaKernel cuda_norm;
extern const CudaKernel cuda_pad;
extern const CudaKernel cuda_pool;
extern const CudaKernel cuda_product;
extern const CudaKernel cuda_recurrent;
extern const CudaKernel cuda_reduce;
extern const CudaKernel cuda_resample;
extern const CudaKernel cuda_scan;
extern const CudaKernel cuda_scatter;
extern const CudaKernel cuda_softmax;
extern const CudaKernel cuda_sort;

extern const QueueFunctions cuda_queue_functions;

static inline const CudaDevice *launch_device(const Launch *launch) {
    return (const CudaDevice *)launch->device;
}

static inline const GpuLimits *launch_limits(const Launch *launch) {
    return &launch_device(launch)->limits;
}

typedef struct Grid {
    int64_t blocks;
    int threads;
    size_t shared_bytes;
    int layers;        // of blocks, along y; 0 stands for 1
    bool is_clustered; // the layers of each block are a cluster; only on Hopper
} Grid;

// For a kernel that shares `count` indices out among whatever threads it gets.
Grid grid_for(const Launch *launch, int64_t count, int threads);

// Puts a kernel on the launch's queue. Does nothing for no blocks.
bool launch_kernel(const Launch *launch, Function function, Grid grid, const void *arguments,
                   Error *error);

// The same for writing zeros.
bool launch_zeros(const Launch *launch, void *memory, size_t size, Error *error);

FaultSite launch_fault_site(const Launch *launch);

Strided strided_operand(const Array *array);

// ---- These run under an arena guard. ----

void cuda_require_module(CudaDevice *cuda, Module module);

// The GPU's copy of a blob, which is made once for the session.
const void *cuda_upload_blob(CudaDevice *cuda, Blob *blob);

// The same for a dense copy of a strided view, which starts `offset` elements into the blob.
const void *cuda_upload_view(CudaDevice *cuda, Blob *blob, const Array *view, int64_t offset);

// The same for an even number of 4-bit elements, two to a byte with the first in its low half.
const void *cuda_upload_nibbles(CudaDevice *cuda, Blob *blob, const Array *view, int64_t offset);

void cuda_free_weights(CudaDevice *cuda);
