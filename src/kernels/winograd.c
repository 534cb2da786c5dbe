// The transforms of a Winograd convolution: of its input and its output.
#include "kernels/isa.h"
#include "kernels/prefetch.h"
#include "kernels/prologue.h"
#include "kernels/sink.h"
#include "kernels/smear.h"
#include "kernels/winograd_transforms.h"

// Walks through tiles in row-major order, giving each one's first output pixel.
typedef struct TileCursor {
    int64_t image;
    int64_t y;
    int64_t x;
} TileCursor;

ALWAYS_INLINE TileCursor tile_cursor(const Winograd *winograd, int64_t tile) {
    int64_t line = tile / winograd->tiles_across;
    return (TileCursor){line / winograd->tiles_down,
                        line % winograd->tiles_down * winograd->form.size,
                        tile % winograd->tiles_across * winograd->form.size};
}

ALWAYS_INLINE void next_tile(const Geometry *window, int size, TileCursor *at) {
    at->x += size;
    if (at->x >= window->output[AXIS_X]) {
        at->x = 0;
        at->y += size;
        if (at->y >= window->output[AXIS_Y]) {
            at->y = 0;
            at->image++;
        }
    }
}

// The input under one tile.
typedef struct Patch {
    const float *input;
    int64_t offset; // of the corner, which may be in the padding
    int64_t line_stride;
    int64_t pixel_stride;
    int64_t ahead;         // from here to the patch that comes next
    unsigned lines_inside; // a bit for each
    unsigned pixels_inside;
    const Prologue *prologue;
    int64_t channel;
} Patch;

ALWAYS_INLINE unsigned bits_inside(int64_t start, int count, int64_t size) {
    int64_t first = min_i64(max_i64(-start, 0), count);
    int64_t end = min_i64(max_i64(size - start, first), count);
    return (1U << end) - (1U << first);
}

ALWAYS_INLINE void apply_prologue(const Patch *patch, unsigned inside, int count, int lanes,
                                  Vec *line) {
    PrologueLanes prologue = prologue_lanes(patch->prologue, patch->channel, lanes);
    UNROLLED for (int x = 0; x < count; x++) {
        if (inside >> x & 1) {
            line[x] = prologue_apply(prologue, line[x]);
        }
    }
}

// `clear` is a constant, and says that the whole patch is inside the image.
ALWAYS_INLINE void transform_patch(TileForm form, const Patch *patch, bool clear, int lanes,
                                   float *to, int64_t point_stride) {
    const int span = form_span(form);
    Vec across[MAX_POINTS][MAX_POINTS];
    int64_t offset = patch->offset;
    for (int y = 0; y < span; y++, offset += patch->line_stride) {
        unsigned inside = patch->lines_inside >> y & 1 ? patch->pixels_inside : 0;
        Vec line[MAX_POINTS];
        UNROLLED for (int x = 0; x < span; x++) {
            prefetch_near(patch->input, offset + x * patch->pixel_stride + patch->ahead);
            line[x] = clear || (inside >> x & 1)
                          ? vec_load_part(patch->input + (offset + x * patch->pixel_stride), lanes)
                          : vec_zero();
        }
        if (patch->prologue) {
            apply_prologue(patch, clear ? ~0U : inside, span, lanes, line);
        }
        form_input(form, line, across[y]);
    }
    for (int x = 0; x < span; x++) {
        Vec column[MAX_POINTS];
        Vec points[MAX_POINTS];
        UNROLLED for (int y = 0; y < span; y++) {
            column[y] = across[y][x];
        }
        form_input(form, column, points);
        UNROLLED for (int y = 0; y < span; y++, to += point_stride) {
            vec_store(to, points[y]);
        }
    }
}

ALWAYS_INLINE void transform_tiles(TileForm form, const Winograd *winograd, Range tiles,
                                   PointMatrices to) {
    const Product *product = winograd->product;
    const Geometry *window = product->window;
    const int64_t depth = product->depth;
    const unsigned all = (1U << (form_span(form))) - 1;
    Patch patch = {.line_stride = window->input_strides[AXIS_Y],
                   .pixel_stride = window->input_strides[AXIS_X],
                   .prologue = product->prologue};
    TileCursor at = tile_cursor(winograd, tiles.first);
    for (int64_t tile = tiles.first; tile < tiles.end; tile++, to.data += to.row_stride) {
        int64_t top = at.y * form.stride - window->padding[AXIS_Y];
        int64_t left = at.x * form.stride - window->padding[AXIS_X];
        patch.offset =
            at.image * window->batch_stride + top * patch.line_stride + left * patch.pixel_stride;
        patch.lines_inside = bits_inside(top, form_span(form), window->input[AXIS_Y]);
        patch.pixels_inside = bits_inside(left, form_span(form), window->input[AXIS_X]);
        for (int64_t channel = 0; channel < depth; channel += LANES) {
            int lanes = lanes_within(depth - channel);
            patch.input = product->input + channel;
            patch.channel = channel;
            patch.ahead = channel + LANES < depth ? 2 * LANES - 1
                                                  : form_span(form) * patch.pixel_stride - channel;
            float *points =
                to.data + channel / WINOGRAD_CHUNK * to.chunk_stride + channel % WINOGRAD_CHUNK;
            if ((patch.lines_inside & patch.pixels_inside) == all) {
                transform_patch(form, &patch, true, lanes, points, to.point_stride);
            } else {
                transform_patch(form, &patch, false, lanes, points, to.point_stride);
            }
        }
        next_tile(window, form.size, &at);
    }
}

typedef Vec HalfRestored[MAX_POINTS][MAX_TILE];

ALWAYS_INLINE void restore_down(TileForm form, const float *from, int64_t point_stride,
                                HalfRestored down) {
    const int span = form_span(form);
    for (int x = 0; x < span; x++) {
        Vec points[MAX_POINTS];
        UNROLLED for (int y = 0; y < span; y++, from += point_stride) {
            points[y] = vec_load(from);
        }
        form_output(form, points, down[x]);
    }
}

ALWAYS_INLINE void restore_line(TileForm form, HalfRestored down, int y, Vec *line) {
    Vec points[MAX_POINTS];
    UNROLLED for (int x = 0; x < form_span(form); x++) {
        points[x] = down[x][y];
    }
    form_output(form, points, line);
}

// These two return the magnitudes of the tile's results before the sink.

ALWAYS_INLINE Magnitudes send_pooled_tile(TileForm form, HalfRestored down, const Sink *sink,
                                          const Geometry *window, const TileCursor *at,
                                          int64_t column) {
    const int size = form.size;
    int64_t height = window->output[AXIS_Y] / 2;
    int64_t width = window->output[AXIS_X] / 2;
    int64_t row = (at->image * height + at->y / 2) * width + at->x / 2;
    int lines = (int)min_i64(size / 2, height - at->y / 2);
    int pixels = (int)min_i64(size / 2, width - at->x / 2);
    Magnitudes sizes = magnitudes_start();
    for (int y = 0; y < lines; y++, row += width) {
        Vec upper[MAX_TILE];
        Vec lower[MAX_TILE];
        restore_line(form, down, 2 * y, upper);
        restore_line(form, down, 2 * y + 1, lower);
        magnitudes_note(&sizes, upper, size, 2 * pixels);
        magnitudes_note(&sizes, lower, size, 2 * pixels);
        UNROLLED for (int x = 0; x < size / 2; x++) {
            upper[x] = vec_max(vec_max(upper[2 * x], upper[2 * x + 1]),
                               vec_max(lower[2 * x], lower[2 * x + 1]));
        }
        sink_store(sink, upper, size / 2, pixels, row, column,
                   lanes_within(sink->columns - column));
    }
    return sizes;
}

ALWAYS_INLINE Magnitudes send_tile(TileForm form, HalfRestored down, const Sink *sink,
                                   const Geometry *window, const TileCursor *at, int64_t column) {
    const int size = form.size;
    int64_t width = window->output[AXIS_X];
    int64_t row = (at->image * window->output[AXIS_Y] + at->y) * width + at->x;
    int lines = (int)min_i64(size, window->output[AXIS_Y] - at->y);
    int pixels = (int)min_i64(size, width - at->x);
    int lanes = lanes_within(sink->columns - column);
    Magnitudes sizes = magnitudes_start();
    for (int y = 0; y < lines; y++, row += width) {
        Vec line[MAX_TILE];
        restore_line(form, down, y, line);
        if (pixels == size) {
            magnitudes_note(&sizes, line, size, size);
            sink_store(sink, line, size, size, row, column, lanes);
        } else {
            magnitudes_note(&sizes, line, size, pixels);
            sink_store(sink, line, size, pixels, row, column, lanes);
        }
    }
    return sizes;
}

static void finish_tile(const Winograd *winograd, const TileCursor *at, Range strips) {
    const Geometry *window = winograd->product->window;
    int64_t width = window->output[AXIS_X];
    int64_t pixels = min_i64(winograd->form.size, width - at->x);
    for (int64_t y = at->y; y < min_i64(at->y + winograd->form.size, window->output[AXIS_Y]); y++) {
        int64_t row = (at->image * window->output[AXIS_Y] + y) * width + at->x;
        ISA_NAME(sink_finish)(&winograd->product->sink, (Range){row, row + pixels}, strips);
    }
}

ALWAYS_INLINE bool restore_tiles(TileForm form, const Winograd *winograd, Range tiles, Range strips,
                                 PointMatrices from) {
    const Sink sink = winograd->product->sink;
    const Geometry *window = winograd->product->window;
    TileCursor at = tile_cursor(winograd, tiles.first);
    bool sound = true;
    for (int64_t tile = tiles.first; tile < tiles.end; tile++, from.data += from.row_stride) {
        Magnitudes all = {0};
        for (int64_t strip = strips.first; strip < strips.end; strip++) {
            const float *sums = from.data + (strip - strips.first) * LANES;
            HalfRestored down;
            restore_down(form, sums, from.point_stride, down);
            Magnitudes sizes = form.size % 2 == 0 && form.stride == 1 && winograd->pools
                                   ? send_pooled_tile(form, down, &sink, window, &at, strip * LANES)
                                   : send_tile(form, down, &sink, window, &at, strip * LANES);
            magnitudes_join(&all, sizes);
        }
        const TilePixels pixels = {at.image, {0, at.y, at.x}, {1, form.size, form.size}, 1};
        sound = sound && tile_is_sound(all, winograd->product, &pixels);
        if (sink_has_late_stages(&sink)) {
            finish_tile(winograd, &at, strips);
        }
        next_tile(window, form.size, &at);
    }
    return sound;
}

void ISA_NAME(winograd_input)(const Winograd *winograd, Range tiles, const PointMatrices *to) {
#define INPUT_CASE(m, step)                                              \
    if (winograd->form.size == (m) && winograd->form.stride == (step)) { \
        transform_tiles((TileForm){m, step}, winograd, tiles, *to);      \
    }
    TILE_FORMS(INPUT_CASE)
}

bool ISA_NAME(winograd_output)(const Winograd *winograd, Range tiles, Range strips,
                               const PointMatrices *from) {
#define OUTPUT_CASE(m, step)                                                       \
    if (winograd->form.size == (m) && winograd->form.stride == (step)) {           \
        return restore_tiles((TileForm){m, step}, winograd, tiles, strips, *from); \
    }
    TILE_FORMS(OUTPUT_CASE)
    return false;
}
