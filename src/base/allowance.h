// What one call of the library may spend: memory, within its session's budget, and time, until its
// thread's deadline passes or its check says to stop. See tallow/cancel.h.
//
// The thread knows its allowance, so the code that allocates or loops needs no parameter for it.
#pragma once

#include <stdatomic.h>

#include "base/budget.h"
#include "base/float_mode.h"

typedef struct StopRule {
    bool has_deadline;
    double deadline; // by clock_seconds()
    tallow_cancel_check *check;
    void *context;
} StopRule;

// Only the thread that makes the call uses it.
typedef struct Allowance {
    struct Allowance *outer; // a custom operator may call the library
    Budget *budget;          // or NULL
    size_t refused;          // the size of the last charge that the budget refused
    StopRule rule;
    bool is_watched; // the rule is not empty
    double next_check;
    tallow_status stopped; // why the call must stop; once set, it stays
    // Set while all that the thread computes is thrown away if the call stops. Loops in kernels may
    // then end early.
    bool may_abandon;
    FloatMode callers_mode;
} Allowance;

// Each call lies between these two, and computes in the library's floating-point mode.
void allowance_enter(Allowance *allowance, Budget *budget);
void allowance_leave(const Allowance *allowance);

// NULL outside a call, and on the pool's threads.
Allowance *allowance_current(void);

// For allowance_check().
bool allowance_has_ended(Allowance *allowance);
bool allowance_fail(const Allowance *allowance, Error *error);

// Fails if the call must stop. It costs a few nanoseconds. `allowance` may be NULL.
static inline bool allowance_check(Allowance *allowance, Error *error) {
    return !allowance || !allowance->is_watched || !allowance_has_ended(allowance) ||
           allowance_fail(allowance, error);
}

// For a long loop in a kernel: whether to give up, leaving its results unfinished. The kernel need
// not fail; whoever called it will.
bool work_is_abandoned(void);

// For a thread that helps with another's call: its work is abandoned once the flag is set. NULL
// ends that.
void work_follow(const atomic_bool *is_abandoned);

// As work_is_abandoned(), for a loop whose turns are too short for each to ask.
static inline bool turn_is_abandoned(int64_t turn) {
    enum { TURNS_PER_QUESTION = 64 };
    return (turn + 1) % TURNS_PER_QUESTION == 0 && work_is_abandoned();
}

// And for one over single elements. A view can repeat one for longer than any memory would allow.
static inline bool element_is_abandoned(int64_t index) {
    enum { ELEMENTS_PER_QUESTION = 1 << 14 };
    return (index + 1) % ELEMENTS_PER_QUESTION == 0 && work_is_abandoned();
}
