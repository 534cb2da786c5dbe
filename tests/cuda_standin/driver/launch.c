// Checks a kernel launch against the limits of the device and the kernel, and queues it.
#include "module.h"
#include "queue.h"

#include <string.h>

static CUresult check_shape(CUfunction function, const Launch *launch) {
    static const uint32_t max_grid[3] = {INT32_MAX, UINT16_MAX, UINT16_MAX};
    static const uint32_t max_block[3] = {MAX_BLOCK_THREADS, MAX_BLOCK_THREADS, MAX_BLOCK_DEPTH};
    const uint32_t *grid = launch->grid;
    const uint32_t *block = launch->block;
    bool valid = block[0] * block[1] * block[2] <= function->max_threads;
    for (int axis = 0; axis < 3; axis++) {
        uint32_t required = function->required_block[axis];
        valid &= grid[axis] >= 1 && grid[axis] <= max_grid[axis];
        valid &= block[axis] >= 1 && block[axis] <= max_block[axis];
        valid &= required == 0 || block[axis] == required;
    }
    if (!valid) {
        return report(CUDA_ERROR_INVALID_VALUE,
                      "%s, of at most %u threads, cannot have a grid of (%u, %u, %u) and blocks of "
                      "(%u, %u, %u)",
                      function->name, function->max_threads, grid[0], grid[1], grid[2], block[0],
                      block[1], block[2]);
    }
    if (launch->dynamic_shared_size > function->max_dynamic_shared_size) {
        return report(CUDA_ERROR_INVALID_VALUE,
                      "%s asks for %u bytes of dynamic shared memory, but has opted in to only %u",
                      function->name, launch->dynamic_shared_size,
                      function->max_dynamic_shared_size);
    }
    return CUDA_SUCCESS;
}

// Takes the parameters that come packed in `extra`. They may end with a struct's padding.
static CUresult copy_packed(void **extra, Launch *launch) {
    const void *packed = NULL;
    size_t size = 0;
    for (; extra != NULL && extra[0] != CU_LAUNCH_PARAM_END; extra += 2) {
        if (extra[0] == CU_LAUNCH_PARAM_BUFFER_POINTER) {
            packed = extra[1];
        } else if (extra[0] == CU_LAUNCH_PARAM_BUFFER_SIZE) {
            size = *(size_t *)extra[1];
        } else {
            return report(CUDA_ERROR_INVALID_VALUE, "`extra` has an unknown key");
        }
    }
    if (packed == NULL || size < launch->parameter_size ||
        size >= launch->parameter_size + sizeof(uint64_t)) {
        return report(CUDA_ERROR_INVALID_VALUE, "%s takes %u bytes of parameters, but got %zu",
                      launch->name, launch->parameter_size, size);
    }
    launch->parameters = memcpy(allocate(size), packed, size);
    return CUDA_SUCCESS;
}

static CUresult copy_parameters(CUfunction function, void **pointers, void **extra,
                                Launch *launch) {
    if (pointers != NULL && extra != NULL) {
        return report(CUDA_ERROR_INVALID_VALUE, "the parameters are given twice");
    }
    if (function->parameter_count == 0) {
        return CUDA_SUCCESS;
    }
    Parameter last = function->parameters[function->parameter_count - 1];
    launch->parameter_size = last.offset + last.size;
    if (pointers == NULL) {
        return copy_packed(extra, launch);
    }
    launch->parameters = allocate(launch->parameter_size);
    for (uint32_t i = 0; i < function->parameter_count; i++) {
        Parameter parameter = function->parameters[i];
        memcpy(launch->parameters + parameter.offset, pointers[i], parameter.size);
    }
    return CUDA_SUCCESS;
}

static CUresult read_attributes(const CUlaunchConfig *config, Launch *launch) {
    enum { HOPPER = 90 };
    for (unsigned i = 0; i < config->numAttrs; i++) {
        const CUlaunchAttribute *attribute = &config->attrs[i];
        const CUlaunchAttributeValue *value = &attribute->value;
        if (settings[SETTING_CAPABILITY] < HOPPER) {
            return report(CUDA_ERROR_NOT_SUPPORTED, "launch attribute %d needs sm_90",
                          attribute->id);
        }
        if (attribute->id == CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION) {
            launch->starts_early = value->programmaticStreamSerializationAllowed != 0;
        } else if (attribute->id == CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION &&
                   value->clusterDim.x == 1 && value->clusterDim.z == 1) {
            launch->cluster_size = value->clusterDim.y;
        } else {
            return report(CUDA_ERROR_NOT_SUPPORTED,
                          "the stand-in lacks launch attribute %d in this form", attribute->id);
        }
    }
    uint32_t size = launch->cluster_size;
    if (size < 1 || size > MAX_CLUSTER_SIZE || launch->grid[1] % size != 0) {
        return report(CUDA_ERROR_INVALID_CLUSTER_SIZE,
                      "%s cannot have clusters of %u in a grid of height %u", launch->name, size,
                      launch->grid[1]);
    }
    return CUDA_SUCCESS;
}

CUresult cuLaunchKernelEx(const CUlaunchConfig *config, CUfunction function, void **parameters,
                          void **extra) {
    ENTER(IN_CONTEXT);
    TRY(function_check(function));
    CUstream stream = NULL;
    TRY(stream_resolve(config->hStream, &stream));
    Launch launch = {.name = function->name,
                     .grid = {config->gridDimX, config->gridDimY, config->gridDimZ},
                     .block = {config->blockDimX, config->blockDimY, config->blockDimZ},
                     .cluster_size = 1,
                     .dynamic_shared_size = config->sharedMemBytes,
                     .variables = function->module->addresses};
    TRY(check_shape(function, &launch));
    TRY(read_attributes(config, &launch));
    if (function->code == NULL) {
        TRY(toolchain_load(function->hash, &function->code));
    }
    launch.code = function->code;
    TRY(memory_reserve_space(active_context()));
    launch.memory = active_context()->memory;
    TRY(copy_parameters(function, parameters, extra, &launch));
    TRY(stream_submit(stream, (Work){.kind = WORK_KERNEL,
                                     .owned = launch.parameters,
                                     .launch = launch,
                                     .module = function->module}));
    counters[COUNTER_KERNEL_LAUNCHES] += stream->recording == NULL;
    return CUDA_SUCCESS;
}

CUresult cuLaunchKernel(CUfunction function, unsigned grid_x, unsigned grid_y, unsigned grid_z,
                        unsigned block_x, unsigned block_y, unsigned block_z,
                        unsigned dynamic_shared_size, CUstream stream, void **parameters,
                        void **extra) {
    const CUlaunchConfig config = {
        grid_x, grid_y, grid_z, block_x, block_y, block_z, dynamic_shared_size, stream, NULL, 0};
    return cuLaunchKernelEx(&config, function, parameters, extra);
}

CUresult kernel_run(const Work *work) {
    const Launch *launch = &work->launch;
    if (!work->module->object.alive) {
        return report(CUDA_ERROR_LAUNCH_FAILED, "the module of %s has been unloaded", launch->name);
    }
    counters[COUNTER_KERNELS_RUN]++;
    double start = now_in_milliseconds();
    const char *text = NULL;
    CUresult fault = machine_run(launch, (int)settings[SETTING_THREADS], &text);
    if (settings[SETTING_TRACE]) {
        fprintf(stderr, "CUDA stand-in: ran %s, grid (%u, %u, %u), in %.1f ms\n", launch->name,
                launch->grid[0], launch->grid[1], launch->grid[2], now_in_milliseconds() - start);
    }
    return fault == CUDA_SUCCESS ? CUDA_SUCCESS : report(fault, "%s", text);
}
