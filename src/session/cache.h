// An array that a state keeps on its session's device, with room to grow along one axis.
//
// It is stored as stretches: one for each index of the axes before that one. A stretch is dense,
// and the next starts a pitch further on.
#pragma once

#include "plan/queue.h"
#include "session/tensor.h"

// All zeros holds nothing.
typedef struct Cache {
    tallow_tensor *storage; // which nobody else has
    Array array;            // over the storage's copy on the device
    int axis;
    int64_t pitch; // in elements
} Cache;

// Takes a tensor whose one fresh copy is its own.
Cache cache_adopt(tallow_tensor *tensor);
void cache_release(Cache *cache);

// Each of the rest leaves the cache as it was if it fails.

// Makes a dense copy, on `gpu` or else on the host. `gpu` is NULL or the cache's.
bool cache_copy(const Cache *cache, Gpu *gpu, tallow_tensor **copy, Error *error);

// Lays the cache out for growing along `axis`. For axis 0, that makes it dense.
bool cache_arrange(Cache *cache, int axis, Error *error);

// Makes room for `grown`, which differs only in its size along the arranged axis, and gives that
// its data and strides. The cache keeps its own size. Work on `queue` may still be reading it.
bool cache_make_room(Cache *cache, Array *grown, Queue *queue, Error *error);
