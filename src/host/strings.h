// Host functions on tensors of strings. None depends on the process's locale.
#pragma once

#include "ir/call.h"

// (a, b), of one shape -> bool, and -> each pair joined.
bool host_compare_strings(const Call *call, Error *error);
bool host_concat_strings(const Call *call, Error *error);

typedef struct StringSplitting {
    const char *delimiter; // "" for runs of white space
    int64_t most_splits;
} StringSplitting;

// (x[...]) -> (parts[..., n], padded with empty strings; int64 counts[...])
bool host_split_strings(const Call *call, Error *error);

// (x) -> x in lower or upper case, by Unicode's simple mappings.
bool host_lower_strings(const Call *call, Error *error);
bool host_upper_strings(const Call *call, Error *error);

// (float32, float64, int64 or uint64) -> strings, and back.
bool host_format_numbers(const Call *call, Error *error);
bool host_parse_numbers(const Call *call, Error *error);

// (x) -> int64, in x's shape: numbers that compare as the strings' bytes do.
bool host_rank_strings(const Call *call, Error *error);
