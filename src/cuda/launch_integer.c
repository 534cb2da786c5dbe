// Launches matrix products and convolutions of bytes.
#include "cuda/product.h"
#include "cuda/quantized_arguments.h"
#include "ir/layout.h"

enum {
    FEWEST_TILED_COLUMNS = 4, // of a group
    FEWEST_SPLIT_SLICES = 2,
    MOST_SPLITS = 16,
    FLOATS_PER_RANGE_THREAD = 4,
};

typedef struct IntegerChoice {
    bool is_tiled;
    int splits;
    size_t sums_offset; // in the scratch memory, after what dynamic quantization needs
} IntegerChoice;

static bool is_dynamic(const Call *call) {
    return call->inputs[0].dtype == TALLOW_FLOAT32;
}

static bool accepts(const Node *node, int index, const Operand *operand) {
    const Layout *layout = &operand->layout;
    int last = layout->shape.rank - 1;
    if (index == 1) {
        return !is_convolution(node->primitive) || layout_can_merge(layout, 1, last);
    }
    if (index == 0 && is_convolution(node->primitive)) {
        return layout_is_unit_stride(layout, last);
    }
    return last < 0 || layout_is_rows(layout);
}

// ---- Arguments ----

static size_t dynamic_header_size(void) {
    return (size_t)round_up(sizeof(DynamicScratch), GPU_ALIGNMENT);
}

// The input as the product reads it: a float32 one has become dense bytes.
static Array byte_input(const Launch *launch) {
    const Array *a = &launch->call.inputs[0];
    if (!is_dynamic(&launch->call)) {
        return *a;
    }
    char *bytes = launch->scratch ? (char *)launch->scratch + dynamic_header_size() : NULL;
    return array_dense(TALLOW_UINT8, a->rank, a->sizes, bytes);
}

static IntegerArguments describe(const Launch *launch) {
    const Call *call = &launch->call;
    Array a = byte_input(launch);
    Array b = uploaded_weights(launch, launch->step->data);
    ProductArguments p = describe_product(call, &a, &b, CHUNK_BYTES);
    bool is_dense = launch->step->data && !is_depthwise(call->node);
    return (IntegerArguments){.product = p,
                              .depth_divisor = divisor_of(p.depth),
                              .b_has_chunks = is_dense && p.taps * p.depth % CHUNK_BYTES == 0,
                              .requantization = call->node->attributes.product.requantization,
                              .splits = 1};
}

// ---- Launching ----

static int64_t tile_count(const ProductArguments *p) {
    return p->batch * ceil_div(p->rows, INTEGER_TILE) * ceil_div(p->columns, INTEGER_TILE);
}

static int64_t slice_count(const ProductArguments *p) {
    return ceil_div(p->taps * p->depth, INTEGER_SLICE);
}

static bool suits_tiles(const ProductArguments *p) {
    return p->depth > 0 && (p->batch == 1 || p->columns >= FEWEST_TILED_COLUMNS) &&
           product_fits_32_bits(p);
}

static void bind(Launch *launch) {
    ProductArguments p = describe(launch).product;
    IntegerChoice *choice = launch->state;
    *choice = (IntegerChoice){suits_tiles(&p), 1, 0};
    if (is_dynamic(&launch->call)) {
        choice->sums_offset = dynamic_header_size() +
                              (size_t)round_up(array_count(&launch->call.inputs[0]), GPU_ALIGNMENT);
    }
    launch->scratch_size = choice->sums_offset;
    if (!choice->is_tiled) {
        return;
    }
    launch->name = "integer tiles";
    int64_t idle = launch_limits(launch)->multiprocessors / tile_count(&p);
    choice->splits =
        (int)max_i64(1, min_i64(min_i64(idle, MOST_SPLITS), slice_count(&p) / FEWEST_SPLIT_SLICES));
    if (choice->splits > 1) {
        launch->scratch_size +=
            (size_t)(choice->splits * p.batch * p.rows * p.columns) * sizeof(int32_t);
    }
}

static bool quantize_input(const Launch *launch, Error *error) {
    DynamicArguments arguments = {.input = launch->call.inputs[0],
                                  .count = array_count(&launch->call.inputs[0]),
                                  .scratch = launch->scratch,
                                  .bytes = byte_input(launch).data};
    array_coalesce(&arguments.input, 1);
    Grid some = grid_for(launch, arguments.count / FLOATS_PER_RANGE_THREAD + 1, BLOCK_THREADS);
    Grid range = some;
    range.blocks = min_i64(range.blocks, MOST_RANGE_BLOCKS);
    arguments.range_blocks = (int)range.blocks;
    return launch_kernel(launch, FUNCTION_FIND_RANGE, range, &arguments, error) &&
           launch_kernel(launch, FUNCTION_QUANTIZE_DYNAMICALLY, some, &arguments, error);
}

static bool run(const Launch *launch, Error *error) {
    const IntegerChoice *choice = launch->state;
    IntegerArguments arguments = describe(launch);
    const ProductArguments p = arguments.product;
    if (is_dynamic(&launch->call)) {
        arguments.dynamic = &((const DynamicScratch *)launch->scratch)->quantizer;
        if (!quantize_input(launch, error)) {
            return false;
        }
    }
    Grid each_result = grid_for(launch, p.batch * p.rows * p.columns, BLOCK_THREADS);
    if (!choice->is_tiled) {
        return launch_kernel(launch, FUNCTION_INTEGER_ANY, each_result, &arguments, error);
    }
    arguments.split_slices = (int)ceil_div(slice_count(&p), choice->splits);
    arguments.splits = (int)ceil_div(slice_count(&p), arguments.split_slices);
    arguments.partial_sums =
        arguments.splits > 1 ? (int32_t *)((char *)launch->scratch + choice->sums_offset) : NULL;
    Grid tiles = {.blocks = tile_count(&p), .threads = INTEGER_THREADS, .layers = arguments.splits};
    return launch_kernel(launch, FUNCTION_INTEGER_TILE, tiles, &arguments, error) &&
           (arguments.splits == 1 ||
            launch_kernel(launch, FUNCTION_FINISH_INTEGER_SPLITS, each_result, &arguments, error));
}

const CudaKernel cuda_integer_product = {
    .module = MODULE_integer,
    .accepts = accepts,
    .prepare = prepare_weights,
    .kernel = {"plain integer product", sizeof(IntegerChoice), bind, run},
};
