// Watches a run, and keeps the model's values that it stores.
//
// Making a value an output would stop the passes from fusing it, and so change what is computed.
// Instead, each value is followed through the graphs that the passes made, to the step that writes
// its elements, if there is one.
#pragma once

#include "session/session.h"

typedef struct Seen {
    const char *name;
    Origin origin; // of empty names if no node computes it
    bool is_output;
    tallow_tensor *tensor; // on the host
} Seen;

// All zeros is an empty one.
typedef struct Sightings {
    Arena arena;
    LIST(Seen *) values; // each after those it is computed from; every output is among them
    Table by_name;
} Sightings;

// Runs the session. Random operators draw the same numbers in every watched run. Of the values that
// are not outputs, only those in `wanted` are kept, unless that is NULL. Release `sightings` even
// on failure.
bool session_watch(tallow_session *session, const tallow_feed *feeds, size_t feed_count,
                   const Sightings *wanted, Sightings *sightings, Error *error);
void sightings_release(Sightings *sightings);
