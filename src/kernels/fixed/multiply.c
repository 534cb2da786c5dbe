// Multiplies rounded rows by rounded strips.
//
// Where adders work beside the multipliers, the first two steps of each turn are paired, as in
// kernels/paired.h:
//     a0 b0 + a1 b1 = (a0 + b1) (a1 + b0) - a0 a1 - b0 b1
// The last two terms are the row's and the column's corrections. In integers that wrap this is
// exact, so the results are the same either way.
#include "kernels/fixed/isa.h"
#include "kernels/sink.h"
#include "kernels/tile.h"

enum { FETCHES_PER_TURN = 3 };

// Some rows, and the panels of one width that they meet in turn.
typedef struct Tile {
    const FixedWeights *weights;
    const Sink *sink;
    const int32_t *inputs;
    int64_t input_stride;
    int64_t row;
    Range strips;
    int64_t segment;
    Prefetch prefetch;
    Vec *earlier; // the totals of the segments before
} Tile;

typedef Shorts Sums[FIXED_TILE_ROWS][FIXED_PANEL_STRIPS];
typedef Vec Totals[FIXED_PANEL_STRIPS][FIXED_TILE_ROWS];

// An address can add a stride once or twice, so one pointer serves three rows. With a pointer for
// each, the loops would run out of integer registers.
enum { ROWS_PER_POINTER = 3, POINTERS = (FIXED_TILE_ROWS - 1) / ROWS_PER_POINTER + 1 };

// Where a tile has come to. Strides count bytes.
typedef struct Cursor {
    const char *a[POINTERS];
    ptrdiff_t row_stride;
    const char *b;
    ptrdiff_t strip_stride;
    Prefetch prefetch; // whose step is for one turn
} Cursor;

// The functions below take `rows` and `strips` as constants.

// Otherwise the compiler keeps each sum of a stride and an offset in a register of its own.
ALWAYS_INLINE void hide_strides(Cursor *at) {
    __asm__ volatile("" : "+r"(at->row_stride), "+r"(at->strip_stride));
}

ALWAYS_INLINE void point_at(Cursor *at, int rows, const int32_t *first_row) {
    hide_strides(at);
    UNROLLED for (int i = 0; i * ROWS_PER_POINTER < rows; i++) {
        at->a[i] = opaque((const char *)first_row + i * ROWS_PER_POINTER * at->row_stride);
    }
}

ALWAYS_INLINE Shorts input_at(const Cursor *at, int row, int step) {
    const char *address = at->a[row / ROWS_PER_POINTER] + row % ROWS_PER_POINTER * at->row_stride;
    return shorts_repeat((const int32_t *)address + step);
}

ALWAYS_INLINE Shorts weights_at(const Cursor *at, int strip, int step) {
    return shorts_load(at->b + strip * at->strip_stride + step * (ptrdiff_t)sizeof(Shorts));
}

ALWAYS_INLINE void advance(Cursor *at, int rows, int steps) {
    UNROLLED for (int i = 0; i * ROWS_PER_POINTER < rows; i++) {
        at->a[i] = opaque(at->a[i] + steps * sizeof(int32_t));
    }
    at->b = opaque(at->b + steps * sizeof(Shorts));
    hide_strides(at);
}

ALWAYS_INLINE void fetch_ahead(Prefetch *prefetch) {
    UNROLLED for (int i = 0; i < FETCHES_PER_TURN; i++) {
        __builtin_prefetch(prefetch->next + i * CACHE_LINE, 0, 2);
    }
    prefetch->next += prefetch->step;
}

ALWAYS_INLINE void add_plain_turn(Sums sums, int rows, int strips, Cursor *at) {
    for (int step = 0; step < TURN_STEPS; step++) {
        Shorts b[FIXED_PANEL_STRIPS];
        UNROLLED for (int s = 0; s < strips; s++) {
            b[s] = weights_at(at, s, 0);
        }
        UNROLLED for (int r = 0; r < rows; r++) {
            Shorts a = input_at(at, r, 0);
            UNROLLED for (int s = 0; s < strips; s++) {
                sums[r][s] = shorts_dot(sums[r][s], a, b[s]);
            }
        }
        advance(at, rows, 1);
    }
}

ALWAYS_INLINE void add_paired_turn(Sums sums, int rows, int strips, Cursor *at) {
    Shorts b[TURN_STEPS][FIXED_PANEL_STRIPS];
    UNROLLED for (int i = 0; i < TURN_STEPS * strips; i++) {
        b[i / strips][i % strips] = weights_at(at, i % strips, i / strips);
    }
    UNROLLED for (int r = 0; r < rows; r++) {
        const int other = (r + rows / 2) % rows; // so that no sum waits for itself
        const Shorts a[] = {input_at(at, r, 0), input_at(at, r, 1), input_at(at, other, 2)};
        UNROLLED for (int s = 0; s < strips; s++) {
            sums[other][s] = shorts_dot(sums[other][s], a[2], b[2][s]);
            sums[r][s] =
                shorts_dot(sums[r][s], shorts_add(a[0], b[1][s]), shorts_add(a[1], b[0][s]));
        }
    }
    advance(at, rows, TURN_STEPS);
}

// Gives one segment's sums, at the rows' own scale.
ALWAYS_INLINE void multiply_segment(Tile *tile, const int32_t *panel, int64_t segment, int rows,
                                    int strips, Totals results) {
    const FixedWeights *weights = tile->weights;
    const Range steps = segment_steps(&weights->segments, segment);
    const int32_t *header = tile->inputs + weights->segments.steps + 2 * segment;
    Cursor at = {.row_stride = tile->input_stride * (ptrdiff_t)sizeof(int32_t),
                 .b = (const char *)(panel + (1 + segment) * LANES),
                 .strip_stride = weights->strip_stride * (ptrdiff_t)sizeof(int32_t),
                 .prefetch = tile->prefetch};
    Sums sums;
    point_at(&at, rows, header);
    UNROLLED for (int r = 0; r < rows; r++) {
        UNROLLED for (int s = 0; s < strips; s++) {
            sums[r][s] = CAN_PAIR ? input_at(&at, r, 1) + weights_at(&at, s, 0) : (Shorts){0};
        }
    }
    point_at(&at, rows, tile->inputs + steps.first);
    at.b = (const char *)(panel + (1 + weights->segments.count + steps.first) * LANES);
    const char *end = at.b + (steps.end - steps.first) * (ptrdiff_t)sizeof(Shorts);
    if (CAN_PAIR && weights->paired) {
        do {
            fetch_ahead(&at.prefetch);
            add_paired_turn(sums, rows, strips, &at);
        } while (at.b < end);
    } else {
        do {
            fetch_ahead(&at.prefetch);
            add_plain_turn(sums, rows, strips, &at);
        } while (at.b < end);
    }
    tile->prefetch.next = at.prefetch.next;
    point_at(&at, rows, header);
    UNROLLED for (int r = 0; r < rows; r++) {
        UNROLLED for (int s = 0; s < strips; s++) {
            results[s][r] = shorts_to_floats(sums[r][s]) * (Vec)input_at(&at, r, 0);
        }
    }
}

ALWAYS_INLINE void multiply_panel(Tile *tile, int rows, int strips) {
    Totals totals;
    for (tile->segment = 0;; tile->segment++) {
        const FixedWeights *weights = tile->weights;
        multiply_segment(tile, weights->strips + tile->strips.first * weights->strip_stride,
                         tile->segment, rows, strips, totals);
        // Reading all afresh leaves the registers to the loop above.
        tile = (Tile *)opaque(tile);
        if (tile->segment > 0) {
            UNROLLED for (int i = 0; i < rows * strips; i++) {
                totals[i / rows][i % rows] += tile->earlier[i];
            }
        }
        if (tile->segment + 1 == tile->weights->segments.count) {
            break;
        }
        UNROLLED for (int i = 0; i < rows * strips; i++) {
            tile->earlier[i] = totals[i / rows][i % rows];
        }
    }
    UNROLLED for (int s = 0; s < strips; s++) {
        int64_t strip = tile->strips.first + s;
        Vec factor = vec_load(tile->weights->strips + strip * tile->weights->strip_stride);
        UNROLLED for (int r = 0; r < rows; r++) {
            totals[s][r] *= factor;
        }
        int lanes = s == strips - 1 ? lanes_within(tile->sink->columns - strip * LANES) : LANES;
        sink_store(tile->sink, totals[s], rows, rows, tile->row, strip * LANES, lanes);
    }
}

ALWAYS_INLINE void multiply_tile(Tile *tile, int rows, int strips) {
    for (; tile->strips.first + strips <= tile->strips.end; tile->strips.first += strips) {
        multiply_panel((Tile *)opaque(tile), rows, strips);
    }
}

#if REGISTERS >= 32
#define FIXED_SHAPES(X) TILE_ROWS_TO_8(X, 1) TILE_ROWS_TO_8(X, 2)
#else
#define FIXED_SHAPES(X) TILE_ROWS_TO_6(X, 1) TILE_ROWS_TO_6(X, 2)
#endif

#define DEFINE_TILE(rows, strips)                             \
    static void multiply_tile_##rows##x##strips(Tile *tile) { \
        multiply_tile(tile, rows, strips);                    \
    }
FIXED_SHAPES(DEFINE_TILE)

#define TILE_ENTRY(rows, strips) [rows][strips] = multiply_tile_##rows##x##strips,
static void (*const TILES[FIXED_TILE_ROWS + 1][FIXED_PANEL_STRIPS + 1])(Tile *) = {
    FIXED_SHAPES(TILE_ENTRY)};

// Spreads the fetching over all turns, as far as they can do it.
static Prefetch spread_prefetch(const FixedRows *rows, int64_t turns) {
    if (rows->upcoming_size == 0) {
        return (Prefetch){(const char *)rows->data, 0};
    }
    return (Prefetch){rows->upcoming,
                      min_i64(ceil_div(rows->upcoming_size, turns), FETCHES_PER_TURN * CACHE_LINE)};
}

void ISA_NAME(fixed_multiply)(const FixedWeights *weights, const FixedRows *rows, Range strips,
                              const Sink *sink) {
    const int64_t panels = ceil_div(strips.end - strips.first, FIXED_PANEL_STRIPS);
    const Pieces tiles = pieces_of(rows->rows.end - rows->rows.first, FIXED_TILE_ROWS);
    const int64_t turns = tiles.count * panels * weights->segments.steps / TURN_STEPS;
    Vec earlier[FIXED_TILE_ROWS * FIXED_PANEL_STRIPS];
    Tile tile = {.weights = weights,
                 .sink = sink,
                 .inputs = rows->data,
                 .input_stride = rows->stride,
                 .row = rows->rows.first,
                 .prefetch = spread_prefetch(rows, turns),
                 .earlier = earlier};
    for (int64_t i = 0; i < tiles.count; i++) {
        int height = piece_size(&tiles, i);
        tile.strips = strips;
        TILES[height][FIXED_PANEL_STRIPS](&tile);
        if (tile.strips.first < strips.end) {
            TILES[height][1](&tile);
        }
        if (sink_has_late_stages(sink)) {
            ISA_NAME(sink_finish)(sink, (Range){tile.row, tile.row + height}, strips);
        }
        tile.row += height;
        tile.inputs += height * rows->stride;
    }
}
