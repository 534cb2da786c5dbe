#include "sources.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "listing.h"
#include "model.h"
#include "numbers.h"

static void add_source(Sources *sources, Source source) {
    sources->items = reallocate(sources->items, sources->count + 1, sizeof source);
    sources->items[sources->count++] = source;
}

void sources_release(Sources *sources) {
    for (size_t i = 0; i < sources->count; i++) {
        free(sources->items[i].path);
    }
    free(sources->items);
}

// ---- Operands ----

const tallow_value_info *batch_input(const Batch *batch, const char *name) {
    int64_t place = places_find(&batch->required, name);
    if (place >= 0) {
        return tallow_session_input(batch->session, (size_t)place);
    }
    place = places_find(&batch->declared, name);
    return place < 0 ? NULL : &tallow_session_about(batch->session)->inputs[place];
}

// The name of the input that is the start of a text, up to `end`; or NULL.
static const char *input_up_to(const Batch *batch, const char *text, const char *end) {
    char *name = text_format("%.*s", (int)(end - text), text);
    const tallow_value_info *input = batch_input(batch, name);
    free(name);
    return input ? input->name : NULL;
}

// The longest input whose name and a '=' start the operand. Both name and path may hold a '='.
static const char *named_input(const Batch *batch, const char *operand) {
    const char *longest = NULL;
    for (const char *equals = strchr(operand, '='); equals; equals = strchr(equals + 1, '=')) {
        const char *name = input_up_to(batch, operand, equals);
        longest = name ? name : longest;
    }
    return longest;
}

static bool add_operand(Batch *batch, const char *operand) {
    const char *input = named_input(batch, operand);
    const char *equals = strchr(operand, '=');
    if (!input && equals && access(operand, F_OK) != 0) {
        char *name = text_format("%.*s", (int)(equals - operand), operand);
        values_refuse(declared_inputs(tallow_session_about(batch->session)), name);
        free(name);
        return false;
    }
    const char *path = input ? operand + strlen(input) + 1 : operand;
    add_source(&batch->operands,
               (Source){text_format("%s", path), input, .is_named = input != NULL});
    return true;
}

// ---- Folders that hold the inputs of one run ----

static bool takes_strings(const tallow_session *session) {
    for (size_t i = 0; i < tallow_session_input_count(session); i++) {
        if (tallow_session_input(session, i)->dtype == TALLOW_STRING) {
            return true;
        }
    }
    return false;
}

// The N of a name such as "input_N.pb", as ONNX's test data has them; else -1.
static int64_t test_data_number(const char *name, const char *prefix) {
    int64_t number = -1;
    if (strncmp(name, prefix, strlen(prefix)) != 0) {
        return -1;
    }
    const char *rest = name + strlen(prefix);
    return scan_size(&rest, &number) && strcmp(rest, ".pb") == 0 ? number : -1;
}

// The input that a file is named after. The result has no path, and no input if there is none.
static Source source_named_as(const Batch *batch, const Entry *entry) {
    if (entry->is_folder) {
        return (Source){0};
    }
    const char *name = input_up_to(batch, entry->name, entry->name + stem_length(entry->name));
    if (name) {
        return (Source){.input = name, .is_named = true};
    }
    int64_t number = test_data_number(entry->name, "input_");
    const tallow_value_info *input =
        number >= 0 ? tallow_session_input(batch->session, (size_t)number) : NULL;
    return (Source){.input = input ? input->name : NULL};
}

// Where a model has one input, a file that happens to have its name may be one of many runs.
static bool holds_one_run(const Batch *batch, const Listing *listing) {
    size_t inputs = 0;
    size_t strangers = 0;
    for (size_t i = 0; i < listing->count; i++) {
        const Entry *entry = &listing->entries[i];
        bool is_input = source_named_as(batch, entry).input != NULL;
        inputs += is_input;
        strangers += !is_input && !entry->is_folder && test_data_number(entry->name, "output_") < 0;
    }
    return inputs > 1 || (inputs == 1 && strangers == 0);
}

static bool add_files_of(const Batch *batch, const char *folder, Sources *sources) {
    Listing listing;
    bool listed = listing_read(folder, takes_strings(batch->session), &listing);
    for (size_t i = 0; i < listing.count; i++) {
        Source source = source_named_as(batch, &listing.entries[i]);
        if (source.input) {
            source.path = path_join(folder, listing.entries[i].name);
            add_source(sources, source);
        }
    }
    listing_release(&listing);
    return listed;
}

// ---- Folders of runs ----

static bool is_run(const Batch *batch, const Source *operand, const Entry *entry) {
    if (!entry->is_folder || operand->input) {
        return !entry->is_folder;
    }
    char *path = path_join(operand->path, entry->name);
    Listing inner;
    bool holds =
        listing_read(path, takes_strings(batch->session), &inner) && holds_one_run(batch, &inner);
    listing_release(&inner);
    free(path);
    return holds;
}

// Leaves the listing empty if the operand is the same in every run.
static bool list_runs(const Batch *batch, const Source *operand, Listing *listing) {
    if (!is_folder(operand->path)) {
        return true;
    }
    if (!listing_read(operand->path, takes_strings(batch->session), listing)) {
        return false;
    }
    if (!operand->input && holds_one_run(batch, listing)) {
        listing_release(listing);
        return true;
    }
    size_t kept = 0;
    size_t skipped = listing->other_files + listing->count;
    for (size_t i = 0; i < listing->count; i++) {
        if (is_run(batch, operand, &listing->entries[i])) {
            listing->entries[kept++] = listing->entries[i];
        } else {
            free(listing->entries[i].name);
        }
    }
    listing->count = kept;
    skipped -= kept;
    if (kept > 0 && skipped > 0) {
        print_note("%s: leaving out %zu other %s", operand->path, skipped,
                   skipped == 1 ? "entry" : "entries");
    }
    return kept > 0 || FAIL("the folder %s has no .npy, .pb, PNG or JPEG file", operand->path);
}

static bool have_one_stem(const char *a, const char *b) {
    return stem_length(a) == stem_length(b) && strncmp(a, b, stem_length(a)) == 0;
}

static bool check_pairs(const Batch *batch, size_t first, size_t second) {
    const Listing *a = &batch->listings[first];
    const Listing *b = &batch->listings[second];
    for (size_t i = 0; i < a->count || i < b->count; i++) {
        const char *a_name = i < a->count ? a->entries[i].name : NULL;
        const char *b_name = i < b->count ? b->entries[i].name : NULL;
        if (!a_name || !b_name || !have_one_stem(a_name, b_name)) {
            return FAIL("folders are paired by their files' names, but %s has %s where %s has %s",
                        batch->operands.items[first].path, a_name ? a_name : "no more",
                        batch->operands.items[second].path, b_name ? b_name : "no more");
        }
    }
    return true;
}

bool batch_plan(const tallow_session *session, const Arguments *arguments, Batch *batch) {
    *batch = (Batch){.session = session,
                     .declared = values_places(declared_inputs(tallow_session_about(session))),
                     .listings = allocate(arguments->inputs.count, sizeof *batch->listings),
                     .run_count = 1};
    for (size_t i = 0; i < tallow_session_input_count(session); i++) {
        places_add(&batch->required, tallow_session_input(session, i)->name, i);
    }
    for (size_t i = 0; i < arguments->inputs.count; i++) {
        Listing *listing = &batch->listings[i];
        if (!add_operand(batch, arguments->inputs.items[i]) ||
            !list_runs(batch, &batch->operands.items[i], listing)) {
            return false;
        }
        if (listing->count > 0 && !batch->leader) {
            batch->leader = listing;
            batch->run_count = listing->count;
        }
        if (listing->count > 0 &&
            !check_pairs(batch, (size_t)(batch->leader - batch->listings), i)) {
            return false;
        }
    }
    return true;
}

void batch_release(Batch *batch) {
    for (size_t i = 0; i < batch->operands.count; i++) {
        listing_release(&batch->listings[i]);
    }
    free(batch->listings);
    places_release(&batch->required);
    places_release(&batch->declared);
    sources_release(&batch->operands);
}

const char *batch_name(const Batch *batch, size_t run) {
    return batch->leader ? batch->leader->entries[run].name : NULL;
}

bool batch_sources(const Batch *batch, size_t run, Sources *sources) {
    *sources = (Sources){0};
    bool listed = true;
    for (size_t i = 0; listed && i < batch->operands.count; i++) {
        Source source = batch->operands.items[i];
        const Listing *listing = &batch->listings[i];
        source.path = listing->count > 0 ? path_join(source.path, listing->entries[run].name)
                                         : text_format("%s", source.path);
        if (is_folder(source.path)) {
            listed = add_files_of(batch, source.path, sources);
            free(source.path);
        } else {
            add_source(sources, source);
        }
    }
    return listed;
}
