// Custom operators written in Python. Each one's context is a tallow.Operator, which turns the
// plain tuples made here into what its user's functions see, and back.
#include "native.h"

#include <string.h>

// The steps of a rule, beyond tallow_arithmetic's.
enum { STEP_CONSTANT = TALLOW_MAXIMUM + 1, STEP_INPUT, STEP_EQUAL };

static size_t element_count(int rank, const int64_t *shape) {
    size_t count = 1;
    for (int axis = 0; axis < rank; axis++) {
        count *= (size_t)shape[axis];
    }
    return count;
}

static PyObject *string_item(const void *strings, size_t index) {
    const tallow_string *string = (const tallow_string *)strings + index;
    return PyUnicode_DecodeUTF8(string->bytes, (Py_ssize_t)string->size, "surrogateescape");
}

// The elements are copied, since Python may keep them for longer than they last.
static PyObject *array_to_python(const tallow_array *array) {
    if (!array) {
        return Py_NewRef(Py_None);
    }
    size_t count = element_count(array->rank, array->shape);
    Py_ssize_t size = (Py_ssize_t)(count * tallow_dtype_size(array->dtype));
    PyObject *data = array->dtype == TALLOW_STRING ? tuple_of(array->data, count, string_item)
                                                   : PyBytes_FromStringAndSize(array->data, size);
    return Py_BuildValue("(NsNN)", text_to_python(array->name), tallow_dtype_name(array->dtype),
                         sizes_to_python(array->rank, array->shape), data);
}

static PyObject *attribute_item(const void *node, size_t index) {
    return array_to_python(tallow_node_attribute_at(node, index));
}

static PyObject *apply(PyObject *definition, const char *method, const tallow_node *node,
                       ItemFunction *input_item) {
    size_t attribute_count = 0;
    while (tallow_node_attribute_at(node, attribute_count)) {
        attribute_count++;
    }
    return PyObject_CallMethod(definition, method, "NnN",
                               tuple_of(node, attribute_count, attribute_item),
                               (Py_ssize_t)tallow_node_output_count(node),
                               tuple_of(node, tallow_node_input_count(node), input_item));
}

// Makes the exception the node's error, and returns it.
static PendingError fail_with_exception(tallow_node *node, PyObject *definition) {
    PendingError pending = put_error_aside();
    normalize_error(&pending);
    PyObject *text = PyObject_CallMethod(definition, "_describe_failure", "(O)", pending.value);
    tallow_node_fail(node, text ? PyUnicode_AsUTF8AndSize(text, NULL) : NULL);
    Py_XDECREF(text);
    PyErr_Clear();
    return pending;
}

// ---- The rule ----

typedef struct Typed {
    tallow_node *node;
    const tallow_type *type;
} Typed;

static PyObject *extent_item(const void *owner, size_t axis) {
    const Typed *typed = owner;
    tallow_size size = tallow_extent_describe(typed->node, typed->type->shape[axis]);
    return size.expression ? text_to_python(size.expression) : PyLong_FromLongLong(size.value);
}

static PyObject *input_type_item(const void *node, size_t index) {
    Typed typed = {(tallow_node *)node, tallow_node_input_type(node, index)};
    if (!typed.type) {
        return Py_NewRef(Py_None);
    }
    return Py_BuildValue("(sN)", tallow_dtype_name(typed.type->dtype),
                         tuple_of(&typed, (size_t)typed.type->rank, extent_item));
}

typedef struct Replay {
    tallow_node *node;
    tallow_extent *results;
    Py_ssize_t count; // so far
} Replay;

static tallow_extent result_of(const Replay *replay, int64_t step) {
    return step >= 0 && step < replay->count ? replay->results[step] : NULL;
}

static bool replay_step(Replay *replay, PyObject *step) {
    int operation = 0;
    long long a = 0;
    long long b = 0;
    const char *message = NULL;
    if (!PyArg_ParseTuple(step, "iLLs", &operation, &a, &b, &message)) {
        return false;
    }
    tallow_node *node = replay->node;
    tallow_extent result = NULL;
    if (operation == STEP_CONSTANT) {
        result = tallow_extent_of(node, a);
    } else if (operation == STEP_INPUT) {
        const tallow_type *type = tallow_node_input_type(node, (size_t)a);
        result = type && b >= 0 && b < type->rank ? type->shape[b] : NULL;
    } else if (operation == STEP_EQUAL) {
        tallow_extent_require_equal(node, result_of(replay, a), result_of(replay, b), message);
    } else {
        result = tallow_extent_compute(node, result_of(replay, a), (tallow_arithmetic)operation,
                                       result_of(replay, b));
    }
    replay->results[replay->count++] = result;
    return true;
}

static bool declare_output(const Replay *replay, Py_ssize_t index, PyObject *output) {
    const char *dtype = NULL;
    PyObject *sizes = NULL;
    int64_t steps[TALLOW_MAX_RANK];
    tallow_type type = {0};
    if (!PyArg_ParseTuple(output, "sO!", &dtype, &PyTuple_Type, &sizes) ||
        !sizes_from_python(sizes, TALLOW_ERROR_ARGUMENT, "an output", &type.rank, steps)) {
        return false;
    }
    type.dtype = strcmp(dtype, "object") == 0 ? TALLOW_STRING : dtype_named(dtype);
    for (int axis = 0; axis < type.rank; axis++) {
        type.shape[axis] = result_of(replay, steps[axis]);
    }
    tallow_node_declare_output(replay->node, (size_t)index, &type);
    return true;
}

static bool declare_outputs(tallow_node *node, PyObject *result) {
    PyObject *steps = NULL;
    PyObject *outputs = NULL;
    if (!PyArg_ParseTuple(result, "O!O!", &PyTuple_Type, &steps, &PyTuple_Type, &outputs)) {
        return false;
    }
    Replay replay = {node, PyMem_Calloc((size_t)PyTuple_Size(steps), sizeof(tallow_extent)), 0};
    if (!replay.results) {
        PyErr_NoMemory();
        return false;
    }
    bool done = true;
    for (Py_ssize_t i = 0; done && i < PyTuple_Size(steps); i++) {
        done = replay_step(&replay, PyTuple_GetItem(steps, i));
    }
    for (Py_ssize_t i = 0; done && i < PyTuple_Size(outputs); i++) {
        done = declare_output(&replay, i, PyTuple_GetItem(outputs, i));
    }
    PyMem_Free(replay.results);
    return done;
}

// A rule's exception becomes only a diagnostic. One that a kernel left is still to be raised.
// Ctrl-C is passed on, for the call to stop or for Python to see afterwards.
static void run_rule(tallow_node *node, void *definition) {
    PyGILState_STATE state = PyGILState_Ensure();
    PendingError earlier = put_error_aside();
    PyObject *result = apply(definition, "_apply_rule", node, input_type_item);
    if (!result || !declare_outputs(node, result)) {
        bool interrupted = PyErr_Occurred() && PyErr_ExceptionMatches(PyExc_KeyboardInterrupt);
        restore_error(fail_with_exception(node, definition));
        if (interrupted) {
            PyErr_SetInterrupt();
        }
    }
    Py_XDECREF(result);
    restore_error(earlier);
    PyGILState_Release(state);
}

// ---- The kernel ----

static PyObject *input_item(const void *node, size_t index) {
    return array_to_python(tallow_node_input(node, index));
}

static bool store_output(tallow_node *node, Py_ssize_t index, PyObject *output) {
    const char *name = NULL;
    PyObject *sizes = NULL;
    Py_buffer bytes;
    if (!PyArg_ParseTuple(output, "sO!y*", &name, &PyTuple_Type, &sizes, &bytes)) {
        return false;
    }
    tallow_dtype dtype = dtype_named(name);
    int64_t shape[TALLOW_MAX_RANK];
    int rank = 0;
    bool done = sizes_from_python(sizes, TALLOW_ERROR_ARGUMENT, "an output", &rank, shape);
    void *data = done ? tallow_node_allocate_output(node, (size_t)index, dtype, rank, shape) : NULL;
    if (data && (size_t)bytes.len != element_count(rank, shape) * tallow_dtype_size(dtype)) {
        tallow_node_fail(node, "an output's bytes do not match its shape");
    } else if (data) {
        memcpy(data, bytes.buf, (size_t)bytes.len);
    }
    PyBuffer_Release(&bytes);
    return done;
}

// A kernel's exception stays set on the thread, and becomes the cause of the run's.
static void run_kernel(tallow_node *node, void *definition) {
    PyGILState_STATE state = PyGILState_Ensure();
    PyObject *outputs = apply(definition, "_apply_kernel", node, input_item);
    bool done = outputs && PyTuple_Size(outputs) >= 0;
    for (Py_ssize_t i = 0; done && i < PyTuple_Size(outputs); i++) {
        done = store_output(node, i, PyTuple_GetItem(outputs, i));
    }
    if (!done) {
        restore_error(fail_with_exception(node, definition));
    }
    Py_XDECREF(outputs);
    PyGILState_Release(state);
}

bool add_operators(PyObject *operators, tallow_options *options) {
    for (Py_ssize_t i = 0; i < PyTuple_Size(operators); i++) {
        PyObject *item = PyTuple_GetItem(operators, i);
        tallow_operator definition = {.rule = run_rule, .kernel = run_kernel, .context = item};
        PyObject *unused = NULL;
        if (!PyObject_HasAttrString(item, "_apply_rule") || !PyTuple_Check(item)) {
            PyErr_Format(PyExc_TypeError, "%R is not a tallow.Operator", item);
            return false;
        }
        if (!PyArg_ParseTuple(item, "ssOO;an operator's domain and name must be str",
                              &definition.domain, &definition.name, &unused, &unused) ||
            !succeeded(tallow_options_add_operator(options, &definition))) {
            return false;
        }
    }
    return true;
}
