// Conversions between element types, declared in dtype.h.
#include <limits.h>
#include <math.h>

#include "base/float_mode.h"
#include "tensor/dtype.h"
#include "tensor/element.h"

enum { NARROWING_CHUNK = 256 };

// What a number becomes: an arithmetic class, or one of these.
enum { TO_NARROW_FLOAT = ARITHMETIC_COUNT, TO_TRUTH };

#define CONVERT_EACH(To, conversion)         \
    for (int64_t i = 0; i < count; i++) {    \
        ((To *)to)[i] = conversion(from[i]); \
    }                                        \
    break

// Defines the conversions from one class, given how it becomes each class of integer.
#define DEFINE_CONVERSIONS(name, From, to_odd, to_i32, to_i64, to_u64)        \
    static void name(const From *from, int64_t count, int target, void *to) { \
        switch (target) {                                                     \
        case ARITHMETIC_F32:                                                  \
            CONVERT_EACH(float, (float));                                     \
        case ARITHMETIC_F64:                                                  \
            CONVERT_EACH(double, (double));                                   \
        case ARITHMETIC_I32:                                                  \
            CONVERT_EACH(int32_t, to_i32);                                    \
        case ARITHMETIC_I64:                                                  \
            CONVERT_EACH(int64_t, to_i64);                                    \
        case ARITHMETIC_U64:                                                  \
            CONVERT_EACH(uint64_t, to_u64);                                   \
        case TO_NARROW_FLOAT:                                                 \
            CONVERT_EACH(float, to_odd);                                      \
        default:                                                              \
            CONVERT_EACH(int32_t, (bool));                                    \
        }                                                                     \
    }

DEFINE_CONVERSIONS(convert_f32, float, odd_float_of_f64, saturate_i32, saturate_i64, saturate_u64)
DEFINE_CONVERSIONS(convert_f64, double, odd_float_of_f64, saturate_i32, saturate_i64, saturate_u64)
DEFINE_CONVERSIONS(convert_i32, int32_t, odd_float_of_i64, (int32_t), (int64_t), (uint64_t))
DEFINE_CONVERSIONS(convert_i64, int64_t, odd_float_of_i64, (int32_t), (int64_t), (uint64_t))
DEFINE_CONVERSIONS(convert_u64, uint64_t, odd_float_of_u64, (int32_t), (int64_t), (uint64_t))

static int conversion_target(Arithmetic from, DType to) {
    if (to == TALLOW_BOOL) {
        return TO_TRUTH;
    }
    if (dtype_is_float(to) && to != dtype_widened(to) && from != ARITHMETIC_F32) {
        return TO_NARROW_FLOAT;
    }
    return (int)dtype_arithmetic(to);
}

static void narrow(DType dtype, void *numbers, int64_t count) {
    Scalar stored[NARROWING_CHUNK];
    size_t size = dtype_size(dtype_widened(dtype));
    for (int64_t done = 0; done < count; done += NARROWING_CHUNK) {
        int64_t chunk = min_i64(NARROWING_CHUNK, count - done);
        void *part = (char *)numbers + (size_t)done * size;
        dtype_store(dtype, part, chunk, stored, 1);
        dtype_load(dtype, stored, 1, chunk, part);
    }
}

void dtype_convert(DType from_dtype, const void *from, int64_t count, DType to_dtype, void *to) {
    int target = conversion_target(dtype_arithmetic(from_dtype), to_dtype);
    switch (dtype_arithmetic(from_dtype)) {
    case ARITHMETIC_F32:
        convert_f32(from, count, target, to);
        break;
    case ARITHMETIC_F64:
        convert_f64(from, count, target, to);
        break;
    case ARITHMETIC_I32:
        convert_i32(from, count, target, to);
        break;
    case ARITHMETIC_I64:
        convert_i64(from, count, target, to);
        break;
    default:
        convert_u64(from, count, target, to);
        break;
    }
    if (target != TO_TRUTH && to_dtype != dtype_widened(to_dtype)) {
        narrow(to_dtype, to, count);
    }
}

static Scalar get(DType dtype, const void *data, int64_t index, DType wanted) {
    Scalar loaded = {0};
    Scalar converted = {0};
    dtype_load(dtype, (const char *)data + index * (int64_t)dtype_size(dtype), 1, 1, &loaded);
    dtype_convert(dtype, &loaded, 1, wanted, &converted);
    return converted;
}

static void set(DType dtype, void *data, int64_t index, DType given, Scalar value) {
    Scalar converted = {0};
    dtype_convert(given, &value, 1, dtype, &converted);
    dtype_store(dtype, &converted, 1, (char *)data + index * (int64_t)dtype_size(dtype), 1);
}

double dtype_get_double(DType dtype, const void *data, int64_t index) {
    return get(dtype, data, index, TALLOW_FLOAT64).f64;
}

int64_t dtype_get_int(DType dtype, const void *data, int64_t index) {
    return get(dtype, data, index, TALLOW_INT64).i64;
}

void dtype_set_double(DType dtype, void *data, int64_t index, double value) {
    set(dtype, data, index, TALLOW_FLOAT64, (Scalar){.f64 = value});
}

void dtype_set_int(DType dtype, void *data, int64_t index, int64_t value) {
    set(dtype, data, index, TALLOW_INT64, (Scalar){.i64 = value});
}

// A float's next lower code is its next smaller magnitude. The host is little-endian.
static double finite_bound(DType dtype, Scalar bound) {
    uint64_t code = 0;
    dtype_store(dtype, &bound, 1, &code, 1);
    code -= isinf(dtype_get_double(dtype, &code, 0)) ? 1 : 0;
    return dtype_get_double(dtype, &code, 0);
}

double dtype_least_finite(DType dtype) {
    return finite_bound(dtype, dtype_lowest(dtype));
}

double dtype_greatest_finite(DType dtype) {
    return finite_bound(dtype, dtype_highest(dtype));
}

double tallow_element_get(tallow_dtype dtype, const void *data, int64_t index) {
    if (!dtype_is_float(dtype) && !dtype_is_integer(dtype) && dtype != TALLOW_BOOL) {
        return NAN;
    }
    FloatMode callers_mode;
    float_mode_enter(&callers_mode);
    // The store keeps the compiler from moving the conversion out of the library's mode.
    volatile double value = dtype_get_double(dtype, data, index);
    float_mode_leave(&callers_mode);
    return value;
}

static bool set_nearest(DType dtype, void *data, int64_t index, double value) {
    if (dtype_is_float(dtype)) {
        dtype_set_double(dtype, data, index, value);
        double stored = dtype_get_double(dtype, data, index);
        // Only a type with nothing else to overflow to stops at its greatest number.
        bool saturates = dtype_bits(dtype) < CHAR_BIT;
        return saturates ? fabs(value) <= dtype_greatest_finite(dtype) : isfinite(stored);
    }
    if (!dtype_is_integer(dtype) && dtype != TALLOW_BOOL) {
        return false;
    }
    value = rint(value);
    const double least = dtype_least_finite(dtype);
    const double greatest = dtype_greatest_finite(dtype);
    dtype_set_double(dtype, data, index, isnan(value) ? 0 : fmin(fmax(value, least), greatest));
    return value >= least && value < greatest + 1;
}

int tallow_element_set(tallow_dtype dtype, void *data, int64_t index, double value) {
    FloatMode callers_mode;
    float_mode_enter(&callers_mode);
    volatile bool is_in_range = set_nearest(dtype, data, index, value);
    float_mode_leave(&callers_mode);
    return is_in_range;
}
