// The register tile of products of rounded inputs by weights in blocks.
#include "kernels/dots/dot.h"
#include "kernels/narrow_load.h"
#include "kernels/tile.h"

// Each result takes two registers: one for the block, and one for the total.
#if REGISTERS >= 32
#define ROUNDED_HEIGHTS(X) X(1) X(2) X(3) X(4) X(5) X(6)
enum { MOST_ROWS = 6 };
#else
#define ROUNDED_HEIGHTS(X) X(1) X(2) X(3)
enum { MOST_ROWS = 3 };
#endif

typedef VecInt BlockSums[MOST_ROWS][ROUNDED_STRIPS];

// Where a tile is along the depth. A missing second strip repeats the first.
typedef struct Cursor {
    const char *codes;
    int64_t next_strip; // in bytes
    const int8_t *input;
    int64_t input_stride;
    Prefetch prefetch;
} Cursor;

ALWAYS_INLINE void add_nibbles(BlockSums sums, Cursor *at, int rows) {
    const int32_t low_halves = NIBBLE_MASK * EACH_BYTE;
    VecInt even[ROUNDED_STRIPS];
    VecInt odd[ROUNDED_STRIPS];
    UNROLLED for (int s = 0; s < ROUNDED_STRIPS; s++) {
        VecInt words = vec_load_ints(at->codes + s * at->next_strip);
        even[s] = words & low_halves;
        odd[s] = (words >> NIBBLE_BITS) & low_halves;
        prefetch_step(&at->prefetch);
    }
    UNROLLED for (int r = 0; r < rows; r++) {
        const int8_t *input = at->input + r * at->input_stride;
        VecInt first = vec_set_word(input);
        VecInt second = vec_set_word(input + WORD_BYTES);
        UNROLLED for (int s = 0; s < ROUNDED_STRIPS; s++) {
            sums[r][s] = dot_add_nibbles(sums[r][s], even[s], first, odd[s], second);
            sums[r][s] = (VecInt)vec_settled((Vec)sums[r][s]);
        }
    }
    at->codes += sizeof(Vec);
    at->input += (ptrdiff_t)2 * WORD_BYTES;
}

ALWAYS_INLINE void add_bytes(BlockSums sums, Cursor *at, int rows) {
    Factor codes[ROUNDED_STRIPS];
    UNROLLED for (int s = 0; s < ROUNDED_STRIPS; s++) {
        codes[s] = unsigned_factor(vec_load_ints(at->codes + s * at->next_strip));
        prefetch_step(&at->prefetch);
    }
    UNROLLED for (int r = 0; r < rows; r++) {
        Factor input = signed_factor(vec_set_word(at->input + r * at->input_stride));
        UNROLLED for (int s = 0; s < ROUNDED_STRIPS; s++) {
            sums[r][s] = dot_add(sums[r][s], codes[s], input);
        }
    }
    at->codes += sizeof(Vec);
    at->input += WORD_BYTES;
}

typedef Vec Totals[MOST_ROWS][ROUNDED_STRIPS];

// `blocks` is that of the tile's first row.
ALWAYS_INLINE void add_block(Totals totals, BlockSums sums, const RoundedPanel *panel,
                             const RoundedBlock *blocks, int64_t block, int rows) {
    const NarrowProduct *product = panel->product;
    int64_t row_stride = panel->input->block_count;
    UNROLLED for (int s = 0; s < ROUNDED_STRIPS; s++) {
        int64_t strip = panel->first_strip + (s < panel->strips ? s : 0);
        Vec centered[MOST_ROWS];
        UNROLLED for (int r = 0; r < rows; r++) {
            centered[r] = vec_of_ints(sums[r][s]);
        }
        if (product->zeros.data) {
            Vec shift = (float)UNSIGNED_BIAS - load_zeros(&product->zeros, strip, block);
            UNROLLED for (int r = 0; r < rows; r++) {
                centered[r] = vec_fma(shift, vec_set(blocks[r * row_stride].sum), centered[r]);
            }
        }
        Vec scales = load_scales(&product->scales, strip, block);
        UNROLLED for (int r = 0; r < rows; r++) {
            Vec scale = vec_set(blocks[r * row_stride].scale);
            totals[r][s] = vec_settled(vec_fma(centered[r] * scales, scale, totals[r][s]));
        }
    }
}

ALWAYS_INLINE void multiply_tile(const RoundedPanel *panel, int64_t row, Prefetch *prefetch,
                                 float *to, int rows) {
    const NarrowProduct *product = panel->product;
    const RoundedRows *input = panel->input;
    Cursor at = {narrow_strip(&product->codes, panel->first_strip),
                 panel->strips > 1 ? product->codes.strip_stride : 0,
                 input->bytes + row * input->stride, input->stride, *prefetch};
    const int8_t *end = at.input + round_up(product->depth, codes_in_word(product->codes.format));
    const RoundedBlock *blocks = input->blocks + row * input->block_count;
    Totals totals;
    UNROLLED for (int r = 0; r < rows; r++) {
        UNROLLED for (int s = 0; s < ROUNDED_STRIPS; s++) {
            totals[r][s] = vec_zero();
        }
    }
    for (int64_t block = 0; block < input->block_count; block++) {
        BlockSums sums;
        UNROLLED for (int r = 0; r < rows; r++) {
            UNROLLED for (int s = 0; s < ROUNDED_STRIPS; s++) {
                sums[r][s] = vec_set_int(blocks[r * input->block_count + block].start);
            }
        }
        const int8_t *stop = at.input + min_i64(product->block_size, end - at.input);
        if (product->codes.format == FORMAT_NIBBLES) {
            do {
                add_nibbles(sums, &at, rows);
            } while (at.input != stop);
        } else {
            do {
                add_bytes(sums, &at, rows);
            } while (at.input != stop);
        }
        add_block(totals, sums, panel, blocks + block, block, rows);
    }
    UNROLLED for (int r = 0; r < rows; r++) {
        UNROLLED for (int s = 0; s < ROUNDED_STRIPS; s++) {
            vec_store(to + r * WAITING_COLUMNS + s * LANES, totals[r][s]);
        }
    }
    *prefetch = at.prefetch;
}

typedef void TileFunction(const RoundedPanel *panel, int64_t row, Prefetch *prefetch, float *to);

#define DEFINE_TILE(rows)                                                                        \
    static void multiply_tile_##rows(const RoundedPanel *panel, int64_t row, Prefetch *prefetch, \
                                     float *to) {                                                \
        multiply_tile(panel, row, prefetch, to, rows);                                           \
    }
ROUNDED_HEIGHTS(DEFINE_TILE)

#define TILE_ENTRY(rows) [rows] = multiply_tile_##rows,
static TileFunction *const TILES[MOST_ROWS + 1] = {ROUNDED_HEIGHTS(TILE_ENTRY)};

void DOT_NAME(dot_multiply_rounded)(const RoundedPanel *panel, Range rows, Prefetch *prefetch,
                                    float *sums) {
    Pieces tiles = pieces_of(rows.end - rows.first, MOST_ROWS);
    for (int64_t i = 0, done = 0; i < tiles.count; i++) {
        int count = piece_size(&tiles, i);
        TILES[count](panel, rows.first + done, prefetch, sums + done * WAITING_COLUMNS);
        done += count;
    }
}
