// Scalar programs: one straight-line program expresses any chain of elementwise work.
#pragma once

#include "tensor/dtype.h"

// X(NAME, text, operand count, the types it takes). Operands share one type, which is also the
// result's, except that a comparison and IS_NAN give bool, SELECT's first operand is bool, and CAST
// gives any type. The last two are as in quantized_math.h. Integers wrap. MIN and MAX pass NaN on.
// Integer division by zero gives zero.
#define SCALAR_OPS(X)                                                                           \
    X(LOAD, "load", 0, ANY)         /* the map's input number `operands[0]` */                  \
    X(CONSTANT, "constant", 0, ANY) /* `constant`, in the class of its type */                  \
    X(CAST, "cast", 1, ANY)         /* as dtype_convert() does */                               \
    X(NEG, "neg", 1, NUMBER)                                                                    \
    X(ABS, "abs", 1, NUMBER)                                                                    \
    X(SIGN, "sign", 1, NUMBER)                                                                  \
    X(FLOOR, "floor", 1, FLOAT)                                                                 \
    X(CEIL, "ceil", 1, FLOAT)                                                                   \
    X(ROUND, "round", 1, FLOAT) /* halves to even */                                            \
    X(SQRT, "sqrt", 1, FLOAT)                                                                   \
    X(EXP, "exp", 1, FLOAT)                                                                     \
    X(EXPM1, "expm1", 1, FLOAT)                                                                 \
    X(LOG, "log", 1, FLOAT)                                                                     \
    X(LOG1P, "log1p", 1, FLOAT)                                                                 \
    X(SIN, "sin", 1, FLOAT)                                                                     \
    X(COS, "cos", 1, FLOAT)                                                                     \
    X(TAN, "tan", 1, FLOAT)                                                                     \
    X(ASIN, "asin", 1, FLOAT)                                                                   \
    X(ACOS, "acos", 1, FLOAT)                                                                   \
    X(ATAN, "atan", 1, FLOAT)                                                                   \
    X(SINH, "sinh", 1, FLOAT)                                                                   \
    X(COSH, "cosh", 1, FLOAT)                                                                   \
    X(TANH, "tanh", 1, FLOAT)                                                                   \
    X(ASINH, "asinh", 1, FLOAT)                                                                 \
    X(ACOSH, "acosh", 1, FLOAT)                                                                 \
    X(ATANH, "atanh", 1, FLOAT)                                                                 \
    X(ERF, "erf", 1, FLOAT)                                                                     \
    X(SIGMOID, "sigmoid", 1, FLOAT)                                                             \
    X(SOFTPLUS, "softplus", 1, FLOAT)                                                           \
    X(SILU, "silu", 1, FLOAT) /* x * sigmoid(x) */                                              \
    X(GELU, "gelu", 1, FLOAT)                                                                   \
    X(GELU_TANH, "gelu_tanh", 1, FLOAT)                                                         \
    X(HARD_SWISH, "hard_swish", 1, FLOAT) /* x * clamp(x / 6 + 1 / 2, 0, 1) */                  \
    X(IS_NAN, "is_nan", 1, FLOAT)                                                               \
    X(ADD, "add", 2, NUMBER)                                                                    \
    X(SUB, "sub", 2, NUMBER)                                                                    \
    X(MUL, "mul", 2, NUMBER)                                                                    \
    X(DIV, "div", 2, NUMBER)   /* integers round toward zero */                                 \
    X(MOD, "mod", 2, NUMBER)   /* has the sign of the divisor */                                \
    X(FMOD, "fmod", 2, NUMBER) /* has the sign of the dividend */                               \
    X(POW, "pow", 2, NUMBER)                                                                    \
    X(MIN, "min", 2, ANY)                                                                       \
    X(MAX, "max", 2, ANY)                                                                       \
    X(LEAKY, "leaky", 2, NUMBER) /* a < 0 ? a * b : a */                                        \
    X(AND, "and", 2, BITS)                                                                      \
    X(OR, "or", 2, BITS)                                                                        \
    X(XOR, "xor", 2, BITS)                                                                      \
    X(SHIFT_LEFT, "shift_left", 2, BITS) /* a count out of range shifts all out */              \
    X(SHIFT_RIGHT, "shift_right", 2, BITS)                                                      \
    X(EQUAL, "equal", 2, ANY)                                                                   \
    X(LESS, "less", 2, ANY)                                                                     \
    X(LESS_EQUAL, "less_equal", 2, ANY)                                                         \
    X(SELECT, "select", 3, ANY)                                                                 \
    X(QUANTIZE, "quantize", 3, FLOAT)     /* (float32 x, uint8 zero, float32 scale) -> uint8 */ \
    X(DEQUANTIZE, "dequantize", 3, FLOAT) /* (x, zero of class I32, float32 scale) -> float32 */

#define SCALAR_ENUMERATOR(name, text, arity, domain) SCALAR_##name,
typedef enum ScalarOp { SCALAR_OPS(SCALAR_ENUMERATOR) SCALAR_OP_COUNT } ScalarOp;
#undef SCALAR_ENUMERATOR

typedef enum ScalarDomain {
    DOMAIN_ANY,
    DOMAIN_NUMBER, // all but bool
    DOMAIN_FLOAT,
    DOMAIN_BITS, // integers and bool
} ScalarDomain;

enum { SCALAR_MAX_ARITY = 3 };

typedef struct ScalarOpInfo {
    const char *name;
    int arity;
    ScalarDomain domain;
} ScalarOpInfo;

const ScalarOpInfo *scalar_op_info(ScalarOp op);

enum { PROGRAM_MAX_LENGTH = 48, PROGRAM_MAX_INPUTS = 8 };

// Has no padding, so that programs compare as bytes; unused fields are zero.
typedef struct Instruction {
    uint8_t op;          // a ScalarOp
    uint8_t dtype;       // of the result, which is narrowed to it as if stored and loaded again
    uint8_t operands[6]; // earlier instructions; three at most are used
    Scalar constant;
} Instruction;

// The result is that of the last instruction.
typedef struct Program {
    int length;
    const Instruction *code;
} Program;
