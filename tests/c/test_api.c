// The contracts in tallow.h.
#include <pthread.h>

#include "base/memory.h"
#include "support/api.h"

// ONNX's wire format: each field is a tag, a length if it is not a number, and the contents.
// clang-format off
static const char MODEL[] =
    "\x08\x08"                                                      // ir_version 8
    "\x42\x02" "\x10\x11"                                           // opset 17
    "\x3a\x6f"                                                      // graph
    "\x0a\x16" "\x0a\x01x\x0a\x01w\x12\x01y\x1a\x03mix\x22\x06MatMul" //   [mix] y = MatMul(x, w)
    "\x0a\x0b" "\x0a\x01x\x12\x01n\x22\x03Neg"                      //   n = Neg(x)
    "\x2a\x13" "\x08\x02\x08\x01\x10\x01\x42\x01w"                  //   w: float[2, 1]
        "\x4a\x08" "\0\0\x80\x3f" "\0\0\0\x40"                      //      = {1, 2}
    "\x5a\x14" "\x0a\x01x\x12\x0f\x0a\x0d\x08\x01"                  //   input x: float
        "\x12\x09" "\x0a\x03\x12\x01N" "\x0a\x02\x08\x02"           //      [N, 2]
    "\x5a\x13" "\x0a\x01w\x12\x0e\x0a\x0c\x08\x01"                  //   input w: float
        "\x12\x08" "\x0a\x02\x08\x02" "\x0a\x02\x08\x01"            //      [2, 1]
    "\x62\x03" "\x0a\x01y"                                          //   output y
    "\x62\x03" "\x0a\x01n";                                         //   output n
// clang-format on

enum { OUTPUT_COUNT = 2, ROWS = 2 };

static const float X[] = {1, 2, 3, 4};
static const float Y[] = {5, 11};
static const float NEGATED[] = {-1, -2, -3, -4};

// Stands for an old value in a result, which a failed call must overwrite with NULL.
#define STALE ((void *)MODEL)

typedef struct Fixture {
    tallow_session *session;
    tallow_feed feed;
    tallow_tensor *outputs[OUTPUT_COUNT];
} Fixture;

static tallow_source model(void) {
    return tallow_from_bytes(MODEL, sizeof MODEL - 1);
}

// The data is constant, so a run that wrote to its input would crash.
static tallow_tensor *matrix(int64_t rows, int64_t columns, const float *data) {
    tallow_tensor *tensor = NULL;
    const int64_t shape[] = {rows, columns};
    assert_ok(tallow_tensor_wrap(TALLOW_FLOAT32, 2, shape, (void *)data, &tensor));
    return tensor;
}

static void release_outputs(Fixture *fixture) {
    for (int i = 0; i < OUTPUT_COUNT; i++) {
        tallow_tensor_release(fixture->outputs[i]);
        fixture->outputs[i] = NULL;
    }
}

static tallow_status run(Fixture *fixture, const tallow_feed *feeds, size_t count) {
    release_outputs(fixture);
    return tallow_session_run(fixture->session, feeds, count, OUTPUT_COUNT, fixture->outputs);
}

static int set_up(void **state) {
    static Fixture fixture;
    fixture = (Fixture){.feed = {"x", matrix(ROWS, 2, X)}};
    *state = &fixture;
    return tallow_session_open(model(), NULL, &fixture.session) != TALLOW_OK;
}

static int tear_down(void **state) {
    Fixture *fixture = *state;
    release_outputs(fixture);
    tallow_tensor_release(fixture->feed.tensor);
    tallow_session_release(fixture->session);
    return 0;
}

static void test_names_and_sizes(void **state) {
    (void)state;
    assert_string_equal(tallow_version(), TALLOW_VERSION);
    assert_string_equal(tallow_dtype_name(TALLOW_BFLOAT16), "bfloat16");
    assert_string_equal(tallow_dtype_name((tallow_dtype)1000), "undefined");
    assert_int_equal(tallow_dtype_size(TALLOW_INT64), 8);
    assert_int_equal(tallow_dtype_size(TALLOW_UNDEFINED), 0);
    assert_int_equal(tallow_dtype_size((tallow_dtype)-1), 0);
}

static void test_a_new_tensor_holds_zeros_and_a_wrapped_one_your_memory(void **state) {
    Fixture *fixture = *state;
    tallow_tensor *tensor = NULL;
    assert_ok(tallow_tensor_create(TALLOW_FLOAT32, 1, (int64_t[]){3}, &tensor));
    assert_int_equal(tallow_tensor_dtype(tensor), TALLOW_FLOAT32);
    assert_int_equal(tallow_tensor_rank(tensor), 1);
    assert_int_equal(tallow_tensor_shape(tensor)[0], 3);
    assert_holds(tensor, (float[]){0, 0, 0}, 3);
    tallow_tensor_release(tensor);

    const void *data = NULL;
    assert_ok(tallow_tensor_read(fixture->feed.tensor, &data));
    assert_ptr_equal(data, X);
}

static void test_impossible_tensors_are_refused(void **state) {
    (void)state;
    const int64_t ones[TALLOW_MAX_RANK + 1] = {1};
    const int64_t vast[] = {INT64_MAX, 2};
    tallow_tensor *tensor = STALE;
    assert_fails(tallow_tensor_create(TALLOW_UNDEFINED, 1, ones, &tensor), ARGUMENT, "type");
    assert_null(tensor);
    assert_fails(tallow_tensor_create(TALLOW_INT8, -1, ones, &tensor), ARGUMENT, "rank");
    assert_fails(tallow_tensor_create(TALLOW_INT8, COUNT_OF(ones), ones, &tensor), ARGUMENT,
                 "rank");
    assert_fails(tallow_tensor_create(TALLOW_INT8, 1, (int64_t[]){-1}, &tensor), ARGUMENT,
                 "negative");
    assert_fails(tallow_tensor_create(TALLOW_INT8, 2, vast, &tensor), ARGUMENT, "too large");
    assert_fails(tallow_tensor_wrap(TALLOW_FLOAT32, 1, ones, (char *)X + 1, &tensor), ARGUMENT,
                 "aligned");
}

static void test_null_arguments_are_errors(void **state) {
    Fixture *fixture = *state;
    tallow_session *session = fixture->session;
    const tallow_feed *feed = &fixture->feed;
    tallow_tensor **outputs = fixture->outputs;
    const tallow_source nothing = tallow_from_bytes(NULL, 1);
    tallow_session *opened = NULL;
    tallow_profile *profile = NULL;
    tallow_report *report = NULL;
    tallow_options *options = NULL;
    void *data = NULL;
    assert_ok(tallow_options_create(&options));
    const tallow_status statuses[] = {
        tallow_tensor_create(TALLOW_INT8, 0, NULL, NULL),
        tallow_tensor_create(TALLOW_INT8, 1, NULL, outputs),
        tallow_tensor_wrap(TALLOW_INT8, 0, NULL, NULL, outputs),
        tallow_tensor_read(feed->tensor, NULL),
        tallow_tensor_write(NULL, &data),
        tallow_options_create(NULL),
        tallow_options_set(NULL, "threads", "1"),
        tallow_options_set(options, NULL, "1"),
        tallow_options_set(options, "threads", NULL),
        tallow_session_open(nothing, NULL, &opened),
        tallow_session_open(model(), NULL, NULL),
        tallow_session_run(NULL, feed, 1, OUTPUT_COUNT, outputs),
        tallow_session_run(session, NULL, 1, OUTPUT_COUNT, outputs),
        tallow_session_run(session, feed, 1, OUTPUT_COUNT, NULL),
        tallow_session_run(session, &(tallow_feed){NULL, feed->tensor}, 1, OUTPUT_COUNT, outputs),
        tallow_session_run(session, &(tallow_feed){"x", NULL}, 1, OUTPUT_COUNT, outputs),
        tallow_run(nothing, NULL, feed, 1, NULL, 1, outputs),
        tallow_run(model(), NULL, feed, 1, NULL, 1, NULL),
        tallow_run(model(), NULL, feed, 1, (const char *[]){NULL}, 1, outputs),
        tallow_session_profile(NULL, feed, 1, &profile),
        tallow_session_profile(session, feed, 1, NULL),
        tallow_infer_shapes(nothing, NULL, NULL, 0, &report),
        tallow_infer_shapes(model(), NULL, NULL, 1, &report),
        tallow_infer_shapes(model(), NULL, &(tallow_input_shape){NULL, 0, NULL}, 1, &report),
        tallow_infer_shapes(model(), NULL, &(tallow_input_shape){"x", 2, NULL}, 1, &report),
        tallow_infer_shapes(model(), NULL, NULL, 0, NULL),
    };
    tallow_options_release(options);
    for (int i = 0; i < COUNT_OF(statuses); i++) {
        if (statuses[i] != TALLOW_ERROR_ARGUMENT) {
            fail_msg("call %d has the status %d", i, statuses[i]);
        }
    }
}

static void test_null_handles_are_empty(void **state) {
    (void)state;
    tallow_tensor_release(NULL);
    tallow_options_release(NULL);
    tallow_session_release(NULL);
    tallow_profile_release(NULL);
    tallow_report_release(NULL);
    assert_int_equal(tallow_tensor_element_count(NULL), 0);
    assert_int_equal(tallow_session_input_count(NULL), 0);
    assert_null(tallow_session_output(NULL, 0));
    assert_null(tallow_profile_step(NULL, 0));
    assert_null(tallow_report_value(NULL, 0));
    assert_null(tallow_report_diagnostic(NULL, 0));
}

static void test_unknown_options_list_the_known(void **state) {
    (void)state;
    tallow_options *options = NULL;
    assert_ok(tallow_options_create(&options));
    assert_fails(tallow_options_set(options, "colour", "red"), ARGUMENT, "threads");
    assert_fails(tallow_options_set(options, "isa", "mmx"), ARGUMENT, "portable");
    assert_fails(tallow_options_set(options, "threads", "2x"), ARGUMENT, "2x");
    tallow_options_release(options);
}

static void test_a_failed_open_leaves_null(void **state) {
    (void)state;
    tallow_session *session = STALE;
    assert_fails(tallow_session_open(tallow_from_path("no/such"), NULL, &session), FILE, "no/such");
    assert_null(session);
    for (size_t size = 0; size < model().size; size++) {
        session = STALE;
        assert_int_equal(tallow_session_open(tallow_from_bytes(MODEL, size), NULL, &session),
                         TALLOW_ERROR_MODEL);
        assert_null(session);
    }
}

static void test_a_session_describes_its_values(void **state) {
    const tallow_session *session = ((Fixture *)*state)->session;
    assert_int_equal(tallow_session_input_count(session), 1);
    assert_string_equal(tallow_session_input(session, 0)->name, "x");
    assert_null(tallow_session_input(session, 1));
    assert_int_equal(tallow_session_output_count(session), OUTPUT_COUNT);
    assert_null(tallow_session_output(session, OUTPUT_COUNT));
    const tallow_value_info *y = tallow_session_output(session, 0);
    assert_int_equal(y->dtype, TALLOW_FLOAT32);
    assert_int_equal(y->rank, 2);
    assert_int_equal(y->shape[0].value, -1);
    assert_string_equal(y->shape[0].expression, "N");
    assert_int_equal(y->shape[1].value, 1);
    assert_string_equal(tallow_session_device(session), "cpu");
}

static void test_bytes_may_go_after_opening_and_outputs_stay_after_closing(void **state) {
    Fixture *fixture = *state;
    char bytes[sizeof MODEL];
    memcpy(bytes, MODEL, sizeof MODEL);
    tallow_session *session = NULL;
    assert_ok(tallow_session_open(tallow_from_bytes(bytes, model().size), NULL, &session));
    memset(bytes, 0, sizeof bytes);
    assert_ok(tallow_session_run(session, &fixture->feed, 1, OUTPUT_COUNT, fixture->outputs));
    tallow_session_release(session);
    assert_holds(fixture->outputs[0], Y, COUNT_OF(Y));
    assert_holds(fixture->outputs[1], NEGATED, COUNT_OF(NEGATED));
}

static void test_a_weight_is_overridden_for_one_run(void **state) {
    Fixture *fixture = *state;
    const tallow_feed feeds[] = {{"w", matrix(2, 1, NEGATED)}, fixture->feed};
    assert_ok(run(fixture, feeds, 2));
    assert_holds(fixture->outputs[0], (float[]){-5, -11}, ROWS);
    assert_ok(run(fixture, &fixture->feed, 1));
    assert_holds(fixture->outputs[0], Y, ROWS);
    tallow_tensor_release(feeds[0].tensor);
}

static void test_a_failed_run_leaves_null(void **state) {
    Fixture *fixture = *state;
    const tallow_feed twice[] = {fixture->feed, fixture->feed};
    tallow_tensor *outputs[] = {STALE, STALE};
    assert_fails(tallow_session_run(fixture->session, twice, 2, 2, outputs), INPUT, "twice");
    assert_null(outputs[0]);
    assert_null(outputs[1]);
    assert_fails(tallow_session_run(fixture->session, twice, 1, 1, outputs), ARGUMENT, "has 2");
}

static void test_a_repeated_run_allocates_only_its_outputs(void **state) {
    Fixture *fixture = *state;
    assert_ok(run(fixture, &fixture->feed, 1));
    uint64_t before = memory_allocation_count();
    assert_ok(run(fixture, &fixture->feed, 1));
    assert_int_equal(memory_allocation_count() - before, OUTPUT_COUNT);
}

static void test_one_call_gives_the_outputs_asked_for(void **state) {
    Fixture *fixture = *state;
    tallow_tensor **outputs = fixture->outputs;
    assert_ok(tallow_run(model(), NULL, &fixture->feed, 1, NULL, 1, &outputs[0]));
    assert_ok(tallow_run(model(), NULL, &fixture->feed, 1, (const char *[]){"n"}, 1, &outputs[1]));
    assert_holds(outputs[0], Y, COUNT_OF(Y));
    assert_holds(outputs[1], NEGATED, COUNT_OF(NEGATED));
    release_outputs(fixture);
    const char *const names[] = {"y", "z"};
    assert_fails(tallow_run(model(), NULL, &fixture->feed, 1, names, 2, outputs), ARGUMENT,
                 "\"z\"");
    assert_null(outputs[0]);
}

static void test_a_profile_counts_the_work(void **state) {
    Fixture *fixture = *state;
    tallow_profile *profile = NULL;
    assert_ok(tallow_session_profile(fixture->session, &fixture->feed, 1, &profile));
    size_t count = tallow_profile_step_count(profile);
    double flops = 0;
    for (size_t i = 0; i < count; i++) {
        flops += tallow_profile_step(profile, i)->flops;
    }
    assert_int_equal(flops, 2 * ROWS * 2);
    assert_null(tallow_profile_step(profile, count));
    tallow_profile_release(profile);
}

static void test_a_report_lists_values_after_their_sources(void **state) {
    (void)state;
    const tallow_input_shape shape = {"x", 2, (int64_t[]){7, 2}};
    tallow_report *report = NULL;
    assert_ok(tallow_infer_shapes(model(), NULL, &shape, 1, &report));
    assert_int_equal(tallow_report_diagnostic_count(report), 0);
    assert_int_equal(tallow_report_value_count(report), 4);
    assert_string_equal(tallow_report_value(report, 2)->name, "y");
    assert_int_equal(tallow_report_value(report, 2)->shape[0].value, 7);
    assert_null(tallow_report_value(report, 4));
    tallow_report_release(report);
}

static void *fail_otherwise(void *unused) {
    tallow_options_create(NULL);
    return unused;
}

static void test_an_element_out_of_range_is_set_to_the_nearest(void **state) {
    (void)state;
    uint8_t bytes[2];
    assert_false(tallow_element_set(TALLOW_UINT8, bytes, 0, 300));
    assert_false(tallow_element_set(TALLOW_UINT8, bytes, 1, -1));
    assert_memory_equal(bytes, ((uint8_t[]){UINT8_MAX, 0}), sizeof bytes);
}

static void test_each_thread_has_its_own_last_error(void **state) {
    assert_fails(run(*state, NULL, 0), INPUT, "missing");
    pthread_t thread;
    assert_int_equal(pthread_create(&thread, NULL, fail_otherwise, NULL), 0);
    assert_int_equal(pthread_join(thread, NULL), 0);
    assert_non_null(strstr(tallow_last_error(), "missing"));
}

#define TEST(function) cmocka_unit_test_setup_teardown(function, set_up, tear_down)

int main(void) {
    const struct CMUnitTest tests[] = {
        TEST(test_names_and_sizes),
        TEST(test_a_new_tensor_holds_zeros_and_a_wrapped_one_your_memory),
        TEST(test_impossible_tensors_are_refused),
        TEST(test_null_arguments_are_errors),
        TEST(test_null_handles_are_empty),
        TEST(test_unknown_options_list_the_known),
        TEST(test_a_failed_open_leaves_null),
        TEST(test_a_session_describes_its_values),
        TEST(test_bytes_may_go_after_opening_and_outputs_stay_after_closing),
        TEST(test_a_weight_is_overridden_for_one_run),
        TEST(test_a_failed_run_leaves_null),
        TEST(test_a_repeated_run_allocates_only_its_outputs),
        TEST(test_one_call_gives_the_outputs_asked_for),
        TEST(test_a_profile_counts_the_work),
        TEST(test_a_report_lists_values_after_their_sources),
        TEST(test_each_thread_has_its_own_last_error),
        TEST(test_an_element_out_of_range_is_set_to_the_nearest),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
