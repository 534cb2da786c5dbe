/* Stopping calls that take too long.
 *
 * Both settings belong to the calling thread, and stay until it changes them. They apply whenever
 * that thread opens a model, infers shapes, makes a state, or runs, profiles or compares sessions
 * or states. Such a call stops within a few milliseconds, or else when the piece of work in hand is
 * done. Afterwards the session works as before, and a state is as it was. */
#ifndef TALLOW_CANCEL_H
#define TALLOW_CANCEL_H

#include <math.h>

#include "base.h"

#define TALLOW_NO_DEADLINE HUGE_VAL

/* Once this many seconds have passed from now, calls fail with TALLOW_ERROR_TIMEOUT. */
TALLOW_API void tallow_set_deadline(double seconds);

/* A call fails with TALLOW_ERROR_CANCELLED if this returns nonzero. It is asked on the calling
 * thread, when the call starts and then every few milliseconds, and must not use the session.
 * To cancel from another thread or a signal handler, let it read an atomic flag. */
typedef int tallow_cancel_check(void *context);

/* NULL removes the check. */
TALLOW_API void tallow_set_cancel_check(tallow_cancel_check *check, void *context);

#endif
