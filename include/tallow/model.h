/* A model's source, the options that it is opened with, and descriptions of its values. */
#ifndef TALLOW_MODEL_H
#define TALLOW_MODEL_H

#include "objects.h"

/* Where a model comes from: a path, or else bytes. It is read only during the call it is given to.
 * A model with external data needs a path. */
typedef struct tallow_source {
    const char *path;
    const void *bytes;
    size_t size;
} tallow_source;

static inline tallow_source tallow_from_path(const char *path) {
    tallow_source source = {path, NULL, 0};
    return source;
}

static inline tallow_source tallow_from_bytes(const void *bytes, size_t size) {
    tallow_source source = {NULL, bytes, size};
    return source;
}

/* Settings for a session. Wherever options are taken, NULL means the defaults. */
typedef struct tallow_options tallow_options;

TALLOW_API tallow_status tallow_options_create(tallow_options **options);
TALLOW_API void tallow_options_release(tallow_options *options);

/* Sets one option. An unknown name or value is an error that lists the known ones.
 *
 *   device     see devices.h
 *   threads    "0" (default): the cores that this process may use; or a count
 *   precision  "f32" (default), or "fast" for 16-bit products with about the accuracy of TF32
 *   isa        "auto" (default, unless the variable TALLOW_ISA says otherwise), "avx512", "avx2",
 *              "neon", "portable", or "reference": the plain kernels that tests compare with
 *   disable    optimizer passes to switch off, with commas between; or "all"
 *   memory_budget
 *              the most that the session may hold at once, on the host and its GPU together, with
 *              its states and the outputs that are not yet released. A whole number of bytes, or of
 *              kB, MB, GB, KiB, MiB or GiB, such as "500MB". "0" (default) sets no limit */
TALLOW_API tallow_status tallow_options_set(tallow_options *options, const char *name,
                                            const char *value);

/* In bytes; 0 if there is no limit. */
TALLOW_API size_t tallow_options_memory_budget(const tallow_options *options);

/* One axis of a value. */
typedef struct tallow_size {
    int64_t value;          /* -1 unless the size is one fixed number */
    const char *expression; /* otherwise a Python expression over the names of input sizes */
} tallow_size;

/* The type and shape of one of a model's values. */
typedef struct tallow_value_info {
    const char *name;
    tallow_dtype dtype; /* TALLOW_UNDEFINED if unknown */
    int rank;           /* -1 if unknown */
    const tallow_size *shape;
    /* For a sequence or a map, the fields above describe the tensors inside. A size that may differ
     * between those has the expression "?". */
    tallow_kind kind;
    tallow_dtype key; /* of a map, or of a sequence's maps; else TALLOW_UNDEFINED */
    int optional;     /* it may be absent; such an input need not be fed */
} tallow_value_info;

#endif
