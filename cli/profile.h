// Where a run's time goes.
#pragma once

#include "inputs.h"
#include "json.h"

enum { MILLISECONDS = 1000, PERCENT = 100 };

// A stretch of seconds_now().
typedef struct Span {
    double start;
    double seconds;
} Span;

typedef struct Profile {
    tallow_profile *steps; // the caller's to release
    Span span;
} Profile;

// Profiles a few runs, and keeps the one of median length.
bool profile_typical_run(tallow_session *session, const Inputs *inputs, const Arguments *arguments,
                         Profile *profile);

// Of all its steps.
double profile_seconds(const tallow_profile *profile);

// Prints the steps, then totals for each kernel. `top` is how many of the slowest steps to list, or
// -1 for all steps in order.
void profile_print(const tallow_profile *profile, int64_t top);

// These write members of the open object: the device and the inputs; "steps", chosen as above; and
// what one step did.
void profile_write_setting(Json *json, const tallow_session *session, const Inputs *inputs);
void profile_write_steps(Json *json, const tallow_profile *profile, int64_t top);
void profile_write_step(Json *json, const tallow_step_info *step);

// Such as `Conv "stem", Relu "clip" and 2 more`. Give the result to free().
char *profile_list_nodes(const tallow_step_info *step, size_t most);
