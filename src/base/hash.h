// Hashes of byte strings.
#pragma once

#include "base/common.h"

// The same in every process, so results may depend on it. Collisions are easy to make on purpose.
uint64_t hash_bytes(const void *data, size_t size);

// For looking up what a model chooses, such as names. It differs between processes, so a model
// cannot be written whose keys all collide.
uint64_t hash_secretly(const void *data, size_t size);
