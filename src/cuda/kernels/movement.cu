// Kernels that make or move elements.
#include "cuda/kernels/program.cuh"
#include "ir/random.h"

// A NULL source gives zero.
template <class Word>
DEVICE void move_word(void *to, int64_t to_offset, const void *from, int64_t from_offset) {
    ((Word *)to)[to_offset] = from ? ((const Word *)from)[from_offset] : Word{};
}

DEVICE void move(int width, void *to, int64_t to_offset, const void *from, int64_t from_offset) {
    switch (width) {
    case sizeof(uint8_t):
        return move_word<uint8_t>(to, to_offset, from, from_offset);
    case sizeof(uint16_t):
        return move_word<uint16_t>(to, to_offset, from, from_offset);
    case sizeof(uint32_t):
        return move_word<uint32_t>(to, to_offset, from, from_offset);
    case sizeof(uint64_t):
        return move_word<uint64_t>(to, to_offset, from, from_offset);
    default:
        return move_word<uint4>(to, to_offset, from, from_offset);
    }
}

KERNEL(copy, CopyArguments, BLOCK_THREADS) {
    const Array &to = arguments.to;
    FOR_EACH(index, arguments.count) {
        move(arguments.width, to.data, offset_of(to, index), arguments.from.data,
             offset_with(to, 0, to.rank, arguments.from.strides, index));
    }
}

// Each layer of the grid makes one of the copies.
KERNEL(copy_spans, SpanArguments, BLOCK_THREADS) {
    const Span &span = arguments.spans[blockIdx.y];
    bool is_aligned = ((uintptr_t)span.to | (uintptr_t)span.from) % sizeof(uint4) == 0;
    int64_t words = is_aligned ? span.size / sizeof(uint4) : 0;
    FOR_EACH(index, words) {
        move_word<uint4>(span.to, index, span.from, index);
    }
    int64_t done = words * sizeof(uint4);
    FOR_EACH(index, span.size - done) {
        move_word<uint8_t>(span.to, done + index, span.from, done + index);
    }
}

// A copy whose source is closest along the last axis but one. Tiles turn in shared memory, so that
// neighbouring threads both read and write neighbours.
KERNEL(transpose, CopyArguments, BLOCK_THREADS) {
    enum { TILE = TRANSPOSE_TILE, STRIDE = TILE + 1, LINES_AT_ONCE = BLOCK_THREADS / TILE };
    __shared__ uint4 tile[TILE * STRIDE];
    const Array &to = arguments.to;
    const int64_t *strides = arguments.from.strides;
    int down = to.rank - 2;
    int across = to.rank - 1;
    int lane = threadIdx.x % TILE;
    for (int64_t number = blockIdx.x; number < arguments.count; number += gridDim.x) {
        int64_t plane = number;
        int64_t column = take_digit(plane, ceil_div(to.sizes[across], TILE)) * TILE;
        int64_t row = take_digit(plane, ceil_div(to.sizes[down], TILE)) * TILE;
        int rows = (int)min_i64(TILE, to.sizes[down] - row);
        int columns = (int)min_i64(TILE, to.sizes[across] - column);
        int64_t start = offset_with(to, 0, down, strides, plane) + (row + lane) * strides[down];
#pragma unroll 1
        for (int i = threadIdx.x / TILE; i < columns && lane < rows; i += LINES_AT_ONCE) {
            move(arguments.width, tile, i * STRIDE + lane, arguments.from.data,
                 start + (column + i) * strides[across]);
        }
        __syncthreads();
        start = offset_along(to, 0, down, plane) + (column + lane) * to.strides[across];
#pragma unroll 1
        for (int i = threadIdx.x / TILE; i < rows && lane < columns; i += LINES_AT_ONCE) {
            move(arguments.width, to.data, start + (row + i) * to.strides[down], tile,
                 lane * STRIDE + i);
        }
        __syncthreads();
    }
}

// Which of `size` elements the padding repeats at `position`.
DEVICE int64_t padding_source(PadMode mode, int64_t position, int64_t size) {
    if (mode == PAD_EDGE || size == 1) {
        return position < 0 ? 0 : size - 1;
    }
    int64_t period = mode == PAD_WRAP ? size : 2 * (size - 1);
    int64_t phase = scalar_i64(SCALAR_MOD, position, period);
    return phase < size ? phase : period - phase;
}

KERNEL(pad, PadArguments, BLOCK_THREADS) {
    const Array &from = arguments.from;
    const Array &to = arguments.to;
    FOR_EACH(index, arguments.count) {
        int64_t offset = 0;
        bool filled = false;
        int64_t rest = index;
        for (int axis = to.rank - 1; axis >= 0; axis--) {
            int64_t position = rest % to.sizes[axis] - arguments.before[axis];
            rest /= to.sizes[axis];
            if (position < 0 || position >= from.sizes[axis]) {
                filled |= arguments.mode == PAD_CONSTANT || from.sizes[axis] == 0;
                position = filled ? 0 : padding_source(arguments.mode, position, from.sizes[axis]);
            }
            offset += position * from.strides[axis];
        }
        move(arguments.width, to.data, offset_of(to, index), filled ? arguments.fill : from.data,
             filled ? 0 : offset);
    }
}

KERNEL(generate, GenerateArguments, BLOCK_THREADS) {
    const Array &to = arguments.to;
    FOR_EACH(i, arguments.end - arguments.first) {
        int64_t index = arguments.first + i;
        Scalar value = {0};
        if (arguments.primitive == PRIMITIVE_RANDOM) {
            value.f32 = random_element(arguments.seed, arguments.nonce, index, arguments.normal);
        } else {
            value.i64 = arguments.primitive == PRIMITIVE_IOTA ? index : arguments.dims[i];
            value = converted<int64_t>(value, to.dtype);
        }
        store_scalar(to.dtype, to.data, offset_of(to, index), value);
    }
}

// Where one entry's indices point: an offset in the table, and a row-major number among its places.
struct Target {
    int64_t offset;
    int64_t place;
};

// False, with the fault reported, if an index is out of range.
DEVICE bool find_target(const IndexArguments &arguments, int64_t entry, Target *target) {
    *target = Target{};
    int first = arguments.axis;
    for (int i = 0; i < arguments.index_count; i++) {
        const Strided &indices = arguments.indices[i];
        int64_t offset = offset_with(arguments.list, first, first + arguments.entry_rank,
                                     indices.strides, entry);
        int64_t index = arguments.is_wide[i] ? ((const int64_t *)indices.data)[offset]
                                             : ((const int32_t *)indices.data)[offset];
        int64_t size = arguments.table.sizes[first + i];
        if (index < -size || index >= size) {
            report_fault(arguments.site, index, first + i, size);
            return false;
        }
        index += index < 0 ? size : 0;
        target->offset += index * arguments.table.strides[first + i];
        target->place = target->place * size + index;
    }
    return true;
}

// The offset of an element of the outer and inner axes, between which `middle` axes lie.
DEVICE int64_t around(const Array &array, int axis, int middle, int64_t outer, int64_t inner) {
    return offset_along(array, 0, axis, outer) +
           offset_along(array, axis + middle, array.rank, inner);
}

// One element of the list, and its partner in the table but for the target.
struct Pairing {
    int64_t entry;
    int64_t list;
    int64_t table;
};

DEVICE Pairing pairing_of(const IndexArguments &arguments, int64_t index) {
    int64_t inner = index % arguments.inner;
    int64_t outer = index / arguments.inner / arguments.entries;
    return {index / arguments.inner % arguments.entries, offset_of(arguments.list, index),
            around(arguments.table, arguments.axis, arguments.index_count, outer, inner)};
}

// A bad index gives zero, so that later kernels see no stale memory.
KERNEL(gather, IndexArguments, BLOCK_THREADS) {
    FOR_EACH(index, arguments.outer * arguments.entries * arguments.inner) {
        Pairing pairing = pairing_of(arguments, index);
        Target target;
        bool found = find_target(arguments, pairing.entry, &target);
        move(arguments.width, arguments.list.data, pairing.list,
             found ? arguments.table.data : nullptr, pairing.table + target.offset);
    }
}

// Where several entries name one place, the last must win, as it would in a loop.
KERNEL(claim, IndexArguments, BLOCK_THREADS) {
    FOR_EACH(entry, arguments.entries) {
        Target target;
        if (find_target(arguments, entry, &target)) {
            atomicMax(&arguments.winners[target.place], (unsigned long long)entry + 1);
        }
    }
}

KERNEL(scatter, IndexArguments, BLOCK_THREADS) {
    FOR_EACH(index, arguments.outer * arguments.entries * arguments.inner) {
        Pairing pairing = pairing_of(arguments, index);
        Target target;
        if (find_target(arguments, pairing.entry, &target) &&
            arguments.winners[target.place] == (unsigned long long)pairing.entry + 1) {
            move(arguments.width, arguments.table.data, pairing.table + target.offset,
                 arguments.list.data, pairing.list);
        }
    }
}

template <class T> DEVICE Scalar combined(ScalarOp op, Scalar old, Scalar update) {
    Class<T>::of(old) = fold(op, Class<T>::of(old), Class<T>::of(update));
    return old;
}

// Each thread goes through the entries in order, since float sums depend on it.
KERNEL(combine, IndexArguments, BLOCK_THREADS) {
    const Array &table = arguments.table;
    const Array &list = arguments.list;
    FOR_EACH(index, arguments.outer * arguments.inner) {
        int64_t first =
            index / arguments.inner * arguments.entries * arguments.inner + index % arguments.inner;
        for (int64_t entry = 0; entry < arguments.entries; entry++) {
            Pairing pairing = pairing_of(arguments, first + entry * arguments.inner);
            Target target;
            if (find_target(arguments, entry, &target)) {
                int64_t offset = pairing.table + target.offset;
                Scalar old = load_scalar(table.dtype, table.data, offset);
                Scalar update = load_scalar(list.dtype, list.data, pairing.list);
                store_scalar(table.dtype, table.data, offset,
                             WITH_NUMBER(table.dtype, combined, arguments.op, old, update));
            }
        }
    }
}
