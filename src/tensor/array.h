// Strided arrays with concrete sizes: what kernels read and write.
#pragma once

#include "tensor/dtype.h"

enum { MAX_RANK = TALLOW_MAX_RANK };

// Does not own its data. Strides count elements, and may be zero or negative.
typedef struct Array {
    void *data;
    DType dtype;
    int rank;
    int64_t sizes[MAX_RANK];
    int64_t strides[MAX_RANK];
} Array;

// A row-major array over `data`. The element count must not overflow; see array_byte_size().
Array array_dense(DType dtype, int rank, const int64_t *sizes, void *data);

// The bytes that a dense array needs. False if a size is negative or the product of the sizes that
// are not zero is beyond any machine's memory.
bool array_byte_size(DType dtype, int rank, const int64_t *sizes, size_t *bytes);

int64_t array_count(const Array *array);

// The product of the sizes of axes `first` up to, not including, `end`.
int64_t array_span(const Array *array, int first, int end);

bool array_is_dense(const Array *array);

// Of its elements, side by side.
static inline size_t array_bytes(const Array *array) {
    return (size_t)array_count(array) * dtype_size(array->dtype);
}

// How far from the array's first element its others lie, in elements: from `low` up to, not
// including, `end`. Both are 0 if it is empty.
typedef struct Extent {
    int64_t low;
    int64_t end;
} Extent;

// False if a size is negative, or the answer overflows.
bool array_extent(const Array *array, Extent *extent);

// Where the array ends in a buffer, in elements, if its first is at `offset`. False if it reaches
// before the buffer's start, or the answer overflows.
bool array_end_from(const Array *array, int64_t offset, int64_t *end);

// Whether the array reaches every element of the `bytes` from its first on.
bool array_covers(const Array *array, size_t bytes);

// The distance between rows, if all axes but the last can be walked with one stride; 0 for one row.
int64_t array_row_stride(const Array *array);

// The address `offset` elements on from the array's first.
static inline void *array_at(const Array *array, int64_t offset) {
    return (char *)array->data + offset * (int64_t)dtype_size(array->dtype);
}

// The offset of element `index` in the row-major order of axes `first` up to, not including, `end`.
static inline int64_t array_offset(const Array *array, int first, int end, int64_t index) {
    int64_t offset = 0;
    for (int axis = end - 1; axis > first; axis--) {
        offset += index % array->sizes[axis] * array->strides[axis];
        index /= array->sizes[axis];
    }
    return first < end ? offset + index * array->strides[first] : 0;
}

// The same over all axes.
static inline int64_t element_offset(const Array *array, int64_t index) {
    return array_offset(array, 0, array->rank, index);
}

// The array of only the axes whose bits are set, and of only those from `first` up to `end`.
Array array_select_axes(const Array *array, uint32_t axes);
Array array_axes(const Array *array, int first, int end);

// The array repeated, by NumPy's rules, to the shape of `like`, which it must broadcast to.
Array array_broadcast(const Array *array, const Array *like);

// The same for a stack of matrices: the last two axes keep their own sizes.
Array array_broadcast_matrices(const Array *array, const Array *like);

// Simplifies arrays of one shape together, keeping the order of their elements: drops axes of size
// 1 and merges neighbours that every array steps through evenly. Leaves at least one axis.
void array_coalesce(Array *arrays, int count);

// Copies between arrays of one shape and element width that do not overlap.
void array_copy(const Array *from, const Array *to);

// array_copy() in parts, for those who prepare a copy once or share it between threads. Arranging
// reorders and coalesces the axes of {from, to}, and leaves at least two. The last is the one along
// which `to` has its shortest stride; if `from` has a shorter one along another, that comes before.
void array_arrange_copy(Array pair[2]);

// A rectangle of elements to copy. Strides count elements, and are for rows and then columns.
typedef struct CopyPlane {
    size_t width; // of an element, in bytes
    int64_t rows;
    int64_t columns;
    int64_t from_strides[2];
    int64_t to_strides[2];
} CopyPlane;

// The last two axes of an arranged pair.
CopyPlane array_last_plane(const Array pair[2]);
void array_copy_plane(const CopyPlane *plane, const void *from, void *to);
