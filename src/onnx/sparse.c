// Reads a sparse tensor, and makes it dense.
#include <string.h>

#include "onnx/fields.h"
#include "onnx/tensor.h"

// A few bytes of a sparse tensor can ask for any amount of memory.
#define LARGEST_DENSIFIED ((size_t)1 << 31)

// The row-major place that a row of coordinates names in an array of these sizes, or -1.
static int64_t sparse_place(const OnnxTensor *indices, int64_t row, const Array *space) {
    const void *coordinates = blob_data(indices->blob);
    int64_t place = 0;
    for (int axis = 0; axis < space->rank; axis++) {
        int64_t coordinate = dtype_get_int(indices->dtype, coordinates, row * space->rank + axis);
        if (coordinate < 0 || coordinate >= space->sizes[axis]) {
            return -1;
        }
        place += coordinate * space->strides[axis];
    }
    return place;
}

static bool indices_suit(const OnnxTensor *indices, const OnnxTensor *values, int rank) {
    if (!indices->blob || !dtype_is_integer(indices->dtype) || values->rank != 1) {
        return false;
    }
    bool has_rows = indices->rank == 1 || (indices->rank == 2 && indices->sizes[1] == rank);
    return has_rows && indices->sizes[0] == values->sizes[0];
}

static void densify(Reader *reader, OnnxTensor *tensor, const OnnxTensor *values,
                    const OnnxTensor *indices, size_t size) {
    size_t width = dtype_size(tensor->dtype);
    int64_t count = (int64_t)(blob_size(values->blob) / width);
    if (count > 0 && !indices_suit(indices, values, tensor->rank)) {
        fail_tensor(reader, tensor, "is sparse, and its indices do not match its values");
        return;
    }
    char *bytes = NEW_ARRAY(&reader->model->scratch, char, size);
    int64_t flat_size = (int64_t)(size / width);
    Array space = indices->rank == 1
                      ? array_dense(tensor->dtype, 1, &flat_size, bytes)
                      : array_dense(tensor->dtype, tensor->rank, tensor->sizes, bytes);
    const char *elements = blob_bytes(values->blob);
    for (int64_t i = 0; i < count; i++) {
        int64_t place = sparse_place(indices, i, &space);
        if (place < 0) {
            fail_tensor(reader, tensor, "is sparse, and has an index out of range");
            return;
        }
        memcpy(array_at(&space, place), elements + (size_t)i * width, width);
    }
    tensor->blob = copy_to_blob(reader, bytes, size);
    arena_release(&reader->model->scratch);
}

OnnxTensor read_onnx_sparse_tensor(Reader *reader, Span message) {
    Wire *wire = &reader->wire;
    OnnxTensor values = {.name = "", .unsupported = "a sparse tensor with no values"};
    OnnxTensor indices = {0};
    TensorSizes sizes = {0};
    for (Field field; wire_next_field(wire, &message, &field);) {
        if (field.number == SPARSE_VALUES) {
            values = read_onnx_tensor(reader, wire_bytes(wire, field));
        } else if (field.number == SPARSE_INDICES) {
            indices = read_onnx_tensor(reader, wire_bytes(wire, field));
        } else if (field.number == SPARSE_SIZES) {
            read_tensor_sizes(reader, field, &sizes);
        }
    }
    OnnxTensor tensor = {.name = values.name, .unsupported = values.unsupported};
    size_t size = 0;
    if (values.unsupported || !describe_tensor(reader, &tensor, values.dtype, sizes, &size)) {
        return tensor;
    }
    if (size > LARGEST_DENSIFIED) {
        tensor.unsupported = "a sparse tensor of more than 2 GiB when dense";
    } else {
        densify(reader, &tensor, &values, &indices, size);
    }
    return tensor;
}
