#include "session/devices.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#include "base/memory.h"
#include "base/pool.h"
#include "session/api.h"

static _Thread_local char default_device[DEVICE_NAME_CAPACITY];

static bool parse(const char *name, DeviceChoice *choice, Error *error) {
    enum { DECIMAL = 10 };
    static const char numbered[] = "cuda:";
    choice->ordinal = 0;
    choice->kind = strcmp(name, "auto") == 0  ? DEVICE_AUTO
                   : strcmp(name, "cpu") == 0 ? DEVICE_CPU
                                              : DEVICE_CUDA;
    if (choice->kind != DEVICE_CUDA || strcmp(name, "cuda") == 0) {
        return true;
    }
    if (strncmp(name, numbered, strlen(numbered)) == 0 && strlen(name) < DEVICE_NAME_CAPACITY &&
        isdigit((unsigned char)name[strlen(numbered)])) {
        char *end = NULL;
        choice->ordinal = (int)min_i64(strtoll(name + strlen(numbered), &end, DECIMAL), INT32_MAX);
        if (!*end) {
            return true;
        }
    }
    return FAIL(error, TALLOW_ERROR_ARGUMENT,
                "unknown device \"%s\"; expected auto, cpu, cuda or cuda:N", name);
}

bool device_choose(const char *name, DeviceChoice *choice, Error *error) {
    const char *variable = getenv("TALLOW_DEVICE");
    if (*name) {
        choice->origin = "as asked";
        return parse(name, choice, error);
    }
    if (*default_device) {
        choice->origin = "as this thread's default says";
        return parse(default_device, choice, error);
    }
    choice->origin = "as TALLOW_DEVICE says";
    if (!parse(variable && *variable ? variable : "auto", choice, error)) {
        error_prepend(error, "TALLOW_DEVICE: ");
        return false;
    }
    return true;
}

tallow_status tallow_set_default_device(const char *device) {
    DeviceChoice choice;
    if (device && !parse(device, &choice, api_error())) {
        return api_status(false);
    }
    // The name may be the one that tallow_default_device() gave.
    memmove(default_device, device ? device : "", device ? strlen(device) + 1 : 1);
    return TALLOW_OK;
}

const char *tallow_default_device(void) {
    return *default_device ? default_device : NULL;
}

// The driver lists the fastest first. On failure, the error is about the last one tried.
static bool find_usable_gpu(int *ordinal, Error *error) {
    int count = 0;
    GpuInfo info;
    if (!gpu_count(&count, error)) {
        return false;
    }
    for (*ordinal = 0; !gpu_describe(*ordinal, &info, error); (*ordinal)++) {
        if (*ordinal + 1 >= count) {
            return false;
        }
    }
    return true;
}

static bool fail_cuda(const DeviceChoice *choice, Error *error) {
    error_prepend(error, "cannot use cuda:%d: ", choice->ordinal);
    return false;
}

bool device_acquire_gpu(const char *name, Gpu **gpu, Error *error) {
    DeviceChoice choice;
    if (!device_choose(name ? name : "", &choice, error)) {
        return false;
    }
    if (choice.kind == DEVICE_CPU) {
        return FAIL(error, TALLOW_ERROR_DEVICE,
                    "the device is the CPU, %s; name a GPU, such as cuda:0", choice.origin);
    }
    return ((choice.kind == DEVICE_CUDA || find_usable_gpu(&choice.ordinal, error)) &&
            gpu_acquire(choice.ordinal, gpu, error)) ||
           fail_cuda(&choice, error);
}

bool device_acquire(const char *name, Gpu **gpu, Error *error) {
    DeviceChoice choice;
    Error ignored;
    *gpu = NULL;
    if (!device_choose(name ? name : "", &choice, error)) {
        return false;
    }
    if (choice.kind == DEVICE_AUTO) {
        device_acquire_gpu(name, gpu, &ignored);
    }
    return choice.kind != DEVICE_CUDA || device_acquire_gpu(name, gpu, error);
}

static bool open_cpu(CpuDevice *cpu, const tallow_options *options, Error *error) {
    const char *forced = strcmp(options->isa, "auto") == 0 ? getenv("TALLOW_ISA") : NULL;
    forced = forced && *forced ? forced : NULL;
    if (!cpu_open(cpu, forced ? forced : options->isa, options->threads, error)) {
        error_prepend(error, "%s", forced ? "TALLOW_ISA: " : "");
        return false;
    }
    return true;
}

static const char *describe_cpu(Arena *arena, const CpuDevice *cpu) {
    return text_format(arena, "the CPU, with %s kernels on %d thread%s", cpu_isa_name(cpu),
                       cpu->threads, cpu->threads == 1 ? "" : "s");
}

bool device_open(OpenDevice *open, Arena *arena, const tallow_options *options, Error *error) {
    DeviceChoice choice;
    if (!device_choose(options->device, &choice, error)) {
        return false;
    }
    if (choice.kind != DEVICE_CPU) {
        // What rules a GPU out for `auto` is no failure of the caller's.
        Error why;
        Error *cuda_error = choice.kind == DEVICE_CUDA ? error : &why;
        if ((choice.kind == DEVICE_CUDA || find_usable_gpu(&choice.ordinal, cuda_error)) &&
            cuda_open(&open->cuda, choice.ordinal, cuda_error)) {
            open->device = &open->cuda.device;
            open->device->precision = options->precision;
            open->device->host_threads = options->threads ? options->threads : pool_usable_cores();
            open->reason =
                text_format(arena, "%s, %s", gpu_info(open->cuda.gpu)->description,
                            choice.kind == DEVICE_CUDA ? choice.origin : "the first usable GPU");
            return true;
        }
        if (choice.kind == DEVICE_CUDA) {
            return fail_cuda(&choice, error);
        }
        choice.origin = text_format(arena, "since no GPU can be used: %s", why.message);
    }
    if (!open_cpu(&open->cpu, options, error)) {
        return false;
    }
    open->device = &open->cpu.device;
    open->device->precision = options->precision;
    open->device->rounds_weights = options->precision == PRECISION_FAST && open->cpu.fixed;
    open->reason = text_format(arena, "%s, %s", describe_cpu(arena, &open->cpu), choice.origin);
    return true;
}

struct tallow_devices {
    Arena arena;
    LIST(tallow_device_info) list;
};

static void add_device(tallow_devices *devices, const char *name, bool usable,
                       const char *description) {
    tallow_device_info info = {text_format(&devices->arena, "%s", name), usable,
                               text_format(&devices->arena, "%s", description)};
    LIST_PUSH(&devices->arena, &devices->list, info);
}

static bool list_devices(void *context, Error *error) {
    (void)error;
    tallow_devices *devices = context;
    const tallow_options options = options_or_defaults(NULL);
    CpuDevice cpu;
    Error why;
    bool usable = open_cpu(&cpu, &options, &why);
    add_device(devices, "cpu", usable, usable ? describe_cpu(&devices->arena, &cpu) : why.message);
    int count = 0;
    if (!gpu_count(&count, &why)) {
        add_device(devices, "cuda", false, why.message);
    }
    for (int ordinal = 0; ordinal < count; ordinal++) {
        GpuInfo info;
        usable = gpu_describe(ordinal, &info, &why);
        add_device(devices, text_format(&devices->arena, "cuda:%d", ordinal), usable,
                   usable ? info.description : why.message);
    }
    return true;
}

tallow_status tallow_list_devices(tallow_devices **devices) {
    if (!api_require(devices, "devices")) {
        return api_status(false);
    }
    *devices = memory_obtain(sizeof **devices, api_error());
    if (!*devices) {
        return api_status(false);
    }
    **devices = (tallow_devices){0};
    if (!arena_guard(list_devices, *devices, api_error())) {
        tallow_devices_release(*devices);
        *devices = NULL;
    }
    return api_status(*devices != NULL);
}

void tallow_devices_release(tallow_devices *devices) {
    if (devices) {
        arena_release(&devices->arena);
        memory_free(devices);
    }
}

size_t tallow_devices_count(const tallow_devices *devices) {
    return devices ? (size_t)devices->list.count : 0;
}

const tallow_device_info *tallow_devices_get(const tallow_devices *devices, size_t index) {
    return index < tallow_devices_count(devices) ? &devices->list.items[index] : NULL;
}
