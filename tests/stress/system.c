#include "system.h"

#include <errno.h>
#include <fcntl.h>
#include <malloc.h>
#include <pthread.h>
#include <stdatomic.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

#include "base/spares.h"

static struct {
    atomic_bool is_on;
    unsigned resources;
    int64_t countdown;
    bool lasts;
    _Atomic(int64_t) requests;
} refusal;

static _Atomic(int64_t) blocks;
static _Atomic(int64_t) bytes;
static _Atomic(int64_t) mappings;

static atomic_bool is_hurried;
static _Atomic(time_t) skipped_seconds;

void system_refuse(unsigned resources, int64_t countdown, bool lasts) {
    refusal.resources = resources;
    refusal.countdown = countdown;
    refusal.lasts = lasts;
    refusal.requests = 0;
    refusal.is_on = true;
}

int64_t system_stop_refusing(void) {
    refusal.is_on = false;
    return refusal.requests;
}

Holdings system_holdings(void) {
    spares_drop();
    int descriptor = open(".", O_PATH | O_CLOEXEC);
    close(descriptor);
    return (Holdings){blocks, bytes, mappings, descriptor};
}

void system_hurry(bool is_on) {
    is_hurried = is_on;
}

static bool refuses(Resource resource) {
    if (!refusal.is_on || !(refusal.resources & resource)) {
        return false;
    }
    int64_t number = ++refusal.requests;
    return refusal.lasts ? number >= refusal.countdown : number == refusal.countdown;
}

// Relaxed, since an order between threads would hide races from ThreadSanitizer.
static void count_block(void *block, int change) {
    atomic_fetch_add_explicit(&blocks, change, memory_order_relaxed);
    atomic_fetch_add_explicit(&bytes, change * (int64_t)malloc_usable_size(block),
                              memory_order_relaxed);
}

WRAP(int, posix_memalign, void **block, size_t alignment, size_t size) {
    int result =
        refuses(RESOURCE_OWN_MEMORY) ? ENOMEM : real_posix_memalign(block, alignment, size);
    if (result == 0) {
        count_block(*block, 1);
    }
    return result;
}

WRAP(void, free, void *block) {
    if (block) {
        count_block(block, -1);
    }
    real_free(block);
}

WRAP(void *, mmap, void *place, size_t size, int access, int flags, int file, off_t offset) {
    if (refuses(RESOURCE_OWN_MEMORY)) {
        errno = ENOMEM;
        return MAP_FAILED;
    }
    void *mapped = real_mmap(place, size, access, flags, file, offset);
    mappings += mapped != MAP_FAILED;
    return mapped;
}

WRAP(int, munmap, void *place, size_t size) {
    mappings--;
    return real_munmap(place, size);
}

WRAP(int, pthread_create, pthread_t *thread, const pthread_attr_t *attributes,
     void *(*start)(void *), void *context) {
    return refuses(RESOURCE_THREAD) ? EAGAIN
                                    : real_pthread_create(thread, attributes, start, context);
}

WRAP(int, clock_gettime, clockid_t clock, struct timespec *now) {
    int result = real_clock_gettime(clock, now);
    if (clock == CLOCK_MONOTONIC_COARSE && is_hurried) {
        now->tv_sec += ++skipped_seconds;
    }
    return result;
}

// The C library and PCRE2 allocate for Tallow too. A sanitizer needs this function to be its own.
#ifndef UNDER_SANITIZER
void *system_malloc(size_t size) __asm__("__libc_malloc");

__attribute__((visibility("default"))) void *malloc(size_t size) {
    if (refuses(RESOURCE_OTHER_MEMORY)) {
        errno = ENOMEM;
        return NULL;
    }
    return system_malloc(size);
}
#endif
