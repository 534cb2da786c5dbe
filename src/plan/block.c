#include "plan/block.h"

#include "base/memory.h"

bool block_reserve(Block *block, const Device *device, size_t size, Error *error) {
    if (block->memory && size <= block->size) {
        return true;
    }
    // Sizes that creep up, as a decoder's do, should not allocate each time.
    size_t roomy = SEPARATE_BLOCKS ? 0 : block->size + block->size / 4;
    roomy = roomy > size ? roomy : size;
    Charge charge = {0};
    if (device && device->queues && !charge_take(&charge, roomy)) {
        return memory_fail(roomy, error);
    }
    void *memory = device ? device->allocate(device, roomy, error) : memory_obtain(roomy, error);
    if (!memory) {
        charge_refund(&charge);
        return false;
    }
    block_release(block, device);
    *block = (Block){memory, roomy, charge};
    return true;
}

void block_release(Block *block, const Device *device) {
    if (device && block->memory) {
        device->release(device, block->memory);
    } else {
        memory_free(block->memory);
    }
    charge_refund(&block->charge);
    *block = (Block){0};
}
