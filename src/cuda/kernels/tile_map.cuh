// Where a block's tile lies in the operands: its tables, in shared memory. cuda/tiling.h describes
// the two ways in which the left operand comes.
#pragma once

#include "cuda/kernels/slice.cuh"

template <int ROWS, int COLUMNS> struct TileMap {
    enum {
        THREADS = ROWS * THREADS_PER_TILE_ROW,
        LINES_AT_ONCE = THREADS / QUADS_PER_SLICE, // each thread has one quad of several lines
        OUTSIDE = INT32_MIN,
    };

    const ProductArguments &p;
    const Tiling &tiling;
    float *shared;
    int own_columns; // from this thread's first to the product's end

    const float *a;
    const float *b;
    int own_row; // where the row that this thread reads for its warp begins, in the left operand

    // The tables. First, the product's row for each of the tile's, or -1.
    __device__ __forceinline__ int *result_rows() const {
        return (int *)shared + tiling.tables;
    }

    // Without a patch, the position of each row's window, and its offset from `a` or OUTSIDE.
    __device__ __forceinline__ int4 *corners() const {
        return (int4 *)(result_rows() + ROWS);
    }

    // With one, the place in it of each quad of a chunk, in the order of Slice.quads.
    __device__ __forceinline__ int *quad_shifts() const {
        return result_rows() + ROWS;
    }

    // And each of its pixels' offset from `a`, or OUTSIDE.
    __device__ __forceinline__ int *pixel_offsets() const {
        return quad_shifts() + tiling.chunk_slices.value * QUADS_PER_SLICE;
    }

    struct Location {
        int batch;
        int down;
        int first_column;
    };

    // This is worked out again at the end, since registers are scarce in between.
    __device__ __forceinline__ Location locate() const {
        int number;
        asm volatile("mov.u32 %0, %%ctaid.x;" : "=r"(number));
        int across = take_digit(number, tiling.across);
        int down = take_digit(number, tiling.down);
        return {number, down, across * COLUMNS};
    }

    // Keeps the compiler from working a pointer out again at each use.
    DEVICE const float *opaque(const float *pointer) {
        asm("" : "+l"(pointer));
        return pointer;
    }

    __device__ __forceinline__ TileMap(const ProductArguments &arguments, float *memory)
        : p(arguments), tiling(arguments.tiling), shared(memory) {
        auto [batch, down, first_column] = locate();
        own_columns = (int)p.columns - first_column - (int)threadIdx.x / QUADS_PER_SLICE;
        int read_row = threadIdx.x / WARP * MMA_ROWS + threadIdx.x % MMA_ROWS;
        int64_t origin = tiling.has_patch ? map_patch(down, read_row) : map_rows(down, read_row);
        a = opaque((const float *)p.a.data + offset_of(p.a, batch) + origin);
        b = opaque((const float *)p.b.data + offset_of(p.b, batch) +
                   (first_column + (int)threadIdx.x / QUADS_PER_SLICE) * p.b_column_stride);
        __syncthreads();
    }

    // These two fill the tables, and return the offset of `a`.

    __device__ __forceinline__ int64_t map_rows(int number, int read_row) {
        own_row = quad_place(read_row, threadIdx.x % WARP / MMA_ROWS);
        int64_t origin = corner_of(p.window, p.divisors, number * ROWS).offset;
        if (threadIdx.x < ROWS) {
            int row = number * ROWS + threadIdx.x;
            Corner<int> corner = corner_of(p.window, p.divisors, min(row, (int)p.rows - 1));
            corners()[threadIdx.x] = {corner.position[AXIS_Z], corner.position[AXIS_Y],
                                      corner.position[AXIS_X],
                                      row < (int)p.rows ? (int)(corner.offset - origin) : OUTSIDE};
            result_rows()[threadIdx.x] = row < (int)p.rows ? row : -1;
        }
        return origin;
    }

    // Where a line of the output begins, if the padded images are stacked.
    __device__ __forceinline__ int stacked_line(int line) const {
        int y = take_digit(line, p.divisors.output[AXIS_Y]);
        return line * tiling.patch.image_height.value + y * (int)p.window.stride[AXIS_Y];
    }

    __device__ __forceinline__ int64_t map_patch(int number, int read_row) {
        const Geometry &window = p.window;
        const Patch &patch = tiling.patch;
        int first_x = take_digit(number, patch.strips) * patch.tile_width.value;
        int first_line = number * patch.tile_height;
        int top = stacked_line(first_line);
        int y = read_row;
        int x = take_digit(y, patch.tile_width);
        int row = (first_line + y) * (int)window.output[AXIS_X] + first_x + x;
        bool has_row =
            y < patch.tile_height && first_x + x < (int)window.output[AXIS_X] && row < (int)p.rows;
        int pixel = (stacked_line(first_line + y) - top) * patch.width.value +
                    x * (int)window.stride[AXIS_X];
        own_row = has_row ? pixel * patch.pixel_size : 0;
        if (threadIdx.x % WARP < MMA_ROWS) {
            result_rows()[read_row] = has_row ? row : -1;
        }
        map_quads();
        int image = top;
        top = take_digit(image, patch.image_height);
        map_pixels(image, top, first_x * (int)window.stride[AXIS_X]);
        return image * window.batch_stride;
    }

    // The quads that fill a chunk's last slice repeat its first, and meet zeros.
    __device__ __forceinline__ void map_quads() const {
#pragma unroll 1
        for (int i = threadIdx.x; i < tiling.chunk_slices.value * QUADS_PER_SLICE; i += THREADS) {
            int half = i / STEPS_PER_SLICE % 2;
            int tap = i / QUADS_PER_SLICE * SLICE + (i % STEPS_PER_SLICE * 2 + half) * QUAD;
            int k = take_digit(tap, tiling.chunk_depth);
            Corner<int> shift = tap_shift(p.window, p.divisors, tap);
            int pixel = shift.position[AXIS_Y] * tiling.patch.width.value + shift.position[AXIS_X];
            quad_shifts()[i] = tap < (int)p.taps ? pixel * tiling.patch.pixel_size + k : 0;
        }
    }

    __device__ __forceinline__ void map_pixels(int first_image, int top, int left) const {
        const Geometry &window = p.window;
#pragma unroll 1
        for (int i = threadIdx.x; i < tiling.patch.pixels; i += THREADS) {
            int image = i;
            int x = take_digit(image, tiling.patch.width) + left - (int)window.padding[AXIS_X];
            image += top;
            int y = take_digit(image, tiling.patch.image_height) - (int)window.padding[AXIS_Y];
            bool inside = is_within(x, (int)window.input[AXIS_X]) &
                          is_within(y, (int)window.input[AXIS_Y]) &
                          (first_image + image < (int)window.batch);
            pixel_offsets()[i] = inside ? image * (int)window.batch_stride +
                                              y * (int)window.input_strides[AXIS_Y] +
                                              x * (int)window.input_strides[AXIS_X]
                                        : OUTSIDE;
        }
    }
};
