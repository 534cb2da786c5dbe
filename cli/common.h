// What every part of the command uses: errors, memory and text.
//
// A function that can fail prints why and returns false.
#pragma once

#include <stdarg.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "tallow.h"

#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))
#define PRINTF_LIKE(format_index, first_argument) \
    __attribute__((format(printf, format_index, first_argument)))

// Prints "tallow: " and the message on standard error, escaped.
void print_error(const char *format, ...) PRINTF_LIKE(1, 2);
void print_note(const char *format, ...) PRINTF_LIKE(1, 2); // for what is no failure

// Prints the error and is false: `return FAIL("cannot read %s", path)`.
#define FAIL(...) (print_error(__VA_ARGS__), false)

// Whether `status` is TALLOW_OK. If not, prints tallow_last_error().
bool succeeded(tallow_status status);

// On a clock that never steps back.
double seconds_now(void);

// Ends the program if `block` is NULL, and else returns it.
void *require_memory(void *block);

// These end the program if memory runs out, so they never return NULL. Give the result to free().
void *allocate(size_t count, size_t size); // zeroed
void *reallocate(void *block, size_t count, size_t size);
char *text_format(const char *format, ...) PRINTF_LIKE(1, 2);
char *text_format_list(const char *format, va_list arguments) PRINTF_LIKE(1, 0);

// Extends a text, which starts as NULL, with more. Meant for short texts.
void text_append(char **text, const char *format, ...) PRINTF_LIKE(2, 3);

// Whether a byte of UTF-8 is not the first of its character.
static inline bool continues_character(char byte) {
    return ((unsigned char)byte & 0xC0) == 0x80;
}

// The text, cut after a word or a character and marked with dots if it has more than `longest`
// bytes.
char *text_shortened(const char *text, size_t longest);
