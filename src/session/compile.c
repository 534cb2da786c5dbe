// Makes a session's variants: lower, optimize, plan.
#include "base/memory.h"
#include "opt/rewriter.h"
#include "session/session.h"

typedef struct Compilation {
    tallow_session *session;
    const Workspace *example; // NULL when the model is opened
    const Answers *answers;
    Variant *variant;
    Ir *ir;           // of the latest lowering
    bool is_cautious; // lowers without IrSettings.assumes
} Compilation;

bool session_lock(tallow_session *session, Error *error) {
    Allowance waiting;
    allowance_enter(&waiting, NULL);
    bool is_locked = lock_acquire_soon(&session->compiling);
    while (!is_locked && allowance_check(&waiting, error)) {
        is_locked = lock_acquire_soon(&session->compiling);
    }
    allowance_leave(&waiting);
    if (!is_locked) {
        error_append(error, ", while another thread was compiling the model");
        return false;
    }
    forks_postpone();
    return true;
}

void session_unlock(tallow_session *session) {
    forks_permit();
    lock_release(&session->compiling);
}

void variant_release(Variant *variant) {
    if (variant) {
        arena_release(&variant->arena);
        memory_free(variant);
    }
}

static Lowered *lower(Compilation *compilation, LowerRequest request) {
    tallow_session *session = compilation->session;
    Arena *arena = &compilation->variant->arena;
    const OnnxGraph *graph = &session->model.graph;
    LIST(GivenInput) given = {0};
    for (int i = 0; compilation->example && i < graph->inputs.count; i++) {
        const Fed *fed = &compilation->example->fed[i];
        if (fed->given) {
            LIST_PUSH(arena, &given, (GivenInput){graph->inputs.items[i].name, fed->host});
        }
    }
    request.custom = session->options.operators;
    Ir *ir = ir_create(arena, &session->blobs, opt_builder_settings(session->options.disabled));
    ir->settings.rounds_weights = session->open.device->rounds_weights;
    ir->settings.assumes = !compilation->is_cautious;
    ir->questions.answers = compilation->answers;
    compilation->ir = ir;
    request.given = given.items;
    request.given_count = given.count;
    return lower_model(ir, &session->model, &request);
}

// A model that opened and fails only now fails because of its inputs.
static bool fail_with_diagnostics(const Lowered *lowered, bool has_inputs, Error *error) {
    bool first = true;
    for (int i = 0; i < lowered->diagnostics.count; i++) {
        const tallow_diagnostic *info = &lowered->diagnostics.items[i];
        if (info->severity != TALLOW_SEVERITY_ERROR) {
            continue;
        }
        if (first) {
            bool inputs = has_inputs && info->status == TALLOW_ERROR_MODEL;
            error_set(error, inputs ? TALLOW_ERROR_INPUT : info->status, "%s", "");
        }
        error_append(error, "%s", first ? "" : "\n");
        if (*info->op) {
            error_append(error, "%s \"%.*s\": ", info->op, LONGEST_LABEL, info->node);
        }
        error_append(error, "%s", info->message);
        first = false;
    }
    return false;
}

static void find_read_inputs(const tallow_session *session, Variant *variant, const Graph *graph) {
    int *readers = NEW_ARRAY(&variant->arena, int, graph->value_count);
    find_live_nodes(&variant->arena, graph, readers);
    variant->reads = NEW_ARRAY(&variant->arena, bool, session->model.graph.inputs.count);
    for (int i = 0; i < graph->inputs.count; i++) {
        variant->reads[variant->inputs[i]] = readers[graph->inputs.items[i]->id] > 0;
    }
}

// The variant's pairs, as the graph numbers them. A probe has no outputs, and so none.
static Carries find_carries(Variant *variant, const Graph *graph) {
    Carries carries = {0};
    const Pairing *pairing = variant->pairing;
    for (int i = 0; pairing && !variant->is_probe && i < graph->inputs.count; i++) {
        int pair = pairing->of_input[variant->inputs[i]];
        if (pair != NO_PAIR) {
            LIST_PUSH(&variant->arena, &carries, (Carry){i, pairing->pairs[pair].output});
        }
    }
    return carries;
}

static void plan_variant(const Compilation *compilation, const Lowered *lowered) {
    Ir *ir = compilation->ir;
    const tallow_session *session = compilation->session;
    Variant *variant = compilation->variant;
    variant->inputs = NEW_ARRAY(&variant->arena, int, lowered->input_names.count);
    for (int i = 0; i < lowered->input_names.count; i++) {
        const OnnxValueInfo *input =
            table_find_name(&session->inputs_by_name, lowered->input_names.items[i]);
        variant->inputs[i] = (int)(input - session->model.graph.inputs.items);
    }
    variant->lowered = lowered;
    Graph *graph = opt_run(ir, lowered->graph, session->options.disabled);
    variant->pairing = compilation->example ? compilation->example->pairing : NULL;
    if (variant->pairing) {
        find_read_inputs(session, variant, graph);
    }
    Carries carries = find_carries(variant, graph);
    variant->plan = plan_compile(ir, graph, session->open.device, &carries);
    variant_gather_assumptions(variant);
    variant->sym_count = sym_table_count(ir->syms);
}

// A fault may only be that one name stands for two sizes. If it is more, the first one is reported.
static const Lowered *lower_declared(Compilation *compilation) {
    const Lowered *joined = lower(compilation, (LowerRequest){0});
    if (!joined->has_error) {
        return joined;
    }
    const Lowered *split = lower(compilation, (LowerRequest){.splits_names = true});
    return split->has_error ? joined : split;
}

// Neither a fault nor the reported shape of an output may rest on a guess.
static bool compile_declared(void *context, Error *error) {
    Compilation *compilation = context;
    const Lowered *lowered = lower_declared(compilation);
    const Lowered *described = lowered;
    if (lowered->has_error || compilation->ir->has_guessed) {
        Ir *bold = compilation->ir;
        compilation->is_cautious = true;
        const Lowered *cautious = lower_declared(compilation);
        described = cautious->has_error ? lowered : cautious;
        compilation->ir = bold;
    }
    if (described->has_error) {
        return fail_with_diagnostics(described, false, error);
    }
    tallow_session *session = compilation->session;
    session->inputs = describe_inputs(&session->arena, &session->model.graph, described);
    session->outputs = describe_outputs(&session->arena, &session->model.graph, described);
    if (!lowered->has_error && !lowered->undecided && !lowered->prefers_example) {
        plan_variant(compilation, lowered);
    }
    blob_store_settle(&compilation->session->blobs);
    return true;
}

// Succeeds, leaving the error alone, if there is nothing to report.
static bool diagnose(void *context, Error *error) {
    Compilation *compilation = context;
    compilation->answers = NULL; // exact sizes raise other questions
    const Lowered *lowered = lower(compilation, (LowerRequest){.exact = true});
    blob_store_settle(&compilation->session->blobs);
    return !lowered->has_error || fail_with_diagnostics(lowered, true, error);
}

static bool compile_example(void *context, Error *error) {
    Compilation *compilation = context;
    LowerRequest request = {.carries = compilation->example->pairing != NULL};
    const Lowered *lowered = lower(compilation, request);
    if (lowered->has_error) {
        // Numbers say more than symbols do.
        return diagnose(context, error) && fail_with_diagnostics(lowered, true, error);
    }
    compilation->variant->is_probe = compilation->ir->questions.is_open;
    if (compilation->variant->is_probe) {
        lowered->graph->outputs.count = 0;
    } else if (lowered->undecided) {
        return FAIL(error, TALLOW_ERROR_UNSUPPORTED, "%s", lowered->undecided_reason);
    }
    plan_variant(compilation, lowered);
    blob_store_settle(&compilation->session->blobs);
    return true;
}

static bool settle(void *blobs, Error *error) {
    (void)error;
    blob_store_settle(blobs);
    return true;
}

// Frees what a failed compilation folded. If it ran out of memory or time, says where it was.
static void abandon(const Compilation *compilation, Error *error) {
    if (error->status == TALLOW_ERROR_MEMORY || allowance_current()->stopped) {
        blame_origin(compilation->ir ? compilation->ir->origin : NULL, error);
        error_append(error, ", while compiling the model");
    }
    if (compilation->example) {
        Error ignored;
        (void)arena_guard(settle, &compilation->session->blobs, &ignored);
    }
}

// Runs `body` with a new variant, which is left in the compilation if it gets a plan.
static bool with_variant(Compilation *compilation, bool (*body)(void *context, Error *error),
                         Error *error) {
    tallow_session *session = compilation->session;
    Variant *variant = memory_obtain(sizeof *variant, error);
    if (!variant) {
        return false;
    }
    Variant *older = atomic_load(&session->newest);
    *variant = (Variant){.older = older, .older_count = older ? older->older_count + 1 : 0};
    compilation->variant = variant;
    bool done = arena_guard(body, compilation, error);
    if (!done) {
        abandon(compilation, error);
    }
    if (!done || !variant->plan) {
        variant_release(variant);
        compilation->variant = NULL;
    } else if (!variant->is_probe && variant->older_count < MAX_VARIANTS) {
        variant->is_kept = true;
        atomic_store(&session->newest, variant);
    }
    return done;
}

bool session_compile_declared(tallow_session *session, Error *error) {
    return with_variant(&(Compilation){.session = session}, compile_declared, error);
}

bool session_compile_for(tallow_session *session, const Workspace *workspace,
                         const Answers *answers, const Variant *seen, Variant **made,
                         Error *error) {
    Compilation compilation = {.session = session, .example = workspace, .answers = answers};
    if (!session_lock(session, error)) {
        return false;
    }
    bool overtaken = atomic_load(&session->newest) != seen;
    bool done = overtaken || with_variant(&compilation, compile_example, error);
    session_unlock(session);
    *made = compilation.variant;
    return done;
}

void session_explain_clash(tallow_session *session, const Workspace *workspace, Error *error) {
    if (session_lock(session, error)) {
        (void)with_variant(&(Compilation){.session = session, .example = workspace}, diagnose,
                           error);
        session_unlock(session);
    }
}
