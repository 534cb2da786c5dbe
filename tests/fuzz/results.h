// Checks on the outputs of a fuzzed model. Each ends the program at a fault.
#pragma once

#include <stdbool.h>

#include "feeds.h"

// Whether each name in the report's input shapes is fed one size. A run allows several.
bool keeps_names(const tallow_report *report, const Feeds *feeds);

// The session's outputs must have the types and the fixed sizes that were inferred for them.
void expect_as_inferred(const tallow_report *report, const tallow_session *session,
                        tallow_tensor **outputs);

// Whether every correct engine gives this model's outputs exactly: nothing in it rounds.
bool is_exact(const tallow_report *report);

// Whether the model has an operator that may draw random numbers.
bool is_random(const tallow_report *report);

// Whether it has a Loop or a Scan. If that takes no turn, its stacks may lack sizes that can be
// inferred from the fed shapes, but not from the declared ones.
bool has_loop(const tallow_report *report);

// The outputs of two runs must be equal. Floats may differ by this share of the largest.
void expect_equal(tallow_tensor *got, tallow_tensor *wanted, double tolerance);
