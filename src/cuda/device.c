// Gives each primitive its kernel, and loads the modules that a plan needs.
#include <stdlib.h>

#include "cuda/launch.h"
#include "cuda/tiling.h"

static const CudaKernel *const KERNELS[PRIMITIVE_COUNT] = {
    [PRIMITIVE_DIMS] = &cuda_generate,
    [PRIMITIVE_IOTA] = &cuda_generate,
    [PRIMITIVE_RANDOM] = &cuda_generate,
    [PRIMITIVE_CONCAT] = &cuda_copy,
    [PRIMITIVE_PAD] = &cuda_pad,
    [PRIMITIVE_GATHER] = &cuda_gather,
    [PRIMITIVE_SCATTER] = &cuda_scatter,
    [PRIMITIVE_MAP] = &cuda_map,
    [PRIMITIVE_REDUCE] = &cuda_reduce,
    [PRIMITIVE_SCAN] = &cuda_scan,
    [PRIMITIVE_SORT] = &cuda_sort,
    [PRIMITIVE_COMPACT] = &cuda_compact,
    [PRIMITIVE_MATMUL] = &cuda_product,
    [PRIMITIVE_CONV] = &cuda_product,
    [PRIMITIVE_POOL] = &cuda_pool,
    [PRIMITIVE_RESAMPLE] = &cuda_resample,
    [PRIMITIVE_SOFTMAX] = &cuda_softmax,
    [PRIMITIVE_NORM] = &cuda_norm,
    [PRIMITIVE_ATTENTION] = &cuda_attention,
    [PRIMITIVE_RECURRENT] = &cuda_recurrent,
    [PRIMITIVE_INTEGER_MATMUL] = &cuda_integer_product,
    [PRIMITIVE_INTEGER_CONV] = &cuda_integer_product,
    [PRIMITIVE_BYTE_POOL] = &cuda_byte_pool,
};

#define FUNCTION_ENTRY(name, module, function) {MODULE_##module, #function},
static const struct {
    Module module;
    const char *name;
} FUNCTIONS[FUNCTION_COUNT] = {CUDA_FUNCTIONS(FUNCTION_ENTRY)};

static CudaResult find_functions(CudaDevice *cuda, Module module, CudaModule loaded) {
    CudaResult result = DRIVER_SUCCESS;
    for (int i = 0; i < FUNCTION_COUNT && result == DRIVER_SUCCESS; i++) {
        if (FUNCTIONS[i].module != module) {
            continue;
        }
        result = driver.find_function(&cuda->functions[i], loaded, FUNCTIONS[i].name);
        if (result == DRIVER_SUCCESS && (i < TILE_COUNT || i == FUNCTION_RECURRENT)) {
            result = driver.set_function_attribute(cuda->functions[i], DRIVER_DYNAMIC_SHARED,
                                                   cuda->limits.shared_bytes);
        }
    }
    return result;
}

static bool load_module(CudaDevice *cuda, Module module, Error *error) {
    if (!gpu_enter(cuda->gpu, error)) {
        return false;
    }
    CudaModule loaded = NULL;
    CudaResult result = driver.load_module(&loaded, cuda_image(module));
    if (result == DRIVER_SUCCESS) {
        result = find_functions(cuda, module, loaded);
        if (result != DRIVER_SUCCESS) {
            driver.unload_module(loaded);
        }
    }
    gpu_leave();
    cuda->modules[module] = result == DRIVER_SUCCESS ? loaded : NULL;
    return driver_check(result, "load Tallow's GPU kernels", error);
}

// A GPU may run code that was compiled for an older one.
static bool find_limits(CudaDevice *cuda, Error *error) {
    enum { AMPERE = 80, HOPPER = 90 };
    if (!gpu_enter(cuda->gpu, error)) {
        return false;
    }
    GpuLimits *limits = &cuda->limits;
    int handle = gpu_info(cuda->gpu)->handle;
    int target = 0;
    CudaResult result =
        driver.function_attribute(&target, DRIVER_COMPILED_FOR, cuda->functions[FUNCTION_COPY]);
    result =
        result ? result
               : driver.device_attribute(&limits->multiprocessors, DRIVER_MULTIPROCESSORS, handle);
    result = result ? result
                    : driver.device_attribute(&limits->shared_bytes, DRIVER_SHARED_BYTES, handle);
    gpu_leave();
    limits->has_ampere = target >= AMPERE;
    limits->is_hopper = target == HOPPER;
    return driver_check(result, "query the GPU", error);
}

static const CudaKernel *kernel_for(const Node *node) {
    return narrow_blocks(node) ? &cuda_narrow : KERNELS[node->primitive];
}

static bool accepts(const Device *device, const Node *node, int index, const Operand *operand) {
    (void)device;
    const CudaKernel *kernel = kernel_for(node);
    return !kernel->accepts || kernel->accepts(node, index, operand);
}

void cuda_require_module(CudaDevice *cuda, Module module) {
    Error error;
    if (!cuda->modules[module] && !load_module(cuda, module, &error)) {
        arena_unwind(&error);
    }
}

static void select_kernel(Device *device, Arena *arena, Step *step) {
    CudaDevice *cuda = (CudaDevice *)device;
    const CudaKernel *kernel = kernel_for(step->node);
    cuda_require_module(cuda, kernel->module);
    step->kernel = &kernel->kernel;
    if (kernel->prepare) {
        kernel->prepare(cuda, arena, step);
    }
}

static const void *constant(Device *device, Blob *blob) {
    return cuda_upload_blob((CudaDevice *)device, blob);
}

static void *allocate(const Device *device, size_t size, Error *error) {
    return gpu_allocate(((const CudaDevice *)device)->gpu, size, error);
}

static void release(const Device *device, void *memory) {
    gpu_free(((const CudaDevice *)device)->gpu, memory);
}

bool cuda_open(CudaDevice *cuda, int ordinal, Error *error) {
    *cuda = (CudaDevice){.device = {.accepts = accepts,
                                    .select = select_kernel,
                                    .constant = constant,
                                    .allocate = allocate,
                                    .release = release,
                                    .queues = &cuda_queue_functions},
                         .forced_tile = getenv("TALLOW_CUDA_TILE")};
    if (!gpu_acquire(ordinal, &cuda->gpu, error)) {
        return false;
    }
    cuda->device.name = gpu_info(cuda->gpu)->name;
    // Any module shows whether the driver can run ours, while `auto` can still choose otherwise.
    if (!load_module(cuda, MODULE_movement, error) || !find_limits(cuda, error)) {
        cuda_close(cuda);
        return false;
    }
    return true;
}

void cuda_close(CudaDevice *cuda) {
    if (!cuda->gpu) {
        return;
    }
    cuda_free_weights(cuda);
    Error ignored;
    if (gpu_enter(cuda->gpu, &ignored)) {
        for (int i = 0; i < MODULE_COUNT; i++) {
            if (cuda->modules[i]) {
                driver.unload_module(cuda->modules[i]);
            }
        }
        gpu_leave();
    }
    gpu_release(cuda->gpu);
    *cuda = (CudaDevice){0};
}
