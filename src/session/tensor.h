// A tensor has a host copy and a device copy. Each is allocated when it is first used, and filled
// from the other only when it is stale. If neither is fresh, the elements are zeros.
//
// Memory that the caller lent can change behind our back, so a copy made from it is never fresh.
#pragma once

#include <stdatomic.h>

#include "base/budget.h"
#include "base/lock.h"
#include "cuda/gpu.h"
#include "tensor/object.h"

typedef struct TensorCopy {
    void *data;
    bool fresh;
    bool owned; // to be freed by itself
    bool lent;  // the caller's, or shared with the caller. Never true of both copies
} TensorCopy;

struct tallow_tensor {
    Array shape; // dense, without data
    size_t room; // the bytes that follow it in its block
    tallow_kind kind;
    Arena arena; // what its handles point to, if it has any
    atomic_int extra_references;
    bool read_only;
    void (*release_lender)(void *lender); // if given, called when the tensor is freed
    void *lender;
    Lock lock; // guards the rest, since even reading may make a copy
    TensorCopy host;
    TensorCopy device;
    Gpu *gpu;      // of the device copy
    Charge charge; // for the device copy
    bool exposed;  // the caller has had the device copy's address, and may have work queued on it
};

// A tensor of this type and shape whose one copy, fresh but not yet filled, is on `gpu`, or on the
// host if that is NULL. Stores the copy's address in `array`.
bool tensor_allocate(Array *array, Gpu *gpu, tallow_tensor **tensor, Error *error);

// Handles are addresses that the library follows, so callers never see or write them.
bool require_numbers(tallow_kind kind, DType dtype, Error *error);

// The tensor as an array in host memory.
bool tensor_on_host(tallow_tensor *tensor, Array *array, Error *error);

// Lends one copy to the caller for good: the one that is lent already, else the device's if it is
// fresh, else the host's. `*gpu` is NULL for the host.
bool tensor_share(tallow_tensor *tensor, Array *array, Gpu **gpu, Error *error);

// The device copy if it is fresh and on this GPU, and else NULL.
const void *tensor_fresh_on(tallow_tensor *tensor, const Gpu *gpu);

// A dense array with no data, after checking a caller's rank and sizes.
bool array_from_caller(DType dtype, int rank, const int64_t *shape, Array *array, Error *error);
