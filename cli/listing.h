// The entries of a folder that may be inputs.
#pragma once

#include "common.h"

typedef struct Entry {
    char *name;
    bool is_folder;
} Entry;

typedef struct Listing {
    Entry *entries;
    size_t count;
    size_t other_files; // that were left out for their suffix
} Listing;

bool is_folder(const char *path);

// The length of a name without its suffix.
size_t stem_length(const char *name);

// Lists the folders, and the files with a suffix that the command reads; .txt counts only
// `with_text`. Hidden entries are left out. The order is that of the stems, with 2 before 10.
// Release `listing` even on failure.
bool listing_read(const char *folder, bool with_text, Listing *listing);
void listing_release(Listing *listing);

// Give the result to free().
char *path_join(const char *folder, const char *name);
