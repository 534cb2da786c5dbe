// Brings a tile's operands to shared memory, slice by slice, and multiplies them.
//
// Few warps share a multiprocessor here, so every branch and every chain of instructions shows. The
// common ways of fetching therefore each have a loop of their own that runs straight through.
#pragma once

#include "cuda/kernels/tile_map.cuh"

// The first two need both operands in quads.
enum Fetching { POINTWISE, PATCH, ANY_WAY };

// Which slice, in the order of the depth.
struct Position {
    int chunk;
    int within;
};

// One element of the depth.
struct Term {
    int tap;
    int k;
    bool is_present;
};

template <int ROWS, int COLUMNS, int STAGES, Fetching WAY> struct SliceStream {
    typedef TileMap<ROWS, COLUMNS> Map;
    enum {
        LINES_AT_ONCE = Map::LINES_AT_ONCE,
        OWN_ROWS = ROWS / LINES_AT_ONCE,
        OWN_COLUMNS = COLUMNS / LINES_AT_ONCE,
        SPACING = LINES_AT_ONCE * SLICE,
        RIGHT_SIZE = COLUMNS * SLICE,
        LEFT_START = (STAGES + (HAS_AMPERE ? COMPANION_STAGES : 0)) * RIGHT_SIZE,
    };

    const Map &map;
    const ProductArguments &p;
    const Tiling &tiling;
    int unfetched; // of the block's slices
    Position fetched;
    Position multiplied;

    __device__ __forceinline__ explicit SliceStream(const Map &given)
        : map(given), p(given.p), tiling(given.tiling) {
        int first = blockIdx.y * tiling.split_slices;
        unfetched = min(tiling.split_slices, tiling.slices - first);
        int within = WAY == POINTWISE ? first : take_digit(first, tiling.chunk_slices);
        fetched = multiplied = {WAY == POINTWISE ? 0 : first, within};
    }

    __device__ __forceinline__ bool has_patch() const {
        return WAY == ANY_WAY ? tiling.has_patch : WAY == PATCH;
    }

    __device__ __forceinline__ void advance(Position &position) const {
        bool wraps = ++position.within == tiling.chunk_slices.value && WAY != POINTWISE;
        position = {position.chunk + wraps, wraps ? 0 : position.within};
    }

    // What depends on this is not kept in registers from one slice to the next.
    DEVICE int fresh_thread_index() {
        int index;
        asm volatile("mov.u32 %0, %%tid.x;" : "=r"(index));
        return index;
    }

    DEVICE int own_line() {
        return (WAY == ANY_WAY ? fresh_thread_index() : threadIdx.x) / QUADS_PER_SLICE;
    }

    DEVICE int own_quad() {
        return (WAY == ANY_WAY ? fresh_thread_index() : threadIdx.x) % QUADS_PER_SLICE;
    }

    DEVICE int after(int stage) {
        return stage == STAGES - 1 ? 0 : stage + 1;
    }

    DEVICE int own_column_place() {
        return quad_place(line_of_column(own_line()), own_quad());
    }

    __device__ __forceinline__ float *right_of(int stage) const {
        return map.shared + stage * RIGHT_SIZE;
    }

    __device__ __forceinline__ float *companions_of(int slice) const {
        return map.shared + (STAGES + (slice & 1)) * RIGHT_SIZE;
    }

    __device__ __forceinline__ float *rows_of(int stage) const {
        return map.shared + LEFT_START + stage * ROWS * SLICE;
    }

    __device__ __forceinline__ float *patch_of(int chunk) const {
        return map.shared + LEFT_START + (chunk & 1) * tiling.patch.size;
    }

    // An element of this thread's quad of the next slice. Past the block's last, there are none.
    __device__ __forceinline__ Term own_term(int element) const {
        int tap = fetched.within * SLICE + own_quad() * QUAD + element;
        if (WAY == POINTWISE) {
            return {0, tap, (bool)((unfetched > 0) & (tap < (int)p.depth))};
        }
        int k = take_digit(tap, tiling.chunk_depth) + fetched.chunk * tiling.chunk_depth.value;
        return {tap, k, (bool)((unfetched > 0) & (tap < (int)p.taps) & (k < (int)p.depth))};
    }

    template <int COUNT> __device__ __forceinline__ void fetch_rows(int stage, int element) const {
        Term term = own_term(element);
        int offset = COUNT == QUAD ? term.k : term.k * (int)p.a_depth_stride;
        Corner<int> shift =
            WAY == POINTWISE ? Corner<int>{} : tap_shift(p.window, p.divisors, term.tap);
        int offsets[OWN_ROWS];
        bool present[OWN_ROWS];
#pragma unroll
        for (int i = 0; i < OWN_ROWS; i++) {
            const int4 &corner = map.corners()[own_line() + i * LINES_AT_ONCE];
            offsets[i] = (int)((unsigned)corner.w + offset + (int)shift.offset);
            present[i] = term.is_present & (corner.w != Map::OUTSIDE) &
                         (WAY == POINTWISE ||
                          is_inside(p.window, {{corner.x, corner.y, corner.z}, 0}, shift));
        }
        float *to = rows_of(stage) + quad_place(own_line(), own_quad()) + element;
#pragma unroll
        for (int i = 0; i < OWN_ROWS; i++) {
            fetch<COUNT, false>(to + i * SPACING, map.a + offsets[i], present[i]);
        }
    }

    template <int COUNT>
    __device__ __forceinline__ void fetch_columns(int stage, int element) const {
        Term term = own_term(element);
        int columns = term.is_present ? map.own_columns : 0;
        int offset = term.tap * (int)p.b_tap_stride +
                     (COUNT == QUAD ? term.k : term.k * (int)p.b_depth_stride);
        float *to = right_of(stage) + own_column_place() + element;
#pragma unroll
        for (int i = 0; i < OWN_COLUMNS; i++) {
            fetch<COUNT, false>(to + i * SPACING,
                                map.b + (offset + i * LINES_AT_ONCE * (int)p.b_column_stride),
                                i * LINES_AT_ONCE < columns);
        }
    }

    template <int COUNT> __device__ __forceinline__ void fetch_pixels() const {
        enum { AT_ONCE = COUNT == QUAD ? 3 : 2 };
        const Patch &patch = tiling.patch;
        // Each thread keeps to one quad of the channels. The last few have none.
        int pixel = fresh_thread_index();
        int k = take_digit(pixel, patch.quads) * QUAD;
        int channel = fetched.chunk * tiling.chunk_depth.value + k;
        int stride = COUNT == QUAD ? 1 : (int)p.a_depth_stride;
        float *to = patch_of(fetched.chunk) + k;
#pragma unroll 1
        for (pixel = pixel < patch.pixels_at_once ? pixel : patch.pixels; pixel < patch.pixels;
             pixel += AT_ONCE * patch.pixels_at_once) {
            int own[AT_ONCE];
            int offsets[AT_ONCE];
#pragma unroll
            for (int i = 0; i < AT_ONCE; i++) {
                own[i] = pixel + i * patch.pixels_at_once;
                offsets[i] = own[i] < patch.pixels ? map.pixel_offsets()[own[i]] : Map::OUTSIDE;
            }
#pragma unroll
            for (int i = 0; i < AT_ONCE; i++) {
#pragma unroll
                for (int j = 0; j < QUAD && own[i] < patch.pixels; j += COUNT) {
                    fetch<COUNT, false>(
                        to + own[i] * patch.pixel_size + j,
                        map.a + (int)((unsigned)offsets[i] + (channel + j) * stride),
                        (offsets[i] != Map::OUTSIDE) & (channel + j < (int)p.depth));
                }
            }
        }
    }

    // A slice is fetched in two parts. This one has the loops, and is mostly nothing.
    __device__ __forceinline__ void fetch_in_loops(int stage, bool is_first) const {
        if (unfetched <= 0) {
            return;
        }
        if (has_patch() && (fetched.within == 0 || is_first)) {
            WAY == PATCH || p.a_is_quad ? fetch_pixels<QUAD>() : fetch_pixels<1>();
        }
        if (WAY != ANY_WAY) {
            return;
        }
        if (p.b_is_quad) {
            fetch_columns<QUAD>(stage, 0);
        }
        if (p.a_is_quad && !has_patch()) {
            fetch_rows<QUAD>(stage, 0);
        }
#pragma unroll 1
        for (int i = 0; i < QUAD && !(p.b_is_quad && (p.a_is_quad || has_patch())); i++) {
            if (!p.b_is_quad) {
                fetch_columns<1>(stage, i);
            }
            if (!p.a_is_quad && !has_patch()) {
                fetch_rows<1>(stage, i);
            }
        }
    }

    __device__ __forceinline__ void fetch_straight(int stage) {
        if (WAY != ANY_WAY) {
            fetch_columns<QUAD>(stage, 0);
        }
        if (WAY == POINTWISE) {
            fetch_rows<QUAD>(stage, 0);
        }
        end_fetches();
        advance(fetched);
        unfetched--;
    }

    // Each thread takes the quads that it fetched itself, so it needs no barrier first.
    template <bool IS_FAST>
    __device__ __forceinline__ void write_companions(int stage, int slice) const {
#if HAS_AMPERE
        await_fetches<STAGES - 2>();
        float4 x[OWN_COLUMNS];
#pragma unroll
        for (int i = 0; i < OWN_COLUMNS; i++) {
            x[i] = (const float4 &)right_of(stage)[own_column_place() + i * SPACING];
        }
#pragma unroll
        for (int i = 0; i < OWN_COLUMNS; i++) {
            (uint4 &)companions_of(slice)[own_column_place() + i * SPACING] = {
                companion_of(x[i].x, IS_FAST), companion_of(x[i].y, IS_FAST),
                companion_of(x[i].z, IS_FAST), companion_of(x[i].w, IS_FAST)};
        }
#endif
    }

    __device__ __forceinline__ Slice next_slice(int stage, int slice) {
        Slice found = {rows_of(stage), {}, right_of(stage), companions_of(slice)};
#pragma unroll
        for (int k = 0; k < STEPS_PER_SLICE; k++) {
            found.quads[k] = map.own_row ^ k * MMA_DEPTH;
        }
        if (has_patch()) {
            int4 shifts =
                ((const int4 *)
                     map.quad_shifts())[2 * multiplied.within + threadIdx.x % WARP / MMA_ROWS];
            found = {patch_of(multiplied.chunk),
                     {map.own_row + shifts.x, map.own_row + shifts.y, map.own_row + shifts.z,
                      map.own_row + shifts.w},
                     found.right,
                     found.companions};
            advance(multiplied);
        }
        return found;
    }

    // Weights that no block has read yet are far away, and can be sent for while the kernel waits.
    __device__ __forceinline__ void prefetch_columns() const {
        Term term = own_term(own_quad() * (SLICE - QUAD));
        int columns = term.is_present && own_quad() < unfetched ? map.own_columns : 0;
#pragma unroll
        for (int i = 0; i < COLUMNS; i += LINES_AT_ONCE) {
            if (i < columns) {
                prefetch(map.b +
                         (term.tap * (int)p.b_tap_stride + term.k + i * (int)p.b_column_stride));
            }
        }
    }

    template <bool IS_FAST> __device__ __forceinline__ void multiply(TileSums<COLUMNS> &sums) {
        int count = unfetched;
        if (WAY != ANY_WAY && blockIdx.x < tiling.across.value) {
            prefetch_columns();
        }
        begin_kernel();
#pragma unroll 1
        for (int stage = 0; stage < STAGES - 1; stage++) {
            fetch_in_loops(stage, stage == 0);
            fetch_straight(stage);
        }
        write_companions<IS_FAST>(0, 0);
        publish_to_warpgroups();
#pragma unroll 1
        for (int slice = 0, stage = 0, vacant = STAGES - 1; slice < count;
             slice++, vacant = stage, stage = after(stage)) {
            __syncthreads();
            fetch_in_loops(vacant, false);
            multiply_slice<IS_FAST>(
                sums, next_slice(stage, slice), [&] { fetch_straight(vacant); },
                [&] { write_companions<IS_FAST>(after(stage), slice + 1); });
        }
    }
};
