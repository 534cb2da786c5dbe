// Memory that callers know by its address.
#include "native.h"

#include <string.h>

#include "base/dlpack.h"

PyObject *memory_from_address(PyObject *Py_UNUSED(module), PyObject *arguments) {
    PyObject *number = NULL;
    PyObject *shape = NULL;
    const char *dtype_name = NULL;
    const char *device = NULL;
    int rank = 0;
    int64_t sizes[TALLOW_MAX_RANK];
    if (!PyArg_ParseTuple(arguments, "OO!ss", &number, &PyTuple_Type, &shape, &dtype_name,
                          &device) ||
        !sizes_from_python(shape, TALLOW_ERROR_ARGUMENT, "the shape", &rank, sizes)) {
        return NULL;
    }
    void *address = PyLong_AsVoidPtr(number);
    if (PyErr_Occurred()) {
        return NULL;
    }
    tallow_dtype dtype = dtype_named(dtype_name);
    tallow_tensor *tensor = NULL;
    tallow_status status =
        strcmp(device, "cpu") == 0
            ? tallow_tensor_wrap(dtype, rank, sizes, address, &tensor)
            : tallow_tensor_wrap_device(device, dtype, rank, sizes, address, &tensor);
    return succeeded(status) ? memory_from_tensor(tensor) : NULL;
}

// By way of DLPack, which makes the tensor expect changes to that memory from now on.
PyObject *memory_address(PyObject *memory, PyObject *Py_UNUSED(unused)) {
    struct DLManagedTensorVersioned *exported = NULL;
    if (!succeeded(tallow_tensor_to_dlpack(memory_tensor(memory), &exported))) {
        return NULL;
    }
    DlpackManaged *managed = (DlpackManaged *)exported;
    char *address = (char *)managed->dl_tensor.data + managed->dl_tensor.byte_offset;
    dlpack_delete(managed);
    return PyLong_FromVoidPtr(address);
}

PyObject *memory_assign(PyObject *memory, PyObject *arguments) {
    PyObject *source = NULL;
    if (!PyArg_ParseTuple(arguments, "O!", imports.memory_type, &source)) {
        return NULL;
    }
    PyThreadState *thread = PyEval_SaveThread();
    tallow_status status = tallow_tensor_assign(memory_tensor(memory), memory_tensor(source));
    PyEval_RestoreThread(thread);
    return succeeded(status) ? Py_NewRef(Py_None) : NULL;
}
