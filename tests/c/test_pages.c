// Huge pages, and the small ones that stand in for them while they are slow to get.
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

#include "base/pages.h"
#include "support/fixture.h"

enum { PAGES = 8, SIZE = PAGES * HUGE_PAGE, MARK = 7 };

static time_t seconds;
static bool are_touches_slow;

// The library is linked statically, so this is its clock.
// NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name)
int clock_gettime(clockid_t clock, struct timespec *now) {
    static time_t thread_seconds;
    thread_seconds += are_touches_slow;
    *now = (struct timespec){.tv_sec = clock == CLOCK_THREAD_CPUTIME_ID ? thread_seconds : seconds};
    return 0;
}

// Much later than any slow touch, and with no pages yet.
static char *new_block(void) {
    seconds += 100;
    are_touches_slow = false;
    char *memory =
        mmap(NULL, SIZE + HUGE_PAGE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    assert_ptr_not_equal(memory, MAP_FAILED);
    char *block = memory + (-(uintptr_t)memory % HUGE_PAGE);
    pages_advise(block, SIZE);
    return block;
}

static bool is_resident(char *page) {
    unsigned char flags = 0;
    assert_int_equal(mincore(page, 1, &flags), 0);
    return flags & 1;
}

static void only_the_pages_that_will_be_filled_are_taken(void **state) {
    (void)state;
    char *block = new_block();
    pages_prepare(block + 1, 2L * HUGE_PAGE, SIZE - 1 - (2L * HUGE_PAGE), 1);
    for (int64_t i = 0; i < PAGES; i++) {
        assert_int_equal(is_resident(block + i * HUGE_PAGE), i <= 2);
    }
}

static void after_a_slow_touch_the_rest_of_a_block_gets_small_pages(void **state) {
    (void)state;
    char *block = new_block();
    are_touches_slow = true;
    pages_prepare(block + 1, HUGE_PAGE, SIZE - 1 - HUGE_PAGE, 1);
    for (int64_t i = 2; i < PAGES; i++) {
        assert_true(is_resident(block + i * HUGE_PAGE));
    }
}

static void the_bytes_on_either_side_are_left_alone(void **state) {
    (void)state;
    for (int is_slow = 0; is_slow < 2; is_slow++) {
        char *block = new_block();
        memset(block, MARK, SIZE);
        are_touches_slow = is_slow;
        pages_prepare(block + HUGE_PAGE + 1, HUGE_PAGE, (2L * HUGE_PAGE) - 1, 1);
        for (int64_t i = 0; i < PAGES; i++) {
            assert_true(block[i * HUGE_PAGE] == MARK || i == 2 || i == 3);
        }
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(only_the_pages_that_will_be_filled_are_taken),
        cmocka_unit_test(after_a_slow_touch_the_rest_of_a_block_gets_small_pages),
        cmocka_unit_test(the_bytes_on_either_side_are_left_alone),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
