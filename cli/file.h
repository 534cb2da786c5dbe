// Reading whole files.
#pragma once

#include "common.h"

typedef struct Bytes {
    const uint8_t *data;
    size_t size;
} Bytes;

bool bytes_start_with(Bytes bytes, const char *prefix);

// The unsigned integer of `width` bytes at `offset`, or 0 if that is past the end.
uint32_t bytes_integer(Bytes bytes, size_t offset, size_t width, bool big_endian);

typedef struct File {
    const char *path;
    Bytes bytes;
    bool is_mapped;
} File;

// Reads a file, a pipe or "-" to its end. Release `file` even on failure.
bool file_read(const char *path, File *file);
void file_release(File *file);
