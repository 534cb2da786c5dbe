// The library's one source of heap memory.
#pragma once

#include "base/error.h"

// Uninitialized memory, aligned to a cache line; large blocks ask for huge pages. NULL if there is
// none. A size of 0 gives a valid block. It counts against the current budget until it is freed.
void *memory_allocate(size_t size);
void memory_free(void *block);

// The same, but sets the error if it gives NULL.
void *memory_obtain(size_t size, Error *error);

// For a block that is kept between owners: ends its charge, and charges the current budget for it.
void memory_refund(void *block);
bool memory_charge(void *block, size_t size);

// How many blocks this process has asked for, so that tests can show that a run asks for none.
uint64_t memory_allocation_count(void);

// Sets `error` to say that `size` bytes could not be had. Returns false.
bool memory_fail(size_t size, Error *error);
