// The register tile of integer products.
#include "kernels/dots/dot.h"
#include "kernels/tile.h"

// Without the instruction, each factor takes two registers.
#if defined(HAS_DOT)
#define DOT_SHAPES(X) TILE_SHAPES(X)
#else
#define ROWS_TO_4(X, strips) X(1, strips) X(2, strips) X(3, strips) X(4, strips)
#if REGISTERS >= 32
#define DOT_SHAPES(X) ROWS_TO_4(X, 1) ROWS_TO_4(X, 2) ROWS_TO_4(X, 3) ROWS_TO_4(X, 4)
#else
#define DOT_SHAPES(X) ROWS_TO_4(X, 1) ROWS_TO_4(X, 2)
#endif
#endif

ALWAYS_INLINE int most_rows(int strips) {
#ifdef HAS_DOT
    return tile_max_rows(strips);
#else
    (void)strips;
    return 4;
#endif
}

// Tiles of one height, one below the other.
typedef struct Column {
    const DotPanel *panel;
    ByteRows input;
    int32_t *sums;
    Prefetch prefetch;
} Column;

ALWAYS_INLINE void multiply_tile(const DotPanel *panel, ByteRows input, Prefetch *prefetch,
                                 int32_t *to, int rows, int strips) {
    VecInt sums[TILE_MAX_ROWS][TILE_MAX_STRIPS];
    UNROLLED for (int r = 0; r < rows; r++) {
        UNROLLED for (int s = 0; s < strips; s++) {
            sums[r][s] = vec_load_ints(panel->starts + s * LANES);
        }
    }
    const int32_t *weights = panel->weights;
    const uint8_t *end = input.data + panel->words * WORD_BYTES;
    for (const uint8_t *word = input.data; word != end; word += WORD_BYTES) {
        Factor columns[TILE_MAX_STRIPS];
        UNROLLED for (int s = 0; s < strips; s++) {
            columns[s] = signed_factor(vec_load_ints(weights + s * panel->strip_stride));
        }
        weights += LANES;
        prefetch_step(prefetch);
        UNROLLED for (int r = 0; r < rows; r++) {
            Factor row = unsigned_factor(vec_set_word(word + r * input.stride));
            UNROLLED for (int s = 0; s < strips; s++) {
                sums[r][s] = dot_add(sums[r][s], row, columns[s]);
            }
        }
    }
    UNROLLED for (int r = 0; r < rows; r++) {
        UNROLLED for (int s = 0; s < strips; s++) {
            vec_store_ints(to + r * WAITING_COLUMNS + s * LANES, sums[r][s]);
        }
    }
}

// Works on copies, which stores cannot be thought to change, and moves the column on.
ALWAYS_INLINE void multiply_tiles(Column *shared, int64_t count, int rows, int strips) {
    const DotPanel panel = *shared->panel;
    Column column = *shared;
    for (int64_t i = 0; i < count; i++) {
        multiply_tile(&panel, column.input, &column.prefetch, column.sums, rows, strips);
        column.input.data += rows * column.input.stride;
        column.sums += rows * WAITING_COLUMNS;
    }
    *shared = column;
}

#define DEFINE_TILES(rows, strips)                                                \
    static void multiply_tiles_##rows##x##strips(Column *column, int64_t count) { \
        multiply_tiles(column, count, rows, strips);                              \
    }
DOT_SHAPES(DEFINE_TILES)

#define TILES_ENTRY(rows, strips) [rows][strips] = multiply_tiles_##rows##x##strips,
static void (*const TILES[TILE_MAX_ROWS + 1][TILE_MAX_STRIPS + 1])(Column *, int64_t) = {
    DOT_SHAPES(TILES_ENTRY)};

void DOT_NAME(dot_multiply)(const DotPanel *panel, ByteRows input, int64_t rows, Prefetch *prefetch,
                            int32_t *sums) {
    Column column = {panel, input, NULL, *prefetch};
    column.sums = sums;
    Pieces tiles = pieces_of(rows, most_rows(panel->strips));
    if (tiles.large_count > 0) {
        TILES[tiles.small + 1][panel->strips](&column, tiles.large_count);
    }
    TILES[tiles.small][panel->strips](&column, tiles.count - tiles.large_count);
    *prefetch = column.prefetch;
}
