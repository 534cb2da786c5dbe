// A forked child uses its parent's session, whatever other threads were doing with it.
#include <semaphore.h>
#include <stdatomic.h>

#include "crowd.h"
#include "suite.h"
#include "system.h"

enum { PAUSES = 12, BUSY_SCENES = 4, BUSY_THREADS = 3 };

typedef struct Scene {
    const Case *of;
    tallow_session *session;
    atomic_bool is_over;
    atomic_bool parent_is_right;
    // For a thread that pauses.
    int64_t chances;
    int64_t stride;
    sem_t paused;
    sem_t resumed;
} Scene;

static bool child_is_right(const void *context) {
    const Scene *scene = context;
    bool is_right = case_check_all(scene->of, scene->session);
    tallow_session_release(scene->session);
    return is_right && case_check_all(scene->of, case_open(scene->of));
}

// ---- While a thread waits inside the library ----

static int pause_now_and_then(void *context) {
    Scene *scene = context;
    if (++scene->chances % scene->stride == 0) {
        sem_post(&scene->paused);
        sem_wait(&scene->resumed);
    }
    return 0;
}

// The cancel check is asked between the steps of runs and of compilations, with their locks held.
static void run_with_pauses(void *context, int member) {
    (void)member;
    Scene *scene = context;
    tallow_set_cancel_check(pause_now_and_then, scene);
    scene->parent_is_right = case_check_all(scene->of, scene->session);
    scene->is_over = true;
    sem_post(&scene->paused);
}

// Returns how many chances to pause there were.
static int64_t fork_at_each_pause(const Case *of, int64_t stride) {
    Scene scene = {of, case_open(of), .stride = stride};
    sem_init(&scene.paused, 0, 0);
    sem_init(&scene.resumed, 0, 0);
    Crowd runner;
    system_hurry(true);
    crowd_start(&runner, 1, run_with_pauses, &scene);
    bool children_are_right = true;
    for (sem_wait(&scene.paused); !scene.is_over; sem_wait(&scene.paused)) {
        children_are_right &= holds_in_child(child_is_right, &scene);
        sem_post(&scene.resumed);
    }
    crowd_join(&runner);
    system_hurry(false);
    tallow_session_release(scene.session);
    assert_true(children_are_right && scene.parent_is_right);
    return scene.chances;
}

static void test_a_fork_while_another_thread_is_paused(void **state) {
    int64_t chances = fork_at_each_pause(*state, INT64_MAX);
    assert_true(chances > 0);
    fork_at_each_pause(*state, ceil_div(chances, PAUSES));
}

// ---- While threads are busy ----

static void keep_busy(void *context, int member) {
    Scene *scene = context;
    while (!scene->is_over) {
        tallow_session *own = member == 0 ? case_open(scene->of) : NULL;
        if (!case_check_all(scene->of, own ? own : scene->session)) {
            scene->parent_is_right = false;
        }
        tallow_session_release(own);
    }
}

static void test_a_fork_while_other_threads_run_and_compile(void **state) {
#ifdef UNDER_SANITIZER
    skip(); // a sanitizer's own allocator may stay locked in the child
#endif
    for (int i = 0; i < BUSY_SCENES; i++) {
        Scene scene = {*state, case_open(*state), .parent_is_right = true};
        Crowd crowd;
        crowd_start(&crowd, BUSY_THREADS, keep_busy, &scene);
        bool children_are_right = holds_in_child(child_is_right, &scene);
        children_are_right &= holds_in_child(child_is_right, &scene);
        scene.is_over = true;
        crowd_join(&crowd);
        tallow_session_release(scene.session);
        assert_true(children_are_right && scene.parent_is_right);
    }
}

int main(int argc, char **argv) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_a_fork_while_another_thread_is_paused),
        cmocka_unit_test(test_a_fork_while_other_threads_run_and_compile),
    };
    RUN_FOR_EACH_CASE(tests, "cpu", argc, argv);
}
