// Chooses a Winograd convolution's tile size and blocking.
#include "cpu/winograd.h"

enum {
    WINDOW = 3,
    FEWEST_CHANNELS = 8,
    CACHE_BYTES = 1 << 20, // the second level
    RESIDENT_TILES = 24,   // in a block, at most
    WIDE_TILE_ROWS = 6,
    NARROW_TILE_ROWS = 8,
    STREAMED_INPUT_BYTES = 600 << 10,
    SOLE_BLOCK_BYTES = 700 << 10, // up to this, a thread's resident tiles are one block
    FEWEST_OWN_TILES = 8,         // with fewer for each thread, threads take different strips
};

static const TileForm FORMS[] = {{2, 1}, {4, 1}, {5, 1}, {6, 1}, {4, 2}};

static int64_t point_count(TileForm form) {
    return (int64_t)form_span(form) * form_span(form);
}

void winograd_cut_blocks(WinogradPlan *plan, int64_t shares, int64_t most, int64_t multiple) {
    int64_t share = ceil_div(plan->tiles, shares);
    plan->shares = shares;
    plan->block_tiles = min_i64(round_up(ceil_div(share, ceil_div(share, most)), multiple), share);
    plan->blocks = ceil_div(share, plan->block_tiles) * shares;
}

static void block_resident(const Kernels *kernels, int64_t depth, WinogradPlan *plan) {
    int64_t points = point_count(plan->form);
    int64_t row = max_i64(round_up(depth, kernels->lanes), plan->strips * kernels->lanes);
    int64_t height = plan->strips % kernels->panel_strips == 0 ? WIDE_TILE_ROWS : NARROW_TILE_ROWS;
    plan->panels = 1;
    // A tile's points lie together, with one more for the sums to start in.
    plan->inputs = (PointMatrices){NULL, row, odd_lines((points + 1) * row), WINOGRAD_CHUNK};
    plan->sums = plan->inputs;
    int64_t shares = min_i64(plan->threads, plan->tiles);
    int64_t share = ceil_div(plan->tiles, shares);
    bool is_sole = share * plan->inputs.row_stride * (int64_t)sizeof(float) <= SOLE_BLOCK_BYTES;
    winograd_cut_blocks(plan, shares, is_sole ? share : RESIDENT_TILES / height * height, height);
    plan->weights_across = plan->blocks == shares ? 2 : form_weight_span(plan->form);
    int64_t strip = depth * kernels->lanes;
    plan->weights = (PointMatrices){NULL, odd_lines(plan->strips * strip), strip, 0};
    int64_t floats = plan->block_tiles * plan->inputs.row_stride + winograd_weight_floats(plan);
    plan->seat_scratch = (size_t)floats * sizeof(float);
}

static void block_streamed(const Kernels *kernels, int64_t depth, WinogradPlan *plan) {
    int64_t points = point_count(plan->form);
    int64_t chunks = ceil_div(depth, WINOGRAD_CHUNK);
    int64_t tile_bytes = points * depth * (int64_t)sizeof(float);
    int64_t most = round_up(max_i64(STREAMED_INPUT_BYTES / tile_bytes, 1), kernels->streamed_tiles);
    bool by_tiles = plan->tiles >= (int64_t)FEWEST_OWN_TILES * plan->threads;
    winograd_cut_blocks(plan, by_tiles ? plan->threads : 1, most, 1);
    plan->panels = plan->strips;
    int64_t point_stride = odd_lines(plan->block_tiles * WINOGRAD_CHUNK);
    plan->inputs = (PointMatrices){NULL, point_stride, WINOGRAD_CHUNK, points * point_stride};
    plan->sums =
        (PointMatrices){NULL, odd_lines(plan->block_tiles * kernels->lanes), kernels->lanes, 0};
    plan->seat_scratch =
        (size_t)(points * (chunks * point_stride + plan->sums.point_stride)) * sizeof(float);
}

WinogradPlan winograd_plan_as(const CpuDevice *cpu, const Geometry *window, const Weights *weights,
                              TileForm form, bool resident) {
    int64_t depth = weights->layout.depth;
    WinogradPlan plan = {.form = form,
                         .resident = resident,
                         .strips = weights_strips(cpu->kernels, &weights->layout),
                         .tiles = window->batch * ceil_div(window->output[AXIS_Y], form.size) *
                                  ceil_div(window->output[AXIS_X], form.size)};
    plan.threads = cpu_threads_for(cpu, (double)plan.tiles *
                                            (double)(point_count(form) * depth * plan.strips) / 2);
    if (resident) {
        plan.halves_last =
            depth % 2 == 0 &&
            plan.strips * cpu->kernels->lanes - weights->layout.columns >= cpu->kernels->lanes / 2;
        block_resident(cpu->kernels, depth, &plan);
    } else {
        block_streamed(cpu->kernels, depth, &plan);
    }
    return plan;
}

// Cycles for one vector at one point, as measured on Zen 5.
static const struct {
    double product;       // for each tile
    double transform;     // of an input or an output
    double stored_weight; // when resident
    double streamed_weight;
    double streamed_pass; // for each pass over a few tiles
    double direct;        // a product of the direct kernel
    double narrow;        // the same for one strip, where each needs a load
    // The resident products' slowdown, for each cache's worth of scratch memory beyond the first.
    double spill;
} CYCLES = {0.5, 4.9, 3, 1.5, 1.2, 0.55, 0.8, 0.12};

// On the slowest thread.
static double cost(const Kernels *kernels, const WinogradPlan *plan, int64_t depth) {
    double points = (double)point_count(plan->form);
    double tiles = (double)plan->tiles;
    double vectors = points * (double)(depth * plan->strips);
    double inputs = points * tiles * (double)ceil_div(depth, kernels->lanes) * CYCLES.transform;
    double outputs = points * tiles * (double)plan->strips * CYCLES.transform;
    double products = vectors * tiles * CYCLES.product;
    if (plan->resident) {
        double caches = (double)plan->seat_scratch / CACHE_BYTES;
        products *= plan->halves_last ? 1 - 0.5 / (double)plan->strips : 1;
        products *= caches > 1 ? 1 + CYCLES.spill * (caches - 1) : 1;
        double stored =
            vectors / points * form_weight_span(plan->form) * form_weight_span(plan->form);
        double share = (double)ceil_div(plan->tiles, plan->shares) / tiles;
        return (inputs + outputs + products) * share + stored * CYCLES.stored_weight;
    }
    double passes = (double)ceil_div(plan->block_tiles, kernels->streamed_tiles);
    double weights =
        vectors * (double)plan->blocks * (CYCLES.streamed_weight + CYCLES.streamed_pass * passes);
    inputs *= plan->blocks < plan->threads ? plan->threads : 1;
    return (inputs + outputs + products + weights) / plan->threads;
}

bool winograd_applies(const Geometry *window, const Weights *weights, int stride) {
    bool fits =
        weights->groups == 1 && weights->layout.depth >= FEWEST_CHANNELS && window_is_flat(window);
    for (int axis = AXIS_Y; axis <= AXIS_X; axis++) {
        fits = fits && window->kernel[axis] == WINDOW && window->stride[axis] == stride &&
               window->dilation[axis] == 1;
    }
    return fits;
}

static double direct_cost(const CpuDevice *cpu, const Geometry *window, const Weights *weights) {
    int64_t pixels = window->batch * window->output[AXIS_Y] * window->output[AXIS_X];
    int64_t strips = weights_strips(cpu->kernels, &weights->layout);
    double pixel = (double)(weights->layout.taps * weights->layout.depth * strips) *
                   (strips == 1 ? CYCLES.narrow : CYCLES.direct);
    if (pairing_bytes(cpu, weights) > 0) {
        pixel = product_row_cycles(cpu, weights, pixels);
    }
    double cycles = (double)pixels * pixel;
    return cycles / cpu_threads_for(cpu, cycles);
}

static bool is_possible(TileForm form, bool resident, bool pools) {
    return form.stride == 1 ? !pools || form.size % 2 == 0 : resident && !pools;
}

WinogradPlan winograd_plan(const CpuDevice *cpu, const Geometry *window, const Weights *weights,
                           bool pools) {
    WinogradPlan best = {0};
    const int stride = window->stride[AXIS_X] == 1 ? 1 : 2;
    if (!winograd_applies(window, weights, stride)) {
        return best;
    }
    double least = direct_cost(cpu, window, weights);
    for (int i = 0; i < 2 * COUNT_OF(FORMS); i++) {
        TileForm form = FORMS[i / 2];
        bool resident = i % 2;
        if (form.stride != stride || !is_possible(form, resident, pools)) {
            continue;
        }
        WinogradPlan plan = winograd_plan_as(cpu, window, weights, form, resident);
        double cycles = cost(cpu->kernels, &plan, weights->layout.depth);
        plan.pools = pools;
        if (cycles < least) {
            least = cycles;
            best = plan;
        }
    }
    return best;
}

const char *winograd_name(const WinogradPlan *plan) {
    static const char *const names[][2] = {
        [2] = {"winograd 2x2 streamed", "winograd 2x2"},
        [4] = {"winograd 4x4 streamed", "winograd 4x4"},
        [5] = {"winograd 5x5 streamed", "winograd 5x5"},
        [6] = {"winograd 6x6 streamed", "winograd 6x6"},
    };
    return plan->form.stride > 1 ? "winograd strided" : names[plan->form.size][plan->resident];
}
