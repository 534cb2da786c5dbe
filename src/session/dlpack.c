// Tensors from and to DLPack.
#include "base/dlpack.h"

#include <limits.h>
#include <stdio.h>
#include <string.h>

#include "base/memory.h"
#include "session/api.h"
#include "session/devices.h"
#include "session/tensor.h"

// Types narrower than a byte are left out: DLPack packs them, and a tensor does not.
static const struct {
    DType dtype;
    uint8_t code;
} TYPES[] = {
    {TALLOW_FLOAT16, DLPACK_FLOAT},
    {TALLOW_FLOAT32, DLPACK_FLOAT},
    {TALLOW_FLOAT64, DLPACK_FLOAT},
    {TALLOW_INT8, DLPACK_INT},
    {TALLOW_INT16, DLPACK_INT},
    {TALLOW_INT32, DLPACK_INT},
    {TALLOW_INT64, DLPACK_INT},
    {TALLOW_UINT8, DLPACK_UINT},
    {TALLOW_UINT16, DLPACK_UINT},
    {TALLOW_UINT32, DLPACK_UINT},
    {TALLOW_UINT64, DLPACK_UINT},
    {TALLOW_BOOL, DLPACK_BOOL},
    {TALLOW_BFLOAT16, DLPACK_BFLOAT},
    {TALLOW_FLOAT8_E4M3FN, DLPACK_E4M3FN},
    {TALLOW_FLOAT8_E4M3FNUZ, DLPACK_E4M3FNUZ},
    {TALLOW_FLOAT8_E5M2, DLPACK_E5M2},
    {TALLOW_FLOAT8_E5M2FNUZ, DLPACK_E5M2FNUZ},
    {TALLOW_FLOAT8_E8M0FNU, DLPACK_E8M0FNU},
};

// ---- In ----

// A producer's elements.
typedef struct Foreign {
    Array array;
    char device[DEVICE_NAME_CAPACITY];
    Gpu *gpu; // NULL on the host
} Foreign;

static bool read_dtype(const DlpackTensor *from, DType *dtype, Error *error) {
    for (int i = 0; i < COUNT_OF(TYPES); i++) {
        *dtype = TYPES[i].dtype;
        if (TYPES[i].code == from->dtype.code && from->dtype.lanes == 1 &&
            dtype_size(*dtype) * CHAR_BIT == from->dtype.bits) {
            return true;
        }
    }
    return FAIL(error, TALLOW_ERROR_UNSUPPORTED,
                "the DLPack type with code %d, %d bits and %d lanes is not supported",
                from->dtype.code, from->dtype.bits, from->dtype.lanes);
}

static bool read_array(const DlpackTensor *from, Array *array, Error *error) {
    DType dtype = TALLOW_UNDEFINED;
    if (!read_dtype(from, &dtype, error) ||
        !array_from_caller(dtype, from->ndim, from->shape, array, error)) {
        return false;
    }
    // The address and strides of an empty tensor mean nothing, like the stride of a single element.
    if (array_count(array) == 0) {
        return true;
    }
    for (int axis = 0; from->strides && axis < array->rank; axis++) {
        array->strides[axis] = array->sizes[axis] > 1 ? from->strides[axis] : array->strides[axis];
    }
    array->data = from->data ? (char *)from->data + from->byte_offset : NULL;
    return api_require(array->data, "data");
}

static bool read_device(const DlpackTensor *from, Foreign *foreign, Error *error) {
    switch (from->device.device_type) {
    case DLPACK_CPU:
    case DLPACK_CUDA_HOST:
        return true;
    case DLPACK_CUDA:
    case DLPACK_CUDA_MANAGED:
        (void)snprintf(foreign->device, sizeof foreign->device, "cuda:%d",
                       (int16_t)min_i64(max_i64(from->device.device_id, -1), INT16_MAX));
        return device_acquire_gpu(foreign->device, &foreign->gpu, error);
    default:
        return FAIL(error, TALLOW_ERROR_UNSUPPORTED,
                    "the DLPack device type %d is neither the CPU nor CUDA",
                    from->device.device_type);
    }
}

// The bytes that a strided array reaches: `size` of them, from `before` bytes before its first.
static bool measure(const Array *array, int64_t *before, int64_t *size, Error *error) {
    int64_t width = (int64_t)dtype_size(array->dtype);
    Extent extent;
    if (!array_extent(array, &extent) || __builtin_mul_overflow(extent.low, -width, before) ||
        __builtin_mul_overflow(extent.end, width, size) ||
        __builtin_add_overflow(*size, *before, size)) {
        return FAIL(error, TALLOW_ERROR_ARGUMENT, "a DLPack tensor's strides are too large");
    }
    return true;
}

static bool is_aligned(const Array *array) {
    return (uintptr_t)array->data % dtype_size(array->dtype) == 0;
}

// Fills a dense array in host memory.
static bool gather(const Foreign *foreign, const Array *to, Error *error) {
    Array from = foreign->array;
    int64_t before = 0;
    int64_t size = 0;
    if (!measure(&from, &before, &size, error)) {
        return false;
    }
    if (!foreign->gpu && is_aligned(&from)) {
        array_copy(&from, to);
        return true;
    }
    const char *start = (const char *)from.data - before;
    if (foreign->gpu && !gpu_check_memory(foreign->gpu, start, (size_t)size, error)) {
        return false;
    }
    char *staged = memory_obtain((size_t)size, error);
    if (!staged) {
        return false;
    }
    bool done = true;
    if (foreign->gpu) {
        done = gpu_download(foreign->gpu, staged, start, (size_t)size, error);
    } else {
        memcpy(staged, start, (size_t)size);
    }
    if (done) {
        from.data = staged + before;
        array_copy(&from, to);
    }
    memory_free(staged);
    return done;
}

// Makes a dense tensor on the producer's device.
static bool copy_foreign(const Foreign *foreign, tallow_tensor **tensor, Error *error) {
    const Array *from = &foreign->array;
    Array dense = array_dense(from->dtype, from->rank, from->sizes, NULL);
    tallow_tensor *on_host = NULL;
    bool done = tensor_allocate(&dense, NULL, &on_host, error) && gather(foreign, &dense, error);
    if (done && foreign->gpu) {
        done = tallow_tensor_copy(on_host, foreign->device, tensor) == TALLOW_OK;
    } else if (done) {
        *tensor = tallow_tensor_retain(on_host);
    }
    tallow_tensor_release(on_host);
    return done;
}

static void release_managed(void *managed) {
    dlpack_delete(managed);
}

static bool adopt(DlpackManaged *managed, const Foreign *foreign, tallow_tensor **tensor) {
    const Array *array = &foreign->array;
    if (array_count(array) > 0 && !(array_is_dense(array) && is_aligned(array))) {
        if (!copy_foreign(foreign, tensor, api_error())) {
            return false;
        }
        dlpack_delete(managed);
        return true;
    }
    tallow_status status =
        foreign->gpu
            ? tallow_tensor_wrap_device(foreign->device, array->dtype, array->rank, array->sizes,
                                        array->data, tensor)
            : tallow_tensor_wrap(array->dtype, array->rank, array->sizes, array->data, tensor);
    if (status != TALLOW_OK) {
        return false;
    }
    (*tensor)->read_only = managed->flags & DLPACK_READ_ONLY;
    (*tensor)->release_lender = release_managed;
    (*tensor)->lender = managed;
    return true;
}

tallow_status tallow_tensor_from_dlpack(struct DLManagedTensorVersioned *managed,
                                        tallow_tensor **tensor) {
    if (!api_require(tensor, "tensor")) {
        return api_status(false);
    }
    *tensor = NULL;
    if (!api_require(managed, "managed")) {
        return api_status(false);
    }
    DlpackManaged *from = (DlpackManaged *)managed;
    if (from->version.major != DLPACK_MAJOR) {
        return api_status(FAIL(api_error(), TALLOW_ERROR_UNSUPPORTED,
                               "DLPack %u.%u is not supported; ask the producer for version %d",
                               from->version.major, from->version.minor, DLPACK_MAJOR));
    }
    Foreign foreign = {0};
    bool done = read_array(&from->dl_tensor, &foreign.array, api_error()) &&
                read_device(&from->dl_tensor, &foreign, api_error()) &&
                adopt(from, &foreign, tensor);
    gpu_release(foreign.gpu);
    return api_status(done);
}

// ---- Out ----

typedef struct Export {
    DlpackManaged managed; // its context is the tensor
    Array array;           // holds the shape and strides
} Export;

static void delete_export(DlpackManaged *managed) {
    tallow_tensor_release(managed->manager_ctx);
    memory_free(managed);
}

static bool write_dtype(DType dtype, DlpackTensor *to, Error *error) {
    for (int i = 0; i < COUNT_OF(TYPES); i++) {
        if (TYPES[i].dtype == dtype) {
            to->dtype.code = TYPES[i].code;
            to->dtype.bits = (uint8_t)(dtype_size(dtype) * CHAR_BIT);
            to->dtype.lanes = 1;
            return true;
        }
    }
    return FAIL(error, TALLOW_ERROR_UNSUPPORTED, "%s cannot be shared through DLPack",
                tallow_dtype_name(dtype));
}

static bool describe(tallow_tensor *tensor, Export *export, Error *error) {
    DlpackTensor *to = &export->managed.dl_tensor;
    Array *array = &export->array;
    Gpu *gpu = NULL;
    if (!write_dtype(tensor->shape.dtype, to, error) || !tensor_share(tensor, array, &gpu, error)) {
        return false;
    }
    to->data = array_count(array) > 0 ? array->data : NULL;
    to->device.device_type = gpu ? DLPACK_CUDA : DLPACK_CPU;
    to->device.device_id = gpu ? gpu_ordinal(gpu) : 0;
    to->ndim = array->rank;
    to->shape = array->sizes;
    to->strides = array->strides;
    // What its producer or our caller has queued on the default stream must not be overtaken.
    return !gpu || gpu_wait(gpu, error);
}

tallow_status tallow_tensor_to_dlpack(tallow_tensor *tensor,
                                      struct DLManagedTensorVersioned **managed) {
    if (!api_require(managed, "managed")) {
        return api_status(false);
    }
    *managed = NULL;
    Export *export =
        api_require(tensor, "tensor") ? memory_obtain(sizeof *export, api_error()) : NULL;
    if (!export) {
        return api_status(false);
    }
    export->managed = (DlpackManaged){.version = {DLPACK_MAJOR, DLPACK_MINOR},
                                      .manager_ctx = tallow_tensor_retain(tensor),
                                      .deleter = delete_export,
                                      .flags = tensor->read_only ? DLPACK_READ_ONLY : 0};
    if (!describe(tensor, export, api_error())) {
        delete_export(&export->managed);
        return api_status(false);
    }
    *managed = (struct DLManagedTensorVersioned *)&export->managed;
    return TALLOW_OK;
}
