// Stream capture and its rules, and the graphs that it makes.
#include "queue.h"

#include <stdlib.h>

// Both a graph and an executable graph are a share in a recording.
typedef struct Graph {
    Object object;
    Recording *recording;
} Graph;

void recording_release(Recording *recording) {
    if (--recording->references > 0) {
        return;
    }
    queue_discard(&recording->queue);
    while (recording->queue.next != NULL) {
        Queue *queue = recording->queue.next;
        recording->queue.next = queue->next;
        queue_discard(queue);
        free(queue);
    }
    free(recording);
}

static void rewind_recording(Recording *recording) {
    for (Queue *queue = &recording->queue; queue != NULL; queue = queue->next) {
        queue->done = 0;
    }
}

void recording_run(Recording *recording) {
    rewind_recording(recording);
    run_until(queue_end(&recording->queue));
}

CUresult capture_invalidate(Recording *recording, CUresult code, const char *reason) {
    recording->invalidated = true;
    return report(code, "%s", reason);
}

static bool forbids_unsafe_calls(const Recording *recording) {
    if (pthread_equal(recording->thread, pthread_self())) {
        return recording->mode != CU_STREAM_CAPTURE_MODE_RELAXED;
    }
    return recording->mode == CU_STREAM_CAPTURE_MODE_GLOBAL;
}

CUresult capture_forbid_unsafe_call(void) {
    for (Object *object = newest[KIND_STREAM]; object != NULL; object = object->older) {
        Recording *recording = ((CUstream)object)->recording;
        if (recording != NULL && forbids_unsafe_calls(recording)) {
            return capture_invalidate(recording, CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED,
                                      "allocation and synchronisation are forbidden in a capture");
        }
    }
    return CUDA_SUCCESS;
}

CUresult capture_forbid_any(CUcontext context) {
    for (Object *object = newest[KIND_STREAM]; object != NULL; object = object->older) {
        Recording *recording = ((CUstream)object)->recording;
        if (recording != NULL && object->context == context) {
            return capture_invalidate(recording, CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED,
                                      "a stream of the context is capturing");
        }
    }
    return CUDA_SUCCESS;
}

CUresult capture_join(CUstream stream, CUevent event) {
    Recording *recording = event->recording;
    if (recording->origin == NULL) {
        return report(CUDA_ERROR_INVALID_VALUE, "the event is from a capture that has ended");
    }
    if (stream->is_legacy) {
        return capture_invalidate(recording, CUDA_ERROR_STREAM_CAPTURE_IMPLICIT,
                                  "the legacy stream cannot join a capture");
    }
    if (stream->recording == NULL) {
        stream->recording = recording;
        stream->captured = allocate(sizeof(Queue));
        *stream->captured = (Queue){.context = active_context(), .next = recording->queue.next};
        recording->queue.next = stream->captured;
    }
    if (stream->recording != recording) {
        return capture_invalidate(stream->recording, CUDA_ERROR_STREAM_CAPTURE_MERGE,
                                  "the event is from another capture");
    }
    return CUDA_SUCCESS;
}

void capture_stop(Recording *recording) {
    recording->origin = NULL;
    for (Object *object = newest[KIND_STREAM]; object != NULL; object = object->older) {
        CUstream stream = (CUstream)object;
        if (stream->recording == recording) {
            stream->recording = NULL;
        }
    }
}

CUresult cuStreamBeginCapture(CUstream stream, CUstreamCaptureMode mode) {
    ENTER(IN_CONTEXT);
    TRY(stream_resolve(stream, &stream));
    if (stream->is_legacy) {
        return report(CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED, "the legacy stream cannot capture");
    }
    if (stream->recording != NULL) {
        return report(CUDA_ERROR_ILLEGAL_STATE, "the stream is already capturing");
    }
    stream->recording = allocate(sizeof(Recording));
    *stream->recording = (Recording){.queue.context = active_context(),
                                     .references = 1,
                                     .origin = stream,
                                     .mode = mode,
                                     .thread = pthread_self()};
    stream->captured = &stream->recording->queue;
    return CUDA_SUCCESS;
}

// Goes through the work as run_until() would, but runs none.
static void follow_waits(Mark mark) {
    while (!mark_is_passed(mark)) {
        const Work *work = &mark.queue->items[mark.queue->done++];
        if (work->kind == WORK_WAIT) {
            follow_waits(work->wait);
        }
    }
}

static CUresult check_recording(Recording *recording) {
    if (recording->invalidated) {
        return CUDA_ERROR_STREAM_CAPTURE_INVALIDATED;
    }
    follow_waits(queue_end(&recording->queue));
    for (Queue *queue = &recording->queue; queue != NULL; queue = queue->next) {
        for (uint64_t i = queue->done; i < queue->end; i++) {
            if (queue->items[i].kind != WORK_WAIT && queue->items[i].kind != WORK_RECORD) {
                return report(CUDA_ERROR_STREAM_CAPTURE_UNJOINED,
                              "the origin does not wait for all the work of the other streams");
            }
        }
    }
    return inject_failure();
}

static void release_graph(Object *object) {
    recording_release(((Graph *)object)->recording);
}

static void *create_graph(Kind kind, Recording *recording) {
    Graph *graph = object_create(kind, sizeof(Graph), release_graph);
    graph->recording = recording;
    recording->references++;
    return graph;
}

// A failure, injected or not, still ends the capture.
CUresult cuStreamEndCapture(CUstream stream, CUgraph *graph) {
    ENTER(IN_CONTEXT | NEVER_FAILS);
    TRY(stream_resolve(stream, &stream));
    Recording *recording = stream->recording;
    if (recording == NULL) {
        return report(CUDA_ERROR_ILLEGAL_STATE, "the stream is not capturing");
    }
    if (recording->origin != stream) {
        return capture_invalidate(recording, CUDA_ERROR_STREAM_CAPTURE_UNMATCHED,
                                  "the capture began in another stream");
    }
    if (recording->mode != CU_STREAM_CAPTURE_MODE_RELAXED &&
        !pthread_equal(recording->thread, pthread_self())) {
        return capture_invalidate(recording, CUDA_ERROR_STREAM_CAPTURE_WRONG_THREAD,
                                  "the capture began in another thread");
    }
    capture_stop(recording);
    CUresult result = check_recording(recording);
    *graph = result == CUDA_SUCCESS ? create_graph(KIND_GRAPH, recording) : NULL;
    recording_release(recording);
    return result;
}

CUresult cuGraphInstantiateWithFlags(CUgraphExec *executable, CUgraph graph,
                                     unsigned long long flags) {
    ENTER(IN_CONTEXT);
    TRY(object_check_here(graph, KIND_GRAPH));
    if (flags != 0) {
        return report(CUDA_ERROR_NOT_SUPPORTED, "the stand-in takes no flags here");
    }
    *executable = create_graph(KIND_GRAPH_EXEC, ((Graph *)graph)->recording);
    return CUDA_SUCCESS;
}

CUresult cuGraphLaunch(CUgraphExec executable, CUstream stream) {
    ENTER(IN_CONTEXT);
    TRY(object_check_here(executable, KIND_GRAPH_EXEC));
    TRY(stream_resolve(stream, &stream));
    if (stream->recording != NULL) {
        return capture_invalidate(stream->recording, CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED,
                                  "a graph cannot be launched into a capture");
    }
    Recording *recording = ((Graph *)executable)->recording;
    TRY(stream_submit(stream, (Work){.kind = WORK_GRAPH, .recording = recording}));
    recording->references++;
    counters[COUNTER_GRAPH_LAUNCHES]++;
    for (const Queue *queue = &recording->queue; queue != NULL; queue = queue->next) {
        for (uint64_t i = 0; i < queue->end; i++) {
            count_work(&queue->items[i]);
        }
    }
    return CUDA_SUCCESS;
}

CUresult cuGraphDestroy(CUgraph graph) {
    ENTER(IN_CONTEXT | NEVER_FAILS);
    TRY(object_check(graph, KIND_GRAPH));
    object_destroy((Object *)graph);
    return CUDA_SUCCESS;
}

CUresult cuGraphExecDestroy(CUgraphExec executable) {
    ENTER(IN_CONTEXT | NEVER_FAILS);
    TRY(object_check(executable, KIND_GRAPH_EXEC));
    object_destroy((Object *)executable);
    return CUDA_SUCCESS;
}
