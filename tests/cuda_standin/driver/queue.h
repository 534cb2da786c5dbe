// Work that waits its turn, in streams and in graphs.
//
// Nothing runs when it is submitted. It runs when the host waits for it, or for something that
// depends on it, so work that lacks a dependency runs too late and gives a wrong result.
#pragma once

#include "driver.h"

#include <pthread.h>

// The point after the first `position` items of a queue. Without a queue, one long passed.
typedef struct Mark {
    struct Queue *queue;
    uint64_t position;
} Mark;

typedef enum Place { PAGEABLE, PINNED, ON_DEVICE } Place;

typedef struct Copy {
    uint64_t target;
    uint64_t source;
    size_t size;
    Place target_place;
    Place source_place;
    Counter direction;
    // Of a memset: `value` fills `size` bytes in units of `width`.
    uint32_t value;
    uint32_t width;
} Copy;

typedef enum WorkKind {
    WORK_WAIT,
    WORK_RECORD,
    WORK_COPY,
    WORK_KERNEL,
    WORK_GRAPH,
} WorkKind;

typedef struct Work {
    WorkKind kind;
    void *owned; // Freed with the work: a kernel's parameters, or a copy's staged source.
    union {
        Mark wait;
        CUevent event;
        Copy copy;
        struct {
            Launch launch;
            CUmodule module;
        };
        struct Recording *recording;
    };
} Work;

typedef struct Queue {
    CUcontext context;
    Work *items;
    uint64_t capacity;
    // Positions. The items before `first` have been discarded.
    uint64_t first;
    uint64_t done;
    uint64_t end;
    struct Queue *next; // In a recording.
} Queue;

// What a capture collects: a queue for each stream that took part. The first is the origin's.
typedef struct Recording {
    Queue queue;
    int references;
    CUstream origin; // NULL once the capture has ended.
    CUstreamCaptureMode mode;
    pthread_t thread;
    bool invalidated;
} Recording;

struct CUstream_st {
    Object object;
    Queue queue;
    unsigned flags;
    bool is_legacy;
    bool is_default;
    uint64_t last_use;
    Recording *recording; // While it is capturing,
    Queue *captured;      // and where its work goes then.
};

struct CUevent_st {
    Object object;
    unsigned flags;
    bool polled;
    Mark mark;
    Recording *recording; // If it was last recorded in a capture.
    double milliseconds;
};

// queue.c

void queue_append(Queue *queue, Work work);
Mark queue_end(Queue *queue);
bool mark_is_passed(Mark mark);
// Runs what comes before the mark. After a fault, the context's work is skipped.
void run_until(Mark mark);
// Frees the items, whether or not they have run.
void queue_discard(Queue *queue);
// Adds work to the counters of copies.
void count_work(const Work *work);

// stream.c

// The stream that a handle means in the current context, which may be a default one.
CUresult stream_resolve(CUstream handle, CUstream *stream);
// Takes what the work owns, even on failure.
CUresult stream_submit(CUstream stream, Work work);
CUresult stream_finish(CUstream stream);
CUresult streams_finish(CUcontext context);
void streams_abandon(CUcontext context);

// graph.c

// Ruins the capture, and reports why.
CUresult capture_invalidate(Recording *recording, CUresult code, const char *reason);
CUresult capture_forbid_unsafe_call(void);
CUresult capture_forbid_any(CUcontext context);
// Makes a stream wait for an event that was recorded in a capture, and so take part in it.
CUresult capture_join(CUstream stream, CUevent event);
void capture_stop(Recording *recording);
void recording_run(Recording *recording);
void recording_release(Recording *recording);

// copy.c and launch.c. These run one item, and return the fault if there is one.
CUresult copy_run(const Work *work);
CUresult kernel_run(const Work *work);

// event.c

void event_reach(CUevent event, Mark mark);
double now_in_milliseconds(void);
