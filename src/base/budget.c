#include "base/budget.h"

#include <stdatomic.h>

#include "base/allowance.h"
#include "base/memory.h"

struct Budget {
    size_t limit;
    atomic_size_t used;
    atomic_size_t references; // its owner's, and one for each charge
};

bool budget_create(size_t limit, Budget **budget, Error *error) {
    *budget = limit > 0 ? memory_obtain(sizeof **budget, error) : NULL;
    if (*budget) {
        **budget = (Budget){.limit = limit, .references = 1};
    }
    return *budget || limit == 0;
}

// A budget's own block has a charge only if one session's custom operator opened another session.
void budget_release(Budget *budget) {
    if (budget && atomic_fetch_sub(&budget->references, 1) == 1) {
        memory_free(budget);
    }
}

bool charge_take(Charge *charge, size_t size) {
    Allowance *allowance = allowance_current();
    Budget *budget = allowance ? allowance->budget : NULL;
    *charge = (Charge){0};
    if (!budget) {
        return true;
    }
    size_t used = atomic_load(&budget->used);
    do {
        if (size > budget->limit - used) {
            allowance->refused = size;
            return false;
        }
    } while (!atomic_compare_exchange_weak(&budget->used, &used, used + size));
    atomic_fetch_add(&budget->references, 1);
    *charge = (Charge){budget, size};
    return true;
}

void charge_refund(Charge *charge) {
    Charge refunded = *charge;
    if (refunded.budget) {
        *charge = (Charge){0};
        atomic_fetch_sub(&refunded.budget->used, refunded.size);
        budget_release(refunded.budget);
    }
}

static void append_bytes(Error *error, size_t size) {
    static const char *const UNITS[] = {"bytes", "kB", "MB", "GB", "TB"};
    const double step = 1000;
    double amount = (double)size;
    int unit = 0;
    for (; amount >= step && unit + 1 < COUNT_OF(UNITS); unit++) {
        amount /= step;
    }
    error_append(error, "%.4g %s", amount, UNITS[unit]);
}

bool budget_explain_refusal(Error *error) {
    Allowance *allowance = allowance_current();
    if (!allowance || allowance->refused == 0) {
        return false;
    }
    error_set(error, TALLOW_ERROR_MEMORY, "the memory budget of ");
    append_bytes(error, allowance->budget->limit);
    error_append(error, " is too small: ");
    append_bytes(error, atomic_load(&allowance->budget->used));
    error_append(error, " in use, and ");
    append_bytes(error, allowance->refused);
    error_append(error, " more needed");
    allowance->refused = 0;
    return true;
}
