#include "tensor/blob.h"

#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/memory.h"
#include "base/pages.h"
#include "tensor/dtype.h"

enum {
    // Forms lie side by side in chunks, so that they share huge pages.
    SMALLEST_CHUNK = 256 << 10,
    LARGEST_CHUNK = 64 << 20,
    CHUNK_GROWTH = 4, // a chunk is at least this share of those before it
    // A mapped blob is copied in pieces, so that it is never in memory twice.
    COPY_PIECE = 2 << 20,
};

struct Blob {
    BlobStore *store;
    size_t size;
    const char *bytes; // borrowed or `owned`; NULL while only a form has them, or nothing does
    char *owned;
    bool mapped;
    bool pinned; // the bytes must never be lost
    bool kept;   // nor may they move
    BlobForm *forms;
    Blob *same_hash;
    BlobJoin join; // if it has parts
    Blob *whole;   // if it is one
};

typedef struct BlobChunk {
    struct BlobChunk *previous;
    char *memory;
    size_t size;
    size_t used;
} BlobChunk;

static void *allocate(size_t size) {
    void *memory = memory_allocate(size);
    if (!memory) {
        arena_exhausted(size);
    }
    return memory;
}

static Blob *add_blob(BlobStore *store, size_t size) {
    Blob *blob = NEW(&store->arena, Blob);
    blob->store = store;
    blob->size = size;
    LIST_PUSH(&store->arena, &store->blobs, blob);
    return blob;
}

static const BlobForm *restoring_form(const Blob *blob) {
    const BlobForm *form = blob->forms;
    while (form && !form->restore) {
        form = form->next;
    }
    return form;
}

// Whole pages go, a neighbour's part too: the file still has it.
static void drop_pages(const char *bytes, size_t size) {
    size_t before = (uintptr_t)bytes % (size_t)sysconf(_SC_PAGESIZE);
    (void)madvise((void *)(bytes - before), before + size, MADV_DONTNEED);
}

static void own_copy(Blob *blob, const char *bytes) {
    blob->owned = allocate(blob->size);
    pages_prepare(blob->owned, blob->size, 0, blob->store->threads);
    for (size_t done = 0; done < blob->size; done += COPY_PIECE) {
        size_t piece = (size_t)min_i64(COPY_PIECE, (int64_t)(blob->size - done));
        memcpy(blob->owned + done, bytes + done, piece);
        if (blob->mapped) {
            drop_pages(bytes + done, piece);
        }
    }
    blob->bytes = blob->owned;
    blob->mapped = false;
}

Blob *blob_borrow(BlobStore *store, const void *bytes, size_t size, bool mapped) {
    Blob *blob = add_blob(store, size);
    blob->bytes = bytes;
    blob->mapped = mapped;
    blob->pinned = true;
    return blob;
}

Blob *blob_intern(BlobStore *store, const void *bytes, size_t size) {
    const uint64_t key[] = {hash_secretly(bytes, size), size};
    Blob **first = (Blob **)table_place(&store->arena, &store->by_hash, key, sizeof key);
    for (Blob *blob = *first; blob; blob = blob->same_hash) {
        if (!blob->bytes && !blob->forms) {
            own_copy(blob, bytes);
            return blob;
        }
        if (size == 0 || memcmp(blob_bytes(blob), bytes, size) == 0) {
            return blob;
        }
    }
    Blob *blob = add_blob(store, size);
    blob->same_hash = *first;
    *first = blob;
    own_copy(blob, bytes);
    return blob;
}

void blob_pin(Blob *blob) {
    blob->pinned = true;
}

size_t blob_size(const Blob *blob) {
    return blob->size;
}

static bool is_same_join(const BlobJoin *a, const BlobJoin *b) {
    return a->count == b->count && a->rows == b->rows &&
           memcmp((const void *)a->parts, (const void *)b->parts,
                  (size_t)a->count * sizeof(Blob *)) == 0;
}

Blob *blob_join(const BlobJoin *join) {
    Blob *whole = join->parts[0]->whole;
    if (whole) {
        return is_same_join(&whole->join, join) ? whole : NULL;
    }
    size_t size = 0;
    for (int i = 0; i < join->count; i++) {
        const Blob *part = join->parts[i];
        if (part->whole || part->join.count > 0) {
            return NULL;
        }
        size += part->size;
    }
    BlobStore *store = join->parts[0]->store;
    BlobJoin copy = *join;
    copy.parts = (Blob *const *)arena_copy(&store->arena, (const void *)join->parts,
                                           (size_t)join->count * sizeof(Blob *));
    whole = add_blob(store, size);
    whole->join = copy;
    for (int i = 0; i < join->count; i++) {
        join->parts[i]->whole = whole;
    }
    return whole;
}

const BlobJoin *blob_parts(const Blob *blob) {
    return blob->join.count > 0 ? &blob->join : NULL;
}

static void forget_bytes(Blob *blob) {
    memory_free(blob->owned);
    blob->owned = NULL;
    blob->bytes = NULL;
    blob->mapped = false;
}

static void copy_rows(char *to, size_t to_stride, const char *from, size_t from_stride,
                      size_t length, size_t rows) {
    for (size_t row = 0; row < rows; row++) {
        memcpy(to + row * to_stride, from + row * from_stride, length);
    }
}

// The parts have their bytes.
static void assemble(const Blob *whole, char *bytes) {
    size_t rows = (size_t)whole->join.rows;
    for (int i = 0; i < whole->join.count; i++) {
        Blob *part = whole->join.parts[i];
        size_t length = part->size / rows;
        copy_rows(bytes, whole->size / rows, part->bytes, length, length, rows);
        blob_done_reading(part);
        bytes += length;
    }
}

// The whole has its bytes.
static void extract(const Blob *part, char *bytes) {
    const Blob *whole = part->whole;
    size_t rows = (size_t)whole->join.rows;
    const char *from = whole->bytes;
    for (int i = 0; whole->join.parts[i] != part; i++) {
        from += whole->join.parts[i]->size / rows;
    }
    copy_rows(bytes, part->size / rows, from, whole->size / rows, part->size / rows, rows);
}

// Whether the blob's bytes can be had from its whole, without asking the parts.
static bool is_held_by_whole(const Blob *blob) {
    return blob->whole && (blob->whole->kept || restoring_form(blob->whole));
}

// Joined weights would otherwise all be held twice until the store settles.
static void replace_assembled(Blob *whole) {
    Blob *earlier = whole->store->assembled;
    if (earlier && !earlier->kept) {
        forget_bytes(earlier);
    }
    whole->store->assembled = whole;
}

// A part asks its whole, or a whole its parts, only if those will not ask back.
const void *blob_bytes(Blob *blob) {
    if (blob->bytes) {
        return blob->bytes;
    }
    const BlobForm *form = restoring_form(blob);
    for (int i = 0; !form && i < blob->join.count; i++) {
        blob_bytes(blob->join.parts[i]);
    }
    if (!form && is_held_by_whole(blob)) {
        blob_bytes(blob->whole);
    }
    if (blob->join.count > 0) {
        replace_assembled(blob);
    }
    char *bytes = allocate(blob->size);
    Error error;
    if (form && !form->restore(form, bytes, &error)) {
        memory_free(bytes);
        arena_unwind(&error);
    }
    if (!form && blob->join.count > 0) {
        assemble(blob, bytes);
    } else if (!form && is_held_by_whole(blob)) {
        extract(blob, bytes);
    }
    blob->owned = bytes;
    blob->bytes = bytes;
    return bytes;
}

const void *blob_data(Blob *blob) {
    if ((uintptr_t)blob_bytes(blob) % sizeof(Scalar) != 0) {
        own_copy(blob, blob->bytes);
    }
    return blob->bytes;
}

const void *blob_keep(Blob *blob) {
    const void *bytes = blob_bytes(blob);
    if (!blob->owned) {
        own_copy(blob, bytes);
    }
    blob->kept = true;
    return blob->owned;
}

BlobForm *blob_find_form(const Blob *blob, const void *key, size_t key_size) {
    BlobForm *form = blob->forms;
    while (form && (form->key_size != key_size || memcmp(form->key, key, key_size) != 0)) {
        form = form->next;
    }
    return form;
}

// The end of each chunk wastes part of a huge page, so one should hold all the forms still to come.
static size_t next_chunk_size(const BlobStore *store) {
    int64_t to_come = 0;
    for (int i = 0; i < store->blobs.count; i++) {
        const Blob *blob = store->blobs.items[i];
        bool is_waiting = blob->bytes && !blob->forms && !blob->kept && !is_held_by_whole(blob);
        to_come += is_waiting && blob->join.count == 0 ? (int64_t)blob->size : 0;
    }
    int64_t earlier = 0;
    for (const BlobChunk *chunk = store->chunks; chunk; chunk = chunk->previous) {
        earlier += (int64_t)chunk->size;
    }
    int64_t size = max_i64(max_i64(to_come, earlier / CHUNK_GROWTH), SMALLEST_CHUNK);
    return (size_t)min_i64(size, LARGEST_CHUNK);
}

static void *form_memory(BlobStore *store, size_t size) {
    size = (size_t)round_up((int64_t)size, CACHE_LINE);
    BlobChunk *chunk = store->chunks;
    if (!chunk || chunk->size - chunk->used < size) {
        chunk = NEW(&store->arena, BlobChunk);
        chunk->size = (size_t)max_i64((int64_t)next_chunk_size(store), (int64_t)size);
        chunk->memory = allocate(chunk->size);
        chunk->previous = store->chunks;
        store->chunks = chunk;
    }
    char *memory = chunk->memory + chunk->used;
    chunk->used += size;
    pages_prepare(memory, size, chunk->size - chunk->used, store->threads);
    return memory;
}

BlobForm *blob_add_form(Blob *blob, const void *key, size_t key_size, size_t size, void *memory) {
    Arena *arena = &blob->store->arena;
    BlobForm *form = NEW(arena, BlobForm);
    form->key = arena_copy(arena, key, key_size);
    form->key_size = key_size;
    form->data = memory ? memory : form_memory(blob->store, size);
    form->size = size;
    form->next = blob->forms;
    blob->forms = form;
    return form;
}

void blob_shrink_form(Blob *blob, BlobForm *form, size_t size) {
    blob->store->chunks->used -=
        (size_t)(round_up((int64_t)form->size, CACHE_LINE) - round_up((int64_t)size, CACHE_LINE));
    form->size = size;
}

void blob_withdraw_form(Blob *blob) {
    blob_shrink_form(blob, blob->forms, 0);
    blob->forms = blob->forms->next;
}

void blob_done_reading(Blob *blob) {
    if (blob->mapped) {
        drop_pages(blob->bytes, blob->size);
    }
}

void blob_store_settle(BlobStore *store) {
    for (int i = 0; i < store->blobs.count; i++) {
        Blob *blob = store->blobs.items[i];
        if (blob->kept) {
            continue;
        }
        if (restoring_form(blob) || is_held_by_whole(blob) || blob->join.count > 0 ||
            (!blob->pinned && !blob->forms)) {
            forget_bytes(blob);
        } else if (!blob->owned) {
            own_copy(blob, blob->bytes);
        }
    }
}

size_t blob_store_size(const BlobStore *store) {
    size_t size = 0;
    for (int i = 0; i < store->blobs.count; i++) {
        const Blob *blob = store->blobs.items[i];
        size += blob->owned ? blob->size : 0;
        for (const BlobForm *form = blob->forms; form; form = form->next) {
            size += form->size;
        }
    }
    return size;
}

void blob_store_release(BlobStore *store) {
    for (int i = 0; i < store->blobs.count; i++) {
        memory_free(store->blobs.items[i]->owned);
    }
    for (BlobChunk *chunk = store->chunks; chunk; chunk = chunk->previous) {
        memory_free(chunk->memory);
    }
    arena_release(&store->arena);
    *store = (BlobStore){0};
}
