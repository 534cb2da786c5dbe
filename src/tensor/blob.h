// The bytes of a session's constants, held once.
//
// A model's weights are first read in place from its file. A device may then pack a blob into a
// form of its own. When compiling is done, a blob that one of its forms can restore keeps no other
// copy, so a weight costs its size once and can still be compiled again.
//
// Functions here run under an arena guard, one thread at a time.
#pragma once

#include "base/arena.h"
#include "base/table.h"

typedef struct Blob Blob;

// All zeros is an empty store.
typedef struct BlobStore {
    Arena arena;
    Table by_hash;
    LIST(Blob *) blobs;
    struct BlobChunk *chunks; // memory for forms
    int threads;              // that may get the pages for a form
    Blob *assembled;          // the one joined blob that may have bytes and not keep them
} BlobStore;

// A blob over bytes that stay valid until the next blob_store_settle(). With `mapped`, they are
// part of a private file mapping, and their pages are given back once read.
Blob *blob_borrow(BlobStore *store, const void *bytes, size_t size, bool mapped);

// A blob with a copy of these bytes. Equal bytes give the same blob. Unless it is kept or has a
// form by then, it lasts only until the next blob_store_settle().
Blob *blob_intern(BlobStore *store, const void *bytes, size_t size);

// Several blobs side by side: each is cut into `rows` equal rows, and a row of the whole is that
// row of each part in turn.
typedef struct BlobJoin {
    Blob *const *parts;
    int count;
    int64_t rows;
} BlobJoin;

// The blob that the parts make. It is put together only when its bytes are asked for, and a form
// that restores it restores them too. NULL if a part is joined to others already, or is itself a
// join: no byte is ever held more than twice.
Blob *blob_join(const BlobJoin *join);

// How a blob was joined, for a device that would rather read the parts; NULL if it was not.
const BlobJoin *blob_parts(const Blob *blob);

// Makes an interned blob last as long as the store, as those of the model itself must.
void blob_pin(Blob *blob);

size_t blob_size(const Blob *blob);

// The bytes, valid until the next blob_store_settle(): at any alignment, or aligned for any type.
// Those of a joined blob last only until another joined blob is put together.
const void *blob_bytes(Blob *blob);
const void *blob_data(Blob *blob);

// The bytes, aligned, for as long as the store lives.
const void *blob_keep(Blob *blob);

// A blob's elements rearranged for a device. Immutable once filled.
typedef struct BlobForm {
    struct BlobForm *next;
    const void *key; // says how it was made
    size_t key_size;
    void *data; // in the device's memory
    size_t size;
    // Writes all the blob's bytes again; NULL if the form does not hold them all.
    bool (*restore)(const struct BlobForm *form, void *bytes, Error *error);
} BlobForm;

BlobForm *blob_find_form(const Blob *blob, const void *key, size_t key_size);

// Adds a form of `size` bytes: in `memory`, or if that is NULL in new host memory, aligned to a
// cache line. The caller gets the blob's bytes first, fills the form before anything else can fail,
// and then calls blob_done_reading().
BlobForm *blob_add_form(Blob *blob, const void *key, size_t key_size, size_t size, void *memory);

// Gives back the end of the store's newest form, which is in host memory.
void blob_shrink_form(Blob *blob, BlobForm *form, size_t size);

// Takes back the store's newest form, which is of this blob and in host memory.
void blob_withdraw_form(Blob *blob);

// Gives the pages of a mapped blob back to the system. They are read again if needed.
void blob_done_reading(Blob *blob);

// Ends a compilation: nothing is borrowed any more, and nothing is held twice.
void blob_store_settle(BlobStore *store);

// The bytes held for the blobs, on the host and on devices.
size_t blob_store_size(const BlobStore *store);

void blob_store_release(BlobStore *store);
