// Launches attention.
#include <stdlib.h>

#include "cuda/launch.h"

enum { WARPS_TO_FILL = 12, MOST_SPLITS = 32 }; // a multiprocessor, and of the keys

static void make_heads_queries(Array *array) {
    int queries = array->rank - 2;
    Array swapped = *array;
    swapped.sizes[queries] = array->sizes[queries - 1];
    swapped.strides[queries] = array->strides[queries - 1];
    swapped.sizes[queries - 1] = 1;
    *array = swapped;
}

// In decoding, the heads that share keys and values can be the queries of one head.
static void join_grouped_heads(AttentionArguments *a) {
    int heads = a->y.rank - 3;
    if (heads < 0 || a->y.sizes[heads + 1] != 1 || a->k.strides[heads] != 0 ||
        a->v.strides[heads] != 0) {
        return;
    }
    make_heads_queries(&a->q);
    make_heads_queries(&a->y);
    if (a->mask.rank > 0) {
        make_heads_queries(&a->mask);
    }
    a->k.sizes[heads] = 1;
    a->v.sizes[heads] = 1;
}

static int64_t size_of(const Array *array, int from_last) {
    return array->sizes[array->rank - 1 - from_last];
}

static int64_t head_count(const AttentionArguments *a) {
    return array_span(&a->y, 0, a->y.rank - 2);
}

// Whether the last two strides, and the offsets along the axis `from_last`, fit 32 bits.
static bool is_near(const Array *array, int from_last) {
    if (array->rank == 0) {
        return true;
    }
    const int64_t *last = &array->strides[array->rank - 1];
    return max_i64(llabs(last[0]), llabs(last[-1])) <= LARGEST_INDEX &&
           size_of(array, from_last) <= LARGEST_INDEX &&
           size_of(array, from_last) * llabs(last[-from_last]) <= INT32_MAX;
}

static bool has_quad_rows(const Array *array) {
    return is_grouped(array, QUAD) && size_of(array, 0) % QUAD == 0;
}

static void plan_parts(const Launch *launch, AttentionArguments *a) {
    const GpuLimits *limits = launch_limits(launch);
    int64_t groups = ceil_div(size_of(&a->y, 1), PART_QUERIES);
    int64_t warps = head_count(a) * groups * a->chunks.value;
    int64_t tiles = ceil_div(size_of(&a->k, 1), ATTENTION_KEYS);
    if (!limits->has_ampere || a->y.dtype != TALLOW_FLOAT32 || tiles == 0 ||
        warps > LARGEST_INDEX) {
        return;
    }
    int64_t room = (int64_t)limits->multiprocessors * WARPS_TO_FILL / warps;
    int64_t split_tiles = ceil_div(tiles, max_i64(min_i64(room, MOST_SPLITS), 1));
    a->query_groups = divisor_of(groups);
    a->splits = divisor_of(ceil_div(tiles, split_tiles));
    a->split_keys = (int)(split_tiles * ATTENTION_KEYS);
    a->part_count = (int)warps * a->splits.value;
}

static AttentionArguments describe(const Launch *launch) {
    const Call *call = &launch->call;
    const Array *y = &call->outputs[0];
    AttentionArguments a = {.q = array_broadcast_matrices(&call->inputs[0], y),
                            .k = array_broadcast_matrices(&call->inputs[1], y),
                            .v = array_broadcast_matrices(&call->inputs[2], y),
                            .y = *y,
                            .scale = call->node->attributes.attention.scale,
                            .float_scale = (float)call->node->attributes.attention.scale,
                            .zeroes_nan = call->node->attributes.attention.zeroes_nan,
                            .mask_replaces = call->node->attributes.attention.mask_replaces,
                            .is_fast = launch->device->precision == PRECISION_FAST};
    if (call->node->input_count > 3 && call->node->inputs[3]) {
        Array scores = *y;
        scores.sizes[y->rank - 1] = size_of(&a.k, 1);
        a.mask = array_broadcast(&call->inputs[3], &scores);
    }
    join_grouped_heads(&a);
    a.y_is_quad = is_grouped(&a.y, QUAD);
    a.query_blocks = divisor_of(ceil_div(size_of(&a.y, 1), ATTENTION_QUERIES));
    int64_t chunk = ATTENTION_COLUMNS * sizeof(float) / dtype_size(y->dtype);
    a.chunks = divisor_of(ceil_div(size_of(y, 0), chunk));
    plan_parts(launch, &a);
    return a;
}

static void bind(Launch *launch) {
    AttentionArguments a = describe(launch);
    int64_t lines = head_count(&a) * a.splits.value * size_of(&a.y, 1);
    launch->scratch_size = (size_t)(lines * (size_of(&a.y, 0) + QUAD)) * sizeof(float);
}

static bool suits_tensor_cores(const AttentionArguments *a) {
    return a->part_count > 0 && has_quad_rows(&a->q) && has_quad_rows(&a->k) &&
           has_quad_rows(&a->v) && is_near(&a->q, 0) && is_near(&a->k, 1) && is_near(&a->v, 1) &&
           is_near(&a->mask, 0);
}

static bool run(const Launch *launch, Error *error) {
    AttentionArguments a = describe(launch);
    if (suits_tensor_cores(&a)) {
        a.parts = launch->scratch;
        Grid warps = {.blocks = ceil_div(a.part_count, ATTENTION_THREADS / WARP),
                      .threads = ATTENTION_THREADS};
        Function parts =
            dtype_is_half(a.k.dtype) ? FUNCTION_ATTENTION_HALF_PARTS : FUNCTION_ATTENTION_PARTS;
        if (!launch_kernel(launch, parts, warps, &a, error)) {
            return false;
        }
    }
    Grid grid = {.blocks = head_count(&a) * a.query_blocks.value * a.chunks.value,
                 .threads = ATTENTION_THREADS};
    Function function =
        a.y.dtype == TALLOW_FLOAT64 ? FUNCTION_ATTENTION_F64 : FUNCTION_ATTENTION_F32;
    return launch_kernel(launch, function, grid, &a, error);
}

const CudaKernel cuda_attention = {.module = MODULE_attention,
                                   .kernel = {"attention", 0, bind, run}};
