// The host escape. Beside a device with memory of its own, the operands travel to the host and the
// results back.
#include <string.h>

#include "plan/frame_parts.h"

typedef struct HostState {
    Array *arrays; // on the host: the inputs, then the outputs
    Block *blocks;
    int input_count;
    int count;
} HostState;

HostState *host_create(Arena *arena, const Node *node) {
    HostState *host = NEW(arena, HostState);
    host->input_count = node->input_count;
    host->count = node->input_count + node->output_count;
    host->arrays = NEW_ARRAY(arena, Array, host->count);
    host->blocks = NEW_ARRAY(arena, Block, host->count);
    return host;
}

void host_release(HostState *host) {
    for (int i = 0; host && i < host->count; i++) {
        block_release(&host->blocks[i], NULL);
    }
}

static bool place(HostState *host, int index, Array *array, Error *error) {
    if (!block_reserve(&host->blocks[index], NULL, array_bytes(array), error)) {
        return false;
    }
    array->data = host->blocks[index].memory;
    return true;
}

static bool allocate_result(void *context, int index, Array *output, Error *error) {
    HostState *host = context;
    return place(host, host->input_count + index, output, error);
}

static bool fetch_operands(BoundStep *step, Error *error) {
    const Call *call = &step->launch.call;
    HostState *host = step->host;
    for (int i = 0; i < host->input_count; i++) {
        Array *array = &host->arrays[i];
        *array = call->inputs[i];
        if (call->node->inputs[i] && (!place(host, i, array, error) ||
                                      !step_copy(step, DOWNLOAD, array->data, call->inputs[i].data,
                                                 array_bytes(array), error))) {
            return false;
        }
    }
    return queue_wait(step->launch.queue, error);
}

static bool call_guarded(void *context, Error *error) {
    const Call *call = context;
    return call->node->attributes.host.function(call, error);
}

// Whatever the device, a function may give up a run that must stop.
static bool call_function(const Call *call, Error *error) {
    Allowance unwatched = {0};
    Allowance *allowance = allowance_current() ? allowance_current() : &unwatched;
    bool may_abandon = allowance->may_abandon;
    allowance->may_abandon = true;
    bool done = arena_guard(call_guarded, (void *)call, error);
    if (!done || allowance->stopped) {
        allowance->next_check = 0; // a call of the function's own may have met the deadline
        done = allowance_check(allowance, error) && done;
    }
    allowance->may_abandon = may_abandon;
    return done || blame(call->node, error);
}

bool run_host(BoundStep *step, Error *error) {
    const Call *call = &step->launch.call;
    const Node *node = call->node;
    if (!step->launch.queue) {
        return call_function(call, error);
    }
    HostState *host = step->host;
    Call local = *call;
    local.inputs = host->arrays;
    local.outputs = memcpy(host->arrays + node->input_count, call->outputs,
                           (size_t)node->output_count * sizeof(Array));
    local.allocator = (OutputAllocator){allocate_result, host};
    if (!fetch_operands(step, error) || !call_function(&local, error)) {
        return false;
    }
    for (int i = 0; i < node->output_count; i++) {
        const Array *result = &local.outputs[i];
        if (!call_allocate(call, i, result->sizes, error) ||
            !step_copy(step, UPLOAD, call->outputs[i].data, result->data, array_bytes(result),
                       error)) {
            return false;
        }
    }
    return true;
}
