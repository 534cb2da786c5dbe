// The scalar operations on symbolic elements. Each gives exactly what a kernel would, or nothing.
#include <math.h>

#include "ir/internal.h"

// A float32 holds any fraction with such a numerator over a power of two. Over another denominator
// it is rounded, but never as far as a whole number, so its floor and ceiling are still exact.
enum { MAX_NUMERATOR = 1 << 23, MAX_DENOMINATOR = 1 << 24 };

// Finer constants, such as 0.3, would leave no room for the size that they multiply.
enum { FINEST_CONSTANT = 1 << 10 };

// Hashes and the like mean to wrap, which symbolic arithmetic on sizes does not.
#define MAX_UNWRAPPED SYM_MAX_SIZE

static Sym is_between(Ir *ir, Sym a, int64_t low, int64_t high) {
    return sym_min(sym_less_equal(ir_int(ir, low), a), sym_less_equal(a, ir_int(ir, high)));
}

static Sym is_zero(Ir *ir, Sym a) {
    return sym_equal(a, ir_int(ir, 0));
}

static Sym is_negative(Ir *ir, Sym a) {
    return sym_less(a, ir_int(ir, 0));
}

static Sym negation(Ir *ir, Sym truth) {
    return sym_sub(ir_int(ir, 1), truth);
}

static bool is_exact(Fraction a) {
    return (a.denominator & (a.denominator - 1)) == 0;
}

// ---- Fitting a type ----

static int64_t to_int64(DType dtype, Scalar number) {
    int64_t value = 0;
    dtype_convert(dtype, &number, 1, TALLOW_INT64, &value);
    return value;
}

static int64_t lowest_integer(DType dtype) {
    return to_int64(dtype, dtype_lowest(dtype));
}

static int64_t highest_integer(DType dtype) {
    return dtype == TALLOW_UINT64 ? INT64_MAX : to_int64(dtype, dtype_highest(dtype));
}

static bool fits_integer(Ir *ir, DType dtype, Sym a) {
    bool follows_sizes = !sym_is_constant(a, NULL) && !sym_depends_on_elements(a);
    if (follows_sizes && (sym_estimate(a) > MAX_UNWRAPPED || sym_estimate(a) < -MAX_UNWRAPPED)) {
        return false;
    }
    Sym fits = is_between(ir, a, lowest_integer(dtype), highest_integer(dtype));
    // A model that keeps sizes in int32 means them to fit, unless they plainly do not.
    if (dtype == TALLOW_INT32 && follows_sizes && sym_estimate(fits) != 0) {
        if (!sym_depends_on_run(a)) {
            return ir_assume(ir, fits);
        }
        ir_require(ir, fits, "a size does not fit in int32", a, NULL);
        return true;
    }
    return sym_is(fits, 1);
}

static bool fits_float(Ir *ir, DType dtype, Fraction *a) {
    if ((dtype != TALLOW_FLOAT32 && dtype != TALLOW_FLOAT64) || a->denominator > MAX_DENOMINATOR) {
        return false;
    }
    if (sym_divide_exactly(a->numerator, ir_int(ir, a->denominator), &a->numerator)) {
        a->denominator = 1;
    }
    Sym fits = is_between(ir, a->numerator, -MAX_NUMERATOR, MAX_NUMERATOR);
    return sym_estimate(fits) != 0 && ir_assume(ir, fits);
}

static bool finish(Ir *ir, DType dtype, Sym numerator, int64_t denominator, Fraction *result) {
    *result = (Fraction){numerator, denominator};
    return dtype_is_float(dtype) ? fits_float(ir, dtype, result)
                                 : fits_integer(ir, dtype, numerator);
}

// For a result that cannot be out of its type's range.
static bool give(Sym numerator, int64_t denominator, Fraction *result) {
    *result = (Fraction){numerator, denominator};
    return true;
}

bool fraction_from_scalar(Ir *ir, DType dtype, Scalar number, Fraction *result) {
    if (!dtype_is_float(dtype)) {
        int64_t value = to_int64(dtype, number);
        return (dtype != TALLOW_UINT64 || value >= 0) && give(ir_int(ir, value), 1, result);
    }
    double value = dtype_arithmetic(dtype) == ARITHMETIC_F64 ? number.f64 : number.f32;
    for (int64_t denominator = 1; denominator <= FINEST_CONSTANT; denominator *= 2) {
        double numerator = value * (double)denominator;
        if (fabs(numerator) <= MAX_NUMERATOR && numerator == floor(numerator)) {
            return finish(ir, dtype, ir_int(ir, (int64_t)numerator), denominator, result);
        }
    }
    return false;
}

// ---- Operations ----

static Sym divide_toward_zero(Ir *ir, Sym a, Sym b) {
    Sym down = sym_div(a, b);
    Sym has_one_sign = sym_equal(is_negative(ir, a), is_negative(ir, b));
    if (sym_is(has_one_sign, 1)) {
        return down;
    }
    Sym up = sym_ceil_div(a, b);
    // What is divided is nearly always a size less a little, and positive in any real run.
    if (up == down ||
        (ir->settings.assumes && sym_estimate(has_one_sign) != 0 && ir_assume(ir, has_one_sign))) {
        return down;
    }
    return sym_select(has_one_sign, down, up);
}

bool fraction_cast(Ir *ir, DType from, DType to, Fraction a, Fraction *result) {
    if (to == TALLOW_BOOL) {
        return give(negation(ir, is_zero(ir, a.numerator)), 1, result);
    }
    if (dtype_is_float(to)) {
        return is_exact(a) && finish(ir, to, a.numerator, a.denominator, result);
    }
    if (dtype_is_float(from)) {
        Sym whole = divide_toward_zero(ir, a.numerator, ir_int(ir, a.denominator));
        return finish(ir, to, whole, 1, result);
    }
    bool widens =
        lowest_integer(to) <= lowest_integer(from) && highest_integer(from) <= highest_integer(to);
    return widens ? give(a.numerator, 1, result) : finish(ir, to, a.numerator, 1, result);
}

static bool apply_unary(Ir *ir, ScalarOp op, DType dtype, Fraction a, Fraction *result) {
    Sym number = a.numerator;
    switch (op) {
    case SCALAR_FLOOR:
        return give(sym_div_int(number, a.denominator), 1, result);
    case SCALAR_CEIL:
        return give(sym_ceil_div(number, ir_int(ir, a.denominator)), 1, result);
    case SCALAR_NEG:
        return finish(ir, dtype, sym_mul_int(number, -1), a.denominator, result);
    case SCALAR_ABS:
        return finish(ir, dtype, sym_max(number, sym_mul_int(number, -1)), a.denominator, result);
    case SCALAR_SIGN:
        return give(sym_sub(sym_less(ir_int(ir, 0), number), is_negative(ir, number)), 1, result);
    default:
        return false;
    }
}

static bool divide_floats(Ir *ir, DType dtype, Fraction a, Fraction b, Fraction *result) {
    int64_t divisor = 0;
    if (!sym_is_constant(b.numerator, &divisor) || divisor <= 0) {
        return false;
    }
    Sym numerator = sym_mul_int(a.numerator, b.denominator);
    return finish(ir, dtype, numerator, a.denominator * divisor, result);
}

static bool divide_integers(Ir *ir, ScalarOp op, DType dtype, Sym a, Sym b, Fraction *result) {
    Sym quotient = op == SCALAR_MOD ? sym_div(a, b) : divide_toward_zero(ir, a, b);
    if (op == SCALAR_DIV) {
        // The algebra takes n / n for 1, but dividing by zero gives zero.
        bool holds = ir->settings.assumes ? ir_assume(ir, negation(ir, is_zero(ir, b)))
                                          : !sym_div_cancels(a, b);
        if (!holds) {
            quotient = sym_select(is_zero(ir, b), ir_int(ir, 0), quotient);
        }
        return finish(ir, dtype, quotient, 1, result);
    }
    Sym remainder = sym_sub(a, sym_mul(b, quotient));
    return give(sym_select(is_zero(ir, b), ir_int(ir, 0), remainder), 1, result);
}

// Operations whose operands have been brought to one denominator.
static bool apply_alike(Ir *ir, ScalarOp op, DType dtype, const Sym *operands, int64_t denominator,
                        Fraction *result) {
    Sym a = operands[0];
    Sym b = operands[1];
    switch (op) {
    case SCALAR_ADD:
        return finish(ir, dtype, sym_add(a, b), denominator, result);
    case SCALAR_SUB:
        return finish(ir, dtype, sym_sub(a, b), denominator, result);
    case SCALAR_MIN:
        return give(sym_min(a, b), denominator, result);
    case SCALAR_MAX:
        return give(sym_max(a, b), denominator, result);
    case SCALAR_AND:
        return dtype == TALLOW_BOOL && give(sym_min(a, b), 1, result);
    case SCALAR_OR:
        return dtype == TALLOW_BOOL && give(sym_max(a, b), 1, result);
    case SCALAR_XOR:
        return dtype == TALLOW_BOOL && give(negation(ir, sym_equal(a, b)), 1, result);
    case SCALAR_EQUAL:
        return give(sym_equal(a, b), 1, result);
    case SCALAR_LESS:
        return give(sym_less(a, b), 1, result);
    case SCALAR_LESS_EQUAL:
        return give(sym_less_equal(a, b), 1, result);
    default:
        return false;
    }
}

bool fraction_apply(Ir *ir, ScalarOp op, DType dtype, const Fraction *operands, Fraction *result) {
    int arity = scalar_op_info(op)->arity;
    if (arity == 1) {
        return apply_unary(ir, op, dtype, operands[0], result);
    }
    Fraction a = operands[arity - 2];
    Fraction b = operands[arity - 1];
    // Unsigned 64-bit arithmetic wraps where int64 does not.
    if (!is_exact(a) || !is_exact(b) || dtype == TALLOW_UINT64) {
        return false;
    }
    if (op == SCALAR_MUL) {
        Sym product = sym_mul(a.numerator, b.numerator);
        return finish(ir, dtype, product, a.denominator * b.denominator, result);
    }
    if (op == SCALAR_DIV || op == SCALAR_MOD || op == SCALAR_FMOD) {
        return dtype_is_float(dtype)
                   ? op == SCALAR_DIV && divide_floats(ir, dtype, a, b, result)
                   : divide_integers(ir, op, dtype, a.numerator, b.numerator, result);
    }
    int64_t denominator = max_i64(a.denominator, b.denominator);
    const Sym alike[] = {sym_mul_int(a.numerator, denominator / a.denominator),
                         sym_mul_int(b.numerator, denominator / b.denominator)};
    bool is_known =
        op == SCALAR_SELECT
            ? give(sym_select(operands[0].numerator, alike[0], alike[1]), denominator, result)
            : apply_alike(ir, op, dtype, alike, denominator, result);
    return is_known && (result->denominator == 1 || fits_float(ir, dtype, result));
}
