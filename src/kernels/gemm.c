// Matrix products and direct convolutions: panels of weights, passes over their depth, and tiles.
#include "kernels/gemm_input.h"
#include "kernels/isa.h"
#include "kernels/sink.h"

// The results of so many tiles are still in the first-level cache for the sink's late stages.
enum { FINISHED_TILES = 4 };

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

size_t ISA_NAME(gemm_scratch_size)(int64_t taps) {
    return (size_t)taps * (2 * sizeof(int64_t) + TILE_MAX_ROWS * sizeof(float *));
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

void ISA_NAME(gemm)(const Product *product, Range rows, Range strips, const float *upcoming,
                    void *scratch) {
    const float *row_pointers[TILE_MAX_ROWS];
    int64_t offsets[2] = {0};
    Pass pass = {.offsets = &offsets[0], .depth_offsets = &offsets[1], .pointers = row_pointers};
    if (product->window) {
        pass.offsets = scratch;
        pass.depth_offsets = pass.offsets + product->taps;
        pass.pointers = (const float **)(pass.depth_offsets + product->taps);
        pass.clear_end = clear_pixels(product->window).end;
    }
    Pieces panels = pieces_of(strips.end - strips.first, TILE_MAX_STRIPS);
    Range panel = {.end = strips.first};
    for (int64_t i = 0; i < panels.count; i++) {
        panel = (Range){panel.end, panel.end + piece_size(&panels, i)};
        const float *following = product->weights + panel.end * product->strip_stride;
        compute_panel(product, &pass, rows, panel, i + 1 < panels.count ? following : upcoming);
    }
}
