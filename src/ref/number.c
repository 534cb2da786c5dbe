#include "ref/number.h"

#include "base/allowance.h"
#include "ir/scalar_math.h"
#include "tensor/element.h"

static DType full_width(DType dtype) {
    if (dtype_is_float(dtype)) {
        return TALLOW_FLOAT64;
    }
    return dtype == TALLOW_UINT64 ? TALLOW_UINT64 : TALLOW_INT64;
}

static Scalar convert(DType from, Scalar value, DType to) {
    Scalar converted = {0};
    dtype_convert(from, &value, 1, to, &converted);
    return converted;
}

double real_read(const Array *array, int64_t offset) {
    if (array->dtype == TALLOW_FLOAT32) {
        return ((const float *)array->data)[offset];
    }
    return dtype_get_double(array->dtype, array->data, offset);
}

void real_write(const Array *array, int64_t offset, double value) {
    if (array->dtype == TALLOW_FLOAT32) {
        ((float *)array->data)[offset] = (float)value;
    } else {
        dtype_set_double(array->dtype, array->data, offset, value);
    }
}

// uint64 and int64 convert to each other without changing a bit, so one path serves both.

Scalar number_read(const Array *array, int64_t offset) {
    if (dtype_is_float(array->dtype)) {
        return (Scalar){.f64 = real_read(array, offset)};
    }
    return (Scalar){.i64 = dtype_get_int(array->dtype, array->data, offset)};
}

void number_write(const Array *array, int64_t offset, Scalar number) {
    if (dtype_is_float(array->dtype)) {
        real_write(array, offset, number.f64);
    } else {
        dtype_set_int(array->dtype, array->data, offset, number.i64);
    }
}

Scalar number_apply(ScalarOp op, DType dtype, Scalar a, Scalar b) {
    switch (full_width(dtype)) {
    case TALLOW_FLOAT64:
        return (Scalar){.f64 = scalar_f64(op, a.f64, b.f64)};
    case TALLOW_UINT64:
        return (Scalar){.u64 = scalar_u64(op, a.u64, b.u64)};
    default:
        return (Scalar){.i64 = scalar_i64(op, a.i64, b.i64)};
    }
}

Scalar number_of_int(DType dtype, int64_t value) {
    return dtype_is_float(dtype) ? (Scalar){.f64 = (double)value} : (Scalar){.i64 = value};
}

Scalar number_identity(ScalarOp op, DType dtype) {
    switch (op) {
    case SCALAR_MIN:
        return convert(dtype, dtype_highest(dtype), full_width(dtype));
    case SCALAR_MAX:
        return convert(dtype, dtype_lowest(dtype), full_width(dtype));
    default:
        return number_of_int(dtype, op == SCALAR_MUL ? 1 : 0);
    }
}

static uint64_t rank_at_full_width(DType full, Scalar number) {
    if (full == TALLOW_FLOAT64) {
        return order_of_f64(number.f64);
    }
    return full == TALLOW_UINT64 ? number.u64 : order_of_i64(number.i64);
}

uint64_t number_rank(DType dtype, Scalar number) {
    return rank_at_full_width(full_width(dtype), number);
}

void rank_reader_fill(RankReader *reader, int64_t first) {
    const Array *array = reader->line.array;
    int64_t count = min_i64(RANK_CHUNK, reader->size - first);
    DType full = full_width(array->dtype);
    Scalar loaded[RANK_CHUNK];
    Scalar numbers[RANK_CHUNK];
    dtype_load(array->dtype, array_at(array, line_offset(reader->line, first)), reader->line.stride,
               count, loaded);
    dtype_convert(array->dtype, loaded, count, full, numbers);
    for (int64_t i = 0; i < count; i++) {
        reader->ranks[i] = rank_at_full_width(full, numbers[i]);
    }
}

int64_t line_count(const Array *array, int axis) {
    return array_span(array, 0, axis) * array_span(array, axis + 1, array->rank);
}

Line line_along(const Array *array, int axis, int64_t index) {
    int64_t inner_count = array_span(array, axis + 1, array->rank);
    int64_t offset = array_offset(array, 0, axis, index / inner_count) +
                     array_offset(array, axis + 1, array->rank, index % inner_count);
    return (Line){array, offset, array->strides[axis]};
}

Scalar line_dot(Scalar sum, Line a, Line b, int64_t count) {
    if (dtype_is_float(a.array->dtype)) {
        for (int64_t i = 0; i < count && !element_is_abandoned(i); i++) {
            sum.f64 +=
                real_read(a.array, line_offset(a, i)) * real_read(b.array, line_offset(b, i));
        }
        return sum;
    }
    for (int64_t i = 0; i < count && !element_is_abandoned(i); i++) {
        sum.u64 += number_read(a.array, line_offset(a, i)).u64 *
                   number_read(b.array, line_offset(b, i)).u64;
    }
    return sum;
}
