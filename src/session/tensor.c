#include "session/tensor.h"

#include <string.h>

#include "base/memory.h"
#include "base/spares.h"
#include "session/api.h"
#include "session/devices.h"

enum { HEADER_SIZE = (sizeof(tallow_tensor) + CACHE_LINE - 1) / CACHE_LINE * CACHE_LINE };

bool array_from_caller(DType dtype, int rank, const int64_t *shape, Array *array, Error *error) {
    size_t size = 0;
    if (!dtype_is_known(dtype)) {
        return FAIL(error, TALLOW_ERROR_ARGUMENT, "%d is not an element type", (int)dtype);
    }
    if (rank < 0 || rank > MAX_RANK) {
        return FAIL(error, TALLOW_ERROR_ARGUMENT, "a rank must be from 0 to %d, not %d", MAX_RANK,
                    rank);
    }
    if (rank > 0 && !api_require(shape, "shape")) {
        return false;
    }
    if (!array_byte_size(dtype, rank, shape, &size)) {
        return FAIL(error, TALLOW_ERROR_ARGUMENT,
                    "a shape has a size that is negative or too large");
    }
    *array = array_dense(dtype, rank, shape, NULL);
    return true;
}

// `room` bytes follow the tensor in its block.
static bool create(const Array *shape, size_t room, tallow_tensor **tensor, Error *error) {
    *tensor = spare_obtain(HEADER_SIZE + room, error);
    if (!*tensor) {
        return false;
    }
    **tensor = (tallow_tensor){.shape = *shape, .room = room, .lock = LOCK_INITIALIZER};
    (*tensor)->shape.data = NULL;
    return true;
}

static void drop_device_copy(tallow_tensor *tensor) {
    if (tensor->device.owned && tensor->exposed) {
        gpu_free(tensor->gpu, tensor->device.data);
    } else if (tensor->device.owned) {
        gpu_recycle(tensor->gpu, tensor->device.data, array_bytes(&tensor->shape));
    }
    charge_refund(&tensor->charge);
    gpu_release(tensor->gpu);
    tensor->gpu = NULL;
    tensor->device = (TensorCopy){0};
}

static bool add_device_copy(tallow_tensor *tensor, Gpu *gpu, Error *error) {
    size_t size = array_bytes(&tensor->shape);
    if (!charge_take(&tensor->charge, size)) {
        return memory_fail(size, error);
    }
    void *data = gpu_allocate(gpu, size, error);
    if (!data) {
        charge_refund(&tensor->charge);
        return false;
    }
    tensor->gpu = gpu_retain(gpu);
    tensor->device = (TensorCopy){.data = data, .owned = true};
    return true;
}

tallow_tensor *tallow_tensor_retain(tallow_tensor *tensor) {
    if (tensor) {
        atomic_fetch_add(&tensor->extra_references, 1);
    }
    return tensor;
}

void tallow_tensor_release(tallow_tensor *tensor) {
    if (!tensor || atomic_fetch_sub(&tensor->extra_references, 1) > 0) {
        return;
    }
    if (tensor->release_lender) {
        tensor->release_lender(tensor->lender);
    }
    drop_device_copy(tensor);
    memory_free(tensor->host.owned ? tensor->host.data : NULL);
    arena_release(&tensor->arena);
    spare_recycle(tensor, HEADER_SIZE + tensor->room);
}

bool tensor_allocate(Array *array, Gpu *gpu, tallow_tensor **tensor, Error *error) {
    if (!create(array, gpu ? 0 : array_bytes(array), tensor, error)) {
        return false;
    }
    TensorCopy *copy = gpu ? &(*tensor)->device : &(*tensor)->host;
    copy->data = gpu ? NULL : (char *)*tensor + HEADER_SIZE;
    if (gpu && !add_device_copy(*tensor, gpu, error)) {
        tallow_tensor_release(*tensor);
        *tensor = NULL;
        return false;
    }
    copy->fresh = true;
    array->data = copy->data;
    return true;
}

tallow_status tallow_tensor_create(tallow_dtype dtype, int rank, const int64_t *shape,
                                   tallow_tensor **tensor) {
    if (!api_require(tensor, "tensor")) {
        return api_status(false);
    }
    *tensor = NULL;
    Array array;
    return api_status(array_from_caller(dtype, rank, shape, &array, api_error()) &&
                      create(&array, 0, tensor, api_error()));
}

bool require_numbers(tallow_kind kind, DType dtype, Error *error) {
    return (kind == TALLOW_KIND_TENSOR && dtype != TALLOW_STRING) ||
           FAIL(error, TALLOW_ERROR_ARGUMENT, "the value is %s; this needs a tensor of numbers",
                kind == TALLOW_KIND_TENSOR ? "a tensor of strings" : kind_text(kind));
}

static bool check_data(const Array *array, const void *data, Error *error) {
    if (array_count(array) > 0 && !api_require(data, "data")) {
        return false;
    }
    size_t alignment = dtype_size(array->dtype);
    return (uintptr_t)data % alignment == 0 ||
           FAIL(error, TALLOW_ERROR_ARGUMENT, "%s data must be aligned to %zu bytes",
                tallow_dtype_name(array->dtype), alignment);
}

static bool wrap(DType dtype, int rank, const int64_t *shape, void *data, tallow_tensor **tensor) {
    if (!api_require(tensor, "tensor")) {
        return false;
    }
    *tensor = NULL;
    Array array;
    return array_from_caller(dtype, rank, shape, &array, api_error()) &&
           require_numbers(TALLOW_KIND_TENSOR, dtype, api_error()) &&
           check_data(&array, data, api_error()) && create(&array, 0, tensor, api_error());
}

tallow_status tallow_tensor_wrap(tallow_dtype dtype, int rank, const int64_t *shape, void *data,
                                 tallow_tensor **tensor) {
    if (!wrap(dtype, rank, shape, data, tensor)) {
        return api_status(false);
    }
    void *address = data ? data : (char *)*tensor + HEADER_SIZE;
    (*tensor)->host = (TensorCopy){.data = address, .fresh = true, .lent = true};
    return TALLOW_OK;
}

tallow_status tallow_tensor_wrap_device(const char *device, tallow_dtype dtype, int rank,
                                        const int64_t *shape, void *data, tallow_tensor **tensor) {
    if (!wrap(dtype, rank, shape, data, tensor)) {
        return api_status(false);
    }
    if (!device_acquire_gpu(device, &(*tensor)->gpu, api_error()) ||
        !gpu_check_memory((*tensor)->gpu, data, array_bytes(&(*tensor)->shape), api_error())) {
        tallow_tensor_release(*tensor);
        *tensor = NULL;
        return api_status(false);
    }
    (*tensor)->device = (TensorCopy){.data = data, .fresh = true, .lent = true};
    return TALLOW_OK;
}

tallow_dtype tallow_tensor_dtype(const tallow_tensor *tensor) {
    return tallow_tensor_kind(tensor) == TALLOW_KIND_TENSOR ? tensor->shape.dtype
                                                            : TALLOW_UNDEFINED;
}

int tallow_tensor_rank(const tallow_tensor *tensor) {
    return tensor ? tensor->shape.rank : 0;
}

const int64_t *tallow_tensor_shape(const tallow_tensor *tensor) {
    return tensor ? tensor->shape.sizes : NULL;
}

int64_t tallow_tensor_element_count(const tallow_tensor *tensor) {
    return tallow_tensor_kind(tensor) == TALLOW_KIND_TENSOR ? array_count(&tensor->shape) : 0;
}

int tallow_tensor_is_read_only(const tallow_tensor *tensor) {
    return tensor && tensor->read_only;
}

// The next three need the lock. They leave one copy with the current elements.

static bool update_host(tallow_tensor *tensor, Error *error) {
    TensorCopy *host = &tensor->host;
    size_t size = array_bytes(&tensor->shape);
    if (host->fresh) {
        return true;
    }
    if (!host->data) {
        host->data = memory_obtain(size, error);
        host->owned = true;
    }
    if (!host->data) {
        return false;
    }
    if (!tensor->device.fresh) {
        memset(host->data, 0, size);
    } else if (!gpu_download(tensor->gpu, host->data, tensor->device.data, size, error)) {
        return false;
    }
    host->fresh = !tensor->device.lent;
    tensor->device.fresh &= !host->lent;
    return true;
}

static bool move_to(tallow_tensor *tensor, Gpu *gpu, Error *error) {
    if (tensor->device.lent) {
        return FAIL(error, TALLOW_ERROR_ARGUMENT,
                    "the tensor shares its memory on %s, and cannot move to %s; copy it",
                    gpu_info(tensor->gpu)->name, gpu_info(gpu)->name);
    }
    if (!update_host(tensor, error)) {
        return false;
    }
    drop_device_copy(tensor);
    return add_device_copy(tensor, gpu, error);
}

static bool update_device(tallow_tensor *tensor, const char *device, Error *error) {
    Gpu *gpu = NULL;
    if ((device || !tensor->gpu) && !device_acquire_gpu(device, &gpu, error)) {
        return false;
    }
    bool placed = !gpu || gpu == tensor->gpu || move_to(tensor, gpu, error);
    gpu_release(gpu);
    if (!placed || tensor->device.fresh) {
        return placed;
    }
    if (!gpu_upload(tensor->gpu, tensor->device.data, tensor->host.data,
                    array_bytes(&tensor->shape), error)) {
        return false;
    }
    tensor->device.fresh = !tensor->host.lent;
    tensor->host.fresh &= !tensor->device.lent;
    return true;
}

typedef enum Access {
    READ_HOST,
    WRITE_HOST,
    READ_DEVICE,
    WRITE_DEVICE,
} Access;

static bool reach(tallow_tensor *tensor, Access access, const char *device, void **data,
                  Error *error) {
    if (!api_require(data, "data")) {
        return false;
    }
    *data = NULL;
    if (!api_require(tensor, "tensor") ||
        !require_numbers(tensor->kind, tensor->shape.dtype, error)) {
        return false;
    }
    bool on_device = access == READ_DEVICE || access == WRITE_DEVICE;
    bool writes = access == WRITE_HOST || access == WRITE_DEVICE;
    if (writes && tensor->read_only) {
        return FAIL(error, TALLOW_ERROR_ARGUMENT, "the tensor is read-only; copy it to change it");
    }
    lock_acquire(&tensor->lock);
    bool done = on_device ? update_device(tensor, device, error) : update_host(tensor, error);
    if (done) {
        *data = on_device ? tensor->device.data : tensor->host.data;
        tensor->exposed |= on_device;
    }
    if (done && writes) {
        tensor->device.fresh = on_device;
        tensor->host.fresh = !on_device;
    }
    lock_release(&tensor->lock);
    return done;
}

bool tensor_on_host(tallow_tensor *tensor, Array *array, Error *error) {
    *array = tensor->shape;
    lock_acquire(&tensor->lock);
    bool done = update_host(tensor, error);
    array->data = tensor->host.data;
    lock_release(&tensor->lock);
    return done;
}

bool tensor_share(tallow_tensor *tensor, Array *array, Gpu **gpu, Error *error) {
    if (!require_numbers(tensor->kind, tensor->shape.dtype, error)) {
        return false;
    }
    lock_acquire(&tensor->lock);
    bool on_device = tensor->device.lent || (tensor->device.fresh && !tensor->host.lent);
    bool done = on_device ? update_device(tensor, NULL, error) : update_host(tensor, error);
    if (done) {
        TensorCopy *shared = on_device ? &tensor->device : &tensor->host;
        shared->lent = true;
        tensor->device.fresh = on_device;
        tensor->host.fresh = !on_device;
        tensor->exposed |= on_device;
        *array = tensor->shape;
        array->data = shared->data;
        *gpu = on_device ? tensor->gpu : NULL;
    }
    lock_release(&tensor->lock);
    return done;
}

const void *tensor_fresh_on(tallow_tensor *tensor, const Gpu *gpu) {
    lock_acquire(&tensor->lock);
    const void *data = tensor->gpu == gpu && tensor->device.fresh ? tensor->device.data : NULL;
    lock_release(&tensor->lock);
    return data;
}

const char *tallow_tensor_device(tallow_tensor *tensor) {
    if (!tensor) {
        return NULL;
    }
    lock_acquire(&tensor->lock);
    const char *name = tensor->device.fresh ? gpu_info(tensor->gpu)->name : "cpu";
    lock_release(&tensor->lock);
    return name;
}

tallow_status tallow_tensor_read(tallow_tensor *tensor, const void **data) {
    return api_status(reach(tensor, READ_HOST, NULL, (void **)data, api_error()));
}

tallow_status tallow_tensor_write(tallow_tensor *tensor, void **data) {
    return api_status(reach(tensor, WRITE_HOST, NULL, data, api_error()));
}

tallow_status tallow_tensor_read_device(tallow_tensor *tensor, const char *device,
                                        const void **data) {
    return api_status(reach(tensor, READ_DEVICE, device, (void **)data, api_error()));
}

tallow_status tallow_tensor_write_device(tallow_tensor *tensor, const char *device, void **data) {
    return api_status(reach(tensor, WRITE_DEVICE, device, data, api_error()));
}
