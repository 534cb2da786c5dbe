// Timing whole runs.
#pragma once

#include "profile.h"

typedef struct Timings {
    Span open;
    Span first_run;
    Span *runs; // in order; give them to free()
    size_t count;
    size_t capacity;
} Timings;

bool time_open(const Arguments *arguments, tallow_session **session, Timings *timings);

// Times the first run, warms up, and then times as many runs as --runs or --seconds asks for.
bool time_runs(tallow_session *session, const Inputs *inputs, const Arguments *arguments,
               Timings *timings);

typedef struct Percentile {
    const char *name;
    double seconds; // the shortest time that at least that share of the runs kept to
} Percentile;

enum { PERCENTILE_COUNT = 5 };

// From the minimum to the maximum.
void timings_percentiles(const Timings *timings, Percentile percentiles[PERCENTILE_COUNT]);
