#include "base/library.h"

#include <dlfcn.h>
#include <string.h>

#include "base/lock.h"

static Lock lock = LOCK_INITIALIZER;

static bool load(const Library *library, Error *error) {
    void *opened = dlopen(library->file, RTLD_NOW | RTLD_LOCAL);
    bool found = opened != NULL;
    for (int i = 0; found && i < library->function_count; i++) {
        void *address = dlsym(opened, library->functions[i].name);
        memcpy(library->functions[i].pointer, (const void *)&address, sizeof address);
        found = address != NULL;
    }
    return found ||
           FAIL(error, TALLOW_ERROR_UNSUPPORTED, "%s is not supported without %s; install it (%s)",
                library->purpose, library->file, dlerror());
}

bool library_open(Library *library, Error *error) {
    forks_postpone();
    lock_acquire(&lock);
    library->is_open = library->is_open || load(library, error);
    bool is_open = library->is_open;
    lock_release(&lock);
    forks_permit();
    return is_open;
}

bool library_fail_unbuilt(const char *name, const char *purpose, Error *error) {
    return FAIL(error, TALLOW_ERROR_UNSUPPORTED,
                "%s is not supported in this build; install the headers of %s and build again",
                purpose, name);
}
