// A stream for one run at a time, with pinned memory through which its copies go.
#include <string.h>

#include "base/budget.h"
#include "base/memory.h"
#include "base/pool.h"
#include "cuda/launch.h"

enum {
    STAGING_SIZE = 16 << 20,
    PIECE_SIZE = 2 << 20, // one crosses the bus while the host copies the next
    TASK_SIZE = 256 << 10,
    MAX_ARRIVALS = 256,
    BLOCKS_PER_MULTIPROCESSOR = 32,
};

typedef struct CudaQueue {
    Queue queue;
    const CudaDevice *cuda;
    Gpu *gpu;
    CudaStream stream;
    CudaEvent event;
    bool busy;     // something has been put on the stream since the last wait
    char *pinned;  // the staging memory, then the Fault
    Charge charge; // for that
    size_t staged;
    Fault *fault;
    Fault *device_fault;
    Span arrivals[MAX_ARRIVALS]; // downloads, which waiting takes on from the staging memory
    int arrival_count;
    // Copies side by side wait here until something else comes, since one kernel makes them all
    // in less time than the driver takes to start two.
    SpanArguments copies;
    int copy_count;
} CudaQueue;

static void close_queue(Queue *base) {
    CudaQueue *queue = (CudaQueue *)base;
    Error ignored;
    if (gpu_enter(queue->gpu, &ignored)) {
        if (queue->stream) {
            driver.destroy_stream(queue->stream);
        }
        if (queue->event) {
            driver.destroy_event(queue->event);
        }
        if (queue->pinned) {
            driver.free_pinned(queue->pinned);
        }
        gpu_leave();
    }
    charge_refund(&queue->charge);
    memory_free(queue);
}

static bool create_parts(CudaQueue *queue, Error *error) {
    if (!charge_take(&queue->charge, STAGING_SIZE)) {
        return memory_fail(STAGING_SIZE, error);
    }
    if (!gpu_enter(queue->gpu, error)) {
        return false;
    }
    CudaAddress mapped = 0;
    CudaResult result = driver.create_stream(&queue->stream, DRIVER_STREAM_NON_BLOCKING);
    result = result ? result : driver.create_event(&queue->event, DRIVER_EVENT_WITHOUT_TIMING);
    result = result ? result
                    : driver.allocate_pinned((void **)&queue->pinned, STAGING_SIZE + sizeof(Fault),
                                             DRIVER_HOST_MAPPED);
    result = result ? result : driver.map_pinned(&mapped, queue->pinned, 0);
    gpu_leave();
    if (!driver_check(result, "make a CUDA stream and its staging memory", error)) {
        return false;
    }
    queue->fault = memset(queue->pinned + STAGING_SIZE, 0, sizeof(Fault));
    queue->device_fault = cuda_pointer(mapped + STAGING_SIZE);
    return true;
}

static Queue *open_queue(const Device *device, Error *error) {
    CudaQueue *queue = memory_allocate(sizeof *queue);
    if (!queue) {
        memory_fail(sizeof *queue, error);
        return NULL;
    }
    const CudaDevice *cuda = (const CudaDevice *)device;
    *queue = (CudaQueue){.queue = {device->queues}, .cuda = cuda, .gpu = cuda->gpu};
    if (!create_parts(queue, error)) {
        close_queue(&queue->queue);
        return NULL;
    }
    return &queue->queue;
}

static bool begin(Queue *base, bool after_default_stream, Error *error) {
    CudaQueue *queue = (CudaQueue *)base;
    if (!gpu_enter(queue->gpu, error)) {
        return false;
    }
    CudaResult result = DRIVER_SUCCESS;
    if (after_default_stream) {
        result = driver.record_event(queue->event, NULL);
        result = result ? result : driver.await_event(queue->stream, queue->event, 0);
    }
    if (result != DRIVER_SUCCESS) {
        gpu_leave();
    }
    return driver_check(result, "wait for the inputs", error);
}

static bool check_fault(const Fault *fault, Error *error) {
    if (!fault->node) {
        return true;
    }
    int64_t value = fault->value;
    if (fault->node->primitive == PRIMITIVE_RECURRENT) {
        fail_sequence_length(value, fault->limit, error);
    } else {
        fail_index(value, (int)fault->axis, fault->limit, error);
    }
    return blame(fault->node, error);
}

static Grid grid_within(const GpuLimits *limits, int64_t count, int threads) {
    int64_t most = (int64_t)limits->multiprocessors * BLOCKS_PER_MULTIPROCESSOR;
    return (Grid){.blocks = min_i64(ceil_div(count, threads), most), .threads = threads};
}

static bool start_kernel(CudaQueue *queue, Function function, Grid grid, const void *arguments,
                         Error *error) {
    unsigned layers = (unsigned)max_i64(grid.layers, 1);
    const CudaLaunchOption options[] = {{DRIVER_EARLY_START, {true}},
                                        {DRIVER_CLUSTER_SIZE, {1, layers, 1}}};
    const CudaLaunch launch = {.grid = {(unsigned)grid.blocks, layers, 1},
                               .block = {(unsigned)grid.threads, 1, 1},
                               .shared_bytes = (unsigned)grid.shared_bytes,
                               .stream = queue->stream,
                               .options = options,
                               .option_count = queue->cuda->limits.is_hopper + grid.is_clustered};
    void *parameters[] = {(void *)arguments};
    return driver_check(driver.launch((const CudaLaunchConfig *)&launch,
                                      queue->cuda->functions[function], parameters, NULL),
                        "launch a GPU kernel", error);
}

// Comes before anything else is put on the stream, and so marks it as busy.
static bool start_copies(CudaQueue *queue, Error *error) {
    enum { BYTES_PER_THREAD = 32 };
    queue->busy = true;
    if (queue->copy_count == 0) {
        return true;
    }
    int64_t largest = 0;
    for (int i = 0; i < queue->copy_count; i++) {
        largest = max_i64(largest, queue->copies.spans[i].size);
    }
    Grid grid =
        grid_within(&queue->cuda->limits, ceil_div(largest, BYTES_PER_THREAD), BLOCK_THREADS);
    grid.layers = queue->copy_count;
    queue->copy_count = 0;
    return start_kernel(queue, FUNCTION_COPY_SPANS, grid, &queue->copies, error);
}

static void copy_task(void *context, int64_t index, int seat) {
    (void)seat;
    const Span *span = context;
    int64_t start = index * TASK_SIZE;
    memcpy((char *)span->to + start, (const char *)span->from + start,
           (size_t)min_i64(TASK_SIZE, span->size - start));
}

// One core copies at a fraction of the bus's speed.
static void copy_on_host(const CudaQueue *queue, Span span) {
    int threads = (int)min_i64(queue->cuda->device.host_threads, span.size / TASK_SIZE);
    pool_run((int)max_i64(threads, 1), ceil_div(span.size, TASK_SIZE), copy_task, &span);
}

static bool wait(Queue *base, Error *error) {
    CudaQueue *queue = (CudaQueue *)base;
    if (!start_copies(queue, error) ||
        !driver_check(driver.synchronize(queue->stream), "run on the GPU", error)) {
        return false;
    }
    for (int i = 0; i < queue->arrival_count; i++) {
        copy_on_host(queue, queue->arrivals[i]);
    }
    queue->busy = false;
    queue->arrival_count = 0;
    queue->staged = 0;
    return check_fault(queue->fault, error);
}

static void end(Queue *base) {
    CudaQueue *queue = (CudaQueue *)base;
    if (queue->busy) {
        driver.synchronize(queue->stream);
    }
    queue->busy = false;
    queue->arrival_count = 0;
    queue->copy_count = 0;
    queue->staged = 0;
    queue->fault->node = NULL;
    gpu_leave();
}

static bool copy_piece(CudaQueue *queue, Direction direction, void *to, const void *from,
                       size_t size, Error *error) {
    bool full = queue->staged + size > STAGING_SIZE || queue->arrival_count == MAX_ARRIVALS;
    if ((full && !wait(&queue->queue, error)) || !start_copies(queue, error)) {
        return false;
    }
    char *staged = queue->pinned + queue->staged;
    queue->staged += (size_t)round_up((int64_t)size, CACHE_LINE);
    if (direction == UPLOAD) {
        copy_on_host(queue, (Span){staged, from, (int64_t)size});
        return driver_check(driver.upload(cuda_address(to), staged, size, queue->stream),
                            "copy to the GPU", error);
    }
    queue->arrivals[queue->arrival_count++] = (Span){to, staged, (int64_t)size};
    return driver_check(driver.download(staged, cuda_address(from), size, queue->stream),
                        "copy from the GPU", error);
}

static bool copy(Queue *base, Direction direction, void *to, const void *from, size_t size,
                 Error *error) {
    CudaQueue *queue = (CudaQueue *)base;
    if (direction == SIDE_BY_SIDE) {
        queue->copies.spans[queue->copy_count++] = (Span){to, from, (int64_t)size};
        return queue->copy_count < MOST_SPANS || start_copies(queue, error);
    }
    if (direction == WITHIN_DEVICE) {
        return start_copies(queue, error) &&
               driver_check(driver.copy(cuda_address(to), cuda_address(from), size, queue->stream),
                            "copy on the GPU", error);
    }
    for (size_t done = 0; done < size; done += PIECE_SIZE) {
        size_t piece = (size_t)min_i64(PIECE_SIZE, (int64_t)(size - done));
        if (!copy_piece(queue, direction, (char *)to + done, (const char *)from + done, piece,
                        error)) {
            return false;
        }
    }
    return true;
}

static Recording *record(Queue *base, bool (*enqueue)(void *context, Error *error), void *context) {
    CudaQueue *queue = (CudaQueue *)base;
    CudaStream stream = queue->stream;
    if (driver.begin_capture(stream, DRIVER_CAPTURE_THREAD_LOCAL) != DRIVER_SUCCESS) {
        return NULL;
    }
    // The waiting copies are no part of the recording.
    int copy_count = queue->copy_count;
    queue->copy_count = 0;
    Error ignored; // plain launches will meet it again
    bool enqueued = enqueue(context, &ignored);
    queue->copy_count = copy_count;
    CudaGraph graph = NULL;
    CudaGraphExec instance = NULL;
    if (driver.end_capture(stream, &graph) != DRIVER_SUCCESS) {
        return NULL;
    }
    bool made = enqueued && driver.instantiate(&instance, graph, 0) == DRIVER_SUCCESS;
    driver.destroy_graph(graph);
    return made ? (Recording *)instance : NULL;
}

static bool replay(Queue *base, Recording *recording, Error *error) {
    CudaQueue *queue = (CudaQueue *)base;
    return start_copies(queue, error) &&
           driver_check(driver.launch_graph((CudaGraphExec)recording, queue->stream),
                        "launch a CUDA graph", error);
}

static void destroy_instance(void *instance) {
    driver.destroy_instance(instance);
}

static void discard(const Device *device, Recording *recording) {
    gpu_destroy(((const CudaDevice *)device)->gpu, destroy_instance, recording);
}

const QueueFunctions cuda_queue_functions = {
    .open = open_queue,
    .close = close_queue,
    .begin = begin,
    .end = end,
    .copy = copy,
    .wait = wait,
    .record = record,
    .replay = replay,
    .discard = discard,
};

Grid grid_for(const Launch *launch, int64_t count, int threads) {
    return grid_within(launch_limits(launch), count, threads);
}

bool launch_kernel(const Launch *launch, Function function, Grid grid, const void *arguments,
                   Error *error) {
    if (grid.blocks > INT32_MAX) {
        return FAIL(error, TALLOW_ERROR_UNSUPPORTED, "the operands are too large for the GPU");
    }
    CudaQueue *queue = (CudaQueue *)launch->queue;
    return grid.blocks == 0 ||
           (start_copies(queue, error) && start_kernel(queue, function, grid, arguments, error));
}

bool launch_zeros(const Launch *launch, void *memory, size_t size, Error *error) {
    CudaQueue *queue = (CudaQueue *)launch->queue;
    return size == 0 || (start_copies(queue, error) &&
                         driver_check(driver.fill(cuda_address(memory), 0, size, queue->stream),
                                      "clear GPU memory", error));
}

FaultSite launch_fault_site(const Launch *launch) {
    return (FaultSite){((const CudaQueue *)launch->queue)->device_fault, launch->call.node};
}
