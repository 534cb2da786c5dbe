// Winograd's products, for weights that are transformed into memory.
#include "kernels/tile.h"
#include "kernels/winograd_weights.h"

// Some tiles of one height, one below the other, in one point's product.
typedef struct TileRun {
    const WinogradProducts *products;
    const float *inputs;
    const float *weights;
    float *sums;
    int64_t count;
    // How far the fetching of the upcoming memory has come.
    int next_span;
    const char *fetched;
    const char *span_end;
} TileRun;

ALWAYS_INLINE Prefetch next_prefetch(TileRun *run) {
    const WinogradProducts *products = run->products;
    if (run->fetched >= run->span_end) {
        if (run->next_span == products->upcoming_count) {
            return (Prefetch){(const char *)run->weights, 0};
        }
        const Span *span = &products->upcoming[run->next_span++];
        run->fetched = (const char *)span->start;
        run->span_end = (const char *)(span->start + span->count);
    }
    // Going past the end would take lines from the thread that writes them.
    Prefetch prefetch = {run->fetched, sizeof(Vec)};
    while (prefetch.step > 1 &&
           (products->depth - 1) * prefetch.step >= run->span_end - run->fetched) {
        prefetch.step /= 2;
    }
    run->fetched += products->depth * prefetch.step;
    return prefetch;
}

// As tile_multiply(), but the last strip is halved: a vector of it meets two inputs at once.
ALWAYS_INLINE void multiply_halved(TileSums sums, int rows, int strips, const float *const *a,
                                   const float *b, int64_t strip_stride, int64_t depth,
                                   Prefetch prefetch) {
    const int last = strips - 1;
    const float *halves = b + last * strip_stride;
    for (int64_t k = 0; k < depth; k += 2, b += 2 * LANES, halves += LANES) {
        UNROLLED for (int i = 0; i < 2; i++) {
            const float *inputs[TILE_MAX_ROWS];
            UNROLLED for (int r = 0; r < rows; r++) {
                inputs[r] = a[r] + k + i;
            }
            tile_multiply(sums, rows, last, inputs, b + i * LANES, strip_stride, 1, &prefetch);
        }
        Vec weights = vec_load(halves);
        UNROLLED for (int r = 0; r < rows; r++) {
            sums[r][last] = vec_settled(vec_fma(vec_set_pair(a[r] + k), weights, sums[r][last]));
        }
    }
    UNROLLED for (int r = 0; r < rows; r++) {
        VecInt evens = vec_lane_numbers() * 2 & (LANES - 1);
        sums[r][last] = vec_permute(sums[r][last], evens) + vec_permute(sums[r][last], evens + 1);
    }
}

ALWAYS_INLINE void multiply_run(TileRun *run, int rows, int strips, bool halved) {
    const WinogradProducts *products = run->products;
    const int64_t input_stride = products->inputs.row_stride;
    const int64_t sum_stride = products->sums.row_stride;
    for (int64_t i = 0; i < run->count; i++) {
        const float *a[TILE_MAX_ROWS];
        UNROLLED for (int r = 0; r < rows; r++) {
            a[r] = run->inputs + r * input_stride;
        }
        float *out = run->sums;
        TileSums sums;
        tile_clear(sums, rows, strips);
        Prefetch prefetch = next_prefetch(run);
        int64_t strip_stride = products->weights.row_stride;
        if (halved) {
            multiply_halved(sums, rows, strips, a, run->weights, strip_stride, products->depth,
                            prefetch);
        } else {
            tile_multiply(sums, rows, strips, a, run->weights, strip_stride, products->depth,
                          &prefetch);
        }
        UNROLLED for (int r = 0; r < rows; r++) {
            UNROLLED for (int s = 0; s < strips; s++) {
                vec_store(out + r * sum_stride + (int64_t)s * LANES, sums[r][s]);
            }
        }
        run->inputs += rows * input_stride;
        run->sums += rows * sum_stride;
    }
}

#define DEFINE_RUNS(rows, strips)                                     \
    static void multiply_run_##rows##x##strips(TileRun *run) {        \
        multiply_run(run, rows, strips, false);                       \
    }                                                                 \
    static void multiply_halved_run_##rows##x##strips(TileRun *run) { \
        multiply_run(run, rows, strips, true);                        \
    }
TILE_SHAPES(DEFINE_RUNS)

#define RUN_ENTRIES(rows, strips) \
    [rows][strips] = {multiply_run_##rows##x##strips, multiply_halved_run_##rows##x##strips},
static void (*const RUNS[TILE_MAX_ROWS + 1][TILE_MAX_STRIPS + 1][2])(TileRun *) = {
    TILE_SHAPES(RUN_ENTRIES)};

void ISA_NAME(winograd_multiply)(const WinogradProducts *products) {
    const Pieces panels = pieces_of(products->strips, TILE_MAX_STRIPS);
    const Pieces by_height[] = {pieces_of(products->tiles, TILE_MAX_ROWS),
                                pieces_of(products->tiles, WIDEST_TILE_ROWS)};
    TileRun run = {.products = products};
    const int span = form_span(products->winograd->form);
    for (int point = 0; point < span * span; point++) {
        if (products->makes_weights && point % span == 0) {
            ISA_NAME(winograd_weights)(products, point / span);
        }
        const float *weights = point_weights(products, point / span, point % span);
        int64_t strip = 0;
        for (int64_t panel = 0; panel < panels.count; panel++) {
            int strips = piece_size(&panels, panel);
            bool halved = products->halves_last && panel == panels.count - 1;
            const Pieces *tiles = &by_height[strips == TILE_MAX_STRIPS];
            run.inputs = products->inputs.data + point * products->inputs.point_stride;
            run.sums = products->sums.data + point * products->sums.point_stride + strip * LANES;
            run.weights = weights + strip * products->weights.row_stride;
            if (tiles->large_count > 0) {
                run.count = tiles->large_count;
                RUNS[tiles->small + 1][strips][halved](&run);
            }
            run.count = tiles->count - tiles->large_count;
            RUNS[tiles->small][strips][halved](&run);
            strip += strips;
        }
    }
}
