#include "ref/strip.h"

#include "ir/quantized_math.h"
#include "ir/scalar_math.h"

// Defines the loop for one class. It is inlined with a constant operation, so that the operation is
// chosen once for a strip rather than once for an element.
#define DEFINE_LOOP(name, Number, meaning)                                                         \
    ALWAYS_INLINE void name(ScalarOp op, int64_t count, const void *const operands[3], void *to) { \
        const int32_t *condition = operands[0];                                                    \
        const Number *a = operands[0];                                                             \
        const Number *b = operands[1];                                                             \
        const Number *c = operands[2];                                                             \
        for (int64_t i = 0; i < count; i++) {                                                      \
            if (op == SCALAR_SELECT) {                                                             \
                ((Number *)to)[i] = (condition[i] ? b : c)[i];                                     \
            } else if (scalar_is_test(op)) {                                                       \
                ((int32_t *)to)[i] = (int32_t)meaning(op, a[i], b[i]);                             \
            } else {                                                                               \
                ((Number *)to)[i] = meaning(op, a[i], b[i]);                                       \
            }                                                                                      \
        }                                                                                          \
    }

DEFINE_LOOP(loop_f32, float, scalar_f32)
DEFINE_LOOP(loop_f64, double, scalar_f64)
DEFINE_LOOP(loop_i32, int32_t, scalar_i32)
DEFINE_LOOP(loop_i64, int64_t, scalar_i64)
DEFINE_LOOP(loop_u64, uint64_t, scalar_u64)

static void quantize_all(int64_t count, const void *const operands[3], int32_t *to) {
    const float *numbers = operands[0];
    const int32_t *zeros = operands[1];
    const float *scales = operands[2];
    for (int64_t i = 0; i < count; i++) {
        to[i] = quantize_number(numbers[i], (Quantizer){scales[i], zeros[i]});
    }
}

static void dequantize_all(int64_t count, const void *const operands[3], float *to) {
    const int32_t *codes = operands[0];
    const int32_t *zeros = operands[1];
    const float *scales = operands[2];
    for (int64_t i = 0; i < count; i++) {
        to[i] = dequantize_number(codes[i], (Quantizer){scales[i], zeros[i]});
    }
}

// The domain drops the loops that no program can reach.
ALWAYS_INLINE void loop(ScalarOp op, ScalarDomain domain, Arithmetic arithmetic, int64_t count,
                        const void *const operands[3], void *to) {
    if (op == SCALAR_QUANTIZE) {
        quantize_all(count, operands, to);
    } else if (op == SCALAR_DEQUANTIZE) {
        dequantize_all(count, operands, to);
    } else if (domain != DOMAIN_BITS && arithmetic == ARITHMETIC_F32) {
        loop_f32(op, count, operands, to);
    } else if (domain != DOMAIN_BITS && arithmetic == ARITHMETIC_F64) {
        loop_f64(op, count, operands, to);
    } else if (domain != DOMAIN_FLOAT && arithmetic == ARITHMETIC_I32) {
        loop_i32(op, count, operands, to);
    } else if (domain != DOMAIN_FLOAT && arithmetic == ARITHMETIC_I64) {
        loop_i64(op, count, operands, to);
    } else if (domain != DOMAIN_FLOAT && arithmetic == ARITHMETIC_U64) {
        loop_u64(op, count, operands, to);
    }
}

#define LOOP_CASE(name, text, arity, domain)                                   \
    case SCALAR_##name:                                                        \
        loop(SCALAR_##name, DOMAIN_##domain, arithmetic, count, operands, to); \
        break;

void strip_apply(ScalarOp op, Arithmetic arithmetic, int64_t count, const void *const operands[3],
                 void *to) {
    switch (op) {
        SCALAR_OPS(LOOP_CASE)
    default:
        break;
    }
}
