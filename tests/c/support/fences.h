// Read-only copies between pages that cannot be touched at all. They catch what a sanitizer cannot
// see, such as a masked or gathering vector load.
#pragma once

#include "base/common.h"

enum { MOST_FENCED = 64 };

// A copy can end exactly at only one of its fences.
typedef enum FenceSide { FENCE_BEFORE, FENCE_AFTER } FenceSide;

// All zeros is empty.
typedef struct Fences {
    struct {
        char *start;
        size_t size;
    } regions[MOST_FENCED];
    int count;
} Fences;

void *fence_in(Fences *fences, const void *data, size_t size, FenceSide side);
void fences_release(Fences *fences);
