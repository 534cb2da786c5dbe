// The Memory type.
#include "native.h"

typedef struct Memory {
    PyObject base;
    tallow_tensor *tensor;
} Memory;

void release_tensor(tallow_tensor *tensor) {
    PendingError pending = put_error_aside();
    tallow_tensor_release(tensor);
    restore_error(pending);
}

PyObject *memory_from_tensor(tallow_tensor *tensor) {
    Memory *memory = PyObject_New(Memory, (PyTypeObject *)imports.memory_type);
    if (!memory) {
        release_tensor(tensor);
        return NULL;
    }
    memory->tensor = tensor;
    return &memory->base;
}

tallow_tensor *memory_tensor(PyObject *memory) {
    return ((Memory *)memory)->tensor;
}

static void memory_dealloc(PyObject *self) {
    PyTypeObject *type = Py_TYPE(self);
    release_tensor(memory_tensor(self));
    PyObject_Free(self);
    Py_DECREF(type);
}

static int memory_get_buffer(PyObject *self, Py_buffer *view, int flags) {
    tallow_tensor *tensor = memory_tensor(self);
    int read_only = tallow_tensor_is_read_only(tensor);
    void *data = NULL;
    if (!succeeded(read_only ? tallow_tensor_read(tensor, (const void **)&data)
                             : tallow_tensor_write(tensor, &data))) {
        view->obj = NULL;
        return -1;
    }
    Py_ssize_t element_size = (Py_ssize_t)tallow_dtype_size(tallow_tensor_dtype(tensor));
    Py_ssize_t size = tallow_tensor_element_count(tensor) * element_size;
    return PyBuffer_FillInfo(view, self, data, size, read_only, flags);
}

static PyObject *memory_describe(PyObject *self, PyObject *Py_UNUSED(arguments)) {
    tallow_tensor *tensor = memory_tensor(self);
    return Py_BuildValue("(sNs)", tallow_dtype_name(tallow_tensor_dtype(tensor)),
                         shape_to_python(tensor), tallow_tensor_device(tensor));
}

static PyMethodDef memory_methods[] = {
    {"describe", memory_describe, METH_NOARGS, NULL},
    {"to_array", memory_to_array, METH_NOARGS, NULL},
    {"to_capsule", memory_to_capsule, METH_VARARGS, NULL},
    {"address", memory_address, METH_NOARGS, NULL},
    {"assign", memory_assign, METH_VARARGS, NULL},
    {NULL, NULL, 0, NULL},
};

static PyType_Slot memory_slots[] = {
    {Py_tp_dealloc, memory_dealloc},
    {Py_tp_methods, memory_methods},
    {Py_bf_getbuffer, memory_get_buffer},
    {0, NULL},
};

PyType_Spec memory_spec = {
    .name = "tallow._native.Memory",
    .basicsize = sizeof(Memory),
    .flags = Py_TPFLAGS_DEFAULT | Py_TPFLAGS_DISALLOW_INSTANTIATION,
    .slots = memory_slots,
};
