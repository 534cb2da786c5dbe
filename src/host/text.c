// Changing case, and writing and reading numbers. The C library does these in a fixed locale.
#include <errno.h>
#include <float.h>
#include <inttypes.h>
#include <limits.h>
#include <locale.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <wchar.h>
#include <wctype.h>

#include "base/lock.h"
#include "host/strings.h"

#define LOCALE_NAME "C.UTF-8"

enum {
    DECIMAL = 10,
    USUAL_DIGITS = 8,     // as ONNX Runtime writes
    NUMBER_CAPACITY = 32, // of the longest double
    MOST_CASE_GROWTH = 4, // a character has one to four bytes
};

static _Atomic(locale_t) fixed_locale; // kept for good

// A failure is not remembered, since it may only be a lack of memory.
static bool open_locale(Error *error) {
    static Lock lock = LOCK_INITIALIZER;
    forks_postpone();
    lock_acquire(&lock);
    if (!fixed_locale) {
        fixed_locale = newlocale(LC_ALL_MASK, LOCALE_NAME, (locale_t)0);
    }
    bool lacks_memory = errno == ENOMEM;
    lock_release(&lock);
    forks_permit();
    return fixed_locale ||
           (lacks_memory
                ? FAIL(error, TALLOW_ERROR_MEMORY, "out of memory")
                : FAIL(error, TALLOW_ERROR_UNSUPPORTED,
                       "this is not supported without the locale " LOCALE_NAME "; install it"));
}

// Converts one element. A resulting string goes into `room`, which starts empty.
typedef bool Conversion(const Call *call, int64_t index, String *room, Error *error);

// Nothing may unwind while the thread's locale is changed, so the room is set aside first.
static bool convert_all(const Call *call, Conversion *convert, Error *error) {
    if (!fixed_locale && !open_locale(error)) {
        return false;
    }
    const Array *x = call->inputs;
    bool done = call_allocate(call, 0, x->sizes, error);
    int64_t count = array_count(x);
    for (int64_t i = 0; done && i < count; i++) {
        bool makes_string = call->outputs[0].dtype == TALLOW_STRING;
        size_t size =
            x->dtype == TALLOW_STRING ? MOST_CASE_GROWTH * string_at(x, i)->size : NUMBER_CAPACITY;
        String room = {makes_string ? arena_allocate(call->heap, size + 1, 1) : "", 0};
        locale_t previous = uselocale(fixed_locale);
        done = convert(call, i, &room, error);
        uselocale(previous);
        if (makes_string) {
            string_set(call->outputs, i, arena_copy(call->heap, &room, sizeof room));
        }
    }
    return done;
}

// ---- Case ----

static bool change_case(const String *from, wint_t (*change)(wint_t), String *to, Error *error) {
    const wchar_t last_character = 0x10ffff;
    mbstate_t state = {0};
    for (size_t done = 0; done < from->size;) {
        wchar_t character = 0;
        size_t size = mbrtowc(&character, from->bytes + done, from->size - done, &state);
        if (size > from->size - done || character > last_character) {
            return FAIL(error, TALLOW_ERROR_INPUT, "a string is not UTF-8 at byte %zu", done);
        }
        done += size > 0 ? size : 1;
        char bytes[MB_LEN_MAX];
        size = wcrtomb(bytes, (wchar_t)change((wint_t)character), &state);
        memcpy((char *)to->bytes + to->size, bytes, size);
        to->size += size;
    }
    return true;
}

static bool to_lower(const Call *call, int64_t index, String *room, Error *error) {
    return change_case(string_at(call->inputs, index), towlower, room, error);
}

static bool to_upper(const Call *call, int64_t index, String *room, Error *error) {
    return change_case(string_at(call->inputs, index), towupper, room, error);
}

bool host_lower_strings(const Call *call, Error *error) {
    return convert_all(call, to_lower, error);
}

bool host_upper_strings(const Call *call, Error *error) {
    return convert_all(call, to_upper, error);
}

// ---- Numbers ----

static double read_float(DType dtype, const char *text, char **end) {
    return dtype == TALLOW_FLOAT32 ? strtof(text, end) : strtod(text, end);
}

// Writes more than the usual digits only if reading the number back needs them.
static int write_float(DType dtype, double value, char *text) {
    if (!isfinite(value)) {
        const char *infinity = value < 0 ? "-INF" : "INF";
        return snprintf(text, NUMBER_CAPACITY, "%s", isnan(value) ? "NaN" : infinity);
    }
    for (int digits = USUAL_DIGITS;; digits++) {
        int size = snprintf(text, NUMBER_CAPACITY, "%.*g", digits, value);
        if (digits == DBL_DECIMAL_DIG || read_float(dtype, text, NULL) == value) {
            return size;
        }
    }
}

static bool format_number(const Call *call, int64_t index, String *room, Error *error) {
    (void)error;
    const Array *x = call->inputs;
    char *text = (char *)room->bytes;
    if (dtype_is_float(x->dtype)) {
        room->size =
            (size_t)write_float(x->dtype, dtype_get_double(x->dtype, x->data, index), text);
    } else if (x->dtype == TALLOW_UINT64) {
        room->size =
            (size_t)snprintf(text, NUMBER_CAPACITY, "%" PRIu64, ((uint64_t *)x->data)[index]);
    } else {
        room->size =
            (size_t)snprintf(text, NUMBER_CAPACITY, "%" PRId64, ((int64_t *)x->data)[index]);
    }
    return true;
}

static bool ends_number(const String *string, const char *end) {
    return end != string->bytes && end + strspn(end, " \t\r\n") == string->bytes + string->size;
}

// An integer is read exactly if it is written as one, and else as a float that is then cast.
static bool parse_number(const Call *call, int64_t index, String *room, Error *error) {
    (void)room;
    const String *string = string_at(call->inputs, index);
    const Array *y = call->outputs;
    char *end = NULL;
    if (dtype_is_integer(y->dtype)) {
        errno = 0;
        ((uint64_t *)y->data)[index] = y->dtype == TALLOW_UINT64
                                           ? strtoull(string->bytes, &end, DECIMAL)
                                           : (uint64_t)strtoll(string->bytes, &end, DECIMAL);
        if (ends_number(string, end)) {
            return errno == 0 || FAIL(error, TALLOW_ERROR_INPUT, "\"%s\" does not fit in %s",
                                      string->bytes, dtype_name(y->dtype));
        }
    }
    dtype_set_double(y->dtype, y->data, index, read_float(y->dtype, string->bytes, &end));
    return ends_number(string, end) ||
           FAIL(error, TALLOW_ERROR_INPUT, "\"%s\" is not a number", string->bytes);
}

bool host_format_numbers(const Call *call, Error *error) {
    return convert_all(call, format_number, error);
}

bool host_parse_numbers(const Call *call, Error *error) {
    return convert_all(call, parse_number, error);
}
