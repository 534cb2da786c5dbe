#include "support/compare.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "cpu/cpu.h"
#include "plan/block.h"
#include "plan/frame.h"
#include "ref/ref.h"
#include "support/fences.h"
#include "support/launches.h"
#include "support/testing.h"

enum { GUARD_BYTES = 256, GUARD_PATTERN = 0xcd, EXTRA_COLUMNS = 3, INTEGER_LIMIT = 8 };

struct Trial {
    Arena arena;
    BlobStore blobs;
    Ir *ir;
    uint64_t seed;
    LIST(Array) inputs;
    LIST(Value) outputs;
    TrialBuilder *build;
    const void *settings;
    Expected expected;
    double tolerance;
    Precision precision;
};

// One device's run.
typedef struct Outcome {
    Trial *trial;
    const Device *device;
    Queue *queue;
    Array *outputs;
    char **placed; // where the device has each, with its guards
    LIST(Block) blocks;
    bool used_kernel;
} Outcome;

void fill_with_noise(DType dtype, void *data, int64_t count, uint64_t seed) {
    for (int64_t i = 0; i < count; i++) {
        const uint64_t key[] = {seed, (uint64_t)i};
        double unit = (double)(uint32_t)hash_bytes(key, sizeof key) / (UINT32_MAX + 1.0);
        int limit = dtype == TALLOW_BOOL ? 2 : INTEGER_LIMIT;
        dtype_set_double(dtype, data, i,
                         dtype_is_float(dtype) ? 2 * unit - 1 : floor(unit * limit));
    }
}

static Array noise(Trial *trial, DType dtype, int rank, const int64_t *sizes) {
    Array array = array_dense(dtype, rank, sizes, NULL);
    array.data = arena_allocate(&trial->arena, (size_t)array_count(&array), dtype_size(dtype));
    fill_with_noise(dtype, array.data, array_count(&array), ++trial->seed);
    return array;
}

Value trial_input(Trial *trial, DType dtype, int rank, const int64_t *sizes) {
    Array array = noise(trial, dtype, rank, sizes);
    LIST_PUSH(&trial->arena, &trial->inputs, array);
    Shape shape = {0};
    for (int axis = 0; axis < rank; axis++) {
        ir_append_size(trial->ir, &shape, ir_int(trial->ir, sizes[axis]));
    }
    return ir_input(trial->ir, dtype, &shape, NULL);
}

Value trial_strided_input(Trial *trial, int rank, const int64_t *sizes) {
    int64_t wider[MAX_RANK];
    memcpy(wider, sizes, (size_t)rank * sizeof *sizes);
    wider[rank - 1] += EXTRA_COLUMNS;
    Value whole = trial_input(trial, TALLOW_FLOAT32, rank, wider);
    return ir_narrow(trial->ir, whole, -1, ir_int(trial->ir, 1),
                     ir_int(trial->ir, sizes[rank - 1]));
}

Value trial_weights(Trial *trial, int rank, const int64_t *sizes) {
    Array array = noise(trial, TALLOW_FLOAT32, rank, sizes);
    return ir_constant(trial->ir, TALLOW_FLOAT32, rank, sizes, array.data);
}

void *trial_data(Trial *trial, Value input) {
    assert_int_equal(input->node->primitive, PRIMITIVE_INPUT);
    return trial->inputs.items[input->node->attributes.input].data;
}

void trial_output(Trial *trial, Value x) {
    if (is_poison(x)) {
        fail_msg("the graph cannot be built: %s", trial->ir->fault);
    }
    LIST_PUSH(&trial->arena, &trial->outputs, x);
}

void trial_strided_output(Trial *trial, Value x) {
    int64_t sizes[MAX_RANK] = {0};
    for (int axis = 0; axis < x->shape.rank; axis++) {
        assert_true(sym_is_constant(x->shape.sizes[axis], &sizes[axis]));
        sizes[axis] = axis == x->shape.rank - 1 ? EXTRA_COLUMNS : sizes[axis];
    }
    Value neighbour = trial_input(trial, x->dtype, x->shape.rank, sizes);
    const Value parts[] = {neighbour, x};
    trial_output(trial, ir_concat(trial->ir, parts, COUNT_OF(parts), -1));
}

static Array with_guards(const Array *array) {
    const int64_t size = (int64_t)array_bytes(array) + 2 * (int64_t)GUARD_BYTES;
    return array_dense(TALLOW_UINT8, 1, &size, (char *)array->data - GUARD_BYTES);
}

// Where the device finds a host array's elements.
static char *place(Outcome *outcome, const Array *array) {
    if (!outcome->queue) {
        return array->data;
    }
    Block block = {0};
    Error error;
    assert_true(block_reserve(&block, outcome->device, array_bytes(array), &error));
    assert_true(
        queue_copy(outcome->queue, UPLOAD, block.memory, array->data, array_bytes(array), &error));
    LIST_PUSH(&outcome->trial->arena, &outcome->blocks, block);
    return block.memory;
}

static bool allocate_guarded(void *context, int index, Array *output, Error *error) {
    (void)error;
    Outcome *outcome = context;
    size_t size = array_bytes(output) + 2 * (size_t)GUARD_BYTES;
    char *block = memset(arena_allocate(&outcome->trial->arena, 1, size), GUARD_PATTERN, size);
    output->data = block + GUARD_BYTES;
    outcome->outputs[index] = *output;
    Array guarded = with_guards(output);
    outcome->placed[index] = place(outcome, &guarded);
    output->data = outcome->placed[index] + GUARD_BYTES;
    return true;
}

static void note_kernel(void *context, const Launch *launch, const StepCost *cost) {
    (void)cost;
    Outcome *outcome = context;
    const char *kernel = outcome->trial->expected.cpu;
    outcome->used_kernel |= !kernel || strncmp(launch->name, kernel, strlen(kernel)) == 0;
}

static void fetch_outputs(Outcome *outcome, int count) {
    Error error;
    for (int i = 0; i < count; i++) {
        Array guarded = with_guards(&outcome->outputs[i]);
        assert_true(queue_copy(outcome->queue, DOWNLOAD, guarded.data, outcome->placed[i],
                               array_bytes(&guarded), &error));
    }
    assert_true(queue_wait(outcome->queue, &error));
    outcome->device->queues->end(outcome->queue);
    outcome->device->queues->close(outcome->queue);
    for (int i = 0; i < outcome->blocks.count; i++) {
        block_release(&outcome->blocks.items[i], outcome->device);
    }
}

static Outcome run_on(Trial *trial, const Graph *graph, Device *device, FenceSide side) {
    Arena *arena = &trial->arena;
    Outcome outcome = {.trial = trial,
                       .device = device,
                       .outputs = NEW_ARRAY(arena, Array, graph->outputs.count),
                       .placed = NEW_ARRAY(arena, char *, graph->outputs.count),
                       .used_kernel = !trial->expected.cpu};
    device->precision = trial->precision;
    Frame *frame = frame_create(arena, plan_compile(trial->ir, graph, device, &(Carries){0}));
    Error error;
    if (device->queues) {
        outcome.queue = device->queues->open(device, &error);
        assert_true(outcome.queue && device->queues->begin(outcome.queue, false, &error));
    }
    Array *inputs =
        arena_copy(arena, trial->inputs.items, (size_t)trial->inputs.count * sizeof(Array));
    Fences fences = {0};
    for (int i = 0; i < trial->inputs.count; i++) {
        inputs[i].data = fence_in(&fences, inputs[i].data, array_bytes(&inputs[i]), side);
        inputs[i].data = place(&outcome, &inputs[i]);
    }
    Run run = {.values = NEW_ARRAY(arena, int64_t, sym_table_count(trial->ir->syms)),
               .queue = outcome.queue,
               .timed = true};
    if (!frame_run(frame, &run, inputs, (OutputAllocator){allocate_guarded, &outcome}, &error)) {
        fail_msg("%s", error.message);
    }
    if (outcome.queue) {
        fetch_outputs(&outcome, graph->outputs.count);
    }
    frame_visit_costs(frame, note_kernel, &outcome);
    frame_release(frame);
    fences_release(&fences);
    return outcome;
}

static void check_output(const Array *got, const Array *want, double tolerance, const char *where) {
    const unsigned char *bytes = got->data;
    for (size_t i = 0; i < GUARD_BYTES; i++) {
        assert_int_equal(*(bytes - 1 - i), GUARD_PATTERN);
        assert_int_equal(bytes[array_bytes(got) + i], GUARD_PATTERN);
    }
    if (!dtype_is_float(want->dtype)) {
        assert_memory_equal(got->data, want->data, array_bytes(want));
        return;
    }
    int64_t count = array_count(want);
    double largest = 0;
    for (int64_t i = 0; i < count; i++) {
        double wanted = dtype_get_double(want->dtype, want->data, i);
        largest = isfinite(wanted) ? fmax(largest, fabs(wanted)) : largest;
    }
    for (int64_t i = 0; i < count; i++) {
        double wanted = dtype_get_double(want->dtype, want->data, i);
        double value = dtype_get_double(got->dtype, got->data, i);
        bool same = value == wanted || (isnan(value) && isnan(wanted));
        if (!same && !(fabs(value - wanted) <= tolerance * largest)) {
            fail_msg("%s: element %lld is %.9g, not %.9g", where, (long long)i, value, wanted);
        }
    }
}

static void check_outputs(const Outcome *got, const Outcome *want, const char *where) {
    for (int i = 0; i < got->trial->outputs.count; i++) {
        check_output(&got->outputs[i], &want->outputs[i], got->trial->tolerance, where);
    }
}

bool is_testing_cuda(void) {
    return getenv("TALLOW_TEST_CUDA");
}

static void compare_on_cuda(Trial *trial, const Graph *graph, const Outcome *want,
                            const char *where) {
    CudaDevice cuda;
    Error error;
    if (!cuda_open(&cuda, 0, &error)) {
        fail_msg("%s", error.message);
    }
    launches_watch(&cuda);
    Outcome got = run_on(trial, graph, &cuda.device, FENCE_AFTER);
    cuda_close(&cuda);
    check_outputs(&got, want, where);
    if (trial->expected.cuda && !launches_include(trial->expected.cuda)) {
        fail_msg("%s: \"%s\" was not launched", where, trial->expected.cuda);
    }
}

static bool compare_guarded(void *context, Error *error) {
    static const char *const isas[] = {"avx512", "avx2", "neon", "portable"};
    static const int thread_counts[] = {1, 3};
    Trial *trial = context;
    trial->ir = ir_create(&trial->arena, &trial->blobs, (IrSettings){.evaluate = ref_evaluate});
    ir_begin_graph(trial->ir);
    trial->build(trial, trial->ir, trial->settings);
    const Graph *graph = ir_end_graph(trial->ir, trial->outputs.items, trial->outputs.count);
    assert_true(graph->outputs.count > 0);
    Text text = {.arena = &trial->arena};
    graph_print(&text, graph);

    CpuDevice cpu;
    assert_true(cpu_open(&cpu, "reference", 1, error));
    Outcome want = run_on(trial, graph, &cpu.device, FENCE_AFTER);
    if (is_testing_cuda()) {
        compare_on_cuda(trial, graph, &want, text_string(&text));
        return true;
    }
    for (int i = 0; i < COUNT_OF(isas) * COUNT_OF(thread_counts); i++) {
        const char *isa = isas[i / COUNT_OF(thread_counts)];
        if (!cpu_open(&cpu, isa, thread_counts[i % COUNT_OF(thread_counts)], error)) {
            continue; // this processor lacks it
        }
        cpu_choose_dots(&cpu, cpu.threads > 1); // so that both ways are tested
        const char *where =
            text_format(&trial->arena, "%s\n%s, %d threads", text_string(&text), isa, cpu.threads);
        Outcome got =
            run_on(trial, graph, &cpu.device, cpu.threads > 1 ? FENCE_AFTER : FENCE_BEFORE);
        if (!got.used_kernel && (trial->precision == PRECISION_F32 || cpu.fixed)) {
            fail_msg("%s: no step ran on \"%s\"", where, trial->expected.cpu);
        }
        check_outputs(&got, &want, where);
    }
    return true;
}

void compare_kernels_at(Precision precision, TrialBuilder *build, const void *settings,
                        Expected expected, double tolerance) {
    Trial trial = {.build = build,
                   .settings = settings,
                   .expected = expected,
                   .tolerance = tolerance,
                   .precision = precision};
    Error error;
    assert_true(arena_guard(compare_guarded, &trial, &error));
    blob_store_release(&trial.blobs);
    arena_release(&trial.arena);
}

void compare_kernels(TrialBuilder *build, const void *settings, Expected expected,
                     double tolerance) {
    compare_kernels_at(PRECISION_F32, build, settings, expected, tolerance);
}
