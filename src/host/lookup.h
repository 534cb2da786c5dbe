// Finding elements in a list of keys, as the function of a HOST node.
#pragma once

#include "ir/call.h"

typedef struct Lookup Lookup;

// Runs under an arena guard. `keys` is a vector of numbers or strings. NaN matches NaN, and the
// last of equal keys counts. With `must_find`, an element that is no key is an error.
const Lookup *lookup_create(Arena *arena, const Array *keys, bool must_find);

// x -> int64: the place of each element among the keys, or else their count. The node's data is a
// Lookup, whose keys are strings, floats or integers as x's elements are.
bool host_look_up(const Call *call, Error *error);

// (x, keys[n]) -> the same, for keys that are not known before the run.
bool host_find_keys(const Call *call, Error *error);
