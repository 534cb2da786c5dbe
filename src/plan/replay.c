// Runs a stretch of kernels on a queue. Once it has run twice with the same sizes and addresses, it
// is replayed as one recording. Sizes that change in every run, as a decoder's do, never pay for
// recording.
#include "plan/frame_parts.h"

typedef struct Stretch {
    BoundStep *steps;
    int count;
} Stretch;

bool step_is_recordable(const Step *step) {
    // A random stream starts somewhere else in each run.
    return step->kernel && step->node->primitive != PRIMITIVE_RANDOM;
}

void step_discard_recording(BoundStep *step) {
    if (step->recording) {
        const Device *device = step->launch.device;
        device->queues->discard(device, step->recording);
        step->recording = NULL;
    }
}

static bool enqueue(void *context, Error *error) {
    const Stretch *stretch = context;
    for (int i = 0; i < stretch->count; i++) {
        BoundStep *step = &stretch->steps[i];
        if (!step->idle && !step->done && !run_kernel(step, error)) {
            return false;
        }
    }
    return true;
}

bool run_stretch(BoundStep *steps, int count, Run *run, Error *error) {
    Stretch stretch = {steps, count};
    bool changed = false;
    bool idle = true;
    for (int i = 0; i < count; i++) {
        if (!step_locate(&steps[i], run, error)) {
            return false;
        }
        changed |= steps[i].changed;
        idle &= steps[i].idle || steps[i].done;
        steps[i].changed = false;
    }
    BoundStep *first = steps;
    if (changed) {
        step_discard_recording(first);
    } else if (!first->recording && !idle) {
        first->recording = run->queue->functions->record(run->queue, enqueue, &stretch);
    }
    return first->recording ? run->queue->functions->replay(run->queue, first->recording, error)
                            : enqueue(&stretch, error);
}
