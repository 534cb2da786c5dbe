// Drawing a run's steps in Graphviz's DOT language.
#pragma once

#include "inputs.h"

// Prints a box for each kernel that ran, with the nodes fused in it, its result and its time. No
// identifier comes from the model, whose names appear only as escaped text.
void dot_print(const tallow_session *session, const Inputs *inputs, const tallow_profile *profile);
