// Winograd's products for one strip of weights that are used too few times to be worth storing in
// transformed form. They are transformed across a chunk at a time, into the first-level cache, and
// down in registers: each load of three vectors gives two points, for a few tiles each.
#include "kernels/isa.h"
#include "kernels/tile.h"
#include "kernels/winograd_transforms.h"

#if REGISTERS >= 32
#define TILE_COUNTS(X) X(1) X(2) X(3) X(4) X(5) X(6) X(7) X(8) X(9) X(10) X(11) X(12)
#else
#define TILE_COUNTS(X) X(1) X(2) X(3) X(4) X(5)
#endif

// Which points along an axis are computed together.
typedef enum Group {
    GROUP_PAIR, // +p and -p
    GROUP_ENDS, // 0 and infinity
    GROUP_ZERO, // 0 alone, for odd sizes
    GROUP_COUNT,
} Group;

// A chunk of one row of the window, once transformed. Its length keeps runs in different cache
// sets.
enum { RUN = (WINOGRAD_CHUNK + 1) * LANES };

// Weights at a pair of points across: for +p and for -p, a run for each row of the window.
typedef float PairOfRuns[2][WINDOW][RUN];

// One row of the window, to be transformed across for later passes. Alone, that would only wait for
// the second-level cache.
typedef struct Errand {
    const float *taps; // NULL if there is nothing to do
    int64_t tap_stride;
    float p;
    float *runs; // in a PairOfRuns
} Errand;

typedef struct Pass {
    const float *weights; // three runs of vectors, one for each row of the window
    int64_t weight_stride;
    int64_t depth;
    float p;
    const float *inputs[2];
    float *sums[2];
    bool resumes;
    Prefetch prefetch;
    Errand errand;
} Pass;

ALWAYS_INLINE void load_at_pair(const float *weights, int64_t stride, Vec p, Vec *u) {
    weights_at_pair(vec_load(weights), vec_load(weights + stride), vec_load(weights + 2 * stride),
                    p, p * p, u);
}

ALWAYS_INLINE void multiply(const Pass *pass, int tiles, Group group) {
    const int points = group == GROUP_ZERO ? 1 : 2;
    Vec sums[2][MOST_STREAMED_TILES];
    UNROLLED for (int i = 0; i < points; i++) {
        UNROLLED for (int t = 0; t < tiles; t++) {
            sums[i][t] = pass->resumes ? vec_load(pass->sums[i] + t * LANES) : vec_zero();
        }
    }
    const Vec p = vec_set(pass->p);
    const float *weights = pass->weights;
    const int64_t weight_stride = pass->weight_stride;
    const float *inputs[] = {pass->inputs[0], pass->inputs[1]};
    Prefetch prefetch = pass->prefetch;
    Errand errand = pass->errand;
    const Vec errand_p = vec_set(errand.p);
    for (int64_t k = pass->depth; k > 0; k--, weights += LANES, inputs[0]++, inputs[1]++) {
        __builtin_prefetch(prefetch.next, 0, 2);
        prefetch.next += prefetch.step;
        Vec u[] = {vec_load(weights), vec_load(weights + 2 * weight_stride)};
        if (group == GROUP_PAIR) {
            load_at_pair(weights, weight_stride, p, u);
        }
        UNROLLED for (int i = 0; i < points; i++) {
            UNROLLED for (int t = 0; t < tiles; t++) {
                sums[i][t] = vec_fma(vec_set(inputs[i][t * WINOGRAD_CHUNK]), u[i], sums[i][t]);
            }
        }
        if (errand.taps) {
            load_at_pair(errand.taps, errand.tap_stride, errand_p, u);
            vec_store(errand.runs, u[0]);
            vec_store(errand.runs + WINDOW * RUN, u[1]);
            errand.taps += LANES;
            errand.runs += LANES;
        }
    }
    UNROLLED for (int i = 0; i < points; i++) {
        float *out = pass->sums[i];
        UNROLLED for (int t = 0; t < tiles; t++) {
            vec_store(out + t * LANES, sums[i][t]);
        }
    }
}

#define DEFINE_PASSES(tiles)                              \
    static void multiply_pair_##tiles(const Pass *pass) { \
        multiply(pass, tiles, GROUP_PAIR);                \
    }                                                     \
    static void multiply_ends_##tiles(const Pass *pass) { \
        multiply(pass, tiles, GROUP_ENDS);                \
    }                                                     \
    static void multiply_zero_##tiles(const Pass *pass) { \
        multiply(pass, tiles, GROUP_ZERO);                \
    }
TILE_COUNTS(DEFINE_PASSES)

#define PASS_ENTRIES(tiles) \
    [tiles] = {multiply_pair_##tiles, multiply_ends_##tiles, multiply_zero_##tiles},
static void (*const PASSES[MOST_STREAMED_TILES + 1][GROUP_COUNT])(const Pass *) = {
    TILE_COUNTS(PASS_ENTRIES)};

// The work on one chunk of the depth.
typedef struct Chunk {
    int size;
    Points points;
    Pieces tiles;
    const float *inputs;
    int64_t input_stride; // between points
    const PointMatrices *sums;
    Pass pass;
    // The passes fetch the next chunk's weights, a part of one tap each.
    const float *upcoming;
    int64_t tap_stride;
    int parts;
    int tap;
    int part;
    Errand errand; // the next
    int errands_left;
    // The strip's outputs, to be claimed a few rows at a time.
    const float *unclaimed;
    int64_t out_stride;
    int64_t claims_left;
    int64_t claims_at_once;
} Chunk;

ALWAYS_INLINE Prefetch next_prefetch(Chunk *chunk) {
    if (chunk->tap == WINDOW * WINDOW) {
        return (Prefetch){(const char *)chunk->inputs, 0};
    }
    ptrdiff_t step = chunk->pass.prefetch.step;
    Prefetch prefetch = {(const char *)(chunk->upcoming + chunk->tap * chunk->tap_stride) +
                             chunk->part * step * WINOGRAD_CHUNK,
                         step};
    if (++chunk->part == chunk->parts) {
        chunk->part = 0;
        chunk->tap++;
    }
    return prefetch;
}

ALWAYS_INLINE Errand next_errand(Chunk *chunk) {
    if (chunk->errands_left == 0) {
        return (Errand){0};
    }
    Errand errand = chunk->errand;
    chunk->errands_left--;
    chunk->errand.taps += WINDOW * chunk->tap_stride;
    chunk->errand.runs += RUN;
    return errand;
}

// If another core has read them, a store would wait for longer than a pass takes.
ALWAYS_INLINE void claim_outputs(Chunk *chunk) {
    int64_t count = min_i64(chunk->claims_left, chunk->claims_at_once);
    for (int64_t i = 0; i < count; i++, chunk->unclaimed += chunk->out_stride) {
        __builtin_prefetch(chunk->unclaimed, 1, 3);
    }
    chunk->claims_left -= count;
}

// All the points down one point across, whose weights are given.
static void multiply_down(Chunk *chunk, int across, const float *weights, int64_t weight_stride) {
    const int span = chunk->size + 2;
    claim_outputs(chunk);
    Pass pass = chunk->pass;
    pass.weights = weights;
    pass.weight_stride = weight_stride;
    for (int pair = -1; pair < chunk->points.pairs; pair++) {
        Group group = pair >= 0 ? GROUP_PAIR : chunk->size % 2 == 0 ? GROUP_ENDS : GROUP_ZERO;
        const int down[] = {pair < 0 ? 0 : 1 + 2 * pair, pair < 0 ? span - 1 : 2 + 2 * pair};
        pass.p = pair < 0 ? 0 : chunk->points.values[pair];
        int64_t tile = 0;
        for (int64_t piece = 0; piece < chunk->tiles.count; piece++) {
            UNROLLED for (int i = 0; i < 2; i++) {
                int64_t point = across * span + down[i];
                pass.inputs[i] =
                    chunk->inputs + point * chunk->input_stride + tile * WINOGRAD_CHUNK;
                pass.sums[i] = chunk->sums->data + point * chunk->sums->point_stride + tile * LANES;
            }
            pass.prefetch = next_prefetch(chunk);
            pass.errand = next_errand(chunk);
            int count = piece_size(&chunk->tiles, piece);
            PASSES[count][group](&pass);
            tile += count;
        }
    }
}

// Has the next passes transform the weights for a pair of points across, if there is such a pair.
static void order_pair(Chunk *chunk, const float *weights, int pair, PairOfRuns runs) {
    if (pair < chunk->points.pairs) {
        chunk->errand =
            (Errand){weights, chunk->tap_stride, chunk->points.values[pair], runs[0][0]};
        chunk->errands_left = WINDOW;
    }
}

// At least three passes come between ordering a pair and using it.
static void multiply_chunk(Chunk *chunk, const float *weights) {
    _Alignas(CACHE_LINE) PairOfRuns runs[2];
    const int64_t tap_stride = chunk->tap_stride;
    order_pair(chunk, weights, 0, runs[0]);
    multiply_down(chunk, 0, weights, WINDOW * tap_stride);
    if (chunk->size % 2 == 0) {
        multiply_down(chunk, chunk->size + 1, weights + 2 * tap_stride, WINDOW * tap_stride);
    }
    for (int pair = 0; pair < chunk->points.pairs; pair++) {
        order_pair(chunk, weights, pair + 1, runs[(pair + 1) % 2]);
        multiply_down(chunk, 1 + 2 * pair, runs[pair % 2][0][0], RUN);
        multiply_down(chunk, 2 + 2 * pair, runs[pair % 2][1][0], RUN);
    }
}

// If one block has all the tiles, threads take different strips and then read each other's.
static void plan_claims(Chunk *chunk, const Winograd *winograd, int64_t tiles, int64_t strip) {
    const Product *product = winograd->product;
    const Geometry *window = product->window;
    if (tiles == window->batch * winograd->tiles_down * winograd->tiles_across &&
        !winograd->pools) {
        int64_t turns = ceil_div(product->depth, WINOGRAD_CHUNK) * (chunk->size + 2);
        chunk->unclaimed = product->sink.out + strip * LANES;
        chunk->out_stride = product->sink.out_stride;
        chunk->claims_left = window->batch * window->output[AXIS_Y] * window->output[AXIS_X];
        chunk->claims_at_once = ceil_div(chunk->claims_left, turns);
    }
}

void ISA_NAME(winograd_stream)(const Winograd *winograd, int64_t tiles, int64_t strip,
                               const PointMatrices *inputs, const PointMatrices *sums) {
    const Product *product = winograd->product;
    const float *weights = product->weights + strip * product->strip_stride;
    Chunk chunk = {.size = winograd->form.size,
                   .points = points_for(winograd->form.size),
                   .tiles = pieces_of(tiles, MOST_STREAMED_TILES),
                   .inputs = inputs->data,
                   .input_stride = inputs->point_stride,
                   .sums = sums,
                   .tap_stride = product->depth * LANES,
                   .parts = 1};
    int64_t passes = (winograd->form.size + 2) * (chunk.points.pairs + 1) * chunk.tiles.count;
    while (chunk.parts < LANES && 2L * chunk.parts * WINDOW * WINDOW <= passes) {
        chunk.parts *= 2;
    }
    chunk.pass.prefetch.step = (ptrdiff_t)sizeof(Vec) / chunk.parts;
    plan_claims(&chunk, winograd, tiles, strip);
    for (int64_t k = 0; k < product->depth; k += WINOGRAD_CHUNK) {
        int64_t next = k + WINOGRAD_CHUNK;
        chunk.pass.depth = min_i64(WINOGRAD_CHUNK, product->depth - k);
        chunk.pass.resumes = k > 0;
        chunk.upcoming = weights + (next < product->depth ? next * LANES : product->strip_stride);
        chunk.tap = 0;
        multiply_chunk(&chunk, weights + k * LANES);
        chunk.inputs += inputs->chunk_stride;
    }
}
