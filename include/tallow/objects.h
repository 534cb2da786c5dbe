/* Strings, sequences, maps and optionals.
 *
 * A tallow_tensor may hold one of these in place of numbers. It is then immutable, stays on the
 * host, and is reached only through the functions here, all of which copy what they are given. */
#ifndef TALLOW_OBJECTS_H
#define TALLOW_OBJECTS_H

#include "tensor.h"

typedef enum tallow_kind {
    TALLOW_KIND_TENSOR,
    TALLOW_KIND_SEQUENCE, /* its items are tensors or maps */
    TALLOW_KIND_MAP,      /* item 0 is a vector of its keys, and item 1 one of their values */
    TALLOW_KIND_ABSENT,   /* an optional with no value; one with a value is just that value */
} tallow_kind;

/* Any bytes, usually UTF-8. Those that Tallow returns are followed by a zero. */
typedef struct tallow_string {
    const char *bytes;
    size_t size;
} tallow_string;

TALLOW_API tallow_kind tallow_tensor_kind(const tallow_tensor *tensor);

/* Makes a tensor of type TALLOW_STRING, and gives one of its elements in row-major order. */
TALLOW_API tallow_status tallow_tensor_create_strings(int rank, const int64_t *shape,
                                                      const tallow_string *strings,
                                                      tallow_tensor **tensor);
TALLOW_API tallow_status tallow_tensor_string(tallow_tensor *tensor, int64_t index,
                                              tallow_string *string);

TALLOW_API tallow_status tallow_sequence_create(tallow_tensor *const *items, size_t count,
                                                tallow_tensor **sequence);
TALLOW_API tallow_status tallow_map_create(tallow_tensor *keys, tallow_tensor *values,
                                           tallow_tensor **map);

/* The number of items of a sequence or a map, and a copy of one. */
TALLOW_API size_t tallow_tensor_item_count(const tallow_tensor *tensor);
TALLOW_API tallow_status tallow_tensor_item(const tallow_tensor *tensor, size_t index,
                                            tallow_tensor **item);

#endif
