// Strings, sequences, maps and optionals. tallow._objects checks and converts Python's forms.
#include "native.h"

#include <string.h>

// Takes `arguments`, a tuple, which may be NULL after a failure.
static PyObject *call_helper(const char *name, PyObject *arguments) {
    PyObject *function = arguments ? PyObject_GetAttrString(imports.objects, name) : NULL;
    PyObject *result = function ? PyObject_CallObject(function, arguments) : NULL;
    Py_XDECREF(function);
    Py_XDECREF(arguments);
    return result;
}

// ---- Inputs ----

static bool from_draft(PyObject *draft, tallow_tensor **tensor);

static bool container_from_drafts(bool is_map, PyObject *drafts, tallow_tensor **container) {
    size_t count = (size_t)PyList_Size(drafts);
    tallow_tensor **items = PyMem_Calloc(count, sizeof(tallow_tensor *));
    if (!items) {
        PyErr_NoMemory();
        return false;
    }
    bool done = true;
    for (size_t i = 0; done && i < count; i++) {
        done = from_draft(PyList_GetItem(drafts, (Py_ssize_t)i), &items[i]);
    }
    done = done && succeeded(is_map ? tallow_map_create(items[0], items[1], container)
                                    : tallow_sequence_create(items, count, container));
    for (size_t i = 0; i < count; i++) {
        tallow_tensor_release(items[i]);
    }
    PyMem_Free((void *)items);
    return done;
}

static bool strings_from_list(int rank, const int64_t *shape, PyObject *list,
                              tallow_tensor **tensor) {
    Py_ssize_t count = PyList_Size(list);
    tallow_string *strings = PyMem_Calloc((size_t)count, sizeof *strings);
    if (!strings) {
        PyErr_NoMemory();
        return false;
    }
    for (Py_ssize_t i = 0; i < count; i++) {
        PyObject *bytes = PyList_GetItem(list, i);
        strings[i] = (tallow_string){PyBytes_AsString(bytes), (size_t)PyBytes_Size(bytes)};
    }
    bool done = succeeded(tallow_tensor_create_strings(rank, shape, strings, tensor));
    PyMem_Free(strings);
    return done;
}

static bool copy_numbers(PyObject *array, tallow_tensor *tensor) {
    void *data = NULL;
    Py_buffer view;
    if (!succeeded(tallow_tensor_write(tensor, &data)) ||
        PyObject_GetBuffer(array, &view, PyBUF_SIMPLE) != 0) {
        return false;
    }
    memcpy(data, view.buf, (size_t)view.len);
    PyBuffer_Release(&view);
    return true;
}

// The caller releases the tensor even on failure.
static bool from_draft(PyObject *draft, tallow_tensor **tensor) {
    const char *tag = NULL;
    PyObject *sizes = NULL;
    PyObject *contents = NULL;
    if (!PyArg_ParseTuple(draft, "sOO", &tag, &sizes, &contents)) {
        return false;
    }
    if (strcmp(tag, "map") == 0 || strcmp(tag, "sequence") == 0) {
        return container_from_drafts(strcmp(tag, "map") == 0, contents, tensor);
    }
    int rank = 0;
    int64_t shape[TALLOW_MAX_RANK];
    if (!sizes_from_python(sizes, TALLOW_ERROR_ARGUMENT, "an input", &rank, shape)) {
        return false;
    }
    tallow_dtype dtype = dtype_named(tag);
    if (dtype == TALLOW_STRING) {
        return strings_from_list(rank, shape, contents, tensor);
    }
    return succeeded(tallow_tensor_create(dtype, rank, shape, tensor)) &&
           copy_numbers(contents, *tensor);
}

PyObject *declaration_to_python(const tallow_value_info *input) {
    const char *dtype = input->dtype ? tallow_dtype_name(input->dtype) : NULL;
    if (input->kind == TALLOW_KIND_TENSOR && input->dtype != TALLOW_STRING && !input->optional) {
        return Py_BuildValue("z", dtype);
    }
    return Py_BuildValue("(NNzz)", PyBool_FromLong(input->optional),
                         PyBool_FromLong(input->kind == TALLOW_KIND_SEQUENCE),
                         input->key ? tallow_dtype_name(input->key) : NULL, dtype);
}

bool object_from_python(PyObject *name, PyObject *value, PyObject *declaration,
                        tallow_tensor **tensor) {
    PyObject *draft = call_helper("draft", Py_BuildValue("(OOO)", name, value, declaration));
    bool done = draft && (draft == Py_None || from_draft(draft, tensor));
    Py_XDECREF(draft);
    return done;
}

// ---- Outputs ----

static PyObject *string_item(const void *tensor, size_t index) {
    tallow_string string;
    if (!succeeded(tallow_tensor_string((tallow_tensor *)tensor, (int64_t)index, &string))) {
        return NULL;
    }
    return PyUnicode_DecodeUTF8(string.bytes, (Py_ssize_t)string.size, "surrogateescape");
}

static PyObject *container_item(const void *container, size_t index) {
    tallow_tensor *item = NULL;
    return succeeded(tallow_tensor_item(container, index, &item)) ? value_to_python(item) : NULL;
}

static PyObject *strings_to_python(tallow_tensor *tensor) {
    PyObject *strings = tuple_of(tensor, (size_t)tallow_tensor_element_count(tensor), string_item);
    return strings ? call_helper("string_array",
                                 Py_BuildValue("(NN)", shape_to_python(tensor), strings))
                   : NULL;
}

PyObject *object_to_python(tallow_tensor *tensor) {
    tallow_kind kind = tallow_tensor_kind(tensor);
    if (kind == TALLOW_KIND_ABSENT) {
        return Py_NewRef(Py_None);
    }
    if (kind == TALLOW_KIND_TENSOR) {
        return strings_to_python(tensor);
    }
    PyObject *items = tuple_of(tensor, tallow_tensor_item_count(tensor), container_item);
    if (!items || kind == TALLOW_KIND_MAP) {
        return call_helper("dictionary", items);
    }
    PyObject *list = PySequence_List(items);
    Py_DECREF(items);
    return list;
}

bool holds_numbers(const tallow_tensor *tensor) {
    return tallow_tensor_kind(tensor) == TALLOW_KIND_TENSOR &&
           tallow_tensor_dtype(tensor) != TALLOW_STRING;
}
