#include "base/memory.h"

#include <stdatomic.h>
#include <stdlib.h>

#include "base/budget.h"
#include "base/pages.h"

#ifdef __has_include
#if __has_include(<sanitizer/asan_interface.h>)
#include <sanitizer/asan_interface.h>
#endif
#endif
#ifndef ASAN_POISON_MEMORY_REGION
#define ASAN_POISON_MEMORY_REGION(start, size) ((void)0)
#define ASAN_UNPOISON_MEMORY_REGION(start, size) ((void)0)
#endif

// Each block follows a header with its charge. A sanitizer sees the header as out of bounds.
enum { HEADER_SIZE = CACHE_LINE };

static atomic_uint_fast64_t allocation_count;

static Charge swap_charge(void *block, Charge charge) {
    Charge *header = (Charge *)((char *)block - HEADER_SIZE);
    ASAN_UNPOISON_MEMORY_REGION(header, HEADER_SIZE);
    Charge earlier = *header;
    *header = charge;
    ASAN_POISON_MEMORY_REGION(header, HEADER_SIZE);
    return earlier;
}

static char *allocate_aligned(size_t size) {
    bool huge = size >= HUGE_PAGE;
    void *block = NULL;
    if (posix_memalign(&block, huge ? HUGE_PAGE : CACHE_LINE, size) != 0) {
        return NULL;
    }
    if (huge) {
        pages_advise(block, size);
    }
    return block;
}

void *memory_allocate(size_t size) {
    atomic_fetch_add_explicit(&allocation_count, 1, memory_order_relaxed);
    Charge charge;
    if (size > PTRDIFF_MAX / 2 || !charge_take(&charge, HEADER_SIZE + size)) {
        return NULL;
    }
    char *header = allocate_aligned(HEADER_SIZE + size);
    if (!header) {
        charge_refund(&charge);
        return NULL;
    }
    swap_charge(header + HEADER_SIZE, charge);
    return header + HEADER_SIZE;
}

void *memory_obtain(size_t size, Error *error) {
    void *block = memory_allocate(size);
    if (!block) {
        memory_fail(size, error);
    }
    return block;
}

void memory_refund(void *block) {
    Charge charge = swap_charge(block, (Charge){0});
    charge_refund(&charge);
}

bool memory_charge(void *block, size_t size) {
    Charge charge;
    bool taken = charge_take(&charge, HEADER_SIZE + size);
    swap_charge(block, charge);
    return taken;
}

void memory_free(void *block) {
    if (block) {
        memory_refund(block);
        free((char *)block - HEADER_SIZE);
    }
}

uint64_t memory_allocation_count(void) {
    return atomic_load(&allocation_count);
}

bool memory_fail(size_t size, Error *error) {
    return !budget_explain_refusal(error) &&
           FAIL(error, TALLOW_ERROR_MEMORY, "out of memory: cannot allocate %zu bytes", size);
}
