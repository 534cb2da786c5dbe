// Checks a kernel's accesses to memory. Shared memory also remembers who last wrote and read each
// cell, so a race is caught whether or not this run's order of threads made it do harm.
#include "block.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

// Later than every time and from no one warp, so these conflict with every access.
#define STAMP_IN_FLIGHT (~(Stamp)STAMP_ATOMIC)
#define STAMP_NO_VARIABLE (STAMP_IN_FLIGHT - STAMP_TICK)

enum { DESCRIPTION_SIZE = 200 };

static void check_alignment(Fiber *fiber, uint64_t address, uint32_t size, const char *text) {
    if ((address & (size - 1)) != 0) {
        block_fault(fiber, CUDA_ERROR_MISALIGNED_ADDRESS,
                    "`%s` is misaligned: %#" PRIx64 " is not a multiple of %u", text, address,
                    size);
    }
}

void machine_bad_offset(Thread *thread, uint64_t offset, uint32_t size, uint32_t limit,
                        const char *text) {
    check_alignment((Fiber *)thread, offset, size, text);
    block_fault((Fiber *)thread, CUDA_ERROR_ILLEGAL_ADDRESS,
                "`%s` is out of bounds: %u bytes at offset %" PRId64 " of a space that ends at %u",
                text, size, (int64_t)offset, limit);
}

static void *pinned_bytes(Fiber *fiber, uint64_t address, uint32_t size, const char *text) {
    if (!memory_is_pinned(address, size)) {
        char place[DESCRIPTION_SIZE];
        memory_describe(address, place, sizeof(place));
        block_fault(fiber, CUDA_ERROR_ILLEGAL_ADDRESS, "`%s` is out of bounds: %u bytes %s", text,
                    size, place);
    }
    return (void *)address;
}

static void check_waited(Fiber *fiber, const char *text) {
    if (fiber->thread.is_early) {
        block_fault(fiber, CUDA_ERROR_LAUNCH_FAILED,
                    "missing griddepcontrol.wait: `%s` may run before the last kernel has ended",
                    text);
    }
}

void *machine_outside(Thread *thread, uint64_t address, uint32_t size, const char *text) {
    check_waited((Fiber *)thread, text);
    check_alignment((Fiber *)thread, address, size, text);
    return pinned_bytes((Fiber *)thread, address, size, text);
}

static void stamp_writes(Block *block, uint32_t start, uint32_t size, Stamp stamp) {
    uint32_t grain = 1U << block->grain_bits;
    for (uint32_t offset = start; offset < start + size; offset += grain) {
        block->cells[offset >> block->grain_bits].written = stamp;
    }
}

void shared_prepare(Block *block) {
    const Launch *launch = block->launch;
    const KernelCode *code = launch->code;
    block->grain_bits = code->shared_grain_bits;
    block->shared_end = code->dynamic_shared_start + launch->dynamic_shared_size;
    stamp_writes(block, 0, code->dynamic_shared_start, STAMP_NO_VARIABLE);
    for (const SharedRange *range = code->shared_ranges; range->size != 0; range++) {
        stamp_writes(block, range->start, range->size, 0);
    }
    stamp_writes(block, code->dynamic_shared_start, launch->dynamic_shared_size, 0);
}

void shared_order_block(Block *block) {
    block->now += STAMP_TICK;
    block->ordered_at = block->now;
    for (uint32_t i = 0; i < block->warp_count; i++) {
        block->warps[i].ordered_at = block->now;
    }
}

void machine_order_warp(Warp *warp) {
    Block *block = warp->fibers->block;
    block->now += STAMP_TICK;
    warp->ordered_at = block->now;
}

static Stamp stamp_of(const Fiber *fiber) {
    return fiber->warp->ordered_at | fiber->identity;
}

// Whether another thread made the stamp, with no barrier between then and now.
static inline bool is_unordered(const Fiber *fiber, Stamp stamp) {
    if (stamp < fiber->block->ordered_at) {
        return false;
    }
    Stamp difference = stamp ^ fiber->identity;
    return (difference & STAMP_WARP) != 0 ||
           ((difference & STAMP_LANE) != 0 && stamp >= fiber->warp->ordered_at);
}

static _Noreturn __attribute__((cold)) void
report_conflict(Fiber *fiber, uint32_t address, Stamp stamp, const char *verb, const char *text) {
    if (stamp == STAMP_NO_VARIABLE) {
        block_fault(fiber, CUDA_ERROR_ILLEGAL_ADDRESS,
                    "`%s` is out of bounds: shared address %u reaches outside every variable", text,
                    address);
    }
    if (stamp == STAMP_IN_FLIGHT) {
        block_fault(fiber, CUDA_ERROR_LAUNCH_FAILED,
                    "missing cp.async wait, or barrier after it: `%s` uses shared address %u while "
                    "a copy to it is in flight",
                    text, address);
    }
    char other[DESCRIPTION_SIZE] = "other threads";
    if ((stamp & STAMP_LANE) != STAMP_LANE) {
        snprintf(other, sizeof(other), "thread %" PRIu64,
                 ((stamp & STAMP_WARP) >> STAMP_WARP_SHIFT) * WARP_SIZE + (stamp & STAMP_LANE));
    }
    block_fault(fiber, CUDA_ERROR_LAUNCH_FAILED,
                "missing barrier: `%s` uses shared address %u, which %s %s since the last barrier",
                text, address, other, verb);
}

void *machine_shared_read(Thread *thread, uint32_t address, uint32_t size, const char *text) {
    Fiber *fiber = (Fiber *)thread;
    Block *block = fiber->block;
    void *bytes = offset_bytes(thread, block->shared, block->shared_end, address, size, text);
    Stamp own = stamp_of(fiber);
    Cell *last = &block->cells[(address + size - 1) >> block->grain_bits];
    for (Cell *cell = &block->cells[address >> block->grain_bits]; cell <= last; cell++) {
        if (is_unordered(fiber, cell->written)) {
            report_conflict(fiber, address, cell->written, "wrote", text);
        }
        Stamp several = 0;
        if (is_unordered(fiber, cell->read)) {
            several = ((cell->read ^ own) & STAMP_WARP) != 0 ? STAMP_WARP | STAMP_LANE : STAMP_LANE;
        }
        cell->read = own | several;
    }
    return bytes;
}

void *machine_shared_write(Thread *thread, uint32_t address, uint32_t size, Access access,
                           const char *text) {
    Fiber *fiber = (Fiber *)thread;
    Block *block = fiber->block;
    void *bytes = offset_bytes(thread, block->shared, block->shared_end, address, size, text);
    Stamp atomic = access == ACCESS_ATOMIC ? STAMP_ATOMIC : 0;
    Cell *last = &block->cells[(address + size - 1) >> block->grain_bits];
    for (Cell *cell = &block->cells[address >> block->grain_bits]; cell <= last; cell++) {
        Stamp several = 0;
        if (is_unordered(fiber, cell->written)) {
            if ((cell->written & atomic) == 0) {
                report_conflict(fiber, address, cell->written, "wrote", text);
            }
            bool same_warp = ((cell->written ^ fiber->identity) & STAMP_WARP) == 0;
            several = same_warp ? STAMP_LANE : STAMP_WARP | STAMP_LANE;
        }
        if (is_unordered(fiber, cell->read)) {
            report_conflict(fiber, address, cell->read, "read", text);
        }
        cell->written = stamp_of(fiber) | atomic | several;
    }
    return bytes;
}

void *machine_cluster_read(Thread *thread, uint32_t address, uint32_t size, const char *text) {
    Fiber *fiber = (Fiber *)thread;
    uint32_t rank = (address >> CLUSTER_RANK_SHIFT) - 1;
    address &= (1U << CLUSTER_RANK_SHIFT) - 1;
    if (rank >= thread->launch->cluster_size) {
        block_fault(fiber, CUDA_ERROR_ILLEGAL_ADDRESS, "`%s` names no block of the cluster", text);
    }
    Block *owner = fiber->block->cluster[rank];
    void *bytes = offset_bytes(thread, owner->shared, owner->shared_end, address, size, text);
    if (owner != fiber->block &&
        (owner->paused == NULL ||
         owner->cells[address >> owner->grain_bits].written >= owner->cluster_ordered_at)) {
        block_fault(fiber, CUDA_ERROR_LAUNCH_FAILED,
                    "missing cluster barrier: `%s` reads block %u, which may have ended or be "
                    "writing there",
                    text, rank);
    }
    return bytes;
}

// Lane 4g + t gets words t and t + 4 of column g. A descriptor gives the address of the first
// column and the distance between groups of eight, in units of 16 bytes.
void machine_read_right(Thread *thread, uint64_t descriptor, int groups, uint32_t *slots,
                        const char *text) {
    enum {
        UNIT = 16,
        FIELD = 0x3FFF,
        STRIDE_SHIFT = 32,
        MODE_SHIFT = 62,
        SWIZZLE_128 = 1,
        LINE = 128,
        LINES = 8
    };
    if (descriptor >> MODE_SHIFT != SWIZZLE_128) {
        block_fault((Fiber *)thread, CUDA_ERROR_ILLEGAL_INSTRUCTION,
                    "`%s`: the stand-in has only the swizzle of 128 bytes", text);
    }
    uint32_t first =
        (descriptor & FIELD) * UNIT + thread->lane / 4 * LINE + thread->lane % 4 * sizeof(uint32_t);
    for (int i = 0; i < 2 * groups; i++, slots += WARP_SIZE) {
        uint32_t address =
            first + (uint32_t)(i / 2 * (descriptor >> STRIDE_SHIFT & FIELD) + i % 2) * UNIT;
        address ^= address / LINE % LINES * UNIT;
        *slots = *(uint32_t *)machine_shared_read(thread, address, sizeof(uint32_t), text);
    }
}

void *machine_generic(Thread *thread, uint64_t address, uint32_t size, Access access,
                      const char *text) {
    const Launch *launch = thread->launch;
    uint32_t offset = (uint32_t)address;
    uint64_t window = address - offset;
    if (window == WINDOW_SHARED) {
        return access == ACCESS_READ ? machine_shared_read(thread, offset, size, text)
                                     : machine_shared_write(thread, offset, size, access, text);
    }
    if (window == WINDOW_LOCAL) {
        return offset_bytes(thread, thread->local, launch->code->local_size, offset, size, text);
    }
    if (window == WINDOW_PARAM && access == ACCESS_READ) {
        return offset_bytes(thread, launch->parameters, launch->parameter_size, offset, size, text);
    }
    return global_bytes(thread, launch->memory, address, size, text);
}

// Only the bytes that the copy reads need exist.
static const void *copy_source(Fiber *fiber, uint64_t source, uint32_t size, uint32_t source_size,
                               const char *text) {
    if (source_size == 0) {
        return NULL;
    }
    check_waited(fiber, text);
    check_alignment(fiber, source, size, text);
    if (is_device_memory(fiber->thread.launch->memory, source + source_size - 1, 1)) {
        return (const void *)(source + DEVICE_SPACE);
    }
    return pinned_bytes(fiber, source, source_size, text);
}

void machine_copy_async(Thread *thread, uint32_t target, uint64_t source, uint32_t size,
                        uint32_t source_size, const char *text) {
    Fiber *fiber = (Fiber *)thread;
    if (source_size > size) {
        block_fault(fiber, CUDA_ERROR_ILLEGAL_INSTRUCTION, "`%s` has a source size of %u", text,
                    source_size);
    }
    if (fiber->copies_issued - fiber->copies_landed == MAX_PENDING_COPIES) {
        block_fault(fiber, CUDA_ERROR_LAUNCH_FAILED,
                    "`%s`: the stand-in holds at most %d copies in flight for a thread", text,
                    MAX_PENDING_COPIES);
    }
    machine_shared_write(thread, target, size, ACCESS_WRITE, text);
    stamp_writes(fiber->block, target, size, STAMP_IN_FLIGHT);
    fiber->copies[fiber->copies_issued++ % MAX_PENDING_COPIES] = (PendingCopy){
        .source = copy_source(fiber, source, size, source_size, text),
        .target = target,
        .group = fiber->groups_committed,
        .size = (uint8_t)size,
        .source_size = (uint8_t)source_size,
    };
}

void machine_commit_copies(Thread *thread) {
    ((Fiber *)thread)->groups_committed++;
}

void machine_wait_copies(Thread *thread, uint32_t groups_left) {
    Fiber *fiber = (Fiber *)thread;
    for (; fiber->copies_landed != fiber->copies_issued; fiber->copies_landed++) {
        const PendingCopy *copy = &fiber->copies[fiber->copies_landed % MAX_PENDING_COPIES];
        if (fiber->groups_committed - copy->group <= groups_left) {
            return;
        }
        uint8_t *target = fiber->block->shared + copy->target;
        memset(target, 0, copy->size);
        if (copy->source != NULL) {
            memcpy(target, copy->source, copy->source_size);
        }
        stamp_writes(fiber->block, copy->target, copy->size, stamp_of(fiber));
    }
}

void shared_land_all_copies(Fiber *fiber) {
    machine_commit_copies(&fiber->thread);
    machine_wait_copies(&fiber->thread, 0);
}
