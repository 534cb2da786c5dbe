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
    int round;
    _Atomic(int64_t) runs_left;
    _Atomic(int64_t) differing;
    bool is_warming;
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

static void warm(void *context, int member) {
    (void)context;
    (void)member;
    for (int i = 0; i < soak.case_count; i++) {
        warm_case(&soak.cases[i], soak.sessions[i]);
    }
}

static void run_at_random(void *context, int member) {
    (void)context;
    Client clients[MOST_CASES];
    int count = soak.case_count;
    for (int i = 0; i < count; i++) {
        clients[i] = client_start(&soak.cases[i], soak.sessions[i]);
    }
    unsigned seed = (unsigned)(soak.round * THREADS + member);
    while (soak.runs_left-- > 0) {
        Client *client = &clients[rand_r(&seed) % count];
        soak.differing += !client_check_one(client, (uint32_t)rand_r(&seed));
    }
    for (int i = 0; i < count; i++) {
        client_stop(&clients[i]);
    }
}

static int64_t peak_resident_kib(void) {
    struct rusage usage;
    require(getrusage(RUSAGE_SELF, &usage) == 0, "reading the resident size");
    return usage.ru_maxrss;
}

static void warm_up(void) {
    pthread_barrier_init(&soak.meeting, NULL, THREADS);
    soak.is_warming = true;
    crowd_run(THREADS, warm, NULL);
    soak.is_warming = false;
}

static bool run_rounds(int64_t runs) {
    int64_t held = system_holdings().bytes;
    int64_t resident = 0;
    for (soak.round = 0; soak.round < ROUNDS; soak.round++) {
        int64_t made = runs * (soak.round + 1) / ROUNDS;
        soak.runs_left = made - runs * soak.round / ROUNDS;
        crowd_run(THREADS, run_at_random, NULL);
        resident = soak.round == 0 ? peak_resident_kib() : resident;
        printf("%" PRId64 " runs from %d threads: %" PRId64 " results differ, %" PRId64
               " bytes held (%+" PRId64 "), peak resident size %" PRId64 " KiB (%+" PRId64 ")\n",
               made, THREADS, (int64_t)soak.differing, system_holdings().bytes,
               system_holdings().bytes - held, peak_resident_kib(), peak_resident_kib() - resident);
        fflush(stdout);
    }
    return soak.differing == 0 && system_holdings().bytes <= held &&
           peak_resident_kib() - resident <= RESIDENT_SLACK_KIB;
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
    warm_up();
    bool is_steady = run_rounds(strtoll(argv[1], NULL, DECIMAL));
    for (int i = 0; i < soak.case_count; i++) {
        tallow_session_release(soak.sessions[i]);
        case_release(&soak.cases[i]);
    }
    require(system_holdings().blocks == 0, "everything is freed");
    return !is_steady;
}
