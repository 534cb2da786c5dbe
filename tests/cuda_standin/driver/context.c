// Primary contexts, each thread's stack of them, and the objects that they own.
#include "queue.h"

enum { MAX_CONTEXT_DEPTH = 64 };

struct CUctx_st contexts[MAX_DEVICES];
Object *newest[KIND_COUNT];
Object *last_retired[KIND_COUNT];

static _Thread_local CUcontext stack[MAX_CONTEXT_DEPTH];
static _Thread_local int depth;

static const char *const kind_names[KIND_COUNT] = {
    [KIND_STREAM] = "stream", [KIND_EVENT] = "event",           [KIND_MODULE] = "module",
    [KIND_GRAPH] = "graph",   [KIND_GRAPH_EXEC] = "graph exec",
};

CUcontext active_context(void) {
    return depth > 0 ? stack[depth - 1] : NULL;
}

CUresult check_active_context(void) {
    CUcontext context = active_context();
    if (context == NULL) {
        return report(CUDA_ERROR_INVALID_CONTEXT, "this thread has no current context");
    }
    if (context->retains == 0) {
        return report(CUDA_ERROR_CONTEXT_IS_DESTROYED, "the current context has been released");
    }
    return context->fault;
}

void *object_create(Kind kind, size_t size, void (*release)(Object *)) {
    Object *object = allocate(size);
    *object = (Object){kind, true, active_context(), newest[kind], NULL, release};
    newest[kind] = object;
    counters[COUNTER_LIVE + kind]++;
    return object;
}

CUresult object_check(const void *handle, Kind kind) {
    const Object *object = handle;
    if (object == NULL || object->kind != kind || !object->alive) {
        return report(CUDA_ERROR_INVALID_HANDLE, "%p is not a live %s", handle, kind_names[kind]);
    }
    return CUDA_SUCCESS;
}

CUresult object_check_here(const void *handle, Kind kind) {
    TRY(object_check(handle, kind));
    if (((const Object *)handle)->context != active_context()) {
        return report(CUDA_ERROR_INVALID_HANDLE, "the %s belongs to another context",
                      kind_names[kind]);
    }
    return CUDA_SUCCESS;
}

void object_retire(Object *object) {
    Object **link = &newest[object->kind];
    while (*link != object) {
        link = &(*link)->older;
    }
    *link = object->older;
    object->retired_before = last_retired[object->kind];
    last_retired[object->kind] = object;
}

void object_release(Object *object) {
    object->alive = false;
    if (object->release != NULL) {
        object->release(object);
    }
    // A destroyed stream may still have work to run.
    if (object->kind != KIND_STREAM || ((CUstream)object)->queue.items == NULL) {
        object_retire(object);
    }
}

void object_destroy(Object *object) {
    counters[COUNTER_LIVE + object->kind]--;
    object_release(object);
}

// What the program did not destroy itself stays in the counts of live objects, as a leak.
static void destroy_context(CUcontext context) {
    streams_abandon(context);
    for (int kind = KIND_COUNT - 1; kind >= 0; kind--) {
        for (Object *object = newest[kind]; object != NULL; object = object->older) {
            if (object->alive && object->context == context) {
                object_release(object);
            }
        }
    }
    context->retains = 0;
    context->fault = CUDA_SUCCESS;
}

void contexts_reset(void) {
    for (int i = 0; i < MAX_DEVICES; i++) {
        destroy_context(&contexts[i]);
    }
    depth = 0;
}

CUresult cuDevicePrimaryCtxRetain(CUcontext *context, CUdevice device) {
    ENTER(0);
    TRY(check_device(device));
    *context = &contexts[device];
    contexts[device].retains++;
    counters[COUNTER_LIVE + KIND_CONTEXT]++;
    return CUDA_SUCCESS;
}

CUresult cuDevicePrimaryCtxRelease(CUdevice device) {
    ENTER(NEVER_FAILS);
    TRY(check_device(device));
    if (contexts[device].retains == 0) {
        return report(CUDA_ERROR_INVALID_CONTEXT, "the context is not retained");
    }
    counters[COUNTER_LIVE + KIND_CONTEXT]--;
    if (--contexts[device].retains == 0) {
        destroy_context(&contexts[device]);
    }
    return CUDA_SUCCESS;
}

CUresult cuCtxPushCurrent(CUcontext context) {
    ENTER(0);
    if (context < contexts || context >= contexts + visible_devices) {
        return report(CUDA_ERROR_INVALID_CONTEXT, "%p is not a context", (void *)context);
    }
    if (depth == MAX_CONTEXT_DEPTH) {
        return report(CUDA_ERROR_OUT_OF_MEMORY, "%d contexts were pushed and not popped", depth);
    }
    stack[depth++] = context;
    return CUDA_SUCCESS;
}

CUresult cuCtxPopCurrent(CUcontext *context) {
    ENTER(NEVER_FAILS);
    if (depth == 0) {
        return report(CUDA_ERROR_INVALID_CONTEXT, "this thread has no context to pop");
    }
    if (context != NULL) {
        *context = active_context();
    }
    depth--;
    return CUDA_SUCCESS;
}

CUresult cuCtxGetCurrent(CUcontext *context) {
    ENTER(0);
    *context = active_context();
    return CUDA_SUCCESS;
}

CUresult cuCtxSynchronize(void) {
    ENTER(IN_CONTEXT);
    TRY(capture_forbid_any(active_context()));
    return streams_finish(active_context());
}
