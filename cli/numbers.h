// Numbers: in the command line's text, and as the elements of tensors.
#pragma once

#include <float.h>
#include <math.h>

#include "common.h"

// Each reads a whole list of at most `capacity` numbers. Returns how many, or -1 if `text` is
// anything else.
int parse_sizes(const char *text, int64_t *sizes, int capacity); // "1x3x8" or "1,3,8"
int parse_reals(const char *text, double *reals, int capacity);  // "0.5,1/255"

// Reads the digits at `*text` and moves past them. False if there are none, or too many.
bool scan_size(const char **text, int64_t *size);

bool dtype_is_float(tallow_dtype dtype);

// As tallow_element_get() and tallow_element_set(), but quick for the commonest type.
static inline double element_value(tallow_dtype dtype, const void *data, int64_t index) {
    return dtype == TALLOW_FLOAT32 ? ((const float *)data)[index]
                                   : tallow_element_get(dtype, data, index);
}

static inline bool element_store(tallow_dtype dtype, void *data, int64_t index, double value) {
    if (dtype == TALLOW_FLOAT32 && fabs(value) <= FLT_MAX) {
        ((float *)data)[index] = (float)value;
        return true;
    }
    return tallow_element_set(dtype, data, index, value);
}

// One element of a dense array as text, in which integers are exact. Give the result to free().
char *element_text(tallow_dtype dtype, const void *data, int64_t index);

// The same with as many digits as it takes to read a float back.
char *element_exact_text(tallow_dtype dtype, const void *data, int64_t index);

// Such as "12", "1.24 M" or, with the unit "B", "4.96 MB". Give the result to free().
char *amount_text(double amount, const char *unit);
