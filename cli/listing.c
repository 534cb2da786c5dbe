#include "listing.h"

#include <dirent.h>
#include <errno.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

static const char *const SUFFIXES[] = {".npy", ".pb", ".png", ".jpg", ".jpeg"};

bool is_folder(const char *path) {
    struct stat status;
    return stat(path, &status) == 0 && S_ISDIR(status.st_mode);
}

size_t stem_length(const char *name) {
    const char *dot = strrchr(name, '.');
    return dot ? (size_t)(dot - name) : strlen(name);
}

char *path_join(const char *folder, const char *name) {
    return text_format("%s%s%s", folder, folder[strlen(folder) - 1] == '/' ? "" : "/", name);
}

static bool is_readable_kind(const char *name, bool with_text) {
    const char *suffix = name + stem_length(name);
    bool readable = with_text && strcasecmp(suffix, ".txt") == 0;
    for (size_t i = 0; i < COUNT_OF(SUFFIXES); i++) {
        readable = readable || strcasecmp(suffix, SUFFIXES[i]) == 0;
    }
    return readable;
}

static int is_visible(const struct dirent *entry) {
    return entry->d_name[0] != '.';
}

// Folders that are paired must have one order, whatever their files' suffixes are.
static int compare_stems(const struct dirent **a, const struct dirent **b) {
    char first[NAME_MAX + 1];
    char second[NAME_MAX + 1];
    snprintf(first, sizeof first, "%.*s", (int)stem_length((*a)->d_name), (*a)->d_name);
    snprintf(second, sizeof second, "%.*s", (int)stem_length((*b)->d_name), (*b)->d_name);
    int order = strverscmp(first, second);
    return order ? order : strcmp((*a)->d_name, (*b)->d_name);
}

bool listing_read(const char *folder, bool with_text, Listing *listing) {
    *listing = (Listing){0};
    struct dirent **found = NULL;
    int count = scandir(folder, &found, is_visible, compare_stems);
    if (count < 0) {
        return FAIL("cannot read the folder %s: %s", folder, strerror(errno));
    }
    listing->entries = allocate((size_t)count, sizeof *listing->entries);
    for (int i = 0; i < count; i++) {
        const char *name = found[i]->d_name;
        char *path = path_join(folder, name);
        bool is_subfolder = is_folder(path);
        if (is_subfolder || is_readable_kind(name, with_text)) {
            listing->entries[listing->count++] = (Entry){text_format("%s", name), is_subfolder};
        } else {
            listing->other_files++;
        }
        free(path);
        free(found[i]);
    }
    free((void *)found);
    return true;
}

void listing_release(Listing *listing) {
    for (size_t i = 0; i < listing->count; i++) {
        free(listing->entries[i].name);
    }
    free(listing->entries);
    *listing = (Listing){0};
}
