// Which of a model's outputs become which inputs of its next run, and what the model says of them.
#pragma once

#include "plan/plan.h"

enum { NO_PAIR = -1 };

typedef struct Pair {
    tallow_pair names;
    int input; // among all of the model's
    int output;
    int length_axis; // along which it seems to be a cache, or NO_AXIS
    // It holds an encoder's keys or values. They are computed once, and are not part of the length.
    bool is_cross;
} Pair;

// Immutable, and lives as long as its session. Equal pairings are one pointer.
typedef struct Pairing {
    Pair *pairs;
    int count;
    int *of_input; // for each of the model's, its pair or NO_PAIR
    int *of_output;
    LIST(const tallow_value_info *) other_inputs;
    LIST(const tallow_value_info *) other_outputs;
} Pairing;

// With a count of 0, finds the pairs by their names.
bool pairing_obtain(tallow_session *session, const tallow_pair *names, size_t count,
                    const Pairing **pairing, Error *error);
