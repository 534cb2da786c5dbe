#include "describe.h"

#include <inttypes.h>

tallow_value_info tensor_info(const char *name, const tallow_tensor *tensor, tallow_size *shape) {
    tallow_value_info value = {.name = name, .kind = tallow_tensor_kind(tensor), .rank = -1};
    if (value.kind == TALLOW_KIND_TENSOR) {
        value.dtype = tallow_tensor_dtype(tensor);
        value.rank = tallow_tensor_rank(tensor);
        value.shape = shape;
    }
    for (int axis = 0; axis < value.rank; axis++) {
        shape[axis] = (tallow_size){.value = tallow_tensor_shape(tensor)[axis], .expression = ""};
    }
    return value;
}

char *describe_value(const tallow_value_info *value) {
    const char *dtype = value->dtype == TALLOW_UNDEFINED ? "?" : tallow_dtype_name(value->dtype);
    bool is_sequence = value->kind == TALLOW_KIND_SEQUENCE;
    char *text =
        text_format("%s%s", value->optional ? "optional " : "", is_sequence ? "sequence of " : "");
    if (value->key != TALLOW_UNDEFINED) {
        text_append(&text, "map%s from %s to %s", is_sequence ? "s" : "",
                    tallow_dtype_name(value->key), dtype);
        return text;
    }
    text_append(&text, "%s[%s", dtype, value->rank < 0 ? "..." : "");
    for (int axis = 0; axis < value->rank; axis++) {
        const tallow_size *size = &value->shape[axis];
        const char *separator = axis > 0 ? ", " : "";
        if (size->value >= 0) {
            text_append(&text, "%s%" PRId64, separator, size->value);
        } else {
            text_append(&text, "%s%s", separator, size->expression[0] ? size->expression : "?");
        }
    }
    text_append(&text, "]");
    return text;
}

char *describe_tensor(const tallow_tensor *tensor) {
    tallow_kind kind = tallow_tensor_kind(tensor);
    if (kind == TALLOW_KIND_SEQUENCE) {
        return text_format("sequence of %zu", tallow_tensor_item_count(tensor));
    }
    if (kind != TALLOW_KIND_TENSOR) {
        return text_format("%s", kind == TALLOW_KIND_MAP ? "map" : "absent");
    }
    tallow_size shape[TALLOW_MAX_RANK];
    tallow_value_info value = tensor_info("", tensor, shape);
    return describe_value(&value);
}
