// The common float32 operations of scalar programs, over strips.
#include "kernels/isa.h"
#include "kernels/simd_bytes.h"
#include "kernels/simd_math.h"

// A bool is an int32 that is 0 or 1.
ALWAYS_INLINE Vec all_true(void) {
    return (Vec)((VecInt){0} + 1);
}

ALWAYS_INLINE Vec truth(Mask mask) {
    return vec_select(mask, all_true(), vec_zero());
}

// X(operation, function, its value for the vectors a, b and c)
#define F32_STRIPS(X)                                                                             \
    X(SCALAR_CAST, strip_copy, a)                                                                 \
    X(SCALAR_NEG, strip_neg, -a)                                                                  \
    X(SCALAR_ABS, strip_abs, vec_abs(a))                                                          \
    X(SCALAR_FLOOR, strip_floor, vec_floor(a))                                                    \
    X(SCALAR_CEIL, strip_ceil, -vec_floor(-a))                                                    \
    X(SCALAR_ROUND, strip_round, vec_round(a))                                                    \
    X(SCALAR_SQRT, strip_sqrt, vec_sqrt(a))                                                       \
    X(SCALAR_EXP, strip_exp, vec_exp(a))                                                          \
    X(SCALAR_LOG, strip_log, vec_log(a))                                                          \
    X(SCALAR_TANH, strip_tanh, vec_tanh(a))                                                       \
    X(SCALAR_ERF, strip_erf, vec_erf(a))                                                          \
    X(SCALAR_SIGMOID, strip_sigmoid, vec_sigmoid(a))                                              \
    X(SCALAR_SOFTPLUS, strip_softplus, vec_softplus(a))                                           \
    X(SCALAR_SILU, strip_silu, vec_silu(a))                                                       \
    X(SCALAR_GELU, strip_gelu, vec_gelu(a))                                                       \
    X(SCALAR_GELU_TANH, strip_gelu_tanh, vec_gelu_tanh(a))                                        \
    X(SCALAR_HARD_SWISH, strip_hard_swish, vec_hard_swish(a))                                     \
    X(SCALAR_IS_NAN, strip_is_nan, truth(vec_is_nan(a)))                                          \
    X(SCALAR_ADD, strip_add, a + b)                                                               \
    X(SCALAR_SUB, strip_sub, a - b)                                                               \
    X(SCALAR_MUL, strip_mul, (a * b))                                                             \
    X(SCALAR_DIV, strip_div, a / b)                                                               \
    X(SCALAR_MIN, strip_min, vec_min_or_nan(a, b))                                                \
    X(SCALAR_MAX, strip_max, vec_max_or_nan(a, b))                                                \
    X(SCALAR_LEAKY, strip_leaky, vec_leaky(a, b))                                                 \
    X(SCALAR_EQUAL, strip_equal, truth(vec_equal(a, b)))                                          \
    X(SCALAR_LESS, strip_less, truth(vec_less(a, b)))                                             \
    X(SCALAR_LESS_EQUAL, strip_less_equal,                                                        \
      vec_select(vec_less(a, b), all_true(), truth(vec_equal(a, b))))                             \
    X(SCALAR_QUANTIZE, strip_quantize, (Vec)vec_quantize(a / c, (VecInt)b))                       \
    X(SCALAR_DEQUANTIZE, strip_dequantize, (vec_of_ints((VecInt)a) - vec_of_ints((VecInt)b)) * c) \
    X(SCALAR_SELECT, strip_select, vec_select(vec_equal(vec_of_ints((VecInt)a), vec_zero()), c, b))

typedef Vec Operation(Vec a, Vec b, Vec c);

// Inlined with a constant operation, which drops the loads that it does not use.
ALWAYS_INLINE void apply(Operation *operation, int64_t count, const void *const operands[3],
                         float *to) {
    const float *a = operands[0];
    const float *b = operands[1];
    const float *c = operands[2];
    int64_t i = 0;
#pragma GCC unroll 2
    for (; i + LANES <= count; i += LANES) {
        vec_store(to + i, operation(vec_load(a + i), vec_load(b + i), vec_load(c + i)));
    }
    if (i < count) {
        int lanes = (int)(count - i);
        Vec result = operation(vec_load_part(a + i, lanes), vec_load_part(b + i, lanes),
                               vec_load_part(c + i, lanes));
        vec_store_part(to + i, result, lanes);
    }
}

#define DEFINE_STRIP(op, name, value)                                                       \
    static inline Vec name##_vector(Vec a, Vec b, Vec c) {                                  \
        (void)b;                                                                            \
        (void)c;                                                                            \
        return value;                                                                       \
    }                                                                                       \
    __attribute__((flatten)) static void name(int64_t count, const void *const operands[3], \
                                              void *to) {                                   \
        apply(name##_vector, count, operands, to);                                          \
    }

F32_STRIPS(DEFINE_STRIP)
DEFINE_STRIP(SCALAR_CAST, strip_i32_to_f32, vec_of_ints((VecInt)a))

// The rest convert whole vectors, and leave the last few elements to dtype_load() and
// dtype_store().

static void strip_load_f16(int64_t count, const void *const operands[3], void *to) {
    const uint16_t *from = operands[0];
    int64_t i = 0;
    for (; i + LANES <= count; i += LANES) {
        vec_store((float *)to + i, vec_load_f16(from + i));
    }
    dtype_load(TALLOW_FLOAT16, from + i, 1, count - i, (float *)to + i);
}

static void strip_store_f16(int64_t count, const void *const operands[3], void *to) {
    const float *from = operands[0];
    int64_t i = 0;
    for (; i + LANES <= count; i += LANES) {
        vec_store_f16((uint16_t *)to + i, vec_load(from + i));
    }
    dtype_store(TALLOW_FLOAT16, from + i, count - i, (uint16_t *)to + i, 1);
}

static void strip_load_u8(int64_t count, const void *const operands[3], void *to) {
    const uint8_t *from = operands[0];
    int64_t i = 0;
    for (; i + LANES <= count; i += LANES) {
        vec_store((int32_t *)to + i, (Vec)vec_load_u8(from + i));
    }
    dtype_load(TALLOW_UINT8, from + i, 1, count - i, (int32_t *)to + i);
}

static void strip_store_u8(int64_t count, const void *const operands[3], void *to) {
    const int32_t *from = operands[0];
    int64_t i = 0;
    for (; i + LANES <= count; i += LANES) {
        vec_store_bytes((uint8_t *)to + i, (VecInt)vec_load(from + i), LANES);
    }
    dtype_store(TALLOW_UINT8, from + i, count - i, (uint8_t *)to + i, 1);
}

#define STRIP_ENTRY(op, name, value) [op] = (name),

const MapFunctions ISA_NAME(map_functions) = {
    .f32 = {F32_STRIPS(STRIP_ENTRY)},
    .load_f16 = strip_load_f16,
    .store_f16 = strip_store_f16,
    .load_u8 = strip_load_u8,
    .store_u8 = strip_store_u8,
    .i32_to_f32 = strip_i32_to_f32,
};
