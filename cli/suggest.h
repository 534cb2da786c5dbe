// "Did you mean": finds the name that a mistyped one is closest to.
#pragma once

#include "common.h"

// Start with `Suggestion suggestion = {.typed = word}`.
typedef struct Suggestion {
    const char *typed;
    const char *best; // NULL until a candidate is close enough
    size_t distance;
} Suggestion;

// A candidate is close if at most a third of the word needs editing, or if it holds the word whole.
// Case is ignored, and the first of equals wins. It must outlive the suggestion.
void suggestion_consider(Suggestion *suggestion, const char *candidate);
