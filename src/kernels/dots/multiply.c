// The register tile of integer products.
#include "kernels/dots/dot.h"
#include "kernels/requantize.h"

// Without the instruction, each factor takes two registers.
#if defined(HAS_DOT)
enum { HAS_DOT_INSTRUCTION = true };
#define DOT_SHAPES(X) TILE_SHAPES(X)
#else
enum { HAS_DOT_INSTRUCTION = false };
#define ROWS_TO_4(X, strips) X(1, strips) X(2, strips) X(3, strips) X(4, strips)
#if REGISTERS >= 32
#define DOT_SHAPES(X) ROWS_TO_4(X, 1) ROWS_TO_4(X, 2) ROWS_TO_4(X, 3) ROWS_TO_4(X, 4)
#else
#define DOT_SHAPES(X) ROWS_TO_4(X, 1) ROWS_TO_4(X, 2)
#endif
#endif

ALWAYS_INLINE int most_rows(int strips) {
    return HAS_DOT_INSTRUCTION ? tile_max_rows(strips) : 4;
}

typedef VecInt DotSums[TILE_MAX_ROWS][TILE_MAX_STRIPS];

ALWAYS_INLINE void multiply_tile(DotSums sums, const DotPanel *panel, ByteRows input,
                                 Prefetch *prefetch, int rows, int strips) {
    UNROLLED for (int r = 0; r < rows; r++) {
        UNROLLED for (int s = 0; s < strips; s++) {
            sums[r][s] = vec_load_ints(panel->starts + s * LANES);
        }
    }
    const int32_t *weights = panel->weights;
    const uint8_t *end = input.data + panel->words * WORD_BYTES;
    const uint8_t *word = input.data;
    do {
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
        word += WORD_BYTES;
    } while (word != end);
    UNROLLED for (int r = 0; r < rows; r++) {
        UNROLLED for (int s = 0; s < strips; s++) {
            sums[r][s] = ints_settled(sums[r][s]);
        }
    }
}

// ---- To sums ----

// Tiles of one height, one below the other.
typedef struct Column {
    const DotPanel *panel;
    ByteRows input;
    int32_t *sums;
    Prefetch prefetch;
} Column;

// Works on copies, which stores cannot be thought to change, and moves the column on.
ALWAYS_INLINE void multiply_tiles(Column *shared, int64_t count, int rows, int strips) {
    const DotPanel panel = *shared->panel;
    Column column = *shared;
    for (int64_t i = 0; i < count; i++) {
        DotSums sums;
        multiply_tile(sums, &panel, column.input, &column.prefetch, rows, strips);
        UNROLLED for (int r = 0; r < rows; r++) {
            UNROLLED for (int s = 0; s < strips; s++) {
                vec_store_ints(column.sums + r * WAITING_COLUMNS + s * LANES, sums[r][s]);
            }
        }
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

// ---- To bytes ----

// Only the tallest tiles do this, since it makes their code several times as long. Without the
// instruction, the products take so long that it would gain little.
ALWAYS_INLINE int64_t tiles_to_bytes(const DotPanel *panel, ByteRows input, Range all,
                                     Prefetch *shared, const PanelBytes *bytes, int strips,
                                     bool adds) {
    if (!HAS_DOT_INSTRUCTION || strips > TILE_MAX_STRIPS) {
        return 0;
    }
    const int rows = most_rows(strips);
    Prefetch prefetch = *shared;
    int64_t done = 0;
    for (; done + rows <= all.end - all.first; done += rows) {
        DotSums sums;
        multiply_tile(sums, panel, (ByteRows){input.data + done * input.stride, input.stride},
                      &prefetch, rows, strips);
        PanelBytes out = bytes_from_row(bytes, all.first + done, adds);
        UNROLLED for (int r = 0; r < rows; r++) {
            store_sums_as_bytes(&out, sums[r], strips, adds);
        }
    }
    *shared = prefetch;
    return done;
}

#define DEFINE_TO_BYTES(name, strips, adds)                                                    \
    static int64_t name(const DotPanel *panel, ByteRows input, Range rows, Prefetch *prefetch, \
                        const PanelBytes *bytes) {                                             \
        return tiles_to_bytes(panel, input, rows, prefetch, bytes, strips, adds);              \
    }
#define DEFINE_BOTH(strips)                           \
    DEFINE_TO_BYTES(to_bytes_##strips, strips, false) \
    DEFINE_TO_BYTES(to_added_bytes_##strips, strips, true)
PANEL_WIDTHS(DEFINE_BOTH)

int64_t DOT_NAME(dot_multiply_to_bytes)(const DotPanel *panel, ByteRows input, Range rows,
                                        Prefetch *prefetch, const PanelBytes *bytes) {
#define BOTH_ENTRY(strips) [strips] = {to_bytes_##strips, to_added_bytes_##strips},
    static DotToBytes *const functions[WAITING_STRIPS + 1][2] = {PANEL_WIDTHS(BOTH_ENTRY)};
    return functions[panel->strips][bytes->addend != NULL](panel, input, rows, prefetch, bytes);
}
