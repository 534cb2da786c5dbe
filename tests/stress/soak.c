// Makes many runs of mixed sizes from four threads, which share a session for each case. It fails
// if a result ever differs, or if memory grows once every workspace has met every run.
//
// Usage: soak RUNS CASE_FOLDER...
#include <inttypes.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>

#include "case.h"
#include "crowd.h"
#include "session/session.h"
#include "system.h"

enum {
    THREADS = 4,
    ROUNDS = 10,
    DECIMAL = 10,
};

// The library's own bytes are exact. The C library keeps some of what is freed, by chance, and a
// sanitizer keeps much of it on purpose.
#ifdef UNDER_SANITIZER
static const int64_t RESIDENT_SLACK_KIB = INT64_MAX;
#else
static const int64_t RESIDENT_SLACK_KIB = 8 << 10;
#endif

static struct {
    Case cases[MOST_CASES];
    tallow_session *sessions[MOST_CASES];
    int case_count;
    int64_t runs;
    _Atomic(int64_t) made;
    _Atomic(int64_t) differing;
    bool is_warming;
    int64_t held_when_warm;
    int64_t resident_after_first_round;
    pthread_barrier_t meeting;
} soak;

// A run takes its feeds once it has borrowed a workspace. If all the threads meet there, every
// workspace that they can ever need exists, and makes this run.
WRAP(bool, session_take_feeds, const tallow_session *session, Workspace *workspace,
     const RunRequest *request, Error *error) {
    if (soak.is_warming) {
        pthread_barrier_wait(&soak.meeting);
    }
    return real_session_take_feeds(session, workspace, request, error);
}

// Each run follows each other, since it may first try the variant that the other used.
static void warm_case(const Case *of, tallow_session *session) {
    Client client = client_start(of, session);
    soak.differing += !case_check_all(of, session);
    for (int first = 0; first < of->run_count; first++) {
        for (int second = 0; second < of->run_count; second++) {
            soak.differing += !client_check_one(&client, (uint32_t)first);
            soak.differing += !client_check_one(&client, (uint32_t)second);
        }
    }
    client_stop(&client);
}

static void run_at_random(int64_t count, unsigned *seed) {
    Client clients[MOST_CASES];
    int case_count = soak.case_count;
    for (int i = 0; i < case_count; i++) {
        clients[i] = client_start(&soak.cases[i], soak.sessions[i]);
    }
    for (int64_t i = 0; i < count; i++) {
        Client *client = &clients[rand_r(seed) % case_count];
        soak.differing += !client_check_one(client, (uint32_t)rand_r(seed));
    }
    for (int i = 0; i < case_count; i++) {
        client_stop(&clients[i]);
    }
    soak.made += count;
}

static int64_t peak_resident_kib(void) {
    struct rusage usage;
    require(getrusage(RUSAGE_SELF, &usage) == 0, "reading the resident size");
    return usage.ru_maxrss;
}

static void end_warming(void) {
    soak.is_warming = false;
    soak.held_when_warm = system_holdings().bytes;
}

static void report(void) {
    int64_t held = system_holdings().bytes;
    int64_t resident = peak_resident_kib();
    if (soak.resident_after_first_round == 0) {
        soak.resident_after_first_round = resident;
    }
    printf("%" PRId64 " runs from %d threads: %" PRId64 " results differ, %" PRId64
           " bytes held (%+" PRId64 "), peak resident size %" PRId64 " KiB (%+" PRId64 ")\n",
           (int64_t)soak.made, THREADS, (int64_t)soak.differing, held, held - soak.held_when_warm,
           resident, resident - soak.resident_after_first_round);
    fflush(stdout);
}

static void do_while_all_wait(void (*action)(void), int member) {
    pthread_barrier_wait(&soak.meeting);
    if (member == 0) {
        action();
    }
    pthread_barrier_wait(&soak.meeting);
}

static void work(void *context, int member) {
    (void)context;
    for (int i = 0; i < soak.case_count; i++) {
        warm_case(&soak.cases[i], soak.sessions[i]);
    }
    do_while_all_wait(end_warming, member);
    unsigned seed = (unsigned)member;
    for (int round = 0; round < ROUNDS; round++) {
        run_at_random(ceil_div(soak.runs, ROUNDS * THREADS), &seed);
        do_while_all_wait(report, member);
    }
}

int main(int argc, char **argv) {
    soak.case_count = argc - 2;
    require(soak.case_count > 0 && soak.case_count <= MOST_CASES, "soak RUNS CASE_FOLDER...");
    system_refuse(RESOURCE_THREAD, INT64_MAX, false);
    for (int i = 0; i < soak.case_count; i++) {
        case_load(&soak.cases[i], argv[2 + i], "cpu");
        soak.sessions[i] = case_open(&soak.cases[i]);
    }
    require(system_stop_refusing() > 0, "some case is large enough for the pool");
    soak.runs = strtoll(argv[1], NULL, DECIMAL);
    soak.is_warming = true;
    pthread_barrier_init(&soak.meeting, NULL, THREADS);
    crowd_run(THREADS, work, NULL);
    bool is_steady = soak.differing == 0 && system_holdings().bytes <= soak.held_when_warm &&
                     peak_resident_kib() - soak.resident_after_first_round <= RESIDENT_SLACK_KIB;
    for (int i = 0; i < soak.case_count; i++) {
        tallow_session_release(soak.sessions[i]);
        case_release(&soak.cases[i]);
    }
    require(system_holdings().blocks == 0, "everything is freed");
    return !is_steady;
}
