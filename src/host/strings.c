// Comparing, joining, ordering and splitting strings, byte by byte.
#include "host/strings.h"

#include <stdlib.h>
#include <string.h>

bool host_compare_strings(const Call *call, Error *error) {
    if (!call_allocate(call, 0, call->inputs[0].sizes, error)) {
        return false;
    }
    int64_t count = array_count(call->outputs);
    for (int64_t i = 0; i < count; i++) {
        bool equal = string_equal(string_at(&call->inputs[0], i), string_at(&call->inputs[1], i));
        dtype_set_int(TALLOW_BOOL, call->outputs[0].data, i, equal);
    }
    return true;
}

bool host_concat_strings(const Call *call, Error *error) {
    if (!call_allocate(call, 0, call->inputs[0].sizes, error)) {
        return false;
    }
    int64_t count = array_count(call->outputs);
    for (int64_t i = 0; i < count; i++) {
        const String *a = string_at(&call->inputs[0], i);
        const String *b = string_at(&call->inputs[1], i);
        char *bytes = arena_allocate(call->heap, a->size + b->size + 1, 1);
        memcpy(mempcpy(bytes, a->bytes, a->size), b->bytes, b->size);
        String joined = {bytes, a->size + b->size};
        string_set(call->outputs, i, arena_copy(call->heap, &joined, sizeof joined));
    }
    return true;
}

// ---- Ordering ----

typedef struct PlacedString {
    const String *string;
    int64_t place;
} PlacedString;

static int compare_placed(const void *first, const void *second) {
    const String *a = ((const PlacedString *)first)->string;
    const String *b = ((const PlacedString *)second)->string;
    int order = memcmp(a->bytes, b->bytes, a->size < b->size ? a->size : b->size);
    return order ? order : (a->size > b->size) - (a->size < b->size);
}

bool host_rank_strings(const Call *call, Error *error) {
    if (!call_allocate(call, 0, call->inputs[0].sizes, error)) {
        return false;
    }
    int64_t count = array_count(call->outputs);
    PlacedString *sorted = NEW_ARRAY(call->heap, PlacedString, count);
    for (int64_t i = 0; i < count; i++) {
        sorted[i] = (PlacedString){string_at(&call->inputs[0], i), i};
    }
    qsort(sorted, (size_t)count, sizeof *sorted, compare_placed);
    int64_t rank = 0;
    for (int64_t i = 0; i < count; i++) {
        rank += i > 0 && !string_equal(sorted[i - 1].string, sorted[i].string);
        dtype_set_int(TALLOW_INT64, call->outputs[0].data, sorted[i].place, rank);
    }
    return true;
}

// ---- Splitting ----

typedef LIST(const String *) Parts;

static bool is_space(char character) {
    return character == ' ' || (character >= '\t' && character <= '\r');
}

static String trimmed(String text) {
    while (text.size > 0 && is_space(text.bytes[0])) {
        text = (String){text.bytes + 1, text.size - 1};
    }
    while (text.size > 0 && is_space(text.bytes[text.size - 1])) {
        text.size--;
    }
    return text;
}

// NULL if there is none.
static const char *find_delimiter(String text, const char *delimiter) {
    if (delimiter[0] != '\0') {
        return memmem(text.bytes, text.size, delimiter, strlen(delimiter));
    }
    for (size_t i = 0; i < text.size; i++) {
        if (is_space(text.bytes[i])) {
            return &text.bytes[i];
        }
    }
    return NULL;
}

static Parts split(Arena *heap, String rest, const StringSplitting *splitting) {
    bool by_space = splitting->delimiter[0] == '\0';
    Parts parts = {0};
    for (;;) {
        rest = by_space ? trimmed(rest) : rest;
        if (by_space && rest.size == 0) {
            return parts;
        }
        bool may_split = parts.count < splitting->most_splits;
        const char *end = may_split ? find_delimiter(rest, splitting->delimiter) : NULL;
        size_t size = end ? (size_t)(end - rest.bytes) : rest.size;
        LIST_PUSH(heap, &parts, string_create(heap, rest.bytes, size));
        if (!end) {
            return parts;
        }
        size += strlen(splitting->delimiter);
        rest = (String){rest.bytes + size, rest.size - size};
    }
}

bool host_split_strings(const Call *call, Error *error) {
    const Array *x = call->inputs;
    int64_t count = array_count(x);
    Parts *parts = NEW_ARRAY(call->heap, Parts, count);
    int64_t widest = 0;
    for (int64_t i = 0; i < count; i++) {
        parts[i] = split(call->heap, *string_at(x, i), call->node->attributes.host.data);
        widest = max_i64(widest, parts[i].count);
    }
    Array shape = *x;
    shape.sizes[x->rank] = widest;
    if (!call_allocate(call, 0, shape.sizes, error) || !call_allocate(call, 1, x->sizes, error)) {
        return false;
    }
    for (int64_t i = 0; i < count; i++) {
        for (int64_t j = 0; j < widest; j++) {
            string_set(call->outputs, i * widest + j,
                       j < parts[i].count ? parts[i].items[j] : NULL);
        }
        dtype_set_int(TALLOW_INT64, call->outputs[1].data, i, parts[i].count);
    }
    return true;
}
