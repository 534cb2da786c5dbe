// Chooses an instruction set, and a kernel for each node.
#include <string.h>

#include "base/memory.h"
#include "cpu/tuned.h"
#include "ir/layout.h"
#include "kernels/fixed/fixed.h"
#include "ref/ref.h"

// The first that supports a node runs it.
static const TunedKernel *const TUNED[] = {
    &cpu_conv,           &cpu_matmul,        &cpu_attention, &cpu_copy,         &cpu_gather,
    &cpu_byte_table,     &cpu_map,           &cpu_norm,      &cpu_pad,          &cpu_pool,
    &cpu_recurrent,      &cpu_reduce,        &cpu_resample,  &cpu_softmax,      &cpu_integer_conv,
    &cpu_integer_matmul, &cpu_narrow_matmul, &cpu_byte_pool, &cpu_plain_matmul,
};

// What a thread must have to do for waking it, and moving its data between caches, to pay.
static const double CYCLES_PER_THREAD = 8000;

static bool run_reference(const Launch *launch, Error *error) {
    return ref_run(&launch->call, launch->scratch, error);
}

void cpu_bind_reference(Launch *launch) {
    launch->name = "reference";
    launch->run = run_reference;
    launch->seat_size = 0;
    launch->scratch_size = ref_scratch_size(&launch->call);
}

static const Kernel REFERENCE = {.bind = cpu_bind_reference};

int cpu_threads_for(const CpuDevice *cpu, double cycles) {
    double threads = cycles / CYCLES_PER_THREAD;
    return threads >= cpu->threads ? cpu->threads : (int)max_i64((int64_t)threads, 1);
}

bool cpu_repeats_vastly(const Array *x) {
    enum { LONGEST_READ = 1 << 28 };
    Extent extent;
    int64_t count = array_count(x);
    return count > LONGEST_READ && array_extent(x, &extent) && count > extent.end - extent.low;
}

int64_t cpu_fewest_tasks(double cycles) {
    enum { LONGEST_TASK = 50000000, MOST_TASKS = 1 << 22 };
    double tasks = cycles / LONGEST_TASK;
    return tasks >= MOST_TASKS ? MOST_TASKS : (int64_t)tasks + 1;
}

bool cpu_is_float32(const Node *node) {
    return node->inputs[0]->dtype == TALLOW_FLOAT32 && node->outputs[0].dtype == TALLOW_FLOAT32;
}

static const TunedKernel *find_tuned(const CpuDevice *cpu, const Node *node) {
    for (int i = 0; cpu->kernels && i < COUNT_OF(TUNED); i++) {
        const TunedKernel *tuned = TUNED[i];
        if (tuned->primitive == node->primitive && (!tuned->supports || tuned->supports(node))) {
            return tuned;
        }
    }
    return NULL;
}

static bool accepts(const Device *device, const Node *node, int index, const Operand *operand) {
    const TunedKernel *tuned = find_tuned((const CpuDevice *)device, node);
    return !tuned || !tuned->accepts || tuned->accepts(node, index, operand);
}

static void select_kernel(Device *device, Arena *arena, Step *step) {
    const CpuDevice *cpu = (const CpuDevice *)device;
    const TunedKernel *tuned = find_tuned(cpu, step->node);
    step->kernel = tuned ? &tuned->kernel : &REFERENCE;
    if (tuned && tuned->prepare) {
        tuned->prepare(cpu, arena, step);
    }
}

static const void *constant(Device *device, Blob *blob) {
    (void)device;
    return blob_keep(blob);
}

static void *allocate(const Device *device, size_t size, Error *error) {
    (void)device;
    return memory_obtain(size, error);
}

static void release(const Device *device, void *memory) {
    (void)device;
    memory_free(memory);
}

bool cpu_check_isa(const char *isa, Error *error) {
    static const char *const names[] = {"auto", "avx512", "avx2", "neon", "portable", "reference"};
    for (int i = 0; i < COUNT_OF(names); i++) {
        if (strcmp(isa, names[i]) == 0) {
            return true;
        }
    }
    error_set(error, TALLOW_ERROR_ARGUMENT, "unknown instruction set \"%s\"; expected one of", isa);
    for (int i = 0; i < COUNT_OF(names); i++) {
        error_append(error, "%s %s", i ? "," : "", names[i]);
    }
    return false;
}

// The tables that this processor can run, best first. Returns how many.
static int usable_kernels(const Kernels **tables) {
    int count = 0;
#ifdef __x86_64__
    bool avx2 = __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma");
    if (avx2 && __builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512dq") &&
        __builtin_cpu_supports("avx512bw") && __builtin_cpu_supports("avx512vl")) {
        tables[count++] = &kernels_avx512;
    }
    if (avx2) {
        tables[count++] = &kernels_avx2;
    }
#elif defined(__aarch64__)
    tables[count++] = &kernels_neon;
#endif
    tables[count++] = &kernels_portable;
    return count;
}

// Those of Zen 1 and 2 cannot be fed fast enough.
static bool has_separate_adders(const Kernels *kernels) {
#ifdef __x86_64__
    return kernels != &kernels_portable && __builtin_cpu_is("amd") &&
           !__builtin_cpu_is("amdfam15h") && !__builtin_cpu_is("amdfam17h");
#else
    (void)kernels;
    return false;
#endif
}

static const FixedKernels *fixed_kernels_for(const Kernels *kernels) {
#ifdef __x86_64__
    if (kernels == &kernels_avx512 && __builtin_cpu_supports("avx512vnni")) {
        return &fixed_kernels_avx512;
    }
    return kernels == &kernels_avx2 ? &fixed_kernels_avx2 : NULL;
#else
    (void)kernels;
    return NULL;
#endif
}

bool cpu_open(CpuDevice *cpu, const char *isa, int threads, Error *error) {
    *cpu = (CpuDevice){.device = {.name = "cpu",
                                  .accepts = accepts,
                                  .select = select_kernel,
                                  .constant = constant,
                                  .allocate = allocate,
                                  .release = release},
                       .threads = threads ? threads : pool_usable_cores()};
    cpu->device.seat_count = cpu->threads;
    cpu->device.host_threads = cpu->threads;
    if (!cpu_check_isa(isa, error)) {
        return false;
    }
    if (strcmp(isa, "reference") == 0) {
        return true;
    }
    const Kernels *tables[3];
    int count = usable_kernels(tables);
    for (int i = 0; i < count; i++) {
        if (strcmp(isa, "auto") == 0 || strcmp(isa, tables[i]->name) == 0) {
            cpu->kernels = tables[i];
            // Asked for by name, AVX2 stands for the processors that have no more.
            cpu_choose_dots(cpu, strcmp(isa, "avx2") != 0);
            cpu->fixed = fixed_kernels_for(tables[i]);
            cpu->adds_beside_products = has_separate_adders(tables[i]);
            return true;
        }
    }
    return FAIL(error, TALLOW_ERROR_DEVICE, "this processor lacks %s; the best that it has is %s",
                isa, tables[0]->name);
}

const char *cpu_isa_name(const CpuDevice *cpu) {
    return cpu->kernels ? cpu->kernels->name : "reference";
}
