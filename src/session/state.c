// The public functions of a state.
#include "session/state.h"

#include <inttypes.h>
#include <string.h>

#include "base/memory.h"
#include "onnx/declared.h"

// ---- One call at a time ----

static bool enter(tallow_state *state) {
    if (!api_require(state, "state")) {
        return false;
    }
    if (atomic_exchange(&state->is_busy, true)) {
        return FAIL(api_error(), TALLOW_ERROR_ARGUMENT, "another call is using the state");
    }
    allowance_enter(&state->allowance, state->session->budget);
    return true;
}

static bool has_length(const tallow_state *state, int pair) {
    const Entry *entry = &state->entries[pair];
    return !state->pairing->pairs[pair].is_cross && entry->length_axis != NO_AXIS &&
           entry->length_axis < entry->cache.array.rank;
}

static tallow_status leave(tallow_state *state, bool done) {
    int64_t length = 0;
    for (int i = 0; i < state->entry_count; i++) {
        const Entry *entry = &state->entries[i];
        if (has_length(state, i)) {
            length = max_i64(length, entry->cache.array.sizes[entry->length_axis]);
        }
    }
    atomic_store(&state->length, length);
    allowance_leave(&state->allowance);
    atomic_store(&state->is_busy, false);
    return api_status(done);
}

// ---- Lifetime ----

static void clear_entries(tallow_state *state) {
    for (int i = 0; i < state->entry_count; i++) {
        cache_release(&state->entries[i].cache);
        state->entries[i] = (Entry){.length_axis = state->pairing->pairs[i].length_axis};
    }
}

// The entries and the results follow the state in the same block.
static bool create(tallow_session *session, const Pairing *pairing, tallow_state **state) {
    size_t size = sizeof **state + (size_t)pairing->count * sizeof(Entry) +
                  (size_t)session->outputs.count * sizeof(tallow_tensor *);
    tallow_state *made = memory_obtain(size, api_error());
    if (!made) {
        return false;
    }
    memset(made, 0, size);
    made->session = session;
    made->pairing = pairing;
    made->entry_count = pairing->count;
    made->entries = (Entry *)(made + 1);
    made->results = (tallow_tensor **)(made->entries + pairing->count);
    clear_entries(made);
    *state = made;
    return true;
}

tallow_status tallow_state_create(tallow_session *session, const tallow_pair *pairs,
                                  size_t pair_count, tallow_state **state) {
    if (!api_require(state, "state")) {
        return api_status(false);
    }
    *state = NULL;
    const Pairing *pairing = NULL;
    return api_status(api_require(session, "session") &&
                      (pair_count == 0 || api_require(pairs, "pairs")) &&
                      pairing_obtain(session, pairs, pair_count, &pairing, api_error()) &&
                      create(session, pairing, state));
}

// Reads nothing of the session, which may be gone.
void tallow_state_release(tallow_state *state) {
    for (int i = 0; state && i < state->entry_count; i++) {
        cache_release(&state->entries[i].cache);
    }
    memory_free(state);
}

static bool copy_entries(const tallow_state *state, tallow_state *copy) {
    for (int i = 0; i < state->entry_count; i++) {
        const Entry *entry = &state->entries[i];
        tallow_tensor *tensor = NULL;
        if (!entry->is_given) {
            continue;
        }
        if (!cache_copy(&entry->cache, entry->cache.storage->gpu, &tensor, api_error())) {
            return false;
        }
        copy->entries[i] = *entry;
        copy->entries[i].cache = cache_adopt(tensor);
    }
    atomic_store(&copy->length, tallow_state_length(state));
    return true;
}

tallow_status tallow_state_copy(tallow_state *state, tallow_state **copy) {
    if (!api_require(copy, "copy")) {
        return api_status(false);
    }
    *copy = NULL;
    if (!enter(state)) {
        return api_status(false);
    }
    bool done = create(state->session, state->pairing, copy) && copy_entries(state, *copy);
    if (!done) {
        tallow_state_release(*copy);
        *copy = NULL;
    }
    return leave(state, done);
}

// ---- Describing ----

size_t tallow_state_pair_count(const tallow_state *state) {
    return state ? (size_t)state->entry_count : 0;
}

const tallow_pair *tallow_state_pair(const tallow_state *state, size_t index) {
    return index < tallow_state_pair_count(state) ? &state->pairing->pairs[index].names : NULL;
}

size_t tallow_state_input_count(const tallow_state *state) {
    return state ? (size_t)state->pairing->other_inputs.count : 0;
}

const tallow_value_info *tallow_state_input(const tallow_state *state, size_t index) {
    return index < tallow_state_input_count(state) ? state->pairing->other_inputs.items[index]
                                                   : NULL;
}

size_t tallow_state_output_count(const tallow_state *state) {
    return state ? (size_t)state->pairing->other_outputs.count : 0;
}

const tallow_value_info *tallow_state_output(const tallow_state *state, size_t index) {
    return index < tallow_state_output_count(state) ? state->pairing->other_outputs.items[index]
                                                    : NULL;
}

int64_t tallow_state_length(const tallow_state *state) {
    return state ? atomic_load(&state->length) : 0;
}

// ---- Running ----

static bool run_and_advance(RunRequest request, size_t output_count, Error *error) {
    tallow_state *state = request.state;
    tallow_session *session = state->session;
    if (output_count != tallow_state_output_count(state)) {
        return FAIL(error, TALLOW_ERROR_ARGUMENT,
                    "there is room for %zu outputs; the model has %zu that the state does not keep",
                    output_count, tallow_state_output_count(state));
    }
    tallow_tensor **outputs = request.outputs;
    request.outputs = state->results;
    bool done = session_run(session, &request, error) && state_advance(state, error);
    for (size_t i = 0; done && i < output_count; i++) {
        ptrdiff_t place = tallow_state_output(state, i) - session->outputs.items;
        outputs[i] = tallow_tensor_retain(state->results[place]);
    }
    release_tensors(state->results, (size_t)session->outputs.count);
    return done;
}

static tallow_status run_checked(RunRequest request, size_t output_count) {
    if (!clear_outputs(request.outputs, output_count) || !enter(request.state)) {
        return api_status(false);
    }
    return leave(request.state, run_and_advance(request, output_count, api_error()));
}

tallow_status tallow_state_run(tallow_state *state, const tallow_feed *feeds, size_t feed_count,
                               size_t output_count, tallow_tensor **outputs) {
    RunRequest request = {feeds, feed_count, .state = state, .outputs = outputs};
    return run_checked(request, output_count);
}

tallow_status tallow_state_run_on_device(tallow_state *state, const tallow_feed *feeds,
                                         size_t feed_count, size_t output_count,
                                         tallow_tensor **outputs) {
    RunRequest request = {feeds, feed_count, .state = state, .outputs = outputs,
                          .outputs_stay = true};
    return run_checked(request, output_count);
}

tallow_status tallow_state_profile(tallow_state *state, const tallow_feed *feeds, size_t feed_count,
                                   tallow_profile **profile) {
    if (!api_require(profile, "profile")) {
        return api_status(false);
    }
    *profile = NULL;
    if (!enter(state)) {
        return api_status(false);
    }
    RunRequest request = {feeds, feed_count, .state = state};
    return leave(state, session_profile(state->session, request, profile, api_error()));
}

// ---- Going back ----

// What keeps a cache from going back to this length, or NULL.
static const char *find_obstacle(const tallow_state *state, int pair, int64_t length,
                                 int64_t longest) {
    const Entry *entry = &state->entries[pair];
    if (entry->forgets && !state->pairing->pairs[pair].is_cross) {
        return "does not just append to";
    }
    int64_t size = has_length(state, pair) ? entry->cache.array.sizes[entry->length_axis] : 0;
    bool lags = size > 0 && size < longest && length > 0 && length < longest;
    return lags ? "adds fewer positions than elsewhere to" : NULL;
}

static bool can_truncate(const tallow_state *state, int64_t length, Error *error) {
    const int64_t longest = tallow_state_length(state);
    for (int i = 0; i < state->entry_count; i++) {
        const char *obstacle = find_obstacle(state, i, length, longest);
        if (obstacle) {
            return FAIL(error, TALLOW_ERROR_UNSUPPORTED,
                        "the state cannot go back, since the model %s \"%s\"; "
                        "copy the state where you may want to return",
                        obstacle, state->pairing->pairs[i].names.input);
        }
    }
    return (length >= 0 && length <= longest) ||
           FAIL(error, TALLOW_ERROR_ARGUMENT,
                "the length must be from 0 to the state's %" PRId64 ", not %" PRId64, longest,
                length);
}

static bool truncate_entries(tallow_state *state, int64_t length, Error *error) {
    for (int i = 0; i < state->entry_count; i++) {
        Entry *entry = &state->entries[i];
        if (has_length(state, i) && !cache_arrange(&entry->cache, entry->length_axis, error)) {
            return false;
        }
    }
    for (int i = 0; i < state->entry_count; i++) {
        Entry *entry = &state->entries[i];
        if (has_length(state, i)) {
            int64_t *size = &entry->cache.array.sizes[entry->length_axis];
            *size = min_i64(*size, length);
        }
    }
    return true;
}

tallow_status tallow_state_truncate(tallow_state *state, int64_t length) {
    if (!enter(state)) {
        return api_status(false);
    }
    return leave(state, can_truncate(state, length, api_error()) &&
                            truncate_entries(state, length, api_error()));
}

tallow_status tallow_state_reset(tallow_state *state) {
    if (!enter(state)) {
        return api_status(false);
    }
    clear_entries(state);
    return leave(state, true);
}

// ---- Single values ----

static bool find_pair(const tallow_state *state, const char *name, int *pair, Error *error) {
    if (!api_require(name, "input")) {
        return false;
    }
    const tallow_session *session = state->session;
    const OnnxValueInfo *input = table_find_name(&session->inputs_by_name, name);
    *pair = input ? state->pairing->of_input[input - session->model.graph.inputs.items] : NO_PAIR;
    return *pair != NO_PAIR ||
           FAIL(error, TALLOW_ERROR_ARGUMENT, "the state holds no input named \"%s\"", name);
}

static bool get(const tallow_state *state, const char *name, tallow_tensor **tensor, Error *error) {
    int pair = 0;
    if (!find_pair(state, name, &pair, error)) {
        return false;
    }
    const Entry *entry = &state->entries[pair];
    return entry->is_given ? cache_copy(&entry->cache, NULL, tensor, error)
                           : FAIL(error, TALLOW_ERROR_ARGUMENT,
                                  "\"%s\" has no value before the first run", name);
}

tallow_status tallow_state_get(tallow_state *state, const char *input, tallow_tensor **tensor) {
    if (!api_require(tensor, "tensor")) {
        return api_status(false);
    }
    *tensor = NULL;
    return enter(state) ? leave(state, get(state, input, tensor, api_error())) : api_status(false);
}

static bool set(tallow_state *state, const char *name, tallow_tensor *tensor, Error *error) {
    int pair = 0;
    if (!find_pair(state, name, &pair, error) || !api_require(tensor, "tensor") ||
        !require_numbers(tensor->kind, tensor->shape.dtype, error) ||
        !check_input_array(state_declared(state, pair), &tensor->shape, error) ||
        !state_fill(state, &state->entries[pair], tensor)) {
        return false;
    }
    state->entries[pair].is_given = true;
    state->entries[pair].forgets = false;
    return true;
}

tallow_status tallow_state_set(tallow_state *state, const char *input, tallow_tensor *tensor) {
    return enter(state) ? leave(state, set(state, input, tensor, api_error())) : api_status(false);
}
