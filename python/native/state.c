// The State type.
#include "native.h"

// Holds a reference to its session and to its names.
typedef struct State {
    PyObject base;
    Runnable runnable;
} State;

static Runnable *runnable_of(PyObject *self) {
    return &((State *)self)->runnable;
}

// ---- Lifetime ----

static void state_dealloc(PyObject *self) {
    const Runnable *runnable = runnable_of(self);
    PyTypeObject *type = Py_TYPE(self);
    tallow_state_release(runnable->state);
    Py_XDECREF(runnable->output_names);
    Py_XDECREF((PyObject *)runnable->session);
    PyObject_Free(self);
    Py_DECREF(type);
}

static PyObject *output_name_item(const void *handle, size_t index) {
    return text_to_python(tallow_state_output(handle, index)->name);
}

// Always takes the handle.
static PyObject *state_from_handle(Session *session, tallow_state *handle) {
    PyObject *self = PyType_GenericAlloc((PyTypeObject *)imports.state_type, 0);
    if (!self) {
        tallow_state_release(handle);
        return NULL;
    }
    Py_INCREF((PyObject *)session);
    *runnable_of(self) = (Runnable){
        session, handle, tuple_of(handle, tallow_state_output_count(handle), output_name_item)};
    if (!runnable_of(self)->output_names) {
        Py_CLEAR(self);
    }
    return self;
}

// The names live as long as the tuple.
static bool read_pair(PyObject *names, tallow_pair *pair) {
    PyObject *input = NULL;
    PyObject *output = NULL;
    if (!PyArg_ParseTuple(names, "OO", &input, &output)) {
        return false;
    }
    pair->input = text_from_python(input, "an input's name");
    pair->output = pair->input ? text_from_python(output, "an output's name") : NULL;
    return pair->output != NULL;
}

static PyObject *create(Session *session, const tallow_pair *pairs, size_t count) {
    if (!session_enter(session)) {
        return NULL;
    }
    tallow_state *handle = NULL;
    // This waits for any compilation, whose custom operators may need the GIL.
    Wait wait;
    wait_begin(&wait);
    bool done = wait_end(&wait, tallow_state_create(session->handle, pairs, count, &handle));
    PyObject *state = done ? state_from_handle(session, handle) : NULL;
    session_leave(session);
    return state;
}

PyObject *state_create(PyObject *session, PyObject *pairs) {
    Py_ssize_t count = PyTuple_Size(pairs);
    if (count < 0) {
        return NULL;
    }
    tallow_pair *names = PyMem_Calloc((size_t)count, sizeof *names);
    if (!names) {
        return PyErr_NoMemory();
    }
    bool ready = true;
    for (Py_ssize_t i = 0; ready && i < count; i++) {
        ready = read_pair(PyTuple_GetItem(pairs, i), &names[i]);
    }
    PyObject *state = ready ? create((Session *)session, names, (size_t)count) : NULL;
    PyMem_Free(names);
    return state;
}

// ---- What needs the session to be open ----

typedef PyObject *Action(const Runnable *runnable, PyObject *argument);

static PyObject *while_open(PyObject *self, Action *action, PyObject *argument) {
    const Runnable *runnable = runnable_of(self);
    if (!session_enter(runnable->session)) {
        return NULL;
    }
    PyObject *result = action(runnable, argument);
    session_leave(runnable->session);
    return result;
}

static PyObject *none_if(bool done) {
    return done ? Py_NewRef(Py_None) : NULL;
}

static PyObject *pair_item(const void *handle, size_t index) {
    const tallow_pair *pair = tallow_state_pair(handle, index);
    return Py_BuildValue("(NN)", text_to_python(pair->input), text_to_python(pair->output));
}

static PyObject *input_item(const void *handle, size_t index) {
    return value_info_to_python(tallow_state_input(handle, index));
}

static PyObject *output_item(const void *handle, size_t index) {
    return value_info_to_python(tallow_state_output(handle, index));
}

static PyObject *describe(const Runnable *runnable, PyObject *Py_UNUSED(unused)) {
    const tallow_state *handle = runnable->state;
    return Py_BuildValue("(NNN)", tuple_of(handle, tallow_state_pair_count(handle), pair_item),
                         tuple_of(handle, tallow_state_input_count(handle), input_item),
                         tuple_of(handle, tallow_state_output_count(handle), output_item));
}

static PyObject *go_back(const Runnable *runnable, PyObject *number) {
    int64_t length = PyLong_AsLongLong(number);
    return none_if(!PyErr_Occurred() && succeeded(tallow_state_truncate(runnable->state, length)));
}

static PyObject *reset(const Runnable *runnable, PyObject *Py_UNUSED(unused)) {
    return none_if(succeeded(tallow_state_reset(runnable->state)));
}

static PyObject *copy(const Runnable *runnable, PyObject *Py_UNUSED(unused)) {
    tallow_state *handle = NULL;
    PyThreadState *thread = PyEval_SaveThread();
    tallow_status status = tallow_state_copy(runnable->state, &handle);
    PyEval_RestoreThread(thread);
    return succeeded(status) ? state_from_handle(runnable->session, handle) : NULL;
}

static PyObject *get(const Runnable *runnable, PyObject *key) {
    const char *name = text_from_python(key, "an input's name");
    tallow_tensor *tensor = NULL;
    return name && succeeded(tallow_state_get(runnable->state, name, &tensor))
               ? value_to_python(tensor)
               : NULL;
}

static PyObject *set(const Runnable *runnable, PyObject *mapping) {
    Feeds feeds;
    bool done = feeds_acquire(mapping, runnable->session->declared, &feeds);
    for (size_t i = 0; done && i < feeds.count; i++) {
        const tallow_feed *feed = &feeds.items[i];
        done = succeeded(tallow_state_set(runnable->state, feed->name, feed->tensor));
    }
    feeds_release(&feeds);
    return none_if(done);
}

// ---- Methods ----

static PyObject *state_describe(PyObject *self, PyObject *unused) {
    return while_open(self, describe, unused);
}

static PyObject *state_truncate(PyObject *self, PyObject *length) {
    return while_open(self, go_back, length);
}

static PyObject *state_reset(PyObject *self, PyObject *unused) {
    return while_open(self, reset, unused);
}

static PyObject *state_copy(PyObject *self, PyObject *unused) {
    return while_open(self, copy, unused);
}

static PyObject *state_get(PyObject *self, PyObject *name) {
    return while_open(self, get, name);
}

static PyObject *state_set(PyObject *self, PyObject *mapping) {
    return while_open(self, set, mapping);
}

static PyObject *state_length(PyObject *self, PyObject *Py_UNUSED(unused)) {
    return PyLong_FromLongLong(tallow_state_length(runnable_of(self)->state));
}

static PyObject *state_run(PyObject *self, PyObject *mapping) {
    return run_with(*runnable_of(self), mapping, RUN_TO_HOST);
}

static PyObject *state_run_on_device(PyObject *self, PyObject *mapping) {
    return run_with(*runnable_of(self), mapping, RUN_ON_DEVICE);
}

static PyObject *state_profile(PyObject *self, PyObject *mapping) {
    return run_with(*runnable_of(self), mapping, RUN_PROFILED);
}

static PyMethodDef state_methods[] = {
    {"run", state_run, METH_O, NULL},
    {"run_on_device", state_run_on_device, METH_O, NULL},
    {"profile", state_profile, METH_O, NULL},
    {"describe", state_describe, METH_NOARGS, NULL},
    {"length", state_length, METH_NOARGS, NULL},
    {"truncate", state_truncate, METH_O, NULL},
    {"reset", state_reset, METH_NOARGS, NULL},
    {"copy", state_copy, METH_NOARGS, NULL},
    {"get", state_get, METH_O, NULL},
    {"set", state_set, METH_O, NULL},
    {NULL, NULL, 0, NULL},
};

static PyType_Slot state_slots[] = {
    {Py_tp_dealloc, state_dealloc},
    {Py_tp_methods, state_methods},
    {0, NULL},
};

PyType_Spec state_spec = {
    .name = "tallow._native.State",
    .basicsize = sizeof(State),
    .flags = Py_TPFLAGS_DEFAULT | Py_TPFLAGS_DISALLOW_INSTANTIATION,
    .slots = state_slots,
};
