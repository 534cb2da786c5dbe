// Elementwise programs.
#include "cuda/kernels/fetch.cuh"
#include "cuda/kernels/program.cuh"

KERNEL(map_any, MapArguments, BLOCK_THREADS) {
    const Array &to = arguments.to;
    FOR_EACH(index, arguments.count) {
        Scalar result = interpret(arguments.code, arguments.length, [&](int number, DType dtype) {
            const Strided &input = arguments.inputs[number];
            return load_scalar(dtype, input.data,
                               offset_with(to, 0, to.rank, input.strides, index));
        });
        store_scalar(to.dtype, to.data, offset_of(to, index), result);
    }
}

// Up to four neighbours in one row.
struct Quad {
    int64_t row;
    int64_t column;
    int count;
};

DEVICE float *quad_address(const Array &shape, void *data, const int64_t *strides, Quad quad) {
    int last = shape.rank - 1;
    return (float *)data + offset_with(shape, 0, last, strides, quad.row) +
           quad.column * strides[last];
}

DEVICE void fetch_quad(const MapArguments &arguments, int number, Quad quad, float4 *to) {
    const Strided &input = arguments.inputs[number];
    const float *from = quad_address(arguments.to, input.data, input.strides, quad);
    if (arguments.is_quad[number] && quad.count == QUAD) {
        return fetch<QUAD, true>(&to->x, from, true);
    }
#pragma unroll
    for (int i = 0; i < QUAD; i++) {
        fetch<1, true>(&to->x + i, from + i * input.strides[arguments.to.rank - 1], i < quad.count);
    }
}

DEVICE void store_quad(const MapArguments &arguments, Quad quad, float4 v) {
    const Array &to = arguments.to;
    float *out = quad_address(to, to.data, to.strides, quad);
    store_four(out, to.strides[to.rank - 1], arguments.is_quad[PROGRAM_MAX_INPUTS], quad.count, v);
}

DEVICE float4 apply_quad(ScalarOp op, float4 a, float4 b) {
#define QUAD_CASE(name) \
    case SCALAR_##name: \
        return apply_four(SCALAR_##name, a, b);
    switch (op) {
        MAP_F32_OPS(QUAD_CASE)
    default:
        return a;
    }
}

// The common case: float32 throughout. Four elements share the cost of each instruction, and the
// program's registers are in shared memory, which can be indexed.
KERNEL(map_f32, MapArguments, MAP_F32_THREADS) {
    extern __shared__ float4 registers[];
    auto slot = [](int i) -> float4 & { return registers[i * MAP_F32_THREADS + threadIdx.x]; };
    int64_t width = arguments.to.sizes[arguments.to.rank - 1];
    int64_t quads = ceil_div(width, QUAD);
    FOR_EACH(index, arguments.count) {
        Quad quad = {index / quads, index % quads * QUAD, 0};
        quad.count = (int)min_i64(QUAD, width - quad.column);
        // All the inputs are asked for first, so that their waits for memory overlap.
        for (int i = 0; i < arguments.length; i++) {
            if (arguments.code[i].op == SCALAR_LOAD) {
                fetch_quad(arguments, arguments.code[i].operands[0], quad, &slot(i));
            }
        }
        end_fetches();
        await_fetches<0>();
        for (int i = 0; i < arguments.length; i++) {
            const Instruction &instruction = arguments.code[i];
            const uint8_t *operands = instruction.operands;
            if (instruction.op == SCALAR_CONSTANT) {
                slot(i) = four_of(instruction.constant.f32);
            } else if (instruction.op != SCALAR_LOAD) {
                slot(i) =
                    apply_quad((ScalarOp)instruction.op, slot(operands[0]), slot(operands[1]));
            }
        }
        store_quad(arguments, quad, slot(arguments.length - 1));
    }
}
