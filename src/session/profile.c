// Timings of a run's steps, in the model's own names.
#include <inttypes.h>

#include "base/memory.h"
#include "session/wiring.h"

struct tallow_profile {
    Arena arena;
    LIST(tallow_step_info) steps;
    const char *device;
    size_t constant_bytes;
    size_t working_bytes;
    Wiring wiring; // while the steps are added
};

static const char *type_text(Arena *arena, const Array *array) {
    Text text = {.arena = arena};
    text_append(&text, "%s[", dtype_name(array->dtype));
    for (int axis = 0; axis < array->rank; axis++) {
        text_append(&text, "%s%" PRId64, axis ? ", " : "", array->sizes[axis]);
    }
    text_append(&text, "]");
    return text_string(&text);
}

static const char *reason_for(const Node *node) {
    switch (node->primitive) {
    case PRIMITIVE_HOST:
        return "it is written for the host alone";
    case PRIMITIVE_READ:
        return "later sizes depend on these elements";
    case PRIMITIVE_IF:
    case PRIMITIVE_LOOP:
        return "the host reads the condition; the body's steps follow";
    default:
        return "the session's device";
    }
}

static void add_step(void *context, const Launch *launch, const StepCost *cost) {
    tallow_profile *profile = context;
    Arena *arena = &profile->arena;
    const Node *node = launch->call.node;
    const char **nodes = NEW_ARRAY(arena, const char *, node->origins.count);
    const char **ops = NEW_ARRAY(arena, const char *, node->origins.count);
    for (int i = 0; i < node->origins.count; i++) {
        nodes[i] = text_format(arena, "%s", node->origins.items[i]->node);
        ops[i] = text_format(arena, "%s", node->origins.items[i]->op);
    }
    tallow_step_info step = {
        .nodes = nodes,
        .ops = ops,
        .node_count = (size_t)node->origins.count,
        .kernel = launch->name,
        .shape = type_text(arena, node->output_count ? launch->call.outputs : launch->call.inputs),
        .device = launch->step->kernel ? profile->device : "cpu",
        .reason = reason_for(node),
        .uploaded = cost->uploaded,
        .downloaded = cost->downloaded,
        .seconds = cost->seconds,
        .flops = cost->flops,
        .calls = cost->calls,
        .deferred = launch_is_deferred(launch)};
    wire_step(&profile->wiring, launch->step, (size_t)profile->steps.count, &step);
    LIST_PUSH(arena, &profile->steps, step);
}

static void add_transfer(tallow_profile *profile, const Transfer *transfer) {
    static const char *const kernels[] = {
        [UPLOAD] = "upload", [DOWNLOAD] = "download", [SIDE_BY_SIDE] = "copy"};
    static const char *const roles[] = {"output", "input"};
    Arena *arena = &profile->arena;
    const char *name = text_format(arena, "%s", transfer->name);
    size_t size = array_bytes(&transfer->array);
    tallow_step_info step = {.nodes = arena_copy(arena, &name, sizeof name),
                             .ops = &roles[transfer->is_input],
                             .node_count = 1,
                             .kernel = kernels[transfer->direction],
                             .shape = type_text(arena, &transfer->array),
                             .device = profile->device,
                             .reason = transfer->direction == SIDE_BY_SIDE
                                           ? "replayed kernels need a fixed address"
                                           : "the tensor is on the host",
                             .uploaded = transfer->direction == UPLOAD ? size : 0,
                             .downloaded = transfer->direction == DOWNLOAD ? size : 0,
                             .seconds = transfer->seconds,
                             .calls = 1};
    wire_transfer(&profile->wiring, transfer, (size_t)profile->steps.count, &step);
    LIST_PUSH(arena, &profile->steps, step);
}

static void inspect(void *context, const Runner *runner) {
    tallow_profile *profile = context;
    const Plan *plan = runner->variant->plan;
    profile->device = text_format(&profile->arena, "%s", plan->device->name);
    profile->working_bytes = frame_memory(runner->frame);
    for (int i = 0; runner->staged && i < plan->graph->inputs.count + plan->graph->outputs.count;
         i++) {
        profile->working_bytes += runner->staged[i].size;
    }
    profile->wiring = (Wiring){
        .arena = &profile->arena, .variant = runner->variant, .is_staged = runner->staged != NULL};
    int next = 0;
    while (next < runner->transfer_count && runner->transfers[next].is_input) {
        add_transfer(profile, &runner->transfers[next++]);
    }
    frame_visit_costs(runner->frame, add_step, profile);
    while (next < runner->transfer_count) {
        add_transfer(profile, &runner->transfers[next++]);
    }
}

typedef struct Profiling {
    tallow_session *session;
    RunRequest request;
} Profiling;

static bool profile_guarded(void *context, Error *error) {
    Profiling *profiling = context;
    tallow_profile *profile = profiling->request.inspect_context;
    size_t count = tallow_session_output_count(profiling->session);
    profiling->request.outputs = NEW_ARRAY(&profile->arena, tallow_tensor *, count);
    bool done = session_run(profiling->session, &profiling->request, error);
    release_tensors(profiling->request.outputs, count);
    return done;
}

bool session_profile(tallow_session *session, RunRequest request, tallow_profile **profile,
                     Error *error) {
    tallow_profile *made = memory_obtain(sizeof *made, error);
    if (!made) {
        return false;
    }
    *made = (tallow_profile){0};
    request.inspect = inspect;
    request.inspect_context = made;
    if (!arena_guard(profile_guarded, &(Profiling){session, request}, error) ||
        !session_lock(session, error)) {
        tallow_profile_release(made);
        return false;
    }
    made->constant_bytes = blob_store_size(&session->blobs);
    session_unlock(session);
    *profile = made;
    return true;
}

tallow_status tallow_session_profile(tallow_session *session, const tallow_feed *feeds,
                                     size_t feed_count, tallow_profile **profile) {
    if (!api_require(profile, "profile")) {
        return api_status(false);
    }
    *profile = NULL;
    RunRequest request = {.feeds = feeds, .feed_count = feed_count};
    return api_status(api_require(session, "session") &&
                      session_profile(session, request, profile, api_error()));
}

void tallow_profile_release(tallow_profile *profile) {
    if (profile) {
        arena_release(&profile->wiring.scratch);
        arena_release(&profile->arena);
        memory_free(profile);
    }
}

size_t tallow_profile_step_count(const tallow_profile *profile) {
    return profile ? (size_t)profile->steps.count : 0;
}

const tallow_step_info *tallow_profile_step(const tallow_profile *profile, size_t index) {
    return index < tallow_profile_step_count(profile) ? &profile->steps.items[index] : NULL;
}

size_t tallow_profile_constant_bytes(const tallow_profile *profile) {
    return profile ? profile->constant_bytes : 0;
}

size_t tallow_profile_working_bytes(const tallow_profile *profile) {
    return profile ? profile->working_bytes : 0;
}
