#include "common.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include "progress.h"
#include "terminal.h"

static void print_message(Style style, const char *format, va_list arguments) PRINTF_LIKE(2, 0);

static void print_message(Style style, const char *format, va_list arguments) {
    char *message = text_format_list(format, arguments);
    progress_hide();
    fflush(stdout);
    terminal_print_styled(stderr, style, "tallow:");
    fputc(' ', stderr);
    terminal_print_message(stderr, message);
    free(message);
}

void print_error(const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    print_message(STYLE_ERROR, format, arguments);
    va_end(arguments);
}

void print_note(const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    print_message(STYLE_WARNING, format, arguments);
    va_end(arguments);
}

double seconds_now(void) {
    enum { NANOSECONDS = 1000000000 };
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec + (double)time.tv_nsec / NANOSECONDS;
}

bool succeeded(tallow_status status) {
    return status == TALLOW_OK || FAIL("%s", tallow_last_error());
}

void *require_memory(void *block) {
    if (!block) {
        fputs("tallow: out of memory\n", stderr);
        exit(EXIT_FAILURE);
    }
    return block;
}

void *allocate(size_t count, size_t size) {
    return require_memory(calloc(count ? count : 1, size));
}

void *reallocate(void *block, size_t count, size_t size) {
    return require_memory(reallocarray(block, count ? count : 1, size));
}

char *text_format_list(const char *format, va_list arguments) {
    char *text = NULL;
    return require_memory(vasprintf(&text, format, arguments) < 0 ? NULL : text);
}

char *text_format(const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    char *text = text_format_list(format, arguments);
    va_end(arguments);
    return text;
}

void text_append(char **text, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    char *tail = text_format_list(format, arguments);
    va_end(arguments);
    char *whole = text_format("%s%s", *text ? *text : "", tail);
    free(tail);
    free(*text);
    *text = whole;
}

char *text_shortened(const char *text, size_t longest) {
    if (strnlen(text, longest + 1) <= longest) {
        return text_format("%s", text);
    }
    const char *space = memrchr(text + longest / 2, ' ', longest - longest / 2);
    size_t length = space ? (size_t)(space - text) : longest;
    while (length > 0 && continues_character(text[length])) {
        length--;
    }
    return text_format("%.*s ...", (int)length, text);
}
