// The one-call evaluation: open, run, close.
#include <string.h>

#include "base/memory.h"
#include "session/session.h"

bool session_find_output(const tallow_session *session, const char *name, int *index,
                         Error *error) {
    if (!api_require(name, "an output's name")) {
        return false;
    }
    for (*index = 0; *index < session->outputs.count; (*index)++) {
        if (strcmp(name, session->outputs.items[*index].name) == 0) {
            return true;
        }
    }
    error_set(error, TALLOW_ERROR_ARGUMENT, "there is no output named \"%s\"; the model gives",
              name);
    for (int i = 0; i < session->outputs.count; i++) {
        error_append(error, "%s \"%s\"", i ? "," : "", session->outputs.items[i].name);
    }
    return false;
}

// Moves the wanted tensors from `all` to `outputs`.
static bool pick_outputs(const tallow_session *session, tallow_tensor **all,
                         const char *const *names, size_t count, tallow_tensor **outputs,
                         Error *error) {
    if (!names && count > (size_t)session->outputs.count) {
        return FAIL(error, TALLOW_ERROR_ARGUMENT, "%zu outputs are asked for; the model has %d",
                    count, session->outputs.count);
    }
    for (size_t i = 0; i < count; i++) {
        int index = (int)i;
        if (names && !session_find_output(session, names[i], &index, error)) {
            return false;
        }
        if (!all[index]) {
            return FAIL(error, TALLOW_ERROR_ARGUMENT, "output \"%s\" is asked for twice",
                        session->outputs.items[index].name);
        }
        outputs[i] = all[index];
        all[index] = NULL;
    }
    return true;
}

tallow_status tallow_run(tallow_source source, const tallow_options *options,
                         const tallow_feed *feeds, size_t feed_count,
                         const char *const *output_names, size_t output_count,
                         tallow_tensor **outputs) {
    if (!clear_outputs(outputs, output_count)) {
        return api_status(false);
    }
    tallow_session *session = NULL;
    if (tallow_session_open(source, options, &session) != TALLOW_OK) {
        return api_status(false);
    }
    size_t count = tallow_session_output_count(session);
    tallow_tensor **all = memory_obtain(count * sizeof(tallow_tensor *), api_error());
    bool done = all && tallow_session_run(session, feeds, feed_count, count, all) == TALLOW_OK;
    if (done) {
        done = pick_outputs(session, all, output_names, output_count, outputs, api_error());
        release_tensors(all, count);
    }
    if (!done) {
        release_tensors(outputs, output_count);
    }
    memory_free(all);
    tallow_session_release(session);
    return api_status(done);
}
