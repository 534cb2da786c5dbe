#include "cuda/driver.h"

#include <dlfcn.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

#include "base/lock.h"
#include "cuda/images.h"

// CUDA writes version 13.1 as 13010.
enum { VERSION_MAJOR = 1000, VERSION_MINOR = 10 };

Driver driver;

static Lock lock = LOCK_INITIALIZER;
static void *library; // never closed: other users of CUDA in the process share it
static atomic_bool inherited;

bool driver_is_ours(void) {
    return !atomic_load_explicit(&inherited, memory_order_relaxed);
}

bool driver_require_ours(Error *error) {
    return driver_is_ours() ||
           FAIL(error, TALLOW_ERROR_DEVICE,
                "CUDA was started before this process was forked, and cannot be used in the child; "
                "start workers with spawn, or first use CUDA after the fork");
}

static void note_fork(void) {
    atomic_store(&inherited, true);
}

static void watch_for_fork(void) {
    pthread_atfork(NULL, NULL, note_fork);
}

bool driver_check(CudaResult result, const char *action, Error *error) {
    if (result == DRIVER_SUCCESS) {
        return true;
    }
    const char *text = NULL;
    bool known = driver.error_text(result, &text) == DRIVER_SUCCESS && text;
    return FAIL(error, result == DRIVER_OUT_OF_MEMORY ? TALLOW_ERROR_MEMORY : TALLOW_ERROR_DEVICE,
                "cannot %s: %s (CUDA error %u)", action, known ? text : "unknown error", result);
}

static bool load(Error *error) {
#define DRIVER_SYMBOL(name, symbol, parameters) {#symbol, offsetof(Driver, name)},
    static const struct {
        const char *name;
        size_t offset;
    } symbols[] = {DRIVER_FUNCTIONS(DRIVER_SYMBOL)};
    void *opened = dlopen("libcuda.so.1", RTLD_NOW | RTLD_LOCAL);
    if (!opened) {
        return FAIL(error, TALLOW_ERROR_DEVICE,
                    "there is no NVIDIA driver (%s); install one, or start the container with "
                    "access to its GPUs",
                    dlerror());
    }
    for (int i = 0; i < COUNT_OF(symbols); i++) {
        void *function = dlsym(opened, symbols[i].name);
        if (!function) {
            dlclose(opened);
            return FAIL(error, TALLOW_ERROR_DEVICE,
                        "the NVIDIA driver is too old: it lacks %s; upgrade it to one for CUDA %d",
                        symbols[i].name, cuda_images_version() / VERSION_MAJOR);
        }
        memcpy((char *)&driver + symbols[i].offset, &function, sizeof function);
    }
    library = opened;
    return true;
}

static bool initialize(Error *error) {
    CudaResult result = driver.init(0);
    const char *visible = getenv("CUDA_VISIBLE_DEVICES");
    if (result == DRIVER_STUB_LIBRARY) {
        return FAIL(error, TALLOW_ERROR_DEVICE,
                    "libcuda.so.1 is the CUDA toolkit's stub and not a driver; take the toolkit's "
                    "stubs folder off the library path");
    }
    if (result == DRIVER_NO_DEVICE && visible) {
        return FAIL(error, TALLOW_ERROR_DEVICE,
                    "CUDA_VISIBLE_DEVICES is \"%s\", which shows no GPU; unset it or name one",
                    visible);
    }
    if (!driver_check(result, "start CUDA", error)) {
        // Only the driver knows if another library had started it in a parent process.
        error_append(
            error, "; %s",
            result == DRIVER_NOT_INITIALIZED
                ? "if this process was forked from one that used CUDA, start workers with spawn"
                : "check that nvidia-smi shows a GPU");
        return false;
    }
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, watch_for_fork);
    return true;
}

// Code from one major version of the toolkit runs on any driver for that major version or later.
static bool check_version(Error *error) {
    int version = 0;
    int needed = cuda_images_version() / VERSION_MAJOR;
    return driver_check(driver.version(&version), "read the driver's version", error) &&
           (version / VERSION_MAJOR >= needed ||
            FAIL(error, TALLOW_ERROR_DEVICE,
                 "the NVIDIA driver is too old: it is for CUDA %d.%d, and this build needs %d.0; "
                 "upgrade the driver, or build Tallow with an older toolkit",
                 version / VERSION_MAJOR, version % VERSION_MAJOR / VERSION_MINOR, needed));
}

bool driver_start(Error *error) {
    if (cuda_images_version() == 0) {
        return FAIL(
            error, TALLOW_ERROR_DEVICE,
            "this build of Tallow has no CUDA kernels; build it again with nvcc on the path");
    }
    if (!driver_require_ours(error)) {
        return false;
    }
    lock_acquire(&lock);
    bool loaded = library || load(error);
    lock_release(&lock);
    return loaded && initialize(error) && check_version(error);
}
