// Launches pooling and resampling.
#include "cuda/launch.h"

// pool_f32 visits the taps in the padding too, of which a model could ask for any number.
enum { MOST_FAST_TAPS = 1024 };

static bool suits_pool_f32(const PoolArguments *arguments) {
    const Array *y = &arguments->y;
    double taps = 1;
    int64_t largest = max_i64(array_span(y, 0, y->rank - 1), y->sizes[y->rank - 1]);
    for (int axis = 0; axis < IMAGE_AXES; axis++) {
        taps *= (double)arguments->window.kernel[axis];
        largest = max_i64(largest, arguments->padding_after[axis]);
    }
    return y->dtype == TALLOW_FLOAT32 && !arguments->places.data && taps <= MOST_FAST_TAPS &&
           largest <= LARGEST_INDEX && window_fits_32_bits(&arguments->window);
}

static bool launch_pool_f32(const Launch *launch, PoolArguments *arguments, Error *error) {
    const Array *y = &launch->call.outputs[0];
    int last = y->rank - 1;
    Array pixels = array_axes(y, 0, last);
    array_coalesce(&pixels, 1);
    arguments->count = array_count(&pixels) * ceil_div(y->sizes[last], QUAD);
    arguments->y = pixels;
    arguments->y.strides[arguments->y.rank++] = y->strides[last];
    arguments->divisors = window_divisors(&arguments->window);
    arguments->x_is_quad = is_grouped(&arguments->x, QUAD) && y->sizes[last] % QUAD == 0;
    arguments->y_is_quad = is_grouped(y, QUAD);
    return launch_kernel(launch, FUNCTION_POOL_F32,
                         grid_for(launch, arguments->count, BLOCK_THREADS), arguments, error);
}

static bool run_pool(const Launch *launch, Error *error) {
    const Call *call = &launch->call;
    const Window *window = &call->node->attributes.pool.window;
    PoolArguments arguments = {.window = call_geometry(call, window),
                               .x = call->inputs[0],
                               .y = call->outputs[0],
                               .count = array_count(&call->outputs[0]),
                               .kind = call->node->attributes.pool.kind};
    call_padding_after(call, window, arguments.padding_after);
    if (call->node->output_count > 1) {
        arguments.places = call->outputs[1];
    }
    if (suits_pool_f32(&arguments)) {
        return launch_pool_f32(launch, &arguments, error);
    }
    return launch_kernel(launch, FUNCTION_POOL, grid_for(launch, arguments.count, BLOCK_THREADS),
                         &arguments, error);
}

const CudaKernel cuda_pool = {.module = MODULE_windows, .kernel = {"pool", .run = run_pool}};

static bool run_resample(const Launch *launch, Error *error) {
    const Call *call = &launch->call;
    ResampleArguments arguments = {.x = call->inputs[0],
                                   .y = call->outputs[0],
                                   .places = call->inputs[1],
                                   .weights = call->inputs[2],
                                   .count = array_count(&call->outputs[0]),
                                   .axis = call->node->attributes.axis};
    return launch_kernel(launch, FUNCTION_RESAMPLE,
                         grid_for(launch, arguments.count, BLOCK_THREADS), &arguments, error);
}

const CudaKernel cuda_resample = {.module = MODULE_windows,
                                  .kernel = {"resample", .run = run_resample}};
