// Launches matrix products and convolutions.

#include "cuda/product.h"
#include "cuda/tiling.h"
#include "ir/layout.h"

enum {
    // Shorter sums stay exact. Tiles would be mostly padding, and the angles of rotary positions
    // are such products.
    SHALLOWEST_TILED = 8,
    GEMV_ROWS = 4,
};

typedef struct Choice {
    Function function;
    Tiling tiling;
} Choice;

static bool accepts(const Node *node, int index, const Operand *operand) {
    const Layout *layout = &operand->layout;
    int last = layout->shape.rank - 1;
    if (index == 0) {
        bool merges = node->primitive == PRIMITIVE_MATMUL && matmul_shares_weights(node);
        return !merges || layout_can_merge(layout, 0, last);
    }
    if (index == 1) {
        return node->primitive == PRIMITIVE_MATMUL || layout_can_merge(layout, 1, last);
    }
    return layout_is_rows(layout);
}

static ProductArguments describe(const Launch *launch) {
    const Call *call = &launch->call;
    Array weights = uploaded_weights(launch, launch->step->data);
    ProductArguments p = describe_product(call, &call->inputs[0], &weights, QUAD);
    p.is_fast = launch->device->precision == PRECISION_FAST;

    return p;
}

static bool suits_gemv(const ProductArguments *p) {
    return p->is_pointwise && p->rows <= GEMV_ROWS && p->b_depth_stride == 1 &&
           p->batch * p->rows * p->columns <= LARGEST_INDEX;
}

static bool suits_tiles(const ProductArguments *p) {
    return p->taps * p->depth >= SHALLOWEST_TILED && (p->batch == 1 || p->columns >= QUAD);
}

static void bind(Launch *launch) {
    const Node *node = launch->call.node;
    ProductArguments p = describe(launch);
    Choice *choice = launch->state;
    Tiling *tiling = &choice->tiling;
    *choice = (Choice){.function = FUNCTION_PRODUCT};
    if (p.dtype != TALLOW_FLOAT32 || !product_fits_32_bits(&p)) {
        return;
    }
    if (is_depthwise(node)) {
        choice->function = FUNCTION_DEPTHWISE;
        launch->name = "depthwise conv";
    } else if (suits_gemv(&p)) {
        *choice =
            (Choice){FUNCTION_GEMV, {.across = divisor_of(p.columns), .down = divisor_of(p.rows)}};
        launch->name = "gemv";
    } else if (suits_tiles(&p) && tiling_choose(&p, launch_limits(launch),
                                                launch_device(launch)->forced_tile, tiling)) {
        choice->function = (Function)tiling->shape;
        launch->name = TILE_SHAPES[tiling->shape].names[tiling->has_patch];
        size_t results = (size_t)(p.batch * p.rows * round_up(p.columns, QUAD));
        launch->scratch_size =
            tiling_needs_second_pass(tiling) ? (size_t)tiling->splits * results * sizeof(float) : 0;
    }
}

// Threads read all their weights at once if there are few results, and else fill whole sectors.
static bool run_gemv(const Launch *launch, ProductArguments *p, Error *error) {
    enum { SMALLEST_TEAM = 8, THREADS_PER_MULTIPROCESSOR = 512 };
    int64_t results = p->batch * p->rows * p->columns;
    int64_t quads = ceil_div(p->depth, QUAD);
    int64_t to_fill =
        (int64_t)launch_limits(launch)->multiprocessors * THREADS_PER_MULTIPROCESSOR / results / 2;
    int64_t team = max_i64(ceil_div(quads, GEMV_QUADS),
                           min_i64(min_i64(quads, WARP), max_i64(to_fill, SMALLEST_TEAM)));
    p->team = (int)min_i64(power_of_two_above(team), BLOCK_THREADS);
    Grid grid = {.blocks = ceil_div(results * p->team, BLOCK_THREADS), .threads = BLOCK_THREADS};
    return launch_kernel(launch, FUNCTION_GEMV, grid, p, error);
}

static bool run_tiles(const Launch *launch, const ProductArguments *p, Error *error) {
    const Tiling *tiling = &p->tiling;
    Grid grid = {.blocks = p->batch * tiling->across.value * tiling->down.value,
                 .threads = TILE_SHAPES[tiling->shape].rows * THREADS_PER_TILE_ROW,
                 .shared_bytes = (size_t)tiling->shared_bytes,
                 .layers = tiling->splits,
                 .is_clustered = tiling->is_clustered};
    // Blocks that start early crowd onto the multiprocessors that fall idle first. If each could
    // have one to itself, it asks for so much memory that it must.
    const GpuLimits *limits = launch_limits(launch);
    if (limits->is_hopper && tiling_busiest_share(tiling, limits, grid.blocks) == 1) {
        grid.shared_bytes = (size_t)max_i64(tiling->shared_bytes, limits->shared_bytes / 2 + 1);
    }
    Grid each_quad =
        grid_for(launch, p->batch * p->rows * ceil_div(p->columns, QUAD), BLOCK_THREADS);
    return launch_kernel(launch, (Function)tiling->shape, grid, p, error) &&
           (!tiling_needs_second_pass(tiling) ||
            launch_kernel(launch, FUNCTION_ADD_SPLITS, each_quad, p, error));
}

static bool run(const Launch *launch, Error *error) {
    const Choice *choice = launch->state;
    ProductArguments p = describe(launch);
    p.tiling = choice->tiling;
    p.partial_sums = launch->scratch;
    switch (choice->function) {
    case FUNCTION_PRODUCT:
    case FUNCTION_DEPTHWISE: {
        int64_t count = p.rows * (choice->function == FUNCTION_PRODUCT ? p.batch * p.columns
                                                                       : ceil_div(p.batch, QUAD));
        return launch_kernel(launch, choice->function, grid_for(launch, count, BLOCK_THREADS), &p,
                             error);
    }
    case FUNCTION_GEMV:
        return run_gemv(launch, &p, error);
    default:
        return run_tiles(launch, &p, error);
    }
}

const CudaKernel cuda_product = {
    .module = MODULE_product,
    .accepts = accepts,
    .prepare = prepare_weights,
    .kernel = {"plain product", sizeof(Choice), bind, run},
};
