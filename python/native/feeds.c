// Inputs. A dense, aligned buffer of native numbers is used where it lies; tallow._arrays.prepare
// makes such a buffer of anything else that does not share its memory as a tensor.
#include "native.h"

#include <string.h>

// The `struct` module's codes for each type. The width of C's integers varies, so the buffer's item
// size picks among the rows that have its code.
static const struct {
    const char *codes;
    tallow_dtype dtype;
} FORMATS[] = {
    {"f", TALLOW_FLOAT32}, {"lq", TALLOW_INT64},  {"il", TALLOW_INT32},  {"?", TALLOW_BOOL},
    {"e", TALLOW_FLOAT16}, {"d", TALLOW_FLOAT64}, {"B", TALLOW_UINT8},   {"b", TALLOW_INT8},
    {"H", TALLOW_UINT16},  {"h", TALLOW_INT16},   {"IL", TALLOW_UINT32}, {"LQ", TALLOW_UINT64},
};

static tallow_dtype dtype_of_view(const Py_buffer *view) {
    if (!view->format || strlen(view->format) != 1) {
        return TALLOW_UNDEFINED;
    }
    for (size_t i = 0; i < sizeof FORMATS / sizeof FORMATS[0]; i++) {
        if (strchr(FORMATS[i].codes, view->format[0]) &&
            tallow_dtype_size(FORMATS[i].dtype) == (size_t)view->itemsize) {
            return FORMATS[i].dtype;
        }
    }
    return TALLOW_UNDEFINED;
}

tallow_dtype dtype_named(const char *name) {
    for (int number = 1; number < DTYPE_LIMIT; number++) {
        if (strcmp(tallow_dtype_name((tallow_dtype)number), name) == 0) {
            return (tallow_dtype)number;
        }
    }
    return TALLOW_UNDEFINED;
}

// Views `value` if it can be used where it lies. If not, is TALLOW_UNDEFINED with no exception.
static tallow_dtype view_in_place(PyObject *value, Py_buffer *view) {
    if (PyObject_GetBuffer(value, view, PyBUF_C_CONTIGUOUS | PyBUF_FORMAT) != 0) {
        PyErr_Clear();
        return TALLOW_UNDEFINED;
    }
    tallow_dtype dtype = dtype_of_view(view);
    if (dtype == TALLOW_UNDEFINED || (uintptr_t)view->buf % (size_t)view->itemsize != 0) {
        PyBuffer_Release(view);
        return TALLOW_UNDEFINED;
    }
    return dtype;
}

// Views what Python makes of `value`. Is TALLOW_UNDEFINED on failure.
static tallow_dtype view_prepared(PyObject *name, PyObject *value, PyObject *declared,
                                  Py_buffer *view) {
    PyObject *expected = PyDict_GetItem(declared, name);
    expected = expected ? expected : Py_None;
    PyObject *prepared = PyObject_CallFunctionObjArgs(imports.prepare, name, value, expected, NULL);
    PyObject *array = NULL;
    const char *dtype_name = NULL;
    tallow_dtype dtype = TALLOW_UNDEFINED;
    if (prepared && PyArg_ParseTuple(prepared, "Os", &array, &dtype_name)) {
        dtype = dtype_named(dtype_name);
        if (dtype == TALLOW_UNDEFINED) {
            raise_error(TALLOW_ERROR_INPUT, "input \"%U\" has type %s, which is not supported",
                        name, dtype_name);
        } else if (PyObject_GetBuffer(array, view, PyBUF_C_CONTIGUOUS) != 0) {
            dtype = TALLOW_UNDEFINED;
        }
    }
    Py_XDECREF(prepared);
    return dtype;
}

static bool wrap_view(const Py_buffer *view, tallow_dtype dtype, tallow_feed *feed) {
    if (view->ndim > TALLOW_MAX_RANK) {
        return raise_error(TALLOW_ERROR_INPUT, "input \"%s\" has %d axes, but the limit is %d",
                           feed->name, view->ndim, TALLOW_MAX_RANK);
    }
    int64_t shape[TALLOW_MAX_RANK];
    for (int axis = 0; axis < view->ndim; axis++) {
        shape[axis] = view->shape[axis];
    }
    return succeeded(tallow_tensor_wrap(dtype, view->ndim, shape, view->buf, &feed->tensor));
}

// Leaves the feed without a tensor if `value` is neither a tallow.Tensor nor a DLPack producer.
static bool take_shared(PyObject *name, PyObject *value, tallow_feed *feed) {
    // Looked up on first use, since its module imports this one.
    static PyObject *share;
    if (!share && !import_from("tallow._tensor", "share", &share)) {
        return false;
    }
    PyObject *memory = PyObject_CallFunctionObjArgs(share, name, value, NULL);
    if (!memory) {
        return false;
    }
    feed->tensor = memory == Py_None ? NULL : tallow_tensor_retain(memory_tensor(memory));
    Py_DECREF(memory);
    return true;
}

static bool add_feed(Feeds *feeds, PyObject *name, PyObject *value, PyObject *declared) {
    tallow_feed *feed = &feeds->items[feeds->count];
    Py_buffer *view = &feeds->views[feeds->count];
    *feed = (tallow_feed){.name = text_from_python(name, "an input's name")};
    if (!feed->name) {
        return false;
    }
    PyObject *declaration = PyDict_GetItem(declared, name);
    if (declaration && PyTuple_Check(declaration)) {
        bool done = object_from_python(name, value, declaration, &feed->tensor);
        feeds->count += feed->tensor != NULL;
        return done;
    }
    tallow_dtype dtype = view_in_place(value, view);
    if (dtype == TALLOW_UNDEFINED) {
        if (!take_shared(name, value, feed)) {
            return false;
        }
        if (feed->tensor) {
            feeds->count++;
            return true;
        }
        dtype = view_prepared(name, value, declared, view);
    }
    if (dtype == TALLOW_UNDEFINED) {
        return false;
    }
    feeds->count++;
    return wrap_view(view, dtype, feed);
}

bool feeds_acquire(PyObject *mapping, PyObject *declared, Feeds *feeds) {
    *feeds = (Feeds){0};
    if (!PyDict_Check(mapping) && !PyObject_HasAttrString(mapping, "keys")) {
        PyErr_Format(PyExc_TypeError, "feeds must map input names to arrays, but is a %R",
                     Py_TYPE(mapping));
        return false;
    }
    feeds->owner = PyDict_New();
    if (!feeds->owner || PyDict_Update(feeds->owner, mapping) != 0) {
        return false;
    }
    size_t count = (size_t)PyDict_Size(feeds->owner);
    feeds->items = PyMem_Calloc(count, sizeof *feeds->items);
    feeds->views = PyMem_Calloc(count, sizeof *feeds->views);
    if (!feeds->items || !feeds->views) {
        PyErr_NoMemory();
        return false;
    }
    Py_ssize_t position = 0;
    PyObject *name = NULL;
    PyObject *value = NULL;
    while (PyDict_Next(feeds->owner, &position, &name, &value)) {
        if (!add_feed(feeds, name, value, declared)) {
            return false;
        }
    }
    return true;
}

void feeds_release(Feeds *feeds) {
    for (size_t i = 0; i < feeds->count; i++) {
        release_tensor(feeds->items[i].tensor);
        PyBuffer_Release(&feeds->views[i]);
    }
    PyMem_Free(feeds->items);
    PyMem_Free(feeds->views);
    Py_XDECREF(feeds->owner);
}

PyObject *copy_to_memory(PyObject *Py_UNUSED(module), PyObject *arguments) {
    PyObject *value = NULL;
    const char *device = NULL;
    if (!PyArg_ParseTuple(arguments, "Oz", &value, &device)) {
        return NULL;
    }
    PyObject *mapping = Py_BuildValue("{sO}", "data", value);
    PyObject *declared = mapping ? PyDict_New() : NULL;
    Feeds feeds = {0};
    bool acquired = declared && feeds_acquire(mapping, declared, &feeds);
    tallow_tensor *copy = NULL;
    if (acquired) {
        PyThreadState *thread = PyEval_SaveThread();
        tallow_status status = tallow_tensor_copy(feeds.items[0].tensor, device, &copy);
        PyEval_RestoreThread(thread);
        acquired = succeeded(status);
    }
    feeds_release(&feeds);
    Py_XDECREF(declared);
    Py_XDECREF(mapping);
    return acquired ? memory_from_tensor(copy) : NULL;
}
