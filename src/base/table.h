// A hash table from byte strings to pointers, kept in an arena.
#pragma once

#include "base/arena.h"
#include "base/hash.h"

// All zeros is an empty table.
typedef struct Table {
    struct TableEntry *entries;
    size_t count;
    size_t capacity;
} Table;

// The pointer stored under a key, or NULL.
void *table_find(const Table *table, const void *key, size_t key_size);

// Where the pointer for a key is stored; NULL is stored there if the key is new. The key is copied.
// The place is valid until the next key is added.
void **table_place(Arena *arena, Table *table, const void *key, size_t key_size);

// The same, with a C string as the key.
void *table_find_name(const Table *table, const char *name);
void **table_place_name(Arena *arena, Table *table, const char *name);
