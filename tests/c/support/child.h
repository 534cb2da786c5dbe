// Tests in a process of their own.
#pragma once

#include <stdbool.h>

// Whether `body` returns true in a forked child, which is ended if it hangs.
bool holds_in_child(bool (*body)(const void *context), const void *context);
