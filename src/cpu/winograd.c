#include "cpu/winograd.h"

#include "cpu/fixed.h"

void winograd_add_span(Upcoming *upcoming, const float *start, int64_t count) {
    if (upcoming->count < MAX_SPANS && count > 0) {
        upcoming->spans[upcoming->count++] = (Span){start, count};
    }
}

// One of the convolution's images, as tiles see it.
typedef struct Image {
    const float *data;
    int64_t batch_stride;
    int64_t line_stride;
    int64_t pixel_stride;
    const int64_t *sizes;
    const int64_t *padding;
    int64_t channels;
    int64_t step; // from one tile to the next
    int64_t span;
} Image;

static void add_tiles(Upcoming *upcoming, const Winograd *winograd, Range tiles,
                      const Image *image) {
    for (int64_t tile = tiles.first; tile < tiles.end && upcoming->count < MAX_SPANS;) {
        int64_t line = tile / winograd->tiles_across;
        int64_t across = tile % winograd->tiles_across;
        int64_t count = min_i64(tiles.end - tile, winograd->tiles_across - across);
        int64_t left = across * image->step - image->padding[AXIS_X];
        int64_t right =
            min_i64(left + (count - 1) * image->step + image->span, image->sizes[AXIS_X]);
        int64_t top = line % winograd->tiles_down * image->step - image->padding[AXIS_Y];
        int64_t bottom = min_i64(top + image->span, image->sizes[AXIS_Y]);
        left = max_i64(left, 0);
        int64_t start =
            line / winograd->tiles_down * image->batch_stride + left * image->pixel_stride;
        for (int64_t y = max_i64(top, 0); y < bottom && left < right; y++) {
            winograd_add_span(upcoming, image->data + start + y * image->line_stride,
                              (right - left - 1) * image->pixel_stride + image->channels);
        }
        tile += count;
    }
}

static void add_output_tiles(Upcoming *upcoming, const Winograd *winograd, Range tiles, Rows rows) {
    static const int64_t none[IMAGE_AXES];
    const Product *product = winograd->product;
    const int64_t shrink = winograd->pools ? 2 : 1;
    const int64_t size = winograd->form.size / shrink;
    const int64_t sizes[] = {1, product->window->output[AXIS_Y] / shrink,
                             product->window->output[AXIS_X] / shrink};
    int64_t line_stride = sizes[AXIS_X] * rows.stride;
    Image image = {rows.data, sizes[AXIS_Y] * line_stride, line_stride, rows.stride, sizes,
                   none,      product->sink.columns,       size,        size};
    if (rows.data) {
        add_tiles(upcoming, winograd, tiles, &image);
    }
}

Range winograd_block_tiles(const WinogradPlan *plan, int64_t block) {
    // Each share of the tiles is cut into full blocks and one last, shorter one.
    int64_t per_share = plan->blocks / plan->shares;
    Range share = range_piece(plan->tiles, plan->shares, block / per_share);
    int64_t first = share.first + block % per_share * plan->block_tiles;
    return (Range){min_i64(first, share.end), min_i64(first + plan->block_tiles, share.end)};
}

static void add_input_tiles(Upcoming *upcoming, const Winograd *winograd, Range tiles) {
    const Geometry *window = winograd->product->window;
    Image input = {winograd->product->input,
                   window->batch_stride,
                   window->input_strides[AXIS_Y],
                   window->input_strides[AXIS_X],
                   window->input,
                   window->padding,
                   winograd->product->depth,
                   (int64_t)winograd->form.size * winograd->form.stride,
                   form_span(winograd->form)};
    add_tiles(upcoming, winograd, tiles, &input);
}

void winograd_find_upcoming(const WinogradJob *job, int64_t block, Upcoming *upcoming) {
    const Sink *sink = &job->winograd.product->sink;
    Range tiles = winograd_block_tiles(job->plan, block);
    add_output_tiles(upcoming, &job->winograd, tiles, (Rows){sink->out, sink->out_stride});
    add_output_tiles(upcoming, &job->winograd, tiles, sink->residual);
    add_output_tiles(upcoming, &job->winograd, tiles, sink->skip);
    // The next share is another thread's, which would have to take its lines back to write them.
    if ((block + 1) % (job->plan->blocks / job->plan->shares) != 0) {
        add_input_tiles(upcoming, &job->winograd, winograd_block_tiles(job->plan, block + 1));
    }
}

// The products over a seat's scratch memory, for all of the depth and all strips.
static WinogradProducts seat_products(const WinogradJob *job, int seat, Range tiles) {
    const WinogradPlan *plan = job->plan;
    WinogradProducts products = {.winograd = &job->winograd,
                                 .tiles = tiles.end - tiles.first,
                                 .depth = job->winograd.product->depth,
                                 .strips = plan->strips,
                                 .halves_last = plan->halves_last,
                                 .weights_across = plan->weights_across,
                                 .inputs = plan->inputs,
                                 .weights = plan->weights,
                                 .sums = plan->sums};
    products.weights.data = seat_scratch(job->seats, seat);
    products.sums.data = products.weights.data + winograd_weight_floats(plan);
    // Resident sums overwrite the inputs of the point before, which have just been read.
    int64_t sum_points = plan->resident ? 1 : form_span(plan->form) * form_span(plan->form);
    products.inputs.data = products.sums.data + sum_points * plan->sums.point_stride;
    return products;
}

void winograd_send(WinogradJob *job, Range tiles, Range strips, const PointMatrices *sums) {
    if (!job->kernels->winograd_output(&job->winograd, tiles, strips, sums)) {
        atomic_store_explicit(&job->sound, false, memory_order_relaxed);
    }
}

static void resident_task(void *context, int64_t block, int seat) {
    WinogradJob *job = context;
    const Kernels *kernels = job->kernels;
    Range tiles = winograd_block_tiles(job->plan, block);
    Range strips = {0, job->plan->strips};
    WinogradProducts products = seat_products(job, seat, tiles);
    if (products.tiles == 0) {
        return;
    }
    products.makes_weights = job->held[seat].block == NOTHING_HELD ||
                             job->plan->weights_across < form_weight_span(job->plan->form);
    job->held[seat].block = block;
    kernels->winograd_input(&job->winograd, tiles, &products.inputs);
    Upcoming upcoming;
    upcoming.count = 0;
    winograd_find_upcoming(job, block, &upcoming);
    products.upcoming = upcoming.spans;
    products.upcoming_count = upcoming.count;
    kernels->winograd_multiply(&products);
    winograd_send(job, tiles, strips, &products.sums);
}

// Other threads have just written much of the input, and fetching it in order hides the distance.
// That would fetch mostly other channels for a narrow part of each pixel.
void winograd_fetch_input(const WinogradJob *job, Range tiles) {
    const Product *product = job->winograd.product;
    if (product->window->input_strides[AXIS_X] > 4 * product->depth) {
        return;
    }
    Upcoming upcoming;
    upcoming.count = 0;
    add_input_tiles(&upcoming, &job->winograd, tiles);
    for (int i = 0; i < upcoming.count; i++) {
        // Loads, because most of so many prefetches would be dropped.
        for (int64_t j = 0; j < upcoming.spans[i].count; j += CACHE_LINE / sizeof(float)) {
            (void)*(const volatile char *)(upcoming.spans[i].start + j);
        }
    }
}

static void streamed_task(void *context, int64_t index, int seat) {
    WinogradJob *job = context;
    const Kernels *kernels = job->kernels;
    const WinogradPlan *plan = job->plan;
    int64_t block = index / plan->panels;
    Range tiles = winograd_block_tiles(plan, block);
    Range strips = range_piece(plan->strips, plan->panels, index % plan->panels);
    WinogradProducts products = seat_products(job, seat, tiles);
    if (products.tiles == 0) {
        return;
    }
    if (job->held[seat].block != block) {
        winograd_fetch_input(job, tiles);
        kernels->winograd_input(&job->winograd, tiles, &products.inputs);
        job->held[seat].block = block;
    }
    for (int64_t strip = strips.first; strip < strips.end; strip++) {
        kernels->winograd_stream(&job->winograd, products.tiles, strip, &products.inputs,
                                 &products.sums);
        winograd_send(job, tiles, (Range){strip, strip + 1}, &products.sums);
    }
}

bool winograd_run(const CpuDevice *cpu, const Product *product, const WinogradPlan *plan,
                  Seats seats) {
    const int64_t *output = product->window->output;
    WinogradJob job;
    job.cpu = cpu;
    job.kernels = cpu->kernels;
    job.plan = plan;
    job.winograd = (Winograd){product, plan->form, ceil_div(output[AXIS_Y], plan->form.size),
                              ceil_div(output[AXIS_X], plan->form.size), plan->pools};
    job.seats = seats;
    atomic_init(&job.sound, true);
    for (int seat = 0; seat < plan->threads; seat++) {
        job.held[seat].block = NOTHING_HELD;
    }
    PoolTask *task = plan->resident ? resident_task : streamed_task;
    pool_run(plan->threads, plan->blocks * plan->panels,
             product->fixed ? fixed_winograd_task : task, &job);
    return atomic_load(&job.sound);
}
