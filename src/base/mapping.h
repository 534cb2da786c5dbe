// Files mapped for reading, which another program may change or truncate meanwhile.
//
// Touching a page past a file's new end raises SIGBUS. So while any file is mapped, the library
// handles that signal: it puts zeros in the mapping's place, and the reader goes on until it asks
// whether the file has changed. Any other SIGBUS goes where it went before.
#pragma once

#include <stdatomic.h>
#include <sys/stat.h>

#include "base/common.h"

// All zeros is an empty file. It must not move while it is open.
typedef struct Mapping {
    const void *bytes; // NULL if the file is empty
    size_t size;
    const char *path;
    struct stat status;  // when it was opened
    atomic_bool is_lost; // its bytes have become zeros
    bool unblocked;      // the thread had blocked SIGBUS, until it opened this mapping
    struct Mapping *older;
    struct Mapping *newer;
} Mapping;

// Maps a regular file, and never waits for one of another kind. Returns 0 or a value of errno:
// EISDIR for a folder, and ENODEV for a pipe or a device. `path` must outlive the mapping.
int mapping_open(Mapping *mapping, const char *path);

// Whether what was read may be a mixture of two versions of the file, or zeros. A file that was
// only removed, or replaced by a rename, has not changed.
bool mapping_has_changed(const Mapping *mapping);

// On the thread that opened it. Harmless after a failure to open, and when repeated.
void mapping_close(Mapping *mapping);
