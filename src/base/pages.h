// Chooses the pages behind large blocks.
//
// A huge page is usually several times quicker to get than its small ones. But a virtual machine
// may have given its free huge pages back to its host, and a machine with fragmented memory must
// first make one. It then takes many times longer, which can be most of the time to a first result.
// So the first touch of a huge page is timed. For a while after a slow one, blocks start with small
// pages, which the kernel joins in the background.
#pragma once

#include "base/common.h"

enum { HUGE_PAGE = 2 << 20 };

// For a new block that is aligned to a huge page.
void pages_advise(void *block, size_t size);

// For `size` bytes of such a block that are about to be filled, and the `spare` ones from there to
// its end. All their contents are lost. Threads that filled them without this would each clear the
// same huge page, and never notice if that had become slow.
void pages_prepare(void *start, size_t size, size_t spare, int threads);
