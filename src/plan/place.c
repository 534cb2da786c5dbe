// Gives a frame's temporaries and its kernels' scratch memory their places, once sizes are known.
#include "base/memory.h"
#include "base/pages.h"
#include "plan/frame_parts.h"

// Keeps slots of round sizes from competing for the same cache sets.
enum { SLOT_STAGGER = 5 * CACHE_LINE };

int segment_arena_count(const Segment *segment) {
    return SEPARATE_BLOCKS ? segment->slot_count : 1;
}

static size_t slot_extent(size_t size) {
    return (size_t)round_up((int64_t)size, CACHE_LINE) + SLOT_STAGGER;
}

// Threads split a buffer into stretches. With all of a slot's tenants centred in it, a thread
// mostly writes where it wrote before, and not over what another core has cached.
static size_t centring(size_t slot_size, size_t size) {
    return (slot_size - size) / 2 / CACHE_LINE * CACHE_LINE;
}

static bool place_slots(const Device *device, int count, BoundSegment *bound, Error *error) {
    size_t total = 0;
    for (int i = 0; i < count; i++) {
        if (SEPARATE_BLOCKS &&
            !block_reserve(&bound->arenas[i], device, bound->slot_sizes[i], error)) {
            return false;
        }
        if (__builtin_add_overflow(total, slot_extent(bound->slot_sizes[i]), &total) ||
            total > PTRDIFF_MAX / 2) {
            return memory_fail(SIZE_MAX, error);
        }
    }
    if (!SEPARATE_BLOCKS && count > 0 && !block_reserve(&bound->arenas[0], device, total, error)) {
        return false;
    }
    size_t offset = 0;
    for (int i = 0; i < count; i++) {
        bound->slots[i] =
            SEPARATE_BLOCKS ? bound->arenas[i].memory : (char *)bound->arenas[0].memory + offset;
        offset += slot_extent(bound->slot_sizes[i]);
    }
    return true;
}

// The segment's temporaries are allocated together, so the largest stands for them all.
static bool blame_largest(const Frame *frame, const Segment *segment, Error *error) {
    const Buffer *largest = NULL;
    for (int i = 0; i < segment->buffers.count; i++) {
        const Buffer *buffer = segment->buffers.items[i];
        if (buffer->kind == BUFFER_TEMPORARY &&
            (!largest || frame->sizes[buffer->id] > frame->sizes[largest->id])) {
            largest = buffer;
        }
    }
    return largest && blame(frame->plan->steps.items[largest->first_step].node, error);
}

bool frame_place_buffers(Frame *frame, int segment_index, Error *error) {
    const Segment *segment = &frame->plan->segments.items[segment_index];
    BoundSegment *bound = &frame->segments[segment_index];
    if (!place_slots(frame->plan->device, segment->slot_count, bound, error)) {
        return blame_largest(frame, segment, error);
    }
    for (int i = 0; i < segment->buffers.count; i++) {
        const Buffer *buffer = segment->buffers.items[i];
        if (buffer->kind == BUFFER_TEMPORARY) {
            frame->bases[buffer->id] =
                bound->slots[buffer->index] +
                centring(bound->slot_sizes[buffer->index], frame->sizes[buffer->id]);
        }
    }
    return true;
}

// A core's prefetcher runs several strides past what it reads. If it reached the next seat, that
// thread would have to take its lines back for every write. Large seats also get huge pages.
static size_t seat_extent(const Device *device, size_t size) {
    enum { WIDEST_GAP = 512 << 10, LARGE_SEAT = 768 << 10 };
    if (device->seat_count == 1 || SEPARATE_BLOCKS) {
        return slot_extent(size);
    }
    return size < LARGE_SEAT ? slot_extent(size + size / 3)
                             : (size_t)round_up((int64_t)size + WIDEST_GAP, HUGE_PAGE);
}

bool frame_reserve_scratch(Frame *frame, const Launch *launch, Error *error) {
    const Device *device = launch->device;
    size_t stride = seat_extent(device, launch->seat_size);
    if (launch->seat_size > 0 && stride > frame->seat_stride) {
        if (!block_reserve(&frame->seats, device, (size_t)device->seat_count * stride, error)) {
            return false;
        }
        frame->seat_stride = stride;
    }
    return launch->scratch_size == 0 ||
           block_reserve(&frame->scratch, device, launch->scratch_size, error);
}
