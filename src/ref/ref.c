#include "ref/ref.h"

#include "base/memory.h"
#include "ir/random.h"
#include "ref/map.h"
#include "ref/number.h"
#include "ref/primitives.h"

static bool ref_dims(const RefJob *job) {
    const Array *y = &job->call->outputs[0];
    for (int64_t i = 0, count = array_count(y); i < count; i++) {
        dtype_set_int(y->dtype, y->data, element_offset(y, i), job->call->params[i]);
    }
    return true;
}

static bool ref_iota(const RefJob *job) {
    const Array *y = &job->call->outputs[0];
    for (int64_t i = 0; i < y->sizes[0]; i++) {
        ((int64_t *)y->data)[i * y->strides[0]] = i;
    }
    return true;
}

static bool ref_random(const RefJob *job) {
    const Call *call = job->call;
    const Array *y = &call->outputs[0];
    uint64_t seed = call->node->attributes.random.seed;
    bool normal = call->node->attributes.random.normal;
    for (int64_t i = 0, count = array_count(y); i < count; i++) {
        real_write(y, element_offset(y, i), random_element(seed, call->nonce, (uint64_t)i, normal));
    }
    return true;
}

static void prepare_map(const Call *call, MapPlan *plan) {
    map_prepare(call->node->attributes.program, call->inputs, call->node->input_count,
                &call->outputs[0], NULL, plan);
}

static bool ref_map(const RefJob *job) {
    MapPlan plan;
    prepare_map(job->call, &plan);
    map_run(&plan, job->call->inputs, job->call->outputs[0].data, 0, plan.strip_count,
            job->scratch);
    return true;
}

static size_t ref_map_scratch(const Call *call) {
    MapPlan plan;
    prepare_map(call, &plan);
    return plan.scratch_size;
}

static const struct {
    bool (*run)(const RefJob *job);
    size_t (*scratch_size)(const Call *call); // NULL if it needs none
    // Other kernels may take their first output to have elements.
    bool runs_when_empty;
} KERNELS[PRIMITIVE_COUNT] = {
    [PRIMITIVE_DIMS] = {.run = ref_dims},
    [PRIMITIVE_IOTA] = {.run = ref_iota},
    [PRIMITIVE_RANDOM] = {.run = ref_random},
    [PRIMITIVE_VIEW] = {.run = ref_view},
    [PRIMITIVE_CONCAT] = {.run = ref_concat},
    [PRIMITIVE_PAD] = {.run = ref_pad},
    [PRIMITIVE_GATHER] = {.run = ref_gather, .runs_when_empty = true},
    [PRIMITIVE_SCATTER] = {.run = ref_scatter, .runs_when_empty = true},
    [PRIMITIVE_MAP] = {.run = ref_map, .scratch_size = ref_map_scratch},
    [PRIMITIVE_REDUCE] = {.run = ref_reduce},
    [PRIMITIVE_SCAN] = {.run = ref_scan},
    [PRIMITIVE_SORT] = {.run = ref_sort, .scratch_size = ref_sort_scratch},
    [PRIMITIVE_COMPACT] = {.run = ref_compact, .runs_when_empty = true},
    [PRIMITIVE_MATMUL] = {.run = ref_matmul},
    [PRIMITIVE_CONV] = {.run = ref_conv},
    [PRIMITIVE_POOL] = {.run = ref_pool},
    [PRIMITIVE_RESAMPLE] = {.run = ref_resample},
    [PRIMITIVE_SOFTMAX] = {.run = ref_softmax, .scratch_size = ref_softmax_scratch},
    [PRIMITIVE_NORM] = {.run = ref_norm},
    [PRIMITIVE_ATTENTION] = {.run = ref_attention, .scratch_size = ref_attention_scratch},
    [PRIMITIVE_RECURRENT] = {.run = ref_recurrent,
                             .scratch_size = ref_recurrent_scratch,
                             .runs_when_empty = true},
    [PRIMITIVE_INTEGER_MATMUL] = {.run = ref_integer_matmul},
    [PRIMITIVE_INTEGER_CONV] = {.run = ref_integer_conv},
    [PRIMITIVE_NARROW_MATMUL] = {.run = ref_narrow_matmul},
    [PRIMITIVE_BYTE_POOL] = {.run = ref_pool},
};

static bool has_work(const Call *call) {
    return KERNELS[call->node->primitive].runs_when_empty || array_count(&call->outputs[0]) > 0;
}

bool ref_run(const Call *call, void *scratch, Error *error) {
    Primitive primitive = call->node->primitive;
    if (!KERNELS[primitive].run) {
        return FAIL(error, TALLOW_ERROR_UNSUPPORTED, "%s has no kernel", primitive_name(primitive));
    }
    RefJob job = {call, scratch, error};
    return !has_work(call) || KERNELS[primitive].run(&job);
}

size_t ref_scratch_size(const Call *call) {
    Primitive primitive = call->node->primitive;
    if (!KERNELS[primitive].scratch_size || !has_work(call)) {
        return 0;
    }
    return KERNELS[primitive].scratch_size(call);
}

bool ref_evaluate(const Call *call, Error *error) {
    size_t size = ref_scratch_size(call);
    void *scratch = memory_allocate(size);
    if (!scratch) {
        return memory_fail(size, error);
    }
    bool succeeded = ref_run(call, scratch, error);
    memory_free(scratch);
    return succeeded;
}
