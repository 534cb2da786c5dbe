#include "tours.h"

#include "base/dlpack.h"

static void begin(const Tour *tour) {
    if (tour->hazard) {
        tour->hazard->begin(tour->countdown > 0 ? tour->countdown : INT64_MAX);
    }
}

static bool was_struck(Tour *tour, tallow_status status, tallow_status usual) {
    bool was_spent = tour->countdown <= 0;
    tour->countdown -= tour->hazard ? tour->hazard->end() : 0;
    if (status == usual) {
        return false;
    }
    if (was_spent || tour->countdown > 0 || status != tour->hazard->status ||
        !strstr(tallow_last_error(), tour->hazard->cause)) {
        fail_msg("status %d: %s", status, tallow_last_error());
    }
    return true;
}

// Makes the call until it gives its usual status. A failure must leave `result` NULL.
#define EXPOSE_GIVING(usual, tour, result, call)         \
    while (begin(tour), was_struck(tour, call, usual)) { \
        assert_null(result);                             \
    }

#define EXPOSE(tour, result, call) EXPOSE_GIVING(TALLOW_OK, tour, result, call)

static void note(Tour *tour, const void *bytes, size_t size) {
    tour->digest = digest_bytes(tour->digest, bytes, size);
}

static void note_text(Tour *tour, const char *text) {
    note(tour, text, strlen(text));
}

static void note_and_release(Tour *tour, tallow_tensor *tensor) {
    tour->digest = digest_tensor(tour->digest, tensor);
    tallow_tensor_release(tensor);
}

// ---- Running ----

static void run(Tour *tour, const Client *client, const CaseRun *planned) {
    tallow_tensor *outputs[MOST_OUTPUTS] = {0};
    EXPOSE_GIVING(planned->status, tour, outputs[0], client_call(client, planned, outputs));
    assert_int_equal(digest_outputs(outputs), planned->digest);
}

static void rework_state(Tour *tour, tallow_state *state) {
    tallow_state *copy = NULL;
    EXPOSE(tour, copy, tallow_state_copy(state, &copy));
    for (size_t i = 0; i < tallow_state_pair_count(state); i++) {
        const char *name = tallow_state_pair(state, i)->input;
        tallow_tensor *value = NULL;
        EXPOSE(tour, value, tallow_state_get(copy, name, &value));
        EXPOSE(tour, NULL, tallow_state_set(state, name, value));
        note_and_release(tour, value);
    }
    tallow_state_release(copy);
    EXPOSE(tour, NULL, tallow_state_truncate(state, 1));
    const CaseRun *first = &tour->of->runs[0];
    tallow_tensor *output = NULL;
    EXPOSE(tour, output,
           tallow_state_run_on_device(state, first->feeds, first->feed_count, 1, &output));
    note_and_release(tour, output);
}

void route_running(Tour *tour) {
    const Case *of = tour->of;
    Client client = {.of = of};
    EXPOSE(tour, client.session,
           tallow_session_open(tallow_from_path(of->path), of->options, &client.session));
    if (of->has_state) {
        EXPOSE(tour, client.state, tallow_state_create(client.session, NULL, 0, &client.state));
    }
    for (int i = 0; i < of->run_count; i++) {
        run(tour, &client, &of->runs[i]);
    }
    if (of->has_state) {
        rework_state(tour, client.state);
    }
    client_stop(&client);
    tallow_session_release(client.session);
}

// ---- Reports ----

static void infer_shapes(Tour *tour) {
    const tallow_feed *feed = &tour->of->runs[0].feeds[0];
    tallow_input_shape shape = {feed->name, tallow_tensor_rank(feed->tensor),
                                tallow_tensor_shape(feed->tensor)};
    tallow_report *report = NULL;
    EXPOSE(tour, report,
           tallow_infer_shapes(tallow_from_path(tour->of->path), tour->of->options, &shape, 1,
                               &report));
    for (size_t i = 0; i < tallow_report_value_count(report); i++) {
        const tallow_value_info *value = tallow_report_value(report, i);
        note_text(tour, value->name);
        note(tour, &value->rank, sizeof value->rank);
    }
    for (size_t i = 0; i < tallow_report_diagnostic_count(report); i++) {
        note_text(tour, tallow_report_diagnostic(report, i)->message);
    }
    note(tour, &tallow_report_summary(report)->flops, sizeof(double));
    tallow_report_release(report);
}

static void route_reports(Tour *tour) {
    infer_shapes(tour);
    Client client = client_start(tour->of, case_open(tour->of));
    const CaseRun *first = &tour->of->runs[0];
    tallow_profile *profile = NULL;
    EXPOSE(tour, profile, client_profile(&client, first, &profile));
    for (size_t i = 0; i < tallow_profile_step_count(profile); i++) {
        const tallow_step_info *step = tallow_profile_step(profile, i);
        note_text(tour, step->kernel);
        note(tour, &step->calls, sizeof step->calls);
    }
    tallow_profile_release(profile);
    run(tour, &client, first);
    client_stop(&client);
    tallow_session_release(client.session);
}

static void route_comparing(Tour *tour) {
    const Case *of = tour->of;
    if (of->has_state) {
        return;
    }
    tallow_session *candidate = case_open(of);
    assert_ok(tallow_options_set(of->options, "disable", "all"));
    tallow_session *reference = case_open(of);
    assert_ok(tallow_options_set(of->options, "disable", ""));
    tallow_comparison *comparison = NULL;
    EXPOSE(tour, comparison,
           tallow_compare(reference, candidate, of->runs[0].feeds, of->runs[0].feed_count,
                          TALLOW_DEFAULT_TOLERANCE, &comparison));
    for (size_t i = 0; i < tallow_comparison_count(comparison); i++) {
        const tallow_difference *difference = tallow_comparison_get(comparison, i);
        note_text(tour, difference->name);
        note(tour, &difference->error, sizeof difference->error);
    }
    tallow_comparison_release(comparison);
    tallow_session_release(reference);
    tallow_session_release(candidate);
}

// ---- Odds and ends ----

static void make_options(Tour *tour) {
    tallow_options *options = NULL;
    EXPOSE(tour, options, tallow_options_create(&options));
    EXPOSE(tour, NULL, tallow_options_set(options, "memory_budget", "1500MB"));
    EXPOSE(tour, NULL, tallow_options_add_operator(options, &CASE_OPERATOR));
    tallow_options_release(options);
}

// A TensorProto: two strings.
static tallow_tensor *make_keys(Tour *tour) {
    static const char PROTO[] = "\x08\x02\x10\x08\x32\x01k\x32\x02lm";
    tallow_tensor *decoded = NULL;
    EXPOSE(tour, decoded, tallow_tensor_from_proto(PROTO, sizeof PROTO - 1, NULL, &decoded));
    note_and_release(tour, decoded);
    const tallow_string strings[] = {{"one", 3}, {"two", 3}};
    tallow_tensor *keys = NULL;
    EXPOSE(tour, keys, tallow_tensor_create_strings(1, (int64_t[]){2}, strings, &keys));
    return keys;
}

// Goes by way of DLPack, which must copy elements that are not dense.
static tallow_tensor *make_values(Tour *tour) {
    tallow_tensor *zeros = NULL;
    struct DLManagedTensorVersioned *managed = NULL;
    EXPOSE(tour, zeros, tallow_tensor_create(TALLOW_FLOAT32, 1, (int64_t[]){4}, &zeros));
    EXPOSE(tour, managed, tallow_tensor_to_dlpack(zeros, &managed));
    tallow_tensor_release(zeros);
    DlpackTensor *view = &((DlpackManaged *)managed)->dl_tensor;
    view->shape[0] = 2;
    view->strides[0] = 2;
    tallow_tensor *shared = NULL;
    tallow_tensor *copy = NULL;
    EXPOSE(tour, shared, tallow_tensor_from_dlpack(managed, &shared));
    EXPOSE(tour, copy, tallow_tensor_copy(shared, "cpu", &copy));
    tallow_tensor_release(shared);
    return copy;
}

static void make_objects(Tour *tour) {
    tallow_tensor *keys = make_keys(tour);
    tallow_tensor *values = make_values(tour);
    tallow_tensor *map = NULL;
    tallow_tensor *sequence = NULL;
    tallow_tensor *item = NULL;
    EXPOSE(tour, map, tallow_map_create(keys, values, &map));
    EXPOSE(tour, sequence, tallow_sequence_create(&map, 1, &sequence));
    EXPOSE(tour, item, tallow_tensor_item(sequence, 0, &item));
    tallow_tensor *made[] = {keys, values, map, sequence, item};
    for (int i = 0; i < COUNT_OF(made); i++) {
        note_and_release(tour, made[i]);
    }
}

static void route_odds_and_ends(Tour *tour) {
    make_options(tour);
    make_objects(tour);
    const Case *of = tour->of;
    tallow_tensor *output = NULL;
    if (!of->has_state) {
        EXPOSE(tour, output,
               tallow_run(tallow_from_path(of->path), of->options, of->runs[0].feeds,
                          of->runs[0].feed_count, NULL, 1, &output));
        note_and_release(tour, output);
    }
}

Route *const ROUTES[ROUTE_COUNT] = {route_running, route_reports, route_comparing,
                                    route_odds_and_ends};
