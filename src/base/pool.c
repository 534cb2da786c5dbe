#include "base/pool.h"

#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdalign.h>
#include <stdatomic.h>

#include "base/allowance.h"
#include "base/clock.h"

enum {
    BOARD_SIZE = 16, // jobs that can have help at once; any more run on their callers alone
    SPINS_PER_YIELD = 128,
    // A notice's state counts the free seats in its low half and the helpers at work in its high.
    ONE_HELPER = 1 << 16,
    SEAT_MASK = ONE_HELPER - 1,
};

// Long enough to bridge the serial steps of a model and the gap between back-to-back runs.
static const double SPIN_SECONDS = 1e-3;

typedef struct Stretch {
    alignas(CACHE_LINE) atomic_int_fast64_t next;
    int64_t end;
    atomic_bool seated;
} Stretch;

// Lives on its caller's stack, which the caller leaves only when no helper is at work.
typedef struct Job {
    PoolTask *task;
    void *context;
    int seats;
    atomic_bool is_dropped;
    Stretch stretches[POOL_MAX_THREADS];
} Job;

typedef struct Notice {
    alignas(CACHE_LINE) atomic_uint state;
    Job *job;
} Notice;

static struct {
    Notice board[BOARD_SIZE];
    alignas(CACHE_LINE) atomic_bool in_use[BOARD_SIZE];
    alignas(CACHE_LINE) atomic_int notices_used; // workers look no further
    atomic_int workers;
    atomic_int sleepers;
    int started; // workers that have taken their number; under the lock
    int cores;
    pthread_mutex_t lock;
    pthread_cond_t wake;
} pool = {.lock = PTHREAD_MUTEX_INITIALIZER, .wake = PTHREAD_COND_INITIALIZER};

// Yielding now and then keeps a spinning thread from starving the one it waits for.
static void relax(unsigned spins) {
    if (spins % SPINS_PER_YIELD == 0) {
        sched_yield();
    }
#if defined(__x86_64__)
    __builtin_ia32_pause();
#elif defined(__aarch64__)
    __asm__ volatile("yield");
#endif
}

static void drop_tasks(Job *job) {
    atomic_store(&job->is_dropped, true);
    for (int seat = 0; seat < job->seats; seat++) {
        atomic_store(&job->stretches[seat].next, job->stretches[seat].end);
    }
}

// Runs a stretch's tasks until only `spared` are left.
static void work_through(Job *job, Stretch *stretch, int64_t spared, int seat) {
    while (atomic_load_explicit(&stretch->next, memory_order_relaxed) + spared < stretch->end) {
        if (seat == 0 && work_is_abandoned()) {
            drop_tasks(job);
        }
        int64_t index = atomic_fetch_add_explicit(&stretch->next, 1, memory_order_relaxed);
        if (index < stretch->end) {
            job->task(job->context, index, seat);
        }
    }
}

// A thread that is at work keeps its last task: it has the data, and moving that costs as much as
// waiting does.
static void work(Job *job, int seat) {
    for (int i = 0; i < job->seats; i++) {
        Stretch *stretch = &job->stretches[(seat + i) % job->seats];
        work_through(job, stretch, i > 0, seat);
        if (!atomic_load(&stretch->seated)) {
            work_through(job, stretch, 0, seat);
        }
    }
}

// A worker prefers the same seat each time, so that it finds its last step's data in its cache.
static int take_seat(Job *job, int worker) {
    for (int i = worker;; i++) {
        int seat = 1 + i % (job->seats - 1);
        if (!atomic_exchange(&job->stretches[seat].seated, true)) {
            return seat;
        }
    }
}

static Notice *open_notice(void) {
    int used = atomic_load(&pool.notices_used);
    for (int i = 0; i < used; i++) {
        if (atomic_load(&pool.board[i].state) & SEAT_MASK) {
            return &pool.board[i];
        }
    }
    return NULL;
}

static void help(Notice *notice, int worker) {
    unsigned state = atomic_load(&notice->state);
    if ((state & SEAT_MASK) &&
        atomic_compare_exchange_strong(&notice->state, &state, state + ONE_HELPER - 1)) {
        work_follow(&notice->job->is_dropped);
        work(notice->job, take_seat(notice->job, worker));
        work_follow(NULL);
        atomic_fetch_sub(&notice->state, ONE_HELPER);
    }
}

static Notice *await_notice(void) {
    double deadline = clock_seconds() + SPIN_SECONDS;
    Notice *notice = NULL;
    for (unsigned spins = 1; !(notice = open_notice()); spins++) {
        relax(spins);
        if (spins % SPINS_PER_YIELD == 0 && clock_seconds() > deadline) {
            // A caller posts and then counts sleepers; we count ourselves in and then look.
            pthread_mutex_lock(&pool.lock);
            atomic_fetch_add(&pool.sleepers, 1);
            if (!open_notice()) {
                pthread_cond_wait(&pool.wake, &pool.lock);
            }
            atomic_fetch_sub(&pool.sleepers, 1);
            pthread_mutex_unlock(&pool.lock);
            deadline = clock_seconds() + SPIN_SECONDS;
        }
    }
    return notice;
}

static void *worker_main(void *unused) {
    pthread_mutex_lock(&pool.lock);
    int worker = pool.started++;
    pthread_mutex_unlock(&pool.lock);
    for (;;) {
        help(await_notice(), worker);
    }
    return unused;
}

// The child of a fork has none of the parent's other threads, nor their jobs.
static void forget_workers(void) {
    for (int i = 0; i < BOARD_SIZE; i++) {
        atomic_store(&pool.board[i].state, 0);
        atomic_store(&pool.in_use[i], false);
    }
    atomic_store(&pool.workers, 0);
    atomic_store(&pool.sleepers, 0);
    pool.started = 0;
    pthread_mutex_init(&pool.lock, NULL);
    pthread_cond_init(&pool.wake, NULL);
}

__attribute__((constructor)) static void watch_for_forks(void) {
    pthread_atfork(NULL, NULL, forget_workers);
}

static void count_cores(void) {
    pool.cores = pool_usable_cores();
}

// If a thread cannot be started, the others do its share. Signals stay with the program's threads.
static void start_workers(int wanted) {
    sigset_t all;
    sigset_t before;
    sigfillset(&all);
    sigdelset(&all, SIGBUS); // a task may read a mapped file that has shrunk
    pthread_mutex_lock(&pool.lock);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    pthread_t thread;
    while (atomic_load(&pool.workers) < wanted &&
           pthread_create(&thread, NULL, worker_main, NULL) == 0) {
        pthread_detach(thread);
        atomic_fetch_add(&pool.workers, 1);
    }
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    pthread_mutex_unlock(&pool.lock);
}

// The place on the board, or -1 if it is full.
static int post(Job *job) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, count_cores);
    int place = 0;
    while (atomic_exchange(&pool.in_use[place], true)) {
        if (++place == BOARD_SIZE) {
            return -1;
        }
    }
    int used = atomic_load(&pool.notices_used);
    while (used <= place && !atomic_compare_exchange_weak(&pool.notices_used, &used, place + 1)) {
    }
    int helpers = job->seats - 1;
    pool.board[place].job = job;
    atomic_store(&pool.board[place].state, (unsigned)helpers);

    // Jobs that run side by side get workers of their own, while there are cores for them.
    int wanted = (int)max_i64(helpers, min_i64((int64_t)helpers * (place + 1), pool.cores - 1));
    if (atomic_load(&pool.workers) < wanted) {
        start_workers(wanted);
    }
    if (atomic_load(&pool.sleepers) > 0) {
        pthread_mutex_lock(&pool.lock);
        for (int i = 0; i < helpers; i++) {
            pthread_cond_signal(&pool.wake);
        }
        pthread_mutex_unlock(&pool.lock);
    }
    return place;
}

static void withdraw(Job *job, int place) {
    atomic_uint *state = &pool.board[place].state;
    atomic_fetch_and(state, ~(unsigned)SEAT_MASK);
    for (unsigned spins = 1; atomic_load(state) != 0; spins++) {
        relax(spins);
        if (spins % SPINS_PER_YIELD == 0 && work_is_abandoned()) {
            drop_tasks(job);
        }
    }
    atomic_store(&pool.in_use[place], false);
}

void pool_run(int threads, int64_t count, PoolTask *task, void *context) {
    int seats = (int)min_i64(min_i64(threads, POOL_MAX_THREADS), count);
    if (seats <= 1) {
        for (int64_t index = 0; index < count && (index == 0 || !work_is_abandoned()); index++) {
            task(context, index, 0);
        }
        return;
    }
    Job job;
    job.task = task;
    job.context = context;
    job.seats = seats;
    atomic_init(&job.is_dropped, false);
    for (int seat = 0; seat < seats; seat++) {
        atomic_init(&job.stretches[seat].next, count * seat / seats);
        atomic_init(&job.stretches[seat].seated, seat == 0);
        job.stretches[seat].end = count * (seat + 1) / seats;
    }
    int place = post(&job);
    work(&job, 0);
    if (place >= 0) {
        withdraw(&job, place);
    }
}
