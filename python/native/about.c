// What a model's file says of itself.
#include "native.h"

static PyObject *property_item(const void *properties, size_t index) {
    const tallow_property *property = (const tallow_property *)properties + index;
    return Py_BuildValue("(NN)", text_to_python(property->key), text_to_python(property->value));
}

static PyObject *value_item(const void *values, size_t index) {
    return value_info_to_python((const tallow_value_info *)values + index);
}

static PyObject *path_item(const void *paths, size_t index) {
    return PyUnicode_DecodeFSDefault(((const char *const *)paths)[index]);
}

PyObject *session_about(PyObject *self, PyObject *Py_UNUSED(unused)) {
    Session *session = (Session *)self;
    if (!session_enter(session)) {
        return NULL;
    }
    const tallow_about *about = tallow_session_about(session->handle);
    PyObject *description = Py_BuildValue(
        "((NNNNNL)NNNN)", text_to_python(about->producer), text_to_python(about->domain),
        text_to_python(about->description), text_to_python(about->graph_name),
        text_to_python(about->graph_description), (long long)about->version,
        tuple_of(about->properties, about->property_count, property_item),
        tuple_of(about->inputs, about->input_count, value_item),
        tuple_of(about->outputs, about->output_count, value_item),
        tuple_of(about->data_files, about->data_file_count, path_item));
    session_leave(session);
    return description;
}
