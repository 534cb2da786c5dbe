// A benchmark as a timeline, in the Trace Event Format that Perfetto and chrome://tracing open.
#pragma once

#include "timings.h"

// Writes the opening, the first runs, and the profiled run with its steps laid end to end.
bool trace_write(const char *path, const Timings *timings, const Profile *profile);
