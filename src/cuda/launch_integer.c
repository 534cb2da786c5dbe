// Launches matrix products and convolutions of bytes.
#include "cuda/launch_quantized.h"
#include "ir/layout.h"

enum {
    FEWEST_TILED_COLUMNS = 4, // of a group
    FEWEST_SPLIT_SLICES = 2,
    MOST_SPLITS = 16,
    ALIGNMENT = 256,
    FLOATS_PER_RANGE_THREAD = 4,
};

typedef struct IntegerChoice {
    bool is_tiled;
    int splits;
    size_t sums_offset; // in the scratch memory, after what dynamic quantization needs
} IntegerChoice;

static bool is_conv(const Node *node) {
    return node->primitive == PRIMITIVE_INTEGER_CONV;
}

static bool is_dynamic(const Call *call) {
    return call->inputs[0].dtype == TALLOW_FLOAT32;
}

static bool accepts(const Node *node, int index, const Operand *operand) {
    const Layout *layout = &operand->layout;
    int last = layout->shape.rank - 1;
    if (index == 1) {
        return !is_conv(node) || layout_can_merge(layout, 1, last);
    }
    if (index == 0 && is_conv(node)) {
        return layout_is_unit_stride(layout, last);
    }
    return last < 0 || layout_is_rows(layout);
}

// Kernels read weights with the depth innermost, or for a depthwise convolution with the channels.
static int innermost_axis(const Node *node) {
    int last = node->inputs[1]->shape.rank - 1;
    if (!is_conv(node)) {
        return last - 1;
    }
    return conv_is_depthwise(node) ? 0 : last;
}

static void prepare(CudaDevice *cuda, Arena *arena, Step *step) {
    (void)arena;
    step->data = upload_weights(cuda, step, innermost_axis(step->node));
}

// ---- Arguments ----

static size_t dynamic_header_size(void) {
    return (size_t)round_up(sizeof(DynamicScratch), ALIGNMENT);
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

static void describe_matmul(const Call *call, const Array *a, const Array *b, IntegerArguments *p) {
    const Array *y = &call->outputs[0];
    int batch_rank = matmul_shares_weights(call->node) ? 0 : y->rank - 2;
    Array a_batch = array_broadcast_matrices(a, y);
    Array b_batch = array_broadcast_matrices(b, y);
    p->a = array_axes(&a_batch, 0, batch_rank);
    p->b = array_axes(&b_batch, 0, batch_rank);
    p->rows = array_span(y, batch_rank, y->rank - 1);
    p->batch_rows = p->rows;
    p->columns = y->sizes[y->rank - 1];
    p->taps = 1;
    p->window = geometry_of_rows(p->rows, array_row_stride(a));
    p->depth = b->sizes[b->rank - 2];
    p->b_column_stride = b->strides[b->rank - 1];
    p->b_depth_stride = b->strides[b->rank - 2];
    p->b_has_chunks = p->depth % CHUNK_BYTES == 0;
}

static void describe_conv(const Call *call, const Array *x, const Array *w, IntegerArguments *p) {
    int last = w->rank - 1;
    int64_t groups = call->node->attributes.product.groups;
    Call of_bytes = *call;
    of_bytes.inputs = (Array *)x;
    p->window = call_geometry(&of_bytes, &call->node->attributes.product.window);
    p->rows = array_span(&call->outputs[0], 0, last);
    p->columns = w->sizes[0] / groups;
    p->batch_columns = p->columns;
    p->taps = array_span(w, 1, last);
    p->depth = w->sizes[last];
    p->a = (Array){x->data, x->dtype, 1, {groups}, {p->depth}};
    p->b = (Array){w->data, w->dtype, 1, {groups}, {p->columns * w->strides[0]}};
    p->b_column_stride = w->strides[0];
    p->b_tap_stride = p->taps > 1 ? array_row_stride(w) : 0;
    p->b_depth_stride = w->strides[last];
    p->b_has_chunks = p->taps * p->depth % CHUNK_BYTES == 0 && !conv_is_depthwise(call->node);
}

static IntegerArguments describe(const Launch *launch) {
    const Call *call = &launch->call;
    Array a = byte_input(launch);
    Array b = uploaded_weights(launch, innermost_axis(call->node), launch->step->data);
    IntegerArguments p = {.output_dtype = call->outputs[0].dtype,
                          .ending = ending_of(call),
                          .requantization = call->node->attributes.product.requantization,
                          .splits = 1};
    (is_conv(call->node) ? describe_conv : describe_matmul)(call, &a, &b, &p);
    p.batch = array_count(&p.a);
    p.divisors = window_divisors(&p.window);
    p.depth_divisor = divisor_of(p.depth);
    p.a_has_chunks = is_grouped(&a, CHUNK_BYTES) && p.depth % CHUNK_BYTES == 0;
    p.b_has_chunks = p.b_has_chunks && launch->step->data;
    return p;
}

// ---- Launching ----

static int64_t tile_count(const IntegerArguments *p) {
    return p->batch * ceil_div(p->rows, INTEGER_TILE) * ceil_div(p->columns, INTEGER_TILE);
}

static int64_t slice_count(const IntegerArguments *p) {
    return ceil_div(p->taps * p->depth, INTEGER_SLICE);
}

static bool suits_tiles(const IntegerArguments *p) {
    int64_t largest = max_i64(max_i64(p->rows, p->columns), max_i64(p->batch, p->taps * p->depth));
    return p->depth > 0 && (p->batch == 1 || p->columns >= FEWEST_TILED_COLUMNS) &&
           largest <= LARGEST_INDEX && window_fits_32_bits(&p->window);
}

static void bind(Launch *launch) {
    IntegerArguments p = describe(launch);
    IntegerChoice *choice = launch->state;
    *choice = (IntegerChoice){suits_tiles(&p), 1, 0};
    if (is_dynamic(&launch->call)) {
        choice->sums_offset = dynamic_header_size() +
                              (size_t)round_up(array_count(&launch->call.inputs[0]), ALIGNMENT);
    }
    launch->scratch_size = choice->sums_offset;
    if (!choice->is_tiled) {
        return;
    }
    launch->name = "integer tiles";
    int64_t idle = launch_gpu(launch)->multiprocessors / tile_count(&p);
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
    IntegerArguments p = describe(launch);
    if (is_dynamic(&launch->call)) {
        p.dynamic = &((const DynamicScratch *)launch->scratch)->quantizer;
        if (!quantize_input(launch, error)) {
            return false;
        }
    }
    Grid each_result = grid_for(launch, p.batch * p.rows * p.columns, BLOCK_THREADS);
    if (!choice->is_tiled) {
        return launch_kernel(launch, FUNCTION_INTEGER_ANY, each_result, &p, error);
    }
    p.split_slices = (int)ceil_div(slice_count(&p), choice->splits);
    p.splits = (int)ceil_div(slice_count(&p), p.split_slices);
    p.partial_sums =
        p.splits > 1 ? (int32_t *)((char *)launch->scratch + choice->sums_offset) : NULL;
    Grid tiles = {.blocks = tile_count(&p), .threads = INTEGER_THREADS, .layers = p.splits};
    return launch_kernel(launch, FUNCTION_INTEGER_TILE, tiles, &p, error) &&
           (p.splits == 1 ||
            launch_kernel(launch, FUNCTION_FINISH_INTEGER_SPLITS, each_result, &p, error));
}

const CudaKernel cuda_integer_product = {
    .module = MODULE_integer,
    .accepts = accepts,
    .prepare = prepare,
    .kernel = {"plain integer product", sizeof(IntegerChoice), bind, run},
};
