// Many threads share a session, its options and its inputs. `make test-races` runs this under
// ThreadSanitizer.
#include <stdatomic.h>
#include <stdlib.h>

#include "crowd.h"
#include "suite.h"

// More threads than the pool can help at once.
enum { THREADS = 20, RUNS_EACH = 12 };

typedef struct Sharing {
    const Case *of;
    tallow_session *session;
    atomic_int wrong;
} Sharing;

static void count_unless(Sharing *sharing, bool is_right) {
    atomic_fetch_add_explicit(&sharing->wrong, !is_right, memory_order_relaxed);
}

// The session is new, so the threads also race to compile its variants.
static void share(const Case *of, CrowdTask *task) {
    Sharing sharing = {of, .session = case_open(of)};
    crowd_run(THREADS, task, &sharing);
    tallow_session_release(sharing.session);
    assert_int_equal(sharing.wrong, 0);
}

static void run_in_any_order(void *context, int member) {
    Sharing *sharing = context;
    Client client = client_start(sharing->of, sharing->session);
    unsigned seed = (unsigned)member;
    for (int i = 0; i < RUNS_EACH; i++) {
        count_unless(sharing, client_check_one(&client, (uint32_t)rand_r(&seed)));
    }
    client_stop(&client);
}

static void test_each_thread_gets_what_it_would_alone(void **state) {
    share(*state, run_in_any_order);
}

static void test_threads_share_a_budget(void **state) {
    const Case *of = *state;
    assert_ok(tallow_options_set(of->options, "memory_budget", "1GB"));
    share(of, run_in_any_order);
    assert_ok(tallow_options_set(of->options, "memory_budget", "0"));
}

static bool profile(const Case *of, tallow_session *session) {
    Client client = client_start(of, session);
    tallow_profile *made = NULL;
    bool done = client_profile(&client, &of->runs[0], &made) == TALLOW_OK;
    tallow_profile_release(made);
    client_stop(&client);
    return done;
}

static bool compare_with_itself(const Case *of, tallow_session *session) {
    tallow_comparison *comparison = NULL;
    bool agrees =
        of->has_state || (tallow_compare(session, session, of->runs[0].feeds,
                                         of->runs[0].feed_count, 0, &comparison) == TALLOW_OK &&
                          tallow_comparison_agrees(comparison));
    tallow_comparison_release(comparison);
    return agrees;
}

static bool open_another(const Case *of, tallow_session *session) {
    (void)session;
    tallow_session *own = case_open(of);
    bool is_right = case_check_all(of, own);
    tallow_session_release(own);
    return is_right;
}

static int cancel(void *context) {
    (void)context;
    return 1;
}

static bool be_cancelled(const Case *of, tallow_session *session) {
    Client client = client_start(of, session);
    tallow_tensor *outputs[MOST_OUTPUTS] = {0};
    tallow_set_cancel_check(cancel, NULL);
    tallow_status status = client_call(&client, &of->runs[0], outputs);
    tallow_set_cancel_check(NULL, NULL);
    client_stop(&client);
    return status == TALLOW_ERROR_CANCELLED;
}

static void do_something_else(void *context, int member) {
    static bool (*const ACTIONS[])(const Case *, tallow_session *) = {
        case_check_all, profile, compare_with_itself, open_another, be_cancelled};
    Sharing *sharing = context;
    count_unless(sharing, ACTIONS[member % COUNT_OF(ACTIONS)](sharing->of, sharing->session));
    count_unless(sharing, case_check_all(sharing->of, sharing->session));
}

static void test_threads_may_do_different_things(void **state) {
    share(*state, do_something_else);
}

int main(int argc, char **argv) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_each_thread_gets_what_it_would_alone),
        cmocka_unit_test(test_threads_share_a_budget),
        cmocka_unit_test(test_threads_may_do_different_things),
    };
    RUN_FOR_EACH_CASE(tests, "cpu", argc, argv);
}
