// Runs a custom operator's kernel, and holds it to its rule.
#include <inttypes.h>

#include "session/custom.h"

const tallow_array *tallow_node_input(const tallow_node *node, size_t index) {
    bool exists = index < tallow_node_input_count(node) && node->inputs;
    return exists && node->inputs[index].dtype ? &node->inputs[index] : NULL;
}

static bool follows_rule(tallow_node *node, size_t index, DType dtype, int rank,
                         const int64_t *shape) {
    const ValueInfo *outputs = node->call->node->outputs;
    const ValueInfo *declared = &outputs[index];
    const int64_t *sizes = node->call->params;
    for (size_t i = 0; i < index; i++) {
        sizes += outputs[i].shape.rank;
    }
    node_expect(node, dtype == declared->dtype, "output %zu has type %s, but the rule says %s",
                index, tallow_dtype_name(dtype), tallow_dtype_name(declared->dtype));
    node_expect(node, rank == declared->shape.rank, "output %zu has rank %d, but the rule says %d",
                index, rank, declared->shape.rank);
    for (int axis = 0; axis < rank && !node->failed; axis++) {
        node_expect(node, sizes[axis] == SIZE_UNDECLARED || sizes[axis] == shape[axis],
                    "output %zu has size %" PRId64 " on axis %d, but the rule says %" PRId64, index,
                    shape[axis], axis, sizes[axis]);
    }
    return !node->failed;
}

void *tallow_node_allocate_output(tallow_node *node, size_t index, tallow_dtype dtype, int rank,
                                  const int64_t *shape) {
    if (!node || !node_expect(node, node->call, "the rule tried to allocate an output") ||
        !node_expect_output(node, index) ||
        !node_expect(node, !node->allocated[index], "output %zu is allocated twice", index) ||
        !node_expect(node, rank == 0 || shape, "the shape of output %zu is NULL", index) ||
        !follows_rule(node, index, dtype, rank, shape)) {
        return NULL;
    }
    node->allocated[index] = true;
    node->failed = !call_allocate(node->call, (int)index, shape, node->error);
    if (node->failed) {
        return NULL;
    }
    // An empty output may have no memory, but NULL would mean an error.
    void *data = node->call->outputs[index].data;
    return data ? data : node;
}

typedef struct Invocation {
    const Call *call;
    Error *error;
    bool done;
} Invocation;

static void invoke(void *context, Arena *scratch) {
    Invocation *invocation = context;
    const Call *call = invocation->call;
    const CustomNode *custom = call->node->attributes.host.data;
    tallow_array *inputs = NEW_ARRAY(scratch, tallow_array, call->node->input_count);
    for (int i = 0; i < call->node->input_count; i++) {
        inputs[i] = array_for_caller(scratch, custom->source->inputs.items[i], &call->inputs[i]);
    }
    // The kernel may call Tallow itself, which would overwrite the run's error.
    Error own;
    tallow_node node = {
        .custom = custom,
        .error = &own,
        .call = call,
        .inputs = inputs,
        .allocated = NEW_ARRAY(scratch, bool, call->node->output_count),
    };
    custom->definition->kernel(&node, custom->definition->context);
    for (int i = 0; i < call->node->output_count; i++) {
        node_expect(&node, node.allocated[i], "the kernel does not give output %d", i);
    }
    invocation->done = !node.failed || FAIL(invocation->error, own.status, "%s", own.message);
}

// In the run's heap, what the kernel is shown would pile up over the turns of a loop.
bool host_run_custom(const Call *call, Error *error) {
    Invocation invocation = {.call = call, .error = error};
    arena_with_scratch(invoke, &invocation);
    return invocation.done;
}
