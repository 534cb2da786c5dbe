// Each request of the system is refused in turn, and each call is cancelled at every chance.
#include <stdio.h>

#include "base/pool.h"
#include "tours.h"

static void sweep_every_route(const Case *of, const Hazard *hazard) {
    int64_t chances = 0;
    for (int i = 0; i < ROUTE_COUNT; i++) {
        chances += sweep(ROUTES[i], of, hazard);
    }
    print_message("%lld chances\n", (long long)chances);
    assert_true(chances > 0);
}

// ---- Memory ----

static void refuse_one_block(int64_t countdown) {
    system_refuse(RESOURCE_OWN_MEMORY | RESOURCE_OTHER_MEMORY, countdown, false);
}

static void refuse_later_blocks(int64_t countdown) {
    system_refuse(RESOURCE_OWN_MEMORY | RESOURCE_OTHER_MEMORY, countdown, true);
}

static void test_any_allocation_may_fail(void **state) {
    sweep_every_route(
        *state, &(Hazard){refuse_one_block, system_stop_refusing, TALLOW_ERROR_MEMORY, "memory"});
}

// With a budget, a run that lacks memory frees what the session can spare, and tries again.
static void test_memory_may_run_out_for_good_under_a_budget(void **state) {
    const Case *of = *state;
    assert_ok(tallow_options_set(of->options, "memory_budget", "1GB"));
    sweep_every_route(
        of, &(Hazard){refuse_later_blocks, system_stop_refusing, TALLOW_ERROR_MEMORY, "memory"});
    assert_ok(tallow_options_set(of->options, "memory_budget", "0"));
}

static bool was_refused_by_budget(tallow_status status) {
    if (status == TALLOW_ERROR_MEMORY) {
        assert_non_null(strstr(tallow_last_error(), "budget"));
    }
    return status == TALLOW_ERROR_MEMORY;
}

// A state that has missed a run would give other results, so it stops there.
static bool runs_fit(const Client *client) {
    bool all_fit = true;
    for (int i = 0; i < client->of->run_count && (all_fit || !client->state); i++) {
        const CaseRun *run = &client->of->runs[i];
        tallow_tensor *outputs[MOST_OUTPUTS] = {0};
        tallow_status status = client_call(client, run, outputs);
        if (was_refused_by_budget(status)) {
            all_fit = false;
        } else {
            assert_int_equal(status, run->status);
            assert_int_equal(digest_outputs(outputs), run->digest);
        }
    }
    return all_fit;
}

static bool fits(const Case *of, size_t budget) {
    char text[sizeof "18446744073709551615"];
    snprintf(text, sizeof text, "%zu", budget);
    assert_ok(tallow_options_set(of->options, "memory_budget", text));
    Client client = {.of = of};
    bool all_fit =
        !was_refused_by_budget(
            tallow_session_open(tallow_from_path(of->path), of->options, &client.session)) &&
        !(of->has_state &&
          was_refused_by_budget(tallow_state_create(client.session, NULL, 0, &client.state))) &&
        runs_fit(&client);
    client_stop(&client);
    tallow_session_release(client.session);
    assert_ok(tallow_options_set(of->options, "memory_budget", "0"));
    return all_fit;
}

static void test_any_budget_gives_right_results_or_says_that_it_is_too_small(void **state) {
    enum { SMALLEST = 1000, LARGEST = 1 << 30, GROWTH_DIVISOR = 8 };
    Holdings before = system_holdings();
    size_t budget = SMALLEST;
    for (; !fits(*state, budget); budget += budget / GROWTH_DIVISOR) {
        assert_true(budget < LARGEST);
        assert_holds_as(before);
    }
    assert_true(budget > SMALLEST);
    assert_holds_as(before);
}

// ---- Cancelling ----

static void test_a_call_may_be_cancelled_at_any_chance(void **state) {
    sweep_every_route(*state, &CANCELLING);
}

// ---- Threads ----

typedef struct ThreadTrial {
    const Case *of;
    int64_t countdown;
    bool lasts;
} ThreadTrial;

static void do_nothing(void *context, int64_t index, int seat) {
    (void)context;
    (void)index;
    (void)seat;
}

// In a child, which has no workers yet. The job at the end reaches the failure if no run has.
static bool runs_with_fewer_threads(const void *context) {
    const ThreadTrial *trial = context;
    system_refuse(RESOURCE_THREAD, trial->countdown, trial->lasts);
    bool is_right = case_check_all(trial->of, case_open(trial->of));
    pool_run(CASE_THREADS, CASE_THREADS, do_nothing, NULL);
    return is_right && system_stop_refusing() >= trial->countdown;
}

static void test_any_thread_may_fail_to_start(void **state) {
    for (int countdown = 1; countdown < CASE_THREADS; countdown++) {
        assert_true(
            holds_in_child(runs_with_fewer_threads, &(ThreadTrial){*state, countdown, false}));
        assert_true(
            holds_in_child(runs_with_fewer_threads, &(ThreadTrial){*state, countdown, true}));
    }
}

int main(int argc, char **argv) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_any_allocation_may_fail),
        cmocka_unit_test(test_memory_may_run_out_for_good_under_a_budget),
        cmocka_unit_test(test_any_budget_gives_right_results_or_says_that_it_is_too_small),
        cmocka_unit_test(test_a_call_may_be_cancelled_at_any_chance),
        cmocka_unit_test(test_any_thread_may_fail_to_start),
    };
    RUN_FOR_EACH_CASE(tests, "cpu", argc, argv);
}
