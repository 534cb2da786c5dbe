#include "base/allowance.h"

#include "base/clock.h"
#include "base/lock.h"

static const double CHECK_SECONDS = 2e-3;

static _Thread_local struct {
    StopRule rule;
    Allowance *innermost;
    const atomic_bool *followed;
} thread;

void tallow_set_deadline(double seconds) {
    FloatMode callers_mode;
    float_mode_enter(&callers_mode);
    thread.rule.has_deadline = seconds < TALLOW_NO_DEADLINE;
    if (thread.rule.has_deadline) {
        // The coarse clock lags, and would not show at once that no time is left.
        thread.rule.deadline = seconds > 0 ? clock_seconds() + seconds : 0;
    }
    float_mode_leave(&callers_mode);
}

void tallow_set_cancel_check(tallow_cancel_check *check, void *context) {
    thread.rule.check = check;
    thread.rule.context = context;
}

void allowance_enter(Allowance *allowance, Budget *budget) {
    *allowance = (Allowance){.outer = thread.innermost,
                             .budget = budget,
                             .rule = thread.rule,
                             .is_watched = thread.rule.has_deadline || thread.rule.check};
    float_mode_enter(&allowance->callers_mode);
    thread.innermost = allowance;
}

void allowance_leave(const Allowance *allowance) {
    thread.innermost = allowance->outer;
    float_mode_leave(&allowance->callers_mode);
}

Allowance *allowance_current(void) {
    return thread.innermost;
}

// The check is the program's own code: what it allocates or computes is no part of this call.
static bool is_cancelled(Allowance *allowance) {
    thread.innermost = NULL;
    int postponements = forks_suspend_postponing();
    bool cancelled = allowance->rule.check(allowance->rule.context) != 0;
    forks_resume_postponing(postponements);
    thread.innermost = allowance;
    return cancelled;
}

bool allowance_has_ended(Allowance *allowance) {
    double now = clock_coarse_seconds();
    if (allowance->stopped || now < allowance->next_check) {
        return allowance->stopped != TALLOW_OK;
    }
    allowance->next_check = now + CHECK_SECONDS;
    if (allowance->rule.check && is_cancelled(allowance)) {
        allowance->stopped = TALLOW_ERROR_CANCELLED;
    } else if (allowance->rule.has_deadline && now >= allowance->rule.deadline) {
        allowance->stopped = TALLOW_ERROR_TIMEOUT;
    }
    return allowance->stopped != TALLOW_OK;
}

bool allowance_fail(const Allowance *allowance, Error *error) {
    return FAIL(error, allowance->stopped, "%s",
                allowance->stopped == TALLOW_ERROR_TIMEOUT ? "the deadline has passed"
                                                           : "the call was cancelled");
}

void work_follow(const atomic_bool *is_abandoned) {
    thread.followed = is_abandoned;
}

bool work_is_abandoned(void) {
    if (thread.followed) {
        return atomic_load_explicit(thread.followed, memory_order_relaxed);
    }
    Allowance *allowance = thread.innermost;
    return allowance && allowance->may_abandon && allowance_has_ended(allowance);
}
