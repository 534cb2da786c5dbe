#include "cpu/winograd_line.h"

#include <stdatomic.h>

#include "cpu/winograd.h"

enum {
    FEWEST_CHANNELS = 8,
    MOST_DEPTH = 1 << 12,
    // Transformed weights this small stay in the second-level cache beside a small block. Larger
    // ones are fetched for each block, which must then be large.
    RESIDENT_WEIGHT_BYTES = 600 << 10,
    MOST_WEIGHT_BYTES = 4 << 20,
    SMALL_BLOCK_BYTES = 300 << 10,
    FEWEST_BLOCK_TILES = 30,
    MOST_BLOCK_TILES = 128,
};

// Cycles for one vector at one point, as measured on Zen 5, and for starting on a segment.
static const struct {
    double input;
    double output;
    double resident_weight;
    double weight; // to transform it, and to fetch it again
    double segment;
} CYCLES = {4, 6, 6, 16, 40};

// It must save a tenth to be worth its rounding error and its memory.
static const double MOST_COST = 0.9;

static Weights point_weights(const WinogradLine *line, int64_t columns) {
    return (Weights){.groups = 1, .layout = {.columns = columns, .taps = 1, .depth = line->depth}};
}

// Those of the widest panel.
static Weights panel_weights(const CpuDevice *cpu, const LinePlan *plan) {
    return point_weights(&plan->line, ceil_div(plan->strips, plan->panels) * cpu->kernels->lanes);
}

static int64_t weight_bytes(const LinePlan *plan) {
    return LINE_POINTS * plan->weights.point_stride * (int64_t)sizeof(float);
}

static PointMatrices block_matrices(int64_t tiles, int64_t columns) {
    return (PointMatrices){NULL, odd_lines(tiles * odd_lines(columns)), odd_lines(columns), 0};
}

static void lay_out(const CpuDevice *cpu, LinePlan *plan) {
    const Kernels *kernels = cpu->kernels;
    Weights weights = panel_weights(cpu, plan);
    size_t bytes = weights_packed_bytes(kernels, &weights) + pairing_bytes(cpu, &weights);
    plan->weights = (PointMatrices){NULL, odd_lines((int64_t)(bytes / sizeof(float))),
                                    weights_strip_size(kernels, &weights.layout), 0};
    int64_t most = MOST_BLOCK_TILES;
    if (weight_bytes(plan) <= RESIDENT_WEIGHT_BYTES) {
        int64_t tile_bytes =
            LINE_POINTS * (plan->line.depth + weights.layout.columns) * (int64_t)sizeof(float);
        most = min_i64(max_i64(SMALL_BLOCK_BYTES / tile_bytes, FEWEST_BLOCK_TILES), most);
    }
    int64_t shares = min_i64(ceil_div(plan->threads, plan->panels), plan->tiles);
    plan->blocks = min_i64(round_up(ceil_div(plan->tiles, most), shares), plan->tiles);
    int64_t block = ceil_div(plan->tiles, plan->blocks);
    plan->product_bytes = product_alone_size(cpu, block);
    plan->inputs = block_matrices(block, plan->line.depth);
    plan->sums = block_matrices(block, weights.layout.columns);
    int64_t floats =
        plan->weights.point_stride + plan->inputs.point_stride + plan->sums.point_stride;
    plan->seat_size = plan->product_bytes + (size_t)(LINE_POINTS * floats) * sizeof(float);
}

// On the slowest thread.
static double cost(const CpuDevice *cpu, const LinePlan *plan, int64_t channels) {
    Weights weights = panel_weights(cpu, plan);
    double depth = (double)plan->line.depth;
    double strips = (double)weights_strips(cpu->kernels, &weights.layout);
    double segments = depth / (double)channels;
    double inputs = segments * (double)ceil_div(channels, cpu->kernels->lanes) * CYCLES.input;
    int64_t block = ceil_div(plan->tiles, plan->blocks);
    double products = product_row_cycles(cpu, &weights, block);
    double tile =
        LINE_POINTS * (inputs + products + strips * CYCLES.output) + segments * CYCLES.segment;
    double weight =
        weight_bytes(plan) <= RESIDENT_WEIGHT_BYTES ? CYCLES.resident_weight : CYCLES.weight;
    return (double)(ceil_div(plan->panels * plan->blocks, plan->threads) * block) * tile +
           (double)ceil_div(plan->panels, plan->threads) * LINE_POINTS * depth * strips * weight;
}

static WinogradLine line_of(const Geometry *window, const WeightLayout *layout, int axis,
                            int taps) {
    int64_t dilation = window->dilation[axis];
    int64_t segments = ceil_div(window->kernel[axis], taps);
    int64_t outputs = LINE_POINTS + 1 - taps;
    return (WinogradLine){.axis = axis,
                          .taps = taps,
                          .segments = segments,
                          .depth = layout->taps / window->kernel[axis] * segments * layout->depth,
                          .line_tiles =
                              ceil_div(window->output[axis], outputs * dilation) * dilation};
}

static bool applies(const Geometry *window, const Weights *weights, int axis) {
    return weights->groups == 1 && weights->layout.depth >= FEWEST_CHANNELS &&
           window_is_flat(window) && window->stride[axis] == 1 && window->kernel[axis] > 1 &&
           window->dilation[axis] < window->output[axis];
}

LinePlan line_plan(const CpuDevice *cpu, const Geometry *window, const Weights *weights) {
    const WeightLayout *layout = &weights->layout;
    int64_t rows = window->batch * window->output[AXIS_Y] * window->output[AXIS_X];
    double direct = (double)rows * product_row_cycles(cpu, weights, rows);
    LinePlan plan = {.threads = cpu_threads_for(cpu, direct),
                     .strips = weights_strips(cpu->kernels, layout)};
    LinePlan best = {0};
    double least = MOST_COST * direct / plan.threads;
    for (int axis = AXIS_X; axis >= AXIS_Y; axis--) {
        for (int taps = LINE_FEWEST_TAPS; taps <= LINE_MOST_TAPS && applies(window, weights, axis);
             taps++) {
            plan.line = line_of(window, layout, axis, taps);
            plan.tiles = rows / window->output[axis] * plan.line.line_tiles;
            for (plan.panels = 1; plan.panels <= plan.strips && plan.line.depth <= MOST_DEPTH;
                 plan.panels *= 2) {
                lay_out(cpu, &plan);
                double cycles = cost(cpu, &plan, layout->depth);
                if (cycles < least && weight_bytes(&plan) <= MOST_WEIGHT_BYTES) {
                    least = cycles;
                    best = plan;
                }
            }
        }
    }
    return best;
}

typedef struct Job {
    const CpuDevice *cpu;
    const Product *product;
    const LinePlan *plan;
    Seats seats;
    atomic_bool sound;
    Held held[POOL_MAX_THREADS]; // the panel that each seat has transformed
} Job;

// One seat's work on one panel.
typedef struct Panel {
    Product product; // with only these columns
    Weights shape;   // of one point's weights
    bool pairs;
    PointMatrices weights;
    PointMatrices inputs;
    PointMatrices sums;
} Panel;

static Panel panel_of(const Job *job, int64_t index, char *memory) {
    const LinePlan *plan = job->plan;
    const int64_t lanes = job->cpu->kernels->lanes;
    Range strips = range_piece(plan->strips, plan->panels, index);
    int64_t columns =
        min_i64(strips.end * lanes, job->product->sink.columns) - strips.first * lanes;
    Panel panel = {*job->product, point_weights(&plan->line, columns),
                   false,         plan->weights,
                   plan->inputs,  plan->sums};
    panel.product.weights += strips.first * panel.product.strip_stride;
    panel.product.sink = sink_window(&panel.product.sink, 0, strips.first * lanes, columns);
    panel.pairs = pairing_bytes(job->cpu, &panel.shape) > 0;
    panel.weights.data = (float *)(memory + plan->product_bytes);
    panel.inputs.data = panel.weights.data + LINE_POINTS * panel.weights.point_stride;
    panel.sums.data = panel.inputs.data + LINE_POINTS * panel.inputs.point_stride;
    return panel;
}

static float *at_point(const PointMatrices *matrices, int point) {
    return matrices->data + point * matrices->point_stride;
}

static void transform_panel(const Kernels *kernels, const WinogradLine *line, const Panel *panel) {
    for (int64_t strip = 0; strip < weights_strips(kernels, &panel->shape.layout); strip++) {
        kernels->line_weights(&panel->product, line, strip, &panel->weights);
        for (int point = 0; panel->pairs && point < LINE_POINTS; point++) {
            pairing_measure(kernels, &panel->shape, at_point(&panel->weights, point),
                            (Range){strip, strip + 1});
        }
        // A faint channel is faint at every point, so the first speaks for all.
        if (panel->pairs) {
            pairing_screen(kernels, &panel->shape, panel->weights.data, (Range){strip, strip + 1});
        }
    }
    bool allowed = true;
    for (int point = 0; panel->pairs && point < LINE_POINTS; point++) {
        allowed =
            pairing_conclude(kernels, &panel->shape, at_point(&panel->weights, point), allowed);
    }
}

static void multiply_point(const CpuDevice *cpu, const Panel *panel, int point, int64_t tiles,
                           char *memory) {
    Product product = {
        .input = at_point(&panel->inputs, point),
        .input_stride = panel->inputs.row_stride,
        .taps = 1,
        .depth = panel->shape.layout.depth,
        .weights = at_point(&panel->weights, point),
        .strip_stride = panel->weights.row_stride,
        .sink = {.out = at_point(&panel->sums, point),
                 .out_stride = panel->sums.row_stride,
                 .columns = round_up(panel->shape.layout.columns, cpu->kernels->lanes)}};
    product_run_alone(cpu, &product, &panel->shape, tiles, memory);
}

static void block_task(void *context, int64_t index, int seat) {
    Job *job = context;
    const LinePlan *plan = job->plan;
    const Kernels *kernels = job->cpu->kernels;
    char *memory = seat_scratch(job->seats, seat);
    Panel panel = panel_of(job, index / plan->blocks, memory);
    if (job->held[seat].block != index / plan->blocks) {
        job->held[seat].block = index / plan->blocks;
        transform_panel(kernels, &plan->line, &panel);
    }
    Range tiles = range_piece(plan->tiles, plan->blocks, index % plan->blocks);
    kernels->line_input(&panel.product, &plan->line, tiles, &panel.inputs);
    for (int point = 0; point < LINE_POINTS; point++) {
        multiply_point(job->cpu, &panel, point, tiles.end - tiles.first, memory);
    }
    if (!kernels->line_output(&panel.product, &plan->line, tiles, &panel.sums)) {
        atomic_store_explicit(&job->sound, false, memory_order_relaxed);
    }
}

bool line_run(const CpuDevice *cpu, const Product *product, const LinePlan *plan, Seats seats) {
    Job job;
    job.cpu = cpu;
    job.product = product;
    job.plan = plan;
    job.seats = seats;
    atomic_init(&job.sound, true);
    for (int seat = 0; seat < plan->threads; seat++) {
        job.held[seat].block = NOTHING_HELD;
    }
    pool_run(plan->threads, plan->panels * plan->blocks, block_task, &job);
    return atomic_load(&job.sound);
}
