// Several threads that start together.
#pragma once

#include <pthread.h>

enum { MOST_MEMBERS = 32 };

typedef void CrowdTask(void *context, int member);

typedef struct Crowd {
    CrowdTask *task;
    void *context;
    int count;
    _Atomic(int) numbered;
    pthread_barrier_t start;
    pthread_t threads[MOST_MEMBERS];
} Crowd;

void crowd_start(Crowd *crowd, int count, CrowdTask *task, void *context);
void crowd_join(Crowd *crowd);

// Both at once.
void crowd_run(int count, CrowdTask *task, void *context);
