// Copies and memsets. Each waits for the device no more than the real driver's does.
#include "queue.h"

#include <string.h>

enum { DESCRIPTION_SIZE = 200 };

// Where a function's name says that a pointer points.
typedef enum Side { HOST, DEVICE } Side;
typedef enum Timing { ASYNCHRONOUS, SYNCHRONOUS } Timing;

static Place place_of(uint64_t address) {
    if (memory_is_device_address(address)) {
        return ON_DEVICE;
    }
    return memory_is_pinned(address, 1) ? PINNED : PAGEABLE;
}

static CUresult check_range(uint64_t address, size_t size, Place place, CUresult code) {
    if (place == PAGEABLE ||
        memory_find(place == PINNED ? KIND_PINNED : KIND_MEMORY, address, size) != NULL) {
        return CUDA_SUCCESS;
    }
    char where[DESCRIPTION_SIZE];
    memory_describe(address, where, sizeof(where));
    return report(code, "a copy or memset is out of bounds: %zu bytes %s", size, where);
}

static CUresult check_pointer(uint64_t address, size_t size, Side side, Place *place) {
    *place = place_of(address);
    if (address == 0 || (side == HOST && *place == ON_DEVICE) ||
        (side == DEVICE && *place == PAGEABLE)) {
        return report(CUDA_ERROR_INVALID_VALUE, "%p is not %s memory", (void *)address,
                      side == DEVICE ? "device" : "host");
    }
    return check_range(address, size, *place, CUDA_ERROR_INVALID_VALUE);
}

static uint8_t *bytes_at(uint64_t address, Place place) {
    return (uint8_t *)(place == ON_DEVICE ? address + DEVICE_SPACE : address);
}

// The ranges are checked again because a graph can outlive the memory that it uses.
CUresult copy_run(const Work *work) {
    const Copy *copy = &work->copy;
    TRY(check_range(copy->target, copy->size, copy->target_place, CUDA_ERROR_ILLEGAL_ADDRESS));
    uint8_t *target = bytes_at(copy->target, copy->target_place);
    if (copy->direction == COUNTER_MEMSETS) {
        const uint8_t *pattern = (const uint8_t *)&copy->value;
        for (size_t i = 0; i < copy->size; i++) {
            target[i] = pattern[i & (copy->width - 1)];
        }
        return CUDA_SUCCESS;
    }
    TRY(check_range(copy->source, copy->size, copy->source_place, CUDA_ERROR_ILLEGAL_ADDRESS));
    const void *source = bytes_at(copy->source, copy->source_place);
    memcpy(target, work->owned != NULL ? work->owned : source, copy->size);
    return CUDA_SUCCESS;
}

static Counter direction_of(const Copy *copy) {
    if (copy->target_place == ON_DEVICE) {
        return copy->source_place == ON_DEVICE ? COUNTER_DEVICE_COPIES : COUNTER_UPLOADS;
    }
    return copy->source_place == ON_DEVICE ? COUNTER_DOWNLOADS : COUNTER_HOST_COPIES;
}

// An upload from pageable memory is staged at once and lands late, even if it is "synchronous".
static CUresult submit_copy(Copy copy, CUstream stream, Timing timing) {
    Work work = {.kind = WORK_COPY, .copy = copy};
    bool captured = stream->recording != NULL;
    bool staged = !captured && copy.direction == COUNTER_UPLOADS && copy.source_place == PAGEABLE;
    if (staged) {
        if (timing == SYNCHRONOUS) {
            TRY(stream_finish(stream));
        }
        work.owned = memcpy(reallocate(NULL, copy.size), (const void *)copy.source, copy.size);
    }
    TRY(stream_submit(stream, work));
    if (captured || staged || copy.direction == COUNTER_DEVICE_COPIES) {
        return CUDA_SUCCESS;
    }
    bool waits = timing == SYNCHRONOUS || copy.target_place == PAGEABLE ||
                 copy.direction == COUNTER_HOST_COPIES;
    return waits ? stream_finish(stream) : CUDA_SUCCESS;
}

static CUresult copy_bytes(uint64_t target, Side target_side, uint64_t source, Side source_side,
                           size_t size, CUstream stream, Timing timing) {
    TRY(stream_resolve(stream, &stream));
    if (size == 0) {
        return CUDA_SUCCESS;
    }
    Copy copy = {.target = target, .source = source, .size = size};
    TRY(check_pointer(target, size, target_side, &copy.target_place));
    TRY(check_pointer(source, size, source_side, &copy.source_place));
    if (target - source < size || source - target < size) {
        return report(CUDA_ERROR_INVALID_VALUE, "the source and the target overlap");
    }
    copy.direction = direction_of(&copy);
    return submit_copy(copy, stream, timing);
}

CUresult cuMemcpyHtoD(CUdeviceptr target, const void *source, size_t size) {
    ENTER(IN_CONTEXT | NOT_IN_CAPTURE);
    return copy_bytes(target, DEVICE, (uint64_t)source, HOST, size, NULL, SYNCHRONOUS);
}

CUresult cuMemcpyDtoH(void *target, CUdeviceptr source, size_t size) {
    ENTER(IN_CONTEXT | NOT_IN_CAPTURE);
    return copy_bytes((uint64_t)target, HOST, source, DEVICE, size, NULL, SYNCHRONOUS);
}

CUresult cuMemcpyDtoD(CUdeviceptr target, CUdeviceptr source, size_t size) {
    ENTER(IN_CONTEXT | NOT_IN_CAPTURE);
    return copy_bytes(target, DEVICE, source, DEVICE, size, NULL, SYNCHRONOUS);
}

CUresult cuMemcpyHtoDAsync(CUdeviceptr target, const void *source, size_t size, CUstream stream) {
    ENTER(IN_CONTEXT);
    return copy_bytes(target, DEVICE, (uint64_t)source, HOST, size, stream, ASYNCHRONOUS);
}

CUresult cuMemcpyDtoHAsync(void *target, CUdeviceptr source, size_t size, CUstream stream) {
    ENTER(IN_CONTEXT);
    return copy_bytes((uint64_t)target, HOST, source, DEVICE, size, stream, ASYNCHRONOUS);
}

CUresult cuMemcpyDtoDAsync(CUdeviceptr target, CUdeviceptr source, size_t size, CUstream stream) {
    ENTER(IN_CONTEXT);
    return copy_bytes(target, DEVICE, source, DEVICE, size, stream, ASYNCHRONOUS);
}

static CUresult fill(uint64_t target, uint32_t value, uint32_t width, size_t count,
                     CUstream stream) {
    TRY(stream_resolve(stream, &stream));
    if (count == 0) {
        return CUDA_SUCCESS;
    }
    if (target % width != 0 || count > DEVICE_SPACE) {
        return report(CUDA_ERROR_INVALID_VALUE, "the memset is misaligned or too large");
    }
    Copy copy = {.target = target,
                 .size = count * width,
                 .direction = COUNTER_MEMSETS,
                 .value = value,
                 .width = width};
    TRY(check_pointer(target, copy.size, DEVICE, &copy.target_place));
    return stream_submit(stream, (Work){.kind = WORK_COPY, .copy = copy});
}

CUresult cuMemsetD32(CUdeviceptr target, unsigned value, size_t count) {
    ENTER(IN_CONTEXT | NOT_IN_CAPTURE);
    return fill(target, value, sizeof(value), count, NULL);
}

CUresult cuMemsetD8Async(CUdeviceptr target, unsigned char value, size_t count, CUstream stream) {
    ENTER(IN_CONTEXT);
    return fill(target, value, sizeof(value), count, stream);
}

CUresult cuMemsetD32Async(CUdeviceptr target, unsigned value, size_t count, CUstream stream) {
    ENTER(IN_CONTEXT);
    return fill(target, value, sizeof(value), count, stream);
}
