#include "base/arena.h"

#include <limits.h>
#include <setjmp.h>
#include <stdalign.h>
#include <string.h>

#include "base/allowance.h"
#include "base/memory.h"

// A sanitizer cannot see an overrun inside a block, so under one each object is its own block.
#ifdef TALLOW_SEPARATE_ALLOCATIONS
enum { BLOCK_SIZE = 0 };
#else
enum { BLOCK_SIZE = 32 << 10 };
#endif

enum { LARGEST_SHARED = BLOCK_SIZE / 4, LARGEST_BLOCK = 1 << 20, FIRST_LIST_CAPACITY = 4 };

typedef struct ArenaBlock {
    struct ArenaBlock *previous;
    alignas(max_align_t) char data[];
} ArenaBlock;

typedef struct Guard {
    jmp_buf landing;
    Error *error;
} Guard;

static _Thread_local Guard *innermost;

bool arena_guard(bool (*body)(void *context, Error *error), void *context, Error *error) {
    Guard guard = {.error = error};
    Guard *const outer = innermost;
    if (setjmp(guard.landing) != 0) {
        innermost = outer;
        return false;
    }
    innermost = &guard;
    bool done = body(context, error);
    innermost = outer;
    return done;
}

typedef struct Loan {
    void (*body)(void *context, Arena *scratch);
    void *context;
    Arena scratch;
} Loan;

static bool lend(void *context, Error *error) {
    (void)error;
    Loan *loan = context;
    loan->body(loan->context, &loan->scratch);
    return true;
}

void arena_with_scratch(void (*body)(void *context, Arena *scratch), void *context) {
    Loan loan = {.body = body, .context = context};
    bool done = innermost ? arena_guard(lend, &loan, innermost->error) : lend(&loan, NULL);
    arena_release(&loan.scratch);
    if (!done) {
        longjmp(innermost->landing, 1);
    }
}

void arena_unwind(const Error *error) {
    *innermost->error = *error;
    longjmp(innermost->landing, 1);
}

void arena_exhausted(size_t size) {
    Error error;
    memory_fail(size, &error);
    arena_unwind(&error);
}

void arena_checkpoint(void) {
    if (innermost && !allowance_check(allowance_current(), innermost->error)) {
        longjmp(innermost->landing, 1);
    }
}

static char *add_block(Arena *arena, size_t size) {
    arena_checkpoint();
    ArenaBlock *block = memory_allocate(sizeof *block + size);
    if (!block) {
        arena_exhausted(size);
    }
    block->previous = arena->blocks;
    arena->blocks = block;
    arena->total += size;
    return block->data;
}

void *arena_allocate(Arena *arena, size_t count, size_t size) {
    size_t total = 0;
    if (__builtin_mul_overflow(count, size, &total) || total > PTRDIFF_MAX) {
        arena_exhausted(SIZE_MAX);
    }
    if ((int64_t)total >= LARGEST_SHARED) {
        return memset(add_block(arena, total), 0, total);
    }
    size_t taken = (size_t)round_up(max_i64((int64_t)total, 1), alignof(max_align_t));
    if (taken > arena->room) {
        size_t grown =
            (size_t)min_i64(max_i64((int64_t)arena->shared / 2, BLOCK_SIZE), LARGEST_BLOCK);
        arena->next = add_block(arena, grown);
        arena->room = grown;
        arena->shared += grown;
    }
    char *object = arena->next;
    arena->next += taken;
    arena->room -= taken;
    return memset(object, 0, total);
}

void *arena_copy(Arena *arena, const void *data, size_t size) {
    void *copy = arena_allocate(arena, 1, size);
    return size ? memcpy(copy, data, size) : copy;
}

void arena_release(Arena *arena) {
    // The arena itself may live in one of its blocks.
    ArenaBlock *block = arena->blocks;
    *arena = (Arena){0};
    while (block) {
        ArenaBlock *previous = block->previous;
        memory_free(block);
        block = previous;
    }
}

void *arena_make_room(Arena *arena, void *items, int count, int *capacity, size_t item_size) {
    if (count < *capacity) {
        return items;
    }
    if (count > INT_MAX / 2) {
        arena_exhausted(SIZE_MAX);
    }
    int larger = count ? 2 * count : FIRST_LIST_CAPACITY;
    void *moved = arena_allocate(arena, (size_t)larger, item_size);
    *capacity = larger;
    return count ? memcpy(moved, items, (size_t)count * item_size) : moved;
}
