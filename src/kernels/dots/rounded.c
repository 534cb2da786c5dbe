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
        VecInt words = ints_settled(vec_load_ints(at->codes + s * at->next_strip));
        even[s] = words & low_halves;
        odd[s] = (words >> NIBBLE_BITS) & low_halves;
        prefetch_step(&at->prefetch);
    }
    UNROLLED for (int pass = 0; pass < NIBBLE_PASSES; pass++) {
        UNROLLED for (int r = 0; r < rows; r++) {
            const int8_t *input = at->input + r * at->input_stride;
            UNROLLED for (int s = 0; s < ROUNDED_STRIPS; s++) {
                sums[r][s] =
                    ints_settled(dot_add_nibbles(sums[r][s], even[s], odd[s], input, pass));
            }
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

// The scales or the zeros of a tile's strips.
typedef struct Parameters {
    const char *strips[ROUNDED_STRIPS];
    int64_t ahead; // the bytes from each to its place in the next panel, which is fetched meanwhile
    NarrowFormat format;
} Parameters;

ALWAYS_INLINE Parameters parameters_of(const NarrowMatrix *matrix, const RoundedPanel *panel) {
    if (!matrix->data) {
        return (Parameters){0};
    }
    return (Parameters){{narrow_strip(matrix, panel->first_strip),
                         narrow_strip(matrix, panel->first_strip + panel->strips - 1)},
                        WAITING_STRIPS * matrix->strip_stride,
                        matrix->format};
}

ALWAYS_INLINE void load_parameters(const Parameters *from, NarrowFormat format, int64_t block,
                                   Vec *to) {
    UNROLLED for (int s = 0; s < ROUNDED_STRIPS; s++) {
        to[s] = load_narrow(from->strips[s], format, (uint64_t)block);
        __builtin_prefetch(from->strips[s] + unit_offset(format, (uint64_t)block) + from->ahead, 0,
                           2);
    }
}

// `parameters` are the scales and then the zeros, and `blocks` is that of the tile's first row.
ALWAYS_INLINE void add_block(Totals totals, BlockSums sums, const Parameters *parameters,
                             const RoundedBlock *blocks, int64_t block, int rows) {
    Vec v[ROUNDED_STRIPS];
    Totals centered;
    UNROLLED for (int i = 0; i < rows * ROUNDED_STRIPS; i++) {
        centered[i / 2][i % 2] = vec_of_ints(sums[i / 2][i % 2]);
    }
    if (parameters[1].strips[0]) {
        load_parameters(&parameters[1], parameters[1].format, block, v);
        UNROLLED for (int i = 0; i < rows * ROUNDED_STRIPS; i++) {
            centered[i / 2][i % 2] = vec_fma((float)UNSIGNED_BIAS - v[i % 2],
                                             vec_set(blocks[i / 2].sum), centered[i / 2][i % 2]);
        }
    }
    if (parameters[0].format == FORMAT_FLOAT32) {
        load_parameters(parameters, FORMAT_FLOAT32, block, v);
    } else if (parameters[0].format == FORMAT_FLOAT16) {
        load_parameters(parameters, FORMAT_FLOAT16, block, v);
    } else {
        load_parameters(parameters, FORMAT_BFLOAT16, block, v);
    }
    UNROLLED for (int r = 0; r < rows; r++) {
        Vec scale = vec_set(blocks[r].scale);
        UNROLLED for (int s = 0; s < ROUNDED_STRIPS; s++) {
            totals[r][s] = vec_settled(vec_fma(centered[r][s] * v[s], scale, totals[r][s]));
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
    const RoundedBlock *blocks = input->blocks + row;
    const Parameters parameters[] = {parameters_of(&product->scales, panel),
                                     parameters_of(&product->zeros, panel)};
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
                sums[r][s] = vec_set_int(blocks[r].start);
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
        add_block(totals, sums, opaque(parameters), blocks, block, rows);
        blocks += input->rows;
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
