#include "objects.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "numbers.h"

bool holds_numbers(const tallow_tensor *tensor) {
    return tallow_tensor_kind(tensor) == TALLOW_KIND_TENSOR &&
           tallow_tensor_dtype(tensor) != TALLOW_STRING;
}

// ---- Reading ----

// Takes the first line from the bytes, without its ending: LF, CR LF or CR.
static tallow_string take_line(Bytes *rest) {
    tallow_string line = {(const char *)rest->data, 0};
    while (line.size < rest->size && line.bytes[line.size] != '\n' &&
           line.bytes[line.size] != '\r') {
        line.size++;
    }
    Bytes ending = {rest->data + line.size, rest->size - line.size};
    size_t taken = bytes_start_with(ending, "\r\n") ? 2 : ending.size > 0;
    *rest = (Bytes){ending.data + taken, ending.size - taken};
    return line;
}

// Windows programs often start a text with a mark of its encoding.
static bool find_text(const File *file, Bytes *text) {
    static const char UTF8_MARK[] = "\xef\xbb\xbf";
    size_t mark = bytes_start_with(file->bytes, UTF8_MARK) ? strlen(UTF8_MARK) : 0;
    *text = (Bytes){file->bytes.data + mark, file->bytes.size - mark};
    return !(bytes_start_with(*text, "\xff\xfe") || bytes_start_with(*text, "\xfe\xff")) ||
           FAIL("%s is in UTF-16; save it as UTF-8", file->path);
}

bool strings_read(const File *file, const tallow_value_info *input, tallow_tensor **tensor) {
    Bytes text;
    if (!find_text(file, &text)) {
        return false;
    }
    int64_t count = 0;
    for (Bytes rest = text; rest.size > 0; take_line(&rest)) {
        count++;
    }
    if (input->rank == 0 && count != 1) {
        return FAIL("%s must have one line, as \"%s\" is one string", file->path, input->name);
    }
    int rank = input->rank < 0 ? 1 : input->rank;
    int64_t shape[TALLOW_MAX_RANK];
    bool placed = false;
    for (int axis = 0; axis < rank; axis++) {
        bool takes_lines = !placed && (axis == rank - 1 || input->shape[axis].value != 1);
        shape[axis] = takes_lines ? count : 1;
        placed |= takes_lines;
    }
    tallow_string *lines = allocate((size_t)count, sizeof *lines);
    Bytes rest = text;
    for (int64_t i = 0; i < count; i++) {
        lines[i] = take_line(&rest);
    }
    bool made = succeeded(tallow_tensor_create_strings(rank, shape, lines, tensor));
    free(lines);
    return made;
}

// ---- Writing ----

static bool write_element(Json *json, const char *key, tallow_tensor *tensor, int64_t index) {
    tallow_dtype dtype = tallow_tensor_dtype(tensor);
    if (dtype == TALLOW_STRING) {
        tallow_string string = {0};
        bool found = succeeded(tallow_tensor_string(tensor, index, &string));
        json_string(json, key, string);
        return found;
    }
    const void *data = NULL;
    if (!succeeded(tallow_tensor_read(tensor, &data))) {
        return false;
    }
    json_element(json, key, dtype, data, index);
    return true;
}

// Writes the axes from `axis` on, starting with the element `*next`.
static bool write_axes(Json *json, const char *key, tallow_tensor *tensor, int axis,
                       int64_t *next) {
    if (axis == tallow_tensor_rank(tensor)) {
        return write_element(json, key, tensor, (*next)++);
    }
    bool written = true;
    json_open(json, key, '[');
    for (int64_t i = 0; written && i < tallow_tensor_shape(tensor)[axis]; i++) {
        written = write_axes(json, NULL, tensor, axis + 1, next);
    }
    json_close(json, ']');
    return written;
}

// An empty tensor takes no memory, however large the axes before its empty one are.
static bool has_few_empty_lists(const tallow_tensor *tensor) {
    enum { MOST_EMPTY_LISTS = 1 << 20 };
    if (tallow_tensor_element_count(tensor) > 0) {
        return true;
    }
    int64_t lists = 1;
    for (const int64_t *size = tallow_tensor_shape(tensor); *size > 0; size++) {
        lists *= *size;
    }
    return lists <= MOST_EMPTY_LISTS ||
           FAIL("an empty tensor would be %" PRId64 " empty lists in JSON; the limit is %d", lists,
                MOST_EMPTY_LISTS);
}

static bool write_key(Json *json, tallow_tensor *keys, int64_t index) {
    tallow_dtype dtype = tallow_tensor_dtype(keys);
    if (dtype == TALLOW_STRING) {
        tallow_string key = {0};
        bool found = succeeded(tallow_tensor_string(keys, index, &key));
        json_key(json, key);
        return found;
    }
    const void *data = NULL;
    if (!succeeded(tallow_tensor_read(keys, &data))) {
        return false;
    }
    char *text = element_text(dtype, data, index);
    json_key(json, (tallow_string){text, strlen(text)});
    free(text);
    return true;
}

static bool write_map(Json *json, const char *key, const tallow_tensor *map) {
    tallow_tensor *keys = NULL;
    tallow_tensor *values = NULL;
    bool written = succeeded(tallow_tensor_item(map, 0, &keys)) &&
                   succeeded(tallow_tensor_item(map, 1, &values));
    json_open(json, key, '{');
    for (int64_t i = 0; written && i < tallow_tensor_element_count(keys); i++) {
        written = write_key(json, keys, i) && write_element(json, NULL, values, i);
    }
    json_close(json, '}');
    tallow_tensor_release(keys);
    tallow_tensor_release(values);
    return written;
}

static bool write_sequence(Json *json, const char *key, const tallow_tensor *sequence) {
    bool written = true;
    json_open(json, key, '[');
    for (size_t i = 0; written && i < tallow_tensor_item_count(sequence); i++) {
        tallow_tensor *item = NULL;
        written =
            succeeded(tallow_tensor_item(sequence, i, &item)) && value_write(json, NULL, item);
        tallow_tensor_release(item);
    }
    json_close(json, ']');
    return written;
}

bool value_write(Json *json, const char *key, tallow_tensor *value) {
    switch (tallow_tensor_kind(value)) {
    case TALLOW_KIND_TENSOR:
        return has_few_empty_lists(value) && write_axes(json, key, value, 0, &(int64_t){0});
    case TALLOW_KIND_MAP:
        return write_map(json, key, value);
    case TALLOW_KIND_SEQUENCE:
        return write_sequence(json, key, value);
    default:
        json_null(json, key);
        return true;
    }
}

bool value_as_json(tallow_tensor *value, JsonText *text) {
    Json json = {.one_line = true, .lossless = true};
    json_start_text(&json, text);
    bool written = value_write(&json, NULL, value);
    json_finish_text(&json);
    return written;
}
