#include "base/error.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

// Ends a message that has filled its room with dots, between two characters of UTF-8.
static void mark_cut(Error *error) {
    enum { KIND_BITS = 0xc0, CONTINUES = 0x80, MOST_CONTINUING = 3 };
    char *end = error->message + sizeof error->message - 1;
    char *place = end - strlen("...");
    for (int i = 0; i < MOST_CONTINUING && (*place & KIND_BITS) == CONTINUES; i++) {
        place--;
    }
    // More dots fill the room, so that nothing can be appended after them.
    memset(place, '.', (size_t)(end - place));
}

static void append(Error *error, const char *format, va_list arguments) PRINTF_LIKE(2, 0);

static void append(Error *error, const char *format, va_list arguments) {
    size_t length = strlen(error->message);
    size_t room = sizeof error->message - length;
    if (vsnprintf(error->message + length, room, format, arguments) >= (int)room) {
        mark_cut(error);
    }
}

void error_set(Error *error, tallow_status status, const char *format, ...) {
    error->status = status;
    error->message[0] = '\0';
    va_list arguments;
    va_start(arguments, format);
    append(error, format, arguments);
    va_end(arguments);
}

void error_prepend(Error *error, const char *format, ...) {
    Error cause = *error;
    error->message[0] = '\0';
    va_list arguments;
    va_start(arguments, format);
    append(error, format, arguments);
    va_end(arguments);
    error_append(error, "%s", cause.message);
}

void error_append(Error *error, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    append(error, format, arguments);
    va_end(arguments);
}
