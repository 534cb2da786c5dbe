// Writing JSON. Any text is safe in it: what a terminal would be given as escapes is escaped.
#pragma once

#include <stdio.h>

#include "common.h"

// Start with `Json json = {.stream = stdout}`.
typedef struct Json {
    FILE *stream;
    bool one_line; // else each object in a list starts a line
    // Keeps what JSON cannot hold, as Python reads it: NaN and Infinity bare, and bytes that are
    // not UTF-8 as lone surrogates. Otherwise those become strings and U+FFFD.
    bool lossless;
    bool needs_comma;
    bool has_key;
    int depth;
} Json;

// In each of these, `key` is NULL except in an object.

// `bracket` is one of "{[" or "}]".
void json_open(Json *json, const char *key, char bracket);
void json_close(Json *json, char bracket);

// Closes the outermost object, and ends the line.
void json_end(Json *json);

void json_text(Json *json, const char *key, const char *text);
void json_string(Json *json, const char *key, tallow_string string);
void json_texts(Json *json, const char *key, const char *const *texts, size_t count);
void json_integer(Json *json, const char *key, int64_t integer);
void json_number(Json *json, const char *key, double number); // null unless it is finite
void json_truth(Json *json, const char *key, bool truth);
void json_null(Json *json, const char *key);

// One element of a dense array of numbers, with the digits that reading it back needs.
void json_element(Json *json, const char *key, tallow_dtype dtype, const void *data, int64_t index);

// Starts a member whose key may be any bytes. Its value follows, with a NULL key.
void json_key(Json *json, tallow_string key);

// A value's name, type and shape, as members of the open object. An open size is its expression.
void json_describe(Json *json, const tallow_value_info *value);

// A document in memory: `json_start_text(&json, &text)`, write, then `json_finish_text(&json)`.
// Give the bytes to free().
typedef struct JsonText {
    char *bytes;
    size_t size;
} JsonText;

void json_start_text(Json *json, JsonText *text);
void json_finish_text(Json *json);
