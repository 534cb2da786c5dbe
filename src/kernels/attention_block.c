// Attention for a block of queries, one in each lane, in a single pass over the keys.
//
// With queries across the lanes, keys and values are read in place as the rows of a tile, and the
// softmax needs no work across a vector. Its maximum and sum are kept up to date chunk by chunk, so
// the scores never leave the first-level cache.
#include <math.h>

#include "kernels/attention.h"
#include "kernels/isa.h"
#include "kernels/tile.h"

enum { CHUNK_KEYS = 96 };

// Each array is in strips: [strip][row][lane].
typedef struct State {
    const AttentionBlock *block;
    int strips;
    float *queries; // a row for each step of the depth
    float *scores;  // for each key of the chunk
    float *sums;    // for each column of the values
    int64_t first_key;
    int64_t keys; // in the chunk
    Vec greatest[TILE_MAX_STRIPS];
    Vec raised[TILE_MAX_STRIPS]; // the same, with the chunk
    Vec fading[TILE_MAX_STRIPS]; // of what came before the chunk
    Vec totals[TILE_MAX_STRIPS];
} State;

size_t ISA_NAME(attention_scratch_size)(int64_t depth, int64_t width) {
    return (size_t)(depth + CHUNK_KEYS + width) * TILE_MAX_STRIPS * sizeof(Vec);
}

// The scores already hold the mask, if there is one.
ALWAYS_INLINE void score_tile(State *state, int64_t key, int rows, int strips) {
    const AttentionBlock *block = state->block;
    const float *a[TILE_MAX_ROWS];
    UNROLLED for (int r = 0; r < rows; r++) {
        a[r] = block->keys.data + (state->first_key + key + r) * block->keys.stride;
    }
    TileSums sums;
    tile_clear(sums, rows, strips);
    Prefetch prefetch = {(const char *)state->queries, 0};
    // The values of these keys are wanted next.
    for (int64_t column = 0; column < block->width; column += CACHE_LINE / sizeof(float)) {
        UNROLLED for (int r = 0; r < rows; r++) {
            __builtin_prefetch(block->values.data +
                                   (state->first_key + key + r) * block->values.stride + column,
                               0, 2);
        }
    }
    tile_multiply(sums, rows, strips, a, state->queries, block->depth * LANES, block->depth,
                  &prefetch);
    const Vec scale = vec_set(block->rows.scale);
    const bool masked = block->rows.mask != NULL;
    const bool replaces = block->rows.mask_replaces;
    UNROLLED for (int s = 0; s < strips; s++) {
        float *scores = state->scores + (s * state->keys + key) * LANES;
        Vec raised = state->raised[s];
        UNROLLED for (int r = 0; r < rows; r++) {
            Vec score = masked
                            ? mask_score(sums[r][s], scale, vec_load(scores + r * LANES), replaces)
                            : sums[r][s] * scale;
            vec_store(scores + r * LANES, score);
            raised = vec_max(score, raised);
        }
        state->raised[s] = raised;
    }
}

ALWAYS_INLINE void value_tile(State *state, int64_t column, int rows, int strips) {
    const AttentionBlock *block = state->block;
    const int64_t keys = state->keys;
    TileSums sums;
    tile_clear(sums, rows, strips);
    const float *values = block->values.data + state->first_key * block->values.stride + column;
    // Each tile fetches a line of each of the next chunk's keys.
    Prefetch prefetch = {
        (const char *)(block->keys.data + (state->first_key + keys) * block->keys.stride + column),
        block->keys.stride * (ptrdiff_t)sizeof(float)};
    for (int64_t key = 0; key < keys; key++, values += block->values.stride) {
        const float *a[TILE_MAX_ROWS];
        UNROLLED for (int r = 0; r < rows; r++) {
            a[r] = values + r;
        }
        tile_multiply(sums, rows, strips, a, state->scores + key * LANES, keys * LANES, 1,
                      &prefetch);
    }
    UNROLLED for (int s = 0; s < strips; s++) {
        float *out = state->sums + (s * block->width + column) * LANES;
        Vec fading = state->fading[s];
        UNROLLED for (int r = 0; r < rows; r++) {
            Vec sum = state->first_key == 0
                          ? sums[r][s]
                          : vec_fma(vec_load(out + r * LANES), fading, sums[r][s]);
            vec_store(out + r * LANES, sum);
        }
    }
}

typedef enum Stage { STAGE_SCORES, STAGE_VALUES, STAGE_COUNT } Stage;

#define DEFINE_TILES(rows, strips)                                        \
    static void score_tile_##rows##x##strips(State *state, int64_t row) { \
        score_tile(state, row, rows, strips);                             \
    }                                                                     \
    static void value_tile_##rows##x##strips(State *state, int64_t row) { \
        value_tile(state, row, rows, strips);                             \
    }
TILE_SHAPES(DEFINE_TILES)

#define TILE_ENTRIES(rows, strips) \
    [rows][strips] = {score_tile_##rows##x##strips, value_tile_##rows##x##strips},
static void (*const TILES[TILE_MAX_ROWS + 1][TILE_MAX_STRIPS + 1][STAGE_COUNT])(State *,
                                                                                int64_t) = {
    TILE_SHAPES(TILE_ENTRIES)};

static void run_tiles(State *state, Stage stage, int64_t rows) {
    Pieces tiles = pieces_of(rows, tile_max_rows(state->strips));
    int64_t row = 0;
    for (int64_t i = 0; i < tiles.count; i++) {
        int count = piece_size(&tiles, i);
        TILES[count][state->strips][stage](state, row);
        row += count;
    }
}

// While every key so far is masked, the weights are zeros and not NaN.
static void weigh_scores(State *state) {
    for (int s = 0; s < state->strips; s++) {
        Vec shift = vec_select(vec_equal(state->raised[s], vec_set(-INFINITY)), vec_zero(),
                               state->raised[s]);
        Vec total = vec_zero();
        float *scores = state->scores + s * state->keys * LANES;
        for (int64_t i = 0, end = state->keys * LANES; i < end; i += LANES) {

            Vec weight = vec_exp2_negative((vec_load(scores + i) - shift) * LOG2_E);
            vec_store(scores + i, weight);
            total += weight;
        }
        state->fading[s] = vec_exp(state->greatest[s] - shift);
        state->totals[s] = vec_fma(state->totals[s], state->fading[s], total);
        state->greatest[s] = state->raised[s];
    }
}

static void write_results(const State *state) {
    const AttentionBlock *block = state->block;
    const int64_t out_stride = block->out_stride;
    for (int s = 0; s < state->strips; s++) {
        Vec share = 1.0F / state->totals[s];
        Mask sound = vec_less(vec_zero(), block->rows.zeroes_nan ? state->totals[s] : vec_set(1));
        int queries = lanes_within(block->rows.rows - (int64_t)s * LANES);
        for (int64_t column = 0; column < block->width; column += LANES) {
            int lanes = lanes_within(block->width - column);
            const float *sums = state->sums + (s * block->width + column) * LANES;
            Vec square[LANES];
            UNROLLED for (int i = 0; i < LANES; i++) {
                square[i] = i < lanes
                                ? vec_select(sound, vec_load(sums + i * LANES) * share, vec_zero())
                                : vec_zero();
            }
            vec_transpose(square);
            float *out = block->out + (int64_t)s * LANES * out_stride + column;
            UNROLLED for (int i = 0; i < LANES; i++) {
                if (i < queries) {
                    vec_store_part(out + i * out_stride, square[i], lanes);
                }
            }
        }
    }
}

void ISA_NAME(attention_block)(const AttentionBlock *block, float *scratch) {
    const AttentionRows *rows = &block->rows;
    State state = {.block = block, .strips = (int)ceil_div(rows->rows, LANES)};
    const Range strips = {0, state.strips};
    state.queries = scratch;
    state.scores = state.queries + block->depth * TILE_MAX_STRIPS * LANES;
    state.sums = state.scores + (int64_t)CHUNK_KEYS * TILE_MAX_STRIPS * LANES;
    for (int s = 0; s < state.strips; s++) {
        state.greatest[s] = vec_set(-INFINITY);
        state.raised[s] = vec_set(-INFINITY);
    }
    const WeightLayout queries = {rows->rows, 1, block->depth, block->queries.stride, 0, 1};
    ISA_NAME(pack)(&queries, block->queries.data, strips, (Range){0, block->depth}, state.queries);
    Pieces chunks = pieces_of(rows->count, CHUNK_KEYS);
    for (int64_t i = 0; i < chunks.count; i++, state.first_key += state.keys) {
        state.keys = piece_size(&chunks, i);
        if (rows->mask) {
            const WeightLayout mask = {rows->rows,       1, state.keys, rows->mask_row_stride, 0,
                                       rows->mask_stride};
            const float *first = rows->mask + state.first_key * rows->mask_stride;
            ISA_NAME(pack)(&mask, first, strips, (Range){0, state.keys}, state.scores);
        }
        run_tiles(&state, STAGE_SCORES, state.keys);
        weigh_scores(&state);
        run_tiles(&state, STAGE_VALUES, block->width);
    }
    write_results(&state);
}
