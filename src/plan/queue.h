// What a device with memory of its own adds: queues, on which kernels and copies run in order while
// the host goes on. Each run has one to itself. The CPU has none, and its queue is NULL.
#pragma once

#include "base/error.h"

struct Device;

typedef enum Direction {
    UPLOAD,
    DOWNLOAD,
    WITHIN_DEVICE,
    // The same, for one of several that follow each other, which may then be made all at once. They
    // must not overlap, and their memory must stay until the next wait.
    SIDE_BY_SIDE,
} Direction;

typedef struct Queue {
    const struct QueueFunctions *functions;
} Queue;

// Kernel launches that can be replayed as one.
typedef struct Recording Recording;

typedef struct QueueFunctions {
    Queue *(*open)(const struct Device *device, Error *error);
    void (*close)(Queue *queue);

    // Each run lies between these two, on one thread. If asked, its work comes after what others
    // have put on the device's default stream. Ending leaves the queue idle, also after a failure.
    bool (*begin)(Queue *queue, bool after_default_stream, Error *error);
    void (*end)(Queue *queue);

    // The size is not 0. An upload has read its source on return; a download arrives by the end of
    // the next wait. Waiting fails if a kernel has met bad data.
    bool (*copy)(Queue *queue, Direction direction, void *to, const void *from, size_t size,
                 Error *error);
    bool (*wait)(Queue *queue, Error *error);

    // Records, without running them, the kernels that `enqueue` launches. NULL if that fails.
    Recording *(*record)(Queue *queue, bool (*enqueue)(void *context, Error *error), void *context);
    bool (*replay)(Queue *queue, Recording *recording, Error *error);
    void (*discard)(const struct Device *device, Recording *recording);
} QueueFunctions;

// The same as the queue's own, but for any size, and for the CPU too.
bool queue_copy(Queue *queue, Direction direction, void *to, const void *from, size_t size,
                Error *error);
bool queue_wait(Queue *queue, Error *error);
