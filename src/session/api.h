// What the public functions share: reporting errors, and options.
#pragma once

#include "base/allowance.h"
#include "lower/lower.h"
#include "opt/opt.h"
#include "plan/device.h"

// This thread's error, which tallow_last_error() reads. Public functions fail straight into it.
Error *api_error(void);

// TALLOW_OK if `done`, and else the status of this thread's error.
tallow_status api_status(bool done);

// arena_guard() for the whole of a call, which may be cancelled and keeps within the budget.
bool api_guard(Budget *budget, bool (*body)(void *context, Error *error), void *context,
               Error *error);

// Fails unless the pointer is given.
static inline bool api_require(const void *pointer, const char *parameter) {
    return pointer || FAIL(api_error(), TALLOW_ERROR_ARGUMENT, "%s is NULL", parameter);
}

enum { OPTION_CAPACITY = 32 };

struct tallow_options {
    char device[OPTION_CAPACITY]; // "" for the default
    char isa[OPTION_CAPACITY];
    int threads;
    size_t memory_budget; // 0 for none
    Precision precision;
    PassSet disabled;
    CustomOperators operators;
    Arena arena; // holds the operators, in options that the caller made
};

// A copy of the options, which borrows their operators, or the defaults for NULL.
tallow_options options_or_defaults(const tallow_options *options);
