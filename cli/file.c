#include "file.h"

#include <errno.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>

bool bytes_start_with(Bytes bytes, const char *prefix) {
    return bytes.size >= strlen(prefix) && memcmp(bytes.data, prefix, strlen(prefix)) == 0;
}

uint32_t bytes_integer(Bytes bytes, size_t offset, size_t width, bool big_endian) {
    if (offset > bytes.size || width > bytes.size - offset) {
        return 0;
    }
    uint32_t value = 0;
    for (size_t i = 0; i < width; i++) {
        value = value << CHAR_BIT | bytes.data[offset + (big_endian ? i : width - 1 - i)];
    }
    return value;
}

// Mapping saves a copy, and costs more than it saves for a small file.
static bool try_to_map(FILE *stream, File *file) {
    enum { SMALLEST_MAPPED = 1 << 20 };
    struct stat status;
    if (fstat(fileno(stream), &status) != 0 || !S_ISREG(status.st_mode) ||
        status.st_size < SMALLEST_MAPPED) {
        return false;
    }
    size_t size = (size_t)status.st_size;
    void *data = mmap(NULL, size, PROT_READ, MAP_PRIVATE, fileno(stream), 0);
    file->is_mapped = data != MAP_FAILED;
    file->bytes = file->is_mapped ? (Bytes){data, size} : (Bytes){0};
    return file->is_mapped;
}

static bool read_to_end(FILE *stream, File *file) {
    uint8_t *data = NULL;
    size_t size = 0;
    size_t capacity = 0;
    while (size == capacity) {
        capacity = 2 * capacity + BUFSIZ;
        data = reallocate(data, capacity, 1);
        size += fread(data + size, 1, capacity - size, stream);
    }
    file->bytes = (Bytes){data, size};
    return !ferror(stream);
}

bool file_read(const char *path, File *file) {
    *file = (File){.path = path};
    bool is_stdin = strcmp(path, "-") == 0; // which may have been read in part
    FILE *stream = is_stdin ? stdin : fopen(path, "rb");
    bool is_mapped = stream && ftell(stream) == 0 && try_to_map(stream, file);
    bool complete = is_mapped || (stream && read_to_end(stream, file)) ||
                    FAIL("cannot read %s: %s", path, strerror(errno));
    if (stream && !is_stdin) {
        fclose(stream);
    }
    return complete;
}

void file_release(File *file) {
    if (file->is_mapped) {
        munmap((void *)file->bytes.data, file->bytes.size);
    } else {
        free((void *)file->bytes.data);
    }
}
