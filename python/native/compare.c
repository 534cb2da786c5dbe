// Comparing two sessions.
#include "native.h"

static PyObject *difference_item(const void *comparison, size_t index) {
    const tallow_difference *item = tallow_comparison_get(comparison, index);
    return Py_BuildValue("(NNNNNddLLN)", text_to_python(item->name), text_to_python(item->node),
                         text_to_python(item->op), PyBool_FromLong(item->is_output),
                         PyBool_FromLong(item->drifts), item->error, item->largest,
                         (long long)item->differing, (long long)item->count,
                         PyBool_FromLong(item->shapes_differ));
}

static PyObject *compare(const Session *reference, const Session *candidate, const Feeds *feeds,
                         double tolerance) {
    tallow_comparison *comparison = NULL;
    Wait wait;
    wait_begin(&wait);
    tallow_status status = tallow_compare(reference->handle, candidate->handle, feeds->items,
                                          feeds->count, tolerance, &comparison);
    if (!wait_end(&wait, status)) {
        return NULL;
    }
    PyObject *result =
        Py_BuildValue("(NdN)", PyBool_FromLong(tallow_comparison_agrees(comparison)),
                      tallow_comparison_tolerance(comparison),
                      tuple_of(comparison, tallow_comparison_count(comparison), difference_item));
    tallow_comparison_release(comparison);
    return result;
}

PyObject *session_compare(PyObject *self, PyObject *arguments) {
    Session *reference = (Session *)self;
    Session *candidate = NULL;
    PyObject *mapping = NULL;
    double tolerance = TALLOW_DEFAULT_TOLERANCE;
    if (!PyArg_ParseTuple(arguments, "O!O|d", Py_TYPE(self), &candidate, &mapping, &tolerance) ||
        !session_enter(reference)) {
        return NULL;
    }
    PyObject *result = NULL;
    if (session_enter(candidate)) {
        Feeds feeds;
        if (feeds_acquire(mapping, reference->declared, &feeds)) {
            result = compare(reference, candidate, &feeds, tolerance);
        }
        feeds_release(&feeds);
        session_leave(candidate);
    }
    session_leave(reference);
    return result;
}
