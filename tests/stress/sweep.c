// Sweeps and the hazard of cancelling, declared in tours.h.
#include <stdlib.h>

#include "tours.h"

static struct {
    int64_t countdown;
    int64_t asked;
} canceller;

static int should_cancel(void *context) {
    (void)context;
    return ++canceller.asked == canceller.countdown;
}

static void start_cancelling(int64_t countdown) {
    canceller.countdown = countdown;
    canceller.asked = 0;
    system_hurry(true);
    tallow_set_cancel_check(should_cancel, NULL);
}

static int64_t stop_cancelling(void) {
    tallow_set_cancel_check(NULL, NULL);
    system_hurry(false);
    return canceller.asked;
}

const Hazard CANCELLING = {start_cancelling, stop_cancelling, TALLOW_ERROR_CANCELLED, "cancelled"};

void assert_holds_as(Holdings before) {
    Holdings now = system_holdings();
    assert_int_equal(now.blocks, before.blocks);
    assert_int_equal(now.mappings, before.mappings);
    assert_int_equal(now.first_free_descriptor, before.first_free_descriptor);
}

static int64_t stride_for(int64_t chances) {
    enum { DECIMAL = 10 };
    const char *trials = getenv("TALLOW_TRIALS");
    return trials ? 1 + chances / max_i64(strtoll(trials, NULL, DECIMAL), 1) : 1;
}

int64_t sweep(Route *route, const Case *of, const Hazard *hazard) {
    Holdings before = system_holdings();
    Tour safe = {of, hazard, .countdown = INT64_MAX};
    route(&safe);
    int64_t chances = INT64_MAX - safe.countdown;
    int64_t stride = stride_for(chances);
    for (int64_t number = 1; number <= chances; number += stride) {
        Tour tour = {of, hazard, .countdown = number};
        route(&tour);
        assert_int_equal(tour.digest, safe.digest);
        assert_holds_as(before);
    }
    return chances;
}
