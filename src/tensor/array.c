#include "tensor/array.h"

// Beyond any machine's memory, and far enough below 2^63 that sums of sizes cannot overflow.
#define MAX_BYTES ((int64_t)1 << 48)

Array array_dense(DType dtype, int rank, const int64_t *sizes, void *data) {
    Array array = {.data = data, .dtype = dtype, .rank = rank};
    int64_t stride = 1;
    for (int axis = rank - 1; axis >= 0; axis--) {
        array.sizes[axis] = sizes[axis];
        array.strides[axis] = stride;
        stride *= sizes[axis];
    }
    return array;
}

bool array_byte_size(DType dtype, int rank, const int64_t *sizes, size_t *bytes) {
    int64_t product = max_i64((int64_t)dtype_size(dtype), 1);
    bool empty = dtype_size(dtype) == 0;
    for (int axis = 0; axis < rank; axis++) {
        if (sizes[axis] < 0 || sizes[axis] > MAX_BYTES / product) {
            return false;
        }
        product *= max_i64(sizes[axis], 1);
        empty = empty || sizes[axis] == 0;
    }
    *bytes = empty ? 0 : (size_t)product;
    return true;
}

bool array_extent(const Array *array, Extent *extent) {
    *extent = (Extent){0, 1};
    bool fits = true;
    for (int axis = 0; axis < array->rank; axis++) {
        if (array->sizes[axis] <= 0) {
            *extent = (Extent){0};
            return array->sizes[axis] == 0;
        }
        int64_t *side = array->strides[axis] < 0 ? &extent->low : &extent->end;
        int64_t travel = 0;
        fits &= !__builtin_mul_overflow(array->sizes[axis] - 1, array->strides[axis], &travel) &&
                !__builtin_add_overflow(*side, travel, side);
    }
    return fits;
}

bool array_end_from(const Array *array, int64_t offset, int64_t *end) {
    Extent extent;
    return array_extent(array, &extent) && offset >= 0 && extent.low >= -offset &&
           !__builtin_add_overflow(offset, extent.end, end);
}

int64_t array_count(const Array *array) {
    return array_span(array, 0, array->rank);
}

int64_t array_span(const Array *array, int first, int end) {
    int64_t span = 1;
    for (int axis = first; axis < end; axis++) {
        span *= array->sizes[axis];
    }
    return span;
}

bool array_is_dense(const Array *array) {
    int64_t stride = 1;
    bool dense = true;
    for (int axis = array->rank - 1; axis >= 0; axis--) {
        dense = dense && (array->sizes[axis] == 1 || array->strides[axis] == stride);
        stride *= array->sizes[axis];
    }
    return dense || stride == 0;
}

Array array_select_axes(const Array *array, uint32_t axes) {
    Array selected = {.data = array->data, .dtype = array->dtype};
    for (int axis = 0; axis < array->rank; axis++) {
        if (axes >> axis & 1) {
            selected.sizes[selected.rank] = array->sizes[axis];
            selected.strides[selected.rank] = array->strides[axis];
            selected.rank++;
        }
    }
    return selected;
}

Array array_axes(const Array *array, int first, int end) {
    return array_select_axes(array, (1U << end) - (1U << first));
}

Array array_broadcast(const Array *array, const Array *like) {
    Array repeated = {.data = array->data, .dtype = array->dtype, .rank = like->rank};
    for (int axis = 0; axis < like->rank; axis++) {
        int own_axis = axis - (like->rank - array->rank);
        bool repeats = own_axis < 0 || array->sizes[own_axis] == 1;
        repeated.sizes[axis] = like->sizes[axis];
        repeated.strides[axis] = repeats ? 0 : array->strides[own_axis];
    }
    return repeated;
}

Array array_broadcast_matrices(const Array *array, const Array *like) {
    Array shape = *like;
    shape.sizes[shape.rank - 2] = array->sizes[array->rank - 2];
    shape.sizes[shape.rank - 1] = array->sizes[array->rank - 1];
    return array_broadcast(array, &shape);
}

static bool can_merge(const Array *arrays, int count, int outer, int inner) {
    for (int i = 0; i < count; i++) {
        if (arrays[i].strides[outer] != arrays[i].strides[inner] * arrays[i].sizes[inner]) {
            return false;
        }
    }
    return true;
}

static void make_vectors(Array *arrays, int count, int64_t size) {
    for (int i = 0; i < count; i++) {
        arrays[i].rank = 1;
        arrays[i].sizes[0] = size;
        arrays[i].strides[0] = 1;
    }
}

void array_coalesce(Array *arrays, int count) {
    int64_t element_count = array_count(&arrays[0]);
    if (element_count <= 1) {
        make_vectors(arrays, count, element_count);
        return;
    }
    int rank = 0;
    for (int axis = 0; axis < arrays[0].rank; axis++) {
        int64_t size = arrays[0].sizes[axis];
        if (size == 1) {
            continue;
        }
        if (rank > 0 && can_merge(arrays, count, rank - 1, axis)) {
            size *= arrays[0].sizes[rank - 1];
        } else {
            rank++;
        }
        for (int i = 0; i < count; i++) {
            arrays[i].sizes[rank - 1] = size;
            arrays[i].strides[rank - 1] = arrays[i].strides[axis];
        }
    }
    for (int i = 0; i < count; i++) {
        arrays[i].rank = rank;
    }
}

int64_t array_row_stride(const Array *array) {
    for (int axis = array->rank - 2; axis >= 0; axis--) {
        if (array->sizes[axis] != 1) {
            return array->strides[axis];
        }
    }
    return 0;
}

bool array_covers(const Array *array, size_t bytes) {
    int64_t covered = 1;
    for (int round = 0; round < array->rank; round++) {
        for (int axis = 0; axis < array->rank; axis++) {
            covered *= array->strides[axis] == covered ? array->sizes[axis] : 1;
        }
    }
    return (size_t)covered * dtype_size(array->dtype) == bytes;
}
