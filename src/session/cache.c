#include "session/cache.h"

#include <string.h>

#include "base/memory.h"

Cache cache_adopt(tallow_tensor *tensor) {
    Cache cache = {.storage = tensor, .array = tensor->shape, .pitch = array_count(&tensor->shape)};
    cache.array.data = tensor->gpu ? tensor->device.data : tensor->host.data;
    return cache;
}

void cache_release(Cache *cache) {
    tallow_tensor_release(cache->storage);
    *cache = (Cache){0};
}

static int64_t stretch_count(const Cache *cache) {
    return array_span(&cache->array, 0, cache->axis);
}

static int64_t stretch_size(const Array *array, int axis) {
    return array_span(array, axis, array->rank);
}

static void set_pitch(Cache *cache, int axis, int64_t pitch) {
    Array *array = &cache->array;
    *array = array_dense(array->dtype, array->rank, array->sizes, array->data);
    cache->axis = axis;
    cache->pitch = pitch;
    for (int outer = axis - 1; outer >= 0; outer--) {
        array->strides[outer] = pitch;
        pitch *= array->sizes[outer];
    }
}

// Copies the stretches to `to`, `pitch` elements apart. That is on the cache's device, or else on
// the host.
static bool copy_stretches(const Cache *cache, char *to, int64_t pitch, bool to_host,
                           Error *error) {
    const Gpu *gpu = cache->storage->gpu;
    size_t width = dtype_size(cache->array.dtype);
    size_t size = (size_t)stretch_size(&cache->array, cache->axis) * width;
    int64_t count = size > 0 ? stretch_count(cache) : 0;
    for (int64_t i = 0; i < count; i++, to += (size_t)pitch * width) {
        const void *from = array_at(&cache->array, i * cache->pitch);
        if (!gpu) {
            memcpy(to, from, size);
        } else if (!(to_host ? gpu_download : gpu_copy)(gpu, to, from, size, error)) {
            return false;
        }
    }
    return true;
}

// Makes a tensor of the shape of `storage`, with the stretches in it.
static bool copy_to_new(const Cache *cache, Array storage, int64_t pitch, Gpu *gpu,
                        tallow_tensor **tensor, Error *error) {
    if (!tensor_allocate(&storage, gpu, tensor, error)) {
        return false;
    }
    if (!copy_stretches(cache, storage.data, pitch, gpu == NULL, error)) {
        tallow_tensor_release(*tensor);
        *tensor = NULL;
        return false;
    }
    return true;
}

bool cache_copy(const Cache *cache, Gpu *gpu, tallow_tensor **copy, Error *error) {
    const Array *array = &cache->array;
    return copy_to_new(cache, array_dense(array->dtype, array->rank, array->sizes, NULL),
                       stretch_size(array, cache->axis), gpu, copy, error);
}

bool cache_arrange(Cache *cache, int axis, Error *error) {
    if (cache->axis == axis) {
        return true;
    }
    if (stretch_count(cache) > 1 && cache->pitch != stretch_size(&cache->array, cache->axis)) {
        tallow_tensor *dense = NULL;
        if (!cache_copy(cache, cache->storage->gpu, &dense, error)) {
            return false;
        }
        cache_release(cache);
        *cache = cache_adopt(dense);
    }
    set_pitch(cache, axis, stretch_size(&cache->array, axis));
    return true;
}

// Half as much again as is needed, which keeps the cost of all moves linear. An odd number of cache
// lines keeps the stretches from competing for the same cache sets.
static int64_t roomy_pitch(const Array *grown, int axis) {
    int64_t width = (int64_t)dtype_size(grown->dtype);
    int64_t needed = stretch_size(grown, axis) * width;
    return (ceil_div(needed + needed / 2, CACHE_LINE) | 1) * (CACHE_LINE / width);
}

static bool move(Cache *cache, int64_t pitch, Error *error) {
    DType dtype = cache->array.dtype;
    const int64_t sizes[] = {stretch_count(cache), pitch};
    size_t size = 0;
    if (!array_byte_size(dtype, COUNT_OF(sizes), sizes, &size)) {
        return memory_fail(SIZE_MAX, error);
    }
    tallow_tensor *larger = NULL;
    if (!copy_to_new(cache, array_dense(dtype, COUNT_OF(sizes), sizes, NULL), pitch,
                     cache->storage->gpu, &larger, error)) {
        return false;
    }
    tallow_tensor_release(cache->storage);
    cache->storage = larger;
    cache->array.data = cache_adopt(larger).array.data;
    set_pitch(cache, cache->axis, pitch);
    return true;
}

bool cache_make_room(Cache *cache, Array *grown, Queue *queue, Error *error) {
    if (stretch_size(grown, cache->axis) > cache->pitch &&
        !(queue_wait(queue, error) && move(cache, roomy_pitch(grown, cache->axis), error))) {
        return false;
    }
    grown->data = cache->array.data;
    memcpy(grown->strides, cache->array.strides, sizeof grown->strides);
    return true;
}
