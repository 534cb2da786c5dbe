// Takes a run's inputs to a GPU and its outputs from there. The frame reads and writes blocks that
// stay where they are from run to run, which is what lets its launches be replayed.
#include "base/clock.h"
#include "session/objects.h"
#include "session/state.h"

typedef struct Staging {
    const tallow_session *session;
    Runner *runner;
    const RunRequest *request;
    Run *run;
} Staging;

// Counts a copy of one of the model's inputs or outputs, for a profile.
static bool transfer(const Staging *staging, Transfer copy, void *to, const void *from,
                     Error *error) {
    Queue *queue = staging->run->queue;
    double start = clock_seconds();
    if (!queue_copy(queue, copy.direction, to, from, array_bytes(&copy.array), error) ||
        (staging->run->timed && !queue_wait(queue, error))) {
        return false;
    }
    if (staging->run->timed) {
        Runner *runner = staging->runner;
        copy.seconds = clock_seconds() - start;
        runner->transfers[runner->transfer_count++] = copy;
    }
    return true;
}

static bool stage_inputs(const Staging *staging, const Workspace *workspace, Error *error) {
    const tallow_session *session = staging->session;
    Runner *runner = staging->runner;
    for (int i = 0; i < runner->variant->plan->graph->inputs.count; i++) {
        int number = runner->variant->inputs[i];
        const Fed *fed = &workspace->fed[number];
        runner->host_inputs[i] = fed->host;
        if (fed->grows) {
            runner->inputs[i].data = (void *)fed->device;
            continue;
        }
        Block *block = &runner->staged[i];
        Transfer copy = {fed->device ? SIDE_BY_SIDE : UPLOAD, .is_input = true,
                         .name = session->model.graph.inputs.items[number].name,
                         .array = fed->host};
        if (!block_reserve(block, session->open.device, array_bytes(&fed->host), error) ||
            !transfer(staging, copy, block->memory, fed->device ? fed->device : fed->host.data,
                      error)) {
            return false;
        }
        runner->inputs[i].data = block->memory;
    }
    staging->run->host_inputs = runner->host_inputs;
    return true;
}

static bool allocate_staged(void *context, int index, Array *output, Error *error) {
    const Staging *staging = context;
    Runner *runner = staging->runner;
    Block *block = &runner->staged[runner->variant->plan->graph->inputs.count + index];
    if (!block_reserve(block, staging->session->open.device, array_bytes(output), error)) {
        return false;
    }
    output->data = block->memory;
    runner->outputs[index] = *output;
    return true;
}

static bool deliver_outputs(const Staging *staging, Error *error) {
    const tallow_session *session = staging->session;
    const RunRequest *request = staging->request;
    for (int i = 0; i < session->outputs.count; i++) {
        const Entry *entry = request->state ? state_entry_of_output(request->state, i) : NULL;
        if (entry && entry->step.growth_axis != NO_AXIS) {
            continue;
        }
        bool stays =
            (entry || request->outputs_stay) && !output_has_handles(staging->runner->variant, i);
        Gpu *gpu = stays ? session->open.cuda.gpu : NULL;
        const Array *staged = &staging->runner->outputs[i];
        Array delivered = *staged;
        Transfer copy = {gpu ? SIDE_BY_SIDE : DOWNLOAD, .name = session->outputs.items[i].name,
                         .array = *staged};
        if (!tensor_allocate(&delivered, gpu, &request->outputs[i], error) ||
            !transfer(staging, copy, delivered.data, staged->data, error)) {
            return false;
        }
    }
    return queue_wait(staging->run->queue, error);
}

bool session_run_staged(const tallow_session *session, Workspace *workspace,
                        const RunRequest *request, Run *run, Error *error) {
    const QueueFunctions *queues = session->open.device->queues;
    if (!workspace->queue) {
        workspace->queue = queues->open(session->open.device, error);
    }
    bool any_on_device = false;
    for (int i = 0; i < session->model.graph.inputs.count; i++) {
        any_on_device |= workspace->fed[i].device != NULL;
    }
    if (!workspace->queue || !queues->begin(workspace->queue, any_on_device, error)) {
        return false;
    }
    Runner *runner = workspace->runners;
    Staging staging = {session, runner, request, run};
    run->queue = workspace->queue;
    runner->transfer_count = 0;
    bool done = stage_inputs(&staging, workspace, error) &&
                frame_run(runner->frame, run, runner->inputs,
                          (OutputAllocator){allocate_staged, &staging}, error) &&
                deliver_outputs(&staging, error);
    queues->end(workspace->queue);
    return done;
}
