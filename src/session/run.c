// Runs a session: finds or compiles a variant that fits the inputs, in a workspace of its own.
#include "session/objects.h"
#include "session/state.h"

// One call of session_run().
typedef struct Attempt {
    tallow_session *session;
    const RunRequest *request;
    Workspace *workspace;
    Arena *arena; // for the runner of the variant that is tried
    Run run;
    bool was_inspected; // which cannot be done twice
} Attempt;

void release_tensors(tallow_tensor **tensors, size_t count) {
    for (size_t i = 0; i < count; i++) {
        tallow_tensor_release(tensors[i]);
        tensors[i] = NULL;
    }
}

bool clear_outputs(tallow_tensor **outputs, size_t count) {
    if (count > 0 && !api_require(outputs, "outputs")) {
        return false;
    }
    for (size_t i = 0; i < count; i++) {
        outputs[i] = NULL;
    }
    return true;
}

static bool allocate_output(void *context, int index, Array *output, Error *error) {
    tallow_tensor **outputs = context;
    return tensor_allocate(output, NULL, &outputs[index], error);
}

static bool inspect(void *context, Error *error) {
    (void)error;
    Attempt *attempt = context;
    attempt->was_inspected = true;
    attempt->request->inspect(attempt->request->inspect_context, attempt->workspace->runners);
    return true;
}

// On failure, attempt->run.misfit says whether another variant should be tried.
static bool try_variant(Attempt *attempt, const Variant *variant, Error *error) {
    const RunRequest *request = attempt->request;
    attempt->run.sizes_clash = false;
    attempt->run.misfit = false;
    if (!workspace_choose_runner(attempt->workspace, variant, attempt->arena, error)) {
        return false;
    }
    if (request->state && !state_prepare(request->state, variant, &attempt->run, error)) {
        return false;
    }
    if (request->before_variant &&
        !request->before_variant(request->inspect_context, variant, error)) {
        return false;
    }
    Runner *runner = attempt->workspace->runners;
    for (int i = 0; i < variant->plan->graph->inputs.count; i++) {
        runner->inputs[i] = attempt->workspace->fed[variant->inputs[i]].host;
    }
    if (request->inspect) {
        frame_visit_costs(runner->frame, NULL, NULL);
    }
    attempt->run.values = runner->values;
    attempt->run.allowance->may_abandon = !variant->plan->device->queues;
    bool done = variant->plan->device->queues
                    ? session_run_staged(attempt->session, attempt->workspace, request,
                                         &attempt->run, error)
                    : frame_run(runner->frame, &attempt->run, runner->inputs,
                                (OutputAllocator){allocate_output, request->outputs}, error);
    attempt->run.allowance->may_abandon = false;
    done = done && detach_outputs(variant, request->outputs, error);
    arena_release(&attempt->run.heap);
    runner->excludes |= done ? attempt->workspace->refuted : 0;
    if (done && (!request->inspect || arena_guard(inspect, attempt, error))) {
        return true;
    }
    release_tensors(request->outputs, (size_t)attempt->session->outputs.count);
    return false;
}

// Tries a variant that has just been made, and releases it unless the session has kept it.
static bool try_fresh(Attempt *attempt, Variant *variant, Error *error) {
    Workspace *workspace = attempt->workspace;
    attempt->arena = variant->is_kept ? &workspace->arena : &variant->arena;
    bool done = variant_takes_inputs(variant, workspace) && try_variant(attempt, variant, error);
    attempt->arena = &workspace->arena;
    if (!variant->is_kept) {
        workspace_drop_runner(workspace, variant);
        variant_release(variant);
    }
    return done;
}

// Compiles for these inputs, after as many probes as that needs. A misfit means that another thread
// has added a variant since `seen`.
static bool try_new_variant(Attempt *attempt, const Variant *seen, Error *error) {
    Run *run = &attempt->run;
    Answers answers = {0};
    for (;;) {
        Variant *variant = NULL;
        bool compiled = session_compile_for(attempt->session, attempt->workspace, &answers, seen,
                                            &variant, error);
        run->misfit = compiled;
        run->sizes_clash = false;
        run->answered = false;
        if (!variant) {
            return false;
        }
        bool done = try_fresh(attempt, variant, error);
        if (done || !run->misfit) {
            return done;
        }
        run->misfit = false;
        if (run->sizes_clash) {
            return false; // a real one, since all that this variant assumes is true
        }
        if (!run->answered) {
            return FAIL(error, TALLOW_ERROR_UNSUPPORTED,
                        "the model cannot be compiled for these inputs");
        }
        answers.values[answers.count++] = run->answer;
    }
}

static bool try_known_variants(Attempt *attempt, const Variant *newest, Error *error) {
    Workspace *workspace = attempt->workspace;
    Candidates candidates;
    attempt->run.sizes_clash = false;
    attempt->run.misfit = variant_find_candidates(newest, workspace, &candidates, error);
    for (int i = 0; attempt->run.misfit && i < candidates.count; i++) {
        const Variant *variant = candidates.items[i];
        if (!(workspace->refuted & variant_bit(variant)) && try_variant(attempt, variant, error)) {
            return true;
        }
        workspace->refuted |= variant->assumes_results ? variant_bit(variant) : 0;
    }
    return false;
}

static bool try_variants(Attempt *attempt, Error *error) {
    Error latest; // a run that succeeds after a misfit must leave the caller's last error alone
    latest.status = TALLOW_ERROR_INPUT;
    latest.message[0] = '\0';
    bool done = false;
    attempt->workspace->refuted = 0;
    do {
        const Variant *newest = atomic_load(&attempt->session->newest);
        done = try_known_variants(attempt, newest, &latest) ||
               (attempt->run.misfit && try_new_variant(attempt, newest, &latest));
    } while (!done && attempt->run.misfit);
    if (!done) {
        *error = latest;
    }
    return done;
}

// `*was_crowded` is whether it ran out of memory while earlier runs' was still held. That is freed.
static bool run_in_workspace(tallow_session *session, const RunRequest *request,
                             Allowance *allowance, bool *was_crowded, Error *error) {
    Attempt attempt = {.session = session,
                       .request = request,
                       .workspace = workspace_borrow(session, error),
                       .run = {.allowance = allowance,
                               .timed = request->inspect != NULL,
                               .observe = request->after_step,
                               .observe_context = request->inspect_context}};
    if (!attempt.workspace) {
        return false;
    }
    bool is_used = attempt.workspace->runners != NULL;
    attempt.arena = &attempt.workspace->arena;
    // Runs that are watched are compared, so they draw the same random numbers.
    attempt.run.nonce = request->after_step ? 0 : atomic_fetch_add(&session->run_count, 1);
    bool done = session_take_feeds(session, attempt.workspace, request, error) &&
                try_variants(&attempt, error);
    if (!done && attempt.run.sizes_clash) {
        session_explain_clash(session, attempt.workspace, error);
    }
    if (done || error->status != TALLOW_ERROR_MEMORY) {
        workspace_return(session, attempt.workspace);
        return done;
    }
    workspace_release(attempt.workspace);
    *was_crowded = (session_release_idle(session) || is_used) && !attempt.was_inspected;
    return false;
}

// Whether a run fits the budget should not depend on the runs before it, so it gets a second try.
bool session_run(tallow_session *session, const RunRequest *request, Error *error) {
    Allowance allowance;
    allowance_enter(&allowance, session->budget);
    bool was_crowded = false;
    bool done = allowance_check(&allowance, error) &&
                run_in_workspace(session, request, &allowance, &was_crowded, error);
    if (was_crowded && session->budget) {
        done = run_in_workspace(session, request, &allowance, &was_crowded, error);
    }
    allowance_leave(&allowance);

    return done;
}

static tallow_status run_checked(tallow_session *session, const RunRequest *request,
                                 size_t output_count) {
    if (!clear_outputs(request->outputs, output_count) || !api_require(session, "session")) {
        return api_status(false);
    }
    if (output_count != (size_t)session->outputs.count) {
        return api_status(FAIL(api_error(), TALLOW_ERROR_ARGUMENT,
                               "there is room for %zu outputs; the model has %d", output_count,
                               session->outputs.count));
    }
    return api_status(session_run(session, request, api_error()));
}

tallow_status tallow_session_run(tallow_session *session, const tallow_feed *feeds,
                                 size_t feed_count, size_t output_count, tallow_tensor **outputs) {
    RunRequest request = {.feeds = feeds, .feed_count = feed_count, .outputs = outputs};
    return run_checked(session, &request, output_count);
}

tallow_status tallow_session_run_on_device(tallow_session *session, const tallow_feed *feeds,
                                           size_t feed_count, size_t output_count,
                                           tallow_tensor **outputs) {
    RunRequest request = {
        .feeds = feeds, .feed_count = feed_count, .outputs = outputs, .outputs_stay = true};
    return run_checked(session, &request, output_count);
}
