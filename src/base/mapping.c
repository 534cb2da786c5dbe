#include "base/mapping.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/lock.h"

// No thread reads a mapping while it holds the lock, so the handler of a fault may take it.
static struct {
    Lock lock;
    Mapping *newest;
    bool is_handling;
    struct sigaction earlier;
} watched = {.lock = LOCK_INITIALIZER};

// ---- SIGBUS ----

static bool replace_with_zeros(const void *address) {
    lock_acquire(&watched.lock);
    Mapping *mapping = watched.newest;
    while (mapping && (uintptr_t)address - (uintptr_t)mapping->bytes >= mapping->size) {
        mapping = mapping->older;
    }
    bool replaced = mapping && mmap((void *)mapping->bytes, mapping->size, PROT_READ,
                                    MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0) != MAP_FAILED;
    if (replaced) {
        atomic_store(&mapping->is_lost, true);
    }
    lock_release(&watched.lock);
    return replaced;
}

static void pass_on(int number, siginfo_t *info, void *context) {
    const struct sigaction *earlier = &watched.earlier;
    bool is_fault = info->si_code > 0;
    if (earlier->sa_handler == SIG_IGN && !is_fault) {
        return;
    }
    if (earlier->sa_handler == SIG_DFL || earlier->sa_handler == SIG_IGN) {
        signal(number, SIG_DFL);
        raise(number);
    } else if (earlier->sa_flags & SA_SIGINFO) {
        earlier->sa_sigaction(number, info, context);
    } else {
        earlier->sa_handler(number);
    }
}

static void handle(int number, siginfo_t *info, void *context) {
    if (info->si_code != BUS_ADRERR || !replace_with_zeros(info->si_addr)) {
        pass_on(number, info, context);
    }
}

static void start_handling(void) {
    struct sigaction action = {.sa_sigaction = handle, .sa_flags = SA_SIGINFO | SA_ONSTACK};
    sigemptyset(&action.sa_mask);
    sigaction(SIGBUS, NULL, &watched.earlier);
    watched.is_handling = sigaction(SIGBUS, &action, NULL) == 0;
}

// A handler that was installed meanwhile stays. It may pass signals on to this one for good.
static void stop_handling(void) {
    struct sigaction current;
    if (sigaction(SIGBUS, NULL, &current) == 0 && current.sa_sigaction == handle) {
        watched.is_handling = sigaction(SIGBUS, &watched.earlier, NULL) != 0;
    }
}

// A fault on a thread that blocks the signal ends the process. Returns whether it was blocked.
static bool change_mask(int how) {
    sigset_t bus;
    sigset_t before;
    sigemptyset(&bus);
    sigaddset(&bus, SIGBUS);
    return pthread_sigmask(how, &bus, &before) == 0 && sigismember(&before, SIGBUS);
}

// ---- The list of mappings ----

static void watch(Mapping *mapping) {
    mapping->unblocked = change_mask(SIG_UNBLOCK);
    forks_postpone();
    lock_acquire(&watched.lock);
    mapping->older = watched.newest;
    if (mapping->older) {
        mapping->older->newer = mapping;
    }
    watched.newest = mapping;
    if (!watched.is_handling) {
        start_handling();
    }
    lock_release(&watched.lock);
    forks_permit();
}

static void stop_watching(const Mapping *mapping) {
    forks_postpone();
    lock_acquire(&watched.lock);
    *(mapping->newer ? &mapping->newer->older : &watched.newest) = mapping->older;
    if (mapping->older) {
        mapping->older->newer = mapping->newer;
    }
    if (!watched.newest) {
        stop_handling();
    }
    lock_release(&watched.lock);
    forks_permit();
    if (mapping->unblocked) {
        change_mask(SIG_BLOCK);
    }
}

// ---- Files ----

static int map_descriptor(Mapping *mapping, int descriptor) {
    if (fstat(descriptor, &mapping->status) != 0) {
        return errno;
    }
    if (!S_ISREG(mapping->status.st_mode)) {
        return S_ISDIR(mapping->status.st_mode) ? EISDIR : ENODEV;
    }
    size_t size = (size_t)mapping->status.st_size;
    if (size == 0) {
        return 0;
    }
    void *bytes = mmap(NULL, size, PROT_READ, MAP_PRIVATE, descriptor, 0);
    if (bytes == MAP_FAILED) {
        return errno;
    }
    mapping->bytes = bytes;
    mapping->size = size;
    watch(mapping);
    return 0;
}

int mapping_open(Mapping *mapping, const char *path) {
    *mapping = (Mapping){.path = path};
    // Without O_NONBLOCK, opening a pipe would wait for a writer.
    int descriptor = open(path, O_RDONLY | O_CLOEXEC | O_NOCTTY | O_NONBLOCK);
    if (descriptor < 0) {
        return errno;
    }
    int cause = map_descriptor(mapping, descriptor);
    close(descriptor);
    return cause;
}

// This goes by the path, since a model may have more files than a process may hold open.
bool mapping_has_changed(const Mapping *mapping) {
    const struct stat *then = &mapping->status;
    struct stat now;
    bool is_same_file = mapping->bytes && stat(mapping->path, &now) == 0 &&
                        now.st_dev == then->st_dev && now.st_ino == then->st_ino;
    return atomic_load(&mapping->is_lost) ||
           (is_same_file &&
            (now.st_size != then->st_size || now.st_mtim.tv_sec != then->st_mtim.tv_sec ||
             now.st_mtim.tv_nsec != then->st_mtim.tv_nsec));
}

void mapping_close(Mapping *mapping) {
    if (mapping->bytes) {
        stop_watching(mapping);
        munmap((void *)mapping->bytes, mapping->size);
        mapping->bytes = NULL;
    }
}
