// The inputs of a run, from files or made up.
#pragma once

#include "sources.h"

// Owns its tensors. The names are the session's and the batch's.
typedef struct Inputs {
    tallow_feed *feeds;
    size_t count;
    Places places;     // of the feeds
    size_t first_open; // all the session's inputs before this one are fed
    const char *name;  // of the run, if it is one of a folder's
} Inputs;

// Reads the files of one run. Those without a name go to the inputs that no name took, in the
// model's order. Release `inputs` even on failure.
bool inputs_read(const Batch *batch, size_t run, const PictureOptions *options, Inputs *inputs);

// For a command that makes one run: reads its files, and makes up the other inputs, the same on
// every call. Those are floats from 0 to 1, and ones for other types, since these are valid as most
// indices and masks. Sizes come from --shape or the model; a first axis that neither fixes is a
// batch of one. Release `inputs` even on failure.
bool inputs_gather(const tallow_session *session, const Arguments *arguments, Inputs *inputs);

// For the help of those commands.
#define MADE_UP_INPUTS "Inputs are given as for `tallow run`, and those left out are made up."

// NULL if that input is not fed.
const tallow_tensor *inputs_find(const Inputs *inputs, const char *name);

void inputs_release(Inputs *inputs);
