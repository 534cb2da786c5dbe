// The contracts in tallow/cancel.h, and what a memory budget does for C callers.
#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>

#include "base/allowance.h"
#include "base/pool.h"
#include "support/api.h"

// ONNX's wire format: each field is a tag, a length if it is not a number, and the contents.
// clang-format off
static const char MODEL[] =
    "\x08\x08"                                                 // ir_version 8
    "\x42\x02" "\x10\x11"                                      // opset 17
    "\x3a\x53"                                                 // graph
    "\x0a\x3f" "\x0a\x01n\x0a\x00\x12\x01y\x22\x04Loop"        //   y = Loop(n)
        "\x2a\x2f" "\x0a\x04" "body\xa0\x01\x05\x32\x24"       //      body
        "\x0a\x0b" "\x0a\x01i\x12\x01s\x22\x03Neg"             //         s = Neg(i)
        "\x5a\x03" "\x0a\x01i" "\x5a\x03" "\x0a\x01k"          //         inputs i, k
        "\x62\x03" "\x0a\x01k" "\x62\x03" "\x0a\x01s"          //         outputs k, s
        "\x12\x01g"                                            //         name
    "\x5a\x0b" "\x0a\x01n\x12\x06\x0a\x04\x08\x07\x12\x00"     //   input n: int64[]
    "\x62\x03" "\x0a\x01y";                                    //   output y
// clang-format on

enum { FEW_TURNS = 10 };

static tallow_status open_with(const char *budget, tallow_session **session) {
    tallow_options *options = NULL;
    assert_ok(tallow_options_create(&options));
    assert_ok(tallow_options_set(options, "device", "cpu"));
    assert_ok(tallow_options_set(options, "memory_budget", budget));
    tallow_status status =
        tallow_session_open(tallow_from_bytes(MODEL, sizeof MODEL - 1), options, session);
    tallow_options_release(options);
    return status;
}

static tallow_status run_to(tallow_session *session, int64_t turns, tallow_tensor **y) {
    tallow_feed feed = {.name = "n"};
    assert_ok(tallow_tensor_wrap(TALLOW_INT64, 0, NULL, &turns, &feed.tensor));
    tallow_status status = tallow_session_run(session, &feed, 1, 1, y);
    tallow_tensor_release(feed.tensor);
    assert_int_equal(tallow_tensor_element_count(*y), status == TALLOW_OK ? turns : 0);
    return status;
}

static tallow_status run(tallow_session *session, int64_t turns) {
    tallow_tensor *y = NULL;
    tallow_status status = run_to(session, turns, &y);
    tallow_tensor_release(y);
    return status;
}

static int set_up(void **state) {
    return (int)open_with("0", (tallow_session **)state);
}

static int tear_down(void **state) {
    tallow_set_deadline(TALLOW_NO_DEADLINE);
    tallow_set_cancel_check(NULL, NULL);
    tallow_session_release(*state);
    return 0;
}

static void a_deadline_ends_a_loop_and_stays_until_it_is_removed(void **state) {
    tallow_set_deadline(0.02);
    assert_fails(run(*state, INT64_MAX), TIMEOUT, "the deadline has passed");
    assert_fails(run(*state, FEW_TURNS), TIMEOUT, "the deadline has passed");
    tallow_set_deadline(TALLOW_NO_DEADLINE);
    assert_ok(run(*state, FEW_TURNS));
}

static void a_deadline_that_has_passed_stops_opening_and_shape_inference(void **state) {
    (void)state;
    tallow_session *session = NULL;
    tallow_report *report = NULL;
    tallow_set_deadline(0);
    assert_fails(open_with("0", &session), TIMEOUT, "the deadline has passed");
    assert_fails(
        tallow_infer_shapes(tallow_from_bytes(MODEL, sizeof MODEL - 1), NULL, NULL, 0, &report),
        TIMEOUT, "the deadline has passed");
    assert_null(session);
    assert_null(report);
}

typedef struct Signal {
    tallow_session *session;
    atomic_int questions;
    atomic_bool is_raised;
    tallow_status status; // of the other thread's own run
} Signal;

static int is_raised(void *context) {
    Signal *signal = context;
    signal->questions++;
    return signal->is_raised;
}

static void *raise_during_the_run(void *context) {
    Signal *signal = context;
    while (signal->questions < 2) {
        sched_yield();
    }
    signal->is_raised = true;
    signal->status = run(signal->session, FEW_TURNS);
    return NULL;
}

static void another_thread_cancels_one_run_alone(void **state) {
    Signal signal = {.session = *state};
    pthread_t thread;
    assert_int_equal(pthread_create(&thread, NULL, raise_during_the_run, &signal), 0);
    tallow_set_cancel_check(is_raised, &signal);
    tallow_status status = run(*state, INT64_MAX);
    pthread_join(thread, NULL);
    assert_fails(status, CANCELLED, "the call was cancelled");
    assert_ok(signal.status);
    signal.is_raised = false;
    assert_ok(run(*state, FEW_TURNS));
}

static void count_task(void *context, int64_t index, int seat) {
    (void)index;
    (void)seat;
    (*(atomic_int_fast64_t *)context)++;
}

// Packed weights outlive a call that is stopped, so their tasks must all be done.
static void the_pool_drops_only_tasks_that_may_be_abandoned(void **state) {
    (void)state;
    tallow_set_deadline(0);
    for (int threads = 1; threads <= 2; threads++) {
        Allowance allowance;
        atomic_int_fast64_t count = 0;
        allowance_enter(&allowance, NULL);
        pool_run(threads, FEW_TURNS, count_task, &count);
        int64_t done = count;
        allowance.may_abandon = true;
        pool_run(threads, INT64_MAX / 4, count_task, &count);
        allowance_leave(&allowance);
        assert_int_equal(done, FEW_TURNS);
    }
}

// The caller's task lasts until a helper's has started, and that one until it is abandoned.
static void outlast_the_caller(void *context, int64_t index, int seat) {
    (void)index;
    Signal *started = context;
    if (seat > 0) {
        started->is_raised = true;
    }
    while (seat > 0 ? !work_is_abandoned() : !started->is_raised) {
        sched_yield();
    }
}

static void a_helpers_task_is_abandoned_while_the_caller_waits(void **state) {
    (void)state;
    Signal started = {0};
    Allowance allowance;
    tallow_set_cancel_check(is_raised, &started);
    allowance_enter(&allowance, NULL);
    allowance.may_abandon = true;
    pool_run(2, 2, outlast_the_caller, &started);
    allowance_leave(&allowance);
    assert_int_equal(allowance.stopped, TALLOW_ERROR_CANCELLED);
}

static void a_budget_ends_a_loop_and_counts_outputs_until_they_are_released(void **state) {
    (void)state;
    enum { TURNS = 10000, MORE_THAN_FIT = 13 }; // outputs of 80 kB
    tallow_session *session = NULL;
    assert_ok(open_with("1MB", &session));
    assert_fails(run(session, INT64_MAX), MEMORY, "the memory budget of 1 MB is too small");
    tallow_tensor *outputs[MORE_THAN_FIT] = {0};
    int count = 0;
    while (count < MORE_THAN_FIT && run_to(session, TURNS, &outputs[count]) == TALLOW_OK) {
        count++;
    }
    assert_in_range(count, 2, MORE_THAN_FIT - 1);
    while (count > 1) {
        tallow_tensor_release(outputs[--count]);
    }
    assert_ok(run(session, TURNS));
    tallow_session_release(session);
    tallow_tensor_release(outputs[0]);
}

static void a_budget_is_a_whole_number_with_a_unit(void **state) {
    (void)state;
    tallow_options *options = NULL;
    assert_ok(tallow_options_create(&options));
    const char *const wrong[] = {"", "-1", "1.5GB", "MB", "1 parsec", "99999999999999GB"};
    for (int i = 0; i < COUNT_OF(wrong); i++) {
        assert_fails(tallow_options_set(options, "memory_budget", wrong[i]), ARGUMENT, "500MB");
    }
    tallow_options_release(options);
    tallow_session *session = NULL;
    assert_fails(open_with("2 KiB", &session), MEMORY, "budget of 2.048 kB is too small");
}

int main(void) {
#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)
    const struct CMUnitTest tests[] = {
        TEST(a_deadline_ends_a_loop_and_stays_until_it_is_removed),
        TEST(a_deadline_that_has_passed_stops_opening_and_shape_inference),
        TEST(another_thread_cancels_one_run_alone),
        TEST(the_pool_drops_only_tasks_that_may_be_abandoned),
        TEST(a_helpers_task_is_abandoned_while_the_caller_waits),
        TEST(a_budget_ends_a_loop_and_counts_outputs_until_they_are_released),
        TEST(a_budget_is_a_whole_number_with_a_unit),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
