// The inside of the simulated GPU: a block of threads as one host thread runs it.
#pragma once

#include "machine.h"

#include <cuda.h>

enum {
    MAX_BLOCK_THREADS = 1024,
    MAX_WARPS = MAX_BLOCK_THREADS / WARP_SIZE,
    MAX_CLUSTER_SIZE = 8,
    MAX_PENDING_COPIES = 512,
    FAULT_TEXT_SIZE = 768,
};

// Who last touched a cell of shared memory, and when: a time, then a warp and a lane. All ones in
// the warp or the lane means "several". Time moves on at each barrier of a block or a warp.
typedef uint64_t Stamp;

enum {
    STAMP_LANE = 0x3F,
    STAMP_WARP_SHIFT = 6,
    STAMP_WARP = 0x3F << STAMP_WARP_SHIFT,
    STAMP_ATOMIC = 1 << 12,
    STAMP_TICK = 1 << 13,
};

typedef struct Cell {
    Stamp written;
    Stamp read;
} Cell;

typedef struct PendingCopy {
    const void *source;
    uint32_t target;
    uint32_t group;
    uint8_t size;
    uint8_t source_size;
} PendingCopy;

typedef struct Fiber {
    Thread thread; // First, so that a Thread is also its Fiber.
    struct Block *block;
    Warp *warp;
    void *stack_pointer;
    Stamp identity;

    // What it waits for.
    Collective *collective;
    const char *text;
    uint32_t mask;
    uint32_t barrier_site;
    uint32_t cluster_barriers; // How many it has passed.

    // Its cp.async copies, as a ring.
    PendingCopy *copies;
    uint32_t copies_issued;
    uint32_t copies_landed;
    uint32_t groups_committed;
} Fiber;

struct Warp {
    _Alignas(64) uint32_t slots[SLOT_COUNT][WARP_SIZE];
    Fiber *fibers;
    Stamp ordered_at; // Its last barrier.
    // Sets of lanes. Those that are live but in neither other set wait at the block's barrier.
    uint32_t live;
    uint32_t runnable;
    uint32_t meeting;
};

typedef struct Block {
    Warp warps[MAX_WARPS];
    Fiber fibers[MAX_BLOCK_THREADS];
    PendingCopy copies[MAX_BLOCK_THREADS][MAX_PENDING_COPIES];
    const Launch *launch;
    uint32_t index[3];
    uint32_t thread_count;
    uint32_t warp_count;
    bool backwards; // The order in which its warps run.

    uint8_t *shared;
    Cell *cells;
    uint32_t shared_end;
    uint32_t grain_bits;
    Stamp now;
    Stamp ordered_at; // Its last barrier.

    uint32_t votes;
    uint32_t barrier_votes;   // Of the barrier that was last passed,
    uint32_t barrier_threads; // and how many came to it.

    struct Block *cluster[MAX_CLUSTER_SIZE];
    uint32_t cluster_barriers;
    Stamp cluster_ordered_at;
    Fiber *paused; // At a barrier of the cluster. NULL once the block has ended.

    uint8_t *stacks;
    uint8_t *locals;
    void *home; // The host thread's stack pointer while a fiber runs.
    CUresult fault;
    char fault_text[FAULT_TEXT_SIZE];
} Block;

// Runs a kernel on up to `worker_count` host threads. After a fault, `*report` describes it until
// the next call. Calls must not overlap.
CUresult machine_run(const Launch *launch, int worker_count, const char **report);

// Runs the block that `block->index` names, to its end, its first fault or a barrier of its
// cluster.
void block_run(Block *block);
void block_resume(Block *block);
_Noreturn void block_fault(Fiber *fiber, CUresult code, const char *format, ...)
    __attribute__((format(printf, 3, 4)));

// The room that block_run() needs at `block->stacks` for each thread. The odd part keeps the tops
// of the stacks in different cache sets.
enum { FIBER_STACK_SIZE = 256 * 1024 + 17 * 64 };

// Lays out shared memory for `block->launch`.
void shared_prepare(Block *block);
// Makes all that the block's threads have done to shared memory visible to each other.
void shared_order_block(Block *block);
void shared_land_all_copies(Fiber *fiber);

// The driver supplies these two.
bool memory_is_pinned(uint64_t address, size_t size);
// Says where an address lies, as in "4 bytes past the end of ...".
void memory_describe(uint64_t address, char *text, size_t text_size);
