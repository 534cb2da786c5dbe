// The library leaves its caller's memory and floating-point mode alone.
#include <fenv.h>
#include <malloc.h>

#include "support/fences.h"
#include "tours.h"

// ---- Outputs ----

static void test_outputs_outlive_later_runs_and_their_session(void **state) {
    const Case *of = *state;
    tallow_tensor *outputs[MOST_RUNS][MOST_OUTPUTS] = {0};
    Client client = client_start(of, case_open(of));
    for (int i = 0; i < of->run_count; i++) {
        assert_int_equal(client_call(&client, &of->runs[i], outputs[i]), of->runs[i].status);
    }
    assert_true(case_check_all(of, client.session));
    tallow_session_release(client.session);
    client_stop(&client);

    // This one takes over whatever memory the first has freed.
    tallow_session *next = case_open(of);
    assert_true(case_check_all(of, next));
    tallow_session_release(next);
    for (int i = 0; i < of->run_count; i++) {
        assert_int_equal(digest_outputs(outputs[i]), of->runs[i].digest);
    }
}

// The C library fills new blocks with the complement of the setting's low byte: NaN, a vast number,
// and zero. A sanitizer has a filling of its own.
static void test_what_new_memory_holds_changes_nothing(void **state) {
    const int settings[] = {0x100, 0x80, 0xff};
    for (int i = 0; i < COUNT_OF(settings); i++) {
        mallopt(M_PERTURB, settings[i]);
        tallow_session *session = case_open(*state);
        bool is_right = case_check_all(*state, session);
        tallow_session_release(session);
        mallopt(M_PERTURB, 0);
        assert_true(is_right);
    }
}

// ---- Inputs ----

static tallow_tensor *fenced_copy(Fences *fences, tallow_tensor *tensor, FenceSide side) {
    tallow_dtype dtype = tallow_tensor_dtype(tensor);
    const void *data = NULL;
    if (dtype == TALLOW_STRING) {
        return tallow_tensor_retain(tensor);
    }
    assert_ok(tallow_tensor_read(tensor, &data));
    size_t size = (size_t)tallow_tensor_element_count(tensor) * tallow_dtype_size(dtype);
    tallow_tensor *copy = NULL;
    assert_ok(tallow_tensor_wrap(dtype, tallow_tensor_rank(tensor), tallow_tensor_shape(tensor),
                                 fence_in(fences, data, size, side), &copy));
    return copy;
}

static void check_with_fenced_inputs(const Case *of, FenceSide side) {
    Fences fences = {0};
    Client client = client_start(of, case_open(of));
    for (int i = 0; i < of->run_count; i++) {
        CaseRun run = of->runs[i];
        for (size_t j = 0; j < run.feed_count; j++) {
            run.feeds[j].tensor = fenced_copy(&fences, run.feeds[j].tensor, side);
        }
        tallow_tensor *outputs[MOST_OUTPUTS] = {0};
        assert_int_equal(client_call(&client, &run, outputs), run.status);
        for (size_t j = 0; j < run.feed_count; j++) {
            tallow_tensor_release(run.feeds[j].tensor);
        }
        // Neither the outputs nor a later run may need the inputs.
        fences_release(&fences);
        assert_int_equal(digest_outputs(outputs), run.digest);
    }
    client_stop(&client);
    tallow_session_release(client.session);
}

static void test_inputs_are_only_read_and_only_within_their_bounds(void **state) {
    check_with_fenced_inputs(*state, FENCE_BEFORE);
    check_with_fenced_inputs(*state, FENCE_AFTER);
}

// ---- The floating-point mode ----

typedef struct Mode {
    int rounding;
    int traps;
    bool flushes;
} Mode;

static const Mode MODES[] = {
    {.rounding = FE_UPWARD},
    {.rounding = FE_DOWNWARD},
    {.rounding = FE_TOWARDZERO},
    {.rounding = FE_TONEAREST, .flushes = true},
    {.rounding = FE_TONEAREST, .traps = FE_ALL_EXCEPT},
};

static const Mode *chosen;
static femode_t as_set;

static void flush_denormals(void) {
#if defined(__x86_64__)
    enum { FLUSH_TO_ZERO = 1 << 15, DENORMALS_ARE_ZERO = 1 << 6 };
    __builtin_ia32_ldmxcsr(__builtin_ia32_stmxcsr() | FLUSH_TO_ZERO | DENORMALS_ARE_ZERO);
#elif defined(__aarch64__)
    const uint64_t flush_to_zero = 1 << 24;
    uint64_t control = 0;
    __asm__ volatile("mrs %0, fpcr" : "=r"(control));
    __asm__ volatile("msr fpcr, %0" : : "r"(control | flush_to_zero));
#endif
}

static void set_mode(int64_t countdown) {
    (void)countdown;
    feclearexcept(FE_ALL_EXCEPT);
    fesetround(chosen->rounding);
    feenableexcept(chosen->traps);
    if (chosen->flushes) {
        flush_denormals();
    }
    fegetmode(&as_set);
}

static int64_t check_and_reset_mode(void) {
    femode_t now = as_set;
    fegetmode(&now);
    fesetenv(FE_DFL_ENV);
    assert_memory_equal(&now, &as_set, sizeof now);
    return 0;
}

static void test_the_callers_mode_is_kept_and_changes_nothing(void **state) {
    const Hazard hazard = {.begin = set_mode, .end = check_and_reset_mode};
    for (int i = 0; i < ROUTE_COUNT; i++) {
        Tour usual = {*state, .countdown = INT64_MAX};
        ROUTES[i](&usual);
        for (chosen = MODES; chosen < MODES + COUNT_OF(MODES); chosen++) {
            Tour unusual = {*state, &hazard, .countdown = INT64_MAX};
            ROUTES[i](&unusual);
            assert_int_equal(unusual.digest, usual.digest);
        }
    }
}

// In a child, which has no workers yet. A new thread inherits the mode of the one that starts it.
static bool workers_ignore_the_mode(const void *of) {
    set_mode(0);
    return case_check_all(of, case_open(of));
}

static void test_the_callers_mode_does_not_reach_the_workers(void **state) {
    for (chosen = MODES; chosen < MODES + COUNT_OF(MODES); chosen++) {
        assert_true(holds_in_child(workers_ignore_the_mode, *state));
    }
}

static void test_small_calls_ignore_the_mode_too(void **state) {
    (void)state;
    const float denormal = 1e-40f;
    for (chosen = MODES; chosen < MODES + COUNT_OF(MODES); chosen++) {
        float thirds[2];
        set_mode(0);
        tallow_element_set(TALLOW_FLOAT32, thirds, 0, 1.0 / 3);
        tallow_element_set(TALLOW_FLOAT32, thirds, 1, -1.0 / 3);
        double widened = tallow_element_get(TALLOW_FLOAT32, &denormal, 0);
        tallow_set_deadline(0.1);
        tallow_set_deadline(TALLOW_NO_DEADLINE);
        check_and_reset_mode();
        assert_true(thirds[0] == 1.0f / 3 && thirds[1] == -1.0f / 3 && widened == denormal);
    }
}

int main(int argc, char **argv) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_outputs_outlive_later_runs_and_their_session),
        cmocka_unit_test(test_what_new_memory_holds_changes_nothing),
        cmocka_unit_test(test_inputs_are_only_read_and_only_within_their_bounds),
        cmocka_unit_test(test_the_callers_mode_is_kept_and_changes_nothing),
        cmocka_unit_test(test_the_callers_mode_does_not_reach_the_workers),
        cmocka_unit_test(test_small_calls_ignore_the_mode_too),
    };
    RUN_FOR_EACH_CASE(tests, "cpu", argc, argv);
}
