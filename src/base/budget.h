// A limit on the memory that a session holds, on the host and on its GPU together.
#pragma once

#include "base/error.h"

// Any thread may use it. It lasts until it is released and its last charge is refunded, since
// outputs may outlive their session.
typedef struct Budget Budget;

// A limit of 0 means none, and gives NULL.
bool budget_create(size_t limit, Budget **budget, Error *error);
void budget_release(Budget *budget);

// Some bytes that count against a budget. All zeros is no charge.
typedef struct Charge {
    Budget *budget;
    size_t size;
} Charge;

// Charges the budget of the call that this thread is in, if there is one. False if it is too small.
bool charge_take(Charge *charge, size_t size);
void charge_refund(Charge *charge);

// If this thread's call has had a charge refused since this was last asked, says so in the error.
bool budget_explain_refusal(Error *error);
