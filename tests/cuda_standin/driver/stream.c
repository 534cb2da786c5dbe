// Streams, the default ones among them, and the order that the legacy stream imposes.
#include "queue.h"

#include <stdlib.h>

static CUstream legacy_streams[MAX_DEVICES];
static _Thread_local CUstream thread_streams[MAX_DEVICES];
static uint64_t submissions;

static CUstream create_stream(unsigned flags) {
    CUstream stream = object_create(KIND_STREAM, sizeof(*stream), NULL);
    stream->queue.context = active_context();
    stream->flags = flags;
    return stream;
}

static CUstream default_stream(CUstream *streams) {
    CUstream *stream = &streams[active_context() - contexts];
    if (*stream == NULL || !(*stream)->object.alive) {
        *stream = create_stream(CU_STREAM_DEFAULT);
        (*stream)->is_default = true;
        (*stream)->is_legacy = streams == legacy_streams;
        counters[COUNTER_LIVE + KIND_STREAM]--;
    }
    return *stream;
}

CUresult stream_resolve(CUstream handle, CUstream *stream) {
    if (handle == NULL || handle == CU_STREAM_LEGACY) {
        handle = default_stream(legacy_streams);
    } else if (handle == CU_STREAM_PER_THREAD) {
        handle = default_stream(thread_streams);
    }
    *stream = handle;
    return object_check_here(handle, KIND_STREAM);
}

static void wait_for(CUstream stream, CUstream other) {
    Mark mark = queue_end(&other->queue);
    if (!mark_is_passed(mark)) {
        queue_append(&stream->queue, (Work){.kind = WORK_WAIT, .wait = mark});
    }
}

// The legacy stream waits for every blocking stream, and they wait for it.
static CUresult add_implicit_waits(CUstream stream) {
    if (!stream->is_legacy) {
        if (!(stream->flags & CU_STREAM_NON_BLOCKING)) {
            wait_for(stream, default_stream(legacy_streams));
        }
        return CUDA_SUCCESS;
    }
    for (Object *object = newest[KIND_STREAM]; object != NULL; object = object->older) {
        CUstream other = (CUstream)object;
        if (other == stream || object->context != stream->object.context ||
            (other->flags & CU_STREAM_NON_BLOCKING)) {
            continue;
        }
        if (other->recording != NULL) {
            return capture_invalidate(other->recording, CUDA_ERROR_STREAM_CAPTURE_IMPLICIT,
                                      "the legacy stream is used while a blocking one captures");
        }
        wait_for(stream, other);
    }
    return CUDA_SUCCESS;
}

CUresult stream_submit(CUstream stream, Work work) {
    CUresult result = CUDA_SUCCESS;
    if (stream->recording == NULL) {
        result = add_implicit_waits(stream);
    } else if (stream->recording->invalidated) {
        result = CUDA_ERROR_STREAM_CAPTURE_INVALIDATED;
    }
    if (result != CUDA_SUCCESS) {
        free(work.owned);
    } else if (stream->recording != NULL) {
        queue_append(stream->captured, work);
    } else {
        if (mark_is_passed(queue_end(&stream->queue))) {
            queue_discard(&stream->queue);
        }
        queue_append(&stream->queue, work);
        stream->last_use = ++submissions;
        count_work(&work);
    }
    return result;
}

static CUresult prepare_to_wait(CUstream stream) {
    if (stream->recording != NULL) {
        return capture_invalidate(stream->recording, CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED,
                                  "the host cannot wait for a stream that is capturing");
    }
    return stream->is_legacy ? add_implicit_waits(stream) : CUDA_SUCCESS;
}

CUresult stream_finish(CUstream stream) {
    TRY(prepare_to_wait(stream));
    run_until(queue_end(&stream->queue));
    queue_discard(&stream->queue);
    return stream->object.context->fault;
}

// The stream that was used last goes first, ahead of any work that it forgot to wait for.
CUresult streams_finish(CUcontext context) {
    for (;;) {
        CUstream latest = NULL;
        for (Object *object = newest[KIND_STREAM]; object != NULL; object = object->older) {
            CUstream stream = (CUstream)object;
            if (object->context == context && stream->queue.items != NULL &&
                (latest == NULL || stream->last_use > latest->last_use)) {
                latest = stream;
            }
        }
        if (latest == NULL) {
            return context->fault;
        }
        run_until(queue_end(&latest->queue));
        queue_discard(&latest->queue);
        if (!latest->object.alive) {
            object_retire(&latest->object);
        }
    }
}

void streams_abandon(CUcontext context) {
    for (Object *object = newest[KIND_STREAM]; object != NULL; object = object->older) {
        CUstream stream = (CUstream)object;
        if (object->context != context) {
            continue;
        }
        queue_discard(&stream->queue);
        Recording *recording = stream->recording;
        if (recording != NULL) {
            capture_stop(recording);
            recording_release(recording);
        }
        if (!object->alive) {
            object_retire(object);
        }
    }
}

CUresult cuStreamCreate(CUstream *stream, unsigned flags) {
    ENTER(IN_CONTEXT);
    if (flags & ~(unsigned)CU_STREAM_NON_BLOCKING) {
        return CUDA_ERROR_INVALID_VALUE;
    }
    *stream = create_stream(flags);
    return CUDA_SUCCESS;
}

// Its work still runs, when something needs it.
CUresult cuStreamDestroy(CUstream stream) {
    ENTER(IN_CONTEXT | NEVER_FAILS);
    TRY(stream_resolve(stream, &stream));
    if (stream->is_default) {
        return report(CUDA_ERROR_INVALID_HANDLE, "a default stream cannot be destroyed");
    }
    if (stream->recording != NULL) {
        return capture_invalidate(stream->recording, CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED,
                                  "the stream is still capturing");
    }
    object_destroy(&stream->object);
    return CUDA_SUCCESS;
}

CUresult cuStreamSynchronize(CUstream stream) {
    ENTER(IN_CONTEXT | NOT_IN_CAPTURE);
    TRY(stream_resolve(stream, &stream));
    return stream_finish(stream);
}
