#include "saving.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

typedef struct Staged {
    struct Staged *next;
    char *path;
    char *temporary;
} Staged;

// The signal handler walks this list, so an entry is complete while it is in it.
static _Atomic(Staged *) staged;

static void remove_staged_and_end(int number) {
    for (const Staged *file = staged; file; file = file->next) {
        unlink(file->temporary);
    }
    raise(number);
}

void saving_start(void) {
    static const int ENDING[] = {SIGHUP, SIGINT, SIGTERM};
    for (size_t i = 0; i < COUNT_OF(ENDING); i++) {
        struct sigaction action = {.sa_handler = remove_staged_and_end, .sa_flags = SA_RESETHAND};
        struct sigaction inherited;
        // nohup, and a shell's background jobs, rely on an ignored signal staying so.
        if (sigaction(ENDING[i], NULL, &inherited) == 0 && inherited.sa_handler != SIG_IGN) {
            sigaction(ENDING[i], &action, NULL);
        }
    }
    // A limit on file size is then an error like a full disk.
    signal(SIGXFSZ, SIG_IGN);
}

bool saving_make_folder(const char *path) {
    char *part = text_format("%s/", path);
    bool made = true;
    for (char *slash = strchr(part + 1, '/'); made && slash; slash = strchr(slash + 1, '/')) {
        *slash = '\0';
        made = mkdir(part, ACCESSPERMS) == 0 || errno == EEXIST ||
               FAIL("cannot make the folder %s: %s", part, strerror(errno));
        *slash = '/';
    }
    free(part);
    return made;
}

static bool write_all(int descriptor, Bytes bytes) {
    for (size_t done = 0; done < bytes.size;) {
        ssize_t written = write(descriptor, bytes.data + done, bytes.size - done);
        if (written < 0) {
            return false;
        }
        done += (size_t)written;
    }
    return true;
}

static bool fail_to_write(const char *path) {
    return FAIL("cannot write %s: %s", path, strerror(errno));
}

// Some file systems report a full disk only when the file is closed.
static bool close_written(int descriptor, bool written, const char *path) {
    if (!written) {
        fail_to_write(path);
    }
    bool closed = descriptor >= 0 && close(descriptor) == 0;
    return written && (closed || fail_to_write(path));
}

// The permissions that fopen would give a new file; mkstemp keeps its files private.
static mode_t default_permissions(void) {
    mode_t mask = umask(0);
    umask(mask);
    return DEFFILEMODE & ~mask;
}

bool saving_stage(const char *path, Bytes head, Bytes body) {
    // Renaming would find this only after it had replaced other files.
    struct stat status;
    if (lstat(path, &status) == 0 && S_ISDIR(status.st_mode)) {
        errno = EISDIR;
        return fail_to_write(path);
    }
    Staged *file = allocate(1, sizeof *file);
    *file = (Staged){staged, text_format("%s", path), text_format("%s.XXXXXX", path)};
    staged = file;
    int descriptor = mkstemp(file->temporary);
    if (descriptor < 0) {
        file->temporary[0] = '\0';
    }
    bool written = descriptor >= 0 && write_all(descriptor, head) && write_all(descriptor, body) &&
                   fchmod(descriptor, default_permissions()) == 0 && fsync(descriptor) == 0;
    return close_written(descriptor, written, path);
}

// A signal waits until all the files are in place.
bool saving_finish(bool complete) {
    sigset_t all;
    sigset_t before;
    sigfillset(&all);
    pthread_sigmask(SIG_BLOCK, &all, &before);
    while (staged) {
        Staged *file = staged;
        complete =
            complete && (rename(file->temporary, file->path) == 0 || fail_to_write(file->path));
        if (!complete) {
            unlink(file->temporary);
        }
        staged = file->next;
        free(file->path);
        free(file->temporary);
        free(file);
    }
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    return complete;
}

bool saving_write(const char *path, Bytes bytes) {
    struct stat status;
    if (stat(path, &status) == 0 && !S_ISREG(status.st_mode)) {
        int descriptor = open(path, O_WRONLY | O_CLOEXEC);
        return close_written(descriptor, descriptor >= 0 && write_all(descriptor, bytes), path);
    }
    char *real = realpath(path, NULL);
    bool written = saving_finish(saving_stage(real ? real : path, bytes, (Bytes){0}));
    free(real);
    return written;
}
