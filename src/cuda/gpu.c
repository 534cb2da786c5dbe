#include "cuda/gpu.h"

#include <pthread.h>
#include <stdio.h>

enum { OLDEST_CAPABILITY = 75, DECIMAL = 10, MEBIBYTE = 1 << 20, SPARE_COUNT = 128 };

// What may sit unused in the list of spares.
static const size_t SPARE_BYTES = (size_t)512 * MEBIBYTE;

typedef struct Spare {
    void *memory;
    size_t size;
} Spare;

// All but the counts and spares is constant while there is a reference.
struct Gpu {
    int references;
    GpuInfo info;
    CudaContext context;
    Spare spares[SPARE_COUNT]; // oldest first
    int spare_count;
    size_t spare_bytes;
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static Gpu gpus[MAX_GPUS];

bool gpu_count(int *count, Error *error) {
    if (!driver_start(error) || !driver_check(driver.device_count(count), "count GPUs", error)) {
        return false;
    }
    *count = (int)min_i64(*count, MAX_GPUS);
    return true;
}

bool gpu_describe(int ordinal, GpuInfo *info, Error *error) {
    int count = 0;
    if (!gpu_count(&count, error)) {
        return false;
    }
    if (ordinal >= count) {
        return FAIL(error, TALLOW_ERROR_DEVICE,
                    "there is no GPU number %d: this process sees %d; `tallow devices` lists them",
                    ordinal, count);
    }
    char model[GPU_TEXT_CAPACITY] = "";
    int major = 0;
    int minor = 0;
    size_t memory = 0;
    CudaResult result = driver.device(&info->handle, ordinal);
    result = result ? result : driver.device_name(model, sizeof model, info->handle);
    result = result ? result : driver.device_memory(&memory, info->handle);
    result = result ? result : driver.device_attribute(&major, DRIVER_MAJOR, info->handle);
    result = result ? result : driver.device_attribute(&minor, DRIVER_MINOR, info->handle);
    if (!driver_check(result, "query the GPU", error)) {
        return false;
    }
    int capability = major * DECIMAL + minor;
    (void)snprintf(info->name, sizeof info->name, "cuda:%d", ordinal);
    (void)snprintf(info->description, sizeof info->description,
                   "%s (compute capability %d.%d, %zu MiB)", model, major, minor,
                   memory / MEBIBYTE);
    return capability >= OLDEST_CAPABILITY ||
           FAIL(error, TALLOW_ERROR_DEVICE, "%s is too old; use one of capability %d.%d or later",
                info->description, OLDEST_CAPABILITY / DECIMAL, OLDEST_CAPABILITY % DECIMAL);
}

bool gpu_acquire(int ordinal, Gpu **gpu, Error *error) {
    GpuInfo info;
    if (!gpu_describe(ordinal, &info, error)) {
        return false;
    }
    Gpu *wanted = &gpus[ordinal];
    bool done = true;
    pthread_mutex_lock(&lock);
    if (wanted->references == 0) {
        wanted->info = info;
        done = driver_check(driver.retain_context(&wanted->context, info.handle), "open the GPU",
                            error);
    }
    wanted->references += done;
    pthread_mutex_unlock(&lock);
    *gpu = done ? wanted : NULL;
    return done;
}

Gpu *gpu_retain(Gpu *gpu) {
    pthread_mutex_lock(&lock);
    gpu->references++;
    pthread_mutex_unlock(&lock);
    return gpu;
}

// These two need the lock.

static void *take_spare(Gpu *gpu, int index) {
    void *memory = gpu->spares[index].memory;
    gpu->spare_bytes -= gpu->spares[index].size;
    gpu->spare_count--;
    for (int i = index; i < gpu->spare_count; i++) {
        gpu->spares[i] = gpu->spares[i + 1];
    }
    return memory;
}

static void free_spares(Gpu *gpu) {
    while (gpu->spare_count > 0) {
        gpu_free(gpu, take_spare(gpu, gpu->spare_count - 1));
    }
}

void gpu_release(Gpu *gpu) {
    if (!gpu || !driver_is_ours()) {
        return;
    }
    pthread_mutex_lock(&lock);
    if (--gpu->references == 0) {
        free_spares(gpu);
        driver.release_context(gpu->info.handle);
    }
    pthread_mutex_unlock(&lock);
}

const GpuInfo *gpu_info(const Gpu *gpu) {
    return &gpu->info;
}

int gpu_ordinal(const Gpu *gpu) {
    return (int)(gpu - gpus);
}

bool gpu_enter(const Gpu *gpu, Error *error) {
    return driver_require_ours(error) &&
           driver_check(driver.push_context(gpu->context), "use the GPU", error);
}

void gpu_leave(void) {
    CudaContext context = NULL;
    driver.pop_context(&context);
}

void gpu_destroy(const Gpu *gpu, void (*destroy)(void *object), void *object) {
    if (!object || !driver_is_ours()) {
        return;
    }
    // No caller could do anything about a failure, so a passing one gets a second try. During a run
    // the context is current already, so even a lasting one need not leak.
    Error ignored;
    bool entered = gpu_enter(gpu, &ignored);
    entered = entered || gpu_enter(gpu, &ignored);
    destroy(object);
    if (entered) {
        gpu_leave();
    }
}

// The driver refuses a size of 0.
static size_t real_size(size_t size) {
    return size ? size : 1;
}

void *gpu_allocate(Gpu *gpu, size_t size, Error *error) {
    if (!gpu_enter(gpu, error)) {
        return NULL;
    }
    pthread_mutex_lock(&lock);
    CudaAddress address = 0;
    for (int i = gpu->spare_count - 1; i >= 0 && !address; i--) {
        address = gpu->spares[i].size == size ? cuda_address(take_spare(gpu, i)) : 0;
    }
    CudaResult result = address ? DRIVER_SUCCESS : driver.allocate(&address, real_size(size));
    if (result == DRIVER_OUT_OF_MEMORY && gpu->spare_count > 0) {
        free_spares(gpu);
        result = driver.allocate(&address, real_size(size));
    }
    pthread_mutex_unlock(&lock);
    gpu_leave();
    if (result == DRIVER_OUT_OF_MEMORY) {
        error_set(error, TALLOW_ERROR_MEMORY,
                  "out of GPU memory: cannot allocate %zu bytes on %s; use smaller inputs, free "
                  "memory that other programs hold, or use the CPU",
                  size, gpu->info.name);
        return NULL;
    }
    return driver_check(result, "allocate GPU memory", error) ? cuda_pointer(address) : NULL;
}

static void free_memory(void *memory) {
    driver.free(cuda_address(memory));
}

void gpu_free(Gpu *gpu, void *memory) {
    gpu_destroy(gpu, free_memory, memory);
}

void gpu_recycle(Gpu *gpu, void *memory, size_t size) {
    if (size > SPARE_BYTES || !driver_is_ours()) {
        gpu_free(gpu, memory);
        return;
    }
    pthread_mutex_lock(&lock);
    while (gpu->spare_count == SPARE_COUNT || gpu->spare_bytes + size > SPARE_BYTES) {
        gpu_free(gpu, take_spare(gpu, 0));
    }
    gpu->spares[gpu->spare_count++] = (Spare){memory, size};
    gpu->spare_bytes += size;
    pthread_mutex_unlock(&lock);
}

static bool check_address(const Gpu *gpu, CudaAddress address, const char *role, Error *error) {
    unsigned kind = 0;
    int ordinal = 0;
    CudaResult result = driver.pointer_attribute(&kind, DRIVER_POINTER_KIND, address);
    if (result == DRIVER_INVALID_VALUE || (!result && kind != DRIVER_DEVICE_MEMORY)) {
        return FAIL(error, TALLOW_ERROR_ARGUMENT, "the data's %s, at %#llx, is not in GPU memory",
                    role, address);
    }
    result = result ? result : driver.pointer_attribute(&ordinal, DRIVER_POINTER_ORDINAL, address);
    return driver_check(result, "look up a GPU address", error) &&
           (ordinal == gpu_ordinal(gpu) ||
            FAIL(error, TALLOW_ERROR_ARGUMENT, "the data's %s is on cuda:%d, not on %s", role,
                 ordinal, gpu->info.name));
}

bool gpu_check_memory(const Gpu *gpu, const void *memory, size_t size, Error *error) {
    if (!gpu_enter(gpu, error)) {
        return false;
    }
    CudaAddress start = cuda_address(memory);
    bool valid = size == 0 || (check_address(gpu, start, "start", error) &&
                               check_address(gpu, start + size - 1, "end", error));
    gpu_leave();
    return valid;
}

bool gpu_wait(const Gpu *gpu, Error *error) {
    if (!gpu_enter(gpu, error)) {
        return false;
    }
    CudaResult result = driver.synchronize(NULL);
    gpu_leave();
    return driver_check(result, "wait for the GPU", error);
}

bool gpu_upload(const Gpu *gpu, void *to, const void *from, size_t size, Error *error) {
    if (!gpu_enter(gpu, error)) {
        return false;
    }
    // From ordinary memory, the copy may return before it has arrived.
    CudaResult result = size ? driver.upload_now(cuda_address(to), from, size) : DRIVER_SUCCESS;
    result = result ? result : driver.synchronize(NULL);
    gpu_leave();
    return driver_check(result, "copy to the GPU", error);
}

bool gpu_download(const Gpu *gpu, void *to, const void *from, size_t size, Error *error) {
    if (!gpu_enter(gpu, error)) {
        return false;
    }
    CudaResult result = size ? driver.download_now(to, cuda_address(from), size) : DRIVER_SUCCESS;
    gpu_leave();
    return driver_check(result, "copy from the GPU", error);
}

bool gpu_copy(const Gpu *gpu, void *to, const void *from, size_t size, Error *error) {
    if (!gpu_enter(gpu, error)) {
        return false;
    }
    CudaResult result =
        size ? driver.copy(cuda_address(to), cuda_address(from), size, NULL) : DRIVER_SUCCESS;
    result = result ? result : driver.synchronize(NULL);
    gpu_leave();
    return driver_check(result, "copy on the GPU", error);
}
