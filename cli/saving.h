// Writing files so that a reader sees the old one or the whole new one. Files are first staged
// under temporary names, and none takes its place until all are written. A signal removes them.
#pragma once

#include "file.h"

// Call once, first.
void saving_start(void);

// Makes the folder, and those above it, if they are missing.
bool saving_make_folder(const char *path);

// Writes `head` and then `body`, to become `path`. A link there will be replaced, not followed.
bool saving_stage(const char *path, Bytes head, Bytes body);

// Puts the staged files in their places if `complete`, and else removes them. Returns whether they
// are all in place.
bool saving_finish(bool complete);

// Writes one file whose path the user gave: a link is followed, and a pipe or a device is written
// to.
bool saving_write(const char *path, Bytes bytes);
