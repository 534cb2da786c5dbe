// The outputs of a run.
#pragma once

#include "inputs.h"

typedef struct Outputs {
    const tallow_session *session;
    tallow_tensor **tensors; // NULL for one that is not wanted
    char **paths;            // NULL unless they are saved
    size_t count;
} Outputs;

// Runs the session. Release `outputs` even on failure.
bool outputs_compute(tallow_session *session, const Inputs *inputs, const Arguments *arguments,
                     Outputs *outputs);
void outputs_release(Outputs *outputs);

// Marks them as not saved.
void outputs_forget_paths(Outputs *outputs);

// Drops those that are not named, unless none is.
void outputs_keep_only(Outputs *outputs, Words names);

static inline const char *output_name(const Outputs *outputs, size_t index) {
    return tallow_session_output(outputs->session, index)->name;
}
