// Chooses among a product's tilings by an estimate of their time.
//
// A block alone takes as long as its chain of waits. Blocks that share a multiprocessor hide each
// other's waits, until their work fills it. The prices are microseconds, fitted to the times of
// some forty layers on an H100, with every tiling. The GPU check's `tiles` stage tests the choice.
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "cuda/tiling.h"

enum {
    MOST_WAVES = 2, // of blocks over the GPU, beyond which splitting gains nothing
    ROW_UNIT = 64,
    COLUMN_UNIT = 32,
    PATCH_UNIT = 2048,       // floats
    SHARED_PER_BLOCK = 1024, // that the system takes
};

// What a block pays for, in the units above.
enum {
    ONCE,
    RESULTS,
    PATCHES,
    SLICES,
    SLICE_COLUMNS,
    SLICE_RESULTS,
    SLICE_ROWS,
    FETCHED_ROWS, // these three are also counted as SLICE_ROWS
    WINDOWED_ROWS,
    SCALAR_ROWS,
    AMOUNT_COUNT,
};

static const double WAITS[AMOUNT_COUNT] = {[ONCE] = 3,
                                           [PATCHES] = 0.036,
                                           [SLICES] = 0.17,
                                           [SLICE_COLUMNS] = 0.072,
                                           [SLICE_RESULTS] = 0.0062,
                                           [SLICE_ROWS] = 0.035,
                                           [WINDOWED_ROWS] = 0.096,
                                           [SCALAR_ROWS] = 0.47};
static const double WORK[AMOUNT_COUNT] = {[ONCE] = 0.1,
                                          [RESULTS] = 0.41,
                                          [PATCHES] = 0.16,
                                          [SLICE_COLUMNS] = 0.058,
                                          [SLICE_RESULTS] = 0.071,
                                          [SLICE_ROWS] = 0.033,
                                          [FETCHED_ROWS] = 0.038,
                                          [WINDOWED_ROWS] = 0.1,
                                          [SCALAR_ROWS] = 0.31};

// Of adding up splits: once, and then for each block that is waited for or each unit of results.
static const double CLUSTER_PRICES[] = {1.4, 0.016};
static const double SECOND_PASS_PRICES[] = {3, 0.00028};

static double block_price(const ProductArguments *p, const Tiling *tiling, const double *prices) {
    const TileShape *tile = &TILE_SHAPES[tiling->shape];
    double rows = (double)tile->rows / ROW_UNIT;
    double columns = (double)tile->columns / COLUMN_UNIT;
    double slices = tiling->split_slices;
    double fetched = tiling->has_patch ? 0 : slices * rows;
    double patch = (double)tiling->patch.pixels * tiling->chunk_depth.value / PATCH_UNIT;
    double chunks = 1 + (slices - 1) / tiling->chunk_slices.value;
    const double amounts[AMOUNT_COUNT] = {
        [ONCE] = 1,
        [RESULTS] = rows * columns,
        [PATCHES] = chunks * patch * (p->a_is_quad ? 1 : QUAD),
        [SLICES] = slices,
        [SLICE_COLUMNS] = slices * columns,
        [SLICE_RESULTS] = slices * rows * columns,
        [SLICE_ROWS] = slices * rows,
        [FETCHED_ROWS] = fetched,
        [WINDOWED_ROWS] = p->is_pointwise ? 0 : fetched,
        [SCALAR_ROWS] = p->a_is_quad ? 0 : fetched,
    };
    double price = 0;
    for (int i = 0; i < AMOUNT_COUNT; i++) {
        price += amounts[i] * prices[i];
    }
    return price;
}

// A cluster must lie within one group of multiprocessors, and those are not all of one size.
int64_t tiling_busiest_share(const Tiling *tiling, const GpuLimits *limits, int64_t tiles) {
    enum { GROUP_SIZE = 16 };
    const double usable = 0.91;
    if (!tiling->is_clustered || tiling->splits == 2) {
        return ceil_div(tiles * tiling->splits, limits->multiprocessors);
    }
    double groups = limits->multiprocessors * usable / GROUP_SIZE;
    return ceil_div((int64_t)ceil((double)tiles / groups) * tiling->splits, GROUP_SIZE);
}

static double estimate(const ProductArguments *p, const GpuLimits *limits, const Tiling *tiling) {
    double waits = block_price(p, tiling, WAITS);
    double work = block_price(p, tiling, WORK);
    const TileShape *tile = &TILE_SHAPES[tiling->shape];
    int64_t tiles = p->batch * tiling->across.value * tiling->down.value;
    int64_t share = tiling_busiest_share(tiling, limits, tiles);
    int64_t resident = min_i64(TILE_BLOCKS(tile->blocks, limits->is_hopper),
                               (limits->shared_bytes + SHARED_PER_BLOCK) /
                                   (tiling->shared_bytes + SHARED_PER_BLOCK));
    int64_t rounds = share / resident;
    int64_t rest = share % resident;
    double time = (double)rounds * hypot(waits, (double)resident * work) +
                  (rest > 0 ? hypot(waits, (double)rest * work) : 0);
    double results = (double)tile->rows * tile->columns / (ROW_UNIT * COLUMN_UNIT);
    if (tiling->is_clustered) {
        return time + CLUSTER_PRICES[0] + CLUSTER_PRICES[1] * (double)(share * tiling->splits);
    }
    return time + (tiling->splits > 1 ? SECOND_PASS_PRICES[0] + SECOND_PASS_PRICES[1] * results *
                                                                    (double)(tiles * tiling->splits)
                                      : 0);
}

// What a search is kept to: the name that `text` starts with, unless that is NULL, and so many
// splits, unless that is 0.
typedef struct Filter {
    const char *text;
    long splits;
} Filter;

static bool find_fastest(const ProductArguments *p, const GpuLimits *limits, Filter filter,
                         Tiling *tiling) {
    static const int splits[] = {1, 2, 3, 4, 6, 8, 12, 16, 24, 32, 64};
    double least = INFINITY;
    for (int i = 0; i < 2 * TILE_COUNT; i++) {
        const char *name = TILE_SHAPES[i / 2].names[i % 2];
        Tiling candidate;
        if ((filter.text && strncmp(filter.text, name, strlen(name)) != 0) ||
            !tiling_create(p, limits, i / 2, i % 2, &candidate)) {
            continue;
        }
        int64_t tiles = p->batch * candidate.across.value * candidate.down.value;
        for (int j = 0; j < COUNT_OF(splits) && splits[j] <= candidate.slices; j++) {
            if (filter.splits && filter.splits != splits[j]) {
                continue;
            }
            tiling_split(&candidate, splits[j], limits->is_hopper && splits[j] <= LARGEST_CLUSTER);
            double time = estimate(p, limits, &candidate);
            if (time < least) {
                least = time;
                *tiling = candidate;
            }
            if (tiles * splits[j] > (int64_t)limits->multiprocessors * MOST_WAVES) {
                break;
            }
        }
    }
    return least < INFINITY;
}

bool tiling_choose(const ProductArguments *p, const GpuLimits *limits, const char *forced,
                   Tiling *tiling) {
    enum { DECIMAL = 10 };
    const char *slash = forced ? strchr(forced, '/') : NULL;
    return (slash &&
            find_fastest(p, limits, (Filter){forced, strtol(slash + 1, NULL, DECIMAL)}, tiling)) ||
           (forced && find_fastest(p, limits, (Filter){forced, 0}, tiling)) ||
           find_fastest(p, limits, (Filter){0}, tiling);
}
