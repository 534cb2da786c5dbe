// Saving a run's outputs.
#pragma once

#include "outputs.h"

// Writes each output to a file of its own in `folder`, which is made if it is missing, and notes
// the paths. If one cannot be written, no older file is replaced.
bool outputs_save(Outputs *outputs, const char *folder);
