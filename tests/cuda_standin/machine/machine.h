// The simulated GPU as a translated kernel sees it: its thread, its memories, and the calls by
// which threads meet. Every function that takes `text` quotes that instruction if it faults, and a
// fault does not return.
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define MACHINE_INLINE static inline __attribute__((always_inline, unused))

enum {
    WARP_SIZE = 32,
    SLOT_COUNT = 256, // Words that each lane can bring to a meeting of its warp.
    GRANULE_BITS = 16,
    CLUSTER_RANK_SHIFT = 24, // Where a shared address names a block of the cluster, counted from 1.
    POISON_BYTE = 0xFF,      // NaN in every float format.
};

#define POISON_WORD 0xFFFFFFFFU
#define ALL_LANES 0xFFFFFFFFU

// Each device has this many addresses, which the host cannot touch. The bytes behind an address
// lie this far above it.
#define DEVICE_SPACE ((uint64_t)1 << 38)

// Where the spaces that are addressed by offset appear among generic addresses. The host cannot
// map these.
#define WINDOW_SIZE ((uint64_t)1 << 32)
#define WINDOW_SHARED ((uint64_t)0x1A << 56)
#define WINDOW_LOCAL ((uint64_t)0x1B << 56)
#define WINDOW_PARAM ((uint64_t)0x1C << 56)

typedef enum Access { ACCESS_READ, ACCESS_WRITE, ACCESS_ATOMIC } Access;

typedef struct GlobalMemory {
    uint64_t base;
    uint64_t *ends; // For each granule, the offset at which its allocation ends; 0 if it has none.
} GlobalMemory;

typedef struct Launch {
    const struct KernelCode *code;
    const char *name;
    uint32_t grid[3];
    uint32_t block[3];
    uint32_t cluster_size; // Along y.
    bool starts_early;
    uint32_t dynamic_shared_size;
    uint32_t parameter_size;
    uint8_t *parameters;
    const uint64_t *variables; // The addresses of the module's variables.
    GlobalMemory memory;
} Launch;

typedef struct Thread {
    const Launch *launch;
    const uint32_t *block_index;
    uint32_t index[3];
    uint32_t lane;
    uint32_t warp_index;
    bool is_early;   // The kernel before may still be running.
    uint32_t *slots; // This lane's column of its warp's slots: slot i is slots[i * WARP_SIZE].
    uint8_t *local;
} Thread;

typedef struct SharedRange {
    uint32_t start;
    uint32_t size;
} SharedRange;

// What a translated kernel exports, under the name kernel_code.
typedef struct KernelCode {
    void (*run)(Thread *thread);
    bool threads_meet; // Whether it has barriers or warp operations, and so needs fibers.
    uint32_t local_size;
    uint32_t shared_grain_bits;       // Log2 of its narrowest store to shared memory, at most 2.
    uint32_t dynamic_shared_start;    // Above all its static variables.
    const SharedRange *shared_ranges; // Its static variables, ending with an empty range.
} KernelCode;

// Memory. Each of these checks an access and returns the host's pointer to the bytes.

void *machine_shared_read(Thread *thread, uint32_t address, uint32_t size, const char *text);
void *machine_shared_write(Thread *thread, uint32_t address, uint32_t size, Access access,
                           const char *text);
void *machine_generic(Thread *thread, uint64_t address, uint32_t size, Access access,
                      const char *text);
void *machine_cluster_read(Thread *thread, uint32_t address, uint32_t size, const char *text);
// Puts in `slots` this lane's two words of each eight columns of the right operand of a wgmma.
void machine_read_right(Thread *thread, uint64_t descriptor, int groups, uint32_t *slots,
                        const char *text);
// For a global address that is not device memory or comes too early: pinned host memory, or a
// fault.
__attribute__((cold)) void *machine_outside(Thread *thread, uint64_t address, uint32_t size,
                                            const char *text);
_Noreturn void machine_bad_offset(Thread *thread, uint64_t offset, uint32_t size, uint32_t limit,
                                  const char *text);

MACHINE_INLINE bool is_device_memory(GlobalMemory memory, uint64_t address, uint32_t size) {
    uint64_t last = (address - memory.base) | (size - 1);
    return last < memory.ends[(last % DEVICE_SPACE) >> GRANULE_BITS] && (address & (size - 1)) == 0;
}

MACHINE_INLINE void *global_bytes(Thread *thread, GlobalMemory memory, uint64_t address,
                                  uint32_t size, const char *text) {
    if (__builtin_expect(is_device_memory(memory, address, size) && !thread->is_early, 1)) {
        return (void *)(address + DEVICE_SPACE);
    }
    return machine_outside(thread, address, size, text);
}

// For local memory and parameters: `limit` bytes at `bytes`.
MACHINE_INLINE void *offset_bytes(Thread *thread, uint8_t *bytes, uint32_t limit, uint64_t offset,
                                  uint32_t size, const char *text) {
    if ((offset | (size - 1)) >= limit || (offset & (size - 1)) != 0) {
        machine_bad_offset(thread, offset, size, limit, text);
    }
    return bytes + offset;
}

// cp.async. A copy lands only when its thread waits for it.
void machine_copy_async(Thread *thread, uint32_t target, uint64_t source, uint32_t size,
                        uint32_t source_size, const char *text);
void machine_commit_copies(Thread *thread);
void machine_wait_copies(Thread *thread, uint32_t groups_left);

// Meetings. Each lane puts its operands in its slots and calls machine_meet(). Once every live
// lane of `mask` has come, `collective` runs once for them all and leaves its results in the slots.

typedef struct Warp Warp;
typedef void Collective(Warp *warp, uint32_t lanes);

void machine_meet(Thread *thread, uint32_t mask, Collective *collective, const char *text);

// `site` tells a kernel's barriers apart. Returns how many threads voted true.
uint32_t machine_barrier(Thread *thread, uint32_t site, bool vote);
void machine_cluster_barrier(Thread *thread, uint32_t site);
uint32_t machine_live_threads(Thread *thread);
_Noreturn void machine_trap(Thread *thread, const char *text);

typedef enum Shuffle { SHUFFLE_UP, SHUFFLE_DOWN, SHUFFLE_BFLY, SHUFFLE_IDX } Shuffle;
typedef enum Format { FORMAT_TF32, FORMAT_F16, FORMAT_BF16, FORMAT_U8_BY_S8 } Format;

void machine_order_warp(Warp *warp);
// Slots (value, lane, clamp) become (value, in range).
void machine_shuffle(Warp *warp, uint32_t lanes, Shuffle mode);
// Slot 0, a predicate, becomes the ballot, and slot 1 the lanes that took part.
void machine_vote(Warp *warp, uint32_t lanes);
// Slot 0 becomes the combination of all lanes' slot 0.
void machine_reduce(Warp *warp, uint32_t lanes, uint32_t (*combine)(uint32_t, uint32_t));
// Slot 0 holds the address of a row. Matrix i arrives in slot i.
void machine_load_matrices(Warp *warp, uint32_t lanes, int count, bool transpose);
// One 16x8 mma. `slots` numbers those of D (4), A (2 * `steps`), B (`steps`) and C (4).
void machine_mma(Warp *warp, uint32_t lanes, Format format, int steps, const uint8_t *slots);
