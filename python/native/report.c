// Shape inference.
#include "native.h"

// Reads one (name, sizes) pair. The name lives as long as the pair.
static bool read_shape(PyObject *pair, tallow_input_shape *shape, int64_t *storage) {
    PyObject *name = NULL;
    PyObject *sizes = NULL;
    if (!PyArg_ParseTuple(pair, "OO!", &name, &PyTuple_Type, &sizes)) {
        return false;
    }
    shape->name = text_from_python(name, "an input's name");
    shape->shape = storage;
    return shape->name &&
           sizes_from_python(sizes, TALLOW_ERROR_INPUT, shape->name, &shape->rank, storage);
}

static PyObject *value_item(const void *report, size_t index) {
    return value_info_to_python(tallow_report_value(report, index));
}

static PyObject *diagnostic_item(const void *report, size_t index) {
    const tallow_diagnostic *diagnostic = tallow_report_diagnostic(report, index);
    const char *severity = diagnostic->severity == TALLOW_SEVERITY_ERROR ? "error" : "warning";
    return Py_BuildValue("(sNNN)", severity, text_to_python(diagnostic->node),
                         text_to_python(diagnostic->op), text_to_python(diagnostic->message));
}

static PyObject *infer(PyObject *model, const tallow_options *options,
                       const tallow_input_shape *shapes, size_t count) {
    Source source;
    if (!source_acquire(model, &source)) {
        return NULL;
    }
    tallow_report *report = NULL;
    Wait wait;
    wait_begin(&wait);
    bool done =
        wait_end(&wait, tallow_infer_shapes(source.source, options, shapes, count, &report));
    source_release(&source);
    if (!done) {
        return NULL;
    }
    PyObject *result =
        Py_BuildValue("(NN)", tuple_of(report, tallow_report_value_count(report), value_item),
                      tuple_of(report, tallow_report_diagnostic_count(report), diagnostic_item));
    tallow_report_release(report);
    return result;
}

PyObject *infer_shapes(PyObject *Py_UNUSED(module), PyObject *arguments) {
    PyObject *model = NULL;
    PyObject *pairs = NULL;
    PyObject *settings = NULL;
    PyObject *operators = NULL;
    if (!PyArg_ParseTuple(arguments, "OO!O!O!", &model, &PyTuple_Type, &pairs, &PyDict_Type,
                          &settings, &PyTuple_Type, &operators)) {
        return NULL;
    }
    size_t count = (size_t)PyTuple_Size(pairs);
    tallow_input_shape *shapes = PyMem_Calloc(count, sizeof *shapes);
    int64_t(*sizes)[TALLOW_MAX_RANK] = PyMem_Calloc(count, sizeof *sizes);
    bool ready = shapes && sizes;
    if (!ready) {
        PyErr_NoMemory();
    }
    for (size_t i = 0; ready && i < count; i++) {
        ready = read_shape(PyTuple_GetItem(pairs, (Py_ssize_t)i), &shapes[i], sizes[i]);
    }
    tallow_options *options = NULL;
    ready = ready && options_from_python(settings, operators, &options);
    PyObject *result = ready ? infer(model, options, shapes, count) : NULL;
    tallow_options_release(options);
    PyMem_Free(shapes);
    PyMem_Free(sizes);
    return result;
}
