// Depthwise convolutions of bytes.
//
// A dot product wants four terms of one channel in one word. So each pixel of a padded line has a
// word for each channel, into which the lines of the input are shifted as the window moves down.
// A window of more than four lines has several such planes.
#include "kernels/isa.h"
#include "kernels/panel.h"

// Where things lie in a thread's scratch memory.
typedef struct Workspace {
    int64_t width; // of a plane, in pixels
    int64_t plane_count;
    int64_t lines; // whose sums go through the buffer at once
    int32_t *planes;
    int32_t *sums;
    int32_t *input_sums; // of one line, where weights have a zero point
    int32_t *ones;       // the weights that give those
    int64_t *offsets;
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
                   .plane_count = ceil_div(window->kernel[AXIS_Y], WORD_BYTES),
                   .lines = max_i64(CHUNK_ROWS / across, 1)};
    int64_t words = w.plane_count * window->kernel[AXIS_X];
    w.planes = take(scratch, &w.size, w.plane_count * w.width * WAITING_STRIPS);
    w.sums = take(scratch, &w.size, w.lines * across * WAITING_STRIPS);
    w.input_sums = take(scratch, &w.size, across * WAITING_STRIPS);
    w.ones = take(scratch, &w.size, words);
    w.offsets = take(scratch, &w.size, words);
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
    const uint32_t each_byte = 0x01010101;
    Range over_input = inside(window, w);
    for (int64_t plane = 0, word = 0; plane < w->plane_count; plane++) {
        uint32_t ones = each_byte >> (WORD_BYTES - plane_height(window, plane)) * BYTE_BITS;
        for (int64_t x = 0; x < window->kernel[AXIS_X]; x++, word++) {
            w->offsets[word] = (plane * w->width + x * window->dilation[AXIS_X]) * WAITING_COLUMNS;
            vec_store_ints(w->ones + word * LANES, vec_set_int((int32_t)ones));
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

ALWAYS_INLINE void shift_strip(const Source *sources, int count, int64_t column, int lanes,
                               int64_t width, int32_t *pixels) {
    Source lines[WORD_BYTES];
    UNROLLED for (int i = 0; i < count; i++) {
        lines[i] = (Source){sources[i].data + column, sources[i].step};
    }
#pragma GCC unroll 2
    for (int64_t x = 0; x < width; x++) {
        int32_t *pixel = pixels + x * WAITING_COLUMNS + column;
        VecUnsigned words = (VecUnsigned)vec_load(pixel);
        UNROLLED for (int i = 0; i < count; i++) {
            words = words << BYTE_BITS |
                    (VecUnsigned)vec_load_bytes(lines[i].data + x * lines[i].step, lanes);
        }
        vec_store_ints(pixel, (VecInt)words);
    }
}

// Two lines at a time, if there are two.
static void shift_in(const Source *sources, int64_t count, int64_t columns, int64_t width,
                     int32_t *pixels) {
    for (int64_t column = 0; column < columns; column += LANES) {
        int lanes = lanes_within(columns - column);
        int64_t i = 0;
        for (; lanes == LANES && i + 2 <= count; i += 2) {
            shift_strip(sources + i, 2, column, LANES, width, pixels);
        }
        for (; i < count; i++) {
            if (lanes == LANES) {
                shift_strip(sources + i, 1, column, LANES, width, pixels);
            } else {
                shift_strip(sources + i, 1, column, lanes, width, pixels);
            }
        }
    }
}

// One panel of channels, at one line of the output.
typedef struct Position {
    int64_t column;
    int64_t columns;
    int64_t image;
    int64_t y;
    bool follows; // the planes hold the line above
    uint8_t padding[WAITING_COLUMNS];
} Position;

static void fill_planes(const ByteImage *image, const Workspace *w, const Position *at) {
    const Geometry *window = image->window;
    Range over_input = inside(window, w);
    const uint8_t *data = image->data + at->image * window->batch_stride + at->column;
    int64_t top = at->y * window->stride[AXIS_Y] - window->padding[AXIS_Y];
    for (int64_t plane = 0; plane < w->plane_count; plane++) {
        int64_t height = plane_height(window, plane);
        bool keeps_lines = at->follows && window->dilation[AXIS_Y] == 1;
        int64_t count = keeps_lines ? min_i64(window->stride[AXIS_Y], height) : height;
        Source sources[WORD_BYTES];
        for (int64_t i = 0; i < count; i++) {
            int64_t y = top + (plane * WORD_BYTES + height - count + i) * window->dilation[AXIS_Y];
            sources[i] = y >= 0 && y < window->input[AXIS_Y]
                             ? (Source){data + y * window->input_strides[AXIS_Y],
                                        window->input_strides[AXIS_X]}
                             : (Source){at->padding, 0};
        }
        shift_in(sources, count, at->columns, over_input.end - over_input.first,
                 w->planes + (plane * w->width + over_input.first) * WAITING_COLUMNS);
    }
}

static void subtract_weight_zeros(const IntegerProduct *product, const PanelTerms *terms,
                                  int strips, const Workspace *w, const DotLine *line,
                                  int32_t *sums) {
    static const int32_t NO_STARTS[WAITING_COLUMNS];
    DotPanel ones = {w->ones, 0, product->words, strips, NO_STARTS};
    product->dots->depthwise(&ones, line, w->input_sums);
    for (int64_t x = 0; x < line->count; x++) {
        for (int s = 0; s < strips; s++) {
            int64_t at = x * WAITING_COLUMNS + s * LANES;
            VecUnsigned excess = (VecUnsigned)vec_load(terms->zeros + s * LANES) *
                                 (VecUnsigned)vec_load(w->input_sums + at);
            vec_store_ints(sums + at, (VecInt)((VecUnsigned)vec_load(sums + at) - excess));
        }
    }
}

static void convolve_panel(const IntegerProduct *product, const ByteImage *image,
                           const Workspace *w, Range lines, Range strips) {
    const Geometry *window = image->window;
    int64_t across = window->output[AXIS_X];
    PanelTerms terms;
    DotPanel panel = ISA_NAME(open_panel)(product, strips, &terms);
    DotLine line = {w->planes, w->offsets, window->stride[AXIS_X] * WAITING_COLUMNS, across};
    Position at = {.column = strips.first * LANES,
                   .columns = min_i64(strips.end * LANES, image->channels) - strips.first * LANES,
                   .image = lines.first / window->output[AXIS_Y],
                   .y = lines.first % window->output[AXIS_Y]};
    memset(at.padding, image->fill, sizeof at.padding);
    for (int64_t first = lines.first; first < lines.end; first += w->lines) {
        int64_t count = min_i64(w->lines, lines.end - first);
        for (int64_t i = 0; i < count; i++) {
            int32_t *sums = w->sums + i * across * WAITING_COLUMNS;
            fill_planes(image, w, &at);
            product->dots->depthwise(&panel, &line, sums);
            if (product->has_zeros) {
                subtract_weight_zeros(product, &terms, panel.strips, w, &line, sums);
            }
            at.follows = ++at.y < window->output[AXIS_Y];
            at.image += !at.follows;
            at.y = at.follows ? at.y : 0;
        }
        Range rows = {first * across, (first + count) * across};
        ISA_NAME(finish_integers)(&product->sink, w->sums, rows, strips);
    }
}

void ISA_NAME(byte_depthwise)(const IntegerProduct *product, const ByteImage *image, Range lines,
                              Range strips, void *scratch) {
    Workspace w = lay_out(image->window, scratch);
    prepare(image, &w);
    for (int64_t first = strips.first; first < strips.end; first += WAITING_STRIPS) {
        Range panel = {first, min_i64(first + WAITING_STRIPS, strips.end)};
        convolve_panel(product, image, &w, lines, panel);
    }
}
