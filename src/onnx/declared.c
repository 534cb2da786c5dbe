#include "onnx/declared.h"

#include <inttypes.h>

static bool has_declared_shape(const OnnxValueInfo *input, const Array *array) {
    if (input->rank >= 0 && input->rank != array->rank) {
        return false;
    }
    for (int axis = 0; axis < input->rank; axis++) {
        int64_t size = input->dimensions[axis].value;
        if (size >= 0 && size != array->sizes[axis]) {
            return false;
        }
    }
    return true;
}

static bool fail_shape(const OnnxValueInfo *input, const Array *array, Error *error) {
    error_set(error, TALLOW_ERROR_INPUT, "input \"%s\" has the shape [", input->name);
    for (int axis = 0; axis < array->rank; axis++) {
        error_append(error, "%s%" PRId64, axis ? ", " : "", array->sizes[axis]);
    }
    error_append(error, "]; expected [");
    for (int axis = 0; axis < input->rank; axis++) {
        const OnnxDimension *dimension = &input->dimensions[axis];
        error_append(error, "%s", axis ? ", " : "");
        if (dimension->value >= 0) {
            error_append(error, "%" PRId64, dimension->value);
        } else {
            error_append(error, "%s", *dimension->name ? dimension->name : "?");
        }
    }
    error_append(error, "]");
    return false;
}

bool check_input_type(const OnnxValueInfo *input, DType expected, const Array *array,
                      Error *error) {
    return !expected || !array->dtype || expected == array->dtype ||
           FAIL(error, TALLOW_ERROR_INPUT, "input \"%s\" has the type %s; expected %s", input->name,
                tallow_dtype_name(array->dtype), tallow_dtype_name(expected));
}

bool check_input_array(const OnnxValueInfo *input, const Array *array, Error *error) {
    return check_input_type(input, input->dtype, array, error) &&
           (has_declared_shape(input, array) || fail_shape(input, array, error));
}
