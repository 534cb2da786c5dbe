// The inside of a state, and what a run asks of it.
//
// A run changes nothing that a caller can see: it may move a cache, and write behind its end. Only
// state_advance() makes the results the state's.
#pragma once

#include "session/cache.h"
#include "session/session.h"

// What the run in progress does with an entry.
typedef struct EntryStep {
    int growth_axis; // NO_AXIS if the output takes the value's place
    bool adds;       // as in Growth
    bool is_read;
    int64_t length; // along the growth's axis, afterwards
} EntryStep;

// The value of one pair.
typedef struct Entry {
    Cache cache;
    bool is_given;   // by a run or the caller; else the cache is at most a guess for one run
    AxisSet guessed; // the axes whose sizes that guess took from the feeds
    int length_axis; // or NO_AXIS
    bool forgets;    // cutting it short would not give an earlier value
    EntryStep step;
} Entry;

struct tallow_state {
    tallow_session *session;
    const Pairing *pairing;
    int entry_count;
    Entry *entries;          // for each pair
    tallow_tensor **results; // for each of the model's outputs; all NULL between runs
    atomic_bool is_busy;
    Allowance allowance; // of the call that makes it busy
    _Atomic(int64_t) length;
    // Of the run in progress.
    const Variant *variant;
    Workspace *workspace;
};

// NULL if the output is in no pair.
static inline Entry *state_entry_of_output(const tallow_state *state, int output) {
    int pair = state->pairing->of_output[output];
    return pair == NO_PAIR ? NULL : &state->entries[pair];
}

// The declaration of a pair's input.
static inline const OnnxValueInfo *state_declared(const tallow_state *state, int pair) {
    return &state->session->model.graph.inputs.items[state->pairing->pairs[pair].input];
}

// Makes a copy of the tensor the entry's cache.
bool state_fill(const tallow_state *state, Entry *entry, tallow_tensor *tensor);

// Adds the state's values to a workspace that has the caller's feeds.
bool state_feed(tallow_state *state, Workspace *workspace, Error *error);

// Lays the values out as this variant reads them, and lets the run make room behind them.
bool state_prepare(tallow_state *state, const Variant *variant, Run *run, Error *error);

// After a run that succeeded, takes its paired results, unless one does not suit its input.
bool state_advance(tallow_state *state, Error *error);
