#include "common.h"

#include <inttypes.h>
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

tallow_value_info tensor_info(const char *name, const tallow_tensor *tensor, tallow_size *shape) {
    tallow_value_info value = {.name = name, .kind = tallow_tensor_kind(tensor), .rank = -1};
    if (value.kind == TALLOW_KIND_TENSOR) {
        value.dtype = tallow_tensor_dtype(tensor);
        value.rank = tallow_tensor_rank(tensor);
        value.shape = shape;
    }
    for (int axis = 0; axis < value.rank; axis++) {
        shape[axis] = (tallow_size){.value = tallow_tensor_shape(tensor)[axis], .expression = ""};
    }
    return value;
}

char *describe_value(const tallow_value_info *value) {
    const char *dtype = value->dtype == TALLOW_UNDEFINED ? "?" : tallow_dtype_name(value->dtype);
    bool is_sequence = value->kind == TALLOW_KIND_SEQUENCE;
    char *text =
        text_format("%s%s", value->optional ? "optional " : "", is_sequence ? "sequence of " : "");
    if (value->key != TALLOW_UNDEFINED) {
        text_append(&text, "map%s from %s to %s", is_sequence ? "s" : "",
                    tallow_dtype_name(value->key), dtype);
        return text;
    }
    text_append(&text, "%s[%s", dtype, value->rank < 0 ? "..." : "");
    for (int axis = 0; axis < value->rank; axis++) {
        const tallow_size *size = &value->shape[axis];
        const char *separator = axis > 0 ? ", " : "";
        if (size->value >= 0) {
            text_append(&text, "%s%" PRId64, separator, size->value);
        } else {
            text_append(&text, "%s%s", separator, size->expression[0] ? size->expression : "?");
        }
    }
    text_append(&text, "]");
    return text;
}

char *describe_tensor(const tallow_tensor *tensor) {
    tallow_kind kind = tallow_tensor_kind(tensor);
    if (kind == TALLOW_KIND_SEQUENCE) {
        return text_format("sequence of %zu", tallow_tensor_item_count(tensor));
    }
    if (kind != TALLOW_KIND_TENSOR) {
        return text_format("%s", kind == TALLOW_KIND_MAP ? "map" : "absent");
    }
    tallow_size shape[TALLOW_MAX_RANK];
    tallow_value_info value = tensor_info("", tensor, shape);
    return describe_value(&value);
}
