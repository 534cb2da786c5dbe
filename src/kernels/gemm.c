// Matrix products and direct convolutions. The input is never packed or unfolded: a tile reads it
// through one pointer for each row, in runs of consecutive floats, one run for each tap.
#include "kernels/isa.h"
#include "kernels/sink.h"
#include "kernels/tile.h"

// The depth of one pass over a panel, chosen so that it and the next fit in the second-level cache.
enum { PASS_DEPTH = 1024, LONGEST_RUN = PASS_DEPTH + PASS_DEPTH / 2 };

// The results of so many tiles are still in the first-level cache for the sink's late stages.
enum { FINISHED_TILES = 4 };

// What a tap in the padding reads.
static const float ZEROS[LONGEST_RUN];

// One tile, or several alike, each below the one before.
typedef struct Tile {
    // Row r of run i starts at pointers[i * pointer_step + r] + offsets[i].
    const float *const *pointers;
    int64_t pointer_step;
    const int64_t *offsets;
    int64_t runs;
    int64_t run_length;
    int64_t repeats;
    int64_t advance; // in the input, from one tile to the next
    const float *weights;
    int64_t strip_stride;
    Prefetch prefetch;
    bool resumes; // an earlier pass left its sums in the output
    const Sink *sink;
    int64_t row;
    int64_t column;
} Tile;

ALWAYS_INLINE void compute_tile(const Tile *tile, int64_t repeat, Prefetch *prefetch, int rows,
                                int strips) {
    const Sink *sink = tile->sink;
    const int64_t row = tile->row + repeat * rows;
    int last_lanes = lanes_within(sink->columns - tile->column - (int64_t)(strips - 1) * LANES);
    TileSums sums;
    tile_clear(sums, rows, strips);
    const float *weights = tile->weights;
    for (int64_t run = 0; run < tile->runs; run++) {
        const int64_t offset = tile->offsets[run] + repeat * tile->advance;
        const float *a[TILE_MAX_ROWS];
        UNROLLED for (int r = 0; r < rows; r++) {
            a[r] = tile->pointers[run * tile->pointer_step + r] + offset;
        }
        tile_multiply(sums, rows, strips, a, weights, tile->strip_stride, tile->run_length,
                      prefetch);
        weights += tile->run_length * LANES;
    }
    UNROLLED for (int s = 0; s < strips; s++) {
        int64_t column = tile->column + (int64_t)s * LANES;
        int lanes = s == strips - 1 ? last_lanes : LANES;
        Vec strip[TILE_MAX_ROWS];
        UNROLLED for (int r = 0; r < rows; r++) {
            strip[r] = sums[r][s];
        }
        if (tile->resumes) {
            sink_resume(sink, strip, rows, row, column, lanes);
        }
        sink_store(sink, strip, rows, rows, row, column, lanes);
    }
}

ALWAYS_INLINE void compute_tiles(const Tile *tile, int rows, int strips) {
    Prefetch prefetch = tile->prefetch;
    for (int64_t repeat = 0; repeat < tile->repeats; repeat++) {
        compute_tile(opaque(tile), repeat, &prefetch, rows, strips);
    }
}

#define DEFINE_TILE(rows, strips)                                  \
    static void compute_tile_##rows##x##strips(const Tile *tile) { \
        compute_tiles(tile, rows, strips);                         \
    }
TILE_SHAPES(DEFINE_TILE)

#define TILE_ENTRY(rows, strips) [rows][strips] = compute_tile_##rows##x##strips,
static void (*const TILES[TILE_MAX_ROWS + 1][TILE_MAX_STRIPS + 1])(const Tile *) = {
    TILE_SHAPES(TILE_ENTRY)};

// Part of the sum: some taps, and some of the depth of each.
typedef struct Pass {
    Range taps;
    Range depth;
    // How tiles clear of the padding read it. Taps that are neighbours in memory form one run.
    int64_t runs;
    int64_t run_length;
    int64_t *offsets;
    // Room for the pointers of tiles that touch the padding, and their offsets.
    const float **pointers;
    int64_t *depth_offsets;
    int64_t
        clear_end; // in a line of the output, the first pixel whose window passes the input's end
} Pass;

size_t ISA_NAME(gemm_scratch_size)(int64_t taps) {
    return (size_t)taps * (2 * sizeof(int64_t) + TILE_MAX_ROWS * sizeof(float *));
}

static void find_runs(const Product *product, Pass *pass) {
    const Geometry *window = product->window;
    pass->runs = pass->taps.end - pass->taps.first;
    pass->run_length = pass->depth.end - pass->depth.first;
    pass->offsets[0] = pass->depth.first;
    if (!window) {
        return;
    }
    int64_t tap[IMAGE_AXES];
    position_of(pass->taps.first, window->kernel, tap);
    int64_t merged = 1;
    if (pass->runs == product->taps && pass->run_length == product->depth &&
        window->dilation[AXIS_X] * window->input_strides[AXIS_X] == product->depth) {
        merged = window->kernel[AXIS_X];
    }
    for (int64_t i = 0; i < pass->runs; i++) {
        pass->depth_offsets[i] = 0;
        if (merged == 1 || tap[AXIS_X] == 0) {
            int64_t offset = pass->depth.first;
            for (int axis = 0; axis < IMAGE_AXES; axis++) {
                offset += tap[axis] * window->dilation[axis] * window->input_strides[axis];
            }
            pass->offsets[i / merged] = offset;
        }
        next_position(tap, window->kernel);
    }
    pass->runs /= merged;
    pass->run_length *= merged;
}

// The output pixel that a tile starts at.
typedef struct Cursor {
    int64_t image;
    int64_t position[IMAGE_AXES];
} Cursor;

// Where one output pixel's window starts, which may be in the padding.
typedef struct Corner {
    int64_t position[IMAGE_AXES];
    int64_t offset;
} Corner;

// Gives the cursor's corner and moves on. True if the window is clear of the padding.
ALWAYS_INLINE bool next_corner(const Geometry *window, Cursor *cursor, Corner *corner) {
    bool clear = true;
    corner->offset = cursor->image * window->batch_stride;
    UNROLLED for (int axis = 0; axis < IMAGE_AXES; axis++) {
        int64_t start = cursor->position[axis] * window->stride[axis] - window->padding[axis];
        int64_t last = start + (window->kernel[axis] - 1) * window->dilation[axis];
        corner->position[axis] = start;
        corner->offset += start * window->input_strides[axis];
        clear &= (start >= 0) & (last < window->input[axis]);
    }
    cursor->image += !next_position(cursor->position, window->output);
    return clear;
}

// The corners of a tile's rows, laid out so that a loop over all rows is vectorized.
typedef struct Corners {
    int64_t positions[IMAGE_AXES][TILE_MAX_ROWS];
    int64_t offsets[TILE_MAX_ROWS];
} Corners;

static void point_at_each_tap(const Product *product, const Pass *pass, const Corners *corners) {
    const Geometry window = *product->window;
    int64_t tap[IMAGE_AXES] = {0};
    if (pass->taps.first > 0) {
        position_of(pass->taps.first, window.kernel, tap);
    }
    const uintptr_t input = (uintptr_t)(product->input + pass->depth.first);
    const float **pointers = pass->pointers;
    for (int64_t left = pass->taps.end - pass->taps.first; left > 0; left--) {
        int64_t shift[IMAGE_AXES];
        int64_t offset = 0;
        UNROLLED for (int axis = 0; axis < IMAGE_AXES; axis++) {
            shift[axis] = tap[axis] * window.dilation[axis];
            offset += shift[axis] * window.input_strides[axis];
        }
        uintptr_t addresses[TILE_MAX_ROWS];
        for (int r = 0; r < TILE_MAX_ROWS; r++) {
            int64_t outside = 0; // in its sign
            UNROLLED for (int axis = 0; axis < IMAGE_AXES; axis++) {
                int64_t position = corners->positions[axis][r] + shift[axis];
                outside |= position | (window.input[axis] - 1 - position);
            }
            uintptr_t address = input + (uintptr_t)(corners->offsets[r] + offset) * sizeof(float);
            addresses[r] = outside < 0 ? (uintptr_t)ZEROS : address;
        }
        memcpy((void *)pointers, addresses, sizeof addresses);
        pointers += TILE_MAX_ROWS;
        next_position(tap, window.kernel);
    }
}

// The common case: the pixels of some tiles lie in one line of the image, all clear of the padding.
// Returns how many tiles, up to `most`.
ALWAYS_INLINE int64_t point_along_line(const Product *product, const Pass *pass, Cursor *cursor,
                                       int rows, int64_t most) {
    const Geometry *window = product->window;
    int64_t room = pass->clear_end - cursor->position[AXIS_X];
    Cursor moved = *cursor;
    Corner corner;
    if (room < rows || !next_corner(window, &moved, &corner)) {
        return 0;
    }
    int64_t step = window->stride[AXIS_X] * window->input_strides[AXIS_X];
    for (int r = 0; r < rows; r++) {
        pass->pointers[r] = product->input + corner.offset + r * step;
    }
    int64_t repeats = min_i64(most, room / rows);
    cursor->position[AXIS_X] += repeats * rows - 1;
    cursor->image += !next_position(cursor->position, window->output);
    return repeats;
}

// Lowers the tile's repeats to as many as read the input alike.
ALWAYS_INLINE void point_at_input(const Product *product, const Pass *pass, Cursor *cursor,
                                  int rows, Tile *tile) {
    tile->pointer_step = 0;
    tile->offsets = pass->offsets;
    tile->runs = pass->runs;
    tile->run_length = pass->run_length;
    if (!product->window) {
        for (int r = 0; r < rows; r++) {
            pass->pointers[r] = product->input + (tile->row + r) * product->input_stride;
        }
        tile->advance = rows * product->input_stride;
        return;
    }
    const Geometry *window = product->window;
    int64_t along = point_along_line(product, pass, cursor, rows, tile->repeats);
    tile->advance = rows * window->stride[AXIS_X] * window->input_strides[AXIS_X];
    tile->repeats = max_i64(along, 1);
    if (along > 0) {
        return;
    }
    Corners corners = {0};
    bool clear = true;
    for (int r = 0; r < rows; r++) {
        Corner corner;
        clear &= next_corner(window, cursor, &corner);
        corners.offsets[r] = corner.offset;
        UNROLLED for (int axis = 0; axis < IMAGE_AXES; axis++) {
            corners.positions[axis][r] = corner.position[axis];
        }
    }
    if (clear) {
        for (int r = 0; r < rows; r++) {
            pass->pointers[r] = product->input + corners.offsets[r];
        }
        return;
    }
    point_at_each_tap(product, pass, &corners);
    tile->pointer_step = TILE_MAX_ROWS;
    tile->offsets = pass->depth_offsets;
    tile->runs = pass->taps.end - pass->taps.first;
    tile->run_length = pass->depth.end - pass->depth.first;
}

// Shares out among a pass's tiles the fetching of the next pass's weights, a strip to a few in a
// row.
typedef struct Fetching {
    const float *strip;
    int strips_left;
    int64_t sharers; // of each strip
    int64_t shares_done;
    ptrdiff_t step;
} Fetching;

static Fetching fetching_of(const float *upcoming, int strips, int64_t tiles) {
    enum { MOST_SHARERS = 16 };
    int64_t sharers = max_i64(min_i64(tiles / strips, MOST_SHARERS), 1);
    return (Fetching){upcoming, upcoming ? strips : 0, sharers, 0, ceil_div(sizeof(Vec), sharers)};
}

// Lowers the tile's repeats to those that share one strip.
ALWAYS_INLINE void plan_fetch(const Fetching *fetching, int64_t length, Tile *tile) {
    tile->prefetch = (Prefetch){(const char *)ZEROS, 0};
    if (fetching->strips_left > 0) {
        ptrdiff_t done = fetching->shares_done * length * fetching->step;
        tile->prefetch = (Prefetch){(const char *)fetching->strip + done, fetching->step};
        tile->repeats = min_i64(tile->repeats, fetching->sharers - fetching->shares_done);
    }
}

ALWAYS_INLINE void note_fetched(Fetching *fetching, const Tile *tile) {
    fetching->shares_done += tile->repeats;
    if (fetching->strips_left > 0 && fetching->shares_done == fetching->sharers) {
        fetching->strip += tile->strip_stride;
        fetching->strips_left--;
        fetching->shares_done = 0;
    }
}

static void compute_pass(const Product *product, const Pass *pass, Range rows, Range panel,
                         const float *upcoming) {
    int strips = (int)(panel.end - panel.first);
    int64_t start = pass->taps.first * product->depth + pass->depth.first;
    int64_t length = pass->runs * pass->run_length;
    bool last = start + length == product->taps * product->depth;
    const Sink *sink = &product->sink;
    const Sink partial = sink_of_partial_sums(sink);
    Tile tile = {.pointers = pass->pointers,
                 .weights = product->weights + panel.first * product->strip_stride + start * LANES,
                 .strip_stride = product->strip_stride,
                 .resumes = start > 0,
                 .sink = last ? sink : &partial,
                 .row = rows.first,
                 .column = panel.first * LANES};
    upcoming = last ? upcoming : tile.weights + length * LANES;
    Cursor cursor = {0};
    if (product->window) {
        cursor.image = position_of(rows.first, product->window->output, cursor.position);
    }
    int64_t unfinished = rows.first;
    Pieces tiles = pieces_of(rows.end - rows.first, tile_max_rows(strips));
    Fetching fetching = fetching_of(upcoming, strips, tiles.count);
    const int64_t most_repeats = sink_has_late_stages(tile.sink) ? FINISHED_TILES : tiles.count;
    for (int64_t i = 0; i < tiles.count; i += tile.repeats) {
        int count = piece_size(&tiles, i);
        int64_t alike = (i < tiles.large_count ? tiles.large_count : tiles.count) - i;
        tile.repeats = min_i64(alike, most_repeats);
        plan_fetch(&fetching, length, &tile);
        point_at_input(product, pass, &cursor, count, &tile);
        TILES[count][strips](&tile);
        note_fetched(&fetching, &tile);
        tile.row += count * tile.repeats;
        sink_finish_in_turn(tile.sink, &unfinished, tile.row, rows.end, panel);
    }
}

static void compute_panel(const Product *product, Pass *pass, Range rows, Range panel,
                          const float *upcoming) {
    int64_t depth = product->depth;
    int64_t depth_step = depth > LONGEST_RUN ? ceil_div(depth, ceil_div(depth, PASS_DEPTH)) : depth;
    int64_t tap_step = product->taps;
    if (product->taps * depth > LONGEST_RUN && depth >= LANES) {
        int64_t most = max_i64(PASS_DEPTH / depth, 1);
        tap_step = ceil_div(product->taps, ceil_div(product->taps, most));
    }
    for (int64_t tap = 0; tap < product->taps; tap += tap_step) {
        int64_t k = 0;
        do {
            pass->taps = (Range){tap, min_i64(tap + tap_step, product->taps)};
            pass->depth = (Range){k, min_i64(k + depth_step, depth)};
            find_runs(product, pass);
            compute_pass(product, pass, rows, panel, upcoming);
            k += depth_step;
        } while (k < depth);
    }
}

static int64_t clear_end(const Geometry *window) {
    int64_t reach = (window->kernel[AXIS_X] - 1) * window->dilation[AXIS_X];
    int64_t starts = max_i64(window->input[AXIS_X] + window->padding[AXIS_X] - reach, 0);
    return min_i64(ceil_div(starts, window->stride[AXIS_X]), window->output[AXIS_X]);
}

void ISA_NAME(gemm)(const Product *product, Range rows, Range strips, const float *upcoming,
                    void *scratch) {
    const float *row_pointers[TILE_MAX_ROWS];
    int64_t offsets[2] = {0};
    Pass pass = {.offsets = &offsets[0], .depth_offsets = &offsets[1], .pointers = row_pointers};
    if (product->window) {
        pass.offsets = scratch;
        pass.depth_offsets = pass.offsets + product->taps;
        pass.pointers = (const float **)(pass.depth_offsets + product->taps);
        pass.clear_end = clear_end(product->window);
    }
    Pieces panels = pieces_of(strips.end - strips.first, TILE_MAX_STRIPS);
    Range panel = {.end = strips.first};
    for (int64_t i = 0; i < panels.count; i++) {
        panel = (Range){panel.end, panel.end + piece_size(&panels, i)};
        const float *following = product->weights + panel.end * product->strip_stride;
        compute_panel(product, &pass, rows, panel, i + 1 < panels.count ? following : upcoming);
    }
}
