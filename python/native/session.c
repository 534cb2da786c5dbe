// The Session type.
#include "native.h"

// ---- Lifetime ----

static void release_if_unused(Session *session) {
    if (session->closed && session->calls_in_progress == 0) {
        tallow_session_release(session->handle);
        session->handle = NULL;
    }
}

bool session_enter(Session *session) {
    if (session->closed) {
        return raise_error(TALLOW_ERROR_ARGUMENT, "the session is closed");
    }
    session->calls_in_progress++;
    return true;
}

void session_leave(Session *session) {
    session->calls_in_progress--;
    release_if_unused(session);
}

static PyObject *session_close(PyObject *self, PyObject *Py_UNUSED(arguments)) {
    Session *session = (Session *)self;
    session->closed = true;
    release_if_unused(session);
    Py_RETURN_NONE;
}

static void session_dealloc(PyObject *self) {
    Session *session = (Session *)self;
    PyTypeObject *type = Py_TYPE(self);
    tallow_session_release(session->handle);
    Py_XDECREF(session->declared);
    Py_XDECREF(session->output_names);
    PyObject_Free(self);
    Py_DECREF(type);
}

// ---- Opening ----

static bool open_handle(PyObject *model, PyObject *settings, PyObject *operators,
                        tallow_session **handle) {
    Source source;
    if (!source_acquire(model, &source)) {
        return false;
    }
    tallow_options *options = NULL;
    bool opened = options_from_python(settings, operators, &options);
    if (opened) {
        Wait wait;
        wait_begin(&wait);
        opened = wait_end(&wait, tallow_session_open(source.source, options, handle));
    }
    tallow_options_release(options);
    source_release(&source);
    return opened;
}

// First all that the file declares, which includes the weights that may be overridden. Then the
// session's own inputs, of which inference may know more.
static PyObject *declared_type_item(const void *handle, size_t index) {
    const tallow_about *about = tallow_session_about(handle);
    const tallow_value_info *input = index < about->input_count
                                         ? &about->inputs[index]
                                         : tallow_session_input(handle, index - about->input_count);
    return Py_BuildValue("(NN)", text_to_python(input->name), declaration_to_python(input));
}

static PyObject *output_name_item(const void *handle, size_t index) {
    return text_to_python(tallow_session_output(handle, index)->name);
}

static bool remember_names(Session *session) {
    const tallow_session *handle = session->handle;
    size_t count = tallow_session_about(handle)->input_count + tallow_session_input_count(handle);
    PyObject *pairs = tuple_of(handle, count, declared_type_item);
    if (!pairs) {
        return false;
    }
    session->declared = PyObject_CallFunctionObjArgs((PyObject *)&PyDict_Type, pairs, NULL);
    Py_DECREF(pairs);
    if (!session->declared) {
        return false;
    }
    session->output_names = tuple_of(handle, tallow_session_output_count(handle), output_name_item);
    return session->output_names != NULL;
}

static PyObject *session_new(PyTypeObject *type, PyObject *arguments,
                             PyObject *Py_UNUSED(keywords)) {
    PyObject *model = NULL;
    PyObject *settings = NULL;
    PyObject *operators = NULL;
    if (!PyArg_ParseTuple(arguments, "OO!O!", &model, &PyDict_Type, &settings, &PyTuple_Type,
                          &operators)) {
        return NULL;
    }
    PyObject *self = PyType_GenericAlloc(type, 0);
    Session *session = (Session *)self;
    if (self &&
        !(open_handle(model, settings, operators, &session->handle) && remember_names(session))) {
        Py_CLEAR(self);
    }
    return self;
}

// ---- Describing ----

static PyObject *input_item(const void *handle, size_t index) {
    return value_info_to_python(tallow_session_input(handle, index));
}

static PyObject *output_item(const void *handle, size_t index) {
    return value_info_to_python(tallow_session_output(handle, index));
}

static PyObject *session_describe(PyObject *self, PyObject *Py_UNUSED(arguments)) {
    Session *session = (Session *)self;
    if (!session_enter(session)) {
        return NULL;
    }
    const tallow_session *handle = session->handle;
    PyObject *description =
        Py_BuildValue("(NNNN)", tuple_of(handle, tallow_session_input_count(handle), input_item),
                      tuple_of(handle, tallow_session_output_count(handle), output_item),
                      text_to_python(tallow_session_device(handle)),
                      text_to_python(tallow_session_device_reason(handle)));
    session_leave(session);
    return description;
}

// ---- Running ----

static Runnable runnable(PyObject *self) {
    Session *session = (Session *)self;
    return (Runnable){session, NULL, session->output_names};
}

static PyObject *session_run(PyObject *self, PyObject *mapping) {
    return run_with(runnable(self), mapping, RUN_TO_HOST);
}

static PyObject *session_run_on_device(PyObject *self, PyObject *mapping) {
    return run_with(runnable(self), mapping, RUN_ON_DEVICE);
}

static PyObject *session_profile(PyObject *self, PyObject *mapping) {
    return run_with(runnable(self), mapping, RUN_PROFILED);
}

static PyMethodDef session_methods[] = {
    {"run", session_run, METH_O, NULL},
    {"run_on_device", session_run_on_device, METH_O, NULL},
    {"profile", session_profile, METH_O, NULL},
    {"new_state", state_create, METH_O, NULL},
    {"compare", session_compare, METH_VARARGS, NULL},
    {"describe", session_describe, METH_NOARGS, NULL},
    {"about", session_about, METH_NOARGS, NULL},
    {"close", session_close, METH_NOARGS, NULL},
    {NULL, NULL, 0, NULL},
};

static PyType_Slot session_slots[] = {
    {Py_tp_new, session_new},
    {Py_tp_dealloc, session_dealloc},
    {Py_tp_methods, session_methods},
    {0, NULL},
};

PyType_Spec session_spec = {
    .name = "tallow._native.Session",
    .basicsize = sizeof(Session),
    .flags = Py_TPFLAGS_DEFAULT,
    .slots = session_slots,
};
