#include "base/pages.h"

#include <stdatomic.h>
#include <sys/mman.h>

#include "base/clock.h"
#include "base/pool.h"

// Clearing a huge page takes 0.05 to 0.5 ms, and getting as many small ones about 1 ms.
static const double SLOW_TOUCH_SECONDS = 2e-3;
static const double AVOIDANCE_SECONDS = 1;

static _Atomic double avoided_until;

static bool are_huge_pages_avoided(void) {
    return clock_coarse_seconds() < atomic_load(&avoided_until);
}

static void touch(char *pages, int64_t index) {
    ((volatile char *)pages)[index * HUGE_PAGE] = 0;
}

// By the thread's own clock, so that waiting for a core does not count.
static void touch_huge_page(void *pages, int64_t index, int seat) {
    (void)seat;
    if (are_huge_pages_avoided()) {
        return;
    }
    double start = seconds_on(CLOCK_THREAD_CPUTIME_ID);
    touch(pages, index);
    if (seconds_on(CLOCK_THREAD_CPUTIME_ID) - start > SLOW_TOUCH_SECONDS) {
        atomic_store(&avoided_until, clock_coarse_seconds() + AVOIDANCE_SECONDS);
    }
}

// Only a hint: without huge pages the memory is merely slower.
static void advise(char *pages, int64_t count, int advice) {
    (void)madvise(pages, (size_t)count * HUGE_PAGE, advice);
}

// Where the place of a huge page holds one small page, faults add only small ones.
static void start_small(char *pages, int64_t count) {
    advise(pages, count, MADV_NOHUGEPAGE);
    for (int64_t i = 0; i < count; i++) {
        touch(pages, i);
    }
    advise(pages, count, MADV_HUGEPAGE);
}

void pages_prepare(void *start, size_t size, size_t spare, int threads) {
    size_t skipped = -(uintptr_t)start % HUGE_PAGE;
    if (size <= skipped) {
        return;
    }
    char *pages = (char *)start + skipped;
    int64_t count = (int64_t)((size + spare - skipped) / HUGE_PAGE);
    int64_t needed = min_i64(ceil_div((int64_t)(size - skipped), HUGE_PAGE), count);
    pool_run(threads, needed, touch_huge_page, pages);
    if (are_huge_pages_avoided()) {
        start_small(pages, count);
    }
}

void pages_advise(void *block, size_t size) {
    advise(block, (int64_t)(size / HUGE_PAGE), MADV_HUGEPAGE);
    pages_prepare(block, 1, size - 1, 1);
}
