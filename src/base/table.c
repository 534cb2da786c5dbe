#include "base/table.h"

#include <string.h>

enum { FIRST_CAPACITY = 16 };

typedef struct TableEntry {
    const void *key; // NULL in a free entry
    size_t key_size;
    uint64_t hash;
    void *value;
} TableEntry;

// The entry that holds the key, or the free one where it belongs.
static TableEntry *probe(const Table *table, const void *key, size_t key_size, uint64_t hash) {
    for (size_t i = hash;; i++) {
        TableEntry *entry = &table->entries[i & (table->capacity - 1)];
        if (!entry->key || (entry->hash == hash && entry->key_size == key_size &&
                            (key_size == 0 || memcmp(entry->key, key, key_size) == 0))) {
            return entry;
        }
    }
}

static void grow(Arena *arena, Table *table) {
    Table larger = {.count = table->count};
    larger.capacity = table->capacity ? 2 * table->capacity : FIRST_CAPACITY;
    larger.entries = NEW_ARRAY(arena, TableEntry, larger.capacity);
    for (size_t i = 0; i < table->capacity; i++) {
        const TableEntry *entry = &table->entries[i];
        if (entry->key) {
            *probe(&larger, entry->key, entry->key_size, entry->hash) = *entry;
        }
    }
    *table = larger;
}

void *table_find(const Table *table, const void *key, size_t key_size) {
    return table->count ? probe(table, key, key_size, hash_secretly(key, key_size))->value : NULL;
}

void **table_place(Arena *arena, Table *table, const void *key, size_t key_size) {
    if (2 * table->count >= table->capacity) {
        grow(arena, table);
    }
    uint64_t hash = hash_secretly(key, key_size);
    TableEntry *entry = probe(table, key, key_size, hash);
    if (!entry->key) {
        *entry = (TableEntry){arena_copy(arena, key, key_size), key_size, hash, NULL};
        table->count++;
    }
    return &entry->value;
}

void *table_find_name(const Table *table, const char *name) {
    return table_find(table, name, strlen(name));
}

void **table_place_name(Arena *arena, Table *table, const char *name) {
    return table_place(arena, table, name, strlen(name));
}
