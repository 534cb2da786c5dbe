// Launches products by weights that stay narrow. A few rows of a matrix product read them as they
// are. Otherwise they are widened into scratch memory, and the float32 kernel takes over.
#include <string.h>

#include "cuda/product.h"
#include "cuda/quantized_arguments.h"
#include "ir/layout.h"

typedef struct NarrowStep {
    NarrowOperand codes;
    Array widened; // has no address
    Kernel kernel; // has room in its state for that of the float32 kernel
    Step wide;
} NarrowStep;

// What the float32 kernel's bind() left.
typedef struct NarrowState {
    KernelFunction *run;
    size_t scratch_size;
    max_align_t wide[];
} NarrowState;

static bool is_matmul(const Node *node) {
    return node->primitive == PRIMITIVE_NARROW_MATMUL;
}

static bool is_recurrent(const Node *node) {
    return node->primitive == PRIMITIVE_RECURRENT;
}

static bool accepts(const Node *node, int index, const Operand *operand) {
    if (index == 1 || index >= NARROW_SCALES) {
        return true;
    }
    if (is_matmul(node)) {
        return layout_is_rows(&operand->layout);
    }
    return (is_recurrent(node) ? cuda_recurrent : cuda_product).accepts(node, index, operand);
}

// ---- Compiling ----

// In the order in which the float32 kernel reads them.
static Array widened_weights(const Node *node, const Array *codes) {
    if (!is_matmul(node)) {
        return array_dense(TALLOW_FLOAT32, codes->rank, codes->sizes, NULL);
    }
    const Shape *a = &node->inputs[0]->shape;
    int64_t depth = sym_estimate(a->sizes[a->rank - 1]);
    return (Array){NULL, TALLOW_FLOAT32, 2, {depth, codes->sizes[0]}, {1, depth}};
}

// Each column's codes lie together, and those of four bits two to a byte.
static NarrowOperand upload_codes(CudaDevice *cuda, Step *step, Array codes, int64_t offset) {
    const Node *node = step->node;
    if (is_recurrent(node)) {
        codes = (Array){NULL,
                        codes.dtype,
                        codes.rank,
                        {codes.sizes[0], codes.sizes[2], codes.sizes[1]},
                        {codes.strides[0], codes.strides[2], codes.strides[1]}};
    }
    int64_t length = array_span(&codes, is_recurrent(node) ? 2 : 1, codes.rank);
    bool pairs = dtype_bits(codes.dtype) == NIBBLE_BITS && length % 2 == 0;
    Blob *blob = step->inputs[1].blob;
    step->packed = 1U << 1;
    return (NarrowOperand){pairs ? cuda_upload_nibbles(cuda, blob, &codes, offset)
                                 : cuda_upload_view(cuda, blob, &codes, offset),
                           {pairs ? length / 2 : length, 1},
                           codes.dtype,
                           pairs || narrow_blocks(node)->is_paired};
}

// The step of the same node with float32 weights, which are not constant.
static Step wide_step(Arena *arena, const Step *step) {
    const Node *narrow = step->node;
    ValueInfo *weights = arena_copy(arena, narrow->inputs[1], sizeof *weights);
    Node *node = arena_copy(arena, narrow, sizeof *node);
    weights->dtype = TALLOW_FLOAT32;
    if (is_matmul(narrow)) {
        const Shape *a = &narrow->inputs[0]->shape;
        weights->shape = (Shape){2, {a->sizes[a->rank - 1], narrow->inputs[1]->shape.sizes[0]}};
        node->primitive = PRIMITIVE_MATMUL;
    }
    node->input_count = is_recurrent(narrow) ? (int)RECURRENT_END : (int)EPILOGUE_END;
    node->inputs = arena_copy(arena, narrow->inputs, EPILOGUE_END * sizeof(Value));
    node->inputs[1] = weights;
    Step wide = {.node = node, .outputs = step->outputs, .blobs = step->blobs};
    wide.inputs = arena_copy(arena, step->inputs, EPILOGUE_END * sizeof(Operand));
    wide.inputs[1].blob = NULL;
    return wide;
}

static void prepare(CudaDevice *cuda, Arena *arena, Step *step) {
    Array codes = {.dtype = step->node->inputs[1]->dtype};
    int64_t offset = 0;
    (void)layout_is_constant(&step->inputs[1].layout, &codes, &offset);
    NarrowStep *narrow = NEW(arena, NarrowStep);
    narrow->wide = wide_step(arena, step);
    cuda->device.select(&cuda->device, arena, &narrow->wide);
    narrow->codes = upload_codes(cuda, step, codes, offset);
    narrow->widened = widened_weights(step->node, &codes);
    narrow->kernel = *step->kernel;
    narrow->kernel.state_size = sizeof(NarrowState) + narrow->wide.kernel->state_size;
    step->kernel = &narrow->kernel;
    step->data = narrow;
}

// ---- Launching ----

static NarrowOperand parameter_operand(const Array *matrix, const Blocks *blocks) {
    return (NarrowOperand){matrix->data,
                           {matrix->strides[0], matrix->strides[1]},
                           matrix->dtype,
                           blocks->is_paired && matrix->dtype == TALLOW_UINT8};
}

static NarrowWeightsArguments describe_weights(const Launch *launch) {
    const Call *call = &launch->call;
    const Blocks *blocks = narrow_blocks(call->node);
    const NarrowStep *narrow = launch->step->data;
    const Array *widened = &narrow->widened;
    NarrowWeightsArguments w = {.codes = narrow->codes,
                                .scales = parameter_operand(&call->inputs[NARROW_SCALES], blocks),
                                .zeros = parameter_operand(&call->inputs[NARROW_ZEROS], blocks),
                                .zero = blocks->zero,
                                .block_size = blocks->size,
                                .columns = widened->sizes[0],
                                .depth = array_span(widened, 1, widened->rank),
                                .widened = launch->scratch,
                                .neighbours = 1};
    if (is_matmul(call->node)) {
        w.columns = widened->sizes[1];
        w.depth = widened->sizes[0];
    } else if (is_recurrent(call->node)) {
        w.neighbours = widened->sizes[2];
        w.columns *= w.neighbours;
        w.depth = widened->sizes[1];
    }
    return w;
}

static size_t widened_size(const NarrowStep *narrow) {
    return (size_t)round_up((int64_t)array_bytes(&narrow->widened), GPU_ALIGNMENT);
}

// `inputs` gets the launch's operands.
static Launch wide_launch(const Launch *launch, Array *inputs) {
    const NarrowStep *narrow = launch->step->data;
    NarrowState *state = launch->state;
    memcpy(inputs, launch->call.inputs, EPILOGUE_END * sizeof *inputs);
    inputs[1] = narrow->widened;
    inputs[1].data = launch->scratch;
    Launch wide = *launch;
    wide.step = &narrow->wide;
    wide.call.node = wide.step->node;
    wide.call.inputs = inputs;
    wide.state = state->wide;
    wide.run = wide.step->kernel->run;
    wide.scratch_size = state->scratch_size;
    wide.scratch = launch->scratch ? (char *)launch->scratch + widened_size(narrow) : NULL;
    return wide;
}

static bool run_gemv(const Launch *launch, Error *error) {
    Array inputs[EPILOGUE_END];
    Launch wide = wide_launch(launch, inputs);
    NarrowGemvArguments p = {.weights = describe_weights(launch),
                             .product = describe_product(&wide.call, &inputs[0], &inputs[1], QUAD)};
    p.block_steps = divisor_of(p.weights.block_size / BLOCK_SIZE_MULTIPLE);
    Grid grid =
        grid_for(launch, ceil_div(p.product.columns, NARROW_GEMV_COLUMNS) * WARP, BLOCK_THREADS);
    return launch_kernel(launch, FUNCTION_NARROW_GEMV, grid, &p, error);
}

static bool suits_gemv(const Call *call) {
    const Array *a = &call->inputs[0];
    int64_t depth = a->sizes[a->rank - 1];
    return is_matmul(call->node) && array_span(a, 0, a->rank - 1) <= NARROW_GEMV_ROWS &&
           depth % BLOCK_SIZE_MULTIPLE == 0 && depth <= LARGEST_INDEX;
}

static void bind(Launch *launch) {
    if (suits_gemv(&launch->call)) {
        launch->name = "narrow gemv";
        launch->run = run_gemv;
        return;
    }
    NarrowState *state = launch->state;
    state->scratch_size = 0;
    Array inputs[EPILOGUE_END];
    Launch wide = wide_launch(launch, inputs);
    wide.step->kernel->bind(&wide);
    state->run = wide.run;
    state->scratch_size = wide.scratch_size;
    launch->scratch_size = widened_size(launch->step->data) + wide.scratch_size;
}

static bool run(const Launch *launch, Error *error) {
    NarrowWeightsArguments w = describe_weights(launch);
    Array inputs[EPILOGUE_END];
    Launch wide = wide_launch(launch, inputs);
    Grid grid = grid_for(launch, w.columns * ceil_div(w.depth, BLOCK_SIZE_MULTIPLE), BLOCK_THREADS);
    return launch_kernel(launch, FUNCTION_WIDEN_WEIGHTS, grid, &w, error) &&
           ((const NarrowState *)launch->state)->run(&wide, error);
}

const CudaKernel cuda_narrow = {
    .module = MODULE_narrow,
    .accepts = accepts,
    .prepare = prepare,
    .kernel = {"widened product", 0, bind, run},
};
