// Launches the kernels that make or move elements.
#include <stdlib.h>
#include <string.h>

#include "cuda/launch.h"

enum { WIDEST_MOVE = 16 };

Strided strided_operand(const Array *array) {
    Strided strided = {.data = array->data};
    memcpy(strided.strides, array->strides, (size_t)array->rank * sizeof(int64_t));
    return strided;
}

// Whether an arranged copy reads along one axis and writes along another, both long enough.
static bool suits_transpose(const Array *from) {
    int last = from->rank - 1;
    return min_i64(from->sizes[last - 1], from->sizes[last]) >= TRANSPOSE_TILE / 2 &&
           from->strides[last - 1] != 0 &&
           llabs(from->strides[last - 1]) < llabs(from->strides[last]);
}

static bool transpose_array(const Launch *launch, const Array *from, const Array *to,
                            Error *error) {
    int last = to->rank - 1;
    int64_t tiles = array_span(to, 0, last - 1) * ceil_div(to->sizes[last - 1], TRANSPOSE_TILE) *
                    ceil_div(to->sizes[last], TRANSPOSE_TILE);
    CopyArguments arguments = {*to, strided_operand(from), tiles, (int)dtype_size(to->dtype)};
    return launch_kernel(launch, FUNCTION_TRANSPOSE,
                         grid_for(launch, tiles * BLOCK_THREADS, BLOCK_THREADS), &arguments, error);
}

// Where two arrays with the same last axis allow it, makes their elements as wide as a move can be.
// Returns the width.
static int widen_elements(Array *a, Array *b) {
    int64_t group = WIDEST_MOVE / (int64_t)dtype_size(a->dtype);
    if (a->sizes[a->rank - 1] % group != 0 || !is_grouped(a, group) || !is_grouped(b, group)) {
        return (int)dtype_size(a->dtype);
    }
    Array *both[] = {a, b};
    for (int i = 0; i < COUNT_OF(both); i++) {
        both[i]->sizes[both[i]->rank - 1] /= group;
        for (int axis = 0; axis < both[i]->rank - 1; axis++) {
            both[i]->strides[axis] /= group;
        }
    }
    return WIDEST_MOVE;
}

static bool copy_array(const Launch *launch, const Array *from, const Array *to, Error *error) {
    Array pair[] = {*from, *to};
    array_arrange_copy(pair);
    if (suits_transpose(&pair[0])) {
        return transpose_array(launch, &pair[0], &pair[1], error);
    }
    int width = widen_elements(&pair[0], &pair[1]);
    CopyArguments arguments = {pair[1], strided_operand(&pair[0]), array_count(&pair[1]), width};
    return launch_kernel(launch, FUNCTION_COPY, grid_for(launch, arguments.count, BLOCK_THREADS),
                         &arguments, error);
}

static bool run_copy(const Launch *launch, Error *error) {
    return copy_array(launch, &launch->call.inputs[0], &launch->call.outputs[0], error);
}

const CudaKernel cuda_copy = {.module = MODULE_movement, .kernel = {"copy", .run = run_copy}};

static bool run_pad(const Launch *launch, Error *error) {
    const Call *call = &launch->call;
    PadArguments arguments = {.from = call->inputs[0],
                              .to = call->outputs[0],
                              .fill = call->node->input_count > 1 ? call->inputs[1].data : NULL,
                              .count = array_count(&call->outputs[0]),
                              .width = (int)dtype_size(call->outputs[0].dtype),
                              .mode = call->node->attributes.pad_mode};
    memcpy(arguments.before, call->params, (size_t)arguments.to.rank * sizeof(int64_t));
    return launch_kernel(launch, FUNCTION_PAD, grid_for(launch, arguments.count, BLOCK_THREADS),
                         &arguments, error);
}

const CudaKernel cuda_pad = {.module = MODULE_movement, .kernel = {"pad", .run = run_pad}};

static bool run_generate(const Launch *launch, Error *error) {
    const Call *call = &launch->call;
    const Node *node = call->node;
    GenerateArguments arguments = {
        .to = call->outputs[0], .primitive = node->primitive, .nonce = call->nonce};
    if (node->primitive == PRIMITIVE_RANDOM) {
        arguments.seed = node->attributes.random.seed;
        arguments.normal = node->attributes.random.normal;
    }
    for (int64_t count = array_count(&arguments.to); arguments.first < count;
         arguments.first = arguments.end) {
        arguments.end = count;
        if (node->primitive == PRIMITIVE_DIMS) {
            arguments.end = min_i64(count, arguments.first + GENERATED_DIMS);
            memcpy(arguments.dims, call->params + arguments.first,
                   (size_t)(arguments.end - arguments.first) * sizeof(int64_t));
        }
        Grid grid = grid_for(launch, arguments.end - arguments.first, BLOCK_THREADS);
        if (!launch_kernel(launch, FUNCTION_GENERATE, grid, &arguments, error)) {
            return false;
        }
    }
    return true;
}

const CudaKernel cuda_generate = {.module = MODULE_movement,
                                  .kernel = {"generate", .run = run_generate}};

// The operands from `first_index` on are the indices.
static IndexArguments index_arguments(const Launch *launch, const Array *table, const Array *list,
                                      int axis, int first_index) {
    const Array *indices = &launch->call.inputs[first_index];
    IndexArguments arguments = {.table = *table,
                                .list = *list,
                                .axis = axis,
                                .index_count = launch->call.node->input_count - first_index,
                                .entry_rank = indices->rank,
                                .width = (int)dtype_size(table->dtype),
                                .outer = array_span(list, 0, axis),
                                .entries = array_count(indices),
                                .inner = array_span(list, axis + indices->rank, list->rank),
                                .site = launch_fault_site(launch)};
    for (int i = 0; i < arguments.index_count; i++) {
        arguments.indices[i] = strided_operand(&indices[i]);
        arguments.is_wide[i] = indices[i].dtype == TALLOW_INT64;
    }
    return arguments;
}

static bool run_gather(const Launch *launch, Error *error) {
    const Call *call = &launch->call;
    IndexArguments arguments = index_arguments(launch, &call->inputs[0], &call->outputs[0],
                                               call->node->attributes.axis, 1);
    if (arguments.inner > 1) {
        Array *list = &arguments.list;
        arguments.width = widen_elements(&arguments.table, list);
        arguments.inner = array_span(list, arguments.axis + arguments.entry_rank, list->rank);
    }
    return launch_kernel(launch, FUNCTION_GATHER,
                         grid_for(launch, array_count(&arguments.list), BLOCK_THREADS), &arguments,
                         error);
}

const CudaKernel cuda_gather = {.module = MODULE_movement, .kernel = {"gather", .run = run_gather}};

static void bind_scatter(Launch *launch) {
    const Node *node = launch->call.node;
    int axis = node->attributes.scatter.axis;
    int64_t places = array_span(&launch->call.inputs[0], axis, axis + node->input_count - 2);
    launch->scratch_size =
        node->attributes.scatter.combines ? 0 : (size_t)places * sizeof(uint64_t);
}

static bool run_scatter(const Launch *launch, Error *error) {
    const Call *call = &launch->call;
    const Attributes *attributes = &call->node->attributes;
    IndexArguments arguments =
        index_arguments(launch, &call->outputs[0], &call->inputs[1], attributes->scatter.axis, 2);
    arguments.op = attributes->scatter.op;
    arguments.winners = launch->scratch;
    if (!copy_array(launch, &call->inputs[0], &call->outputs[0], error)) {
        return false;
    }
    if (attributes->scatter.combines) {
        Grid grid = grid_for(launch, arguments.outer * arguments.inner, BLOCK_THREADS);
        return launch_kernel(launch, FUNCTION_COMBINE, grid, &arguments, error);
    }
    return launch_zeros(launch, launch->scratch, launch->scratch_size, error) &&
           launch_kernel(launch, FUNCTION_CLAIM, grid_for(launch, arguments.entries, BLOCK_THREADS),
                         &arguments, error) &&
           launch_kernel(launch, FUNCTION_SCATTER,
                         grid_for(launch, array_count(&arguments.list), BLOCK_THREADS), &arguments,
                         error);
}

const CudaKernel cuda_scatter = {.module = MODULE_movement,
                                 .kernel = {"scatter", 0, bind_scatter, run_scatter}};
