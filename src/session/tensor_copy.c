// Copies a tensor to a device, or into another tensor.
#include <string.h>

#include "session/api.h"
#include "session/devices.h"
#include "session/tensor.h"

// Fills `to`, which is on `gpu` or else on the host.
static bool fill(tallow_tensor *tensor, Gpu *gpu, const Array *to, Error *error) {
    size_t size = array_bytes(to);
    const void *on_gpu = gpu ? tensor_fresh_on(tensor, gpu) : NULL;
    if (on_gpu) {
        return on_gpu == to->data || gpu_copy(gpu, to->data, on_gpu, size, error);
    }
    Array on_host;
    if (!tensor_on_host(tensor, &on_host, error)) {
        return false;
    }
    if (gpu) {
        return gpu_upload(gpu, to->data, on_host.data, size, error);
    }
    memmove(to->data, on_host.data, size);
    return true;
}

tallow_status tallow_tensor_copy(tallow_tensor *tensor, const char *device, tallow_tensor **copy) {
    if (!api_require(copy, "copy")) {
        return api_status(false);
    }
    *copy = NULL;
    Gpu *gpu = NULL;
    if (!api_require(tensor, "tensor") ||
        !require_numbers(tensor->kind, tensor->shape.dtype, api_error()) ||
        !device_acquire(device, &gpu, api_error())) {
        return api_status(false);
    }
    Array to = tensor->shape;
    bool done = tensor_allocate(&to, gpu, copy, api_error()) && fill(tensor, gpu, &to, api_error());
    if (!done) {
        tallow_tensor_release(*copy);
        *copy = NULL;
    }
    gpu_release(gpu);
    return api_status(done);
}

static bool check_assignment(const tallow_tensor *to, const tallow_tensor *from, Error *error) {
    if (!api_require(to, "to") || !api_require(from, "from") ||
        !require_numbers(from->kind, from->shape.dtype, error)) {
        return false;
    }
    if (to->read_only) {
        return FAIL(error, TALLOW_ERROR_ARGUMENT, "the tensor to overwrite is read-only");
    }
    const Array *target = &to->shape;
    const Array *source = &from->shape;
    return (target->dtype == source->dtype && target->rank == source->rank &&
            memcmp(target->sizes, source->sizes, (size_t)target->rank * sizeof(int64_t)) == 0) ||
           FAIL(error, TALLOW_ERROR_ARGUMENT, "the two tensors differ in type or shape");
}

tallow_status tallow_tensor_assign(tallow_tensor *to, tallow_tensor *from) {
    Error *error = api_error();
    Array target;
    Gpu *gpu = NULL;
    return api_status(check_assignment(to, from, error) && tensor_share(to, &target, &gpu, error) &&
                      fill(from, gpu, &target, error));
}
