// The extension module tallow._native: tallow.h for Python, on the stable ABI.
//
// Everything that a run does with well-formed arrays happens here, because some models run in a few
// microseconds. Whatever is rare or needs NumPy's knowledge is asked of the Python package.
//
// As in Python's own API, a function that returns NULL or false has set an exception, and an object
// that is returned is a new reference.
#pragma once

#define PY_SSIZE_T_CLEAN
#include <Python.h>

#include <stdbool.h>

#include "tallow.h"

// Greater than the number of any element type.
enum { DTYPE_LIMIT = 64 };

// Objects that are looked up once, when the module is imported, and kept for good.
typedef struct Imports {
    PyObject *ndarray;     // numpy.ndarray
    PyObject *numpy_dtype; // tallow._arrays.numpy_dtype
    PyObject *prepare;     // tallow._arrays.prepare
    PyObject *objects;     // tallow._objects
    PyObject *errors;      // tallow.errors.BY_STATUS
    PyObject *stop_rule;   // tallow._stopping.current_rule
    PyObject *memory_type; // made from memory_spec
    PyObject *state_type;  // and from state_spec
} Imports;

extern Imports imports;

bool import_from(const char *module_name, const char *name, PyObject **object);

// ---- convert.c: the header's small structures, to and from Python ----

// Whether `status` is TALLOW_OK. If not, raises its exception with tallow_last_error(). An
// exception that a custom kernel left set becomes its cause, unless it is one like
// KeyboardInterrupt.
bool succeeded(tallow_status status);

// Raises the status's exception with this message. Returns false.
bool raise_error(tallow_status status, const char *format, ...);

// The exception, if any, while code runs that must not see one.
typedef struct PendingError {
    PyObject *type;
    PyObject *value;
    PyObject *traceback;
} PendingError;

PendingError put_error_aside(void);
void restore_error(PendingError pending);

// Makes the value an instance of its type, which holds its traceback.
void normalize_error(PendingError *pending);

// Bytes that are not UTF-8 become escapes, so that no name or message is lost.
PyObject *text_to_python(const char *text);

// The UTF-8 of a str, which lives as long as the str. `role` says what it is for, in errors.
const char *text_from_python(PyObject *text, const char *role);

// The tuple (item(owner, 0), ..., item(owner, count - 1)).
typedef PyObject *ItemFunction(const void *owner, size_t index);
PyObject *tuple_of(const void *owner, size_t count, ItemFunction *item);

// Reads a tuple of integers into room for TALLOW_MAX_RANK. Too many raise the status's exception.
bool sizes_from_python(PyObject *tuple, tallow_status status, const char *subject, int *rank,
                       int64_t *sizes);

PyObject *sizes_to_python(int rank, const int64_t *sizes);
PyObject *shape_to_python(const tallow_tensor *tensor);

// (name, NumPy's name for the type or None, shape or None, kind, key's type or None, optional).
PyObject *value_info_to_python(const tallow_value_info *info);

// A model's path or bytes, held so that they can be read without the GIL.
typedef struct Source {
    tallow_source source;
    Py_buffer view;
} Source;

bool source_acquire(PyObject *model, Source *source);
void source_release(Source *source);

// Options from a dict of texts and a tuple of tallow.Operator. Release them even on failure.
bool options_from_python(PyObject *settings, PyObject *operators, tallow_options **options);

// ---- waiting.c: calls that Ctrl-C, a deadline or a condition may stop ----

typedef struct Wait {
    struct Wait *outer; // a custom operator may make a call of its own
    double end;         // of its time
    PyThreadState *thread;
    PyObject *condition; // or NULL
    double next_consult;
    bool stops;
} Wait;

// Such a call lies between these two, without the GIL. The second is like succeeded().
void wait_begin(Wait *wait);
bool wait_end(Wait *wait, tallow_status status);

// ---- feeds.c: a mapping of inputs, held so that they can be read without the GIL ----

typedef struct Feeds {
    PyObject *owner; // a private copy of the mapping, which keeps the names alive
    tallow_feed *items;
    Py_buffer *views;
    size_t count;
} Feeds;

// The type of this name, or TALLOW_UNDEFINED.
tallow_dtype dtype_named(const char *name);

// `declared` maps an input's name to its declaration_to_python(). Release `feeds` even on failure.
bool feeds_acquire(PyObject *mapping, PyObject *declared, Feeds *feeds);
void feeds_release(Feeds *feeds);

// A Memory with a copy of what would be fed for a value; see _native.pyi.
PyObject *copy_to_memory(PyObject *module, PyObject *arguments);

// ---- memory.c: the Memory type, which owns a tensor. It is the `base` of an output array ----

extern PyType_Spec memory_spec;

// Always takes the tensor.
PyObject *memory_from_tensor(tallow_tensor *tensor);

// Lives as long as the Memory.
tallow_tensor *memory_tensor(PyObject *memory);

// Releases a tensor whose deleter may run Python code, also while an exception is set.
void release_tensor(tallow_tensor *tensor);

// ---- outputs.c ----

// An array over a Memory's host copy.
PyObject *memory_to_array(PyObject *memory, PyObject *unused);

// A dict from each of the tuple `names` to an array over its tensor, or to a Memory if the outputs
// stay on the device. Always takes the tensors.
PyObject *outputs_to_python(PyObject *names, tallow_tensor **tensors, bool on_device);

// An array, or what objects.c makes of any other value. Always takes the tensor.
PyObject *value_to_python(tallow_tensor *tensor);

// ---- objects.c: strings, sequences, maps and optionals ----

bool holds_numbers(const tallow_tensor *tensor);

// What feeds_acquire() needs to know of an input: for numbers, NumPy's name for the type or None;
// and else a tuple for object_from_python().
PyObject *declaration_to_python(const tallow_value_info *input);

// Makes no tensor of an absent optional. Release the tensor even on failure.
bool object_from_python(PyObject *name, PyObject *value, PyObject *declaration,
                        tallow_tensor **tensor);

// An object array, a list, a dict or None.
PyObject *object_to_python(tallow_tensor *tensor);

// ---- addresses.c, capsules.c and devices.c: see _native.pyi ----

PyObject *memory_from_address(PyObject *module, PyObject *arguments);
PyObject *memory_address(PyObject *memory, PyObject *unused);
PyObject *memory_assign(PyObject *memory, PyObject *arguments);

PyObject *memory_to_capsule(PyObject *memory, PyObject *arguments);
PyObject *memory_from_capsule(PyObject *module, PyObject *capsule);

PyObject *list_devices(PyObject *module, PyObject *unused);
PyObject *default_device(PyObject *module, PyObject *unused);
PyObject *set_default_device(PyObject *module, PyObject *arguments);

// ---- operators.c ----

// Adds a tuple of tallow.Operator, which the caller keeps alive for as long as they are in use.
bool add_operators(PyObject *operators, tallow_options *options);

// ---- session.c: the Session type ----

// The GIL guards every field.
typedef struct Session {
    PyObject base;
    tallow_session *handle; // outlives close() until the last call in progress returns
    size_t calls_in_progress;
    bool closed;
    PyObject *declared;     // input name -> NumPy's name for its type
    PyObject *output_names; // a tuple
} Session;

extern PyType_Spec session_spec;

// Keeps the handle valid, whatever other threads do, until it is left.
bool session_enter(Session *session);
void session_leave(Session *session);

// ---- run.c ----

// A session, or one of its states.
typedef struct Runnable {
    Session *session;
    tallow_state *state;    // or NULL
    PyObject *output_names; // a tuple
} Runnable;

typedef enum RunKind {
    RUN_TO_HOST,
    RUN_ON_DEVICE,
    RUN_PROFILED,
} RunKind;

// Runs on a mapping of inputs, and gives the outputs or the profile.
PyObject *run_with(Runnable runnable, PyObject *mapping, RunKind kind);

// ---- about.c, state.c, compare.c and report.c: see _native.pyi ----

extern PyType_Spec state_spec;

PyObject *session_about(PyObject *self, PyObject *unused);
PyObject *session_compare(PyObject *self, PyObject *arguments);
PyObject *state_create(PyObject *session, PyObject *pairs);

PyObject *infer_shapes(PyObject *module, PyObject *arguments);
