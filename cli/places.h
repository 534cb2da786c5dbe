// Finds a name's place in a list. A model may have too many inputs to search through for each.
#pragma once

#include "common.h"

// All zeros is empty. The names must outlive it.
typedef struct Places {
    void *tree;
    bool ignores_case;
} Places;

// False if the name has a place already, which it then keeps.
bool places_add(Places *places, const char *name, size_t place);

// -1 if the name has none.
int64_t places_find(const Places *places, const char *name);

// Leaves it empty.
void places_release(Places *places);
