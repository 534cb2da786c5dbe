// Fuzzes a model from its bytes to its outputs: shape inference, compiling, and runs at two sizes.
#include <stdio.h>
#include <stdlib.h>

#include "feeds.h"
#include "mutate.h"
#include "results.h"
#include "target.h"

enum { MOST_OUTPUTS = 32 };

// Small, so that a model that rightly needs much is soon refused.
static const char MEMORY_BUDGET[] = "8MiB";

typedef struct Settings {
    const char *isa;
    const char *precision;
    bool profiles;
    bool keeps_state;
    int growth; // of the open sizes in a second run; 0 for no such run
} Settings;

typedef struct Trial {
    tallow_source source;
    Settings settings;
    tallow_options *options;
    Feeds stored;
    double tolerance;      // against the reference; negative if there is no comparison
    tallow_report *report; // from the declared shapes
    tallow_session *session;
    tallow_session *reference;
    bool has_run;
} Trial;

typedef struct Run {
    Feeds feeds;
    tallow_tensor *outputs[MOST_OUTPUTS];
    bool has_outputs;
} Run;

static int take_choice(uint64_t *bits, int count) {
    int choice = (int)(*bits % (uint64_t)count);
    *bits /= (uint64_t)count;
    return choice;
}

static Settings decode_settings(uint64_t bits) {
    static const char *const ISAS[] = {"auto", "avx2", "portable", "reference"};
    Settings settings = {.isa = ISAS[take_choice(&bits, COUNT_OF(ISAS))]};
    settings.precision = take_choice(&bits, 4) == 1 ? "fast" : "f32";
    settings.profiles = take_choice(&bits, 4) == 1;
    settings.keeps_state = take_choice(&bits, 2) == 1;
    settings.growth = (take_choice(&bits, 3) + 1) % 3;
    return settings;
}

static void read_extra_fields(Trial *trial) {
    Error error;
    Wire wire = {.file = {trial->source.bytes, trial->source.size}, .subject = "", .error = &error};
    Span message = wire.file;
    trial->settings = decode_settings(0);
    for (Field field; wire_next_field(&wire, &message, &field);) {
        if (field.number == MODEL_FEED) {
            feeds_add_stored(&trial->stored, field.payload.next, field.payload.size);
        } else if (field.number == MODEL_SETTINGS) {
            trial->settings = decode_settings((uint64_t)wire_integer(&wire, field));
        }
    }
}

// An instruction set that this machine lacks is left at the default.
static tallow_options *make_options(const char *isa, const char *precision, const char *disabled) {
    tallow_options *options = NULL;
    expect(succeeds(tallow_options_create(&options)) &&
               succeeds(tallow_options_set(options, "device", "cpu")) &&
               succeeds(tallow_options_set(options, "threads", "1")) &&
               succeeds(tallow_options_set(options, "memory_budget", MEMORY_BUDGET)) &&
               succeeds(tallow_options_set(options, "precision", precision)) &&
               (!disabled || succeeds(tallow_options_set(options, "disable", disabled))),
           "options");
    succeeds(tallow_options_set(options, "isa", isa));
    return options;
}

// ---- Running ----

static void release_all(tallow_tensor **outputs) {
    for (int i = 0; i < MOST_OUTPUTS; i++) {
        tallow_tensor_release(outputs[i]);
    }
}

static void run_release(Run *run) {
    release_all(run->outputs);
    feeds_release(&run->feeds);
}

// Runs the same feeds again. The outputs must be the same, if there are any.
static tallow_status compare(const Run *run, tallow_session *session, double tolerance) {
    size_t count = tallow_session_output_count(session);
    tallow_tensor *wanted[MOST_OUTPUTS] = {0};
    tallow_status status =
        tallow_session_run(session, run->feeds.items, run->feeds.count, count, wanted);
    bool has_outputs = succeeds(status);
    for (size_t i = 0; has_outputs && i < count; i++) {
        expect_equal(run->outputs[i], wanted[i], tolerance);
    }
    release_all(wanted);
    return status;
}

static void infer_from_feeds(const Trial *trial, Run *run) {
    tallow_input_shape shapes[MOST_FEEDS];
    size_t count = 0;
    for (size_t i = 0; i < run->feeds.count; i++) {
        tallow_feed feed = run->feeds.items[i];
        if (tallow_tensor_kind(feed.tensor) == TALLOW_KIND_TENSOR) {
            shapes[count++] = (tallow_input_shape){.name = feed.name,
                                                   .rank = tallow_tensor_rank(feed.tensor),
                                                   .shape = tallow_tensor_shape(feed.tensor)};
        }
    }
    tallow_report *report = NULL;
    if (succeeds(tallow_infer_shapes(trial->source, trial->options, shapes, count, &report))) {
        expect_as_inferred(report, trial->session, run->outputs);
    }
    tallow_report_release(report);
}

static void profile(tallow_session *session, const Feeds *feeds) {
    tallow_profile *steps = NULL;
    if (succeeds(tallow_session_profile(session, feeds->items, feeds->count, &steps))) {
        for (size_t i = 0; i < tallow_profile_step_count(steps); i++) {
            touch_text(tallow_profile_step(steps, i)->kernel);
        }
    }
    tallow_profile_release(steps);
}

static Run run_at(Trial *trial, int growth) {
    tallow_session *session = trial->session;
    Run run = {0};
    Feeds *feeds = &run.feeds;
    for (size_t i = 0; i < tallow_session_input_count(session); i++) {
        feeds_add_input(feeds, &trial->stored, tallow_session_input(session, i), growth);
    }
    // The second run overrides weights too, whose shapes the report has relied on.
    size_t required_count = feeds->count;
    const tallow_about *about = tallow_session_about(session);
    for (size_t i = 0; growth > 0 && i < about->input_count; i++) {
        feeds_add_input(feeds, &trial->stored, &about->inputs[i], growth);
    }
    size_t count = tallow_session_output_count(session);
    run.has_outputs =
        succeeds(tallow_session_run(session, feeds->items, feeds->count, count, run.outputs));
    if (run.has_outputs) {
        trial->has_run = true;
        for (size_t i = 0; i < count; i++) {
            touch_value(run.outputs[i]);
        }
        if (feeds->count == required_count && keeps_names(trial->report, feeds)) {
            expect_as_inferred(trial->report, session, run.outputs);
        }
        if (!has_loop(trial->report)) {
            infer_from_feeds(trial, &run);
        }
        if (trial->reference) {
            compare(&run, trial->reference, trial->tolerance);
        }
    }
    if (trial->settings.profiles) {
        profile(session, feeds);
    }
    return run;
}

static void run_state(const Trial *trial) {
    enum { TURNS = 3 };
    tallow_state *state = NULL;
    if (!succeeds(tallow_state_create(trial->session, NULL, 0, &state))) {
        return;
    }
    Feeds feeds = {0};
    for (size_t i = 0; i < tallow_state_input_count(state); i++) {
        feeds_add_input(&feeds, &trial->stored, tallow_state_input(state, i), 0);
    }
    for (int turn = 0; turn < TURNS; turn++) {
        tallow_tensor *outputs[MOST_OUTPUTS] = {0};
        succeeds(tallow_state_run(state, feeds.items, feeds.count, tallow_state_output_count(state),
                                  outputs));
        release_all(outputs);
        succeeds(tallow_state_truncate(state, tallow_state_length(state) - turn));
    }
    feeds_release(&feeds);
    tallow_state_release(state);
}

static void run_all(Trial *trial) {
    if (trial->tolerance >= 0) {
        tallow_options *options = make_options("reference", "f32", "all");
        succeeds(tallow_session_open(trial->source, options, &trial->reference));
        tallow_options_release(options);
    }
    Run first = run_at(trial, 0);
    if (trial->settings.growth > 0) {
        Run second = run_at(trial, trial->settings.growth);
        run_release(&second);
    }
    if (trial->settings.keeps_state) {
        run_state(trial);
    }
    // Neither other sizes nor errors may leave a trace in the session, the feeds or the outputs.
    if (first.has_outputs && !is_random(trial->report)) {
        tallow_status status = compare(&first, trial->session, 0);
        expect(status == TALLOW_OK || status == TALLOW_ERROR_MEMORY || has_had_its_time(),
               "the first run to work again");
    }
    run_release(&first);
}

// ---- The trial ----

// False if the file is no model. Rounding makes false alarms, so only FUZZ_TOLERANCE has a model
// that rounds compared.
static bool infer(Trial *trial) {
    if (!succeeds(tallow_infer_shapes(trial->source, trial->options, NULL, 0, &trial->report))) {
        return false;
    }
    const tallow_report *report = trial->report;
    for (size_t i = 0; i < tallow_report_diagnostic_count(report); i++) {
        expect(tallow_report_diagnostic(report, i)->message[0] != '\0', "a diagnostic's message");
    }
    const char *tolerance = getenv("FUZZ_TOLERANCE");
    trial->tolerance = tolerance ? strtod(tolerance, NULL) : -1;
    trial->tolerance = is_exact(report) ? 0 : trial->tolerance;
    return true;
}

void fuzz(const uint8_t *data, size_t size) {
    Trial trial = {.source = tallow_from_bytes(data, size)};
    read_extra_fields(&trial);
    trial.options = make_options(trial.settings.isa, trial.settings.precision, NULL);
    if (infer(&trial) &&
        succeeds(tallow_session_open(trial.source, trial.options, &trial.session)) &&
        tallow_session_output_count(trial.session) <= MOST_OUTPUTS) {
        run_all(&trial);
    }
    mutator_hear(data, size, trial.has_run && !has_had_its_time());
    tallow_report_release(trial.report);
    tallow_session_release(trial.session);
    tallow_session_release(trial.reference);
    tallow_options_release(trial.options);
    feeds_release(&trial.stored);
}
