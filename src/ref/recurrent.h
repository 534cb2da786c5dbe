// What the reference and the tuned kernel for RECURRENT share.
#pragma once

#include "ir/call.h"
#include "ref/map.h"

// The steps that one row of the batch takes, and a failure if any row's count is out of range.
int64_t ref_sequence_length(const Call *call, int64_t row);
bool ref_check_sequence_lengths(const Call *call, Error *error);

// Plans each activation as a map of one dense gate. Returns the scratch size that suits them all.
size_t ref_plan_activations(const Call *call, const MapFunctions *functions,
                            MapPlan plans[MAX_DIRECTIONS][MAX_CELL_ACTIVATIONS]);
