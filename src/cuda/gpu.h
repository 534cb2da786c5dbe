// One GPU as the whole process shares it: its primary context, which PyTorch and others use too,
// and its memory. Sessions and tensors each hold a reference. Any thread may call these.
#pragma once

#include "cuda/driver.h"

enum { GPU_TEXT_CAPACITY = 128, MAX_GPUS = 64 };

// What the driver aligns allocations to. The parts of one keep to it too.
enum { GPU_ALIGNMENT = 256 };

typedef struct GpuInfo {
    char name[GPU_TEXT_CAPACITY];            // "cuda:0"
    char description[2 * GPU_TEXT_CAPACITY]; // its model, compute capability and memory
    int handle;
} GpuInfo;

typedef struct Gpu Gpu;

// Start the driver but make no context. Describing fails for a GPU that Tallow cannot use.
bool gpu_count(int *count, Error *error);
bool gpu_describe(int ordinal, GpuInfo *info, Error *error);

bool gpu_acquire(int ordinal, Gpu **gpu, Error *error);
Gpu *gpu_retain(Gpu *gpu);
void gpu_release(Gpu *gpu);

const GpuInfo *gpu_info(const Gpu *gpu);
int gpu_ordinal(const Gpu *gpu);

// Makes the context current on this thread, and puts back the one before. These nest. The functions
// below do it themselves.
bool gpu_enter(const Gpu *gpu, Error *error);
void gpu_leave(void);

// Calls `destroy` in the context, unless the object is NULL or belongs to a parent process.
void gpu_destroy(const Gpu *gpu, void (*destroy)(void *object), void *object);

// Freeing waits for all work on the GPU.
void *gpu_allocate(Gpu *gpu, size_t size, Error *error);
void gpu_free(Gpu *gpu, void *memory);

// Keeps memory that no work can still be using for the next gpu_allocate() of the same size.
void gpu_recycle(Gpu *gpu, void *memory, size_t size);

// Fails unless the first and last of these bytes, which a caller vouches for, are this GPU's
// memory. One access to a wrong address would ruin CUDA for the whole process.
bool gpu_check_memory(const Gpu *gpu, const void *memory, size_t size, Error *error);

// Waits for the work on the legacy default stream.
bool gpu_wait(const Gpu *gpu, Error *error);

// Copies that come after all work on the legacy default stream, and are finished on return.
bool gpu_upload(const Gpu *gpu, void *to, const void *from, size_t size, Error *error);
bool gpu_download(const Gpu *gpu, void *to, const void *from, size_t size, Error *error);
bool gpu_copy(const Gpu *gpu, void *to, const void *from, size_t size, Error *error);
