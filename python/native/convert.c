// The header's small structures, to and from Python.
#include "native.h"

#include <string.h>

static void set_cause(PendingError cause) {
    PendingError raised = put_error_aside();
    normalize_error(&cause);
    normalize_error(&raised);
    PyException_SetCause(raised.value, cause.value);
    Py_XDECREF(cause.type);
    Py_XDECREF(cause.traceback);
    restore_error(raised);
}

bool succeeded(tallow_status status) {
    if (status == TALLOW_OK) {
        return true;
    }
    if (PyErr_Occurred() && !PyErr_ExceptionMatches(PyExc_Exception)) {
        return false;
    }
    PendingError cause = put_error_aside();
    PyObject *type = PyTuple_GetItem(imports.errors, status);
    PyObject *message = type ? text_to_python(tallow_last_error()) : NULL;
    if (message) {
        PyErr_SetObject(type, message);
        Py_DECREF(message);
    }
    if (cause.type) {
        set_cause(cause);
    }
    return false;
}

bool raise_error(tallow_status status, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    PyErr_FormatV(PyTuple_GetItem(imports.errors, status), format, arguments);
    va_end(arguments);
    return false;
}

PendingError put_error_aside(void) {
    PendingError pending = {0};
    PyErr_Fetch(&pending.type, &pending.value, &pending.traceback);
    return pending;
}

void restore_error(PendingError pending) {
    PyErr_Restore(pending.type, pending.value, pending.traceback);
}

void normalize_error(PendingError *pending) {
    PyErr_NormalizeException(&pending->type, &pending->value, &pending->traceback);
    if (pending->traceback) {
        PyException_SetTraceback(pending->value, pending->traceback);
    }
}

PyObject *text_to_python(const char *text) {
    return PyUnicode_DecodeUTF8(text, (Py_ssize_t)strlen(text), "backslashreplace");
}

const char *text_from_python(PyObject *text, const char *role) {
    if (!PyUnicode_Check(text)) {
        PyErr_Format(PyExc_TypeError, "%s must be a str, not %R", role, text);
        return NULL;
    }
    Py_ssize_t size = 0;
    const char *utf8 = PyUnicode_AsUTF8AndSize(text, &size);
    if (utf8 && strlen(utf8) != (size_t)size) {
        PyErr_Format(PyExc_ValueError, "%s holds a null character: %R", role, text);
        return NULL;
    }
    return utf8;
}

PyObject *tuple_of(const void *owner, size_t count, ItemFunction *item) {
    PyObject *tuple = PyTuple_New((Py_ssize_t)count);
    for (size_t i = 0; tuple && i < count; i++) {
        PyObject *object = item(owner, i);
        if (!object || PyTuple_SetItem(tuple, (Py_ssize_t)i, object) != 0) {
            Py_CLEAR(tuple);
        }
    }
    return tuple;
}

static PyObject *number_item(const void *numbers, size_t index) {
    return PyLong_FromLongLong(((const int64_t *)numbers)[index]);
}

bool sizes_from_python(PyObject *tuple, tallow_status status, const char *subject, int *rank,
                       int64_t *sizes) {
    Py_ssize_t count = PyTuple_Size(tuple);
    if (count > TALLOW_MAX_RANK) {
        return raise_error(status, "%s has %zd axes, but the limit is %d", subject, count,
                           TALLOW_MAX_RANK);
    }
    *rank = (int)count;
    for (int axis = 0; axis < *rank && !PyErr_Occurred(); axis++) {
        sizes[axis] = PyLong_AsLongLong(PyTuple_GetItem(tuple, axis));
    }
    return !PyErr_Occurred();
}

PyObject *sizes_to_python(int rank, const int64_t *sizes) {
    return tuple_of(sizes, (size_t)rank, number_item);
}

PyObject *shape_to_python(const tallow_tensor *tensor) {
    return sizes_to_python(tallow_tensor_rank(tensor), tallow_tensor_shape(tensor));
}

static PyObject *size_item(const void *shape, size_t axis) {
    const tallow_size *size = (const tallow_size *)shape + axis;
    return size->value >= 0 ? PyLong_FromLongLong(size->value) : text_to_python(size->expression);
}

PyObject *value_info_to_python(const tallow_value_info *info) {
    const char *dtype = info->dtype == TALLOW_UNDEFINED ? NULL : tallow_dtype_name(info->dtype);
    PyObject *shape =
        info->rank < 0 ? Py_NewRef(Py_None) : tuple_of(info->shape, (size_t)info->rank, size_item);
    const char *key = info->key == TALLOW_UNDEFINED ? NULL : tallow_dtype_name(info->key);
    return shape ? Py_BuildValue("(NzNizi)", text_to_python(info->name), dtype, shape,
                                 (int)info->kind, key, info->optional)
                 : NULL;
}

bool source_acquire(PyObject *model, Source *source) {
    if (PyObject_CheckBuffer(model)) {
        if (PyObject_GetBuffer(model, &source->view, PyBUF_SIMPLE) != 0) {
            return false;
        }
        source->source = tallow_from_bytes(source->view.buf, (size_t)source->view.len);
        return true;
    }
    PyObject *path = NULL;
    if (!PyUnicode_FSConverter(model, &path)) {
        return false;
    }
    bool held = PyObject_GetBuffer(path, &source->view, PyBUF_SIMPLE) == 0;
    source->source = tallow_from_path(PyBytes_AsString(path));
    Py_DECREF(path);
    return held;
}

void source_release(Source *source) {
    PyBuffer_Release(&source->view);
}

static bool set_options(PyObject *settings, tallow_options *options) {
    Py_ssize_t position = 0;
    PyObject *key = NULL;
    PyObject *setting = NULL;
    while (PyDict_Next(settings, &position, &key, &setting)) {
        const char *name = text_from_python(key, "an option's name");
        const char *value = name ? text_from_python(setting, name) : NULL;
        if (!value || !succeeded(tallow_options_set(options, name, value))) {
            return false;
        }
    }
    return true;
}

bool options_from_python(PyObject *settings, PyObject *operators, tallow_options **options) {
    return succeeded(tallow_options_create(options)) && set_options(settings, *options) &&
           add_operators(operators, *options);
}
