#include "base/lock.h"

#include <time.h>

// How many forks lie between this process and the one that loaded the library.
static unsigned generation;
static pthread_mutex_t renewing = PTHREAD_MUTEX_INITIALIZER;

// Each thread that postpones forks is a reader of the gate, and a fork is its writer. The turnstile
// keeps new readers from starving a fork that waits.
static pthread_rwlock_t gate = PTHREAD_RWLOCK_INITIALIZER;
static pthread_mutex_t turnstile = PTHREAD_MUTEX_INITIALIZER;
static _Thread_local int postponements;

static void renew(Lock *lock) {
    if (atomic_load(&lock->generation) == generation) {
        return;
    }
    pthread_mutex_lock(&renewing);
    if (atomic_load(&lock->generation) != generation) {
        pthread_mutex_init(&lock->mutex, NULL);
        atomic_store(&lock->generation, generation);
    }
    pthread_mutex_unlock(&renewing);
}

void lock_acquire(Lock *lock) {
    renew(lock);
    pthread_mutex_lock(&lock->mutex);
}

bool lock_acquire_soon(Lock *lock) {
    enum { PATIENCE = 5000000, NANOSECONDS = 1000000000 };
    struct timespec end;
    clock_gettime(CLOCK_REALTIME, &end);
    end.tv_sec += (end.tv_nsec + PATIENCE) / NANOSECONDS;
    end.tv_nsec = (end.tv_nsec + PATIENCE) % NANOSECONDS;
    renew(lock);
    return pthread_mutex_timedlock(&lock->mutex, &end) == 0;
}

void lock_release(Lock *lock) {
    pthread_mutex_unlock(&lock->mutex);
}

void forks_postpone(void) {
    if (postponements++ == 0) {
        pthread_mutex_lock(&turnstile);
        pthread_rwlock_rdlock(&gate);
        pthread_mutex_unlock(&turnstile);
    }
}

void forks_permit(void) {
    if (--postponements == 0) {
        pthread_rwlock_unlock(&gate);
    }
}

int forks_suspend_postponing(void) {
    int depth = postponements;
    if (depth > 0) {
        postponements = 1;
        forks_permit();
    }
    return depth;
}

void forks_resume_postponing(int depth) {
    if (depth > 0) {
        forks_postpone();
        postponements = depth;
    }
}

static void before_fork(void) {
    pthread_mutex_lock(&turnstile);
    pthread_rwlock_wrlock(&gate);
}

static void after_fork_in_parent(void) {
    pthread_rwlock_unlock(&gate);
    pthread_mutex_unlock(&turnstile);
}

static void after_fork_in_child(void) {
    generation++;
    pthread_mutex_init(&renewing, NULL);
    pthread_mutex_init(&turnstile, NULL);
    pthread_rwlock_init(&gate, NULL);
}

// A handler that was added on first use would miss a fork that had already begun.
__attribute__((constructor)) static void watch_for_forks(void) {
    pthread_atfork(before_fork, after_fork_in_parent, after_fork_in_child);
}
