#include "support/fences.h"

#include <sys/mman.h>
#include <unistd.h>

#include "support/api.h"

void *fence_in(Fences *fences, const void *data, size_t size, FenceSide side) {
    size_t page = (size_t)sysconf(_SC_PAGESIZE);
    size_t room = (size_t)round_up((int64_t)size, (int64_t)page);
    char *start = mmap(NULL, room + 2 * page, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    assert_true(start != MAP_FAILED && fences->count < MOST_FENCED);
    fences->regions[fences->count].start = start;
    fences->regions[fences->count++].size = room + 2 * page;

    char *copy = start + page + (side == FENCE_AFTER ? room - size : 0);
    if (size > 0) {
        assert_int_equal(mprotect(start + page, room, PROT_READ | PROT_WRITE), 0);
        memcpy(copy, data, size);
        assert_int_equal(mprotect(start + page, room, PROT_READ), 0);
    }
    return copy;
}

void fences_release(Fences *fences) {
    for (int i = 0; i < fences->count; i++) {
        munmap(fences->regions[i].start, fences->regions[i].size);
    }
    fences->count = 0;
}
