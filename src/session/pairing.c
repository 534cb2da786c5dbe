#include "session/pairing.h"

#include <ctype.h>
#include <string.h>

#include "session/session.h"

// An output's name is the input's with `old` replaced, and with the rest around it.
static const struct {
    const char *prefix;
    const char *old;
    const char *replacement;
    const char *suffix;
} USUAL_NAMES[] = {
    {"", "past_key_values", "present", ""},
    {"", "past", "present", ""},
    {"", "", "", "N"},
    {"", "", "", "n"},
    {"", "", "", "_out"},
    {"new_", "", "", ""},
    {"next_", "", "", ""},
};

typedef struct Search {
    tallow_session *session;
    const tallow_pair *names;
    size_t name_count;
    Arena scratch;
    Table inputs;      // the session's descriptions, by name
    Table outputs;     // the same
    Table batch_names; // that the inputs in no pair have for their first axes
    LIST(Carry) found; // as the model numbers them
    const Pairing *result;
} Search;

// ---- Finding the pairs ----

static void index_values(Search *search) {
    tallow_session *session = search->session;
    for (int i = 0; i < session->inputs.count; i++) {
        tallow_value_info *input = &session->inputs.items[i];
        *table_place_name(&search->scratch, &search->inputs, input->name) = input;
    }
    for (int i = session->outputs.count - 1; i >= 0; i--) {
        tallow_value_info *output = &session->outputs.items[i];
        *table_place_name(&search->scratch, &search->outputs, output->name) = output;
    }
}

static bool holds_numbers(const tallow_value_info *value) {
    return value->kind == TALLOW_KIND_TENSOR && !value->optional && value->dtype != TALLOW_STRING;
}

static bool types_agree(const tallow_value_info *a, const tallow_value_info *b) {
    return a->dtype == b->dtype || a->dtype == TALLOW_UNDEFINED || b->dtype == TALLOW_UNDEFINED;
}

// Takes both out of the tables, so that neither is paired again.
static void add_pair(Search *search, const tallow_value_info *input,
                     const tallow_value_info *output) {
    const tallow_session *session = search->session;
    const OnnxValueInfo *declared = table_find_name(&session->inputs_by_name, input->name);
    Carry carry = {(int)(declared - session->model.graph.inputs.items),
                   (int)(output - session->outputs.items)};
    LIST_PUSH(&search->scratch, &search->found, carry);
    *table_place_name(&search->scratch, &search->inputs, input->name) = NULL;
    *table_place_name(&search->scratch, &search->outputs, output->name) = NULL;
}

static const tallow_value_info *usual_output(Search *search, const char *input) {
    for (int i = 0; i < COUNT_OF(USUAL_NAMES); i++) {
        const char *old = strstr(input, USUAL_NAMES[i].old);
        if (!old) {
            continue;
        }
        const char *name = text_format(&search->scratch, "%s%.*s%s%s%s", USUAL_NAMES[i].prefix,
                                       (int)(old - input), input, USUAL_NAMES[i].replacement,
                                       old + strlen(USUAL_NAMES[i].old), USUAL_NAMES[i].suffix);
        const tallow_value_info *output = table_find_name(&search->outputs, name);
        if (output) {
            return output;
        }
    }
    return NULL;
}

static bool pair_usual_names(Search *search, Error *error) {
    const tallow_session *session = search->session;
    for (int i = 0; i < session->inputs.count; i++) {
        const tallow_value_info *input = &session->inputs.items[i];
        const tallow_value_info *output = usual_output(search, input->name);
        if (output && holds_numbers(input) && holds_numbers(output) && types_agree(input, output)) {
            add_pair(search, input, output);
        }
    }
    return search->found.count > 0 ||
           FAIL(error, TALLOW_ERROR_ARGUMENT,
                "no input and output are named like \"past\" and \"present\", or like \"state\" "
                "and \"stateN\"; give the pairs");
}

static bool pair_given_names(Search *search, const tallow_pair *names, Error *error) {
    const tallow_session *session = search->session;
    if (!api_require(names->input, "an input's name") ||
        !api_require(names->output, "an output's name")) {
        return false;
    }
    const OnnxValueInfo *declared = table_find_name(&session->inputs_by_name, names->input);
    if (!declared || declared->has_initializer) {
        return FAIL(error, TALLOW_ERROR_ARGUMENT, "there is no input named \"%s\"", names->input);
    }
    const tallow_value_info *input = table_find_name(&search->inputs, names->input);
    const tallow_value_info *output = table_find_name(&search->outputs, names->output);
    int index = 0;
    if (!output && !session_find_output(session, names->output, &index, error)) {
        return false;
    }
    if (!input || !output) {
        return FAIL(error, TALLOW_ERROR_ARGUMENT, "\"%s\" is in two pairs",
                    input ? names->output : names->input);
    }
    if (!holds_numbers(input) || !holds_numbers(output)) {
        return FAIL(error, TALLOW_ERROR_UNSUPPORTED,
                    "\"%s\" is not a tensor of numbers, so a state cannot hold it",
                    holds_numbers(input) ? output->name : input->name);
    }
    if (!types_agree(input, output)) {
        return FAIL(error, TALLOW_ERROR_ARGUMENT, "input \"%s\" is %s, but output \"%s\" is %s",
                    input->name, tallow_dtype_name(input->dtype), output->name,
                    tallow_dtype_name(output->dtype));
    }
    add_pair(search, input, output);
    return true;
}

// ---- Telling a cache's length from its batch size ----

static bool is_in_word(char character) {
    return isalnum((unsigned char)character) || character == '_';
}

static bool mentions(const char *expression, const char *name) {
    size_t length = strlen(name);
    for (const char *at = strstr(expression, name); at; at = strstr(at + 1, name)) {
        if ((at == expression || !is_in_word(at[-1])) && !is_in_word(at[length])) {
            return true;
        }
    }
    return false;
}

static void index_batch_names(Search *search, const Pairing *pairing) {
    for (int i = 0; i < pairing->other_inputs.count; i++) {
        const tallow_value_info *input = pairing->other_inputs.items[i];
        if (input->rank > 1 && input->shape[0].expression) {
            *table_place_name(&search->scratch, &search->batch_names, input->shape[0].expression) =
                (void *)input;
        }
    }
}

// The last open axis whose size the model changes. Behind an If, only the names can show that.
static int find_length_axis(const Search *search, const tallow_value_info *input,
                            const tallow_value_info *output) {
    for (int axis = input->rank - 1; axis >= 0; axis--) {
        const char *before = input->shape[axis].expression;
        const char *after = output->rank == input->rank ? output->shape[axis].expression : "?";
        if (!before || !after || strcmp(before, after) == 0) {
            continue;
        }
        bool is_batch =
            strcasestr(before, "batch") || table_find_name(&search->batch_names, before);
        if (mentions(after, before) || (!is_batch && strstr(input->name, "past"))) {
            return axis;
        }
    }
    return NO_AXIS;
}

// ---- Describing them ----

static int *without_pairs(Arena *arena, int count) {
    int *pairs = NEW_ARRAY(arena, int, count);
    for (int i = 0; i < count; i++) {
        pairs[i] = NO_PAIR;
    }
    return pairs;
}

static int pair_of_input(const tallow_session *session, const Pairing *pairing, const char *name) {
    const OnnxValueInfo *declared = table_find_name(&session->inputs_by_name, name);
    return pairing->of_input[declared - session->model.graph.inputs.items];
}

static void list_others(tallow_session *session, Pairing *pairing) {
    for (int i = 0; i < session->inputs.count; i++) {
        if (pair_of_input(session, pairing, session->inputs.items[i].name) == NO_PAIR) {
            LIST_PUSH(&session->arena, &pairing->other_inputs, &session->inputs.items[i]);
        }
    }
    for (int i = 0; i < session->outputs.count; i++) {
        if (pairing->of_output[i] == NO_PAIR) {
            LIST_PUSH(&session->arena, &pairing->other_outputs, &session->outputs.items[i]);
        }
    }
}

static Pairing *describe_pairs(Search *search) {
    tallow_session *session = search->session;
    Arena *arena = &session->arena;
    Pairing *pairing = NEW(arena, Pairing);
    *pairing = (Pairing){.pairs = NEW_ARRAY(arena, Pair, search->found.count),
                         .count = search->found.count,
                         .of_input = without_pairs(arena, session->model.graph.inputs.count),
                         .of_output = without_pairs(arena, session->outputs.count)};
    for (int i = 0; i < pairing->count; i++) {
        Carry carry = search->found.items[i];
        const char *name = session->model.graph.inputs.items[carry.input].name;
        pairing->pairs[i] = (Pair){.names = {name, session->outputs.items[carry.output].name},
                                   .input = carry.input,
                                   .output = carry.output,
                                   .is_cross = strstr(name, "past") && strstr(name, ".encoder.")};
        pairing->of_input[carry.input] = i;
        pairing->of_output[carry.output] = i;
    }
    list_others(session, pairing);
    index_batch_names(search, pairing);
    for (int i = 0; i < session->inputs.count; i++) {
        const tallow_value_info *input = &session->inputs.items[i];
        int number = pair_of_input(session, pairing, input->name);
        if (number != NO_PAIR) {
            Pair *pair = &pairing->pairs[number];
            pair->length_axis =
                find_length_axis(search, input, &session->outputs.items[pair->output]);
        }
    }
    return pairing;
}

static bool obtain_guarded(void *context, Error *error) {
    Search *search = context;
    tallow_session *session = search->session;
    index_values(search);
    for (size_t i = 0; i < search->name_count; i++) {
        if (!pair_given_names(search, &search->names[i], error)) {
            return false;
        }
    }
    if (search->name_count == 0 && !pair_usual_names(search, error)) {
        return false;
    }
    size_t key_size = (size_t)search->found.count * sizeof(Carry);
    void **place = table_place(&session->arena, &session->pairings, search->found.items, key_size);
    if (!*place) {
        *place = describe_pairs(search);
    }
    search->result = *place;
    return true;
}

bool pairing_obtain(tallow_session *session, const tallow_pair *names, size_t count,
                    const Pairing **pairing, Error *error) {
    Search search = {.session = session, .names = names, .name_count = count};
    if (!session_lock(session, error)) {
        return false;
    }
    bool done = api_guard(session->budget, obtain_guarded, &search, error);
    session_unlock(session);
    arena_release(&search.scratch);
    *pairing = search.result;
    return done;
}
