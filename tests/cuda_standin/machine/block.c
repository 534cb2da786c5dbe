// Runs the threads of a block as fibers. A warp runs until all its lanes have ended or wait at the
// block's barrier, and only then does the next begin, so warps drift as far apart as they may.
#include "block.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

enum { SAVED_REGISTERS = 6 };

// Saves the callee-saved registers and the stack pointer, and resumes another stack. On a new
// stack it "returns" to fiber_start, which calls r12 with rbx as the argument.
void fiber_switch(void **save, void *resume);
void fiber_start(void);
__asm__(".pushsection .text\n"
        "fiber_switch:\n"
        "  push %rbp; push %r15; push %r14; push %r13; push %r12; push %rbx\n"
        "  mov %rsp, (%rdi)\n"
        "  mov %rsi, %rsp\n"
        "  pop %rbx; pop %r12; pop %r13; pop %r14; pop %r15; pop %rbp\n"
        "  ret\n"
        "fiber_start:\n"
        "  mov %rbx, %rdi\n"
        "  call *%r12\n"
        ".popsection\n");

static void create_fiber(Block *block, size_t index, void (*body)(Fiber *)) {
    uintptr_t *top = (uintptr_t *)(block->stacks + (index + 1) * FIBER_STACK_SIZE);
    uintptr_t *frame = top - SAVED_REGISTERS - 1;
    frame[0] = (uintptr_t)&block->fibers[index];
    frame[1] = (uintptr_t)body;
    frame[SAVED_REGISTERS] = (uintptr_t)fiber_start;
    block->fibers[index].stack_pointer = frame;
}

static _Noreturn void go_home(Fiber *fiber) {
    fiber->block->paused = NULL;
    fiber_switch(&fiber->stack_pointer, fiber->block->home);
    __builtin_unreachable();
}

void block_fault(Fiber *fiber, CUresult code, const char *format, ...) {
    Block *block = fiber->block;
    const uint32_t *index = fiber->thread.index;
    int length =
        snprintf(block->fault_text, FAULT_TEXT_SIZE,
                 "kernel %.200s, block (%u, %u, %u), thread (%u, %u, %u): ", block->launch->name,
                 block->index[0], block->index[1], block->index[2], index[0], index[1], index[2]);
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(block->fault_text + length, (size_t)(FAULT_TEXT_SIZE - length), format, arguments);
    va_end(arguments);
    block->fault = code;
    go_home(fiber);
}

void machine_trap(Thread *thread, const char *text) {
    block_fault((Fiber *)thread, CUDA_ERROR_LAUNCH_FAILED, "trapped at `%s`", text);
}

static Fiber *first_of(Warp *warp, uint32_t lanes) {
    return &warp->fibers[__builtin_ctz(lanes)];
}

static bool all_have_come(Warp *warp, const Fiber *host, uint32_t lanes) {
    bool agreed = (lanes & ~warp->meeting) == 0;
    for (uint32_t rest = lanes; rest != 0; rest &= rest - 1) {
        const Fiber *guest = first_of(warp, rest);
        agreed &= guest->collective == host->collective && guest->mask == host->mask;
    }
    return agreed;
}

static void hold_meetings(Warp *warp) {
    for (uint32_t rest = warp->meeting; rest != 0; rest &= warp->meeting & (rest - 1)) {
        Fiber *host = first_of(warp, rest);
        uint32_t lanes = host->mask & warp->live;
        if (all_have_come(warp, host, lanes)) {
            host->collective(warp, lanes);
            warp->meeting &= ~lanes;
            warp->runnable |= lanes;
        }
    }
    if (warp->runnable == 0 && warp->meeting != 0) {
        Fiber *host = first_of(warp, warp->meeting);
        block_fault(host, CUDA_ERROR_LAUNCH_FAILED,
                    "waits for ever at `%s`, which not all live lanes of mask %#x reach",
                    host->text, host->mask);
    }
}

// Every live thread is at a barrier. It must be the same one.
static void pass_barrier(Block *block) {
    const Fiber *first = NULL;
    block->barrier_threads = 0;
    for (uint32_t i = 0; i < block->warp_count; i++) {
        Warp *warp = &block->warps[i];
        for (uint32_t rest = warp->live; rest != 0; rest &= rest - 1) {
            Fiber *fiber = first_of(warp, rest);
            first = first != NULL ? first : fiber;
            if (fiber->barrier_site != first->barrier_site) {
                block_fault(fiber, CUDA_ERROR_LAUNCH_FAILED,
                            "waits at barrier %u of the kernel while thread %td waits at barrier "
                            "%u: not all live threads reach the same barrier",
                            fiber->barrier_site, first - block->fibers, first->barrier_site);
            }
            block->barrier_threads++;
        }
        warp->runnable = warp->live;
    }
    block->barrier_votes = block->votes;
    block->votes = 0;
    shared_order_block(block);
}

static Warp *find_runnable_warp(Block *block) {
    for (uint32_t i = 0; i < block->warp_count; i++) {
        Warp *warp = &block->warps[block->backwards ? block->warp_count - 1 - i : i];
        if (warp->runnable != 0) {
            return warp;
        }
    }
    return NULL;
}

// For when no lane of this fiber's warp can run.
static __attribute__((noinline)) Warp *next_warp(Fiber *fiber) {
    hold_meetings(fiber->warp);
    Warp *warp = fiber->warp->runnable != 0 ? fiber->warp : find_runnable_warp(fiber->block);
    if (warp == NULL) {
        pass_barrier(fiber->block);
        warp = find_runnable_warp(fiber->block);
    }
    if (warp == NULL) {
        go_home(fiber);
    }
    return warp;
}

static inline void suspend(Fiber *fiber) {
    Warp *warp = fiber->warp;
    warp->runnable &= ~(1U << fiber->thread.lane);
    if (warp->runnable == 0) {
        warp = next_warp(fiber);
    }
    Fiber *next = first_of(warp, warp->runnable);
    if (next != fiber) {
        fiber_switch(&fiber->stack_pointer, next->stack_pointer);
    }
}

void machine_meet(Thread *thread, uint32_t mask, Collective *collective, const char *text) {
    Fiber *fiber = (Fiber *)thread;
    if ((mask >> thread->lane & 1) == 0) {
        block_fault(fiber, CUDA_ERROR_ILLEGAL_INSTRUCTION, "is not in the mask %#x of `%s`", mask,
                    text);
    }
    fiber->collective = collective;
    fiber->text = text;
    fiber->mask = mask;
    fiber->warp->meeting |= 1U << thread->lane;
    suspend(fiber);
}

uint32_t machine_barrier(Thread *thread, uint32_t site, bool vote) {
    Fiber *fiber = (Fiber *)thread;
    fiber->barrier_site = site;
    fiber->block->votes += vote;
    suspend(fiber);
    return fiber->block->barrier_votes;
}

// The first thread through the block's own barrier lets the cluster's other blocks catch up.
void machine_cluster_barrier(Thread *thread, uint32_t site) {
    Fiber *fiber = (Fiber *)thread;
    Block *block = fiber->block;
    machine_barrier(thread, site, false);
    if (++fiber->cluster_barriers > block->cluster_barriers) {
        block->cluster_barriers++;
        block->paused = fiber;
        fiber_switch(&fiber->stack_pointer, block->home);
    }
}

void block_resume(Block *block) {
    fiber_switch(&block->home, block->paused->stack_pointer);
}

uint32_t machine_live_threads(Thread *thread) {
    return ((Fiber *)thread)->block->barrier_threads;
}

static void run_thread(Fiber *fiber) {
    const KernelCode *code = fiber->thread.launch->code;
    if (code->local_size != 0) {
        memset(fiber->thread.local, POISON_BYTE, code->local_size);
    }
    fiber->thread.is_early = fiber->thread.launch->starts_early;
    fiber->cluster_barriers = 0;
    code->run(&fiber->thread);
    if (fiber->copies_landed != fiber->copies_issued) {
        shared_land_all_copies(fiber);
    }
}

static void run_own_thread(Fiber *fiber) {
    run_thread(fiber);
    fiber->warp->live &= ~(1U << fiber->thread.lane);
    suspend(fiber);
}

// Threads that never meet share one fiber, which is there so that a fault can leave it.
static void run_all_threads(Fiber *fiber) {
    Block *block = fiber->block;
    for (uint32_t i = 0; i < block->thread_count; i++) {
        run_thread(&block->fibers[block->backwards ? block->thread_count - 1 - i : i]);
    }
    go_home(fiber);
}

void block_run(Block *block) {
    memset(block->shared, POISON_BYTE, block->shared_end);
    block->cluster_barriers = 0;
    block->cluster_ordered_at = 0;
    shared_order_block(block);
    if (!block->launch->code->threads_meet) {
        create_fiber(block, 0, run_all_threads);
        fiber_switch(&block->home, block->fibers[0].stack_pointer);
        return;
    }
    block->votes = 0;
    for (uint32_t i = 0; i < block->warp_count; i++) {
        Warp *warp = &block->warps[i];
        uint32_t threads_left = block->thread_count - i * WARP_SIZE;
        warp->live = threads_left >= WARP_SIZE ? ALL_LANES : (1U << threads_left) - 1;
        warp->runnable = warp->live;
        warp->meeting = 0;
    }
    for (uint32_t i = 0; i < block->thread_count; i++) {
        create_fiber(block, i, run_own_thread);
    }
    fiber_switch(&block->home, find_runnable_warp(block)->fibers[0].stack_pointer);
}
