#include "places.h"

#include <search.h>
#include <stdlib.h>
#include <string.h>

typedef struct Place {
    const char *name;
    size_t place;
    bool ignores_case;
} Place;

static int compare_names(const void *a, const void *b) {
    const Place *first = a;
    const Place *second = b;
    return (first->ignores_case ? strcasecmp : strcmp)(first->name, second->name);
}

bool places_add(Places *places, const char *name, size_t place) {
    Place *entry = allocate(1, sizeof *entry);
    *entry = (Place){name, place, places->ignores_case};
    Place *const *found = require_memory(tsearch(entry, &places->tree, compare_names));
    bool is_new = *found == entry;
    if (!is_new) {
        free(entry);
    }
    return is_new;
}

int64_t places_find(const Places *places, const char *name) {
    Place wanted = {.name = name, .ignores_case = places->ignores_case};
    Place *const *found = tfind(&wanted, &places->tree, compare_names);
    return found ? (int64_t)(*found)->place : -1;
}

void places_release(Places *places) {
    tdestroy(places->tree, free);
    places->tree = NULL;
}
