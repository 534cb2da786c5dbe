// Element types. Storage is separate from arithmetic: a type is a width, an arithmetic class, and
// one load and one store between the two.
#pragma once

#include "base/common.h"
#include "tallow.h"

typedef tallow_dtype DType;

// Narrower floats compute in F32; bool and narrower integers in I32; uint32 in I64.
typedef enum Arithmetic {
    ARITHMETIC_F32,
    ARITHMETIC_F64,
    ARITHMETIC_I32,
    ARITHMETIC_I64,
    ARITHMETIC_U64,
    ARITHMETIC_COUNT,
} Arithmetic;

// One number of any arithmetic class.
typedef union Scalar {
    uint64_t u64;
    int64_t i64;
    int32_t i32;
    double f64;
    float f32;
} Scalar;

// Whether an ONNX type number is one that Tallow has.
bool dtype_is_known(int64_t number);

// The short name used in messages, such as "f32".
const char *dtype_name(DType dtype);

// An element takes whole bytes in memory, and only its bits in a file.
size_t dtype_size(DType dtype);
int dtype_bits(DType dtype);

Arithmetic dtype_arithmetic(DType dtype);
bool dtype_is_float(DType dtype);
bool dtype_is_integer(DType dtype); // bool is not
bool dtype_is_signed(DType dtype);  // floats are

// Whether it is float16 or bfloat16.
ANY_DEVICE bool dtype_is_half(DType dtype) {
    return dtype == TALLOW_FLOAT16 || dtype == TALLOW_BFLOAT16;
}

// The type that stores a type's arithmetic class exactly: float32 for float16, int32 for int8.
DType dtype_widened(DType dtype);

// The least and greatest values, in the type's class: infinities where the type has them.
Scalar dtype_lowest(DType dtype);
Scalar dtype_highest(DType dtype);

// The least and greatest finite values. Those of 64-bit integers round.
double dtype_least_finite(DType dtype);
double dtype_greatest_finite(DType dtype);

// Reads `count` elements, `stride` elements apart, into a dense array of the type's class.
void dtype_load(DType dtype, const void *from, int64_t stride, int64_t count, void *to);

// The reverse. Floats round to nearest even and integers wrap.
void dtype_store(DType dtype, const void *from, int64_t count, void *to, int64_t stride);

// Converts `count` numbers of `from_dtype`'s class to `to_dtype`'s, exactly as storing them in that
// type and loading them again would. Floats become integers by truncation, saturating in the class
// with NaN as 0; anything but zero becomes true. `to` may equal `from` if the classes are equal.
void dtype_convert(DType from_dtype, const void *from, int64_t count, DType to_dtype, void *to);

// One element of a dense array, converted.
double dtype_get_double(DType dtype, const void *data, int64_t index);
int64_t dtype_get_int(DType dtype, const void *data, int64_t index);
void dtype_set_double(DType dtype, void *data, int64_t index, double value);
void dtype_set_int(DType dtype, void *data, int64_t index, int64_t value);
