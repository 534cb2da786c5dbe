#include "numbers.h"

#include <ctype.h>
#include <errno.h>
#include <float.h>
#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

enum { DECIMAL = 10 };

bool scan_size(const char **text, int64_t *size) {
    if (!isdigit((unsigned char)**text)) {
        return false;
    }
    char *end = NULL;
    errno = 0;
    *size = strtoll(*text, &end, DECIMAL);
    *text = end;
    return errno == 0;
}

int parse_sizes(const char *text, int64_t *sizes, int capacity) {
    int count = 0;
    while (*text) {
        if (count > 0 && !strchr("x,", *text++)) {
            return -1;
        }
        if (count == capacity || !scan_size(&text, &sizes[count++])) {
            return -1;
        }
    }
    return count;
}

static bool scan_fraction(const char **text, double *real) {
    char *end = NULL;
    *real = strtod(*text, &end);
    if (end == *text) {
        return false;
    }
    if (*end == '/') {
        *real /= strtod(end + 1, &end); // no number reads as 0, which the next check refuses
    }
    *text = end;
    return isfinite(*real);
}

int parse_reals(const char *text, double *reals, int capacity) {
    int count = 0;
    while (*text) {
        if (count > 0 && *text++ != ',') {
            return -1;
        }
        if (count == capacity || !scan_fraction(&text, &reals[count++])) {
            return -1;
        }
    }
    return count;
}

// ---- Elements ----

bool dtype_is_float(tallow_dtype dtype) {
    return strstr(tallow_dtype_name(dtype), "float") != NULL;
}

char *element_text(tallow_dtype dtype, const void *data, int64_t index) {
    if (dtype == TALLOW_INT64) {
        return text_format("%" PRId64, ((const int64_t *)data)[index]);
    }
    if (dtype == TALLOW_UINT64) {
        return text_format("%" PRIu64, ((const uint64_t *)data)[index]);
    }
    double value = tallow_element_get(dtype, data, index);
    return dtype_is_float(dtype) ? text_format("%g", value) : text_format("%.0f", value);
}

char *element_exact_text(tallow_dtype dtype, const void *data, int64_t index) {
    if (!dtype_is_float(dtype)) {
        return element_text(dtype, data, index);
    }
    double value = tallow_element_get(dtype, data, index);
    bool is_double = dtype == TALLOW_FLOAT64;
    for (int digits = is_double ? DBL_DIG : FLT_DIG;; digits++) {
        char *text = text_format("%.*g", digits, value);
        double read = strtod(text, NULL);
        if ((is_double ? read : (float)read) == value || digits == DBL_DECIMAL_DIG) {
            return text;
        }
        free(text);
    }
}

char *amount_text(double amount, const char *unit) {
    static const char *const PREFIXES[] = {"", "k", "M", "G", "T", "P"};
    enum { STEP = 1000 };
    size_t prefix = 0;
    while (round(amount) >= STEP && prefix + 1 < COUNT_OF(PREFIXES)) {
        amount /= STEP;
        prefix++;
    }
    return text_format("%.3g%s%s%s", amount, prefix > 0 || unit[0] ? " " : "", PREFIXES[prefix],
                       unit);
}
