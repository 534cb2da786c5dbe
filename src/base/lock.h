// Locks that a forked child can use.
//
// A child has none of its parent's other threads, so it finds every lock free. That is sound only
// if the guarded data is whole at the moment of the fork. Either each store leaves it so, or the
// thread postpones forks while it makes the change.
#pragma once

#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>

typedef struct Lock {
    pthread_mutex_t mutex;
    atomic_uint generation; // of the last process that used the mutex
} Lock;

#define LOCK_INITIALIZER \
    { .mutex = PTHREAD_MUTEX_INITIALIZER }

void lock_acquire(Lock *lock);
void lock_release(Lock *lock);

// False if the lock is not free within a few milliseconds.
bool lock_acquire_soon(Lock *lock);

// Between these two, fork() waits in any other thread. They may nest. A lock is always
// acquired inside them or always outside, and outside if the program's own code runs under it.
void forks_postpone(void);
void forks_permit(void);

// For calling the program's own code, which may need what a forking thread holds, such as Python's
// interpreter lock. Forks go ahead between these two, so the data must be whole.
int forks_suspend_postponing(void);
void forks_resume_postponing(int depth);
