// Stands between the library and the system, by the linker's --wrap: counts what the library holds,
// and makes its requests fail.
#pragma once

#include "base/common.h"

// Declares real_NAME, and starts to define what the library gets in its place.
#define WRAP(Result, name, ...)                                  \
    Result real_##name(__VA_ARGS__) __asm__("__real_" #name);    \
    Result wrapped_##name(__VA_ARGS__) __asm__("__wrap_" #name); \
    Result wrapped_##name(__VA_ARGS__)

typedef enum Resource {
    RESOURCE_OWN_MEMORY = 1,   // the library's blocks and mappings
    RESOURCE_OTHER_MEMORY = 2, // what other libraries allocate for it; not under a sanitizer
    RESOURCE_THREAD = 4,
} Resource;

// Makes that request from now for any of the resources fail, counting from 1; with `lasts`, all
// later ones too.
void system_refuse(unsigned resources, int64_t countdown, bool lasts);

// Ends that, and returns how many requests there have been.
int64_t system_stop_refusing(void);

typedef struct Holdings {
    int64_t blocks;
    int64_t bytes; // of the blocks
    int64_t mappings;
    int first_free_descriptor;
} Holdings;

// The process's spare blocks are freed first.
Holdings system_holdings(void);

// While this is on, a second passes between any two looks at the coarse clock, so a thread's cancel
// check is asked at every chance.
void system_hurry(bool is_on);
