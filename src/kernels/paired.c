// The tiles of a product whose terms are paired; see paired.h.
#include "kernels/paired.h"
#include "kernels/sink.h"
#include "kernels/tile.h"

// Strips go two at a time. An odd one joins the last two if there are registers enough. Each list
// has the heights that dealing out PAIRED_FEWEST_ROWS or more can give.
#if REGISTERS >= 32
#define PAIRED_SHAPES(X) X(7, 2) X(8, 2) X(9, 2) X(10, 2) X(4, 3) X(5, 3) X(6, 3)
enum { EVEN_ROWS = 10, ODD_ROWS = 6, ODD_STRIPS = 3 };
#else
#define PAIRED_SHAPES(X) X(3, 2) X(4, 2) X(5, 1) X(6, 1) X(7, 1) X(8, 1)
enum { EVEN_ROWS = 4, ODD_ROWS = 8, ODD_STRIPS = 1 };
#endif

enum { MOST_ROWS = 10, MOST_STRIPS = 3 };

typedef struct Tile {
    const PairedPass *pass;
    const Sink *sink;
    const PackedRow *rows;
    Prefetch prefetch; // in the first of the upcoming strips; the others are fetched alike
    int64_t row;
    int64_t strip;
} Tile;

typedef Vec PairedSums[MOST_ROWS][MOST_STRIPS];

ALWAYS_INLINE float term_of(const float *terms, int row, int k) {
    return terms[row * (int)(sizeof(PackedRow) / sizeof(float)) + k];
}

// Adds a pair of terms from `k` on, or the plain one after it, or both.
ALWAYS_INLINE void add_terms(PairedSums sums, int rows, int strips, const float *a,
                             const float *const *b, int k, bool pair, bool plain) {
    const int last = pair ? 2 : 0;
    Vec weights[3][MOST_STRIPS];
    UNROLLED for (int s = 0; s < strips; s++) {
        UNROLLED for (int i = 0; i < last + plain; i++) {
            weights[i][s] = vec_settled(vec_load(b[s] + (k + i) * LANES));
        }
    }
    UNROLLED for (int r = 0; r < rows; r++) {
        if (plain) {
            Vec input = vec_settled(vec_set(term_of(a, r, k + last)));
            UNROLLED for (int s = 0; s < strips; s++) {
                sums[r][s] = vec_accumulate(sums[r][s], input, weights[last][s]);
            }
        }
        if (pair) {
            Vec first = vec_settled(vec_set(term_of(a, r, k)));
            Vec second = vec_settled(vec_set(term_of(a, r, k + 1)));
            UNROLLED for (int s = 0; s < strips; s++) {
                sums[r][s] =
                    vec_accumulate(sums[r][s], first + weights[1][s], second + weights[0][s]);
            }
        }
    }
}

ALWAYS_INLINE void advance(const float **a, const float **b, int strips, int terms) {
    *a = opaque(*a + terms);
    UNROLLED for (int s = 0; s < strips; s++) {
        b[s] = opaque(b[s] + terms * LANES);
    }
}

ALWAYS_INLINE void multiply(PairedSums sums, const Tile *tile, int rows, int strips) {
    const PairedPass *pass = tile->pass;
    const int64_t strip_stride = pass->product->strip_stride;
    const float *a = (const float *)tile->rows;
    const float *b[MOST_STRIPS];
    UNROLLED for (int s = 0; s < strips; s++) {
        b[s] =
            pass->product->weights + (tile->strip + s) * strip_stride + pass->terms.first * LANES;
    }
    Prefetch prefetch = tile->prefetch;
    int64_t left = pass->terms.end - pass->terms.first;
    for (; left >= STEP_TERMS; left -= STEP_TERMS, prefetch.next += prefetch.step) {
        __builtin_prefetch(prefetch.next, 0, 2);
        __builtin_prefetch(prefetch.next + strip_stride * (int64_t)sizeof(float), 0, 2);
        if (REGISTERS >= 32) {
            add_terms(sums, rows, strips, a, b, 0, true, true);
        } else {
            add_terms(sums, rows, strips, a, b, 2 * STEP_PAIRS, false, true);
            UNROLLED for (int pair = 0; pair < STEP_PAIRS; pair++) {
                add_terms(sums, rows, strips, a, b, 2 * pair, true, false);
            }
        }
        advance(&a, b, strips, STEP_TERMS);
    }
    for (; left > 0; left--) {
        add_terms(sums, rows, strips, a, b, 0, false, true);
        advance(&a, b, strips, 1);
    }
}

ALWAYS_INLINE void compute_tile(const Tile *tile, int rows, int strips) {
    PairedSums sums;
    UNROLLED for (int s = 0; s < strips; s++) {
        Vec own = -vec_load(tile->pass->column_terms + (tile->strip + s) * LANES);
        UNROLLED for (int r = 0; r < rows; r++) {
            sums[r][s] = own - tile->rows[r].own;
        }
    }
    multiply(sums, tile, rows, strips);
    tile = opaque(tile);
    const Sink *sink = tile->sink;
    UNROLLED for (int s = 0; s < strips; s++) {
        int64_t column = (tile->strip + s) * LANES;
        int lanes = s == strips - 1 ? lanes_within(sink->columns - column) : LANES;
        Vec strip[MOST_ROWS];
        UNROLLED for (int r = 0; r < rows; r++) {
            strip[r] = sums[r][s] * tile->rows[r].factor;
        }
        if (tile->pass->terms.first > 0) {
            sink_resume(sink, strip, rows, tile->row, column, lanes);
        }
        sink_store(sink, strip, rows, rows, tile->row, column, lanes);
    }
}

#define DEFINE_TILE(rows, strips)                                   \
    static void compute_pairs_##rows##x##strips(const Tile *tile) { \
        compute_tile(tile, rows, strips);                           \
    }
PAIRED_SHAPES(DEFINE_TILE)

#define TILE_ENTRY(rows, strips) [rows][strips] = compute_pairs_##rows##x##strips,
static void (*const TILES[MOST_ROWS + 1][MOST_STRIPS + 1])(const Tile *) = {
    PAIRED_SHAPES(TILE_ENTRY)};

// The tiles share out the fetching of two strips from `upcoming` on.
static void compute_panel(Tile tile, Range rows, int strips, const float *upcoming) {
    Pieces tiles = pieces_of(rows.end - rows.first, strips == 2 ? EVEN_ROWS : ODD_ROWS);
    int64_t steps = (tile.pass->terms.end - tile.pass->terms.first) / STEP_TERMS;
    tile.prefetch.next = (const char *)upcoming;
    tile.prefetch.step = min_i64(ceil_div(STEP_TERMS * sizeof(Vec), tiles.count), CACHE_LINE);
    tile.row = rows.first;
    int64_t unfinished = rows.first;
    for (int64_t i = 0; i < tiles.count; i++) {
        int height = piece_size(&tiles, i);
        TILES[height][strips](&tile);
        tile.row += height;
        tile.rows += height;
        tile.prefetch.next += steps * tile.prefetch.step;
        sink_finish_in_turn(tile.sink, &unfinished, tile.row, rows.end,
                            (Range){tile.strip, tile.strip + strips});
    }
}

void ISA_NAME(paired_gemm)(const PairedPass *pass, const void *memory, Range rows, Range strips,
                           const float *upcoming) {
    const Product *product = pass->product;
    const Sink partial = sink_of_partial_sums(&product->sink);
    Tile tile = {.pass = pass,
                 .sink =
                     pass->terms.end == product->taps * product->depth ? &product->sink : &partial,
                 .rows = memory,
                 .strip = strips.first};
    while (tile.strip < strips.end) {
        int width = strips.end - tile.strip == ODD_STRIPS ? ODD_STRIPS : 2;
        int64_t next = tile.strip + width;
        const float *following =
            product->weights + next * product->strip_stride + pass->terms.first * LANES;
        compute_panel(tile, rows, width, next < strips.end ? following : upcoming);
        tile.strip = next;
    }
}
