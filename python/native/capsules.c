// DLPack's capsules. A consumer renames a capsule when it takes the structure inside; a capsule
// that dies under its first name calls the deleter itself.
//
// tallow.h knows only the versioned structure, so an unversioned one goes inside an adapter. A
// deleter may run on any thread, without the GIL, so adapters do not come from Python's allocator.
#include "native.h"

#include <stdlib.h>

#include "base/dlpack.h"

static const char VERSIONED[] = "dltensor_versioned";
static const char VERSIONED_USED[] = "used_dltensor_versioned";
static const char UNVERSIONED[] = "dltensor";
static const char UNVERSIONED_USED[] = "used_dltensor";

// ---- In ----

static void delete_versioned_adapter(DlpackManaged *adapter) {
    DlpackUnversioned *inner = adapter->manager_ctx;
    if (inner->deleter) {
        inner->deleter(inner);
    }
    free(adapter);
}

// The old structure cannot say whether it may be written, so it may not.
static DlpackManaged *to_versioned(DlpackUnversioned *inner) {
    DlpackManaged *adapter = malloc(sizeof *adapter);
    if (adapter) {
        *adapter = (DlpackManaged){.version = {DLPACK_MAJOR, 0},
                                   .manager_ctx = inner,
                                   .deleter = delete_versioned_adapter,
                                   .flags = DLPACK_READ_ONLY,
                                   .dl_tensor = inner->dl_tensor};
    }
    return adapter;
}

PyObject *memory_from_capsule(PyObject *Py_UNUSED(module), PyObject *capsule) {
    bool versioned = PyCapsule_IsValid(capsule, VERSIONED);
    if (!versioned && !PyCapsule_IsValid(capsule, UNVERSIONED)) {
        raise_error(TALLOW_ERROR_ARGUMENT,
                    "__dlpack__ gave %R, which is not an unused DLPack capsule", capsule);
        return NULL;
    }
    const char *name = PyCapsule_GetName(capsule);
    void *contents = PyCapsule_GetPointer(capsule, name);
    DlpackManaged *managed = versioned ? contents : to_versioned(contents);
    if (!managed) {
        return PyErr_NoMemory();
    }
    PyCapsule_SetName(capsule, versioned ? VERSIONED_USED : UNVERSIONED_USED);
    tallow_tensor *tensor = NULL;
    PyThreadState *thread = PyEval_SaveThread();
    tallow_status status =
        tallow_tensor_from_dlpack((struct DLManagedTensorVersioned *)managed, &tensor);
    PyEval_RestoreThread(thread);
    if (status != TALLOW_OK) {
        PyCapsule_SetName(capsule, name);
        free(versioned ? NULL : managed);
    }
    return succeeded(status) ? memory_from_tensor(tensor) : NULL;
}

// ---- Out ----

static void delete_unversioned_adapter(DlpackUnversioned *adapter) {
    dlpack_delete(adapter->manager_ctx);
    free(adapter);
}

static void destroy_capsule(PyObject *capsule) {
    PendingError pending = put_error_aside();
    if (PyCapsule_IsValid(capsule, VERSIONED)) {
        dlpack_delete(PyCapsule_GetPointer(capsule, VERSIONED));
    } else if (PyCapsule_IsValid(capsule, UNVERSIONED)) {
        delete_unversioned_adapter(PyCapsule_GetPointer(capsule, UNVERSIONED));
    }
    restore_error(pending);
}

// Takes `inner` only on success.
static PyObject *unversioned_capsule(DlpackManaged *inner) {
    if (inner->flags & DLPACK_READ_ONLY) {
        PyErr_SetString(PyExc_BufferError,
                        "the tensor is read-only, which DLPack cannot say before version 1.0");
        return NULL;
    }
    DlpackUnversioned *adapter = malloc(sizeof *adapter);
    if (!adapter) {
        return PyErr_NoMemory();
    }
    *adapter = (DlpackUnversioned){inner->dl_tensor, inner, delete_unversioned_adapter};
    PyObject *capsule = PyCapsule_New(adapter, UNVERSIONED, destroy_capsule);
    if (!capsule) {
        free(adapter);
    }
    return capsule;
}

PyObject *memory_to_capsule(PyObject *memory, PyObject *arguments) {
    int versioned = 0;
    int copied = 0;
    if (!PyArg_ParseTuple(arguments, "pp", &versioned, &copied)) {
        return NULL;
    }
    struct DLManagedTensorVersioned *exported = NULL;
    PyThreadState *thread = PyEval_SaveThread();
    tallow_status status = tallow_tensor_to_dlpack(memory_tensor(memory), &exported);
    PyEval_RestoreThread(thread);
    if (!succeeded(status)) {
        return NULL;
    }
    DlpackManaged *managed = (DlpackManaged *)exported;
    managed->flags |= copied ? DLPACK_COPIED : 0;
    PyObject *capsule = versioned ? PyCapsule_New(managed, VERSIONED, destroy_capsule)
                                  : unversioned_capsule(managed);
    if (!capsule) {
        dlpack_delete(managed);
    }
    return capsule;
}
