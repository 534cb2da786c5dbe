// A line on standard error that says what long work is doing. It appears only on a terminal, and
// only once the program has run for half a second.
#pragma once

#include <stddef.h>

// `stage` is a literal, such as "opening the model". A `total` of 0 shows no count. The line's
// clock keeps going while the caller works.
void progress_show(const char *stage, size_t done, size_t total);

// Erases the line, until it is shown again. Call it before printing.
void progress_hide(void);

// The same if standard output is a terminal, and else nothing. For printing between parts of work.
void progress_make_way(void);
