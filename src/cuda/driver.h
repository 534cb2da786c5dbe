// The CUDA driver, opened at run time. Nothing of CUDA is linked, and its header is not needed: the
// few types and numbers used are declared here, and a test holds them against the real ones.
#pragma once

#include "base/error.h"

typedef unsigned CudaResult;
typedef unsigned long long CudaAddress;
typedef struct CUctx_st *CudaContext;
typedef struct CUmod_st *CudaModule;
typedef struct CUfunc_st *CudaFunction;
typedef struct CUstream_st *CudaStream;
typedef struct CUevent_st *CudaEvent;
typedef struct CUgraph_st *CudaGraph;
typedef struct CUgraphExec_st *CudaGraphExec;

typedef struct CudaLaunchOption {
    unsigned name;
    _Alignas(8) unsigned values[16];
} CudaLaunchOption;

typedef struct CUlaunchConfig_st CudaLaunchConfig;

// What one of those holds.
typedef struct CudaLaunch {
    unsigned grid[3];
    unsigned block[3];
    unsigned shared_bytes;
    CudaStream stream;
    const CudaLaunchOption *options;
    unsigned option_count;
} CudaLaunch;

// X(our name, its value, the header's name)
#define DRIVER_CONSTANTS(X)                                                           \
    X(DRIVER_SUCCESS, 0, CUDA_SUCCESS)                                                \
    X(DRIVER_OUT_OF_MEMORY, 2, CUDA_ERROR_OUT_OF_MEMORY)                              \
    X(DRIVER_INVALID_VALUE, 1, CUDA_ERROR_INVALID_VALUE)                              \
    X(DRIVER_NOT_INITIALIZED, 3, CUDA_ERROR_NOT_INITIALIZED)                          \
    X(DRIVER_STUB_LIBRARY, 34, CUDA_ERROR_STUB_LIBRARY)                               \
    X(DRIVER_NO_DEVICE, 100, CUDA_ERROR_NO_DEVICE)                                    \
    X(DRIVER_MULTIPROCESSORS, 16, CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT)           \
    X(DRIVER_MAJOR, 75, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR)                 \
    X(DRIVER_MINOR, 76, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR)                 \
    X(DRIVER_SHARED_BYTES, 97, CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN) \
    X(DRIVER_COMPILED_FOR, 5, CU_FUNC_ATTRIBUTE_PTX_VERSION)                          \
    X(DRIVER_CLUSTER_SIZE, 4, CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION)                  \
    X(DRIVER_EARLY_START, 6, CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION)   \
    X(DRIVER_DYNAMIC_SHARED, 8, CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES)      \
    X(DRIVER_POINTER_KIND, 2, CU_POINTER_ATTRIBUTE_MEMORY_TYPE)                       \
    X(DRIVER_POINTER_ORDINAL, 9, CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL)                 \
    X(DRIVER_DEVICE_MEMORY, 2, CU_MEMORYTYPE_DEVICE)                                  \
    X(DRIVER_STREAM_NON_BLOCKING, 1, CU_STREAM_NON_BLOCKING)                          \
    X(DRIVER_EVENT_WITHOUT_TIMING, 2, CU_EVENT_DISABLE_TIMING)                        \
    X(DRIVER_HOST_MAPPED, 2, CU_MEMHOSTALLOC_DEVICEMAP)                               \
    X(DRIVER_CAPTURE_THREAD_LOCAL, 1, CU_STREAM_CAPTURE_MODE_THREAD_LOCAL)

#define DRIVER_ENUMERATOR(name, value, original) name = (value),
enum { DRIVER_CONSTANTS(DRIVER_ENUMERATOR) };

// X(our name, the exported symbol, its parameters). The versions in the symbols matter: the
// unversioned ones of the same names take 32-bit sizes.
#define DRIVER_FUNCTIONS(X)                                                                       \
    X(init, cuInit, (unsigned))                                                                   \
    X(version, cuDriverGetVersion, (int *))                                                       \
    X(error_text, cuGetErrorString, (CudaResult, const char **))                                  \
    X(device_count, cuDeviceGetCount, (int *))                                                    \
    X(device, cuDeviceGet, (int *, int))                                                          \
    X(device_name, cuDeviceGetName, (char *, int, int))                                           \
    X(device_attribute, cuDeviceGetAttribute, (int *, unsigned, int))                             \
    X(device_memory, cuDeviceTotalMem_v2, (size_t *, int))                                        \
    X(retain_context, cuDevicePrimaryCtxRetain, (CudaContext *, int))                             \
    X(release_context, cuDevicePrimaryCtxRelease_v2, (int))                                       \
    X(push_context, cuCtxPushCurrent_v2, (CudaContext))                                           \
    X(pop_context, cuCtxPopCurrent_v2, (CudaContext *))                                           \
    X(load_module, cuModuleLoadData, (CudaModule *, const void *))                                \
    X(unload_module, cuModuleUnload, (CudaModule))                                                \
    X(find_function, cuModuleGetFunction, (CudaFunction *, CudaModule, const char *))             \
    X(function_attribute, cuFuncGetAttribute, (int *, unsigned, CudaFunction))                    \
    X(set_function_attribute, cuFuncSetAttribute, (CudaFunction, unsigned, int))                  \
    X(launch, cuLaunchKernelEx, (const CudaLaunchConfig *, CudaFunction, void **, void **))       \
    X(allocate, cuMemAlloc_v2, (CudaAddress *, size_t))                                           \
    X(free, cuMemFree_v2, (CudaAddress))                                                          \
    X(allocate_pinned, cuMemHostAlloc, (void **, size_t, unsigned))                               \
    X(free_pinned, cuMemFreeHost, (void *))                                                       \
    X(map_pinned, cuMemHostGetDevicePointer_v2, (CudaAddress *, void *, unsigned))                \
    X(pointer_attribute, cuPointerGetAttribute, (void *, unsigned, CudaAddress))                  \
    X(upload_now, cuMemcpyHtoD_v2, (CudaAddress, const void *, size_t))                           \
    X(download_now, cuMemcpyDtoH_v2, (void *, CudaAddress, size_t))                               \
    X(upload, cuMemcpyHtoDAsync_v2, (CudaAddress, const void *, size_t, CudaStream))              \
    X(download, cuMemcpyDtoHAsync_v2, (void *, CudaAddress, size_t, CudaStream))                  \
    X(copy, cuMemcpyDtoDAsync_v2, (CudaAddress, CudaAddress, size_t, CudaStream))                 \
    X(fill, cuMemsetD8Async, (CudaAddress, unsigned char, size_t, CudaStream))                    \
    X(create_stream, cuStreamCreate, (CudaStream *, unsigned))                                    \
    X(destroy_stream, cuStreamDestroy_v2, (CudaStream))                                           \
    X(synchronize, cuStreamSynchronize, (CudaStream))                                             \
    X(await_event, cuStreamWaitEvent, (CudaStream, CudaEvent, unsigned))                          \
    X(create_event, cuEventCreate, (CudaEvent *, unsigned))                                       \
    X(destroy_event, cuEventDestroy_v2, (CudaEvent))                                              \
    X(record_event, cuEventRecord, (CudaEvent, CudaStream))                                       \
    X(begin_capture, cuStreamBeginCapture_v2, (CudaStream, unsigned))                             \
    X(end_capture, cuStreamEndCapture, (CudaStream, CudaGraph *))                                 \
    X(instantiate, cuGraphInstantiateWithFlags, (CudaGraphExec *, CudaGraph, unsigned long long)) \
    X(launch_graph, cuGraphLaunch, (CudaGraphExec, CudaStream))                                   \
    X(destroy_graph, cuGraphDestroy, (CudaGraph))                                                 \
    X(destroy_instance, cuGraphExecDestroy, (CudaGraphExec))

// NOLINTNEXTLINE(bugprone-macro-parentheses): the arguments are parts of a declaration
#define DRIVER_MEMBER(name, symbol, parameters) CudaResult(*name) parameters;
typedef struct Driver {
    DRIVER_FUNCTIONS(DRIVER_MEMBER)
} Driver;

// Filled once driver_start() has succeeded.
extern Driver driver;

// Opens and initializes the driver. The error gives the reason and the cure.
bool driver_start(Error *error);

// False in the child of a process that had started the driver, where nothing of CUDA may be
// touched.
bool driver_is_ours(void);
bool driver_require_ours(Error *error);

// True on success; otherwise sets the error to "cannot <action>: <the driver's words>".
bool driver_check(CudaResult result, const char *action, Error *error);

static inline CudaAddress cuda_address(const void *pointer) {
    return (uintptr_t)pointer;
}

static inline void *cuda_pointer(CudaAddress address) {
    return (void *)(uintptr_t)address; // NOLINT(performance-no-int-to-ptr): the driver's type
}
