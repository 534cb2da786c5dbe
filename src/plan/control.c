// If and Loop: steps that run the frames of their bodies.
#include <string.h>

#include "base/hash.h"
#include "plan/frame_parts.h"

// The loop's inputs and its body's begin alike: a count, a condition, then the carried values.
enum { LOOP_COUNT, LOOP_GO, LOOP_CARRIED };

// One output of a loop's body.
typedef struct Result {
    Array latest;
    Block blocks[2]; // written in turn, since the body reads its last results
    Block stack;     // every turn's, if they are stacked
} Result;

typedef struct LoopState {
    const Device *device;
    int64_t turn;
    Block turn_block; // the same, for the body
    Array *inputs;    // the body's
    Result *results;
    int result_count;
} LoopState;

bool run_if(BoundStep *step, Run *run, Error *error) {
    const Call *call = &step->launch.call;
    int64_t truth = 0;
    return step_read(step, &call->inputs[0], 1, &truth, error) &&
           frame_run(step->bodies[truth ? 0 : 1], run, call->inputs + 1, call->allocator, error);
}

LoopState *loop_create(Arena *arena, const Node *node) {
    LoopState *loop = NEW(arena, LoopState);
    loop->inputs = NEW_ARRAY(arena, Array, node->input_count);
    loop->result_count = 1 + node->output_count;
    loop->results = NEW_ARRAY(arena, Result, loop->result_count);
    return loop;
}

void loop_release(LoopState *loop, const Device *device) {
    if (!loop) {
        return;
    }
    block_release(&loop->turn_block, device);
    for (int i = 0; i < loop->result_count; i++) {
        block_release(&loop->results[i].blocks[0], device);
        block_release(&loop->results[i].blocks[1], device);
        block_release(&loop->results[i].stack, device);
    }
}

static bool allocate_result(void *context, int index, Array *output, Error *error) {
    LoopState *loop = context;
    Result *result = &loop->results[index];
    Block *block = &result->blocks[loop->turn % 2];
    if (!block_reserve(block, loop->device, array_bytes(output), error)) {
        return false;
    }
    output->data = block->memory;
    result->latest = *output;
    return true;
}

// `stacked` is the loop's output, whose shape the first turn decides.
static bool push_result(BoundStep *step, Result *result, Array *stacked, Error *error) {
    const LoopState *loop = step->loop;
    const Array *latest = &result->latest;
    size_t shape_size = (size_t)latest->rank * sizeof latest->sizes[0];
    if (loop->turn == 0) {
        memcpy(stacked->sizes + 1, latest->sizes, shape_size);
    } else if (memcmp(stacked->sizes + 1, latest->sizes, shape_size) != 0) {
        return FAIL(error, TALLOW_ERROR_INPUT, "a scan output changes its shape between turns");
    }
    size_t size = array_bytes(latest);
    size_t used = size * (size_t)loop->turn;
    if (!result->stack.memory || used + size > result->stack.size) {
        Block larger = {0};
        if (!block_reserve(&larger, loop->device, 2 * used + size, error)) {
            return false;
        }
        bool moved =
            step_copy(step, WITHIN_DEVICE, larger.memory, result->stack.memory, used, error);
        block_release(&result->stack, loop->device);
        result->stack = larger;
        if (!moved) {
            return false;
        }
    }
    return step_copy(step, WITHIN_DEVICE, (char *)result->stack.memory + used, latest->data, size,
                     error);
}

static bool run_turn(BoundStep *step, Run *run, Error *error) {
    const Call *call = &step->launch.call;
    LoopState *loop = step->loop;
    const uint64_t nonce = run->nonce;
    const uint64_t place[] = {nonce, (uint64_t)loop->turn};
    run->nonce = hash_bytes(place, sizeof place);
    bool done =
        step_copy(step, UPLOAD, loop->turn_block.memory, &loop->turn, sizeof loop->turn, error) &&
        frame_run(step->bodies[0], run, loop->inputs, (OutputAllocator){allocate_result, loop},
                  error);
    run->nonce = nonce;
    if (!done) {
        return false;
    }
    int carried = call->node->attributes.control.carried_count;
    loop->inputs[LOOP_GO].data = loop->results[0].latest.data;
    for (int i = 0; i < call->node->output_count; i++) {
        Result *result = &loop->results[1 + i];
        if (i < carried) {
            loop->inputs[LOOP_CARRIED + i] = result->latest;
        } else if (!push_result(step, result, &call->outputs[i], error)) {
            return blame(call->node, error);
        }
    }
    return true;
}

// Gives a stack of no turns the sizes that a turn would have told.
static void size_empty_stack(const Node *node, int index, Array *stack) {
    const Shape *declared = node->attributes.control.declared;
    bool is_declared = declared && declared[index].rank == stack->rank - 1;
    for (int axis = 1; axis < stack->rank; axis++) {
        if (node_defines_size(node, index, axis)) {
            Sym size = is_declared ? declared[index].sizes[axis - 1] : NULL;
            if (!size || !sym_is_constant(size, &stack->sizes[axis])) {
                stack->sizes[axis] = 0;
            }
        }
    }
}

static bool write_outputs(BoundStep *step, Error *error) {
    const Call *call = &step->launch.call;
    const LoopState *loop = step->loop;
    for (int i = 0; i < call->node->output_count; i++) {
        bool carried = i < call->node->attributes.control.carried_count;
        Array result = carried ? loop->inputs[LOOP_CARRIED + i] : call->outputs[i];
        if (!carried) {
            result.sizes[0] = loop->turn;
            result.data = loop->results[1 + i].stack.memory;
            if (loop->turn == 0) {
                size_empty_stack(call->node, i, &result);
            }
        }
        if (!call_allocate(call, i, result.sizes, error) ||
            !step_copy(step, WITHIN_DEVICE, call->outputs[i].data, result.data,
                       array_bytes(&result), error)) {
            return false;
        }
    }
    return true;
}

bool run_loop(BoundStep *step, Run *run, Error *error) {
    const Call *call = &step->launch.call;
    LoopState *loop = step->loop;
    loop->device = step->launch.device;
    memcpy(loop->inputs, call->inputs, (size_t)call->node->input_count * sizeof(Array));
    int64_t limit = 0;
    if (!step_read(step, &call->inputs[LOOP_COUNT], 1, &limit, error) ||
        !block_reserve(&loop->turn_block, loop->device, sizeof loop->turn, error)) {
        return false;
    }
    loop->inputs[LOOP_COUNT].data = loop->turn_block.memory;
    for (loop->turn = 0; loop->turn < limit; loop->turn++) {
        int64_t go = 0;
        if (!step_read(step, &loop->inputs[LOOP_GO], 1, &go, error)) {
            return false;
        }
        if (!go) {
            break;
        }
        if (!allowance_check(run->allowance, error)) {
            return blame(call->node, error);
        }
        if (!run_turn(step, run, error)) {
            return false;
        }
    }
    return write_outputs(step, error);
}
