#include "base/hash.h"

#include <limits.h>
#include <string.h>

static const uint64_t GOLDEN_RATIO = 0x9e3779b97f4a7c15U;

typedef uint64_t Mixer(uint64_t state, uint64_t word);

static uint64_t mix_narrow(uint64_t state, uint64_t word) {
    state = (state ^ word) * GOLDEN_RATIO;
    return state ^ (state >> 32);
}

// What a changed bit does to the product's upper half depends on the state, so the next word cannot
// be chosen to undo it.
static uint64_t mix_wide(uint64_t state, uint64_t word) {
    __uint128_t product = (__uint128_t)(state ^ word) * GOLDEN_RATIO;
    return (uint64_t)product ^ (uint64_t)(product >> 64);
}

ALWAYS_INLINE uint64_t hash_with(Mixer *mix, uint64_t seed, const char *bytes, size_t size) {
    uint64_t state = mix(seed, size);
    uint64_t word = 0;
    for (; size >= sizeof word; size -= sizeof word, bytes += sizeof word) {
        memcpy(&word, bytes, sizeof word);
        state = mix(state, word);
    }
    word = 0;
    for (size_t i = 0; i < size; i++) {
        word = word << CHAR_BIT | (unsigned char)bytes[i];
    }
    return mix(mix(state, word), 0);
}

uint64_t hash_bytes(const void *data, size_t size) {
    return hash_with(mix_narrow, 0, data, size);
}

// The secret is where the system has put the library.
uint64_t hash_secretly(const void *data, size_t size) {
    return hash_with(mix_wide, (uintptr_t)&GOLDEN_RATIO, data, size);
}
