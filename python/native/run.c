// Running a session or a state.
#include "native.h"

static tallow_status compute(Runnable runnable, const Feeds *feeds, bool on_device, size_t count,
                             tallow_tensor **tensors) {
    if (runnable.state) {
        return (on_device ? tallow_state_run_on_device : tallow_state_run)(
            runnable.state, feeds->items, feeds->count, count, tensors);
    }
    return (on_device ? tallow_session_run_on_device : tallow_session_run)(
        runnable.session->handle, feeds->items, feeds->count, count, tensors);
}

static PyObject *run(Runnable runnable, const Feeds *feeds, bool on_device) {
    size_t count = (size_t)PyTuple_Size(runnable.output_names);
    tallow_tensor **tensors = PyMem_Calloc(count, sizeof(tallow_tensor *));
    if (!tensors) {
        return PyErr_NoMemory();
    }
    Wait wait;
    wait_begin(&wait);
    bool done = wait_end(&wait, compute(runnable, feeds, on_device, count, tensors));
    PyObject *outputs = done ? outputs_to_python(runnable.output_names, tensors, on_device) : NULL;
    PyMem_Free(tensors);
    return outputs;
}

static PyObject *text_item(const void *texts, size_t index) {
    return text_to_python(((const char *const *)texts)[index]);
}

static PyObject *step_item(const void *profile, size_t index) {
    const tallow_step_info *step = tallow_profile_step(profile, index);
    return Py_BuildValue("(NNNNddNNnn)", tuple_of(step->nodes, step->node_count, text_item),
                         tuple_of(step->ops, step->node_count, text_item),
                         text_to_python(step->kernel), text_to_python(step->shape), step->seconds,
                         step->flops, text_to_python(step->device), text_to_python(step->reason),
                         (Py_ssize_t)step->uploaded, (Py_ssize_t)step->downloaded);
}

static PyObject *run_profiled(Runnable runnable, const Feeds *feeds) {
    tallow_profile *profile = NULL;
    Wait wait;
    wait_begin(&wait);
    tallow_status status =
        runnable.state ? tallow_state_profile(runnable.state, feeds->items, feeds->count, &profile)
                       : tallow_session_profile(runnable.session->handle, feeds->items,
                                                feeds->count, &profile);
    if (!wait_end(&wait, status)) {
        return NULL;
    }
    PyObject *plan =
        Py_BuildValue("(Nnn)", tuple_of(profile, tallow_profile_step_count(profile), step_item),
                      (Py_ssize_t)tallow_profile_constant_bytes(profile),
                      (Py_ssize_t)tallow_profile_working_bytes(profile));
    tallow_profile_release(profile);
    return plan;
}

PyObject *run_with(Runnable runnable, PyObject *mapping, RunKind kind) {
    if (!session_enter(runnable.session)) {
        return NULL;
    }
    Feeds feeds;
    PyObject *result = NULL;
    if (feeds_acquire(mapping, runnable.session->declared, &feeds)) {
        result = kind == RUN_PROFILED ? run_profiled(runnable, &feeds)
                                      : run(runnable, &feeds, kind == RUN_ON_DEVICE);
    }
    feeds_release(&feeds);
    session_leave(runnable.session);
    return result;
}
