#include "session/watch.h"

#include "base/memory.h"
#include "ir/layout.h"

// A view on the way from what a step writes to the model's value.
typedef struct Hop {
    const Node *view;
    const struct Hop *next; // that views this one
} Hop;

// What one step writes.
typedef struct Source {
    tallow_tensor *elements; // NULL until it has run
    int readers;
} Source;

typedef struct Trail {
    const NodeResult *result;
    Source *source; // NULL for an output, which the run gives anyway
    const Hop *hops;
} Trail;

typedef struct Watch {
    const tallow_session *session;
    const Sightings *wanted;
    Sightings *sightings;
    tallow_tensor **outputs;
    // The rest are for the variant being tried.
    const Variant *variant;
    Arena arena;
    Table output_places; // into `outputs`, by name
    LIST(Trail) trails;
    Table sources; // by Value, in the plan's graph
} Watch;

// ---- Following values through the passes ----

static Value beneath_views(Arena *arena, Value x, const Hop **hops) {
    while (x && x->node->primitive == PRIMITIVE_VIEW) {
        *hops = arena_copy(arena, &(Hop){x->node, *hops}, sizeof(Hop));
        x = x->node->inputs[0];
    }
    return x;
}

// The value of `graph` that has the elements of x, which is of the lowered graph. NULL if a pass
// has done away with it. Recurses once for each sweep of the optimizer.
static Value follow(Watch *watch, const Graph *graph, Value x, const Hop **hops) {
    if (graph != watch->variant->lowered->graph) {
        x = graph->earlier ? follow(watch, graph->earlier, x, hops) : NULL;
        x = x ? graph->successors[x->id] : NULL;
    }
    x = beneath_views(&watch->arena, x, hops);
    bool is_there =
        x && x->node->id < graph->nodes.count && graph->nodes.items[x->node->id] == x->node;
    return is_there ? x : NULL;
}

// A name that only rearranges an earlier name's elements cannot be where a drift starts.
static bool is_first_name(Watch *watch, Table *named, Value x) {
    while (x->node->primitive == PRIMITIVE_VIEW) {
        x = x->node->inputs[0];
    }
    void **place = table_place(&watch->arena, named, &x, sizeof x);
    bool is_first = !*place;
    *place = (void *)x;
    return is_first;
}

static void add_trail(Watch *watch, Table *named, const NodeResult *result) {
    Value x = result->value;
    Trail trail = {.result = result};
    bool is_first = is_first_name(watch, named, x);
    if (!table_find_name(&watch->output_places, result->name)) {
        bool is_wanted = !watch->wanted || table_find_name(&watch->wanted->by_name, result->name);
        bool has_numbers = !x->object && x->dtype != TALLOW_STRING;
        x = is_first && is_wanted && has_numbers
                ? follow(watch, watch->variant->plan->graph, x, &trail.hops)
                : NULL;
        if (!x) {
            return;
        }
        void **place = table_place(&watch->arena, &watch->sources, &x, sizeof x);
        trail.source = *place ? *place : NEW(&watch->arena, Source);
        trail.source->readers++;
        *place = trail.source;
    }
    LIST_PUSH(&watch->arena, &watch->trails, trail);
}

static bool find_trails(void *context, Error *error) {
    (void)error;
    Watch *watch = context;
    const Lowered *lowered = watch->variant->lowered;
    for (int i = 0; i < watch->session->outputs.count; i++) {
        const char *name = watch->session->outputs.items[i].name;
        *table_place_name(&watch->arena, &watch->output_places, name) = &watch->outputs[i];
    }
    Table named = {0};
    for (int i = 0; !watch->variant->is_probe && i < lowered->results.count; i++) {
        add_trail(watch, &named, &lowered->results.items[i]);
    }
    return true;
}

static void forget_variant(Watch *watch) {
    for (int i = 0; i < watch->trails.count; i++) {
        if (watch->trails.items[i].source) {
            release_tensors(&watch->trails.items[i].source->elements, 1);
        }
    }
    arena_release(&watch->arena);
    *watch = (Watch){watch->session, watch->wanted, watch->sightings, .outputs = watch->outputs};
}

static bool begin(void *context, const Variant *variant, Error *error) {
    Watch *watch = context;
    forget_variant(watch);
    watch->variant = variant;
    return arena_guard(find_trails, watch, error);
}

// ---- During the run ----

static bool copy_dense(const Array *from, tallow_tensor **copy, Error *error) {
    Array to = array_dense(from->dtype, from->rank, from->sizes, NULL);
    if (!tensor_allocate(&to, NULL, copy, error)) {
        return false;
    }
    if (array_count(&to) > 0) {
        array_copy(from, &to);
    }
    return true;
}

// What a step writes has no negative stride, but may have gaps.
static bool fetch(Queue *queue, const Array *written, tallow_tensor **copy, Error *error) {
    if (!queue || array_count(written) == 0) {
        return copy_dense(written, copy, error);
    }
    Extent extent;
    (void)array_extent(written, &extent);
    size_t size = (size_t)extent.end * dtype_size(written->dtype);
    Array fetched = *written;
    fetched.data = memory_obtain(size, error);
    bool done = fetched.data &&
                queue_copy(queue, DOWNLOAD, fetched.data, written->data, size, error) &&
                queue_wait(queue, error) && copy_dense(&fetched, copy, error);
    memory_free(fetched.data);
    return done;
}

static bool after_step(void *context, const Launch *launch, Error *error) {
    const Watch *watch = context;
    const Node *node = launch->call.node;
    for (int i = 0; !launch_is_deferred(launch) && i < node->output_count; i++) {
        Value x = &node->outputs[i];
        Source *source = table_find(&watch->sources, &x, sizeof x);
        if (source && !fetch(launch->queue, &launch->call.outputs[i], &source->elements, error)) {
            return false;
        }
    }
    return true;
}

// ---- After it, when every size is known ----

// The plan has not needed the views that the passes left behind, so their Syms have no values yet.
static const int64_t *evaluate_hops(Watch *watch, const Runner *runner) {
    SymTape tape = {0};
    for (int i = 0; i < watch->trails.count; i++) {
        for (const Hop *hop = watch->trails.items[i].hops; hop; hop = hop->next) {
            Layout layout = view_layout(hop->view);
            sym_tape_add(&watch->arena, &tape, layout.offset);
            for (int axis = 0; axis < layout.shape.rank; axis++) {
                sym_tape_add(&watch->arena, &tape, layout.shape.sizes[axis]);
                sym_tape_add(&watch->arena, &tape, layout.strides[axis]);
            }
        }
    }
    size_t size = (size_t)watch->variant->sym_count * sizeof(int64_t);
    int64_t *values = arena_copy(&watch->arena, runner->values, size);
    (void)sym_tape_run(&tape, values);
    return values;
}

static bool apply_view(const Node *view, const int64_t *values, tallow_tensor **tensor,
                       Error *error) {
    Layout layout = view_layout(view);
    Array array = {(*tensor)->host.data, (*tensor)->shape.dtype, .rank = layout.shape.rank};
    for (int axis = 0; axis < array.rank; axis++) {
        array.sizes[axis] = values[sym_id(layout.shape.sizes[axis])];
        array.strides[axis] = values[sym_id(layout.strides[axis])];
    }
    size_t size = 0;
    if (!array_byte_size(array.dtype, array.rank, array.sizes, &size)) {
        return memory_fail(SIZE_MAX, error);
    }
    array.data = array_at(&array, size ? values[sym_id(layout.offset)] : 0);
    tallow_tensor *viewed = NULL;
    if (!copy_dense(&array, &viewed, error)) {
        return false;
    }
    tallow_tensor_release(*tensor);
    *tensor = viewed;
    return true;
}

// NULL if the name has been seen: the branches of two Ifs may use the same.
static Seen *add_seen(Sightings *sightings, const char *name, Origin origin, bool is_output) {
    Arena *arena = &sightings->arena;
    if (table_find_name(&sightings->by_name, name)) {
        return NULL;
    }
    Seen *seen = NEW(arena, Seen);
    *seen = (Seen){text_format(arena, "%s", name),
                   {text_format(arena, "%s", origin.node), text_format(arena, "%s", origin.op)},
                   .is_output = is_output};
    LIST_PUSH(arena, &sightings->values, seen);
    *table_place_name(arena, &sightings->by_name, name) = seen;
    return seen;
}

static void keep_output(Watch *watch, const char *name, Origin origin) {
    tallow_tensor **place = table_find_name(&watch->output_places, name);
    Seen *seen = add_seen(watch->sightings, name, origin, true);
    if (seen) {
        seen->tensor = tallow_tensor_retain(*place);
    }
}

static void keep_value(Watch *watch, const Trail *trail, const int64_t *values) {
    Source *source = trail->source;
    Seen *seen = add_seen(watch->sightings, trail->result->name, trail->result->origin, false);
    if (!seen) {
        return;
    }
    seen->tensor = tallow_tensor_retain(source->elements);
    if (--source->readers == 0) {
        release_tensors(&source->elements, 1);
    }
    Error error;
    for (const Hop *hop = trail->hops; hop; hop = hop->next) {
        if (!apply_view(hop->view, values, &seen->tensor, &error)) {
            arena_unwind(&error);
        }
    }
}

static void finish(void *context, const Runner *runner) {
    Watch *watch = context;
    const int64_t *values = evaluate_hops(watch, runner);
    for (int i = 0; i < watch->trails.count; i++) {
        const Trail *trail = &watch->trails.items[i];
        if (!trail->source) {
            keep_output(watch, trail->result->name, trail->result->origin);
        } else if (trail->source->elements) {
            keep_value(watch, trail, values);
        }
    }
    for (int i = 0; i < watch->session->outputs.count; i++) {
        keep_output(watch, watch->session->outputs.items[i].name, (Origin){"", ""});
    }
}

bool session_watch(tallow_session *session, const tallow_feed *feeds, size_t feed_count,
                   const Sightings *wanted, Sightings *sightings, Error *error) {
    size_t count = (size_t)session->outputs.count;
    Watch watch = {session, wanted, sightings,
                   .outputs = memory_obtain(count * sizeof(tallow_tensor *), error)};
    if (!watch.outputs) {
        return false;
    }
    clear_outputs(watch.outputs, count);
    RunRequest request = {feeds,
                          feed_count,
                          .outputs = watch.outputs,
                          .inspect = finish,
                          .before_variant = begin,
                          .after_step = after_step,
                          .inspect_context = &watch};
    bool done = session_run(session, &request, error);
    forget_variant(&watch);
    release_tensors(watch.outputs, count);
    memory_free(watch.outputs);
    return done;
}

void sightings_release(Sightings *sightings) {
    for (int i = 0; i < sightings->values.count; i++) {
        tallow_tensor_release(sightings->values.items[i]->tensor);
    }
    arena_release(&sightings->arena);
}
