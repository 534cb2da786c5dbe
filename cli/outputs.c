#include "outputs.h"

#include <stdlib.h>

bool outputs_compute(tallow_session *session, const Inputs *inputs, const Arguments *arguments,
                     Outputs *outputs) {
    size_t count = tallow_session_output_count(session);
    *outputs = (Outputs){session, allocate(count, sizeof *outputs->tensors), .count = count};
    start_timeout(arguments);
    tallow_status status =
        tallow_session_run(session, inputs->feeds, inputs->count, count, outputs->tensors);
    if (status != TALLOW_OK && inputs->name) {
        return FAIL("%s: %s", inputs->name, tallow_last_error());
    }
    return succeeded(status);
}

void outputs_keep_only(Outputs *outputs, Words names) {
    Places wanted = {0};
    for (size_t i = 0; i < names.count; i++) {
        places_add(&wanted, names.items[i], i);
    }
    for (size_t i = 0; names.count > 0 && i < outputs->count; i++) {
        if (places_find(&wanted, output_name(outputs, i)) < 0) {
            tallow_tensor_release(outputs->tensors[i]);
            outputs->tensors[i] = NULL;
        }
    }
    places_release(&wanted);
}

void outputs_forget_paths(Outputs *outputs) {
    for (size_t i = 0; outputs->paths && i < outputs->count; i++) {
        free(outputs->paths[i]);
    }
    free((void *)outputs->paths);
    outputs->paths = NULL;
}

void outputs_release(Outputs *outputs) {
    outputs_forget_paths(outputs);
    for (size_t i = 0; i < outputs->count; i++) {
        tallow_tensor_release(outputs->tensors[i]);
    }
    free((void *)outputs->tensors);
}
