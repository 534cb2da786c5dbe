// On the stand-in driver, each CUDA call fails in turn, and so does each allocation on the host.
#include "cuda/driver.h"
#include "cuda_standin/standin.h"
#include "tours.h"

static int64_t planned;

static void fail_call(int64_t countdown) {
    planned = countdown;
    standin_clear_counts();
    standin_set("fail_call", countdown);
}

// The driver also counts the calls that it never fails, such as those that free.
static int64_t stop_failing(void) {
    standin_set("fail_call", 0);
    assert_int_equal(standin_count("reports"), 0);
    return standin_count("injected_failures") ? planned
                                              : min_i64(standin_count("calls"), planned - 1);
}

static void sweep_runs(const Case *of, const Hazard *hazard) {
    assert_true(sweep(route_running, of, hazard) > 0);
    assert_int_equal(standin_count("live_objects"), 0);
    assert_int_equal(standin_count("reports"), 0);
}

static void test_any_call_may_lack_memory(void **state) {
    standin_set("fail_code", DRIVER_OUT_OF_MEMORY);
    sweep_runs(*state, &(Hazard){fail_call, stop_failing, TALLOW_ERROR_MEMORY, "memory"});
}

static void test_any_call_may_fail_otherwise(void **state) {
    standin_set("fail_code", DRIVER_INVALID_VALUE);
    sweep_runs(*state, &(Hazard){fail_call, stop_failing, TALLOW_ERROR_DEVICE, "CUDA error"});
}

// The stand-in's own blocks are left alone.
static void refuse_block(int64_t countdown) {
    system_refuse(RESOURCE_OWN_MEMORY, countdown, false);
}

static void test_any_allocation_on_the_host_may_fail(void **state) {
    sweep_runs(*state,
               &(Hazard){refuse_block, system_stop_refusing, TALLOW_ERROR_MEMORY, "memory"});
}

static void test_a_call_may_be_cancelled_at_any_chance(void **state) {
    sweep_runs(*state, &CANCELLING);
}

int main(int argc, char **argv) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_any_call_may_lack_memory),
        cmocka_unit_test(test_any_call_may_fail_otherwise),
        cmocka_unit_test(test_any_allocation_on_the_host_may_fail),
        cmocka_unit_test(test_a_call_may_be_cancelled_at_any_chance),
    };
    RUN_FOR_EACH_CASE(tests, "cuda", argc, argv);
}
