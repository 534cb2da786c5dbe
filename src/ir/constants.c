// Questions about constants, and views of them.
#include <math.h>
#include <string.h>

#include "ir/internal.h"

// Looking at more would read a model's weights from disk, for what is almost never uniform.
enum { MAX_SCANNED_ELEMENTS = 4096 };

Value underlying_constant(Value x) {
    if (x->node && x->node->primitive == PRIMITIVE_VIEW) {
        x = x->node->inputs[0];
    }
    return x->node && x->node->primitive == PRIMITIVE_CONST ? x : NULL;
}

Blob *ir_constant_layout(Value x, Array *array, int64_t *offset) {
    Value constant = underlying_constant(x);
    if (!constant) {
        return NULL;
    }
    if (constant == x) {
        int64_t sizes[MAX_RANK];
        (void)shape_is_constant(&x->shape, sizes);
        *array = array_dense(x->dtype, x->shape.rank, sizes, NULL);
        *offset = 0;
        return x->node->attributes.blob;
    }
    Layout layout = view_layout(x->node);
    *array = (Array){.dtype = x->dtype};
    return layout_is_constant(&layout, array, offset) ? constant->node->attributes.blob : NULL;
}

bool ir_constant_array(Value x, Array *array) {
    int64_t offset = 0;
    Blob *blob = ir_constant_layout(x, array, &offset);
    if (blob) {
        array->data = (void *)blob_data(blob);
        array->data = array_at(array, offset);
    }
    return blob != NULL;
}

void drop_repeats(Array *array) {
    for (int axis = 0; axis < array->rank; axis++) {
        if (array->strides[axis] == 0) {
            array->sizes[axis] = min_i64(array->sizes[axis], 1);
        }
    }
}

// Copies the first element to `first`. The bytes may have any alignment.
static bool is_uniform(const Array *array, const char *bytes, Scalar *first) {
    int64_t width = (int64_t)dtype_size(array->dtype);
    memcpy(first, bytes, (size_t)width);
    for (int64_t i = array_count(array) - 1; i > 0; i--) {
        if (memcmp(bytes, bytes + element_offset(array, i) * width, (size_t)width) != 0) {
            return false;
        }
    }
    return true;
}

bool ir_constant_scalar(Value x, double *value) {
    const double largest_exact_integer = 0x1p53;
    Value constant = underlying_constant(x);
    if (!constant || x->dtype == TALLOW_STRING) {
        return false;
    }
    Array array;
    int64_t offset = 0;
    // Where the layout is symbolic, any element of the constant may be among x's.
    Blob *blob = ir_constant_layout(x, &array, &offset);
    blob = blob ? blob : ir_constant_layout(constant, &array, &offset);
    drop_repeats(&array);
    if (array_count(&array) == 0 || array_count(&array) > MAX_SCANNED_ELEMENTS) {
        return false;
    }
    Scalar first = {0};
    const char *bytes = blob_bytes(blob);
    if (!is_uniform(&array, bytes + offset * (int64_t)dtype_size(x->dtype), &first)) {
        return false;
    }
    *value = dtype_get_double(x->dtype, &first, 0);
    return dtype_is_float(x->dtype) ? !isnan(*value) : fabs(*value) < largest_exact_integer;
}
