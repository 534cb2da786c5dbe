// Opening, describing and closing a session.
#include "session/session.h"

#include "base/memory.h"
#include "base/spares.h"
#include "session/custom.h"

typedef struct Opening {
    tallow_session *session;
    tallow_source source;
} Opening;

static bool open_guarded(void *context, Error *error) {
    const Opening *opening = context;
    tallow_session *session = opening->session;
    options_keep_operators(&session->arena, &session->options);
    if (!device_open(&session->open, &session->arena, &session->options, error)) {
        return false;
    }
    session->blobs.threads = session->open.device->host_threads;
    if (!onnx_load(&session->arena, &session->blobs, opening->source, &session->model, error)) {
        return false;
    }
    const OnnxGraph *graph = &session->model.graph;
    for (int i = 0; i < graph->inputs.count; i++) {
        OnnxValueInfo *input = &graph->inputs.items[i];
        *table_place_name(&session->arena, &session->inputs_by_name, input->name) = input;
    }
    session->about = describe_file(&session->arena, &session->model);
    return session_compile_declared(session, error);
}

tallow_status tallow_session_open(tallow_source source, const tallow_options *options,
                                  tallow_session **session) {
    if (!api_require(session, "session")) {
        return api_status(false);
    }
    *session = NULL;
    tallow_session *opened = memory_obtain(sizeof *opened, api_error());
    if (!opened) {
        return api_status(false);
    }
    *opened = (tallow_session){.options = options_or_defaults(options),
                               .compiling = LOCK_INITIALIZER,
                               .lending = LOCK_INITIALIZER};
    bool done = budget_create(opened->options.memory_budget, &opened->budget, api_error()) &&
                api_guard(opened->budget, open_guarded, &(Opening){opened, source}, api_error());
    done = onnx_files_are_unchanged(&opened->model, api_error()) && done;
    onnx_close_files(&opened->model);
    if (!done) {
        tallow_session_release(opened);
        return api_status(false);
    }
    *session = opened;
    return TALLOW_OK;
}

void tallow_session_release(tallow_session *session) {
    if (!session) {
        return;
    }
    session_release_idle(session);
    for (Variant *variant = atomic_load(&session->newest); variant;) {
        Variant *older = variant->older;
        variant_release(variant);
        variant = older;
    }
    blob_store_release(&session->blobs);
    cuda_close(&session->open.cuda);
    arena_release(&session->arena);
    budget_release(session->budget);
    memory_free(session);
    spares_drop();
}

size_t tallow_session_input_count(const tallow_session *session) {
    return session ? (size_t)session->inputs.count : 0;
}

const tallow_value_info *tallow_session_input(const tallow_session *session, size_t index) {
    return index < tallow_session_input_count(session) ? &session->inputs.items[index] : NULL;
}

size_t tallow_session_output_count(const tallow_session *session) {
    return session ? (size_t)session->outputs.count : 0;
}

const tallow_value_info *tallow_session_output(const tallow_session *session, size_t index) {
    return index < tallow_session_output_count(session) ? &session->outputs.items[index] : NULL;
}

const char *tallow_session_device(const tallow_session *session) {
    return session ? session->open.device->name : NULL;
}

const char *tallow_session_device_reason(const tallow_session *session) {
    return session ? session->open.reason : NULL;
}

const tallow_about *tallow_session_about(const tallow_session *session) {
    return session ? &session->about : NULL;
}
