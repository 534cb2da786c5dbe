// The inside of a session.
//
// A model is compiled under assumptions: that one declared name is one size, that an input has some
// rank, that an If goes one way. Each compilation is a variant, which checks its own assumptions
// when it is bound. Inputs that fit no variant become the example for a new one. Most models only
// ever have the variant made when they are opened.
//
// A rank or an axis may depend on a value that the run computes. The model is then compiled as far
// as that value, as a probe, whose run supplies it for the next compilation.
#pragma once

#include <stdatomic.h>

#include "base/lock.h"
#include "plan/block.h"
#include "plan/frame.h"
#include "session/api.h"
#include "session/devices.h"
#include "session/pairing.h"
#include "session/summary.h"
#include "session/tensor.h"

// Inputs that fit none of this many variants get one that lasts for their run alone.
enum { MAX_VARIANTS = 64 };

// Of the variants that a session keeps: a bit for each.
typedef uint64_t VariantSet;

// Immutable once it is in the session's list.
typedef struct Variant {
    Arena arena;
    struct Variant *older;
    const Lowered *lowered;
    const Plan *plan;
    int *inputs;             // for each of the graph's inputs, which of the model's it is
    const Pairing *pairing;  // of the states that it serves; NULL if it serves plain runs
    bool *reads;             // with a pairing: for each of the model's inputs, whether it is used
    LIST(Sym) assumptions;   // those that depend on the inputs alone
    SymTape assumption_tape; // computes them, and the inputs' sizes
    bool assumes_in_bodies;  // some are in an If or a Loop, where a pass may add its own
    bool assumes_results;    // it has others too, which only a run can check

    int sym_count;
    int older_count;
    bool is_probe;
    bool is_kept; // in the session's list; else it is the caller's to release
} Variant;

static inline VariantSet variant_bit(const Variant *kept) {
    return (VariantSet)1 << kept->older_count;
}

// A copy of one of the model's inputs or outputs, in a timed run.
typedef struct Transfer {
    Direction direction;
    bool is_input;
    const char *name;
    Array array;
    double seconds;
} Transfer;

// One variant's frame in one workspace.
typedef struct Runner {
    struct Runner *next;
    const Variant *variant;
    VariantSet excludes; // those that have been found to assume other results: no run fits both
    Frame *frame;
    Array *inputs;
    int64_t *values;
    // On a GPU only.
    Array *host_inputs;
    Array *outputs;
    Block *staged; // the inputs, then the outputs
    Transfer *transfers;
    int transfer_count;
} Runner;

// One of the model's inputs in a run.
typedef struct Fed {
    bool given;
    Array host;         // has no data if only the device copy is needed
    const void *device; // if it is already on the session's GPU
    bool grows;         // in place, so the run uses it where it lies
    // For a sequence, a map or an optional, `host` holds this handle.
    const Object *object;
    Object box; // an optional's tensor
} Fed;

// All that one run at a time changes. There are as many as there have been runs at once.
typedef struct Workspace {
    Arena arena;
    struct Workspace *next_idle;
    Fed *fed; // for each of the model's inputs
    Queue *queue;
    int fed_count;
    const Pairing *pairing; // if the run is a state's
    Runner *runners;        // the one used last comes first
    Block choosing;         // for the values of Syms, while a variant is chosen
    VariantSet refuted;     // those whose assumed results this run has found wrong
} Workspace;

struct tallow_session {
    Arena arena;
    OnnxModel model;
    tallow_options options;
    Budget *budget; // or NULL
    OpenDevice open;
    ValueInfos inputs;
    ValueInfos outputs;
    tallow_about about;
    Table inputs_by_name; // to OnnxValueInfo

    Lock compiling; // guards the blobs, and adding a variant or a pairing
    BlobStore blobs;
    Table pairings; // by their pairs
    _Atomic(Variant *) newest;

    Lock lending; // guards the idle workspaces
    Workspace *idle;
    atomic_uint_fast64_t run_count;
};

// These two hold `compiling`. A fork waits for them, so that its child inherits no half-made
// change. Waiting fails if the call must stop.
bool session_lock(tallow_session *session, Error *error);
void session_unlock(tallow_session *session);

// Compiles the model as it is declared, describes its inputs and outputs, and adds a variant unless
// an example is needed.
bool session_compile_declared(tallow_session *session, Error *error);

// Compiles a variant for the workspace's inputs. `*made` is NULL, and nothing is compiled, if
// another thread has added one since `seen`.
bool session_compile_for(tallow_session *session, const Workspace *workspace,
                         const Answers *answers, const Variant *seen, Variant **made, Error *error);

// Replaces the error by shape inference's diagnostics for exactly these inputs, if it has any.
void session_explain_clash(tallow_session *session, const Workspace *workspace, Error *error);

void variant_release(Variant *variant);

// Prepares a variant that has its plan for variant_find_candidates().
void variant_gather_assumptions(Variant *variant);

// Whether the variant takes just the inputs that are fed, with their types and ranks.
bool variant_takes_inputs(const Variant *variant, const Workspace *workspace);

typedef struct Candidates {
    const Variant *items[MAX_VARIANTS];
    int count;
} Candidates;

// The variants that may fit the workspace's inputs, in the order in which to try them.
bool variant_find_candidates(const Variant *newest, Workspace *workspace, Candidates *candidates,
                             Error *error);

typedef struct RunRequest {
    const tallow_feed *feeds;
    size_t feed_count;
    tallow_state *state;     // if given, supplies the inputs that it holds
    tallow_tensor **outputs; // all NULL; left so on failure, and for those that grow in place
    bool outputs_stay;       // on the device
    // If given, the run is timed, and then shown to this under an arena guard.
    void (*inspect)(void *context, const Runner *runner);
    // With that, these two may be given. The first is called for each variant that is tried.
    bool (*before_variant)(void *context, const Variant *variant, Error *error);
    StepObserver *after_step;
    void *inspect_context; // of all three
} RunRequest;

// Fills workspace->fed, checking names, types and declared shapes.
bool session_take_feeds(const tallow_session *session, Workspace *workspace,
                        const RunRequest *request, Error *error);

// Sizes may depend on the elements of a small integer input, so the host needs them too.
static inline bool may_define_sizes(const Array *input) {
    return !dtype_is_float(input->dtype) && array_count(input) <= MAX_SYMBOLIC_ELEMENTS;
}

// The place of the output with this name. An unknown name is an error that lists the known ones.
bool session_find_output(const tallow_session *session, const char *name, int *index, Error *error);

// Puts NULL in each place that a caller has for outputs.
bool clear_outputs(tallow_tensor **outputs, size_t count);

// Runs the request as tallow_session_profile() does.
bool session_profile(tallow_session *session, RunRequest request, tallow_profile **profile,
                     Error *error);

bool session_run(tallow_session *session, const RunRequest *request, Error *error);

// Runs the workspace's first runner on a device with memory of its own.
bool session_run_staged(const tallow_session *session, Workspace *workspace,
                        const RunRequest *request, Run *run, Error *error);

// Releases `count` tensors and leaves NULL in their places.
void release_tensors(tallow_tensor **tensors, size_t count);

// ---- Workspaces ----

// An idle workspace, or a new one. It is either returned or released.
Workspace *workspace_borrow(tallow_session *session, Error *error);
void workspace_return(tallow_session *session, Workspace *workspace);
void workspace_release(Workspace *workspace);

// Puts the variant's runner first. If there is none, it is made in `arena`.
bool workspace_choose_runner(Workspace *workspace, const Variant *variant, Arena *arena,
                             Error *error);

// Releases the first runner if it is this variant's.
void workspace_drop_runner(Workspace *workspace, const Variant *variant);

// Frees the workspaces that no run is using. Returns whether there were any.
bool session_release_idle(tallow_session *session);
