// Sets up the module.
#include "native.h"

Imports imports;

bool import_from(const char *module_name, const char *name, PyObject **object) {
    PyObject *module = PyImport_ImportModule(module_name);
    if (!module) {
        return false;
    }
    *object = PyObject_GetAttrString(module, name);
    Py_DECREF(module);
    return *object != NULL;
}

static bool load_imports(void) {
    imports.memory_type = PyType_FromSpec(&memory_spec);
    imports.state_type = imports.memory_type ? PyType_FromSpec(&state_spec) : NULL;
    imports.objects = imports.state_type ? PyImport_ImportModule("tallow._objects") : NULL;
    return imports.objects && import_from("numpy", "ndarray", &imports.ndarray) &&
           import_from("tallow._arrays", "numpy_dtype", &imports.numpy_dtype) &&
           import_from("tallow._arrays", "prepare", &imports.prepare) &&
           import_from("tallow._stopping", "current_rule", &imports.stop_rule) &&
           import_from("tallow.errors", "BY_STATUS", &imports.errors);
}

static bool add_members(PyObject *module) {
    PyObject *session_type = PyType_FromSpec(&session_spec);
    bool added = session_type && PyModule_AddObjectRef(module, "Session", session_type) == 0 &&
                 PyModule_AddObjectRef(module, "Memory", imports.memory_type) == 0 &&
                 PyModule_AddObjectRef(module, "State", imports.state_type) == 0 &&
                 PyModule_AddStringConstant(module, "VERSION", tallow_version()) == 0;
    Py_XDECREF(session_type);
    return added;
}

static PyMethodDef functions[] = {
    {"infer_shapes", infer_shapes, METH_VARARGS, NULL},
    {"copy", copy_to_memory, METH_VARARGS, NULL},
    {"from_capsule", memory_from_capsule, METH_O, NULL},
    {"from_address", memory_from_address, METH_VARARGS, NULL},
    {"devices", list_devices, METH_NOARGS, NULL},
    {"default_device", default_device, METH_NOARGS, NULL},
    {"set_default_device", set_default_device, METH_VARARGS, NULL},
    {NULL, NULL, 0, NULL},
};

static PyModuleDef definition = {
    .m_base = PyModuleDef_HEAD_INIT,
    .m_name = "tallow._native",
    .m_doc = "Tallow's C interface. Use it through the package.",
    .m_size = -1,
    .m_methods = functions,
};

// Python finds the module by this name.
PyMODINIT_FUNC PyInit__native(void);

PyMODINIT_FUNC PyInit__native(void) {
    if (!load_imports()) {
        return NULL;
    }
    PyObject *module = PyModule_Create(&definition);
    if (module && !add_members(module)) {
        Py_CLEAR(module);
    }
    return module;
}
