// Time for profiles, deadlines and spinning.
#pragma once

#include <time.h>

static inline double seconds_on(clockid_t clock) {
    const double nanosecond = 1e-9;
    struct timespec now;
    clock_gettime(clock, &now);
    return (double)now.tv_sec + (double)now.tv_nsec * nanosecond;
}

// Seconds since some fixed moment.
static inline double clock_seconds(void) {
    return seconds_on(CLOCK_MONOTONIC);
}

// The same, several times quicker to read, but up to a few milliseconds behind.
static inline double clock_coarse_seconds(void) {
    return seconds_on(CLOCK_MONOTONIC_COARSE);
}
