// The process's one pool of worker threads.
//
// The caller always works too, and tasks are claimed one at a time, so a job never waits for a
// thread that has not started on it. Workers spin briefly after a job and then sleep. A forked
// child starts workers of its own.
#pragma once

#include "base/common.h"

enum { POOL_MAX_THREADS = 256 };

// `seat` is below the job's thread count, and no two tasks of a job share one at the same time:
// it picks a thread's scratch memory.
typedef void PoolTask(void *context, int64_t index, int seat);

// Calls `task` for each index below `count` on up to `threads` threads, and waits for them all.
// Each seat starts on its own stretch of neighbouring indices. Once the caller's
// work_is_abandoned(), so is that of the tasks that have started, and the rest are left out.
void pool_run(int threads, int64_t count, PoolTask *task, void *context);

// The cores that this process may really use, given its affinity and its cgroup's quota.
int pool_usable_cores(void);
