// A case is a model with the feeds for a few runs. cases.py writes a folder for each, which holds
// model.onnx and a file `recipe` of these lines:
//
//     option NAME VALUE   for the session
//     state               the runs go through a state, in order
//     run                 starts a run
//     refused             starts one that must fail with TALLOW_ERROR_INPUT
//     feed FILE           a TensorProto for the run, which names its input
#pragma once

#include <limits.h>

#include "base/common.h"
#include "tallow.h"

enum { MOST_CASES = 32, MOST_RUNS = 16, MOST_FEEDS = 8, MOST_OUTPUTS = 8 };

// More than a small machine has cores, so that the pool is used on any.
enum { CASE_THREADS = 3 };

// Stands for some results: two are equal only if the results are, bit for bit.
typedef uint64_t Digest;

typedef struct CaseRun {
    tallow_feed feeds[MOST_FEEDS];
    size_t feed_count;
    tallow_status status;
    Digest digest; // of its outputs, in a new session that makes the runs in order
} CaseRun;

typedef struct Case {
    char path[PATH_MAX]; // of the model
    tallow_options *options;
    bool has_state;
    CaseRun runs[MOST_RUNS];
    int run_count;
} Case;

// The custom operator that every case has in its options.
extern const tallow_operator CASE_OPERATOR;

// For what must work before anything can be tested. On failure it says why, and ends the program.
void require(bool holds, const char *what);

// Reads a case and makes its runs once, on the device.
void case_load(Case *loaded, const char *folder, const char *device);
void case_release(Case *loaded);
tallow_session *case_open(const Case *of);

Digest digest_bytes(Digest digest, const void *bytes, size_t size);
Digest digest_tensor(Digest digest, tallow_tensor *tensor);

// Releases the outputs, of which any may be NULL.
Digest digest_outputs(tallow_tensor *outputs[MOST_OUTPUTS]);

// One thread's use of a session. Nothing here asserts, so any thread or child process may call it.
typedef struct Client {
    const Case *of;
    tallow_session *session;
    tallow_state *state; // if the case has one
    int next;            // the run that the state is ready for
} Client;

Client client_start(const Case *of, tallow_session *session);
void client_stop(Client *client);
tallow_status client_call(const Client *client, const CaseRun *run,
                          tallow_tensor *outputs[MOST_OUTPUTS]);
tallow_status client_profile(const Client *client, const CaseRun *run, tallow_profile **profile);

// Makes the run that `choice` picks, or a state's next one. True if it gives what it first gave.
bool client_check_one(Client *client, uint32_t choice);

// The same for every run in turn, with a client of its own.
bool case_check_all(const Case *of, tallow_session *session);
