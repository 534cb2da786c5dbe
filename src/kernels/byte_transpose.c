// Transposes bytes, a word of each row at a time. The commonest have very few columns: the colours
// of an image, or the halves that a channel shuffle interleaves.
#include "kernels/isa.h"
#include "kernels/simd_bytes.h"

enum { BLOCK_ROWS = sizeof(Vec) };

ALWAYS_INLINE void store_pieces(const uint8_t *words, int64_t rows, size_t size, uint8_t *to,
                                int64_t stride) {
#pragma GCC unroll 4
    for (int64_t row = 0; row < rows; row++) {
        memcpy(to + row * stride, words + row * WORD_BYTES, size);
    }
}

static void store_pairs(const VecInt *words, int64_t rows, uint8_t *to) {
    typedef uint16_t Pairs __attribute__((vector_size(sizeof(Vec) / 2)));
    for (int64_t first = 0; first < rows; first += LANES) {
        Pairs pairs = __builtin_convertvector(words[first / LANES], Pairs);
        VecBytes bytes = {0};
        memcpy(&bytes, &pairs, sizeof pairs);
        vec_store_some(to + 2 * first, bytes, 2 * (size_t)lanes_within(rows - first));
    }
}

// Stores `count` bytes of each word.
static void store_words(const VecInt *vectors, int64_t rows, int64_t count, uint8_t *to,
                        int64_t stride) {
    const uint8_t *words = (const uint8_t *)vectors;
    if (count == 2 && stride == 2) {
        store_pairs(vectors, rows, to);
        return;
    }
    // Where rows touch, each writes over the byte too many of the one before.
    int64_t whole = count == WORD_BYTES ? rows : count == 3 && stride == 3 ? rows - 1 : 0;
    store_pieces(words, whole, WORD_BYTES, to, stride);
    for (int64_t i = 0; whole < rows && i < count; i++) {
        store_pieces(words + whole * WORD_BYTES + i, rows - whole, 1, to + whole * stride + i,
                     stride);
    }
}

void ISA_NAME(transpose_bytes)(int64_t rows, int64_t columns, const uint8_t *from,
                               int64_t from_stride, uint8_t *to, int64_t to_stride) {
    for (int64_t row = 0; row < rows; row += BLOCK_ROWS) {
        int64_t height = min_i64(BLOCK_ROWS, rows - row);
        for (int64_t column = 0; column < columns; column += WORD_BYTES) {
            int64_t count = min_i64(WORD_BYTES, columns - column);
            VecBytes lines[WORD_BYTES];
            UNROLLED for (int i = 0; i < WORD_BYTES; i++) {
                const uint8_t *line = from + (column + min_i64(i, count - 1)) * from_stride + row;
                lines[i] = height == BLOCK_ROWS ? (VecBytes)vec_load(line)
                                                : vec_load_some(line, (size_t)height);
            }
            VecInt words[WORD_BYTES];
            vec_interleave_four(lines, words);
            store_words(words, height, count, to + row * to_stride + column, to_stride);
        }
    }
}
