// Depthwise convolutions of bytes.
//
// A dot product wants four terms of one channel in one word. So four lines of the input are first
// interleaved into a plane, in which each pixel of a padded line has a word for each channel. A
// window of more than four lines has several planes.
#include "kernels/isa.h"
#include "kernels/panel.h"

// Where things lie in a thread's scratch memory.
typedef struct Workspace {
    int64_t width; // of a plane, in pixels
    int64_t plane_count;
    int32_t *planes;
    int32_t *sums;
    int32_t *input_sums; // where weights have a zero point
    int32_t *ones;       // the weights that give those
    int64_t *offsets;
    uint8_t *padding; // one pixel of it
    size_t size;
} Workspace;

static void *take(char *scratch, size_t *used, int64_t vectors) {
    void *place = scratch ? scratch + *used : NULL;
    *used += (size_t)vectors * sizeof(Vec);
    return place;
}

static Workspace lay_out(const Geometry *window, void *scratch) {
    int64_t across = window->output[AXIS_X];
    int64_t reach = (window->kernel[AXIS_X] - 1) * window->dilation[AXIS_X] + 1;
    Workspace w = {.width = (across - 1) * window->stride[AXIS_X] + reach,
                   .plane_count = ceil_div(window->kernel[AXIS_Y], WORD_BYTES)};
    int64_t words = w.plane_count * window->kernel[AXIS_X];
    w.planes = take(scratch, &w.size, w.plane_count * w.width * WAITING_STRIPS);
    w.sums = take(scratch, &w.size, across * WAITING_STRIPS);
    w.input_sums = take(scratch, &w.size, across * WAITING_STRIPS);
    w.ones = take(scratch, &w.size, words);
    w.offsets = take(scratch, &w.size, words);
    w.padding = take(scratch, &w.size, 1);
    return w;
}

size_t ISA_NAME(byte_depthwise_scratch_size)(const Geometry *window) {
    return lay_out(window, NULL).size;
}

static int64_t plane_height(const Geometry *window, int64_t plane) {
    return min_i64(WORD_BYTES, window->kernel[AXIS_Y] - plane * WORD_BYTES);
}

// The pixels of a plane that lie over the input.
static Range inside(const Geometry *window, const Workspace *w) {
    int64_t first = min_i64(window->padding[AXIS_X], w->width);
    return (Range){first, min_i64(first + window->input[AXIS_X], w->width)};
}

static void prepare(const ByteImage *image, const Workspace *w) {
    const Geometry *window = image->window;
    Range over_input = inside(window, w);
    memset(w->padding, image->fill, WAITING_COLUMNS);
    for (int64_t plane = 0, word = 0; plane < w->plane_count; plane++) {
        int32_t ones = EACH_BYTE >> (WORD_BYTES - plane_height(window, plane)) * BYTE_BITS;
        for (int64_t x = 0; x < window->kernel[AXIS_X]; x++, word++) {
            w->offsets[word] = (plane * w->width + x * window->dilation[AXIS_X]) * WAITING_COLUMNS;
            vec_store_ints(w->ones + word * LANES, vec_set_int(ones));
        }
        int32_t *pixels = w->planes + plane * w->width * WAITING_COLUMNS;
        const size_t pixel_size = WAITING_COLUMNS * sizeof *pixels;
        memset(pixels, image->fill, (size_t)over_input.first * pixel_size);
        memset(pixels + over_input.end * WAITING_COLUMNS, image->fill,
               (size_t)(w->width - over_input.end) * pixel_size);
    }
}

// A line of the input, from one channel on. In the padding, it is one pixel over and over.
typedef struct Source {
    const uint8_t *data;
    int64_t step;
} Source;

// The weights are zero for the bytes of a word past `height`, so any will do there.
ALWAYS_INLINE void interleave_lines(const Source *shared, int height, size_t columns, int64_t width,
                                    int32_t *pixels) {
    Source sources[WORD_BYTES];
    memcpy(sources, shared, sizeof sources);
    for (int64_t x = 0; x < width; x++, pixels += WAITING_COLUMNS) {
        VecBytes lines[WORD_BYTES];
        UNROLLED for (int i = 0; i < WORD_BYTES; i++) {
            lines[i] = i < height ? vec_load_some(sources[i].data + x * sources[i].step, columns)
                                  : lines[0];
        }
        VecInt words[WAITING_STRIPS];
        vec_interleave_four(lines, words);
        UNROLLED for (int s = 0; s < WAITING_STRIPS; s++) {
            if (s < WAITING_STRIPS / 2 || columns > WAITING_COLUMNS / 2) {
                vec_store_ints(pixels + s * LANES, words[s]);
            }
        }
    }
}

static void interleave(const Source *sources, int64_t height, size_t columns, int64_t width,
                       int32_t *pixels) {
    if (columns < WAITING_COLUMNS) {
        interleave_lines(sources, WORD_BYTES, columns, width, pixels);
    } else if (height < WORD_BYTES) {
        interleave_lines(sources, WORD_BYTES - 1, WAITING_COLUMNS, width, pixels);
    } else {
        interleave_lines(sources, WORD_BYTES, WAITING_COLUMNS, width, pixels);
    }
}

// For one line of the output. `data` is the panel's first channel in that line's image.
static void fill_planes(const ByteImage *image, const Workspace *w, const uint8_t *data,
                        size_t columns, int64_t line) {
    const Geometry *window = image->window;
    Range over_input = inside(window, w);
    int64_t top = line * window->stride[AXIS_Y] - window->padding[AXIS_Y];
    for (int64_t plane = 0; plane < w->plane_count; plane++) {
        int64_t height = plane_height(window, plane);
        Source sources[WORD_BYTES];
        for (int64_t i = 0; i < WORD_BYTES; i++) {
            int64_t y = top + (plane * WORD_BYTES + i) * window->dilation[AXIS_Y];
            sources[i] = i < height && y >= 0 && y < window->input[AXIS_Y]
                             ? (Source){data + y * window->input_strides[AXIS_Y],
                                        window->input_strides[AXIS_X]}
                             : (Source){w->padding, 0};
        }
        interleave(sources, height, columns, over_input.end - over_input.first,
                   w->planes + (plane * w->width + over_input.first) * WAITING_COLUMNS);
    }
}

static void subtract_weight_zeros(const IntegerProduct *product, const Panel *panel,
                                  const Workspace *w, const DotLine *line) {
    static const int32_t NO_STARTS[WAITING_COLUMNS];
    DotPanel ones = {w->ones, 0, product->words, panel->dots.strips, NO_STARTS};
    product->dots->depthwise(&ones, line, NULL, w->input_sums);
    for (int64_t x = 0; x < line->count; x++) {
        for (int s = 0; s < ones.strips; s++) {
            int64_t at = x * WAITING_COLUMNS + s * LANES;
            VecUnsigned excess = (VecUnsigned)vec_load(panel->zeros + s * LANES) *
                                 (VecUnsigned)vec_load(w->input_sums + at);
            vec_store_ints(w->sums + at, (VecInt)((VecUnsigned)vec_load(w->sums + at) - excess));
        }
    }
}

static void convolve_line(const IntegerProduct *product, const Panel *panel, const Workspace *w,
                          const DotLine *line) {
    if (panel->is_direct && !panel->bytes.addend) {
        product->dots->depthwise(&panel->dots, line, &panel->bytes, NULL);
        return;
    }
    product->dots->depthwise(&panel->dots, line, NULL, w->sums);
    if (product->has_zeros) {
        subtract_weight_zeros(product, panel, w, line);
    }
    Range rows = {line->first_row, line->first_row + line->count};
    ISA_NAME(finish_integers)(&product->sink, panel, w->sums, rows);
}

static void convolve_panel(const IntegerProduct *product, const ByteImage *image,
                           const Workspace *w, Range lines, Range strips) {
    const Geometry *window = image->window;
    Panel panel;
    ISA_NAME(open_panel)(product, strips, &panel);
    DotLine line = {w->planes, w->offsets, window->stride[AXIS_X] * WAITING_COLUMNS,
                    window->output[AXIS_X], 0};
    size_t columns = (size_t)(min_i64(strips.end * LANES, image->channels) - strips.first * LANES);
    int64_t batch = lines.first / window->output[AXIS_Y];
    int64_t y = lines.first % window->output[AXIS_Y];
    for (int64_t i = lines.first; i < lines.end; i++) {
        fill_planes(image, w, image->data + batch * window->batch_stride + strips.first * LANES,
                    columns, y);
        line.first_row = i * line.count;
        convolve_line(product, &panel, w, &line);
        if (++y == window->output[AXIS_Y]) {
            y = 0;
            batch++;
        }
    }
}

__attribute__((nonnull)) void ISA_NAME(byte_depthwise)(const IntegerProduct *product,
                                                       const ByteImage *image, Range lines,
                                                       Range strips, void *scratch) {
    Workspace w = lay_out(image->window, scratch);
    prepare(image, &w);
    for (int64_t first = strips.first; first < strips.end; first += WAITING_STRIPS) {
        Range panel = {first, min_i64(first + WAITING_STRIPS, strips.end)};
        convolve_panel(product, image, &w, lines, panel);
    }
}
