// Device memory and pinned host memory.
//
// Each allocation gets fresh addresses with unused ones on both sides, so that an overrun or a use
// after free meets nothing. Addresses come round again only when the whole space has been used.
#include "queue.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

enum {
    GRANULE_SIZE = 1 << GRANULE_BITS,
    GAP_SIZE = 16 * GRANULE_SIZE,
    PINNED_ALIGNMENT = 4096,
};

static uint64_t whole_granules(uint64_t size) {
    return (size + GRANULE_SIZE - 1) / GRANULE_SIZE * GRANULE_SIZE;
}

// Pages that fault when touched. They replace any at `address`.
static void *reserve(uint64_t address, size_t size) {
    int flags = MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | (address != 0 ? MAP_FIXED : 0);
    return mmap((void *)address, size, PROT_NONE, flags, -1, 0);
}

CUresult memory_reserve_space(CUcontext context) {
    if (context->memory.base != 0) {
        return CUDA_SUCCESS;
    }
    size_t table_size = DEVICE_SPACE / GRANULE_SIZE * sizeof(uint64_t);
    uint8_t *pages = reserve(0, table_size + 2 * DEVICE_SPACE);
    if (pages == MAP_FAILED || mprotect(pages, table_size, PROT_READ | PROT_WRITE) != 0) {
        return report(CUDA_ERROR_OUT_OF_MEMORY, "cannot reserve addresses for the device");
    }
    context->memory = (GlobalMemory){(uint64_t)pages + table_size, (uint64_t *)pages};
    return CUDA_SUCCESS;
}

// The offset of room for `size` bytes between two gaps, or 0.
static uint64_t find_room(CUcontext context, size_t size) {
    uint64_t needed = GAP_SIZE + whole_granules(size) + GAP_SIZE;
    uint64_t start = context->next_offset;
    uint64_t end = start;
    for (int laps = 0; end - start < needed; end += GRANULE_SIZE) {
        if (end == DEVICE_SPACE) {
            if (++laps == 2) {
                return 0;
            }
            start = 0;
            end = 0;
        }
        if (context->memory.ends[end / GRANULE_SIZE] != 0) {
            start = end + GRANULE_SIZE;
        }
    }
    context->next_offset = end - GAP_SIZE;
    return start + GAP_SIZE;
}

static void mark_granules(const Allocation *allocation, bool live) {
    GlobalMemory memory = allocation->object.context->memory;
    uint64_t end = allocation->start - memory.base + allocation->size;
    for (uint64_t offset = end - allocation->size; offset < end; offset += GRANULE_SIZE) {
        memory.ends[offset / GRANULE_SIZE] = live ? end : 0;
    }
}

static void release_device_memory(Object *object) {
    Allocation *allocation = (Allocation *)object;
    mark_granules(allocation, false);
    reserve(allocation->start + DEVICE_SPACE, allocation->size);
    object->context->memory_used -= allocation->size;
}

static size_t free_memory(void) {
    size_t limit = (size_t)settings[SETTING_MEMORY_LIMIT];
    size_t used = active_context()->memory_used;
    return limit > used ? limit - used : 0;
}

CUresult memory_allocate(size_t size, Allocation **allocation) {
    CUcontext context = active_context();
    TRY(memory_reserve_space(context));
    uint64_t offset = size <= free_memory() ? find_room(context, size) : 0;
    void *bytes = (void *)(context->memory.base + offset + DEVICE_SPACE);
    if (offset == 0 || mprotect(bytes, size, PROT_READ | PROT_WRITE) != 0) {
        return CUDA_ERROR_OUT_OF_MEMORY;
    }
    memset(bytes, POISON_BYTE, size);
    *allocation = object_create(KIND_MEMORY, sizeof(Allocation), release_device_memory);
    (*allocation)->start = context->memory.base + offset;
    (*allocation)->size = size;
    mark_granules(*allocation, true);
    context->memory_used += size;
    return CUDA_SUCCESS;
}

Allocation *memory_find(Kind kind, uint64_t address, size_t size) {
    for (Object *object = newest[kind]; object != NULL; object = object->older) {
        Allocation *allocation = (Allocation *)object;
        uint64_t offset = address - allocation->start;
        if (offset < allocation->size && size <= allocation->size - offset) {
            return allocation;
        }
    }
    return NULL;
}

bool memory_is_pinned(uint64_t address, size_t size) {
    return memory_find(KIND_PINNED, address, size) != NULL;
}

bool memory_is_device_address(uint64_t address) {
    for (int i = 0; i < MAX_DEVICES; i++) {
        if (contexts[i].memory.base != 0 && address - contexts[i].memory.base < DEVICE_SPACE) {
            return true;
        }
    }
    return false;
}

static bool is_near(const Object *object, uint64_t address) {
    const Allocation *allocation = (const Allocation *)object;
    uint64_t margin = object->kind == KIND_MEMORY ? GAP_SIZE / 2 : PINNED_ALIGNMENT;
    return address + margin - allocation->start < allocation->size + 2 * margin;
}

static const Allocation *find_near(Kind kind, uint64_t address) {
    const Object *object = newest[kind];
    while (object != NULL && !is_near(object, address)) {
        object = object->older;
    }
    if (object == NULL) {
        object = last_retired[kind];
    }
    while (object != NULL && !is_near(object, address)) {
        object = object->retired_before;
    }
    return (const Allocation *)object;
}

void memory_describe(uint64_t address, char *text, size_t text_size) {
    bool on_device = memory_is_device_address(address);
    const Allocation *near = find_near(on_device ? KIND_MEMORY : KIND_PINNED, address);
    if (near == NULL) {
        snprintf(text, text_size, "at %#" PRIx64 ", near no allocation of the driver's", address);
        return;
    }
    snprintf(text, text_size, "at offset %" PRId64 " of a %s %s of %zu bytes on device %td",
             (int64_t)(address - near->start), near->object.alive ? "live" : "freed",
             on_device ? "allocation" : "pinned allocation", near->size,
             near->object.context - contexts);
}

CUresult cuMemAlloc(CUdeviceptr *pointer, size_t size) {
    ENTER(IN_CONTEXT | NOT_IN_CAPTURE);
    if (size == 0) {
        return report(CUDA_ERROR_INVALID_VALUE, "cannot allocate 0 bytes");
    }
    Allocation *allocation = NULL;
    TRY(memory_allocate(size, &allocation));
    counters[COUNTER_ALLOCATIONS]++;
    *pointer = allocation->start;
    return CUDA_SUCCESS;
}

// Freeing waits for the device, as it does on a GPU.
static CUresult free_allocation(Kind kind, uint64_t address) {
    if (address == 0) {
        return CUDA_SUCCESS;
    }
    Allocation *allocation = memory_find(kind, address, 1);
    if (allocation == NULL || allocation->start != address) {
        return report(CUDA_ERROR_INVALID_VALUE,
                      "%#" PRIx64 " is not the start of a live allocation", address);
    }
    TRY(streams_finish(allocation->object.context));
    object_destroy(&allocation->object);
    return CUDA_SUCCESS;
}

CUresult cuMemFree(CUdeviceptr pointer) {
    ENTER(IN_CONTEXT | NOT_IN_CAPTURE | NEVER_FAILS);
    return free_allocation(KIND_MEMORY, pointer);
}

static void release_pinned_memory(Object *object) {
    free((void *)((Allocation *)object)->start);
}

static CUresult allocate_pinned(void **pointer, size_t size) {
    *pointer = NULL;
    if (size == 0) {
        return CUDA_SUCCESS;
    }
    if (size > DEVICE_SPACE || posix_memalign(pointer, PINNED_ALIGNMENT, size) != 0) {
        return CUDA_ERROR_OUT_OF_MEMORY;
    }
    memset(*pointer, POISON_BYTE, size);
    Allocation *allocation = object_create(KIND_PINNED, sizeof(Allocation), release_pinned_memory);
    allocation->start = (uint64_t)*pointer;
    allocation->size = size;
    counters[COUNTER_PINNED_ALLOCATIONS]++;
    return CUDA_SUCCESS;
}

CUresult cuMemAllocHost(void **pointer, size_t size) {
    ENTER(IN_CONTEXT | NOT_IN_CAPTURE);
    return allocate_pinned(pointer, size);
}

CUresult cuMemHostAlloc(void **pointer, size_t size, unsigned flags) {
    ENTER(IN_CONTEXT | NOT_IN_CAPTURE);
    unsigned known =
        CU_MEMHOSTALLOC_PORTABLE | CU_MEMHOSTALLOC_DEVICEMAP | CU_MEMHOSTALLOC_WRITECOMBINED;
    return flags & ~known ? CUDA_ERROR_INVALID_VALUE : allocate_pinned(pointer, size);
}

CUresult cuMemFreeHost(void *pointer) {
    ENTER(IN_CONTEXT | NOT_IN_CAPTURE | NEVER_FAILS);
    return free_allocation(KIND_PINNED, (uint64_t)pointer);
}

CUresult cuMemHostGetDevicePointer(CUdeviceptr *device_pointer, void *pointer, unsigned flags) {
    ENTER(IN_CONTEXT);
    if (flags != 0 || !memory_is_pinned((uint64_t)pointer, 1)) {
        return CUDA_ERROR_INVALID_VALUE;
    }
    *device_pointer = (uint64_t)pointer;
    return CUDA_SUCCESS;
}

CUresult cuMemGetInfo(size_t *available, size_t *total) {
    ENTER(IN_CONTEXT);
    *available = free_memory();
    *total = (size_t)settings[SETTING_MEMORY_LIMIT];
    return CUDA_SUCCESS;
}

CUresult cuPointerGetAttribute(void *data, CUpointer_attribute attribute, CUdeviceptr pointer) {
    ENTER(0);
    bool on_device = memory_is_device_address(pointer);
    const Allocation *found = memory_find(on_device ? KIND_MEMORY : KIND_PINNED, pointer, 1);
    if (found == NULL) {
        return CUDA_ERROR_INVALID_VALUE;
    }
    switch (attribute) {
    case CU_POINTER_ATTRIBUTE_MEMORY_TYPE:
        *(unsigned *)data = on_device ? CU_MEMORYTYPE_DEVICE : CU_MEMORYTYPE_HOST;
        return CUDA_SUCCESS;
    case CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL:
        *(int *)data = (int)(found->object.context - contexts);
        return CUDA_SUCCESS;
    default:
        return report(CUDA_ERROR_INVALID_VALUE, "the stand-in has no attribute %d", attribute);
    }
}
