// The contracts in tallow/state.h and tallow/compare.h that only C callers can break.
#include "base/memory.h"
#include "support/api.h"

// ONNX's wire format: each field is a tag, a length if it is not a number, and the contents.
// clang-format off
static const char MODEL[] =
    "\x08\x08"                                                       // ir_version 8
    "\x42\x02" "\x10\x11"                                            // opset 17
    "\x3a\x7a"                                                       // graph
    "\x0a\x27" "\x0a\x04past\x0a\x01x\x12\x07present\x22\x06" "Concat" //   present = Concat(past, x)
        "\x2a\x0b" "\x0a\x04" "axis\x18\x01\xa0\x01\x02"             //      axis = 1
    "\x0a\x11" "\x0a\x07present\x12\x01y\x22\x03Neg"                 //   y = Neg(present)
    "\x5a\x13" "\x0a\x01x\x12\x0e\x0a\x0c\x08\x01"                   //   input x: float
        "\x12\x08" "\x0a\x02\x08\x02" "\x0a\x02\x08\x01"             //      [2, 1]
    "\x5a\x17" "\x0a\x04past\x12\x0f\x0a\x0d\x08\x01"                //   input past: float
        "\x12\x09" "\x0a\x02\x08\x02" "\x0a\x03\x12\x01N"            //      [2, N]
    "\x62\x09" "\x0a\x07present"                                     //   output present
    "\x62\x03" "\x0a\x01y";                                          //   output y
// clang-format on

static const float X[] = {1, 2};

// Stands for an old value in a result, which a failed call must overwrite with NULL.
#define STALE ((void *)MODEL)

typedef struct Fixture {
    tallow_session *session;
    tallow_state *state;
    tallow_feed feed;
} Fixture;

static int set_up(void **state) {
    static Fixture fixture;
    fixture.feed.name = "x";
    *state = &fixture;
    return tallow_session_open(tallow_from_bytes(MODEL, sizeof MODEL - 1), NULL,
                               &fixture.session) ||
           tallow_state_create(fixture.session, NULL, 0, &fixture.state) ||
           tallow_tensor_wrap(TALLOW_FLOAT32, 2, (int64_t[]){2, 1}, (void *)X,
                              &fixture.feed.tensor);
}

// A state may outlive its session.
static int tear_down(void **state) {
    Fixture *fixture = *state;
    tallow_session_release(fixture->session);
    tallow_state_release(fixture->state);
    tallow_tensor_release(fixture->feed.tensor);
    return 0;
}

static void advance(const Fixture *fixture, int count) {
    for (int i = 0; i < count; i++) {
        tallow_tensor *y = NULL;
        assert_ok(tallow_state_run(fixture->state, &fixture->feed, 1, 1, &y));
        tallow_tensor_release(y);
    }
}

static void test_a_state_describes_itself(void **state) {
    const tallow_state *kept = ((Fixture *)*state)->state;
    assert_string_equal(tallow_state_pair(kept, 0)->output, "present");
    assert_string_equal(tallow_state_input(kept, 0)->name, "x");
    assert_string_equal(tallow_state_output(kept, 0)->name, "y");
    assert_null(tallow_state_pair(kept, 1));
    assert_null(tallow_state_input(kept, 1));
    assert_null(tallow_state_output(kept, 1));
}

static void test_copies_and_values_are_independent(void **state) {
    Fixture *fixture = *state;
    advance(fixture, 3);
    assert_ok(tallow_state_truncate(fixture->state, 2));
    tallow_state *copy = NULL;
    tallow_tensor *past = NULL;
    assert_ok(tallow_state_copy(fixture->state, &copy));
    assert_ok(tallow_state_set(fixture->state, "past", fixture->feed.tensor));
    advance(fixture, 5);
    assert_int_equal(tallow_state_length(fixture->state), 6);
    assert_ok(tallow_state_get(copy, "past", &past));
    tallow_state_release(copy);
    assert_holds(past, (const float[]){1, 1, 2, 2}, 4);
    tallow_tensor_release(past);
}

static void test_growing_seldom_allocates(void **state) {
    enum { TOKENS = 2000, MOST_MOVES = 2 };
    Fixture *fixture = *state;
    advance(fixture, TOKENS);
    uint64_t before = memory_allocation_count();
    advance(fixture, TOKENS);
    assert_in_range(memory_allocation_count() - before, TOKENS, TOKENS + MOST_MOVES);
}

static void test_wrong_calls_to_a_state(void **state) {
    Fixture *fixture = *state;
    tallow_state *made = STALE;
    tallow_tensor *outputs[] = {STALE, STALE};
    assert_fails(tallow_state_create(NULL, NULL, 0, &made), ARGUMENT, "session is NULL");
    assert_null(made);
    assert_fails(tallow_state_create(fixture->session, NULL, 1, &made), ARGUMENT, "pairs is NULL");
    assert_fails(tallow_state_create(fixture->session, &(tallow_pair){"past", NULL}, 1, &made),
                 ARGUMENT, "name is NULL");
    assert_fails(tallow_state_run(fixture->state, &fixture->feed, 1, 2, outputs), ARGUMENT,
                 "has 1 that the state does not keep");
    assert_null(outputs[1]);
    assert_fails(tallow_state_run(NULL, NULL, 0, 1, outputs), ARGUMENT, "state is NULL");
    assert_fails(tallow_state_run(fixture->state, NULL, 0, 1, outputs), INPUT, "\"x\" is missing");
    assert_fails(tallow_state_set(fixture->state, "past", NULL), ARGUMENT, "tensor is NULL");
    assert_fails(tallow_state_get(fixture->state, NULL, outputs), ARGUMENT, "input is NULL");
    assert_fails(tallow_state_reset(NULL), ARGUMENT, "state is NULL");
    assert_int_equal(tallow_state_length(NULL), 0);
    tallow_state_release(NULL);
}

static void test_comparing(void **state) {
    Fixture *fixture = *state;
    tallow_session *session = fixture->session;
    const tallow_feed feeds[] = {fixture->feed, {"past", fixture->feed.tensor}};
    tallow_comparison *comparison = STALE;
    assert_fails(tallow_compare(session, NULL, feeds, 2, 0, &comparison), ARGUMENT, "candidate");
    assert_null(comparison);
    assert_fails(tallow_compare(session, session, feeds, 1, 0, &comparison), INPUT, "is missing");
    assert_ok(tallow_compare(session, session, feeds, 2, TALLOW_DEFAULT_TOLERANCE, &comparison));
    assert_true(tallow_comparison_agrees(comparison));
    assert_string_equal(tallow_comparison_get(comparison, 1)->op, "Neg");
    assert_null(tallow_comparison_get(comparison, 2));
    tallow_comparison_release(comparison);
}

#define TEST(function) cmocka_unit_test_setup_teardown(function, set_up, tear_down)

int main(void) {
    const struct CMUnitTest tests[] = {
        TEST(test_a_state_describes_itself),
        TEST(test_copies_and_values_are_independent),
        TEST(test_growing_seldom_allocates),
        TEST(test_wrong_calls_to_a_state),
        TEST(test_comparing),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
