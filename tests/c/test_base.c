// Arenas, errors, tables and the thread pool.
#include <pthread.h>
#include <stdatomic.h>
#include <string.h>

#include "base/hash.h"
#include "base/memory.h"
#include "base/pool.h"
#include "base/spares.h"
#include "base/table.h"
#include "base/text.h"
#include "support/child.h"
#include "support/testing.h"

static bool ask_for_too_much(void *context, Error *error) {
    (void)error;
    text_format(context, "something to release");
    arena_allocate(context, SIZE_MAX / 2, 4);
    return true;
}

static void running_out_of_memory_unwinds(void **state) {
    (void)state;
    Arena arena = {0};
    Error error;
    assert_false(arena_guard(ask_for_too_much, &arena, &error));
    assert_int_equal(error.status, TALLOW_ERROR_MEMORY);
    arena_release(&arena);
}

static void large_blocks_are_used_again(void **state) {
    (void)state;
    enum { SIZE = 1000000, MANY = 300 };
    Error error;
    void *blocks[MANY];
    for (int i = 0; i < MANY; i++) {
        blocks[i] = spare_obtain(SIZE + (size_t)i, &error);
        ((char *)blocks[i])[SIZE + i - 1] = 1;
    }
    for (int i = 0; i < MANY; i++) {
        spare_recycle(blocks[i], SIZE + (size_t)i);
    }
#ifndef TALLOW_SEPARATE_ALLOCATIONS
    uint64_t count = memory_allocation_count();
    spare_recycle(spare_obtain(SIZE + MANY, &error), SIZE + MANY);
    assert_int_equal(memory_allocation_count(), count);
#endif
    spares_drop();
    uint64_t before = memory_allocation_count();
    spare_recycle(spare_obtain(SIZE, &error), SIZE);
    assert_int_equal(memory_allocation_count(), before + 1);
    spares_drop();
}

static void long_errors_are_cut_visibly(void **state) {
    (void)state;
    Error error;
    error_set(&error, TALLOW_ERROR_MODEL, "%*s", 2 * ERROR_CAPACITY, "");
    error_prepend(&error, "context: ");
    assert_int_equal(strlen(error.message), ERROR_CAPACITY - 1);
    assert_memory_equal(error.message, "context: ", strlen("context: "));
    assert_string_equal(error.message + ERROR_CAPACITY - sizeof "...", "...");
}

static void tables_keep_every_key(void **state) {
    (void)state;
    enum { KEYS = 5000 };
    static int values[KEYS];
    Arena arena = {0};
    Table table = {0};
    for (int i = 0; i < KEYS; i++) {
        *table_place_name(&arena, &table, text_format(&arena, "key %d", i)) = &values[i];
    }
    for (int i = 0; i < KEYS; i++) {
        assert_ptr_equal(table_find_name(&table, text_format(&arena, "key %d", i)), &values[i]);
    }
    assert_null(table_find_name(&table, ""));
    arena_release(&arena);
}

enum { TASKS = 257, SEATS = 4, ROUNDS = 300 };

typedef struct Tally {
    int done[TASKS];
    atomic_int sitting[SEATS];
    atomic_bool shared_a_seat;
} Tally;

static void count_task(void *context, int64_t index, int seat) {
    Tally *tally = context;
    if (atomic_fetch_add(&tally->sitting[seat], 1) != 0) {
        atomic_store(&tally->shared_a_seat, true);
    }
    tally->done[index]++;
    atomic_fetch_sub(&tally->sitting[seat], 1);
}

// Returns its argument if every task ran once in each round, alone in its seat.
static void *run_rounds(void *success) {
    Tally tally = {0};
    for (int round = 0; round < ROUNDS; round++) {
        pool_run(1 + round % SEATS, TASKS, count_task, &tally);
    }
    for (int i = 0; i < TASKS; i++) {
        success = tally.done[i] == ROUNDS ? success : NULL;
    }
    return atomic_load(&tally.shared_a_seat) ? NULL : success;
}

static void *run_rounds_together(void *barrier) {
    pthread_barrier_wait(barrier);
    return run_rounds(barrier);
}

// Starting together also gives the callers qemu's lowest thread numbers. Were they the workers',
// qemu 7 would abort when the forked child of the next test reuses them.
static void concurrent_jobs_run_each_task_once(void **state) {
    (void)state;
    pthread_t callers[3];
    pthread_barrier_t barrier;
    assert_int_equal(pthread_barrier_init(&barrier, NULL, COUNT_OF(callers)), 0);
    for (int i = 0; i < COUNT_OF(callers); i++) {
        assert_int_equal(pthread_create(&callers[i], NULL, run_rounds_together, &barrier), 0);
    }
    for (int i = 0; i < COUNT_OF(callers); i++) {
        void *success = NULL;
        pthread_join(callers[i], &success);
        assert_non_null(success);
    }
    pthread_barrier_destroy(&barrier);
}

static bool pool_works(const void *state) {
    return run_rounds((void *)state) != NULL;
}

static void a_forked_child_has_a_pool(void **state) {
    assert_true(pool_works(state));
    assert_true(holds_in_child(pool_works, state));
}

// Flipping the top bit of one word changes two known bits of hash_bytes()'s state.
static void collisions_made_on_purpose_miss_the_secret_hash(void **state) {
    (void)state;
    const uint64_t top = (uint64_t)1 << 63;
    const uint64_t a[] = {1, 2};
    const uint64_t b[] = {1 ^ top, 2 ^ top ^ (top >> 32)};
    assert_int_equal(hash_bytes(a, sizeof a), hash_bytes(b, sizeof b));
    assert_int_not_equal(hash_secretly(a, sizeof a), hash_secretly(b, sizeof b));
}

static void an_error_is_not_cut_inside_a_character(void **state) {
    (void)state;
    Error error;
    error_set(&error, TALLOW_ERROR_MODEL, "%s", "x");
    for (int i = 0; i < ERROR_CAPACITY; i++) {
        error_append(&error, "%s", "顔");
    }
    assert_int_equal((strcspn(error.message, ".") - 1) % strlen("顔"), 0);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(running_out_of_memory_unwinds),
        cmocka_unit_test(large_blocks_are_used_again),
        cmocka_unit_test(long_errors_are_cut_visibly),
        cmocka_unit_test(an_error_is_not_cut_inside_a_character),
        cmocka_unit_test(collisions_made_on_purpose_miss_the_secret_hash),
        cmocka_unit_test(tables_keep_every_key),
        cmocka_unit_test(concurrent_jobs_run_each_task_once),
        cmocka_unit_test(a_forked_child_has_a_pool),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
