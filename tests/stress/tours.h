// A tour goes through a part of the interface with a case, and exposes each call to a hazard. A
// call that the hazard makes fail is made again, so every tour must end with the same results.
#pragma once

#include "suite.h"
#include "system.h"

// Something that can go wrong at certain points, its chances.
typedef struct Hazard {
    // Before a call. It strikes at that chance from now, counting from 1.
    void (*begin)(int64_t countdown);
    // After the call. Returns how many chances it has had.
    int64_t (*end)(void);
    tallow_status status; // of a call that it makes fail
    const char *cause;    // a part of that call's message
} Hazard;

// Its chances are the moments at which a thread's cancel check can be asked.
extern const Hazard CANCELLING;

typedef struct Tour {
    const Case *of;
    const Hazard *hazard; // or NULL
    int64_t countdown;    // 0 or less once it has struck
    Digest digest;
} Tour;

typedef void Route(Tour *tour);

// Opens a session and makes the runs. With a state, it also copies, gets, sets and truncates it.
Route route_running;

// That, and those through shapes and profiles, comparing, and tensors of every kind.
enum { ROUTE_COUNT = 4 };
extern Route *const ROUTES[ROUTE_COUNT];

// Takes the route with the hazard striking at its first chance, then at its second, and so on to
// its last, and checks that nothing leaks. If the variable TALLOW_TRIALS is set, it takes about
// that many turns, evenly spread. Returns the number of chances.
int64_t sweep(Route *route, const Case *of, const Hazard *hazard);

void assert_holds_as(Holdings before);
