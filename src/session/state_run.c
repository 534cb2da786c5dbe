// A state's part in a run.
#include <string.h>

#include "onnx/declared.h"
#include "session/state.h"

// ---- The first value ----

// The size of the feeds' axes that have this name; for NULL, of the first open axis that leads a
// feed. -1 if there is none.
static int64_t fed_size(const tallow_state *state, const Workspace *workspace, const char *name) {
    const tallow_session *session = state->session;
    for (int i = 0; i < state->pairing->other_inputs.count; i++) {
        const OnnxValueInfo *input =
            table_find_name(&session->inputs_by_name, state->pairing->other_inputs.items[i]->name);
        const Fed *fed = &workspace->fed[input - session->model.graph.inputs.items];
        bool has_sizes = fed->given && nesting_is_plain(input->nesting);
        for (int axis = 0; has_sizes && axis < input->rank; axis++) {
            const OnnxDimension *dimension = &input->dimensions[axis];
            bool is_batch = axis == 0 && input->rank > 1 && dimension->value < 0;
            if (name ? strcmp(dimension->name, name) == 0 : is_batch) {
                return fed->host.sizes[axis];
            }
        }
    }
    return -1;
}

static bool fail_to_start(const OnnxValueInfo *input, Error *error) {
    return FAIL(error, TALLOW_ERROR_INPUT,
                "the model does not show what input \"%s\" is at the start; set it in the state",
                input->name);
}

// An open size, other than the length, is the output's if that is fixed, or else that of a feed's
// axis with the same name. One may be neither: it is the batch size.
static bool guess_sizes(const tallow_state *state, const Workspace *workspace, int pair,
                        int64_t *sizes) {
    const OnnxValueInfo *input = state_declared(state, pair);
    const tallow_value_info *output =
        &state->session->outputs.items[state->pairing->pairs[pair].output];
    Entry *entry = &state->entries[pair];
    int unnamed = 0;
    entry->guessed = 0;
    for (int axis = 0; axis < input->rank; axis++) {
        const OnnxDimension *dimension = &input->dimensions[axis];
        sizes[axis] = axis == entry->length_axis ? 0 : dimension->value;
        if (sizes[axis] < 0 && output->rank == input->rank) {
            sizes[axis] = output->shape[axis].value;
        }
        if (sizes[axis] >= 0) {
            continue;
        }
        entry->guessed |= 1U << axis;
        sizes[axis] = *dimension->name ? fed_size(state, workspace, dimension->name) : -1;
        if (sizes[axis] < 0) {
            int64_t batch = fed_size(state, workspace, NULL);
            sizes[axis] = batch < 0 ? 1 : batch;
            unnamed++;
        }
    }
    return unnamed <= 1;
}

static bool start(const tallow_state *state, const Workspace *workspace, int pair, Error *error) {
    const OnnxValueInfo *input = state_declared(state, pair);
    int64_t sizes[MAX_RANK];
    if (input->rank < 0 || input->dtype == TALLOW_UNDEFINED ||
        !guess_sizes(state, workspace, pair, sizes)) {
        return fail_to_start(input, error);
    }
    tallow_tensor *zeros = NULL;
    bool done = tallow_tensor_create(input->dtype, input->rank, sizes, &zeros) == TALLOW_OK &&
                state_fill(state, &state->entries[pair], zeros);
    tallow_tensor_release(zeros);
    return done;
}

bool state_fill(const tallow_state *state, Entry *entry, tallow_tensor *tensor) {
    tallow_tensor *copy = NULL;
    if (tallow_tensor_copy(tensor, tallow_session_device(state->session), &copy) != TALLOW_OK) {
        return false;
    }
    cache_release(&entry->cache);
    entry->cache = cache_adopt(copy);
    return true;
}

// ---- Before the run ----

// Tells the workspace where a value is, again after each move: a failed run is diagnosed from
// there. Only an input of fixed shape defines sizes by its elements, and that is all of its
// storage.
static bool feed(const tallow_state *state, int pair, Error *error) {
    const OnnxValueInfo *input = state_declared(state, pair);
    const Entry *entry = &state->entries[pair];
    Fed *fed = &state->workspace->fed[state->pairing->pairs[pair].input];
    const Cache *cache = &entry->cache;
    *fed = (Fed){.given = true, .host = cache->array, .grows = entry->step.growth_axis != NO_AXIS};
    if (!cache->storage->gpu) {
        return true;
    }
    fed->device = cache->array.data;
    fed->host.data = NULL;
    bool is_fixed = true;
    for (int axis = 0; axis < input->rank; axis++) {
        is_fixed &= input->dimensions[axis].value >= 0;
    }
    bool is_whole = is_fixed && array_count(&cache->array) == array_count(&cache->storage->shape);
    Array on_host = {0};
    if (is_whole && may_define_sizes(&cache->array) &&
        !tensor_on_host(cache->storage, &on_host, error)) {
        return false;
    }
    fed->host.data = on_host.data;
    return true;
}

bool state_feed(tallow_state *state, Workspace *workspace, Error *error) {
    state->workspace = workspace;
    for (int i = 0; i < state->entry_count; i++) {
        if (workspace->fed[state->pairing->pairs[i].input].given) {
            return FAIL(
                error, TALLOW_ERROR_INPUT,
                "input \"%s\" is fed, but the state holds it; set it there, or give other pairs",
                state_declared(state, i)->name);
        }
        if ((!state->entries[i].is_given && !start(state, workspace, i, error)) ||
            !feed(state, i, error)) {
            return false;
        }
        workspace->fed_count++;
    }
    return true;
}

static bool make_room(void *context, int index, Array *output, Error *error) {
    const tallow_state *state = context;
    const Growth *growth = &state->variant->plan->growths.items[index];
    int pair = state->pairing->of_output[growth->carry.output];
    Entry *entry = &state->entries[pair];
    entry->step.length = growth->adds ? output->sizes[growth->axis] : 0;
    return cache_make_room(&entry->cache, output, state->workspace->queue, error) &&
           feed(state, pair, error);
}

bool state_prepare(tallow_state *state, const Variant *variant, Run *run, Error *error) {
    const Pair *pairs = state->pairing->pairs;
    state->variant = variant;
    run->room = (OutputAllocator){make_room, state};
    for (int i = 0; i < state->entry_count; i++) {
        state->entries[i].step = (EntryStep){NO_AXIS, .is_read = variant->reads[pairs[i].input]};
    }
    for (int i = 0; i < variant->plan->growths.count; i++) {
        const Growth *growth = &variant->plan->growths.items[i];
        EntryStep *step = &state_entry_of_output(state, growth->carry.output)->step;
        step->growth_axis = growth->axis;
        step->adds = growth->adds;
    }
    for (int i = 0; i < state->entry_count; i++) {
        Entry *entry = &state->entries[i];
        int axis = entry->step.growth_axis == NO_AXIS ? 0 : entry->step.growth_axis;
        if (!cache_arrange(&entry->cache, axis, error) || !feed(state, i, error)) {
            return false;
        }
    }
    return true;
}

// ---- After it ----

// The tensor that takes an entry's place, or NULL. A merged decoder computes its encoder's keys and
// values in the first step, and after that gives an empty stand-in for them.
static tallow_tensor *replacement(const tallow_state *state, int pair) {
    const Pair *about = &state->pairing->pairs[pair];
    tallow_tensor *result = state->results[about->output];
    return result && about->is_cross && array_count(&result->shape) == 0 ? NULL : result;
}

static Array next_shape(const tallow_state *state, int pair) {
    const Entry *entry = &state->entries[pair];
    const tallow_tensor *result = replacement(state, pair);
    Array shape = result ? result->shape : entry->cache.array;
    if (entry->step.adds) {
        shape.sizes[entry->step.growth_axis] = entry->step.length;
    }
    return shape;
}

// A size that was taken for a batch size, and that the run changed, was a cache's length.
static bool guess_was_right(const Entry *entry, const Array *next) {
    for (int axis = 0; !entry->is_given && axis < next->rank; axis++) {
        if ((entry->guessed >> axis & 1) && next->sizes[axis] != entry->cache.array.sizes[axis]) {
            return false;
        }
    }
    return true;
}

static bool check_result(const tallow_state *state, int pair, Error *error) {
    const OnnxValueInfo *input = state_declared(state, pair);
    const tallow_tensor *result = replacement(state, pair);
    Array next = next_shape(state, pair);
    if ((result && !require_numbers(result->kind, next.dtype, error)) ||
        !check_input_array(input, &next, error)) {
        error_prepend(error, "output \"%s\" cannot be kept for the next run: ",
                      state->pairing->pairs[pair].names.output);
        return false;
    }
    return guess_was_right(&state->entries[pair], &next) || fail_to_start(input, error);
}

static void advance_entry(tallow_state *state, int pair) {
    Entry *entry = &state->entries[pair];
    tallow_tensor *result = replacement(state, pair);
    entry->is_given = true;
    if (result) {
        bool had_rows = array_count(&entry->cache.array) > 0;
        cache_release(&entry->cache);
        entry->cache = cache_adopt(tallow_tensor_retain(result));
        entry->forgets = entry->step.is_read || had_rows || entry->length_axis == NO_AXIS;
    } else if (entry->step.adds) {
        entry->cache.array.sizes[entry->step.growth_axis] = entry->step.length;
        entry->length_axis = entry->step.growth_axis;
    }
}

bool state_advance(tallow_state *state, Error *error) {
    for (int i = 0; i < state->entry_count; i++) {
        if (!check_result(state, i, error)) {
            return false;
        }
    }
    for (int i = 0; i < state->entry_count; i++) {
        advance_entry(state, i);
    }
    return true;
}
