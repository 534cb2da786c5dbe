// Launches matrix products by weights that stay narrow. A few rows read them as they are. For more,
// they are widened into scratch memory, and the float32 product takes over.
#include <string.h>

#include "cuda/product.h"
#include "cuda/quantized_arguments.h"
#include "ir/layout.h"

enum { ALIGNMENT = 256 };

typedef struct NarrowStep {
    const void *codes; // NULL unless they are uploaded dense
    Kernel kernel;     // has room in its state for that of the float32 product
    Step wide;
} NarrowStep;

typedef struct NarrowState {
    KernelFunction *run; // of the float32 product
    max_align_t wide[];
} NarrowState;

static bool accepts(const Node *node, int index, const Operand *operand) {
    (void)node;
    return index == 1 || index >= NARROW_SCALES || layout_is_rows(&operand->layout);
}

// The step of the same product with float32 weights, which are not constant.
static Step wide_step(Arena *arena, const Step *step) {
    const Node *narrow = step->node;
    const Shape *a = &narrow->inputs[0]->shape;
    ValueInfo *weights = arena_copy(arena, narrow->inputs[1], sizeof *weights);
    weights->dtype = TALLOW_FLOAT32;
    weights->shape = (Shape){2, {a->sizes[a->rank - 1], narrow->inputs[1]->shape.sizes[0]}};
    Node *node = arena_copy(arena, narrow, sizeof *node);
    node->primitive = PRIMITIVE_MATMUL;
    node->input_count = EPILOGUE_END;
    node->inputs = arena_copy(arena, narrow->inputs, EPILOGUE_END * sizeof(Value));
    node->inputs[1] = weights;
    Step wide = {.node = node, .outputs = step->outputs, .blobs = step->blobs};
    wide.inputs = arena_copy(arena, step->inputs, EPILOGUE_END * sizeof(Operand));
    wide.inputs[1].blob = NULL;
    return wide;
}

static void prepare(CudaDevice *cuda, Arena *arena, Step *step) {
    NarrowStep *narrow = NEW(arena, NarrowStep);
    narrow->wide = wide_step(arena, step);
    cuda->device.select(&cuda->device, arena, &narrow->wide);
    narrow->codes = upload_weights(cuda, step);
    narrow->kernel = *step->kernel;
    narrow->kernel.state_size = sizeof(NarrowState) + narrow->wide.kernel->state_size;
    step->kernel = &narrow->kernel;
    step->data = narrow;
}

static NarrowOperand narrow_operand(const Array *matrix, const Blocks *blocks) {
    return (NarrowOperand){matrix->data,
                           {matrix->strides[0], matrix->strides[1]},
                           matrix->dtype,
                           blocks->is_paired && matrix->dtype == TALLOW_UINT8};
}

static Array widened_weights(const Launch *launch) {
    const Array *a = &launch->call.inputs[0];
    int64_t depth = a->sizes[a->rank - 1];
    return (Array){
        launch->scratch, TALLOW_FLOAT32, 2, {depth, launch->call.inputs[1].sizes[0]}, {1, depth}};
}

static NarrowArguments describe(const Launch *launch) {
    const Call *call = &launch->call;
    const Blocks *blocks = &call->node->attributes.product.blocks;
    const Array *a = &call->inputs[0];
    const NarrowStep *narrow = launch->step->data;
    Array codes = uploaded_weights(launch, narrow->codes);
    Array widened = widened_weights(launch);
    Call wide = *call;
    wide.node = narrow->wide.node;
    return (NarrowArguments){.codes = narrow_operand(&codes, blocks),
                             .scales = narrow_operand(&call->inputs[NARROW_SCALES], blocks),
                             .zeros = narrow_operand(&call->inputs[NARROW_ZEROS], blocks),
                             .zero = blocks->zero,
                             .block_size = blocks->size,
                             .block_steps = divisor_of(blocks->size / BLOCK_SIZE_MULTIPLE),
                             .product = describe_product(&wide, a, &widened, QUAD),
                             .widened = launch->scratch};
}

static size_t widened_size(const NarrowArguments *p) {
    return (size_t)round_up(p->product.columns * p->product.depth * (int64_t)sizeof(float),
                            ALIGNMENT);
}

// `inputs` gets the launch's operands.
static Launch wide_launch(const Launch *launch, const NarrowArguments *p, Array *inputs) {
    Launch wide = *launch;
    wide.step = &((const NarrowStep *)launch->step->data)->wide;
    memcpy(inputs, launch->call.inputs, EPILOGUE_END * sizeof *inputs);
    inputs[1] = widened_weights(launch);
    wide.call.node = wide.step->node;
    wide.call.inputs = inputs;
    wide.state = ((NarrowState *)launch->state)->wide;
    wide.run = wide.step->kernel->run;
    wide.scratch = launch->scratch ? (char *)launch->scratch + widened_size(p) : NULL;
    return wide;
}

static bool run_gemv(const Launch *launch, Error *error) {
    NarrowArguments p = describe(launch);
    Grid grid =
        grid_for(launch, ceil_div(p.product.columns, NARROW_GEMV_COLUMNS) * WARP, BLOCK_THREADS);
    return launch_kernel(launch, FUNCTION_NARROW_GEMV, grid, &p, error);
}

static bool suits_gemv(const Launch *launch, const NarrowArguments *p) {
    return p->product.rows <= NARROW_GEMV_ROWS && p->product.depth % BLOCK_SIZE_MULTIPLE == 0 &&
           p->product.depth <= LARGEST_INDEX && ((const NarrowStep *)launch->step->data)->codes;
}

static void bind(Launch *launch) {
    NarrowArguments p = describe(launch);
    if (suits_gemv(launch, &p)) {
        launch->name = "narrow gemv";
        launch->run = run_gemv;
        return;
    }
    Array inputs[EPILOGUE_END];
    Launch wide = wide_launch(launch, &p, inputs);
    wide.scratch_size = 0;
    wide.step->kernel->bind(&wide);
    ((NarrowState *)launch->state)->run = wide.run;
    launch->scratch_size = widened_size(&p) + wide.scratch_size;
}

static bool run(const Launch *launch, Error *error) {
    NarrowArguments p = describe(launch);
    Array inputs[EPILOGUE_END];
    Launch wide = wide_launch(launch, &p, inputs);
    Grid grid = grid_for(launch, p.product.columns * ceil_div(p.product.depth, BLOCK_SIZE_MULTIPLE),
                         BLOCK_THREADS);
    return launch_kernel(launch, FUNCTION_WIDEN_WEIGHTS, grid, &p, error) &&
           ((const NarrowState *)launch->state)->run(&wide, error);
}

const CudaKernel cuda_narrow_matmul = {
    .module = MODULE_narrow,
    .accepts = accepts,
    .prepare = prepare,
    .kernel = {"widened product", 0, bind, run},
};
