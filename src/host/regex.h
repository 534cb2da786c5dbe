// Regular expressions, through PCRE2. Its syntax is nearly a superset of RE2's, which ONNX
// specifies.
#pragma once

#include "ir/call.h"

// The compiled pattern, in the arena. NULL if it is wrong or PCRE2 is missing.
const void *regex_compile(Arena *arena, const char *pattern, Error *error);

// (strings) -> bool: whether each matches as a whole. The settings are a compiled pattern.
bool host_match_regex(const Call *call, Error *error);
