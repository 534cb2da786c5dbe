// Shares the blocks of a launch among host threads.
#include "arithmetic.h"
#include "block.h"

#include <pthread.h>
#include <stdatomic.h>
#include <sys/mman.h>
#include <xmmintrin.h>

enum {
    MAX_WORKERS = 16,
    MAX_LOCAL_SIZE = 512 * 1024,
    MAX_SHARED_END = 1024 * 1024, // With room for the gaps between variables.
    LOCAL_ALIGNMENT = 64,
};

// A block with the memory that it needs.
typedef struct Seat {
    Block block;
    _Alignas(64) uint8_t shared[MAX_SHARED_END];
    Cell cells[MAX_SHARED_END];
    uint8_t stacks[MAX_BLOCK_THREADS][FIBER_STACK_SIZE];
    uint8_t locals[MAX_BLOCK_THREADS][MAX_LOCAL_SIZE];
} Seat;

// A host thread, which runs one cluster at a time.
typedef struct Worker {
    Seat *seats[MAX_CLUSTER_SIZE];
    const Block *faulty;
    pthread_t thread;
} Worker;

static Worker workers[MAX_WORKERS];
static atomic_int_fast64_t clusters_left;

// A seat is large, but only the pages that it uses cost anything.
static bool make_seats(Worker *worker, uint32_t count) {
    for (uint32_t i = 0; i < count; i++) {
        if (worker->seats[i] == NULL) {
            void *pages = mmap(NULL, sizeof(Seat), PROT_READ | PROT_WRITE,
                               MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
            if (pages == MAP_FAILED) {
                return false;
            }
            worker->seats[i] = pages;
        }
    }
    return true;
}

static void split_index(uint64_t flat, const uint32_t sizes[3], uint32_t index[3]) {
    for (int axis = 0; axis < 3; axis++) {
        index[axis] = (uint32_t)(flat % sizes[axis]);
        flat /= sizes[axis];
    }
}

static void prepare_threads(Block *block) {
    const Launch *launch = block->launch;
    size_t local_stride = (launch->code->local_size + LOCAL_ALIGNMENT - 1) & -LOCAL_ALIGNMENT;
    for (uint32_t i = 0; i < block->thread_count; i++) {
        uint32_t lane = i % WARP_SIZE;
        uint32_t warp_index = i / WARP_SIZE;
        Warp *warp = &block->warps[warp_index];
        warp->fibers = &block->fibers[i - lane];
        block->fibers[i] = (Fiber){
            .thread = {.launch = launch,
                       .block_index = block->index,
                       .lane = lane,
                       .warp_index = warp_index,
                       .slots = &warp->slots[0][lane],
                       .local = block->locals + i * local_stride},
            .block = block,
            .warp = warp,
            .identity = warp_index << STAMP_WARP_SHIFT | lane,
            .copies = block->copies[i],
        };
        split_index(i, launch->block, block->fibers[i].thread.index);
    }
}

static void prepare_seat(Seat *seat, const Launch *launch) {
    Block *block = &seat->block;
    block->launch = launch;
    block->thread_count = launch->block[0] * launch->block[1] * launch->block[2];
    block->warp_count = (block->thread_count + WARP_SIZE - 1) / WARP_SIZE;
    block->shared = seat->shared;
    block->cells = seat->cells;
    block->stacks = seat->stacks[0];
    block->locals = seat->locals[0];
    block->fault = CUDA_SUCCESS;
    prepare_threads(block);
    shared_prepare(block);
}

static bool prepare(Worker *worker, const Launch *launch) {
    if (!make_seats(worker, launch->cluster_size)) {
        return false;
    }
    worker->faulty = NULL;
    for (uint32_t i = 0; i < launch->cluster_size; i++) {
        prepare_seat(worker->seats[i], launch);
        for (uint32_t other = 0; other < launch->cluster_size; other++) {
            worker->seats[i]->block.cluster[other] = &worker->seats[other]->block;
        }
    }
    return true;
}

// Each block runs in turn as far as the cluster's next barrier. Returns the first to fault.
static const Block *run_cluster(Block *const *blocks, uint32_t count) {
    for (bool is_first = true, has_paused = true; has_paused; is_first = false) {
        has_paused = false;
        for (uint32_t i = 0; i < count; i++) {
            if (is_first) {
                block_run(blocks[i]);
            } else if (blocks[i]->paused != NULL) {
                block_resume(blocks[i]);
            }
            if (blocks[i]->fault != CUDA_SUCCESS) {
                return blocks[i];
            }
            has_paused |= blocks[i]->paused != NULL;
        }
        for (uint32_t i = 0; i < count; i++) {
            blocks[i]->cluster_ordered_at = blocks[i]->ordered_at;
        }
    }
    return NULL;
}

// Blocks run last first, which a kernel that relies on their order is least likely to expect.
static void *work(void *argument) {
    Worker *worker = argument;
    Block *const *blocks = worker->seats[0]->block.cluster;
    const Launch *launch = blocks[0]->launch;
    const uint32_t clusters[3] = {launch->grid[0], launch->grid[1] / launch->cluster_size,
                                  launch->grid[2]};
    unsigned host_control = _mm_getcsr();
    set_rounding(ROUND_RN);
    for (int64_t flat; (flat = atomic_fetch_sub(&clusters_left, 1) - 1) >= 0;) {
        for (uint32_t i = 0; i < launch->cluster_size; i++) {
            split_index((uint64_t)flat, clusters, blocks[i]->index);
            blocks[i]->index[1] = blocks[i]->index[1] * launch->cluster_size + i;
            blocks[i]->backwards = (flat + i) % 2 == 0;
        }
        worker->faulty = run_cluster(blocks, launch->cluster_size);
        if (worker->faulty != NULL) {
            clusters_left = 0;
        }
    }
    _mm_setcsr(host_control);
    return NULL;
}

CUresult machine_run(const Launch *launch, int worker_count, const char **report) {
    if (launch->code->local_size > MAX_LOCAL_SIZE || !prepare(&workers[0], launch)) {
        *report = "there is not enough memory for the threads of a kernel";
        return CUDA_ERROR_LAUNCH_OUT_OF_RESOURCES;
    }
    int64_t count =
        (int64_t)launch->grid[0] * launch->grid[1] * launch->grid[2] / launch->cluster_size;
    clusters_left = count;
    int started = 1;
    for (; started < worker_count && started < MAX_WORKERS && started < count; started++) {
        Worker *worker = &workers[started];
        if (!prepare(worker, launch) || pthread_create(&worker->thread, NULL, work, worker) != 0) {
            break;
        }
    }
    work(&workers[0]);
    const Block *faulty = workers[0].faulty;
    for (int i = 1; i < started; i++) {
        pthread_join(workers[i].thread, NULL);
        faulty = faulty != NULL ? faulty : workers[i].faulty;
    }
    *report = faulty != NULL ? faulty->fault_text : "";
    return faulty != NULL ? faulty->fault : CUDA_SUCCESS;
}
