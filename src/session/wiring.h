// Works out which step of a profile feeds which, looking through the views and concatenations that
// have no step of their own.
#pragma once

#include "session/session.h"

// Start with the first three fields set, and release `scratch` at the end. All of this runs under
// an arena guard.
typedef struct Wiring {
    Arena *arena;
    const Variant *variant;
    bool is_staged; // transfers, and not steps, write the model's outputs
    Arena scratch;
    Table writers;               // of each value in each buffer
    Table uploads;               // the writer of each of the model's inputs, by name
    Table results;               // the writers of each of its outputs, by name
    struct Enclosure *enclosure; // the innermost If or Loop whose steps may still follow
} Wiring;

// Each fills in the parent, sources, inputs and outputs of the profile's step number `index`. Steps
// come in the profile's order.
void wire_step(Wiring *wiring, const Step *step, size_t index, tallow_step_info *info);
void wire_transfer(Wiring *wiring, const Transfer *transfer, size_t index, tallow_step_info *info);
