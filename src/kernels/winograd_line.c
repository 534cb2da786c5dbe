// The transforms of Winograd's method along one axis.
#include "kernels/isa.h"
#include "kernels/sink.h"
#include "kernels/smear.h"
#include "kernels/winograd_transforms.h"

// The tile of F(m, 3) that has the same points.
enum { SIZE = LINE_POINTS - 2 };

// Tiles visit memory in jumps, which the CPU's own prefetching does not follow. Together they cover
// it in order, though, so each access fetches what lies this far ahead.
enum { AHEAD_BYTES = 8 << 10 };

ALWAYS_INLINE void fetch_ahead(const float *data) {
    __builtin_prefetch((const char *)data + AHEAD_BYTES, 0, 2);
}

ALWAYS_INLINE void fetch_sink_ahead(const Sink *sink, int64_t row, int64_t column) {
    fetch_ahead(sink_address(sink, row, column));
    if (sink->residual.data) {
        fetch_ahead(sink->residual.data + row * sink->residual.stride + column);
    }
    if (sink->skip.data) {
        fetch_ahead(sink->skip.data + row * sink->skip.stride + column);
    }
}

ALWAYS_INLINE int other_axis(const WinogradLine *line) {
    return line->axis == AXIS_X ? AXIS_Y : AXIS_X;
}

ALWAYS_INLINE int tile_outputs(const WinogradLine *line) {
    return LINE_POINTS + 1 - line->taps;
}

// `taps` has zeros from the segment's end on.
ALWAYS_INLINE void evaluate_segment(const Vec *taps, Vec last, Vec *u) {
    const Points points = points_for(SIZE);
    u[0] = taps[0];
    UNROLLED for (int pair = 0; pair < MAX_PAIRS; pair++) {
        float p = points.values[pair];
        Vec even = add_multiple(taps[0], p * p, add_multiple(taps[2], p * p, taps[4]));
        Vec odd = add_multiple(taps[1], p * p, taps[3]);
        u[1 + 2 * pair] = add_multiple(even, p, odd);
        u[2 + 2 * pair] = add_multiple(even, -p, odd);
    }
    u[LINE_POINTS - 1] = last;
}

ALWAYS_INLINE void store_points(const Vec *points, int lanes, float *to, int64_t point_stride) {
    UNROLLED for (int point = 0; point < LINE_POINTS; point++) {
        vec_store_part(to + point * point_stride, points[point], lanes);
    }
}

void ISA_NAME(line_weights)(const Product *product, const WinogradLine *line, int64_t strip,
                            const PointMatrices *to) {
    const int64_t *kernel = product->window->kernel;
    const int64_t run = product->depth * LANES;
    const int64_t tap_strides[IMAGE_AXES] = {0, kernel[AXIS_X] * run, run};
    const int64_t step = tap_strides[line->axis];
    const int64_t point_stride = to->point_stride;
    float *out = to->data + strip * to->row_stride;
    for (int64_t other = 0; other < kernel[other_axis(line)]; other++) {
        for (int64_t first = 0; first < kernel[line->axis]; first += line->taps) {
            const float *from = product->weights + strip * product->strip_stride +
                                other * tap_strides[other_axis(line)] + first * step;
            const int64_t count = min_i64(line->taps, kernel[line->axis] - first);
            const bool is_whole = count == line->taps;
            for (int64_t k = 0; k < run; k += LANES, out += LANES) {
                Vec taps[LINE_MOST_TAPS];
                Vec points[LINE_POINTS];
                UNROLLED for (int i = 0; i < LINE_MOST_TAPS; i++) {
                    taps[i] = i < count ? vec_load(from + i * step + k) : vec_zero();
                }
                Vec last = is_whole ? vec_load(from + (count - 1) * step + k) : vec_zero();
                evaluate_segment(taps, last, points);
                store_points(points, LANES, out, point_stride);
            }
        }
    }
}

// A tile's first output.
typedef struct Start {
    int64_t image;
    int64_t across;
    int64_t along;
} Start;

static Start tile_start(const Geometry *window, const WinogradLine *line, int64_t tile) {
    int64_t dilation = window->dilation[line->axis];
    int64_t lines = window->output[other_axis(line)];
    int64_t within = tile % line->line_tiles;
    return (Start){tile / line->line_tiles / lines, tile / line->line_tiles % lines,
                   within / dilation * dilation * tile_outputs(line) + within % dilation};
}

// `pixels` is a line of the input, or NULL in the padding. Those after the first `count` would meet
// only the zeros that fill up a short segment, and are left out so that they cannot smear.
static void transform_segment(const Product *product, int axis, const float *pixels, int64_t first,
                              int64_t count, float *to, int64_t point_stride) {
    const Geometry *window = product->window;
    const int64_t depth = product->depth;
    const float *from[LINE_POINTS];
    UNROLLED for (int i = 0; i < LINE_POINTS; i++) {
        int64_t position = first + i * window->dilation[axis];
        bool inside = pixels && i < count && (uint64_t)position < (uint64_t)window->input[axis];
        from[i] = inside ? pixels + position * window->input_strides[axis] : NULL;
    }
    for (int64_t channel = 0; channel < depth; channel += LANES) {
        int lanes = lanes_within(depth - channel);
        Vec inputs[LINE_POINTS];
        Vec points[LINE_POINTS];
        UNROLLED for (int i = 0; i < LINE_POINTS; i++) {
            inputs[i] = vec_zero();
            if (from[i]) {
                inputs[i] = vec_load_part(from[i] + channel, lanes);
                fetch_ahead(from[i] + channel);
            }
        }
        transform_input(SIZE, inputs, points);
        store_points(points, lanes, to + channel, point_stride);
    }
}

void ISA_NAME(line_input)(const Product *product, const WinogradLine *line, Range tiles,
                          const PointMatrices *to) {
    const Geometry *window = product->window;
    const int axis = line->axis;
    const int other = other_axis(line);
    for (int64_t tile = tiles.first; tile < tiles.end; tile++) {
        Start start = tile_start(window, line, tile);
        float *out = to->data + (tile - tiles.first) * to->row_stride;
        for (int64_t tap = 0; tap < window->kernel[other]; tap++) {
            int64_t across = start.across * window->stride[other] + tap * window->dilation[other] -
                             window->padding[other];
            const float *pixels = (uint64_t)across < (uint64_t)window->input[other]
                                      ? product->input + start.image * window->batch_stride +
                                            across * window->input_strides[other]
                                      : NULL;
            for (int64_t segment = 0; segment < line->segments; segment++, out += product->depth) {
                int64_t first = start.along + segment * line->taps * window->dilation[axis] -
                                window->padding[axis];
                int64_t taps = min_i64(line->taps, window->kernel[axis] - segment * line->taps);
                transform_segment(product, axis, pixels, first, tile_outputs(line) + taps - 1, out,
                                  to->point_stride);
            }
        }
    }
}

// One strip of a tile's outputs. The point at infinity belongs to the last of them.
ALWAYS_INLINE void restore_tile(const float *sums, int64_t point_stride, int count, Vec *outputs) {
    Vec points[LINE_POINTS];
    UNROLLED for (int point = 0; point < LINE_POINTS - 1; point++) {
        points[point] = vec_load(sums + point * point_stride);
    }
    points[LINE_POINTS - 1] = vec_zero();
    transform_output(SIZE, SIZE, points, outputs);
    outputs[count - 1] += vec_load(sums + (LINE_POINTS - 1) * point_stride);
}

bool ISA_NAME(line_output)(const Product *product, const WinogradLine *line, Range tiles,
                           const PointMatrices *from) {
    const Geometry *window = product->window;
    const Sink sink = product->sink;
    const int64_t row_strides[IMAGE_AXES] = {0, window->output[AXIS_X], 1};
    const int64_t dilation = window->dilation[line->axis];
    const int64_t step = dilation * row_strides[line->axis];
    bool sound = true;
    for (int64_t tile = tiles.first; tile < tiles.end; tile++) {
        Start start = tile_start(window, line, tile);
        int64_t left = max_i64(window->output[line->axis] - start.along, 0);
        int64_t count = min_i64(ceil_div(left, dilation), tile_outputs(line));
        int64_t row = start.image * window->output[AXIS_Y] * window->output[AXIS_X] +
                      start.across * row_strides[other_axis(line)] +
                      start.along * row_strides[line->axis];
        const float *sums = from->data + (tile - tiles.first) * from->row_stride;
        Magnitudes all = {0};
        for (int64_t column = 0; column < sink.columns; column += LANES) {
            Vec outputs[SIZE];
            restore_tile(sums + column, from->point_stride, tile_outputs(line), outputs);
            Magnitudes sizes = magnitudes_start();
            for (int64_t i = 0; i < count; i++) {
                Vec output = outputs[i];
                magnitudes_note(&sizes, &output, 1, 1);
                fetch_sink_ahead(&sink, row + i * step, column);
                sink_store(&sink, &output, 1, 1, row + i * step, column,
                           lanes_within(sink.columns - column));
            }
            magnitudes_join(&all, sizes);
        }
        TilePixels pixels = {.image = start.image, .count = {1, 1, 1}, .step = dilation};
        pixels.first[other_axis(line)] = start.across;
        pixels.first[line->axis] = start.along;
        pixels.count[line->axis] = count;
        sound = sound && tile_is_sound(all, product, &pixels);
        for (int64_t i = 0; i < count && sink_has_late_stages(&sink); i++, row += step) {
            ISA_NAME(sink_finish)
            (&product->sink, (Range){row, row + 1}, (Range){0, ceil_div(sink.columns, LANES)});
        }
    }
    return sound;
}
