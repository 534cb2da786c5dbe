// Calls that may take long: the GIL is released, and Ctrl-C, deadlines and conditions stop them.
#include "native.h"

#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

// Python is consulted this often at most. Where other threads make the GIL slow to get, it is
// consulted less often, so that waiting takes a small share of the call.
static const double CONSULT_SECONDS = 0.01;
enum { WORK_PER_WAIT = 40 };

static double seconds_now(void) {
    const double nanosecond = 1e-9;
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC_COARSE, &now);
    return (double)now.tv_sec + (double)now.tv_nsec * nanosecond;
}

// Only that thread runs Python's signal handlers.
static bool is_main_thread(void) {
    return syscall(SYS_gettid) == getpid();
}

// An exception counts as true, and stays set.
static bool is_met(PyObject *condition) {
    PyObject *answer = PyObject_CallNoArgs(condition);
    bool met = !answer || PyObject_IsTrue(answer) != 0;
    Py_XDECREF(answer);
    return met;
}

// A custom operator may be holding the GIL already, or have left an exception.
static bool consult_python(const Wait *wait) {
    PyGILState_STATE state = PyGILState_Ensure();
    bool stops = PyErr_Occurred()
                     ? !PyErr_ExceptionMatches(PyExc_Exception)
                     : PyErr_CheckSignals() != 0 || (wait->condition && is_met(wait->condition));
    PyGILState_Release(state);
    return stops;
}

static int should_stop(void *context) {
    Wait *wait = context;
    double now = seconds_now();
    if (wait->next_consult == 0) {
        wait->next_consult = now + CONSULT_SECONDS;
    }
    if (now < wait->next_consult || !Py_IsInitialized() || !(wait->condition || is_main_thread())) {
        return wait->stops;
    }
    wait->stops = consult_python(wait);
    double then = seconds_now();
    wait->next_consult = then + CONSULT_SECONDS + WORK_PER_WAIT * (then - now);
    return wait->stops;
}

// Takes up what the enclosing blocks of tallow.deadline and tallow.cancel_when ask for.
static bool read_rule(Wait *wait, double *seconds) {
    PyObject *rule = PyObject_CallNoArgs(imports.stop_rule);
    if (rule == Py_None) {
        Py_DECREF(rule);
        return true;
    }
    PyObject *terms = rule ? PyObject_CallNoArgs(rule) : NULL;
    PyObject *condition = NULL;
    bool read = terms && PyArg_ParseTuple(terms, "dO", seconds, &condition);
    wait->condition = read && condition != Py_None ? Py_NewRef(condition) : NULL;
    Py_XDECREF(terms);
    Py_XDECREF(rule);
    return read && !(wait->condition && is_met(wait->condition));
}

static _Thread_local Wait *innermost;

// Makes the thread's calls follow this wait's rule, or none.
static void impose(Wait *wait, double now) {
    innermost = wait;
    tallow_set_deadline(wait ? wait->end - now : TALLOW_NO_DEADLINE);
    tallow_set_cancel_check(wait ? should_stop : NULL, wait);
}

void wait_begin(Wait *wait) {
    double seconds = TALLOW_NO_DEADLINE;
    *wait = (Wait){.outer = innermost};
    wait->stops = !read_rule(wait, &seconds);
    const double now = seconds_now();
    wait->end = now + seconds;
    impose(wait, now);
    wait->thread = PyEval_SaveThread();
}

bool wait_end(Wait *wait, tallow_status status) {
    PyEval_RestoreThread(wait->thread);
    impose(wait->outer, wait->outer ? seconds_now() : 0);
    Py_XDECREF(wait->condition);
    // What a signal's handler or a condition raised is itself the reason to stop.
    return !(wait->stops && PyErr_Occurred()) && succeeded(status);
}
