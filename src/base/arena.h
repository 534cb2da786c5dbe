// Memory for objects that die together, and lists that grow in it.
//
// Allocation from an arena never returns NULL. When memory runs out it unwinds to the innermost
// arena_guard() of the thread, which reports the error. So code that runs under a guard needs no
// checks, but whatever it holds must be owned by an arena, or by an object outside the guard.
#pragma once

#include "base/error.h"

// All zeros is an empty arena.
typedef struct Arena {
    struct ArenaBlock *blocks;
    char *next;
    size_t room;
    size_t shared; // the bytes in blocks that hold several objects
    size_t total;
} Arena;

// Calls `body`. False if it returns false or runs out of memory.
bool arena_guard(bool (*body)(void *context, Error *error), void *context, Error *error);

// Under a guard, calls `body` with an arena that is freed when it returns or unwinds.
void arena_with_scratch(void (*body)(void *context, Arena *scratch), void *context);

// Unwinds to the innermost guard, with this error or saying that `size` bytes could not be had.
void arena_unwind(const Error *error) __attribute__((noreturn));
void arena_exhausted(size_t size) __attribute__((noreturn));

// Unwinds if this thread's call must stop. Growing an arena does this too.
void arena_checkpoint(void);

// Zeroed memory for `count` objects, aligned for any scalar type.
void *arena_allocate(Arena *arena, size_t count, size_t size) __attribute__((returns_nonnull));
void *arena_copy(Arena *arena, const void *data, size_t size) __attribute__((returns_nonnull));

// Frees everything. The arena is then empty and may be used again.
void arena_release(Arena *arena);

#define NEW(arena, Type) ((Type *)arena_allocate(arena, 1, sizeof(Type)))
#define NEW_ARRAY(arena, Type, count) ((Type *)arena_allocate(arena, (size_t)(count), sizeof(Type)))

// A list that grows in an arena. All zeros is an empty list.
#define LIST(Type)    \
    struct {          \
        Type *items;  \
        int count;    \
        int capacity; \
    }

// Appends an item, which must not itself change the list. `list` is evaluated more than once.
#define LIST_PUSH(arena, list, ...)                                                          \
    ((list)->items = arena_make_room(arena, (list)->items, (list)->count, &(list)->capacity, \
                                     sizeof((list)->items[0])),                              \
     (list)->items[(list)->count] = (__VA_ARGS__), (void)(list)->count++)

// For LIST_PUSH: the items, moved if they had no room for one more.
void *arena_make_room(Arena *arena, void *items, int count, int *capacity, size_t item_size)
    __attribute__((returns_nonnull));
