// What the launches of integer and narrow products share, and that of a pool of bytes.
#include "cuda/launch_quantized.h"

#include "ir/layout.h"

Ending ending_of(const Call *call) {
    Ending ending = {.epilogue = call->node->attributes.product.epilogue};
    for (int i = 0; i < call->node->input_count; i++) {
        const Array *operand = i == 0 ? &call->outputs[0] : &call->inputs[i];
        ending.operands[i] = (RowOperand){operand->data, array_row_stride(operand)};
    }
    return ending;
}

// Doing this twice gives back the original order.
static Array with_innermost(const Array *array, int inner) {
    Array order = *array;
    int last = array->rank - 1;
    order.sizes[last] = array->sizes[inner];
    order.strides[last] = array->strides[inner];
    order.sizes[inner] = array->sizes[last];
    order.strides[inner] = array->strides[last];
    return order;
}

const void *upload_weights(CudaDevice *cuda, Step *step, int inner) {
    const Operand *operand = &step->inputs[1];
    Array weights = {.dtype = step->node->inputs[1]->dtype};
    int64_t offset = 0;
    if (!operand->blob || !layout_is_constant(&operand->layout, &weights, &offset) ||
        array_bytes(&weights) > blob_size(operand->blob)) {
        return NULL;
    }
    weights = with_innermost(&weights, inner);
    step->packed = 1U << 1;
    return cuda_upload_view(cuda, operand->blob, &weights, offset);
}

Array uploaded_weights(const Launch *launch, int inner, const void *uploaded) {
    const Array *given = &launch->call.inputs[1];
    if (!uploaded) {
        return *given;
    }
    Array stored = with_innermost(given, inner);
    stored = array_dense(stored.dtype, stored.rank, stored.sizes, (void *)uploaded);
    return with_innermost(&stored, inner);
}

static bool run_byte_pool(const Launch *launch, Error *error) {
    enum { WIDE_WINDOW = 7 }; // from this width on, a warp shares each window
    const Call *call = &launch->call;
    const Attributes *attributes = &call->node->attributes;
    const Window *window = &attributes->pool.window;
    BytePoolArguments arguments = {.window = call_geometry(call, window),
                                   .x = call->inputs[0],
                                   .y = call->outputs[0],
                                   .count = array_count(&call->outputs[0]),
                                   .kind = attributes->pool.kind,
                                   .from = attributes->pool.from,
                                   .to = attributes->pool.to};
    arguments.team = arguments.window.kernel[AXIS_X] >= WIDE_WINDOW ? WARP : 1;
    for (int i = 0; i < window->rank; i++) {
        arguments.padding_after[IMAGE_AXES - window->rank + i] = call->params[window->rank + i];
    }
    Grid grid = grid_for(launch, arguments.count * arguments.team, BLOCK_THREADS);
    return launch_kernel(launch, FUNCTION_BYTE_POOL, grid, &arguments, error);
}

const CudaKernel cuda_byte_pool = {.module = MODULE_integer,
                                   .kernel = {"byte pool", .run = run_byte_pool}};
