// Printing a run's outputs, and where they were saved. `run` names it, or is NULL.
#pragma once

#include "outputs.h"

// A line for each output: its values if they are few, and otherwise their range.
bool outputs_print(const Outputs *outputs, const char *run);

// One line of JSON.
bool outputs_print_json(const Outputs *outputs, const char *run);
