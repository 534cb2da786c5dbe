// Events: marks in streams that the host or another stream can wait for.
#include "queue.h"

#include <time.h>

static void forget_capture(Object *object) {
    CUevent event = (CUevent)object;
    if (event->recording != NULL) {
        recording_release(event->recording);
        event->recording = NULL;
    }
}

double now_in_milliseconds(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec * 1e3 + (double)now.tv_nsec / 1e6;
}

void event_reach(CUevent event, Mark mark) {
    if (event->mark.queue == mark.queue && event->mark.position == mark.position) {
        event->milliseconds = now_in_milliseconds();
    }
}

CUresult cuEventCreate(CUevent *event, unsigned flags) {
    ENTER(IN_CONTEXT);
    if (flags & ~(unsigned)(CU_EVENT_BLOCKING_SYNC | CU_EVENT_DISABLE_TIMING)) {
        return CUDA_ERROR_INVALID_VALUE;
    }
    *event = object_create(KIND_EVENT, sizeof(**event), forget_capture);
    (*event)->flags = flags;
    return CUDA_SUCCESS;
}

CUresult cuEventDestroy(CUevent event) {
    ENTER(IN_CONTEXT | NEVER_FAILS);
    TRY(object_check(event, KIND_EVENT));
    object_destroy(&event->object);
    return CUDA_SUCCESS;
}

CUresult cuEventRecord(CUevent event, CUstream stream) {
    ENTER(IN_CONTEXT);
    TRY(object_check_here(event, KIND_EVENT));
    TRY(stream_resolve(stream, &stream));
    TRY(stream_submit(stream, (Work){.kind = WORK_RECORD, .event = event}));
    forget_capture(&event->object);
    event->polled = false;
    event->recording = stream->recording;
    event->mark = queue_end(stream->recording != NULL ? stream->captured : &stream->queue);
    if (event->recording != NULL) {
        event->recording->references++;
    }
    return CUDA_SUCCESS;
}

CUresult cuStreamWaitEvent(CUstream stream, CUevent event, unsigned flags) {
    ENTER(IN_CONTEXT);
    TRY(object_check(event, KIND_EVENT));
    TRY(stream_resolve(stream, &stream));
    if (flags != CU_EVENT_WAIT_DEFAULT) {
        return report(CUDA_ERROR_NOT_SUPPORTED, "the stand-in has no external waits");
    }
    if (event->recording != NULL) {
        TRY(capture_join(stream, event));
    } else if (stream->recording != NULL && event->mark.queue != NULL) {
        return capture_invalidate(stream->recording, CUDA_ERROR_STREAM_CAPTURE_ISOLATION,
                                  "a capturing stream waits for an event from outside the capture");
    }
    return stream_submit(stream, (Work){.kind = WORK_WAIT, .wait = event->mark});
}

static CUresult check_for_host(CUevent event) {
    TRY(object_check(event, KIND_EVENT));
    if (event->recording != NULL) {
        return capture_invalidate(event->recording, CUDA_ERROR_CAPTURED_EVENT,
                                  "the event was last recorded in a capture");
    }
    return CUDA_SUCCESS;
}

CUresult cuEventSynchronize(CUevent event) {
    ENTER(IN_CONTEXT | NOT_IN_CAPTURE);
    TRY(check_for_host(event));
    run_until(event->mark);
    return event->object.context->fault;
}

// Unfinished work is "not ready" once, and runs when asked about again.
CUresult cuEventQuery(CUevent event) {
    ENTER(IN_CONTEXT | NOT_IN_CAPTURE);
    TRY(check_for_host(event));
    event->polled = !mark_is_passed(event->mark) && !event->polled;
    if (event->polled) {
        return CUDA_ERROR_NOT_READY;
    }
    run_until(event->mark);
    return active_context()->fault;
}

static CUresult check_timed(CUevent event) {
    TRY(check_for_host(event));
    if (event->mark.queue == NULL || (event->flags & CU_EVENT_DISABLE_TIMING)) {
        return report(CUDA_ERROR_INVALID_HANDLE, "the event is not recorded, or is not timed");
    }
    return mark_is_passed(event->mark) ? CUDA_SUCCESS : CUDA_ERROR_NOT_READY;
}

CUresult cuEventElapsedTime(float *milliseconds, CUevent start, CUevent end) {
    ENTER(IN_CONTEXT);
    TRY(check_timed(start));
    TRY(check_timed(end));
    *milliseconds = (float)(end->milliseconds - start->milliseconds);
    return CUDA_SUCCESS;
}

// Drivers before CUDA 12.8 have only the unversioned name.
#undef cuEventElapsedTime
CUresult cuEventElapsedTime(float *milliseconds, CUevent start, CUevent end)
    __attribute__((alias("cuEventElapsedTime_v2")));
