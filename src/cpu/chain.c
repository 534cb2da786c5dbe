// Inverted residual blocks and their parts, fused line by line.

#include <string.h>

#include "base/allowance.h"
#include "cpu/conv.h"
#include "cpu/fixed.h"

enum {
    // With less than this between the steps for each thread, there is nothing to gain.
    FEWEST_BYTES = 64 << 10,
    BAND_BYTES = 192 << 10,
    // The input buffer holds several bands, so that their overlap seldom has to be moved.
    BANDS_HELD = 2,
    FEWEST_BAND_PIXELS = 48,
};

static bool is_plain_conv(const Step *step) {
    return step->node->primitive == PRIMITIVE_CONV && weights_ready(step) &&
           step->node->attributes.product.window.rank == 2;
}

static bool is_product(const Step *step) {
    return is_plain_conv(step) && step->node->attributes.product.groups == 1;
}

bool chain_can_join(const Step *step) {
    const Step *feeder = step->feeder;
    if (!feeder || !is_plain_conv(step) || !is_plain_conv(feeder)) {
        return false;
    }
    if (conv_is_depthwise(step->node)) {
        return is_product(feeder);
    }
    const int64_t *kernel = step->node->attributes.product.window.kernel;
    return is_product(step) && kernel[0] * kernel[1] == 1 && conv_is_depthwise(feeder->node);
}

static const ConvState *state_of(const Launch *launch) {
    return launch->state;
}

// The lines of the middle's input that some lines of its output need.
static Range lines_under(const Geometry *window, Range lines) {
    int64_t reach = (window->kernel[AXIS_Y] - 1) * window->dilation[AXIS_Y] + 1;
    int64_t first = lines.first * window->stride[AXIS_Y] - window->padding[AXIS_Y];
    int64_t end = (lines.end - 1) * window->stride[AXIS_Y] - window->padding[AXIS_Y] + reach;
    first = min_i64(max_i64(first, 0), window->input[AXIS_Y]);
    return (Range){first, max_i64(min_i64(end, window->input[AXIS_Y]), first)};
}

typedef struct Job {
    const CpuDevice *cpu;
    const Kernels *kernels;
    const Chain *chain;
    Seats seats;
    Product before;
    Product middle;
    Product after;
} Job;

// One thread's way down a piece of an image.
typedef struct Walk {
    const Job *job;
    int64_t image;
    float *memory;
    Range held; // lines of the middle's input that are at `input`
    const float *input;
} Walk;

static Range all_strips(const Kernels *kernels, const Product *product) {
    return (Range){0, ceil_div(product->sink.columns, kernels->lanes)};
}

// Whether pairing its terms may pay.
static bool may_pair(const CpuDevice *cpu, const Launch *product) {
    return state_of(product)->pointwise && pairing_bytes(cpu, &state_of(product)->weights) > 0;
}

static void multiply(const Walk *walk, const Launch *launch, const Product *product, Range rows) {
    const Job *job = walk->job;
    if (product->fixed) {
        fixed_compute(job->cpu, product, rows, walk->memory);
    } else if (may_pair(job->cpu, launch)) {
        Product part = *product;
        part.input += rows.first * part.input_stride;
        part.sink = sink_window(&part.sink, rows.first, 0, part.sink.columns);
        product_run_alone(job->cpu, &part, &state_of(launch)->weights, rows.end - rows.first,
                          walk->memory);
    } else {
        job->kernels->gemm(product, rows, all_strips(job->kernels, product), NULL, walk->memory);
    }
}

// What multiply() needs, in floats.
static int64_t own_floats(const CpuDevice *cpu, const Launch *product, int64_t rows) {
    if (!product) {
        return 0;
    }
    const Weights *weights = &state_of(product)->weights;
    const FixedWeights *fixed = fixed_weights(product->step);
    size_t size = fixed ? fixed_scratch_size(cpu, weights, fixed)
                        : cpu->kernels->gemm_scratch_size(weights->layout.taps);
    if (!fixed && may_pair(cpu, product)) {
        size = product_alone_size(cpu, rows);
    }
    return (int64_t)(size / sizeof(float));
}

static void make_input(Walk *walk, Range needed) {
    const Job *job = walk->job;
    const Geometry *window = job->middle.window;
    int64_t line = window->input[AXIS_X] * job->middle.sink.columns;
    float *buffer = walk->memory + job->chain->input_offset;
    Range *held = &walk->held;
    if (needed.first >= held->end) {
        *held = (Range){needed.first, needed.first};
    } else if (needed.end - held->first > job->chain->held_lines) {
        memmove(buffer, buffer + (needed.first - held->first) * line,
                (size_t)((held->end - needed.first) * line) * sizeof(float));
        held->first = needed.first;
    }
    int64_t top = walk->image * window->input[AXIS_Y];
    Range rows = {(top + held->end) * window->input[AXIS_X],
                  (top + needed.end) * window->input[AXIS_X]};
    Product before = job->before;
    before.sink.out = buffer;
    before.sink.out_stride = before.sink.columns;
    before.sink.first_row = (top + held->first) * window->input[AXIS_X];
    if (rows.first < rows.end) {
        multiply(walk, job->chain->before, &before, rows);
    }
    held->end = needed.end;
    walk->input = buffer;
}

static void compute_band(Walk *walk, Range lines) {
    const Job *job = walk->job;
    const Chain *chain = job->chain;
    Geometry window = *job->middle.window;
    int64_t channels = job->middle.sink.columns;
    int64_t row = (walk->image * window.output[AXIS_Y] + lines.first) * window.output[AXIS_X];
    if (chain->before) {
        make_input(walk, lines_under(&window, lines));
        window.input_strides[AXIS_X] = channels;
        window.input_strides[AXIS_Y] = channels * window.input[AXIS_X];
    }
    // The band, as a small image of its own.
    window.input[AXIS_Y] = walk->held.end - walk->held.first;
    window.output[AXIS_Y] = lines.end - lines.first;
    window.padding[AXIS_Y] += walk->held.first - lines.first * window.stride[AXIS_Y];
    Product middle = job->middle;
    middle.input = walk->input;
    middle.window = &window;
    middle.sink = sink_window(&middle.sink, row, 0, channels);
    if (chain->after) {
        middle.sink.out = walk->memory + chain->output_offset;
        middle.sink.out_stride = channels;
    }
    job->kernels->depthwise(&middle, (Range){0, window.output[AXIS_Y]},
                            all_strips(job->kernels, &middle));
    if (chain->after) {
        Product after = job->after;
        after.input = middle.sink.out;
        after.input_stride = channels;
        after.sink = sink_window(&after.sink, row, 0, after.sink.columns);
        Range rows = {0, window.output[AXIS_Y] * window.output[AXIS_X]};
        multiply(walk, chain->after, &after, rows);
    }
}

static void chain_task(void *context, int64_t index, int seat) {
    const Job *job = context;
    const Chain *chain = job->chain;
    const Geometry *window = job->middle.window;
    Walk walk = {.job = job,
                 .image = index / chain->pieces,
                 .memory = (float *)(job->seats.memory + (size_t)seat * job->seats.stride)};
    if (!chain->before) {
        walk.held.end = window->input[AXIS_Y];
        walk.input = job->middle.input + walk.image * window->batch_stride;
    }
    Range piece = range_piece(window->output[AXIS_Y], chain->pieces, index % chain->pieces);
    int64_t bands = ceil_div(piece.end - piece.first, chain->band_lines);
    for (int64_t i = 0; i < bands && (i == 0 || !work_is_abandoned()); i++) {
        Range band = range_piece(piece.end - piece.first, bands, i);
        compute_band(&walk, (Range){piece.first + band.first, piece.first + band.end});
    }
}

static bool run_chain(const Launch *launch, Error *error) {
    (void)error;
    const Chain *chain = &state_of(launch)->chain;
    Job job = {.cpu = launch_cpu(launch),
               .kernels = launch_cpu(launch)->kernels,
               .chain = chain,
               .seats = launch->seats,
               .middle = conv_product(chain->middle)};
    if (chain->before) {
        job.before = conv_product(chain->before);
    }
    if (chain->after) {
        job.after = conv_product(chain->after);
    }
    pool_run(chain->threads, job.middle.window->batch * chain->pieces, chain_task, &job);
    return true;
}

// Returns the floats that a seat needs, or 0 if the chain does not pay.
static int64_t plan_chain(const CpuDevice *cpu, Chain *chain) {
    enum { FEWEST_PIECE_LINES = 7, LINE_FLOATS = CACHE_LINE / sizeof(float) };
    const ConvState *middle = state_of(chain->middle);
    const Geometry *window = &middle->window;
    int64_t channels = middle->weights.layout.columns;
    int64_t input_line = window->input[AXIS_X] * channels;
    int64_t output_line = window->output[AXIS_X] * channels;
    int64_t between = (chain->before ? input_line * window->stride[AXIS_Y] : 0) +
                      (chain->after ? output_line : 0);
    chain->threads = cpu->threads;
    chain->pieces = window->batch % cpu->threads == 0 ? 1 : cpu->threads;
    int64_t lines = window->output[AXIS_Y] / chain->pieces;

    // A band cannot be left unfinished, so very long work stays apart.
    double taps =
        (double)(window->output[AXIS_Y] * output_line) * (double)middle->weights.layout.taps;
    if (cpu_fewest_tasks(taps / cpu->kernels->lanes) > chain->pieces ||
        lines < FEWEST_PIECE_LINES || lines * between * (int64_t)sizeof(float) < FEWEST_BYTES) {
        return 0;
    }

    chain->band_lines = max_i64(BAND_BYTES / (between * (int64_t)sizeof(float)),
                                ceil_div(FEWEST_BAND_PIXELS, window->output[AXIS_X]));
    int64_t reach = (window->kernel[AXIS_Y] - 1) * window->dilation[AXIS_Y] + 1;
    chain->held_lines =
        min_i64((BANDS_HELD * chain->band_lines - 1) * window->stride[AXIS_Y] + reach,
                window->input[AXIS_Y]);
    chain->input_offset =
        round_up(max_i64(own_floats(cpu, chain->before, chain->held_lines * window->input[AXIS_X]),
                         own_floats(cpu, chain->after, chain->band_lines * window->output[AXIS_X])),
                 LINE_FLOATS);
    chain->output_offset =
        chain->input_offset +
        (chain->before ? round_up(chain->held_lines * input_line, LINE_FLOATS) : 0);
    return chain->output_offset + (chain->after ? chain->band_lines * output_line : 0);
}

void chain_bind(Launch *launch) {
    ConvState *state = launch->state;
    Launch *joined = launch->joined;
    if (!joined || array_count(&launch->call.inputs[0]) == 0) {
        return;
    }
    const ConvState *other = joined->state;
    Chain chain = {.before = joined, .middle = launch};
    if (!state->depthwise) {
        chain = (Chain){.before = other->chain.before, .middle = joined, .after = launch};
    }
    bool suits = state->depthwise ? other->winograd.form.size == 0 && other->line.line.taps == 0 &&
                                        !other->chain.middle
                                  : state->pointwise;
    int64_t floats = suits ? plan_chain(launch_cpu(launch), &chain) : 0;
    if (floats == 0) {
        return;
    }
    state->chain = chain;
    launch_defer(joined);
    launch->run = run_chain;
    launch->seat_size = (size_t)floats * sizeof(float);
    launch->name = !chain.after   ? "conv + depthwise"
                   : chain.before ? "conv + depthwise + pointwise"
                                  : "depthwise + pointwise";
}
