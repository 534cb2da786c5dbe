// Launches pools of bytes.
#include "cuda/launch.h"
#include "cuda/quantized_arguments.h"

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
    call_padding_after(call, window, arguments.padding_after);
    Grid grid = grid_for(launch, arguments.count * arguments.team, BLOCK_THREADS);
    return launch_kernel(launch, FUNCTION_BYTE_POOL, grid, &arguments, error);
}

const CudaKernel cuda_byte_pool = {.module = MODULE_integer,
                                   .kernel = {"byte pool", .run = run_byte_pool}};
