#include "crowd.h"

#include "case.h"

static void *member_main(void *context) {
    Crowd *crowd = context;
    int member = crowd->numbered++;
    pthread_barrier_wait(&crowd->start);
    crowd->task(crowd->context, member);
    return NULL;
}

void crowd_start(Crowd *crowd, int count, CrowdTask *task, void *context) {
    *crowd = (Crowd){.task = task, .context = context, .count = count};
    require(count <= MOST_MEMBERS && pthread_barrier_init(&crowd->start, NULL, count) == 0,
            "making a barrier");
    for (int i = 0; i < count; i++) {
        require(pthread_create(&crowd->threads[i], NULL, member_main, crowd) == 0,
                "starting a thread");
    }
}

void crowd_join(Crowd *crowd) {
    for (int i = 0; i < crowd->count; i++) {
        pthread_join(crowd->threads[i], NULL);
    }
    pthread_barrier_destroy(&crowd->start);
}

void crowd_run(int count, CrowdTask *task, void *context) {
    Crowd crowd;
    crowd_start(&crowd, count, task, context);
    crowd_join(&crowd);
}
