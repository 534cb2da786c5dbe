// Memory that is kept from run to run, and only grows.
#pragma once

#include "base/budget.h"
#include "plan/device.h"

// A sanitizer sees an overrun only if each value is a block of its own, of its exact size.
#ifdef TALLOW_SEPARATE_ALLOCATIONS
static const bool SEPARATE_BLOCKS = true;
#else
static const bool SEPARATE_BLOCKS = false;
#endif

// All zeros is an empty block.
typedef struct Block {
    void *memory;
    size_t size;
    Charge charge; // for a GPU's memory; the host's carries its own
} Block;

// Makes the block at least `size` bytes of a device's memory, or of the host's if `device` is NULL.
// Its contents are lost if it grows; if it cannot, it stays as it was.
bool block_reserve(Block *block, const Device *device, size_t size, Error *error);
void block_release(Block *block, const Device *device);
