// The memory planner. Sharing is decided once, on estimated sizes; binding then makes each slot as
// large as its largest tenant, so the plan is right for any sizes and costs one pass to bind.
#include "plan/block.h"
#include "plan/planner.h"

enum {
    // Only the slots freed last are considered: they are still in cache, and cost stays linear.
    SEARCH_DEPTH = 32,
    // A small buffer that squats in a large slot would force a second large slot.
    WORST_FIT = 64,
};

typedef struct Slot {
    int index;
    double size;
    struct Slot *next; // among those that one step frees
} Slot;

typedef LIST(Slot *) SlotList;

// The smallest slot that is large enough is best; failing that, the one that must grow least.
static bool fits_better(const Slot *slot, const Slot *best, double size) {
    if (slot->size >= size) {
        return best->size < size || slot->size < best->size;
    }
    return slot->size > best->size;
}

static Slot *take_free_slot(SlotList *free_slots, double size) {
    int best = -1;
    for (int i = free_slots->count - 1; i >= 0 && i >= free_slots->count - SEARCH_DEPTH; i--) {
        const Slot *slot = free_slots->items[i];
        if (slot->size <= WORST_FIT * (size + CACHE_LINE) &&
            (best < 0 || fits_better(slot, free_slots->items[best], size))) {
            best = i;
        }
    }
    if (best < 0) {
        return NULL;
    }
    Slot *slot = free_slots->items[best];
    free_slots->count--;
    for (int i = best; i < free_slots->count; i++) {
        free_slots->items[i] = free_slots->items[i + 1];
    }
    return slot;
}

static double estimated_size(const Buffer *buffer) {
    double size = (double)dtype_size(buffer->dtype);
    for (int axis = 0; axis < buffer->shape.rank; axis++) {
        size *= (double)max_i64(sym_estimate(buffer->shape.sizes[axis]), 1);
    }
    return size;
}

void planner_assign_slots(Planner *planner, Segment *segment) {
    Arena *arena = planner->scratch;
    Slot **freed_by = NEW_ARRAY(arena, Slot *, segment->end_step - segment->first_step);
    SlotList free_slots = {0};
    int step = segment->first_step;
    for (int i = 0; i < segment->buffers.count; i++) {
        Buffer *buffer = segment->buffers.items[i];
        if (buffer->kind != BUFFER_TEMPORARY) {
            continue;
        }
        for (; step < buffer->first_step; step++) {
            for (Slot *slot = freed_by[step - segment->first_step]; slot; slot = slot->next) {
                LIST_PUSH(arena, &free_slots, slot);
            }
        }
        double size = estimated_size(buffer);
        Slot *slot = buffer->is_kept ? NULL : take_free_slot(&free_slots, size);
        if (!slot) {
            slot = NEW(arena, Slot);
            slot->index = segment->slot_count++;
        }
        slot->size = slot->size > size ? slot->size : size;
        buffer->index = slot->index;
        if (!SEPARATE_BLOCKS && !buffer->is_kept && buffer->last_step < segment->end_step) {
            slot->next = freed_by[buffer->last_step - segment->first_step];
            freed_by[buffer->last_step - segment->first_step] = slot;
        }
    }
}
