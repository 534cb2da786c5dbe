#include "base/spares.h"

#include <stdatomic.h>

#include "base/memory.h"

enum {
    SLOTS = 128,
    SMALLEST_SPARE = 32 << 10,
    MOST_SPARE_BYTES = 128 << 20,
    CLASSES_PER_DOUBLING = 8, // so that an output that grows a little still fits
};

// A block that is kept starts with its own size. `hint` lets others pass it by without taking it.
typedef struct Slot {
    _Atomic(size_t *) block;
    atomic_size_t hint;
} Slot;

static Slot slots[SLOTS];
static atomic_size_t kept_bytes;

// 0 for a block that is not worth keeping.
static size_t size_class(size_t size) {
#ifdef TALLOW_SEPARATE_ALLOCATIONS
    size = 0;
#endif
    if (size < SMALLEST_SPARE || size > MOST_SPARE_BYTES / 2) {
        return 0;
    }
    size_t step = SMALLEST_SPARE / CLASSES_PER_DOUBLING;
    while (size > 2 * step * CLASSES_PER_DOUBLING) {
        step *= 2;
    }
    return (size_t)round_up((int64_t)size, (int64_t)step);
}

static size_t *take(Slot *slot) {
    size_t *block = atomic_exchange(&slot->block, NULL);
    if (block) {
        atomic_fetch_sub(&kept_bytes, *block);
    }
    return block;
}

void *spare_obtain(size_t size, Error *error) {
    size_t rounded = size_class(size);
    for (int i = 0; rounded > 0 && i < SLOTS; i++) {
        if (atomic_load(&slots[i].hint) == rounded && atomic_load(&slots[i].block)) {
            size_t *block = take(&slots[i]);
            if (block && *block == rounded && memory_charge(block, rounded)) {
                return block;
            }
            memory_free(block);
        }
    }
    return memory_obtain(rounded > 0 ? rounded : size, error);
}

static bool keep(size_t *block, size_t rounded) {
    *block = rounded;
    memory_refund(block);
    if (atomic_fetch_add(&kept_bytes, rounded) + rounded <= MOST_SPARE_BYTES) {
        for (int i = 0; i < SLOTS; i++) {
            size_t *empty = NULL;
            if (!atomic_load(&slots[i].block) &&
                atomic_compare_exchange_strong(&slots[i].block, &empty, block)) {
                atomic_store(&slots[i].hint, rounded);
                return true;
            }
        }
    }
    atomic_fetch_sub(&kept_bytes, rounded);
    return false;
}

// When there is no room, most of what is kept has sizes that are no longer asked for.
void spare_recycle(void *block, size_t size) {
    size_t rounded = size_class(size);
    if (rounded > 0 && keep(block, rounded)) {
        return;
    }
    if (rounded > 0) {
        spares_drop();
    }
    memory_free(block);
}

void spares_drop(void) {
    for (int i = 0; i < SLOTS; i++) {
        memory_free(take(&slots[i]));
    }
}
