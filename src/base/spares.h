// Keeps a few large blocks for the next run's outputs.
//
// The C library often gives a large block back to the system when it is freed, and fresh pages can
// cost more than the run that fills them. The spares belong to the process. No lock guards them,
// so a forked child can use them too.
#pragma once

#include "base/error.h"

// As memory_obtain() and memory_free(). Both take the same size.
void *spare_obtain(size_t size, Error *error);
void spare_recycle(void *block, size_t size);

// Frees the blocks that are kept.
void spares_drop(void);
