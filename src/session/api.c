#include "session/api.h"

static _Thread_local Error last_error;

const char *tallow_version(void) {
    return TALLOW_VERSION;
}

const char *tallow_last_error(void) {
    return last_error.message;
}

Error *api_error(void) {
    return &last_error;
}

tallow_status api_status(bool done) {
    return done ? TALLOW_OK : last_error.status;
}

bool api_guard(Budget *budget, bool (*body)(void *context, Error *error), void *context,
               Error *error) {
    Allowance allowance;
    allowance_enter(&allowance, budget);
    // The body may have met the stop where it could only make a diagnostic of it.
    bool done = allowance_check(&allowance, error) && arena_guard(body, context, error) &&
                (!allowance.stopped || allowance_fail(&allowance, error));
    allowance_leave(&allowance);
    return done;
}
