// Which files go to which of a model's inputs, in one run or in a run for each file of a folder.
#pragma once

#include "arguments.h"
#include "places.h"

typedef struct Source {
    char *path;
    const char *input; // NULL for the first that no other file takes
    bool is_named;     // by the user or the file's name; else the name in a .pb file comes first
} Source;

typedef struct Sources {
    Source *items;
    size_t count;
} Sources;

// The runs that the operands ask for. A folder that holds the inputs of one run stands for its
// files. Any other stands for each of its entries in turn, and several are paired by name.
typedef struct Batch {
    const tallow_session *session;
    Places required; // the session's inputs
    Places declared; // the file's, with the weights that may be overridden
    Sources operands;
    struct Listing *listings; // for each operand; empty unless it changes from run to run
    size_t run_count;
    const struct Listing *leader; // the first that is not empty, or NULL
} Batch;

// Release `batch` even on failure.
bool batch_plan(const tallow_session *session, const Arguments *arguments, Batch *batch);
void batch_release(Batch *batch);

// The input with this name, or NULL.
const tallow_value_info *batch_input(const Batch *batch, const char *name);

// The name of a run's entry in the first folder, which is a plain file name; NULL without a folder.
const char *batch_name(const Batch *batch, size_t run);

// Release `sources` even on failure.
bool batch_sources(const Batch *batch, size_t run, Sources *sources);
void sources_release(Sources *sources);
