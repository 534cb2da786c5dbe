// What all kernels share: walking through arrays, and numbers of any type.
//
// No kernel uses float atomics, and blocks talk only within a cluster and in a fixed order, so
// results are the same in every run.
#pragma once

#include "cuda/arguments.h"
#include "ir/scalar_math.h"
#include "tensor/element.h"

// The fewest threads that a multiprocessor should hold, which leaves each 128 registers.
enum { RESIDENT_THREADS = 512 };

// The most that every driver and GPU takes.
enum { MAX_ARGUMENT_BYTES = 4096 };

#define DEVICE static __device__ __forceinline__

// The instructions of sm_80 and later, and those of sm_90 alone.
#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ >= 800
#define HAS_AMPERE 1
#else
#define HAS_AMPERE 0
#endif
#ifdef __CUDA_ARCH_FEAT_SM90_ALL
#define IS_HOPPER 1
#else
#define IS_HOPPER 0
#endif

// On Hopper a kernel starts before the one ahead of it has ended, which hides most of the time that
// a launch takes. Until it has waited, it must touch no memory but constants.
DEVICE void await_earlier_kernels() {
#if IS_HOPPER
    asm volatile("griddepcontrol.wait;" ::: "memory");
#endif
}

DEVICE void let_next_kernel_start() {
#if IS_HOPPER
    asm volatile("griddepcontrol.launch_dependents;");
#endif
}

DEVICE void begin_kernel() {
    await_earlier_kernels();
    let_next_kernel_start();
}

// A kernel that makes both of those calls itself. `blocks` of it should fit a multiprocessor.
#define EARLY_KERNEL(name, Arguments, threads, blocks)                                     \
    static_assert(sizeof(Arguments) <= MAX_ARGUMENT_BYTES, "the arguments are too large"); \
    extern "C" __global__ void __launch_bounds__(threads, blocks)                          \
        name(const __grid_constant__ Arguments arguments)

#define KERNEL(name, Arguments, threads)                                   \
    DEVICE void name##_body(const Arguments &arguments);                   \
    EARLY_KERNEL(name, Arguments, threads, RESIDENT_THREADS / (threads)) { \
        begin_kernel();                                                    \
        name##_body(arguments);                                            \
    }                                                                      \
    DEVICE void name##_body(const Arguments &arguments)

// Shares the indices below `count` out among all the threads of the grid.
#define FOR_EACH(index, count)                                                               \
    _Pragma("unroll 1") for (int64_t index = blockIdx.x * (int64_t)blockDim.x + threadIdx.x; \
                             index < (count); index += gridDim.x * (int64_t)blockDim.x)

// Calls function<T>(...) with the C type that `dtype` computes in.
#define WITH_FLOAT(dtype, function, ...) \
    ((dtype) == TALLOW_FLOAT64 ? function<double>(__VA_ARGS__) : function<float>(__VA_ARGS__))
#define WITH_NUMBER(dtype, function, ...)                                       \
    (arithmetic_of(dtype) == ARITHMETIC_I32   ? function<int32_t>(__VA_ARGS__)  \
     : arithmetic_of(dtype) == ARITHMETIC_I64 ? function<int64_t>(__VA_ARGS__)  \
     : arithmetic_of(dtype) == ARITHMETIC_U64 ? function<uint64_t>(__VA_ARGS__) \
                                              : WITH_FLOAT(dtype, function, __VA_ARGS__))

static const unsigned WHOLE_WARP = 0xffffffffU;

template <class T> struct Class;

#define DEFINE_CLASS(T, member, number, least, greatest)       \
    template <> struct Class<T> {                              \
        static const Arithmetic arithmetic = number;           \
        static const bool is_float = number <= ARITHMETIC_F64; \
        DEVICE T &of(Scalar &scalar) {                         \
            return scalar.member;                              \
        }                                                      \
        DEVICE T apply(ScalarOp op, T a, T b) {                \
            return scalar_##member(op, a, b);                  \
        }                                                      \
        DEVICE T lowest() {                                    \
            return least;                                      \
        }                                                      \
        DEVICE T highest() {                                   \
            return greatest;                                   \
        }                                                      \
    };
DEFINE_CLASS(float, f32, ARITHMETIC_F32, -INFINITY, INFINITY)
DEFINE_CLASS(double, f64, ARITHMETIC_F64, -INFINITY, INFINITY)
DEFINE_CLASS(int32_t, i32, ARITHMETIC_I32, INT32_MIN, INT32_MAX)
DEFINE_CLASS(int64_t, i64, ARITHMETIC_I64, INT64_MIN, INT64_MAX)
DEFINE_CLASS(uint64_t, u64, ARITHMETIC_U64, 0, UINT64_MAX)

DEVICE Arithmetic arithmetic_of(DType dtype) {
#define ARITHMETIC_CASE(type, name, Stored, Number, widen, narrow) \
    case type:                                                     \
        return Class<Number>::arithmetic;
    switch (dtype) {
        ELEMENT_TYPES(ARITHMETIC_CASE)
    default:
        return ARITHMETIC_F32;
    }
}

DEVICE SmallFloat small_float_of(DType dtype) {
#define FORMAT_CASE(type, name, ...) \
    case type:                       \
        return {__VA_ARGS__};
    switch (dtype) {
    default:
        SMALL_FLOAT_TYPES(FORMAT_CASE)
    }
}

// One copy of the codec serves every small float in every kernel.
static __device__ __noinline__ float widen_small_float(DType dtype, uint32_t code) {
    return small_float_widen(small_float_of(dtype), (uint8_t)code);
}

static __device__ __noinline__ uint32_t narrow_small_float(DType dtype, float value) {
    return small_float_narrow(small_float_of(dtype), value);
}

DEVICE Scalar load_scalar(DType dtype, const void *data, int64_t offset) {
    Scalar scalar = {0};
#define LOAD_CASE(type, name, Stored, Number, widen, narrow)               \
    case type:                                                             \
        Class<Number>::of(scalar) = widen(((const Stored *)data)[offset]); \
        break;
    switch (dtype) {
        ELEMENT_TYPES(LOAD_CASE)
    default:
        scalar.f32 = widen_small_float(dtype, ((const uint8_t *)data)[offset]);
    }
    return scalar;
}

DEVICE void store_scalar(DType dtype, void *data, int64_t offset, Scalar scalar) {
#define STORE_CASE(type, name, Stored, Number, widen, narrow)         \
    case type:                                                        \
        ((Stored *)data)[offset] = narrow(Class<Number>::of(scalar)); \
        break;
    switch (dtype) {
        ELEMENT_TYPES(STORE_CASE)
    default:
        ((uint8_t *)data)[offset] = (uint8_t)narrow_small_float(dtype, scalar.f32);
    }
}

// An element of an array whose type is T itself.
template <class T> DEVICE T &at(const Array &array, int64_t offset) {
    return ((T *)array.data)[offset];
}

// Dividing is long in code as well as in time, so there is one copy of it.
static __device__ __noinline__ int64_t offset_by_dividing(const int64_t *sizes,
                                                          const int64_t *strides, int rank,
                                                          int64_t index) {
    int64_t offset = 0;
#pragma unroll 1
    for (int axis = rank - 1; axis > 0; axis--) {
        offset += index % sizes[axis] * strides[axis];
        index /= sizes[axis];
    }
    return offset + index * strides[0];
}

// The offset of element `index` of axes `first` up to `end` of `shape`, which have these strides.
DEVICE int64_t offset_with(const Array &shape, int first, int end, const int64_t *strides,
                           int64_t index) {
    if (end - first > 1) {
        return offset_by_dividing(shape.sizes + first, strides, end - first, index);
    }
    return first < end ? index * strides[0] : 0;
}

DEVICE int64_t offset_along(const Array &array, int first, int end, int64_t index) {
    return offset_with(array, first, end, array.strides + first, index);
}

DEVICE int64_t offset_of(const Array &array, int64_t index) {
    return offset_along(array, 0, array.rank, index);
}

DEVICE void report_fault(const FaultSite &site, int64_t value, int64_t axis, int64_t limit) {
    volatile Fault *fault = site.fault;
    if (!fault->node) {
        fault->value = value;
        fault->axis = axis;
        fault->limit = limit;
        fault->node = site.node;
    }
}

// Where the window of one output pixel starts, which may be in the padding.
template <class Int> struct Corner {
    Int position[IMAGE_AXES];
    int64_t offset;
};

// Returns the remainder, and leaves the quotient in `number`.
DEVICE int64_t take_digit(int64_t &number, int64_t base) {
    int64_t digit = number % base;
    number /= base;
    return digit;
}

DEVICE int take_digit(int &number, const Divisor &base) {
    int quotient = (int)((number + __umulhi(number, base.multiplier)) >> base.shift);
    int digit = number - quotient * base.value;
    number = quotient;
    return digit;
}

// `sizes` is the window itself for 64-bit numbers, and its WindowDivisors for 32-bit ones.
template <class Int, class Sizes>
DEVICE Corner<Int> corner_of(const Geometry &window, const Sizes &sizes, Int pixel) {
    Corner<Int> corner = {};
#pragma unroll
    for (int axis = IMAGE_AXES - 1; axis >= 0; axis--) {
        Int position = take_digit(pixel, sizes.output[axis]);
        corner.position[axis] = position * (Int)window.stride[axis] - (Int)window.padding[axis];
        corner.offset += corner.position[axis] * window.input_strides[axis];
    }
    corner.offset += pixel * window.batch_stride;
    return corner;
}

// How far one tap lies from the corner.
template <class Int, class Sizes>
DEVICE Corner<Int> tap_shift(const Geometry &window, const Sizes &sizes, Int tap) {
    Corner<Int> shift = {};
#pragma unroll
    for (int axis = IMAGE_AXES - 1; axis >= 0; axis--) {
        Int position = axis > 0 ? take_digit(tap, sizes.kernel[axis]) : tap;
        shift.position[axis] = position * (Int)window.dilation[axis];
        shift.offset += shift.position[axis] * window.input_strides[axis];
    }
    return shift;
}

// Whether 0 <= position < size, in one comparison.
DEVICE bool is_within(int position, int size) {
    return (unsigned)position < (unsigned)size;
}

DEVICE bool is_within(int64_t position, int64_t size) {
    return (uint64_t)position < (uint64_t)size;
}

template <class Int>
DEVICE bool is_inside(const Geometry &window, const Corner<Int> &corner, const Corner<Int> &shift) {
    bool inside = true;
#pragma unroll
    for (int axis = 0; axis < IMAGE_AXES; axis++) {
        inside &= is_within(corner.position[axis] + shift.position[axis], (Int)window.input[axis]);
    }
    return inside;
}

// ADD, MUL, MIN or MAX, without the code for every other operation.
template <class T> DEVICE T fold(ScalarOp op, T a, T b) {
    switch (op) {
    case SCALAR_MUL:
        return Class<T>::apply(SCALAR_MUL, a, b);
    case SCALAR_MIN:
        return Class<T>::apply(SCALAR_MIN, a, b);
    case SCALAR_MAX:
        return Class<T>::apply(SCALAR_MAX, a, b);
    default:
        return Class<T>::apply(SCALAR_ADD, a, b);
    }
}

template <class T> DEVICE T identity(ScalarOp op) {
    return op == SCALAR_MIN   ? Class<T>::highest()
           : op == SCALAR_MAX ? Class<T>::lowest()
                              : op == SCALAR_MUL;
}

// The type that long running totals of T are kept in.
template <class T> struct Wide { typedef T Type; };
template <> struct Wide<float> { typedef double Type; };

// Folds one value from each thread of a warp, and gives all of them the result.
template <class T> DEVICE T warp_total(ScalarOp op, T value) {
#pragma unroll
    for (int distance = WARP / 2; distance > 0; distance /= 2) {
        value = fold(op, value, __shfl_xor_sync(WHOLE_WARP, value, distance));
    }
    return value;
}
