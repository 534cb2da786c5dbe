#include "support/ref_call.h"

#include <math.h>
#include <string.h>

#include "base/memory.h"
#include "support/testing.h"

enum { SPACING = 2, UNWRITTEN = 0x55, MOST_ARRAYS = 1024 };

static void *blocks[MOST_ARRAYS];
static int block_count;

Array blank_array(DType dtype, int rank, const int64_t *sizes) {
    Array array = array_dense(dtype, rank, sizes, NULL);
    size_t size = (size_t)array_count(&array) * SPACING * dtype_size(dtype) + 1;
    assert_true(block_count < MOST_ARRAYS);
    array.data = memset(memory_allocate(size), UNWRITTEN, size);
    blocks[block_count++] = array.data;
    for (int axis = 0; axis < rank; axis++) {
        array.strides[axis] *= SPACING;
    }
    return array;
}

Array array_of(DType dtype, int rank, const int64_t *sizes, int count, const double *values) {
    Array array = blank_array(dtype, rank, sizes);
    assert_int_equal(array_count(&array), count);
    for (int i = 0; i < count; i++) {
        dtype_set_double(dtype, array.data, array_offset(&array, 0, rank, i), values[i]);
    }
    return array;
}

int release_arrays(void **state) {
    (void)state;
    while (block_count > 0) {
        memory_free(blocks[--block_count]);
    }
    return 0;
}

const char *try_reference(Node node, const int64_t *params, Array *inputs, int input_count,
                          Array *outputs, int output_count) {
    static Error error;
    node.input_count = input_count;
    node.output_count = output_count;
    Call call = {.node = &node, .inputs = inputs, .outputs = outputs, .params = params};
    return ref_evaluate(&call, &error) ? NULL : error.message;
}

void run_reference(Node node, const int64_t *params, Array *inputs, int input_count, Array output) {
    const char *message = try_reference(node, params, inputs, input_count, &output, 1);
    if (message) {
        fail_msg("%s", message);
    }
}

void assert_elements(Array array, int count, const double *values) {
    const double tolerance = 3e-7;
    assert_int_equal(array_count(&array), count);
    for (int i = 0; i < count; i++) {
        double got =
            dtype_get_double(array.dtype, array.data, array_offset(&array, 0, array.rank, i));
        bool same = got == values[i] || (isnan(got) && isnan(values[i]));
        bool close = dtype_is_float(array.dtype) && fabs(got / values[i] - 1) <= tolerance;
        if (!same && !close) {
            fail_msg("element %d is %.9g, not %.9g", i, got, values[i]);
        }
    }
}
