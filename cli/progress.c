#include "progress.h"

#include <pthread.h>
#include <signal.h>
#include <unistd.h>

#include "terminal.h"

#define QUIET_SECONDS 0.5
#define ERASE_LINE "\r\x1b[K"

enum { TICK_MICROSECONDS = 100000 };

static struct {
    pthread_mutex_t lock;
    bool started;
    bool enabled;
    double start;
    const char *stage; // NULL while hidden
    size_t done;
    size_t total;
    bool drawn;
} progress = {.lock = PTHREAD_MUTEX_INITIALIZER};

// Under the lock.
static void draw(void) {
    double elapsed = seconds_now() - progress.start;
    if (!progress.stage || elapsed < QUIET_SECONDS) {
        return;
    }
    if (progress.total > 0) {
        fprintf(stderr, ERASE_LINE "%s: %zu of %zu, %.0f s", progress.stage, progress.done,
                progress.total, elapsed);
    } else {
        fprintf(stderr, ERASE_LINE "%s: %.0f s", progress.stage, elapsed);
    }
    progress.drawn = true;
}

static void *tick(void *unused) {
    // Signals are for the main thread, which may have files to remove.
    sigset_t all;
    sigfillset(&all);
    pthread_sigmask(SIG_BLOCK, &all, NULL);
    for (;;) {
        usleep(TICK_MICROSECONDS);
        pthread_mutex_lock(&progress.lock);
        draw();
        pthread_mutex_unlock(&progress.lock);
    }
    return unused;
}

static void start(void) {
    progress.started = true;
    progress.start = seconds_now();
    pthread_t ticker;
    progress.enabled = terminal_is_live(stderr) && pthread_create(&ticker, NULL, tick, NULL) == 0 &&
                       pthread_detach(ticker) == 0;
}

void progress_show(const char *stage, size_t done, size_t total) {
    if (!progress.started) {
        start();
    }
    if (!progress.enabled) {
        return;
    }
    pthread_mutex_lock(&progress.lock);
    progress.stage = stage;
    progress.done = done;
    progress.total = total;
    if (!progress.drawn) {
        draw();
    }
    pthread_mutex_unlock(&progress.lock);
}

void progress_hide(void) {
    pthread_mutex_lock(&progress.lock);
    if (progress.drawn) {
        fputs(ERASE_LINE, stderr);
    }
    progress.stage = NULL;
    progress.drawn = false;
    pthread_mutex_unlock(&progress.lock);
}

void progress_make_way(void) {
    if (progress.enabled && terminal_is_live(stdout)) {
        progress_hide();
    }
}
