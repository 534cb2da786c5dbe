// The feeds for a run of a fuzzed model.
#pragma once

#include "tallow.h"

enum { MOST_FEEDS = 32 };

typedef struct Feeds {
    tallow_feed items[MOST_FEEDS];
    size_t count;
} Feeds;

// Adds the tensor in a .pb file, if it is valid and its name is new.
void feeds_add_stored(Feeds *feeds, const void *bytes, size_t size);

// Feeds for the inputs, made of the stored ones where there are any. With `growth`, sizes that the
// model leaves open are larger by that much, and with more than 1 an open rank is too.
void feeds_add_input(Feeds *feeds, const Feeds *stored, const tallow_value_info *input, int growth);

void feeds_release(Feeds *feeds);
