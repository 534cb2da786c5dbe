// Strings, sequences, maps and optionals: read from text, and written as JSON.
#pragma once

#include "file.h"
#include "json.h"

bool holds_numbers(const tallow_tensor *tensor);

// A string from each line of the file, along the input's first axis that is not fixed at 1.
bool strings_read(const File *file, const tallow_value_info *input, tallow_tensor **tensor);

// Writes any value, with a tensor as nested lists.
bool value_write(Json *json, const char *key, tallow_tensor *value);

// The same as a lossless document. Give its bytes to free(), even on failure.
bool value_as_json(tallow_tensor *value, JsonText *text);
