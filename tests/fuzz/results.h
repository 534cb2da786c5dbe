// Checks on the outputs of a fuzzed model. Each ends the program at a fault.
#pragma once

#include <stdbool.h>

#include "tallow.h"

// An output must have the type and the fixed sizes that were inferred for it.
void expect_as_inferred(const tallow_report *report, const char *name, tallow_tensor *output);

// Whether every correct engine gives this model's outputs exactly: nothing in it rounds.
bool is_exact(const tallow_report *report);

// The outputs of two runs must be equal. Floats may differ by this share of the largest.
void expect_equal(tallow_tensor *got, tallow_tensor *wanted, double tolerance);
