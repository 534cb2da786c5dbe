// What a forked child finds of other threads' locks and changes.
#include <semaphore.h>
#include <unistd.h>

#include "base/lock.h"
#include "support/child.h"
#include "support/testing.h"

// Long enough for a fork that did not wait to come first.
enum { CHANGE_MICROSECONDS = 20000 };

static Lock lock = LOCK_INITIALIZER;
static atomic_bool is_half_changed;
static sem_t is_inside;
static sem_t has_forked;

static bool finds_all_in_order(const void *context) {
    (void)context;
    lock_acquire(&lock);
    forks_postpone();
    forks_permit();
    lock_release(&lock);
    return !is_half_changed;
}

static void fork_during(void *(*action)(void *)) {
    pthread_t thread;
    sem_init(&is_inside, 0, 0);
    sem_init(&has_forked, 0, 0);
    assert_int_equal(pthread_create(&thread, NULL, action, NULL), 0);
    sem_wait(&is_inside);
    bool is_in_order = holds_in_child(finds_all_in_order, NULL);
    sem_post(&has_forked);
    pthread_join(thread, NULL);
    assert_true(is_in_order);
}

static void *wait_in_a_callback(void *unused) {
    lock_acquire(&lock);
    forks_postpone();
    forks_postpone();
    int depth = forks_suspend_postponing();
    sem_post(&is_inside);
    sem_wait(&has_forked);
    forks_resume_postponing(depth);
    forks_permit();
    forks_permit();
    lock_release(&lock);
    return unused;
}

static void a_fork_does_not_wait_for_a_callback_and_frees_its_lock(void **state) {
    (void)state;
    fork_during(wait_in_a_callback);
}

static void *change_slowly(void *unused) {
    forks_postpone();
    forks_postpone();
    forks_resume_postponing(forks_suspend_postponing());
    forks_permit();
    is_half_changed = true;
    sem_post(&is_inside);
    usleep(CHANGE_MICROSECONDS);
    is_half_changed = false;
    forks_permit();
    return unused;
}

static void a_fork_waits_for_a_change(void **state) {
    (void)state;
    fork_during(change_slowly);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_fork_does_not_wait_for_a_callback_and_frees_its_lock),
        cmocka_unit_test(a_fork_waits_for_a_change),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
