// Winograd convolutions with rounded weights. The transforms of inputs and sums are the float32
// ones; only the products between them are in fixed point.
//
// The transforms magnify rounding errors: 5 times for tiles of 4, and 15 or more for larger ones.
// So the tiles are always of 4, and the channels go in chunks that are shorter than a segment.
#include "cpu/fixed.h"

enum {
    TAPS = 9,
    RESIDENT_BYTES = 400 << 10, // of transformed weights
    RESIDENT_TILES = 32,
    STREAMED_INPUT_BYTES = 640 << 10,
    FEWEST_OWN_TILES = 24, // with fewer for each thread, threads take different strips
};

// How a seat's scratch memory is laid out, in units of four bytes.
typedef struct Room {
    int64_t strips; // that are multiplied together
    int64_t chunks;
    int64_t row;          // of rounded inputs
    int64_t strip;        // of transformed weights
    PointMatrices staged; // one tile's inputs, before rounding
    PointMatrices inputs;
    PointMatrices weights;
    PointMatrices sums;
    int64_t size;
} Room;

static PointMatrices take(Room *room, float *memory, PointMatrices matrices, int64_t size) {
    matrices.data = memory ? memory + room->size : NULL;
    room->size += size;
    return matrices;
}

// One point's matrices lie together, a chunk at a time.
static PointMatrices take_by_points(Room *room, float *memory, int64_t rows, int64_t row,
                                    int64_t chunks) {
    int64_t point_stride = odd_lines(rows * row);
    PointMatrices matrices = {NULL, point_stride, row, FIXED_POINTS * point_stride};
    return take(room, memory, matrices, chunks * matrices.chunk_stride);
}

static Room room_for(int64_t lanes, int64_t depth, const WinogradPlan *plan, float *memory) {
    Range chunk = fixed_chunk(depth, 0);
    Segments segments = segments_of(chunk.end, LONGEST_SEGMENT);
    Room room = {.strips = plan->resident ? plan->strips : FIXED_PANEL_STRIPS,
                 .chunks = fixed_chunk_count(depth),
                 .row = fixed_row_stride(&segments),
                 .strip = fixed_strip_vectors(&segments) * lanes};
    int64_t staged_row = round_up(chunk.end, LINE_STEPS);
    room.staged = take(&room, memory, (PointMatrices){NULL, staged_row, 0, WINOGRAD_CHUNK},
                       FIXED_POINTS * staged_row);
    room.inputs = take_by_points(&room, memory, plan->block_tiles, room.row, room.chunks);
    room.weights =
        take_by_points(&room, memory, room.strips, room.strip, plan->resident ? room.chunks : 1);
    room.sums = take_by_points(&room, memory, plan->block_tiles, room.strips * lanes, 1);
    return room;
}

// Cycles for one vector, as measured on Zen 5.
static const struct {
    double step; // for each row
    double input;
    double output;
    double weight;
    double unfolded; // by a direct convolution
} CYCLES = {0.42, 9, 6, 5.5, 4};

// Whether a plan's slowest thread beats that of the direct way.
static bool beats_direct(const CpuDevice *cpu, const Geometry *window, int64_t depth,
                         const WinogradPlan *plan) {
    double vectors = (double)ceil_div(depth, cpu->kernels->lanes);
    double steps = (double)(depth * plan->strips) / STEP_SHORTS;
    double pixels = (double)(window->batch * window->output[AXIS_Y] * window->output[AXIS_X]);
    double direct = pixels * TAPS * (steps * CYCLES.step + vectors * CYCLES.unfolded);
    double readers = plan->blocks < plan->threads ? plan->threads : 1;
    double tile = steps * CYCLES.step + vectors * CYCLES.input * readers +
                  (double)plan->strips * CYCLES.output;
    double transforms = plan->resident ? plan->threads : (double)plan->blocks;
    double cycles =
        FIXED_POINTS * (tile * (double)plan->tiles + steps * CYCLES.weight * transforms);
    return cycles / plan->threads < direct / cpu_threads_for(cpu, direct);
}

WinogradPlan fixed_winograd_plan(const CpuDevice *cpu, const Geometry *window,
                                 const Weights *weights, const FixedWeights *fixed, bool pools) {
    if (!fixed->point_scales || !winograd_applies(window, weights, 1)) {
        return (WinogradPlan){0};
    }
    const int64_t lanes = cpu->kernels->lanes;
    const int64_t depth = weights->layout.depth;
    const int64_t height = cpu->fixed->tile_rows;
    WinogradPlan plan = {.form = {FIXED_TILE, 1},
                         .pools = pools,
                         .strips = weights_strips(cpu->kernels, &weights->layout),
                         .tiles = window->batch * ceil_div(window->output[AXIS_Y], FIXED_TILE) *
                                  ceil_div(window->output[AXIS_X], FIXED_TILE),
                         .panels = 1};
    int64_t tile_bytes = FIXED_POINTS * depth * (int64_t)sizeof(int16_t);
    plan.threads = cpu_threads_for(cpu, (double)plan.tiles * CYCLES.step *
                                            (double)(FIXED_POINTS * depth * plan.strips));
    plan.resident = tile_bytes * plan.strips * lanes <= RESIDENT_BYTES &&
                    plan.tiles > RESIDENT_TILES * plan.threads;
    if (plan.resident) {
        winograd_cut_blocks(&plan, plan.threads, RESIDENT_TILES, height);
    } else {
        bool by_tiles = plan.tiles >= FEWEST_OWN_TILES * plan.threads;
        int64_t most = max_i64(STREAMED_INPUT_BYTES / tile_bytes / height, 1) * height;
        winograd_cut_blocks(&plan, by_tiles ? plan.threads : 1, most, height);
        plan.panels = ceil_div(plan.strips, FIXED_PANEL_STRIPS);
    }
    plan.seat_scratch = (size_t)room_for(lanes, depth, &plan, NULL).size * sizeof(float);
    return beats_direct(cpu, window, depth, &plan) ? plan : (WinogradPlan){0};
}

// One task's work.
typedef struct Work {
    const WinogradJob *job;
    const FixedKernels *kernels;
    const FixedWeights *fixed;
    int64_t lanes;
    int64_t depth;
    Room room;
    Range tiles;
    Range strips;
    Upcoming upcoming;
    int next_span;
} Work;

// What a chunk's rows are rounded by, and multiplied with.
static FixedWeights chunk_weights(const Work *work, int64_t chunk) {
    Range channels = fixed_chunk(work->depth, chunk);
    return (FixedWeights){.segments = segments_of(channels.end - channels.first, LONGEST_SEGMENT),
                          .paired = work->fixed->paired,
                          .balance = work->fixed->balance + channels.first,
                          .strip_stride = work->room.strip};
}

// A row that cannot be rounded makes NaN of its tile's sums, which is found out later.
static void transform_inputs(const Work *work) {
    const Room *room = &work->room;
    const Product *whole = work->job->winograd.product;
    Product product = *whole;
    Winograd winograd = work->job->winograd;
    winograd.product = &product;
    for (int64_t chunk = 0; chunk < room->chunks; chunk++) {
        FixedWeights weights = chunk_weights(work, chunk);
        product.input = whole->input + fixed_chunk(work->depth, chunk).first;
        product.depth = weights.segments.terms;
        FixedRows to = {.data = (int32_t *)room->inputs.data + chunk * room->inputs.chunk_stride,
                        .stride = room->inputs.point_stride,
                        .rows = {0, FIXED_POINTS}};
        for (int64_t tile = work->tiles.first; tile < work->tiles.end; tile++) {
            work->job->kernels->winograd_input(&winograd, (Range){tile, tile + 1}, &room->staged);
            work->kernels->round_rows(&weights,
                                      (Rows){room->staged.data, room->staged.point_stride}, &to);
            to.data += room->inputs.row_stride;
        }
    }
}

static const float *point_scales(const Work *work, int64_t strip, int64_t chunk) {
    return work->fixed->point_scales +
           (strip * work->room.chunks + chunk) * FIXED_POINTS * work->lanes;
}

static int32_t *transformed_weights(const Work *work, int64_t chunk) {
    const PointMatrices *weights = &work->room.weights;
    return (int32_t *)weights->data +
           (work->job->plan->resident ? chunk * weights->chunk_stride : 0);
}

static void transform_weights(const Work *work, int64_t chunk) {
    int32_t *to = transformed_weights(work, chunk);
    for (int64_t strip = work->strips.first; strip < work->strips.end; strip++) {
        work->kernels->round_points(work->fixed, strip, fixed_chunk(work->depth, chunk),
                                    point_scales(work, strip, chunk), to,
                                    work->room.weights.point_stride);
        to += work->room.strip;
    }
}

// The weights that follow a chunk: the next one's, or the next panel's first.
static void find_upcoming_weights(Work *work, int64_t chunk) {
    const FixedWeights *fixed = work->fixed;
    chunk = (chunk + 1) % work->room.chunks;
    int64_t first = chunk == 0 ? work->strips.end : work->strips.first;
    Range channels = fixed_chunk(work->depth, chunk);
    work->upcoming.count = 0;
    work->next_span = 0;
    for (int64_t strip = first; strip < first + FIXED_PANEL_STRIPS; strip++) {
        const int32_t *steps =
            fixed->strips + strip * fixed->strip_stride + (1 + fixed->segments.count) * work->lanes;
        winograd_add_span(&work->upcoming, point_scales(work, strip, chunk),
                          FIXED_POINTS * work->lanes);
        for (int tap = 0; tap < TAPS; tap++) {
            int64_t step = (tap * work->depth + channels.first) / STEP_SHORTS;
            winograd_add_span(&work->upcoming, (const float *)steps + step * work->lanes,
                              (channels.end - channels.first) / STEP_SHORTS * work->lanes);
        }
    }
}

// Gives one product as much to fetch as it has steps for.
static void share_upcoming(Work *work, int64_t most_floats, FixedRows *rows) {
    rows->upcoming_size = 0;
    if (work->next_span < work->upcoming.count) {
        Span *span = &work->upcoming.spans[work->next_span];
        int64_t count = min_i64(span->count, most_floats);
        rows->upcoming = (const char *)span->start;
        rows->upcoming_size = count * (int64_t)sizeof(float);
        *span = (Span){span->start + count, span->count - count};
        work->next_span += span->count == 0;
    }
}

static void multiply_chunk(Work *work, int64_t chunk) {
    const Room *room = &work->room;
    const Range strips = {0, work->strips.end - work->strips.first};
    FixedWeights weights = chunk_weights(work, chunk);
    weights.strips = transformed_weights(work, chunk);
    FixedRows rows = {.data = (int32_t *)room->inputs.data + chunk * room->inputs.chunk_stride,
                      .stride = room->inputs.row_stride,
                      .rows = {0, work->tiles.end - work->tiles.first}};
    Sink sink = {.out = room->sums.data,
                 .out_stride = room->sums.row_stride,
                 .columns = strips.end * work->lanes};
    int64_t lines = ceil_div(rows.rows.end, work->kernels->tile_rows) *
                    ceil_div(strips.end, FIXED_PANEL_STRIPS) * weights.segments.steps;
    for (int point = 0; point < FIXED_POINTS; point++) {
        sink.residual = (Rows){chunk > 0 ? sink.out : NULL, sink.out_stride};
        share_upcoming(work, lines * LINE_STEPS, &rows);
        work->kernels->multiply(&weights, &rows, strips, &sink);
        weights.strips += room->weights.point_stride;
        rows.data += room->inputs.point_stride;
        sink.out += room->sums.point_stride;
    }
}

void fixed_winograd_task(void *context, int64_t index, int seat) {
    WinogradJob *job = context;
    const WinogradPlan *plan = job->plan;
    const int64_t block = index / plan->panels;
    Work work;
    work.job = job;
    work.kernels = job->cpu->fixed;
    work.fixed = job->winograd.product->fixed;
    work.lanes = job->kernels->lanes;
    work.depth = job->winograd.product->depth;
    work.room = room_for(work.lanes, work.depth, plan, seat_scratch(job->seats, seat));
    work.tiles = winograd_block_tiles(plan, block);
    work.strips.first = index % plan->panels * work.room.strips;
    work.strips.end = min_i64(work.strips.first + work.room.strips, plan->strips);
    work.upcoming.count = 0;
    work.next_span = 0;
    if (work.tiles.first == work.tiles.end) {
        return;
    }
    const int64_t held = job->held[seat].block;
    job->held[seat].block = block;
    if (held != block) {
        if (!plan->resident || held == NOTHING_HELD) {
            winograd_fetch_input(job, work.tiles);
        }
        transform_inputs(&work);
    }
    if (plan->resident) {
        winograd_find_upcoming(job, block, &work.upcoming);
    }
    for (int64_t chunk = 0; chunk < work.room.chunks; chunk++) {
        if (!plan->resident || held == NOTHING_HELD) {
            transform_weights(&work, chunk);
        }
        if (!plan->resident) {
            find_upcoming_weights(&work, chunk);
        }
        multiply_chunk(&work, chunk);
    }
    winograd_send(job, work.tiles, work.strips, &work.room.sums);
}
